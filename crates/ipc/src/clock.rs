//! Job ids, which are times in UTC to the microsecond.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// Microseconds since 1970.
pub type Micros = i64;

pub fn now() -> Micros {
    Timestamp::now().as_microsecond()
}

pub fn micros(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX / 2)
}

fn format(time: Micros, pattern: &str) -> String {
    Timestamp::from_microsecond(time).unwrap_or_default().strftime(pattern).to_string()
}

pub fn jid_at(time: Micros) -> String {
    format(time, "%Y%m%d%H%M%S%6f")
}

/// An event's `_stamp`.
pub fn stamp() -> String {
    format(now(), "%Y-%m-%dT%H:%M:%S.%6f+00:00")
}

/// When a job began, if that is a job id.
pub fn time_of(jid: &str) -> Option<Micros> {
    let (seconds, fraction) = jid.split_at_checked(14).filter(|_| jid.len() == 20)?;
    let whole = DateTime::strptime("%Y%m%d%H%M%S", seconds).ok()?.to_zoned(TimeZone::UTC).ok()?;
    Some(whole.timestamp().as_microsecond() + Micros::from(fraction.parse::<u32>().ok()?))
}

/// A job's `StartTime`, or empty text.
pub fn start_time(jid: &str) -> String {
    time_of(jid).map(|time| format(time, "%Y, %b %d %H:%M:%S.%6f")).unwrap_or_default()
}

/// Gives times that only rise, even if the machine's clock is put back. Minions drop a publish whose serial does not.
#[derive(Default)]
pub struct Rising(Cell<Micros>);

impl Rising {
    pub fn next(&self) -> Micros {
        self.0.update(|last| now().max(last + 1));
        self.0.get()
    }

    /// Makes every later time come after this job id.
    pub fn advance_past(&self, jid: &str) {
        self.0.update(|last| last.max(time_of(jid).unwrap_or(0)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn job_ids_are_times_and_keep_rising() {
        assert_eq!(start_time("20261225010203000004"), "2026, Dec 25 01:02:03.000004");
        assert_eq!([time_of("req"), time_of("2026122501020300000x"), time_of("20261325010203000004")], [None; 3]);
        let clock = Rising::default();
        clock.advance_past("29991231235959999999");
        assert_eq!(jid_at(clock.next()), "30000101000000000000");
    }
}
