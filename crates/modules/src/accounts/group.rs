//! Groups and their members.

use std::collections::HashSet;
use std::path::PathBuf;

use natron_api::{Extras, Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Group;
use natron_host::providers::accounts::{Accounts, Defaults, check_name};

use super::{Id, succeeded};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "group",
    doc: "Add, change and remove groups.",
    functions: &[ADD, ADDUSER, CHGID, DELETE, DELUSER, GETENT, INFO, MEMBERS],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

fn describe(group: &Group) -> Dict {
    dict! { "name" => &group.name, "passwd" => &group.passwd, "gid" => group.gid, "members" => group.members.clone() }
}

fn gid_options(gid: Option<u32>, non_unique: bool) -> Vec<String> {
    gid.into_iter()
        .flat_map(|gid| ["-g".to_owned(), gid.to_string()].into_iter().chain(non_unique.then(|| "-o".to_owned())))
        .collect()
}

fn create(
    accounts: Accounts<'_>,
    name: &str,
    gid: Option<u32>,
    system: bool,
    non_unique: bool,
    local: bool,
) -> Result<()> {
    let mut options = gid_options(gid, non_unique && !local);
    options.extend(system.then(|| "-r".to_owned()));
    accounts.change(if local { "lgroupadd" } else { "groupadd" }, &options, name)
}

fn remove(accounts: Accounts<'_>, name: &str, local: bool) -> Result<()> {
    accounts.change(if local { "lgroupdel" } else { "groupdel" }, &[] as &[&str], name)
}

fn set_members(accounts: Accounts<'_>, name: &str, members: &[String]) -> Result<()> {
    /// Linux refuses an argument of this many bytes.
    const MAX_ARGUMENT: usize = 128 * 1024;
    let list = members.join(",");
    if list.len() < MAX_ARGUMENT {
        return accounts.change("gpasswd", &["--members", &list], name);
    }
    let Some(group) = accounts.group(name)? else { bail!("the group {name} does not exist") };
    for user in missing_from(members, &group.members) {
        accounts.change("gpasswd", &["--delete", user], name)?;
    }
    for user in missing_from(&group.members, members) {
        accounts.change("gpasswd", &["--add", user], name)?;
    }
    Ok(())
}

/// Those of `users` that `list` lacks.
fn missing_from<'a>(list: &[String], users: &'a [String]) -> Vec<&'a String> {
    let listed: HashSet<_> = list.iter().collect();
    users.iter().filter(|user| !listed.contains(user)).collect()
}

