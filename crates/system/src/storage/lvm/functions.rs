//! `lvm.*`.

use natron_api::{Extra, Ignored, function};
use natron_data::{Dict, Result, bad_argument, bail, dict};
use natron_host::Command;
use natron_modules::{Ctx, Items};

use super::commands::{self, Amount, Layout, display, options, run};
use super::inventory::group_of;
use crate::program::look;

/// Returns the version of LVM.
#[function]
pub(super) fn version(ctx: &Ctx) -> Result<Option<natron_data::Value>> {
    Ok(fullversion(ctx)?.get("LVM version"))
}

/// Returns the versions of LVM, its library and the kernel's driver.
#[function]
#[returns(Dict)]
pub(super) fn fullversion(ctx: &Ctx) -> Result<Dict> {
    let said = look(ctx, &Command::new("lvm").arg("version"))?;
    Ok(said.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name.trim(), value.trim())).collect())
}

/// Returns the details of the physical volumes, by device.
#[function]
#[returns(Dict)]
pub(super) fn pvdisplay(
    ctx: &Ctx,
    /// Only this device.
    #[default("")]
    pvname: String,
    /// Name each device by the path that its links lead to.
    #[default(false)]
    real: bool,
    /// A name that is not found is never logged.
    _quiet: Ignored,
) -> Result<Dict> {
    let volumes = display(ctx, "pvdisplay", &pvname)?;
    if !real {
        return Ok(volumes);
    }
    let by_path = Dict::new();
    for (device, details) in volumes.items() {
        let path = ctx.host().real_path(&*device.to_str())?.to_string_lossy().into_owned();
        details.as_dict().inspect(|details| details.insert("Real Physical Volume Device", &path));
        by_path.insert(path, details);
    }
    Ok(by_path)
}

/// Returns the details of the volume groups, by name.
#[function]
#[returns(Dict)]
pub(super) fn vgdisplay(
    ctx: &Ctx,
    /// Only this group.
    #[default("")]
    vgname: String,
    /// A name that is not found is never logged.
    _quiet: Ignored,
) -> Result<Dict> {
    display(ctx, "vgdisplay", &vgname)
}

/// Returns the details of the logical volumes, by path.
#[function]
#[returns(Dict)]
pub(super) fn lvdisplay(
    ctx: &Ctx,
    /// Only this volume, as `/dev/GROUP/NAME`, or those of this group.
    #[default("")]
    lvname: String,
    /// A name that is not found is never logged.
    _quiet: Ignored,
) -> Result<Dict> {
    display(ctx, "lvdisplay", &lvname)
}

/// Runs a command on those of the devices that are physical volumes, or for `pvcreate` on those that are not.
fn on_devices(
    ctx: &Ctx,
    program: &str,
    devices: Items,
    is_lenient: bool,
    force: bool,
    options: &[String],
) -> Result<bool> {
    if devices.0.is_empty() {
        return Err(bad_argument!("devices", "is missing"));
    }
    let mut due = Vec::new();
    for device in devices.0 {
        match (program == "pvcreate", group_of(ctx, &device)?.is_some()) {
            (true, false) | (false, true) => due.push(device),
            _ if is_lenient => {}
            (true, true) => bail!("Device \"{device}\" is already an LVM physical volume."),
            (false, false) => bail!("{device} is not a physical volume"),
        }
    }
    if !due.is_empty() {
        run(ctx, program, force, options, &due)?;
    }
    Ok(true)
}

/// Makes devices physical volumes.
#[function]
pub(super) fn pvcreate(
    ctx: &Ctx,
    /// The devices.
    devices: Items,
    /// Pass over those that already are.
    #[default(true)]
    override_: bool,
    /// Wipe what they hold.
    #[default(true)]
    force: bool,
    /// Options of `pvcreate`, such as `metadatasize` and `dataalignment`.
    kwargs: Extra,
) -> Result<bool> {
    on_devices(ctx, "pvcreate", devices, override_, force, &options(ctx, &kwargs.0, commands::PVCREATE_OPTIONS))
}

/// Takes LVM's label off devices.
#[function]
pub(super) fn pvremove(
    ctx: &Ctx,
    /// The devices.
    devices: Items,
    /// Pass over those that are not physical volumes.
    #[default(true)]
    override_: bool,
    /// Answer LVM's questions with yes.
    #[default(true)]
    force: bool,
) -> Result<bool> {
    on_devices(ctx, "pvremove", devices, override_, force, &[])
}

