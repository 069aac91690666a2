//! What a certificate or a request is to hold, and signing it here or on another minion.

use std::cell::RefCell;
use std::collections::HashMap;

use der::asn1::Int;
use natron_api::{Args, Extra, FromValue, Ignored, Params};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, bail, dict, error, glob};
use natron_host::Attributes;
use natron_modules::Ctx;
use x509_cert::name::Name;

use super::document::*;
use super::extension::{KINDS, Parties, Place, kind_of};
use super::key::Key;
use super::name::{self, ATTRIBUTES};
use super::pem;
use super::storage::{Bundle, Encoding, private_key, public_key};

/// Arguments of the older module that decide nothing of the result.
#[derive(Clone, Params)]
pub(crate) struct Obsolete {
    /// It was for the older module. Without a `path`, the text is always returned.
    _text: Ignored,
    /// It was for the older module. A certificate is always of version 3.
    _version: Ignored,
    /// It was for the older module. A serial number has 158 random bits.
    _serial_bits: Ignored,
}

/// Attributes and extensions under their short names. A name that is neither gets a warning.
pub(crate) fn by_short_names(ctx: &Ctx, given: &Dict, warns: bool) -> Dict {
    let short = Dict::new();
    for (key, value, span) in given.spanned() {
        let key = key.to_str();
        let attribute = ATTRIBUTES.iter().find(|it| it.names.contains(&&*key)).map(|it| it.names[0]);
        let extension = KINDS.iter().find(|it| [it.name, it.long_name].contains(&&*key)).map(|it| it.name);
        if warns && attribute.or(extension).is_none() {
            let warning = Diagnostic::warning(format!("`{key}` is neither an attribute of a name nor an extension"));
            ctx.warn(warning.at(span).suggest(&key, KINDS.iter().map(|kind| kind.name)));
        }
        let value = if attribute.is_some() { value.as_written(span) } else { value };
        short.insert_at(attribute.or(extension).unwrap_or(&key), value, span);
    }
    short
}

pub(crate) fn subject_name(subject: Option<&Value>, fields: &Dict) -> Result<Name> {
    match subject.filter(|subject| subject.is_truthy()) {
        Some(subject) => name::parse(subject).map_err(|problem| problem.in_argument("subject")),
        None => name::parse(&fields.into()),
    }
}

/// What a certificate is made from. A signing policy may set any of these.
#[derive(Params)]
pub(crate) struct Contents {
    /// The signature's hash, such as `sha256` or `sha512`.
    #[default("sha256")]
    #[alias("algorithm")]
    pub digest: String,
    /// The issuer's private key: a path, or the key itself.
    #[secret]
    signing_private_key: Option<Value>,
    /// Its passphrase.
    #[secret]
    signing_private_key_passphrase: Option<String>,
    /// The issuer's certificate. Without it, the certificate is self-signed.
    signing_cert: Option<Value>,
    /// The key to certify, or anything that holds it.
    public_key: Option<Value>,
    /// The private key whose public half is certified.
    #[secret]
    private_key: Option<Value>,
    /// The passphrase of `private_key`, or of `public_key` if that is a private one.
    #[secret]
    #[alias("public_key_passphrase")]
    private_key_passphrase: Option<String>,
    /// A request, which gives the key and any extensions that are not given here.
    csr: Option<Value>,
    /// The whole name: as text such as `CN=www,O=Example`, a list of its parts, or a dictionary.
    subject: Option<Value>,
    /// A number, or hexadecimal text. By default it is random.
    pub serial_number: Option<Value>,
    /// When it begins, such as `2030-01-01 00:00:00`, in UTC. By default, now.
    not_before: Option<String>,
    /// When it ends, in the same form.
    pub not_after: Option<String>,
    /// Without `not_after`, how many days it lasts.
    #[default(365)]
    pub days_valid: i64,
    /// A directory that gets a copy of each certificate, named by its serial number.
    copypath: Option<String>,
    /// Begin that copy's name with the common name.
    #[default(false)]
    prepend_cn: bool,
    _obsolete: Obsolete,
    /// The subject's attributes, such as `CN`, `O` and `C`, and extensions, such as `basicConstraints`, `keyUsage` and
    /// `subjectAltName`.
    kwargs: Extra,
}

