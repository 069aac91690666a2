//! Making extensions from arguments, which are in OpenSSL's notation or are lists and dictionaries.

use der::asn1::{Any, GeneralizedTime, Ia5String, Int, Null, OctetString};
use der::flagset::{FlagSet, Flags};
use der::{DecodeOwned, Encode, Tag};
use natron_api::FromValue;
use natron_data::{Dict, Result, Value, bail, dict, error};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::certpolicy::{PolicyInformation, PolicyQualifierInfo};
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, IssuingDistributionPoint};
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{AccessDescription, BasicConstraints, KeyUsage, NameConstraints, PolicyConstraints};
use x509_cert::spki::SubjectPublicKeyInfoOwned as PublicKeyInfo;

use super::document::{CertificateBody, from_hex, key_identifier, oid, parse_time, unless_empty, valid};
use super::name::{parse_general, parse_part};

/// Where an extension may stand.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Certificate,
    Request,
    List,
    Revocation,
}

pub(crate) struct Kind {
    pub name: &'static str,
    /// What the older module also called it.
    pub long_name: &'static str,
    /// Its name in `changes`, where that differs.
    reported: &'static str,
    oid: &'static str,
    pub places: &'static [Place],
}

const ASKED: &[Place] = &[Place::Certificate, Place::Request];
const ISSUED: &[Place] = &[Place::Certificate, Place::List];

macro_rules! kinds {
    ($($name:literal $oid:literal $long_name:literal $reported:literal $places:expr;)*) => {
        &[$(Kind { name: $name, long_name: $long_name, reported: $reported, oid: $oid, places: $places }),*]
    };
}

/// In the order that a document has them.
pub(crate) const KINDS: &[Kind] = kinds! {
    "basicConstraints" "2.5.29.19" "X509v3 Basic Constraints" "" ASKED;
    "keyUsage" "2.5.29.15" "X509v3 Key Usage" "" ASKED;
    "extendedKeyUsage" "2.5.29.37" "X509v3 Extended Key Usage" "" ASKED;
    "subjectKeyIdentifier" "2.5.29.14" "X509v3 Subject Key Identifier" "" ASKED;
    "authorityKeyIdentifier" "2.5.29.35" "X509v3 Authority Key Identifier" "" ISSUED;
    "issuerAltName" "2.5.29.18" "X509v3 Issuer Alternative Name" "" ISSUED;
    "authorityInfoAccess" "1.3.6.1.5.5.7.1.1" "Authority Information Access" "" ISSUED;
    "subjectAltName" "2.5.29.17" "X509v3 Subject Alternative Name" "" ASKED;
    "crlDistributionPoints" "2.5.29.31" "X509v3 CRL Distribution Points" "cRLDistributionPoints" &[Place::Certificate];
    "issuingDistributionPoint" "2.5.29.28" "X509v3 Issuing Distribution Point" "" &[Place::List];
    "certificatePolicies" "2.5.29.32" "X509v3 Certificate Policies" "" ASKED;
    "policyConstraints" "2.5.29.36" "X509v3 Policy Constraints" "" ASKED;
    "inhibitAnyPolicy" "2.5.29.54" "X509v3 Inhibit Any Policy" "" ASKED;
    "nameConstraints" "2.5.29.30" "X509v3 Name Constraints" "" ASKED;
    "noCheck" "1.3.6.1.5.5.7.48.1.5" "OCSP No Check" "OCSPNoCheck" ASKED;
    "tlsfeature" "1.3.6.1.5.5.7.1.24" "TLS Feature" "TLSFeature" ASKED;
    "nsComment" "2.16.840.1.113730.1.13" "Netscape Comment" "" ASKED;
    "nsCertType" "2.16.840.1.113730.1.1" "Netscape Certificate Type" "" ASKED;
    "cRLNumber" "2.5.29.20" "X509v3 CRLNumber" "" &[Place::List];
    "deltaCRLIndicator" "2.5.29.27" "X509v3 Delta CRL Indicator" "" &[Place::List];
    "freshestCRL" "2.5.29.46" "x509v3 Freshest CRL" "" &[Place::List];
    "certificateIssuer" "2.5.29.29" "" "" &[Place::Revocation];
    "CRLReason" "2.5.29.21" "" "cRLReason" &[Place::Revocation];
    "invalidityDate" "2.5.29.24" "" "" &[Place::Revocation];
};

