//! The three signed documents: a certificate, a request for one, and a revocation list.
//!
//! `x509-cert` has these too, but lets only its own builders fill them, and refuses the long serial numbers that Salt's
//! `tls` module has issued.

use der::asn1::{Any, BitString, GeneralizedTime, Int, ObjectIdentifier, SetOfVec, UtcTime};
use der::{DateTime, Decode, DecodeOwned, Encode, Sequence};
use jiff::Timestamp;
use natron_data::{Result, Value, bail, digest, error};
use num_bigint::{BigInt, Sign};
use x509_cert::attr::{Attribute, Attributes};
use x509_cert::ext::Extension;
use x509_cert::name::Name;
use x509_cert::spki::{AlgorithmIdentifierOwned as AlgorithmIdentifier, SubjectPublicKeyInfoOwned as PublicKeyInfo};
use x509_cert::time::Time;

use super::key::{Algorithm, Key};

const EXTENSION_REQUEST: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.14");
const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const TIME_FORMAT: &str = "%Y-%m-%d %H:%M:%S";

/// Each kind of signature: its key, digest, identifier and name.
const SIGNATURES: &[(Algorithm, &str, &str, &str)] = &[
    (Algorithm::Rsa, "sha1", "1.2.840.113549.1.1.5", "sha1WithRSAEncryption"),
    (Algorithm::Rsa, "sha224", "1.2.840.113549.1.1.14", "sha224WithRSAEncryption"),
    (Algorithm::Rsa, "sha256", "1.2.840.113549.1.1.11", "sha256WithRSAEncryption"),
    (Algorithm::Rsa, "sha384", "1.2.840.113549.1.1.12", "sha384WithRSAEncryption"),
    (Algorithm::Rsa, "sha512", "1.2.840.113549.1.1.13", "sha512WithRSAEncryption"),
    (Algorithm::Rsa, "sha3_224", "2.16.840.1.101.3.4.3.13", "RSA-SHA3-224"),
    (Algorithm::Rsa, "sha3_256", "2.16.840.1.101.3.4.3.14", "RSA-SHA3-256"),
    (Algorithm::Rsa, "sha3_384", "2.16.840.1.101.3.4.3.15", "RSA-SHA3-384"),
    (Algorithm::Rsa, "sha3_512", "2.16.840.1.101.3.4.3.16", "RSA-SHA3-512"),
    (Algorithm::Ec, "sha1", "1.2.840.10045.4.1", "ecdsa-with-SHA1"),
    (Algorithm::Ec, "sha224", "1.2.840.10045.4.3.1", "ecdsa-with-SHA224"),
    (Algorithm::Ec, "sha256", "1.2.840.10045.4.3.2", "ecdsa-with-SHA256"),
    (Algorithm::Ec, "sha384", "1.2.840.10045.4.3.3", "ecdsa-with-SHA384"),
    (Algorithm::Ec, "sha512", "1.2.840.10045.4.3.4", "ecdsa-with-SHA512"),
    (Algorithm::Ec, "sha3_224", "2.16.840.1.101.3.4.3.9", "ecdsa-with-SHA3-224"),
    (Algorithm::Ec, "sha3_256", "2.16.840.1.101.3.4.3.10", "ecdsa-with-SHA3-256"),
    (Algorithm::Ec, "sha3_384", "2.16.840.1.101.3.4.3.11", "ecdsa-with-SHA3-384"),
    (Algorithm::Ec, "sha3_512", "2.16.840.1.101.3.4.3.12", "ecdsa-with-SHA3-512"),
    (Algorithm::Ed25519, "", "1.3.101.112", "ed25519"),
];

/// Makes an error of the encoder's one of ours.
pub(crate) fn valid<T>(result: der::Result<T>) -> Result<T> {
    result.map_err(|problem| error!("a value does not fit X.509: {problem}"))
}

pub(crate) fn oid(dotted: &str) -> Result<ObjectIdentifier> {
    ObjectIdentifier::new(dotted.trim()).map_err(|_| error!("Invalid oid: {dotted}"))
}

#[derive(Clone, Sequence)]
struct Envelope {
    body: Any,
    algorithm: AlgorithmIdentifier,
    signature: BitString,
}

