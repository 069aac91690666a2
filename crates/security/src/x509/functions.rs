use natron_api::{Ignored, Params, function};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict, error};
use natron_host::Attributes;
use natron_modules::{Ctx, matching_paths};

use super::document::*;
use super::issue::{self, Application, Authority, Contents, Packaging};
use super::key::{Algorithm, Key};
use super::revocation::Revocations;
use super::storage::{self, Encoding, content, encode_key};
use super::{describe, name, pem};

#[derive(Params)]
pub(super) struct KeyKind {
    /// `rsa`, `ec` or `ed25519`.
    #[default("rsa")]
    algo: String,
    /// For RSA, by default 2048. For EC, 256 (the default), 384 or 521.
    #[alias("bits")]
    keysize: Option<u32>,
    /// Encrypt the key with this.
    #[secret]
    pub passphrase: Option<String>,
    /// `pem`, `der` or `pkcs12`.
    #[default("pem")]
    pub encoding: Encoding,
    /// PKCS #12 is always encrypted in the way that older programs read.
    _pkcs12_encryption_compat: Ignored,
    /// It was for the older module. The cipher is AES-256.
    _cipher: Ignored,
    /// It was for the older module.
    _verbose: Ignored,
    /// It was for the older module.
    _text: Ignored,
}

impl KeyKind {
    pub fn wanted(&self) -> Result<(Algorithm, u32)> {
        match (&*self.algo, self.keysize) {
            ("rsa", bits) => Ok((Algorithm::Rsa, bits.unwrap_or(2048))),
            ("ec", bits) => Ok((Algorithm::Ec, bits.unwrap_or(256))),
            ("ed25519", None) => Ok((Algorithm::Ed25519, 0)),
            ("ed25519", Some(_)) => Err(error!("keysize is an invalid parameter for ed25519").blaming("keysize")),
            ("ed448", _) => Err(error!("Natron does not support ed448 keys").blaming("algo")),
            _ => Err(bad_argument!("algo", "is rsa, ec or ed25519")),
        }
    }

    pub fn generate(&self) -> Result<Vec<u8>> {
        let (algorithm, bits) = self.wanted()?;
        if algorithm == Algorithm::Rsa && bits < 2048 {
            return Err(error!("RSA key size must be at least 2048 bits").blaming("keysize"));
        }
        encode_key(&Key::generate(algorithm, bits)?, self.encoding, self.passphrase.as_deref())
    }
}

#[derive(Params)]
pub(super) struct Destination {
    /// Write it to this file, in place of returning it.
    path: Option<String>,
    /// Return bytes, and not base64.
    #[default(false)]
    raw: bool,
}

impl Destination {
    /// `noun` is for the report on a file that is not PEM.
    fn deliver(&self, ctx: &Ctx, bytes: Vec<u8>, encoding: Encoding, noun: &str) -> Result<Value> {
        let Some(path) = &self.path else { return Ok(encoding.result(bytes, self.raw)) };
        let holds_key = noun == "File" || encoding == Encoding::Pkcs12;
        let is_private = holds_key || (encoding == Encoding::Pem && !ctx.host().exists(path));
        write(ctx, path, &bytes, is_private)?;
        Ok(format!("{} written to {path}", if encoding == Encoding::Pem { "PEM" } else { noun }).into())
    }
}

/// A private file that exists keeps its mode, but for any right of others.
fn write(ctx: &Ctx, path: &str, bytes: &[u8], is_private: bool) -> Result<()> {
    let old = ctx.host().stat(path)?;
    let mode = is_private.then(|| old.map_or(0o600, |old| old.mode & !0o007));
    ctx.host().write_with(path, bytes, Attributes { mode, ..Attributes::default() })
}

/// Makes a private key.
#[function("algo keysize passphrase encoding pkcs12_encryption_compat path raw")]
pub(super) fn create_private_key(ctx: &Ctx, kind: KeyKind, destination: Destination) -> Result<Value> {
    destination.deliver(ctx, kind.generate()?, kind.encoding, "File")
}

/// Makes a certificate: self-signed, signed with a CA's key, or signed by another minion.
#[function(
    "ca_server signing_policy encoding append_certs pkcs12_passphrase pkcs12_encryption_compat pkcs12_friendlyname path overwrite raw"
)]
pub(super) fn create_certificate(
    ctx: &Ctx,
    authority: Authority,
    packaging: Packaging,
    destination: Destination,
    /// Replace a file that is at `path`.
    #[default(true)]
    overwrite: bool,
    contents: Contents,
) -> Result<Value> {
    if let Some(path) = destination.path.as_ref().filter(|path| !overwrite && ctx.host().is_file(path)) {
        return Ok(format!("The file at {path} exists and overwrite was set to false").into());
    }
    contents.warn_of_unknown(ctx);
    let key = || authority.resolve(ctx, &contents)?.own_key(ctx);
    let bytes = packaging.encode(ctx, authority.sign(ctx, &contents)?, key)?;
    destination.deliver(ctx, bytes, packaging.encoding, "Certificate")
}