/// What only the signing minion's policy may say, since each names a file of that minion's.
const SIGNERS_OWN: [&str; 6] =
    ["signing_private_key", "signing_private_key_passphrase", "signing_cert", "private_key", "copypath", "prepend_cn"];

impl Contents {
    fn to_dict(&self) -> Dict {
        let all = dict! {
            "digest" => &self.digest, "signing_private_key" => self.signing_private_key.clone(),
            "signing_private_key_passphrase" => self.signing_private_key_passphrase.clone(),
            "signing_cert" => self.signing_cert.clone(), "public_key" => self.public_key.clone(),
            "private_key" => self.private_key.clone(), "private_key_passphrase" => self.private_key_passphrase.clone(),
            "csr" => self.csr.clone(), "subject" => self.subject.clone(), "serial_number" => self.serial_number.clone(),
            "not_before" => self.not_before.clone(), "not_after" => self.not_after.clone(),
            "days_valid" => self.days_valid, "copypath" => self.copypath.clone(), "prepend_cn" => self.prepend_cn,
        };
        let given: Dict = all.items().into_iter().filter(|(_, value)| !value.is_none()).collect();
        given.update(&self.kwargs.0);
        given
    }

    /// Binds `given`, with the policy's settings over it.
    fn under(policy: &Dict, given: Dict) -> Result<Self> {
        let policy = policy.deep_copy();
        policy.remove("minions");
        if let Some(digest) = policy.remove("algorithm") {
            policy.insert("digest", digest);
        }
        match (policy.get("subject"), given.get("subject")) {
            _ if ATTRIBUTES.iter().any(|it| policy.contains(it.names[0])) => drop(given.remove("subject")),
            (Some(Value::Dict(fixed)), Some(Value::Dict(asked))) => {
                let merged = asked.shallow_copy();
                merged.update(&fixed);
                policy.insert("subject", merged);
            }
            (Some(Value::List(fixed)), Some(Value::List(asked))) => asked.to_vec().iter().for_each(|it| fixed.push(it)),
            _ => {}
        }
        // An end of the applicant's choosing would outlast the policy's.
        if policy.contains("days_valid") {
            given.remove("not_after");
        }
        given.update(&policy);
        Args { positional: Vec::new(), named: given }.bind()
    }

    fn signing_key(&self, ctx: &Ctx) -> Result<Key> {
        let Some(source) = &self.signing_private_key else {
            bail!("Creating a certificate locally at least requires a signing private key.")
        };
        let passphrase = self.signing_private_key_passphrase.as_deref();
        private_key(ctx, source, passphrase).map_err(|problem| problem.blaming("signing_private_key"))
    }

    /// The private key that goes with the certificate, if it is known.
    pub fn own_key(&self, ctx: &Ctx) -> Result<Option<Key>> {
        match &self.private_key {
            _ if self.signing_cert.is_none() && self.signing_private_key.is_some() => self.signing_key(ctx).map(Some),
            Some(source) => private_key(ctx, source, self.private_key_passphrase.as_deref()).map(Some),
            None => Ok(None),
        }
    }

    fn given_key(&self, ctx: &Ctx) -> Result<Option<Key>> {
        let passphrase = self.private_key_passphrase.as_deref();
        match (&self.private_key, &self.public_key) {
            (Some(source), _) => private_key(ctx, source, passphrase).map(Some),
            (None, Some(source)) => public_key(ctx, source, passphrase).map(Some),
            (None, None) => Ok(None),
        }
    }

