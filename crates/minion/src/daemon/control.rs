//! The daemon's end of its control socket, and the refreshes that are asked for there or by a signal.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use natron_data::{Result, error};
use natron_ipc::frame;
use natron_ipc::minion::{Reply, Request};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::Signal;
use tokio::sync::{Notify, oneshot};

use super::Daemon;

/// Those who wait for the next refresh. All who ask while one is under way share the one after it.
#[derive(Default)]
pub(super) struct Refreshes {
    waiting: RefCell<Vec<oneshot::Sender<bool>>>,
    pub asked: Notify,
}

impl Daemon {
    pub(super) async fn serve_control(self: &Rc<Self>, listener: UnixListener) {
        loop {
            tokio::task::spawn_local(self.clone().answer_control(crate::control::accept(&listener).await));
        }
    }

    async fn answer_control(self: Rc<Self>, mut stream: UnixStream) -> io::Result<()> {
        let reply: Reply = match frame::receive(&mut stream, frame::MAX_SIZE).await {
            Ok(Request::Refresh) => self.next_refresh().await,
            Ok(Request::SetEnvironment(variables)) => self.set_environment(variables),
            Err(_) => Err(error!("salt-minion does not know this request").hint("restart it, if it has been upgraded")),
        };
        frame::send(&mut stream, &reply).await
    }

    fn set_environment(&self, variables: Vec<(String, Option<String>)>) -> Result<()> {
        for (name, value) in &variables {
            if name.is_empty() || name.contains(['=', '\0']) || value.as_ref().is_some_and(|value| value.contains('\0'))
            {
                return Err(error!("the variable {name:?} has a name or a value that no environment can hold"));
            }
        }
        self.environment.borrow_mut().extend(variables);
        Ok(())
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
            self.tell_masters_of_refresh(None);
            for sender in waiting {
                _ = sender.send(has_pillar);
            }
        }
    }
}
