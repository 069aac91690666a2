//! The states of physical volumes and volume groups.

use natron_api::{Extra, Extras, Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, bad_argument, bail, dict};
use natron_host::providers::block;
use natron_modules::{Ctx, Items, plan_with, refuses_extras};

use super::commands::{self, options, run};
use super::inventory::{foresee_group, foresee_physical, group_of, has_group};
use crate::program::settled;

/// Makes a device a physical volume. One that holds anything else is refused without `force`.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct PhysicalPresent {
    /// The device.
    name: String,
    /// Wipe what it holds.
    #[default(false)]
    force: bool,
    /// A device that already is one is always left alone.
    _override: Ignored,
    /// Options of `pvcreate`, such as `metadatasize` and `dataalignment`.
    kwargs: Extra,
}

/// Fails for a device that is not there, or that LVM would have to wipe.
fn require_usable(ctx: &Ctx, device: &str, force: bool) -> Result<()> {
    if force { ctx.host().require(device).map(drop) } else { block::require_empty(ctx.host(), device) }
}

impl State<Ctx> for PhysicalPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let options = options(ctx, &self.kwargs.0, commands::PVCREATE_OPTIONS);
        if group_of(ctx, &self.name)?.is_some() {
            return settled(format!("Physical Volume {} already present", self.name));
        }
        require_usable(ctx, &self.name, self.force)?;
        let comment = format!("Physical Volume {} is set to be created", self.name);
        let apply = move |state: &Self| {
            run(ctx, "pvcreate", state.force, &options, &[&state.name])?;
            Ok(Outcome::changed(format!("Created Physical Volume {}", state.name), dict! { "created" => true }))
        };
        Ok(plan_with(self, comment, Dict::new(), apply, |state| foresee_physical(ctx, &state.name, Some(""))))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Takes LVM's label off a device that is in no volume group.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct PhysicalAbsent {
    /// The device.
    name: String,
}

impl State<Ctx> for PhysicalAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        let Some(group) = group_of(ctx, &name)? else {
            return settled(format!("Physical Volume {name} does not exist"));
        };
        let comment = format!("Physical Volume {name} is set to be removed");
        let apply = |name: &String| {
            run(ctx, "pvremove", true, &[], &[name])?;
            Ok(Outcome::changed(format!("Removed Physical Volume {name}"), dict! { "removed" => true }))
        };
        let foresee = move |name: &String| {
            if !group.is_empty() && !ctx.host().assume(&format!("the removal of {name} from {group}")) {
                bail!("{name} is part of {group}");
            }
            foresee_physical(ctx, name, None)
        };
        Ok(plan_with(name, comment, Dict::new(), apply, foresee))
    }
}

/// Makes a volume group, or adds physical volumes to it. It takes none away.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct GroupPresent {
    /// The group's name.
    name: String,
    /// Its devices. Those that are empty are made physical volumes.
    devices: Items,
    /// Wipe what the devices hold.
    #[default(false)]
    force: bool,
    /// Options of `vgcreate`, such as `physicalextentsize`.
    kwargs: Extra,
}

impl State<Ctx> for GroupPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, devices, force, kwargs } = self;
        let options = options(ctx, &kwargs.0, commands::VGCREATE_OPTIONS);
        let is_there = has_group(ctx, &name)?;
        let (mut comment, mut due) = (format!("Volume Group {name} already present"), Vec::new());
        for device in devices.0 {
            match group_of(ctx, &device)? {
                Some(group) if group == name => comment += &format!("\n{device} is part of Volume Group"),
                Some(group) if !group.is_empty() => bail!("{device} is part of {group}"),
                Some(_) => due.push(device),
                None => require_usable(ctx, &device, force).map(|()| due.push(device))?,
            }
        }
        if due.is_empty() {
            return if is_there {
                settled(comment)
            } else {
                Err(bad_argument!("devices", "is needed for a new group"))
            };
        }
        let added: Dict = due.iter().filter(|_| is_there).map(|device| (device, format!("added to {name}"))).collect();
        let predicted = format!("Volume Group {name} is set to be {}", if is_there { "extended" } else { "created" });
        let (group, members, changes) = (name.clone(), due.clone(), added.shallow_copy());
        let apply = move || {
            if is_there {
                run(ctx, "vgextend", force, &[], &[vec![name], due].concat())?;
                return Ok(Outcome::changed(comment, added));
            }
            let made = commands::create_group(ctx, &name, &due, force, &options)?;
            Ok(Outcome::changed(format!("Created Volume Group {name}"), dict! { "created" => made }))
        };
        let foresee = move || {
            if !is_there {
                foresee_group(ctx, &group, true);
            }
            members.iter().try_for_each(|device| foresee_physical(ctx, device, Some(&group)))
        };
        Ok(Plan::new(predicted, changes, apply).foreseen(foresee).into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Removes a volume group, with all its logical volumes.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct GroupAbsent {
    /// The group's name.
    name: String,
}

impl State<Ctx> for GroupAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        if !has_group(ctx, &name)? {
            return settled(format!("Volume Group {name} already absent"));
        }
        let comment = format!("Volume Group {name} is set to be removed");
        let apply = |name: &String| {
            let changes = dict! { "removed" => commands::remove_group(ctx, name, true)? };
            Ok(Outcome::changed(format!("Removed Volume Group {name}"), changes))
        };
        let foresee = |name: &String| {
            foresee_group(ctx, name, false);
            Ok(())
        };
        Ok(plan_with(name, comment, Dict::new(), apply, foresee))
    }
}
