//! systemd, through `systemctl`.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use natron_data::{Result, error, glob};

use super::{Action, Activity, Boot, Init, check_name, entries};
use crate::{Command, Host};

const UNIT_TYPES: [&str; 11] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice", "scope"];
const UNIT_DIRECTORIES: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];

pub struct Systemd<'a> {
    pub(super) host: &'a Host,
    pub(super) likely: Box<dyn Fn() -> Vec<String> + 'a>,
}

#[derive(Clone)]
struct Unit {
    /// Its own name, where it was asked for by an alias.
    id: String,
    is_found: bool,
    activity: Activity,
    /// Its files are not as systemd last read them.
    is_stale: bool,
    /// systemd remembers this, and does not notice when a link is made or removed by hand.
    was_enabled: bool,
}

/// What systemd last said. It holds until a command runs or a file is written.
#[derive(Default)]
pub(crate) struct Memory {
    units: Answers<Unit>,
    boots: Answers<Boot>,
}

type Stamp = (u64, u64);

struct Answers<T>(RefCell<Option<(Stamp, HashMap<String, T>)>>);

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self(RefCell::new(None))
    }
}

impl<T: Clone> Answers<T> {
    /// Asks about one unit, or about all the `likely` ones while the machine is not changing between questions.
    fn get(
        &self,
        stamp: Stamp,
        unit: &str,
        likely: impl FnOnce() -> Vec<String>,
        ask: impl Fn(&[String]) -> Result<Vec<T>>,
    ) -> Result<T> {
        let earlier = self.0.take();
        let is_calm = earlier.as_ref().is_none_or(|(known, answers)| *known == stamp && answers.len() == 1);
        let mut answers = earlier.filter(|(known, _)| *known == stamp).map(|(_, answers)| answers).unwrap_or_default();
        if !answers.contains_key(unit) && is_calm {
            // One unit that systemctl refuses spoils the answer for all, and then each is asked about alone.
            let units: Vec<_> =
                likely().into_iter().chain([unit.to_owned()]).collect::<BTreeSet<_>>().into_iter().collect();
            let all = ask(&units).ok().filter(|all| all.len() == units.len());
            answers.extend(units.into_iter().zip(all.unwrap_or_default()));
        }
        if !answers.contains_key(unit) {
            answers.extend(ask(&[unit.to_owned()])?.pop().map(|answer| (unit.to_owned(), answer)));
        }
        let answer = answers.get(unit).cloned();
        self.0.replace(Some((stamp, answers)));
        answer.ok_or_else(|| error!("systemctl said nothing about {unit}"))
    }
}

fn unit_name(name: &str) -> String {
    match name.rsplit_once('.') {
        Some((_, kind)) if UNIT_TYPES.contains(&kind) => name.to_owned(),
        _ => format!("{name}.service"),
    }
}

/// For a template, such as `getty@.service`, the pattern of its instances.
fn instance_pattern(unit: &str) -> Option<String> {
    let (stem, kind) = unit.split_once("@.").filter(|(_, kind)| UNIT_TYPES.contains(kind))?;
    Some(format!("{stem}@*.{kind}"))
}

fn systemctl() -> Command {
    Command::new("systemctl").arg("--no-pager")
}