/// Makes a certificate signing request.
#[function("private_key private_key_passphrase digest encoding path raw")]
pub(super) fn create_csr(
    ctx: &Ctx,
    /// `pem` or `der`.
    #[default("pem")]
    encoding: Encoding,
    destination: Destination,
    application: Application,
) -> Result<Value> {
    application.warn_of_unknown(ctx);
    destination.deliver(ctx, application.sign(ctx)?.encode(encoding)?, encoding, "CSR")
}

/// Makes a certificate revocation list.
#[function(".. digest encoding extensions path raw")]
pub(super) fn create_crl(
    ctx: &Ctx,
    revocations: Revocations,
    /// `pem` or `der`.
    #[default("pem")]
    encoding: Encoding,
    destination: Destination,
) -> Result<Value> {
    destination.deliver(ctx, revocations.sign(ctx, None)?.encode(encoding)?, encoding, "CRL")
}

/// Returns a certificate in another encoding.
#[function(
    "certificate encoding append_certs private_key private_key_passphrase pkcs12_passphrase pkcs12_encryption_compat pkcs12_friendlyname raw"
)]
pub(super) fn encode_certificate(
    ctx: &Ctx,
    /// A path, or the certificate itself.
    certificate: Value,
    packaging: Packaging,
    /// For PKCS #12, the key to store with it.
    #[secret]
    private_key: Option<Value>,
    /// That key's passphrase.
    #[secret]
    private_key_passphrase: Option<String>,
    /// Return bytes, and not base64.
    #[default(false)]
    raw: bool,
) -> Result<Value> {
    if private_key.is_some() && packaging.encoding != Encoding::Pkcs12 {
        bail!("Embedding private keys is only supported for pkcs12 encoding");
    }
    let key = || private_key.map(|key| storage::private_key(ctx, &key, private_key_passphrase.as_deref())).transpose();
    Ok(packaging.encoding.result(packaging.encode(ctx, Certificate::load(ctx, &certificate)?, key)?, raw))
}

#[derive(Params)]
pub(super) struct Form {
    /// `pem` or `der`.
    #[default("pem")]
    encoding: Encoding,
    /// Return bytes, and not base64.
    #[default(false)]
    raw: bool,
}

/// Returns a revocation list in another encoding.
#[function]
pub(super) fn encode_crl(
    ctx: &Ctx,
    /** A path, or the list itself. */
    crl: Value,
    form: Form,
) -> Result<Value> {
    Ok(form.encoding.result(RevocationList::load(ctx, &crl)?.encode(form.encoding)?, form.raw))
}

/// Returns a request in another encoding.
#[function]
pub(super) fn encode_csr(
    ctx: &Ctx,
    /** A path, or the request itself. */
    csr: Value,
    form: Form,
) -> Result<Value> {
    Ok(form.encoding.result(Request::load(ctx, &csr)?.encode(form.encoding)?, form.raw))
}

/// Returns a private key in another encoding, which may be `pkcs12`, or with another passphrase.
#[function("private_key encoding passphrase private_key_passphrase pkcs12_encryption_compat raw")]
pub(super) fn encode_private_key(
    ctx: &Ctx,
    /// A path, or the key itself.
    #[secret]
    private_key: Value,
    form: Form,
    /// The passphrase that it is to have.
    #[secret]
    passphrase: Option<String>,
    /// The passphrase that it has.
    #[secret]
    private_key_passphrase: Option<String>,
    /// PKCS #12 is always encrypted in the way that older programs read.
    _pkcs12_encryption_compat: Ignored,
) -> Result<Value> {
    let key = storage::private_key(ctx, &private_key, private_key_passphrase.as_deref())?;
    Ok(form.encoding.result(encode_key(&key, form.encoding, passphrase.as_deref())?, form.raw))
}

#[derive(Params)]
pub(super) struct Given {
    /// A path, or the certificate itself.
    certificate: Value,
}

impl Given {
    fn load(&self, ctx: &Ctx) -> Result<Certificate> {
        Certificate::load(ctx, &self.certificate)
    }

