//! The life of one of the master's worker processes, and the tasks that it does.

use std::os::unix::net::UnixStream;
use std::rc::Rc;

use natron_api::PillarRequest;
use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Result, Value, error};
use natron_gpg::Memory;
use natron_ipc::frame;
use natron_ipc::worker::{FromWorker, Outcome, PillarTask, Recalled, Task};
use natron_master::revision;
use rustix::process::{Signal, set_parent_process_death_signal};
use serde_bytes::ByteBuf;

use crate::rollout::Rollouts;
use crate::{Runner, password, pillar, react, returners, ssh};

/// `start` takes the master's options. Then each task is done in turn, until the master closes the socket.
pub fn serve_tasks(master: UnixStream, start: impl FnOnce(&MasterConfig) -> Result<()>) -> Result<()> {
    let master = Rc::new(master);
    natron_gpg::remember_in(MastersMemory { master: master.clone(), process: std::process::id() });
    let opts: Packed = frame::read(&*master).map_err(|cause| error!("only a master starts a worker: {cause}"))?;
    let config = MasterConfig::from_opts(opts.view().dict())?;
    start(&config)?;
    while let Ok(task) = frame::read(&*master) {
        if frame::write(&*master, &FromWorker::Done(perform(&config, task))).is_err() {
            break;
        }
    }
    Ok(())
}

/// Does one of a worker's tasks in this process.
pub fn perform(config: &MasterConfig, task: Task) -> Result<Outcome> {
    let runner_for = |user: &str| Runner::new(config.clone(), user);
    let value = match task {
        Task::Pillar(task) => compile_pillar(&runner_for("root"), task)?.into(),
        Task::Tops { id } => {
            pillar::session(&runner_for("root"), &id, Dict::new(), Some(Dict::new()))?.master_tops()?.into()
        }
        Task::PeerRunner { call, user } => {
            let runner = runner_for(&user);
            let called = runner.run(call.family, &call.function, crate::arguments(call.arguments.view().value()?));
            called.unwrap_or_else(|problem| runner.explain(call.family, &call.function, &problem).into())
        }
        Task::Call { call, user, jid, keep, grants } => {
            let runner = Runner { jid, is_kept: keep, grants, ..runner_for(&user) };
            let report = runner.report(call.family, &call.function, crate::arguments(call.arguments.view().value()?));
            return crate::pack_result(&report.into()).map(Outcome::Value);
        }
        Task::React { event, files } => return react::react(&runner_for("root"), &event, &files).map(Outcome::Calls),
        Task::Return { returner, is_for_events, directory } => {
            returners::drain(&runner_for("root"), &returner, is_for_events, &directory).map(|()| Value::None)?
        }
        Task::Engine { index } => beside_master(&runner_for("root"), |runner| runner.site()?.run_engine(index))?,
        Task::Rollout { id } => {
            beside_master(&runner_for("root"), |runner| Rollouts::on_master(runner).drive(&id, &mut |_| {}))?
        }
        Task::Ssh { call, user, grants } => ssh::serve(&runner_for(&user), call, grants)?.into(),
        Task::CheckPassword { eauth, username, password } => {
            return Ok(match password::check(&runner_for("root"), &eauth, &username, &password)? {
                Some(groups) => Outcome::Authenticated { groups },
                None => Outcome::WrongPassword,
            });
        }
    };
    Packed::from_value(&value).map(Outcome::Value)
}

/// Such work does not come back to see that the master's socket has closed, so the kernel ends this process.
fn beside_master(runner: &Runner, work: impl FnOnce(&Runner) -> Result<()>) -> Result<Value> {
    set_parent_process_death_signal(Some(Signal::KILL)).map_err(|cause| error!("cannot follow the master: {cause}"))?;
    // It may have ended just before that.
    runner.master()?;
    let outcome = work(runner);
    _ = set_parent_process_death_signal(None);
    outcome.map(|()| Value::None)
}

fn compile_pillar(runner: &Runner, task: PillarTask) -> Result<Dict> {
    let PillarTask { id, grains, saltenv, pillarenv, overrides } = task;
    if let Some((name, plan)) = pillarenv.as_deref().and_then(revision::split) {
        let pillarenv = Some(name.to_owned()).filter(|name| !name.is_empty());
        let runner = Runner::new(revision::config(&runner.config, plan)?, &runner.user);
        return compile_pillar(&runner, PillarTask { id, grains, saltenv, pillarenv, overrides });
    }
    let overrides = Some(overrides.view().dict()).filter(|overrides| !overrides.is_empty());
    let session = pillar::session(runner, &id, grains.view().dict(), None)?;
    let (pillar, errors) = session.compile_pillar_with_errors(&PillarRequest { saltenv, pillarenv, overrides });
    if !errors.is_empty() && runner.config.opts.flag("pillar_safe_render_error") {
        pillar.insert("_errors", Vec::from_iter(errors.iter().map(withhold_details)));
    }
    Ok(pillar)
}

/// An error may quote a file that holds other minions' secrets. The master's log has all of it.
fn withhold_details(problem: &Diagnostic) -> String {
    problem.public_message().unwrap_or("Pillar failed to render. Please see master log for details.").to_owned()
}

/// Decrypted secrets are kept by the master, for all its workers.
struct MastersMemory {
    master: Rc<UnixStream>,
    process: u32,
}

impl MastersMemory {
    /// A `parallel` state's fork has the socket too, and must leave it alone.
    fn socket(&self) -> Option<&UnixStream> {
        (std::process::id() == self.process).then_some(&*self.master)
    }

    fn ask(&self, keys: &[Vec<u8>]) -> Option<Recalled> {
        let socket = self.socket()?;
        frame::write(socket, &FromWorker::RecallSecrets(keys.iter().cloned().map(ByteBuf::from).collect())).ok()?;
        frame::read(socket).ok()
    }
}

impl Memory for MastersMemory {
    fn recall(&mut self, keys: &[Vec<u8>]) -> Vec<Option<Vec<u8>>> {
        match self.ask(keys) {
            Some(known) => known.into_iter().map(|secret| secret.map(ByteBuf::into_vec)).collect(),
            None => vec![None; keys.len()],
        }
    }

    fn keep(&mut self, secrets: &[(&[u8], &[u8])]) {
        let Some(socket) = self.socket() else { return };
        let secrets = secrets.iter().map(|(key, secret)| (ByteBuf::from(*key), ByteBuf::from(*secret)));
        // If the master is gone, the task's own answer fails next.
        _ = frame::write(socket, &FromWorker::KeepSecrets(secrets.collect()));
    }
}
