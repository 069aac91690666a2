//! The modules of the policy.

use std::io::Read;
use std::path::{Path, PathBuf};

use natron_api::{Args, FromValue, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_host::Command;
use natron_modules::{Ctx, refuses_extras};

use super::{configured, succeeds};
use crate::listing::{Listing, ask, settled};

/// Whether each is enabled.
const MODULES: Listing = Listing {
    name: "selinux modules",
    read: |ctx| {
        let listing = ask(ctx, &Command::new("semodule").arg("--list-modules=full"))?;
        let entry =
            |line: &str| Some((line.split_whitespace().nth(1)?.to_owned(), !line.trim().ends_with(" disabled")));
        Ok(listing.lines().filter_map(entry).collect())
    },
};

fn semodule(verb: &str, subject: &str) -> Command {
    Command::new("semodule").arg(format!("--{verb}={subject}"))
}

fn is_enabling(state: &Value) -> Result<bool> {
    match &*state.to_str().to_lowercase() {
        "enabled" | "1" | "on" | "yes" | "true" => Ok(true),
        "disabled" | "0" | "off" | "no" | "false" => Ok(false),
        _ => bail!("{state} is not a valid state for a module"),
    }
}

fn toggle(name: &str, enables: bool) -> Command {
    semodule(if enables { "enable" } else { "disable" }, name)
}

/// Returns whether each module is `Enabled`. Its `Version` is None, since `semodule` no longer gives one.
#[function]
#[returns(Dict)]
pub(super) fn list_semod(ctx: &Ctx) -> Result<Dict> {
    Ok(MODULES.get(ctx)?.map_values(|enabled| dict! { "Enabled" => enabled, "Version" => () }.into()))
}

/// Returns one entry of `selinux.list_semod`, or nothing.
#[function]
#[returns(Dict)]
pub(super) fn getsemod(
    ctx: &Ctx,
    /** Its name. */
    module: String,
) -> Result<Dict> {
    Ok(list_semod(ctx)?.get_dict(&module).unwrap_or_default())
}

/// Enables or disables a module, and returns whether that succeeded.
#[function]
pub(super) fn setsemod(
    ctx: &Ctx,
    /// Its name.
    module: String,
    /// `enabled` or `disabled`.
    state: Value,
) -> Result<bool> {
    succeeds(ctx, &toggle(&module, is_enabling(&state)?))
}

fn local_copy(ctx: &Ctx, source: &str) -> Result<PathBuf> {
    if !source.starts_with("salt://") {
        return Ok(source.into());
    }
    let cached = Some(ctx.call("cp.cache_file", Args::of([source]))?).filter(Value::is_truthy);
    PathBuf::from_value(&cached.ok_or_else(|| error!("Source file {source} not found"))?)
}

/// Installs a module, and returns whether that succeeded.
#[function]
pub(super) fn install_semod(
    ctx: &Ctx,
    /// The path or `salt://` address of a `.pp` or `.cil` file.
    #[source]
    module_path: String,
) -> Result<bool> {
    succeeds(ctx, &semodule("install", &local_copy(ctx, &module_path)?.to_string_lossy()))
}

/// Removes a module, and returns whether that succeeded.
#[function]
pub(super) fn remove_semod(
    ctx: &Ctx,
    /** Its name. */
    module: String,
) -> Result<bool> {
    succeeds(ctx, &semodule("remove", &module))
}

/// A module's content. The store keeps it compressed, and some are shipped so.
fn unpacked(ctx: &Ctx, path: &Path) -> Result<Vec<u8>> {
    let (bytes, mut plain) = (ctx.host().read(path)?, Vec::new());
    Ok(if bzip2::read::BzDecoder::new(&*bytes).read_to_end(&mut plain).is_ok() { plain } else { bytes })
}

/// A file to install, unless the store has a module with the same content.
struct Installation {
    path: PathBuf,
    name: String,
}

impl Installation {
    fn if_due(ctx: &Ctx, source: &str, name: Option<&str>) -> Result<Option<Self>> {
        let path = local_copy(ctx, source)?;
        let content = unpacked(ctx, &path)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let (name, policy) =
            (name.unwrap_or(&stem).to_owned(), configured(ctx, "SELINUXTYPE").unwrap_or("targeted".into()));
        // RHEL 7 keeps the store under /etc. A compiled module is stored under its own name, and not its file's.
        let stores =
            ["/var/lib", "/etc"].map(|top| PathBuf::from(format!("{top}/selinux/{policy}/active/modules/400")));
        let holds = |module: PathBuf| {
            ["hll", "cil"].iter().any(|it| unpacked(ctx, &module.join(it)).is_ok_and(|it| it == content))
        };
        let is_stored = stores.iter().any(|store| holds(store.join(&name)))
            || stores
                .iter()
                .any(|store| ctx.host().read_dir(store).unwrap_or_default().iter().any(|it| holds(store.join(it))));
        Ok((!is_stored).then_some(Self { path, name }))
    }

    fn apply(&self, ctx: &Ctx) -> Result<()> {
        MODULES.change(ctx, &semodule("install", &self.path.to_string_lossy()), |modules| {
            modules.insert(&self.name, modules.get(&*self.name).unwrap_or(true.into()));
            ctx.host().doubt(&format!("the SELinux module {}", self.name));
            Ok(())
        })
    }
}

fn plan<'a>(
    [due, done]: [String; 2],
    changes: Dict,
    apply: impl FnOnce() -> Result<()> + 'a,
) -> Result<Inspection<'a>> {
    let outcome = Outcome::changed(done, changes.clone());
    Ok(Plan::new(due, changes, move || apply().map(|()| outcome)).rehearsed().into())
}

