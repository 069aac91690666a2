//! Keeps a connection open for the next command, with OpenSSH's `ControlMaster`.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use natron_config::expand_home;
use natron_data::digest::{self, Algorithm};

use crate::host::Host;

/// The options for `ssh`. There are none if there is no private place for a socket.
pub(super) fn options(host: &Host, key: Option<&Path>) -> Vec<String> {
    if host.persist == 0 {
        return vec!["-oControlPath=none".to_owned()];
    }
    let Some((directory, secret)) = place() else { return Vec::new() };
    // A connection serves only a login that would have been made in just the same way. So a wrong password fails, and
    // so does a host whose key has been struck from `known_hosts`.
    let named = host
        .ssh_arguments
        .iter()
        .filter_map(|own| own.strip_prefix("-F").or(own.strip_prefix("-oUserKnownHostsFile=")));
    let files = ["~/.ssh/known_hosts", "~/.ssh/config", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_config"];
    let files = files.into_iter().chain(named).map(|file| expand_home(file.trim_matches('"')));
    let version =
        |file: PathBuf| fs::metadata(file).ok().map(|own| (own.ino(), own.size(), own.mtime(), own.mtime_nsec()));
    let versions = Vec::from_iter(files.chain(key.map(Path::to_owned)).map(version));
    let Host { id, address, user, port, password, passphrase, ssh_arguments, .. } = host;
    let agent = std::env::var_os("SSH_AUTH_SOCK");
    let login = format!("{:?}", (id, address, user, port, password, passphrase, ssh_arguments, versions, agent));
    // The name is in the process list, so it must be of no use for guessing the password.
    let name = digest::hex(&Algorithm::Sha256.hmac(&secret, login.as_bytes())[..12]);
    vec![
        "-oControlMaster=auto".to_owned(),
        format!("-oControlPersist={}", host.persist),
        format!("-oControlPath={}/{name}", directory.display()),
    ]
}

/// A directory of this user's alone, whose path is short enough for a socket, and the secret that is kept in it.
fn place() -> Option<(PathBuf, Vec<u8>)> {
    let me = rustix::process::geteuid().as_raw();
    let is_private = |directory: &PathBuf| {
        _ = DirBuilder::new().mode(0o700).create(directory);
        fs::symlink_metadata(directory).is_ok_and(|own| own.is_dir() && own.uid() == me && own.mode() & 0o077 == 0)
    };
    let places = [format!("/run/user/{me}/natron-ssh"), format!("/tmp/natron-ssh-{me}")];
    let directory = places.into_iter().map(PathBuf::from).find(is_private)?;
    let file = directory.join("secret");
    if !file.exists() {
        let mut draft = tempfile::NamedTempFile::new_in(&directory).ok()?;
        draft.write_all(natron_wire::nonce().as_bytes()).ok()?;
        // Another run may have been first.
        _ = draft.persist_noclobber(&file);
    }
    Some((directory, fs::read(file).ok().filter(|secret| !secret.is_empty())?))
}
