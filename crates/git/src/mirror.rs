//! The copy of one remote in the cache.
//!
//! | Path | Holds |
//! |---|---|
//! | `repository` | The bare repository |
//! | `references` | A line of `COMMIT NAME` for each branch and tag. It is replaced whole, after a good fetch |
//! | `checkouts/COMMIT` | That commit's files. Whoever reads them holds a shared lock on the directory |
//! | `checkouts/COMMIT.few/HASH` | The one file whose path has that hash, or nothing if the commit lacks it |
//! | `lock` | Locked during a fetch. The kernel releases it, however its holder ends |
//! | `tried` | Nothing. It is there once a fetch has ended, well or not |

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::digest::Algorithm;
use natron_data::{Result, error};
use natron_host::{Command, Host, failure};

use crate::remote::Remote;
use crate::transport::Transport;

/// Under `cachedir`. The number is the version of the layout.
const CACHE: &str = "git/1";
/// A highstate reads the top file of every branch, and perhaps what that imports, but uses the rest of only one or two.
const FEW_FILES: usize = 4;
const TIME_LIMIT: Duration = Duration::from_secs(600);
/// Files are served as they were committed, whatever `.gitattributes` says.
const ATTRIBUTES: &str = "* -text -eol -ident -filter -working-tree-encoding\n";
/// A hook that runs `salt-call` has these set for its own repository.
const INHERITED: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
];

pub(crate) struct Mirror {
    directory: PathBuf,
    transport: Transport,
}

/// A commit's files, which stay for as long as this does.
pub(crate) struct Checkout {
    pub path: PathBuf,
    _hold: File,
}

fn attempt<T>(verb: &str, path: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
    action(path).map_err(|cause| failure(verb, path, &cause))
}

fn run(command: &Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output_of(command)?).into_owned())
}

fn output_of(command: &Command) -> Result<Vec<u8>> {
    let host = Host::new();
    for name in INHERITED.iter() {
        host.set_env(name, None);
    }
    let output = host.probe(command)?;
    match output.stderr_text().trim() {
        _ if output.timed_out => Err(error!("git took more than the limit of {} seconds", TIME_LIMIT.as_secs())),
        _ if output.success() => Ok(output.stdout.clone()),
        said => Err(error!("{}", said.lines().next().unwrap_or("git failed"))),
    }
}

impl Mirror {
    pub fn of(remote: &Remote) -> Result<Self> {
        let transport = Transport::of(remote)?;
        let cache = remote.opts.get_str("cachedir").ok_or_else(|| error!("`cachedir` is not set"))?;
        let name = Algorithm::Sha256.hex(format!("{} {}", transport.url, transport.refspecs.join(" ")).as_bytes());
        Ok(Self { directory: Path::new(&*cache).join(CACHE).join(&name[..32]), transport })
    }

    fn git(&self) -> Command {
        // Housekeeping must not go on in the background, outside the lock.
        let git = Command::new("git").args(["-c", "gc.autoDetach=false", "-c", "core.symlinks=true", "--git-dir"]);
        git.arg(self.directory.join("repository")).cwd(&self.directory).stdin("").timeout(TIME_LIMIT)
    }

    /// Changes whenever the references do. There is none before the first good fetch.
    pub fn version(&self) -> Option<(u64, i64, i64)> {
        fs::metadata(self.directory.join("references")).ok().map(|file| (file.ino(), file.mtime(), file.mtime_nsec()))
    }

