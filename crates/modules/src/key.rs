//! The fingerprints of the keys that a minion holds.

use natron_api::function;
use natron_data::Result;

use crate::{Ctx, Module, own_minion};

pub(crate) const MODULE: Module = Module {
    name: "key",
    doc: "Show the fingerprints of this minion's key and of its master's.",
    functions: &[FINGER, FINGER_MASTER],
    states: &[],
};

fn fingerprint(ctx: &Ctx, file: &str, hash_type: Option<String>) -> Result<String> {
    let configured = ctx.opts().get_str("hash_type");
    own_minion(ctx)?.fingerprint(file, hash_type.as_deref().or(configured.as_deref()).unwrap_or("sha256"))
}

/// The fingerprint of this minion's public key, to compare with `salt-key -f`.
#[function]
fn finger(
    ctx: &Ctx,
    /// The algorithm. The default is the option `hash_type`.
    hash_type: Option<String>,
) -> Result<String> {
    fingerprint(ctx, "minion.pub", hash_type)
}

/// The fingerprint of the master's key that this minion trusts.
#[function]
fn finger_master(
    ctx: &Ctx,
    /// The algorithm. The default is the option `hash_type`.
    hash_type: Option<String>,
) -> Result<String> {
    fingerprint(ctx, "minion_master.pub", hash_type)
}
