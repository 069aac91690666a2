use std::path::Path;
use std::rc::Rc;

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::{Attributes, Command, Output};

use super::install::{Installation, Lines, Options};
use super::pip::doubt;
use super::program::Pip;
use crate::cmd::{self, Items};
use crate::file::paths::absolute;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "virtualenv",
    doc: "Make Python virtual environments.",
    functions: &[CREATE],
    states: &[state::<Managed>("manage"), state::<Managed>("managed")],
};

#[derive(Params)]
struct Creation {
    /// The program that makes it: `virtualenv`, which is the default if it is installed, `venv`, or a Python.
    venv_bin: Option<String>,
    /// Let it see the system's packages.
    #[default(false)]
    system_site_packages: bool,
    /// Empty it and make it again, on every run.
    #[default(false)]
    clear: bool,
    /// The interpreter that it is for.
    python: Option<String>,
    /// More directories for `virtualenv` to find pip in.
    extra_search_dir: Items,
    /// Whether `virtualenv` must do without the newest pip.
    never_download: Option<bool>,
    /// Its name in the shell's prompt.
    prompt: Option<String>,
    /// virtualenv dropped it in 1.10, and Salt does not pass it on.
    _distribute: Ignored,
}

impl Creation {
    fn command(&self, ctx: &Ctx) -> Result<Command> {
        let host = ctx.host();
        let configured =
            || ctx.pillar().get_str("venv_bin").or(ctx.opts().get_str("venv_bin")).map(|name| name.to_string());
        let program =
            self.venv_bin.clone().or_else(configured).or_else(|| host.which("virtualenv").map(|_| "virtualenv".into()));
        let program = program.unwrap_or_else(|| "venv".into());
        let python = self.python.as_deref().filter(|it| !it.is_empty());
        let is_python =
            Path::new(&program).file_name().is_some_and(|name| name.to_string_lossy().starts_with("python"));
        let command = match (program.as_str(), python) {
            (_, Some(_)) if is_python => {
                bail!("Pass the target interpreter either as `venv_bin` or as `python`, not both.")
            }
            ("venv", _) => Command::new(host.require_program(python.unwrap_or("python3"))?).args(["-m", "venv"]),
            _ if is_python => Command::new(host.require_program(&program)?).args(["-m", "venv"]),
            _ => Command::new(host.require_program(&program)?).args(python.map(|python| format!("--python={python}"))),
        };
        Ok(command
            .args(self.extra_search_dir.0.iter().map(|directory| format!("--extra-search-dir={directory}")))
            .args(self.never_download.map(|never| if never { "--never-download" } else { "--download" }))
            .args(self.prompt.as_ref().map(|prompt| format!("--prompt={prompt}")))
            .args(self.clear.then_some("--clear"))
            .args(self.system_site_packages.then_some("--system-site-packages")))
    }

    /// A new directory that was left half made is removed, or it would pass for a finished one.
    fn run(&self, ctx: &Ctx, directory: &Path, user: Option<&str>) -> Result<Output> {
        let host = ctx.host();
        let existed = ctx.host().exists(directory);
        let output = host.run(&self.command(ctx)?.arg(directory).runas(user).stdin(""))?;
        if !output.success() && !existed && host.exists(directory) {
            host.remove_tree(directory)?;
        }
        Ok(output)
    }
}

/// Makes a virtual environment, and returns what `cmd.run_all` does.
#[function(".. system_site_packages distribute clear python extra_search_dir never_download prompt")]
fn create(
    ctx: &Ctx,
    /// The directory's absolute path.
    path: String,
    creation: Creation,
    /// The user to make it as.
    user: Option<String>,
) -> Result<Dict> {
    Ok(cmd::report(&creation.run(ctx, &absolute(ctx.host(), &path)?, user.as_deref())?))
}

/// Makes a Python virtual environment, and installs packages in it.
#[derive(Params)]
struct Managed {
    /// The directory's absolute path.
    name: String,
    creation: Creation,
    /// Packages to install.
    pip_pkgs: Lines,
    pip: Pip,
    options: Options,
}

impl State<Ctx> for Managed {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, creation, pip_pkgs, mut pip, options } = self;
        let host = ctx.host();
        let directory = absolute(ctx.host(), &name)?;
        pip.bin_env = Some(directory.clone());
        let exists = host.exists(directory.join("bin/python"));
        let has_packages = options.has_files() || !pip_pkgs.0.is_empty();
        let is_made = !exists || creation.clear;
        let mut installation = Installation::new(pip, options, &pip_pkgs.0)?;
        if !is_made && (!has_packages || !installation.is_due(ctx)?) {
            return Ok(Outcome::unchanged("virtualenv exists").into());
        }
        // Salt gives what `python -V` prints on standard error, which since Python 3.4 is nothing.
        let predicted = if exists && is_made {
            dict! { "cleared_packages" => installation.pip.freeze(ctx)?, "old" => "" }
        } else {
            Dict::new()
        };
        let comment = format!("Virtualenv {name} is set to be {}", if is_made { "created" } else { "given packages" });
        let changes = predicted.shallow_copy();
        let work = Rc::new((creation, installation, directory));
        let previewed = work.clone();
        let apply = move || {
            let (creation, installation, directory) = &*work;
            if is_made {
                creation.run(ctx, directory, installation.pip.user.as_deref())?.check()?;
                changes.insert("new", "");
            }
            Ok(match has_packages.then(|| add_packages(ctx, installation, &changes)) {
                Some(Err(problem)) => Outcome::failed(problem.to_string(), changes),
                _ => Outcome::changed(if is_made { "Created new virtualenv" } else { "virtualenv exists" }, changes),
            })
        };
        let predict = move |prediction| {
            let (creation, installation, directory) = &*previewed;
            if !is_made && !installation.would_change(ctx)? {
                return Ok(Outcome::unchanged("virtualenv exists"));
            }
            let owner = installation.pip.user.as_ref().map(|name| host.require_user(name)).transpose()?;
            if is_made {
                creation.command(ctx)?;
            }
            host.make_dirs(
                directory,
                Attributes { mode: None, uid: owner.as_ref().map(|it| it.uid), gid: owner.map(|it| it.gid) },
            )?;
            doubt(ctx).map(|()| prediction)
        };
        Ok(Plan::new(comment, predicted, apply).predicted_by(predict).into())
    }
}

fn add_packages(ctx: &Ctx, installation: &Installation, changes: &Dict) -> Result<()> {
    let before = installation.pip.freeze(ctx)?;
    let output = installation.run(ctx)?;
    let after = installation.pip.freeze(ctx)?;
    let only_in = |these: &[String], those: &[String]| -> Value {
        let lines: Vec<&String> = these.iter().filter(|line| !those.contains(line)).collect();
        if lines.is_empty() { "".into() } else { lines.into() }
    };
    if before != after {
        changes.insert("packages", dict! { "new" => only_in(&after, &before), "old" => only_in(&before, &after) });
    }
    output.check().map(drop)
}