// In these three, a word's position is its bit.
#[rustfmt::skip]
pub(crate) const USAGES: &[&str] = &[
    "digitalSignature", "nonRepudiation", "keyEncipherment", "dataEncipherment", "keyAgreement", "keyCertSign", "cRLSign",
    "encipherOnly", "decipherOnly",
];
#[rustfmt::skip]
pub(crate) const REASON_BITS: &[&str] = &[
    "unspecified", "keyCompromise", "cACompromise", "affiliationChanged", "superseded", "cessationOfOperation",
    "certificateHold", "privilegeWithdrawn", "aACompromise",
];
const NETSCAPE_TYPES: &[&str] = &["client", "server", "email", "objsign", "reserved", "sslCA", "emailCA", "objCA"];

#[rustfmt::skip]
pub(crate) const REASON_CODES: &[&str] = &[
    "unspecified", "keyCompromise", "cACompromise", "affiliationChanged", "superseded", "cessationOfOperation",
    "certificateHold", "unused", "removeFromCRL", "privilegeWithdrawn", "aACompromise",
];

/// The purposes of a key, and the ways of reaching an issuer.
pub(crate) const PURPOSES: &[(&str, &str)] = &[
    ("serverAuth", "1.3.6.1.5.5.7.3.1"),
    ("clientAuth", "1.3.6.1.5.5.7.3.2"),
    ("codeSigning", "1.3.6.1.5.5.7.3.3"),
    ("emailProtection", "1.3.6.1.5.5.7.3.4"),
    ("timeStamping", "1.3.6.1.5.5.7.3.8"),
    ("OCSPSigning", "1.3.6.1.5.5.7.3.9"),
    ("ipsecIKE", "1.3.6.1.5.5.7.3.17"),
    ("msSmartcardLogin", "1.3.6.1.4.1.311.20.2.2"),
    ("pkInitKDC", "1.3.6.1.5.2.3.5"),
    ("msCodeInd", "1.3.6.1.4.1.311.2.1.21"),
    ("msCodeCom", "1.3.6.1.4.1.311.2.1.22"),
    ("msCTLSign", "1.3.6.1.4.1.311.10.3.1"),
    ("msEFS", "1.3.6.1.4.1.311.10.3.4"),
    ("OCSP", "1.3.6.1.5.5.7.48.1"),
    ("caIssuers", "1.3.6.1.5.5.7.48.2"),
    ("caRepository", "1.3.6.1.5.5.7.48.5"),
];
pub(crate) const TLS_FEATURES: &[(&str, u8)] = &[("status_request", 5), ("status_request_v2", 17)];

#[derive(der::Sequence)]
pub(crate) struct AuthorityKey {
    #[asn1(context_specific = "0", tag_mode = "IMPLICIT", optional = "true")]
    pub id: Option<OctetString>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub issuer: Option<Vec<GeneralName>>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    pub serial: Option<Int>,
}

pub(crate) fn kind_of(extension: &Extension) -> Option<&'static Kind> {
    let dotted = extension.extn_id.to_string();
    KINDS.iter().find(|kind| kind.oid == dotted)
}

pub(crate) fn find<T: DecodeOwned>(extensions: &[Extension], name: &str) -> Option<T> {
    let found = extensions.iter().find(|extension| kind_of(extension).is_some_and(|kind| kind.name == name))?;
    T::from_der(found.extn_value.as_bytes()).ok()
}

