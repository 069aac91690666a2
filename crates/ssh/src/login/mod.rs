//! Signing in to a host with the system's `ssh`.

pub mod askpass;
mod connection;
mod reuse;
mod start;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

pub(crate) use connection::Connection;
use natron_data::msgpack::Packed;
use natron_data::posix::quote;
use natron_data::{Diagnostic, LineMap, Result, bail, dict, error, json};
use natron_host::failure;

use self::askpass::Askpass;
use crate::host::Host;

/// What one login to a host starts from.
pub(crate) struct Login<'a> {
    pub host: &'a Host,
    /// The host's own key, or else Salt's usual one.
    pub key: Option<PathBuf>,
}

/// What a line of shell gave.
pub(crate) struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// As the result of a raw command, in Salt's form.
    pub fn as_result(&self) -> Result<Packed> {
        let parsed = json::load(&self.stdout, &LineMap::NONE).ok().filter(|own| own.as_dict().is_some());
        let stderr = Vec::from_iter(self.stderr.lines()).join("\n");
        let value =
            dict! { "stdout" => &self.stdout, "stderr" => stderr, "retcode" => self.status, "parsed" => parsed };
        if self.status != 0 {
            value.insert("_error", "The command resulted in a non-zero exit code");
        }
        Packed::from_value(&dict! { "return" => value, "retcode" => self.status }.into())
    }

    fn check(self, what: &str) -> Result<Self> {
        if self.status != 0 {
            bail!("{what} exited with status {}: {}", self.status, format!("{}{}", self.stdout, self.stderr).trim());
        }
        Ok(self)
    }
}

/// A script of this directory on one line, as every login shell can quote that.
fn one_line(script: &str) -> String {
    Vec::from_iter(script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))).join(" ")
}

/// A command line that runs a script with `sh`, whatever the login shell is.
fn with_sh(script: &str, arguments: &[&str]) -> String {
    let words = Vec::from_iter(arguments.iter().map(|word| quote(word)));
    format!("/bin/sh -c {} sh {}", quote(script), words.join(" "))
}

