//! Runners and wheel functions that the master runs for others, each in a worker.

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, bail, packed};
use natron_ipc::Call;
use natron_ipc::worker::Task;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::{JoinHandle, spawn_local};
use tracing::Instrument;

use super::auth::Grantee;
use super::workers::Workers;
use crate::access;
use crate::clock::{self, Rising};

/// Runs calls, a limited number at a time.
pub(super) struct Calls {
    workers: &'static Workers,
    clock: &'static Rising,
    running: Semaphore,
    /// Those that are running, and those that wait to.
    queued: Semaphore,
    max_queued: usize,
}

impl Calls {
    pub fn new(workers: &'static Workers, clock: &'static Rising, max_running: usize, max_queued: usize) -> Self {
        Self { workers, clock, running: Semaphore::new(max_running), queued: Semaphore::new(max_queued), max_queued }
    }

    /// Gives the call's job id, and a task that gives its report. It goes on even if nobody awaits that.
    fn start(
        &'static self,
        place: SemaphorePermit<'static>,
        call: Call,
        user: &str,
        keep: bool,
        grants: Option<Packed>,
    ) -> (String, JoinHandle<Result<Packed>>) {
        let jid = clock::jid_at(self.clock.next());
        let span = tracing::error_span!("job", jid);
        let task = Task::Call { call, user: user.to_owned(), jid: jid.clone(), keep, grants };
        let run = async move {
            let _place = place;
            let _permit = self.running.acquire().await;
            self.workers
                .value_of(&task, None)
                .await
                .inspect_err(|problem| tracing::error!("a runner failed: {problem}"))
        };
        (jid, spawn_local(run.instrument(span)))
    }

    /// Answers with the call's report, or with only its `jid` unless the caller would `wait`.
    pub async fn call_for(
        &'static self,
        grantee: Option<&Grantee>,
        user: &str,
        call: Call,
        wait: bool,
    ) -> Result<Packed> {
        let arguments = call.arguments.view().items().map(View::value).collect::<Result<Vec<_>>>()?;
        if let Some(grantee) = grantee
            && !access::allows_on_master(&grantee.grants, call.family.name(), &call.function, &arguments)
        {
            let function = call.function.escape_debug().to_string();
            return Err(grantee.refusal(format_args!("run {function:.100} on the master")));
        }
        let grants = grantee.map(|own| Packed::from_value(&own.grants.clone().into())).transpose()?;
        let (jid, report) = self.start(self.place()?, call, user, !wait, grants);
        if !wait {
            return Ok(packed! { "jid" => jid });
        }
        report.await.unwrap_or_else(|_| bail!("the master stopped this call on a bug of its own"))
    }

    fn place(&'static self) -> Result<SemaphorePermit<'static>> {
        self.queued.try_acquire().or_else(|_| bail!("{} calls are waiting already", self.max_queued))
    }

    /// Does a task that counts as a call, and that judges its caller's grants itself.
    pub async fn perform(&'static self, task: &Task) -> Result<Packed> {
        let _turn = (self.place()?, self.running.acquire().await);
        self.workers.value_of(task, None).await
    }

    /// Starts a reactor's call once there is room for it. Its failure is only logged.
    pub async fn react(&'static self, call: Call, user: &str) {
        let Ok(place) = self.queued.acquire().await else { return };
        let function = call.function.clone();
        let (jid, report) = self.start(place, call, user, false, None);
        spawn_local(async move {
            let report = report.await;
            let _job = tracing::error_span!("job", jid).entered();
            match report {
                Ok(Ok(report)) if report.view().field("success").is_truthy() => {}
                Ok(Ok(report)) => {
                    let reason = report.view().text("error").unwrap_or("see its event");
                    tracing::error!("the reaction {function} failed: {reason}");
                }
                _ => tracing::error!("the reaction {function} failed"),
            }
        });
    }
}
