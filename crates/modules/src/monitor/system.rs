//! `system.*`: the clock, the machine's name, and switching it off.

use natron_api::function;
use natron_data::{Result, Value, error};
use natron_host::Command;

use super::strftime;
use crate::machine::check_word;
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "system",
    doc: "Read and set the clock, and restart or stop the machine.",
    functions: &[
        GET_COMPUTER_DESC,
        GET_COMPUTER_NAME,
        GET_SYSTEM_DATE,
        GET_SYSTEM_DATE_TIME,
        GET_SYSTEM_TIME,
        HALT,
        HAS_SETTABLE_HWCLOCK,
        INIT,
        POWEROFF,
        REBOOT,
        SET_COMPUTER_DESC,
        SET_COMPUTER_NAME,
        SET_SYSTEM_DATE,
        SET_SYSTEM_DATE_TIME,
        SET_SYSTEM_TIME,
        SHUTDOWN,
    ],
    states: &[],
};

fn run(ctx: &Ctx, command: &Command) -> Result<String> {
    Ok(ctx.host().run(&command.clone().merge_stderr(true))?.check()?.stdout_text().trim().to_owned())
}

fn shut_down(ctx: &Ctx, flag: &str, at_time: Option<String>) -> Result<String> {
    let at_time = at_time.filter(|time| !time.is_empty() && time != "0").unwrap_or_else(|| "now".to_owned());
    check_word("the time", &at_time)?;
    run(ctx, &Command::new("shutdown").args([flag, &at_time]))
}

/// Restarts the machine, now or after some minutes.
#[function]
fn reboot(
    ctx: &Ctx,
    /// The minutes to wait.
    at_time: Option<String>,
) -> Result<String> {
    shut_down(ctx, "-r", at_time)
}

/// Shuts the machine down, now or after some minutes.
#[function]
fn shutdown(
    ctx: &Ctx,
    /// The minutes to wait.
    at_time: Option<String>,
) -> Result<String> {
    shut_down(ctx, "-h", at_time)
}

/// Halts the machine.
#[function]
fn halt(ctx: &Ctx) -> Result<String> {
    run(ctx, &Command::new("halt"))
}

/// Switches the machine off.
#[function]
fn poweroff(ctx: &Ctx) -> Result<String> {
    run(ctx, &Command::new("poweroff"))
}

/// Returns the host name.
#[function]
fn get_computer_name(ctx: &Ctx) -> Result<Value> {
    Ok(ctx.host().hostname().into())
}

/// `offset` is hours and minutes from UTC, as in `-0500`.
fn now(offset: Option<i32>) -> Result<jiff::Zoned> {
    let fixed = |offset: i32| jiff::tz::Offset::from_seconds((offset / 100 * 60 + offset % 100).checked_mul(60)?).ok();
    let zone = match offset {
        Some(offset) => {
            jiff::tz::TimeZone::fixed(fixed(offset).ok_or_else(|| error!("`utc_offset` is written as +0530"))?)
        }
        None => jiff::tz::TimeZone::system(),
    };
    Ok(jiff::Timestamp::now().to_zoned(zone))
}

fn clock(offset: Option<i32>, format: &str) -> Result<String> {
    strftime(&now(offset)?, format)
}

/// Returns the time, here or at an offset such as `'-0500'`.
#[function]
fn get_system_time(
    _: &Ctx,
    /// Hours and minutes from UTC, such as `'-0500'`. By default it is the machine's time zone.
    utc_offset: Option<i32>,
) -> Result<String> {
    clock(utc_offset, "%I:%M:%S %p")
}

/// Returns the date.
#[function]
fn get_system_date(
    _: &Ctx,
    /// Hours and minutes from UTC, such as `'-0500'`. By default it is the machine's time zone.
    utc_offset: Option<i32>,
) -> Result<String> {
    clock(utc_offset, "%a %m/%d/%Y")
}

/// Returns the date and the time.
#[function]
fn get_system_date_time(
    _: &Ctx,
    /// Hours and minutes from UTC, such as `'-0500'`. By default it is the machine's time zone.
    utc_offset: Option<i32>,
) -> Result<String> {
    clock(utc_offset, "%Y-%m-%d %H:%M:%S")
}

fn set_clock(ctx: &Ctx, time: std::result::Result<jiff::Zoned, jiff::Error>) -> Result<bool> {
    let time = time.map_err(|problem| error!("that is no time: {problem}"))?;
    run(ctx, &Command::new("date").arg(format!("--set=@{}", time.timestamp().as_second())))?;
    if has_settable_hwclock(ctx)? {
        run(ctx, &Command::new("hwclock").arg("--systohc"))?;
    }
    Ok(true)
}

