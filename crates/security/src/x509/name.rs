//! Distinguished names, and the alternative names of extensions.

use std::net::IpAddr;

use der::asn1::{Any, Ia5String, OctetString};
use der::{Decode, Encode, Tag, Tagged};
use natron_api::FromValue;
use natron_data::ip::Interface;
use natron_data::{Dict, Result, Value, bail, digest, error};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::ext::pkix::name::{GeneralName, OtherName};
use x509_cert::name::{Name, RdnSequence, RelativeDistinguishedName};

use super::document::{from_hex, oid, valid};

pub(crate) struct Attribute {
    /// Salt's name for it, and then OpenSSL's, if that differs, and the older ones.
    pub names: &'static [&'static str],
    oid: &'static str,
    tag: Tag,
}

const fn attribute(names: &'static [&'static str], oid: &'static str, tag: Tag) -> Attribute {
    Attribute { names, oid, tag }
}

/// In the order that a name has them.
pub(crate) const ATTRIBUTES: &[Attribute] = &[
    attribute(&["C", "C", "countryName"], "2.5.4.6", Tag::PrintableString),
    attribute(&["ST", "ST", "stateOrProvinceName", "SP"], "2.5.4.8", Tag::Utf8String),
    attribute(&["L", "L", "localityName"], "2.5.4.7", Tag::Utf8String),
    attribute(&["STREET", "street"], "2.5.4.9", Tag::Utf8String),
    attribute(&["O", "O", "organizationName"], "2.5.4.10", Tag::Utf8String),
    attribute(&["OU", "OU", "organizationUnitName", "organizationalUnitName"], "2.5.4.11", Tag::Utf8String),
    attribute(&["CN", "CN", "commonName"], "2.5.4.3", Tag::Utf8String),
    attribute(&["MAIL", "emailAddress", "Email"], "1.2.840.113549.1.9.1", Tag::Ia5String),
    attribute(&["SN", "SN", "surname"], "2.5.4.4", Tag::Utf8String),
    attribute(&["GN", "GN", "givenName"], "2.5.4.42", Tag::Utf8String),
    attribute(&["UID", "UID"], "0.9.2342.19200300.100.1.1", Tag::Utf8String),
    attribute(&["SERIALNUMBER", "serialNumber"], "2.5.4.5", Tag::PrintableString),
    attribute(&["DC", "DC"], "0.9.2342.19200300.100.1.25", Tag::Ia5String),
];

/// Those that RFC 4514 writes by name.
const SHORT: [&str; 9] = ["C", "ST", "L", "STREET", "O", "OU", "CN", "UID", "DC"];

fn known(pair: &AttributeTypeAndValue) -> Option<&'static Attribute> {
    let dotted = pair.oid.to_string();
    ATTRIBUTES.iter().find(|attribute| attribute.oid == dotted)
}

fn pair(key: &str, text: &str) -> Result<AttributeTypeAndValue> {
    let found = ATTRIBUTES.iter().find(|attribute| attribute.oid == key || attribute.names.contains(&key));
    let (dotted, tag) = found.map_or((key, Tag::Utf8String), |attribute| (attribute.oid, attribute.tag));
    if dotted == ATTRIBUTES[0].oid && text.len() != 2 {
        return Err(error!("Country name must be a 2 character country code").blaming("C"));
    }
    if tag != Tag::Utf8String && !text.is_ascii() {
        return Err(error!("{key} must be in ASCII").blaming(key));
    }
    let oid = oid(dotted).map_err(|_| error!("a name has no attribute `{key}`"))?;
    Ok(AttributeTypeAndValue { oid, value: valid(Any::new(tag, text.as_bytes()))? })
}

fn text_of(value: &Any) -> String {
    let bytes = value.value();
    match value.tag() {
        Tag::BmpString => {
            String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect::<Vec<_>>())
        }
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// Splits at each `separator` that has no backslash before it.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut is_escaped = false;
    let splits = |symbol| {
        let splits = symbol == separator && !is_escaped;
        is_escaped = symbol == '\\' && !is_escaped;
        splits
    };
    text.split(splits).collect()
}

fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        let coded = after.get(..2).and_then(|digits| from_hex(str::from_utf8(digits).ok()?)?.pop());
        let (byte, length) = match (first, coded, after.first()) {
            (b'\\', Some(byte), _) => (byte, 3),
            (b'\\', None, Some(next)) => (*next, 2),
            _ => (*first, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&plain).into_owned()
}

