use std::path::PathBuf;

use natron_api::{Extras, Ignored, Inspection, Outcome, Params, State};
use natron_data::{Dict, Kind, Result, error};
use natron_host::Host;
use natron_host::providers::mounts::{self, Mount, Request};

use super::fstab::{Edit, Entry, Fstab};
use super::{Steps, options, without_final_slash};
use crate::Ctx;

/// Adds the step that saves an edited fstab. States differ in what they call a change to a line.
pub(super) fn persist<'a>(
    host: &'a Host,
    fstab: Fstab,
    edit: Option<Edit>,
    change: &'static str,
    steps: &mut Steps<'a>,
) {
    let Some(edit) = edit else { return };
    let (what, word) = if edit == Edit::New { ("add an entry to", "new") } else { ("update its entry in", change) };
    steps.report(format!("{what} {}", fstab.file.path.display()), ("persist", word), move || fstab.save(host));
}

fn unpersist<'a>(
    host: &'a Host,
    mut fstab: Fstab,
    (point, device): (&str, Option<&str>),
    word: &'static str,
    steps: &mut Steps<'a>,
) {
    if fstab.remove(point, device) {
        steps.report(format!("remove {point} from {}", fstab.file.path.display()), ("persist", word), move || {
            fstab.save(host)
        });
    }
}

/// Makes sure that nothing is mounted on a directory.
#[derive(Params)]
pub(super) struct Unmounted {
    /// The mount point.
    name: String,
    /// Only this device is unmounted or taken out of fstab.
    device: Option<String>,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
    /// Takes it out of fstab too.
    #[default(false)]
    persist: bool,
    /// Who runs `umount`.
    user: Option<String>,
}

impl State<Ctx> for Unmounted {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let point = without_final_slash(&self.name);
        let mut steps = Steps::default();
        let device = self.device.as_deref().filter(|device| !device.is_empty());
        let is_for_any_device = device.is_none();
        if let Some(mount) = Mount::at(host, point)?
            && device.map_or(Ok(true), |device| mount.is_of(host, device))?
        {
            steps.report(format!("unmount {point}"), ("umount", true), move || {
                // Others may be hidden under it.
                let stacked = Mount::all(host)?.iter().filter(|other| other.point == mount.point).count();
                for _ in 0..if is_for_any_device { stacked } else { 1 } {
                    if Mount::at(host, &mount.point)?.is_some() {
                        mounts::unmount(host, &mount.point, self.user.as_deref(), false)?;
                    }
                }
                Ok(())
            });
        }
        if self.persist {
            unpersist(host, Fstab::read(host, &self.config)?, (point, device), "purged", &mut steps);
        }
        Ok(steps.inspection("Target was already unmounted".to_owned()))
    }
}

/// Makes sure that a device or a file is swapped to.
#[derive(Params)]
pub(super) struct Swap {
    /// The device or file, or a tag such as `UUID=...`.
    name: String,
    /// Lists it in fstab.
    #[default(true)]
    persist: bool,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
}

