//! Tells a master that runs on this machine of each result, for its job store and its event bus.

use std::time::Duration;

use natron_config::MasterConfig;
use natron_data::Result;
use natron_data::msgpack::Packed;
use natron_ipc::{Client, TargetSpec, clock};
use natron_master::pki::{KeyDirectory, Status};
use natron_master::store::{Change, StoredJob};

use crate::job::{Ending, Job};

pub(super) struct Record<'a> {
    master: Client,
    keys: KeyDirectory,
    job: &'a Job,
    stored: StoredJob,
}

impl<'a> Record<'a> {
    /// There is none for a user who may not reach the master.
    pub fn open(config: &MasterConfig, target: &TargetSpec, job: &'a Job, jid: &str, user: &str) -> Option<Self> {
        let master = Client::if_running(config).ok()??;
        let load = target.fields().with("fun", job.function()).with("arg", job.arguments());
        let stored = StoredJob {
            jid: jid.to_owned(),
            load: load.with("jid", jid).with("user", user).finish(),
            deadline: clock::now(),
            timeout: Duration::ZERO,
            gather_timeout: Duration::ZERO,
            is_held: false,
        };
        Some(Self { master, keys: KeyDirectory::new(&config.pki_dir), job, stored })
    }

    pub fn add(&mut self, ending: &Ending) {
        if let Err(problem) = self.try_add(ending) {
            tracing::warn!("the result of {} is not on the master's record: {problem}", ending.id);
        }
    }

    fn try_add(&mut self, ending: &Ending) -> Result<()> {
        let (id, jid) = (&ending.id, &ending.jid);
        let result = Packed::from_value(&ending.details(self.job).into())?;
        let change =
            Change::Report { job: self.stored.clone(), id: id.clone(), once: jid.clone(), result: result.clone() };
        self.master.commit([change.pack()])?;
        // For one of its own minions, the master fires it.
        if matches!(self.keys.read(Status::Accepted, id), Ok(Some(_))) {
            return Ok(());
        }
        self.master.fire(&format!("salt/job/{jid}/ret/{id}"), result.view())
    }
}
