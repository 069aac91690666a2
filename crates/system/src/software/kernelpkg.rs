//! The kernel's packages, on the Debian and Red Hat families.

use std::cell::RefCell;
use std::cmp::Ordering;

use natron_api::{Args, Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::Command;
use natron_host::providers::packages::{Options, Packages};
use natron_modules::{Ctx, Module, state};

use crate::program::{ask, settled};

pub(crate) const MODULE: Module = Module {
    name: "kernelpkg",
    doc: "Install the latest kernel, boot into it, and remove old ones.",
    functions: &[
        ACTIVE,
        CLEANUP,
        LATEST_AVAILABLE,
        LATEST_INSTALLED,
        LIST_INSTALLED,
        NEEDS_REBOOT,
        REMOVE,
        UPGRADE,
        UPGRADE_AVAILABLE,
    ],
    states: &[
        state::<LatestActive>("latest_active"),
        state::<LatestInstalled>("latest_installed"),
        state::<LatestWait>("latest_wait"),
        state::<OnWatch>("mod_watch"),
    ],
};

/// On Debian each release is a package, whose name is this and the release.
const IMAGE: &str = "linux-image-";
/// On Red Hat each release is a version of this package.
const KERNEL: &str = "kernel";

struct Kernels<'a> {
    ctx: &'a Ctx,
    packages: Packages<'a>,
    active: String,
}

/// The latest release on offer, and the host's generation when that was so.
#[derive(Default)]
struct Offer(RefCell<Option<(u64, Option<String>)>>);

/// What follows a release's numbers, such as `cloud-amd64` in `6.1.0-18-cloud-amd64`.
fn flavour(release: &str) -> &str {
    let rest = release.split_once('-').map_or("", |(_, rest)| rest);
    match rest.split_once('-') {
        Some((abi, flavour)) if abi.starts_with(|c: char| c.is_ascii_digit()) && abi != "686" => flavour,
        _ => rest,
    }
}

impl<'a> Kernels<'a> {
    fn of(ctx: &'a Ctx) -> Result<Self> {
        let grain = |name| ctx.grains().get_str(name).unwrap_or_default();
        if !["Debian", "RedHat"].contains(&&*grain("os_family")) {
            bail!("kernelpkg works on the Debian and Red Hat families");
        }
        let packages = ctx.host().packages(&grain("os_family"), &grain("osarch"))?;
        Ok(Self { ctx, active: packages.normalize(&grain("kernelrelease")).to_owned(), packages })
    }

    fn is_rpm(&self) -> bool {
        self.packages.rpm().is_some()
    }

