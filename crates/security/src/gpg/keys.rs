use std::path::PathBuf;

use natron_api::{Params, function};
use natron_data::{Dict, Result, Value, bail, dict, error, posix};
use natron_host::{Attributes, Command, Output};
use natron_modules::Ctx;

use super::*;

pub(super) const KEY_SERVER: &str = "keys.openpgp.org";

/// Each level of trust: its name, its number for `--import-ownertrust`, and its words in a listing.
pub(super) const TRUST_LEVELS: [(&str, u8, &str); 6] = [
    ("expired", 1, "Expired"),
    ("unknown", 2, "Unknown"),
    ("not_trusted", 3, "Not Trusted"),
    ("marginally", 4, "Marginally Trusted"),
    ("fully", 5, "Fully Trusted"),
    ("ultimately", 6, "Ultimately Trusted"),
];

pub(super) fn trust_level(name: &str) -> Result<(u8, &'static str)> {
    let found = TRUST_LEVELS.iter().find(|level| level.0 == name).map(|level| (level.1, level.2));
    found.ok_or_else(|| error!("Invalid trust level {name}. Valid: {}", TRUST_LEVELS.map(|level| level.0).join(", ")))
}

fn report(res: bool, message: impl Into<Value>) -> Result<Dict> {
    Ok(dict! { "res" => res, "message" => message.into() })
}

/// Works in a home directory that is thrown away.
fn in_spare_home<T>(ctx: &Ctx, work: impl FnOnce(Command) -> Result<T>) -> Result<T> {
    let home = ctx.host().temporary_directory()?;
    work(Keyring::default().command_in(ctx, home.path()).arg("--no-autostart"))
}

/// The keys in some data.
pub(super) fn keys_in(ctx: &Ctx, data: &[u8]) -> Result<Vec<Dict>> {
    let shown = |gpg: Command| list(ctx, gpg.args(["--import-options=show-only", "--import"]).stdin(data));
    in_spare_home(ctx, shown)
        .or_else(|problem| if problem.message().contains("no valid") { Ok(Vec::new()) } else { Err(problem) })
}

/// The public keys of these names, out of some data.
pub(super) fn selected(ctx: &Ctx, data: &[u8], names: &[String]) -> Result<Vec<u8>> {
    in_spare_home(ctx, |gpg| {
        ctx.host().probe(&gpg.clone().arg("--import").stdin(data))?;
        Ok(ctx.host().probe(&gpg.args(["--export", "--"]).args(names))?.stdout)
    })
}

impl Keyring {
    pub(super) fn import(&self, ctx: &Ctx, data: &[u8]) -> Result<Output> {
        ctx.host().run(&self.command(ctx)?.arg("--import").stdin(data))
    }

    pub(super) fn receive(&self, ctx: &Ctx, server: Option<&str>, ids: &[String]) -> Result<Output> {
        let server = format!("--keyserver={}", server.unwrap_or(KEY_SERVER));
        ctx.host().run(&self.command(ctx)?.args([&server, "--recv-keys", "--"]).args(ids))
    }

    pub(super) fn trust(&self, ctx: &Ctx, key: &Dict, level: u8) -> Result<()> {
        let line = format!("{}:{level}:\n", Value::from(key.get("fingerprint")));
        checked(ctx.host().run(&self.command(ctx)?.arg("--import-ownertrust").stdin(line))?).map(drop)
    }

    /// `option` is `--delete-keys` or `--delete-secret-keys`.
    pub(super) fn delete(&self, ctx: &Ctx, option: &str, key: &Dict) -> Result<()> {
        let fingerprint = key.get_str("fingerprint").unwrap_or_default();
        checked(ctx.host().run(&self.command(ctx)?.args(["--yes", option, &fingerprint]))?).map(drop)
    }
}

/// Returns the public keys.
#[function]
#[returns(List)]
pub(super) fn list_keys(ctx: &Ctx, ring: Keyring) -> Result<Vec<Value>> {
    Ok(ring.keys(ctx)?.deep_copy().values())
}

/// Returns the keys whose secret halves are here.
#[function]
#[returns(List)]
pub(super) fn list_secret_keys(ctx: &Ctx, ring: Keyring) -> Result<Vec<Dict>> {
    let home = ring.home(ctx)?;
    if ring.keys(ctx)?.is_empty() || !ctx.host().exists(&home) {
        return Ok(Vec::new());
    }
    list(ctx, ring.command_in(ctx, &home).arg("--list-secret-keys"))
}

