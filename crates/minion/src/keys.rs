//! The files in `pki_dir`: the minion's own keys, and which master it trusts.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use natron_config::{LinkConfig, MinionConfig};
use natron_data::digest::Algorithm;
use natron_data::{Diagnostic, Result, bail, error};
use natron_host::failure;
use natron_wire::client::{Identity, Welcome};
use natron_wire::{Cipher, KeyType, PrivateKey, PublicKey, Signing, Wrapping, fingerprint, scheme};

use crate::store::{self, private_directory};

const PRIVATE: &str = "minion.pem";
const PUBLIC: &str = "minion.pub";

pub(crate) fn read_pem(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| failure("read", path, &cause)),
    }
}

fn read_key<K>(path: &Path, parse: fn(&str) -> Result<K>) -> Result<Option<K>> {
    read_pem(path)?.map(|pem| parse(&pem).map_err(|problem| problem.context(path.display()))).transpose()
}

/// The minion's private key, which is made on first use.
pub(crate) fn own_key(link: &LinkConfig) -> Result<PrivateKey> {
    let kind = link.key_type.as_deref().map_or(Some(KeyType::Rsa), KeyType::named);
    let kind = kind.ok_or_else(|| error!("the option `key_type` names no type of Salt's"))?;
    private_directory(&link.pki_dir)?;
    // The daemon and `salt-call` may both be the first.
    let _turn = store::lock(&link.pki_dir)?;
    let private = link.pki_dir.join(PRIVATE);
    let public = link.pki_dir.join(PUBLIC);
    let known = read_key(&private, PrivateKey::parse)?;
    let is_new = known.is_none();
    let key = known.map_or_else(|| PrivateKey::generate_as(kind, link.keysize), Ok)?;
    if key.kind() != kind {
        return Err(error!("`key_type` is {}, but {} is an {} key", kind.name(), private.display(), key.kind().name())
            .hint("to have a new key made, remove it and minion.pub, and delete this id's key on the master"));
    }
    if is_new || !public.exists() {
        store::replace(&public, key.public().pem().as_bytes(), 0o644)?;
    }
    if is_new {
        store::replace(&private, key.pem().as_bytes(), 0o400)?;
    }
    Ok(key)
}

/// The minion's public key as PEM. Its pair is made on first use.
pub fn public_key(config: &MinionConfig) -> Result<String> {
    Ok(own_key(&config.link()?)?.public().pem())
}

pub(crate) fn identity(config: &MinionConfig, link: &LinkConfig) -> Result<Identity> {
    let wrapping = scheme(&config.opts, "encryption_algorithm", Wrapping::named)?;
    let signing = scheme(&config.opts, "signing_algorithm", Signing::named)?;
    let cipher = scheme(&config.opts, "symmetric_algorithm", Cipher::named)?;
    let signs_results = config.opts.flag("minion_sign_messages");
    Ok(Identity { wrapping, signing, cipher, signs_results, ..Identity::new(&config.id, own_key(link)?)? })
}

pub(crate) fn renew(link: &LinkConfig) -> Result<()> {
    for path in [PRIVATE, PUBLIC]
        .map(|name| link.pki_dir.join(name))
        .iter()
        .chain([&link.pinned_key])
        .filter(|path| path.exists())
    {
        fs::remove_file(path).map_err(|cause| failure("remove", path, &cause))?;
    }
    own_key(link).map(drop)
}

pub(crate) fn pinned(link: &LinkConfig) -> Result<Option<PublicKey>> {
    read_key(&link.pinned_key, PublicKey::parse)
}

/// What is wrong, if `master_finger` names another key.
pub(crate) fn finger_mismatch(config: &MinionConfig, link: &LinkConfig, welcome: &Welcome) -> Option<Diagnostic> {
    let algorithm = config.opts.get_str("hash_type").and_then(|name| name.parse().ok()).unwrap_or(Algorithm::Sha256);
    let found = fingerprint(&welcome.master_pem, algorithm);
    // `salt-key` in Salt 3008.4 prints the digest of the whole file, which names the key as surely.
    let pem = welcome.credentials.master.pem();
    let forms = [found.replace(':', ""), algorithm.hex(pem.as_bytes()), algorithm.hex(pem.trim_end().as_bytes())];
    link.master_finger.as_ref().filter(|wanted| !forms.contains(&wanted.trim().replace(':', "").to_lowercase())).map(|wanted| {
        error!("The specified fingerprint in the master configuration file, {wanted}, does not match the master's key, {found}")
            .at(config.opts.span("master_finger"))
            .hint("compare it with `salt-key -F master` on the master")
    })
}

/// Trusts the first master's key that it sees, and another only if the site's signing key vouches for it.
pub(crate) fn trust(link: &LinkConfig, me: &Identity, pinned: Option<&PublicKey>, welcome: &Welcome) -> Result<()> {
    let offered = &welcome.credentials.master;
    let path = &link.pinned_key;
    let is_known = pinned == Some(offered);
    match &link.master_sign_key {
        Some(signer) if !is_known || link.always_verify_signature => check_voucher(signer, me, welcome)?,
        None if pinned.is_some() && !is_known => {
            let hint = format!("if its key was meant to change, remove {}", path.display());
            return Err(error!("The master key has changed, so it is not the master that this minion knows").hint(hint));
        }
        _ => {}
    }
    if is_known { Ok(()) } else { store::replace(path, offered.pem().as_bytes(), 0o644) }
}

fn check_voucher(signer: &Path, me: &Identity, welcome: &Welcome) -> Result<()> {
    let Some(key) = read_key(signer, PublicKey::parse)? else {
        bail!("`verify_master_pubkey_sign` is set, but there is no {}", signer.display());
    };
    match &welcome.pub_sig {
        Some(signature) if key.verify(me.signing, welcome.master_pem.as_bytes(), signature) => Ok(()),
        Some(_) => bail!("the master's key is not signed by {}", signer.display()),
        None => bail!("`verify_master_pubkey_sign` is set, but the master does not have `master_sign_pubkey`"),
    }
}
