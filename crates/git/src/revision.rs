//! A git revision's files, written out for as long as they are needed.

use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use natron_config::Roots;
use natron_data::{Dict, Result, error};
use natron_host::{Command, Host, failure};
use tempfile::TempDir;

/// What stands between an environment's name and the plan whose revision a master is to serve it from.
pub const AT_REVISION: &str = "@plan-";

pub struct Revision {
    name: String,
    /// The work tree of its repository.
    origin: PathBuf,
    scratch: TempDir,
}

fn git(directory: &Path) -> Command {
    Command::new("git").arg("-C").arg(directory)
}

fn run(command: &Command) -> Result<String> {
    Ok(Host::new().probe(command)?.check()?.stdout_text().trim_end_matches('\n').to_owned())
}

impl Revision {
    /// Writes out a revision of the repository that holds a directory, beneath `parent`. The repository is left as it is.
    pub fn export(directory: &Path, name: &str, parent: &Path) -> Result<Self> {
        let origin = run(&git(directory).args(["rev-parse", "--show-toplevel"]));
        let origin =
            origin.map_err(|it| it.context(format_args!("cannot find the repository of {}", directory.display())))?;
        let tree =
            run(&git(directory).args(["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{tree}}")]));
        let tree = tree.map_err(|_| error!("the repository at {origin} has no revision `{name}`"))?;
        // Pillar may be among the files.
        let scratch =
            tempfile::Builder::new().prefix("natron-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent);
        let scratch = scratch.map_err(|cause| failure("make a directory in", parent, &cause))?;
        let revision = Self { name: name.to_owned(), origin: origin.into(), scratch };
        let git = || git(&revision.origin).env("GIT_INDEX_FILE", revision.scratch.path().join("index"));
        let prefix = OsString::from_iter([OsStr::new("--prefix="), revision.root().as_ref(), "/".as_ref()]);
        run(&git().args(["read-tree", "--no-sparse-checkout", &tree]))?;
        run(&git().args(["checkout-index", "--all"]).arg(prefix))?;
        Ok(revision)
    }

    fn root(&self) -> PathBuf {
        self.scratch.path().join("tree")
    }

    /// Where a directory of the work tree is in this revision. One from outside it stays as it is.
    fn place_of(&self, directory: &Path) -> PathBuf {
        let real = Host::new().real_path(directory).unwrap_or_else(|_| directory.to_owned());
        real.strip_prefix(&self.origin).map_or_else(|_| directory.to_owned(), |inside| self.root().join(inside))
    }

    /// Moves roots to where they are in this revision.
    pub fn relocate(&self, roots: &mut Roots) {
        roots.iter_mut().flat_map(|(_, directories)| directories).for_each(|own| *own = self.place_of(own));
    }

    /// Writes the paths in some text as git would: `main:top.sls`.
    pub fn relabel(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.root().display()), &format!("{}:", self.name))
    }
}

/// Roots as an option holds them.
pub fn roots_option(roots: &Roots) -> Dict {
    let names = |directories: &[PathBuf]| Vec::from_iter(directories.iter().map(|own| own.display().to_string()));
    roots.iter().map(|(saltenv, directories)| (saltenv, names(directories))).collect()
}