#[derive(Params)]
pub(super) struct Choice {
    /// The key's id.
    keyid: Option<String>,
    /// Or its fingerprint.
    fingerprint: Option<String>,
}

impl Choice {
    fn names(&self, key: &Dict) -> bool {
        [&self.keyid, &self.fingerprint].into_iter().flatten().any(|id| is_named(key, id))
    }

    fn only(&self) -> Option<&str> {
        self.keyid.as_deref().xor(self.fingerprint.as_deref())
    }
}

/// Returns a public key, or False.
#[function]
#[returns(Dict)]
pub(super) fn get_key(ctx: &Ctx, choice: Choice, ring: Keyring) -> Result<Value> {
    let found = list_keys(ctx, ring)?.into_iter().find(|key| key.as_dict().is_some_and(|key| choice.names(key)));
    Ok(found.unwrap_or(false.into()))
}

/// Returns a key whose secret half is here, or False.
#[function]
#[returns(Dict)]
pub(super) fn get_secret_key(ctx: &Ctx, choice: Choice, ring: Keyring) -> Result<Value> {
    Ok(list_secret_keys(ctx, ring)?.into_iter().find(|key| choice.names(key)).map_or(false.into(), Value::from))
}

/// The data of `text` or of a file, of which there must be one.
pub(super) fn given_data(ctx: &Ctx, text: Option<Value>, file: Option<PathBuf>) -> Result<Vec<u8>> {
    match (text.filter(Value::is_truthy), file) {
        (Some(Value::Bytes(bytes)), None) => Ok(bytes.to_vec()),
        (Some(text), None) => Ok(text.to_str().as_bytes().to_vec()),
        (None, Some(file)) => ctx.host().read(file),
        (None, None) => bail!("filename or text must be passed."),
        _ => bail!("filename and text are mutually exclusive."),
    }
}

/// Returns the keys in a file or text, without importing them.
#[function("path text fingerprint keyid user gnupghome")]
#[returns(List)]
pub(super) fn read_key(
    ctx: &Ctx,
    /// The file.
    path: Option<PathBuf>,
    /// Or the text.
    text: Option<Value>,
    choice: Choice,
    _ring: Keyring,
) -> Result<Vec<Dict>> {
    let mut keys = keys_in(ctx, &given_data(ctx, text, path)?)?;
    keys.retain(|key| choice.names(key) || choice.keyid.as_ref().or(choice.fingerprint.as_ref()).is_none());
    Ok(keys)
}

/// Imports keys, and reports their `fingerprints`.
#[function]
#[returns(Dict)]
pub(super) fn import_key(
    ctx: &Ctx,
    /// The keys.
    #[secret]
    text: Option<Value>,
    /// Or a file of them.
    filename: Option<PathBuf>,
    ring: Keyring,
    /// Import only the public keys with these ids.
    select: Vec<String>,
) -> Result<Dict> {
    let mut data = given_data(ctx, text, filename)?;
    if !select.is_empty() {
        data = selected(ctx, &data, &select)?;
        if data.is_empty() {
            let message = "After filtering, no keys to import were left.";
            return Ok(dict! { "res" => true, "message" => message, "fingerprints" => Vec::<Value>::new() });
        }
    }
    let taken = statuses(&ring.import(ctx, &data)?, "IMPORT_OK");
    let found = match taken.iter().any(|fields| !["0", "16"].contains(&&*fields[0])) {
        true => report(true, "Successfully imported key(s)."),
        false if taken.is_empty() => report(false, "Unable to import key."),
        false => report(true, "Key(s) already exist in keychain."),
    }?;
    found.insert("fingerprints", taken.iter().filter_map(|fields| fields.get(1)).collect::<Vec<_>>());
    Ok(found)
}

/// Ids, as a list or with commas between them.
fn ids(given: &[String]) -> Vec<String> {
    given.iter().flat_map(|ids| ids.split(',')).map(|id| id.trim().to_owned()).collect()
}