/// A document with its signature.
#[derive(Clone)]
pub(crate) struct Signed<T> {
    pub body: T,
    pub der: Vec<u8>,
    envelope: Envelope,
}

pub(crate) type Certificate = Signed<CertificateBody>;
pub(crate) type Request = Signed<RequestBody>;
pub(crate) type RevocationList = Signed<RevocationListBody>;

pub(crate) trait Body: Encode + DecodeOwned<Error = der::Error> {
    /// Its label in PEM.
    const LABEL: &str;
    const NOUN: &str;

    /// The copy of the signature's algorithm that is itself signed.
    fn algorithm(&mut self) -> Option<&mut AlgorithmIdentifier>;
}

impl<T: Body> Signed<T> {
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let envelope = Envelope::from_der(der).ok()?;
        Some(Self { body: T::from_der(&envelope.body.to_der().ok()?).ok()?, der: der.to_vec(), envelope })
    }

    pub fn sign(mut body: T, key: &Key, digest: &str) -> Result<Self> {
        let digest = digest.to_lowercase();
        let fits = |row: &&(_, &str, _, _)| row.0 == key.algorithm && (row.1 == digest || row.1.is_empty());
        let Some((_, _, dotted, _)) = SIGNATURES.iter().find(fits) else {
            let known: Vec<_> = SIGNATURES.iter().filter(|row| row.0 == Algorithm::Rsa).map(|row| row.1).collect();
            return Err(error!("Invalid value '{digest}' for digest. Valid: {}", known.join(", ")).blaming("digest"));
        };
        let parameters = (key.algorithm == Algorithm::Rsa).then(Any::null);
        let algorithm = AlgorithmIdentifier { oid: oid(dotted)?, parameters };
        if let Some(inner) = body.algorithm() {
            *inner = algorithm.clone();
        }
        let message = valid(body.to_der())?;
        let signature = valid(BitString::from_bytes(&key.sign(&digest, &message)?))?;
        let envelope = Envelope { body: valid(Any::from_der(&message))?, algorithm, signature };
        Ok(Self { body, der: valid(envelope.to_der())?, envelope })
    }

    fn signature_kind(&self) -> Option<&'static (Algorithm, &'static str, &'static str, &'static str)> {
        let dotted = self.envelope.algorithm.oid.to_string();
        SIGNATURES.iter().find(|row| row.2 == dotted)
    }

    pub fn signature_name(&self) -> String {
        match (self.signature_kind(), self.envelope.algorithm.oid.to_string()) {
            (Some(row), _) => row.3.to_owned(),
            (None, dotted) if dotted == RSA_PSS => "rsassaPss".to_owned(),
            (None, dotted) => dotted,
        }
    }

    /// False too where the algorithm has no choice of digest, or is unknown.
    pub fn has_other_digest(&self, digest: &str) -> bool {
        self.signature_kind().is_some_and(|row| !row.1.is_empty() && !row.1.eq_ignore_ascii_case(digest))
    }

    pub fn is_signed_by(&self, key: &Key) -> bool {
        let Ok(message) = self.envelope.body.to_der() else { return false };
        let check = |digest, is_pss| key.has_signed(digest, is_pss, &message, self.envelope.signature.raw_bytes());
        match self.signature_kind() {
            Some(row) => row.0 == key.algorithm && check(row.1, false),
            None if self.envelope.algorithm.oid.to_string() == RSA_PSS => {
                ["sha256", "sha384", "sha512"].into_iter().any(|digest| check(digest, true))
            }
            None => false,
        }
    }

    pub fn pem(&self) -> String {
        super::pem::encode(T::LABEL, &self.der)
    }
}

/// It stands in a body until that is signed.
pub(crate) fn unsigned() -> AlgorithmIdentifier {
    AlgorithmIdentifier { oid: EXTENSION_REQUEST, parameters: None }
}

#[derive(Clone, Sequence)]
pub(crate) struct Validity {
    pub not_before: Time,
    pub not_after: Time,
}

