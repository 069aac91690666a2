//! An authority's directory and index, and revoking what it has signed.

#![allow(non_snake_case)]

use std::cell::RefCell;
use std::path::Path;

use jiff::Timestamp;
use natron_api::{Args, Params, function};
use natron_data::{Result, Value, bail, error};
use natron_host::Attributes;
use natron_modules::{Ctx, failed_with};

use crate::x509::document::*;
use crate::x509::key::Key;
use crate::x509::name;
use crate::x509::storage::{Encoding, encode_key, private_key};

/// How `index.txt` writes a time.
const INDEX_TIME: &str = "%y%m%d%H%M%SZ";

#[derive(Params)]
pub(super) struct Signing {
    /// The signature's hash.
    #[default("sha256")]
    pub digest: String,
}

#[derive(Params)]
pub(super) struct Location {
    /// The directory of the certificate. By default, the authority's `certs`.
    pub cert_path: Option<String>,
    /// Its name, without `.crt`. By default, the common name.
    pub cert_filename: Option<String>,
}

/// The last `cacert_path` of the job, which later calls keep to.
#[derive(Default)]
struct ChosenPath(RefCell<Option<String>>);

#[derive(Params)]
pub(super) struct Base {
    /// The directory that holds the authorities. By default, the last that this job gave, or the option
    /// `ca.cert_base_path`, or `/etc/pki`.
    pub cacert_path: Option<String>,
}

impl Base {
    fn path(&self, ctx: &Ctx) -> Result<String> {
        let chosen = ctx.caches().get::<ChosenPath>();
        if let Some(path) = self.cacert_path.clone().filter(|path| !path.is_empty()) {
            chosen.0.replace(Some(path));
        }
        let mut found = chosen.0.borrow().clone();
        for option in ["ca.contextual_cert_base_path", "ca.cert_base_path"] {
            if found.is_none() {
                found = Some(ctx.call("config.option", Args::of([option]))?)
                    .filter(Value::is_truthy)
                    .map(|it| it.to_string());
            }
        }
        Ok(found.unwrap_or_else(|| "/etc/pki".to_owned()))
    }
}

/// Returns the directory that holds the authorities.
#[function]
pub(super) fn cert_base_path(ctx: &Ctx, base: Base) -> Result<String> {
    base.cacert_path.clone().map_or_else(|| base.path(ctx), Ok)
}

/// Sets that directory for the rest of the job, and returns it.
#[function]
pub(super) fn set_ca_path(ctx: &Ctx, base: Base) -> Result<String> {
    base.path(ctx)
}

#[derive(Params)]
pub(super) struct Authority {
    /// The authority's name, which is that of its directory.
    pub ca_name: String,
    pub base: Base,
    /// The name of its files, without `.crt` or `.key`. By default, its name and `_ca_cert`.
    pub ca_filename: Option<String>,
}

impl Authority {
    pub fn directory(&self, ctx: &Ctx) -> Result<String> {
        Ok(format!("{}/{}", self.base.path(ctx)?, self.ca_name))
    }

    pub fn file(&self, ctx: &Ctx, extension: &str) -> Result<String> {
        let stem = self.ca_filename.clone().unwrap_or_else(|| format!("{}_ca_cert", self.ca_name));
        Ok(format!("{}/{stem}.{extension}", self.directory(ctx)?))
    }

    pub fn open(&self, ctx: &Ctx) -> Result<Option<(Certificate, Key)>> {
        let (certificate, key) = (self.file(ctx, "crt")?, self.file(ctx, "key")?);
        if !ctx.host().exists(&certificate) || !ctx.host().exists(&key) {
            return Ok(None);
        }
        Ok(Some((Certificate::load(ctx, &certificate.into())?, private_key(ctx, &key.into(), None)?)))
    }

    pub fn missing(&self) -> String {
        format!("There is no CA named \"{}\"", self.ca_name)
    }

    fn index(&self, ctx: &Ctx) -> Result<String> {
        Ok(ctx.host().read_text_if_exists(self.directory(ctx)? + "/index.txt")?.unwrap_or_default())
    }