    /// The release that a Debian package holds, if it is of the running kernel's flavour.
    fn release_in<'n>(&self, package: &'n str) -> Option<&'n str> {
        let release =
            package.strip_prefix(IMAGE).filter(|release| release.starts_with(|c: char| c.is_ascii_digit()))?;
        (release.contains('.') && flavour(release) == flavour(&self.active)).then_some(release)
    }

    /// Oldest first.
    fn installed(&self) -> Result<Vec<String>> {
        let database = self.packages.database()?;
        let mut releases = match self.is_rpm() {
            true => database.installed.get(KERNEL).cloned().unwrap_or_default(),
            false => database.installed.keys().filter_map(|name| self.release_in(name)).map(str::to_owned).collect(),
        };
        releases.sort_by(|a, b| self.packages.compare(a, b));
        Ok(releases)
    }

    fn is_later(&self, release: Option<&String>, than: Option<&String>) -> bool {
        release.is_some_and(|release| than.is_none_or(|than| self.packages.compare(release, than) == Ordering::Greater))
    }

    fn needs_reboot(&self) -> Result<bool> {
        Ok(self.is_later(self.installed()?.last(), Some(&self.active)))
    }

    fn offered(&self) -> Result<Option<String>> {
        self.packages.refresh_if(None, &Options::default())?;
        let name = if self.is_rpm() { KERNEL.to_owned() } else { format!("{IMAGE}{}", flavour(&self.active)) };
        let candidate =
            self.packages.offers(&[&name], &Options::default())?.remove(&name).and_then(|offer| offer.candidate);
        let Some(version) = candidate.as_ref().filter(|_| !self.is_rpm()) else { return Ok(candidate) };
        let needs = ask(self.ctx, &Command::new("apt-cache").args(["depends", &name]))?;
        let needed = needs
            .stdout_text()
            .lines()
            .find_map(|line| self.release_in(line.trim().strip_prefix("Depends: ")?).map(str::to_owned));
        // Ubuntu's version of that package spells the release.
        Ok(needed.or_else(|| match version.split(['.', '-']).collect::<Vec<_>>()[..] {
            [major, minor, patch, abi, ..] => Some(format!("{major}.{minor}.{patch}-{abi}-{}", flavour(&self.active))),
            _ => None,
        }))
    }

    fn available(&self) -> Result<Option<String>> {
        let (memory, host) = (self.ctx.caches().get::<Offer>(), self.ctx.host());
        let offered = match memory.0.take() {
            Some((generation, offered)) if generation == host.generation() => offered,
            _ => self.offered()?,
        };
        memory.0.replace(Some((host.generation(), offered.clone())));
        let installed = self.installed()?.pop();
        Ok(if self.is_later(offered.as_ref(), installed.as_ref()) { offered } else { installed })
    }

    fn require_available(&self) -> Result<String> {
        self.available()?
            .ok_or_else(|| error!("no kernel like the running one, {}, is installed or on offer", self.active))
    }

    fn package(&self, release: &str) -> Args {
        if self.is_rpm() {
            Args::of([KERNEL]).with("version", release)
        } else {
            Args::of([format!("{IMAGE}{release}")])
        }
    }

    fn install_latest(&self) -> Result<Value> {
        self.ctx.call("pkg.install", self.package(&self.require_available()?))
    }
}

fn reboot(ctx: &Ctx, at_time: Option<String>) -> Result<()> {
    ctx.call("system.reboot", Args::default().with("at_time", at_time)).map(drop)
}

/// Returns the release of the running kernel.
#[function]
fn active(ctx: &Ctx) -> Result<String> {
    Ok(Kernels::of(ctx)?.active)
}

/// Returns the installed releases, oldest first.
#[function]
#[returns(List)]
fn list_installed(ctx: &Ctx) -> Result<Vec<String>> {
    Kernels::of(ctx)?.installed()
}

/// Returns the latest installed release.
#[function]
fn latest_installed(ctx: &Ctx) -> Result<Option<String>> {
    Ok(list_installed(ctx)?.pop())
}

/// Returns the latest release that is on offer or installed.
#[function]
fn latest_available(ctx: &Ctx) -> Result<Option<String>> {
    Kernels::of(ctx)?.available()
}

/// Whether a later release than the running one is installed.
#[function]
fn needs_reboot(ctx: &Ctx) -> Result<bool> {
    Kernels::of(ctx)?.needs_reboot()
}

/// Whether a later release than the installed ones is on offer.
#[function]
fn upgrade_available(ctx: &Ctx) -> Result<bool> {
    Ok(latest_available(ctx)? != latest_installed(ctx)?)
}

/// Installs the latest release.
#[function]
fn upgrade(
    ctx: &Ctx,
    /// Reboot, if the running kernel is then not the latest.
    #[default(false)]
    reboot_: bool,
    /// The minutes to wait before that.
    at_time: Option<String>,
) -> Result<Dict> {
    let kernels = Kernels::of(ctx)?;
    let upgrades = kernels.install_latest()?;
    let is_needed = kernels.needs_reboot()?;
    if reboot_ && is_needed {
        reboot(ctx, at_time)?;
    }
    Ok(dict! {
        "upgrades" => upgrades, "active" => &kernels.active, "latest_installed" => kernels.installed()?.pop(),
        "reboot_requested" => reboot_, "reboot_required" => is_needed,
    })
}

