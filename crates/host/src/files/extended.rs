//! Extended attributes, which hold ACLs, capabilities and security labels.

use std::io;
use std::path::Path;

use rustix::buffer::{SpareCapacity, spare_capacity};
use rustix::fs::XattrFlags;
use rustix::io::Errno;

/// The kernel's limit on an extended attribute, and on a file's list of them.
const MAX_SIZE: usize = 64 << 10;
/// A new file takes these from its directory's default ACL.
pub(super) const ACLS: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];
/// The kernel drops this when a file's owner or content changes.
const CAPABILITY: &[u8] = b"security.capability";
/// These vouch for the old content, and the kernel makes new ones.
const SIGNATURES: [&[u8]; 2] = [b"security.ima", b"security.evm"];

/// Each attribute's name and value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extended(pub Vec<(Vec<u8>, Vec<u8>)>);

impl Extended {
    /// Those of the path itself, if it is a link.
    pub fn of(path: &Path) -> io::Result<Self> {
        let names = match read_sized(|buffer| rustix::fs::llistxattr(path, buffer)) {
            Err(Errno::OPNOTSUPP) => Vec::new(),
            names => names?,
        };
        let names = names.split(|byte| *byte == 0).filter(|name| !name.is_empty() && !SIGNATURES.contains(name));
        let read = |name: &[u8]| Ok((name.to_vec(), read_sized(|buffer| rustix::fs::lgetxattr(path, name, buffer))?));
        names.map(read).collect::<io::Result<_>>().map(Self)
    }

    /// Gives them to a path that was just made, in place of any ACL that it inherited.
    pub fn give_anew(&self, path: &Path) -> io::Result<()> {
        for name in ACLS.iter() {
            _ = rustix::fs::lremovexattr(path, *name);
        }
        self.give(|name, value| rustix::fs::lsetxattr(path, name, value, XattrFlags::empty()))
    }

    /// Gives back the one that a change to a file takes away.
    pub fn give_capability(&self, path: &Path) -> io::Result<()> {
        self.give(|name, value| match name {
            CAPABILITY => rustix::fs::lsetxattr(path, name, value, XattrFlags::empty()),
            _ => Ok(()),
        })
    }

    pub(super) fn give(&self, set: impl Fn(&[u8], &[u8]) -> Result<(), Errno>) -> io::Result<()> {
        self.0.iter().try_for_each(|(name, value)| match set(name, value) {
            // A label that comes from the mount's options can be read but not set.
            Err(Errno::OPNOTSUPP) => Ok(()),
            done => Ok(done?),
        })
    }
}

fn read_sized(read: impl Fn(SpareCapacity<'_, u8>) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    let mut buffer = Vec::with_capacity(MAX_SIZE);
    read(spare_capacity(&mut buffer))?;
    buffer.shrink_to_fit();
    Ok(buffer)
}
