//! Documents as the dictionaries that the `read_` functions give.

use der::asn1::{Any, GeneralizedTime, Int, ObjectIdentifier, OctetString};
use der::{Decode, Encode, Tag, Tagged};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, dict};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::certpolicy::{PolicyInformation, PolicyQualifierInfo};
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::crl::dp::{DistributionPoint, IssuingDistributionPoint, ReasonFlags};
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::ext::pkix::{AccessDescription, BasicConstraints, KeyUsage, NameConstraints, PolicyConstraints};
use x509_cert::name::Name;
use x509_cert::time::Time;

use super::document::*;
use super::extension::{AuthorityKey, PURPOSES, REASON_BITS, REASON_CODES, TLS_FEATURES, USAGES, kind_of};
use super::{name, pem};

pub(crate) fn certificate(certificate: &Certificate) -> Result<Dict> {
    let body = &certificate.body;
    let key = key_of(&body.public_key)?;
    let fingerprint = |algorithm: Algorithm| (algorithm.name(), colon_hex(&algorithm.digest(&certificate.der)));
    let found = dict! {
        "version" => i64::from(body.version.unwrap_or(0)) + 1,
        "key_size" => key.bits(),
        "key_type" => key.algorithm.name(),
        "serial_number" => serial_text(&body.serial),
        "fingerprints" => Dict::from_iter([Algorithm::Sha1, Algorithm::Sha256, Algorithm::Md5].map(fingerprint)),
    };
    add_name(&found, "subject", &body.subject)?;
    add_name(&found, "issuer", &body.issuer)?;
    found.update(&dict! {
        "not_before" => time_text(body.validity.not_before),
        "not_after" => time_text(body.validity.not_after),
        "public_key" => pem::encode("PUBLIC KEY", &key.public_der()?),
        "extensions" => extensions(body.extensions()),
        "signature_algorithm" => certificate.signature_name(),
    });
    Ok(found)
}

pub(crate) fn request(request: &Request) -> Result<Dict> {
    let key = key_of(&request.body.public_key)?;
    let found = dict! { "key_size" => key.bits(), "key_type" => key.algorithm.name() };
    add_name(&found, "subject", &request.body.subject)?;
    found.insert("public_key_hash", colon_hex(&key_identifier(&request.body.public_key)));
    found.insert("extensions", extensions(&request.body.extensions()?));
    Ok(found)
}

pub(crate) fn revocation_list(list: &RevocationList) -> Dict {
    let entry = |revocation: &Revocation| {
        let more = extensions(revocation.extensions.as_deref().unwrap_or_default());
        let details = dict! { "revocation_date" => time_text(revocation.date), "extensions" => more };
        (serial_text(&revocation.serial).replace(':', ""), details)
    };
    dict! {
        "issuer" => name::attributes(&list.body.issuer),
        "last_update" => time_text(list.body.this_update),
        "next_update" => list.body.next_update.map(time_text),
        "revoked_certificates" => list.body.revoked().iter().map(entry).collect::<Dict>(),
        "extensions" => extensions(list.body.extensions()),
        "signature_algorithm" => list.signature_name(),
    }
}

fn add_name(found: &Dict, key: &str, name: &Name) -> Result<()> {
    let mut hash = Algorithm::Sha1.digest(&valid(name.to_der())?)[..4].to_vec();
    hash.reverse();
    found.insert(key, name::attributes(name));
    found.insert(format!("{key}_hash"), colon_hex(&hash));
    found.insert(format!("{key}_str"), name::text(name));
    Ok(())
}

pub(crate) fn extensions(all: &[Extension]) -> Dict {
    let entry = |extension: &Extension| {
        let (name, der) = (kind_of(extension)?.name, extension.extn_value.as_bytes());
        let found = dict! { "critical" => extension.critical };
        found.update(&fields(name, der).unwrap_or_else(|_| dict! { "value" => colon_hex(der) }));
        Some((name, found))
    };
    all.iter().filter_map(entry).collect()
}

fn names(names: &[GeneralName]) -> Vec<String> {
    names.iter().map(name::general_text).collect()
}

fn purpose(id: &ObjectIdentifier) -> String {
    let dotted = id.to_string();
    PURPOSES.iter().find(|(_, own)| *own == dotted).map_or(dotted, |(name, _)| (*name).to_owned())
}

fn reasons(flags: Option<ReasonFlags>) -> Vec<&'static str> {
    let bits = flags.map_or(0, |flags| flags.bits());
    let mut set: Vec<_> = REASON_BITS.iter().enumerate().filter(|it| bits >> it.0 & 1 == 1).map(|it| *it.1).collect();
    set.sort_unstable();
    set
}

fn point(given: Option<&DistributionPointName>, more: Dict) -> Dict {
    let (full, relative) = match given {
        Some(DistributionPointName::FullName(full)) => (names(full), None),
        Some(DistributionPointName::NameRelativeToCRLIssuer(part)) => (Vec::new(), Some(name::part_text(part))),
        None => (Vec::new(), None),
    };
    more.update(&dict! { "fullname" => full, "relativename" => relative });
    more
}