impl Validity {
    pub fn for_days(days: i64) -> Result<Self> {
        Ok(Self { not_before: to_time(Timestamp::now())?, not_after: to_time(in_days(days)?)? })
    }
}

#[derive(Clone, Sequence)]
pub(crate) struct CertificateBody {
    #[asn1(context_specific = "0", optional = "true")]
    pub version: Option<u8>,
    pub serial: Int,
    pub algorithm: AlgorithmIdentifier,
    pub issuer: Name,
    pub validity: Validity,
    pub subject: Name,
    pub public_key: PublicKeyInfo,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub issuer_id: Option<BitString>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    pub subject_id: Option<BitString>,
    #[asn1(context_specific = "3", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

impl CertificateBody {
    pub fn new(serial: Int, issuer: Name, subject: Name, public_key: PublicKeyInfo, validity: Validity) -> Self {
        let (version, algorithm) = (Some(2), unsigned());
        let (issuer_id, subject_id, extensions) = (None, None, None);
        Self { version, serial, algorithm, issuer, validity, subject, public_key, issuer_id, subject_id, extensions }
    }

    pub fn extensions(&self) -> &[Extension] {
        self.extensions.as_deref().unwrap_or_default()
    }

    pub fn end(&self) -> Timestamp {
        from_time(self.validity.not_after)
    }
}

impl Body for CertificateBody {
    const LABEL: &str = "CERTIFICATE";
    const NOUN: &str = "certificate";

    fn algorithm(&mut self) -> Option<&mut AlgorithmIdentifier> {
        Some(&mut self.algorithm)
    }
}

#[derive(Clone, Sequence)]
pub(crate) struct RequestBody {
    version: u8,
    pub subject: Name,
    pub public_key: PublicKeyInfo,
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT")]
    attributes: Attributes,
}

impl RequestBody {
    pub fn new(subject: Name, public_key: PublicKeyInfo, extensions: Vec<Extension>) -> Result<Self> {
        let mut attributes = Attributes::new();
        if !extensions.is_empty() {
            let values = valid(Any::encode_from(&extensions).and_then(|all| SetOfVec::try_from(vec![all])))?;
            valid(attributes.insert(Attribute { oid: EXTENSION_REQUEST, values }))?;
        }
        Ok(Self { version: 0, subject, public_key, attributes })
    }

    pub fn extensions(&self) -> Result<Vec<Extension>> {
        let asked = self.attributes.iter().find(|attribute| attribute.oid == EXTENSION_REQUEST);
        asked.and_then(|asked| asked.values.iter().next()).map_or(Ok(Vec::new()), |all| valid(all.decode_as()))
    }
}

impl Body for RequestBody {
    const LABEL: &str = "CERTIFICATE REQUEST";
    const NOUN: &str = "certificate signing request";

    fn algorithm(&mut self) -> Option<&mut AlgorithmIdentifier> {
        None
    }
}

#[derive(Clone, Sequence)]
pub(crate) struct Revocation {
    pub serial: Int,
    pub date: Time,
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Clone, Sequence)]
pub(crate) struct RevocationListBody {
    version: Option<u8>,
    algorithm: AlgorithmIdentifier,
    pub issuer: Name,
    pub this_update: Time,
    pub next_update: Option<Time>,
    revoked: Option<Vec<Revocation>>,
    #[asn1(context_specific = "0", optional = "true")]
    extensions: Option<Vec<Extension>>,
}

impl RevocationListBody {
    pub fn new(issuer: Name, days: i64, revoked: Vec<Revocation>, extensions: Vec<Extension>) -> Result<Self> {
        let Validity { not_before: this_update, not_after } = Validity::for_days(days)?;
        let (revoked, extensions, next_update) = (unless_empty(revoked), unless_empty(extensions), Some(not_after));
        Ok(Self { version: Some(1), algorithm: unsigned(), issuer, this_update, next_update, revoked, extensions })
    }

    pub fn revoked(&self) -> &[Revocation] {
        self.revoked.as_deref().unwrap_or_default()
    }

    pub fn extensions(&self) -> &[Extension] {
        self.extensions.as_deref().unwrap_or_default()
    }
}

impl Body for RevocationListBody {
    const LABEL: &str = "X509 CRL";
    const NOUN: &str = "certificate revocation list";

