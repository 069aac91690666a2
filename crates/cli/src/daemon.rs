//! What the daemons share: their options, leaving the terminal, the pid file, their user, and telling systemd.

use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io::{PipeWriter, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{self, PathBuf};

use natron_config::MasterConfig;
use natron_data::{Dict, Result, error};
use nix::unistd::{self, ForkResult, User};

use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{Flag, Parsed, flag};
use crate::program::{self, Program};
use crate::{Exit, Failure, status};

#[rustfmt::skip]
const OWN_FLAGS: &[Flag] = &[
    flag("-d, --daemon", "daemon", Nothing, "Leave the terminal, and run in the background"),
    flag("-u, --user", "user", Text("USER"), "Run as this user"),
    flag("--pid-file", "pidfile", Text("FILE"), "Write the process id here"),
    // It is for a program that something else restarts, which is how Natron's always run.
    flag("--disable-keepalive", "disable_keepalive", Nothing, ""),
];

pub(crate) const FLAGS: &[&[Flag]] = &[program::COMMON, program::LOG_LEVEL, OWN_FLAGS];

/// Reads a daemon's command line, and has `serve` run with its configuration directory and its options.
pub(crate) fn run(program: &Program, name: &str, line: &[String], serve: impl FnOnce(PathBuf, Dict) -> Exit) -> Exit {
    program.start(name, line, |Parsed { options, words }| {
        let misuse = |problem| Failure::usage(name, &problem);
        if let Some(word) = words.first() {
            return Err(misuse(error!("it takes no arguments, and was given `{word}`")));
        }
        // A daemon leaves its working directory.
        for (name, path) in ["pidfile", "log_file"].into_iter().filter_map(|name| Some((name, options.get_str(name)?)))
        {
            let whole = path::absolute(&*path).ok().filter(|_| !path.contains("://"));
            if let Some(whole) = whole {
                options.insert(name, &*whole.to_string_lossy());
            }
        }
        // Going on with the defaults would look for a master that the user never named.
        serve(program::existing_config_dir(&options).map_err(misuse)?, options)
    })
}

/// A running daemon. Dropping it removes the pid file.
pub(crate) struct Service {
    pid_file: Option<PathBuf>,
    /// Where systemd waits to hear that the daemon is ready.
    supervisor: Option<OsString>,
    /// Under `-d`, where the command that the user ran waits to hear it.
    launcher: std::cell::Cell<Option<PipeWriter>>,
}

impl Service {
    /// Acts on the options `daemon`, `pidfile` and `user`. Call it before any thread is started.
    pub fn start(opts: &Dict) -> Result<Self, Failure> {
        natron_host::survive_signals();
        let launcher = opts.flag("daemon").then(detach).transpose()?;
        let supervisor = std::env::var_os("NOTIFY_SOCKET");
        // SAFETY: the only other thread is the main one, which is waiting for this one to end.
        unsafe { std::env::remove_var("NOTIFY_SOCKET") };
        let pid_file = opts.get_str("pidfile").filter(|path| !path.is_empty()).map(|path| PathBuf::from(&*path));
        let service = Self { pid_file, supervisor, launcher: launcher.into() };
        if service.owner().is_none() {
            service.write_pid().unwrap_or_else(|problem| tracing::warn!("{problem}"));
        }
        become_user(opts.get_str("user").as_deref().filter(|user| !user.is_empty()), opts)?;
        Ok(service)
    }

    /// Says that the daemon is serving. Until then, an error still reaches whoever started it.
    pub fn ready(&self) {
        if self.owner() != Some(std::process::id()) {
            self.write_pid().unwrap_or_else(|problem| tracing::info!("{problem}"));
        }
        self.notify("READY=1");
        if let Some(launcher) = self.launcher.take() {
            release(launcher, status::OK);
        }
    }

    /// The living process that the pid file names.
    fn owner(&self) -> Option<u32> {
        let pid = fs::read_to_string(self.pid_file.as_ref()?).ok()?.trim().parse().ok()?;
        PathBuf::from(format!("/proc/{pid}")).exists().then_some(pid)
    }

    fn write_pid(&self) -> Result<()> {
        let Some(path) = &self.pid_file else { return Ok(()) };
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, std::process::id().to_string()));
        written.map_err(|cause| error!("cannot write the pid file {}: {cause}", path.display()))
    }

    fn notify(&self, state: &str) {
        let Some(socket) = &self.supervisor else { return };
        let address = match socket.as_encoded_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name),
            None => SocketAddr::from_pathname(socket),
        };
        if let Err(cause) =
            address.and_then(|address| UnixDatagram::unbound()?.send_to_addr(state.as_bytes(), &address))
        {
            tracing::warn!("cannot tell systemd that the daemon is ready: {cause}");
        }
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if self.owner() == Some(std::process::id()) {
            _ = self.pid_file.as_ref().map(fs::remove_file);
        }
    }
}

