//! Events for a listener who has only grants: without `@events` only those of their own calls, and none once the token has
//! ended.

use std::rc::Rc;
use std::time::Duration;

use natron_ipc::Event;
use natron_ipc::master::Message;
use tokio::task::spawn_local;
use tokio::time::timeout;

use super::Master;
use super::auth::{Caller, Grantee};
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
                let (Some(events), Ok(Some(grantee))) = (events, self.auth.grantee(&caller, None)) else { break };
                for message in events {
                    if matches!(&*message, Message::Event(event) if self.may_hear(&grantee, event)) {
                        outbox.push(message);
                    }
                }
            }
            all.close();
            outbox.close();
        });
    }

    fn may_hear(&self, grantee: &Grantee, event: &Event) -> bool {
        let may_call = |function| access::allows_on_master(&grantee.grants, "runner", function, &[]);
        let has_grant = access::allows_events(&grantee.grants) || self.config.opts.flag("events_insecure_auth");
        let may_hear_job = |jid| if has_grant { self.may_see_job(grantee, jid) } else { self.is_own_job(grantee, jid) };
        match *event.tag.splitn(4, '/').collect::<Vec<_>>() {
            ["salt", "job", jid, ..] => may_hear_job(jid),
            [jid] if clock::time_of(jid).is_some() => may_hear_job(jid),
            // A runner's result can hold anything that the master knows, and a state's does not say whose job it was.
            ["salt", "run" | "wheel", ..] if event.data.view().text("user") == Some(&grantee.name) => true,
            ["salt", "run" | "wheel" | "state_result", ..] | ["syndic", ..] => has_grant && may_call("state.event"),
            _ => has_grant,
        }
    }
}
