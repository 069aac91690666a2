//! What LVM has, with what the earlier states of a preview would have made of it.

use natron_data::{Result, Value, list};
use natron_host::Command;
use natron_modules::Ctx;

use crate::program::answer;

/// By the device's real path: its group, empty text for no group, or None for no volume.
const PHYSICAL: &str = "lvm physical volume";
/// By name: whether it is there.
const GROUPS: &str = "lvm volume group";
/// By `GROUP/NAME`: its size and its extents' size, 0 where they are not known, or None for no volume.
const LOGICAL: &str = "lvm logical volume";

/// A logical volume. Its sizes are in bytes, and 0 where a preview cannot know them.
#[derive(Clone, Copy, Default)]
pub(super) struct Volume {
    pub size: u64,
    pub extent: u64,
    pub stripes: u64,
}

/// One row for each of a kind of object, with `|` between its fields.
fn report(ctx: &Ctx, program: &str, fields: &str) -> Result<String> {
    answer(ctx, &Command::new(program).args(["--noheadings", "--separator=|", "--units=b", "--nosuffix", "-o", fields]))
}

fn real_path(ctx: &Ctx, device: &str) -> Result<String> {
    Ok(ctx.host().real_path(device)?.to_string_lossy().into_owned())
}

/// The group of a physical volume, which is empty if it is in none. `None` for a device that is no physical volume.
pub(super) fn group_of(ctx: &Ctx, device: &str) -> Result<Option<String>> {
    let path = real_path(ctx, device)?;
    let mut group = None;
    if let Some(foreseen) = ctx.host().foreseen(PHYSICAL).get(&path) {
        group = foreseen.as_str().map(str::to_owned);
    } else {
        let rows = report(ctx, "pvs", "pv_name,vg_name")?;
        let rows: Vec<_> = rows.lines().filter_map(|row| row.trim().rsplit_once('|')).collect();
        let by_link = || rows.iter().find(|(name, _)| real_path(ctx, name).is_ok_and(|own| own == path));
        if let Some((_, own)) = rows.iter().find(|(name, _)| *name == path).or_else(by_link) {
            group = Some((*own).to_owned());
        }
    }
    Ok(group.map(|group| if would_be_gone(ctx, &group) { String::new() } else { group }))
}

fn would_be_gone(ctx: &Ctx, group: &str) -> bool {
    ctx.host().foreseen(GROUPS).get(group).is_some_and(|is_there| !is_there.is_truthy())
}

pub(super) fn has_group(ctx: &Ctx, name: &str) -> Result<bool> {
    match ctx.host().foreseen(GROUPS).get(name) {
        Some(is_there) => Ok(is_there.is_truthy()),
        None => Ok(report(ctx, "vgs", "vg_name")?.lines().any(|row| row.trim() == name)),
    }
}

pub(super) fn volume(ctx: &Ctx, group: &str, name: &str) -> Result<Option<Volume>> {
    if let Some(foreseen) = ctx.host().foreseen(LOGICAL).get(&format!("{group}/{name}")) {
        let number = |value: &Value| value.as_int().unwrap_or_default().unsigned_abs();
        return Ok(foreseen.to_vec().map(|sizes| Volume {
            size: number(&sizes[0]),
            extent: number(&sizes[1]),
            stripes: 1,
        }));
    }
    // A group that this preview has made or removed has none of the volumes that are there now.
    if ctx.host().foreseen(GROUPS).contains_key(group) {
        return Ok(None);
    }
    let start = format!("{group}|{name}|");
    let rows = report(ctx, "lvs", "vg_name,lv_name,lv_size,vg_extent_size,stripes")?;
    // There is a row for each segment, and a volume grows as its last one is laid out.
    Ok(rows.lines().rev().find_map(|row| row.trim().strip_prefix(&start)).map(|fields| {
        let mut numbers = fields.split('|').map(|number| number.parse().unwrap_or_default());
        let mut next = || numbers.next().unwrap_or_default();
        Volume { size: next(), extent: next(), stripes: next() }
    }))
}

pub(super) fn foresee_physical(ctx: &Ctx, device: &str, group: Option<&str>) -> Result<()> {
    ctx.host().foresee(PHYSICAL, &real_path(ctx, device)?, group.into());
    natron_host::providers::block::foresee_content(ctx.host(), device, group.map_or("", |_| "LVM2_member"))
}

pub(super) fn foresee_group(ctx: &Ctx, name: &str, is_there: bool) {
    ctx.host().foresee(GROUPS, name, is_there.into());
}

pub(super) fn foresee_volume(ctx: &Ctx, group: &str, name: &str, volume: Option<Volume>) {
    let sizes = volume.map(|volume| list![volume.size, volume.extent]);
    ctx.host().foresee(LOGICAL, &format!("{group}/{name}"), sizes.into());
}