pub(crate) fn parse_part(text: &str) -> Result<RelativeDistinguishedName> {
    let pairs = split(text, '+').into_iter().map(|text| match text.split_once('=') {
        Some((key, value)) => pair(key.trim(), &unescape(value)),
        None => bail!("expected a name such as CN=example.com,O=Example"),
    });
    valid(pairs.collect::<Result<Vec<_>>>()?.try_into())
}

/// RFC 4514's text, a list of its parts from the top down, or a dictionary of attributes.
pub(crate) fn parse(given: &Value) -> Result<Name> {
    let parts: Vec<Result<RelativeDistinguishedName>> = match given {
        Value::Dict(given) => {
            let part = |attribute: &Attribute| {
                let (key, entry) = attribute.names.iter().find_map(|key| Some((key, given.entry(*key)?)))?;
                let text = Option::<String>::from_value(&entry.value.as_written(entry.span)).transpose()?;
                Some(text.and_then(|text| valid(vec![pair(key, &text)?].try_into())))
            };
            ATTRIBUTES.iter().filter_map(part).collect()
        }
        Value::Str(text) => split(text, ',').into_iter().rev().map(parse_part).collect(),
        _ => Vec::<String>::from_value(given)?.iter().map(|part| parse_part(part)).collect(),
    };
    let mut sequence = RdnSequence::default();
    for part in parts {
        sequence.push(part?);
    }
    Ok(Name::hazmat_from_rdn_sequence(sequence))
}

pub(crate) fn part_text(part: &RelativeDistinguishedName) -> String {
    let text = |pair: &AttributeTypeAndValue| {
        let key = known(pair).map(|attribute| attribute.names[0]).filter(|key| SHORT.contains(key));
        let (mut text, value) = (key.map_or_else(|| pair.oid.to_string(), str::to_owned) + "=", text_of(&pair.value));
        for (index, symbol) in value.char_indices() {
            let is_edge = (index == 0 && "# ".contains(symbol)) || (index + 1 == value.len() && symbol == ' ');
            text.extend((is_edge || "\\\"+,;<>".contains(symbol)).then_some('\\').into_iter().chain([symbol]));
        }
        text
    };
    part.iter().map(text).collect::<Vec<_>>().join("+")
}

/// RFC 4514's text. Two names are the same if this is, whichever string types they have.
pub(crate) fn text(name: &Name) -> String {
    let mut parts: Vec<_> = name.iter_rdn().map(part_text).collect();
    parts.reverse();
    parts.join(",")
}

/// The first value of each attribute, under Salt's names.
pub(crate) fn attributes(name: &Name) -> Dict {
    let first = |attribute: &Attribute| {
        let found = name.iter().find(|pair| pair.oid.to_string() == attribute.oid)?;
        Some((attribute.names[0], text_of(&found.value)))
    };
    ATTRIBUTES.iter().filter_map(first).collect()
}

/// Each attribute in order, under OpenSSL's names.
pub(crate) fn components(name: &Name) -> Vec<(String, String)> {
    let key = |pair| known(pair).map_or_else(|| pair.oid.to_string(), |attribute| attribute.names[1].to_owned());
    name.iter().map(|pair| (key(pair), text_of(&pair.value))).collect()
}

