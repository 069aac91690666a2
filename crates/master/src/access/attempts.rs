//! Limits the guessing of passwords. Failures count by where they come from, so nobody can lock another out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);
/// The failures in a window that one source may have for one name, and for all names together.
const FOR_A_NAME: usize = 10;
const FOR_A_SOURCE: usize = 50;

/// For each source, the times and names of the attempts that failed or are still under way.
#[derive(Default)]
pub(crate) struct Attempts(HashMap<String, Vec<(Instant, String)>>);

impl Attempts {
    /// Counts an attempt as a failure, unless it is one too many.
    pub fn begin(&mut self, source: &str, name: &str, now: Instant) -> bool {
        self.0.retain(|_, failures| {
            failures.retain(|(time, _)| now.duration_since(*time) < WINDOW);
            !failures.is_empty()
        });
        let failures = self.0.entry(source.to_owned()).or_default();
        let is_allowed =
            failures.len() < FOR_A_SOURCE && failures.iter().filter(|(_, own)| own == name).count() < FOR_A_NAME;
        failures.extend(is_allowed.then(|| (now, name.to_owned())));
        is_allowed
    }

    /// Takes back the attempt that began then. Earlier failures still count.
    pub fn succeeded(&mut self, source: &str, began: Instant) {
        if let Some(failures) = self.0.get_mut(source) {
            failures.retain(|(time, _)| *time != began);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_hold_back_only_their_source_and_only_for_a_while() {
        let mut attempts = Attempts::default();
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        for time in (0..100).map(at) {
            assert!(attempts.begin("here", "ann", time));
            attempts.succeeded("here", time);
        }
        assert_eq!((100..200).filter(|time| attempts.begin("here", "ann", at(*time))).count(), FOR_A_NAME);
        assert!(attempts.begin("there", "ann", at(200)));
        let others = (200..300).filter(|time| attempts.begin("here", &time.to_string(), at(*time)));
        assert_eq!(others.count(), FOR_A_SOURCE - FOR_A_NAME);
        assert!(attempts.begin("here", "ann", at(300) + WINDOW));
    }
}
