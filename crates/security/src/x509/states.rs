use natron_api::{Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_modules::{Ctx, GeneratedFile, refuses_extras};

use super::document::*;
use super::functions::{KeyKind, pem_entry};
use super::issue::{Application, Authority, Contents, Packaging};
use super::revocation::Revocations;
use super::storage::{Bundle, Encoding, StoredKey, Unreadable, encode_key};
use super::{extension, name};

/// The file that a state looks after.
struct Target {
    name: String,
    noun: &'static str,
    file: GeneratedFile,
}

impl Target {
    /// Its content, or else the change that writing it will be.
    fn read(&self, ctx: &Ctx) -> Result<Result<Vec<u8>, Dict>> {
        Ok(match ctx.host().is_file(&self.name) {
            _ if self.file.replaces_link(ctx, &self.name) => Err(self.replaced()),
            true => Ok(ctx.host().read(&self.name)?),
            false => Err(dict! { "created" => &self.name }),
        })
    }

    fn replaced(&self) -> Dict {
        dict! { "replaced" => &self.name }
    }

    /// With no `changes`, only the owner and mode may be due. A plan calls `content` once it has somewhere to put that.
    fn plan<'a>(
        self,
        ctx: &'a Ctx,
        changes: Dict,
        content: impl FnOnce() -> Result<Vec<u8>> + 'a,
    ) -> Result<Inspection<'a>> {
        let Self { name, noun, file } = self;
        let exists = ctx.host().is_file(&name);
        if !exists && !file.create {
            return Ok(Outcome::unchanged(format!("File {name} is not present and is not set for creation")).into());
        }
        let access = file.inspect(ctx, &name, None)?;
        if changes.is_empty() {
            let comment = format!("The {noun} is in the correct state");
            return match access {
                Inspection::Done(_) => Ok(Outcome::unchanged(comment).into()),
                plan => Ok(plan),
            };
        }
        let verb = if exists { "recreated" } else { "created" };
        let outcome = Outcome::changed(format!("The {noun} has been {verb}"), changes.clone());
        let apply = move || {
            // Nothing is issued for a file that could not be written.
            ctx.host().try_out(|| file.inspect(ctx, &name, Some(Vec::new()))?.settle())?;
            let written = file.inspect(ctx, &name, Some(content()?))?.settle()?;
            Ok(if written.result == Some(false) { written } else { outcome })
        };
        Ok(Plan::new(format!("The {noun} would have been {verb}"), changes, apply).rehearsed().into())
    }
}

/// Whether the changes are to the file's form alone.
fn are_only(changes: &Dict, keys: &[&str]) -> bool {
    changes.keys().iter().all(|key| keys.contains(&&*key.to_str()))
}

fn note(changes: &Dict, key: &str, differs: bool, value: impl Into<Value>) {
    if differs {
        changes.insert(key, value);
    }
}

/// Salt's default would renew a short-lived document on every run, so that gets a third of its life.
fn margin(given: Option<i64>, usual: i64, days_valid: i64) -> i64 {
    given.unwrap_or(if days_valid > usual { usual } else { days_valid / 3 })
}

/// Makes a private key, and keeps it for as long as it is of the right kind.
#[derive(Params)]
#[manages(Path)]
pub(super) struct PrivateKeyManaged {
    /// The file's absolute path. Its mode is 0400 by default.
    name: String,
    kind: KeyKind,
    /// Make a new key on every run. It is for use with `prereq`.
    #[default(false)]
    new: bool,
    /// Replace a file that is not a key, or that the passphrase does not open.
    #[default(false)]
    overwrite: bool,
    file: GeneratedFile,
}

impl State<Ctx> for PrivateKeyManaged {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        self.kind.wanted().map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, kind, new, overwrite, file } = self;
        let target = Target { name, noun: "private key", file: file.or_mode(0o400) };
        let (algorithm, bits) = kind.wanted()?;
        let stored = target.read(ctx)?.and_then(|bytes| if new { Err(target.replaced()) } else { Ok(bytes) });
        let (changes, kept) = match stored.map(|bytes| StoredKey::parse(&bytes, kind.passphrase.as_deref())) {
            Err(changes) => (changes, None),
            Ok(Err(Unreadable::Passphrase)) if overwrite => (dict! { "passphrase" => true }, None),
            Ok(Err(Unreadable::Form)) if overwrite => (target.replaced(), None),
            Ok(Err(Unreadable::Passphrase)) if kind.passphrase.is_none() => {
                bail!("The existing file is encrypted. Pass overwrite: true to force regeneration without passphrase")
            }
            Ok(Err(Unreadable::Passphrase)) => {
                bail!(
                    "The provided passphrase cannot decrypt the private key. Pass overwrite: true to force regeneration"
                )
            }
            Ok(Err(Unreadable::Form)) => {
                bail!("The existing file does not seem to be a private key. Pass overwrite: true to force regeneration")
            }
            Ok(Ok(StoredKey { key, encoding, is_encrypted })) => {
                let changes = Dict::new();
                note(&changes, "passphrase", kind.passphrase.is_some() && !is_encrypted, true);
                note(&changes, "algo", key.algorithm != algorithm, algorithm.name());
                note(
                    &changes,
                    "keysize",
                    key.algorithm == algorithm && key.bits().is_some_and(|own| own != bits),
                    bits,
                );
                note(&changes, "encoding", encoding != kind.encoding, kind.encoding.name());
                let kept = are_only(&changes, &["passphrase", "encoding"]).then_some(key);
                (changes, kept)
            }
        };
        target.plan(ctx, changes, move || match kept {
            Some(key) => encode_key(&key, kind.encoding, kind.passphrase.as_deref()),
            None => kind.generate(),
        })
    }
}

