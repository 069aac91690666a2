//! Integers of any size, and floats.

use std::cmp::Ordering;

use natron_data::{Result, Value, bail, error};
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};

use super::table::Table;
use super::{Operator, is_space};
use crate::defined;
use crate::limits::check_bits;

/// Python refuses to read a longer decimal number.
const MAX_DIGITS: usize = 4300;

pub(super) enum Number {
    Int(BigInt),
    Float(f64),
}

impl Number {
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Float(number) => Some(Self::Float(*number)),
            Value::BigInt(number) => Some(Self::Int((**number).clone())),
            _ => value.as_int().map(|number| Self::Int(number.into())),
        }
    }

    fn required(value: &Value) -> Result<Self> {
        defined(value)?;
        Self::of(value).ok_or_else(|| error!("expected a number, found {}", value.describe()))
    }

    pub fn float(&self) -> Result<f64> {
        match self {
            Self::Float(number) => Ok(*number),
            Self::Int(number) => number
                .to_f64()
                .filter(|float| float.is_finite())
                .ok_or_else(|| error!("the number is too large for a float")),
        }
    }

    /// Drops any fraction.
    pub fn whole(self) -> Result<BigInt> {
        match self {
            Self::Int(number) => Ok(number),
            Self::Float(number) => {
                BigInt::from_f64(number).ok_or_else(|| error!("infinity and NaN are not whole numbers"))
            }
        }
    }
}

pub(super) fn compare_numbers(left: &Number, right: &Number) -> Option<Ordering> {
    match (left, right) {
        (Number::Int(a), Number::Int(b)) => Some(a.cmp(b)),
        (Number::Float(a), Number::Float(b)) => a.partial_cmp(b),
        (Number::Float(_), Number::Int(_)) => compare_numbers(right, left).map(Ordering::reverse),
        (Number::Int(a), Number::Float(b)) => match BigInt::from_f64(*b) {
            Some(whole) => Some(a.cmp(&whole).then(0.0.partial_cmp(&b.fract())?)),
            None => 0.0.partial_cmp(b),
        },
    }
}

/// Arithmetic on machine integers, if the result is one too.
pub(super) fn small_arithmetic(operator: Operator, a: i64, b: i64) -> Option<i64> {
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::FloorDivide if b > 0 => a.checked_div_euclid(b),
        Operator::Remainder if b > 0 => a.checked_rem_euclid(b),
        Operator::Power => a.checked_pow(b.try_into().ok()?),
        _ => None,
    }
}

pub(super) fn arithmetic(operator: Operator, left: &Number, right: &Number) -> Result<Value> {
    let divides = matches!(operator, Operator::Divide | Operator::FloorDivide | Operator::Remainder);
    if divides && right.float().is_ok_and(|divisor| divisor == 0.0) {
        bail!("division by zero");
    }
    let (Number::Int(a), Number::Int(b)) = (left, right) else {
        return float_arithmetic(operator, left.float()?, right.float()?).map(Value::Float);
    };
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::FloorDivide => a.div_floor(b),
        Operator::Remainder => a.mod_floor(b),
        Operator::Power if !b.is_negative() => power(a, b)?,
        Operator::Divide if a.bits().max(b.bits()) > 53 => return divide(a, b).map(Value::Float),
        Operator::Power | Operator::Divide => {
            return float_arithmetic(operator, left.float()?, right.float()?).map(Value::Float);
        }
    };
    check_bits(result.bits()).map(|()| result.into())
}

/// Divides integers that floats cannot hold exactly, rounding only once.
fn divide(a: &BigInt, b: &BigInt) -> Result<f64> {
    let shift = 66 - (a.bits() as i64 - b.bits() as i64);
    let (quotient, remainder) = (a.magnitude() << shift.max(0)).div_rem(&(b.magnitude() << (-shift).max(0)));
    let sticky = quotient.to_u128().unwrap_or_default() | u128::from(!remainder.is_zero());
    let half = (-shift / 2).clamp(-1000, 1000) as i32;
    let size = sticky as f64 * 2f64.powi(half) * 2f64.powi((-shift).clamp(-2000, 2000) as i32 - half);
    if size.is_infinite() {
        bail!("the result is too large for a float");
    }
    Ok(if a.is_negative() == b.is_negative() { size } else { -size })
}

