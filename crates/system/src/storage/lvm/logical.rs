//! The states of logical volumes.

use std::cmp::Ordering;

use natron_api::{Extra, Extras, Inspection, Outcome, Params, State};
use natron_data::{Dict, Kind, Result, bad_argument, bail, dict, error};
use natron_host::providers::block;
use natron_modules::{Ctx, plan_with, refuses_extras};

use super::commands::{self, Amount, Layout, group_in, options};
use super::inventory::{Volume, foresee_volume, has_group, volume};
use crate::program::settled;

/// A size as LVM reads it: each unit is a power of 1024, in either case.
fn bytes(size: &str) -> Option<u64> {
    let size = size.trim().to_lowercase();
    let (number, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(size.len()));
    let shift = match unit {
        "" => 20,
        "b" => 0,
        "s" => 9,
        _ => {
            let letter = unit.strip_suffix("ib").or_else(|| unit.strip_suffix('b')).unwrap_or(unit);
            10 + 10 * ["k", "m", "g", "t", "p", "e"].iter().position(|own| *own == letter)?
        }
    };
    let bytes = (number.parse::<f64>().ok()? * (1_u64 << shift) as f64).ceil();
    (bytes < i64::MAX as f64).then_some(bytes as u64)
}

/// How a volume compares with the size that is asked for. LVM rounds that up to a whole extent on each stripe.
fn compare(volume: Volume, wanted: u64) -> Ordering {
    match volume.size.checked_sub(wanted) {
        None => Ordering::Less,
        Some(excess) if excess < volume.extent.saturating_mul(volume.stripes.max(1)).max(1) => Ordering::Equal,
        Some(_) => Ordering::Greater,
    }
}

/// Makes a logical volume, or changes its size. It shrinks one only with `force`.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Present {
    /// The volume's name. With `snapshot`, it is that of the volume to take the snapshot of.
    name: String,
    /// Its group.
    vgname: String,
    amount: Amount,
    /// The name of a snapshot to make.
    snapshot: Option<String>,
    layout: Layout,
    /// Resize its file system with it.
    #[default(false)]
    resizefs: bool,
    /// Options of `lvcreate`, such as `stripes`, `mirrors` and `type`. They apply only when the volume is made.
    kwargs: Extra,
}

impl Present {
    fn snapshot(&self) -> Option<&str> {
        self.snapshot.as_deref().filter(|name| !["", "False"].contains(name))
    }

    /// The group and the name of the volume that it manages.
    fn target(&self) -> (&str, &str) {
        (group_in(&self.vgname), self.snapshot().unwrap_or(&self.name))
    }

    /// In bytes. A share, such as `100%FREE`, has a meaning only when the volume is made.
    fn wanted_size(&self, extent: u64) -> Result<Option<u64>> {
        match self.amount.given()? {
            (Some(size), _) => bytes(size).map(Some).ok_or_else(|| bad_argument!("size", "is not a size, such as 10G")),
            (_, Some(extents)) if !extents.contains('%') => match extents.parse::<u32>() {
                Ok(count) => Ok(Some(extent.saturating_mul(count.into()))),
                Err(_) => Err(bad_argument!("extents", "is not a number, or a share such as 100%FREE")),
            },
            _ => Ok(None),
        }
    }

