//! Kernel modules: those that are loaded, and those that load at boot.

use std::collections::BTreeSet;
use std::path::Path;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, dict, error};
use natron_host::{Attributes, Command, Host};

use super::{check_word, edit, note, noted, read, with_line, with_line_uncommented};
use crate::{Ctx, Module, failed_with, state};

pub(crate) const MODULE: Module = Module {
    name: "kmod",
    doc: "Load and remove kernel modules.",
    functions: &[AVAILABLE, CHECK_AVAILABLE, IS_LOADED, LOAD, LSMOD, MOD_LIST, REMOVE],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

type Names = BTreeSet<String>;

/// The kernel reads a dash in a name as an underscore.
fn canonical(name: &str) -> String {
    name.replace('-', "_")
}

struct Kernel<'a>(&'a Ctx);

impl Kernel<'_> {
    fn host(&self) -> &Host {
        self.0.host()
    }

    /// The lines of `lsmod`, without its heading.
    fn listing(&self) -> Result<String> {
        let real = || {
            Ok(self
                .host()
                .probe(&Command::new("lsmod"))?
                .check()?
                .stdout_text()
                .split_inclusive('\n')
                .skip(1)
                .collect())
        };
        noted(self.host(), "lsmod").map_or_else(real, Ok)
    }

    fn loaded(&self) -> Result<Names> {
        Ok(first_words(&self.listing()?))
    }

    fn boot_file(&self) -> &'static Path {
        Path::new(if self.0.grains().contains("systemd") {
            "/etc/modules-load.d/salt_managed.conf"
        } else {
            "/etc/modules"
        })
    }

    fn at_boot(&self) -> Result<Names> {
        Ok(first_words(&read(self.host(), self.boot_file())?))
    }

    /// The modules that one of the running kernel's lists names: `modules.dep` or `modules.builtin`.
    fn listed(&self, list: &str) -> Result<Names> {
        let release = self.0.grains().get_str("kernelrelease").unwrap_or_default();
        let name = |line: &str| Some(canonical(line.split_once(".ko")?.0.rsplit('/').next()?));
        Ok(read(self.host(), format!("/lib/modules/{release}/{list}"))?.lines().filter_map(name).collect())
    }

    fn available(&self) -> Result<Names> {
        Ok(&self.listed("modules.dep")? | &self.listed("modules.builtin")?)
    }

    /// Runs `modprobe` or `rmmod`, and returns the modules that came or went.
    fn change(&self, program: &str, name: &str) -> Result<Names> {
        check_word("a module's name", name)?;
        let host = self.host();
        let before = self.listing()?;
        host.perform_or_foresee(&Command::new(program).arg(name), || {
            let line = if program == "modprobe" { format!("{name} 0 0\n") } else { String::new() };
            note(host, "lsmod", &with_line(&before, |line| line.split(' ').next() == Some(name), &line));
            Ok(())
        })?;
        Ok(&first_words(&before) ^ &self.loaded()?)
    }

    /// Returns the modules that were loaded or newly listed for boot.
    fn load(&self, module: &str, persist: bool) -> Result<Names> {
        let name = canonical(module);
        let mut changed = self.change("modprobe", &name)?;
        if persist && !self.at_boot()?.contains(&name) {
            let host = self.host();
            let file = self.boot_file();
            let is_commented = |line: &str| line.strip_prefix('#').is_some_and(|rest| canonical(rest.trim()) == name);
            host.make_dirs(file.parent().unwrap_or(file), Attributes::default())?;
            edit(host, file, |text| with_line_uncommented(text, is_commented, &format!("{module}\n")))?;
            changed.insert(name);
        }
        Ok(changed)
    }

    /// Returns the modules that were removed or taken off the list for boot.
    fn remove(&self, module: &str, persist: bool, comment: bool) -> Result<Names> {
        let name = canonical(module);
        let mut changed = if self.loaded()?.contains(&name) { self.change("rmmod", &name)? } else { Names::new() };
        if persist && self.at_boot()?.contains(&name) {
            let revise = |line: &str| match first_words(line).contains(&name) {
                true if comment => format!("#{line}"),
                true => String::new(),
                false => line.to_owned(),
            };
            edit(self.host(), self.boot_file(), |text| text.split_inclusive('\n').map(revise).collect())?;
            changed.insert(name);
        }
        Ok(changed)
    }
}

fn first_words(text: &str) -> Names {
    text.lines()
        .filter_map(|line| line.split_whitespace().next())
        .filter(|word| !word.starts_with(['#', ';']))
        .map(canonical)
        .collect()
}

fn names_or_error(ctx: &Ctx, outcome: Result<Names>, verb: &str, module: &str) -> Value {
    outcome.map_or_else(
        |problem| failed_with(ctx, &format!("Error {verb} module {module}: {problem}")),
        |names| Vec::from_iter(names).into(),
    )
}

/// Lists the modules that the running kernel can load, or has built in.
#[function]
fn available(ctx: &Ctx) -> Result<Vec<String>> {
    Kernel(ctx).available().map(Vec::from_iter)
}

/// Tests whether the running kernel can load a module, or has it built in.
#[function]
fn check_available(
    ctx: &Ctx,
    /// The module's name.
    mod_: String,
) -> Result<bool> {
    Ok(Kernel(ctx).available()?.contains(&canonical(&mod_)))
}

