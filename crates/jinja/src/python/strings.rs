//! The methods of text and bytes.

use natron_data::{Dict, List, Result, Str, Value, bail, error};

use super::table::{Table, find};
use super::text::{Align, capitalize, character, is_space, join, pad, replace, split_lines, strip, stripped};
use super::{collect, format};
use crate::limits::{check_items, check_text};
use crate::{Arg, Args, Vm};

pub(super) const TEXT_METHODS: Table<Str> = &[
    ("split", |_, text, args| split(text, args, false)),
    ("format", |vm, text, args| format::format(vm, text, &args.positional, &args.named_dict()).map(Value::from)),
    ("strip", |_, text, args| Ok(strip(text, chars(args)?.as_deref()).into())),
    ("lstrip", |_, text, args| Ok(text.trim_start_matches(stripped(chars(args)?.as_deref())).into())),
    ("rstrip", |_, text, args| Ok(text.trim_end_matches(stripped(chars(args)?.as_deref())).into())),
    ("startswith", |_, text, args| has_affix(text, args, |text, affix| text.starts_with(affix))),
    ("endswith", |_, text, args| has_affix(text, args, |text, affix| text.ends_with(affix))),
    ("join", |_, separator, args| {
        let parts = collect(&args.one("iterable")?)?.into_iter().map(|part| Arg::new("each item", part).text());
        join(separator, &parts.collect::<Result<Vec<_>>>()?).map(Value::from)
    }),
    ("replace", |_, text, args| {
        let [old, new, count] = args.bind(["old", "new", "count"])?;
        replace(text, &old.text()?, &new.text()?, count.int_or(-1)?).map(Value::from)
    }),
    ("lower", |_, text, args| args.none().map(|()| text.to_lowercase().into())),
    ("upper", |_, text, args| args.none().map(|()| text.to_uppercase().into())),
    ("rsplit", |_, text, args| split(text, args, true)),
    ("partition", |_, text, args| partition(text, args, false)),
    ("rpartition", |_, text, args| partition(text, args, true)),
    ("splitlines", |_, text, args| {
        let [keep] = args.bind(["keepends"])?;
        let keep = keep.flag()?;
        list_of(split_lines(text).map(|(line, end)| [line, if keep { end } else { "" }].concat()))
    }),
    ("find", |_, text, args| Ok(search(text, args, false)?.map_or(Value::Int(-1), Value::from))),
    ("rfind", |_, text, args| Ok(search(text, args, true)?.map_or(Value::Int(-1), Value::from))),
    ("index", |_, text, args| search(text, args, false).and_then(found)),
    ("rindex", |_, text, args| search(text, args, true).and_then(found)),
    ("count", |_, text, args| {
        let (part, window) = windowed(text, args)?;
        let part = part.text()?;
        Ok(window.map_or(0, |(_, window)| window.matches(&*part).count()).into())
    }),
    ("capitalize", |_, text, args| args.none().map(|()| capitalize(text).into())),
    ("title", |_, text, args| args.none().map(|()| title(text).into())),
    ("casefold", |_, text, args| {
        args.none().map(|()| text.to_uppercase().chars().flat_map(char::to_lowercase).collect::<String>().into())
    }),
    ("swapcase", |_, text, args| {
        let swap = |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
        args.none().map(|()| text.chars().map(swap).collect::<String>().into())
    }),
    ("ljust", |_, text, args| justify(text, args, Align::Left)),
    ("rjust", |_, text, args| justify(text, args, Align::Right)),
    ("center", |_, text, args| justify(text, args, Align::Center)),
    ("zfill", |_, text, args| {
        let [width] = args.bind(["width"])?;
        let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
        Ok((sign.to_owned() + &pad(digits, width.size()?.saturating_sub(sign.len()), '0', Align::Right)?).into())
    }),
    ("removeprefix", |_, text, args| Ok(text.strip_prefix(&*one_text(args, "prefix")?).unwrap_or(text).into())),
    ("removesuffix", |_, text, args| Ok(text.strip_suffix(&*one_text(args, "suffix")?).unwrap_or(text).into())),
    ("isdigit", |_, text, args| all(text, args, |c| is_decimal(c) || matches!(c, '²' | '³' | '¹' | '①'..='⑨'))),
    ("isdecimal", |_, text, args| all(text, args, is_decimal)),
    ("isnumeric", |_, text, args| all(text, args, |c| c.is_numeric() || "零一二三四五六七八九十百千万".contains(c))),
    ("isalpha", |_, text, args| all(text, args, char::is_alphabetic)),
    ("isalnum", |_, text, args| all(text, args, char::is_alphanumeric)),
    ("isspace", |_, text, args| all(text, args, is_space)),
    ("isascii", |_, text, args| args.none().map(|()| text.is_ascii().into())),
    ("islower", |_, text, args| {
        args.none().map(|()| (text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)).into())
    }),
    ("isupper", |_, text, args| {
        args.none().map(|()| (text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)).into())
    }),
    ("istitle", |_, text, args| args.none().map(|()| (text.contains(is_cased) && title(text) == **text).into())),
    ("isprintable", |_, text, args| args.none().map(|()| text.chars().all(natron_data::is_printable).into())),
    ("isidentifier", |_, text, args| {
        let starts_well = text.starts_with(|c: char| c == '_' || c.is_alphabetic());
        all(text, args, |c| starts_well && (c == '_' || c.is_alphanumeric()))
    }),
    ("expandtabs", |_, text, args| expand_tabs(text, args)),
    ("encode", |_, text, args| encode(text, args)),
    ("format_map", |vm, text, args| {
        format::format(vm, text, &[], &Arg::new("mapping", args.one("mapping")?).dict()?).map(Value::from)
    }),
    ("maketrans", |_, _, args| make_translation(args)),
    ("translate", |_, text, args| translate(text, &Arg::new("table", args.one("table")?).dict()?)),
];

