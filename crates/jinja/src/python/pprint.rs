//! Python's `pprint.pformat`.

use natron_data::{Result, Value, str_repr};

use super::{check_printable, is_space, sort_by_key, split_lines};

const WIDTH: usize = 80;

/// A `repr` with its dict keys sorted, broken into lines where it is wider than 80 columns.
pub fn pformat(value: &Value) -> Result<String> {
    check_printable(value)?;
    Ok(layout(&with_sorted_keys(value), 0, 0))
}

fn sorted(keys: Vec<Value>) -> Vec<Value> {
    let by_type = |key: &Value| Ok(key.type_name().into());
    let sorted =
        sort_by_key(keys.clone(), false, |key| Ok(key.clone())).or_else(|_| sort_by_key(keys.clone(), false, by_type));
    sorted.unwrap_or(keys)
}

fn with_sorted_keys(value: &Value) -> Value {
    match value {
        Value::List(list) => list.map_values(with_sorted_keys).into(),
        Value::Tuple(items) => Value::tuple(items.iter().map(with_sorted_keys)),
        Value::Dict(dict) => {
            let entry = |key: Value| (key.clone(), with_sorted_keys(&dict.get(&key).unwrap_or_default()));
            Value::Dict(sorted(dict.keys()).into_iter().map(entry).collect())
        }
        _ => value.clone(),
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}

/// Writes a value that starts at column `indent`, and has `trailing` characters after it.
fn layout(value: &Value, indent: usize, trailing: usize) -> String {
    let line = format!("{value:?}");
    if indent + width(&line) + trailing <= WIDTH {
        return line;
    }
    let unlabelled = |items: Vec<Value>| items.into_iter().map(|item| (String::new(), item)).collect();
    let (open, close, items): (_, _, Vec<_>) = match value {
        Value::Str(text) if !text.is_empty() => return long_text(text, indent, trailing),
        Value::List(list) => ("[", "]", unlabelled(list.to_vec())),
        Value::Tuple(items) => ("(", if items.len() == 1 { ",)" } else { ")" }, unlabelled(items.to_vec())),
        Value::Set(members) if !members.is_empty() => ("{", "}", unlabelled(sorted(members.keys()))),
        Value::Dict(dict) => {
            ("{", "}", dict.items().into_iter().map(|(key, item)| (format!("{key:?}: "), item)).collect())
        }
        _ => return line,
    };
    let lines = items.iter().enumerate().map(|(index, (label, item))| {
        let trailing = if index + 1 == items.len() { trailing + close.len() } else { 1 };
        label.clone() + &layout(item, indent + 1 + width(label), trailing)
    });
    [open, &lines.collect::<Vec<_>>().join(&format!(",\n{}", " ".repeat(indent + 1))), close].concat()
}

/// Adjacent literals, broken at line ends and after spaces. On their own they need parentheses.
fn long_text(text: &str, indent: usize, trailing: usize) -> String {
    let parentheses = usize::from(indent == 0);
    let indent = indent + parentheses;
    let mut chunks = Vec::new();
    let mut left = text.len();
    for (line, end) in split_lines(text) {
        let mut chunk = String::new();
        for word in words_with_spaces(&[line, end].concat()) {
            left -= word.len();
            let after = if left == 0 { trailing + parentheses } else { 0 };
            if !chunk.is_empty() && indent + width(&str_repr(&[&chunk, word].concat())) + after > WIDTH {
                chunks.push(str_repr(&std::mem::take(&mut chunk)));
            }
            chunk.push_str(word);
        }
        chunks.push(str_repr(&chunk));
    }
    let joined = chunks.join(&format!("\n{}", " ".repeat(indent)));
    if parentheses == 1 && chunks.len() > 1 { format!("({joined})") } else { joined }
}

fn words_with_spaces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = text.trim_start_matches(|c| !is_space(c)).trim_start_matches(is_space);
        let word = &std::mem::replace(&mut text, rest);
        Some(&word[..word.len() - rest.len()]).filter(|word| !word.is_empty())
    })
}
