use std::path::{Path, PathBuf};

use natron_api::{Params, function};
use natron_data::{Dict, Result, Value, dict, error};
use natron_host::Command;
use natron_host::providers::mounts::{self as kernel, Mount, Request};

use super::fstab::{Edit, Entry, Fstab};
use super::{escaped, options};
use crate::Ctx;

/// These functions answer `True`, or the reason for a failure.
fn true_or_why(outcome: Result<()>) -> Value {
    outcome.map_or_else(|problem| problem.message().into(), |()| true.into())
}

/// Describes what is mounted, by directory.
#[function]
pub(super) fn active(
    ctx: &Ctx,
    /// Adds the kernel's ids, and the device's label and UUID.
    #[default(false)]
    extended: bool,
) -> Result<Dict> {
    let describe = |mount: Mount| {
        let fields = dict! { "device" => &mount.device, "alt_device" => &mount.device, "fstype" => &mount.fstype };
        if extended {
            let (major, minor) = mount.numbers.split_once(':').unwrap_or_default();
            let tag = |name| {
                mount
                    .device
                    .starts_with("/dev/")
                    .then(|| kernel::blkid(ctx.host(), &["-o", "value", "-s", name, &mount.device]).ok()?)
                    .flatten()
            };
            fields.update(&dict! {
                "mountid" => mount.id, "parentid" => mount.parent, "major" => major, "minor" => minor, "root" => mount.root,
                "opts" => mount.options, "superopts" => mount.super_options,
                "device_uuid" => tag("UUID").map(|uuid| uuid.to_lowercase()), "device_label" => tag("LABEL"),
            });
        } else {
            fields.insert("opts", mount.options.iter().chain(mount.super_options.iter().skip(1)).collect::<Vec<_>>());
        }
        (escaped(&mount.point), fields)
    };
    Ok(Mount::all(ctx.host())?.into_iter().map(describe).collect())
}

/// Tests whether something is mounted on a directory.
#[function]
pub(super) fn is_mounted(
    ctx: &Ctx,
    /// The mount point.
    name: String,
) -> Result<bool> {
    Ok(Mount::at(ctx.host(), &name)?.is_some())
}

fn holder(ctx: &Ctx, path: &Path) -> Result<Mount> {
    let path = ctx.host().real_path(path)?;
    let holders = Mount::all(ctx.host())?.into_iter().filter(|mount| path.starts_with(&mount.point));
    holders.max_by_key(|mount| mount.point.len()).ok_or_else(|| error!("no mount holds {}", path.display()))
}

/// Returns the mount point that a path is under.
#[function]
pub(super) fn get_mount_from_path(
    ctx: &Ctx,
    /// Any path.
    path: PathBuf,
) -> Result<String> {
    Ok(holder(ctx, &path)?.point)
}

/// Returns the device that a path is on.
#[function]
pub(super) fn get_device_from_path(
    ctx: &Ctx,
    /// Any path.
    path: PathBuf,
) -> Result<String> {
    Ok(holder(ctx, &path)?.device)
}

#[derive(Params)]
pub(super) struct Mounting {
    /// The directory.
    name: String,
    /// Left out, fstab says what to mount.
    device: Option<Value>,
    /// Makes the directory.
    #[default(false)]
    mkmnt: bool,
    /// The type of file system, such as `ext4`.
    #[default("")]
    fstype: String,
    /// The mount options, as a list or with commas between them.
    #[default("defaults")]
    opts: Vec<String>,
    /// The user who runs the command.
    user: Option<String>,
}

impl Mounting {
    fn run(self, ctx: &Ctx, again: bool) -> Value {
        let device = self.device.filter(Value::is_truthy).map(|device| device.to_string()).unwrap_or_default();
        let request = Request {
            point: self.name,
            device,
            fstype: self.fstype,
            options: options::split(&self.opts),
            user: self.user,
        };
        let made = if self.mkmnt { request.make_point(ctx.host()) } else { Ok(()) };
        true_or_why(made.and_then(|()| request.mount(ctx.host(), again)))
    }
}

/// Mounts a file system. Returns `True`, or why it could not.
#[function]
pub(super) fn mount(ctx: &Ctx, mounting: Mounting) -> Result<Value> {
    Ok(mounting.run(ctx, false))
}

/// Mounts a file system, or gives a mounted one new options. Returns `True`, or why it could not.
#[function]
pub(super) fn remount(ctx: &Ctx, mounting: Mounting) -> Result<Value> {
    let again = Mount::at(ctx.host(), &mounting.name)?.is_some();
    Ok(mounting.run(ctx, again))
}

