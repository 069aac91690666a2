//! What a minion keeps on disk about its jobs, under `cachedir/jobs/ID`.

mod ledger;
mod records;

use std::fs::{File, OpenOptions};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub(crate) use ledger::{Ledger, Seen};
use natron_config::MinionConfig;
use natron_data::yaml::{self, DumpOptions};
use natron_data::{Dict, Result};
use natron_host::failure;
pub(crate) use natron_session::disk::{lock, private_directory, replace, sync_parent};
use nix::libc;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
pub(crate) use records::{Record, Records};

/// Tells the daemon to read its grains and pillar again.
pub(crate) const REFRESH: Signal = Signal::SIGUSR1;
/// Tells the daemon that its schedule or its beacons have changed.
pub(crate) const RESCHEDULE: Signal = Signal::SIGUSR2;

#[derive(Clone)]
pub(crate) struct Store {
    pub directory: PathBuf,
}

impl Store {
    /// Results belong to an id, so a machine that takes a new one starts afresh.
    pub fn of(config: &MinionConfig) -> Self {
        Self { directory: config.cachedir.join("jobs").join(&config.id) }
    }

    pub fn prepare(&self) -> Result<()> {
        private_directory(&self.records().directory)
    }

    pub fn records(&self) -> Records {
        Records { directory: self.directory.join("records") }
    }

    pub fn ledger(&self) -> Result<Ledger> {
        Ledger::open(&self.directory.join("ledger"))
    }

    /// Makes this process the daemon for as long as the file stays open, unless another is. The lock is a POSIX one
    /// because children do not inherit those, and because it names its holder.
    pub fn claim(&self) -> Result<Option<File>> {
        let file = open_private(&self.directory.join("daemon"))?;
        Ok(posix_lock(&file, libc::F_SETLK).map(|_| file))
    }

    /// The running daemon. The daemon itself must not ask, as closing the file would end its claim.
    pub fn daemon(&self) -> Option<Pid> {
        let lock = posix_lock(&File::open(self.directory.join("daemon")).ok()?, libc::F_GETLK)?;
        (i32::from(lock.l_type) != libc::F_UNLCK && lock.l_pid > 0).then(|| Pid::from_raw(lock.l_pid))
    }

    /// Says whether there was a daemon to signal.
    pub fn signal(&self, signal: Signal) -> bool {
        self.daemon().is_some_and(|daemon| kill(daemon, signal).is_ok())
    }
}

fn posix_lock(file: &File, command: i32) -> Option<libc::flock> {
    // SAFETY: zeros are a valid `flock`, which means the whole file, and the call touches nothing but that struct.
    unsafe {
        let mut lock = libc::flock { l_type: libc::F_WRLCK as _, ..std::mem::zeroed() };
        (libc::fcntl(file.as_raw_fd(), command, &mut lock) == 0).then_some(lock)
    }
}

fn open_private(path: &Path) -> Result<File> {
    let opened = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    opened.map_err(|cause| failure("open", path, &cause))
}

/// The directory of configuration files that the minion reads by default, which is made if need be.
pub(crate) fn include_directory(config: &MinionConfig) -> Result<PathBuf> {
    let pattern = config.opts.get_str("default_include").unwrap_or_default();
    let directory = config.conf_file.with_file_name(Path::new(&*pattern).parent().unwrap_or("minion.d".as_ref()));
    if !directory.is_dir() {
        let made = std::fs::create_dir_all(&directory).and_then(|()| sync_parent(&directory));
        made.map_err(|cause| failure("make", &directory, &cause))?;
    }
    Ok(directory)
}

/// Leaves the file alone if it is current.
pub(crate) fn write_yaml(path: &Path, data: Dict) -> Result<()> {
    let text = yaml::dump(&data.into(), &DumpOptions { flow_style: Some(false), ..DumpOptions::default() })?;
    let is_current = std::fs::read_to_string(path).is_ok_and(|held| held == text);
    if is_current { Ok(()) } else { replace(path, text.as_bytes(), 0o600) }
}