fn power(base: &BigInt, exponent: &BigInt) -> Result<BigInt> {
    // For 0, 1 and -1, it only matters whether the exponent is odd.
    let exponent = exponent.to_u32().unwrap_or(u32::MAX - u32::from(exponent.is_even()));
    check_bits(base.bits().saturating_sub(1) * u64::from(exponent))?;
    Ok(base.pow(exponent))
}

fn float_arithmetic(operator: Operator, a: f64, b: f64) -> Result<f64> {
    let remainder = || match a % b {
        0.0 => 0f64.copysign(b),
        remainder if (remainder < 0.0) != (b < 0.0) => remainder + b,
        remainder => remainder,
    };
    Ok(match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        Operator::Remainder => remainder(),
        Operator::FloorDivide => {
            let truncated = a % b;
            let quotient = (a - truncated) / b - f64::from(truncated != 0.0 && (truncated < 0.0) != (b < 0.0));
            if quotient == 0.0 { 0f64.copysign(a / b) } else { quotient.round() }
        }
        Operator::Power => match a.powf(b) {
            result if !result.is_finite() && a.is_finite() && b.is_finite() => {
                bail!("the power has no real, finite value")
            }
            result => result,
        },
    })
}

pub(crate) fn negative(value: &Value) -> Result<Value> {
    if let Some(negated) = value.as_int().and_then(i64::checked_neg) {
        return Ok(negated.into());
    }
    Ok(match Number::required(value)? {
        Number::Int(number) => (-number).into(),
        Number::Float(number) => (-number).into(),
    })
}

pub(crate) fn positive(value: &Value) -> Result<Value> {
    Number::required(value).map(|_| value.as_int().map_or_else(|| value.clone(), Value::Int))
}

/// Python's `round`, which takes a tie to the even neighbour.
pub(crate) fn round(value: &Value, digits: i64) -> Result<Value> {
    let to_tens = |whole: BigInt, has_fraction: bool| {
        let unit = BigInt::from(10).pow(digits.unsigned_abs().min(20_000) as u32);
        let (quotient, remainder) = whole.abs().div_rem(&unit);
        let tie = if has_fraction || quotient.is_odd() { Ordering::Greater } else { Ordering::Less };
        let up = (remainder * 2u8).cmp(&unit).then(tie).is_gt();
        (quotient + u8::from(up)) * unit * whole.signum()
    };
    Ok(match Number::required(value)? {
        Number::Int(number) if digits >= 0 => number.into(),
        Number::Int(number) => to_tens(number, false).into(),
        Number::Float(number) if !number.is_finite() || digits > 400 => number.into(),
        Number::Float(number) if digits >= 0 => {
            format!("{number:.0$}", digits as usize).parse().unwrap_or(number).into()
        }
        Number::Float(number) => {
            Number::Int(to_tens(Number::Float(number).whole()?, number.fract() != 0.0)).float()?.copysign(number).into()
        }
    })
}

/// Removes underscores that stand between digits. Any other is a mistake.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let between = |(at, _): (usize, &str)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit);
    text.match_indices('_').all(between).then(|| text.replace('_', ""))
}

