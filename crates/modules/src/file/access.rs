//! Owners and modes, as states give them.

use natron_api::{Args, FromValue, Params};
use natron_data::{Dict, Kind, Result, Value, error};
use natron_host::{Attributes, Host, Metadata};

/// Permission bits, written in octal as text or as a number: `'0644'` or `644`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mode(pub Option<u32>);

impl FromValue for Mode {
    const KIND: &'static str = "mode";

    fn from_value(value: &Value) -> Result<Self> {
        if value.is_none() {
            return Ok(Self(None));
        }
        let text = value.to_str();
        let digits = text.trim_matches(['"', '\'', ' ']).trim_start_matches("0o");
        let bits = u32::from_str_radix(digits, 8).ok().filter(|bits| *bits <= 0o7777);
        bits.map(|bits| Self(Some(bits))).ok_or_else(|| error!("expected an octal mode, such as 644 or '0644'"))
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

impl Mode {
    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    /// The mode for a directory that holds a file of this one: whoever has any right to the file may enter.
    pub(super) fn for_directory(self) -> Self {
        let enter = |mode: u32| {
            [0o700, 0o070, 0o007].iter().filter(|class| mode & *class != 0).fold(0, |all, class| all | class & 0o111)
        };
        Self(self.0.map(|mode| mode & 0o777 | enter(mode)))
    }
}

/// As Salt shows a mode.
pub(crate) fn octal(mode: u32) -> String {
    format!("{mode:04o}")
}

/// A mode, or `keep` for that of the source.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ModeOrKeep {
    pub mode: Mode,
    pub keep: bool,
}

impl FromValue for ModeOrKeep {
    const KIND: &'static str = "mode, or `keep`";

    fn from_value(value: &Value) -> Result<Self> {
        let keep = value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("keep"));
        Ok(Self { mode: if keep { Mode(None) } else { Mode::from_value(value)? }, keep })
    }

    fn absent() -> Option<Self> {
        Some(Self::default())
    }
}

/// A user or a group: its name, or as a number, its id.
#[derive(Clone, Debug, Default)]
pub(crate) struct Account(pub Option<Value>);

impl FromValue for Account {
    const KIND: &'static str = "name or id";

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Int(_) => u32::from_value(value).map(|id| Self(Some(id.into()))),
            _ if value.is_truthy() => String::from_value(value).map(|name| Self(Some(name.into()))),
            _ => Ok(Self(None)),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

impl Account {
    pub fn uid(&self, host: &Host) -> Result<Option<u32>> {
        self.id(|name| Ok(host.require_user(name)?.uid))
    }

    pub fn gid(&self, host: &Host) -> Result<Option<u32>> {
        self.id(|name| Ok(host.require_group(name)?.gid))
    }

    fn id(&self, look_up: impl Fn(&str) -> Result<u32>) -> Result<Option<u32>> {
        self.0.as_ref().map(|account| account.as_str().map_or_else(|| u32::from_value(account), &look_up)).transpose()
    }
}

/// A user's name, or the id if it has none.
pub(crate) fn user_name(host: &Host, uid: u32) -> Value {
    host.user_by_id(uid).map_or(uid.into(), |user| (&user.name).into())
}

/// A group's name, or the id if it has none.
pub(crate) fn group_name(host: &Host, gid: u32) -> Value {
    host.group_by_id(gid).map_or(gid.into(), |group| (&group.name).into())
}

#[derive(Clone, Debug, Default, Params)]
pub(crate) struct Ownership {
    /// The user that owns it.
    #[alias("owner")]
    pub user: Account,
    /// Its group.
    pub group: Account,
}

impl Ownership {
    /// Fails if an account does not exist. A state leaves that to its plan, since an earlier state may yet make it.
    pub fn attributes(&self, host: &Host, mode: Mode) -> Result<Attributes> {
        let or_assumed = |id: Result<Option<u32>>, kind: &str, account: &Account| match (id, &account.0) {
            (Err(error), Some(name)) if error.kind() == Kind::Missing && host.assume(&format!("the {kind} {name}")) => {
                Ok(None)
            }
            (id, _) => id,
        };
        let uid = or_assumed(self.user.uid(host), "user", &self.user)?;
        let gid = or_assumed(self.group.gid(host), "group", &self.group)?;
        Ok(Attributes { mode: mode.0, uid, gid })
    }

    /// The `user`, `group` and `mode` that a file lacks. A link has no mode to lack.
    pub fn differences(&self, host: &Host, mode: Mode, file: &Metadata) -> Dict {
        let changes = self.owner_differences(host, (file.uid, file.gid));
        if let Some(mode) = mode.0.filter(|mode| *mode != file.mode && !file.is_symlink()) {
            changes.insert("mode", octal(mode));
        }
        changes
    }

    pub(super) fn owner_differences(&self, host: &Host, (uid, gid): (u32, u32)) -> Dict {
        let changes = Dict::new();
        for (key, account, id, current) in
            [("user", &self.user, self.user.uid(host), uid), ("group", &self.group, self.group.gid(host), gid)]
        {
            if let Some(wanted) = account.0.as_ref().filter(|_| id != Ok(Some(current))) {
                changes.insert(key, wanted);
            }
        }
        changes
    }

    /// Gives a file its owner and mode. Changing an owner clears setuid, so a mode that is not given is put back.
    pub fn enforce(&self, host: &Host, mode: Mode, path: &std::path::Path, file: &Metadata) -> Result<()> {
        host.set_attributes(path, self.attributes(host, mode.or(Mode(Some(file.mode))))?)
    }

    /// As the arguments of another state.
    pub fn to_args(&self) -> Args {
        Args::default().with("user", self.user.0.clone()).with("group", self.group.0.clone())
    }

    /// With no user, it is the one running Natron, and with no group, the user's own.
    pub(super) fn or_ours(mut self, host: &Host) -> Self {
        if self.group.0.is_none() {
            self.group.0 = Some(group_name(host, self.users_group(host)));
        }
        self.user.0.get_or_insert_with(|| user_name(host, host.ids().0));
        self
    }

    /// The attributes of [`Ownership::or_ours`], without looking up names and then their ids again.
    pub(super) fn attributes_or_ours(&self, host: &Host, mode: Mode) -> Result<Attributes> {
        let Attributes { mode, uid, gid } = self.attributes(host, mode)?;
        Ok(Attributes { mode, uid: uid.or(Some(host.ids().0)), gid: gid.or_else(|| Some(self.users_group(host))) })
    }

    fn users_group(&self, host: &Host) -> u32 {
        let account = match &self.user.0 {
            Some(Value::Str(name)) => host.user(name),
            Some(id) => u32::from_value(id).ok().and_then(|id| host.user_by_id(id)),
            None => host.user_by_id(host.ids().0),
        };
        account.map_or(host.ids().1, |user| user.gid)
    }
}
