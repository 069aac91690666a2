use std::path::PathBuf;

use natron_api::{Ignored, Params, function};
use natron_data::{Dict, Result, bail, error};
use natron_host::providers::accounts::Accounts;

use super::create::NewUser;
use super::home::HomeMove;
use super::{describe, with_gecos};
use crate::Ctx;
use crate::accounts::{Id, succeeded};

/// Returns a user's ids, groups, home, shell and details, or an empty dictionary.
#[function]
pub(super) fn info(
    ctx: &Ctx,
    name: String,
    /** Another root folder to work in. */
    root: Option<PathBuf>,
) -> Result<Dict> {
    let accounts = Accounts::under(ctx.host(), &root);
    accounts.user(&name)?.map_or_else(|| Ok(Dict::new()), |user| describe(accounts, &user))
}

/// Returns every user, as `user.info` does.
#[function]
pub(super) fn getent(
    ctx: &Ctx,
    /// No list is kept, so each is fresh.
    _refresh: Ignored,
    root: Option<PathBuf>,
) -> Result<Vec<Dict>> {
    let accounts = Accounts::under(ctx.host(), &root);
    accounts.users()?.iter().map(|user| describe(accounts, user)).collect()
}

/// Lists the names of all users.
#[function]
pub(super) fn list_users(ctx: &Ctx, root: Option<PathBuf>) -> Result<Vec<String>> {
    let mut names: Vec<_> = Accounts::under(ctx.host(), &root).users()?.iter().map(|user| user.name.clone()).collect();
    names.sort();
    Ok(names)
}

/// Lists a user's groups, the primary one among them.
#[function]
pub(super) fn list_groups(ctx: &Ctx, name: String) -> Result<Vec<String>> {
    ctx.host().user(&name).map_or_else(|| Ok(Vec::new()), |user| Accounts::of(ctx.host(), false).group_names(&user))
}

/// Returns the name of a user's primary group.
#[function]
pub(super) fn primary_group(ctx: &Ctx, name: String) -> Result<String> {
    let gid = ctx.host().require_user(&name)?.gid;
    ctx.host().group_by_id(gid).map(|group| group.name.clone()).ok_or_else(|| error!("the group {gid} has no name"))
}

#[derive(Params)]
pub(super) struct Addition {
    name: String,
    uid: Id,
    /// The primary group, by name or number.
    gid: Option<String>,
    groups: Vec<String>,
    home: Option<String>,
    shell: Option<String>,
    #[default(true)]
    unique: bool,
    #[default(false)]
    system: bool,
    fullname: Option<String>,
    roomnumber: Option<String>,
    workphone: Option<String>,
    homephone: Option<String>,
    other: Option<String>,
    #[default(true)]
    createhome: bool,
    /// Only BSD has login classes.
    _loginclass: Ignored,
    #[default(false)]
    nologinit: bool,
    root: Option<PathBuf>,
    usergroup: Option<bool>,
    #[default(false)]
    local: bool,
}

/// Adds a user. The arguments mean what they do for `user.present`.
#[function]
pub(super) fn add(ctx: &Ctx, user: Addition) -> Result<bool> {
    let Addition { unique, system, createhome, nologinit, usergroup, local, .. } = user;
    let details =
        [&user.fullname, &user.roomnumber, &user.workphone, &user.homephone, &user.other].map(Option::as_deref);
    let [gid, home, shell] =
        [&user.gid, &user.home, &user.shell].map(|text| text.as_deref().filter(|text| !text.is_empty()));
    let (name, groups, gecos) = (&user.name, &split_commas(&user.groups), with_gecos("", details));
    let new = NewUser {
        name,
        uid: user.uid.0,
        gid,
        usergroup,
        groups,
        home,
        shell,
        gecos,
        unique,
        system,
        createhome,
        nologinit,
        local,
    };
    Ok(succeeded(new.create(Accounts::under(ctx.host(), &user.root))))
}

fn split_commas(groups: &[String]) -> Vec<String> {
    groups.iter().flat_map(|names| names.split_terminator(',')).map(str::to_owned).collect()
}