/// `given` is `KIND:value`, or a dictionary of one such. In a constraint, an address is a network.
pub(crate) fn parse_general(given: &Value, is_constraint: bool) -> Result<GeneralName> {
    let (kind, value) = match given.as_dict().map(Dict::items).as_deref() {
        Some([(kind, value)]) => (kind.to_string(), value.clone()),
        _ => match given.as_str().and_then(|text| text.split_once(':')) {
            Some((kind, value)) => (kind.to_owned(), value.trim().into()),
            None => bail!("expected a name with its kind, such as DNS:example.com or IP:192.0.2.1"),
        },
    };
    let text = value.to_str();
    let ascii = || match Ia5String::new(&*text) {
        Ok(ascii) if !text.is_empty() && !text.contains(char::is_whitespace) => Ok(ascii),
        _ => Err(error!("`{text}` is not a valid name").hint("write an international name in its xn-- form")),
    };
    let octets = |address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    Ok(match &*kind.trim().to_lowercase() {
        "dns" => GeneralName::DnsName(ascii()?),
        "email" => GeneralName::Rfc822Name(ascii()?),
        "uri" => GeneralName::UniformResourceIdentifier(ascii()?),
        "rid" => GeneralName::RegisteredId(oid(&text)?),
        "dirname" => GeneralName::DirectoryName(parse(&value)?),
        "othername" => GeneralName::OtherName(parse_other(&value)?),
        "ip" | "ip address" => {
            let bytes = match is_constraint {
                true => Interface::parse(&text).map(|it| [octets(it.network().address), octets(it.netmask())].concat()),
                false => text.parse().ok().map(octets),
            };
            let bytes = bytes.ok_or_else(|| error!("`{text}` does not seem to be an IPv4/IPv6 address"))?;
            GeneralName::IpAddress(valid(OctetString::new(bytes))?)
        }
        _ => bail!("GeneralName type {kind} is invalid"),
    })
}

fn parse_other(given: &Value) -> Result<OtherName> {
    let utf8 = |text: &str| Any::new(Tag::Utf8String, text.as_bytes()).ok();
    let parsed = || match given.as_dict() {
        Some(fields) => {
            let value = match fields.get_str("der") {
                Some(der) => {
                    let base64 = || digest::from_base64(der.strip_prefix("b64:")?.as_bytes()).ok();
                    Any::from_der(&der.strip_prefix("hex:").and_then(from_hex).or_else(base64)?).ok()
                }
                None => utf8(&fields.get_str("value")?),
            };
            Some(OtherName { type_id: oid(&fields.get_str("oid")?).ok()?, value: value? })
        }
        None => {
            let (dotted, rest) = given.as_str()?.split_once(';')?;
            let (kind, text) = rest.split_once(':').filter(|(kind, _)| kind.to_uppercase().starts_with("UTF8"))?;
            Some(OtherName { type_id: oid(dotted).ok()?, value: utf8(text).filter(|_| !kind.is_empty())? })
        }
    };
    parsed().ok_or_else(|| error!("expected an otherName such as 1.2.3.4;UTF8:value, or `oid` with `value` or `der`"))
}

pub(crate) fn general_text(name: &GeneralName) -> String {
    let address = |bytes: &[u8]| match bytes.len() {
        4 => bytes.iter().map(u8::to_string).collect::<Vec<_>>().join("."),
        _ => bytes.chunks(2).map(digest::hex).collect::<Vec<_>>().join(":"),
    };
    match name {
        GeneralName::DnsName(name) => format!("DNS:{name}"),
        GeneralName::Rfc822Name(name) => format!("email:{name}"),
        GeneralName::UniformResourceIdentifier(name) => format!("URI:{name}"),
        GeneralName::RegisteredId(id) => format!("RID:{id}"),
        GeneralName::DirectoryName(name) => format!("dirName:{}", text(name)),
        GeneralName::IpAddress(bytes) if matches!(bytes.as_bytes().len(), 8 | 32) => {
            let (network, mask) = bytes.as_bytes().split_at(bytes.as_bytes().len() / 2);
            format!("IP:{}/{}", address(network), mask.iter().map(|byte| byte.count_ones()).sum::<u32>())
        }
        GeneralName::IpAddress(bytes) => format!("IP:{}", address(bytes.as_bytes())),
        GeneralName::OtherName(OtherName { type_id, value }) => match value.tag() {
            Tag::Utf8String => format!("otherName:{type_id};UTF8:{}", text_of(value)),
            _ => format!("otherName:{type_id};<hex:{}>", digest::hex(&value.to_der().unwrap_or_default())),
        },
        GeneralName::EdiPartyName(_) => "EdiPartyName".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use natron_data::dict;

    use super::{attributes, parse, text};

    #[test]
    fn a_name_is_read_back_from_its_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut word = || -> String {
                (0..random.usize(1..6))
                    .filter_map(|_| random.choice("aF1 ,+\\#=\"é".chars().collect::<Vec<_>>()))
                    .collect()
            };
            let given = dict! { "O" => word(), "CN" => word() };
            let written = text(&parse(&given.clone().into()).unwrap());
            assert_eq!(attributes(&parse(&written.into()).unwrap()), given);
            _ = parse(&word().into());
        }
    }
}
