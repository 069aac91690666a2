//! The local time.

use std::sync::LazyLock;

use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

/// `TimeZone::system` lists every zone on the machine to learn this one's name, which takes milliseconds.
pub(crate) fn now() -> Zoned {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let own = std::fs::read("/etc/localtime").ok().filter(|_| std::env::var_os("TZ").is_none());
        own.and_then(|rules| TimeZone::tzif("Local", &rules).ok()).unwrap_or_else(TimeZone::system)
    });
    Timestamp::now().to_zoned(ZONE.clone())
}