/// Goes on in a child with a session of its own. The parent ends when the child is ready, and fails if it never is.
fn detach() -> Result<PipeWriter> {
    let failure = |cause: &dyn std::fmt::Display| error!("cannot go into the background: {cause}");
    let (mut reader, writer) = std::io::pipe().map_err(|cause| failure(&cause))?;
    // SAFETY: the only other thread is the main one, which is waiting for this one and holds no lock.
    match unsafe { unistd::fork() }.map_err(|cause| failure(&cause))? {
        ForkResult::Parent { .. } => {
            drop(writer);
            let mut told = [status::FAILED];
            _ = reader.read_exact(&mut told);
            std::process::exit(told[0].into())
        }
        ForkResult::Child => {
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
            unistd::setsid().and_then(|_| unistd::chdir("/")).map_err(|cause| failure(&cause)).map(|()| writer)
        }
    }
}

/// Goes on in the background at once, and has the command that the user ran exit with a status.
pub(crate) fn go_on_alone(status: u8) -> Result<()> {
    detach().map(|launcher| release(launcher, status))
}

fn release(mut launcher: PipeWriter, status: u8) {
    if let Ok(nowhere) = File::options().read(true).write(true).open("/dev/null") {
        _ = (unistd::dup2_stdin(&nowhere), unistd::dup2_stdout(&nowhere), unistd::dup2_stderr(&nowhere));
    }
    _ = launcher.write_all(&[status]);
}

/// Root becomes the master's user, so that the master can read whatever files are made.
pub(crate) fn become_master(config: &MasterConfig) -> Result<(), Failure> {
    become_user(config.user.as_deref().filter(|_| unistd::geteuid().is_root()), &config.opts)
}

/// Becomes the user that `--priv` or the `user` option names, for good. Templates see who that is as `opts.user`.
pub(crate) fn become_user(name: Option<&str>, opts: &Dict) -> Result<(), Failure> {
    let me = unistd::geteuid();
    let Some(name) = name else {
        let name = if me.is_root() {
            Some("root".to_owned())
        } else {
            User::from_uid(me).ok().flatten().map(|user| user.name)
        };
        opts.insert("user", name);
        return Ok(());
    };
    let refuse =
        |why: &dyn std::fmt::Display| Failure::new(status::NO_USER, format!("cannot run as the user `{name}`: {why}"));
    let user = User::from_name(name).ok().flatten().ok_or_else(|| refuse(&"there is no such user"))?;
    if user.uid != me {
        unistd::initgroups(&CString::new(user.name.as_str()).map_err(|why| refuse(&why))?, user.gid)
            .and_then(|()| unistd::setgid(user.gid))
            .and_then(|()| unistd::setuid(user.uid))
            .map_err(|errno| refuse(&errno.desc()))?;
        for (variable, value) in [("HOME", user.dir.as_os_str()), ("USER", name.as_ref()), ("LOGNAME", name.as_ref())] {
            // SAFETY: the only other thread so far is the main one, which is waiting for this one to end.
            unsafe { std::env::set_var(variable, value) };
        }
    }
    Ok(())
}
