//! The init system: systemd, or init scripts.

mod scripts;
mod systemd;

use natron_data::{Result, Value, bail, error};

pub(crate) use self::systemd::Memory;
pub use self::systemd::Systemd;
use crate::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Start,
    Stop,
    Restart,
    /// A stop and then a start, whatever an init script makes of `restart`.
    FullRestart,
    Reload,
    ForceReload,
}

impl Action {
    /// The word that both systemctl and init scripts take.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Restart | Self::FullRestart => "restart",
            Self::Reload => "reload",
            Self::ForceReload => "force-reload",
        }
    }
}

/// Whether a service starts at boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boot {
    Enabled,
    Disabled,
    /// Other units start it, and it cannot be switched. It counts as enabled.
    Fixed,
    /// `systemctl enable --runtime`. It counts as enabled, but the next boot will not start it.
    UntilReboot,
    /// It is switched through others: the units that it names under `Also`, or a template's instances.
    Indirect {
        any_enabled: bool,
        any_disabled: bool,
    },
}

impl Boot {
    pub fn is_enabled(self) -> bool {
        !matches!(self, Self::Disabled | Self::Indirect { any_enabled: false, .. })
    }

    /// Whether enabling it, or with `false` disabling it, would change what the next boot does.
    pub fn would_change(self, enable: bool) -> bool {
        match self {
            Self::Enabled => !enable,
            Self::Disabled | Self::UntilReboot => enable,
            Self::Fixed => false,
            Self::Indirect { any_disabled, .. } if enable => any_disabled,
            Self::Indirect { any_enabled, .. } => any_enabled,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    /// It is starting, stopping, or waiting to be restarted.
    Changing,
    Stopped,
}

/// What differs between init systems. Names have passed [`check_name`].
trait Init {
    fn names(&self) -> Result<Vec<String>>;

    fn exists(&self, name: &str) -> Result<bool>;

    fn running_names(&self) -> Result<Vec<String>>;

    fn activity(&self, name: &str) -> Result<Activity>;

    /// Has the init system read the service's files again, if they have changed.
    fn load(&self, name: &str) -> Result<()>;

    fn boot(&self, name: &str) -> Result<Boot>;

    fn act(&self, name: &str, action: Action, wait: bool) -> Result<()>;

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()>;
}

pub struct Services<'a> {
    host: &'a Host,
    init: Box<dyn Init + 'a>,
}

const FORESEEN_RUNNING: &str = "service running";
const FORESEEN_ENABLED: &str = "service enabled";

fn check_name(name: &str) -> Result<&str> {
    if name.is_empty() || name.starts_with(['-', '.']) || name.contains(|c: char| c.is_control() || "/*?[".contains(c))
    {
        bail!("'{}' is not the name of a service", name.escape_debug());
    }
    Ok(name)
}

impl Host {
    /// The init system that the machine booted with. `likely` lists the services that the job may ask about, so
    /// that systemd is asked about them all at once.
    pub fn services<'a>(&'a self, likely: Box<dyn Fn() -> Vec<String> + 'a>) -> Result<Services<'a>> {
        let has_systemctl = self.which("systemctl").is_some();
        let init: Box<dyn Init> = if self.is_dir("/run/systemd/system") && has_systemctl {
            Box::new(Systemd { host: self, likely })
        } else if self.is_dir("/etc/init.d") && (!has_systemctl || self.exists("/run/initctl")) {
            Box::new(scripts::Scripts { host: self })
        } else {
            let why = if has_systemctl {
                "systemd is installed but is not running"
            } else {
                "it has neither systemd nor init scripts"
            };
            return Err(error!("this machine has no working init system: {why}").hint(
                "in a container or an image build, leave the state out with `onlyif: test -d /run/systemd/system`",
            ));
        };
        Ok(Services { host: self, init })
    }

    /// systemd's unit files, which can be masked whether or not it is running.
    pub fn systemd(&self) -> Result<Systemd<'_>> {
        self.require_program("systemctl")?;
        Ok(Systemd { host: self, likely: Box::new(Vec::new) })
    }
}

impl Services<'_> {
    fn foreseen(&self, fact: &'static str, name: &str) -> Option<bool> {
        self.host.foreseen(fact).get(name).map(Value::is_truthy)
    }

    pub fn is_systemd(&self) -> bool {
        self.host.is_dir("/run/systemd/system")
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = self.init.names()?;
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub fn exists(&self, name: &str) -> Result<bool> {
        self.init.exists(check_name(name)?)
    }

    pub fn running_names(&self) -> Result<Vec<String>> {
        let mut names = self.init.running_names()?;
        names.sort();
        Ok(names)
    }

    pub fn activity(&self, name: &str) -> Result<Activity> {
        match self.foreseen_activity(name) {
            Some(activity) => Ok(activity),
            None => self.init.activity(check_name(name)?),
        }
    }

    /// What an earlier action of this preview would have made of it.
    pub fn foreseen_activity(&self, name: &str) -> Option<Activity> {
        self.foreseen(FORESEEN_RUNNING, name).map(|runs| if runs { Activity::Running } else { Activity::Stopped })
    }

    /// Has the init system read the service's files again, if they have changed. No question does that by itself.
    pub fn load(&self, name: &str) -> Result<()> {
        if self.host.is_preview() || !self.host.is_root() {
            return Ok(());
        }
        self.init.load(check_name(name)?)
    }

    pub fn boot(&self, name: &str) -> Result<Boot> {
        match self.foreseen(FORESEEN_ENABLED, name) {
            Some(enabled) => Ok(if enabled { Boot::Enabled } else { Boot::Disabled }),
            None => self.init.boot(check_name(name)?),
        }
    }

    /// In a preview, it only records what would come of it.
    pub fn act(&self, name: &str, action: Action, wait: bool) -> Result<()> {
        if self.host.is_preview() {
            if action != Action::Stop && self.is_systemd() {
                let systemd = self.host.systemd()?;
                if systemd.is_masked(name, false)? || systemd.is_masked(name, true)? {
                    return Err(error!("the unit is masked").hint("add `unmask: True`"));
                }
            }
            self.host.foresee(FORESEEN_RUNNING, name, (action != Action::Stop).into());
            return Ok(());
        }
        self.load(name)?;
        self.init.act(check_name(name)?, action, wait)
    }

    /// In a preview, it only records what would come of it.
    pub fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        if self.host.is_preview() {
            self.host.foresee(FORESEEN_ENABLED, name, enabled.into());
            return Ok(());
        }
        self.load(name)?;
        self.init.set_enabled(check_name(name)?, enabled)?;
        if self.init.boot(name)?.would_change(enabled) {
            bail!(
                "the init system reported success, but {name} is still {}",
                if enabled { "disabled" } else { "enabled" }
            );
        }
        Ok(())
    }
}

/// The names in a directory that may not be there.
fn entries(host: &Host, directory: &str) -> Vec<String> {
    host.read_dir(directory).unwrap_or_default().into_iter().filter_map(|name| name.into_string().ok()).collect()
}
