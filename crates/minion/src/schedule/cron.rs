//! Cron's five fields.

use jiff::Zoned;
use jiff::civil::Date;
use natron_api::cron::{FIELDS, Range};
use natron_data::{Result, bail, error};

const FIELD_NAMES: [&str; 5] = ["minute", "hour", "day", "month", "weekday"];

/// The 29th of February may be eight years away.
const HORIZON_DAYS: usize = 8 * 366;

pub(super) struct Cron {
    /// For each field, a bit for each number that it takes.
    sets: [u64; 5],
    /// When both the day and the weekday are restricted, either is enough.
    either_day: bool,
}

impl Cron {
    pub fn parse(line: &str) -> Result<Self> {
        let line = match line.trim() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            line => line,
        };
        let texts: [&str; 5] = line.split_whitespace().collect::<Vec<_>>().try_into().map_err(|_| {
            error!("`cron` must have five fields").hint("they are the minute, hour, day, month and weekday")
        })?;
        let mut sets = [0; 5];
        for (index, name) in FIELD_NAMES.iter().enumerate() {
            for Range { low, high, step } in FIELDS[index].parse(texts[index], &format!("the {name} in `cron`"))? {
                if low > high {
                    bail!("the {name} in `cron` has a range that ends before it starts");
                }
                for number in (low..=high).step_by(step.into()) {
                    sets[index] |= 1 << number;
                }
            }
        }
        // Sunday is both 0 and 7.
        sets[4] |= sets[4] >> 7;
        Ok(Self { sets, either_day: texts[2] != "*" && texts[4] != "*" })
    }

    fn has(&self, field: usize, number: i8) -> bool {
        self.sets[field] >> number & 1 == 1
    }

    fn runs_on(&self, date: Date) -> bool {
        let day = self.has(2, date.day());
        let weekday = self.has(4, date.weekday().to_sunday_zero_offset());
        self.has(3, date.month()) && if self.either_day { day || weekday } else { day && weekday }
    }

    /// A time that summer time skips comes just after the gap, and one that it repeats comes once.
    pub fn next(&self, after: &Zoned) -> Option<Zoned> {
        let dates = std::iter::successors(Some(after.date()), |date| date.tomorrow().ok()).take(HORIZON_DAYS);
        let hours = |date| (0..24).filter(|hour| self.has(1, *hour)).map(move |hour| (date, hour));
        let minutes = |(date, hour): (Date, i8)| {
            (0..60).filter(|minute| self.has(0, *minute)).map(move |minute| date.at(hour, minute, 0, 0))
        };
        let times = dates.filter(|date| self.runs_on(*date)).flat_map(hours).flat_map(minutes);
        times
            .filter(|time| *time > after.datetime())
            .filter_map(|time| time.to_zoned(after.time_zone().clone()).ok())
            .find(|time| time > after)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// A Thursday.
    fn now() -> Zoned {
        "2026-01-01T10:30:00+00:00[+00:00]".parse().unwrap()
    }

    #[test]
    fn finds_the_next_time() {
        for (line, next) in [
            ("*/15 * * * *", "2026-01-01T10:45"),
            ("30 10 * * *", "2026-01-02T10:30"),
            ("0 9 * * sat-sun", "2026-01-03T09:00"),
            ("0 0 * * 7", "2026-01-04T00:00"),
            ("0 0 20 * mon", "2026-01-05T00:00"),
            ("5/20 1,2 29 FEB *", "2028-02-29T01:05"),
            ("@monthly", "2026-02-01T00:00"),
        ] {
            assert_eq!(Cron::parse(line).unwrap().next(&now()).unwrap().strftime("%FT%R").to_string(), next, "{line}");
        }
        assert!(Cron::parse("0 0 31 2 *").unwrap().next(&now()).is_none());
        assert!(["* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *"].iter().all(|line| Cron::parse(line).is_err()));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn any_line_is_refused_or_gives_a_later_time(line in "((\\*|[0-9]{1,2})([-/,][0-9]{1,3})? ){5}") {
            prop_assert!(Cron::parse(&line).ok().and_then(|cron| cron.next(&now())).is_none_or(|next| next > now()));
        }
    }
}
