//! Starts the daemon's child processes.
//!
//! Forking a process that has threads is not sound, and starting the program afresh for each job is slow. So the daemon
//! forks a helper before it starts its runtime. The helper has one thread for good, and forks each child. This is the
//! daemon's end.

mod helper;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream as BlockingStream;

use natron_data::{Diagnostic, Result, error};
use natron_ipc::frame;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::net::unix::WriteHalf;
use tokio::sync::{mpsc, oneshot};

/// What the daemon sends the helper. One byte comes before each, to carry any descriptors.
#[derive(Serialize, Deserialize)]
enum Command {
    /// It comes with the child's end of its socket, and the daemon's standard streams as they are now.
    Fork {
        id: u64,
        outlives_daemon: bool,
    },
    Kill {
        id: u64,
    },
}

/// How many descriptors come with [`Command::Fork`].
const DESCRIPTORS: usize = 4;

/// How a child ended. The helper sends it after the child's id.
#[derive(Serialize, Deserialize)]
pub(crate) enum Ending {
    NotStarted(Diagnostic),
    Signal(String),
    Exited,
}

type Queued = (Command, Option<OwnedFd>);

pub(crate) struct ForkServer {
    commands: mpsc::UnboundedSender<Queued>,
    last_id: Cell<u64>,
    endings: RefCell<HashMap<u64, oneshot::Sender<Ending>>>,
}

/// The socket to the helper, until [`ForkServer::run`] takes it.
pub(crate) struct HelperSocket {
    stream: BlockingStream,
    commands: mpsc::UnboundedReceiver<Queued>,
}

/// Whatever a child allocates, maps or breaks goes with it.
pub(crate) struct Child<'a> {
    server: &'a ForkServer,
    id: u64,
    outlives_daemon: bool,
    pub stream: UnixStream,
    ending: oneshot::Receiver<Ending>,
}

fn cannot_start(cause: impl Into<io::Error>) -> Diagnostic {
    error!("cannot start a process").caused_by(&cause.into())
}

fn into_async(stream: BlockingStream) -> io::Result<UnixStream> {
    stream.set_nonblocking(true)?;
    UnixStream::from_std(stream)
}

impl ForkServer {
    /// Each child calls `work` with its end of a socket to the daemon, and has no other thread.
    ///
    /// # Safety
    ///
    /// No other thread may be running, except one that only waits for this one.
    pub unsafe fn start(work: &dyn Fn(BlockingStream)) -> Result<(Self, HelperSocket)> {
        // SAFETY: the caller's promise.
        let stream = unsafe { helper::start(work) }.map_err(cannot_start)?;
        let (sender, receiver) = mpsc::unbounded_channel();
        let server = Self { commands: sender, last_id: Cell::new(0), endings: RefCell::default() };
        Ok((server, HelperSocket { stream, commands: receiver }))
    }

    /// Carries commands to the helper, and endings from it. It returns only if the helper is gone.
    pub async fn run(&self, socket: HelperSocket) -> Diagnostic {
        let Err(cause) = self.exchange(socket).await;
        error!("the process that starts the minion's jobs has ended").caused_by(&cause)
    }

    async fn exchange(&self, mut socket: HelperSocket) -> io::Result<Infallible> {
        let mut stream = into_async(socket.stream)?;
        let (mut reader, mut writer) = stream.split();
        let send = async {
            loop {
                let (command, child_end) = socket.commands.recv().await.ok_or(io::ErrorKind::BrokenPipe)?;
                send_descriptors(&writer, child_end).await?;
                frame::send(&mut writer, &command).await?;
            }
        };
        let receive = async {
            loop {
                let (id, ending): (u64, Ending) = frame::receive(&mut reader, frame::MAX_SIZE).await?;
                if let Some(waiting) = self.endings.borrow_mut().remove(&id) {
                    _ = waiting.send(ending);
                }
            }
        };
        tokio::select! { failed = send => failed, failed = receive => failed }
    }

    /// Starts a child, and sends it a message. Unless it `outlives_daemon`, as a job must, dropping it kills it.
    pub async fn spawn(&self, message: impl Serialize, outlives_daemon: bool) -> Result<Child<'_>> {
        let (ours, theirs) = BlockingStream::pair().map_err(cannot_start)?;
        let stream = into_async(ours).map_err(cannot_start)?;
        let id = self.last_id.get() + 1;
        self.last_id.set(id);
        let (sender, ending) = oneshot::channel();
        self.endings.borrow_mut().insert(id, sender);
        _ = self.commands.send((Command::Fork { id, outlives_daemon }, Some(theirs.into())));
        let mut child = Child { server: self, id, outlives_daemon, stream, ending };
        // If the child cannot take it, its ending says why.
        _ = frame::send(&mut child.stream, &message).await;
        Ok(child)
    }
}

async fn send_descriptors(writer: &WriteHalf<'_>, child_end: Option<OwnedFd>) -> io::Result<()> {
    let stream: &UnixStream = writer.as_ref();
    let send = || {
        let stdin = io::stdin();
        let stdout = io::stdout();
        let stderr = io::stderr();
        let descriptors = child_end.as_ref().map(|end| [end.as_fd(), stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(DESCRIPTORS))];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if let Some(descriptors) = &descriptors {
            ancillary.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        sendmsg(stream, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::NOSIGNAL)?;
        Ok(())
    };
    stream.async_io(Interest::WRITABLE, send).await
}

impl Child<'_> {
    /// Its next message, or nothing once it has ended.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<T> {
        frame::receive(&mut self.stream, usize::MAX).await.ok()
    }

    pub async fn wait(mut self) -> Ending {
        (&mut self.ending).await.unwrap_or(Ending::Exited)
    }
}

impl Drop for Child<'_> {
    fn drop(&mut self) {
        let is_running = self.server.endings.borrow_mut().remove(&self.id).is_some();
        if is_running && !self.outlives_daemon {
            _ = self.server.commands.send((Command::Kill { id: self.id }, None));
        }
    }
}
