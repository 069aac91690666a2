//! The Unix socket through which `salt-call` and jobs ask the running daemon for something, and hear that it is done.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use natron_data::{Diagnostic, Result, error};
use natron_host::failure;
use natron_ipc::frame;
use natron_ipc::minion::{Reply, Request, SOCKET};

use crate::store::Store;

/// For the daemon, once it has its claim.
pub(crate) fn listen(store: &Store) -> Result<tokio::net::UnixListener> {
    let bind = |path: PathBuf| {
        _ = fs::remove_file(&path);
        let listener = tokio::net::UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(listener)
    };
    frame::at_socket(&store.directory, SOCKET, bind).map_err(|cause| failure("listen in", &store.directory, &cause))
}

fn unreachable(cause: io::Error) -> Diagnostic {
    match cause.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => error!("salt-minion did not answer in time"),
        ErrorKind::UnexpectedEof => error!("salt-minion stopped before it answered"),
        _ => error!("cannot reach salt-minion: {cause}"),
    }
}

/// A request that has been sent. The daemon acts on it whether or not the answer is awaited.
pub(crate) struct Pending(UnixStream);

/// `None` if no daemon is running.
pub(crate) fn send(store: &Store, request: &Request) -> Result<Option<Pending>> {
    if store.daemon().is_none() {
        return Ok(None);
    }
    let send = |path| {
        let stream = UnixStream::connect(path)?;
        frame::write(&stream, request)?;
        Ok(Some(Pending(stream)))
    };
    frame::at_socket(&store.directory, SOCKET, send).map_err(unreachable)
}

impl Pending {
    pub fn wait(self, timeout: Duration) -> Reply {
        self.0.set_read_timeout(Some(timeout)).map_err(unreachable)?;
        frame::read(&self.0).map_err(unreachable)?
    }
}