    /// The certificate before it is signed, and its issuer's. `spare` is the serial number if none was given.
    pub fn body(&self, ctx: &Ctx, spare: Int) -> Result<(CertificateBody, Option<Certificate>)> {
        let issuer = self.signing_cert.as_ref().map(|source| Certificate::load(ctx, source)).transpose()?;
        let request = self.csr.as_ref().map(|source| Request::load(ctx, source)).transpose()?;
        let key = match (&issuer, self.given_key(ctx)?, &request) {
            (None, ..) => public_info(&self.signing_key(ctx)?)?,
            (_, Some(key), _) => public_info(&key)?,
            (_, None, Some(request)) => request.body.public_key.clone(),
            _ => bail!("with a `signing_cert`, it needs a `public_key`, `private_key` or `csr` to certify"),
        };
        let mut subject = subject_name(self.subject.as_ref(), &self.kwargs.0)?;
        let is_older = ctx.opts().get_dict("features").and_then(|all| all.get("x509_v2")) == Some(false.into());
        if let Some(request) = request.as_ref().filter(|_| is_older && subject.is_empty()) {
            subject = request.body.subject.clone();
        }
        let mut validity = Validity::for_days(self.days_valid)?;
        for (time, text) in [(&mut validity.not_before, &self.not_before), (&mut validity.not_after, &self.not_after)] {
            *time = text.as_deref().map_or(Ok(*time), parse_time)?;
        }
        if from_time(validity.not_after) < from_time(validity.not_before) {
            bail!("the certificate would end before it begins");
        }
        let serial = self.serial_number.as_ref().map_or(Ok(spare), serial)?;
        let issuer_name = issuer.as_ref().map_or(&subject, |issuer| &issuer.body.subject).clone();
        let mut body = CertificateBody::new(serial, issuer_name, subject, key, validity);
        let signer = issuer.as_ref().map_or(&body, |issuer| &issuer.body);
        let parties = Parties { subject_key: Some(&body.public_key), issuer: Some(signer) };
        let mut extensions = parties.extensions(&self.kwargs.0, Place::Certificate)?;
        // An extension that is given as null is one that a policy forbids.
        let is_open =
            |kind: &super::extension::Kind| kind.places.contains(&Place::Request) && !self.kwargs.0.contains(kind.name);
        let asked = request.map(|request| request.body.extensions()).transpose()?.unwrap_or_default();
        for extension in asked.into_iter().filter(|extension| kind_of(extension).is_some_and(is_open)) {
            if extensions.iter().all(|earlier| earlier.extn_id != extension.extn_id) {
                extensions.push(extension);
            }
        }
        body.extensions = unless_empty(extensions);
        Ok((body, issuer))
    }

    fn sign(&self, ctx: &Ctx) -> Result<Certificate> {
        let key = self.signing_key(ctx)?;
        let (body, issuer) = self.body(ctx, random_serial()?)?;
        if let Some(issuer) = issuer {
            check_pair(&issuer, &key)?;
        }
        let certificate = Certificate::sign(body, &key, &self.digest)?;
        if let Some(directory) = &self.copypath {
            let common_name = name::attributes(&certificate.body.subject).get("CN").filter(|_| self.prepend_cn);
            let prefix = common_name.map(|name| name.to_str().replace('/', "_") + "-").unwrap_or_default();
            let path = format!("{directory}/{prefix}{:x}.crt", serial_number(&certificate.body.serial));
            ctx.host().write_with(path, &certificate.pem(), Attributes::mode(0o600))?;
        }
        Ok(certificate)
    }
}

pub(crate) fn check_pair(issuer: &Certificate, key: &Key) -> Result<()> {
    if issuer.body.public_key != public_info(key)? {
        bail!("Signing private key does not match the certificate's public key");
    }
    Ok(())
}

/// Who signs.
#[derive(Params)]
pub(crate) struct Authority {
    /// The minion that signs. The master's `peer` must allow `x509.sign_remote_certificate`.
    pub ca_server: Option<String>,
    /// One of the signer's `x509_signing_policies`, whose settings override those given here.
    pub signing_policy: Option<String>,
}

/// The policies that other minions have told this run of.
#[derive(Default)]
struct RemotePolicies(RefCell<HashMap<[String; 2], Dict>>);

impl Authority {
    pub fn policy(&self, ctx: &Ctx) -> Result<Dict> {
        let (server, name) = match (&self.ca_server, &self.signing_policy) {
            (None, None) => return Ok(Dict::new()),
            (None, Some(name)) => return own_policy(ctx, name),
            (Some(_), None) => {
                bail!("signing_policy must be specified to request a certificate from a remote ca_server")
            }
            (Some(server), Some(name)) => (server, name),
        };
        let (known, key) = (ctx.caches().get::<RemotePolicies>(), [server.clone(), name.clone()]);
        if let Some(policy) = known.0.borrow().get(&key) {
            return Ok(policy.deep_copy());
        }
        let policy = by_short_names(ctx, &Dict::from_value(&self.ask(ctx, Dict::new(), true)?)?, false);
        if let Some(issuer) = policy.get("signing_cert") {
            policy.insert("signing_cert", Certificate::load(ctx, &issuer)?.pem());
        }
        known.0.borrow_mut().insert(key, policy.deep_copy());
        Ok(policy)
    }

