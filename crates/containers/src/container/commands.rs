//! Commands and files inside a container, through the `docker` program.

use std::path::{Path, PathBuf};

use natron_api::{Args, Params, Unsupported, function};
use natron_data::posix::quote;
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Attributes;
use natron_host::providers::check_word;
use natron_modules::Ctx;

use super::functions::Container;
use crate::engine::{Engine, field, option};
use crate::forms::words;
use crate::image::local_copy;

const PATH: &str = "PATH=/bin:/usr/bin:/sbin:/usr/sbin:/opt/bin:/usr/local/bin:/usr/local/sbin";

#[derive(Params)]
pub(crate) struct Driver {
    /// Only `docker-exec`.
    exec_driver: Option<String>,
}

impl Driver {
    fn check(&self) -> Result<()> {
        match self.exec_driver.as_deref() {
            None | Some("docker-exec") => Ok(()),
            Some(other) => bail!("Natron does not support the exec_driver {other}"),
        }
    }
}

#[derive(Params)]
pub(crate) struct Inside {
    container: Container,
    /// The command. As in Salt, this machine's shell reads the line, so a pipe or `;` ends what the container runs.
    cmd: String,
    driver: Driver,
    /// Its input.
    #[secret]
    stdin: Option<String>,
    /// With false, no shell reads the line.
    #[default(true)]
    python_shell: bool,
    /// The level at which its output is logged, or `quiet`.
    #[default("debug")]
    output_loglevel: String,
    /// Natron gives a command no terminal.
    _use_vt: Unsupported,
    /// Do not count a status other than 0 as a failure.
    #[default(false)]
    ignore_retcode: bool,
    /// True keeps the container's own variables. Or names of this process's, to pass on.
    keep_env: Option<Value>,
}

impl Inside {
    /// `function` is one of `cmd`'s.
    fn run(self, ctx: &Ctx, function: &str) -> Result<Value> {
        self.driver.check()?;
        check_word("a container's name", &self.container.name)?;
        let mut line =
            format!("docker exec {}{} ", if self.stdin.is_some() { "-i " } else { "" }, quote(&self.container.name));
        if self.keep_env != Some(true.into()) {
            line += &format!("env -i {PATH} ");
            for name in words(&self.keep_env.filter(Value::is_truthy).into())? {
                line.extend(ctx.host().env(&name).map(|value| quote(&format!("{name}={}", value.display())) + " "));
            }
        }
        let env: Dict = option(ctx, "docker.url")?.map(|url| ("DOCKER_HOST", url)).into_iter().collect();
        let named = dict! {
            "stdin" => self.stdin, "python_shell" => self.python_shell, "output_loglevel" => self.output_loglevel,
            "ignore_retcode" => self.ignore_retcode, "env" => env,
        };
        ctx.call(function, Args { positional: vec![(line + &self.cmd).into()], named })
    }

    fn part(self, ctx: &Ctx, key: &str) -> Result<Value> {
        Ok(self.run(ctx, "cmd.run_all")?.as_dict().map(|all| field(all, key)).into())
    }
}

/// Runs a command in a container, and returns its output.
#[function]
pub(crate) fn run(ctx: &Ctx, inside: Inside) -> Result<Value> {
    inside.run(ctx, "cmd.run")
}

/// Runs a command in a container, and returns what `cmd.run_all` does.
#[function]
#[returns(Process)]
pub(crate) fn run_all(ctx: &Ctx, inside: Inside) -> Result<Value> {
    inside.run(ctx, "cmd.run_all")
}

/// Runs a command in a container, and returns its standard output.
#[function]
pub(crate) fn run_stdout(ctx: &Ctx, inside: Inside) -> Result<Value> {
    inside.part(ctx, "stdout")
}

/// Runs a command in a container, and returns its standard error.
#[function]
pub(crate) fn run_stderr(ctx: &Ctx, inside: Inside) -> Result<Value> {
    inside.part(ctx, "stderr")
}

/// Runs a command in a container, and returns its exit status.
#[function]
#[returns(Status)]
pub(crate) fn retcode(ctx: &Ctx, inside: Inside) -> Result<Value> {
    inside.part(ctx, "retcode")
}

#[derive(Params)]
pub(crate) struct Copying {
    container: Container,
    /// The file to copy.
    source: String,
    /// Its new path, or the directory for it.
    dest: String,
    /// Replace a file that is there.
    #[default(false)]
    overwrite: bool,
    /// Make missing directories above it.
    #[default(false)]
    makedirs: bool,
}

impl Copying {
    /// The new file's path. `holds` asks `test` about a path on that side, and `make` makes a directory there.
    fn target(
        &self,
        holds: impl Fn(&str, &Path) -> Result<bool>,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        check_word("a container's name", &self.container.name)?;
        let mut path = PathBuf::from(&self.dest);
        if !path.has_root() {
            bail!("Destination path must be absolute");
        }
        if holds("-d", &path)? {
            path.push(Path::new(&self.source).file_name().unwrap_or_default());
        }
        match path.parent() {
            Some(parent) if !holds("-d", parent)? && self.makedirs => make(parent)?,
            Some(parent) if !holds("-d", parent)? => bail!("Directory {} does not exist", parent.display()),
            _ if !self.overwrite && holds("-e", &path)? => {
                bail!("Destination path {} already exists. Use overwrite=True to overwrite it", path.display())
            }
            _ => {}
        }
        Ok(path)
    }
}

/// Copies a file out of a container.
#[function]
pub(crate) fn copy_from(ctx: &Ctx, copying: Copying) -> Result<bool> {
    let host = ctx.host();
    let holds = |test: &str, path: &Path| Ok(if test == "-d" { host.is_dir(path) } else { host.exists(path) });
    let target = copying.target(holds, |directory| host.make_dirs(directory, Attributes::default()))?;
    let source = format!("{}:{}", copying.container.name, copying.source);
    host.perform(&Engine::of(ctx).program()?.args(["cp", "--follow-link", &source]).arg(target)).map(|()| true)
}

/// Copies a file into a running container. It may be a `salt://` or `https://` address.
#[function("name source dest exec_driver overwrite makedirs")]
pub(crate) fn copy_to(ctx: &Ctx, copying: Copying, driver: Driver) -> Result<bool> {
    driver.check()?;
    let (host, docker, name) = (ctx.host(), Engine::of(ctx).program()?, &copying.container.name);
    if super::status(&super::inspect(Engine::of(ctx), name)?) != "running" {
        bail!("Container '{name}' is not running");
    }
    let (source, inside) = (local_copy(ctx, &copying.source)?, docker.clone().args(["exec", name]));
    let holds = |test: &str, path: &Path| Ok(host.probe(&inside.clone().args(["test", test]).arg(path))?.success());
    let target =
        copying.target(holds, |directory| host.perform(&inside.clone().args(["mkdir", "-p"]).arg(directory)))?;
    host.perform(&docker.args(["cp", "--follow-link"]).arg(source).arg(format!("{name}:{}", target.display())))
        .map(|()| true)
}