/// Describes each loaded module.
#[function]
fn lsmod(ctx: &Ctx) -> Result<Vec<Dict>> {
    let describe = |line: &str| {
        let mut words = line.split_whitespace();
        let module = words.next()?;
        let size = words.next()?;
        let count = words.next()?;
        let users: Vec<_> = words.next().unwrap_or_default().split_terminator(',').collect();
        Some(dict! { "size" => size, "module" => module, "depcount" => count, "deps" => users })
    };
    Ok(Kernel(ctx).listing()?.lines().filter_map(describe).collect())
}

/// Lists the loaded modules, or those that load at boot.
#[function]
fn mod_list(
    ctx: &Ctx,
    /// List those that load at boot.
    #[default(false)]
    only_persist: bool,
) -> Result<Vec<String>> {
    if only_persist { Kernel(ctx).at_boot() } else { Kernel(ctx).loaded() }.map(Vec::from_iter)
}

/// Tests whether a module is loaded.
#[function]
fn is_loaded(
    ctx: &Ctx,
    /// The module's name.
    mod_: String,
) -> Result<bool> {
    Ok(Kernel(ctx).loaded()?.contains(&canonical(&mod_)))
}

/// Loads a module, and lists it with those that it brought in.
#[function]
fn load(
    ctx: &Ctx,
    /// The module's name.
    mod_: String,
    /// Loads it at boot too.
    #[default(false)]
    persist: bool,
) -> Result<Value> {
    Ok(names_or_error(ctx, Kernel(ctx).load(&mod_, persist), "loading", &mod_))
}

/// Removes a module, and lists what went.
#[function]
fn remove(
    ctx: &Ctx,
    /// The module's name.
    mod_: String,
    /// Take it off the list for boot too.
    #[default(false)]
    persist: bool,
    /// Do that by commenting out its line.
    #[default(true)]
    comment: bool,
) -> Result<Value> {
    Ok(names_or_error(ctx, Kernel(ctx).remove(&mod_, persist, comment), "removing", &mod_))
}

/// A plan to change each module in turn. One that fails does not stop the rest.
fn plan<'a>(due: Vec<String>, change: &'static str, act: impl Fn(&str) -> Result<Names> + 'a) -> Inspection<'a> {
    let subject = format!("Kernel module{} {}", if due.len() == 1 { "" } else { "s" }, due.join(", "));
    let apply = {
        let subject = subject.clone();
        move || {
            let changes = Dict::new();
            let mut problems = Vec::new();
            for module in &due {
                match act(module) {
                    Ok(names) => {
                        for name in names {
                            changes.insert(name, change);
                        }
                    }
                    Err(problem) => problems.push(problem),
                }
            }
            let Some(first) = problems.first() else {
                return Ok(Outcome::changed(format!("{subject} {change}"), changes));
            };
            let comment = problems.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n");
            if changes.is_empty() {
                Err(Diagnostic::error(comment).with_kind(first.kind()))
            } else {
                Ok(Outcome::failed(comment, changes))
            }
        }
    };
    Plan::new(format!("{subject} set to be {change}"), Dict::new(), apply).rehearsed().into()
}

/// Makes sure that kernel modules are loaded.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// The module's name.
    name: String,
    /// Loads them at boot too.
    #[default(false)]
    persist: bool,
    /// Several modules, in place of `name`.
    mods: Option<Vec<String>>,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let kernel = Kernel(ctx);
        let persist = self.persist;
        let modules = self.mods.unwrap_or(vec![self.name]);
        let running = &kernel.loaded()? | &kernel.listed("modules.builtin")?;
        let at_boot = kernel.at_boot()?;
        let is_due = |module: &&String| {
            !running.contains(&canonical(module)) || (persist && !at_boot.contains(&canonical(module)))
        };
        let due: Vec<_> = modules.iter().filter(is_due).cloned().collect();
        if due.is_empty() {
            return Ok(Outcome::unchanged(format!("Kernel module {} is already present", modules.join(", "))).into());
        }
        let available = kernel.available()?;
        Ok(plan(due, "loaded", move |module| match available.contains(&canonical(module)) {
            true => kernel
                .load(module, persist)
                .map_err(|problem| problem.context(format_args!("Failed to load kernel module {module}"))),
            false => Err(error!("Kernel module {module} is unavailable").with_kind(Kind::Missing)),
        }))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that kernel modules are not loaded.
#[derive(Params)]
#[manages(Setting)]
struct Absent {
    /// The module's name.
    name: String,
    /// Takes them off the list for boot too.
    #[default(false)]
    persist: bool,
    /// Does that by commenting out their lines.
    #[default(true)]
    comment: bool,
    /// Several modules, in place of `name`.
    mods: Option<Vec<String>>,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let kernel = Kernel(ctx);
        let Self { name, persist, comment, mods } = self;
        let modules = mods.unwrap_or(vec![name]);
        let held = if persist { &kernel.loaded()? | &kernel.at_boot()? } else { kernel.loaded()? };
        let due: Vec<_> = modules.iter().filter(|module| held.contains(&canonical(module))).cloned().collect();
        if due.is_empty() {
            return Ok(Outcome::unchanged(format!("Kernel module {} is already removed", modules.join(", "))).into());
        }
        Ok(plan(due, "removed", move |module| {
            kernel
                .remove(module, persist, comment)
                .map_err(|problem| problem.context(format_args!("Failed to remove kernel module {module}")))
        }))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
