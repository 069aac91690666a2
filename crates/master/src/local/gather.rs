//! Runs a job to its end: on all its minions at once, on a few at a time, or on only some of them.

use std::collections::VecDeque;
use std::time::Duration;

use natron_api::Params;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict, error, random};

use super::{Client, Order};
use crate::select::Aim;
use crate::store::{Progress, State};

#[derive(Params)]
pub struct Pace {
    /// How many minions run it at a time, or what share of them, as in `10%`.
    pub batch: Option<String>,
    /// The seconds to wait after each minion of a batch.
    pub batch_wait: Option<f64>,
    /// Run it on this many minions, chosen at random.
    pub subset: Option<usize>,
    /// Start no more of a batch once a minion fails.
    #[default(false)]
    pub failhard: bool,
}

/// How many of some minions a size such as `3` or `10%` means.
pub fn batch_width(size: &str, minions: usize) -> Option<usize> {
    match size.contains('%') {
        true => {
            let share = size.trim_matches('%').parse::<f64>().ok().filter(|share| *share > 0.0)?;
            Some(((share * minions as f64 / 100.0) as usize).max(1))
        }
        false => size.parse().ok().filter(|count| *count > 0),
    }
}

impl Order {
    /// The job that finds which of this one's minions answer.
    pub fn ping(&self) -> Self {
        let (fun, arg) = (Packed::of("test.ping"), Packed::of([(); 0]));
        Self { fun, arg, extra: Packed::default(), deliver_within: None, ..self.clone() }
    }
}

/// One minion's end, in the words of Salt's client: `ret`, `retcode`, `jid` and `out`, or else `failed` and a `reason`.
fn report(ending: &Progress) -> Result<Dict> {
    let Some(result) = ending.result.as_ref().map(Packed::view) else {
        return Ok(dict! { "failed" => true, "reason" => &ending.reason });
    };
    let retcode = match result.field("retcode") {
        status if status.is_nil() => Value::Int(0),
        status => status.value()?,
    };
    let report = dict! { "ret" => result.field("return").value()?, "retcode" => retcode, "jid" => &ending.jid };
    result.text("out").inspect(|outputter| report.insert("out", *outputter));
    Ok(report)
}

impl Client {
    /// Gives a report for each minion that the target meant, by id. Those that `failhard` spared have none.
    pub fn gather(&mut self, order: &Order, pace: &Pace) -> Result<Dict> {
        let is_paced = pace.batch.is_some() || pace.subset.is_some();
        let (published, mut endings) = self.run(&if is_paced { order.ping() } else { order.clone() })?;
        if is_paced {
            let up = Vec::from_iter(
                endings.extract_if(.., |ending| ending.state == State::Done).map(|own| Value::from(own.id)),
            );
            let chosen = match pace.subset {
                Some(count) if !up.is_empty() => {
                    endings.clear();
                    random::sample(&up, count.min(up.len()), None)?
                }
                _ => up,
            };
            endings.extend(self.in_batches(order, pace, chosen.iter().map(Value::to_string).collect())?);
        }
        let meant = endings.iter().filter(|ending| ending.state != State::Skipped);
        let keyless =
            published.missing.iter().map(|id| Ok((id, dict! { "failed" => true, "reason" => "No accepted key" })));
        meant.map(|ending| Ok((&ending.id, report(ending)?))).chain(keyless).collect()
    }

    fn in_batches(&mut self, order: &Order, pace: &Pace, mut waiting: VecDeque<String>) -> Result<Vec<Progress>> {
        let mut free = match &pace.batch {
            Some(size) => batch_width(size, waiting.len())
                .ok_or_else(|| error!("a batch size is a number or a share, such as 3 or 10%"))?,
            None => waiting.len(),
        };
        let (pause, mut endings) =
            (pace.batch_wait.and_then(|wait| Duration::try_from_secs_f64(wait).ok()), Vec::new());
        while self.is_following() || !waiting.is_empty() {
            let ids = Vec::from_iter(waiting.drain(..free.min(waiting.len())));
            if !ids.is_empty() {
                let aim = Aim::new(Packed::of(&ids), "list");
                free -= self.publish_and_follow(&Order { aim, only: None, ..order.clone() })?.minions.len();
            }
            let Some(ending) = self.next_progress(None)?.filter(|progress| !progress.state.is_open()) else { continue };
            let has_failed = ending.result.as_ref().is_none_or(|result| result.view().field("retcode").is_truthy());
            if has_failed && pace.failhard {
                waiting.clear();
            }
            pause.filter(|_| !waiting.is_empty()).into_iter().for_each(std::thread::sleep);
            endings.push(ending);
            free += 1;
        }
        Ok(endings)
    }
}

#[cfg(test)]
mod tests {
    use super::batch_width;

    #[test]
    fn a_share_rounds_down_but_never_to_nothing() {
        assert_eq!(["3", "25%", "%50", "1%"].map(|size| batch_width(size, 10)), [3, 2, 5, 1].map(Some));
        assert_eq!(["0", "-1", "0%", "x", ""].map(|size| batch_width(size, 10)), [None; 5]);
    }
}