/// Unmounts a directory. Returns `True`, or why it could not.
#[function(".. user")]
pub(super) fn umount(
    ctx: &Ctx,
    /// The mount point.
    name: String,
    /// Unmount this device, in place of the mount point.
    device: Option<String>,
    /// The user who runs the command.
    user: Option<String>,
    /// Detach it now, and clean up when it is no longer busy.
    #[default(false)]
    lazy: bool,
) -> Result<Value> {
    let mounted = Mount::at(ctx.host(), &name)?.ok_or_else(|| error!("{name} does not have anything mounted"));
    Ok(true_or_why(
        mounted.and_then(|_| kernel::unmount(ctx.host(), device.as_ref().unwrap_or(&name), user.as_deref(), lazy)),
    ))
}

/// Describes fstab's entries, by directory.
#[function]
pub(super) fn fstab(
    ctx: &Ctx,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
) -> Result<Dict> {
    Ok(Fstab::read(ctx.host(), &config)?.describe())
}

#[derive(Params)]
pub(super) struct Listing {
    /// The directory.
    name: String,
    /// A path, a share, or a tag such as `UUID=...`.
    device: String,
    /// The type of file system, such as `ext4`.
    fstype: String,
    /// The mount options, as a list or with commas between them.
    #[default("defaults")]
    opts: Vec<String>,
    /// The fifth field in fstab, which says whether `dump` backs it up.
    #[default(0)]
    dump: u32,
    /// The sixth field in fstab: the order in which `fsck` checks it at boot, or 0 for never.
    #[default(0)]
    pass_num: u32,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
    /// Only says what it would do.
    #[default(false)]
    test: bool,
    /// The fields that tell its line in fstab, as for `mount.mounted`.
    #[default("auto")]
    match_on: Vec<String>,
    /// Leave an entry that differs as it is.
    #[default(false)]
    not_change: bool,
}

/// Adds or updates an entry of fstab. Returns `new`, `change` or `present`.
#[function]
pub(super) fn set_fstab(ctx: &Ctx, listing: Listing) -> Result<&'static str> {
    let Listing { name, device, fstype, opts, dump, pass_num, config, test, match_on, not_change } = listing;
    let mut fstab = Fstab::read(ctx.host(), &config)?;
    let Some(edit) =
        fstab.set(&Entry::new(&device, &name, &fstype, &opts, [dump, pass_num])?, &match_on, not_change)?
    else {
        return Ok("present");
    };
    if !test {
        fstab.save(ctx.host())?;
    }
    Ok(if edit == Edit::New { "new" } else { "change" })
}

/// Removes an entry of fstab.
#[function]
pub(super) fn rm_fstab(
    ctx: &Ctx,
    /// The mount point.
    name: String,
    /// Remove the entry only if it is for this device.
    device: Option<String>,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
) -> Result<bool> {
    let mut fstab = Fstab::read(ctx.host(), &config)?;
    Ok(!fstab.remove(&name, device.as_deref()) || fstab.save(ctx.host()).map(|()| true)?)
}

/// Describes what is swapped to.
#[function]
pub(super) fn swaps(ctx: &Ctx) -> Result<Dict> {
    kernel::swaps(ctx.host())
}

/// Starts swapping to a device. Returns its `stats`, and whether it is `new`.
#[function]
pub(super) fn swapon(
    ctx: &Ctx,
    /// The device or file, or a tag such as `UUID=...`.
    name: String,
    /// Devices with a higher priority are used first.
    priority: Option<i64>,
) -> Result<Dict> {
    let host = ctx.host();
    let device = kernel::swap_name(ctx.host(), &name)?;
    let is_new = !kernel::swaps(host)?.contains(device.as_str());
    if is_new {
        kernel::swap_on(host, &device, priority)?;
    }
    Ok(dict! { "stats" => kernel::swaps(host)?.get(device.as_str()), "new" => is_new })
}

/// Stops swapping to a device. Returns None if it was not in use.
#[function]
pub(super) fn swapoff(
    ctx: &Ctx,
    /// The device or file, or a tag such as `UUID=...`.
    name: String,
) -> Result<Option<bool>> {
    let host = ctx.host();
    let device = kernel::swap_name(ctx.host(), &name)?;
    let in_use = kernel::swaps(host)?.contains(device.as_str());
    in_use.then(|| Ok(host.run(&Command::new("swapoff").arg(&device))?.success())).transpose()
}