    /// Adds its `path` and `cn` to a report, and under `key`, whether it ends within some days.
    fn report(&self, ctx: &Ctx, report: Dict, key: &str, days: i64) -> Result<Dict> {
        let body = self.load(ctx)?.body;
        if self.certificate.as_str().is_some_and(|path| ctx.host().is_file(path)) {
            report.insert("path", &self.certificate);
        }
        if let Some(common_name) = name::attributes(&body.subject).get("CN") {
            report.insert("cn", common_name);
        }
        report.insert(key, body.end() <= in_days(days)?);
        Ok(report)
    }
}

/// Returns whether a certificate ends within some days.
#[function]
pub(super) fn expires(
    ctx: &Ctx,
    given: Given,
    /** How many. */
    #[default(0)]
    days: i64,
) -> Result<bool> {
    Ok(given.load(ctx)?.body.end() <= in_days(days)?)
}

/// Returns a certificate's `path` and `cn`, and whether it has `expired`.
#[function]
#[returns(Dict)]
pub(super) fn expired(ctx: &Ctx, given: Given) -> Result<Dict> {
    given.report(ctx, Dict::new(), "expired", 0)
}

/// Returns a certificate's `path` and `cn`, and whether it `will_expire` within some days.
#[function]
#[returns(Dict)]
pub(super) fn will_expire(
    ctx: &Ctx,
    given: Given,
    /** How many. */
    days: i64,
) -> Result<Dict> {
    given.report(ctx, dict! { "check_days" => days }, "will_expire", days)
}

/// Returns all that a certificate says.
#[function]
#[returns(Dict)]
pub(super) fn read_certificate(ctx: &Ctx, given: Given) -> Result<Dict> {
    describe::certificate(&given.load(ctx)?)
}

/// What `read` gives for each file that matches, passing over those that it cannot use.
fn for_each_file<T: Into<Value>>(ctx: &Ctx, pattern: &str, read: impl Fn(Value) -> Result<T>) -> Dict {
    let paths = matching_paths(ctx.host(), pattern).into_iter().map(|path| path.to_string_lossy().into_owned());
    paths.filter_map(|path| Some((path.clone(), read(path.into()).ok()?))).collect()
}

/// Returns what each certificate says, by its path.
#[function]
#[returns(Dict)]
pub(super) fn read_certificates(
    ctx: &Ctx,
    /** A pattern such as `/etc/pki/[a-z]*.crt`. */
    glob_path: String,
) -> Result<Dict> {
    Ok(for_each_file(ctx, &glob_path, |certificate| read_certificate(ctx, Given { certificate })))
}

/// Returns all that a revocation list says.
#[function]
#[returns(Dict)]
pub(super) fn read_crl(
    ctx: &Ctx,
    /** A path, or the list itself. */
    crl: Value,
) -> Result<Dict> {
    Ok(describe::revocation_list(&RevocationList::load(ctx, &crl)?))
}

/// Returns all that a request says.
#[function]
#[returns(Dict)]
pub(super) fn read_csr(
    ctx: &Ctx,
    /** A path, or the request itself. */
    csr: Value,
) -> Result<Dict> {
    describe::request(&Request::load(ctx, &csr)?)
}

pub(super) fn pem_entry(ctx: &Ctx, source: &Value, kind: Option<&str>) -> Result<String> {
    let pattern = kind.map(|kind| Regex::new(kind, Flags::default())).transpose()?;
    for block in pem::blocks(&content(ctx, source)?) {
        if pattern.as_ref().map_or(Ok(true), |pattern| pattern.fullmatch(&block.label).map(|found| found.is_some()))? {
            return Ok(block.text());
        }
    }
    match kind {
        Some(kind) => bail!("PEM does not contain a single entry of type {kind}"),
        None => bail!("PEM text not valid"),
    }
}

/// Returns the first PEM entry, in its usual layout.
#[function]
pub(super) fn get_pem_entry(
    ctx: &Ctx,
    /// A path, or the text.
    text: Value,
    /// The entry's label, such as `CERTIFICATE`. It is a regular expression.
    pem_type: Option<String>,
) -> Result<String> {
    pem_entry(ctx, &text, pem_type.as_deref())
}

/// Returns the first PEM entry of each file, by its path.
#[function]
#[returns(Dict)]
pub(super) fn get_pem_entries(
    ctx: &Ctx,
    /** A pattern such as `/etc/pki/[a-z]*.crt`. */
    glob_path: String,
) -> Result<Dict> {
    Ok(for_each_file(ctx, &glob_path, |path| pem_entry(ctx, &path, None)))
}

