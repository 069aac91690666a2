use std::path::Path;

use natron_api::{Extras, Ignored, Inspection, Outcome, Params, State};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, bail, dict, error};
use natron_host::providers::accounts::{Accounts, check_field};
use natron_host::{Attributes, User};

use super::create::{NewUser, existing_gid};
use super::home::HomeMove;
use super::{GECOS, describe, gecos_parts, with_gecos};
use crate::accounts::shadow::{AGES, Shadow, is_unset, with_lock};
use crate::accounts::{Id, crypt};
use crate::{Ctx, plan_with};

const REDACTED: &str = "XXX-REDACTED-XXX";

/// Makes sure that a user exists. What is left out is left as it is.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Present {
    /// The user's name.
    name: String,
    /// The user's numeric id.
    uid: Id,
    /// The primary group, by name or number. It must exist.
    gid: Option<String>,
    /// Whether a new user gets a group of the same name. Left out, `/etc/login.defs` decides.
    usergroup: Option<bool>,
    /// The other groups, which must exist.
    groups: Option<Vec<String>>,
    /// More groups, to be joined if they exist.
    optional_groups: Vec<String>,
    /// Takes the user out of groups that are not listed, if any are.
    #[default(true)]
    remove_groups: bool,
    /// The home directory's path.
    home: Option<String>,
    /// Make the home directory if it is missing.
    #[default(true)]
    createhome: bool,
    /// Moves the old home's contents when `home` changes.
    #[default(false)]
    persist_home: bool,
    /// A hash, as `shadow.gen_password` makes.
    #[verbatim]
    #[secret]
    password: Option<Value>,
    /// Takes `password` as clear text, and hashes it.
    #[default(false)]
    hash_password: bool,
    /// With false, a password that the user has set is kept.
    #[default(true)]
    enforce_password: bool,
    /// Lets the user in with no password.
    #[default(false)]
    empty_password: bool,
    /// The login shell's path.
    shell: Option<String>,
    /// With false, a new user may share a uid.
    #[default(true)]
    unique: bool,
    /// Takes a new user's uid from the range for system accounts.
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
    /// Only BSD has login classes.
    _loginclass: Ignored,
    /// When the password last changed, in days since 1970. 0 makes the user change it.
    date: Option<i64>,
    /// The days that must pass between changes of password.
    mindays: Option<i64>,
    /// The days that a password lasts.
    maxdays: Option<i64>,
    /// The days that an expired password still lets the user in to change it.
    inactdays: Option<i64>,
    /// The days of warning before the password expires.
    warndays: Option<i64>,
    /// When the account expires, in days since 1970. -1 is never.
    expire: Option<i64>,
    /// Only for Windows.
    _win_homedrive: Ignored,
    /// Only for Windows.
    _win_profile: Ignored,
    /// Only for Windows.
    _win_logonscript: Ignored,
    /// Only for Windows.
    _win_description: Ignored,
    /// Leaves a new user out of the lastlog and faillog files.
    #[default(false)]
    nologinit: bool,
    /// Allows an existing user's uid to change. Files outside the home keep the old one.
    #[default(false)]
    allow_uid_change: bool,
    /// Allows an existing user's primary group to change.
    #[default(false)]
    allow_gid_change: bool,
    /// Locks or unlocks the password.
    password_lock: Option<bool>,
    /// Ignores users that only a directory has, and adds one with libuser's `luseradd`.
    #[default(false)]
    local: bool,
}

/// An account as it is and as it should be.
struct Due {
    old: User,
    new: User,
    /// The other groups to be in, if they differ.
    groups: Option<Vec<String>>,
    lacks_home: bool,
    /// Both are empty if the state says nothing of passwords.
    old_shadow: Shadow,
    new_shadow: Shadow,
}

impl Due {
    /// A line for each difference.
    fn summary(&self) -> String {
        let old = &self.old;
        let new = &self.new;
        let mut lines = String::new();
        let mut note = |key: &str, differs: bool, value: &dyn std::fmt::Display| {
            if differs {
                lines += &format!("{key}: {value}\n");
            }
        };
        note("uid", old.uid != new.uid, &new.uid);
        note("gid", old.gid != new.gid, &new.gid);
        note("groups", self.groups.is_some(), &Value::from(self.groups.clone()));
        note("home", old.home != new.home, &new.home);
        note("homeDoesNotExist", self.lacks_home, &new.home);
        note("shell", old.shell != new.shell, &new.shell);
        note("passwd", self.old_shadow.hash != self.new_shadow.hash, &REDACTED);
        for ((_, key, _), (old, new)) in AGES.iter().zip(self.old_shadow.ages.iter().zip(&self.new_shadow.ages)) {
            note(key, old != new, new);
        }
        for (key, (old, new)) in GECOS.iter().zip(gecos_parts(&old.gecos).iter().zip(gecos_parts(&new.gecos))) {
            note(key, *old != new, &new);
        }
        lines
    }

