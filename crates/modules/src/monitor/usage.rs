//! The `ps.*` functions for the boot time and the disks.

use natron_api::function;
use natron_data::{Dict, Result, Value, dict};

use super::{mounts, number, percentage, space, strftime};
use crate::Ctx;

/// Returns when the machine booted, in seconds or in a `strftime` format.
#[function]
pub(super) fn boot_time(
    ctx: &Ctx,
    /// A `strftime` format.
    time_format: Option<String>,
) -> Result<Value> {
    let seconds = number(ctx.host().read_text("/proc/stat")?.lines().find_map(|line| line.strip_prefix("btime ")));
    let local =
        || jiff::Timestamp::from_second(seconds as i64).unwrap_or_default().to_zoned(jiff::tz::TimeZone::system());
    time_format.map_or(Ok(seconds.into()), |format| strftime(&local(), &format).map(Into::into))
}

/// Returns the use of the file system that holds a path, in bytes.
#[function]
pub(super) fn disk_usage(
    ctx: &Ctx,
    /// Any path on the file system.
    path: String,
) -> Result<Dict> {
    let [total, free, available] = space(ctx, &path)?;
    let used = total.saturating_sub(free);
    Ok(dict! { "total" => total, "used" => used, "free" => available, "percent" => percentage(used, used + available) })
}

/// Lists the mounts of real devices, or with `all` every mount.
#[function]
pub(super) fn disk_partitions(
    ctx: &Ctx,
    /// Include file systems that have no device, such as `proc`.
    #[default(false)]
    all: bool,
) -> Result<Vec<Dict>> {
    let chosen = mounts(ctx)?.into_iter().filter(|[device, ..]| all || device.starts_with('/'));
    Ok(chosen.map(|mount| ["device", "mountpoint", "fstype", "opts"].into_iter().zip(mount).collect()).collect())
}
