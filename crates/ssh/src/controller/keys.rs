//! Keys: the one that `salt-ssh` signs in with, and those of the minions that a bootstrap makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use natron_config::{MasterConfig, expand_home};
use natron_data::msgpack::Packed;
use natron_data::{Result, bail, dict, error, packed};
use natron_host::failure;
use natron_master::pki::{KeyDirectory, Status, private_directory};
use natron_wire::PublicKey;

use super::{is_writable, locked};
use crate::host::Host;

/// Salt's place for it, and one for a user who cannot write there.
fn places(config: &MasterConfig) -> [PathBuf; 2] {
    [config.pki_dir.join("ssh/salt-ssh.rsa"), expand_home("~/.ssh/salt-ssh.rsa")]
}

/// The key for a host that has no `priv`. With none, `ssh` tries the user's own.
pub(super) fn usual(config: &MasterConfig) -> Option<PathBuf> {
    let home = config.opts.flag("ssh_use_home_key").then(|| expand_home("~/.ssh/id_rsa"));
    home.into_iter().chain(places(config)).find(|key| fs::File::open(key).is_ok())
}

/// The key that `--key-deploy` leaves. As in Salt, it is made if it is not there.
pub(super) fn for_deploying(config: &MasterConfig, named: Option<PathBuf>) -> Result<PathBuf> {
    static MAKING: Mutex<()> = Mutex::new(());
    let _turn = locked(&MAKING);
    let [salts, own] = places(config);
    let key = named.unwrap_or_else(|| if is_writable(&salts) { salts } else { own });
    if key.exists() {
        return Ok(key);
    }
    key.parent().filter(|own| !own.as_os_str().is_empty() && !own.exists()).map_or(Ok(()), private_directory)?;
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-t", "rsa", "-b", "3072", "-N", "", "-C", "salt-ssh", "-f"]).arg(&key).stdin(Stdio::null());
    let made = keygen.output().map_err(|cause| error!("cannot run ssh-keygen: {cause}"))?;
    // Another run may have been first.
    if !key.exists() {
        bail!("cannot make {}: {}", key.display(), String::from_utf8_lossy(&made.stderr).trim());
    }
    Ok(key)
}

pub(super) fn public(key: &Path) -> Result<String> {
    let file = key.with_added_extension("pub");
    let text = fs::read_to_string(&file).map_err(|cause| failure("read", &file, &cause))?;
    match text.trim() {
        line if line.contains('\n') || line.split(' ').nth(1).is_none_or(|key| !key.starts_with("AAAA")) => {
            bail!("{} is not one public key in OpenSSH's form", file.display())
        }
        line => Ok(line.to_owned()),
    }
}

/// The configuration of a new minion: what the roster says of the host, and how to reach and know this master.
pub(super) fn minion_options(config: &MasterConfig, host: &Host, master: &str) -> Result<Packed> {
    if !natron_wire::is_valid_id(&host.id) {
        bail!("`{}` cannot be a minion's id", host.id);
    }
    let pem = KeyDirectory::new(&config.pki_dir).read_own("master.pub")?;
    let pem = pem.ok_or_else(|| {
        error!("there is no master's key in {}", config.pki_dir.display())
            .hint("run the bootstrap on the master, once salt-master has been started")
    })?;
    let options = dict! {
        "id" => &host.id,
        "master" => master,
        "master_port" => i64::from(config.ret_port),
        "master_finger" => natron_wire::fingerprint(&pem, natron_data::digest::Algorithm::Sha256),
    };
    config
        .opts
        .get("transport")
        .filter(|name| name != "zeromq")
        .into_iter()
        .for_each(|own| options.insert("transport", own));
    options.update(&host.options.view().dict());
    options.insert("id", &host.id);
    Packed::from_value(&options.into())
}

/// Says whether the key is new. One that has come over a checked connection takes the place of a pending one.
pub(super) fn accept(config: &MasterConfig, id: &str, pem: &str) -> Result<bool> {
    let (directory, key) = (KeyDirectory::new(&config.pki_dir), PublicKey::parse(pem)?);
    let in_the_way =
        |what: &str| error!("the master has {what} for `{id}`").hint(format!("`salt-key -d {id}` deletes it"));
    match directory.read(Status::Accepted, id)? {
        Some(accepted) if PublicKey::parse(&accepted).is_ok_and(|accepted| accepted == key) => return Ok(false),
        Some(_) => return Err(in_the_way("accepted another key")),
        None if directory.read(Status::Rejected, id)?.is_some() => return Err(in_the_way("rejected a key")),
        None => {}
    }
    let master = natron_ipc::Client::if_running(config)?;
    if master.is_none() && config.opts.flag("cluster") {
        bail!("in a cluster, keys are changed through a running master, and this one is not running");
    }
    directory.write(Status::Accepted, id, pem)?;
    directory.remove(Status::Pending, id)?;
    directory.sync(&[id.to_owned()])?;
    if let Some(mut master) = master {
        master.reread_keys(&[id.to_owned()])?;
        master.fire("salt/key", packed! { "result" => true, "act" => "accept", "id" => id }.view())?;
    }
    Ok(true)
}
