use std::path::PathBuf;

use natron_api::{Params, function};
use natron_data::{Dict, Result, Value, dict};
use natron_host::{Attributes, Output};
use natron_modules::Ctx;

use super::keys::given_data;
use super::{Keyring, checked, complaint, passphrase};

#[derive(Params)]
pub(super) struct Message {
    /// The text.
    #[secret]
    text: Option<Value>,
    /// Or a file.
    filename: Option<PathBuf>,
    /// Write the result to this file.
    output: Option<PathBuf>,
    /// Unlock the secret key with pillar's `gpg_passphrase`.
    #[default(false)]
    use_passphrase: bool,
    ring: Keyring,
}

impl Message {
    /// `mode` is for a new `output`.
    fn process(&self, ctx: &Ctx, options: &[String], mode: Option<u32>) -> Result<Output> {
        let data = given_data(ctx, self.text.clone(), self.filename.clone())?;
        let gpg = self.ring.with_input(ctx, passphrase(ctx, self.use_passphrase)?.as_deref(), &data)?;
        let done = ctx.host().probe(&gpg.args(options))?;
        if let Some(path) = self.output.as_ref().filter(|_| done.success()) {
            let mode = mode.filter(|_| !ctx.host().exists(path));
            ctx.host().write_with(path, &*done.stdout, Attributes { mode, ..Attributes::default() })?;
        }
        Ok(done)
    }

    fn report(&self, done: &Output, noun: &str, bare: bool) -> Value {
        let comment = match &self.output {
            _ if !done.success() => complaint(done).into(),
            Some(path) if !bare => format!("{noun} data has been written to {}", path.display()).into(),
            _ => Value::from_bytes(&done.stdout),
        };
        match (bare, done.success()) {
            (true, true) => comment,
            (true, false) => false.into(),
            (false, res) => dict! { "res" => res, "comment" => comment }.into(),
        }
    }
}

/// Returns text with a signature around it.
#[function("user keyid text filename output use_passphrase gnupghome keyring")]
pub(super) fn sign(
    ctx: &Ctx,
    /** The key that signs. By default, the first. */
    keyid: Option<String>,
    message: Message,
) -> Result<Value> {
    let options: Vec<_> =
        keyid.map(|id| format!("--local-user={id}")).into_iter().chain(["--clearsign".into()]).collect();
    Ok(Value::from_bytes(&checked(message.process(ctx, &options, None)?)?.stdout))
}

/// Encrypts text or a file, and gives it under `comment`.
#[function("user recipients text filename output sign use_passphrase always_trust gnupghome bare keyring")]
pub(super) fn encrypt(
    ctx: &Ctx,
    /// Whose keys can decrypt it.
    recipients: Vec<String>,
    message: Message,
    /// Sign it too: True, or the id of the key.
    sign: Option<Value>,
    /// Use keys that are not trusted.
    #[default(false)]
    always_trust: bool,
    /// Return only the text, or False.
    #[default(false)]
    bare: bool,
) -> Result<Value> {
    let mut options: Vec<_> = recipients.iter().map(|name| format!("--recipient={name}")).collect();
    if let Some(signer) = sign.filter(Value::is_truthy) {
        options.extend(signer.as_str().map(|id| format!("--local-user={id}")).into_iter().chain(["--sign".into()]));
    }
    options.extend(
        ["--armor", "--encrypt"].into_iter().chain(always_trust.then_some("--always-trust")).map(str::to_owned),
    );
    Ok(message.report(&message.process(ctx, &options, None)?, "Encrypted", bare))
}

/// Decrypts text or a file, and gives it under `comment`. Only its owner may read a new `output`.
#[function("user text filename output use_passphrase gnupghome bare keyring")]
pub(super) fn decrypt(
    ctx: &Ctx,
    message: Message,
    /// Return only the text, or False.
    #[default(false)]
    bare: bool,
) -> Result<Value> {
    Ok(message.report(&message.process(ctx, &["--decrypt".into()], Some(0o600))?, "Decrypted", bare))
}

