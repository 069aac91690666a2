//! Putting names and values into SQL, and reading what the server prints.

use natron_data::{Result, bail};

/// The server would cut a longer name short, and so might reach another object.
const MAX_NAME: usize = 63;

pub fn identifier(name: &str) -> Result<String> {
    if name.is_empty() || name.len() > MAX_NAME || name.contains('\0') {
        bail!("a PostgreSQL name has from 1 to {MAX_NAME} bytes, and none of them is NUL");
    }
    Ok(format!("\"{}\"", name.replace('"', "\"\"")))
}

/// It means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> Result<String> {
    if text.contains('\0') {
        bail!("PostgreSQL's text cannot hold NUL");
    }
    let lead = if text.contains('\\') { "E" } else { "" };
    Ok(format!("{lead}'{}'", text.replace('\\', "\\\\").replace('\'', "''")))
}

/// Words that come before a quoted value, if there is a value.
pub fn clause(words: &str, value: Option<&str>, quote: fn(&str) -> Result<String>) -> Result<String> {
    value.map_or(Ok(String::new()), |value| Ok(format!(" {words} {}", quote(value)?)))
}

pub fn csv(text: &str) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut field, mut is_quoted) = (Vec::new(), Vec::new(), String::new(), false);
    let mut symbols = text.chars().peekable();
    while let Some(symbol) = symbols.next() {
        match symbol {
            '"' if is_quoted && symbols.next_if_eq(&'"').is_some() => field.push('"'),
            '"' => is_quoted = !is_quoted,
            ',' | '\n' if !is_quoted => {
                row.push(std::mem::take(&mut field));
                if symbol == '\n' {
                    rows.push(std::mem::take(&mut row));
                }
            }
            _ => field.push(symbol),
        }
    }
    rows
}

/// The items of an array as the server prints it, such as `{a,"b c"}`.
pub fn array(text: &str) -> Vec<String> {
    let inside = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or_default();
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut symbols = inside.chars();
    while let Some(symbol) = symbols.next() {
        match symbol {
            '\\' => item.extend(symbols.next()),
            '"' => is_quoted = !is_quoted,
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(symbol),
        }
    }
    items.extend((!inside.is_empty()).then_some(item));
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_server_would_print_is_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let mut word = || -> String {
                (0..random.usize(..6)).filter_map(|_| random.choice(['a', ',', '"', '\\', '\n', '}', 'é'])).collect()
            };
            let words = vec![word(), word()];
            let quoted = |escape: fn(&str) -> String| {
                words.iter().map(|word| format!("\"{}\"", escape(word))).collect::<Vec<_>>().join(",")
            };
            assert_eq!(csv(&(quoted(|word| word.replace('"', "\"\"")) + "\n")), std::slice::from_ref(&words));
            let listed = quoted(|word| word.replace('\\', "\\\\").replace('"', "\\\""));
            assert_eq!(array(&format!("{{{listed}}}")), words);
        }
    }
}
