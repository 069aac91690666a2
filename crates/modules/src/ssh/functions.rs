use std::path::PathBuf;

use natron_api::{Ignored, Params, function};
use natron_data::{Dict, Result, Value, dict};

use super::authorized::{Details, Key, KeyFile, Status};
use super::known::{self, HostsFile, Wanted};
use super::{fingerprint, fingerprint_hash};
use crate::Ctx;

#[derive(Params)]
pub(super) struct Config {
    /// The file, relative to the user's home. It may hold `%h` and `%u`.
    #[default(".ssh/authorized_keys")]
    config: String,
}

#[derive(Params)]
pub(super) struct Source {
    /// A file of keys.
    source: String,
    file: Config,
    /// The environment of the state tree.
    saltenv: Option<String>,
    /// No fingerprint is read or reported.
    _fingerprint_hash_type: Ignored,
}

/// Returns a user's authorized keys. For a list of users, or for none, they are returned by user.
#[function]
pub(super) fn auth_keys(
    ctx: &Ctx,
    /// A user, or a list. By default, every user.
    user: Option<Value>,
    file: Config,
    /// The hash of fingerprints, such as `md5`. The default is `sha256`.
    fingerprint_hash_type: Option<String>,
) -> Result<Dict> {
    let hash = fingerprint_hash(&fingerprint_hash_type)?;
    let keys_of = |user: &Value| -> Result<Dict> {
        let keys =
            KeyFile::read_if_user(ctx, &user.to_str(), &file.config)?.map(|file| file.keys()).unwrap_or_default();
        Ok(keys.iter().map(|key| (&key.key, key.describe(hash))).collect())
    };
    let users = match user.filter(Value::is_truthy) {
        Some(Value::List(users)) => users.to_vec(),
        Some(user) => return keys_of(&user),
        None => ctx.host().users().iter().map(|user| Value::from(&user.name)).collect(),
    };
    let all = users.iter().map(|user| Ok((user, keys_of(user)?))).collect::<Result<Vec<_>>>()?;
    Ok(all.into_iter().filter(|(_, keys)| !keys.is_empty()).collect())
}

fn check(ctx: &Ctx, user: &str, config: &str, key: &Key) -> Result<&'static str> {
    let status = KeyFile::read_if_user(ctx, user, config)?.map_or(Status::Add, |file| file.status(key));
    Ok(status.pick(["exists", "add", "update"]))
}

/// Says what a key needs: `add`, `update`, or nothing because it `exists`.
#[function]
pub(super) fn check_key(
    ctx: &Ctx,
    /// The user who may be logged in as.
    user: String,
    /// The public key, in base64.
    key: String,
    details: Details,
    /// Restrictions such as `no-pty` or `from="10.0.0.0/8"`.
    options: Vec<String>,
    file: Config,
) -> Result<&'static str> {
    check(ctx, &user, &file.config, &Key::from_name(&key, &details, &options)?)
}

/// Answers as `ssh.check_key` does, for each key of a file.
#[function]
pub(super) fn check_key_file(
    ctx: &Ctx,
    /// The user who may be logged in as.
    user: String,
    from: Source,
) -> Result<Dict> {
    let keys = Key::from_source(ctx, &from.source, from.saltenv.as_deref(), &[])?;
    keys.iter().map(|key| Ok((&key.key, check(ctx, &user, &from.file.config, key)?))).collect()
}

fn set_keys(ctx: &Ctx, user: &str, config: &str, keys: &[Key]) -> Result<&'static str> {
    let Some(mut file) = KeyFile::read_if_user(ctx, user, config)? else { return Ok("fail") };
    let status = file.set_all(keys)?;
    if status != Status::Exists {
        file.save(ctx.host())?;
    }
    Ok(status.pick(["no change", "new", "replace"]))
}

