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
#[returns(Record)]
pub(super) fn info(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// Another root directory to work in.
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
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<Vec<Dict>> {
    let accounts = Accounts::under(ctx.host(), &root);
    accounts.users()?.iter().map(|user| describe(accounts, user)).collect()
}

/// Lists the names of all users.
#[function]
#[returns(List)]
pub(super) fn list_users(
    ctx: &Ctx,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<Vec<String>> {
    let mut names: Vec<_> = Accounts::under(ctx.host(), &root).users()?.iter().map(|user| user.name.clone()).collect();
    names.sort();
    Ok(names)
}

/// Lists a user's groups, the primary one among them.
#[function]
#[returns(List)]
pub(super) fn list_groups(
    ctx: &Ctx,
    /// The user's name.
    name: String,
) -> Result<Vec<String>> {
    ctx.host().user(&name).map_or_else(|| Ok(Vec::new()), |user| Accounts::of(ctx.host(), false).group_names(&user))
}

/// Returns the name of a user's primary group.
#[function]
pub(super) fn primary_group(
    ctx: &Ctx,
    /// The user's name.
    name: String,
) -> Result<String> {
    let gid = ctx.host().require_user(&name)?.gid;
    ctx.host().group_by_id(gid).map(|group| group.name.clone()).ok_or_else(|| error!("the group {gid} has no name"))
}

#[derive(Params)]
pub(super) struct Addition {
    /// The user's name.
    name: String,
    /// The user's numeric id.
    uid: Id,
    /// The primary group, by name or number.
    gid: Option<String>,
    /// The other groups, as a list or with commas between them.
    groups: Vec<String>,
    /// The home directory's path.
    home: Option<String>,
    /// The login shell's path.
    shell: Option<String>,
    /// With false, the user may share a uid with another.
    #[default(true)]
    unique: bool,
    /// Take the uid from the range for system accounts.
    #[default(false)]
    system: bool,
    /// The user's full name.
    fullname: Option<String>,
    /// The user's room number.
    roomnumber: Option<String>,
    /// The user's telephone number at work.
    workphone: Option<String>,
    /// The user's telephone number at home.
    homephone: Option<String>,
    /// The rest of the account's comment field.
    other: Option<String>,
    /// Make the home directory if it is missing.
    #[default(true)]
    createhome: bool,
    /// Only BSD has login classes.
    _loginclass: Ignored,
    /// Leave the user out of the lastlog and faillog files.
    #[default(false)]
    nologinit: bool,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
    /// Whether the user gets a group of the same name. Left out, `/etc/login.defs` decides.
    usergroup: Option<bool>,
    /// Use libuser's tool, which works on the local files although a directory such as LDAP is in use.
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
    let name = &user.name;
    let groups = &split_commas(&user.groups);
    let gecos = with_gecos("", details);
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
    /// The user's name.
    name: String,
    /// Removes the home too.
    #[default(false)]
    remove: bool,
    /// Remove a user who is logged in.
    #[default(false)]
    force: bool,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
    /// Use libuser's tool, which works on the local files although a directory such as LDAP is in use.
    #[default(false)]
    local: bool,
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
pub(super) fn chuid(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// The user's numeric id.
    uid: u32,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    modify(ctx, &name, &["-u", &uid.to_string()], &root)
}

/// Changes a user's primary group.
#[function]
pub(super) fn chgid(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// The primary group, by name or number.
    gid: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    modify(ctx, &name, &["-g", &gid], &root)
}

/// Changes a user's shell.
#[function]
pub(super) fn chshell(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// The login shell's path.
    shell: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    modify(ctx, &name, &["-s", &shell], &root)
}

/// Changes a user's home.
#[function]
pub(super) fn chhome(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// The home directory's path.
    home: String,
    /// Moves its contents.
    #[default(false)]
    persist: bool,
    /// Work on the accounts under this directory, in place of the machine's own.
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
    /// The user's name.
    name: String,
    /// The other groups, as a list or with commas between them.
    groups: Vec<String>,
    /// Keeps the groups that the user is in.
    #[default(false)]
    append: bool,
    /// Work on the accounts under this directory, in place of the machine's own.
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
pub(super) fn rename(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// The name to give the user.
    new_name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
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
        pub(super) fn $function(
            ctx: &Ctx,
            /// The user's name.
            name: String,
            /// The new text. Left out, that part is emptied.
            $argument: Option<String>,
            /// Work on the accounts under this directory, in place of the machine's own.
            root: Option<PathBuf>,
        ) -> Result<bool> {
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
