//! The daemon's end of its control socket, and the refreshes that are asked for there or by a signal.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, error};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::Signal;
use tokio::sync::{Notify, oneshot};

use super::Daemon;

/// Those who wait for the next refresh. All who ask while one is under way share the one after it.
#[derive(Default)]
pub(super) struct Refreshes {
    waiting: RefCell<Vec<oneshot::Sender<bool>>>,
    asked: Notify,
}

impl Daemon {
    pub(super) async fn serve_control(self: &Rc<Self>, listener: UnixListener) {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::task::spawn_local(self.clone().answer_control(stream))),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn answer_control(self: Rc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let caller = stream.peer_cred()?.uid();
        if caller != 0 && caller != nix::unistd::geteuid().as_raw() {
            return Ok(());
        }
        let mut request = Vec::new();
        stream.read_to_end(&mut request).await?;
        let request = View::parse(&request).unwrap_or(View::NIL);
        let outcome = match request.text("do") {
            Some("refresh") => self.next_refresh().await,
            Some("environment") => {
                set_environment(request.field("variables"));
                Ok(())
            }
            _ => Err(error!("salt-minion does not know this request")),
        };
        stream.write_all(Packed::of(outcome.err().map(|problem| problem.to_string())).bytes()).await
    }

    async fn next_refresh(&self) -> Result<()> {
        let (sender, has_pillar) = oneshot::channel();
        self.refreshes.waiting.borrow_mut().push(sender);
        self.refreshes.asked.notify_one();
        match has_pillar.await {
            Ok(true) => Ok(()),
            _ => Err(error!("salt-minion could not get its pillar; its log says why")),
        }
    }

    pub(super) async fn refresh_when_asked(&self, mut signal: Signal) {
        loop {
            tokio::select! { _ = signal.recv() => {}, () = self.refreshes.asked.notified() => {} }
            let waiting = self.refreshes.waiting.take();
            let has_pillar = self.refresh(None).await;
            self.spread(None);
            for sender in waiting {
                _ = sender.send(has_pillar);
            }
        }
    }
}

fn set_environment(variables: View<'_>) {
    for (name, value) in variables.entries() {
        let Some(name) = name.as_str().filter(|name| !name.is_empty() && !name.contains(['=', '\0'])) else { continue };
        // SAFETY: the daemon's only other thread is the main one, which waits for this one.
        unsafe {
            match value.as_str().filter(|value| !value.contains('\0')) {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    }
}
