//! The connection to the master on this machine.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io;
use std::path::Path;

use natron_data::{Result, error};
use natron_ipc::frame;
use natron_ipc::master::{Envelope, Request, SOCKET, VERSION};
use tokio::io::BufReader;
use tokio::net::UnixStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::relay::{Relay, Wakes};

pub(super) struct Lower {
    stream: UnixStream,
    requests: UnboundedReceiver<Request>,
}

pub(super) fn connect(sock_dir: &Path) -> Result<(Lower, UnboundedSender<Request>)> {
    let stream = frame::at_socket(sock_dir, SOCKET, |path| {
        let stream = std::os::unix::net::UnixStream::connect(path)?;
        stream.set_nonblocking(true).and_then(|()| UnixStream::from_std(stream))
    });
    let stream = stream.map_err(|cause| {
        error!("Natron's salt-master must run beside the syndic, in {}: {cause}", sock_dir.display())
    })?;
    let (sender, requests) = unbounded_channel();
    Ok((Lower { stream, requests }, sender))
}

impl Lower {
    pub async fn run(mut self, wakes: &Wakes, relay: &RefCell<Relay>) -> Result<Infallible> {
        let (reader, mut writer) = self.stream.split();
        let read = async {
            let mut reader = BufReader::new(reader);
            loop {
                // If this lasts, the master cuts the connection, and the next relay catches up from its store.
                while relay.borrow().is_full() {
                    wakes.drained.notified().await;
                }
                let message = frame::receive(&mut reader, frame::MAX_SIZE).await?;
                relay.borrow_mut().take_message(message);
            }
        };
        let write = async {
            while let Some(request) = self.requests.recv().await {
                frame::send(&mut writer, &Envelope { version: VERSION, request }).await?;
            }
            Err(io::ErrorKind::BrokenPipe.into())
        };
        let ended: io::Result<Infallible> = tokio::select! { ended = read => ended, ended = write => ended };
        ended.map_err(|cause| error!("the connection to the master on this machine broke: {cause}"))
    }
}