    fn ask(&self, ctx: &Ctx, request: Dict, is_for_policy: bool) -> Result<Value> {
        let server = self.ca_server.as_deref().unwrap_or_default();
        let arg: Vec<Value> = vec![self.signing_policy.clone().into(), request.into(), is_for_policy.into()];
        let args = Args::of([server, "x509.sign_remote_certificate"]).with("arg", arg).with("timeout", 60);
        let Some(answer) = Dict::from_value(&ctx.call("publish.publish", args)?)?.values().into_iter().next() else {
            bail!(
                "ca_server did not respond. Salt master must permit peers to call the sign_remote_certificate function."
            )
        };
        let answer = answer.as_dict().filter(|answer| answer.contains("data"));
        let answer = answer.ok_or_else(|| error!("{server} did not answer as a signing minion with x509_v2 does"))?;
        let errors = Vec::<String>::from_value(&answer.get("errors").into())?;
        if !errors.is_empty() {
            bail!("ca_server reported errors:\n{}", errors.join("\n"));
        }
        Ok(answer.get("data").into())
    }

    /// What the certificate will hold, once the policy has had its say.
    pub fn resolve(&self, ctx: &Ctx, given: &Contents) -> Result<Contents> {
        Contents::under(&self.policy(ctx)?, by_short_names(ctx, &given.to_dict(), false))
    }

    pub fn sign(&self, ctx: &Ctx, given: &Contents) -> Result<Certificate> {
        if self.ca_server.is_none() || self.signing_policy.is_none() {
            return self.resolve(ctx, given)?.sign(ctx);
        }
        let request = by_short_names(ctx, &given.to_dict(), false);
        for key in SIGNERS_OWN.iter().chain(&["private_key_passphrase"]) {
            request.remove(*key);
        }
        if let Some(key) = given.given_key(ctx)? {
            request.insert("public_key", pem::encode("PUBLIC KEY", &key.public_der()?));
        }
        if let Some(source) = &given.csr {
            request.insert("csr", Request::load(ctx, source)?.pem());
        }
        Certificate::load(ctx, &self.ask(ctx, request, false)?)
            .map_err(|_| error!("ca_server did not return a certificate"))
    }
}

impl Contents {
    pub fn warn_of_unknown(&self, ctx: &Ctx) {
        by_short_names(ctx, &self.kwargs.0, true);
    }
}

fn own_policy(ctx: &Ctx, name: &str) -> Result<Dict> {
    let places = [ctx.pillar(), ctx.opts(), ctx.grains()];
    let found = places.iter().find_map(|it| it.get_dict("x509_signing_policies")?.get(name).filter(Value::is_truthy));
    let Some(found) = found else {
        return Err(error!("there is no signing policy `{name}` in `x509_signing_policies`").with_kind(Kind::Missing));
    };
    let policy = Dict::new();
    Vec::<Dict>::from_value(&found)?.iter().for_each(|part| policy.update(part));
    Ok(by_short_names(ctx, &policy, false))
}

/// The minion that published the running job, by the master's word.
pub(crate) fn peer(ctx: &Ctx) -> Option<String> {
    ctx.opts().get_str("__pub_id").map(|id| id.to_string())
}

/// A policy as another minion may see it.
pub(crate) fn without_secrets(ctx: &Ctx, policy: Dict) -> Result<Dict> {
    for key in ["signing_private_key", "signing_private_key_passphrase", "private_key", "private_key_passphrase"] {
        policy.remove(key);
    }
    if let Some(issuer) = policy.get("signing_cert") {
        policy.insert("signing_cert", Certificate::load(ctx, &issuer)?.pem());
    }
    Ok(policy)
}