/// Python's `int(text, base)`. Base 0 reads a literal, with its prefix.
pub fn parse_int(text: &str, base: u32) -> Option<Value> {
    let text = text.trim_matches(is_space);
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let prefixed = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => Some(16),
        [b'0', b'o' | b'O', ..] => Some(8),
        [b'0', b'b' | b'B', ..] => Some(2),
        _ => None,
    };
    let (digits, radix) = match prefixed.filter(|radix| base == 0 || base == *radix) {
        Some(radix) => (unsigned[2..].strip_prefix('_').unwrap_or(&unsigned[2..]), radix),
        None if base == 0 && unsigned.starts_with('0') && unsigned.contains(|c| c != '0' && c != '_') => return None,
        None => (unsigned, if base == 0 { 10 } else { base }),
    };
    let digits = without_underscores(digits, Some(radix).filter(|radix| (2..=36).contains(radix))?)?;
    if digits.len() > MAX_DIGITS || !digits.chars().all(|c| c.is_digit(radix)) {
        return None;
    }
    let size = match i64::from_str_radix(&digits, radix) {
        Ok(small) => small.into(),
        Err(_) => BigInt::parse_bytes(digits.as_bytes(), radix)?.into(),
    };
    if text.starts_with('-') { negative(&size).ok() } else { Some(size) }
}

/// Python's `float(text)`.
pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim_matches(is_space), 10)?.parse().ok()
}

fn numeral(value: &Value) -> Option<&str> {
    if let Value::Bytes(bytes) = value { std::str::from_utf8(bytes).ok() } else { value.as_str() }
}

/// Python's `int(value)`.
pub fn to_int(value: &Value) -> Result<Value> {
    match (value, numeral(value)) {
        (Value::Int(_), _) => Ok(value.clone()),
        (_, Some(text)) => parse_int(text, 10).ok_or_else(|| error!("the text is not a whole number")),
        _ => Number::required(value)?.whole().map(Value::from),
    }
}

/// Python's `float(value)`.
pub fn to_float(value: &Value) -> Result<f64> {
    match numeral(value) {
        Some(text) => parse_float(text).ok_or_else(|| error!("the text is not a number")),
        None => Number::required(value)?.float(),
    }
}

pub(super) const INT_METHODS: Table<Value> = &[
    ("bit_length", |_, value, args| args.none().and(Number::required(value)?.whole()).map(|whole| whole.bits().into())),
    ("bit_count", |_, value, args| {
        args.none().and(Number::required(value)?.whole()).map(|whole| whole.magnitude().count_ones().into())
    }),
    ("conjugate", |_, value, args| args.none().and(positive(value))),
    ("as_integer_ratio", |_, value, args| {
        args.none().and(positive(value)).map(|whole| Value::tuple([whole, 1.into()]))
    }),
    ("to_bytes", |_, value, mut args| {
        let signed = args.take("signed").flag()?;
        let [length, byteorder] = args.bind(["length", "byteorder"])?;
        let (whole, length) = (Number::required(value)?.whole()?, length.size_or(1)?);
        let mut bytes = if signed { whole.to_signed_bytes_le() } else { whole.magnitude().to_bytes_le() };
        if (bytes.len() > length && !whole.is_zero()) || (whole.is_negative() && !signed) {
            bail!("the number does not fit");
        }
        crate::limits::check_text(length)?;
        bytes.resize(length, if whole.is_negative() { 0xff } else { 0 });
        match &*byteorder.text_or("big")? {
            "big" => bytes.reverse(),
            "little" => {}
            _ => bail!("'byteorder' must be 'big' or 'little'"),
        }
        Ok(Value::Bytes(bytes.into()))
    }),
];

pub(super) const FLOAT_METHODS: Table<f64> = &[
    ("is_integer", |_, number, args| args.none().map(|()| (number.fract() == 0.0).into())),
    ("conjugate", |_, number, args| args.none().map(|()| (*number).into())),
    ("as_integer_ratio", |_, number, args| {
        args.none()?;
        let (mut numerator, mut denominator) = (*number, BigInt::from(1));
        while numerator.is_finite() && numerator.fract() != 0.0 {
            numerator *= 2.0;
            denominator *= 2;
        }
        Ok(Value::tuple([Number::Float(numerator).whole()?.into(), denominator.into()]))
    }),
];
