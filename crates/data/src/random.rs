//! Python's seeded `random`. Trees seed it with a minion's id to spread their cron jobs, and a swap must not move them.

use crate::digest::Algorithm;
use crate::{Result, Value, bail, error};

/// Bytes from the operating system, fit for secrets.
pub fn bytes(count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|problem| error!("cannot get random bytes: {problem}"))
}

/// Some of the items, as Salt picks them for a seed.
pub fn sample(items: &[Value], size: usize, seed: Option<Vec<u8>>) -> Result<Vec<Value>> {
    if size > items.len() {
        bail!("the size must be from 0 to the length of the list");
    }
    let mut random = Twister::from_bytes(Algorithm::Sha512.hex(&seed.map_or_else(|| bytes(16), Ok)?).as_bytes());
    Ok(random.sample(items.len(), size).into_iter().map(|index| items[index].clone()).collect())
}

const SIZE: usize = 624;

/// The Mersenne Twister, MT19937.
pub struct Twister {
    state: Vec<u32>,
    next: usize,
}

impl Twister {
    /// `Random(text)`.
    pub fn from_bytes(seed: &[u8]) -> Self {
        Self::from_number(&[seed, &Algorithm::Sha512.digest(seed)].concat())
    }

    /// `Random(number)`, given its size with the most significant byte first.
    pub fn from_number(bytes: &[u8]) -> Self {
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<u32> = bytes.rchunks(4).map(word).collect();
        key.resize(key.iter().rposition(|word| *word != 0).unwrap_or(0) + 1, 0);
        let spread = |word: u32, factor| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = vec![19_650_218];
        for at in 1..SIZE {
            state.push(spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32));
        }
        let keyed = key.iter().enumerate().cycle().take(SIZE.max(key.len()));
        let keyed = keyed.map(|(index, word)| Some(word.wrapping_add(index as u32)));
        for (added, at) in keyed.chain(std::iter::repeat_n(None, SIZE - 1)).zip((1..SIZE).cycle()) {
            state[at] = match added {
                Some(added) => (state[at] ^ spread(state[at - 1], 1_664_525)).wrapping_add(added),
                None => (state[at] ^ spread(state[at - 1], 1_566_083_941)).wrapping_sub(at as u32),
            };
            if at == SIZE - 1 {
                state[0] = state[at];
            }
        }
        state[0] = 1 << 31;
        Self { state, next: 0 }
    }

    fn word(&mut self) -> u32 {
        let at = self.next;
        self.next = (at + 1) % SIZE;
        let joined = self.state[at] & 1 << 31 | self.state[self.next] & !(1 << 31);
        self.state[at] = self.state[(at + 397) % SIZE] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        let mut word = self.state[at];
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    /// `randrange(limit)`, or 0 for a limit of 0.
    pub fn below(&mut self, limit: u64) -> u64 {
        let Some(bits) = limit.checked_ilog2().map(|highest| highest + 1) else { return 0 };
        loop {
            let low = u64::from(self.word() >> 32u32.saturating_sub(bits));
            let drawn = if bits > 32 { low | u64::from(self.word() >> (64 - bits)) << 32 } else { low };
            if drawn < limit {
                return drawn;
            }
        }
    }

    /// `sample(range(population), count)`, where the count is at most the population.
    fn sample(&mut self, population: usize, count: usize) -> Vec<usize> {
        // Python draws from a shrinking pool when that takes less memory than a set, and otherwise redraws repeats.
        let set_size = 21 + if count > 5 { 4usize.pow((count * 3 - 1).ilog(4) + 1) } else { 0 };
        let mut below = |limit: usize| self.below(limit as u64) as usize;
        if population <= set_size {
            let mut pool: Vec<_> = (0..population).collect();
            return (0..count).map(|_| pool.swap_remove(below(pool.len()))).collect();
        }
        let mut seen = std::collections::HashSet::new();
        std::iter::repeat_with(|| below(population)).filter(|index| seen.insert(*index)).take(count).collect()
    }
}
