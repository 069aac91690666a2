//! Starting the scheduled jobs when they are due.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use jiff::Zoned;
use natron_api::dates::EXPLICIT_TURNS;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, fields};
use tokio::time::sleep;

use super::Daemon;
use crate::job::MinionJob;
use crate::schedule::{Saved, Timing, upkeep};

/// The clock may be set while the daemon sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

struct Entry {
    job: Dict,
    /// None if the job is not a valid one.
    timing: Option<Timing>,
    /// Its next time, and that time with its splay.
    due: Option<(Zoned, Zoned)>,
    /// Its next run outside the beat.
    extra: Option<Zoned>,
    is_enabled: bool,
}

impl Entry {
    /// Skipping or postponing one turn leaves the others where they were.
    fn new(name: &str, job: Dict, earlier: Option<Self>, now: &Zoned) -> Self {
        let timing = Timing::parse(&job)
            .inspect_err(|problem| tracing::error!("The scheduled job `{name}` is left out: {problem}"))
            .ok();
        let beat = |job: &Dict| {
            let job = job.shallow_copy();
            job.map_mut().retain(|key, _| !EXPLICIT_TURNS.iter().any(|explicit| key == explicit));
            job
        };
        let due = match earlier.filter(|earlier| earlier.timing.is_some() && beat(&earlier.job) == beat(&job)) {
            Some(earlier) => earlier.due.filter(|_| timing.is_some()),
            None => timing.as_ref().and_then(|timing| Some(timing.splayed(timing.first(now)?))),
        };
        let extra = timing.as_ref().and_then(|timing| timing.next_extra(now));
        Self { job, timing, due, extra, is_enabled: true }
    }

    fn next(&self) -> Option<&Zoned> {
        self.due.iter().map(|(_, splayed)| splayed).chain(&self.extra).min()
    }
}

#[derive(Default)]
struct Scheduler(HashMap<String, Entry>);

impl Scheduler {
    /// A job that has not changed keeps its turn, so that refreshing pillar neither repeats nor delays it.
    fn load(&mut self, schedule: &Dict, now: &Zoned) {
        let mut earlier = std::mem::take(&mut self.0);
        let is_on = |jobs: &Dict| jobs.get("enabled").is_none_or(|enabled| enabled.is_truthy());
        for (name, job) in schedule.items().into_iter().filter(|(name, _)| name != "enabled") {
            let name = name.to_string();
            let job = job.as_dict().cloned().unwrap_or_default();
            let is_enabled = is_on(&job) && (is_on(schedule) || name.starts_with("__"));
            let entry = match earlier.remove(&name) {
                Some(entry) if entry.job == job => entry,
                earlier => Entry::new(&name, job, earlier, now),
            };
            self.0.insert(name, Entry { is_enabled, ..entry });
        }
    }

    /// Moves each job that is due to its next time, and names those that should run.
    fn advance(&mut self, now: &Zoned) -> Vec<String> {
        let mut names = Vec::new();
        for (name, entry) in &mut self.0 {
            let Some(timing) = &entry.timing else { continue };
            if entry.extra.as_ref().is_some_and(|extra| extra <= now) {
                names.extend(entry.is_enabled.then(|| name.clone()));
                entry.extra = timing.next_extra(now);
            }
            let Some(due @ (planned, splayed)) = &entry.due else { continue };
            let next = if splayed <= now {
                names.extend((entry.is_enabled && timing.allows(now) && !timing.skips(due)).then(|| name.clone()));
                // Keep to the beat, but do not make up for turns that were slept through.
                timing.next(planned).filter(|next| next > now).or_else(|| timing.next(now))
            } else if let Some(sooner) = timing.next(now).filter(|next| next < planned) {
                // The clock has been set back.
                Some(sooner)
            } else {
                continue;
            };
            entry.due = next.map(|next| timing.splayed(next));
        }
        names.dedup();
        names
    }

    fn times(&self) -> impl Iterator<Item = (&str, &Dict, &Zoned)> {
        self.0.iter().filter_map(|(name, entry)| Some((&**name, &entry.job, entry.next()?)))
    }
}

impl Daemon {
    pub(super) async fn run_scheduler(self: Rc<Self>) {
        let saved = Saved::of(&self.config);
        let mut scheduler = Scheduler::default();
        let mut is_stale = true;
        loop {
            let now = Zoned::now();
            let mut demanded = Vec::new();
            if is_stale {
                match saved.collect() {
                    Ok((jobs, names)) => {
                        scheduler.load(&self.whole_schedule(&jobs), &now);
                        demanded = names;
                    }
                    Err(problem) => tracing::error!("The schedule is left as it was: {problem}"),
                }
            }
            let due = scheduler.advance(&now);
            if is_stale || !due.is_empty() {
                saved.note_plans(scheduler.times().filter(|(name, ..)| !name.starts_with("__")));
            }
            for (name, entry) in due.iter().chain(&demanded).filter_map(|name| scheduler.0.get_key_value(name)) {
                self.start_scheduled(name, entry)
                    .unwrap_or_else(|problem| tracing::error!("The scheduled job `{name}`: {problem}"));
            }
            let waits = scheduler.times().map(|(.., due)| now.duration_until(due).try_into().unwrap_or_default());
            is_stale = tokio::select! {
                () = self.reschedule.notified() => true,
                () = sleep(waits.fold(LONGEST_SLEEP, Duration::min)) => false,
            };
        }
    }

