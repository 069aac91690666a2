//! The machine's time zone, and whether its hardware clock keeps UTC.

use std::path::{Component, Path, PathBuf};

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, error};
use natron_host::{Command, Host};

use super::{edit, is_debian, read, runs_systemd, with_line};
use crate::{Ctx, Module, failed_with, state};

pub(crate) const MODULE: Module = Module {
    name: "timezone",
    doc: "Read and set the time zone.",
    functions: &[GET_HWCLOCK, GET_OFFSET, GET_ZONE, GET_ZONECODE, SET_HWCLOCK, SET_ZONE, ZONE_COMPARE],
    states: &[state::<System>("system")],
};

const LOCALTIME: &str = "/etc/localtime";
const CLOCK: &str = "/etc/sysconfig/clock";
/// Its third line says `UTC` or `LOCAL`.
const ADJTIME: &str = "/etc/adjtime";

fn zone_file(host: &Host, zone: &str) -> Result<PathBuf> {
    let path = Path::new("/usr/share/zoneinfo").join(zone);
    let is_inside = Path::new(zone).components().all(|part| matches!(part, Component::Normal(_)));
    if is_inside && host.is_file(&path) {
        Ok(path)
    } else {
        Err(error!("Zone does not exist: {}", path.display()).with_kind(Kind::Missing))
    }
}

/// The zone that `/etc/localtime` links to, or else that Debian's file names.
fn current_zone(host: &Host) -> Result<Option<String>> {
    let linked =
        host.read_link(LOCALTIME).ok().and_then(|target| Some(target.to_str()?.split_once("zoneinfo/")?.1.to_owned()));
    let named = host.read_text_if_exists("/etc/timezone")?.map(|text| text.trim().to_owned());
    Ok(linked.or(named).or_else(|| (!host.exists(LOCALTIME)).then(|| "UTC".to_owned())))
}

fn is_current(host: &Host, zone: &str) -> Result<bool> {
    match current_zone(host)? {
        Some(current) => Ok(current == zone),
        None => Ok(host.read(LOCALTIME)? == host.read(zone_file(host, zone)?)?),
    }
}

/// A `timedatectl` command, where there is a systemd to hear it.
fn timedatectl(host: &Host, args: [&str; 2]) -> Option<Command> {
    let program = host.which("timedatectl").filter(|_| runs_systemd(host))?;
    Some(Command::new(program).args(args))
}

fn change_zone(host: &Host, zone: &str) -> Result<()> {
    let file = zone_file(host, zone)?;
    // It only spreads the news: the files below are what counts.
    if let Some(command) = timedatectl(host, ["set-timezone", zone])
        && let Err(error) = host.perform(&command)
    {
        tracing::debug!("systemd was not told of the new time zone: {error}");
    }
    host.symlink(file, LOCALTIME)?;
    if host.exists(CLOCK) {
        edit(host, CLOCK, |text| with_line(text, |line| line.starts_with("ZONE="), &format!("ZONE=\"{zone}\"\n")))?;
    }
    if is_debian(host) { host.write("/etc/timezone", &format!("{zone}\n")) } else { Ok(()) }
}

fn clock_is_local(host: &Host) -> Result<bool> {
    Ok(read(host, ADJTIME)?.lines().nth(2).map(str::trim) == Some("LOCAL"))
}

fn change_clock(host: &Host, local: bool) -> Result<()> {
    let write_adjtime = || {
        let old = read(host, ADJTIME)?;
        let mut lines = old.lines();
        let drift = lines.next().unwrap_or("0.0 0 0.0");
        let calibrated = lines.next().unwrap_or("0");
        host.write(ADJTIME, &format!("{drift}\n{calibrated}\n{}\n", if local { "LOCAL" } else { "UTC" }))
    };
    match timedatectl(host, ["set-local-rtc", &local.to_string()]) {
        Some(command) => host.perform_or_foresee(&command, write_adjtime),
        None => write_adjtime(),
    }
}

/// Returns the zone's name, such as `Asia/Shanghai`.
#[function]
fn get_zone(ctx: &Ctx) -> Result<String> {
    current_zone(ctx.host())?.ok_or_else(|| error!("Unable to get timezone: {LOCALTIME} is not a link to a zone"))
}

fn date(ctx: &Ctx, format: &str) -> Result<String> {
    Ok(ctx.host().probe(&Command::new("date").arg(format))?.check()?.stdout_text().trim().to_owned())
}

/// Returns the zone's abbreviation, such as `CST`.
#[function]
fn get_zonecode(ctx: &Ctx) -> Result<String> {
    date(ctx, "+%Z")
}

/// Returns the offset from UTC, such as `+0800`.
#[function]
fn get_offset(ctx: &Ctx) -> Result<String> {
    date(ctx, "+%z")
}

/// Tests whether this is the machine's zone.
#[function]
fn zone_compare(
    ctx: &Ctx,
    /// A zone such as `Europe/Berlin`.
    timezone: String,
) -> Result<bool> {
    is_current(ctx.host(), &timezone)
}

/// Sets the zone. Returns `True`, or a sentence if there is no such zone.
#[function]
fn set_zone(
    ctx: &Ctx,
    /// A zone such as `Europe/Berlin`.
    timezone: String,
) -> Result<Value> {
    match zone_file(ctx.host(), &timezone) {
        Ok(_) => change_zone(ctx.host(), &timezone).map(|()| true.into()),
        Err(problem) => Ok(failed_with(ctx, problem.message())),
    }
}

/// Returns what the hardware clock keeps: `UTC` or `localtime`.
#[function]
fn get_hwclock(ctx: &Ctx) -> Result<&'static str> {
    Ok(if clock_is_local(ctx.host())? { "localtime" } else { "UTC" })
}

/// Says what the hardware clock keeps: `UTC` or `localtime`.
#[function]
fn set_hwclock(
    ctx: &Ctx,
    /// `UTC` or `localtime`.
    clock: String,
) -> Result<bool> {
    if !clock.eq_ignore_ascii_case("utc") && clock != "localtime" {
        return Err(error!("the clock must be `UTC` or `localtime`").blaming("clock"));
    }
    change_clock(ctx.host(), clock == "localtime").map(|()| true)
}

/// Sets the machine's time zone.
#[derive(Params)]
#[manages(Setting)]
struct System {
    /// A zone such as `Europe/Berlin`.
    name: String,
    /// Has the hardware clock keep UTC. With false, it is left as it is.
    #[default(true)]
    utc: bool,
}

impl State<Ctx> for System {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let zone = self.name;
        let zone_is_due = !is_current(host, &zone)?;
        let clock_is_due = self.utc && clock_is_local(host)?;
        let (subject, object) = match (zone_is_due, clock_is_due) {
            (false, false) => return Ok(Outcome::unchanged(format!("Timezone {zone} already set")).into()),
            (false, true) => ("UTC".to_owned(), "UTC to True".to_owned()),
            (true, false) => (format!("Timezone {zone}"), format!("timezone {zone}")),
            (true, true) => (format!("Timezone {zone}, with UTC,"), format!("timezone {zone}, and UTC to True")),
        };
        let plan = Plan::new(format!("{subject} needs to be set"), Dict::new(), move || {
            let changes = Dict::new();
            if zone_is_due {
                change_zone(host, &zone)?;
                changes.insert("timezone", zone);
            }
            if clock_is_due {
                change_clock(host, false)?;
                changes.insert("utc", true);
            }
            Ok(Outcome::changed(format!("Set {object}"), changes))
        });
        Ok(plan.rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
