//! Reading keys and documents from wherever an argument has them, and encoding them for a file.

use der::asn1::{Any, ObjectIdentifier};
use der::{Decode, Encode, Sequence, Tag, TagNumber, Tagged};
use natron_api::FromValue;
use natron_data::digest::{base64, from_base64};
use natron_data::{Diagnostic, Result, Value, bail, error};
use natron_modules::Ctx;

use super::document::{Body, Certificate, CertificateBody, Request, Signed, from_hex, key_of, oid, valid};
use super::key::{Key, Pkcs12};
use super::pem;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Pem,
    Der,
    Pkcs7Pem,
    Pkcs7Der,
    Pkcs12,
}

impl Encoding {
    const ALL: [Self; 5] = [Self::Pem, Self::Der, Self::Pkcs7Pem, Self::Pkcs7Der, Self::Pkcs12];

    pub fn name(self) -> &'static str {
        ["pem", "der", "pkcs7_pem", "pkcs7_der", "pkcs12"][self as usize]
    }

    /// What a function returns: text, in base64 if need be, unless bytes were asked for.
    pub fn result(self, bytes: Vec<u8>, raw: bool) -> Value {
        match self {
            Self::Pem | Self::Pkcs7Pem => Value::from_bytes(&bytes),
            _ if raw => Value::Bytes(bytes.into()),
            _ => base64(&bytes).into(),
        }
    }

    fn unsuited(self, valid: &str) -> Diagnostic {
        error!("Invalid value '{}' for encoding. Valid: {valid}", self.name()).blaming("encoding")
    }
}

impl FromValue for Encoding {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|encoding| *value == encoding.name());
        found.ok_or_else(|| error!("expected pem, der, pkcs7_pem, pkcs7_der or pkcs12"))
    }
}

/// An argument is a file's path, or the content itself: PEM, hexadecimal, base64 or bytes.
pub(crate) fn content(ctx: &Ctx, source: &Value) -> Result<Vec<u8>> {
    let text = match source {
        Value::Bytes(bytes) => return Ok(bytes.to_vec()),
        _ => String::from_value(source)?,
    };
    if text.contains("-----BEGIN") {
        return Ok(text.into_bytes());
    }
    if text.starts_with('/') || ctx.host().is_file(&text) {
        return ctx.host().read(&text);
    }
    let decoded = from_hex(&text).or_else(|| from_base64(text.trim_start_matches("b64:").as_bytes()).ok());
    decoded.ok_or_else(|| error!("expected the path of a file, or text in PEM, hexadecimal or base64"))
}

/// Why a file's content could not be used.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unreadable {
    Passphrase,
    Form,
}

impl Unreadable {
    fn error(self, noun: &str, source: &Value) -> Diagnostic {
        let place = source.as_str().filter(|text| text.starts_with('/') && !text.contains("-----"));
        let place = place.map(|path| format!(" in {path}")).unwrap_or_default();
        match self {
            Self::Passphrase => error!("Bad decrypt: the passphrase of the {noun}{place} is missing or wrong"),
            Self::Form => error!("Could not load the {noun}{place}"),
        }
    }
}

/// The tags of the items of a DER sequence.
fn outline(der: &[u8]) -> Vec<Tag> {
    Vec::<Any>::from_der(der).unwrap_or_default().iter().map(Tagged::tag).collect()
}

fn is_pkcs12(der: &[u8]) -> bool {
    outline(der) == [Tag::Integer, Tag::Sequence, Tag::Sequence]
}

pub(crate) struct StoredKey {
    pub key: Key,
    pub encoding: Encoding,
    pub is_encrypted: bool,
}

