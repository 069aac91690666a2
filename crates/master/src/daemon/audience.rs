//! Events for a listener who has only grants: nothing about others' jobs, and nothing once the token has ended.

use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::View;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::Master;
use super::caller::{Caller, Grantee};
use super::outbox::Outbox;
use crate::{access, clock};

/// How often a quiet listener's token is checked.
const QUIET: Duration = Duration::from_secs(5);

impl Master {
    pub(super) fn listen_as(&'static self, caller: Caller, outbox: Rc<Outbox>) {
        let all = Rc::new(Outbox::default());
        self.bus.listen(&all);
        spawn_local(async move {
            while !outbox.is_closed() {
                let events = timeout(QUIET, all.take()).await.unwrap_or_else(|_| Some([].into()));
                let (Some(events), Ok(Some(grantee))) = (events, self.grantee(&caller, None)) else { break };
                events
                    .into_iter()
                    .filter(|event| self.may_hear(&grantee, event.view()))
                    .for_each(|event| outbox.push(event));
            }
            all.close();
            outbox.close();
        });
    }

    fn may_hear(&self, grantee: &Grantee, event: View<'_>) -> bool {
        let tag = event.text("event").unwrap_or_default();
        let may_call = |function| access::allows_on_master(&grantee.grants, "runner", function, &[]);
        match *tag.splitn(4, '/').collect::<Vec<_>>() {
            ["salt", "job", jid, ..] => self.may_see_job(grantee, jid),
            [jid] if clock::time_of(jid).is_some() => self.may_see_job(grantee, jid),
            // A runner's result can hold anything that the master knows, and a state's does not say whose job it was.
            ["salt", "run" | "wheel", ..] if event.field("data").text("user") == Some(&grantee.name) => true,
            ["salt", "run" | "wheel" | "state_result", ..] => may_call("state.event"),
            _ => true,
        }
    }
}
