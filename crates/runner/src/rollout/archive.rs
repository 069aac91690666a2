//! Where plans and rollouts are kept: in the master's store, or for a roster in files of the user's.

use std::fs::File;
use std::path::PathBuf;

use natron_config::expand_home;
use natron_data::msgpack::Packed;
use natron_data::{Result, error};
use natron_host::failure;
use natron_ipc::clock;
use natron_master::store::{Change, Fact};
use natron_session::disk;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Runner;

/// The plans and rollouts of a master, or of the rosters of one user.
pub struct Rollouts<'a> {
    pub(super) runner: &'a Runner,
    /// For rosters. Its last part is the version of the layout.
    pub(super) directory: Option<PathBuf>,
}

impl<'a> Rollouts<'a> {
    pub fn on_master(runner: &'a Runner) -> Self {
        Self { runner, directory: None }
    }

    pub fn over_ssh(runner: &'a Runner) -> Self {
        let home = std::env::var_os("XDG_STATE_HOME").map_or_else(|| expand_home("~/.local/state"), PathBuf::from);
        Self { runner, directory: Some(home.join("natron/rollouts/1")) }
    }

    pub fn is_over_ssh(&self) -> bool {
        self.directory.is_some()
    }

    fn file(&self, kind: Fact, id: &str) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(kind.name()).join(id))
    }

    pub(super) fn get<T: DeserializeOwned>(&self, kind: Fact, id: &str) -> Result<Option<T>> {
        let stored = match self.file(kind, id) {
            _ if clock::time_of(id).is_none() => None,
            Some(file) => file
                .exists()
                .then(|| Packed::parse(std::fs::read(&file).map_err(|cause| failure("read", &file, &cause))?))
                .transpose()?,
            None => self.runner.store()?.fact(kind, id)?,
        };
        stored
            .map(|own| {
                disk::unpack(own.view()).map_err(|problem| problem.context(format_args!("the {} {id}", kind.name())))
            })
            .transpose()
    }

    pub(super) fn put(&self, kind: Fact, id: &str, value: &impl Serialize) -> Result<()> {
        let value = disk::pack(value)?;
        match self.file(kind, id) {
            Some(file) => disk::private_directory(file.parent().unwrap_or(&file))
                .and_then(|()| disk::replace(&file, value.bytes(), 0o600)),
            None => self
                .runner
                .master()?
                .commit([Change::Fact { fact: kind, id: id.to_owned(), value: Some(value) }.pack()]),
        }
    }

    pub(super) fn remove(&self, kind: Fact, id: &str) -> Result<()> {
        match self.file(kind, id) {
            Some(file) if file.exists() => {
                std::fs::remove_file(&file).map_err(|cause| failure("remove", &file, &cause))
            }
            Some(_) => Ok(()),
            None => self.runner.master()?.commit([Change::Fact { fact: kind, id: id.to_owned(), value: None }.pack()]),
        }
    }

    /// From the oldest.
    pub(super) fn ids(&self, kind: Fact) -> Result<Vec<String>> {
        let Some(directory) = &self.directory else { return self.runner.store()?.ids_with(kind) };
        let entries = std::fs::read_dir(directory.join(kind.name())).into_iter().flatten().flatten();
        let mut ids = Vec::from_iter(entries.filter_map(|own| own.file_name().into_string().ok()));
        ids.retain(|id| clock::time_of(id).is_some());
        ids.sort();
        Ok(ids)
    }

    /// Whether this has the plan or the rollout of an id, or with no id any rollout.
    pub fn has(&self, id: Option<&str>) -> bool {
        let has = |kind| self.ids(kind).is_ok_and(|ids| ids.iter().any(|own| id.is_none_or(|id| own == id)));
        has(Fact::Rollout) || (id.is_some() && has(Fact::Plan))
    }

    /// With no master to do it, a command drives a rollout for as long as it has this. `None` if another does.
    pub(super) fn claim(&self, id: &str) -> Result<Option<File>> {
        let directory = self.directory.as_ref().ok_or_else(|| error!("the master drives its rollouts"))?.join("driver");
        disk::private_directory(&directory)?;
        let file = File::create(directory.join(id)).map_err(|cause| failure("write in", &directory, &cause))?;
        Ok(file.try_lock().is_ok().then_some(file))
    }
}
