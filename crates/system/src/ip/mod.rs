//! `ip.*`: the network's configuration files, which the `network` states work through.

mod debian;
mod keyfile;
mod netplan;
mod redhat;
mod settings;

use std::path::PathBuf;

use natron_api::{Args, Extra, function};
use natron_data::{Result, bail};
use natron_host::{Attributes, Command};
use natron_modules::{Ctx, Module};

use self::settings::{Route, Settings};
use crate::program::change;

pub(crate) const MODULE: Module = Module {
    name: "ip",
    doc: "Read and write the network's configuration: that of ifupdown or netplan on the Debian family, and ifcfg files \
        or NetworkManager's on the Red Hat family.",
    functions: &[
        APPLY_NETWORK_SETTINGS,
        BUILD_BOND,
        BUILD_INTERFACE,
        BUILD_NETWORK_SETTINGS,
        BUILD_ROUTES,
        DOWN,
        GET_BOND,
        GET_INTERFACE,
        GET_NETWORK_SETTINGS,
        GET_ROUTES,
        UP,
    ],
    states: &[],
};

const HOSTNAME: &str = "/etc/hostname";

struct Interface<'a> {
    name: &'a str,
    kind: &'a str,
    is_enabled: bool,
    settings: &'a Settings,
}

/// A part of the configuration as it should be, and what makes it so.
#[derive(Default)]
struct Draft {
    /// As the provider would read it back.
    lines: Vec<String>,
    /// Each with its text, and the mode that it must have.
    files: Vec<(PathBuf, String, Option<u32>)>,
    packages: Vec<&'static str>,
}

impl Draft {
    fn of_file(path: PathBuf, text: String, mode: Option<u32>) -> Self {
        Self { lines: whole_lines(&text), files: vec![(path, text, mode)], packages: Vec::new() }
    }

    /// Makes it so, unless the settings say `test`.
    fn settle(self, ctx: &Ctx, settings: &Settings) -> Result<Vec<String>> {
        if settings.is_on("test")? {
            return Ok(self.lines);
        }
        for package in self.packages {
            if !ctx.call("pkg.version", Args::of([package]))?.is_truthy() {
                ctx.call("pkg.install", Args::of([package]))?;
            }
        }
        for (path, text, mode) in self.files {
            if read(ctx, &path)? != text {
                ctx.host().write_with(path, &text, Attributes { mode, ..Attributes::default() })?;
            }
        }
        Ok(self.lines)
    }
}

