//! Making keys, requests and certificates.

#![allow(non_snake_case)]

use natron_api::{Args, Params, function};
use natron_data::{Dict, Result, Value, dict, error, path};
use natron_modules::{Ctx, failed_with, set_status};
use x509_cert::ext::Extension;
use x509_cert::name::Name;

use super::authority::*;
use crate::x509::document::*;
use crate::x509::extension::{Parties, Place};
use crate::x509::key::{Algorithm, Key, Pkcs12};
use crate::x509::name;
use crate::x509::storage::private_key;

#[derive(Params)]
pub(super) struct Identity {
    /// The size of the RSA key.
    #[default(2048)]
    bits: u32,
    /// The common name.
    #[default("localhost")]
    CN: String,
    /// The country.
    #[default("US")]
    C: String,
    /// The state or province.
    #[default("Utah")]
    ST: String,
    /// The locality.
    #[default("Salt Lake City")]
    L: String,
    /// The organization.
    #[default("SaltStack")]
    O: String,
    /// Its unit.
    OU: Option<String>,
    /// An email address.
    emailAddress: Option<String>,
}

impl Identity {
    fn name(&self) -> Result<Name> {
        let fields = dict! {
            "C" => &self.C, "ST" => &self.ST, "L" => &self.L, "O" => &self.O, "OU" => self.OU.clone(), "CN" => &self.CN,
            "MAIL" => self.emailAddress.clone(),
        };
        name::parse(&fields.items().into_iter().filter(|(_, value)| value.is_truthy()).collect::<Dict>().into())
    }

    fn self_signed(&self, key: &Key, life: &Life, signing: &Signing, extensions: &Dict) -> Result<Certificate> {
        let validity = Validity::for_days(life.days)?;
        let mut body = CertificateBody::new(random_serial()?, self.name()?, self.name()?, public_info(key)?, validity);
        let parties = Parties { subject_key: Some(&body.public_key), issuer: Some(&body) };
        body.extensions = unless_empty(parties.extensions(extensions, Place::Certificate)?);
        Certificate::sign(body, key, &signing.digest)
    }
}

#[derive(Params)]
pub(super) struct Life {
    /// How many days it lasts.
    #[default(365)]
    days: i64,
}

#[derive(Params)]
pub(super) struct Replacing {
    /// Make it again if it exists.
    #[default(false)]
    replace: bool,
}

impl Replacing {
    fn keeps(&self, ctx: &Ctx, path: &str) -> bool {
        !self.replace && ctx.host().exists(path)
    }
}

/// Makes a key and a self-signed certificate, in `certs` under a directory of the base path.
#[function("tls_dir bits days CN C ST L O OU emailAddress cacert_path cert_filename digest replace")]
pub(super) fn create_self_signed_cert(
    ctx: &Ctx,
    /// That directory's name.
    #[default("tls")]
    tls_dir: String,
    identity: Identity,
    life: Life,
    base: Base,
    /// The name of the files, without `.crt` or `.key`. By default, the common name.
    cert_filename: Option<String>,
    signing: Signing,
    replacing: Replacing,
) -> Result<String> {
    let (place, name) =
        (Authority { ca_name: tls_dir, base, ca_filename: None }, cert_filename.unwrap_or(identity.CN.clone()));
    let stem = format!("{}/certs/{name}", place.directory(ctx)?);
    if replacing.keeps(ctx, &format!("{stem}.crt")) {
        return Ok(format!("Certificate \"{name}\" already exists"));
    }
    let key = Key::generate(Algorithm::Rsa, identity.bits)?;
    let certificate = identity.self_signed(&key, &life, &signing, &Dict::new())?;
    write_key(ctx, &format!("{stem}.key"), &key)?;
    place.store(ctx, &format!("{stem}.crt"), &certificate)?;
    Ok(format!("Created Private Key: \"{stem}.key\" Created Certificate: \"{stem}.crt\""))
}