/// Returns a group's name, id and members, or an empty dictionary.
#[function]
#[returns(Record)]
fn info(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<Dict> {
    Ok(Accounts::under(ctx.host(), &root).group(&name)?.map(|group| describe(&group)).unwrap_or_default())
}

/// Returns every group, as `group.info` does.
#[function]
fn getent(
    ctx: &Ctx,
    /// No list is kept, so each is fresh.
    _refresh: Ignored,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<Vec<Dict>> {
    Ok(Accounts::under(ctx.host(), &root).groups()?.iter().map(|group| describe(group)).collect())
}

/// Adds a group.
#[function]
fn add(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// The group's numeric id. The next free one is taken if it is left out.
    gid: Option<u32>,
    /// Take the id from the range for system accounts.
    #[default(false)]
    system: bool,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
    /// Allow an id that another group has.
    #[default(false)]
    non_unique: bool,
    /// Use libuser's tool, which works on the local files although a directory such as LDAP is in use.
    #[default(false)]
    local: bool,
) -> Result<bool> {
    Ok(succeeded(create(Accounts::under(ctx.host(), &root), &name, gid, system, non_unique, local)))
}

/// Removes a group.
#[function]
fn delete(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
    /// Use libuser's tool, which works on the local files although a directory such as LDAP is in use.
    #[default(false)]
    local: bool,
) -> Result<bool> {
    Ok(succeeded(remove(Accounts::under(ctx.host(), &root), &name, local)))
}

/// Changes a group's id.
#[function]
fn chgid(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// The group's numeric id.
    gid: u32,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
    /// Allow an id that another group has.
    #[default(false)]
    non_unique: bool,
) -> Result<bool> {
    Ok(succeeded(Accounts::under(ctx.host(), &root).change("groupmod", &gid_options(Some(gid), non_unique), &name)))
}

/// Adds a user to a group.
#[function]
fn adduser(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// The user's name.
    username: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    Ok(succeeded(Accounts::under(ctx.host(), &root).change("gpasswd", &["--add", &username], &name)))
}

/// Takes a user out of a group.
#[function]
fn deluser(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// The user's name.
    username: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    let accounts = Accounts::under(ctx.host(), &root);
    let is_member = accounts.group(&name)?.is_some_and(|group| group.members.contains(&username));
    Ok(!is_member || succeeded(accounts.change("gpasswd", &["--delete", &username], &name)))
}

/// Replaces a group's members.
#[function]
fn members(
    ctx: &Ctx,
    /// The group's name.
    name: String,
    /// Names, with commas between them.
    members_list: Vec<String>,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    let members: Vec<_> =
        members_list.iter().flat_map(|names| names.split_terminator(',')).map(str::to_owned).collect();
    Ok(succeeded(set_members(Accounts::under(ctx.host(), &root), &name, &members)))
}

/// Makes sure that a group exists, with the given id and members.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// The group's name.
    name: String,
    /// The next free one if left out.
    gid: Id,
    /// Takes a new group's id from the range for system accounts.
    #[default(false)]
    system: bool,
    /// Users that must be members.
    addusers: Option<Vec<String>>,
    /// Users that must not be.
    delusers: Option<Vec<String>>,
    /// The only members. It cannot be given with `addusers` or `delusers`.
    members: Option<Vec<String>>,
    /// Allows an id that another group has.
    #[default(false)]
    non_unique: bool,
    /// Ignores groups that only a directory has, and adds one with libuser's `lgroupadd`.
    #[default(false)]
    local: bool,
}

/// How a group differs from what is wanted.
#[derive(Default, PartialEq)]
struct Due {
    gid: Option<u32>,
    members: Option<Vec<String>>,
    add: Vec<String>,
    remove: Vec<String>,
}

impl Due {
    fn describe(&self) -> Dict {
        let all = dict! { "gid" => self.gid, "members" => self.members.clone(), "addusers" => self.add.clone(), "delusers" => self.remove.clone() };
        all.items().into_iter().filter(|(_, value)| value.is_truthy()).collect()
    }
}

impl Present {
    fn due(&self, group: &Group) -> Due {
        let members: HashSet<_> = group.members.iter().collect();
        let among = |users: &Option<Vec<String>>, held| {
            users.iter().flatten().filter(|user| members.contains(user) == held).cloned().collect()
        };
        let differs = |wanted: &Vec<String>| wanted.iter().collect::<HashSet<_>>() != members;
        Due {
            gid: self.gid.0.filter(|gid| *gid != group.gid),
            members: self.members.clone().filter(differs),
            add: among(&self.addusers, false),
            remove: among(&self.delusers, true),
        }
    }

    fn contradiction(&self) -> Option<&'static str> {
        if self.members.is_some() && (self.addusers.is_some() || self.delusers.is_some()) {
            return Some("`members` cannot be given with `addusers` or `delusers`, so the group is left alone");
        }
        let both = self.addusers.iter().flatten().any(|user| self.delusers.iter().flatten().any(|other| other == user));
        both.then_some("a user is in both `addusers` and `delusers`, so the group is left alone")
    }

    fn check_gid_is_free(&self, accounts: Accounts<'_>) -> Result<()> {
        match self.gid.0.filter(|_| !self.non_unique).and_then(|gid| accounts.host.group_by_id(gid)) {
            Some(other) if other.name != self.name => bail!(
                "Group {} cannot have gid {}, which is already taken by group {}",
                self.name,
                other.gid,
                other.name
            ),
            _ => Ok(()),
        }
    }

    fn apply(&self, accounts: Accounts<'_>, is_new: bool) -> Result<Outcome> {
        let name = &self.name;
        if is_new {
            self.check_gid_is_free(accounts)?;
            create(accounts, name, self.gid.0, self.system, self.non_unique, self.local)
                .map_err(|problem| problem.context(format_args!("Failed to create new group {name}")))?;
        }
        let current = || accounts.group(name).map(Option::unwrap_or_default);
        let due = self.due(&*current()?);
        let problems = self.change(accounts, &due);
        let group = current()?;
        Ok(match self.due(&group) {
            left if left != Due::default() => Outcome::failed(
                format!("Some changes could not be applied\n{}", problems.join("\n")),
                dict! { "Failed" => left.describe() },
            ),
            _ if is_new => Outcome::changed(format!("New group {name} created"), describe(&group)),
            _ => Outcome::changed(announce(&due), dict! { "Final" => "All changes applied successfully" }),
        })
    }

    /// Makes every change that it can, and returns the tools' complaints.
    fn change(&self, accounts: Accounts<'_>, due: &Due) -> Vec<String> {
        let name = &self.name;
        let mut results = Vec::new();
        if let Some(gid) = due.gid {
            results.push(accounts.change("groupmod", &gid_options(Some(gid), self.non_unique), name));
        }
        if let Some(members) = &due.members {
            results.push(set_members(accounts, name, members));
        }
        results.extend(due.add.iter().map(|user| accounts.change("gpasswd", &["--add", user], name)));
        results.extend(due.remove.iter().map(|user| accounts.change("gpasswd", &["--delete", user], name)));
        results.into_iter().filter_map(Result::err).map(|problem| problem.to_string()).collect()
    }

    fn foresee(&self, accounts: Accounts<'_>) -> Result<()> {
        let host = accounts.host;
        let name = &self.name;
        check_name("group", name)?;
        let existing = accounts.group(name)?;
        let gid_is_free = self.check_gid_is_free(accounts);
        if existing.is_none() {
            gid_is_free.clone()?;
        }
        let mut group = existing.as_deref().cloned().unwrap_or_else(|| {
            let next = || Defaults::read(host).next_id("GID", self.system, host.groups().iter().map(|group| group.gid));
            Group {
                name: name.clone(),
                passwd: "x".to_owned(),
                gid: self.gid.0.unwrap_or_else(next),
                members: Vec::new(),
            }
        });
        let due = self.due(&group);
        if let Some(gid) = due.gid.filter(|_| gid_is_free.is_ok()) {
            // `groupmod` moves the users whose primary group it is.
            for user in host.users().iter().filter(|user| user.gid == group.gid) {
                accounts.foresee_user(&user.name, Some(natron_host::User { gid, ..(**user).clone() }));
            }
            group.gid = gid;
        }
        let known = |user: &String| host.user(user).is_some();
        group.members = due.members.clone().filter(|users| users.iter().all(known)).unwrap_or(group.members);
        group.members.retain(|user| !due.remove.contains(user));
        group.members.extend(due.add.iter().filter(|user| known(user)).cloned());
        accounts.foresee_group(name, Some(group));
        // As in the real run, what cannot be done does not hold back the rest.
        due.gid.map_or(Ok(()), |_| gid_is_free)?;
        due.members.iter().flatten().chain(&due.add).try_for_each(|user| host.require_user(user).map(drop))
    }
}

