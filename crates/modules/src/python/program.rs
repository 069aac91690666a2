//! Running one environment's `pip`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use natron_api::{Ignored, Params};
use natron_data::{Dict, LineMap, Result, Value, error, json};
use natron_host::Command;

use super::requirement::{Packages, normalize};
use crate::Ctx;
use crate::cmd::Environment;
use crate::file::paths::missing;

#[derive(Clone, Params)]
pub(super) struct Pip {
    /// A virtual environment, or a `pip` or `python` program. By default it is `python3`.
    #[alias("pip_bin")]
    pub bin_env: Option<PathBuf>,
    /// The user to run it as.
    pub user: Option<String>,
    /// The working directory.
    cwd: Option<PathBuf>,
    /// More environment variables.
    env_vars: Environment,
    /// It only streams pip's output to the log.
    _use_vt: Ignored,
}

/// What each environment was last seen to hold, and in which of the host's generations. Listing takes a while.
#[derive(Default)]
struct Listings(RefCell<HashMap<PlaceAndUser, (u64, Packages)>>);

type PlaceAndUser = (Option<PathBuf>, Option<String>);

impl Pip {
    pub fn command(&self, ctx: &Ctx, verb: &str) -> Result<Command> {
        let module = |python: &Path| Command::new(python).args(["-m", "pip"]);
        let mut command = match self.bin_env.as_deref().filter(|path| *path != Path::new("")) {
            None => module(Path::new("python3")),
            Some(directory) if ctx.host().is_dir(directory) => {
                let python = ["python", "bin/python", "bin/python3"]
                    .map(|name| directory.join(name))
                    .into_iter()
                    .find(|it| ctx.host().is_file(it));
                let python = python.ok_or_else(|| {
                    missing(format!("Could not find a pip binary in virtualenv {}", directory.display()))
                })?;
                module(&python).env("VIRTUAL_ENV", directory)
            }
            Some(python) if python.file_name().is_some_and(|name| name.to_string_lossy().contains("python")) => {
                module(python)
            }
            Some(pip) => Command::new(pip),
        };
        if let Some(directory) = &self.cwd {
            command = command.cwd(directory);
        }
        Ok(self
            .env_vars
            .give_to(command)
            .runas(self.user.as_deref())
            .args([verb, "--disable-pip-version-check"])
            .stdin(""))
    }

    /// An earlier package may yet supply pip itself.
    pub fn ask(&self, ctx: &Ctx, verb: &str, args: &[&str]) -> Result<String> {
        let output = ctx.host().probe(&self.command(ctx, verb)?.args(args))?.check();
        Ok(output.map_err(|problem| problem.with_kind(natron_data::Kind::Missing))?.stdout_text().into_owned())
    }

    /// What `pip list` says of each package.
    pub fn entries(&self, ctx: &Ctx, options: &[&str]) -> Result<Vec<Dict>> {
        let listing = self.ask(ctx, "list", &[&["--format=json"], options].concat())?;
        let entries = json::load(&listing, &LineMap::NONE).ok().and_then(|entries| entries.to_vec());
        Ok(entries
            .ok_or_else(|| error!("pip's list is not JSON"))?
            .iter()
            .filter_map(Value::as_dict)
            .cloned()
            .collect())
    }

    pub fn packages(&self, ctx: &Ctx) -> Result<Packages> {
        let listings = ctx.caches().get::<Listings>();
        let key = (self.bin_env.clone(), self.user.clone());
        let generation = ctx.host().generation();
        if let Some((_, packages)) = listings.0.borrow().get(&key).filter(|(seen, _)| *seen == generation) {
            return Ok(packages.clone());
        }
        let package = |entry: &Dict| Some((normalize(&entry.get_str("name")?), entry.get_str("version")?.to_string()));
        let packages: Packages = self.entries(ctx, &[])?.iter().filter_map(package).collect();
        listings.0.borrow_mut().insert(key, (generation, packages.clone()));
        Ok(packages)
    }

    pub fn freeze(&self, ctx: &Ctx) -> Result<Vec<String>> {
        Ok(self.ask(ctx, "freeze", &["--all"])?.lines().map(str::to_owned).collect())
    }
}