fn qualifier(given: &PolicyQualifierInfo) -> der::Result<Dict> {
    let text = |text: &Any| String::from_utf8_lossy(text.value()).into_owned();
    let Some(notice) = given.qualifier.as_ref().filter(|it| it.tag() == Tag::Sequence) else {
        return Ok(dict! { "practice_statement" => given.qualifier.as_ref().map(text) });
    };
    let found = dict! { "organization" => (), "notice_numbers" => (), "explicit_text" => () };
    for field in notice.decode_as::<Vec<Any>>()? {
        match field.decode_as::<Vec<Any>>().as_deref() {
            Ok([organization, numbers]) => {
                found.insert("organization", text(organization));
                found.insert("notice_numbers", numbers.decode_as::<Vec<u32>>()?);
            }
            _ => found.insert("explicit_text", text(&field)),
        }
    }
    Ok(found)
}

fn fields(name: &str, der: &[u8]) -> der::Result<Dict> {
    let value: Value = match name {
        "basicConstraints" => {
            let found = BasicConstraints::from_der(der)?;
            return Ok(dict! { "ca" => found.ca, "pathlen" => found.path_len_constraint.map(u32::from) });
        }
        "keyUsage" => {
            let bits = KeyUsage::from_der(der)?.0.bits();
            return Ok(USAGES.iter().enumerate().map(|(bit, usage)| (*usage, bits >> bit & 1 == 1)).collect());
        }
        "authorityKeyIdentifier" => {
            let AuthorityKey { id, issuer, serial } = AuthorityKey::from_der(der)?;
            let (id, serial) = (id.map(|id| colon_hex(id.as_bytes())), serial.as_ref().map(serial_text));
            return Ok(dict! { "keyid" => id, "issuer" => issuer.as_deref().map(names), "issuer_sn" => serial });
        }
        "issuingDistributionPoint" => {
            let found = IssuingDistributionPoint::from_der(der)?;
            let more = dict! {
                "onlysomereasons" => reasons(found.only_some_reasons), "onlyuser" => found.only_contains_user_certs,
                "onlyCA" => found.only_contains_ca_certs, "onlyAA" => found.only_contains_attribute_certs,
                "indirectCRL" => found.indirect_crl,
            };
            return Ok(point(found.distribution_point.as_ref(), more));
        }
        "policyConstraints" => {
            let PolicyConstraints { inhibit_policy_mapping: inhibit, require_explicit_policy: require } =
                PolicyConstraints::from_der(der)?;
            return Ok(dict! { "inhibitPolicyMapping" => inhibit, "requireExplicitPolicy" => require });
        }
        "nameConstraints" => {
            let found = NameConstraints::from_der(der)?;
            let bases = |all: Option<Vec<GeneralSubtree>>| -> Vec<_> {
                all.iter().flatten().map(|subtree| name::general_text(&subtree.base)).collect()
            };
            return Ok(
                dict! { "excluded" => bases(found.excluded_subtrees), "permitted" => bases(found.permitted_subtrees) },
            );
        }
        "extendedKeyUsage" => Vec::from_der(der)?.iter().map(purpose).collect::<Vec<_>>().into(),
        "subjectKeyIdentifier" => colon_hex(OctetString::from_der(der)?.as_bytes()).into(),
        "subjectAltName" | "issuerAltName" | "certificateIssuer" => names(&Vec::from_der(der)?).into(),
        "authorityInfoAccess" => {
            let entry = |access: &AccessDescription| {
                let place = name::general_text(&access.access_location);
                Dict::from_iter([(purpose(&access.access_method), place.split_once(':').map(|it| it.1))])
            };
            Vec::from_der(der)?.iter().map(entry).collect::<Vec<_>>().into()
        }
        "crlDistributionPoints" | "freshestCRL" => {
            let entry = |it: &DistributionPoint| {
                let issuer = names(it.crl_issuer.as_deref().unwrap_or_default());
                point(it.distribution_point.as_ref(), dict! { "crlissuer" => issuer, "reasons" => reasons(it.reasons) })
            };
            Vec::from_der(der)?.iter().map(entry).collect::<Vec<_>>().into()
        }
        "certificatePolicies" => {
            let entry = |policy: &PolicyInformation| {
                let all = policy.policy_qualifiers.iter().flatten().map(qualifier).collect::<der::Result<Vec<_>>>()?;
                Ok(Dict::from_iter([(policy.policy_identifier.to_string(), all)]))
            };
            Vec::from_der(der)?.iter().map(entry).collect::<der::Result<Vec<_>>>()?.into()
        }
        "noCheck" => true.into(),
        "tlsfeature" => {
            let name = |code: &u8| TLS_FEATURES.iter().find(|it| it.1 == *code).map(|it| it.0);
            Vec::from_der(der)?.iter().filter_map(name).collect::<Vec<_>>().into()
        }
        "nsComment" => Value::from_bytes(Any::from_der(der)?.value()),
        "CRLReason" => der.last().and_then(|code| REASON_CODES.get(usize::from(*code))).copied().into(),
        "invalidityDate" => time_text(Time::GeneralTime(GeneralizedTime::from_der(der)?)).into(),
        _ => serial_number(&Int::from_der(der)?).into(),
    };
    Ok(dict! { "value" => value })
}
