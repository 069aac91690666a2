//! Dates as people write them, in templates and in schedules.

use jiff::civil::Date;
use jiff::fmt::strtime::BrokenDownTime;

const LAYOUTS: [&str; 8] =
    ["%Y-%m-%d", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y"];

/// The date that a string starts with, and the rest of the string.
pub fn split_date(text: &str) -> Option<(Date, &str)> {
    LAYOUTS.iter().find_map(|layout| {
        let (parsed, length) = BrokenDownTime::parse_prefix(layout, text).ok()?;
        Some((parsed.to_date().ok()?, text.get(length..)?))
    })
}

/// How the `schedule` functions write a local time, unless they are given another format.
pub const ISO_TIME: &str = "%Y-%m-%dT%H:%M:%S";

/// The keys of a scheduled job that name single turns, and leave its beat as it is.
pub const EXPLICIT_TURNS: [&str; 2] = ["skip_explicit", "run_explicit"];