/// Fetches keys from a key server.
#[function]
#[returns(Dict)]
pub(super) fn receive_keys(
    ctx: &Ctx,
    /// By default `keys.openpgp.org`.
    keyserver: Option<String>,
    /// Their ids.
    keys: Vec<String>,
    ring: Keyring,
) -> Result<Dict> {
    let output = ring.receive(ctx, keyserver.as_deref(), &ids(&keys))?;
    let message = |fields: &Vec<String>| {
        let what = match fields[0].parse().unwrap_or(0_u8) {
            0 => "already exists in keychain",
            flags if flags & 1 != 0 => "added to keychain",
            flags if flags & 8 != 0 => "updated: new subkeys",
            _ => "updated: new signatures",
        };
        format!("Key {} {what}", fields.get(1).map_or("", String::as_str))
    };
    let mut messages: Vec<_> = statuses(&output, "IMPORT_OK").iter().map(message).collect();
    let is_done = output.success() && !messages.is_empty();
    messages.extend((!is_done).then(|| format!("GPG reported failure: {}", complaint(&output))));
    report(is_done, messages)
}

/// Returns the keys that a key server finds.
#[function("text keyserver user gnupghome")]
#[returns(List)]
pub(super) fn search_keys(
    ctx: &Ctx,
    /// An address, a name or an id.
    text: String,
    /// By default `keys.openpgp.org`.
    keyserver: Option<String>,
    ring: Keyring,
) -> Result<Vec<Dict>> {
    let server = format!("--keyserver={}", keyserver.as_deref().unwrap_or(KEY_SERVER));
    let output =
        ctx.host().probe(&ring.command(ctx)?.args([&server, "--with-colons", "--search-keys", "--", &text]))?;
    let mut keys = Vec::<Dict>::new();
    for line in output.stdout_text().lines() {
        match (&line.split(':').collect::<Vec<_>>()[..], keys.last()) {
            (["pub", id, _, length, created, expires, ..], _) => keys.push(describe_key(id, length, created, expires)),
            (["uid", name, ..], Some(key)) => append(key, "uids", posix::url_unquote(name).into()),
            _ => {}
        }
    }
    if keys.is_empty() && !complaint(&output).contains("not found") {
        checked(output)?;
    }
    Ok(keys)
}

/// Makes a key pair, and reports its `fingerprint`.
#[function]
#[returns(Dict)]
pub(super) fn create_key(
    ctx: &Ctx,
    /// The algorithm, such as `RSA` or `DSA`.
    #[default("RSA")]
    key_type: String,
    /// The size in bits.
    #[default(1024)]
    key_length: u32,
    /// The name in its user id.
    #[default("Autogenerated Key")]
    name_real: String,
    /// The comment there.
    #[default("Generated by SaltStack")]
    name_comment: String,
    /// The address there. By default, this user at this machine.
    name_email: Option<String>,
    /// The algorithm of a subkey.
    subkey_type: Option<String>,
    /// Its size.
    subkey_length: Option<u32>,
    /// When it ends: a date, or a span such as `2y`.
    expire_date: Option<String>,
    /// Protect it with pillar's `gpg_passphrase`.
    #[default(false)]
    use_passphrase: bool,
    ring: Keyring,
) -> Result<Dict> {
    let done = |res, fingerprint: &str, message: &str| {
        Ok(dict! { "res" => res, "fingerprint" => fingerprint, "message" => message })
    };
    let passphrase = match passphrase(ctx, use_passphrase) {
        Ok(passphrase) => passphrase,
        Err(problem) => return done(false, "", problem.message()),
    };
    let mut script = if passphrase.is_none() { "%no-protection\n" } else { "" }.to_owned();
    let usual_address = || format!("{}@{}", ring.user.as_deref().unwrap_or("root"), ctx.host().hostname());
    let fields = [
        ("Key-Type", Some(key_type)),
        ("Key-Length", Some(key_length.to_string())),
        ("Subkey-Type", subkey_type),
        ("Subkey-Length", subkey_length.map(|bits| bits.to_string())),
        ("Name-Real", Some(name_real)),
        ("Name-Comment", Some(name_comment)),
        ("Name-Email", Some(name_email.unwrap_or_else(usual_address))),
        ("Expire-Date", expire_date),
        ("Passphrase", passphrase),
    ];
    for (field, value) in
        fields.into_iter().filter_map(|(field, value)| Some((field, value.filter(|it| !it.is_empty())?)))
    {
        if value.contains(['\n', '\r']) {
            bail!("a key's {field} must be one line");
        }
        script += &format!("{field}: {value}\n");
    }
    let output = ctx.host().run(&ring.command(ctx)?.arg("--gen-key").stdin(script + "%commit\n"))?;
    match statuses(&output, "KEY_CREATED").first().and_then(|fields| fields.get(1)) {
        Some(fingerprint) => done(true, fingerprint, "GPG key pair successfully generated."),
        None => {
            tracing::error!("{}", complaint(&output));
            done(false, "", "Unable to generate GPG key pair.")
        }
    }
}