impl Login<'_> {
    /// Starts `ssh` with the line that `line` makes of the connection's mark.
    fn open(&self, tty: bool, line: impl FnOnce(&str) -> String) -> Result<Connection> {
        let host = self.host;
        let askpass = Askpass::of(host)?;
        let mut ssh = match &askpass {
            Some(askpass) => askpass.command(),
            None => Command::new("ssh"),
        };
        // Of two values for an option, `ssh` takes the first.
        ssh.args(["-l", &host.user, if tty { "-tt" } else { "-T" }, "-enone"]);
        ssh.args(host.port.map(|port| format!("-p{port}")));
        if let Some(key) = &self.key {
            ssh.arg("-i").arg(key);
        }
        ssh.args(&host.ssh_arguments).arg(format!("-oConnectTimeout={}", host.timeout.as_secs()));
        ssh.args(if askpass.is_some() {
            &["-oBatchMode=no", "-oNumberOfPasswordPrompts=1"][..]
        } else {
            &["-oBatchMode=yes"]
        });
        ssh.args(reuse::options(host, self.key.as_deref()));
        let mark = format!("natron-{:016x}", fastrand::u64(..));
        ssh.args(["--", &host.address]).arg(line(&mark));
        tracing::debug!("Signing in to {} as {}@{}", host.id, host.user, host.address);
        // `ssh` times the connection itself. This is for a login script that never ends.
        Connection::start(ssh, mark, askpass, Instant::now() + 2 * host.timeout)
    }

    /// Runs a line in the login shell, as the user who signs in. What the login itself prints is left out.
    pub fn run(&self, line: &str, input: &[u8], tty: bool) -> Result<Output> {
        let greeting = if tty { "printf %s \"$1:run;\"" } else { "printf %s \"$1:run;\" >&2; printf %s \"$1:run;\"" };
        let mut connection = self.open(tty, |mark| format!("{}; {line}", with_sh(greeting, &[mark])))?;
        if connection.next_notice().is_none() {
            return Err(refusal(connection));
        }
        connection.deadline = None;
        // A command need not read its input.
        _ = connection.send(input);
        if !tty {
            connection.end_input();
        }
        let stdout = self.read_output(&mut connection)?;
        let status = connection.wait();
        let stderr = connection.errors();
        let stderr = stderr.rsplit_once(":run;").map_or(&*stderr, |(_, own)| own).to_owned();
        Ok(Output { status, stdout: String::from_utf8_lossy(&stdout).into_owned(), stderr })
    }

    /// On a terminal, sudo's prompt gets the password, once.
    fn read_output(&self, connection: &mut Connection) -> Result<Vec<u8>> {
        let (host, limit) = (self.host, natron_wire::MAX_MESSAGE);
        let mut password = host.sudo.as_ref().map_or(&host.password, |sudo| &sudo.password).as_ref();
        let prompt = format!("[sudo] password for {}: ", host.user);
        let (mut output, mut buffer) = (Vec::new(), [0; 64 << 10]);
        loop {
            match connection.read(&mut buffer).map_err(|cause| error!("the connection broke: {cause}"))? {
                0 => return Ok(output),
                _ if output.len() > limit => bail!("the command's output is past the limit of {} MiB", limit >> 20),
                count => output.extend(&buffer[..count]),
            }
            if output.ends_with(prompt.as_bytes()) {
                let own = password.take().ok_or_else(|| error!("sudo: the password is missing, or is not accepted"))?;
                _ = connection.send(format!("{own}\n").as_bytes());
            }
        }
    }

    /// Adds a public key to the user's `authorized_keys`.
    pub fn deploy_key(&self, public: &str) -> Result<()> {
        let line = with_sh(&one_line(include_str!("deploy-key.sh")), &[]);
        self.run(&line, format!("{}\n", public.trim()).as_bytes(), false)?.check("deploying the key").map(drop)
    }

    /// Runs the roster's `ssh_pre_hook`, and its `ssh_pre_flight` if that is forced or Natron has not been there.
    pub fn prepare(&self, is_forced: bool) -> Result<()> {
        let host = self.host;
        if let Some(hook) = &host.pre_hook {
            self.run(hook, b"", false)?.check("`ssh_pre_hook`")?;
        }
        let Some((script, arguments)) = &host.pre_flight else { return Ok(()) };
        let text = std::fs::read(script).map_err(|cause| failure("read", Path::new(script), &cause))?;
        let user = host.sudo.as_ref().map_or(&host.user, |sudo| &sudo.user);
        let settings = [if is_forced { "forced" } else { "" }, user, host.thin_dir.as_deref().unwrap_or_default()];
        let line = format!("{} {arguments}", with_sh(&one_line(include_str!("pre-flight.sh")), &settings));
        self.run(&line, &text, false)?.check("`ssh_pre_flight`").map(drop)
    }
}

/// Why a login ended before its command began, in the words of `ssh` and of the host.
fn refusal(connection: Connection) -> Diagnostic {
    if connection.is_late() {
        return error!("the login did not finish in time").hint("`timeout` in the roster sets how long to wait");
    }
    explain(&connection.last_words())
}

fn explain(said: &str) -> Diagnostic {
    if said.contains("HOST IDENTIFICATION HAS CHANGED") {
        let file = said.lines().find(|line| line.starts_with("Offending")).unwrap_or_default();
        return error!("{}", format!("Host key verification failed: the host key has changed. {file}").trim())
            .hint("if the host has been reinstalled, remove its old key with `ssh-keygen -R`");
    } else if said.contains("Host key verification failed") {
        return error!("Host key verification failed. The host key needs to be accepted, as it is not known")
            .hint("add it to known_hosts, or pass -i to accept it");
    }
    let problem = error!("{}", if said.is_empty() { "the login ended, and gave no reason" } else { said });
    match said.contains("Permission denied (") {
        true => problem.hint("check `user`, `priv` and `passwd`; `--askpass --key-deploy` leaves a key for next time"),
        false => problem,
    }
}
