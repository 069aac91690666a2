//! Digests, signatures and base64.

use std::path::PathBuf;

use natron_api::{FromValue, function};
use natron_data::digest::{self, Algorithm};
use natron_data::{Result, Value, error};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "hashutil",
    doc: "Compute digests and signatures, and convert to and from base64.",
    functions: &[
        BASE64_B64DECODE,
        BASE64_B64ENCODE,
        BASE64_DECODEFILE,
        BASE64_B64DECODE.named("base64_decodestring"),
        BASE64_ENCODEFILE,
        BASE64_ENCODESTRING,
        DIGEST,
        DIGEST_FILE,
        GITHUB_SIGNATURE,
        HMAC_COMPUTE,
        HMAC_SIGNATURE,
        MD5_DIGEST,
        SHA256_DIGEST,
        SHA512_DIGEST,
    ],
    states: &[],
};

/// Text as UTF-8, or binary data.
pub(crate) struct Bytes(pub Vec<u8>);

impl FromValue for Bytes {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Bytes(bytes) => Ok(Self(bytes.to_vec())),
            _ => String::from_value(value).map(|text| Self(text.into_bytes())),
        }
    }
}

/// The digest of some text, in hexadecimal.
#[function]
#[pure]
fn digest(
    _: &Ctx,
    /// The text.
    instr: Bytes,
    /// The algorithm, such as `md5`, `sha256` or `sha512`.
    #[default("md5")]
    checksum: String,
) -> Result<String> {
    Ok(checksum.parse::<Algorithm>()?.hex(&instr.0))
}

/// The digest of a file, in hexadecimal.
#[function]
fn digest_file(
    ctx: &Ctx,
    /// The file's path.
    infile: PathBuf,
    /// The algorithm, such as `md5`, `sha256` or `sha512`.
    #[default("md5")]
    checksum: String,
) -> Result<String> {
    crate::source::hash_file(ctx.host(), checksum.parse()?, &infile)
}

/// The MD5 digest of some text.
#[function]
#[pure]
fn md5_digest(
    _: &Ctx,
    /// The text.
    instr: Bytes,
) -> Result<String> {
    Ok(Algorithm::Md5.hex(&instr.0))
}

/// The SHA-256 digest of some text.
#[function]
#[pure]
fn sha256_digest(
    _: &Ctx,
    /// The text.
    instr: Bytes,
) -> Result<String> {
    Ok(Algorithm::Sha256.hex(&instr.0))
}

/// The SHA-512 digest of some text.
#[function]
#[pure]
fn sha512_digest(
    _: &Ctx,
    /// The text.
    instr: Bytes,
) -> Result<String> {
    Ok(Algorithm::Sha512.hex(&instr.0))
}

/// Some text as base64, on one line.
#[function]
#[pure]
fn base64_b64encode(
    _: &Ctx,
    /// The text.
    instr: Bytes,
) -> Result<String> {
    Ok(digest::base64(&instr.0))
}

/// Some text as base64, in lines.
#[function]
#[pure]
fn base64_encodestring(
    _: &Ctx,
    /// The text.
    instr: Bytes,
) -> Result<String> {
    Ok(digest::base64_lines(&instr.0))
}

/// A file as base64, in lines.
#[function]
fn base64_encodefile(
    ctx: &Ctx,
    /// The file's path.
    fname: PathBuf,
) -> Result<String> {
    Ok(digest::base64_lines(&ctx.host().read(fname)?))
}

/// The text or binary data that some base64 stands for.
#[function]
#[pure]
fn base64_b64decode(
    _: &Ctx,
    /// The base64.
    instr: Bytes,
) -> Result<Value> {
    Ok(Value::from_bytes(&digest::from_base64(&instr.0)?))
}

/// Writes what some base64 stands for to a file.
#[function]
fn base64_decodefile(
    ctx: &Ctx,
    /// The base64.
    instr: Bytes,
    /// The file to write.
    outfile: PathBuf,
) -> Result<bool> {
    ctx.host().write(outfile, &digest::from_base64(&instr.0)?).map(|()| true)
}

/// The HMAC-SHA256 of some text, in hexadecimal.
#[function]
#[pure]
fn hmac_compute(
    _: &Ctx,
    /// The text.
    string: Bytes,
    /// The key.
    shared_secret: Bytes,
) -> Result<String> {
    Ok(digest::hex(&Algorithm::Sha256.hmac(&shared_secret.0, &string.0)))
}

/// Whether an HMAC-SHA256, in base64, is that of some text.
#[function]
#[pure]
fn hmac_signature(
    _: &Ctx,
    /// The text.
    string: Bytes,
    /// The key.
    shared_secret: Bytes,
    /// The signature to check.
    challenge_hmac: Bytes,
) -> Result<bool> {
    Ok(digest::same(digest::base64(&Algorithm::Sha256.hmac(&shared_secret.0, &string.0)).as_bytes(), &challenge_hmac.0))
}

/// Whether a webhook's signature, such as `sha256=...`, is that of some text.
#[function]
#[pure]
fn github_signature(
    _: &Ctx,
    /// The text.
    string: Bytes,
    /// The key.
    shared_secret: Bytes,
    /// The signature to check.
    challenge_hmac: String,
) -> Result<bool> {
    let (algorithm, challenge) = challenge_hmac.split_once('=').ok_or_else(|| error!("the signature has no `=`"))?;
    let signature = digest::hex(&algorithm.parse::<Algorithm>()?.hmac(&shared_secret.0, &string.0));
    Ok(digest::same(signature.as_bytes(), challenge.as_bytes()))
}