/// Adds or updates an authorized key. Returns `new`, `replace` or `no change`, or `fail` for an unknown user.
#[function]
pub(super) fn set_auth_key(
    ctx: &Ctx,
    /// The user who may be logged in as.
    user: String,
    /// The public key, in base64.
    key: String,
    details: Details,
    /// Restrictions such as `no-pty` or `from="10.0.0.0/8"`.
    options: Vec<String>,
    file: Config,
) -> Result<&'static str> {
    let key = Key::from_name(&key, &details, &options)?;
    if key.is_valid() { set_keys(ctx, &user, &file.config, &[key]) } else { Ok("Invalid public key") }
}

/// Does as `ssh.set_auth_key` does, for each key of a file.
#[function]
pub(super) fn set_auth_key_from_file(
    ctx: &Ctx,
    /// The user who may be logged in as.
    user: String,
    from: Source,
    /// Restrictions such as `no-pty` or `from="10.0.0.0/8"`.
    options: Vec<String>,
) -> Result<&'static str> {
    set_keys(ctx, &user, &from.file.config, &Key::from_source(ctx, &from.source, from.saltenv.as_deref(), &options)?)
}

fn remove_keys(ctx: &Ctx, user: &str, config: &str, keys: &[&str]) -> Result<&'static str> {
    if let Some(mut file) = KeyFile::read_if_user(ctx, user, config)?
        && keys.iter().filter(|key| file.remove(key)).count() > 0
    {
        return file.save(ctx.host()).map(|()| "Key removed");
    }
    Ok("Key not present")
}

/// Removes an authorized key.
#[function]
pub(super) fn rm_auth_key(
    ctx: &Ctx,
    /// The user who may be logged in as.
    user: String,
    /// The public key, in base64.
    key: String,
    file: Config,
    /// No fingerprint is read or reported.
    _fingerprint_hash_type: Ignored,
) -> Result<&'static str> {
    remove_keys(ctx, &user, &file.config, &[&key])
}

/// Removes each key that a file holds.
#[function]
pub(super) fn rm_auth_key_from_file(
    ctx: &Ctx,
    /// The user who may be logged in as.
    user: String,
    from: Source,
) -> Result<&'static str> {
    let keys = Key::from_source(ctx, &from.source, from.saltenv.as_deref(), &[])?;
    remove_keys(ctx, &user, &from.file.config, &keys.iter().map(|key| key.key.as_str()).collect::<Vec<_>>())
}

/// Returns this machine's own host keys, by type.
#[function]
pub(super) fn host_keys(
    ctx: &Ctx,
    /// The directory that holds them.
    #[default("/etc/ssh")]
    keydir: PathBuf,
    /// Include the private keys.
    #[default(true)]
    private: bool,
    /// Include the certificates.
    #[default(true)]
    certs: bool,
) -> Result<Dict> {
    let keys = Dict::new();
    for file in ctx.host().read_dir(&keydir)? {
        if let Some((kind, ending)) = file.to_str().and_then(|name| name.strip_prefix("ssh_host_")?.rsplit_once("_key"))
            && [(private, ""), (true, ".pub"), (certs, "-cert.pub")].contains(&(true, ending))
        {
            // As in Salt, a user who may not read the private keys still gets the public ones.
            let key = ctx.host().read_text(keydir.join(&file)).unwrap_or_else(|error| {
                tracing::warn!("{error}");
                String::new()
            });
            keys.insert(format!("{kind}{ending}"), key.trim());
        }
    }
    Ok(keys)
}

/// Returns what a `known_hosts` file has for a host, or None.
#[function]
pub(super) fn get_known_host_entries(
    ctx: &Ctx,
    /// Whose file it is. Left out, it is the machine's.
    user: Option<String>,
    /// The host's name or address.
    hostname: String,
    /// The `known_hosts` file: relative to the user's home, or absolute.
    config: Option<PathBuf>,
    /// The host's SSH port, if not 22.
    port: Option<u16>,
    /// The hash of fingerprints, such as `md5`. The default is `sha256`.
    fingerprint_hash_type: Option<String>,
) -> Result<Value> {
    Ok(known::describe(
        &HostsFile::read(ctx, &user, &config)?.entries(&hostname, port),
        fingerprint_hash(&fingerprint_hash_type)?,
    ))
}

