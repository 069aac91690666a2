//! Node's packages, with `npm`.

mod range;
mod spec;
mod states;

use std::path::PathBuf;

use natron_api::function;
use natron_data::{Dict, LineMap, Result, Value, bail, error, json};
use natron_host::{Command, Output};
use natron_modules::{Ctx, Environment, Module, state};

use crate::program::{ask, change, look, text};

pub(crate) const MODULE: Module = Module {
    name: "npm",
    doc: "Install and remove Node's packages, in a project or for the whole machine.",
    functions: &[CACHE_CLEAN, CACHE_LIST, CACHE_PATH, INSTALL, LIST, UNINSTALL],
    states: &[
        state::<states::Bootstrap>("bootstrap"),
        state::<states::CacheCleaned>("cache_cleaned"),
        state::<states::Installed>("installed"),
        state::<states::Removed>("removed"),
    ],
};

/// Where packages are, and who asks for them.
#[derive(Clone, Default)]
struct Npm {
    /// The project. Without one, packages are the whole machine's.
    dir: Option<PathBuf>,
    user: Option<String>,
    env: Environment,
    registry: Option<String>,
}

/// The JSON that npm prints, after any lines of its own or of a package's scripts.
fn json_in(output: &str) -> Option<Value> {
    let starts = output
        .split_inclusive('\n')
        .scan(0, |offset, line| Some((std::mem::replace(offset, *offset + line.len()), line)));
    let mut documents = starts.filter(|(_, line)| line.starts_with(['{', '[']));
    documents.find_map(|(start, _)| json::load(&output[start..], &LineMap::NONE).ok())
}

fn specs<T: AsRef<str>>(packages: &[T]) -> Result<Vec<&str>> {
    if packages.iter().any(|package| package.as_ref().is_empty() || package.as_ref().starts_with('-')) {
        bail!("the name of a package may not be empty or start with `-`");
    }
    Ok(packages.iter().map(AsRef::as_ref).collect())
}

impl Npm {
    fn project(&self) -> Option<&PathBuf> {
        self.dir.as_ref().filter(|dir| !dir.as_os_str().is_empty())
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("npm").args(words).runas(self.user.as_deref()).env("NO_UPDATE_NOTIFIER", "1");
        // An address may hold a password, so it is kept out of the process list.
        if let Some(registry) = self.registry.as_ref().filter(|registry| !registry.is_empty()) {
            command = command.env("npm_config_registry", registry);
        }
        self.env.give_to(self.project().into_iter().fold(command, Command::cwd))
    }

    /// A command that works on the project's packages, or the machine's.
    fn scoped(&self, words: &[&str]) -> Command {
        self.command(words).args(self.project().is_none().then_some("--global"))
    }

    fn list(&self, ctx: &Ctx, more: &[&str]) -> Result<Dict> {
        let output = ask(ctx, &self.scoped(&["list", "--json"]).args(more))?;
        // It fails for a project with unmet dependencies, and still lists the rest.
        let tree = json_in(&output.stdout_text()).and_then(|tree| tree.as_dict().cloned()).unwrap_or_default();
        let code = tree.get_dict("error").and_then(|problem| problem.get_str("code"));
        // A global directory is made by the first installation.
        if !matches!(code.as_deref(), Some("ELSPROBLEMS" | "ENOENT")) && (code.is_some() || output.stdout.is_empty()) {
            Output::clone(&output).check()?;
        }
        Ok(tree.get_dict("dependencies").unwrap_or_default())
    }

    fn installed(&self, ctx: &Ctx) -> Result<Dict> {
        self.list(ctx, &["--depth=0"])
    }

    fn installation(&self, options: &[&str], packages: &[String]) -> Result<Command> {
        if packages.is_empty() && self.project().is_none() {
            return Err(error!("there is nothing to install").hint("give a package, or a project's `dir`"));
        }
        Ok(self.scoped(&["install", "--json"]).args(options).args(specs(packages)?))
    }

    fn uninstall(&self, ctx: &Ctx, package: &str) -> Result<bool> {
        change(ctx, &self.scoped(&["uninstall"]).args(specs(&[package])?)).map(|_| true)
    }
}

/// Installs packages, or with none a project's dependencies. It returns npm's report.
#[function]
fn install(
    ctx: &Ctx,
    /// A package, in any form that npm takes.
    pkg: Option<String>,
    /// Several packages.
    pkgs: Vec<String>,
    /// The project. Without it they are installed for the whole machine.
    dir: Option<PathBuf>,
    /// The user to run as.
    runas: Option<String>,
    /// The address of the registry.
    registry: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
    /// Only report what would be done.
    #[default(false)]
    dry_run: bool,
    /// Pass `--silent`, with which npm 7 and later report nothing.
    #[default(true)]
    silent: bool,
) -> Result<Value> {
    let options: Vec<_> =
        [silent.then_some("--silent"), dry_run.then_some("--dry-run")].into_iter().flatten().collect();
    let packages = pkg.filter(|pkg| !pkg.is_empty()).map_or(pkgs, |pkg| vec![pkg]);
    let report = change(ctx, &Npm { dir, user: runas, env, registry }.installation(&options, &packages)?)?;
    Ok(json_in(&report).unwrap_or_else(|| report.into()))
}

/// Removes a package.
#[function]
fn uninstall(
    ctx: &Ctx,
    /// Its name.
    pkg: String,
    /// The project. Without it the package is the whole machine's.
    dir: Option<PathBuf>,
    /// The user to run as.
    runas: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
) -> Result<bool> {
    Npm { dir, user: runas, env, registry: None }.uninstall(ctx, &pkg)
}

/// Returns the packages that are installed, by name.
#[function]
#[returns(Dict)]
fn list(
    ctx: &Ctx,
    /// Only this one.
    pkg: Option<String>,
    /// The project. Without it they are the whole machine's.
    dir: Option<PathBuf>,
    /// The user to run as.
    runas: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
    /// How many levels of their dependencies to list.
    depth: Option<u32>,
) -> Result<Dict> {
    let depth = depth.map(|depth| format!("--depth={depth}"));
    let more: Vec<_> = depth.as_deref().into_iter().chain(specs(pkg.as_slice())?).collect();
    Npm { dir, user: runas, env, registry: None }.list(ctx, &more)
}

/// Empties npm's cache.
#[function]
fn cache_clean(
    ctx: &Ctx,
    /// Only the entry with this key.
    path: Option<String>,
    /// The user whose cache it is.
    runas: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
    /// npm 5 and later empty the whole cache only with this.
    #[default(false)]
    force: bool,
) -> Result<bool> {
    let command = Npm { user: runas, env, ..Npm::default() }.command(&["cache", "clean"]);
    change(ctx, &command.args(specs(path.as_slice())?).args(force.then_some("--force"))).map(|_| true)
}

/// Returns the keys of npm's cache, one to a line.
#[function]
fn cache_list(
    ctx: &Ctx,
    /// Only those of this package.
    path: Option<String>,
    /// The user whose cache it is.
    runas: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
) -> Result<String> {
    look(ctx, &Npm { user: runas, env, ..Npm::default() }.command(&["cache", "ls"]).args(specs(path.as_slice())?))
}

/// Returns the directory of npm's cache.
#[function]
fn cache_path(
    ctx: &Ctx,
    /// The user whose cache it is.
    runas: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
) -> Result<String> {
    Ok(text(
        &ctx.host().probe(&Npm { user: runas, env, ..Npm::default() }.command(&["config", "get", "cache"]))?.check()?,
    ))
}