impl State<Ctx> for Swap {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let name = &self.name;
        let mut steps = Steps::default();
        let device = mounts::swap_name(host, name)?;
        if !mounts::swaps(host)?.contains(device.as_str()) {
            steps.push(format!("swap to {name}"), move |changes| {
                mounts::swap_on(host, &device, None)?;
                changes.update(
                    &mounts::swaps(host)?
                        .get_dict(&device)
                        .ok_or_else(|| error!("Swap {device} failed to activate"))?,
                );
                Ok(())
            });
        }
        if self.persist {
            let mut fstab = Fstab::read(host, &self.config)?;
            // The state has no options to give, so an entry keeps its own, such as a priority.
            let edit = fstab.set(&Entry::new(name, "none", "swap", &[], [0, 0])?, &[], fstab.has_swap(name))?;
            persist(host, fstab, edit, "update", &mut steps);
        }
        Ok(steps.inspection(format!("Swap {name} already active")))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// A device in the form that `mount_by` asks for.
fn spelt(host: &Host, device: &str, mount_by: &Option<String>) -> Result<String> {
    let Some(tag) = mount_by.as_deref().map(str::to_uppercase).filter(|tag| !device.starts_with(&format!("{tag}=")))
    else {
        return Ok(device.to_owned());
    };
    let path = if mounts::is_tag(device) { mounts::find_tagged(host, device)? } else { device.to_owned() };
    if tag == "DEVICE" {
        return Ok(path);
    }
    let value = mounts::blkid(host, &["-o", "value", "-s", &tag, "--", &path])?;
    value
        .map(|value| format!("{tag}={value}"))
        .ok_or_else(|| error!("Device {device} has no {tag}").with_kind(Kind::Missing))
}

/// Makes sure that fstab has an entry.
#[derive(Params)]
pub(super) struct FstabPresent {
    /// The device.
    name: String,
    /// The directory.
    fs_file: String,
    /// The type of file system, such as `ext4`.
    fs_vfstype: String,
    /// The mount options, as a list or with commas between them.
    #[default("defaults")]
    fs_mntops: Vec<String>,
    /// The fifth field in fstab, which says whether `dump` backs it up.
    #[default(0)]
    fs_freq: u32,
    /// The sixth field in fstab: the order in which `fsck` checks it at boot, or 0 for never.
    #[default(0)]
    fs_passno: u32,
    /// Writes the device by `device`, `label`, `uuid`, `partlabel` or `partuuid`.
    mount_by: Option<String>,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
    /// Mounts an entry that is new.
    #[default(true)]
    mount: bool,
    /// As for `mount.mounted`.
    #[default("auto")]
    match_on: Vec<String>,
    /// Leaves an entry that differs as it is.
    #[default(false)]
    not_change: bool,
    /// It is for AIX.
    _fs_mount: Ignored,
}

impl State<Ctx> for FstabPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let point = without_final_slash(&self.fs_file);
        let mut steps = Steps::default();
        let device = spelt(host, &self.name, &self.mount_by)?;
        let options = options::split(&self.fs_mntops);
        let mut fstab = Fstab::read(host, &self.config)?;
        let entry = Entry::new(&device, point, &self.fs_vfstype, &options, [self.fs_freq, self.fs_passno])?;
        let edit = fstab.set(&entry, &self.match_on, self.not_change)?;
        persist(host, fstab, edit, "change", &mut steps);
        if edit == Some(Edit::New) && self.mount && self.fs_vfstype != "swap" && Mount::at(host, point)?.is_none() {
            let request = Request { point: point.to_owned(), device, fstype: self.fs_vfstype, options, user: None };
            steps.push(format!("mount {point}"), move |_| request.mount(host, false));
        }
        Ok(steps.inspection(format!("{point} entry was already in {}", self.config.display())))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that fstab lacks an entry.
#[derive(Params)]
pub(super) struct FstabAbsent {
    /// The device.
    name: String,
    /// The directory.
    fs_file: String,
    /// How the device is written there, as for `mount.fstab_present`.
    mount_by: Option<String>,
    /// The path of fstab.
    #[default("/etc/fstab")]
    config: PathBuf,
}

impl State<Ctx> for FstabAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let point = without_final_slash(&self.fs_file);
        let mut steps = Steps::default();
        // A device that has gone cannot be looked up, and then the directory alone tells the entry.
        let device = spelt(host, &self.name, &self.mount_by).ok();
        unpersist(host, Fstab::read(host, &self.config)?, (point, device.as_deref()), "removed", &mut steps);
        Ok(steps.inspection(format!("{point} entry is already missing in {}", self.config.display())))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Remounts the directory of a `mount.mounted` when a state that it watches changes.
#[derive(Params)]
pub(super) struct OnWatch {
    /// The mount point.
    name: String,
    /// The function of the watching state. Only `mounted` reacts.
    sfun: String,
    /// The user who runs the command.
    user: Option<String>,
    /// A path, a share, or a tag such as `UUID=...`.
    #[default("")]
    device: String,
    /// The type of file system, such as `ext4`.
    #[default("")]
    fstype: String,
    /// The mount options, as a list or with commas between them.
    #[default("defaults")]
    opts: Vec<String>,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let Self { name, sfun, user, device, fstype, opts } = self;
        let mut steps = Steps::default();
        if sfun != "mounted" {
            return Ok(Outcome::unchanged(format!("Watch not supported in {sfun} at this time")).into());
        }
        if Mount::at(host, &name)?.is_some() {
            let request = Request { point: name.clone(), device, fstype, options: options::split(&opts), user };
            steps.push(format!("remount {name}"), move |_| request.mount(host, true));
        }
        Ok(steps.inspection(format!("{name} is not mounted")))
    }
}