/// What gpg's status lines say of each signature. Only a sound one has a `trust_level`.
fn signatures(status: &str) -> Vec<Dict> {
    let signature = |report: &str| {
        let line =
            |keyword: &str| report.lines().find_map(|line| line.strip_prefix("[GNUPG:] ")?.strip_prefix(keyword));
        let verdicts = [
            ("GOODSIG ", "signature valid"),
            ("BADSIG ", "signature bad"),
            ("EXPSIG ", "signature expired"),
            ("EXPKEYSIG ", "signing key has expired"),
            ("REVKEYSIG ", "signing key was revoked"),
            ("ERRSIG ", "signature error"),
        ];
        let (keyword, status, rest) =
            verdicts.iter().find_map(|(keyword, status)| Some((*keyword, *status, line(keyword)?)))?;
        let (id, name) = rest.split_once(' ')?;
        let levels = [("NEVER", "Never"), ("MARGINAL", "Marginal"), ("FULLY", "Fully"), ("ULTIMATE", "Ultimate")];
        let level =
            levels.iter().find(|level| line(&format!("TRUST_{}", level.0)).is_some()).map_or("Undefined", |it| it.1);
        let primary = line("VALIDSIG ").and_then(|fields| fields.split(' ').nth(9));
        Some(dict! {
            "username" => (keyword != "ERRSIG ").then_some(name), "key_id" => id, "fingerprint" => primary,
            "trust_level" => (keyword == "GOODSIG " && primary.is_some()).then_some(level), "status" => status,
        })
    };
    format!("\n{status}").split("\n[GNUPG:] NEWSIG").filter_map(signature).collect()
}

/// Reports, under `res`, whether text or a file has a sound signature.
#[function("text user filename gnupghome signature trustmodel signed_by_any signed_by_all keyring")]
#[returns(Dict)]
pub(super) fn verify(
    ctx: &Ctx,
    /// The signed text.
    text: Option<Value>,
    /// Or a file.
    filename: Option<PathBuf>,
    /// The file of a detached signature.
    signature: Option<PathBuf>,
    /// gpg's trust model, such as `pgp`, `direct` or `always`.
    trustmodel: Option<String>,
    /// Fingerprints, of which one must have signed.
    signed_by_any: Vec<String>,
    /// Fingerprints, all of which must have signed.
    signed_by_all: Vec<String>,
    ring: Keyring,
) -> Result<Dict> {
    let gpg = ring.with_input(ctx, None, &given_data(ctx, text, filename)?)?;
    // In batch mode, gpg stops at the first bad signature.
    let gpg = gpg.args(trustmodel.map(|model| format!("--trust-model={model}"))).args(["--no-batch", "--verify", "--"]);
    let output = ctx.host().probe(&gpg.args(signature).arg("-"))?;
    let all = signatures(&output.stderr_text());
    let sound: Vec<_> = all.iter().filter(|signature| signature.flag("trust_level")).collect();
    if signed_by_any.is_empty() && signed_by_all.is_empty() {
        let Some(signature) = sound.last().filter(|_| output.success()) else {
            return Ok(dict! { "res" => false, "message" => "The signature could not be verified." });
        };
        let found = dict! { "res" => true, "message" => "The signature is verified." };
        found.update(&["username", "key_id", "trust_level"].into_iter().map(|key| (key, signature.get(key))).collect());
        return Ok(found);
    }
    let has_signed = |signer: &&String| {
        sound.iter().any(|it| it.get_str("fingerprint").is_some_and(|it| it.eq_ignore_ascii_case(signer)))
    };
    let fault = match signed_by_all.iter().find(|signer| !has_signed(signer)) {
        _ if !signed_by_any.is_empty() && !signed_by_any.iter().any(|signer| has_signed(&signer)) => {
            Some("None of the public keys listed in signed_by_any provided a valid signature".to_owned())
        }
        absent => absent
            .map(|it| format!("Public key {it} has not provided a valid signature, but was listed in signed_by_all")),
    };
    let message = fault.clone().unwrap_or_else(|| "All required keys have provided a signature".to_owned());
    Ok(dict! { "res" => fault.is_none(), "message" => message, "signatures" => all.clone() })
}
