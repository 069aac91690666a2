//! The minions that a master on this machine knows.

use std::path::PathBuf;

use natron_api::function;
use natron_data::{Dict, Result};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module =
    Module { name: "minion", doc: "List the minions of a master on this machine.", functions: &[LIST], states: &[] };

/// The ids whose keys are accepted, pending, rejected and denied.
#[function]
fn list(ctx: &Ctx) -> Result<Dict> {
    let keys = PathBuf::from(&*ctx.opts().get_str("pki_dir").unwrap_or_default()).with_file_name("master");
    let ids = |name: &'static str| {
        let host = ctx.host();
        let directory = keys.join(name);
        let files = if host.is_dir(&directory) { host.read_dir(&directory)? } else { Vec::new() };
        let ids =
            files.iter().filter(|id| host.is_file(directory.join(id))).map(|id| id.to_string_lossy().into_owned());
        let mut ids: Vec<_> = ids.filter(|id| !id.starts_with('.')).collect();
        ids.sort_by_key(|id| id.to_lowercase());
        Ok((name, ids))
    };
    ["minions", "minions_pre", "minions_rejected", "minions_denied"].into_iter().map(ids).collect()
}
