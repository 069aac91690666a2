//! Copies a tree's `_modules` and the like to `extension_modules`, from where they are loaded.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use natron_api::Files;
use natron_data::{Dict, Result, Value, error};
use natron_host::{Host, failure};

use crate::Kind;

/// Which files to copy, and from where.
pub struct Syncing<'a> {
    pub files: &'a dyn Files,
    pub opts: &'a Dict,
    /// A later one's file wins over an earlier one's.
    pub environments: &'a [String],
    /// In place of the option `extmod_whitelist`: names with commas between them, or lists of names by kind.
    pub only: Option<&'a Value>,
    /// In place of the option `extmod_blacklist`.
    pub except: Option<&'a Value>,
}

/// What a sync did.
#[derive(Debug, Default)]
pub struct Synced {
    /// For each directory that was asked for, the modules that were copied, as in `modules.nginx`.
    pub copied: Dict,
    /// The kinds of which a file was copied or removed.
    pub changed: Vec<Kind>,
}

/// Paths, and the environment that each comes from.
type Origins<'a> = BTreeMap<String, &'a str>;

impl Syncing<'_> {
    /// `directories` are named without their underscore.
    pub fn run(&self, directories: &[&str]) -> Result<Synced> {
        let root = self.opts.get_str("extension_modules").ok_or_else(|| error!("`extension_modules` is not set"))?;
        let prefix = if let [only] = directories { format!("_{only}/") } else { "_".to_owned() };
        let served = self.served(&prefix)?;
        let cleans = self.opts.flag("clean_dynamic_modules") && Path::new(&*root).exists();
        let mut synced = Synced::default();
        for directory in directories {
            let (target, wanted) = (Path::new(&*root).join(directory), self.wanted(&served, directory));
            let copied = self.copy(&wanted, directory, &target)?;
            let is_cleaned = cleans && target.is_dir() && Self::clean(&wanted, &target)?;
            match Kind::of_directory(directory).filter(|kind| kind.is_run()) {
                Some(kind) if is_cleaned || !copied.is_empty() => synced.changed.push(kind),
                None if !copied.is_empty() => tracing::warn!("Natron does not run the Python in salt://_{directory}"),
                _ => {}
            }
            synced.copied.insert(*directory, copied);
        }
        Ok(synced)
    }

    fn served(&self, prefix: &str) -> Result<Origins<'_>> {
        let mut served = Origins::new();
        for saltenv in self.environments {
            let listing = self.files.list(saltenv, prefix)?;
            let is_python = |path: &&String| [".py", ".pyx", ".so", ".zip"].iter().any(|end| path.ends_with(end));
            served.extend(listing.files.iter().filter(is_python).map(|path| (path.clone(), saltenv.as_str())));
        }
        Ok(served)
    }

    /// The files of one directory that the lists allow, by their paths inside it.
    fn wanted<'e>(&self, served: &Origins<'e>, directory: &str) -> Origins<'e> {
        let listed = |given: Option<&Value>, option| match given.cloned().or_else(|| self.opts.get(option))? {
            Value::Dict(by_kind) => by_kind.get(directory)?.to_vec(),
            Value::Str(names) => Some(names.split(',').map(Value::from).collect()),
            names => names.to_vec(),
        };
        let wanted = |path: &str| {
            let path = path.strip_prefix('_')?.strip_prefix(directory)?.strip_prefix('/')?;
            let has = |names: Vec<Value>| names.contains(&module_name(path).into());
            let is_allowed = listed(self.only, "extmod_whitelist").is_none_or(has)
                && !listed(self.except, "extmod_blacklist").is_some_and(has);
            // A master's listing is not trusted to stay inside the directory.
            (is_allowed && path.split('/').all(|part| !matches!(part, "" | ".."))).then(|| path.to_owned())
        };
        served.iter().filter_map(|(path, saltenv)| Some((wanted(path)?, *saltenv))).collect()
    }

    fn copy(&self, wanted: &Origins<'_>, directory: &str, target: &Path) -> Result<Vec<String>> {
        let mut copied = Vec::new();
        for (path, saltenv) in wanted {
            let Some(source) = self.files.find(saltenv, &format!("_{directory}/{path}"))? else { continue };
            let content = fs::read(&source).map_err(|cause| failure("read", &source, &cause))?;
            let copy = target.join(path);
            if fs::read(&copy).ok().as_ref() != Some(&content) {
                replace(&copy, &content).map_err(|cause| failure("write", &copy, &cause))?;
                copied.push(format!("{directory}.{}", module_name(path)));
            }
        }
        Ok(copied)
    }

    /// Removes what the tree no longer has, and returns whether there was any.
    fn clean(wanted: &Origins<'_>, target: &Path) -> Result<bool> {
        let files = Host::new().walk(target)?.into_iter().filter(|(_, metadata)| !metadata.is_dir());
        let relative = |path: PathBuf| Some(path.strip_prefix(target).unwrap_or(&path).to_str()?.to_owned());
        // A hidden file is one that another job is still writing.
        let is_stale = |path: &String| !wanted.contains_key(path) && !path.split('/').any(|part| part.starts_with('.'));
        let stale: Vec<_> = files.filter_map(|(path, _)| relative(path)).filter(is_stale).collect();
        for path in stale.iter().map(|path| target.join(path)) {
            match fs::remove_file(&path) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(failure("remove", &path, &cause)),
                _ => _ = path.ancestors().skip(1).take_while(|parent| *parent != target).try_for_each(fs::remove_dir),
            }
        }
        Ok(!stale.is_empty())
    }
}

fn module_name(path: &str) -> String {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem).replace('/', ".")
}

/// Another job may be loading the file, so it never sees half of one.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let mut partial = tempfile::NamedTempFile::new_in(directory)?;
    partial.write_all(content)?;
    partial.persist(path)?;
    Ok(())
}