/// Removes a release other than the running one.
#[function]
fn remove(
    ctx: &Ctx,
    /// The release, as `kernelpkg.list_installed` has it.
    release: String,
) -> Result<Dict> {
    remove_all(&Kernels::of(ctx)?, vec![release])
}

fn remove_all(kernels: &Kernels<'_>, releases: Vec<String>) -> Result<Dict> {
    let mut removed = Vec::new();
    for release in releases {
        if !kernels.installed()?.contains(&release) {
            bail!("Kernel release '{release}' is not installed");
        }
        if release == kernels.active {
            bail!("Active kernel cannot be removed");
        }
        kernels.ctx.call("pkg.purge", kernels.package(&release))?;
        removed.push(if kernels.is_rpm() { format!("{KERNEL}-{release}") } else { format!("{IMAGE}{release}") });
    }
    Ok(dict! { "removed" => removed })
}

/// Removes every release but the running one.
#[function]
fn cleanup(
    ctx: &Ctx,
    /// Keep the latest too.
    #[default(true)]
    keep_latest: bool,
) -> Result<Dict> {
    let kernels = Kernels::of(ctx)?;
    let mut releases = kernels.installed()?;
    releases.truncate(releases.len().saturating_sub(keep_latest.into()));
    releases.retain(|release| *release != kernels.active);
    remove_all(&kernels, releases)
}

/// Installs the latest kernel. It does not reboot.
#[derive(Params)]
struct LatestInstalled {
    /// It is only a label.
    _name: Ignored,
}

impl State<Ctx> for LatestInstalled {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let kernels = Kernels::of(ctx)?;
        let release = kernels.require_available()?;
        if kernels.installed()?.contains(&release) {
            return settled(format!("The latest kernel package is already installed: {release}"));
        }
        let apply = || {
            let changes = Kernels::of(ctx)?.install_latest()?.as_dict().cloned().unwrap_or_default();
            Ok(Outcome::changed("The latest kernel package has been installed, but not activated.", changes))
        };
        let plan = Plan::new(format!("The latest kernel package will be installed: {release}"), Dict::new(), apply);
        let foresee = move || {
            let name = if kernels.is_rpm() { KERNEL.to_owned() } else { format!("{IMAGE}{release}") };
            kernels.packages.foresee_installed(&name, &release);
            Ok(())
        };
        Ok(plan.foreseen(foresee).into())
    }
}

/// Reboots if a later kernel than the running one is installed.
#[derive(Params)]
struct LatestActive {
    /// It is only a label.
    _name: Ignored,
    /// The minutes to wait before the reboot.
    at_time: Option<String>,
}

impl State<Ctx> for LatestActive {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let kernels = Kernels::of(ctx)?;
        if !kernels.needs_reboot()? {
            return settled(format!("The latest installed kernel package is active: {}", kernels.active));
        }
        let latest = kernels.installed()?.pop().unwrap_or_default();
        let comment = format!("The system will be booted to activate kernel: {latest}");
        let changes = dict! { "kernel" => dict! { "old" => kernels.active, "new" => latest } };
        let outcome = Outcome::changed(&comment, changes.clone());
        Ok(Plan::new(comment, changes, move || reboot(ctx, self.at_time).map(|()| outcome)).reported_only().into())
    }
}

/// As `kernelpkg.latest_active`, only when a state that it watches has changed.
#[derive(Params)]
struct LatestWait {
    _reaction: LatestActive,
}

impl State<Ctx> for LatestWait {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        settled("")
    }
}

/// Reboots into the latest kernel, for a `latest_active` or `latest_wait` state that watches one that has changed.
#[derive(Params)]
struct OnWatch {
    reaction: LatestActive,
    /// The function of the watching state.
    sfun: String,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        if self.sfun == "latest_installed" {
            bail!("kernelpkg.{} does not work with the watch requisite.", self.sfun);
        }
        self.reaction.inspect(ctx)
    }
}