    fn write_index(&self, ctx: &Ctx, text: &str) -> Result<()> {
        write(ctx, &(self.directory(ctx)? + "/index.txt"), text.as_bytes(), None)
    }

    /// Writes a certificate, and adds it to the index.
    pub fn store(&self, ctx: &Ctx, path: &str, certificate: &Certificate) -> Result<()> {
        write(ctx, path, certificate.pem().as_bytes(), None)?;
        self.write_index(ctx, &(self.index(ctx)? + &index_line(certificate, None)))
    }

    pub fn revoked(&self, ctx: &Ctx) -> Result<Vec<Revocation>> {
        let entry = |line: &str| {
            let fields: Vec<_> = line.split('\t').collect();
            let date = jiff::civil::DateTime::strptime(INDEX_TIME, fields.get(2)?.split(',').next()?).ok()?;
            let date = to_time(jiff::tz::Offset::UTC.to_timestamp(date).ok()?).ok()?;
            Some(Revocation { serial: serial(&(*fields.get(3)?).into()).ok()?, date, extensions: None })
        };
        let index = self.index(ctx)?;
        let lines = index.lines().filter(|line| line.starts_with('R'));
        lines.map(|line| entry(line).ok_or_else(|| error!("a revocation in index.txt is damaged"))).collect()
    }
}

fn index_line(certificate: &Certificate, revoked_at: Option<Timestamp>) -> String {
    let body = &certificate.body;
    let subject: String =
        name::components(&body.subject).iter().map(|(key, value)| format!("/{key}={value}")).collect();
    let (status, when) = revoked_at.map_or(("V", String::new()), |when| ("R", when.strftime(INDEX_TIME).to_string()));
    let (end, subject) = (body.end().strftime(INDEX_TIME), subject.replace(char::is_control, " "));
    format!("{status}\t{end}\t{when}\t{:X}\tunknown\t{subject}\n", serial_number(&body.serial))
}

pub(super) fn write(ctx: &Ctx, path: &str, content: &[u8], mode: Option<u32>) -> Result<()> {
    ctx.host().make_dirs(Path::new(path).parent().unwrap_or(Path::new("/")), Attributes::default())?;
    // A key that replaces another keeps the rights of its owner and group.
    let old = ctx.host().stat(path)?;
    let mode = mode.map(|mode| old.map_or(mode, |old| old.mode & !0o007));
    ctx.host().write_with(path, content, Attributes { mode, ..Attributes::default() })
}

pub(super) fn write_key(ctx: &Ctx, path: &str, key: &Key) -> Result<()> {
    write(ctx, path, &encode_key(key, Encoding::Pem, None)?, Some(0o600))
}

/// Returns whether an authority has its certificate.
#[function]
pub(super) fn ca_exists(ctx: &Ctx, authority: Authority) -> Result<bool> {
    Ok(ctx.host().exists(authority.file(ctx, "crt")?))
}

#[derive(Params)]
pub(super) struct Reading {
    /// Return the file's text, and not its path.
    #[default(false)]
    as_text: bool,
}

impl Reading {
    fn give(&self, ctx: &Ctx, path: String, owner: &str) -> Result<String> {
        if !ctx.host().exists(&path) {
            bail!("Certificate does not exist for {owner}");
        }
        if self.as_text { ctx.host().read_text(path) } else { Ok(path) }
    }
}

/// Returns an authority's certificate.
#[function("ca_name as_text cacert_path")]
pub(super) fn get_ca(ctx: &Ctx, authority: Authority, reading: Reading) -> Result<String> {
    reading.give(ctx, authority.file(ctx, "crt")?, &authority.ca_name)
}

#[derive(Params)]
pub(super) struct Issued {
    pub authority: Authority,
    /// The certificate's common name.
    #[default("localhost")]
    pub CN: String,
}

impl Issued {
    /// Its path, without an extension.
    pub fn stem(&self, ctx: &Ctx, directory: Option<&str>, name: Option<&str>) -> Result<String> {
        let usual = self.authority.directory(ctx)? + "/certs";
        Ok(format!("{}/{}", directory.unwrap_or(&usual).trim_end_matches('/'), name.unwrap_or(&self.CN)))
    }
}

