//! Digests, encodings and random text.

use natron_data::digest::{self, Algorithm};
use natron_data::{Result, Value, random};
use natron_jinja::limits::check_text;
use natron_jinja::{Args, Vm};

use super::{Table, bytes, input};

/// The namespace of the `uuid` filter, which is Salt's.
const UUID_NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub(super) const FILTERS: Table = &[
    ("md5", |_, value, args| hash(Algorithm::Md5, value, args)),
    ("sha1", |_, value, args| hash(Algorithm::Sha1, value, args)),
    ("sha256", |_, value, args| hash(Algorithm::Sha256, value, args)),
    ("sha512", |_, value, args| hash(Algorithm::Sha512, value, args)),
    ("base64_encode", |_, value, args| Ok(digest::base64(&only_bytes(value, args)?).into())),
    ("base64_decode", |_, value, args| Ok(Value::from_bytes(&digest::from_base64(&only_bytes(value, args)?)?))),
    ("hmac", |_, value, args| {
        let [secret, challenge] = args.bind(["shared_secret", "challenge_hmac"])?;
        let signature = digest::base64(&Algorithm::Sha256.hmac(&bytes(secret)?, &bytes(input(value))?));
        Ok(digest::same(signature.as_bytes(), &bytes(challenge)?).into())
    }),
    ("hmac_compute", |_, value, args| {
        let [secret] = args.bind(["shared_secret"])?;
        Ok(digest::hex(&Algorithm::Sha256.hmac(&bytes(secret)?, &bytes(input(value))?)).into())
    }),
    ("uuid", |_, value, args| {
        let mut id = Algorithm::Sha1.digest(&[&UUID_NAMESPACE.to_be_bytes()[..], &only_bytes(value, args)?].concat());
        // Version 5, of the usual variant.
        (id[6], id[8]) = (id[6] & 0x0f | 0x50, id[8] & 0x3f | 0x80);
        Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| digest::hex(&id[part])).join("-").into())
    }),
    ("random_hash", random_hash),
    ("rand_str", random_hash),
    ("random_str", |_, value, args| {
        let size = args.none().and(input(value).size())?;
        Ok(digest::base64(&check_text(size).and_then(|()| random::bytes(size))?)[..size].into())
    }),
];

fn only_bytes(value: Value, args: Args) -> Result<Vec<u8>> {
    args.none().and(bytes(input(value)))
}

fn hash(algorithm: Algorithm, value: Value, args: Args) -> Result<Value> {
    only_bytes(value, args).map(|bytes| algorithm.hex(&bytes).into())
}

/// The digest of a random number from 0 to the value.
fn random_hash(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [algorithm] = args.bind(["hash_type"])?;
    let algorithm: Algorithm =
        algorithm.optional_text()?.as_deref().filter(|name| !name.is_empty()).unwrap_or("md5").parse()?;
    let random = random::bytes(16)?.into_iter().fold(0, |number, byte| number << 8 | u128::from(byte));
    Ok(algorithm.hex((random % (input(value).size()? as u128 + 1)).to_string().as_bytes()).into())
}
