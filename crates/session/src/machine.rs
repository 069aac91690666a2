//! What templates may see of the machine.

use std::ffi::OsString;
use std::io::Read;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_api::Machine;
use natron_data::Result;
use natron_host::Protocol;

use crate::Session;

/// As in Salt, a filter takes a file that it cannot read for one that is not there.
impl Machine for Session {
    fn size(&self, path: &Path) -> Option<u64> {
        Some(self.host.stat(path).ok()??.size)
    }

    fn head(&self, path: &Path, size: usize) -> Option<Vec<u8>> {
        if !self.host.is_file(path) {
            return None;
        }
        let mut head = Vec::new();
        self.host.open(path).ok()?.take(size as u64).read_to_end(&mut head).ok()?;
        Some(head)
    }

    fn is_file(&self, path: &Path) -> bool {
        self.host.is_file(path)
    }

    fn directory(&self, path: &Path) -> Option<(PathBuf, Vec<OsString>)> {
        if !self.host.is_dir(path) {
            return None;
        }
        Some((self.host.real_path(path).ok()?, self.host.read_dir(path).unwrap_or_default()))
    }

    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        self.host.real_path(path)
    }

    fn previewed_content(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        if self.host.is_on_disk(path) { Ok(None) } else { self.host.read(path).map(Some) }
    }

    fn resolve(&self, name: &str) -> Vec<IpAddr> {
        self.host.resolve(name, None)
    }

    fn can_connect(&self, peer: SocketAddr, timeout: Duration) -> bool {
        self.host.can_connect(Protocol::Tcp, peer, timeout)
    }
}