fn announce(due: &Due) -> String {
    let lines = due.describe().items().into_iter().map(|(key, value): (Value, Value)| format!("{key}: {value}\n"));
    format!("The following group attributes are set to be changed:\n{}", lines.collect::<String>())
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if let Some(why) = self.contradiction() {
            bail!("{why}");
        }
        let accounts = Accounts::of(ctx.host(), self.local);
        let name = &self.name;
        let due = accounts.group(name)?.map(|group| self.due(&group));
        let comment = match &due {
            Some(due) if *due == Due::default() => {
                return Ok(Outcome::unchanged(format!("Group {name} is present and up to date")).into());
            }
            Some(due) => announce(due),
            None => format!("Group {name} set to be added"),
        };
        Ok(crate::plan_with(
            self,
            comment,
            Dict::new(),
            move |this| this.apply(accounts, due.is_none()),
            move |this| this.foresee(accounts),
        ))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a group does not exist.
#[derive(Params)]
#[manages(Setting)]
struct Absent {
    /// The group's name.
    name: String,
    /// Ignores groups that only a directory has, and removes one with libuser's `lgroupdel`.
    #[default(false)]
    local: bool,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let accounts = Accounts::of(ctx.host(), self.local);
        let Self { name, local } = self;
        let Some(group) = accounts.group(&name)? else { return Ok(Outcome::unchanged("Group not present").into()) };
        let plan = Plan::new(format!("Group {name} is set for removal"), Dict::new(), move || {
            remove(accounts, &name, local)
                .map_err(|problem| problem.context(format_args!("Failed to remove group {name}")))?;
            Ok(Outcome::changed(format!("Removed group {name}"), dict! { name => "" }))
        });
        let foresee = move || {
            if let Some(user) = accounts.host.users().iter().find(|user| user.gid == group.gid) {
                bail!("Failed to remove group {}: it is the primary group of {}", group.name, user.name);
            }
            accounts.foresee_group(&group.name, None);
            Ok(())
        };
        Ok(plan.foreseen(foresee).into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
