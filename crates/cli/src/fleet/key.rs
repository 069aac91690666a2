//! `salt-key`: lists, accepts, rejects and deletes minions' keys, and makes new ones.

use std::path::{Path, PathBuf};

use natron_data::{Dict, Result, bail, error};
use natron_master::pki::{self, KeyDirectory, Status};
use natron_runner::keys::{Found, Keys, to_dict};
use natron_wire::{KeyType, PrivateKey, PublicKey, Signing, scheme};

use super::{Invocation, invoke};
use crate::optparse::Takes::{Items, Nothing, Number, Text};
use crate::optparse::{Flag, flag, lacked};
use crate::program::{self, Program};
use crate::{Exit, daemon, output, status, stream};

#[rustfmt::skip]
const ACTIONS: &[Flag] = &[
    flag("-l, --list", "list", Items("STATUS"), "List the keys that are accepted, unaccepted, rejected or denied"),
    flag("-L, --list-all", "list_all", Nothing, "List all keys"),
    flag("-a, --accept", "accept", Items("GLOB"), "Accept keys"),
    flag("-A, --accept-all", "accept_all", Nothing, "Accept all unaccepted keys"),
    flag("-r, --reject", "reject", Items("GLOB"), "Reject keys"),
    flag("-R, --reject-all", "reject_all", Nothing, "Reject all unaccepted keys"),
    flag("-d, --delete", "delete", Items("GLOB"), "Delete keys"),
    flag("-D, --delete-all", "delete_all", Nothing, "Delete all keys"),
    flag("-p, --print", "print", Items("GLOB"), "Print public keys"),
    flag("-P, --print-all", "print_all", Nothing, "Print all public keys"),
    flag("-f, --finger", "finger", Items("GLOB"), "Print fingerprints"),
    flag("-F, --finger-all", "finger_all", Nothing, "Print all fingerprints, the master's own too"),
    flag("--gen-keys", "gen_keys", Text("NAME"), "Make a key pair, NAME.pem and NAME.pub"),
    flag("--gen-signature", "gen_signature", Nothing, "Sign the master's public key with the signing key"),
];

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("-y, --yes", "yes", Nothing, "Do not ask first"),
    flag("-q, --quiet", "quiet", Nothing, "Print only questions and errors"),
    flag("--include-all", "include_all", Nothing, "Accept rejected keys too, or reject accepted ones"),
    flag("--include-accepted", "include_accepted", Nothing, "Reject accepted keys too"),
    flag("--include-rejected", "include_rejected", Nothing, "Accept rejected keys too"),
    flag("--include-denied", "include_denied", Nothing, "Accept or reject denied keys too"),
    flag("--gen-keys-dir", "gen_keys_dir", Text("DIR"), "Put the new pair here"),
    flag("--keysize", "keysize", Number("BITS"), "The size of a new key"),
    flag("--priv", "priv", Text("FILE"), "The signing key, if not the master's"),
    flag("--pub", "pub", Text("FILE"), "The key to sign, if not the master's"),
    flag("--signature-path", "signature_path", Text("DIR"), "Put the signature here"),
    flag("--auto-create", "auto_create", Nothing, "Make the signing key if there is none"),
    flag("-u, --user", "user", Text("USER"), "Run as this user"),
    flag("--log-level", "log_level", Text("LEVEL"), ""),
    // No key is shared, so there is none to rotate.
    flag("--rotate-aes-key", "rotate_aes_key", Text("BOOL"), ""),
    lacked("--preserve-minions"),
    lacked("--auth, --eauth, --external-auth, -T, --make-token, --username, --password"),
];

pub(crate) const PROGRAM: Program = Program {
    name: "salt-key",
    command: "key",
    usage: "[options]",
    about: "Lists, accepts, rejects and deletes the keys of minions.",
    flags: &[program::COMMON, ACTIONS, FLAGS, output::FLAGS],
    run: |name, line| invoke(&PROGRAM, name, line, act),
};