/// Makes a certificate authority. A key that it has already is kept.
#[function(
    "ca_name bits days CN C ST L O OU emailAddress fixmode cacert_path ca_filename digest onlyif unless replace"
)]
pub(super) fn create_ca(
    ctx: &Ctx,
    authority: Authority,
    identity: Identity,
    life: Life,
    /// Make the certificate of an authority that exists again.
    #[default(false)]
    fixmode: bool,
    signing: Signing,
    /// Do nothing unless this is true, or is a command that succeeds.
    onlyif: Option<Value>,
    /// Do nothing if this is true, or is a command that succeeds.
    unless: Option<Value>,
    replacing: Replacing,
) -> Result<Option<String>> {
    let holds = |guard: &Value| match guard {
        Value::Str(_) => {
            ctx.call("cmd.retcode", Args::of([guard]).with("ignore_retcode", true)).map(|it| !it.is_truthy())
        }
        _ => Ok(guard.is_truthy()),
    };
    if !onlyif.as_ref().map_or(Ok(true), holds)? || unless.as_ref().map_or(Ok(false), holds)? {
        return Ok(None);
    }
    let (name, path, key_path) = (&authority.ca_name, authority.file(ctx, "crt")?, authority.file(ctx, "key")?);
    if fixmode {
        ctx.host().require(&path)?;
    } else if replacing.keeps(ctx, &path) {
        return Ok(Some(format!("Certificate for CA named \"{name}\" already exists")));
    }
    let kept = ctx.host().exists(&key_path).then(|| private_key(ctx, &(&key_path).into(), None)).transpose()?;
    let is_new = kept.is_none();
    let key = kept.map_or_else(|| Key::generate(Algorithm::Rsa, identity.bits), Ok)?;
    let extensions = dict! {
        "basicConstraints" => "critical, CA:true, pathlen:0", "keyUsage" => "critical, keyCertSign, cRLSign",
        "subjectKeyIdentifier" => "hash", "authorityKeyIdentifier" => "keyid:always, issuer:always",
    };
    let certificate = identity.self_signed(&key, &life, &signing, &extensions)?;
    if is_new {
        write_key(ctx, &key_path, &key)?;
    }
    authority.store(ctx, &path, &certificate)?;
    Ok(Some(format!("Created Private Key: \"{key_path}\" Created CA \"{name}\": \"{path}\"")))
}

/// Returns the extensions for a kind of certificate, under `csr` and `cert`. Pillar's `tls.extensions` may define them.
#[function]
#[pure]
#[returns(Dict)]
pub(super) fn get_extensions(
    ctx: &Ctx,
    /** `server`, `client`, or one of pillar's. */
    cert_type: String,
) -> Result<Dict> {
    let of_kind = |kind: &str| {
        let defined = path::get(&ctx.pillar().into(), &format!("tls.extensions:{kind}"), ":");
        let usage = |extended, plain| dict! { "csr" => dict! { "extendedKeyUsage" => extended, "keyUsage" => plain } };
        match (defined.as_ref().and_then(Value::as_dict).filter(|it| !it.is_empty()), kind) {
            (Some(defined), _) => Ok(defined.deep_copy()),
            (_, "common") => Ok(dict! {
                "csr" => dict! { "basicConstraints" => "CA:FALSE" },
                "cert" => dict! { "authorityKeyIdentifier" => "keyid,issuer:always", "subjectKeyIdentifier" => "hash" },
            }),
            (_, "server" | "") => Ok(usage("serverAuth", "digitalSignature, keyEncipherment")),
            (_, "client") => Ok(usage("clientAuth", "nonRepudiation, digitalSignature, keyEncipherment")),
            _ => Err(error!("pillar's `tls.extensions` has no `{kind}`").blaming("cert_type")),
        }
    };
    let all = of_kind("common")?;
    natron_data::merge::update(&all, &of_kind(&cert_type)?, false);
    Ok(all)
}

#[derive(Params)]
pub(super) struct Purpose {
    /// `server`, `client`, or a kind from pillar's `tls.extensions`.
    #[default("server")]
    cert_type: String,
    /// End the files' names with `_` and that kind.
    #[default(false)]
    type_ext: bool,
}

impl Purpose {
    fn file_name(&self, common_name: &str) -> String {
        if self.type_ext { format!("{common_name}_{}", self.cert_type) } else { common_name.to_owned() }
    }
}