/// What was `added`, `changed` and `removed`, if anything.
pub(crate) fn differences(current: &[Extension], wanted: &[Extension]) -> Option<Dict> {
    let name = |extension: &Extension| match kind_of(extension) {
        Some(kind) => if kind.reported.is_empty() { kind.name } else { kind.reported }.to_owned(),
        None => extension.extn_id.to_string(),
    };
    let has = |all: &[Extension], one: &Extension| all.iter().any(|it| it.extn_id == one.extn_id);
    let added: Vec<_> = wanted.iter().filter(|it| !has(current, it)).map(name).collect();
    let changed: Vec<_> = wanted.iter().filter(|it| has(current, it) && !current.contains(it)).map(name).collect();
    let removed: Vec<_> = current.iter().filter(|it| !has(wanted, it)).map(name).collect();
    let differs = [&added, &changed, &removed].iter().any(|names| !names.is_empty());
    differs.then(|| dict! { "added" => added, "changed" => changed, "removed" => removed })
}

/// An extension's argument, without the word `critical`.
struct Setting {
    is_critical: bool,
    /// Each is text, or a dictionary. The entries of a dictionary that was given are each one.
    items: Vec<Value>,
}

impl Setting {
    fn of(given: &Value) -> Self {
        let mut items: Vec<Value> = match given {
            Value::Dict(given) => given.items().into_iter().map(|entry| Dict::from_iter([entry]).into()).collect(),
            Value::Str(text) => {
                // Trees for the older module leave out the comma after `critical`.
                let text = text.strip_prefix("critical ").map_or(text.to_string(), |rest| format!("critical,{rest}"));
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Value::from).collect()
            }
            _ => given.to_vec().unwrap_or_else(|| vec![given.clone()]),
        };
        let flag = |item: &Value| item.as_dict().filter(|it| it.len() == 1).and_then(|it| it.get("critical"));
        let is_critical = items.iter().any(|item| *item == "critical" || flag(item).is_some_and(|it| it.is_truthy()));
        items.retain(|item| *item != "critical" && flag(item).is_none());
        Self { is_critical, items }
    }

    /// The items as keys and values, which text has on either side of `separator`.
    fn pairs(&self, separator: char) -> Vec<(String, Value)> {
        let pairs = |item: &Value| match (item.as_dict(), item.to_str().split_once(separator)) {
            (Some(item), _) => item.items().into_iter().map(|(key, value)| (key.to_string(), value)).collect(),
            (None, Some((key, value))) => vec![(key.trim().to_owned(), value.trim().into())],
            (None, None) => vec![(item.to_string(), Value::from(true))],
        };
        self.items.iter().flat_map(pairs).collect()
    }

    fn get<T: FromValue>(&self, key: &str) -> Result<Option<T>> {
        let found = self.pairs(':').into_iter().find(|(own, _)| own.eq_ignore_ascii_case(key));
        Option::from_value(&found.map(|(_, value)| value).into())
    }

    fn only(&self) -> Result<Value> {
        match &self.items[..] {
            [only] => Ok(only.as_dict().and_then(|it| it.get("value")).unwrap_or_else(|| only.clone())),
            _ => bail!("expected one value"),
        }
    }
}

fn position(known: &[&str], word: &Value) -> Result<usize> {
    let word = word.to_str();
    let found = known.iter().position(|known| known.eq_ignore_ascii_case(&word));
    found.ok_or_else(|| error!("`{word}` is not one of {}", known.join(", ")))
}

fn bits(known: &[&str], words: &[Value]) -> Result<u16> {
    let words = words.iter().flat_map(|word| word.to_str().split_whitespace().map(Value::from).collect::<Vec<_>>());
    words.map(|word| position(known, &word)).try_fold(0, |all, bit| Ok(all | 1 << bit?))
}

fn flags<F: Flags<Type = u16>>(known: &[&str], words: &[Value]) -> Result<Option<FlagSet<F>>> {
    Ok(Some(FlagSet::new_truncated(bits(known, words)?)).filter(|_| !words.is_empty()))
}

fn purpose(word: &str) -> Result<der::asn1::ObjectIdentifier> {
    oid(PURPOSES.iter().find(|(name, _)| *name == word).map_or(word, |(_, dotted)| dotted))
}