/// Writes a PEM entry to a file, which if it is new only its owner may read.
#[function]
pub(super) fn write_pem(
    ctx: &Ctx,
    /// The entry, or a file that holds it.
    #[secret]
    text: Value,
    /// The file to write.
    path: String,
    /// With false, a `CERTIFICATE` is written between the private key and DH parameters that the file has.
    #[default(true)]
    overwrite: bool,
    /// The entry's label, such as `CERTIFICATE`.
    pem_type: Option<String>,
) -> Result<String> {
    let keeps = !overwrite && pem_type.as_deref() == Some(CertificateBody::LABEL);
    let kept = |kind| pem_entry(ctx, &(&path).into(), Some(kind)).ok().filter(|_| keeps).unwrap_or_default();
    let all = kept(".*PRIVATE KEY") + &pem_entry(ctx, &text, pem_type.as_deref())? + &kept("DH PARAMETERS");
    write(ctx, &path, all.as_bytes(), !ctx.host().exists(&path) || all.contains("PRIVATE KEY-----"))?;
    Ok(format!("PEM written to {path}"))
}

#[derive(Params)]
pub(super) struct Passphrase {
    /// The private key's passphrase.
    #[secret]
    passphrase: Option<String>,
}

/// Returns a private key's size in bits, or None for Ed25519.
#[function]
pub(super) fn get_private_key_size(
    ctx: &Ctx,
    /// A path, or the key itself.
    #[secret]
    private_key: Value,
    given: Passphrase,
) -> Result<Option<u32>> {
    Ok(storage::private_key(ctx, &private_key, given.passphrase.as_deref())?.bits())
}

/// Returns the public key, in PEM, of a private key, a certificate or a request.
#[function]
#[allow(non_snake_case)]
pub(super) fn get_public_key(
    ctx: &Ctx,
    /// A path, or the text.
    key: Value,
    given: Passphrase,
    /// It was for the older module.
    _asObj: Ignored,
) -> Result<String> {
    Ok(pem::encode("PUBLIC KEY", &storage::public_key(ctx, &key, given.passphrase.as_deref())?.public_der()?))
}

/// Returns a signing policy. Another minion is not told its key or passphrase.
#[function("signing_policy ca_server")]
#[returns(Dict)]
pub(super) fn get_signing_policy(ctx: &Ctx, authority: Authority) -> Result<Dict> {
    let policy = match authority.policy(ctx) {
        Err(problem) if problem.kind() == natron_data::Kind::Missing && authority.ca_server.is_none() => Dict::new(),
        found => found?,
    };
    if issue::peer(ctx).is_some() { issue::without_secrets(ctx, policy) } else { Ok(policy) }
}

/// Signs a certificate for the minion that asks through `publish`. It returns the `data` and a list of `errors`.
#[function]
#[returns(Dict)]
pub(super) fn sign_remote_certificate(
    ctx: &Ctx,
    /// One of this minion's `x509_signing_policies`.
    signing_policy: String,
    /// The arguments of `x509.create_certificate`.
    kwargs: Dict,
    /// Return the policy without its secrets, and sign nothing.
    #[default(false)]
    get_signing_policy_only: bool,
) -> Result<Dict> {
    Ok(match issue::answer(ctx, &signing_policy, &kwargs, get_signing_policy_only) {
        Ok(data) => dict! { "data" => data, "errors" => Vec::<String>::new() },
        Err(problem) => dict! { "data" => (), "errors" => vec![problem.message()] },
    })
}

/// Returns whether a revocation list was signed by a certificate's key.
#[function]
pub(super) fn verify_crl(
    ctx: &Ctx,
    /// A path, or the list itself.
    crl: Value,
    /// The certificate, or anything else that holds the key.
    cert: Value,
) -> Result<bool> {
    Ok(RevocationList::load(ctx, &crl)?.is_signed_by(&storage::public_key(ctx, &cert, None)?))
}

/// Returns whether a private key goes with a public one.
#[function]
pub(super) fn verify_private_key(
    ctx: &Ctx,
    /// A path, or the key itself.
    #[secret]
    private_key: Value,
    /// The public key, or a certificate or request that holds it.
    public_key: Value,
    given: Passphrase,
) -> Result<bool> {
    let private = storage::private_key(ctx, &private_key, given.passphrase.as_deref())?;
    Ok(private.public_der()? == storage::public_key(ctx, &public_key, None)?.public_der()?)
}

/// Returns whether a certificate was signed by a key.
#[function]
pub(super) fn verify_signature(
    ctx: &Ctx,
    given: Given,
    /// The key, or anything that holds it. By default, the certificate's own.
    signing_pub_key: Option<Value>,
    /// Its passphrase, if it is a private key.
    #[secret]
    signing_pub_key_passphrase: Option<String>,
) -> Result<bool> {
    let source = signing_pub_key.as_ref().unwrap_or(&given.certificate);
    Ok(given.load(ctx)?.is_signed_by(&storage::public_key(ctx, source, signing_pub_key_passphrase.as_deref())?))
}
