//! Formatting dates.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use natron_data::{Result, Value, error};
use natron_jinja::{Args, Vm, python};

use super::Table;

pub(super) const FILTERS: Table = &[("strftime", strftime), ("date_format", strftime)];

fn strftime(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [format] = args.bind(["format"])?;
    let format = format.text_or("%Y-%m-%d")?;
    natron_jinja::defined(&value)?;
    let time = read(&value).ok_or_else(|| {
        error!("the value cannot be read as a date")
            .hint("give None, seconds since 1970, or text such as '2002-12-25 10:30'")
    })?;
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    let text = BrokenDownTime::from(time).to_string_with_config(&config, as_python_reads(&format, time));
    text.map(Value::from).map_err(|problem| error!("{problem}"))
}

/// Python's dates here have no time zone, and it writes microseconds in full.
fn as_python_reads(format: &str, time: DateTime) -> String {
    let seconds = TimeZone::system().to_timestamp(time).map_or(0, |instant| instant.as_second()).to_string();
    let pieces = format
        .split("%%")
        .map(|piece| piece.replace("%f", "%6f").replace("%z", "").replace("%Z", "").replace("%s", &seconds));
    pieces.collect::<Vec<_>>().join("%%")
}

fn read(value: &Value) -> Option<DateTime> {
    if value.is_none() {
        return Some(TimeZone::system().to_datetime(Timestamp::now()));
    }
    value.as_str().and_then(|text| written(text.trim()).or_else(|| relative(text))).or_else(|| {
        let microseconds = Some(python::to_float(value).ok()? * 1e6).filter(|number| number.is_finite())?;
        Some(TimeZone::system().to_datetime(Timestamp::from_microsecond(microseconds.round() as i64).ok()?))
    })
}

/// A day, and perhaps a time. As in Salt, an offset after it is not applied.
fn written(text: &str) -> Option<DateTime> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Date::strptime("%Y%m%d", text).ok().filter(|_| text.len() == 8).map(DateTime::from);
    }
    let (date, rest) = natron_api::dates::split_date(text)?;
    let clock = rest.trim_start_matches([' ', 'T']).split(['+', '-', 'Z', ' ']).next().unwrap_or_default();
    Some(date.to_datetime(if clock.is_empty() { Time::midnight() } else { clock.parse().ok()? }))
}

/// `now`, `yesterday`, `+2 days` or `1 week ago`, in UTC as Salt has them.
fn relative(text: &str) -> Option<DateTime> {
    let now = TimeZone::UTC.to_datetime(Timestamp::from_second(Timestamp::now().as_second()).ok()?);
    match &*text.trim().to_lowercase() {
        "now" => Some(now),
        "today" | "midnight" => Some(now.start_of_day()),
        "yesterday" => now.start_of_day().yesterday().ok(),
        "tomorrow" => now.start_of_day().tomorrow().ok(),
        offset => now.checked_add(offset.strip_prefix("now").unwrap_or(offset).trim().parse::<Span>().ok()?).ok(),
    }
}
