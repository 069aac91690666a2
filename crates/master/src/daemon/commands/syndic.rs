//! What a syndic says for the minions behind it. It never speaks for another id whose key is accepted here.

use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, fields, packed};
use natron_ipc::{JobState, syndic_of, syndic_target};

use super::Request;
use super::events::may_fire;
use crate::clock::{self, Micros};
use crate::daemon::Master;
use crate::store::{Change, Fact, Standing, StoredJob};

/// How far ahead the id of a lower master's own job may be. Salt 3006 makes them in local time.
const FURTHEST_AHEAD: Micros = 15 * 3600 * 1_000_000;

/// What a syndic's message says once for all the results in it.
const SHARED_FIELDS: [&str; 4] = ["fun", "fun_args", "out", "master_id"];

impl Master {
    /// Takes the sender for a syndic from now on, if it may be one.
    async fn admit_syndic(&'static self, request: &Request<'_>) -> Result<bool> {
        let id = &*request.minion.id;
        if !self.registry.may_be_syndic(id) {
            tracing::warn!("{id} is refused as a syndic: see `order_masters` and `syndics`");
            return Ok(false);
        } else if !self.registry.is_syndic(id) {
            tracing::info!("{id} is a syndic, and is sent every job that may be for a minion behind it");
            self.commit(Change::Fact { fact: Fact::Syndic, id: id.to_owned(), value: Some(packed! {}) }).await?;
        }
        Ok(true)
    }

    fn may_speak_for(&self, syndic: &str, id: &str) -> bool {
        natron_wire::is_valid_id(id) && (id == syndic || self.registry.get(id).is_none())
    }

    /// Gives nothing if these are a plain minion's events.
    pub(super) async fn take_syndic_events(&'static self, request: &Request<'_>) -> Result<Option<Packed>> {
        let Request { minion, load, .. } = *request;
        let (syndic, pretag) = (&*minion.id, syndic_target(&minion.id));
        let start = format!("salt/syndic/{syndic}/start");
        let is_start = load.text("tag") == Some(&start);
        if !is_start && load.text("pretag") != Some(&pretag) {
            return Ok(None);
        } else if !self.admit_syndic(request).await? {
            return Ok(Some(Packed::of(false)));
        } else if is_start {
            // Natron's says so next.
            minion.is_natron.set(false);
            self.bus.fire(&start, || fields! { "id" => syndic, "tag" => start, "data" => load.field("data") });
        }
        for event in load.field("events").items() {
            let (tag, data) = (event.text("tag").unwrap_or_default(), event.field("data"));
            let whole = format!("{pretag}/{tag}");
            if !may_fire(syndic, &whole) || !self.is_small_enough(data.packed_bytes().len()) {
                tracing::warn!("the event `{:.100}` is refused", whole.escape_debug().to_string());
                continue;
            }
            let fields = || Map::without(data, &["_stamp"]);
            self.bus.fire(&whole, fields);
            // As in Salt, a minion's own event comes under its own tag too.
            let owner = data.text("id").filter(|id| self.may_speak_for(syndic, id));
            if owner.is_some_and(|owner| may_fire(owner, tag)) && syndic_of(tag).is_none() {
                self.bus.fire(tag, fields);
            }
            // This is all that a stock syndic tells of who has the job.
            if let Some(jid) = data.text("jid").filter(|jid| tag.ends_with(&format!("salt/job/{jid}/new")))
                && !minion.is_natron.get()
                && self.store.has_target(jid, &pretag)?
            {
                let ids = data.field("minions").texts().filter(|id| self.may_speak_for(syndic, id));
                let targets = ids.map(|id| Standing { id: id.to_owned(), state: JobState::Delivered, reason: None });
                self.take_standings(jid, syndic, targets.collect()).await?;
            }
        }
        Ok(Some(Packed::of(true)))
    }

    /// Answers `true` once all that can be taken is stored.
    pub(super) async fn take_syndic_results(&'static self, request: &Request<'_>) -> Result<Packed> {
        if let Some(fault) = self.signature_fault(request).await? {
            tracing::warn!("results from {} are refused: {fault}", request.minion.id);
            return Ok(Packed::of(false));
        } else if !self.admit_syndic(request).await? {
            return Ok(Packed::of(false));
        }
        for report in request.load.field("load").items() {
            self.take_report(&request.minion.id, report).await?;
        }
        Ok(Packed::of(true))
    }

