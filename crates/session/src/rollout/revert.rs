//! Going back: at the master's word, or by the machine's own watchdog.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use natron_config::MinionConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, error};

use super::part::{Part, Standing};
use crate::Session;

/// The subcommand that runs [`watch`]. Its standard input has the minion's options, packed.
pub const WATCHDOG: &str = "watchdog";

const POLL: Duration = Duration::from_millis(100);

/// Starts a watchdog if the machine is in the middle of a change. It is a process of its own, with its own copy of the
/// options, because the change may kill the job, stop the minion, or break its configuration.
pub fn start_watchdog(config: &MinionConfig) -> Result<()> {
    if !Part::load(config)?.is_some_and(|part| part.standing.is_in_flux()) {
        return Ok(());
    }
    let opts = config.opts.shallow_copy();
    for name in ["pillar", "jid", "fun", "arg"] {
        opts.remove(name);
    }
    opts.insert("grains", &config.grains);
    let opts = Packed::from_value(&opts.into())?;
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0("natron")
        .arg(WATCHDOG)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0);
    let started =
        command.spawn().and_then(|child| child.stdin.map_or(Ok(()), |mut input| input.write_all(opts.bytes())));
    started.map_err(|cause| error!("cannot start the rollout's watchdog: {cause}"))
}

/// Waits until the change has been confirmed, and takes it back if it is not, or if its job has died.
pub fn watch(session: &Session) -> Result<()> {
    let mut due = None;
    while let Some(part) = Part::load(&session.config)?.filter(|part| part.standing.is_in_flux()) {
        if part.standing != Standing::Unconfirmed {
            // Whoever is at work holds the run lock, so this waits for them.
            let is_abandoned = |now: &Part| matches!(now.standing, Standing::Applying | Standing::Reverting);
            session.revert(&part.rollout, "it was interrupted by a crash or a reboot", is_abandoned)?;
            continue;
        }
        // The clock may be set in the meantime, even by the change.
        let left = (part.deadline - jiff::Timestamp::now().as_millisecond()).clamp(0, part.window);
        due.take_if(|(run, _)| *run != part.run);
        let (_, due) =
            due.get_or_insert_with(|| (part.run.clone(), Instant::now() + Duration::from_millis(left.cast_unsigned())));
        if *due <= Instant::now() {
            let reason = format!("the change was not confirmed over a new connection within {} s", part.window / 1000);
            session.revert(&part.rollout, &reason, |now| now.standing == Standing::Unconfirmed)?;
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}

impl Session {
    /// Takes the rollout's change back, if `is_due` still says so once no run is going on.
    pub(super) fn revert(&self, rollout: &str, reason: &str, is_due: impl Fn(&Part) -> bool) -> Result<Part> {
        let _lock = self.lock.take_briefly("rollout.revert")?;
        let mut is_mine = false;
        let part = Part::advance(&self.config, rollout, |part| {
            if is_due(part) && !part.standing.is_back() {
                is_mine = part.standing != Standing::Waiting;
                part.standing = if is_mine { Standing::Reverting } else { Standing::Untouched };
                if part.reason.is_empty() {
                    reason.clone_into(&mut part.reason);
                }
            }
        })?;
        if !is_mine {
            return Ok(part);
        }
        tracing::warn!(
            "The change of the rollout {rollout} is taken back: {}",
            if part.reason.is_empty() { "it has stopped" } else { &part.reason }
        );
        let (left, is_whole) = match self.take_back(&part.run) {
            Ok(report) => leftovers(&report),
            Err(problem) => (vec![problem.to_string()], false),
        };
        Part::advance(&self.config, rollout, |part| {
            part.standing = if is_whole { Standing::Reverted } else { Standing::PartlyReverted };
            part.left = left;
        })
    }
}

/// What an undo's report says is not as it was, and whether every file and reaction is.
fn leftovers(report: &Dict) -> (Vec<String>, bool) {
    let items = |key| report.get(key).and_then(|list| list.to_vec()).unwrap_or_default();
    let state = |state: &Value| {
        let field = |key| state.as_dict().and_then(|own| own.get(key)).unwrap_or_default();
        format!("{} ({})", field("id"), field("function"))
    };
    let reacted = Vec::from_iter(items("reactions").iter().chain(&items("owed")).map(state));
    let mut left = Vec::from_iter(items("errors").iter().map(Value::to_string));
    left.extend(items("not_kept").iter().map(|path| format!("{path} is not restored, as no copy was kept")));
    left.extend(items("owed").iter().map(|own| format!("{} has yet to react", state(own))));
    left.extend(
        report.flag("was_cut_off").then(|| "the machine went down, so its last changes may have no record".to_owned()),
    );
    let is_whole = left.is_empty();
    let irreversible = items("irreversible").into_iter().map(|own| state(&own)).filter(|own| !reacted.contains(own));
    left.extend(irreversible.map(|own| format!("{own} cannot be reversed")));
    left.extend(items("not_empty").iter().map(|path| format!("{path} stays, as it holds more now")));
    left.extend(items("edited").iter().map(|path| format!("{path} had a later edit, which is overwritten")));
    (left, is_whole)
}
