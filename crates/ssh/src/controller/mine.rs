//! The mine of a roster. Reading it has the hosts in question update theirs, once in a command. A host can make the
//! others run only their own `mine_functions`.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use natron_data::digest::Algorithm;
use natron_data::msgpack::{Packed, View};
use natron_data::{Result, bail};
use natron_host::failure;
use natron_ipc::TargetSpec;
use natron_master::mine;
use natron_master::pki::{private_directory, write_whole};

use super::visit::Visit;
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

    pub fn read_mine(&self, query: View<'_>) -> Result<Packed> {
        if self.is_inner {
            bail!("a mine function or a grain of a roster's host cannot read the mine");
        }
        let select = |target_spec: &TargetSpec| {
            if target_spec.tgt_type == "range" || target_spec.tgt.view().value()?.to_str().contains("R@") {
                bail!("a host may not ask the range server");
            }
            self.site.select(&self.config, target_spec, self.width)
        };
        let Selection { hosts, failed } = select(&TargetSpec::read(query))?;
        for ending in failed {
            tracing::warn!("{} is left out of the mine: {}", ending.id, ending.value());
        }
        let by_id = HashMap::<_, _>::from_iter(hosts.iter().map(|host| (&*host.id, host)));
        let mine_of = |id: &str| by_id.get(id).map_or(Ok(None), |host| self.stored_mine(host));
        let mut mined = locked(&self.site.mined);
        let stale = Vec::from_iter(hosts.iter().filter(|host| mined.insert(host.id.clone())).cloned());
        for ending in self.site.run_inner("mine.update", &stale, self.width).iter().filter(|own| own.retcode() != 0) {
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
        mine::answer(&self.config, query, Some(&self.host.id), ids, &is_reader, &mine_of)
    }
}
