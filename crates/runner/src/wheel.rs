//! The wheel functions: `key.*`.

use natron_api::{Params, function};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bail, dict};
use natron_master::pki::Status;
use natron_wire::{KeyType, PrivateKey};

use crate::keys::{Found, Keys, to_dict};
use crate::{Module, Runner};

pub(crate) const KEY: Module = Module {
    name: "key",
    doc: "Manage minions' keys. `match` is globs with commas between them, or ids listed by directory, as `list_all` gives them.",
    functions: &[
        ACCEPT,
        ACCEPT.named("accept_dict"),
        DELETE,
        DELETE.named("delete_dict"),
        FINGER,
        FINGER_MASTER,
        GENERATE.named("gen"),
        GEN_ACCEPT,
        GLOB_MATCH,
        GLOB_MATCH.named("name_match"),
        KEY_STR,
        KEY_STR.named("print"),
        LIST,
        LIST_ALL,
        MASTER_KEY_STR,
        REJECT,
        REJECT.named("reject_dict"),
    ],
    states: &[],
};

fn find(runner: &Runner, wanted: &Value, among: &[Status]) -> Result<Found> {
    let keys = Keys::new(&runner.config);
    match wanted {
        Value::Dict(lists) => {
            let is_listed = |status: Status, id: &str| {
                lists
                    .get(status.directory())
                    .and_then(|ids| ids.to_vec())
                    .is_some_and(|ids| ids.iter().any(|own| own == id))
            };
            keys.matching(|status, id| among.contains(&status) && is_listed(status, id))
        }
        Value::List(globs) => {
            keys.by_glob(&globs.to_vec().iter().map(Value::to_string).collect::<Vec<_>>().join(","), among)
        }
        globs => keys.by_glob(&globs.to_str(), among),
    }
}

fn shift(runner: &Runner, wanted: &Value, to: Status, others: [(bool, Status); 2]) -> Result<Dict> {
    let among = Vec::from_iter(
        [(true, Status::Pending)].into_iter().chain(others).filter_map(|(is_in, status)| is_in.then_some(status)),
    );
    let outcomes = Keys::new(&runner.config).shift(&find(runner, wanted, &among)?, to)?;
    let ids = outcomes.into_iter().map(|(id, outcome)| outcome.map(|()| id)).collect::<Result<Vec<_>>>()?;
    Ok(to_dict(&if wanted.as_dict().is_none() {
        find(runner, wanted, &Status::ALL)?
    } else {
        Vec::from_iter((!ids.is_empty()).then_some((to, ids)))
    }))
}

/// Accepts keys, and gives where those that match now are.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.accept
///   - match: web2
/// ```
#[function]
fn accept(
    runner: &Runner,
    /// A glob for minions' IDs, or a dict of IDs by status, as `key.list_all` gives.
    match_: Value,
    /// Include keys that were rejected.
    #[default(false)]
    include_rejected: bool,
    /// Include keys that were denied.
    #[default(false)]
    include_denied: bool,
) -> Result<Dict> {
    shift(runner, &match_, Status::Accepted, [(include_rejected, Status::Rejected), (include_denied, Status::Denied)])
}

/// Rejects keys, and gives where those that match now are.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.reject
///   - match: web2
/// ```
#[function]
fn reject(
    runner: &Runner,
    /// A glob for minions' IDs, or a dict of IDs by status, as `key.list_all` gives.
    match_: Value,
    /// Include keys that were accepted.
    #[default(false)]
    include_accepted: bool,
    /// Include keys that were denied.
    #[default(false)]
    include_denied: bool,
) -> Result<Dict> {
    shift(runner, &match_, Status::Rejected, [(include_accepted, Status::Accepted), (include_denied, Status::Denied)])
}

/// Deletes keys, and gives those that still match.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.delete
///   - match: web2
/// ```
#[function]
fn delete(
    runner: &Runner,
    /// A glob for minions' IDs, or a dict of IDs by status, as `key.list_all` gives.
    match_: Value,
) -> Result<Dict> {
    Keys::new(&runner.config)
        .delete(&find(runner, &match_, &Status::ALL)?)?
        .into_iter()
        .try_for_each(|(_, outcome)| outcome)?;
    glob_match(runner, match_)
}

/// The ids that match, by directory.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.glob_match
///   - match: web*
/// ```
#[function]
fn glob_match(
    runner: &Runner,
    /// A glob for minions' IDs, or a dict of IDs by status, as `key.list_all` gives.
    match_: Value,
) -> Result<Dict> {
    Ok(to_dict(&find(runner, &match_, &Status::ALL)?))
}