/// The fields of a date or a time, in the first of some forms that fits.
fn parsed(text: &str, formats: &[&str]) -> Result<jiff::fmt::strtime::BrokenDownTime> {
    let found = formats.iter().find_map(|format| jiff::fmt::strtime::parse(format, text).ok());
    found.ok_or_else(|| error!("`{text}` is not in a known form").hint(format!("use one of {}", formats.join(", "))))
}

#[derive(natron_api::Params)]
struct Moment {
    /// The year.
    years: Option<i32>,
    /// The month, from 1.
    months: Option<i32>,
    /// The day, from 1.
    days: Option<i32>,
    /// The hour, from 0 to 23.
    hours: Option<i32>,
    /// The minute.
    minutes: Option<i32>,
    /// The second.
    seconds: Option<i32>,
}

/// Sets the clock. What is not given stays.
#[function]
fn set_system_date_time(
    ctx: &Ctx,
    to: Moment,
    /// Hours and minutes from UTC, such as `'-0500'`. By default it is the machine's time zone.
    utc_offset: Option<i32>,
) -> Result<bool> {
    let now = now(utc_offset)?;
    let small = |given: Option<i32>, own: i8| given.map_or(own, |given| given.try_into().unwrap_or(i8::MAX));
    let year = to.years.map_or(now.year(), |year| year.try_into().unwrap_or(i16::MAX));
    let day = now.with().year(year).month(small(to.months, now.month())).day(small(to.days, now.day()));
    let time = day.hour(small(to.hours, now.hour())).minute(small(to.minutes, now.minute()));
    set_clock(ctx, time.second(small(to.seconds, now.second())).build())
}

/// Sets the time of day.
#[function]
fn set_system_time(
    ctx: &Ctx,
    /// Such as `'11:20'` or `'3:04:05 PM'`.
    newtime: String,
    /// Hours and minutes from UTC, such as `'-0500'`. By default it is the machine's time zone.
    utc_offset: Option<i32>,
) -> Result<bool> {
    let (now, time) = (now(utc_offset)?, parsed(&newtime, &["%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"])?);
    set_clock(ctx, time.to_time().and_then(|time| now.with().time(time).build()))
}

/// Sets the date.
#[function]
fn set_system_date(
    ctx: &Ctx,
    /// Such as `'2024-03-28'` or `'03/28/2024'`.
    newdate: String,
    /// Hours and minutes from UTC, such as `'-0500'`. By default it is the machine's time zone.
    utc_offset: Option<i32>,
) -> Result<bool> {
    let formats = ["%m-%d-%y", "%m/%d/%y", "%m-%d-%Y", "%m/%d/%Y", "%Y-%m-%d", "%Y/%m/%d"];
    let (now, date) = (now(utc_offset)?, parsed(&newdate, &formats)?);
    set_clock(ctx, date.to_date().and_then(|date| now.with().date(date).build()))
}

/// Whether the machine has a hardware clock that can be set.
#[function]
fn has_settable_hwclock(ctx: &Ctx) -> Result<bool> {
    let trial = Command::new("hwclock").args(["--test", "--systohc"]);
    Ok(ctx.host().which("hwclock").is_some() && ctx.host().probe(&trial)?.success())
}

/// Changes the run level.
#[function]
fn init(
    ctx: &Ctx,
    /// The level.
    runlevel: String,
) -> Result<String> {
    check_word("the run level", &runlevel)?;
    run(ctx, &Command::new("init").arg(runlevel))
}

const MACHINE_INFO: &str = "/etc/machine-info";
const PRETTY: &str = "PRETTY_HOSTNAME=";

/// Returns the machine's name for people, or False.
#[function]
fn get_computer_desc(ctx: &Ctx) -> Result<Value> {
    let text = ctx.host().read_text_if_exists(MACHINE_INFO)?.unwrap_or_default();
    let written = text.lines().rev().find_map(|line| line.trim_start().strip_prefix(PRETTY));
    Ok(written.map(crate::words::split).transpose()?.map_or(false.into(), |words| words.join(" ").into()))
}

/// Sets the machine's name for people.
#[function]
fn set_computer_desc(
    ctx: &Ctx,
    /// The name.
    desc: String,
) -> Result<bool> {
    if desc.contains(char::is_control) {
        natron_data::bail!("the description must be one line of text");
    }
    let text = ctx.host().read_text_if_exists(MACHINE_INFO)?.unwrap_or_default();
    let others = text.lines().filter(|line| !line.trim_start().starts_with(PRETTY)).map(|line| format!("{line}\n"));
    let escaped = desc.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace('`', "\\`");
    ctx.host().write(MACHINE_INFO, &format!("{}{PRETTY}\"{escaped}\"\n", others.collect::<String>())).map(|()| true)
}

/// Sets the host name, as `network.mod_hostname` does.
#[function]
fn set_computer_name(
    ctx: &Ctx,
    /// The name.
    hostname: String,
) -> Result<Value> {
    ctx.call("network.mod_hostname", natron_api::Args::of([hostname]))
}
