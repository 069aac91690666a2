//! Runs a job to its end, for a program that wants all the results together.

use std::collections::BTreeMap;

use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict};

use crate::client::Client;
use crate::job::{JobSpec, JobState, Progress};
use crate::rollout::{Batching, Omission, Update};

fn failure(reason: &str) -> Dict {
    dict! { "failed" => true, "reason" => reason }
}

/// One minion's end, in the words of Salt's client: `ret`, `retcode`, `jid` and `out`, or else `failed` and a `reason`.
fn report(ending: &Progress) -> Result<Dict> {
    let Some(result) = ending.result.as_ref().map(Packed::view) else {
        return Ok(failure(&ending.reason));
    };
    let retcode = match result.field("retcode") {
        status if status.is_nil() => Value::Int(0),
        status => status.value()?,
    };
    let report = dict! { "ret" => result.field("return").value()?, "retcode" => retcode, "jid" => &ending.jid };
    if let Some(outputter) = result.text("out") {
        report.insert("out", outputter);
    }
    Ok(report)
}

impl Client {
    /// Gives a report for each minion that the target meant, by id. Those that `failhard` spared have none.
    pub fn gather(&mut self, job_spec: &JobSpec, batching: &Batching) -> Result<Dict> {
        let mut reports = BTreeMap::new();
        let mut rollout = self.roll_out(job_spec, batching)?;
        while let Some(update) = rollout.next(None)? {
            reports.extend(match update {
                Update::Moved(progress) if !progress.state.is_open() && progress.state != JobState::Skipped => {
                    Some((progress.id.clone(), report(&progress)?))
                }
                Update::LeftOut(id, Omission::NoKey) => Some((id, failure("No accepted key"))),
                Update::LeftOut(id, Omission::Silent(reason)) => Some((id, failure(&reason))),
                Update::LeftOut(id, Omission::Stopped) => Some((id, failure("The batch was stopped"))),
                _ => None,
            });
        }
        Ok(Dict::from_iter(reports))
    }
}
