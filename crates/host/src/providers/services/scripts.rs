//! System V init scripts.

use natron_data::Result;

use super::{Action, Activity, Boot, Init, entries};
use crate::{Command, Host};

pub(super) struct Scripts<'a> {
    pub host: &'a Host,
}

impl Scripts<'_> {
    /// `service` gives the script a clean environment.
    fn script(&self, name: &str, verb: &str) -> Command {
        match self.host.which("service") {
            Some(service) => Command::new(service).args([name, verb]),
            None => Command::new(format!("/etc/init.d/{name}")).arg(verb),
        }
    }

    fn runlevel(&self) -> String {
        let said = self.host.probe(&Command::new("runlevel")).map(|output| output.stdout_text().into_owned());
        said.ok().and_then(|said| said.split_whitespace().nth(1).map(str::to_owned)).unwrap_or_else(|| "2".to_owned())
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        self.host.run(&Command::new(program).args(args))?.check().map(drop)
    }
}

impl Init for Scripts<'_> {
    fn names(&self) -> Result<Vec<String>> {
        Ok(entries(self.host, "/etc/init.d")
            .into_iter()
            .filter(|name| name != "README" && !name.starts_with('.'))
            .collect())
    }

    fn exists(&self, name: &str) -> Result<bool> {
        Ok(self.host.is_file(format!("/etc/init.d/{name}")))
    }

    fn running_names(&self) -> Result<Vec<String>> {
        let mut running = Vec::new();
        for name in self.names()? {
            if self.activity(&name)? == Activity::Running {
                running.push(name);
            }
        }
        Ok(running)
    }

    fn activity(&self, name: &str) -> Result<Activity> {
        let status = self.host.probe(&self.script(name, "status"))?;
        Ok(if status.success() { Activity::Running } else { Activity::Stopped })
    }

    fn load(&self, _name: &str) -> Result<()> {
        Ok(())
    }

    fn boot(&self, name: &str) -> Result<Boot> {
        let starts = |link: &String| link.starts_with('S') && link.get(3..) == Some(name);
        let is_linked = |level: &str| entries(self.host, &format!("/etc/rc{level}.d")).iter().any(starts);
        // The run level costs a process, and matters only where the multi-user levels differ.
        let levels = ["2", "3", "4", "5"].map(is_linked);
        let is_enabled =
            is_linked("S") || if levels == [levels[0]; 4] { levels[0] } else { is_linked(&self.runlevel()) };
        Ok(if is_enabled { Boot::Enabled } else { Boot::Disabled })
    }

    fn act(&self, name: &str, action: Action, _wait: bool) -> Result<()> {
        let steps: &[_] = if action == Action::FullRestart { &[Action::Stop, Action::Start] } else { &[action] };
        for step in steps {
            self.host.run(&self.script(name, step.verb()))?.check()?;
        }
        Ok(())
    }

    fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        match (self.host.which("update-rc.d").is_some(), enabled) {
            (true, true) => {
                self.run("update-rc.d", &[name, "defaults"]).and_then(|()| self.run("update-rc.d", &[name, "enable"]))
            }
            (true, false) => self.run("update-rc.d", &[name, "disable"]),
            (false, true) => {
                self.run("chkconfig", &["--add", name]).and_then(|()| self.run("chkconfig", &[name, "on"]))
            }
            (false, false) => self.run("chkconfig", &[name, "off"]),
        }
    }
}