/// One way of keeping the network's configuration.
trait Provider {
    fn interface(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>>;

    fn draft_interface(&self, ctx: &Ctx, interface: &Interface<'_>) -> Result<Draft>;

    fn routes(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>>;

    fn draft_routes(&self, ctx: &Ctx, name: &str, routes: &[Route]) -> Result<Draft>;

    /// The options of the bonding module, where those are kept apart from the interface's.
    fn bond(&self, _: &Ctx, _name: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn draft_bond(&self, _name: &str, _: &Settings) -> Result<Draft> {
        Ok(Draft::default())
    }

    /// The global settings. Unless it has a file of them, they are only the machine's name.
    fn system(&self, ctx: &Ctx) -> Result<Vec<String>> {
        Ok(vec![format!("HOSTNAME={}\n", read(ctx, HOSTNAME)?.trim())])
    }

    fn draft_system(&self, ctx: &Ctx, settings: &Settings) -> Result<Draft> {
        settings.switch("enabled")?;
        let Some(name) = settings.word("hostname")? else {
            return Ok(Draft { lines: self.system(ctx)?, ..Draft::default() });
        };
        Ok(Draft {
            lines: vec![format!("HOSTNAME={name}\n")],
            ..Draft::of_file(HOSTNAME.into(), format!("{name}\n"), None)
        })
    }

    fn up(&self, ctx: &Ctx, name: &str) -> Result<String> {
        change(ctx, &Command::new("ifup").arg(name).merge_stderr(true))
    }

    fn down(&self, ctx: &Ctx, name: &str) -> Result<String> {
        change(ctx, &Command::new("ifdown").arg(name).merge_stderr(true))
    }

    /// Has the whole network take up its configuration.
    fn restart(&self, ctx: &Ctx) -> Result<()>;
}

/// It is chosen as Salt chooses.
fn provider(ctx: &Ctx) -> Result<&'static dyn Provider> {
    let host = ctx.host();
    let has = |program| host.which(program).is_some();
    Ok(match &*ctx.grains().get_str("os_family").unwrap_or_default() {
        "Debian" if host.is_dir(netplan::DIRECTORY) && has("netplan") => &netplan::Netplan,
        "Debian" => &debian::Ifupdown,
        "RedHat" if host.is_dir("/run/NetworkManager") && has("nmcli") && !has("ifup") && !has("ifdown") => {
            &keyfile::NetworkManager
        }
        "RedHat" => &redhat::Ifcfg,
        family => {
            bail!("Natron configures the network on the Debian and Red Hat families, and this machine's is '{family}'")
        }
    })
}

/// A file's text, which is empty if there is no file.
fn read(ctx: &Ctx, path: impl AsRef<std::path::Path>) -> Result<String> {
    Ok(ctx.host().read_text_if_exists(path)?.unwrap_or_default())
}

fn whole_lines(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(str::to_owned).collect()
}

/// An interface's name goes into paths, commands and scripts.
fn checked(name: &str) -> Result<&str> {
    if !name.starts_with(char::is_alphanumeric) || !name.chars().all(|c| c.is_alphanumeric() || ".:_-@".contains(c)) {
        bail!("'{}' is not the name of an interface", name.escape_debug());
    }
    Ok(name)
}

/// Returns the lines of an interface's configuration.
#[function]
#[returns(List)]
fn get_interface(
    ctx: &Ctx,
    /// The interface.
    iface: String,
) -> Result<Vec<String>> {
    provider(ctx)?.interface(ctx, checked(&iface)?)
}

/// Writes an interface's configuration, and returns its lines.
#[function]
fn build_interface(
    ctx: &Ctx,
    /// The interface.
    iface: String,
    /// Its kind, such as `eth`, `bond`, `slave`, `bridge` or `vlan`.
    iface_type: String,
    /// Whether it comes up at boot.
    enabled: bool,
    /// The settings of `network.managed`. With `test=True` nothing is written.
    settings: Extra,
) -> Result<Vec<String>> {
    let (settings, kind) = (Settings::new(settings.0), iface_type.to_lowercase());
    let name = if kind == "source" { "source" } else { checked(&iface)? };
    let draft = provider(ctx)?
        .draft_interface(ctx, &Interface { name, kind: &kind, is_enabled: enabled, settings: &settings })?;
    settings.warn_of_unread(ctx, "")?;
    draft.settle(ctx, &settings)
}

/// Returns the lines that give the bonding module a bond's options. Only ifupdown has any.
#[function]
#[returns(List)]
fn get_bond(
    ctx: &Ctx,
    /// The bond.
    iface: String,
) -> Result<Vec<String>> {
    provider(ctx)?.bond(ctx, checked(&iface)?)
}

/// Writes those lines, and returns them.
#[function]
fn build_bond(
    ctx: &Ctx,
    /// The bond.
    iface: String,
    /// Its `mode` and other options. With `test=True` nothing is written.
    settings: Extra,
) -> Result<Vec<String>> {
    let settings = Settings::new(settings.0);
    let lines = provider(ctx)?.draft_bond(checked(&iface)?, &settings)?.settle(ctx, &settings)?;
    // If the module cannot be loaded, bringing the bond up says so.
    if !lines.is_empty() && !settings.is_on("test")? && ctx.host().which("modprobe").is_some() {
        ctx.host().run(&Command::new("modprobe").arg("bonding"))?;
    }
    Ok(lines)
}

/// Returns the lines of an interface's static routes.
#[function]
#[returns(List)]
fn get_routes(
    ctx: &Ctx,
    /// The interface.
    iface: String,
) -> Result<Vec<String>> {
    provider(ctx)?.routes(ctx, checked(&iface)?)
}

/// Writes an interface's static routes, and returns their lines.
#[function]
fn build_routes(
    ctx: &Ctx,
    /// The interface.
    iface: String,
    /// `routes`, as `network.routes` takes them. With `test=True` nothing is written.
    settings: Extra,
) -> Result<Vec<String>> {
    let settings = Settings::new(settings.0);
    let draft = provider(ctx)?.draft_routes(ctx, checked(&iface)?, &settings.routes()?)?;
    settings.warn_of_unread(ctx, "require_reboot")?;
    draft.settle(ctx, &settings)
}

/// Returns the global settings, as lines of `KEY=VALUE`.
#[function]
#[returns(List)]
fn get_network_settings(ctx: &Ctx) -> Result<Vec<String>> {
    provider(ctx)?.system(ctx)
}

/// Writes the global settings, and returns their lines.
#[function]
fn build_network_settings(
    ctx: &Ctx,
    /// The settings of `network.system`. With `test=True` nothing is written.
    settings: Extra,
) -> Result<Vec<String>> {
    let settings = Settings::new(
        settings.0.items().into_iter().map(|(key, value)| (key.to_str().to_lowercase(), value)).collect(),
    );
    let draft = provider(ctx)?.draft_system(ctx, &settings)?;
    settings.warn_of_unread(ctx, "require_reboot apply_hostname retain_settings")?;
    draft.settle(ctx, &settings)
}

/// Restarts the network.
#[function]
fn apply_network_settings(
    ctx: &Ctx,
    /// With `apply_hostname`, the machine takes the name `hostname` now. With `require_reboot`, nothing is restarted.
    settings: Extra,
) -> Result<bool> {
    let settings = Settings::new(settings.0);
    if settings.is_on("apply_hostname")? {
        ctx.call("network.mod_hostname", Args::of([settings.required("hostname")?]))?;
    }
    if !settings.is_on("require_reboot")? {
        provider(ctx)?.restart(ctx)?;
    }
    Ok(true)
}

fn restart_service(ctx: &Ctx, name: &str) -> Result<()> {
    if !ctx.call("service.restart", Args::of([name]))?.is_truthy() {
        bail!("the service {name} did not restart");
    }
    Ok(())
}

fn is_dependent(kind: Option<String>) -> bool {
    kind.is_some_and(|kind| ["slave", "teamport", "source"].contains(&&*kind.to_lowercase()))
}

/// Brings an interface up, and returns what was said.
#[function]
fn up(
    ctx: &Ctx,
    /// The interface.
    iface: String,
    /// Its kind. A slave is left to its master.
    iface_type: Option<String>,
) -> Result<Option<String>> {
    (!is_dependent(iface_type)).then(|| provider(ctx)?.up(ctx, checked(&iface)?)).transpose()
}

/// Takes an interface down, and returns what was said.
#[function]
fn down(
    ctx: &Ctx,
    /// The interface.
    iface: String,
    /// Its kind. A slave is left to its master.
    iface_type: Option<String>,
) -> Result<Option<String>> {
    (!is_dependent(iface_type)).then(|| provider(ctx)?.down(ctx, checked(&iface)?)).transpose()
}
