//! The wheel functions: `key.*`.

use natron_api::{Params, function};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bail, dict};
use natron_master::pki::Status;
use natron_wire::PrivateKey;

use crate::keys::{Found, Keys, to_dict};
use crate::{Module, Runner};

pub(crate) const KEY: Module = Module {
    name: "key",
    doc: "Manage minions' keys. `match` is globs with commas between them, or ids listed by folder, as `list_all` gives them.",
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
                    .get(status.folder())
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
#[function]
fn accept(
    runner: &Runner,
    match_: Value,
    #[default(false)] include_rejected: bool,
    #[default(false)] include_denied: bool,
) -> Result<Dict> {
    shift(runner, &match_, Status::Accepted, [(include_rejected, Status::Rejected), (include_denied, Status::Denied)])
}

/// Rejects keys, and gives where those that match now are.
#[function]
fn reject(
    runner: &Runner,
    match_: Value,
    #[default(false)] include_accepted: bool,
    #[default(false)] include_denied: bool,
) -> Result<Dict> {
    shift(runner, &match_, Status::Rejected, [(include_accepted, Status::Accepted), (include_denied, Status::Denied)])
}

/// Deletes keys, and gives those that still match.
#[function]
fn delete(runner: &Runner, match_: Value) -> Result<Dict> {
    Keys::new(&runner.config)
        .delete(&find(runner, &match_, &Status::ALL)?)?
        .into_iter()
        .try_for_each(|(_, outcome)| outcome)?;
    glob_match(runner, match_)
}

/// The ids that match, by folder.
#[function]
fn glob_match(runner: &Runner, match_: Value) -> Result<Dict> {
    Ok(to_dict(&find(runner, &match_, &Status::ALL)?))
}

/// The ids of one status: accepted, unaccepted, rejected, denied or all.
#[function]
fn list(runner: &Runner, match_: String) -> Result<Dict> {
    if match_.starts_with("all") { list_all(runner) } else { Ok(to_dict(&Keys::new(&runner.config).listed(&match_)?)) }
}

/// Every id by folder, and the master's own key files under `local`.
#[function]
fn list_all(runner: &Runner) -> Result<Dict> {
    let keys = Keys::new(&runner.config);
    let all = to_dict(&keys.all()?);
    all.insert("local", keys.folder.own_files()?);
    Ok(all)
}

/// The public keys that match.
#[function]
fn key_str(runner: &Runner, match_: String) -> Result<Dict> {
    Keys::new(&runner.config).read(&match_, str::to_owned)
}

/// The master's public key.
#[function]
fn master_key_str(runner: &Runner) -> Result<Dict> {
    Ok(dict! { "local" => dict! { "master.pub" => Keys::new(&runner.config).folder.read_own("master.pub")? } })
}

/// The fingerprints of the keys that match.
#[function]
fn finger(runner: &Runner, match_: String, hash_type: Option<String>) -> Result<Dict> {
    let algorithm = hash_type.map_or(Ok(runner.config.hash_type), |name| name.parse::<Algorithm>())?;
    Keys::new(&runner.config).fingerprints(&match_, algorithm)
}

/// The fingerprint of the master's public key.
#[function]
fn finger_master(runner: &Runner, hash_type: Option<String>) -> Result<Dict> {
    finger(runner, "master.pub".to_owned(), hash_type)
}

#[derive(Params)]
struct Size {
    #[default(2048)]
    keysize: usize,
}

/// Makes a key pair, and gives it under `priv` and `pub`. Nothing is kept.
#[function]
fn generate(_runner: &Runner, #[alias("id_")] _id: Option<String>, size: Size) -> Result<Dict> {
    if size.keysize > 8192 {
        bail!("`keysize` is past the limit of 8192");
    }
    let key = PrivateKey::generate(size.keysize.max(2048))?;
    Ok(dict! { "priv" => key.pem(), "pub" => key.public().pem() })
}

/// Makes a key pair for a minion, and accepts it. An id that is accepted already gives nothing, unless `force` is set.
#[function]
fn gen_accept(runner: &Runner, #[alias("id_")] id: String, size: Size, #[default(false)] force: bool) -> Result<Dict> {
    let keys = Keys::new(&runner.config);
    if keys.folder.read(Status::Accepted, &id)?.is_some() && !force {
        return Ok(Dict::new());
    }
    let pair = generate(runner, None, size)?;
    keys.folder.create()?;
    keys.folder.write(Status::Pending, &id, &pair.get("pub").unwrap_or_default().to_str())?;
    keys.shift(&vec![(Status::Pending, vec![id])], Status::Accepted)?
        .into_iter()
        .try_for_each(|(_, outcome)| outcome)?;
    Ok(pair)
}
