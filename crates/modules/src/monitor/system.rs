//! `system.*`: the clock, the machine's name, and switching it off.

use natron_api::function;
use natron_data::{Result, Value, error};
use natron_host::Command;

use super::strftime;
use crate::machine::check_word;
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "system",
    doc: "Read the clock, and restart or stop the machine.",
    functions: &[
        GET_COMPUTER_NAME,
        GET_SYSTEM_DATE,
        GET_SYSTEM_DATE_TIME,
        GET_SYSTEM_TIME,
        HALT,
        POWEROFF,
        REBOOT,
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
fn clock(offset: Option<i32>, format: &str) -> Result<String> {
    let fixed = |offset: i32| jiff::tz::Offset::from_seconds((offset / 100 * 60 + offset % 100).checked_mul(60)?).ok();
    let zone = match offset {
        Some(offset) => {
            jiff::tz::TimeZone::fixed(fixed(offset).ok_or_else(|| error!("`utc_offset` is written as +0530"))?)
        }
        None => jiff::tz::TimeZone::system(),
    };
    strftime(&jiff::Timestamp::now().to_zoned(zone), format)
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
