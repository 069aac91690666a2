//! Mirroring directories with `rsync`.

use std::path::{Path, PathBuf};

use natron_api::{Args, FromValue, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_host::{Attributes, Command, Output, TempDir};
use natron_modules::{Ctx, Module, conclude, refuses_extras, state};

use crate::program::look;

pub(crate) const MODULE: Module = Module {
    name: "rsync",
    doc: "Mirror directories with `rsync`.",
    functions: &[CONFIG, RSYNC, VERSION],
    states: &[state::<Synchronized>("synchronized")],
};

/// Starts each line that names a changed path, so that nothing else that rsync says is taken for one.
const MARK: &str = "natron: ";

/// Each may also come from the option `rsync.NAME`, in the configuration, grains or pillar.
#[derive(Params)]
struct Transfer {
    /// Delete what the source does not have.
    #[default(false)]
    delete: bool,
    /// Replace a directory that is not empty with a file.
    #[default(false)]
    force: bool,
    /// Leave files that are newer at the destination.
    #[default(false)]
    update: bool,
    /// A file with the password for an rsync daemon.
    passwordfile: Option<String>,
    /// Patterns of paths to leave alone.
    exclude: Vec<String>,
    /// A file of such patterns.
    excludefrom: Option<String>,
    /// Only report what would be done.
    #[default(false)]
    dryrun: bool,
    /// More of rsync's options.
    additional_opts: Vec<String>,
}

fn configured(ctx: &Ctx, name: &str, given: impl Into<Value>) -> Result<Value> {
    let given = given.into();
    if given.is_truthy() { Ok(given) } else { ctx.call("config.option", Args::of([format!("rsync.{name}")])) }
}

/// Whether rsync takes a path for one on another machine.
fn is_remote(path: &str) -> bool {
    path.split('/').next().is_some_and(|first| first.contains(':'))
}

/// A copy of a file or a directory of the state tree, and the path that rsync is to be given for it.
fn fetch(ctx: &Ctx, source: &str, saltenv: &str) -> Result<(TempDir, String)> {
    let directory = ctx.host().temporary_directory()?;
    let address = source.trim_end_matches('/');
    let copy = directory.path().join(address.rsplit('/').next().unwrap_or_default()).to_string_lossy().into_owned();
    let get = |function, place: &str| ctx.call(function, Args::of([address, place]).with("saltenv", saltenv));
    let is_found = ctx.host().on_real_machine(|| -> Result<_> {
        Ok(get("cp.get_dir", &directory.path().to_string_lossy())?.is_truthy()
            || get("cp.get_file", &copy)?.is_truthy())
    })?;
    if !is_found {
        bail!("{source} does not exist");
    }
    Ok((directory, copy + &source[address.len()..]))
}

impl Transfer {
    fn command(&self, ctx: &Ctx, rsh: Option<&str>) -> Result<Command> {
        let mut command = Command::new("rsync").arg("-avz");
        for (name, is_on) in [("delete", self.delete), ("force", self.force), ("update", self.update)] {
            command = command.args(configured(ctx, name, is_on)?.is_truthy().then(|| format!("--{name}")));
        }
        let valued = [
            ("rsh", "rsh", Value::from(rsh)),
            ("passwordfile", "password-file", self.passwordfile.clone().into()),
            ("excludefrom", "exclude-from", self.excludefrom.clone().into()),
            ("exclude", "exclude", self.exclude.clone().into()),
        ];
        for (name, option, given) in valued {
            let values = Some(configured(ctx, name, given)?).filter(Value::is_truthy).unwrap_or_default();
            command =
                command.args(Vec::<String>::from_value(&values)?.iter().map(|value| format!("--{option}={value}")));
        }
        Ok(command.args(&self.additional_opts))
    }

    fn is_dry(&self, ctx: &Ctx) -> Result<bool> {
        Ok(configured(ctx, "dryrun", self.dryrun)?.is_truthy())
    }
}

fn transfer(
    ctx: &Ctx,
    command: Command,
    source: &str,
    destination: &str,
    saltenv: &str,
    is_dry: bool,
) -> Result<Output> {
    let fetched = source.starts_with("salt://").then(|| fetch(ctx, source, saltenv)).transpose()?;
    // A fresh copy has new times, so those say nothing.
    let command =
        command.args(fetched.iter().flat_map(|_| ["--checksum", "--no-times"])).args(is_dry.then_some("--dry-run"));
    let command = command.args(["--", fetched.as_ref().map_or(source, |(_, copy)| copy), destination]);
    if is_dry { ctx.host().probe(&command) } else { ctx.host().run(&command) }
}

/// Runs `rsync -avz`, and returns what `cmd.run_all` would.
#[function("src dst delete force update passwordfile exclude excludefrom dryrun rsh additional_opts saltenv")]
#[returns(Process)]
fn rsync(
    ctx: &Ctx,
    /// What to copy. It may be a `salt://` address.
    src: Option<String>,
    /// Where to.
    dst: Option<String>,
    options: Transfer,
    /// The remote shell, with its options.
    rsh: Option<String>,
    /// The environment that a `salt://` address is in.
    #[default("base")]
    saltenv: String,
) -> Result<Dict> {
    let (source, destination) = (configured(ctx, "src", src)?, configured(ctx, "dst", dst)?);
    if !source.is_truthy() || !destination.is_truthy() {
        bail!("src and dst cannot be empty");
    }
    let command = options.command(ctx, rsh.as_deref())?;
    Ok(conclude(ctx, &transfer(ctx, command, &source.to_str(), &destination.to_str(), &saltenv, options.is_dry(ctx)?)?))
}

/// Returns the version of rsync.
#[function]
fn version(ctx: &Ctx) -> Result<String> {
    let said = look(ctx, &Command::new("rsync").arg("--version"))?;
    said.split_whitespace().nth(2).map(str::to_owned).ok_or_else(|| error!("Unable to determine rsync version"))
}

/// Returns the text of the rsync daemon's configuration.
#[function]
fn config(
    ctx: &Ctx,
    /// The file.
    #[default("/etc/rsyncd.conf")]
    conf_path: PathBuf,
) -> Result<String> {
    ctx.host().read_text(conf_path)
}

/// Makes a directory a copy of another. Undo does not take it back.
#[derive(Params)]
#[manages(Path)]
struct Synchronized {
    /// The destination. It must exist, unless `prepare` or `force` is set.
    name: String,
    /// What to copy, as rsync takes it or as a `salt://` address. With a last slash, it is what the directory holds.
    source: String,
    /// Make the destination, with its parents.
    #[default(false)]
    prepare: bool,
    options: Transfer,
}

impl Synchronized {
    fn run(&self, ctx: &Ctx, is_dry: bool) -> Result<Outcome> {
        let (host, name) = (ctx.host(), &self.name);
        let is_local = |path: &str| !is_remote(path) && Path::new(path).has_root();
        if is_local(&self.source) {
            host.require(&self.source)?;
        }
        let is_new = !is_remote(name) && !host.exists(name);
        if is_new && !self.prepare && !self.options.force {
            return Err(error!("Destination directory {name} was not found.").with_kind(Kind::Missing));
        }
        // rsync cannot see what earlier states of a preview have done.
        let is_unseen = |path: &String| is_local(path) && !host.on_real_machine(|| host.exists(path));
        if is_dry && [name, &self.source].into_iter().any(is_unseen) {
            return Ok(Outcome::predicted(format!("{name} would be synchronized"), Dict::new()));
        }
        if is_new && self.prepare {
            host.make_dirs(name, Attributes::default())?;
        }
        let command = self.options.command(ctx, None)?.arg(format!("--out-format={MARK}%i %n%L"));
        let output = transfer(ctx, command, &self.source, name, &ctx.saltenv(), is_dry)?;
        let said = output.stdout_text();
        let (mut copied, mut deleted) = (Vec::new(), Vec::new());
        for (action, path) in said.lines().filter_map(|line| line.strip_prefix(MARK)?.split_once(' ')) {
            // With `-vv` it lists what has not changed too, with only the path's kind.
            if action.len() > 2 {
                if action == "*deleting" { &mut deleted } else { &mut copied }.push(path.trim_start());
            }
        }
        let is_change = !copied.is_empty() || !deleted.is_empty();
        let listed = |mut paths: Vec<&str>| {
            paths.sort_unstable();
            if paths.is_empty() { "N/A".to_owned() } else { paths.join("\n") }
        };
        let changes = if is_change {
            dict! { "copied" => listed(copied), "deleted" => listed(deleted) }
        } else {
            Dict::new()
        };
        let figures = said.trim_end().rsplit("\n\n").next().unwrap_or_default().replace("  ", "\n");
        let summary = figures
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| format!("- {line}"))
            .collect::<Vec<_>>()
            .join("\n");
        match output.clone().check() {
            Err(problem) if is_dry || !is_change => Err(problem),
            Err(problem) => Ok(Outcome::failed(problem.to_string(), changes)),
            Ok(_) if is_dry && is_change => Ok(Outcome::predicted(summary, Dict::new())),
            Ok(_) => Ok(Outcome::changed(summary, changes)),
        }
    }
}

impl State<Ctx> for Synchronized {
    refuses_extras!();

    fn inspect(mut self, ctx: &Ctx) -> Result<Inspection<'_>> {
        ctx.host().require_program("rsync")?;
        // What rsync prints is all that tells of a change.
        self.options.additional_opts.retain(|option| !["-q", "--quiet"].contains(&option.as_str()));
        if self.options.is_dry(ctx)? {
            return Ok(self.run(ctx, true)?.into());
        }
        let state = std::rc::Rc::new(self);
        let shared = state.clone();
        let dry_run = move || {
            let outcome = shared.run(ctx, true)?;
            if outcome.result.is_none() {
                ctx.host().doubt(&format!("the copy to {}", shared.name));
            }
            Ok(outcome)
        };
        Ok(Plan::new("", Dict::new(), move || state.run(ctx, false)).with_dry_run(dry_run).into())
    }
}