fn act(given: &Invocation<'_>) -> Exit {
    // Scripts pass `-L` beside other actions, and Salt then takes the other.
    let chosen: Vec<_> =
        ACTIONS.iter().filter(|action| action.key != "list_all" && given.options.contains(action.key)).collect();
    let action = match (&chosen[..], given.words.first()) {
        ([one, other, ..], _) => {
            return Err(given.misuse(&error!("the options {} and {} are mutually exclusive", one.names, other.names)));
        }
        ([action], Some(word)) if action.key != "list" => {
            let problem =
                error!("`{word}` belongs to no option").hint("put commas between ids, and quotes around a glob");
            return Err(given.misuse(&problem));
        }
        (chosen, _) => chosen.first().map_or("list_all", |action| action.key),
    };
    if action != "gen_keys" {
        daemon::become_master(&given.config)?;
    }
    let (keys, globs) = (Keys::new(&given.config), given.options.get_str(action).unwrap_or_else(|| "*".into()));
    let listing = match action.trim_end_matches("_all") {
        "list" => {
            let statuses = if action == "list" { &globs } else { "all" };
            let listed: Result<Vec<_>> = statuses.split(',').map(|status| keys.listed(status)).collect();
            to_dict(&listed.map_err(|problem| given.misuse(&problem))?.concat())
        }
        "print" => keys.read(&globs, str::to_owned)?,
        "finger" => keys.fingerprints(&globs, given.config.hash_type)?,
        "gen_keys" => return Ok(make_pair(given, &globs).map(|()| status::OK)?),
        "gen_signature" => return Ok(sign_master_key(given).map(|()| status::OK)?),
        verb => return change(given, &keys, verb, &globs),
    };
    show_keys(given, listing)?;
    Ok(status::OK)
}

fn show_keys(given: &Invocation<'_>, listing: Dict) -> Result<()> {
    if given.options.flag("quiet") { Ok(()) } else { given.printer.show(&listing.into(), Some("key"), false) }
}

fn say(given: &Invocation<'_>, text: &str) -> Result<()> {
    if given.options.flag("quiet") { Ok(()) } else { given.printer.say(text) }
}

fn change(given: &Invocation<'_>, keys: &Keys<'_>, verb: &str, globs: &str) -> Exit {
    let includes = |name: &str| given.options.flag(&format!("include_{name}"));
    let candidates = [
        (Status::Pending, "unaccepted", true),
        (Status::Accepted, "accepted", verb == "reject" && (includes("all") || includes("accepted"))),
        (Status::Rejected, "rejected", verb == "accept" && (includes("all") || includes("rejected"))),
        (Status::Denied, "denied", includes("denied")),
    ];
    let among: Vec<_> =
        candidates.iter().filter(|(.., is_in)| *is_in || verb == "delete").map(|(status, ..)| *status).collect();
    let found: Found = keys.by_glob(globs, &among)?;
    if found.is_empty() {
        let names: Vec<_> = candidates.iter().filter(|(.., is_in)| *is_in).map(|(_, name, _)| *name).collect();
        let (last, others) = names.split_last().unwrap_or((&"", &[]));
        let others = if others.is_empty() { String::new() } else { format!("{} or ", others.join(", ")) };
        say(given, &format!("The key glob '{globs}' does not match any {others}{last} keys."))?;
        if given.printer.is_json() {
            show_keys(given, Dict::new())?;
        }
        return Ok(status::OK);
    }
    let done = format!("{}ed", verb.trim_end_matches('e'));
    say(given, &format!("The following keys are going to be {done}:"))?;
    show_keys(given, to_dict(&found))?;
    if !given.options.flag("yes") && !confirm(given, verb != "delete")? {
        return Ok(status::OK);
    }
    let outcomes = match verb {
        "delete" => keys.delete(&found)?,
        _ => keys.shift(&found, if verb == "accept" { Status::Accepted } else { Status::Rejected })?,
    };
    for (id, outcome) in &outcomes {
        match outcome {
            Ok(()) => say(given, &format!("Key for minion {id} {done}."))?,
            Err(problem) => stream::note(&problem.to_string()),
        }
    }
    Ok(outcomes.iter().any(|(_, outcome)| outcome.is_err()).into())
}

