//! The `npm` states.

use std::path::PathBuf;

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, dict, list};
use natron_modules::{Ctx, Environment, plan_with, refuses_extras, without_password};

use super::spec::{Spec, version_of};
use super::{Npm, json_in, specs};
use crate::program::{answer, change, look, settled};

/// By project and name: the version that a package would have, or None.
const FORESEEN: &str = "npm package";

fn key(npm: &Npm, name: &str) -> String {
    format!("{:?} {name}", npm.project())
}

/// What is installed, or in a preview what would be.
fn installed(ctx: &Ctx, npm: &Npm) -> Result<Dict> {
    let host = ctx.host();
    let is_new = npm.project().is_some_and(|dir| host.is_dir(dir) && !host.on_real_machine(|| host.is_dir(dir)));
    let packages = if is_new { Dict::new() } else { npm.installed(ctx)? };
    for (own, version) in host.foreseen(FORESEEN) {
        if let Some(name) = own.strip_prefix(&key(npm, "")) {
            packages.insert(name, dict! { "version" => version });
        }
    }
    Ok(packages)
}

/// Installs packages.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Installed {
    /// A name with any version, range or tag after `@`, or a tarball, a directory or an address.
    name: String,
    /// Several packages, in place of `name`.
    pkgs: Vec<String>,
    /// The project. Without it they are installed for the whole machine.
    dir: Option<PathBuf>,
    /// The user to run as.
    user: Option<String>,
    /// Install them on every run.
    #[default(false)]
    force_reinstall: bool,
    /// The address of the registry.
    registry: Option<String>,
    /// Variables for npm's environment.
    env: Environment,
}

impl State<Ctx> for Installed {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let npm = Npm { dir: self.dir, user: self.user, env: self.env, registry: self.registry };
        let wanted = if self.pkgs.is_empty() { vec![self.name] } else { self.pkgs };
        let present = installed(ctx, &Npm { registry: None, ..npm.clone() })?;
        let (mut due, mut found) = (Vec::new(), Vec::new());
        for text in specs(&wanted)? {
            match if self.force_reinstall { None } else { Spec::parse(text).find(ctx, &npm, &present)? } {
                Some((name, version)) => found.push(format!("{name}@{version}")),
                None => due.push(text.to_owned()),
            }
        }
        let shown = |texts: &[String]| texts.iter().map(|text| without_password(text).to_string()).collect::<Vec<_>>();
        if due.is_empty() {
            return settled(format!("Package(s) '{}' satisfied by {}", shown(&wanted).join(", "), found.join(", ")));
        }
        let (names, changes) = (shown(&due).join(", "), dict! { "old" => list![], "new" => shown(&due) });
        let outcome = Outcome::changed(format!("Package(s) '{names}' successfully installed"), changes.clone());
        let comment = format!("NPM package(s) '{names}' are set to be installed");
        let apply = move |(npm, due): &(Npm, Vec<String>)| {
            let done = change(ctx, &npm.installation(&[], due)?);
            done.map_err(|problem| problem.context(format_args!("Error installing '{names}'")))?;
            let mut outcome = outcome;
            for text in due.iter().filter(|_| !self.force_reinstall) {
                if let Err(problem) = Spec::parse(text).record(ctx, npm) {
                    outcome.warnings.push(format!("the next run will install it again: {}", problem.message()));
                }
            }
            Ok(outcome)
        };
        let foresee = |(npm, due): &(Npm, Vec<String>)| {
            for text in due {
                if let Spec::Registry(name, version) = Spec::parse(text) {
                    ctx.host().foresee(FORESEEN, &key(npm, name), version.trim_start_matches(['^', '~']).into());
                }
            }
            ctx.host().doubt("a package of npm's, which is still to be installed,");
            Ok(())
        };
        Ok(plan_with((npm, due), comment, changes, apply, foresee))
    }
}

/// Removes a package.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Removed {
    /// Its name. With a version or a range after `@`, it is removed only if it has that.
    name: String,
    /// The project. Without it the package is the whole machine's.
    dir: Option<PathBuf>,
    /// The user to run as.
    user: Option<String>,
}

