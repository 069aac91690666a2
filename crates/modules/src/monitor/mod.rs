//! What people ask of a machine by hand: its load, its disks and its processes.

mod activity;
pub(crate) mod disk;
mod limits;
mod processes;
pub(crate) mod ps;
pub(crate) mod status;
pub(crate) mod system;
mod usage;

use natron_data::{Result, error};
use natron_host::Command;

use crate::Ctx;

/// What a program that only looks has to say.
fn ask(ctx: &Ctx, program: &str, args: &[&str]) -> Result<String> {
    Ok(ctx.host().probe(&Command::new(program).args(args))?.check()?.stdout_text().into_owned())
}

/// The `name: value` lines of a file in `/proc`.
fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name.trim(), value.trim()))
}

fn number(word: Option<&str>) -> u64 {
    word.and_then(|word| word.parse().ok()).unwrap_or(0)
}

fn strftime(time: &jiff::Zoned, format: &str) -> Result<String> {
    jiff::fmt::strtime::format(format, time).map_err(|problem| error!("Invalid format string: {problem}"))
}

/// The size of a file system, what is free of it, and what of that anyone may use, in bytes.
fn space(ctx: &Ctx, path: &str) -> Result<[u64; 3]> {
    let usage = ctx.host().file_system_usage(path)?;
    Ok([usage.blocks, usage.blocks_free, usage.blocks_available].map(|blocks| blocks * usage.fragment_size))
}

/// The device, place, type and options of each mount.
fn mounts(ctx: &Ctx) -> Result<Vec<[String; 4]>> {
    let entry =
        |line: &str| line.split(' ').take(4).map(|word| word.replace("\\040", " ")).collect::<Vec<_>>().try_into().ok();
    Ok(ctx.host().read_text("/proc/mounts")?.lines().filter_map(entry).collect())
}

fn percentage(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 * 1000.0 / whole as f64).round() / 10.0 }
}

fn seconds(count: f64) -> Result<std::time::Duration> {
    std::time::Duration::try_from_secs_f64(count).map_err(|_| error!("that is no length of time"))
}
