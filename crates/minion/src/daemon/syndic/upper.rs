//! Sends results and events to a master above, in the messages of Salt's syndic.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::Duration;

use natron_data::fields;
use natron_data::msgpack::{Map, Packed, View};
use natron_ipc::syndic_target;

use super::relay::{Relay, Report, Wakes};
use crate::channel::Receipt;
use crate::daemon::Daemon;
use crate::daemon::outbox::STOCK_TRIES;
use crate::daemon::remote::{ConnectError, Remote};

impl Daemon {
    pub(super) async fn report_upwards(
        &self,
        remote: &Remote,
        wakes: &Wakes,
        relay: &RefCell<Relay>,
    ) -> Result<Infallible, ConnectError> {
        loop {
            let next = relay.borrow_mut().next_parcel();
            let Some(parcel) = next else {
                wakes.filled.notified().await;
                continue;
            };
            let send_events = async |is_their_turn: bool| {
                if is_their_turn && !parcel.events.is_empty() {
                    let events = fields! { "events" => parcel.events, "pretag" => syndic_target(&self.config.id) };
                    remote.request(self, "_minion_event", events).await?;
                }
                Ok::<_, ConnectError>(())
            };
            // A stock master must hear whom to wait for before it hears from any of them.
            let is_natron = remote.is_natron();
            send_events(!is_natron).await?;
            let reports = parcel.reports.values().filter(|it| !it.results.is_empty() || !it.states.is_empty());
            let loads = Vec::from_iter(reports.map(|report| self.pack_report(report)));
            if !loads.is_empty() {
                self.send_reports(remote, fields! { "load" => loads }).await?;
            }
            relay.borrow_mut().settle(&parcel);
            send_events(is_natron).await?;
        }
    }

    fn pack_report(&self, report: &Report) -> Packed {
        let first = report.results.first().map_or(View::NIL, |(_, result)| result.view());
        let bare = |result: &Packed| Map::without(result.view(), &["id", "jid", "cmd", "_stamp"]);
        let results: Map = report.results.iter().map(|(id, result)| (id, bare(result))).collect();
        fields! { "id" => self.config.id, "jid" => report.upper_jid, "fun" => first.field("fun"), "return" => results }
            .with_some("load", report.load.as_ref())
            .with_some("states", Some(&report.states).filter(|states| !states.is_empty()))
            .finish()
    }

    async fn send_reports(&self, remote: &Remote, reports: Map) -> Result<(), ConnectError> {
        for tries in 1.. {
            match Receipt::of(remote.request(self, "_syndic_return", reports.clone()).await?.view()) {
                Receipt::Stored => return Ok(()),
                Receipt::Later if remote.is_natron() || tries < STOCK_TRIES => {
                    tokio::time::sleep(Duration::from_secs(tries.min(10).into())).await;
                }
                Receipt::Later | Receipt::Refused => break,
            }
        }
        tracing::error!("The master {} will not take some results, which only the master here has now", remote.label);
        Ok(())
    }
}