impl StoredKey {
    pub fn parse(bytes: &[u8], passphrase: Option<&str>) -> Result<Self, Unreadable> {
        let block = pem::blocks(bytes).into_iter().find(|block| block.label.ends_with("PRIVATE KEY"));
        let (key, encoding, is_encrypted) = if let Some(block) = block {
            let key = Key::from_private_pem(block.text().as_bytes(), passphrase.unwrap_or_default());
            (key, Encoding::Pem, block.is_encrypted())
        } else if outline(bytes) == [Tag::Sequence, Tag::OctetString] {
            (passphrase.and_then(|_| Key::from_private_der(bytes, passphrase)), Encoding::Der, true)
        } else if !is_pkcs12(bytes) {
            (Key::from_private_der(bytes, None), Encoding::Der, false)
        } else if let Some(open) = Pkcs12::read(bytes, None) {
            (open.key, Encoding::Pkcs12, false)
        } else {
            (Pkcs12::read(bytes, passphrase).and_then(|opened| opened.key), Encoding::Pkcs12, true)
        };
        let key = key.ok_or(if is_encrypted { Unreadable::Passphrase } else { Unreadable::Form })?;
        Ok(Self { key, encoding, is_encrypted })
    }
}

pub(crate) fn private_key(ctx: &Ctx, source: &Value, passphrase: Option<&str>) -> Result<Key> {
    let stored = StoredKey::parse(&content(ctx, source)?, passphrase);
    stored.map(|stored| stored.key).map_err(|problem| problem.error("private key", source))
}

/// The key in anything that has one.
pub(crate) fn public_key(ctx: &Ctx, source: &Value, passphrase: Option<&str>) -> Result<Key> {
    let bytes = content(ctx, source)?;
    let bare = pem::blocks(&bytes).iter().find(|block| block.label == "PUBLIC KEY").and_then(pem::Block::der);
    if let Some(key) = Key::from_public_der(bare.as_ref().unwrap_or(&bytes)) {
        return Ok(key);
    }
    if let Ok(bundle) = Bundle::parse(&bytes, passphrase) {
        return key_of(&bundle.certificate.body.public_key);
    }
    if let Some((request, _)) = Request::parse(&bytes) {
        return key_of(&request.body.public_key);
    }
    StoredKey::parse(&bytes, passphrase).map(|stored| stored.key).map_err(|problem| problem.error("key", source))
}

pub(crate) fn encode_key(key: &Key, encoding: Encoding, passphrase: Option<&str>) -> Result<Vec<u8>> {
    let label = if passphrase.is_some() { "ENCRYPTED PRIVATE KEY" } else { "PRIVATE KEY" };
    match encoding {
        _ if passphrase == Some("") => bail!("the passphrase is empty"),
        Encoding::Pem => Ok(pem::encode(label, &key.private_der(passphrase)?).into_bytes()),
        Encoding::Der => key.private_der(passphrase),
        Encoding::Pkcs12 => Pkcs12::write(key, &[], None, passphrase),
        _ => Err(encoding.unsuited("der, pem, pkcs12")),
    }
}

impl<T: Body> Signed<T> {
    pub fn parse(bytes: &[u8]) -> Option<(Self, Encoding)> {
        match pem::blocks(bytes).iter().find(|block| block.label.ends_with(T::LABEL)) {
            Some(block) => Some((Self::from_der(&block.der()?)?, Encoding::Pem)),
            None => Some((Self::from_der(bytes)?, Encoding::Der)),
        }
    }

    pub fn load(ctx: &Ctx, source: &Value) -> Result<Self> {
        let bytes = content(ctx, source)?;
        let in_bundle = || Self::from_der(&Bundle::parse(&bytes, None).ok()?.certificate.der);
        let found = Self::parse(&bytes).map(|(document, _)| document).or_else(in_bundle);
        found.ok_or_else(|| Unreadable::Form.error(T::NOUN, source))
    }

    pub fn encode(&self, encoding: Encoding) -> Result<Vec<u8>> {
        match encoding {
            Encoding::Pem => Ok(self.pem().into_bytes()),
            Encoding::Der => Ok(self.der.clone()),
            _ => Err(encoding.unsuited("der, pem")),
        }
    }
}

/// PKCS #7's `ContentInfo`.
#[derive(Sequence)]
struct Pkcs7 {
    kind: ObjectIdentifier,
    #[asn1(context_specific = "0", optional = "true")]
    fields: Option<Vec<Any>>,
}