/// The ids of one status: accepted, unaccepted, rejected, denied or all.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.list
///   - match: unaccepted
/// ```
#[function]
fn list(
    runner: &Runner,
    /// `accepted`, `unaccepted`, `rejected`, `denied` or `all`.
    match_: String,
) -> Result<Dict> {
    if match_.starts_with("all") { list_all(runner) } else { Ok(to_dict(&Keys::new(&runner.config).listed(&match_)?)) }
}

/// Every id by directory, and the master's own key files under `local`.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.list_all
/// ```
#[function]
fn list_all(runner: &Runner) -> Result<Dict> {
    let keys = Keys::new(&runner.config);
    let all = to_dict(&keys.all()?);
    all.insert("local", keys.directory.own_files()?);
    Ok(all)
}

/// The public keys that match.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.print
///   - match: web2
/// ```
#[function]
fn key_str(
    runner: &Runner,
    /// A glob for minions' IDs.
    match_: String,
) -> Result<Dict> {
    Keys::new(&runner.config).read(&match_, str::to_owned)
}

/// The master's public key.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.master_key_str
/// ```
#[function]
fn master_key_str(runner: &Runner) -> Result<Dict> {
    Ok(dict! { "local" => dict! { "master.pub" => Keys::new(&runner.config).directory.read_own("master.pub")? } })
}

/// The fingerprints of the keys that match.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.finger
///   - match: web2
/// ```
#[function]
fn finger(
    runner: &Runner,
    /// A glob for minions' IDs.
    match_: String,
    /// The type of hash. The default is the master's option `hash_type`.
    hash_type: Option<String>,
) -> Result<Dict> {
    let algorithm = hash_type.map_or(Ok(runner.config.hash_type), |name| name.parse::<Algorithm>())?;
    Keys::new(&runner.config).fingerprints(&match_, algorithm)
}

/// The fingerprint of the master's public key.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.finger_master
/// ```
#[function]
fn finger_master(
    runner: &Runner,
    /// The type of hash. The default is the master's option `hash_type`.
    hash_type: Option<String>,
) -> Result<Dict> {
    finger(runner, "master.pub".to_owned(), hash_type)
}

#[derive(Params)]
struct Size {
    /// The key's size, in bits.
    #[default(2048)]
    keysize: usize,
}

#[derive(Params)]
struct Kind {
    /// `rsa`, `ed25519`, `mldsa44`, `mldsa65` or `mldsa87`. The default is the master's option `key_type`.
    key_type: Option<String>,
}

/// Makes a key pair, and gives it under `priv` and `pub`. Nothing is kept.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.gen
///   - keysize: 4096
/// ```
#[function]
fn generate(
    runner: &Runner,
    /// The keys are the same whichever minion they are for.
    #[alias("id_")]
    _id: Option<String>,
    size: Size,
    kind: Kind,
) -> Result<Dict> {
    if size.keysize > 8192 {
        bail!("`keysize` is past the limit of 8192");
    }
    let name = kind.key_type.or_else(|| runner.config.opts.get_str("key_type").map(|name| name.to_string()));
    let Some(kind) = name.as_deref().map_or(Some(KeyType::Rsa), KeyType::named) else {
        bail!("`key_type` must be rsa, ed25519, mldsa44, mldsa65 or mldsa87");
    };
    let key = PrivateKey::generate_as(kind, size.keysize.max(2048))?;
    Ok(dict! { "priv" => key.pem(), "pub" => key.public().pem() })
}

/// Makes a key pair for a minion, and accepts it. An id that is accepted already gives nothing, unless `force` is set.
///
/// ```yaml
/// example:
///   salt.wheel:
///   - name: key.gen_accept
///   - id_: web2
/// ```
#[function]
fn gen_accept(
    runner: &Runner,
    /// The minion's ID.
    #[alias("id_")]
    id: String,
    size: Size,
    /// Replace a key that is accepted already.
    #[default(false)]
    force: bool,
    kind: Kind,
) -> Result<Dict> {
    let keys = Keys::new(&runner.config);
    if keys.directory.read(Status::Accepted, &id)?.is_some() && !force {
        return Ok(Dict::new());
    }
    let pair = generate(runner, None, size, kind)?;
    keys.directory.create()?;
    keys.directory.write(Status::Pending, &id, &pair.get("pub").unwrap_or_default().to_str())?;
    keys.shift(&vec![(Status::Pending, vec![id])], Status::Accepted)?
        .into_iter()
        .try_for_each(|(_, outcome)| outcome)?;
    Ok(pair)
}
