//! Runs a job to its end, for a program that wants all the results together.

use std::collections::BTreeMap;

use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict};

use super::{Client, News, Omission, Order, Pace};
use crate::store::{Progress, State};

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
    result.text("out").inspect(|outputter| report.insert("out", *outputter));
    Ok(report)
}

impl Client {
    /// Gives a report for each minion that the target meant, by id. Those that `failhard` spared have none.
    pub fn gather(&mut self, order: &Order, pace: &Pace) -> Result<Dict> {
        let mut reports = BTreeMap::new();
        let mut rollout = self.roll_out(order, pace)?;
        while let Some(news) = rollout.next(None)? {
            reports.extend(match news {
                News::Moved(own) if !own.state.is_open() && own.state != State::Skipped => {
                    Some((own.id.clone(), report(&own)?))
                }
                News::LeftOut(id, Omission::NoKey) => Some((id, failure("No accepted key"))),
                News::LeftOut(id, Omission::Silent(reason)) => Some((id, failure(&reason))),
                _ => None,
            });
        }
        Ok(Dict::from_iter(reports))
    }
}
