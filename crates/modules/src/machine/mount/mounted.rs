use std::path::PathBuf;

use natron_api::{Inspection, Params, State};
use natron_data::regex::{Flags, Regex};
use natron_data::{Result, bail};
use natron_host::Host;
use natron_host::providers::mounts::{Mount, Request, unmount};

use super::fstab::{Entry, Fstab};
use super::options::{self, Leniency};
use super::receipt::Receipt;
use super::states::persist;
use super::{Steps, without_final_slash};
use crate::Ctx;

/// Makes sure that a file system is mounted with these options, and listed in fstab.
#[derive(Params)]
pub(super) struct Mounted {
    /// The directory.
    name: String,
    /// A path, a share, or a tag such as `UUID=...`. A different one is unmounted.
    device: String,
    /// The type of file system, such as `ext4`.
    fstype: String,
    /// Makes the directory.
    #[default(false)]
    mkmnt: bool,
    /// A list, or text with commas.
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
    /// Lists it in fstab.
    #[default(true)]
    persist: bool,
    /// With false, only fstab is changed.
    #[default(true)]
    mount: bool,
    /// Who runs `mount`.
    user: Option<String>,
    /// The fields that tell its line in fstab. `auto` is `name` for virtual and network types, and otherwise `device`.
    #[default("auto")]
    match_on: Vec<String>,
    /// Patterns for mounted devices that count as `device`.
    device_name_regex: Vec<String>,
    leniency: Leniency,
    /// Accepts a bind mount's line in fstab if it has more options than these, as Salt writes it.
    #[default(true)]
    bind_mount_copy_active_opts: bool,
}

impl State<Ctx> for Mounted {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let point = without_final_slash(&self.name);
        let mut steps = Steps::default();
        if [point, &self.device, &self.fstype].contains(&"") {
            bail!("Must provide a name, a device and an fstype to mount.mounted");
        }
        let device = self.device.clone();
        let fstype = self.fstype.clone();
        let user = self.user.clone();
        let request = Request { point: point.to_owned(), device, fstype, options: options::split(&self.opts), user };
        let mut fstab = Fstab::read(host, &self.config)?;
        let listed = fstab
            .entry_at(point)
            .map(|entry| entry.options().into_iter().map(str::to_owned).collect::<Vec<_>>())
            .filter(|_| self.persist);
        let is_bind = self.bind_mount_copy_active_opts && request.options.iter().any(|option| option == "bind");
        let options = listed
            .clone()
            .filter(|listed| is_bind && request.options.iter().all(|option| listed.contains(option)))
            .unwrap_or(request.options.clone());

        if self.mkmnt && !host.exists(point) {
            let request = request.clone();
            steps.push(format!("make {point}"), move |_| request.make_point(host));
        }
        if self.mount {
            let dropped = listed.unwrap_or_default().into_iter().filter(|option| !options.contains(option)).collect();
            self.plan_mount(ctx, request, dropped, &mut steps)?;
        }
        if self.persist {
            let edit = fstab.set(
                &Entry::new(&self.device, point, &self.fstype, &options, [self.dump, self.pass_num])?,
                &self.match_on,
                false,
            )?;
            persist(host, fstab, edit, "update", &mut steps);
        }
        Ok(steps.inspection(if self.mount {
            "Target was already mounted".to_owned()
        } else {
            format!("{point} is left as it is")
        }))
    }
}

impl Mounted {
    /// `dropped` are the options that fstab has and the state no longer does.
    fn plan_mount<'a>(
        &self,
        ctx: &'a Ctx,
        request: Request,
        dropped: Vec<String>,
        steps: &mut Steps<'a>,
    ) -> Result<()> {
        let host = ctx.host();
        let Request { point, device, .. } = &request;
        let check = OptionCheck {
            leniency: self.leniency.clone(),
            receipt: Receipt::new(ctx, &request),
            options: request.options.clone(),
        };
        match Mount::at(host, point)? {
            Some(mount) if self.accepts_device(host, &mount)? => {
                let mut changed = check.lacking(host, &mount)?;
                changed.extend(dropped.into_iter().filter(|option| mount.options.contains(option) && option != "rw"));
                changed.sort();
                if !changed.is_empty() {
                    plan_remount(host, request, check, &changed.join(","), steps);
                }
                return Ok(());
            }
            Some(mount) => {
                // What is mounted stays, unless there is something to put in its place.
                request.require_device(host)?;
                let why =
                    format!("Forced unmount because devices don't match. Wanted: {device}, current: {}", mount.device);
                let point = point.clone();
                let user = request.user.clone();
                steps.report(format!("unmount {}", mount.device), ("umount", why), move || {
                    unmount(host, &point, user.as_deref(), false)
                });
            }
            None => {}
        }
        steps.report(format!("mount {point}"), ("mount", true), move || {
            request.mount(host, false)?;
            check.confirm(host, &request.point)
        });
        Ok(())
    }

    fn accepts_device(&self, host: &Host, mount: &Mount) -> Result<bool> {
        for pattern in &self.device_name_regex {
            if Regex::new(pattern, Flags::NONE)?.match_start(&mount.device)?.is_some() {
                return Ok(true);
            }
        }
        mount.is_of(host, &self.device)
    }
}

/// Tells which of the wanted options a mount lacks.
struct OptionCheck {
    options: Vec<String>,
    leniency: Leniency,
    receipt: Receipt,
}

impl OptionCheck {
    fn unlisted(&self, host: &Host, mount: &Mount) -> Vec<String> {
        let is_unlisted = |option: &&String| self.leniency.finds(host, mount, option) == Some(false);
        options::in_force(&self.options).filter(is_unlisted).cloned().collect()
    }

    fn lacking(&self, host: &Host, mount: &Mount) -> Result<Vec<String>> {
        let unlisted = self.unlisted(host, mount);
        Ok(if unlisted.is_empty() || self.receipt.vouches_for(host, mount)? { Vec::new() } else { unlisted })
    }

    /// Looks at what has just been mounted with the options.
    fn confirm(&self, host: &Host, point: &str) -> Result<()> {
        host.side_effect(|| {
            let Some(mount) = Mount::at(host, point)? else { return Ok(()) };
            let unlisted = self.unlisted(host, &mount);
            if let Some(option) = unlisted.iter().find(|option| options::is_generic(option)) {
                bail!("{point} is mounted, but the kernel did not give it the option `{option}`");
            }
            if unlisted.is_empty() { Ok(()) } else { self.receipt.save(host, &mount) }
        })
    }
}

fn plan_remount<'a>(host: &'a Host, request: Request, check: OptionCheck, changed: &str, steps: &mut Steps<'a>) {
    // These take new options only when they are mounted afresh.
    let afresh = matches!(request.fstype.as_str(), "nfs" | "nfs4" | "cvfs") || request.fstype.starts_with("fuse");
    let why =
        format!("Forced {} because options ({changed}) changed", if afresh { "unmount and mount" } else { "remount" });
    steps.report(format!("remount {} for its options ({changed})", request.point), ("umount", why), move || {
        if afresh {
            unmount(host, &request.point, None, false).or_else(|_| unmount(host, &request.point, None, true))?;
        }
        request.mount(host, !afresh)?;
        check.confirm(host, &request.point)
    });
}
