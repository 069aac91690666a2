//! The Unix socket through which `salt-call` and jobs ask the running daemon for something, and hear that it is done.
//!
//! A request is one packed map, and its answer is nil or why it failed. Each ends when its sender stops writing.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Result, error};
use natron_host::failure;

use crate::store::Store;

/// The path of a socket must be short, and `cachedir` may be deep.
fn at_socket<T>(store: &Store, open: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let directory = File::open(&store.folder)?;
    open(format!("/proc/self/fd/{}/control", directory.as_raw_fd()).into())
}

/// For the daemon, once it has its claim.
pub(crate) fn listen(store: &Store) -> Result<tokio::net::UnixListener> {
    let bind = |path: PathBuf| {
        _ = fs::remove_file(&path);
        let listener = tokio::net::UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(listener)
    };
    at_socket(store, bind).map_err(|cause| failure("listen in", &store.folder, &cause))
}

fn unreachable(cause: io::Error) -> Diagnostic {
    match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => error!("salt-minion did not answer in time"),
        _ => error!("cannot reach salt-minion: {cause}"),
    }
}

/// A request that has been sent. The daemon acts on it whether or not the answer is awaited.
pub(crate) struct Pending(UnixStream);

/// `None` if no daemon is running.
pub(crate) fn send(store: &Store, request: &Packed) -> Result<Option<Pending>> {
    if store.daemon().is_none() {
        return Ok(None);
    }
    let send = |path| {
        let mut stream = UnixStream::connect(path)?;
        stream.write_all(request.bytes())?;
        stream.shutdown(Shutdown::Write)?;
        Ok(Some(Pending(stream)))
    };
    at_socket(store, send).map_err(unreachable)
}

impl Pending {
    pub fn wait(mut self, timeout: Duration) -> Result<()> {
        let mut answer = Vec::new();
        self.0.set_read_timeout(Some(timeout)).map_err(unreachable)?;
        self.0.read_to_end(&mut answer).map_err(unreachable)?;
        let answer = Packed::parse(answer).map_err(|_| error!("salt-minion stopped before it answered"))?;
        answer.view().as_str().map_or(Ok(()), |problem| Err(error!("{problem}")))
    }
}
