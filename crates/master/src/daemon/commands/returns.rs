//! What minions say of their jobs.

use std::time::Duration;

use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, fields, packed};
use natron_ipc::JobState;
use natron_wire::{PublicKey, signed_part};

use super::Request;
use crate::clock;
use crate::daemon::Master;
use crate::daemon::pools::Lane;
use crate::store::{Change, StoredJob};

impl Master {
    /// Answers `true` once the result is stored, and `false` if it never will be.
    pub(super) async fn take_result(&'static self, request: &Request<'_>) -> Result<Packed> {
        let load = request.load;
        let id = request.minion.id.to_string();
        let jid = load.text("jid").unwrap_or_default();
        if let Some(fault) = self.signature_fault(request).await? {
            tracing::warn!("a result from {id} is refused: {fault}");
            return Ok(Packed::of(false));
        }
        let result = |jid: &str| {
            let fields =
                Map::without(load, &["id", "jid", "tok", "nonce", "ts", "sig", "once", "arg", "tgt", "tgt_type"]);
            fields.with("id", &id).with("jid", jid).finish()
        };
        let is_stored = if load.field("resource_id").is_truthy() || load.get("return").is_none() {
            false
        } else if jid == "req" {
            let once = load.text("once").filter(|once| once.len() <= 128).unwrap_or(request.nonce);
            loop {
                let job = self.job_begun_by(request);
                if self
                    .commit(Change::Report { result: result(&job.jid), job, id: id.clone(), once: once.to_owned() })
                    .await?
                {
                    break true;
                }
            }
        } else {
            self.await_refresh(request).await;
            self.join_as_own_minion(&id, jid).await?;
            self.take_answer(jid, &id, || load.field("return").to_packed())
                || clock::time_of(jid).is_some()
                    && self.commit(Change::Result { jid: jid.to_owned(), id: id.clone(), result: result(jid) }).await?
        };
        // The answer to one of the master's own questions may come after it has stopped waiting.
        if !is_stored && !matches!(load.text("fun"), Some("saltutil.find_job" | "test.ping")) {
            tracing::warn!(
                "a result from {id} is refused: the master sent it no job {:.40}",
                jid.escape_debug().to_string()
            );
        }
        Ok(Packed::of(is_stored))
    }

    /// As in Salt, a wrong signature counts only under `drop_messages_signature_fail`.
    pub(super) async fn signature_fault(&self, request: &Request<'_>) -> Result<Option<&'static str>> {
        let opts = &self.config.opts;
        if request.load.get("sig").is_none() {
            return Ok(opts.flag("require_minion_sign_messages").then_some("it is not signed"));
        } else if !opts.flag("drop_messages_signature_fail") {
            return Ok(None);
        }
        let load = request.load.to_packed();
        let pem = request.minion.pem.clone();
        let signing = request.signing;
        let check = move || {
            let signature = load.view().field("sig").as_bytes().unwrap_or_default();
            Ok(PublicKey::parse(&pem)?.verify(signing, &signed_part(load.view())?, signature))
        };
        Ok((!self.pools.run(Lane::Signing, check).await?).then_some("its signature is wrong"))
    }

    fn job_begun_by(&self, request: &Request<'_>) -> StoredJob {
        let load = request.load;
        let now = self.clock.next();
        let jid = clock::jid_at(now);
        let arg = load.get("fun_args").or(load.get("arg")).filter(|arg| arg.is_list());
        let load =
            fields! { "fun" => load.field("fun"), "tgt" => request.minion.id, "tgt_type" => "glob", "jid" => jid }
                .with_some("arg", arg)
                .with_some("user", load.text("user"))
                .with_some("metadata", load.get("metadata"));
        StoredJob {
            jid,
            load: load.finish(),
            deadline: now,
            timeout: Duration::ZERO,
            gather_timeout: Duration::ZERO,
            is_held: false,
        }
    }

    pub(super) async fn take_job_state(&'static self, request: &Request<'_>) -> Result<Packed> {
        let state = [JobState::Running, JobState::Skipped]
            .into_iter()
            .find(|state| request.load.text("state") == Some(state.name()));
        let jid = request.load.text("jid").filter(|jid| clock::time_of(jid).is_some());
        match (jid, request.load.text("step"), state) {
            (Some(jid), Some(step), _) => Ok(Packed::of(self.open_jobs.tell_step(jid, &request.minion.id, step))),
            (Some(jid), None, Some(state)) => self.mark(jid, &request.minion.id, state, None).await.map(Packed::of),
            _ => Ok(Packed::of(false)),
        }
    }

    pub(super) fn take_sync(&'static self, request: &Request<'_>) -> Packed {
        request.minion.is_natron.set(true);
        self.catch_up(&request.minion.id, &request.load.field("running").texts().collect());
        packed! {}
    }
}