impl Systemd<'_> {
    fn stamp(&self) -> Stamp {
        (self.host.generation(), self.host.writes())
    }

    fn likely_units(&self) -> Vec<String> {
        let names = (self.likely)();
        let units = names.iter().filter(|name| check_name(name).is_ok()).map(|name| unit_name(name));
        units.filter(|unit| instance_pattern(unit).is_none()).collect()
    }

    fn ask_units(&self, units: &[String]) -> Result<Vec<Unit>> {
        let wanted = "--property=Id,LoadState,ActiveState,NeedDaemonReload,UnitFileState";
        let show = systemctl().args(["show", wanted, "--"]).args(units);
        let read = |block: &str| {
            let field = |name: &str| {
                block.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
            };
            Unit {
                id: field("Id").to_owned(),
                is_found: field("LoadState") != "not-found",
                activity: match field("ActiveState") {
                    "active" | "reloading" | "refreshing" => Activity::Running,
                    "inactive" | "failed" | "" => Activity::Stopped,
                    _ => Activity::Changing,
                },
                is_stale: field("NeedDaemonReload") == "yes",
                was_enabled: field("UnitFileState") == "enabled",
            }
        };
        Ok(self.host.probe(&show)?.check()?.stdout_text().trim().split("\n\n").map(read).collect())
    }

    fn known_unit(&self, unit: &str) -> Result<Unit> {
        self.host.providers.services.units.get(
            self.stamp(),
            unit,
            || self.likely_units(),
            |units| self.ask_units(units),
        )
    }

    /// What systemd says of a unit, allowing for a file that it has not read yet.
    fn unit(&self, name: &str) -> Result<Unit> {
        let name = unit_name(name);
        if let Some(instances) = instance_pattern(&name) {
            return self.template(name, instances);
        }
        let unit = self.known_unit(&name)?;
        let is_new = !unit.is_found && self.has_file(&name);
        Ok(Unit { is_found: unit.is_found || is_new, is_stale: unit.is_stale || is_new, ..unit })
    }

    /// systemd has nothing to say of a template itself. It does not run, but is stopped only when its instances are.
    fn template(&self, id: String, instances: String) -> Result<Unit> {
        let instances = self.ask_units(&[instances])?;
        let is_stopped = instances.iter().all(|instance| instance.activity == Activity::Stopped);
        Ok(Unit {
            is_found: self.has_file(&id),
            id,
            activity: if is_stopped { Activity::Stopped } else { Activity::Changing },
            is_stale: instances.iter().any(|instance| instance.is_stale),
            was_enabled: false,
        })
    }

    fn has_file(&self, unit: &str) -> bool {
        let template =
            unit.split_once('@').zip(unit.rsplit_once('.')).map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
        let is_there =
            |file: &str| UNIT_DIRECTORIES.iter().any(|directory| self.host.exists(Path::new(directory).join(file)));
        is_there(unit)
            || template.is_some_and(|template| is_there(&template))
            || unit.strip_suffix(".service").is_some_and(|name| self.is_script(name))
    }

    /// systemd passes over an init script that cannot be run.
    fn is_script(&self, name: &str) -> bool {
        let found = self.host.stat(format!("/etc/init.d/{name}"));
        matches!(found, Ok(Some(script)) if script.is_file() && script.mode & 0o100 != 0)
    }

    /// Whether a unit that matches the pattern is wanted or required through a link in `directory`.
    fn is_linked(&self, directory: &str, pattern: &str) -> bool {
        let lists = entries(self.host, directory).into_iter();
        let lists =
            lists.filter(|name| [".wants", ".requires", ".upholds"].iter().any(|ending| name.ends_with(ending)));
        lists
            .flat_map(|name| entries(self.host, &format!("{directory}/{name}")))
            .any(|link| glob::matches(pattern, &link))
    }

    /// The usual case needs no second question: the link that enabled it is still there.
    fn is_still_enabled(&self, unit: &Unit) -> bool {
        let directory = "/etc/systemd/system";
        let has_link = |wants: &String| self.host.read_link(Path::new(directory).join(wants).join(&unit.id)).is_ok();
        unit.was_enabled && entries(self.host, directory).iter().filter(|name| name.ends_with(".wants")).any(has_link)
    }

    fn ask_boots(&self, units: &[String]) -> Result<Vec<Boot>> {
        let listed = if units.len() > 1 { self.listed_boots(units)? } else { HashMap::default() };
        let others: Vec<_> = units.iter().filter(|unit| !listed.contains_key(*unit)).cloned().collect();
        let asked = if others.is_empty() { Vec::new() } else { self.ask_each_boot(&others)? };
        let mut asked = asked.into_iter();
        Ok(units.iter().filter_map(|unit| listed.get(unit).copied().or_else(|| asked.next())).collect())
    }

    /// One request for many units. It leaves out instances, and does not know whether an init script is enabled.
    fn listed_boots(&self, units: &[String]) -> Result<HashMap<String, Boot>> {
        let list = systemctl().args(["list-unit-files", "--full", "--no-legend", "--"]).args(units);
        let read = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [unit, "enabled", ..] => Some((unit.to_owned(), Boot::Enabled)),
            [unit, "disabled", ..] => Some((unit.to_owned(), Boot::Disabled)),
            _ => None,
        };
        Ok(self.host.probe(&list)?.stdout_text().lines().filter_map(read).collect())
    }

    fn ask_each_boot(&self, units: &[String]) -> Result<Vec<Boot>> {
        let said = self.host.probe(&systemctl().args(["is-enabled", "--"]).args(units))?.stdout_text().into_owned();
        let read = |state: &str| match state {
            "enabled" => Boot::Enabled,
            "enabled-runtime" => Boot::UntilReboot,
            "indirect" => Boot::Indirect { any_enabled: false, any_disabled: false },
            "static" | "generated" | "transient" => Boot::Fixed,
            _ => Boot::Disabled,
        };
        let boots: Vec<_> = said.lines().map(read).collect();
        Ok(if boots.is_empty() && units.len() == 1 { vec![Boot::Disabled] } else { boots })
    }

    /// systemd calls a unit `indirect` whether or not what it stands for is enabled.
    fn indirect_boot(&self, unit: &str) -> Result<Boot> {
        if instance_pattern(unit).is_some_and(|instances| self.is_linked("/etc/systemd/system", &instances)) {
            return Ok(Boot::Indirect { any_enabled: true, any_disabled: false });
        }
        let files = self.host.probe(&systemctl().args(["cat", "--", unit]))?.check()?;
        let files = files.stdout_text().replace("\\\n", " ");
        let settings = files.lines().filter_map(|line| line.split_once('='));
        let named = settings.filter(|(key, _)| key.trim() == "Also").flat_map(|(_, units)| units.split_whitespace());
        let instance = unit.split_once('@').and_then(|(_, rest)| rest.rsplit_once('.')).map_or("", |(name, _)| name);
        let mut boots = Vec::new();
        for other in named.map(|other| other.replace("%i", instance)).filter(|other| self.has_file(other)) {
            boots.extend(self.ask_each_boot(&[other])?);
        }
        if boots.is_empty() {
            return Ok(Boot::Fixed);
        }
        Ok(Boot::Indirect {
            any_enabled: boots.contains(&Boot::Enabled),
            any_disabled: boots.iter().any(|boot| boot.would_change(true)),
        })
    }

    pub fn reload(&self) -> Result<()> {
        self.host.run(&systemctl().args(["--system", "daemon-reload"]))?.check().map(drop)
    }

    /// The lines of `systemctl show`.
    pub fn properties(&self, name: &str) -> Result<String> {
        let show = systemctl().args(["show", "--"]).arg(unit_name(check_name(name)?));
        Ok(self.host.probe(&show)?.check()?.stdout_text().into_owned())
    }

    fn mask_path(name: &str, runtime: bool) -> Result<PathBuf> {
        Ok(Path::new(UNIT_DIRECTORIES[usize::from(runtime)]).join(unit_name(check_name(name)?)))
    }

    pub fn is_masked(&self, name: &str, runtime: bool) -> Result<bool> {
        Ok(self.host.read_link(Self::mask_path(name, runtime)?).is_ok_and(|target| target == Path::new("/dev/null")))
    }

    /// In a preview, it makes or removes the link as systemctl would.
    pub fn set_masked(&self, name: &str, runtime: bool, masked: bool) -> Result<()> {
        let link = Self::mask_path(name, runtime)?;
        match (self.host.is_preview(), masked) {
            (true, true) if self.host.is_file(&link) => {
                Err(error!("{} is a unit file, so it cannot be masked", link.display()))
            }
            (true, true) => self.host.symlink("/dev/null", link),
            (true, false) => self.host.remove(link),
            (false, _) => {
                let command =
                    systemctl().arg(if masked { "mask" } else { "unmask" }).args(runtime.then_some("--runtime"));
                self.host.run(&command.arg("--").arg(unit_name(name)))?.check().map(drop)
            }
        }
    }
}