/// Gives physical volumes the size of their devices.
#[function]
pub(super) fn pvresize(
    ctx: &Ctx,
    /// The devices.
    devices: Items,
    /// Pass over those that are not physical volumes.
    #[default(true)]
    override_: bool,
    /// Answer LVM's questions with yes.
    #[default(true)]
    force: bool,
) -> Result<bool> {
    on_devices(ctx, "pvresize", devices, override_, force, &[])
}

/// Makes a volume group, and returns its details.
#[function]
pub(super) fn vgcreate(
    ctx: &Ctx,
    /// The group's name.
    vgname: String,
    /// Its devices.
    devices: Items,
    /// Wipe what the devices hold.
    #[default(false)]
    force: bool,
    /// Options of `vgcreate`, such as `physicalextentsize`.
    kwargs: Extra,
) -> Result<Dict> {
    commands::create_group(ctx, &vgname, &devices.0, force, &options(ctx, &kwargs.0, commands::VGCREATE_OPTIONS))
}

/// Adds devices to a volume group.
#[function]
pub(super) fn vgextend(
    ctx: &Ctx,
    /// The group's name.
    vgname: String,
    /// The devices.
    devices: Items,
    /// Wipe what they hold.
    #[default(false)]
    force: bool,
) -> Result<Dict> {
    run(ctx, "vgextend", force, &[], &[vec![vgname.clone()], devices.0].concat())?;
    Ok(dict! { "Output from vgextend" => format!("Volume group \"{vgname}\" successfully extended") })
}

/// Removes a volume group.
#[function]
pub(super) fn vgremove(
    ctx: &Ctx,
    /// The group's name.
    vgname: String,
    /// Remove its logical volumes too.
    #[default(true)]
    force: bool,
) -> Result<String> {
    commands::remove_group(ctx, &vgname, force)
}

/// Makes a logical volume, and returns its details.
#[function]
pub(super) fn lvcreate(
    ctx: &Ctx,
    /// The volume's name.
    lvname: String,
    /// Its group.
    vgname: String,
    amount: Amount,
    /// Make it a snapshot of this volume.
    snapshot: Option<String>,
    layout: Layout,
    /// Options of `lvcreate`, such as `stripes`, `mirrors` and `type`.
    kwargs: Extra,
) -> Result<Dict> {
    let mut options = options(ctx, &kwargs.0, commands::LVCREATE_OPTIONS);
    options.extend(snapshot.as_ref().map(|_| "--snapshot".to_owned()));
    let place = snapshot.map_or_else(|| vgname.clone(), |origin| format!("{vgname}/{origin}"));
    layout.create(ctx, &lvname, &place, &amount, &options)
}

/// Removes a logical volume.
#[function]
pub(super) fn lvremove(
    ctx: &Ctx,
    /// The volume's name.
    lvname: String,
    /// Its group.
    vgname: String,
    /// Remove it even if it is active.
    #[default(true)]
    force: bool,
) -> Result<String> {
    commands::remove_volume(ctx, &vgname, &lvname, force)
}

/// Changes the size of a logical volume. A size with a sign, such as `+1G`, is a difference.
#[function("size lvpath extents force resizefs")]
pub(super) fn lvresize(
    ctx: &Ctx,
    amount: Amount,
    /// The volume, as `/dev/GROUP/NAME`.
    lvpath: String,
    /// Allow it to shrink.
    #[default(false)]
    force: bool,
    /// Resize its file system too.
    #[default(false)]
    resizefs: bool,
) -> Result<Dict> {
    amount.resize(ctx, "lvresize", &lvpath, force, resizefs)
}

/// Grows a logical volume. A size with a sign, such as `+1G`, is a difference.
#[function("size lvpath extents force resizefs")]
pub(super) fn lvextend(
    ctx: &Ctx,
    amount: Amount,
    /// The volume, as `/dev/GROUP/NAME`.
    lvpath: String,
    /// Answer LVM's questions with yes.
    #[default(false)]
    force: bool,
    /// Grow its file system too.
    #[default(false)]
    resizefs: bool,
) -> Result<Dict> {
    amount.resize(ctx, "lvextend", &lvpath, force, resizefs)
}