/// The signing minion's side: the certificate, or the policy.
pub(crate) fn answer(ctx: &Ctx, policy: &str, request: &Dict, is_for_policy: bool) -> Result<Value> {
    let policy = own_policy(ctx, policy)
        .map_err(|_| error!("signing_policy must be specified and defined on signing minion"))?;
    if let Some(allowed) = policy.remove("minions") {
        let peer = peer(ctx).ok_or_else(|| error!("minion sending this request could not be identified"))?;
        if !is_among(ctx, &peer, &String::from_value(&allowed)?)? {
            bail!("minion not permitted to use specified signing policy");
        }
    }
    if is_for_policy {
        return Ok(without_secrets(ctx, policy)?.into());
    }
    let request = by_short_names(ctx, request, false);
    for key in SIGNERS_OWN.iter().chain(&["ca_server"]) {
        request.remove(*key);
    }
    for key in ["public_key", "csr"] {
        if request.get_str(key).is_some_and(|text| text.starts_with('/') || ctx.host().is_file(&*text)) {
            bail!("`{key}` must be sent itself, and not as a path");
        }
    }
    Ok(Contents::under(&policy, request)?.sign(ctx)?.pem().into())
}

fn is_among(ctx: &Ctx, peer: &str, target: &str) -> Result<bool> {
    if !target.contains('@') {
        return Ok(glob::matches(target, peer));
    }
    // Only the master knows another minion's grains.
    let answer = ctx.call("publish.runner", Args::of(["match.compound_matches"]).with("arg", vec![target, peer]))?;
    match answer.as_dict().and_then(|answer| answer.get("res")) {
        Some(id) => Ok(id == peer),
        None => bail!("cannot match a compound target: the master's `peer_run` must allow `match.compound_matches`"),
    }
}

/// How a certificate is stored.
#[derive(Params)]
pub(crate) struct Packaging {
    /// `pem`, `der`, `pkcs7_pem`, `pkcs7_der` or `pkcs12`.
    #[default("pem")]
    pub encoding: Encoding,
    /// Certificates to store after it, such as those of intermediate CAs.
    append_certs: Vec<Value>,
    /// For PKCS #12, the passphrase.
    #[secret]
    pub pkcs12_passphrase: Option<String>,
    /// PKCS #12 is always encrypted in the way that older programs read.
    _pkcs12_encryption_compat: Ignored,
    /// For PKCS #12, the certificate's label.
    pub pkcs12_friendlyname: Option<String>,
}

impl Packaging {
    pub fn chain(&self, ctx: &Ctx) -> Result<Vec<Certificate>> {
        self.append_certs.iter().map(|source| Certificate::load(ctx, source)).collect()
    }

    /// `key` is asked for only if the encoding holds one.
    pub fn encode(
        &self,
        ctx: &Ctx,
        certificate: Certificate,
        key: impl FnOnce() -> Result<Option<Key>>,
    ) -> Result<Vec<u8>> {
        let key = if self.encoding == Encoding::Pkcs12 { key()? } else { None };
        let (chain, friendly_name) = (self.chain(ctx)?, self.pkcs12_friendlyname.clone());
        Bundle { certificate, chain, encoding: self.encoding, friendly_name }
            .encode(key.as_ref(), self.pkcs12_passphrase.as_deref())
    }
}

/// What a request is made from.
#[derive(Params)]
pub(crate) struct Application {
    /// The private key: a path, or the key itself.
    #[secret]
    private_key: Value,
    /// Its passphrase.
    #[secret]
    private_key_passphrase: Option<String>,
    /// The signature's hash, such as `sha256`.
    #[default("sha256")]
    #[alias("algorithm")]
    pub digest: String,
    /// The whole name: as text such as `CN=www,O=Example`, a list of its parts, or a dictionary.
    subject: Option<Value>,
    _obsolete: Obsolete,
    /// The subject's attributes, such as `CN` and `O`, and extensions, such as `subjectAltName`.
    kwargs: Extra,
}

impl Application {
    pub fn warn_of_unknown(&self, ctx: &Ctx) {
        by_short_names(ctx, &self.kwargs.0, true);
    }

    pub fn body(&self, ctx: &Ctx) -> Result<(RequestBody, Key)> {
        let key = private_key(ctx, &self.private_key, self.private_key_passphrase.as_deref())?;
        let (fields, info) = (by_short_names(ctx, &self.kwargs.0, false), public_info(&key)?);
        let extensions = Parties { subject_key: Some(&info), issuer: None }.extensions(&fields, Place::Request)?;
        Ok((RequestBody::new(subject_name(self.subject.as_ref(), &fields)?, info, extensions)?, key))
    }

    pub fn sign(&self, ctx: &Ctx) -> Result<Request> {
        let (body, key) = self.body(ctx)?;
        Request::sign(body, &key, &self.digest)
    }
}
