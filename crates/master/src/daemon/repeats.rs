//! Remembers a minion's recent requests, so that one that is sent again is not acted on again.
//!
//! Memory has the answers. The store has only which requests there were, for after a restart and for other masters.

use std::collections::VecDeque;

use natron_data::msgpack::Packed;

use crate::clock::Micros;

const REMEMBERED: usize = 64;

/// How far before the master's start a request may be dated, and be taken as new.
const ACROSS_RESTART: i64 = 60;

#[derive(Default)]
pub(super) struct Repeats {
    /// Each nonce, its `ts`, and its answer once there is one.
    recent: VecDeque<([u8; 32], i64, Option<Packed>)>,
    /// A request dated before this may have been seen and forgotten.
    floor: i64,
}

#[derive(Debug, PartialEq)]
pub(super) enum Seen {
    Never,
    /// With its answer, unless it is still being worked on.
    Before(Option<Packed>),
    Perhaps,
}

impl Repeats {
    pub fn since(start: Micros) -> Self {
        Self { recent: VecDeque::new(), floor: start / 1_000_000 - ACROSS_RESTART }
    }

    pub fn see(&mut self, nonce: &[u8; 32], ts: i64) -> Seen {
        if let Some((.., answer)) = self.recent.iter().find(|(own, ..)| own == nonce) {
            return Seen::Before(answer.clone());
        } else if ts < self.floor {
            return Seen::Perhaps;
        }
        // `ts` counts whole seconds, so a burst within one is kept whole, up to a point.
        while let Some((_, oldest, _)) = self
            .recent
            .front()
            .filter(|(_, oldest, _)| self.recent.len() >= if *oldest + 1 < ts { REMEMBERED } else { 64 * REMEMBERED })
        {
            self.floor = self.floor.max(oldest + 1);
            self.recent.pop_front();
        }
        self.recent.push_back((*nonce, ts, None));
        Seen::Never
    }

    pub fn settle(&mut self, nonce: &[u8; 32], answer: Packed) {
        if let Some((.., kept)) = self.recent.iter_mut().rev().find(|(seen, ..)| seen == nonce) {
            *kept = Some(answer);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_never_taken_as_new_twice() {
        let mut repeats = Repeats::since(1_000_000_000);
        assert_eq!(repeats.see(&[0; 32], 900), Seen::Perhaps);
        for number in 0..=255 {
            assert_eq!(repeats.see(&[number; 32], 1000 + i64::from(number)), Seen::Never);
        }
        repeats.settle(&[255; 32], Packed::of(true));
        assert_eq!(repeats.see(&[255; 32], 1255), Seen::Before(Some(Packed::of(true))));
        assert!((0..=255).all(|number| repeats.see(&[number; 32], 1000 + i64::from(number)) != Seen::Never));
        assert_eq!(repeats.recent.len(), REMEMBERED);
    }
}