/// Makes a certificate, and issues it again when it no longer matches or is near its end.
#[derive(Params)]
#[manages(Path)]
pub(super) struct CertificateManaged {
    /// The file's absolute path.
    name: String,
    /// Issue it again when it has fewer days left. By default 90, or a third of a life that is no longer than that.
    days_remaining: Option<i64>,
    authority: Authority,
    packaging: Packaging,
    file: GeneratedFile,
    contents: Contents,
}

impl CertificateManaged {
    fn differences(&self, ctx: &Ctx, stored: &Bundle) -> Result<Dict> {
        let (current, changes) = (&stored.certificate, Dict::new());
        let Packaging { encoding, pkcs12_friendlyname: label, .. } = &self.packaging;
        note(&changes, "encoding", stored.encoding != *encoding, encoding.name());
        let is_pkcs12 = [stored.encoding, *encoding] == [Encoding::Pkcs12; 2];
        note(&changes, "pkcs12_friendlyname", is_pkcs12 && stored.friendly_name != *label, label.clone());
        let contents = self.authority.resolve(ctx, &self.contents)?;
        let (wanted, issuer) = contents.body(ctx, current.body.serial.clone())?;
        let days = margin(self.days_remaining, 90, contents.days_valid);
        // Another certificate with the same fixed end would be no help.
        let is_final = contents.not_after.is_some() && wanted.end() == current.body.end();
        note(&changes, "expiration", current.body.end() < in_days(days)? && !is_final, true);
        let ders = |chain: &[Certificate]| {
            let mut ders: Vec<_> = chain.iter().map(|certificate| certificate.der.clone()).collect();
            if matches!(stored.encoding, Encoding::Pkcs7Pem | Encoding::Pkcs7Der) {
                ders.sort();
            }
            ders
        };
        note(&changes, "additional_certs", ders(&stored.chain) != ders(&self.packaging.chain(ctx)?), true);
        note(&changes, "digest", current.has_other_digest(&contents.digest), &contents.digest);
        note(&changes, "serial_number", wanted.serial != current.body.serial, contents.serial_number.clone());
        note(&changes, "private_key", wanted.public_key != current.body.public_key, true);
        let issuer_key = issuer.map(|issuer| key_of(&issuer.body.public_key)).transpose()?;
        note(&changes, "signing_private_key", issuer_key.is_some_and(|key| !current.is_signed_by(&key)), true);
        let names = [
            ("subject_name", &wanted.subject, &current.body.subject),
            ("issuer_name", &wanted.issuer, &current.body.issuer),
        ];
        for (key, wanted, current) in names {
            note(&changes, key, name::text(wanted) != name::text(current), name::text(wanted));
        }
        let extensions = extension::differences(current.body.extensions(), wanted.extensions());
        note(&changes, "extensions", extensions.is_some(), extensions);
        Ok(changes)
    }

    fn content(&self, ctx: &Ctx, mut certificate: Option<Certificate>) -> Result<Vec<u8>> {
        if certificate.is_none() {
            let mut sign = || self.authority.sign(ctx, &self.contents).map(|signed| certificate = Some(signed));
            if self.authority.ca_server.is_some() { ctx.host().side_effect(sign)? } else { sign()? }
        }
        match certificate {
            Some(certificate) => {
                self.packaging.encode(ctx, certificate, || self.authority.resolve(ctx, &self.contents)?.own_key(ctx))
            }
            // A preview asks no other minion to sign.
            None => Ok(b"A certificate from the signing minion\n".to_vec()),
        }
    }
}

impl State<Ctx> for CertificateManaged {
    fn extras(_: &Dict) -> Extras {
        Extras::Unknown
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.contents.warn_of_unknown(ctx);
        let mut target = Target { name: self.name.clone(), noun: CertificateBody::NOUN, file: self.file.clone() };
        let passphrase = self.packaging.pkcs12_passphrase.as_deref();
        let (changes, kept) = match target.read(ctx)?.map(|bytes| Bundle::parse(&bytes, passphrase)) {
            Err(changes) => (changes, None),
            Ok(Err(Unreadable::Passphrase)) => (dict! { "pkcs12_passphrase" => true }, None),
            Ok(Err(Unreadable::Form)) => (target.replaced(), None),
            Ok(Ok(stored)) => {
                let changes = self.differences(ctx, &stored)?;
                let is_kept = are_only(&changes, &["additional_certs", "encoding", "pkcs12_friendlyname"]);
                (changes, is_kept.then_some(stored.certificate))
            }
        };
        let gains_key = ["created", "replaced", "encoding"].iter().any(|key| changes.contains(*key));
        if self.packaging.encoding == Encoding::Pkcs12 && gains_key {
            target.file = target.file.or_mode(0o600);
        }
        target.plan(ctx, changes, move || self.content(ctx, kept))
    }
}

