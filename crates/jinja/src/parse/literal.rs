//! Numbers and quoted strings. Each function returns the value and how many bytes it read.

use natron_data::{Result, Value, bail, error};

use crate::python::parse_int;

/// The end of the digits that start at `at`, which single underscores may separate.
fn digits(bytes: &[u8], mut at: usize, radix: u32) -> usize {
    let is_digit = |at: usize| bytes.get(at).is_some_and(|byte| char::from(*byte).is_digit(radix));
    while is_digit(at) || (bytes.get(at) == Some(&b'_') && is_digit(at + 1)) {
        at += 1;
    }
    at
}

/// After a dot, as in `pair.0.1`, a number is never a float.
pub(super) fn number(text: &str, after_dot: bool) -> Result<(Value, usize)> {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
    let radix = match bytes {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let whole = if radix != 10 && digits(bytes, 2, radix) > 2 { digits(bytes, 2, radix) } else { digits(bytes, 0, 10) };
    let mut end = whole;
    if radix == 10 && !after_dot {
        if bytes.get(end) == Some(&b'.') && is_digit(end + 1) {
            end = digits(bytes, end + 1, 10);
        }
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if matches!(bytes.get(end), Some(b'e' | b'E')) && is_digit(exponent) {
            end = digits(bytes, exponent, 10);
        }
    }
    let value = if end > whole {
        text[..end].replace('_', "").parse().ok().map(Value::Float)
    } else {
        parse_int(&text[..end], 0)
    };
    let value = value.ok_or_else(|| {
        error!("a number cannot start with 0, or be this long").hint("quote a file mode, as in '0644'")
    })?;
    Ok((value, end))
}

pub(super) fn string(text: &str, newline: &str) -> Result<(Value, usize)> {
    let bytes = text.as_bytes();
    let mut end = 1;
    while bytes.get(end) != bytes.first() {
        match bytes.get(end) {
            None => bail!("this string is never closed"),
            Some(b'\\') => end += 2,
            Some(_) => end += 1,
        }
    }
    let inside = &text[1..end];
    let value = if inside.contains(['\\', '\n']) { unescape(inside, newline)?.into() } else { inside.into() };
    Ok((value, end + 1))
}

fn unescape(text: &str, newline: &str) -> Result<String> {
    let mut out = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\n' => out.push_str(newline),
            '\\' => escape(&mut chars, &mut out)?,
            _ => out.push(c),
        }
    }
    Ok(out)
}

fn escape(chars: &mut std::str::Chars, out: &mut String) -> Result<()> {
    let from_letter = chars.as_str();
    let Some(letter) = chars.next() else { return Ok(()) };
    let (digits, radix) = match letter {
        '0'..='7' => {
            let length = from_letter.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            (Some(0..length), 8)
        }
        'x' => (Some(1..3), 16),
        'u' => (Some(1..5), 16),
        'U' => (Some(1..9), 16),
        'N' => return Err(error!(r"the escape `\N` is not supported").hint(r"use `\u` and the character's number")),
        _ => (None, 0),
    };
    if let Some(digits) = digits {
        let code = from_letter.get(digits.clone()).filter(|code| code.chars().all(|c| c.is_digit(radix)));
        let decoded = code.and_then(|code| char::from_u32(u32::from_str_radix(code, radix).ok()?));
        out.push(decoded.ok_or_else(|| {
            error!(r"the escape `\{letter}` is not followed by a character's number").hint(r"write a backslash as `\\`")
        })?);
        *chars = from_letter[digits.end..].chars();
        return Ok(());
    }
    match letter {
        '\n' => {}
        '\\' | '\'' | '"' => out.push(letter),
        'a' => out.push('\x07'),
        'b' => out.push('\x08'),
        'f' => out.push('\x0c'),
        'n' => out.push('\n'),
        'r' => out.push('\r'),
        't' => out.push('\t'),
        'v' => out.push('\x0b'),
        _ => out.extend(['\\', letter]),
    }
    Ok(())
}