/// Asks a host for its keys. Returns None if it gives none.
#[function]
pub(super) fn recv_known_host_entries(
    ctx: &Ctx,
    /// The host's name or address.
    hostname: String,
    /// The type of key to ask for, such as `ssh-ed25519`. By default, every type.
    enc: Option<String>,
    /// The host's SSH port, if not 22.
    port: Option<u16>,
    /// Give the host's name as a hash.
    #[default(true)]
    hash_known_hosts: bool,
    /// How many seconds to wait for the host.
    #[default(5)]
    timeout: u32,
    /// The hash of fingerprints, such as `md5`. The default is `sha256`.
    fingerprint_hash_type: Option<String>,
) -> Result<Value> {
    let entries = known::scan(ctx.host(), &hostname, enc.as_deref(), port, hash_known_hosts, timeout)?;
    Ok(known::describe(&entries, fingerprint_hash(&fingerprint_hash_type)?))
}

#[derive(Params)]
pub(super) struct Claim {
    /// The public key, in base64.
    key: Option<String>,
    /// The digest that a key must have, in hexadecimal with colons.
    fingerprint: Option<String>,
    /// The `known_hosts` file: relative to the user's home, or absolute.
    config: Option<PathBuf>,
    /// The host's SSH port, if not 22.
    port: Option<u16>,
    /// The hash of fingerprints, such as `md5`. The default is `sha256`.
    fingerprint_hash_type: Option<String>,
}

/// Says what a host's entry needs: `add`, `update`, or nothing because it `exists`.
#[function]
pub(super) fn check_known_host(
    ctx: &Ctx,
    /// Whose file it is. Left out, it is the machine's.
    user: Option<String>,
    /// The host's name or address.
    hostname: String,
    claim: Claim,
) -> Result<&'static str> {
    let hash = fingerprint_hash(&claim.fingerprint_hash_type)?;
    let agrees = |key: &String| match (&claim.key, &claim.fingerprint) {
        (Some(claimed), _) => claimed == key,
        (None, claimed) => claimed.as_ref().is_none_or(|claimed| *claimed == fingerprint(key, hash)),
    };
    Ok(match &HostsFile::read(ctx, &user, &claim.config)?.entries(&hostname, claim.port)[..] {
        [] => "add",
        entries if entries.iter().any(|entry| agrees(&entry.key)) => "exists",
        _ => "update",
    })
}

/// Adds or updates a host's entries, as `ssh_known_hosts.present` does. The `status` is `updated`, `exists` or `error`.
#[function]
pub(super) fn set_known_host(
    ctx: &Ctx,
    /// Whose file it is. Left out, it is the machine's.
    user: Option<String>,
    /// The host's name or address.
    hostname: String,
    wanted: Wanted,
) -> Result<Dict> {
    let mut file = HostsFile::read(ctx, &user, &wanted.config)?;
    Ok(match wanted.update(ctx.host(), &mut file, &hostname) {
        Ok(Some(changes)) => {
            file.save(ctx.host())?;
            dict! { "status" => "updated", "old" => changes.get("old"), "new" => changes.get("new") }
        }
        Ok(None) => dict! { "status" => "exists", "keys" => wanted.stored_keys(&file, &hostname)? },
        Err(problem) => dict! { "status" => "error", "error" => problem.message() },
    })
}

/// Removes a host's entries.
#[function]
pub(super) fn rm_known_host(
    ctx: &Ctx,
    /// Whose file it is. Left out, it is the machine's.
    user: Option<String>,
    /// The host's name or address.
    hostname: String,
    /// The `known_hosts` file: relative to the user's home, or absolute.
    config: Option<PathBuf>,
    /// The host's SSH port, if not 22.
    port: Option<u16>,
) -> Result<Dict> {
    let mut file = HostsFile::read(ctx, &user, &config)?;
    let path = file.path().display().to_string();
    if !ctx.host().is_file(&path) {
        return Ok(dict! { "status" => "error", "error" => format!("Known hosts file {path} does not exist") });
    }
    file.remove(&hostname, port, None);
    file.save(ctx.host())?;
    Ok(dict! { "status" => "removed", "comment" => format!("{path} updated.") })
}