fn confirm(given: &Invocation<'_>, usually: bool) -> Result<bool> {
    let question = if usually { "Proceed? [n/Y] " } else { "Proceed? [N/y] " };
    _ = match given.printer.is_json() {
        true => stream::write(std::io::stderr(), question),
        false => stream::write(std::io::stdout(), question),
    };
    let mut answer = String::new();
    match std::io::stdin().read_line(&mut answer) {
        Ok(1..) if answer.trim().is_empty() => Ok(usually),
        Ok(1..) => Ok(answer.trim_start().starts_with(['y', 'Y'])),
        _ => Err(error!("\nthere was no answer, so nothing is changed").hint("pass -y to go on without asking")),
    }
}

fn key_type(given: &Invocation<'_>) -> Result<KeyType> {
    scheme(&given.config.opts, "key_type", KeyType::named)
}

fn key_size(given: &Invocation<'_>) -> Result<usize> {
    Some(given.config.keysize)
        .filter(|bits| (2048..=8192).contains(bits))
        .ok_or_else(|| error!("a key has from 2048 to 8192 bits"))
}

fn make_pair(given: &Invocation<'_>, name: &str) -> Result<()> {
    let place = PathBuf::from(given.text("gen_keys_dir").unwrap_or_else(|| ".".to_owned()));
    if !natron_wire::is_valid_id(name) {
        bail!("`{name}` cannot be the name of a key; to choose its directory, use --gen-keys-dir");
    }
    std::fs::create_dir_all(&place).map_err(|cause| error!("cannot make {}: {cause}", place.display()))?;
    let directory = KeyDirectory::new(&place);
    match directory.pair(name)? {
        Some(_) => tracing::warn!("{name}.pem exists, and is left as it is"),
        None => directory.write_pair(name, &PrivateKey::generate_as(key_type(given)?, key_size(given)?)?)?,
    }
    Ok(())
}

fn sign_master_key(given: &Invocation<'_>) -> Result<()> {
    let (config, read) = (&given.config, |path: &Path| {
        std::fs::read_to_string(path).map_err(|cause| error!("cannot read {}: {cause}", path.display()))
    });
    let option = |name, usual: &str| config.opts.get_str(name).map_or_else(|| usual.to_owned(), |own| own.to_string());
    let public =
        PublicKey::parse(&read(&given.text("pub").map_or_else(|| config.pki_dir.join("master.pub"), PathBuf::from))?)?;
    let (directory, name) = (KeyDirectory::new(&config.pki_dir), option("master_sign_key_name", "master_sign"));
    let signer = match given.text("priv") {
        Some(path) => PrivateKey::parse(&read(path.as_ref())?)?,
        None if given.options.flag("auto_create") => {
            directory.pair_or_new(&name, key_type(given)?, key_size(given)?)?
        }
        None => directory
            .pair(&name)?
            .ok_or_else(|| error!("there is no signing key").hint("pass --auto-create, or name one with --priv"))?,
    };
    let signing = scheme(&config.opts, "publish_signing_algorithm", Signing::named)?;
    let signature = pki::vouch(&signer, signing, &public)?;
    let place = given.text("signature_path").map_or_else(|| config.pki_dir.clone(), PathBuf::from);
    let path = place.join(option("master_pubkey_signature", "master_pubkey_signature"));
    if path.symlink_metadata().is_ok() {
        bail!("cannot write {}: File exists", path.display());
    }
    pki::write_whole(&path, signature, 0o644, true)
}