    /// Pillar's jobs, then the minion's own over them, then the upkeep that options ask for.
    fn whole_schedule(&self, own: &Dict) -> Dict {
        let known = self.known.borrow();
        let schedule = known.pillar().field("schedule").dict();
        schedule.update(own);
        schedule.update(&upkeep(&self.config.opts, &self.link, known.pillar().field("mine_functions").is_truthy()));
        schedule
    }

    fn start_scheduled(self: &Rc<Self>, name: &str, Entry { job, timing, .. }: &Entry) -> Result<()> {
        let Some(timing) = timing else { return Ok(()) };
        let running = self.running.borrow().values().filter(|other| other.schedule.as_deref() == Some(name)).count();
        if running >= timing.most_running {
            tracing::info!("The scheduled job `{name}` is skipped, as {running} of it are still running");
            return Ok(());
        }
        let mut arguments =
            job.get("args").or_else(|| job.get("job_args")).and_then(|list| list.to_vec()).unwrap_or_default();
        if let Some(named) =
            job.get_dict("kwargs").or_else(|| job.get_dict("job_kwargs")).map(|named| named.shallow_copy())
        {
            named.insert("__kwarg__", true);
            arguments.push(Value::Dict(named));
        }
        let metadata = job.get("metadata").as_ref().map(Packed::from_value).transpose()?;
        let reports = !self.remotes.is_empty() && job.get("return_job").is_none_or(|reports| reports.is_truthy());
        let mut more = fields! { "schedule" => name }.with_some("metadata", metadata);
        for (field, key) in [("ret", "returner"), ("ret_config", "return_config"), ("ret_kwargs", "return_kwargs")] {
            more = more.with_some(field, job.get(key).as_ref().map(Packed::from_value).transpose()?);
        }
        self.start(MinionJob::local(&timing.function, Packed::from_value(&arguments.into())?, more, reports), None);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use natron_data::dict;

    use super::*;

    /// The seconds at which a job runs, when the schedule is loaded again at every tick.
    fn runs(job: Dict, ticks: impl Iterator<Item = i64>) -> Vec<i64> {
        let start: Zoned = "2026-01-01T00:00:00+00:00[+00:00]".parse().unwrap();
        job.insert("function", "test.ping");
        let schedule = dict! { "job" => job };
        let mut scheduler = Scheduler::default();
        let is_run = |second: &i64| {
            let now = &start + second.seconds();
            scheduler.load(&schedule.deep_copy(), &now);
            !scheduler.advance(&now).is_empty()
        };
        ticks.filter(is_run).collect()
    }

    #[test]
    fn jobs_keep_their_beat() {
        assert_eq!(runs(dict! { "seconds" => 10 }, 0..31), [0, 10, 20, 30]);
        assert_eq!(runs(dict! { "minutes" => 1, "run_on_start" => false }, 0..130), [60, 120]);
        assert_eq!(runs(dict! { "cron" => "*/2 * * * *" }, 0..250), [120, 240]);
        assert_eq!(runs(dict! { "seconds" => 10, "splay" => dict! { "start" => 3, "end" => 3 } }, 0..25), [3, 13, 23]);
        assert_eq!(runs(dict! { "seconds" => 10, "enabled" => false }, 0..31), [0; 0]);
    }

    #[test]
    fn a_postponed_turn_leaves_the_beat_as_it_was() {
        let start: Zoned = "2026-01-01T00:00:00.5+00:00[+00:00]".parse().unwrap();
        let job = dict! { "function" => "test.ping", "seconds" => 10 };
        let at = |second: &str| vec![dict! { "time" => format!("2026-01-01T00:00:{second}") }];
        let mut scheduler = Scheduler::default();
        let is_run = |second: &i64| {
            if *second == 3 {
                job.update(&dict! { "skip_explicit" => at("10"), "run_explicit" => at("14") });
            }
            let now = &start + second.seconds();
            scheduler.load(&dict! { "job" => job.deep_copy() }, &now);
            !scheduler.advance(&now).is_empty()
        };
        assert_eq!(Vec::from_iter((0..31).filter(is_run)), [0, 14, 20, 30]);
    }

    #[test]
    fn a_jump_of_the_clock_neither_floods_nor_stalls() {
        assert_eq!(runs(dict! { "seconds" => 10 }, (0..2).chain(1005..1016)), [0, 1005, 1015]);
        assert_eq!(runs(dict! { "seconds" => 10 }, (1000..1002).chain(0..11)), [1000, 10]);
    }
}