    fn algorithm(&mut self) -> Option<&mut AlgorithmIdentifier> {
        Some(&mut self.algorithm)
    }
}

/// X.509 leaves out a list that would be empty.
pub(crate) fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    Some(items).filter(|items| !items.is_empty())
}

pub(crate) fn public_info(key: &Key) -> Result<PublicKeyInfo> {
    valid(PublicKeyInfo::from_der(&key.public_der()?))
}

pub(crate) fn key_of(info: &PublicKeyInfo) -> Result<Key> {
    Key::from_public_der(&valid(info.to_der())?).ok_or_else(|| error!("the key is not an RSA, EC or Ed25519 one"))
}

pub(crate) fn key_identifier(info: &PublicKeyInfo) -> Vec<u8> {
    digest::Algorithm::Sha1.digest(info.subject_public_key.raw_bytes())
}

/// A number, or text in hexadecimal with or without colons.
pub(crate) fn serial(given: &Value) -> Result<Int> {
    let number = match given {
        Value::Int(_) | Value::BigInt(_) => given.to_str().parse().ok(),
        Value::Bytes(bytes) => Some(BigInt::from_bytes_be(Sign::Plus, bytes)),
        _ => BigInt::parse_bytes(given.to_str().replace(':', "").as_bytes(), 16),
    };
    match number {
        Some(number) if number.sign() == Sign::Plus => valid(Int::new(&number.to_signed_bytes_be())),
        _ => bail!("Could not parse serial number {given}"),
    }
}

pub(crate) fn random_serial() -> Result<Int> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(|problem| error!("cannot get random bytes: {problem}"))?;
    bytes[0] = bytes[0] >> 2 | 0x40;
    valid(Int::new(&bytes))
}

pub(crate) fn serial_number(serial: &Int) -> BigInt {
    BigInt::from_signed_bytes_be(serial.as_bytes())
}

pub(crate) fn serial_text(serial: &Int) -> String {
    colon_hex(&serial_number(serial).to_bytes_be().1)
}

pub(crate) fn colon_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

pub(crate) fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.replace(':', "").chars().map(|digit| digit.to_digit(16)).collect::<Option<Vec<_>>>()?;
    digits.len().is_multiple_of(2).then(|| digits.chunks(2).map(|pair| (pair[0] * 16 + pair[1]) as u8).collect())
}

pub(crate) fn in_days(days: i64) -> Result<Timestamp> {
    let second = days.checked_mul(86_400).and_then(|seconds| seconds.checked_add(Timestamp::now().as_second()));
    second.and_then(|second| Timestamp::from_second(second).ok()).ok_or_else(|| error!("{days} days is too long"))
}

pub(crate) fn to_time(moment: Timestamp) -> Result<Time> {
    let seconds = u64::try_from(moment.as_second()).map_err(|_| error!("a date must be in 1970 or later"))?;
    let date = valid(DateTime::from_unix_duration(std::time::Duration::from_secs(seconds)))?;
    // RFC 5280 wants two digits for the years before 2050.
    Ok(UtcTime::from_date_time(date).map_or(Time::GeneralTime(GeneralizedTime::from_date_time(date)), Time::UtcTime))
}

pub(crate) fn from_time(time: Time) -> Timestamp {
    Timestamp::from_second(time.to_unix_duration().as_secs() as i64).unwrap_or(Timestamp::MAX)
}

pub(crate) fn parse_time(text: &str) -> Result<Time> {
    let date = jiff::civil::DateTime::strptime(TIME_FORMAT, text.trim());
    let moment = date.and_then(|date| jiff::tz::Offset::UTC.to_timestamp(date));
    to_time(moment.map_err(|_| error!("Invalid date format: expected one such as 2030-12-31 23:59:59"))?)
}

pub(crate) fn time_text(time: Time) -> String {
    let date = time.to_date_time();
    let (hour, minutes, seconds) = (date.hour(), date.minutes(), date.seconds());
    format!("{}-{:02}-{:02} {hour:02}:{minutes:02}:{seconds:02}", date.year(), date.month(), date.day())
}