impl Pkcs7 {
    const CERTIFICATES: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };

    fn read(der: &[u8]) -> Option<Vec<Certificate>> {
        let field = Self::from_der(der).ok()?.fields?.into_iter().find(|field| field.tag() == Self::CERTIFICATES)?;
        let items: Vec<Any> = Any::new(Tag::Sequence, field.value()).ok()?.decode_as().ok()?;
        items.iter().map(|item| Certificate::from_der(&item.to_der().ok()?)).collect()
    }

    /// A `SignedData` with no content and no signers.
    fn write(certificates: &[&[u8]]) -> Result<Vec<u8>> {
        let fields = [
            Any::encode_from(&1u8),
            Any::new(Tag::Set, []),
            Any::encode_from(&Self { kind: oid("1.2.840.113549.1.7.1")?, fields: None }),
            Any::new(Self::CERTIFICATES, certificates.concat()),
            Any::new(Tag::Set, []),
        ];
        valid(Self { kind: oid("1.2.840.113549.1.7.2")?, fields: Some(valid(fields.into_iter().collect())?) }.to_der())
    }
}

/// A certificate, and what is stored with it.
pub(crate) struct Bundle {
    pub certificate: Certificate,
    pub chain: Vec<Certificate>,
    pub encoding: Encoding,
    pub friendly_name: Option<String>,
}

impl Bundle {
    pub fn parse(bytes: &[u8], passphrase: Option<&str>) -> Result<Self, Unreadable> {
        let blocks = pem::blocks(bytes);
        let labelled = |label| blocks.iter().filter(move |block| block.label == label).filter_map(pem::Block::der);
        let mut friendly_name = None;
        let (all, encoding) = if let Some(der) = labelled("PKCS7").next() {
            (Pkcs7::read(&der), Encoding::Pkcs7Pem)
        } else if let Some(only) = Certificate::from_der(bytes) {
            (Some(vec![only]), Encoding::Der)
        } else if is_pkcs12(bytes) {
            let stored = Pkcs12::read(bytes, passphrase).ok_or(Unreadable::Passphrase)?.certificates;
            friendly_name = stored.first().and_then(|(_, name)| name.clone());
            (stored.iter().map(|(der, _)| Certificate::from_der(der)).collect(), Encoding::Pkcs12)
        } else if blocks.is_empty() {
            (Pkcs7::read(bytes), Encoding::Pkcs7Der)
        } else {
            (labelled(CertificateBody::LABEL).map(|der| Certificate::from_der(&der)).collect(), Encoding::Pem)
        };
        let mut chain: Vec<Certificate> = all.filter(|all| !all.is_empty()).ok_or(Unreadable::Form)?;
        // PKCS #7 keeps no order, so its leaf is the one that issued no other.
        let has_issued =
            |it: &Certificate| chain.iter().any(|other| other.der != it.der && other.body.issuer == it.body.subject);
        let is_unordered = matches!(encoding, Encoding::Pkcs7Pem | Encoding::Pkcs7Der);
        let leaf = chain.iter().position(|it| !is_unordered || !has_issued(it)).unwrap_or(0);
        Ok(Self { certificate: chain.remove(leaf), chain, encoding, friendly_name })
    }

    /// `key` and `passphrase` are for PKCS #12.
    pub fn encode(&self, key: Option<&Key>, passphrase: Option<&str>) -> Result<Vec<u8>> {
        let all = || [&self.certificate].into_iter().chain(&self.chain);
        let ders: Vec<&[u8]> = all().map(|certificate| &*certificate.der).collect();
        match (self.encoding, key) {
            (Encoding::Pem, _) => Ok(all().map(Certificate::pem).collect::<Vec<_>>().join("\n").into_bytes()),
            (Encoding::Der, _) if self.chain.is_empty() => Ok(self.certificate.der.clone()),
            (Encoding::Der, _) => bail!("Cannot encode a certificate chain in DER"),
            (Encoding::Pkcs7Pem, _) => Ok(pem::encode("PKCS7", &Pkcs7::write(&ders)?).into_bytes()),
            (Encoding::Pkcs7Der, _) => Pkcs7::write(&ders),
            (Encoding::Pkcs12, Some(key)) => Pkcs12::write(key, &ders, self.friendly_name.as_deref(), passphrase),
            (Encoding::Pkcs12, None) => {
                bail!("Creating a PKCS12-encoded certificate without embedded private key is unsupported")
            }
        }
    }
}