/// Returns a certificate that an authority has signed.
#[function("ca_name CN as_text cacert_path cert_filename")]
pub(super) fn get_ca_signed_cert(
    ctx: &Ctx,
    issued: Issued,
    reading: Reading,
    /// The file's name without `.crt`, if that is not the common name.
    cert_filename: Option<String>,
) -> Result<String> {
    reading.give(ctx, issued.stem(ctx, None, cert_filename.as_deref())? + ".crt", &issued.CN)
}

/// Returns the key of a certificate that an authority has signed.
#[function("ca_name CN as_text cacert_path key_filename")]
pub(super) fn get_ca_signed_key(
    ctx: &Ctx,
    issued: Issued,
    reading: Reading,
    /// The file's name without `.key`, if that is not the common name.
    key_filename: Option<String>,
) -> Result<String> {
    reading.give(ctx, issued.stem(ctx, None, key_filename.as_deref())? + ".key", &issued.CN)
}

#[derive(Params)]
pub(super) struct ListFile {
    /// The revocation list's path. By default, `crl.pem` in the authority's directory.
    crl_file: Option<String>,
    signing: Signing,
}

impl ListFile {
    fn path(&self, ctx: &Ctx, authority: &Authority) -> Result<String> {
        self.crl_file.clone().map_or_else(|| Ok(authority.directory(ctx)? + "/crl.pem"), Ok)
    }

    fn write(&self, ctx: &Ctx, path: &str, (issuer, key): (Certificate, Key), revoked: Vec<Revocation>) -> Result<()> {
        let body = RevocationListBody::new(issuer.body.subject, 36_500, revoked, Vec::new())?;
        write(ctx, path, RevocationList::sign(body, &key, &self.signing.digest)?.pem().as_bytes(), None)
    }
}

/// Makes a revocation list with no entries, unless there is one.
#[function]
pub(super) fn create_empty_crl(ctx: &Ctx, authority: Authority, list: ListFile) -> Result<Value> {
    let path = list.path(ctx, &authority)?;
    if ctx.host().exists(&path) {
        return Ok(format!("CRL \"{path}\" already exists").into());
    }
    let Some(signer) = authority.open(ctx)? else { return Ok(failed_with(ctx, &authority.missing())) };
    list.write(ctx, &path, signer, Vec::new())?;
    Ok(format!("Created an empty CRL: \"{path}\"").into())
}

/// Marks a certificate as revoked in the index, and issues the revocation list again.
#[function("ca_name CN cacert_path ca_filename cert_path cert_filename crl_file digest")]
pub(super) fn revoke_cert(ctx: &Ctx, issued: Issued, location: Location, list: ListFile) -> Result<Value> {
    let authority = &issued.authority;
    let Some(signer) = authority.open(ctx)? else { return Ok(failed_with(ctx, &authority.missing())) };
    let path = issued.stem(ctx, location.cert_path.as_deref(), location.cert_filename.as_deref())? + ".crt";
    if !ctx.host().exists(&path) {
        return Ok(failed_with(ctx, &format!("There is no client certificate named \"{}\"", issued.CN)));
    }
    let certificate = Certificate::load(ctx, &(&path).into())?;
    let (mut revoked, serial) = (authority.revoked(ctx)?, certificate.body.serial.clone());
    let number = format!("{:X}", serial_number(&serial));
    if revoked.iter().any(|entry| entry.serial == serial) {
        return Ok(format!("\"{path}\" was already revoked, serial number: {number}").into());
    }
    let now = Timestamp::now();
    revoked.push(Revocation { serial, date: to_time(now)?, extensions: None });
    // The list comes first, since the index would say that there is no more to do.
    list.write(ctx, &list.path(ctx, authority)?, signer, revoked)?;
    let index = authority.index(ctx)?;
    let is_own = |line: &str| line.split('\t').nth(3).is_some_and(|own| own.trim_start_matches('0') == number);
    let others: String = index.split_inclusive('\n').filter(|line| !is_own(line)).collect();
    authority.write_index(ctx, &(others + &index_line(&certificate, Some(now))))?;
    Ok(format!("Revoked Certificate: \"{path}\", serial number: {number}").into())
}