    fn usermod_options(&self) -> Vec<String> {
        let fields = |user: &User| {
            [user.uid.to_string(), user.gid.to_string(), user.home.clone(), user.shell.clone(), user.gecos.clone()]
        };
        let pairs =
            ["-u", "-g", "-d", "-s", "-c"].into_iter().zip(fields(&self.old).into_iter().zip(fields(&self.new)));
        let mut options: Vec<String> = pairs
            .filter(|(_, (old, new))| old != new)
            .flat_map(|(option, (_, new))| [option.to_owned(), new])
            .collect();
        options.extend(self.groups.iter().flat_map(|groups| ["-G".to_owned(), groups.join(",")]));
        options
    }
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl State<Ctx> for Present {
    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let accounts = Accounts::of(ctx.host(), self.local);
        let name = &self.name;
        self.check(accounts)?;
        let Some(user) = accounts.user(name)? else {
            // A new user has no password to keep, and no lock to lift.
            self.enforce_password = true;
            self.password_lock.take_if(|locked| !*locked);
            let comment = format!("User {name} set to be added");
            return Ok(plan_with(
                self,
                comment,
                Dict::new(),
                move |this| this.add(accounts),
                move |this| this.foresee(accounts),
            ));
        };
        let due = self.due(accounts, &user)?;
        self.check_ids(&due)?;
        let comment = match due.summary() {
            same if same.is_empty() => {
                return Ok(Outcome::unchanged(format!("User {name} is present and up to date")).into());
            }
            lines => format!("The following user attributes are set to be changed:\n{lines}"),
        };
        Ok(plan_with(
            self,
            comment,
            Dict::new(),
            move |this| this.update(accounts, &due),
            move |this| this.foresee(accounts),
        ))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Reading what is wanted.
impl Present {
    fn gecos(&self) -> [Option<&str>; 5] {
        [&self.fullname, &self.roomnumber, &self.workphone, &self.homephone, &self.other].map(Option::as_deref)
    }

    /// In the order of [`AGES`].
    fn ages(&self) -> [Option<i64>; 6] {
        [self.date, self.mindays, self.maxdays, self.warndays, self.inactdays, self.expire.filter(|day| *day != 0)]
    }

    fn password(&self) -> Option<String> {
        self.password.as_ref().filter(|password| password.is_truthy() && !self.empty_password).map(Value::to_string)
    }

    fn check(&self, accounts: Accounts<'_>) -> Result<()> {
        for (key, part) in GECOS.into_iter().zip(self.gecos()).filter_map(|(key, part)| Some((key, part?))) {
            check_field(key, part)?;
            if key != "other" && part.contains(',') {
                bail!("Unsupported char ',' in `{key}`");
            }
        }
        check_field("home", given(&self.home).unwrap_or_default())?;
        check_field("shell", given(&self.shell).unwrap_or_default())?;
        check_field("password", &self.password().filter(|_| !self.hash_password).unwrap_or_default())?;
        let missing: Vec<_> =
            self.groups.iter().flatten().filter(|group| accounts.host.group(group).is_none()).cloned().collect();
        if !missing.is_empty() {
            return Err(
                error!("The following group(s) are not present: {}", missing.join(",")).with_kind(Kind::Missing)
            );
        }
        Ok(())
    }

    fn check_ids(&self, Due { old, new, .. }: &Due) -> Result<()> {
        for (id, old, new, allowed) in
            [("uid", old.uid, new.uid, self.allow_uid_change), ("gid", old.gid, new.gid, self.allow_gid_change)]
        {
            if old != new && !allowed {
                let hint = format!("set `allow_{id}_change: True` to make the change; files will keep their owners");
                return Err(error!("Changing {id} ({old} -> {new}) not permitted").hint(hint));
            }
        }
        Ok(())
    }

    /// `groups`, and those of `optional_groups` that exist.
    fn listed_groups(&self, accounts: Accounts<'_>) -> Vec<String> {
        let optional = self.optional_groups.iter().filter(|group| accounts.host.group(group).is_some());
        self.groups.iter().flatten().chain(optional).cloned().collect()
    }

    fn due(&self, accounts: Accounts<'_>, user: &User) -> Result<Due> {
        let own_group =
            (self.usergroup == Some(true) && accounts.host.group(&self.name).is_some()).then_some(&*self.name);
        let gid = match given(&self.gid).or(own_group) {
            Some(group) if accounts.gid(group)? != Some(user.gid) => existing_gid(accounts, group)?,
            _ => user.gid,
        };
        let new = User {
            uid: self.uid.0.unwrap_or(user.uid),
            gid,
            gecos: with_gecos(&user.gecos, self.gecos()),
            home: given(&self.home).unwrap_or(&user.home).to_owned(),
            shell: given(&self.shell).unwrap_or(&user.shell).to_owned(),
            ..user.clone()
        };
        let reads_shadow = self.password().is_some()
            || self.empty_password
            || self.password_lock.is_some()
            || self.ages() != [None; 6];
        let old_shadow = if reads_shadow { Shadow::read(accounts, &self.name)? } else { None }.unwrap_or_default();
        Ok(Due {
            groups: self.due_groups(accounts, user, gid)?,
            lacks_home: self.createhome && !new.home.is_empty() && !accounts.host.is_dir(&new.home),
            new_shadow: self.due_shadow(&old_shadow)?,
            old_shadow,
            old: user.clone(),
            new,
        })
    }

    /// Groups are compared by id, and the primary group does not count.
    fn due_groups(&self, accounts: Accounts<'_>, user: &User, primary: u32) -> Result<Option<Vec<String>>> {
        let mut wanted = self.listed_groups(accounts);
        let only_adds = !self.remove_groups || (self.groups.is_none() && wanted.is_empty());
        if only_adds && wanted.is_empty() && primary == user.gid {
            return Ok(None);
        }
        let held = accounts.group_names(user)?;
        if only_adds {
            // As in Salt, this keeps a former primary group as one of the others.
            wanted.extend(held.iter().cloned());
        }
        let gid = |name: &String| accounts.host.group(name).map(|group| group.gid);
        wanted.retain(|name| gid(name) != Some(primary));
        wanted.sort();
        wanted.dedup();
        let counts = |name: &&String| {
            ![Some(primary), Some(user.gid)].contains(&gid(name)) && (**name != self.name || wanted.contains(name))
        };
        let held: std::collections::BTreeSet<_> = held.iter().filter(counts).map(gid).collect();
        Ok((held != wanted.iter().map(gid).collect()).then_some(wanted))
    }

    fn due_shadow(&self, old: &Shadow) -> Result<Shadow> {
        let hash = match self.password().filter(|_| self.enforce_password || is_unset(&old.hash)) {
            Some(password) if self.hash_password => crypt::rehash(&password, &old.hash)?,
            Some(hash) => hash,
            None if self.empty_password => String::new(),
            None => old.hash.clone(),
        };
        let hash = match self.password_lock {
            Some(locked) => {
                with_lock(&hash, locked).ok_or_else(|| error!("User {} has no password to unlock", self.name))?
            }
            None => hash,
        };
        let ages = self.ages();
        Ok(Shadow { hash, ages: std::array::from_fn(|index| ages[index].unwrap_or(old.ages[index])) })
    }

    fn new_user<'a>(&'a self, groups: &'a [String]) -> NewUser<'a> {
        let Self { usergroup, unique, system, createhome, nologinit, local, .. } = *self;
        let gid = given(&self.gid);
        let home = given(&self.home);
        let shell = given(&self.shell);
        let gecos = with_gecos("", self.gecos());
        NewUser {
            name: &self.name,
            uid: self.uid.0,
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
        }
    }
}

/// Making it so.
impl Present {
    fn creation_failed(&self, problem: Diagnostic) -> Diagnostic {
        problem.context(format_args!("Failed to create new user {}", self.name))
    }

    fn add(&self, accounts: Accounts<'_>) -> Result<Outcome> {
        let name = &self.name;
        self.new_user(&self.listed_groups(accounts))
            .create(accounts)
            .map_err(|problem| self.creation_failed(problem))?;
        let user = accounts.existing_user(name)?;
        let changes = describe(accounts, &user)?;
        if !self.createhome {
            changes.insert("home", "");
        }
        if let Err(problem) = self.due(accounts, &user).and_then(|due| self.set_shadow(accounts, &due)) {
            return Ok(Outcome::failed(format!("User {name} created, but {problem}"), changes));
        }
        if self.password().is_some() || self.empty_password {
            changes.insert("password", if self.empty_password { "" } else { REDACTED });
        }
        for ((_, key, _), days) in AGES.iter().zip(self.ages()) {
            for days in days.filter(|days| *days != 0 || *key == "date").iter() {
                changes.insert(*key, *days);
            }
        }
        Ok(Outcome::changed(format!("New user {name} created"), changes))
    }

    fn set_shadow(&self, accounts: Accounts<'_>, Due { old_shadow, new_shadow, .. }: &Due) -> Result<()> {
        if old_shadow == new_shadow {
            return Ok(());
        }
        old_shadow.set_hash(accounts, &self.name, &new_shadow.hash)?;
        // A new hash moves the date, so every age that was asked for is set, and not only those that differed.
        let ages = AGES
            .iter()
            .zip(self.ages())
            .filter_map(|((.., option), days)| Some([(*option).to_owned(), days?.to_string()]));
        match &ages.flatten().collect::<Vec<_>>()[..] {
            [] => Ok(()),
            options => accounts.change("chage", options, &self.name),
        }
    }

    /// The fields that `changes` compares before and after.
    fn snapshot(&self, accounts: Accounts<'_>) -> Result<[Dict; 2]> {
        let shadow = Shadow::read(accounts, &self.name).ok().flatten().unwrap_or_default();
        Ok([describe(accounts, &*accounts.existing_user(&self.name)?)?, shadow.fields()])
    }

    fn home_move<'a>(&self, accounts: Accounts<'a>, due: &'a Due) -> Result<Option<HomeMove<'a>>> {
        if self.persist_home { HomeMove::plan(accounts, &due.old, &due.new.home) } else { Ok(None) }
    }

    fn update(&self, accounts: Accounts<'_>, due: &Due) -> Result<Outcome> {
        let name = &self.name;
        let before = self.snapshot(accounts)?;
        let options = due.usermod_options();
        let modified = match self.home_move(accounts, due)? {
            Some(home_move) => home_move.run(&options),
            None if options.is_empty() => Ok(()),
            None => accounts.change("usermod", &options, name),
        };
        let attempt = self.set_shadow(accounts, due).and(modified).and_then(|()| make_home(accounts, due));
        let changes = dict! {};
        for (before, after) in before.iter().zip(self.snapshot(accounts)?) {
            for (key, value) in after.items().into_iter().filter(|(key, value)| before.get(key).as_ref() != Some(value))
            {
                changes.insert(&key, if key == "passwd" { REDACTED.into() } else { value });
            }
        }
        let left = self.due(accounts, &*accounts.existing_user(name)?)?.summary();
        Ok(match attempt {
            Ok(()) if left.is_empty() => Outcome::changed(format!("Updated user {name}"), changes),
            _ => {
                let why = attempt.err().map(|problem| problem.to_string()).unwrap_or_default();
                Outcome::failed(format!("These values could not be changed:\n{left}{why}"), changes)
            }
        })
    }

    fn foresee(&self, accounts: Accounts<'_>) -> Result<()> {
        let host = accounts.host;
        let name = &self.name;
        if accounts.user(name)?.is_none() {
            self.new_user(&self.listed_groups(accounts))
                .foresee(accounts)
                .map_err(|problem| self.creation_failed(problem))?;
        }
        let due = self.due(accounts, &*accounts.existing_user(name)?)?;
        let Due { old, new, .. } = &due;
        if let Some(other) = host.user_by_id(new.uid).filter(|_| old.uid != new.uid) {
            bail!("the uid {} is already taken by {}", new.uid, other.name);
        }
        if let Some(home_move) = self.home_move(accounts, &due)? {
            home_move.foresee()?;
        }
        make_home(accounts, &due)?;
        foresee_new_owner(accounts, old, new)?;
        if let Some(groups) = &due.groups {
            accounts.foresee_membership(name, |group| Some(groups.contains(&group.name)));
        }
        if due.old_shadow != due.new_shadow {
            due.new_shadow.foresee(accounts, name);
        }
        accounts.foresee_user(name, Some(due.new));
        Ok(())
    }
}

fn make_home(accounts: Accounts<'_>, Due { new, lacks_home, .. }: &Due) -> Result<()> {
    let attributes = Attributes { mode: Some(0o755), uid: Some(new.uid), gid: Some(new.gid) };
    if *lacks_home { accounts.host.make_dirs(&new.home, attributes) } else { Ok(()) }
}

/// `usermod` moves the files in a user's own home from the old ids to the new ones.
fn foresee_new_owner(accounts: Accounts<'_>, old: &User, new: &User) -> Result<()> {
    let host = accounts.host;
    let home = Path::new(&new.home);
    let top =
        host.lstat(home)?.filter(|top| top.is_dir() && top.uid == old.uid && (old.uid, old.gid) != (new.uid, new.gid));
    let Some(top) = top else { return Ok(()) };
    host.walk(home)?.into_iter().chain([(home.to_owned(), top)]).try_for_each(|(path, file)| {
        let uid = (file.uid == old.uid).then_some(new.uid);
        let gid = (file.gid == old.gid).then_some(new.gid);
        host.set_attributes(path, Attributes { mode: None, uid, gid })
    })
}
