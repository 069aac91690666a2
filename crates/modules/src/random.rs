//! Random numbers and text. With a seed, they are the ones that Salt gives.

use natron_api::function;
use natron_data::digest::{self, Algorithm};
use natron_data::limits::MAX_TEXT;
use natron_data::random::{self, Twister};
use natron_data::{List, Result, Value, bail, error};

use crate::hashutil::Bytes;
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "random",
    doc: "Make random numbers and text, or numbers that depend only on a seed.",
    functions: &[GET_STR, HASH, RAND_INT, SAMPLE, SEED, SHUFFLE, STR_ENCODE],
    states: &[],
};

fn generator(seed: &Value) -> Result<Twister> {
    Ok(match seed {
        Value::None => Twister::from_number(&random::bytes(16)?),
        Value::Str(text) => Twister::from_bytes(text.as_bytes()),
        Value::Int(number) => Twister::from_number(&number.unsigned_abs().to_be_bytes()),
        Value::BigInt(number) => Twister::from_number(&number.magnitude().to_bytes_be()),
        other => bail!("a seed must be text or a whole number, not {}", other.describe()),
    })
}

/// A whole number from `start` to `end`, both included.
#[function]
fn rand_int(
    _: &Ctx,
    /// The least that it may be.
    #[default(1)]
    start: i64,
    /// The greatest that it may be.
    #[default(10)]
    end: i64,
    /// With one, the result is always the same.
    seed: Option<Value>,
) -> Result<i64> {
    if end < start {
        bail!("`end` is less than `start`");
    }
    Ok(start.wrapping_add_unsigned(generator(&seed.unwrap_or_default())?.below(end.abs_diff(start).saturating_add(1))))
}

/// A whole number below `range` that is always the same for one seed.
#[function]
fn seed(
    ctx: &Ctx,
    /// How many numbers there are to draw from, starting at 0.
    #[default(10)]
    range: u64,
    /// The seed. The default is the minion's id.
    hash: Option<Value>,
) -> Result<u64> {
    if range == 0 {
        bail!("`range` must be at least 1");
    }
    Ok(generator(&hash.or_else(|| ctx.grains().get("id")).unwrap_or_default())?.below(range))
}

/// Some items of a list.
#[function]
fn sample(
    _: &Ctx,
    /// The list.
    value: List,
    /// How many items to take.
    size: usize,
    /// With one, the result is always the same.
    seed: Option<Bytes>,
) -> Result<Vec<Value>> {
    random::sample(&value.items(), size, seed.map(|seed| seed.0))
}

/// A list in another order.
#[function]
fn shuffle(
    ctx: &Ctx,
    /// The list.
    value: List,
    /// With one, the result is always the same.
    seed: Option<Bytes>,
) -> Result<Vec<Value>> {
    sample(ctx, value.clone(), value.len(), seed)
}

/// The digest of some text, in hexadecimal.
#[function]
#[pure]
fn hash(
    _: &Ctx,
    /// The text.
    value: Bytes,
    /// The algorithm, such as `md5`, `sha256` or `sha512`.
    #[default("sha512")]
    algorithm: String,
) -> Result<String> {
    Ok(algorithm.parse::<Algorithm>()?.hex(&value.0))
}

/// Some text as base64.
#[function]
#[pure]
fn str_encode(
    _: &Ctx,
    /// The text.
    value: Bytes,
    /// Only `base64`.
    #[default("base64")]
    encoder: String,
) -> Result<String> {
    if encoder == "base64" { Ok(digest::base64(&value.0)) } else { bail!("the only encoder is base64") }
}

/// Text that is fit for a password.
#[function]
#[expect(clippy::too_many_arguments)]
fn get_str(
    _: &Ctx,
    /// How many characters it has.
    #[default(20)]
    length: usize,
    /// The characters to draw from, in place of the classes.
    chars: Option<String>,
    /// Draw from the small letters.
    #[default(true)]
    lowercase: bool,
    /// Draw from the capital letters.
    #[default(true)]
    uppercase: bool,
    /// Draw from the digits.
    #[default(true)]
    digits: bool,
    /// Draw from the punctuation marks.
    #[default(true)]
    punctuation: bool,
    /// Draw from spaces, tabs and line breaks.
    #[default(false)]
    whitespace: bool,
    /// All the classes.
    #[default(false)]
    printable: bool,
) -> Result<String> {
    let in_class = |c: &char| match c {
        'a'..='z' => lowercase,
        'A'..='Z' => uppercase,
        '0'..='9' => digits,
        _ if c.is_whitespace() => whitespace,
        _ => punctuation,
    };
    let alphabet: Vec<char> = match chars.filter(|chars| !chars.is_empty() && !printable) {
        Some(chars) => chars.chars().collect(),
        None => (' '..='~').chain('\t'..='\r').filter(|c| printable || in_class(c)).collect(),
    };
    let size = length.checked_mul(8).filter(|size| *size <= MAX_TEXT && !alphabet.is_empty());
    let noise =
        random::bytes(size.ok_or_else(|| error!("there are no characters to draw from, or `length` is too great"))?)?;
    let pick = |word: &[u8; 8]| alphabet[(u64::from_ne_bytes(*word) % alphabet.len() as u64) as usize];
    Ok(noise.as_chunks().0.iter().map(pick).collect())
}
