//! Runners and wheel functions that the master runs for others, each in a worker.

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, bail, packed};
use tokio::sync::Semaphore;
use tokio::task::spawn_local;

use super::Master;
use super::caller::Grantee;
use crate::{access, clock};

/// How many may run at once, and how many may be running or waiting.
const AT_ONCE: usize = 32;
const IN_ALL: usize = 1000;

pub(super) struct Calls {
    turns: Semaphore,
    places: Semaphore,
}

impl Default for Calls {
    fn default() -> Self {
        Self { turns: Semaphore::new(AT_ONCE), places: Semaphore::new(IN_ALL) }
    }
}

impl Master {
    /// The task that has a worker call the `fun` of a `family` with its `arg`, and the call's job id.
    pub(super) fn call_task(&self, call: View<'_>, user: &str, is_kept: bool) -> (Packed, String) {
        let jid = clock::jid_at(self.clock.next());
        let task = packed! {
            "do" => "call",
            "family" => call.field("family"),
            "fun" => call.field("fun"),
            "arg" => call.field("arg"),
            "user" => user,
            "jid" => jid,
            "keep" => is_kept,
        };
        (task, jid)
    }

    /// Answers with the call's report, or with only its `jid` unless the caller would `wait`.
    pub(super) async fn call_for(
        &'static self,
        grantee: Option<&Grantee>,
        user: &str,
        call: View<'_>,
    ) -> Result<Packed> {
        let [family, function] = ["family", "fun"].map(|key| call.text(key).unwrap_or_default());
        let arg = call.field("arg").value()?.to_vec().unwrap_or_default();
        if let Some(grantee) = grantee.filter(|own| !access::allows_on_master(&own.grants, family, function, &arg)) {
            return Err(grantee.refusal(format_args!("run {:.100} on the master", function.escape_debug().to_string())));
        }
        let Ok(place) = self.calls.places.try_acquire() else { bail!("{IN_ALL} calls are waiting already") };
        let waits = call.field("wait").is_truthy();
        let (task, jid) = self.call_task(call, user, !waits);
        // It goes on even if its caller does not.
        let running = spawn_local(async move {
            let _held = (place, self.calls.turns.acquire().await);
            self.workers.run(&task, None).await.inspect_err(|problem| tracing::error!("a runner failed: {problem}"))
        });
        match waits {
            true => running.await.unwrap_or_else(|_| bail!("the master stopped this call on a bug of its own")),
            false => Ok(packed! { "jid" => jid }),
        }
    }
}
