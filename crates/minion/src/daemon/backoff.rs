//! How long to wait before trying a master again, and saying why only once.

use std::time::Duration;

use natron_config::LinkConfig;
use natron_data::Diagnostic;

use crate::access;

const SHORTEST: Duration = Duration::from_millis(100);
const MOST_COMPLAINTS: usize = 32;

/// What has gone wrong since the minion was last connected.
pub(super) struct Backoff<'a> {
    link: &'a LinkConfig,
    failures: usize,
    /// The bound on the next wait after trouble.
    pause: Duration,
    acceptance_wait: Duration,
    complaints: Vec<String>,
}

impl<'a> Backoff<'a> {
    pub fn new(link: &'a LinkConfig) -> Self {
        Self { link, failures: 0, pause: link.recon_default, acceptance_wait: Duration::ZERO, complaints: Vec::new() }
    }

    pub fn after_pending(&mut self, master: &str, masters: usize) -> Duration {
        let shortest = self.link.acceptance_wait_time;
        let longest = self.link.acceptance_wait_time_max;
        if !self.note(master, access::PENDING, masters) {
            return SHORTEST;
        }
        self.acceptance_wait = (self.acceptance_wait * 2).clamp(shortest, longest.max(shortest));
        self.acceptance_wait.max(SHORTEST)
    }

    /// Minions that lose a master together must not come back together, so each wait is drawn at random.
    pub fn after_failure(&mut self, master: &str, problem: &Diagnostic, masters: usize) -> Duration {
        let mut bound = self.link.recon_default;
        if self.note(master, &problem.to_string(), masters) {
            bound = self.pause;
            self.pause = (self.pause * 2).min(self.link.recon_max);
        }
        bound.mul_f64(0.1 + 0.9 * fastrand::f64()).max(SHORTEST)
    }

    /// Says whether this failure ends a round of all the masters. Only a whole round makes the waits grow.
    fn note(&mut self, master: &str, problem: &str, masters: usize) -> bool {
        let complaint = format!("The master {master} cannot be used: {problem}");
        if !self.complaints.contains(&complaint) {
            tracing::error!("{complaint}");
            self.complaints.truncate(MOST_COMPLAINTS);
            self.complaints.push(complaint);
        }
        self.failures += 1;
        self.failures.is_multiple_of(masters)
    }
}
