//! Tells a page when to look again. It carries no data, so it has nothing to keep from anyone.

use std::thread::sleep;
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::{Kind, Result};
use natron_master::store::Reader;

use crate::visit::connect;

const TICK: Duration = Duration::from_millis(250);
/// A minion that connects, or a key that comes, leaves no trace in the store.
const QUIET: Duration = Duration::from_secs(4);

/// Ends when the reader leaves, the master goes, or the session does.
pub(crate) fn run(config: &MasterConfig, token: Option<&str>, send: &dyn Fn(&str) -> bool) {
    if follow(config, token, send).is_err_and(|problem| problem.kind() == Kind::Unauthenticated) {
        send("signed-out");
    }
}

fn follow(config: &MasterConfig, token: Option<&str>, send: &dyn Fn(&str) -> bool) -> Result<()> {
    let (mut master, store) = (connect(config)?, Reader::open(&config.cachedir, &config.pki_dir)?);
    let (mut version, mut told) = (None, Instant::now());
    for tick in (0..4).cycle() {
        match token {
            _ if tick > 0 => {}
            Some(token) => drop(master.present(token)?),
            None => drop(master.batches()?),
        }
        let now = Some(store.version()?);
        if now != version || told.elapsed() > QUIET {
            (version, told) = (now, Instant::now());
            if !send("change") {
                break;
            }
        }
        sleep(TICK);
    }
    Ok(())
}