/// Removes a key.
#[function("keyid fingerprint delete_secret user gnupghome use_passphrase keyring")]
#[returns(Dict)]
pub(super) fn delete_key(
    ctx: &Ctx,
    choice: Choice,
    /// Remove its secret half too. Without this, a key that has one stays.
    #[default(false)]
    delete_secret: bool,
    ring: Keyring,
    /// gpg asks for no passphrase to delete a key.
    _use_passphrase: natron_api::Ignored,
) -> Result<Dict> {
    let Some(id) = choice.only() else { return report(false, "Only specify one argument, fingerprint or keyid") };
    let Some(key) = ring.find(ctx, id)? else { return report(false, "Key not available in keychain.") };
    let (fingerprint, mut message) = (key.get_str("fingerprint").unwrap_or_default(), String::new());
    if list_secret_keys(ctx, ring.clone())?.iter().any(|secret| is_named(secret, &fingerprint)) {
        if !delete_secret {
            return report(false, "Secret key exists, delete first or pass delete_secret=True.");
        }
        ring.delete(ctx, "--delete-secret-keys", &key)?;
        message = format!("Secret key for {fingerprint} deleted\n");
    }
    ring.delete(ctx, "--delete-keys", &key)?;
    report(true, format!("{message}Public key for {fingerprint} deleted"))
}

/// Sets how far a key's owner is trusted.
#[function]
#[returns(Dict)]
pub(super) fn trust_key(
    ctx: &Ctx,
    choice: Choice,
    /// `expired`, `unknown`, `not_trusted`, `marginally`, `fully` or `ultimately`.
    trust_level: String,
    ring: Keyring,
) -> Result<Dict> {
    let id = choice.only().ok_or_else(|| error!("Exactly one of keyid or fingerprint is required"))?;
    let (level, words) = self::trust_level(&trust_level)?;
    let Some(key) = ring.find(ctx, id)? else { return report(false, format!("Key {id} not in GPG keychain")) };
    ring.trust(ctx, &key, level)?;
    let message = format!("Setting ownership trust to {}.", words.replace("Marginally Trusted", "Marginally"));
    Ok(dict! { "res" => true, "message" => message, "fingerprint" => key.get("fingerprint") })
}

/// Exports keys as text, under `comment`.
#[function("keyids secret user gnupghome use_passphrase output bare keyring")]
pub(super) fn export_key(
    ctx: &Ctx,
    /// Their ids. By default, all.
    keyids: Vec<String>,
    /// Export the secret keys.
    #[default(false)]
    secret: bool,
    ring: Keyring,
    /// Unlock them with pillar's `gpg_passphrase`.
    #[default(false)]
    use_passphrase: bool,
    /// Write them to this file. With `secret`, only its owner may read that.
    output: Option<PathBuf>,
    /// Return only the text, or False.
    #[default(false)]
    bare: bool,
) -> Result<Value> {
    let gpg = ring.with_input(ctx, passphrase(ctx, secret && use_passphrase)?.as_deref(), b"")?;
    let gpg = gpg.args(["--armor", if secret { "--export-secret-keys" } else { "--export" }, "--"]).args(ids(&keyids));
    let text = ctx.host().probe(&gpg)?.stdout_text().into_owned();
    if text.is_empty() {
        return Ok(if bare { false.into() } else { dict! { "res" => false }.into() });
    }
    if let Some(path) = &output {
        ctx.host().write_with(path, &text, Attributes { mode: secret.then_some(0o600), ..Attributes::default() })?;
    }
    let comment =
        output.map_or(text.clone(), |path| format!("Exported key data has been written to {}", path.display()));
    Ok(if bare { text.into() } else { dict! { "res" => true, "comment" => comment }.into() })
}
