//! Adding a user with `useradd`, and foreseeing what it would do.

use std::path::Path;

use natron_data::{Kind, Result, bail, error};
use natron_host::providers::accounts::{Accounts, Defaults, check_name};
use natron_host::{Attributes, Group, User};

use crate::accounts::shadow::{NO_PASSWORD, Shadow, today};

/// The arguments of `user.add` and `user.present` that go to `useradd`.
pub(super) struct NewUser<'a> {
    pub name: &'a str,
    pub uid: Option<u32>,
    /// A name or a number.
    pub gid: Option<&'a str>,
    pub usergroup: Option<bool>,
    pub groups: &'a [String],
    pub home: Option<&'a str>,
    pub shell: Option<&'a str>,
    pub gecos: String,
    pub unique: bool,
    pub system: bool,
    pub createhome: bool,
    pub nologinit: bool,
    pub local: bool,
}

impl NewUser<'_> {
    /// The primary group, unless `useradd` is to choose or make one.
    fn primary(&self, defaults: &Defaults) -> Option<&str> {
        let lists_own = self.usergroup != Some(true) && self.groups.iter().any(|group| group == self.name);
        self.gid.or((lists_own && defaults.user_groups()).then_some(self.name))
    }

    /// The groups to be listed in. Salt lists a user in the primary group too, unless it is the only one.
    fn memberships(&self, accounts: Accounts<'_>, gid: u32) -> Result<&[String]> {
        Ok(match self.groups {
            [only] if accounts.gid(only)? == Some(gid) => &[],
            groups => groups,
        })
    }

    pub fn create(&self, accounts: Accounts<'_>) -> Result<()> {
        let defaults = Defaults::read(accounts.host);
        let uid = self.uid.map(|uid| uid.to_string());
        let gecos = Some(self.gecos.as_str()).filter(|gecos| !gecos.is_empty());
        let values = [
            ("-u", uid.as_deref()),
            ("-g", self.primary(&defaults)),
            ("-d", self.home),
            ("-s", self.shell),
            ("-c", gecos),
        ];
        let switches = [
            ("-U", self.usergroup == Some(true) && self.gid.is_none() && !self.local),
            (if self.local { "-n" } else { "-N" }, self.usergroup == Some(false)),
            ("-m", self.createhome && !self.local),
            ("-M", !self.createhome),
            ("-l", self.nologinit),
            ("-o", !self.unique && self.uid.is_some()),
            ("-r", self.system),
        ];
        let values = values.into_iter().filter_map(|(option, value)| Some([option, value?])).flatten();
        let options: Vec<_> =
            values.chain(switches.into_iter().filter_map(|(option, on)| on.then_some(option))).collect();
        accounts.change(if self.local { "luseradd" } else { "useradd" }, &options, self.name)?;
        match self.memberships(accounts, accounts.existing_user(self.name)?.gid)? {
            [] => Ok(()),
            groups => accounts.change("usermod", &["-G", &groups.join(",")], self.name),
        }
    }

    pub fn foresee(&self, accounts: Accounts<'_>) -> Result<()> {
        let host = accounts.host;
        let name = self.name;
        let defaults = Defaults::read(accounts.host);
        check_name("user", name)?;
        if let Some(other) = self.uid.filter(|_| self.unique).and_then(|uid| host.user_by_id(uid)) {
            bail!("the uid {} is already taken by {}", other.uid, other.name);
        }
        let uid =
            self.uid.unwrap_or_else(|| defaults.next_id("UID", self.system, host.users().iter().map(|user| user.uid)));
        let user = User {
            name: name.to_owned(),
            passwd: "x".to_owned(),
            uid,
            gid: self.foresee_primary_group(accounts, &defaults, uid)?,
            gecos: self.gecos.clone(),
            home: self
                .home
                .map_or_else(|| format!("{}/{name}", defaults.get("HOME").unwrap_or("/home")), str::to_owned),
            shell: self.shell.or(defaults.get("SHELL")).unwrap_or("/bin/sh").to_owned(),
        };
        if self.createhome && !host.exists(&user.home) {
            foresee_home(accounts, &user, &defaults)?;
        }
        let groups = self.memberships(accounts, user.gid)?;
        accounts.foresee_membership(name, |group| groups.contains(&group.name).then_some(true));
        accounts.foresee_user(name, Some(user));
        let age = |setting| if self.system { -1 } else { defaults.number(setting, -1) };
        let ages = [today(), age("PASS_MIN_DAYS"), age("PASS_MAX_DAYS"), age("PASS_WARN_AGE"), age("INACTIVE"), -1];
        Shadow { hash: NO_PASSWORD.to_owned(), ages }.foresee(accounts, name);
        Ok(())
    }

    fn foresee_primary_group(&self, accounts: Accounts<'_>, defaults: &Defaults, uid: u32) -> Result<u32> {
        let host = accounts.host;
        let name = self.name;
        if let Some(group) = self.primary(defaults) {
            return existing_gid(accounts, group);
        } else if !self.usergroup.unwrap_or_else(|| defaults.user_groups()) {
            return Ok(accounts.gid(defaults.get("GROUP").unwrap_or_default())?.unwrap_or(100));
        } else if host.group(name).is_some() {
            return Err(
                error!("the group {name} exists").hint(format!("to make it the user's own group, add `gid: {name}`"))
            );
        }
        let next = || defaults.next_id("GID", self.system, host.groups().iter().map(|group| group.gid));
        let uid_will_do = defaults.id_range("GID", self.system).contains(&uid) && host.group_by_id(uid).is_none();
        let gid = if uid_will_do { uid } else { next() };
        accounts.foresee_group(
            name,
            Some(Group { name: name.to_owned(), passwd: "x".to_owned(), gid, members: Vec::new() }),
        );
        Ok(gid)
    }
}

pub(super) fn existing_gid(accounts: Accounts<'_>, group: &str) -> Result<u32> {
    let gid = accounts.gid(group)?.filter(|gid| accounts.host.group_by_id(*gid).is_some());
    gid.ok_or_else(|| error!("the group {group} does not exist").with_kind(Kind::Missing))
}

/// A new home starts as a copy of the skeleton, all of it the user's.
fn foresee_home(accounts: Accounts<'_>, user: &User, defaults: &Defaults) -> Result<()> {
    let host = accounts.host;
    let home = Path::new(&user.home);
    let skeleton = defaults.get("SKEL").unwrap_or("/etc/skel");
    let owner = Attributes { mode: None, uid: Some(user.uid), gid: Some(user.gid) };
    host.make_dirs(home.parent().unwrap_or(home), Attributes::mode(0o755))?;
    if host.is_dir(skeleton) {
        host.copy_tree(host.real_path(skeleton)?, home, false)?;
        host.walk(home)?.iter().try_for_each(|(path, _)| host.set_attributes(path, owner))?;
    } else {
        host.make_dir(home, owner)?;
    }
    host.set_attributes(home, Attributes::mode(defaults.home_mode()).or(owner))
}
