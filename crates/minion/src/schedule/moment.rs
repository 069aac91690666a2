//! A local time as a schedule writes it: `5:00pm`, `Monday 17:00`, `2026-12-31 23:59` or `12/31/2026 11:59pm`.

use jiff::civil::{Date, DateTime, Time};
use jiff::{ToSpan, Zoned};
use natron_api::cron::WEEKDAYS;
use natron_api::dates::split_date;
use natron_data::{Result, Value, error};

const SEPARATORS: [char; 2] = [' ', ','];

#[derive(Default)]
pub(super) struct Moment {
    date: Option<Date>,
    /// From Sunday as 0.
    weekday: Option<usize>,
    time: Time,
}

fn parse_time(word: &str) -> Option<Time> {
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(mark, hours)| Some((word.strip_suffix(mark)?, hours)));
    let parts = half.map_or(word, |(digits, _)| digits).split(':').map(|part| part.parse::<u8>().ok()?.try_into().ok());
    let (hour, minute, second): (i8, i8, i8) = match parts.collect::<Option<Vec<_>>>()?[..] {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour = half.map_or(Some(hour), |(_, hours)| (hour <= 12).then_some(hour % 12 + hours))?;
    Time::new(hour, minute, second, 0).ok()
}

impl Moment {
    pub fn parse(value: &Value) -> Result<Self> {
        let hint = "write it in quotes, as '5:00pm', 'Monday 17:00' or '2026-12-31 23:59'";
        // YAML reads 17:00 without quotes as a number.
        let text = Some(value).filter(|value| value.as_float().is_none()).map(|value| value.to_str().to_lowercase());
        text.and_then(|text| Self::read(&text))
            .ok_or_else(|| error!("`{value}` is not a time that Natron can read").hint(hint))
    }

    fn read(text: &str) -> Option<Self> {
        if let Ok(exact) = text.parse::<DateTime>() {
            return Some(exact.into()).filter(|_| !text.contains(['+', 'z']));
        }
        let text = text.replace(" am", "am").replace(" pm", "pm");
        let mut moment = Self::default();
        let mut rest = text.trim_start_matches(SEPARATORS);
        while !rest.is_empty() {
            if let Some((date, after)) = split_date(rest) {
                moment.date = Some(date);
                rest = after;
            } else {
                let (word, after) = rest.split_once(SEPARATORS).unwrap_or((rest, ""));
                let is_day = |day: &&str| word.starts_with(day) && (word.len() == 3 || word.ends_with("day"));
                match WEEKDAYS.iter().position(is_day) {
                    Some(day) => moment.weekday = Some(day),
                    None => moment.time = parse_time(word)?,
                }
                rest = after;
            }
            rest = rest.trim_start_matches(SEPARATORS);
        }
        (!text.trim().is_empty()).then_some(moment)
    }

    pub fn parse_as(text: &str, format: &str) -> Result<Self> {
        DateTime::strptime(format, text).map(Self::from).map_err(|_| error!("`once` is not in the form of `once_fmt`"))
    }

    /// The moment as of a day: on its own date, or else on the first day from then that fits.
    fn as_of(&self, day: Date) -> DateTime {
        let ahead = self.weekday.map_or(0, |own| (own as i8 - day.weekday().to_sunday_zero_offset()).rem_euclid(7));
        self.date.unwrap_or_else(|| day.saturating_add(ahead.days())).to_datetime(self.time)
    }

    pub fn around(&self, now: &Zoned) -> DateTime {
        self.as_of(now.date())
    }

    pub fn next(&self, after: &Zoned) -> Option<Zoned> {
        let days = [after.date(), after.date().tomorrow().ok()?];
        days.into_iter()
            .filter_map(|day| self.as_of(day).to_zoned(after.time_zone().clone()).ok())
            .find(|time| time > after)
    }
}

impl From<DateTime> for Moment {
    fn from(exact: DateTime) -> Self {
        Self { date: Some(exact.date()), weekday: None, time: exact.time() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_recur_unless_they_have_a_date() {
        let thursday: Zoned = "2026-01-01T10:30:00+00:00[+00:00]".parse().unwrap();
        let next = |text: &str| {
            Moment::parse(&text.into()).unwrap().next(&thursday).map(|time| time.strftime("%F %R").to_string())
        };
        for (text, time) in [
            ("5:00pm", "2026-01-01 17:00"),
            ("12 AM", "2026-01-02 00:00"),
            ("Thursday 9:00", "2026-01-08 09:00"),
            ("Monday 5:00pm", "2026-01-05 17:00"),
            ("2026-03-01T08:00:00", "2026-03-01 08:00"),
            ("Dec 25, 2026 8 am", "2026-12-25 08:00"),
            ("12/31/2026 11:59pm", "2026-12-31 23:59"),
        ] {
            assert_eq!(next(text).as_deref(), Some(time), "{text}");
        }
        assert_eq!(next("2025-01-01 10:00"), None);
        assert!(["", "tea time", "25:00", "13pm", "五点"].iter().all(|text| Moment::parse(&(*text).into()).is_err()));
    }
}
