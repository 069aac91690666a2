//! Listens on a socket in `sock_dir`, and finds out who connects.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use natron_data::Result;
use natron_ipc::frame;
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::auth::Caller;
use crate::cannot;

/// How many connections users other than root and the master's may hold.
const MAX_UNTRUSTED: usize = 256;

/// Serves root and the master's own user, or if `is_public` anyone.
pub(super) fn serve<F: Future<Output = ()> + 'static>(
    sock_dir: &Path,
    name: &str,
    is_public: bool,
    serve_connection: impl Fn(UnixStream, Caller) -> F + 'static,
) -> Result<()> {
    fs::create_dir_all(sock_dir).map_err(cannot("make", sock_dir))?;
    let mode = if is_public { 0o666 } else { 0o600 };
    let listener = frame::at_socket(sock_dir, name, |path| bind(path, mode)).map_err(cannot("listen in", sock_dir))?;
    let untrusted = Arc::new(Semaphore::new(if is_public { MAX_UNTRUSTED } else { 0 }));
    spawn_local(async move {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Ok(peer) = stream.peer_cred() else { continue };
            let caller = Caller::new(peer.uid().into());
            let Ok(permit) = untrusted.clone().try_acquire_many_owned(u32::from(!caller.is_trusted())) else {
                continue;
            };
            let serving = serve_connection(stream, caller);
            spawn_local(async move {
                serving.await;
                drop(permit);
            });
        }
    });
    Ok(())
}

fn bind(path: PathBuf, mode: u32) -> io::Result<UnixListener> {
    if std::os::unix::net::UnixStream::connect(&path).is_ok() {
        return Err(io::Error::other("another master listens there"));
    }
    _ = fs::remove_file(&path);
    let listener = UnixListener::bind(&path)?;
    fs::set_permissions(&path, Permissions::from_mode(mode))?;
    Ok(listener)
}
