//! The Unix socket through which `salt-call` and jobs ask the running daemon for something, and hear that it is done.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::{Diagnostic, Result, error};
use natron_host::failure;
use natron_ipc::frame;
use natron_ipc::minion::{Reply, Request, SOCKET};

use crate::store::Store;

/// For the daemon, once it has its claim.
pub(crate) fn listen(directory: &Path, name: &str) -> Result<tokio::net::UnixListener> {
    let bind = |path: PathBuf| {
        _ = fs::remove_file(&path);
        let listener = tokio::net::UnixListener::bind(&path)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(listener)
    };
    let bound = fs::create_dir_all(directory).and_then(|()| frame::at_socket(directory, name, bind));
    bound.map_err(|cause| failure("listen in", directory, &cause))
}

/// The next connection from root or from the daemon's own user.
pub(crate) async fn accept(listener: &tokio::net::UnixListener) -> tokio::net::UnixStream {
    let is_trusted = |uid| uid == 0 || uid == nix::unistd::geteuid().as_raw();
    loop {
        match listener.accept().await {
            Ok((stream, _)) if stream.peer_cred().is_ok_and(|peer| is_trusted(peer.uid())) => return stream,
            Ok(_) => {}
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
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