fn one_text(args: Args, name: &'static str) -> Result<Str> {
    Arg::new(name, args.one(name)?).text()
}

fn chars(args: Args) -> Result<Option<Str>> {
    args.bind(["chars"]).and_then(|[chars]| chars.optional_text())
}

fn all(text: &str, args: Args, test: impl Fn(char) -> bool) -> Result<Value> {
    args.none().map(|()| (!text.is_empty() && text.chars().all(test)).into())
}

fn is_decimal(c: char) -> bool {
    matches!(c, '0'..='9' | '٠'..='٩' | '۰'..='۹' | '०'..='९' | '０'..='９')
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase()
}

fn title(text: &str) -> String {
    text.split_inclusive(|c| !is_cased(c)).map(capitalize).collect()
}

fn list_of(parts: impl Iterator<Item = impl Into<Value>>) -> Result<Value> {
    let parts = parts.enumerate().map(|(count, part)| check_items(count).map(|()| part.into()));
    parts.collect::<Result<Vec<_>>>().map(|parts| List::from(parts).into())
}

fn split(text: &str, args: Args, from_right: bool) -> Result<Value> {
    let [separator, limit] = args.bind(["sep", "maxsplit"])?;
    let pieces = usize::try_from(limit.int_or(-1)?).map_or(usize::MAX, |splits| splits.saturating_add(1));
    let parts = match separator.optional_text()?.as_deref() {
        Some("") => bail!("the separator cannot be empty"),
        Some(separator) if from_right => list_of(text.rsplitn(pieces, separator)),
        Some(separator) => list_of(text.splitn(pieces, separator)),
        None => list_of(words(text, pieces, from_right)),
    }?;
    if let Some(list) = parts.as_list().filter(|_| from_right) {
        list.items_mut().reverse();
    }
    Ok(parts)
}

/// At most this many pieces, from one end. The last holds all the rest.
fn words(mut text: &str, pieces: usize, from_right: bool) -> impl Iterator<Item = &str> {
    (1..=pieces).map_while(move |piece| {
        let rest = if from_right { text.trim_end_matches(is_space) } else { text.trim_start_matches(is_space) };
        let cut = if from_right {
            rest.rsplit_once(is_space).map(|(rest, word)| (word, rest))
        } else {
            rest.split_once(is_space)
        };
        let word;
        (word, text) = cut.filter(|_| piece < pieces).unwrap_or((rest, ""));
        (!word.is_empty()).then_some(word)
    })
}