fn general_names(items: &[Value]) -> Result<Vec<GeneralName>> {
    let each = |item: &Value| Setting::of(item).items;
    let items = items.iter().flat_map(|item| if item.as_dict().is_some() { each(item) } else { vec![item.clone()] });
    items.map(|item| parse_general(&item, false)).collect()
}

fn point_name(fields: &Setting) -> Result<Option<DistributionPointName>> {
    Ok(match (fields.get::<Vec<Value>>("fullname")?, fields.get::<String>("relativename")?) {
        (Some(names), _) => Some(DistributionPointName::FullName(general_names(&names)?)),
        (None, Some(part)) => Some(DistributionPointName::NameRelativeToCRLIssuer(parse_part(&part)?)),
        (None, None) => None,
    })
}

fn distribution_point(item: &Value) -> Result<DistributionPoint> {
    let fields =
        Setting::of(&if item.as_dict().is_some() { item.clone() } else { dict! { "fullname" => item }.into() });
    let list = |key| fields.get::<Vec<Value>>(key).map(Option::unwrap_or_default);
    Ok(DistributionPoint {
        distribution_point: point_name(&fields)?,
        reasons: flags(REASON_BITS, &list("reasons")?)?,
        crl_issuer: unless_empty(general_names(&list("crlissuer")?)?),
    })
}

fn policy_qualifier(given: &Value) -> Result<PolicyQualifierInfo> {
    let utf8 = |text: &str| valid(Any::new(Tag::Utf8String, text.as_bytes()));
    let (dotted, qualifier) = match given.as_dict() {
        None => ("1.3.6.1.5.5.7.2.1", Ia5String::new(&*given.to_str()).and_then(|uri| Any::encode_from(&uri))),
        Some(notice) => {
            let mut fields = Vec::new();
            let numbers = Vec::<u32>::from_value(&notice.get("noticeNumbers").into())?;
            if !numbers.is_empty() {
                let organization = utf8(&notice.get_str("organization").unwrap_or_default())?;
                fields.push(valid(Any::encode_from(&vec![organization, valid(Any::encode_from(&numbers))?]))?);
            }
            fields.extend(notice.get_str("text").map(|text| utf8(&text)).transpose()?);
            ("1.3.6.1.5.5.7.2.2", Any::encode_from(&fields))
        }
    };
    Ok(PolicyQualifierInfo { policy_qualifier_id: oid(dotted)?, qualifier: Some(valid(qualifier)?) })
}

/// What some extensions are worked out from.
#[derive(Default)]
pub(crate) struct Parties<'a> {
    pub subject_key: Option<&'a PublicKeyInfo>,
    /// For a self-signed certificate, its own body.
    pub issuer: Option<&'a CertificateBody>,
}

