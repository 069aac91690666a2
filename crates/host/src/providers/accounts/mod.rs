//! Where accounts are looked up, and how the tools that change them are run.

mod defaults;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_data::{Kind, Result, bail, error};

pub use self::defaults::Defaults;
use crate::{Command, Group, Host, User};

/// The accounts of this machine, or of the files under another root.
#[derive(Clone, Copy)]
pub struct Accounts<'a> {
    pub host: &'a Host,
    /// With one, only its files are read, and not the name service.
    root: Option<&'a Path>,
}

impl<'a> Accounts<'a> {
    pub fn under(host: &'a Host, root: &'a Option<PathBuf>) -> Self {
        Self { host, root: root.as_deref() }
    }

    /// With `local`, accounts that only a directory such as LDAP has do not count.
    pub fn of(host: &'a Host, local: bool) -> Self {
        Self { host, root: local.then_some(Path::new("/")) }
    }

    /// Where a path of these accounts, such as a home, is on this machine.
    pub fn locate(&self, path: &str) -> PathBuf {
        self.root.unwrap_or(Path::new("/")).join(path.trim_start_matches('/'))
    }

    fn path(&self, table: &str) -> PathBuf {
        self.locate("/etc").join(table)
    }

    /// The fields of each line of a file such as `passwd`.
    pub fn rows(&self, table: &str) -> Result<Vec<Vec<String>>> {
        let bytes = self.host.read(self.path(table))?;
        Ok(String::from_utf8_lossy(&bytes).lines().map(|line| line.split(':').map(str::to_owned).collect()).collect())
    }

    pub fn users(&self) -> Result<Vec<Rc<User>>> {
        if self.root.is_none() {
            return Ok(self.host.users());
        }
        let user = |row: Vec<String>| {
            let [name, passwd, uid, gid, gecos, home, shell] = row.try_into().ok()?;
            Some(Rc::new(User { name, passwd, uid: uid.parse().ok()?, gid: gid.parse().ok()?, gecos, home, shell }))
        };
        Ok(self.rows("passwd")?.into_iter().filter_map(user).collect())
    }

    pub fn groups(&self) -> Result<Vec<Rc<Group>>> {
        if self.root.is_none() {
            return Ok(self.host.groups());
        }
        let group = |row: Vec<String>| {
            let [name, passwd, gid, members] = row.try_into().ok()?;
            let members = members.split_terminator(',').map(str::to_owned).collect();
            Some(Rc::new(Group { name, passwd, gid: gid.parse().ok()?, members }))
        };
        Ok(self.rows("group")?.into_iter().filter_map(group).collect())
    }

    pub fn user(&self, name: &str) -> Result<Option<Rc<User>>> {
        Ok(if self.root.is_none() {
            self.host.user(name)
        } else {
            self.users()?.into_iter().find(|user| user.name == name)
        })
    }

    pub fn existing_user(&self, name: &str) -> Result<Rc<User>> {
        self.user(name)?.ok_or_else(|| error!("User '{name}' does not exist").with_kind(Kind::Missing))
    }

    pub fn group(&self, name: &str) -> Result<Option<Rc<Group>>> {
        Ok(if self.root.is_none() {
            self.host.group(name)
        } else {
            self.groups()?.into_iter().find(|group| group.name == name)
        })
    }

    /// The id of a group that is given by name or by number.
    pub fn gid(&self, group: &str) -> Result<Option<u32>> {
        group.parse().map_or_else(|_| Ok(self.group(group)?.map(|group| group.gid)), |gid| Ok(Some(gid)))
    }

    /// The names of a user's groups, the primary one among them, sorted.
    pub fn group_names(&self, user: &User) -> Result<Vec<String>> {
        let mut names: Vec<String> = if self.root.is_none_or(|root| root == Path::new("/")) {
            self.host
                .group_ids(user)
                .into_iter()
                .filter_map(|gid| Some(self.host.group_by_id(gid)?.name.clone()))
                .collect()
        } else {
            let holds = |group: &Rc<Group>| group.gid == user.gid || group.members.contains(&user.name);
            self.groups()?.into_iter().filter(holds).map(|group| group.name.clone()).collect()
        };
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// One of the shadow tools, set to work on these accounts.
    pub fn tool(&self, program: &str) -> Command {
        let other_root = self.root.filter(|root| *root != Path::new("/"));
        other_root.into_iter().fold(Command::new(program), |command, root| command.arg("--root").arg(root))
    }

    /// Runs a tool on one account.
    pub fn change(&self, program: &str, options: &[impl AsRef<str>], name: &str) -> Result<()> {
        let command = self.tool(program).args(options.iter().map(AsRef::as_ref)).args(["--", name]);
        self.host.run(&command)?.check().map(drop)
    }

    /// In a preview, makes a user appear, change or go, for look-ups and for states that read the file.
    pub fn foresee_user(&self, name: &str, user: Option<User>) {
        let line = |User { passwd, uid, gid, gecos, home, shell, .. }: &User| {
            format!("{name}:{passwd}:{uid}:{gid}:{gecos}:{home}:{shell}")
        };
        self.foresee_row("passwd", name, user.as_ref().map(line));
        self.host.preview_user(name, user);
    }

    pub fn foresee_group(&self, name: &str, group: Option<Group>) {
        let line = |Group { passwd, gid, members, .. }: &Group| format!("{name}:{passwd}:{gid}:{}", members.join(","));
        self.foresee_row("group", name, group.as_ref().map(line));
        self.host.preview_group(name, group);
    }

    /// In a preview, puts a user in or out of each group for which `belongs` has an answer.
    pub fn foresee_membership(&self, user: &str, belongs: impl Fn(&Group) -> Option<bool>) {
        for group in self.host.groups() {
            if let Some(joins) =
                belongs(&group).filter(|joins| *joins != group.members.iter().any(|member| member == user))
            {
                let others = group.members.iter().filter(|member| *member != user).cloned();
                let members = others.chain(joins.then(|| user.to_owned())).collect();
                self.foresee_group(&group.name, Some(Group { members, ..(*group).clone() }));
            }
        }
    }

    /// A preview without root cannot read `shadow`, and then has nothing to keep up to date.
    pub fn foresee_row(&self, table: &str, name: &str, mut row: Option<String>) {
        let Some(text) = self.host.read_text(self.path(table)).ok().filter(|_| self.host.is_preview()) else { return };
        let edit = |line: &str| if line.split(':').next() == Some(name) { row.take() } else { Some(line.to_owned()) };
        let kept: Vec<String> = text.lines().filter_map(edit).collect();
        _ = self.host.write(self.path(table), &kept.into_iter().chain(row).map(|line| line + "\n").collect::<String>());
    }
}

/// Refuses a name that no system's tools accept, so that a preview fails as the real run would.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    let is_separator = |c: char| c.is_whitespace() || c.is_control() || ":,".contains(c);
    if name.is_empty() || name.len() > 32 || name.starts_with(['-', '+', '~']) || name.contains(is_separator) {
        bail!("'{}' is not a valid {kind} name", name.escape_debug());
    }
    Ok(())
}

/// Refuses text that would spill into the next field or line of an account file.
pub fn check_field(argument: &str, text: &str) -> Result<()> {
    if text.contains([':', '\n', '\0']) {
        bail!("`{argument}` may not hold a colon or a line break");
    }
    Ok(())
}