fn partition(text: &str, args: Args, from_right: bool) -> Result<Value> {
    let separator = &*one_text(args, "sep")?;
    if separator.is_empty() {
        bail!("the separator cannot be empty");
    }
    let parts = match if from_right { text.rsplit_once(separator) } else { text.split_once(separator) } {
        Some((before, after)) => [before, separator, after],
        None if from_right => ["", "", text],
        None => [text, "", ""],
    };
    Ok(Value::tuple(parts.map(Value::from)))
}

/// The first argument, and the part of the text that `start` and `end` pick, after how many characters.
fn windowed(text: &str, args: Args) -> Result<(Arg, Option<(usize, &str)>)> {
    let [part, start, end] = args.bind(["sub", "start", "end"])?;
    let (start, end) = (start.optional_int()?, end.optional_int()?);
    if start.is_none() && end.is_none() {
        return Ok((part, Some((0, text))));
    }
    let length = text.chars().count();
    let clamp = |index| super::collections::clamp(index, length);
    let offset = |index| text.char_indices().nth(index).map_or(text.len(), |(offset, _)| offset);
    let (first, last) = (start.map_or(0, clamp), end.map_or(length, clamp));
    let is_inside = first <= last && start.is_none_or(|start| start <= length as i64);
    Ok((part, is_inside.then(|| (first, &text[offset(first)..offset(last)]))))
}

fn search(text: &str, args: Args, from_right: bool) -> Result<Option<usize>> {
    let (part, window) = windowed(text, args)?;
    let part = &*part.text()?;
    Ok(window.and_then(|(skipped, window)| {
        let offset = if from_right { window.rfind(part) } else { window.find(part) }?;
        Some(skipped + window[..offset].chars().count())
    }))
}

fn found(position: Option<usize>) -> Result<Value> {
    position.map(Value::from).ok_or_else(|| error!("the text was not found"))
}