impl State<Ctx> for Removed {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (npm, name) = (Npm { dir: self.dir, user: self.user, ..Npm::default() }, self.name);
        let present =
            if npm.project().is_some_and(|dir| !ctx.host().exists(dir)) { Dict::new() } else { installed(ctx, &npm)? };
        let found = match version_of(&present, &name) {
            Some(_) => Some(name.clone()),
            None => Spec::parse(&name).find(ctx, &npm, &present)?.map(|(package, _)| package),
        };
        let Some(package) = found else { return settled(format!("Package '{name}' is not installed")) };
        let comment = format!("Package '{name}' is set to be removed");
        let apply = move |(npm, package): &(Npm, String)| {
            npm.uninstall(ctx, package)?;
            Ok(Outcome::changed(format!("Package '{name}' was successfully removed"), dict! { &name => "Removed" }))
        };
        let foresee = |(npm, package): &(Npm, String)| {
            ctx.host().foresee(FORESEEN, &key(npm, package), Value::None);
            Ok(())
        };
        Ok(plan_with((npm, package), comment, Dict::new(), apply, foresee))
    }
}

/// Runs `npm install` in a project, and reports a change if that added, removed or replaced a package.
#[derive(Params)]
#[manages(Path)]
pub(super) struct Bootstrap {
    /// The project's directory.
    name: String,
    /// The user to run as.
    user: Option<String>,
    /// npm's report is needed to tell what changed, and is not shown.
    _silent: Ignored,
}

/// npm's report, if it counts any change. Before npm 7 each count is a list.
fn changes_in(report: &str) -> Option<Dict> {
    let counts = json_in(report)?.as_dict()?.clone();
    ["added", "removed", "changed", "updated"].iter().any(|key| counts.flag(key)).then_some(counts)
}

impl State<Ctx> for Bootstrap {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        let manifest = PathBuf::from(&name).join("package.json");
        let npm = Npm { dir: Some(name.clone().into()), user: self.user, ..Npm::default() };
        let (real, dry) =
            (npm.installation(&[], &[])?, npm.installation(&["--dry-run", "--ignore-scripts", "--no-audit"], &[])?);
        ctx.host().require(&manifest)?;
        let (comment, project) = (format!("{name} is set to be bootstrapped"), name.clone());
        let apply = move || {
            Ok(match changes_in(&change(ctx, &real)?) {
                Some(_) => {
                    Outcome::changed("Directory was successfully bootstrapped", dict! { name => "Bootstrapped" })
                }
                None => Outcome::unchanged("Directory is already bootstrapped"),
            })
        };
        let plan = Plan::new(&comment, Dict::new(), apply);
        let dry_run = move || {
            let due = if ctx.host().is_on_disk(&manifest) { changes_in(&look(ctx, &dry)?) } else { Some(Dict::new()) };
            let Some(counts) = due else { return Ok(Outcome::unchanged(format!("{project} is already bootstrapped"))) };
            ctx.host().doubt(&format!("`npm install` in {project}"));
            Ok(Outcome::predicted(comment, dict! { "old" => list![], "new" => counts }))
        };
        Ok(plan.with_dry_run(dry_run).into())
    }
}

/// Takes a package out of npm's cache, or empties that.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct CacheCleaned {
    /// The package. With `name: null`, the whole cache.
    name: Option<String>,
    /// The user whose cache it is.
    user: Option<String>,
    /// npm 5 and later empty the whole cache only with this.
    #[default(false)]
    force: bool,
}

impl State<Ctx> for CacheCleaned {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (npm, name) = (Npm { user: self.user, ..Npm::default() }, self.name.filter(|name| !name.is_empty()));
        let keys = answer(ctx, &npm.command(&["cache", "ls"]).args(specs(name.as_slice())?))?;
        if keys.is_empty() {
            return settled(
                name.map_or("The cache is empty".to_owned(), |name| format!("Package {name} is not in the cache")),
            );
        }
        let command = npm.command(&["cache", "clean"]).args(keys.lines().filter(|_| name.is_some()));
        let what = name.as_deref().unwrap_or("packages");
        let changes = dict! { name.as_deref().unwrap_or("cache") => "Removed" };
        let outcome = Outcome::changed(format!("Cached {what} successfully removed"), changes);
        let apply = move || change(ctx, &command.args(self.force.then_some("--force"))).map(|_| outcome);
        Ok(Plan::new(format!("Cached {what} set to be removed"), Dict::new(), apply).reported_only().into())
    }
}