impl Init for Systemd<'_> {
    fn names(&self) -> Result<Vec<String>> {
        let files = UNIT_DIRECTORIES
            .iter()
            .flat_map(|directory| entries(self.host, directory))
            .filter(|file| unit_name(file) == *file);
        let scripts = entries(self.host, "/etc/init.d").into_iter().filter(|name| name != "README");
        Ok(files.map(|file| file.trim_end_matches(".service").to_owned()).chain(scripts).collect())
    }

    fn exists(&self, name: &str) -> Result<bool> {
        // A service goes on running when its file is removed.
        self.unit(name).map(|unit| unit.is_found || unit.activity != Activity::Stopped)
    }

    fn running_names(&self) -> Result<Vec<String>> {
        let list = systemctl().args(["list-units", "--state=running", "--full", "--plain", "--no-legend"]);
        let listing = self.host.probe(&list)?.check()?.stdout_text().into_owned();
        let units = listing.lines().filter_map(|line| line.split_whitespace().next());
        let units = units.filter(|unit| !unit.ends_with(".scope"));
        Ok(units.map(|unit| unit.strip_suffix(".service").unwrap_or(unit).to_owned()).collect())
    }

    fn activity(&self, name: &str) -> Result<Activity> {
        Ok(self.unit(name)?.activity)
    }

    fn load(&self, name: &str) -> Result<()> {
        if self.unit(name)?.is_stale { self.reload() } else { Ok(()) }
    }

    fn boot(&self, name: &str) -> Result<Boot> {
        let unit = self.unit(name)?;
        if self.is_still_enabled(&unit) {
            return Ok(Boot::Enabled);
        }
        let likely = || {
            let units = self.likely_units().into_iter().filter_map(|unit| self.known_unit(&unit).ok());
            units.filter(|unit| unit.is_found && !self.is_still_enabled(unit)).map(|unit| unit.id).collect()
        };
        match self.host.providers.services.boots.get(self.stamp(), &unit.id, likely, |units| self.ask_boots(units))? {
            Boot::Indirect { .. } => self.indirect_boot(&unit.id),
            // A generator makes its links again at each boot.
            Boot::UntilReboot if !self.is_linked("/run/systemd/system", &unit.id) => Ok(Boot::Fixed),
            boot => Ok(boot),
        }
    }

    fn act(&self, name: &str, action: Action, wait: bool) -> Result<()> {
        let unit = unit_name(name);
        let target = instance_pattern(&unit).filter(|_| action == Action::Stop).unwrap_or(unit);
        let command = systemctl().args((!wait).then_some("--no-block")).args([action.verb(), "--", &target]);
        self.host.run(&command)?.check().map(drop)
    }

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        let command = systemctl().args([if enabled { "enable" } else { "disable" }, "--"]).arg(self.unit(name)?.id);
        self.host.run(&command)?.check().map(drop)
    }
}