    /// Takes what a syndic has of one job: results, and from Natron's where the other minions stand.
    async fn take_report(&'static self, syndic: &str, report: View<'_>) -> Result<()> {
        let (jid, own) = (report.text("jid").unwrap_or_default(), syndic_target(syndic));
        let mut results = Vec::new();
        for (id, item) in report.field("return").entries() {
            let id = id.as_str().unwrap_or_default();
            let answer = || item.field("return").to_packed();
            if id != own && (!self.may_speak_for(syndic, id) || item.get("return").is_none()) {
                let id = id.escape_debug().to_string();
                tracing::warn!(
                    "a result from {syndic} is refused: it may not speak for `{id:.100}`, which has a key here"
                );
            } else if !self.take_answer(jid, id, answer) && id != own {
                let shared = SHARED_FIELDS.into_iter().filter(|name| item.get(name).is_none());
                let fields = shared
                    .fold(Map::without(item, &["id", "jid"]), |fields, name| fields.with_some(name, report.get(name)));
                results.push((id.to_owned(), fields.with("id", id).with("jid", jid).finish()));
            }
        }
        let standing = |item: View<'_>| {
            let id = item.text("id")?;
            let state = JobState::numbered(item.field("state").as_int()?).filter(|state| *state != JobState::Done)?;
            let is_nested = id.strip_prefix(&own).is_some_and(|rest| rest.starts_with('/')) && !state.is_open();
            let is_allowed =
                id == own || (is_nested && !id.contains(char::is_control)) || self.may_speak_for(syndic, id);
            let reason = item.text("reason").map(|reason| format!("{:.500}", reason.replace(char::is_control, " ")));
            // Only this master's own held jobs wait.
            is_allowed.then(|| Standing { id: id.to_owned(), state: state.max(JobState::Delivered), reason })
        };
        let (last, mut first): (Vec<_>, Vec<_>) =
            report.field("states").items().filter_map(standing).partition(|it| it.id == own && !it.state.is_open());
        let is_empty = results.is_empty() && first.is_empty() && last.is_empty();
        if is_empty || !(self.store.has_target(jid, &own)? || self.adopt_job(&own, report).await?) {
            return Ok(());
        }
        first.extend(results.iter().map(|(id, _)| Standing {
            id: id.clone(),
            state: JobState::Delivered,
            reason: None,
        }));
        // All are sent before any is awaited, so that they share a transaction. The syndic's own end comes last.
        let joined = self.take_standings(jid, syndic, first);
        let results = results.into_iter().map(|(id, result)| Change::Result { jid: jid.to_owned(), id, result });
        let ending = (!last.is_empty()).then(|| Change::Joined { jid: jid.to_owned(), targets: last });
        let commits = Vec::from_iter(results.chain(ending).map(|change| self.commit(change)));
        joined.await?;
        for commit in commits {
            commit.await?;
        }
        Ok(())
    }

    /// Stores a job that began below a syndic, so that its results can be looked up here too.
    async fn adopt_job(&'static self, own: &str, report: View<'_>) -> Result<bool> {
        let jid = report.text("jid").unwrap_or_default();
        let began = clock::time_of(jid).filter(|began| *began < clock::now() + FURTHEST_AHEAD);
        // The answer to one of the master's own questions may come after it has stopped waiting.
        let is_wanted = report.text("fun") != Some("saltutil.find_job") && report.field("return").is_truthy();
        let Some(began) = began.filter(|_| is_wanted) else { return Ok(false) };
        if self.store.job(jid)?.is_some() {
            return Ok(false);
        }
        let given = ["arg", "tgt", "tgt_type", "user", "metadata"].into_iter();
        let load: Map = given.filter_map(|name| Some((name, report.field("load").get(name)?))).collect();
        let job = StoredJob {
            jid: jid.to_owned(),
            load: load.with("fun", report.field("fun")).with("jid", jid).finish(),
            deadline: began,
            timeout: self.config.timeout.max(Duration::from_secs(1)),
            gather_timeout: self.config.gather_job_timeout,
            is_held: false,
        };
        self.returners.add_job(&job, std::iter::empty());
        let targets = vec![Standing { id: own.to_owned(), state: JobState::Skipped, reason: None }];
        self.commit(Change::Restated { job, targets }).await
    }

    /// Joins a minion that shares a syndic's key to a job that it heard as the syndic did.
    pub(super) async fn join_as_own_minion(&'static self, id: &str, jid: &str) -> Result<()> {
        if self.registry.is_syndic(id) && self.store.has_target(jid, &syndic_target(id))? {
            let own = Standing { id: id.to_owned(), state: JobState::Delivered, reason: None };
            self.take_standings(jid, id, vec![own]).await?;
        }
        Ok(())
    }
}