/// Installs a module, unless one with the same content is installed.
#[derive(Params)]
pub(super) struct ModuleInstall {
    /// The path or `salt://` address of a `.pp` or `.cil` file.
    #[source]
    name: String,
}

impl State<Ctx> for ModuleInstall {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let say = |what| format!("Module {} {what} installed", self.name);
        let Some(installation) = Installation::if_due(ctx, &self.name, None)? else {
            return settled(say("is already"));
        };
        plan([say("would be"), say("has been")], dict! { "installed" => &self.name }, move || installation.apply(ctx))
    }
}

/// Removes a module.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct ModuleRemove {
    /// The module's name.
    name: String,
}

impl State<Ctx> for ModuleRemove {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        if !MODULES.get(ctx)?.contains(&*name) {
            return settled(format!("Module {name} is already absent"));
        }
        let comments = ["would be", "has been"].map(|what| format!("Module {name} {what} removed"));
        plan(comments, dict! { "removed" => &name }, move || {
            MODULES.change(ctx, &semodule("remove", &name), |modules| {
                modules.remove(&*name);
                Ok(())
            })
        })
    }
}

/// Enables or disables a module, and installs or removes it if asked.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct PolicyModule {
    /// The module's name.
    name: String,
    /// `enabled` or `disabled`.
    #[default("Enabled")]
    module_state: Value,
    /// Only `any`, since `semodule` no longer gives versions.
    #[default("any")]
    version: String,
    /// Install it, unless one with the same content is installed.
    #[default(false)]
    install: bool,
    /// For that, the path or `salt://` address of a `.pp` or `.cil` file.
    #[source]
    source: Option<String>,
    /// Remove it.
    #[default(false)]
    remove: bool,
}

impl State<Ctx> for PolicyModule {
    fn vet(&self) -> Result<()> {
        if self.install && self.remove {
            return Err(error!("Cannot install and remove at the same time").blaming("remove"));
        }
        if self.version != "any" && !self.remove {
            return Err(
                error!("`version` cannot be checked, since semodule 2.4 and later give none").blaming("version")
            );
        }
        is_enabling(&self.module_state).map(drop).map_err(|problem| problem.blaming("module_state"))
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let Self { name, module_state, install, source, remove, .. } = self;
        if remove {
            return ModuleRemove { name }.inspect(ctx);
        }
        let (source, enables) = (source.unwrap_or_else(|| name.clone()), is_enabling(&module_state)?);
        let installation = if install { Installation::if_due(ctx, &source, Some(&name))? } else { None };
        let is_enabled = match MODULES.get(ctx)?.get(&*name) {
            None if installation.is_none() => {
                return Err(error!("Module {name} is not available").with_kind(Kind::Missing));
            }
            found => found.is_none_or(|enabled| enabled.is_truthy()),
        };
        let changes: Dict = installation.iter().map(|_| ("installed", &source)).collect();
        let mut comments = ["would be", "has been"].map(|what| format!("Module {name} {what} installed"));
        if is_enabled != enables {
            changes.insert("Enabled", dict! { "old" => is_enabled, "new" => enables });
            comments =
                ["is set to be toggled", "has been set"].map(|what| format!("Module {name} {what} to {module_state}"));
        }
        if changes.is_empty() {
            return settled(format!("Module {name} is in the desired state"));
        }
        plan(comments, changes, move || {
            installation.map_or(Ok(()), |installation| installation.apply(ctx))?;
            if is_enabled == enables {
                return Ok(());
            }
            MODULES.change(ctx, &toggle(&name, enables), |modules| {
                modules.insert(&name, enables);
                Ok(())
            })
        })
    }
}
