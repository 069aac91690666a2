//! When a job runs.

use std::fmt;
use std::ops::RangeInclusive;

use natron_api::cron;
use natron_data::{Result, error};

/// Each field's name, and the numbers that `random` draws from, which every month has.
pub(super) const FIELDS: [(&str, RangeInclusive<u8>); 5] =
    [("minute", 0..=59), ("hour", 0..=23), ("daymonth", 1..=28), ("month", 1..=12), ("dayweek", 0..=6)];
const SPECIALS: [&str; 8] =
    ["@reboot", "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

#[derive(Clone, PartialEq)]
pub(super) enum Schedule {
    Times([String; 5]),
    /// Such as `@daily`.
    Special(String),
}

impl Schedule {
    /// Reads a line's schedule, and returns it with the command after it.
    pub fn split_off(line: &str) -> Option<(Self, &str)> {
        let mut rest = line.trim_start();
        let mut word = || {
            let (word, after) = rest.split_once([' ', '\t'])?;
            rest = after.trim_start();
            Some(word.to_owned())
        };
        let first = word()?;
        let schedule = if first.starts_with('@') {
            Self::Special(first)
        } else {
            Self::Times([first, word()?, word()?, word()?, word()?])
        };
        Some((schedule, rest))
    }

    /// Draws the fields that say `random` or `LOW:HIGH`. What an earlier run drew is kept.
    pub fn settled(self, earlier: Option<&Self>) -> Self {
        let Self::Times(wanted) = self else { return self };
        Self::Times(std::array::from_fn(|index| {
            let text = wanted[index].trim().to_lowercase();
            let held = if let Some(Self::Times(held)) = earlier { held[index].as_str() } else { "*" };
            let bounds = text.split_once(':').and_then(|(a, b)| Some((a.parse::<u8>().ok()?, b.parse::<u8>().ok()?)));
            match bounds.map(|(a, b)| a.min(b)..=a.max(b)) {
                Some(range) => held
                    .parse()
                    .ok()
                    .filter(|held| range.contains(held))
                    .unwrap_or_else(|| fastrand::u8(range))
                    .to_string(),
                None if text != "random" => text,
                None if held != "*" => held.to_owned(),
                None => fastrand::u8(FIELDS[index].1.clone()).to_string(),
            }
        }))
    }

    /// Refuses what `crontab` would, so that a preview fails too and no field can spill into the next.
    pub fn check(&self) -> Result<()> {
        let times = match self {
            Self::Special(word) if SPECIALS.contains(&word.as_str()) => return Ok(()),
            Self::Special(_) => {
                return Err(error!("`special` must be one of {}", SPECIALS.join(", ")).blaming("special"));
            }
            Self::Times(times) => times,
        };
        for ((text, (name, _)), field) in times.iter().zip(FIELDS).zip(cron::FIELDS) {
            // Some crons draw a number for `LOW~HIGH`, so `crontab` is left to judge that.
            let is_drawn = |item: &&str| item.contains('~') && !item.contains(char::is_whitespace);
            for item in text.split(',').filter(|item| !is_drawn(item)) {
                field.parse(item, &format!("`{name}`")).map_err(|problem| problem.blaming(name))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Times(times) => f.write_str(&times.join(" ")),
            Self::Special(word) => f.write_str(word),
        }
    }
}
