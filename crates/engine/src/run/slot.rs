//! Slots: arguments such as `__slot__:salt:user.info(root).home ~ "/.ssh"`, filled just before the state runs.

use natron_api::{Args, keywords};
use natron_data::{Dict, Result, Value, bail, error, path};

use super::Executor;
use crate::{Chunk, ChunkOptions};

const PREFIX: &str = "__slot__:";

/// The arguments with their slots filled. They are copied only if they have any.
pub(super) fn fill(executor: &dyn Executor, args: &Dict) -> Result<Dict> {
    // The `check_cmd` of a file state is its function's own.
    let is_own = |key: &Value| *key == "check_cmd" || !key.as_str().is_some_and(keywords::is_reserved);
    if !args.map().iter().any(|(key, entry)| has_slot(&entry.value, 0) && is_own(key)) {
        return Ok(args.clone());
    }
    let filled = args.shallow_copy();
    for (key, value, span) in args.spanned().into_iter().filter(|(key, ..)| is_own(key)) {
        filled.insert_at(key, fill_value(executor, &value, 0).map_err(|problem| problem.at(span))?, span);
    }
    Ok(filled)
}

/// A copy of the chunk with its `runas` filled, if that is a slot. It goes first, since the guards run as that user too.
pub(super) fn fill_runas(executor: &dyn Executor, chunk: &Chunk) -> Result<Option<Chunk>> {
    let Some(runas) = chunk.options.runas.as_deref().filter(|runas| has_slot(&runas.value, 2)) else { return Ok(None) };
    let user = fill_value(executor, &runas.value, 2).map_err(|problem| problem.at(runas.span))?;
    // With no `runas`, the state would run as root.
    if !user.is_truthy() {
        return Err(error!("the slot in `runas` gave no user").at(runas.span));
    }
    let low = chunk.low.shallow_copy();
    low.insert_at("runas", user, runas.span);
    Ok(Some(Chunk { options: ChunkOptions::read(&low), low, ..chunk.clone() }))
}

/// Salt looks in an argument, in its items, and in the values of a dict that is either of those.
pub(crate) fn has_slot(value: &Value, depth: usize) -> bool {
    match value {
        Value::Str(text) => text.starts_with(PREFIX),
        Value::List(items) if depth == 0 => items.items().iter().any(|item| has_slot(item, 1)),
        Value::Dict(dict) if depth < 2 => dict.map().values().any(|entry| has_slot(&entry.value, 2)),
        _ => false,
    }
}

fn fill_value(executor: &dyn Executor, value: &Value, depth: usize) -> Result<Value> {
    Ok(match value {
        _ if !has_slot(value, depth) => value.clone(),
        Value::List(items) => {
            items.to_vec().iter().map(|item| fill_value(executor, item, 1)).collect::<Result<Vec<_>>>()?.into()
        }
        Value::Dict(dict) => {
            let filled = dict.shallow_copy();
            for (key, item, span) in dict.spanned() {
                filled.insert_at(key, fill_value(executor, &item, 2)?, span);
            }
            filled.into()
        }
        text => evaluate(executor, &text.to_str())?,
    })
}

fn evaluate(executor: &dyn Executor, text: &str) -> Result<Value> {
    let hint = "write `__slot__:salt:module.function(argument, key=value)`";
    let slot = Slot::parse(text).ok_or_else(|| error!("Malformed slot").hint(hint))?;
    let (mut value, _) = executor.ask(slot.function, slot.args).map_err(|problem| problem.context("in a slot"))?;
    if let Some(key) = slot.key {
        value = path::get(&value, key, ".").unwrap_or_default();
    }
    match (slot.suffix, &value) {
        (None, _) => Ok(value),
        (Some(suffix), Value::Str(text)) => Ok(format!("{text}{suffix}").into()),
        (Some(_), _) => bail!("a slot appends to the result of {}, which is {}", slot.function, value.describe()),
    }
}

#[derive(Debug)]
struct Slot<'a> {
    function: &'a str,
    args: Args,
    /// A dotted path into the result.
    key: Option<&'a str>,
    /// What follows `~`.
    suffix: Option<&'a str>,
}

impl<'a> Slot<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (function, rest) = text.strip_prefix(PREFIX)?.strip_prefix("salt:")?.split_once('(')?;
        let (args, rest) = parse_args(rest)?;
        let (key, suffix) = rest.split_once('~').map_or((rest, None), |(key, suffix)| (key, Some(suffix.trim())));
        let unquoted = |text: &'a str| {
            ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(text)
        };
        Some(Self { function: function.trim(), args, key: key.trim().strip_prefix('.'), suffix: suffix.map(unquoted) })
    }
}

/// Reads up to the closing parenthesis. As in Salt, every argument is text, and unquoted spaces are dropped.
fn parse_args(text: &str) -> Option<(Args, &str)> {
    let (mut args, mut chars) = (Args::default(), text.chars());
    let (mut key, mut word, mut depth) = (None::<String>, None::<String>, 0_usize);
    loop {
        match chars.next()? {
            quote @ ('"' | '\'') => {
                let word = word.get_or_insert_default();
                loop {
                    match chars.next()? {
                        c if c == quote => break,
                        '\\' if chars.as_str().starts_with([quote, '\\']) => word.push(chars.next()?),
                        c => word.push(c),
                    }
                }
            }
            '\\' => word.get_or_insert_default().push(chars.next()?),
            '=' if depth == 0 => key = word.take(),
            end @ (',' | ')') if depth == 0 => {
                match (key.take(), word.take()) {
                    (Some(key), word) => args.named.insert(key, word.unwrap_or_default()),
                    (None, word) => args.positional.extend(word.map(Value::from)),
                }
                if end == ')' {
                    return Some((args, chars.as_str()));
                }
            }
            c if c.is_whitespace() => {}
            c => {
                depth = match c {
                    '(' | '[' | '{' => depth + 1,
                    ')' | ']' | '}' => depth.checked_sub(1)?,
                    _ => depth,
                };
                word.get_or_insert_default().push(c);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_has_arguments_a_key_and_a_suffix() {
        let slot = Slot::parse(r#"__slot__:salt:test.arg(a, "b, ~c", k=[1, 2], e='').kwargs.k ~ " x""#).unwrap();
        assert_eq!(slot.function, "test.arg");
        assert_eq!(
            format!("{:?} {:?}", slot.args.positional, slot.args.named),
            "['a', 'b, ~c'] {'k': '[1,2]', 'e': ''}"
        );
        assert_eq!((slot.key, slot.suffix), (Some("kwargs.k"), Some(" x")));
    }

    #[test]
    fn any_text_parses_or_is_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "a甲 ,=()[]{}'\"\\~.".chars().collect();
        for _ in 0..5000 {
            let tail: String = (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let text = format!("__slot__:salt:f({tail}");
            assert!(Slot::parse(&text).is_none() || tail.contains(')'), "{text}");
        }
    }
}