fn has_affix(text: &str, args: Args, test: fn(&str, &str) -> bool) -> Result<Value> {
    let (affixes, window) = windowed(text, args)?;
    let affixes = affixes.required()?;
    let affixes = if let Value::Tuple(several) = &affixes { &**several } else { std::slice::from_ref(&affixes) };
    for affix in affixes {
        let affix = Arg::new("the text to look for", affix.clone()).text()?;
        if window.is_some_and(|(_, window)| test(window, &affix)) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn justify(text: &str, args: Args, align: Align) -> Result<Value> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let Ok(fill) = fill.text_or(" ")?.parse() else { bail!("'fillchar' must be one character") };
    pad(text, width.size()?, fill, align).map(Value::from)
}

fn expand_tabs(text: &str, args: Args) -> Result<Value> {
    let [size] = args.bind(["tabsize"])?;
    let (size, mut column, mut out) = (size.size_or(8)?, 0usize, String::new());
    for c in text.chars() {
        if c == '\t' {
            let spaces = column.checked_rem(size).map_or(0, |used| size - used);
            check_text(out.len().saturating_add(spaces))?;
            out.extend(std::iter::repeat_n(' ', spaces));
            column += spaces;
        } else {
            out.push(c);
            column = if matches!(c, '\n' | '\r') { 0 } else { column + 1 };
        }
    }
    Ok(out.into())
}

fn make_translation(args: Args) -> Result<Value> {
    let [from, to, dropped] = args.bind(["x", "y", "z"])?;
    let code = |c: char| Value::from(u32::from(c));
    let Some(to) = to.optional_text()? else {
        let key = |key: Value| key.as_str().and_then(|key| key.parse().ok()).map_or(key, code);
        return Ok(Value::Dict(from.dict()?.items().into_iter().map(|(from, to)| (key(from), to)).collect()));
    };
    let (from, dropped) = (from.text()?, dropped.text_or("")?);
    if from.chars().count() != to.chars().count() {
        bail!("the first two arguments must be equally long");
    }
    let changed = from.chars().map(code).zip(to.chars().map(code));
    Ok(Value::Dict(changed.chain(dropped.chars().map(|c| (code(c), Value::None))).collect()))
}

fn translate(text: &str, table: &Dict) -> Result<Value> {
    let parts = text.chars().map(|c| match table.get(&Value::from(u32::from(c))).unwrap_or_else(|| character(c)) {
        Value::None => Ok("".into()),
        Value::Int(code) => super::text::code_point(code).map(|c| character(c).to_str()),
        other => Arg::new("each value of the table", other).text(),
    });
    join("", &parts.collect::<Result<Vec<_>>>()?).map(Value::from)
}

/// An encoding, and what to do with what it cannot express.
struct Codec {
    /// The highest character of a one-byte encoding. UTF-8 has none.
    highest: Option<char>,
    errors: Str,
}

impl Codec {
    fn new(args: Args) -> Result<Self> {
        let [encoding, errors] = args.bind(["encoding", "errors"])?;
        let encoding = encoding.text_or("utf-8")?;
        let highest = match &*encoding.to_lowercase().replace(['-', '_'], "") {
            "utf8" => None,
            "ascii" | "usascii" => Some('\x7f'),
            "latin1" | "iso88591" => Some('\u{ff}'),
            _ => bail!("the encoding '{encoding}' is not supported; there are utf-8, ascii and latin-1"),
        };
        Ok(Self { highest, errors: errors.text_or("strict")? })
    }

    fn substitute(&self, replacement: char) -> Result<Option<char>> {
        match &*self.errors {
            "ignore" => Ok(None),
            "replace" => Ok(Some(replacement)),
            "strict" => bail!("the value does not fit the encoding"),
            other => bail!("errors='{other}' is not supported"),
        }
    }

    fn narrow(&self, chars: impl Iterator<Item = char>, highest: char, replacement: char) -> Result<Vec<char>> {
        chars
            .filter_map(|c| if c <= highest { Some(Ok(c)) } else { self.substitute(replacement).transpose() })
            .collect()
    }
}

fn encode(text: &str, args: Args) -> Result<Value> {
    let codec = Codec::new(args)?;
    let Some(highest) = codec.highest else { return Ok(Value::Bytes(text.as_bytes().into())) };
    Ok(Value::Bytes(codec.narrow(text.chars(), highest, '?')?.into_iter().map(|c| c as u8).collect()))
}

fn decode(bytes: &[u8], args: Args) -> Result<Value> {
    let codec = Codec::new(args)?;
    if let Some(highest) = codec.highest {
        let chars = codec.narrow(bytes.iter().copied().map(char::from), highest, char::REPLACEMENT_CHARACTER)?;
        return Ok(String::from_iter(chars).into());
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        if !chunk.invalid().is_empty() {
            text.extend(codec.substitute(char::REPLACEMENT_CHARACTER)?);
        }
    }
    Ok(text.into())
}

pub(super) fn is_bytes_method(name: &str) -> bool {
    let only_text = ["encode", "format", "format_map", "maketrans", "translate"];
    matches!(name, "decode" | "hex") || (find(TEXT_METHODS, name).is_some() && !only_text.contains(&name))
}

/// Bytes borrow the methods of text. A byte above ASCII stands as a private character, which has no case or class.
pub(super) fn call_on_bytes(vm: &mut Vm, bytes: &[u8], name: &str, mut args: Args) -> Result<Value> {
    fn widen(bytes: &[u8]) -> Str {
        let code = |byte: &u8| char::from_u32(u32::from(*byte) + if byte.is_ascii() { 0 } else { 0xf700 });
        bytes.iter().filter_map(code).collect::<String>().into()
    }
    fn convert(value: &Value, leaf: fn(&Value) -> Value) -> Value {
        match value {
            Value::List(list) => list.map_values(leaf).into(),
            Value::Tuple(items) => Value::tuple(items.iter().map(leaf)),
            _ => leaf(value),
        }
    }
    let Some(function) = find(TEXT_METHODS, name) else {
        if name == "decode" {
            return decode(bytes, args);
        }
        let [separator] = args.bind(["sep"])?;
        let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        return join(&separator.text_or("")?, &pairs).map(Value::from);
    };
    for arg in args.positional.iter_mut().chain(args.named.iter_mut().map(|(_, value)| value)) {
        *arg = convert(arg, |value| if let Value::Bytes(bytes) = value { widen(bytes).into() } else { value.clone() });
    }
    Ok(convert(&function(vm, &widen(bytes), args)?, |value| {
        value.as_str().map_or_else(|| value.clone(), |text| Value::Bytes(text.chars().map(|c| c as u8).collect()))
    }))
}
