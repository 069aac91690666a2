//! Serves the files that minions have sent with `cp.push`, each under its minion's id: `minionfs`.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Files, Listing, words};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, glob, posix};

use crate::FileRoots;

pub struct MinionFs {
    /// It has a directory for each minion.
    directory: PathBuf,
    saltenv: String,
    /// Empty, or with a slash at its end.
    mountpoint: String,
    whitelist: Vec<String>,
    blacklist: Vec<String>,
    root_options: Dict,
}

impl MinionFs {
    pub fn new(opts: &Dict) -> Self {
        let given = |name: &str| opts.get(name).filter(Value::is_truthy);
        let text = |name| given(name).map(|value| value.to_string());
        let mountpoint = text("minionfs_mountpoint").unwrap_or_default();
        let mountpoint = mountpoint.trim_start_matches("salt://").trim_matches('/');
        let root_options = Dict::from_iter(["file_ignore_glob", "file_ignore_regex"].map(|name| (name, given(name))));
        root_options.insert("fileserver_followsymlinks", false);
        root_options.insert("fileserver_ignoresymlinks", true);
        Self {
            directory: Path::new(&text("cachedir").unwrap_or_default()).join("minions"),
            saltenv: text("minionfs_env").unwrap_or_else(|| "base".to_owned()),
            mountpoint: if mountpoint.is_empty() { String::new() } else { format!("{mountpoint}/") },
            whitelist: given("minionfs_whitelist").iter().flat_map(words::list).collect(),
            blacklist: given("minionfs_blacklist").iter().flat_map(words::list).collect(),
            root_options,
        }
    }

    /// A minion's files, unless the lists hide them.
    fn files_of(&self, id: &str) -> Result<Option<FileRoots>> {
        let fits = |pattern: &String| {
            let as_regex = || Regex::new(pattern, Flags::NONE).and_then(|regex| regex.fullmatch(id));
            pattern == id || glob::matches(pattern, id) || as_regex().is_ok_and(|found| found.is_some())
        };
        let is_listed = self.whitelist.is_empty() || self.whitelist.iter().any(fits);
        if id.is_empty() || id.starts_with('.') || !is_listed || self.blacklist.iter().any(fits) {
            return Ok(None);
        }
        let roots = vec![(self.saltenv.clone(), vec![self.directory.join(id).join("files")])];
        FileRoots::new(roots, &self.root_options).map(Some)
    }
}

impl Files for MinionFs {
    fn environments(&self) -> Vec<String> {
        vec![self.saltenv.clone()]
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let path = posix::normalize(path);
        // A minion must not be able to say which states the others get.
        let inside = path.strip_prefix(&self.mountpoint).filter(|path| !path.ends_with("/top.sls"));
        let Some((id, pushed)) = inside.and_then(|path| path.split_once('/')) else { return Ok(None) };
        self.files_of(id)?.map_or(Ok(None), |files| files.find(saltenv, pushed))
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let mut all = Listing::default();
        let entries = self.directory.read_dir().into_iter().flatten().flatten();
        for id in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
            let home = format!("{}{id}/", self.mountpoint);
            let Some(inside) = prefix.strip_prefix(&home).or(home.starts_with(prefix).then_some("")) else { continue };
            let Some(files) = self.files_of(&id)? else { continue };
            let own = files.list(saltenv, inside)?;
            all.files.extend(own.files.iter().map(|path| format!("{home}{path}")));
            all.dirs.extend(own.dirs.iter().map(|path| format!("{home}{path}")));
        }
        all.files.sort();
        all.dirs.sort();
        Ok(Rc::new(all))
    }
}
