//! The environment variables that commands get.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use natron_data::{Result, bail};

use super::Command;
use crate::{Host, User, restoring};

type Variables = BTreeMap<OsString, OsString>;
/// Variables that are set or (with `None`) removed.
pub(super) type Changes = BTreeMap<OsString, Option<OsString>>;

const LOCALE: [&str; 13] = [
    "LANGUAGE",
    "LC_ADDRESS",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
];
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
/// Sets the variables apart from whatever a profile prints.
const MARKER: &str = "NATRON_LOGIN_ENVIRONMENT";

impl Host {
    /// A variable as this job sees it.
    pub fn env(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        let changed = self.processes.settings.borrow().env.get(name.as_ref()).cloned();
        changed.unwrap_or_else(|| self.system().variable(name.as_ref()))
    }

    /// Sets or (with `None`) removes a variable, for this job and the commands that it runs.
    pub fn set_env(&self, name: impl Into<OsString>, value: Option<&str>) {
        self.processes.settings.borrow_mut().env.insert(name.into(), value.map(OsString::from));
    }

    /// All variables as this job sees them.
    pub fn environment(&self) -> BTreeMap<OsString, OsString> {
        let mut variables: Variables = self.system().variables().into_iter().collect();
        for (name, value) in &self.processes.settings.borrow().env {
            match value {
                Some(value) => variables.insert(name.clone(), value.clone()),
                None => variables.remove(name),
            };
        }
        variables
    }

    /// The directory that `~` means.
    pub fn home(&self) -> Option<PathBuf> {
        self.env("HOME").map(PathBuf::from).or_else(|| Some(PathBuf::from(&self.current_user()?.home)))
    }

    /// How a command's variables differ from those that it inherits.
    pub(super) fn environment_for(&self, command: &Command, user: Option<&User>) -> Result<Changes> {
        let mut changes = if command.clean_env { Changes::new() } else { self.processes.settings.borrow().env.clone() };
        // It is our own line to systemd, and a child that used it would be taken for us.
        changes.insert("NOTIFY_SOCKET".into(), None);
        let mut set = |name: &OsStr, value: &OsStr| drop(changes.insert(name.into(), Some(value.into())));
        if !command.keep_locale {
            for name in LOCALE.iter() {
                set(name.as_ref(), "C".as_ref());
            }
        }
        if let Some(user) = user {
            let login = self.login_environment(user, command.login_shell.as_deref())?;
            for (name, value) in login.iter() {
                set(name, value);
            }
        }
        if command.env.iter().any(|(name, _)| name.as_bytes().contains(&b'=')) {
            bail!("the name of an environment variable cannot hold `=`");
        }
        for (name, value) in command.env.iter() {
            set(name, value);
        }
        if let Some(user) = user {
            set("USER".as_ref(), user.name.as_ref());
            set("HOME".as_ref(), user.home.as_ref());
        }
        if let Some(mut path) = command.prepend_path.clone() {
            if let Some(rest) = self.search_path(command, &changes) {
                path.extend([OsStr::new(":"), &rest]);
            }
            changes.insert("PATH".into(), Some(path));
        }
        Ok(changes)
    }

    /// What PAM and the profiles set when the user logs in. As in Salt, a login that fails sets nothing.
    fn login_environment(&self, user: &User, shell: Option<&OsStr>) -> Result<Variables> {
        let Some(su) = self.which("su").filter(|_| self.is_root()) else { return Ok(Variables::new()) };
        let shell = shell.map(OsStr::to_owned).or_else(|| self.env("SHELL")).unwrap_or_else(|| "/bin/sh".into());
        let script = format!("/usr/bin/env -i -0 {MARKER}=; /usr/bin/env -0");
        let login = Command::new(su).arg("-s").arg(shell).args(["-l", "-c", &script, "--", &user.name]);
        let runas = self.processes.settings.borrow_mut().runas.take();
        let login = || self.execute(&login.stdin("").timeout(LOGIN_TIMEOUT), false);
        let output = restoring(login, || self.processes.settings.borrow_mut().runas = runas)?;
        let marker = format!("{MARKER}=");
        let entries = output.stdout.split(|byte| *byte == 0).skip_while(|entry| !entry.ends_with(marker.as_bytes()));
        let variable = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
            Some((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(&value[1..]).to_owned()))
        };
        Ok(entries.skip(1).filter_map(variable).collect())
    }

    /// The `PATH` that a command gets.
    pub(super) fn search_path(&self, command: &Command, changes: &Changes) -> Option<OsString> {
        let inherited = || self.system().variable("PATH".as_ref()).filter(|_| !command.clean_env);
        changes.get(OsStr::new("PATH")).cloned().unwrap_or_else(inherited)
    }
}