impl Parties<'_> {
    /// The extensions that `given` names, of those that may stand in `place`.
    pub fn extensions(&self, given: &Dict, place: Place) -> Result<Vec<Extension>> {
        let make = |kind: &Kind| {
            let value = given.get(kind.name).filter(|value| !value.is_none())?;
            Some(self.extension(kind, &value).map_err(|problem| problem.in_argument(kind.name)))
        };
        KINDS.iter().filter(|kind| kind.places.contains(&place)).filter_map(make).collect()
    }

    fn extension(&self, kind: &Kind, given: &Value) -> Result<Extension> {
        let setting = Setting::of(given);
        let value = valid(OctetString::new(self.encode(kind.name, given, &setting)?))?;
        let is_identifier = kind.name.ends_with("KeyIdentifier");
        if setting.is_critical && is_identifier {
            bail!("it must be marked as non-critical");
        }
        Ok(Extension { extn_id: oid(kind.oid)?, critical: setting.is_critical, extn_value: value })
    }

    fn encode(&self, name: &str, given: &Value, setting: &Setting) -> Result<Vec<u8>> {
        let items = &setting.items[..];
        if items.is_empty() && name != "noCheck" {
            bail!("it is empty");
        }
        let list = |key| setting.get::<Vec<Value>>(key).map(Option::unwrap_or_default);
        let flag = |key| setting.get::<bool>(key).map(Option::unwrap_or_default);
        valid(match name {
            "basicConstraints" => self.basic_constraints(setting)?.to_der(),
            "keyUsage" => KeyUsage(flags(USAGES, items)?.unwrap_or_default()).to_der(),
            "extendedKeyUsage" => items.iter().map(|it| purpose(&it.to_str())).collect::<Result<Vec<_>>>()?.to_der(),
            "subjectKeyIdentifier" => {
                let id = match self.subject_key {
                    Some(key) if *given == "hash" => key_identifier(key),
                    _ => from_hex(&given.to_str()).ok_or_else(|| error!("expected `hash`, or hexadecimal digits"))?,
                };
                valid(OctetString::new(id))?.to_der()
            }
            "authorityKeyIdentifier" => self.authority_key(setting)?.to_der(),
            "subjectAltName" | "certificateIssuer" => general_names(items)?.to_der(),
            "issuerAltName" => {
                let (copies, own): (Vec<_>, Vec<_>) = items.iter().cloned().partition(|it| *it == "issuer:copy");
                let copied = || find(self.issuer?.extensions(), "subjectAltName");
                let copied: Option<Vec<GeneralName>> = if copies.is_empty() { Some(Vec::new()) } else { copied() };
                let copied = copied.ok_or_else(|| error!("the issuer has no subjectAltName to copy"))?;
                [copied, general_names(&own)?].concat().to_der()
            }
            "authorityInfoAccess" => {
                let access = |(method, place): (String, Value)| {
                    Ok(AccessDescription {
                        access_method: purpose(&method)?,
                        access_location: parse_general(&place, false)?,
                    })
                };
                setting.pairs(';').into_iter().map(access).collect::<Result<Vec<_>>>()?.to_der()
            }
            "crlDistributionPoints" | "freshestCRL" => {
                items.iter().map(distribution_point).collect::<Result<Vec<_>>>()?.to_der()
            }
            "issuingDistributionPoint" => IssuingDistributionPoint {
                distribution_point: point_name(setting)?,
                only_contains_user_certs: flag("onlyuser")?,
                only_contains_ca_certs: flag("onlyCA")?,
                only_some_reasons: flags(REASON_BITS, &list("onlysomereasons")?)?,
                indirect_crl: flag("indirectCRL")?,
                only_contains_attribute_certs: flag("onlyAA")?,
            }
            .to_der(),
            "certificatePolicies" => {
                let policy = |(dotted, qualifiers): (String, Value)| {
                    let qualifiers = qualifiers.to_vec().unwrap_or_default();
                    let qualifiers = qualifiers.iter().map(policy_qualifier).collect::<Result<_>>()?;
                    Ok(PolicyInformation {
                        policy_identifier: oid(&dotted)?,
                        policy_qualifiers: unless_empty(qualifiers),
                    })
                };
                setting.pairs(':').into_iter().map(policy).collect::<Result<Vec<_>>>()?.to_der()
            }
            "policyConstraints" => PolicyConstraints {
                require_explicit_policy: setting.get("requireExplicitPolicy")?,
                inhibit_policy_mapping: setting.get("inhibitPolicyMapping")?,
            }
            .to_der(),
            "nameConstraints" => name_constraints(setting)?.to_der(),
            "noCheck" => Null.to_der(),
            "tlsfeature" => {
                let names: Vec<_> = TLS_FEATURES.iter().map(|(name, _)| *name).collect();
                items.iter().map(|it| Ok(TLS_FEATURES[position(&names, it)?].1)).collect::<Result<Vec<_>>>()?.to_der()
            }
            "nsComment" => valid(Ia5String::new(&*given.to_str()))?.to_der(),
            "nsCertType" => {
                let byte = (bits(NETSCAPE_TYPES, items)? as u8).reverse_bits();
                valid(der::asn1::BitString::new(byte.trailing_zeros() as u8, [byte]))?.to_der()
            }
            "CRLReason" => {
                valid(Any::new(Tag::Enumerated, [position(REASON_CODES, &setting.only()?)? as u8]))?.to_der()
            }
            "invalidityDate" => {
                GeneralizedTime::from_date_time(parse_time(&setting.only()?.to_str())?.to_date_time()).to_der()
            }
            _ => u64::from_value(&setting.only()?)?.to_der(),
        })
    }

    fn basic_constraints(&self, setting: &Setting) -> Result<BasicConstraints> {
        let ca = match setting.get::<String>("ca")?.map(|word| word.to_lowercase()).as_deref() {
            Some("true") => true,
            Some("false") => false,
            _ => bail!("expected CA:true or CA:false"),
        };
        let asked = setting.get::<u16>("pathlen")?.map(u8::try_from).transpose();
        let asked = asked.map_err(|_| error!("pathlen is at most 255"))?;
        let above = self.issuer.and_then(|issuer| find::<BasicConstraints>(issuer.extensions(), "basicConstraints"));
        let path_len_constraint = match above.and_then(|above| above.path_len_constraint) {
            _ if !ca && asked.is_some() => bail!("only a CA has a pathlen"),
            Some(limit) if ca && asked.unwrap_or(0) >= limit => {
                bail!("Issuing CA certificate has pathlen {limit}, which leaves no room for this CA")
            }
            Some(limit) if ca => asked.or(Some(limit - 1)),
            _ => asked,
        };
        Ok(BasicConstraints { ca, path_len_constraint })
    }

    fn authority_key(&self, setting: &Setting) -> Result<AuthorityKey> {
        let issuer = self.issuer.ok_or_else(|| error!("it needs an issuer"))?;
        let id = match (setting.get::<Value>("keyid")?, find(issuer.extensions(), "subjectKeyIdentifier")) {
            (None, _) => None,
            (_, Some(id)) => Some(id),
            (_, None) => Some(valid(OctetString::new(key_identifier(&issuer.public_key)))?),
        };
        let names_issuer = setting.get::<Value>("issuer")?.is_some_and(|when| when == "always" || id.is_none());
        if id.is_none() && !names_issuer {
            bail!("expected keyid, issuer or both");
        }
        let name = names_issuer.then(|| vec![GeneralName::DirectoryName(issuer.issuer.clone())]);
        Ok(AuthorityKey { id, issuer: name, serial: names_issuer.then(|| issuer.serial.clone()) })
    }
}

