//! Remembers a minion's recent requests, so that one that is sent again is not acted on again.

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

    /// With no answer, the request failed, and may be tried again.
    pub fn settle(&mut self, nonce: &[u8; 32], answer: Option<Packed>) {
        let Some(at) = self.recent.iter().rposition(|(own, ..)| own == nonce) else { return };
        match answer {
            Some(answer) => self.recent[at].2 = Some(answer),
            None => drop(self.recent.remove(at)),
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
        repeats.settle(&[255; 32], Some(Packed::of(true)));
        assert_eq!(repeats.see(&[255; 32], 1255), Seen::Before(Some(Packed::of(true))));
        assert!((0..=255).all(|number| repeats.see(&[number; 32], 1000 + i64::from(number)) != Seen::Never));
        assert_eq!(repeats.recent.len(), REMEMBERED);
    }
}
