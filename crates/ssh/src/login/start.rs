//! The controller's half of `start.sh`: gets through sudo, and sends the binary to a host that lacks it.

use natron_data::{Diagnostic, Result, error};

use super::{Connection, Login, one_line, refusal, with_sh};
use crate::builds::{Build, Builds};
use crate::protocol::VERSION;

/// What sudo says goes to standard output, so that its prompt is a notice like the others.
const PREAMBLE: &str = "[ -t 0 ] && stty raw -echo -iexten; exec \"$@\" 2>&1";

impl Login<'_> {
    /// A connection on which Natron has been sent its task.
    pub fn start(&self, builds: &Builds, task: &[u8]) -> Result<Connection> {
        match self.try_start(builds, task, self.host.tty) {
            Err(problem) if !self.host.tty && problem.message().contains("must have a tty") => {
                self.try_start(builds, task, true)
            }
            started => started,
        }
    }

    fn try_start(&self, builds: &Builds, task: &[u8], tty: bool) -> Result<Connection> {
        let (host, script) = (self.host, one_line(include_str!("start.sh")));
        let mut password = host.sudo.as_ref().and_then(|sudo| sudo.password.as_ref());
        // It saves a round trip to send the task at once, but sudo would take it for a password, and a terminal mangle it.
        let mut early = Some(task.len()).filter(|_| !tty && password.is_none());
        let mut connection = self.open(tty, |mark| self.line(mark, &script, builds, early))?;
        if early.is_some() {
            // A login script may start a shell that reads this, which must not run the task's lines.
            _ = connection.send(&[b"exit\n", task].concat());
        }
        let (mut skipped, mut sent) = (Vec::new(), None::<&Build>);
        while let Some(notice) = connection.next_notice() {
            match notice.split_once(' ').unwrap_or((&notice, "")) {
                ("ready", _) => {
                    for why in skipped.iter().filter(|why: &&String| !why.is_empty()) {
                        let is_named = host.thin_dir.as_ref().is_some_and(|own| why.starts_with(&format!("{own}: ")));
                        match is_named {
                            true => tracing::warn!("{}: `thin_dir` is passed over: {why}", host.id),
                            false => tracing::debug!("{}: Natron cannot be kept in {why}", host.id),
                        }
                    }
                    connection.deadline = None;
                    // If the connection has broken, the next read says why.
                    _ = connection.send(if early.is_some() { &[] } else { task });
                    return Ok(connection);
                }
                ("password", _) => {
                    let password = password.take().ok_or_else(|| error!("sudo: the password is not accepted"))?;
                    _ = connection.send(format!("{password}\n").as_bytes());
                }
                ("send", wanted) => {
                    let (architecture, unpacker) = wanted.split_once(' ').unwrap_or((wanted, ""));
                    let build = builds.all.iter().find(|build| build.architecture == architecture);
                    let build = *sent.insert(build.ok_or_else(|| lack(architecture, builds))?);
                    let (bytes, unpack) = match Some(build).filter(|_| unpacker == "gzip").and_then(Build::compressed) {
                        Some(bytes) => (bytes, "gzip -dc"),
                        None => (build.plain()?, "cat"),
                    };
                    tracing::info!("Sending Natron to {}: {} KiB", host.id, bytes.len() >> 10);
                    (connection.deadline, early) = (None, None);
                    _ = connection.send(format!("{} {unpack}\n", bytes.len()).as_bytes());
                    _ = connection.send(bytes);
                }
                ("skip", why) if skipped.len() < 10 => {
                    sent.take().filter(|_| why.contains("hash")).into_iter().for_each(Build::distrust_cache);
                    skipped.push(why.split_whitespace().collect::<Vec<_>>().join(" "));
                }
                ("lack", machine) => return Err(lack(machine.trim_start_matches("Linux "), builds)),
                _ => return Err(error!("the host says what Natron does not understand")),
            }
        }
        if !skipped.is_empty() {
            let hint = match skipped.iter().any(|why| why.contains("does not run there")) {
                true => "name a directory of portable builds of this version with --builds",
                false => "name another directory as `thin_dir` in the roster, or install Natron there",
            };
            return Err(error!("Natron cannot be put on the host:\n  {}", skipped.join("\n  ")).hint(hint));
        }
        let problem = refusal(connection);
        // sudo quotes a command that it refuses.
        Err(match problem.message().split_once(&script) {
            Some((before, after)) => error!("{before}…{}", after.rfind('\'').map_or("", |at| &after[at..])),
            None => problem,
        })
    }

    fn line(&self, mark: &str, script: &str, builds: &Builds, early: Option<usize>) -> String {
        let host = self.host;
        let describe = |build: &Build| format!("{}:{}:{}", build.architecture, (build.size >> 10) + 1024, build.hash);
        let builds = Vec::from_iter(builds.all.iter().map(describe)).join(" ");
        let prompt = format!("{mark}:password;");
        let mut words = match &host.sudo {
            Some(sudo) if sudo.password.is_some() => vec!["sudo", "-H", "-u", &sudo.user, "-S", "-p", &prompt],
            Some(sudo) => vec!["sudo", "-H", "-u", &sudo.user, "-n"],
            None => Vec::new(),
        };
        let [thin_dir, path] = [&host.thin_dir, &host.set_path].map(|text| text.as_deref().unwrap_or_default());
        let early = early.map(|size| size.to_string()).unwrap_or_default();
        words.extend(["/bin/sh", "-c", script, "sh", mark, VERSION, thin_dir, &builds, path, &early]);
        with_sh(PREAMBLE, &words)
    }
}

fn lack(machine: &str, builds: &Builds) -> Diagnostic {
    if machine.contains(' ') {
        return error!("the host is {machine}, and Natron runs only on Linux").hint("-r runs a shell command there");
    }
    error!("there is no build for the host's architecture, {machine}").hint(format!(
        "put `natron-{machine}` in {}, name another directory with --builds, or install Natron there",
        builds.directory.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_are_sound_and_every_shell_can_quote_them() {
        for script in [include_str!("start.sh"), include_str!("deploy-key.sh"), include_str!("pre-flight.sh")] {
            let line = one_line(script);
            assert!(!line.contains(['\'', '\\']) && !line.replace("! ", "").contains('!'), "{line}");
            assert!(std::process::Command::new("sh").args(["-n", "-c", &line]).status().unwrap().success());
        }
    }
}