/// Makes a certificate signing request, and makes it again when it no longer matches.
#[derive(Params)]
#[manages(Path)]
pub(super) struct CsrManaged {
    /// The file's absolute path.
    name: String,
    /// `pem` or `der`.
    #[default("pem")]
    encoding: Encoding,
    file: GeneratedFile,
    application: Application,
}

impl State<Ctx> for CsrManaged {
    fn extras(_: &Dict) -> Extras {
        Extras::Unknown
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, encoding, file, application } = self;
        application.warn_of_unknown(ctx);
        let target = Target { name, noun: RequestBody::NOUN, file };
        let (changes, kept) =
            match target.read(ctx)?.and_then(|it| Request::parse(&it).ok_or_else(|| target.replaced())) {
                Err(changes) => (changes, None),
                Ok((current, stored_as)) => {
                    let (changes, (wanted, _)) = (Dict::new(), application.body(ctx)?);
                    note(&changes, "digest", current.has_other_digest(&application.digest), &application.digest);
                    note(&changes, "encoding", stored_as != encoding, encoding.name());
                    note(&changes, "private_key", wanted.public_key != current.body.public_key, true);
                    let subject = name::text(&wanted.subject);
                    note(&changes, "subject_name", subject != name::text(&current.body.subject), &subject);
                    let extensions = extension::differences(&current.body.extensions()?, &wanted.extensions()?);
                    note(&changes, "extensions", extensions.is_some(), extensions);
                    let kept = are_only(&changes, &["encoding"]).then_some(current);
                    (changes, kept)
                }
            };
        target.plan(ctx, changes, move || kept.map_or_else(|| application.sign(ctx), Ok)?.encode(encoding))
    }
}

/// Makes a certificate revocation list, and issues it again when it no longer matches or is near its next update.
#[derive(Params)]
#[manages(Path)]
pub(super) struct CrlManaged {
    /// The file's absolute path.
    name: String,
    revocations: Revocations,
    /// Issue it again when it has fewer days left, or with 0 never. By default 30, or a third of a life that is no longer
    /// than that.
    days_remaining: Option<i64>,
    /// `pem` or `der`.
    #[default("pem")]
    encoding: Encoding,
    file: GeneratedFile,
}

impl State<Ctx> for CrlManaged {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, revocations, days_remaining, encoding, file } = self;
        let target = Target { name, noun: RevocationListBody::NOUN, file };
        let stored = target.read(ctx)?.and_then(|bytes| RevocationList::parse(&bytes).ok_or_else(|| target.replaced()));
        let (changes, current) = match stored {
            Err(changes) => (changes, None),
            Ok((current, stored_as)) => {
                let (changes, days) = (Dict::new(), margin(days_remaining, 30, revocations.days_valid));
                note(&changes, "digest", current.has_other_digest(&revocations.digest), &revocations.digest);
                note(&changes, "encoding", stored_as != encoding, encoding.name());
                let limit = in_days(days)?;
                let is_due = current.body.next_update.is_none_or(|next| from_time(next) < limit);
                note(&changes, "expiration", days_remaining != Some(0) && is_due, true);
                changes.update(&revocations.differences(ctx, &current)?);
                (changes, Some(current))
            }
        };
        let is_kept = are_only(&changes, &["encoding"]);
        target.plan(ctx, changes, move || match current {
            Some(current) if is_kept => current.encode(encoding),
            _ => revocations.sign(ctx, current.as_ref())?.encode(encoding),
        })
    }
}

/// Writes one PEM entry in its usual layout, however it was given.
#[derive(Params)]
#[manages(File)]
pub(super) struct PemManaged {
    /// The file's absolute path. A new file for a private key has mode 0600 by default.
    name: String,
    /// The entry, or a file that holds it.
    #[secret]
    text: Value,
    file: GeneratedFile,
}

impl State<Ctx> for PemManaged {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, text, mut file } = self;
        let (entry, exists) = (pem_entry(ctx, &text, None)?, ctx.host().is_file(&name));
        if !exists && !file.create {
            return Ok(Outcome::unchanged(format!("File {name} is not present and is not set for creation")).into());
        }
        if !exists && entry.contains("PRIVATE KEY-----") {
            file = file.or_mode(0o600);
        }
        file.inspect(ctx, &name, Some(entry.into_bytes()))
    }
}
