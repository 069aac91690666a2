//! The beacons that are not from pillar, shared between the daemon and the jobs that change them.
//!
//! They are those of the configuration until a job changes them. From then until the daemon restarts, they are in a
//! file of the store.

use std::fs;
use std::path::PathBuf;

use natron_config::MinionConfig;
use natron_data::{Dict, Result, dict, msgpack};
use natron_host::failure;

use crate::store::{self, Store};

pub(crate) struct Own<'a> {
    config: &'a MinionConfig,
    store: Store,
}

impl<'a> Own<'a> {
    pub fn of(config: &'a MinionConfig) -> Self {
        Self { config, store: Store::of(config) }
    }

    fn path(&self) -> PathBuf {
        self.store.directory.join("beacons")
    }

    fn configured(&self) -> Dict {
        self.config.opts.get_dict("beacons").unwrap_or_default().deep_copy()
    }

    /// For the daemon.
    pub fn live(&self) -> Result<Dict> {
        match fs::read(self.path()) {
            Ok(bytes) => Ok(msgpack::load(&bytes)?.as_dict().cloned().unwrap_or_default()),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(self.configured()),
            Err(cause) => Err(failure("read", &self.path(), &cause)),
        }
    }

    /// For the daemon: starts from the configuration.
    pub fn reset(&self) {
        _ = fs::remove_file(self.path());
    }

    pub fn current(&self) -> Result<Dict> {
        if self.store.daemon().is_some() { self.live() } else { Ok(self.configured()) }
    }

    pub fn change(&self, change: &dyn Fn(&Dict)) -> Result<()> {
        self.store.prepare()?;
        let _turn = store::lock(&self.store.directory)?;
        let beacons = self.current()?;
        change(&beacons);
        store::replace(&self.path(), &msgpack::dump(&beacons.clone().into())?, 0o600)?;
        self.config.opts.insert("beacons", beacons);
        if !self.store.signal(store::RESCHEDULE) {
            tracing::warn!("salt-minion is not running, so a change to its beacons is lost unless it is saved");
        }
        Ok(())
    }

    /// Writes them where Salt does, and says where that is.
    pub fn save(&self) -> Result<PathBuf> {
        let path = store::include_directory(self.config)?.join("beacons.conf");
        match self.current()? {
            beacons if beacons.is_empty() => store::replace(&path, b"", 0o600)?,
            beacons => store::write_yaml(&path, dict! { "beacons" => beacons })?,
        }
        Ok(path)
    }
}
