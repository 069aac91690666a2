//! The record of what users do in the console. It is in the master's store, so it outlasts jobs and this process.

use std::sync::Mutex;

use natron_config::MasterConfig;
use natron_data::{Result, packed};
use natron_ipc::clock;
use natron_master::store::{Change, Fact, Reader};

use crate::lock;
use crate::visit::connect;

const KEPT: usize = 10_000;

/// Returns once it is on the disk. `action` holds no secret, and `jid` is the job that it started.
pub(crate) fn record(config: &MasterConfig, user: &str, action: &str, jid: Option<&str>) -> Result<()> {
    static LAST: Mutex<i64> = Mutex::new(0);
    let time = {
        let mut last = lock(&LAST);
        *last = clock::now().max(*last + 1);
        *last
    };
    tracing::info!("In the console, {}: {}", user.escape_debug(), action.escape_debug());
    let entry = packed! { "user" => user, "action" => format!("{action:.500}"), "jid" => jid };
    let change = |id, value| Change::Fact { fact: Fact::Audit, id, value }.pack();
    let ids = Reader::open(&config.cachedir, &config.pki_dir)?.ids_with(Fact::Audit)?;
    let old = ids.into_iter().rev().skip(KEPT - 1).map(|id| change(id, None));
    let mut master = connect(config)?;
    master.commit(old.chain([change(clock::jid_at(time), Some(entry.clone()))]))?;
    master.fire("natron/console/audit", entry.view())
}