    fn create(self, ctx: &Ctx, mut options: Vec<String>) -> Result<Inspection<'_>> {
        let comment = format!("Logical Volume {} is set to be created", self.target().1);
        options.extend(self.snapshot().map(|_| "--snapshot".to_owned()));
        let require_group = |state: &Self| match state.target() {
            (group, _) if has_group(ctx, group)? => Ok(()),
            (group, _) => Err(error!("Volume group \"{group}\" not found").with_kind(Kind::Missing)),
        };
        let apply = move |state: &Self| {
            require_group(state)?;
            let (group, name) = state.target();
            let place = state.snapshot().map_or_else(|| state.vgname.clone(), |_| format!("{group}/{}", state.name));
            let made = state.layout.create(ctx, name, &place, &state.amount, &options);
            let made =
                made.map_err(|problem| problem.context(format_args!("Failed to create Logical Volume {name}")))?;
            Ok(Outcome::changed(format!("Created Logical Volume {name}"), dict! { "created" => made }))
        };
        let foresee = move |state: &Self| {
            require_group(state)?;
            let (group, name) = state.target();
            foresee_volume(ctx, group, name, Some(Volume::default()));
            let mapped = format!("/dev/mapper/{}-{}", group.replace('-', "--"), name.replace('-', "--"));
            block::foresee_device(ctx.host(), &mapped, &[&format!("/dev/{group}/{name}")])
        };
        Ok(plan_with(self, comment, Dict::new(), apply, foresee))
    }
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let options = options(ctx, &self.kwargs.0, commands::LVCREATE_OPTIONS);
        let (group, name) = self.target();
        let Some(old) = volume(ctx, group, name)? else { return self.create(ctx, options) };
        let present = format!("Logical Volume {name} already present");
        // With `virtualsize`, `size` is that of the space behind the volume.
        let is_comparable = old.size > 0 && (self.layout.thinvolume || !self.kwargs.0.flag("virtualsize"));
        let Some(wanted) = self.wanted_size(old.extent)?.filter(|_| is_comparable) else {
            return match self.amount.given()? {
                (_, Some(share)) if share.contains('%') => settled(format!("{present}, {share} won't be resized.")),
                _ => settled(present),
            };
        };
        match compare(old, wanted) {
            Ordering::Equal => return settled(present),
            Ordering::Greater if !self.layout.force => bail!("To reduce a Logical Volume option 'force' must be True."),
            _ => {}
        }
        let comment = format!("Logical Volume {name} is set to be resized");
        let apply = |state: &Self| {
            let (group, name) = state.target();
            let path = format!("/dev/{group}/{name}");
            let resized = state.amount.resize(ctx, "lvresize", &path, state.layout.force, state.resizefs);
            let resized =
                resized.map_err(|problem| problem.context(format_args!("Failed to resize Logical Volume {name}")))?;
            Ok(Outcome::changed(format!("Resized Logical Volume {name}"), dict! { "resized" => resized }))
        };
        let foresee = move |state: &Self| {
            let (group, name) = state.target();
            foresee_volume(ctx, group, name, Some(Volume { size: wanted, ..old }));
            Ok(())
        };
        Ok(plan_with(self, comment, Dict::new(), apply, foresee))
    }

    fn vet(&self) -> Result<()> {
        self.wanted_size(0).map(drop)
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Removes a logical volume, with all that is on it.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Absent {
    /// The volume's name.
    name: String,
    /// Its group.
    vgname: String,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if volume(ctx, group_in(&self.vgname), &self.name)?.is_none() {
            return settled(format!("Logical Volume {} already absent", self.name));
        }
        let comment = format!("Logical Volume {} is set to be removed", self.name);
        let apply = |Self { name, vgname }: &Self| {
            let changes = dict! { "removed" => commands::remove_volume(ctx, group_in(vgname), name, true)? };
            Ok(Outcome::changed(format!("Removed Logical Volume {name}"), changes))
        };
        let foresee = |Self { name, vgname }: &Self| {
            foresee_volume(ctx, group_in(vgname), name, None);
            Ok(())
        };
        Ok(plan_with(self, comment, Dict::new(), apply, foresee))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_lvm_reads_them() {
        for size in ["1536", "1.5G", "1.5gb", "1536MiB", "3145728s", "1572864K"] {
            assert_eq!(bytes(size), Some(1536 << 20), "{size}");
        }
        for size in ["", "G", "+1G", "1X", "1.2.3M", "9999999E", "1é"] {
            assert_eq!(bytes(size), None, "{size}");
        }
    }

    #[test]
    fn a_volume_that_lvm_has_rounded_up_is_left_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (wanted, extent, stripes) = (random.u64(1..1 << 40), 1_u64 << random.u32(10..30), random.u64(1..9));
            let volume = Volume { size: wanted.next_multiple_of(extent * stripes), extent, stripes };
            assert_eq!(compare(volume, wanted), Ordering::Equal);
            assert_eq!(compare(volume, volume.size + 1), Ordering::Less);
            assert_eq!(compare(Volume { size: volume.size + extent * stripes, ..volume }, wanted), Ordering::Greater);
        }
    }
}
