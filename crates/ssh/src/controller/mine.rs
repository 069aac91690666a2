//! The mine of a roster. Reading it has the hosts in question update theirs, once in a command. A host can make the
//! others run only their own `mine_functions`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use natron_config::MasterConfig;
use natron_data::digest::Algorithm;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, bail};
use natron_host::failure;
use natron_ipc::TargetSpec;
use natron_master::mine;
use natron_master::pki::{KeyDirectory, Status, private_directory, write_whole};
use natron_master::store::Reader;

use super::visit::{Visit, checked};
use super::{Selection, locked};
use crate::host::Host;

impl Visit<'_> {
    /// Several sites may share a cache, and have hosts of the same id.
    fn mine_file(&self, host: &Host) -> PathBuf {
        let identity = format!("{:?}", (&self.config.conf_dir, &host.id, &host.address, host.port));
        self.site.cache.join("mine").join(Algorithm::Sha256.hex(identity.as_bytes()))
    }

    fn stored_mine(&self, host: &Host) -> Result<Option<Packed>> {
        let file = self.mine_file(host);
        match std::fs::read(&file) {
            // It is not synced, as the next command that needs it asks again.
            Ok(bytes) => Ok(Packed::parse(bytes).ok()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(failure("read", &file, &cause)),
        }
    }

    pub fn change_mine(&self, command: &str, fields: View<'_>) -> Result<Packed> {
        let changed = mine::changed(&self.stored_mine(self.host)?.unwrap_or_default(), command, fields)?;
        private_directory(&self.site.cache.join("mine"))?;
        write_whole(&self.mine_file(self.host), changed.bytes(), 0o600, false).map(|()| Packed::of(true))
    }

    /// The roster's mine, and with `regular_minions` that of the master on this machine.
    pub fn read_mine(&self, query: View<'_>) -> Result<Packed> {
        let found = Dict::new();
        if query.field("regular_minions").is_truthy() {
            let MasterConfig { cachedir, pki_dir, .. } = &self.config;
            let (store, accepted) =
                (Reader::open(cachedir, pki_dir)?, KeyDirectory::new(pki_dir).list(Status::Accepted)?);
            found.update(&mine::get(&self.config, &store, &accepted, query, Some(&self.host.id))?.view().dict());
        }
        if query.get("ssh_minions").is_none_or(View::is_truthy) {
            let own = self.read_mine_of_roster(query)?.view().dict();
            match mine::is_grouped(query) {
                true => own.items().into_iter().for_each(|(function, by_id)| {
                    let all = found.get_dict(&function.to_str()).unwrap_or_default();
                    all.update(&by_id.as_dict().cloned().unwrap_or_default());
                    found.insert(function, all);
                }),
                false => found.update(&own),
            }
        }
        Packed::from_value(&found.into())
    }

    fn read_mine_of_roster(&self, query: View<'_>) -> Result<Packed> {
        if self.manner.is_inner {
            bail!("a mine function, a grain or a job that a host has started cannot read the mine");
        }
        let width = self.manner.width;
        let select = |target_spec: &TargetSpec| self.site.select(&self.config, &checked(target_spec.clone())?, width);
        let Selection { hosts, failed, .. } = select(&TargetSpec::read(query))?;
        for ending in failed {
            tracing::warn!("{} is left out of the mine: {}", ending.id, ending.value());
        }
        let by_id = HashMap::<_, _>::from_iter(hosts.iter().map(|host| (&*host.id, host)));
        let mine_of = |id: &str| by_id.get(id).map_or(Ok(None), |host| self.stored_mine(host));
        let mut mined = locked(&self.site.mined);
        let stale = Vec::from_iter(hosts.iter().filter(|host| mined.insert(host.id.clone())).cloned());
        let updates = self.site.run_inner("mine.update", Packed::of([(); 0]), &stale, width);
        for ending in updates.iter().filter(|own| own.retcode() != 0) {
            let outcome = match mine_of(&ending.id)? {
                Some(_) => "is as it was when last it was reached",
                None => "is left out",
            };
            tracing::warn!("The mine of {} {outcome}: {}", ending.id, ending.value());
        }
        drop(mined);
        let is_reader =
            |readers: &TargetSpec| select(readers).is_ok_and(|all| all.hosts.iter().any(|own| own.id == self.host.id));
        let ids = hosts.iter().map(|host| host.id.clone()).collect();
        let found = mine::answer(&self.config, query, Some(&self.host.id), ids, &is_reader, &mine_of)?;
        // Salt's `salt-ssh` runs whatever function is asked for.
        if !stale.is_empty() && !found.view().is_truthy() {
            let name = query.field("fun").value()?.to_string();
            tracing::warn!("The mine has no `{}`: it holds only hosts' `mine_functions`", name.escape_debug());
        }
        Ok(found)
    }
}
