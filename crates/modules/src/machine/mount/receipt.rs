//! What the kernel made of a mount's options. Each file system drops some and respells others, and no table could
//! know them all. So a mount that still lists what it did just after it was given these options has them.

use std::path::PathBuf;

use natron_data::Result;
use natron_data::digest::Algorithm;
use natron_host::providers::mounts::{Mount, Request};
use natron_host::{Attributes, Host};

use crate::Ctx;
use crate::file::paths::provide_parent;
use crate::source::cache_directory;

pub(super) struct Receipt {
    path: PathBuf,
    request: Request,
}

impl Receipt {
    pub fn new(ctx: &Ctx, request: &Request) -> Self {
        let path = cache_directory(ctx).join("mounts").join(Algorithm::Md5.hex(request.point.as_bytes()));
        Self { path, request: request.clone() }
    }

    /// A digest, since an option may hold a password.
    fn text(&self, mount: &Mount) -> String {
        let Request { device, options, .. } = &self.request;
        let facts = format!("{device}\n{options:?}\n{:?}\n{:?}", mount.options, mount.super_options);
        Algorithm::Sha256.hex(facts.as_bytes())
    }

    pub fn vouches_for(&self, host: &Host, mount: &Mount) -> Result<bool> {
        Ok(host.read_text_if_exists(&self.path)? == Some(self.text(mount)))
    }

    /// Records a mount that has just been given the options. That is no part of what undo takes back.
    pub fn save(&self, host: &Host, mount: &Mount) -> Result<()> {
        host.on_real_machine(|| {
            provide_parent(host, &self.path, true, Attributes::mode(0o700))?;
            host.write_with(&self.path, &self.text(mount), Attributes::mode(0o600))
        })
    }
}