fn name_constraints(setting: &Setting) -> Result<NameConstraints> {
    let (mut permitted, mut excluded) = (Vec::new(), Vec::new());
    for (scope, names) in setting.pairs(';') {
        let is_permitted = position(&["permitted", "excluded"], &scope.into())? == 0;
        for name in Vec::<Value>::from_value(&names)? {
            let subtree = GeneralSubtree { base: parse_general(&name, true)?, minimum: 0, maximum: None };
            if is_permitted { permitted.push(subtree) } else { excluded.push(subtree) }
        }
    }
    Ok(NameConstraints { permitted_subtrees: unless_empty(permitted), excluded_subtrees: unless_empty(excluded) })
}

#[cfg(test)]
mod tests {
    use natron_data::Dict;

    use super::{KINDS, Parties};
    use crate::x509::describe;

    #[test]
    fn any_setting_is_refused_or_can_be_described() {
        let words =
            ["critical", "CA:true", "pathlen:3", "DNS:a", "IP:::1", "permitted;", "1.2.3", "7", ",", " ", ":", "é"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut made = 0;
        for _ in 0..3000 {
            let kind = &KINDS[random.usize(..KINDS.len())];
            let text: String = (0..random.usize(..4)).filter_map(|_| random.choice(words)).collect();
            if let Ok(all) = Parties::default().extensions(&Dict::from_iter([(kind.name, text)]), kind.places[0]) {
                assert!(describe::extensions(&all).contains(kind.name));
                made += 1;
            }
        }
        assert!(made > 100);
    }
}
