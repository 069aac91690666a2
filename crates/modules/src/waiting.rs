//! Trying something again until it works or the time is up.

use std::time::{Duration, Instant};

use natron_data::{Result, bad_argument};

use crate::Ctx;

pub(crate) fn seconds(argument: &str, count: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(count).map_err(|_| bad_argument!(argument, "must be a number of seconds, from 0 up"))
}

/// `attempt` says whether it has succeeded, and what it found. This gives the last that it said.
pub(crate) fn keep_trying<T>(
    ctx: &Ctx,
    limit: Duration,
    pause: Duration,
    mut attempt: impl FnMut() -> Result<(bool, T)>,
) -> Result<(bool, T)> {
    let (began, mut slept) = (Instant::now(), Duration::ZERO);
    loop {
        // Something else is changing the machine, so no earlier answer holds.
        ctx.host().forget();
        let found = attempt()?;
        // A preview does not sleep, so the pauses are counted too.
        let left = limit.saturating_sub(began.elapsed().max(slept));
        if found.0 || left.is_zero() {
            return Ok(found);
        }
        ctx.host().sleep(pause.min(left));
        slept += pause.min(left);
    }
}
