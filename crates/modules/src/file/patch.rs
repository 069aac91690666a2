use std::path::{Path, PathBuf};

use natron_api::{Args, Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail};
use natron_host::{Attributes, Command, Host, Output};

use super::paths::{absolute, expand, text};
use crate::source::{Source, Variables};
use crate::{Ctx, cmd, words};

/// Applies a patch to a file or folder with the `patch` program, unless it is applied already.
#[derive(Params)]
#[manages(Path)]
pub(super) struct Patch {
    /// The absolute path of the file or folder.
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
    /// For a folder: how many leading parts to drop from the patch's paths.
    strip: Option<u32>,
    /// Whether the patch is applied is found by trying it.
    _hash: Ignored,
    /// It is always tried first.
    _dry_run_first: Ignored,
}

/// `patch` for a file or folder. It asks no questions, and keeps no rejects unless `options` say where.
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
        let (host, path) = (ctx.host(), absolute(ctx.host(), &self.name)?);
        let is_folder = host.require(&path)?.is_dir();
        let (options, patch) = (self.options(is_folder)?, self.fetch(ctx, &path)?);
        // In a preview, `patch` works on a copy, since the file may exist only in the overlay.
        let copy = (host.is_preview() && !is_folder)
            .then(|| ctx.host().temporary_file(None, "", &mut host.open(&path)?, Attributes::default()))
            .transpose()?;
        if is_folder && !host.on_real_machine(|| host.is_dir(&path)) {
            host.doubt("a patch");
            return Ok(Outcome::predicted(
                "The patch would be applied, if it fits the folder once that exists",
                Dict::new(),
            )
            .into());
        }
        let target = copy.as_deref().unwrap_or(&path).to_owned();
        let patching = move |more: &[&str]| {
            command(
                host,
                &target,
                &patch,
                &options.iter().cloned().chain(more.iter().map(|it| it.to_string())).collect::<Vec<_>>(),
            )
        };
        let trial = host.probe(&patching(&["--dry-run"]))?;
        if !trial.success() {
            if host.probe(&patching(&["--dry-run", "--reverse", "--force"]))?.success() {
                return Ok(Outcome::unchanged("Patch was already applied").into());
            }
            if let Some(rejects) = self.reject_file.filter(|_| !host.is_preview()) {
                host.run(&patching(&["--output=/dev/null", &format!("--reject-file={}", text(&rejects))]))?;
            }
            bail!("Patch would not apply cleanly, no changes made\n{}{}", trial.stdout_text(), trial.stderr_text());
        }
        let apply = move || match copy {
            Some(copy) => {
                host.probe(&patching(&["--no-backup-if-mismatch"]))?.check()?;
                host.write(&path, &host.on_real_machine(|| host.read(&copy))?).map(|()| Outcome::unchanged(""))
            }
            None if host.is_preview() => {
                host.doubt("a patch");
                Ok(Outcome::unchanged(""))
            }
            None => host.run(&patching(&[])).map(|output| outcome(&output)),
        };
        Ok(Plan::new("The patch would be applied", cmd::report(&trial), apply).rehearsed().into())
    }
}

fn outcome(output: &Output) -> Outcome {
    match output.success() {
        true => Outcome::changed("Patch successfully applied", cmd::report(output)),
        false => Outcome::failed("Failed to apply patch", cmd::report(output)),
    }
}

impl Patch {
    fn options(&self, is_folder: bool) -> Result<Vec<String>> {
        const OURS: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];
        let mut options = words::split(&self.options)?;
        if let Some(option) = options.iter().find(|option| OURS.iter().any(|ours| option.starts_with(ours))) {
            bail!("The following CLI options are not allowed: {option}");
        }
        options.splice(..0, self.strip.filter(|_| is_folder).map(|parts| format!("-p{parts}")));
        Ok(options)
    }

    fn fetch(&self, ctx: &Ctx, target: &Path) -> Result<natron_host::TempPath> {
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

/// Runs `patch` on a file or folder, and returns what `cmd.run_all` does.
#[function]
pub(super) fn patch(
    ctx: &Ctx,
    originalfile: String,
    patchfile: String,
    #[default("")] options: String,
    #[default(false)] dry_run: bool,
) -> Result<Dict> {
    let (host, mut options) = (ctx.host(), words::split(&options)?);
    options.extend(dry_run.then(|| "--dry-run".to_owned()));
    let command = command(host, &expand(host, &originalfile), &expand(host, &patchfile), &options);
    Ok(cmd::conclude(ctx, &if dry_run { host.probe(&command) } else { host.run(&command) }?))
}