/// Makes a key and a signing request, for an authority to sign.
#[function(
    "ca_name bits CN C ST L O OU emailAddress subjectAltName cacert_path ca_filename csr_path csr_filename digest type_ext cert_type replace"
)]
pub(super) fn create_csr(
    ctx: &Ctx,
    authority: Authority,
    identity: Identity,
    /// Other names, such as `DNS:www.example.com`.
    subjectAltName: Vec<String>,
    /// The directory for the files. By default, the authority's `certs`.
    csr_path: Option<String>,
    /// Their name, without `.csr` or `.key`. By default, the common name.
    csr_filename: Option<String>,
    signing: Signing,
    purpose: Purpose,
    replacing: Replacing,
) -> Result<String> {
    if !ctx.host().exists(authority.file(ctx, "crt")?) {
        set_status(ctx, 1);
        return Ok(format!(
            "Certificate for CA named \"{}\" does not exist, please create it first.",
            authority.ca_name
        ));
    }
    let name = csr_filename.unwrap_or_else(|| purpose.file_name(&identity.CN));
    let stem = Issued { authority, CN: name }.stem(ctx, csr_path.as_deref(), None)?;
    if replacing.keeps(ctx, &format!("{stem}.csr")) {
        return Ok(format!("Certificate Request \"{stem}.csr\" already exists"));
    }
    let wanted = get_extensions(ctx, purpose.cert_type)?.get_dict("csr").unwrap_or_default();
    if !subjectAltName.is_empty() {
        wanted.insert("subjectAltName", subjectAltName.join(","));
    }
    let key = Key::generate(Algorithm::Rsa, identity.bits)?;
    let (info, mut extensions) = (public_info(&key)?, Vec::<Extension>::new());
    // One at a time, to keep the order in which they were given.
    for entry in wanted.items() {
        extensions.extend(
            Parties { subject_key: Some(&info), issuer: None }.extensions(&Dict::from_iter([entry]), Place::Request)?,
        );
    }
    let request = Request::sign(RequestBody::new(identity.name()?, info, extensions)?, &key, &signing.digest)?;
    write_key(ctx, &format!("{stem}.key"), &key)?;
    write(ctx, &format!("{stem}.csr"), request.pem().as_bytes(), None)?;
    Ok(format!("Created Private Key: \"{stem}.key\" Created CSR for \"{}\": \"{stem}.csr\"", identity.CN))
}

fn refusal(ctx: &Ctx, comment: String) -> Result<Value> {
    set_status(ctx, 1);
    Ok(dict! { "retcode" => 1, "comment" => comment }.into())
}

/// Signs the request of this common name, with its extensions.
#[function("ca_name CN days cacert_path ca_filename cert_path cert_filename digest cert_type type_ext replace")]
pub(super) fn create_ca_signed_cert(
    ctx: &Ctx,
    issued: Issued,
    life: Life,
    location: Location,
    signing: Signing,
    purpose: Purpose,
    replacing: Replacing,
) -> Result<Value> {
    let (directory, request_name) = (location.cert_path.as_deref(), purpose.file_name(&issued.CN));
    let name = location.cert_filename.unwrap_or_else(|| request_name.clone());
    let path = issued.stem(ctx, directory, Some(&name))? + ".crt";
    if replacing.keeps(ctx, &path) {
        return Ok(format!("Certificate \"{name}\" already exists").into());
    }
    let Some((issuer, key)) = issued.authority.open(ctx)? else { return refusal(ctx, issued.authority.missing()) };
    let request = issued.stem(ctx, directory, Some(&request_name))? + ".csr";
    if !ctx.host().exists(&request) {
        return refusal(ctx, format!("There is no CSR that matches the CN \"{name}\""));
    }
    let request = Request::load(ctx, &request.into())?.body;
    let (extensions, validity) = (unless_empty(request.extensions()?), Validity::for_days(life.days)?);
    let body =
        CertificateBody::new(random_serial()?, issuer.body.subject, request.subject, request.public_key, validity);
    issued.authority.store(
        ctx,
        &path,
        &Certificate::sign(CertificateBody { extensions, ..body }, &key, &signing.digest)?,
    )?;
    Ok(format!("Created Certificate for \"{}\": \"{path}\"", issued.CN).into())
}

/// Packs a signed certificate, its key and the authority's certificate in a PKCS #12 file that only its owner may read.
#[function("ca_name CN passphrase cacert_path replace")]
pub(super) fn create_pkcs12(
    ctx: &Ctx,
    issued: Issued,
    /// Encrypt it with this.
    #[secret]
    passphrase: Option<String>,
    replacing: Replacing,
) -> Result<Value> {
    let (name, stem, issuer) = (&issued.CN, issued.stem(ctx, None, None)?, issued.authority.file(ctx, "crt")?);
    let [path, certificate, key] = ["p12", "crt", "key"].map(|extension| format!("{stem}.{extension}"));
    if replacing.keeps(ctx, &path) {
        return Ok(format!("Certificate \"{name}\" already exists").into());
    }
    if !ctx.host().exists(&issuer) {
        return Ok(failed_with(ctx, &issued.authority.missing()));
    }
    if !ctx.host().exists(&certificate) {
        return Ok(failed_with(ctx, &format!("There is no certificate that matches the CN \"{name}\"")));
    }
    let (own, issuer) = (Certificate::load(ctx, &certificate.into())?, Certificate::load(ctx, &issuer.into())?);
    let (key, passphrase) = (private_key(ctx, &key.into(), None)?, passphrase.filter(|it| !it.is_empty()));
    write(ctx, &path, &Pkcs12::write(&key, &[&own.der, &issuer.der], Some(name), passphrase.as_deref())?, Some(0o600))?;
    Ok(format!("Created PKCS#12 Certificate for \"{name}\": \"{path}\"").into())
}
