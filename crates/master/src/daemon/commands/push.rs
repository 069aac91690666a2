//! Files that a minion pushes with `cp.push`.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use natron_data::Result;
use natron_data::msgpack::Packed;

use super::Request;
use crate::daemon::Master;
use crate::daemon::pools::Lane;
use crate::{cannot, pki};

impl Master {
    pub(super) async fn take_file(&self, request: &Request<'_>) -> Result<Packed> {
        let Request { minion, load, .. } = *request;
        let is_plain = |part: &&str| !matches!(*part, "" | "." | "..") && !part.contains(['/', '\0']);
        let parts: Option<PathBuf> = load.field("path").items().map(|part| part.as_str().filter(is_plain)).collect();
        let start = load.field("loc").as_int().and_then(|start| usize::try_from(start).ok());
        let data = load.field("data").as_bytes().unwrap_or_default();
        let is_allowed = |start: &usize| {
            self.config.opts.flag("file_recv") && start.saturating_add(data.len()) <= self.config.file_recv_max_size
        };
        let (Some(parts), Some(start)) = (parts.filter(|parts| parts.file_name().is_some()), start.filter(is_allowed))
        else {
            tracing::warn!("a file from {} is refused: see `file_recv` and `file_recv_max_size`", minion.id);
            return Ok(Packed::of(false));
        };
        let depth = parts.iter().count() + 3;
        let (path, data) =
            (self.config.cachedir.join("minions").join(&*minion.id).join("files").join(parts), data.to_vec());
        let write = move || {
            path.parent().map_or(Ok(()), fs::create_dir_all).map_err(cannot("write", &path))?;
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(start == 0)
                .mode(0o600)
                .custom_flags(nix::libc::O_NOFOLLOW)
                .open(&path);
            let file = file.map_err(cannot("write", &path))?;
            file.write_all_at(&data, start as u64).and_then(|()| file.sync_data()).map_err(cannot("write", &path))?;
            // Any of the directories that lead to it may be new.
            path.ancestors().take(if start == 0 { depth } else { 0 }).try_for_each(pki::sync_parent)
        };
        self.pools.run(Lane::Minions, write).await.map(|()| Packed::of(true))
    }
}
