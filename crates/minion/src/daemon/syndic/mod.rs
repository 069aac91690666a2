//! `salt-syndic`: passes the jobs of the masters above to the master on this machine, and results and events back.
//!
//! Each master above has a relay of its own, which lasts while both its connections do. It keeps no result. The lower
//! master's store has them, so a new relay only needs the [records](records) of which jobs to ask for.

mod lower;
mod records;
mod relay;
mod upper;

use std::cell::RefCell;
use std::convert::Infallible;
use std::path::Path;
use std::rc::Rc;

use natron_config::{MasterConfig, MinionConfig};
use natron_data::{Result, error, fields};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use self::records::Records;
use self::relay::Relay;
use super::remote::{ConnectError, Remote};
use super::{Daemon, Stopped};
use crate::channel::event;
use crate::fork_server::HelperSocket;
use crate::task::Task;

/// Runs the syndic until SIGTERM or SIGINT. `config` is what [`MasterConfig::for_syndic`] gives for `lower`.
///
/// # Safety
///
/// As for [`serve`](super::serve).
pub unsafe fn serve_syndic(config: MinionConfig, lower: &MasterConfig, ready: &dyn Fn()) -> Result<(), Stopped> {
    // SAFETY: the caller's promise.
    unsafe { super::run_daemon(config, async |daemon, helper| daemon.run_syndic(&lower.sock_dir, helper, ready).await) }
}

impl Daemon {
    async fn run_syndic(
        self: Rc<Self>,
        sock_dir: &Path,
        helper: HelperSocket,
        ready: &dyn Fn(),
    ) -> Result<(), Stopped> {
        let hear = |kind| signal(kind).map_err(|cause| error!("cannot listen for signals: {cause}"));
        let (mut terminate, mut interrupt) = (hear(SignalKind::terminate())?, hear(SignalKind::interrupt())?);
        let work = async {
            let _claim = self.claim("salt-syndic").await?;
            self.ask_child::<()>(Task::MakeKeys).await?;
            ready();
            let mut connections = JoinSet::new();
            for remote in &self.remotes {
                let (daemon, remote, sock_dir) = (self.clone(), remote.clone(), sock_dir.to_owned());
                connections.spawn_local(async move {
                    daemon.stay_connected(vec![remote], async |remote| daemon.relay(remote, &sock_dir).await).await
                });
            }
            Err(super::last_to_stop(connections).await)
        };
        tokio::select! {
            outcome = work => outcome,
            problem = self.fork_server.run(helper) => Err(problem.into()),
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        }
    }

    async fn relay(&self, remote: &Remote, sock_dir: &Path) -> Result<Infallible, ConnectError> {
        self.renew_access(remote).await?;
        let (lower, requests) = lower::connect(sock_dir)?;
        self.announce_syndic(remote).await?;
        let records = Records::open(&self.store.directory, &remote.label)?;
        let relay = Relay::new(&self.config, remote.is_natron(), records, requests);
        let publishes = self.subscribe(remote).await?;
        let relay = RefCell::new(relay);
        let wakes = relay.borrow().wakes.clone();
        tracing::info!("The syndic is ready to pass on jobs from {}", remote.label);
        tokio::select! {
            ended = self.listen(remote, publishes, |load, _| relay.borrow_mut().take_job(load)) => ended,
            Err(problem) = lower.run(&wakes, &relay) => Err(problem.into()),
            ended = self.report_upwards(remote, &wakes, &relay) => ended,
        }
    }

    /// A Natron master must know what this is before it sends it any job.
    async fn announce_syndic(&self, remote: &Remote) -> Result<(), ConnectError> {
        let id = &self.config.id;
        let sentence = format!("Syndic {id} started at {}", jiff::Zoned::now().strftime("%a %b %e %H:%M:%S %Y"));
        let reply = remote.request(self, "_minion_event", event(&format!("salt/syndic/{id}/start"), &sentence)).await?;
        if remote.is_natron() {
            if reply.view().as_bool() != Some(true) {
                return Err(error!("it does not take {id} as a syndic; see its `order_masters` and `syndics`").into());
            }
            remote.request(self, "_sync", fields! { "running" => [(); 0] }).await?;
        }
        if self.config.opts.flag("enable_legacy_startup_events") {
            remote.request(self, "_minion_event", event("syndic_start", &sentence)).await?;
        }
        Ok(())
    }
}
