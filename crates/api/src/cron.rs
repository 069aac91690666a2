//! The five fields of a cron line, as a crontab and a minion's schedule both write them.

use natron_data::{Result, error};

/// From Sunday as 0.
pub const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The minute, the hour, the day of the month, the month and the weekday.
pub const FIELDS: [Field; 5] = [
    Field { first: 0, last: 59, names: &[] },
    Field { first: 0, last: 23, names: &[] },
    Field { first: 1, last: 31, names: &[] },
    Field { first: 1, last: 12, names: &MONTHS },
    Field { first: 0, last: 7, names: &WEEKDAYS },
];

pub struct Field {
    first: u8,
    last: u8,
    /// The words for its numbers, from the first.
    names: &'static [&'static str],
}

/// One of the items that commas separate, such as `5`, `mon-fri` or `*/10`. It may end before it starts.
pub struct Range {
    pub low: u8,
    pub high: u8,
    pub step: u16,
}

impl Field {
    /// `subject` is what the error calls the field.
    pub fn parse(&self, text: &str, subject: &str) -> Result<Vec<Range>> {
        let ranges: Option<_> = text.split(',').map(|item| self.range(item)).collect();
        ranges.ok_or_else(|| {
            let Self { first, last, .. } = self;
            error!("{subject} must be `*`, or numbers from {first} to {last} with commas, dashes and steps")
        })
    }

    fn range(&self, item: &str) -> Option<Range> {
        let (span, step) = match item.split_once('/') {
            Some((span, step)) => (span, Some(step.parse().ok().filter(|step| *step > 0)?)),
            None => (item, None),
        };
        let (low, mut high) = match span.split_once('-') {
            _ if span == "*" => (self.first, self.last),
            Some((low, high)) => (self.number(low)?, self.number(high)?),
            None if step.is_some() => (self.number(span)?, self.last),
            None => (self.number(span)?, self.number(span)?),
        };
        // A week may end on Sunday as well as start on it.
        if self.names == WEEKDAYS && high == 0 && low != 0 {
            high = self.last;
        }
        Some(Range { low, high, step: step.unwrap_or(1) })
    }

    /// As in cron, only the first three letters of a name count.
    fn number(&self, word: &str) -> Option<u8> {
        if word.chars().all(|letter| letter.is_ascii_alphabetic()) {
            let start = word.get(..3)?;
            return (self.first..)
                .zip(self.names)
                .find(|(_, name)| name.eq_ignore_ascii_case(start))
                .map(|found| found.0);
        }
        word.parse().ok().filter(|number| (self.first..=self.last).contains(number))
    }
}