/// Removes a user.
#[function]
pub(super) fn delete(
    ctx: &Ctx,
    name: String,
    /** Removes the home too. */
    #[default(false)]
    remove: bool,
    #[default(false)] force: bool,
    root: Option<PathBuf>,
    #[default(false)] local: bool,
) -> Result<bool> {
    Ok(succeeded(super::remove(Accounts::under(ctx.host(), &root), &name, remove, force, local)))
}

fn modify(ctx: &Ctx, name: &str, options: &[&str], root: &Option<PathBuf>) -> Result<bool> {
    let accounts = Accounts::under(ctx.host(), root);
    accounts.existing_user(name)?;
    Ok(succeeded(accounts.change("usermod", options, name)))
}

/// Changes a user's uid.
#[function]
pub(super) fn chuid(ctx: &Ctx, name: String, uid: u32, root: Option<PathBuf>) -> Result<bool> {
    modify(ctx, &name, &["-u", &uid.to_string()], &root)
}

/// Changes a user's primary group.
#[function]
pub(super) fn chgid(ctx: &Ctx, name: String, gid: String, root: Option<PathBuf>) -> Result<bool> {
    modify(ctx, &name, &["-g", &gid], &root)
}

/// Changes a user's shell.
#[function]
pub(super) fn chshell(ctx: &Ctx, name: String, shell: String, root: Option<PathBuf>) -> Result<bool> {
    modify(ctx, &name, &["-s", &shell], &root)
}

/// Changes a user's home.
#[function]
pub(super) fn chhome(
    ctx: &Ctx,
    name: String,
    home: String,
    /** Moves its contents. */
    #[default(false)]
    persist: bool,
    root: Option<PathBuf>,
) -> Result<bool> {
    let accounts = Accounts::under(ctx.host(), &root);
    let user = accounts.existing_user(&name)?;
    if persist && let Some(home_move) = HomeMove::plan(accounts, &user, &home)? {
        return Ok(succeeded(home_move.run(&["-d".to_owned(), home])));
    }
    modify(ctx, &name, &["-d", &home], &root)
}

/// Sets a user's other groups.
#[function]
pub(super) fn chgroups(
    ctx: &Ctx,
    name: String,
    groups: Vec<String>,
    /** Keeps the groups that the user is in. */
    #[default(false)]
    append: bool,
    root: Option<PathBuf>,
) -> Result<bool> {
    Ok(succeeded(Accounts::under(ctx.host(), &root).change(
        "usermod",
        &[if append { "-aG" } else { "-G" }, &groups.join(",")],
        &name,
    )))
}

/// Changes a user's name.
#[function]
pub(super) fn rename(ctx: &Ctx, name: String, new_name: String, root: Option<PathBuf>) -> Result<bool> {
    if Accounts::under(ctx.host(), &root).user(&new_name)?.is_some() {
        bail!("User '{new_name}' already exists");
    }
    modify(ctx, &name, &["-l", &new_name], &root)
}

fn change_detail(ctx: &Ctx, name: &str, key: &str, text: Option<String>, root: &Option<PathBuf>) -> Result<bool> {
    let user = Accounts::under(ctx.host(), root).existing_user(name)?;
    let parts = super::GECOS.map(|part| (part == key).then(|| text.as_deref().unwrap_or_default()));
    modify(ctx, name, &["-c", &with_gecos(&user.gecos, parts)], root)
}

macro_rules! details {
    ($($(#[doc = $doc:literal])+ $function:ident($argument:ident);)*) => {
        $($(#[doc = $doc])+
        #[function]
        pub(super) fn $function(ctx: &Ctx, name: String, $argument: Option<String>, root: Option<PathBuf>) -> Result<bool> {
            change_detail(ctx, &name, stringify!($argument), $argument, &root)
        })*
    };
}

details! {
    /// Changes a user's full name.
    chfullname(fullname);
    /// Changes a user's room number.
    chroomnumber(roomnumber);
    /// Changes a user's work phone.
    chworkphone(workphone);
    /// Changes a user's home phone.
    chhomephone(homephone);
    /// Changes the rest of a user's comment field.
    chother(other);
}