    /// Each reference's full name, and its commit.
    pub fn references(&self) -> Result<Vec<(String, String)>> {
        let path = self.directory.join("references");
        let text = fs::read_to_string(&path).map_err(|cause| failure("read", &path, &cause))?;
        Ok(text
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(commit, name)| (name.into(), commit.into()))
            .collect())
    }

    /// Fetches a remote that nobody has tried to, or waits for a first fetch that is under way.
    pub fn await_first_fetch(&self) -> Result<()> {
        let is_tried = || self.directory.join("tried").exists();
        if is_tried() { Ok(()) } else { self.fetch_unless(&is_tried).map(drop) }
    }

    /// Returns whether anything changed.
    pub fn fetch(&self) -> Result<bool> {
        self.fetch_unless(&|| false)
    }

    /// `is_needless` is asked once any other fetch has ended.
    fn fetch_unless(&self, is_needless: &dyn Fn() -> bool) -> Result<bool> {
        attempt("create", &self.directory.join("checkouts"), |path| {
            DirBuilder::new().recursive(true).mode(0o700).create(path)
        })?;
        let lock = attempt("create", &self.directory.join("lock"), |path| File::create(path))?;
        attempt("lock", &self.directory, |_| lock.lock())?;
        let fetched = if is_needless() { Ok(false) } else { self.fetch_locked() };
        attempt("create", &self.directory.join("tried"), |path| File::create(path))?;
        fetched.map_err(|problem| problem.context(format_args!("cannot fetch {}", self.transport.url)))
    }

    fn fetch_locked(&self) -> Result<bool> {
        self.prepare()?;
        // This comes first, so that a checkout outlives its reference by one round.
        self.remove_unused_checkouts();
        run(&self.transport.fetch(self.git(), &self.directory)?)?;
        let format = "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end) %(refname)";
        let (listed, path) = (run(&self.git().args(["for-each-ref", format]))?, self.directory.join("references"));
        if fs::read_to_string(&path).is_ok_and(|known| known == listed) {
            return Ok(false);
        }
        attempt("write", &path, |path| {
            let mut partial = tempfile::NamedTempFile::new_in(&self.directory)?;
            partial.write_all(listed.as_bytes())?;
            partial.as_file().sync_all()?;
            Ok(partial.persist(path).map(|_| true)?)
        })
    }

    /// Makes the repository, or clears the locks that a killed `git` left in it.
    fn prepare(&self) -> Result<()> {
        let repository = self.directory.join("repository");
        if repository.is_dir() {
            let paths = Host::new().walk(&repository)?.into_iter().map(|(path, _)| repository.join(path));
            let mut locks = paths.filter(|path| path.extension().is_some_and(|own| own == "lock"));
            locks.try_for_each(|path| attempt("remove", &path, |path| fs::remove_file(path)))?;
        }
        let attributes = repository.join("info/attributes");
        if !attributes.exists() {
            run(&self.git().args(["init", "--quiet", "--bare", "--template="]))?;
            attempt("write", &attributes, |path| {
                fs::create_dir_all(repository.join("info")).and_then(|()| fs::write(path, ATTRIBUTES))
            })?;
        }
        Ok(())
    }

    fn remove_unused_checkouts(&self) {
        let Ok(references) = self.references() else { return };
        let commits: HashSet<_> = references.iter().map(|(_, commit)| commit.as_str()).collect();
        for entry in fs::read_dir(self.directory.join("checkouts")).into_iter().flatten().flatten() {
            let is_current = commits.contains(entry.file_name().to_string_lossy().trim_end_matches(".few"));
            let Some(_held) =
                File::open(entry.path()).ok().filter(|directory| !is_current && directory.try_lock().is_ok())
            else {
                continue;
            };
            // Half of a checkout must never be found under its commit's name.
            let doomed = entry.path().with_extension("removed");
            _ = fs::rename(entry.path(), &doomed);
            _ = fs::remove_dir_all(doomed);
        }
    }

    /// The full id of a commit that the repository has.
    pub fn commit(&self, abbreviation: &str) -> Option<String> {
        let found = run(&self.git().args(["rev-parse", "--quiet", "--verify", &format!("{abbreviation}^{{commit}}")]));
        found.ok().map(|id| id.trim().to_owned()).filter(|id| id.starts_with(&abbreviation.to_lowercase()))
    }

    /// A directory that holds a commit's file under its path, if the commit has that file, and nothing else. There is
    /// none where a checkout serves better: the commit has one, many of its files are wanted, or a link is on the way.
    pub fn one_file(&self, commit: &str, path: &str) -> Result<Option<PathBuf>> {
        let checkout = self.directory.join("checkouts").join(commit);
        let few = checkout.with_extension("few");
        let directory = few.join(Algorithm::Sha256.hex(path.as_bytes()));
        if directory.exists() {
            return Ok(Some(directory));
        } else if checkout.exists() || fs::read_dir(&few).is_ok_and(|entries| entries.count() >= FEW_FILES) {
            return Ok(None);
        }
        let steps = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]);
        let listed = run(&self.git().args(["--literal-pathspecs", "ls-tree", "-tz", commit, "--"]).args(steps))?;
        let entries = Vec::from_iter(listed.split('\0').filter_map(|entry| entry.split_once('\t')));
        if entries.iter().any(|(about, _)| about.starts_with("120")) {
            return Ok(None);
        }
        attempt("create", &few, |path| fs::create_dir_all(path))?;
        let scratch = attempt("create a directory in", &few, |path| tempfile::tempdir_in(path))?;
        if let Some((about, _)) = entries.iter().find(|(about, own)| about.starts_with("100") && *own == path) {
            let content = output_of(&self.git().args(["cat-file", "blob"]).args(about.rsplit(' ').next()))?;
            let mode = if about.starts_with("100755") { 0o777 } else { 0o666 };
            attempt("write", &scratch.path().join(path), |path| {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
                file.write_all(&content)?;
                // It is never looked at again, so after a loss of power the directory must not be there without it.
                file.sync_all()?;
                let mut parents = path.ancestors().skip(1).take_while(|parent| *parent != few);
                parents.try_for_each(|parent| File::open(parent)?.sync_all())
            })?;
        }
        publish(scratch.path(), &directory).map(|()| Some(directory))
    }

    pub fn checkout(&self, commit: &str) -> Result<Checkout> {
        let path = self.directory.join("checkouts").join(commit);
        let hold = || File::open(&path).ok().filter(|directory| directory.lock_shared().is_ok() && path.exists());
        let held = match hold() {
            Some(held) => held,
            None => {
                self.write_out(commit, &path)?;
                hold().ok_or_else(|| error!("the checkout {} was removed as it was made", path.display()))?
            }
        };
        Ok(Checkout { path, _hold: held })
    }

    fn write_out(&self, commit: &str, path: &Path) -> Result<()> {
        let scratch =
            attempt("create a directory in", &self.directory.join("checkouts"), |path| tempfile::tempdir_in(path))?;
        let (files, _hold) =
            (scratch.path().join("files"), File::open(scratch.path()).inspect(|own| _ = own.lock_shared()));
        attempt("create", &files, |path| fs::create_dir(path))?;
        let git = self.git().env("GIT_INDEX_FILE", scratch.path().join("index")).arg("--work-tree").arg(&files);
        run(&git.args(["read-tree", "--reset", "-u", commit]))
            .map_err(|problem| problem.context(format_args!("cannot check out {commit} of {}", self.transport.url)))?;
        // A checkout is never looked at again, so a loss of power must not leave empty files in it.
        attempt("write", &files, |path| Ok(rustix::fs::syncfs(File::open(path)?)?))?;
        publish(&files, path)
    }
}

/// Gives a whole directory its name, unless another reader has been quicker.
fn publish(draft: &Path, path: &Path) -> Result<()> {
    attempt("create", path, |path| {
        fs::rename(draft, path).or_else(|cause| if path.is_dir() { Ok(()) } else { Err(cause) })
    })
}
