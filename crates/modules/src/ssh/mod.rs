//! OpenSSH's `authorized_keys` and `known_hosts` files.

mod auth_states;
mod authorized;
mod functions;
mod known;
mod known_states;

use std::path::Path;

use natron_data::digest::{self, Algorithm};
use natron_data::{Result, bail, error};
use natron_host::{Attributes, Host, User};

use self::functions::*;
use crate::textfile::TextFile;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "ssh",
    doc: "Read and change authorized keys and known hosts.",
    functions: &[
        AUTH_KEYS,
        CHECK_KEY,
        CHECK_KEY_FILE,
        CHECK_KNOWN_HOST,
        GET_KNOWN_HOST_ENTRIES,
        HOST_KEYS,
        RECV_KNOWN_HOST_ENTRIES,
        RM_AUTH_KEY,
        RM_AUTH_KEY_FROM_FILE,
        RM_KNOWN_HOST,
        SET_AUTH_KEY,
        SET_AUTH_KEY_FROM_FILE,
        SET_KNOWN_HOST,
    ],
    states: &[],
};

pub(crate) const AUTH: Module = Module {
    name: "ssh_auth",
    doc: "Manage the keys that may log in as a user.",
    functions: &[],
    states: &[
        state::<auth_states::Absent>("absent"),
        state::<auth_states::Manage>("manage"),
        state::<auth_states::Present>("present"),
    ],
};

pub(crate) const KNOWN_HOSTS: Module = Module {
    name: "ssh_known_hosts",
    doc: "Manage the host keys that SSH trusts.",
    functions: &[],
    states: &[state::<known_states::Absent>("absent"), state::<known_states::Present>("present")],
};

fn is_key_type(word: &str) -> bool {
    ["ssh-", "ecdsa-", "sk-", "rsa-sha2-"].iter().any(|start| word.starts_with(start))
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-@._".contains(c))
}

/// The full name of a key type that may be given by a short one.
fn key_type(enc: &str) -> Result<&str> {
    Ok(match enc {
        "r" | "rsa" => "ssh-rsa",
        "d" | "dsa" | "dss" => "ssh-dss",
        "e" | "ecdsa" => "ecdsa-sha2-nistp256",
        "ed25519" => "ssh-ed25519",
        _ if is_key_type(enc) => enc,
        _ => return Err(error!("Incorrect encryption key type '{enc}'").blaming("enc")),
    })
}

/// The bytes of a key, if it is strict base64.
fn key_bytes(key: &str) -> Option<Vec<u8>> {
    let is_strict = !key.is_empty()
        && key.len().is_multiple_of(4)
        && key.trim_end_matches('=').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte));
    digest::from_base64(key.as_bytes()).ok().filter(|_| is_strict)
}

/// The hash that `fingerprint_hash_type` names.
fn fingerprint_hash(name: &Option<String>) -> Result<Algorithm> {
    name.as_deref().unwrap_or("sha256").to_lowercase().parse()
}

/// A key's digest, as pairs of hexadecimal digits with colons between them.
fn fingerprint(key: &str, hash: Algorithm) -> String {
    hash.digest(&key_bytes(key).unwrap_or_default())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<Vec<_>>()
        .join(":")
}

/// Writes a key file. A new one, and its directory, are private to their owner.
fn save(host: &Host, file: &TextFile, owner: Option<&User>) -> Result<()> {
    let path = &file.path;
    let text = &file.bytes()?;
    refuse_planted_links(host, path)?;
    if host.exists(path) {
        return host.write(path, text);
    }
    let owner = owner.filter(|_| host.is_root());
    let private =
        |mode| Attributes { mode: Some(mode), uid: owner.map(|user| user.uid), gid: owner.map(|user| user.gid) };
    let new_directory = path.parent().filter(|directory| !host.exists(directory));
    if let Some(directory) = new_directory {
        host.make_dirs(directory.parent().unwrap_or(directory), Attributes::default())?;
        host.make_dir(directory, if owner.is_some() { private(0o700) } else { Attributes::default() })?;
    }
    host.write_with(path, text, private(0o600))
}

/// A user who links `~/.ssh` to someone else's files must not get root to write there.
fn refuse_planted_links(host: &Host, path: &Path) -> Result<()> {
    for step in path.ancestors().filter(|_| host.is_root()) {
        if let Some(link) = host.lstat(step)?.filter(|link| link.is_symlink() && link.uid != 0)
            && host.stat(step)?.is_none_or(|target| target.uid != link.uid)
        {
            bail!("{} is a user's link to something that the user does not own, so it is not followed", step.display());
        }
    }
    Ok(())
}
