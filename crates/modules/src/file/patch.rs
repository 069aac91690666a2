use std::path::{Path, PathBuf};

use natron_api::{Args, Ignored, Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, Value, bail, error};
use natron_host::{Attributes, Command, Host, Output, TempPath};

use super::paths::{absolute, expand, text};
use crate::source::{Source, Variables};
use crate::{Ctx, cmd, words};

/// Applies a patch to a file or directory with the `patch` program, unless it is applied already.
#[derive(Params)]
#[manages(Path)]
pub(super) struct Patch {
    /// The absolute path of the file or directory.
    name: String,
    /// Where the patch is. Of a list, the first that exists is used.
    #[source]
    source: Value,
    /// The patch's hash, which a download needs.
    #[source]
    source_hash: Option<String>,
    /// The name to look for, if that is a list of hashes.
    source_hash_name: Option<String>,
    /// Do not check the hash.
    #[default(false)]
    skip_verify: bool,
    /// The template engine to render the patch with.
    template: Option<String>,
    variables: Variables,
    /// More options for `patch`.
    #[default("")]
    options: String,
    /// Where to save the hunks that fail.
    reject_file: Option<PathBuf>,
    /// For a directory: how many leading parts to drop from the patch's paths.
    strip: Option<u32>,
    /// Whether the patch is applied is found by trying it.
    _hash: Ignored,
    /// It is always tried first.
    _dry_run_first: Ignored,
}

/// `patch` for a file or directory. It asks no questions, and keeps no rejects unless `options` say where.
fn command(host: &Host, target: &Path, patch: &Path, options: &[String]) -> Command {
    let has =
        |prefixes: [&str; 2]| options.iter().any(|option| prefixes.iter().any(|prefix| option.starts_with(prefix)));
    let mut command = Command::new("patch").arg("--forward").args(options).arg("-i").arg(patch).stdin("");
    if !has(["-r", "--reject-file"]) {
        command = command.arg("--reject-file=-");
    }
    match host.on_real_machine(|| host.is_dir(target)) {
        true => command.args((!has(["-p", "--strip"])).then_some("--strip=0")).arg("-d").arg(target),
        false => command.arg("--").arg(target),
    }
}

impl State<Ctx> for Patch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(ctx.host(), &self.name)?;
        let is_directory = host.require(&path)?.is_dir();
        let job = Job { host, options: self.options(is_directory)?, patch: self.fetch(ctx, &path)?, path };
        if is_directory && !host.on_real_machine(|| host.is_dir(&job.path)) {
            host.doubt("a patch");
            let comment = "The patch would be applied, if it fits the directory once that exists";
            return Ok(Outcome::predicted(comment, Dict::new()).into());
        }
        // `patch` cannot see what an earlier state of a preview has written, so then it is tried on a copy.
        let copy = if is_directory || host.is_on_disk(&job.path) { None } else { Some(job.copy()?) };
        let target = copy.as_deref().unwrap_or(&job.path);
        let trial = host.probe(&job.command(target, &["--dry-run"]))?;
        if !trial.success() {
            if host.probe(&job.command(target, &["--dry-run", "--reverse", "--force"]))?.success() {
                return Ok(Outcome::unchanged("Patch was already applied").into());
            }
            if let Some(rejects) = &self.reject_file {
                let save = job.command(target, &["--output=/dev/null", &format!("--reject-file={}", text(rejects))]);
                host.side_effect(|| host.run(&save).map(drop))?;
            }
            bail!("Patch would not apply cleanly, no changes made\n{}{}", trial.stdout_text(), trial.stderr_text());
        }
        Ok(crate::plan_with(
            job,
            "The patch would be applied".to_owned(),
            cmd::report(&trial),
            Job::apply,
            Job::foresee,
        ))
    }
}

/// A patch that has been fetched, and what it is for.
struct Job<'a> {
    host: &'a Host,
    path: PathBuf,
    patch: TempPath,
    options: Vec<String>,
}

impl Job<'_> {
    fn command(&self, target: &Path, more_options: &[&str]) -> Command {
        let mut options = self.options.clone();
        options.extend(more_options.iter().map(|option| option.to_string()));
        command(self.host, target, &self.patch, &options)
    }

    fn copy(&self) -> Result<TempPath> {
        self.host.temporary_file(None, "", &mut self.host.open(&self.path)?, Attributes::default())
    }

    fn apply(&self) -> Result<Outcome> {
        Ok(outcome(&self.host.run(&self.command(&self.path, &[]))?))
    }

    /// Patches a copy of a file, and gives the preview the result. A directory's files are not followed.
    fn foresee(&self) -> Result<()> {
        let host = self.host;
        if host.is_dir(&self.path) {
            host.doubt("a patch");
            return Ok(());
        }
        let copy = self.copy()?;
        host.probe(&self.command(&copy, &["--no-backup-if-mismatch"]))?.check()?;
        host.write(&self.path, &host.on_real_machine(|| host.read(&copy))?)
    }
}

fn outcome(output: &Output) -> Outcome {
    match output.success() {
        true => Outcome::changed("Patch successfully applied", cmd::report(output)),
        false => Outcome::failed("Failed to apply patch", cmd::report(output)),
    }
}

impl Patch {
    fn options(&self, is_directory: bool) -> Result<Vec<String>> {
        const OURS: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];
        let mut options = words::split(&self.options)?;
        if let Some(option) = options.iter().find(|option| OURS.iter().any(|ours| option.starts_with(ours))) {
            return Err(error!("The following CLI options are not allowed: {option}").blaming("options"));
        }
        options.splice(..0, self.strip.filter(|_| is_directory).map(|parts| format!("-p{parts}")));
        Ok(options)
    }

    fn fetch(&self, ctx: &Ctx, target: &Path) -> Result<TempPath> {
        let checks =
            Args::default().with("source_hash", self.source_hash.clone()).with("skip_verify", self.skip_verify);
        let source = Source::choose(
            ctx,
            &self.source,
            &checks.with("source_hash_name", self.source_hash_name.clone()).bind()?,
            target,
        )?;
        let local = source.fetch(ctx)?;
        let patch = match &self.template {
            Some(engine) => source.location.render(ctx, &local, engine, &self.variables.over(Dict::new()))?,
            None => ctx.host().read(local)?,
        };
        ctx.host().temporary_file(None, "", &mut &patch[..], Attributes::default())
    }
}

/// Runs `patch` on a file or directory, and returns what `cmd.run_all` does.
#[function]
pub(super) fn patch(
    ctx: &Ctx,
    /// The file or directory to patch.
    originalfile: String,
    /// The path of the patch.
    patchfile: String,
    /// More options for `patch`.
    #[default("")]
    options: String,
    /// Only try the patch, and change nothing.
    #[default(false)]
    dry_run: bool,
) -> Result<Dict> {
    let host = ctx.host();
    let mut options = words::split(&options)?;
    options.extend(dry_run.then(|| "--dry-run".to_owned()));
    let command = command(host, &expand(host, &originalfile), &expand(host, &patchfile), &options);
    Ok(cmd::conclude(ctx, &if dry_run { host.probe(&command) } else { host.run(&command) }?))
}
