//! Finds and changes minions' keys, for `salt-key` and the wheel functions. It works whether or not the master runs.

use natron_config::MasterConfig;
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bail, glob, packed};
use natron_ipc::Client;
use natron_master::pki::{KeyDirectory, Status};
use natron_wire::fingerprint;

/// Ids, by the status of their key.
pub type Found = Vec<(Status, Vec<String>)>;

/// The order of Salt's listings.
const LISTED: [Status; 4] = [Status::Pending, Status::Rejected, Status::Accepted, Status::Denied];

pub struct Keys<'a> {
    config: &'a MasterConfig,
    pub directory: KeyDirectory,
}

pub fn to_dict(found: &Found) -> Dict {
    found.iter().map(|(status, ids)| (status.directory(), ids.clone())).collect()
}

/// Whether a name fits any of some globs with commas between them.
fn fits(globs: &str, name: &str) -> bool {
    globs.split(',').any(|glob| glob::matches(glob, name))
}

impl<'a> Keys<'a> {
    pub fn new(config: &'a MasterConfig) -> Self {
        Self { config, directory: KeyDirectory::new(&config.pki_dir) }
    }

    pub fn all(&self) -> Result<Found> {
        LISTED.into_iter().map(|status| Ok((status, self.directory.list(status)?))).collect()
    }

    /// The keys of one status, named as `salt-key -l` names it.
    pub fn listed(&self, name: &str) -> Result<Found> {
        let starts = [
            ("acc", Status::Accepted),
            ("pre", Status::Pending),
            ("un", Status::Pending),
            ("rej", Status::Rejected),
            ("den", Status::Denied),
        ];
        match starts.into_iter().find(|(start, _)| name.starts_with(start)) {
            Some((_, status)) => Ok(vec![(status, self.directory.list(status)?)]),
            None if name.starts_with("all") => self.all(),
            None => bail!("`{name}` is not a status: use accepted, unaccepted, rejected, denied or all"),
        }
    }

    /// Statuses that have no match are left out.
    pub fn matching(&self, is_wanted: impl Fn(Status, &str) -> bool) -> Result<Found> {
        let mut found = self.all()?;
        for (status, ids) in found.iter_mut() {
            ids.retain(|id| is_wanted(*status, id));
        }
        found.retain(|(_, ids)| !ids.is_empty());
        Ok(found)
    }

    pub fn by_glob(&self, globs: &str, among: &[Status]) -> Result<Found> {
        self.matching(|status, id| among.contains(&status) && fits(globs, id))
    }

    /// Something about each matching key, from its PEM text.
    pub fn read(&self, globs: &str, about: impl Fn(&str) -> String) -> Result<Dict> {
        let read = |(status, ids): (Status, Vec<String>)| {
            let one = |id: &String| Ok((id.clone(), self.directory.read(status, id)?.map(|pem| about(&pem))));
            Ok((status.directory(), ids.iter().map(one).collect::<Result<Dict>>()?))
        };
        self.by_glob(globs, &LISTED)?.into_iter().map(read).collect()
    }

    /// The fingerprints of the matching keys, the master's own among them.
    pub fn fingerprints(&self, globs: &str, algorithm: Algorithm) -> Result<Dict> {
        let (found, own) = (self.read(globs, |pem| fingerprint(pem, algorithm))?, Dict::new());
        for file in self.directory.own_files()?.into_iter().filter(|file| fits(globs, file)) {
            own.insert(&file, self.directory.read_own(&file)?.map(|pem| fingerprint(&pem, algorithm)));
        }
        if !own.is_empty() {
            found.insert("local", Value::Dict(own));
        }
        Ok(found)
    }

    /// Accepts or rejects keys. One that fails does not stop the rest.
    pub fn shift(&self, found: &Found, to: Status) -> Result<Vec<(String, Result<()>)>> {
        self.change(found, if to == Status::Accepted { "accept" } else { "reject" }, |status, id| {
            self.directory.shift(id, status, to)
        })
    }

    pub fn delete(&self, found: &Found) -> Result<Vec<(String, Result<()>)>> {
        self.change(found, "delete", |status, id| self.directory.remove(status, id))
    }

    /// When it returns, the changes are on the disk, and a running master has acted on them.
    fn change(
        &self,
        found: &Found,
        act: &str,
        change: impl Fn(Status, &str) -> Result<()>,
    ) -> Result<Vec<(String, Result<()>)>> {
        let master = Client::if_running(self.config)?;
        if master.is_none() && self.config.opts.flag("cluster") {
            bail!("in a cluster, keys are changed through a running master, and this one is not running");
        }
        let keys = found.iter().flat_map(|(status, ids)| ids.iter().map(move |id| (*status, id)));
        let outcomes: Vec<_> = keys.map(|(status, id)| (id.clone(), change(status, id))).collect();
        let changed: Vec<_> =
            outcomes.iter().filter(|(_, outcome)| outcome.is_ok()).map(|(id, _)| id.clone()).collect();
        self.directory.sync(&changed)?;
        if let Some(mut master) = master {
            master.reread_keys(&changed)?;
            changed.iter().try_for_each(|id| {
                master.fire("salt/key", packed! { "result" => true, "act" => act, "id" => id }.view())
            })?;
        }
        Ok(outcomes)
    }
}
