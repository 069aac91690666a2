//! Gives `ssh` a password. It starts this program to ask, and that asks the controller through a private socket. So a
//! password is in no command line, environment or file.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use natron_data::{Result, error};
use natron_ipc::frame::at_socket;
use tempfile::TempDir;

use crate::host::Host;

/// The name that `ssh` starts this program by.
pub const PROGRAM: &str = "natron-askpass";

const SOCKET: &str = "socket";

/// The answer to a prompt, for the program that was started as `path`.
pub fn ask(path: &Path, prompt: &str) -> Result<String> {
    let ask = || {
        let mut controller = at_socket(path.parent().unwrap_or(path), SOCKET, UnixStream::connect)?;
        controller.write_all(prompt.as_bytes())?;
        controller.shutdown(Shutdown::Write)?;
        io::read_to_string(controller)
    };
    ask().ok().filter(|answer| !answer.is_empty()).ok_or_else(|| error!("salt-ssh has no answer to: {}", prompt.trim()))
}

pub(super) struct Askpass {
    directory: TempDir,
    listener: UnixListener,
    password: Option<String>,
    passphrase: Option<String>,
}

impl Askpass {
    /// One for a host that has a password or a passphrase.
    pub fn of(host: &Host) -> Result<Option<Self>> {
        let make = || {
            let private = std::fs::Permissions::from_mode(0o700);
            let directory = tempfile::Builder::new().prefix("natron-askpass-").permissions(private).tempdir()?;
            // An upgrade may have replaced the file.
            let program = std::env::current_exe().ok().filter(|path| path.exists());
            let program = program.unwrap_or_else(|| format!("/proc/{}/exe", std::process::id()).into());
            symlink(program, directory.path().join(PROGRAM))?;
            let listener = at_socket(directory.path(), SOCKET, UnixListener::bind)?;
            listener.set_nonblocking(true)?;
            io::Result::Ok(Self {
                directory,
                listener,
                password: host.password.clone(),
                passphrase: host.passphrase.clone(),
            })
        };
        let is_needed = host.password.is_some() || host.passphrase.is_some();
        is_needed.then(make).transpose().map_err(|cause| error!("cannot prepare to give ssh a password: {cause}"))
    }

    /// `ssh`, set to ask here. Before OpenSSH 8.4 it does so only if it has a display, and no terminal.
    pub fn command(&self) -> Command {
        let has_terminal = std::fs::File::open("/dev/tty").is_ok();
        let setsid = natron_host::Host::new().which("setsid").filter(|_| has_terminal);
        let mut ssh = Command::new(setsid.as_deref().unwrap_or("ssh".as_ref()));
        ssh.args(setsid.map(|_| "ssh"));
        ssh.env("SSH_ASKPASS", self.directory.path().join(PROGRAM)).env("SSH_ASKPASS_REQUIRE", "force");
        if std::env::var_os("DISPLAY").is_none() {
            ssh.env("DISPLAY", "none");
        }
        ssh
    }

    /// Answers a prompt, if one is waiting.
    pub fn answer(&self) {
        let Ok((mut asker, _)) = self.listener.accept() else { return };
        let mut prompt = String::new();
        _ = asker.set_read_timeout(Some(Duration::from_secs(5)));
        _ = (&asker).take(64 << 10).read_to_string(&mut prompt);
        _ = asker.write_all(self.answer_to(&prompt).unwrap_or_default().as_bytes());
    }

    fn answer_to(&self, prompt: &str) -> Option<&str> {
        if prompt.contains("(yes/no") {
            Some("no")
        } else if prompt.starts_with("Enter passphrase for") {
            // A server words its own prompts, and `ssh` puts the user and host before those.
            self.passphrase.as_deref()
        } else {
            self.password.as_deref().filter(|_| prompt.to_lowercase().contains("password"))
        }
    }
}

impl AsFd for Askpass {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}
