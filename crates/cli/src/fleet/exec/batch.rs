//! `salt --batch`: keeps a job to a few minions at a time.

use std::collections::VecDeque;
use std::time::Instant;

use natron_data::error;
use natron_data::msgpack::Packed;
use natron_master::local::{Client, Order, batch_width};
use natron_master::select::Aim;
use natron_master::store::State;

use super::report::{self, Report};
use super::warned;
use crate::Exit;
use crate::fleet::Invocation;

pub(super) fn run(
    given: &Invocation<'_>,
    master: &mut Client,
    order: &Order,
    size: &str,
    mut report: Report<'_>,
) -> Exit {
    batch_width(size, 1)
        .ok_or_else(|| given.misuse(&error!("a batch size is a number or a share, such as 3 or 10%")))?;
    let pause = given.duration("batch_wait")?.unwrap_or_default();
    let (pinged, endings) = master.run(&order.ping())?;
    let pinged = warned(pinged);
    if pinged.minions.is_empty() {
        return report::nobody(given);
    }
    let meant = endings.into_iter().filter(|ending| ending.state != State::Skipped);
    let (up, down): (Vec<_>, Vec<_>) =
        meant.partition(|ending| ending.state == State::Done || order.deliver_within.is_some());
    report.leave_out(
        pinged.missing.into_iter().chain(down.into_iter().map(|ending| ending.id)),
        "did not respond. No job will be sent.",
    )?;

    let mut waiting: VecDeque<_> = up.into_iter().map(|ending| ending.id).collect();
    report.expect(waiting.len());
    // When each place that no minion holds becomes free.
    let mut places =
        VecDeque::from(vec![Instant::now(); batch_width(size, waiting.len()).unwrap_or(1).min(waiting.len())]);
    while master.is_following() || !waiting.is_empty() {
        let free = places.iter().take_while(|from| **from <= Instant::now()).count().min(waiting.len());
        if free > 0 {
            let ids = Vec::from_iter(waiting.drain(..free));
            // A held job still has to ask a minion that was not there whether the target means it.
            let aim =
                if order.deliver_within.is_some() { order.aim.clone() } else { Aim::new(Packed::of(&ids), "list") };
            let published = master.publish_and_follow(&Order { aim, only: Some(ids.clone()), ..order.clone() })?;
            places.drain(..published.minions.len());
            report.begin_batch(&published)?;
            report.leave_out(
                ids.into_iter().filter(|id| !published.minions.contains(id)),
                "is no longer a target. No job will be sent.",
            )?;
        }
        let until = places.front().copied().filter(|_| !waiting.is_empty());
        if !master.is_following() {
            std::thread::sleep(until.map(|until| until.saturating_duration_since(Instant::now())).unwrap_or_default());
        } else if let Some(has_failed) = report.next(master, until)? {
            places.push_back(Instant::now() + pause);
            if has_failed && (given.options.flag("failhard_batch") || given.config.opts.flag("failhard")) {
                report.leave_out(waiting.drain(..), "is left out, because another failed. No job will be sent.")?;
            }
        }
    }
    report.finish()
}
