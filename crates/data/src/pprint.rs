//! Python's `pprint.pformat`: `repr` with sorted keys, folded to 80 columns.

use crate::{Result, Value, order, str_repr, text};

const WIDTH: usize = 80;

/// Formats a value, with `indent` more columns for each level.
pub fn pformat(value: &Value, indent: usize) -> Result<String> {
    value.check_size()?;
    let mut printer = Printer { out: String::new(), step: indent.min(WIDTH) };
    printer.value(&sorted(value), 0, 0);
    Ok(printer.out)
}

fn sorted(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => {
            let mut items = dict.map_values(sorted).items();
            if !order::sort_by_key(&mut items) {
                items.sort_by_key(|(key, _)| key.type_name());
                items
                    .chunk_by_mut(|(a, _), (b, _)| a.type_name() == b.type_name())
                    .for_each(|alike| _ = order::sort_by_key(alike));
            }
            Value::Dict(items.into_iter().collect())
        }
        Value::List(list) => list.map_values(sorted).into(),
        Value::Tuple(items) => Value::tuple(items.iter().map(sorted)),
        _ => value.clone(),
    }
}

fn fits(text: &str, taken: usize) -> bool {
    text.chars().count() + taken <= WIDTH
}

struct Printer {
    out: String,
    step: usize,
}

impl Printer {
    /// Writes a value that starts at a column, and is followed on its line by `after` closing characters.
    fn value(&mut self, value: &Value, column: usize, after: usize) {
        let flat = format!("{value:?}");
        let unkeyed = || value.to_vec().into_iter().flatten().map(|item| (String::new(), item)).collect();
        let (brackets, items): (_, Vec<_>) = match value {
            _ if fits(&flat, column + after) => return self.out.push_str(&flat),
            Value::Str(text) if !text.is_empty() => return self.text(text, column, after),
            Value::Dict(dict) => {
                (["{", "}"], dict.items().into_iter().map(|(key, item)| (format!("{key:?}: "), item)).collect())
            }
            Value::List(_) => (["[", "]"], unkeyed()),
            Value::Tuple(items) => (["(", if items.len() == 1 { ",)" } else { ")" }], unkeyed()),
            Value::Set(members) if !members.is_empty() => (["{", "}"], unkeyed()),
            _ => return self.out.push_str(&flat),
        };
        let ([open, close], column) = (brackets, column + self.step);
        self.out.push_str(&format!("{open:0$}", self.step));
        for (index, (label, item)) in items.iter().enumerate() {
            if index > 0 {
                self.out.push_str(",\n");
                self.out.push_str(&" ".repeat(column));
            }
            self.out.push_str(label);
            self.value(
                item,
                column + label.chars().count(),
                if index + 1 == items.len() { after + close.len() } else { 1 },
            );
        }
        self.out.push_str(close);
    }

    /// Long text becomes adjacent literals, broken after each line and between words.
    fn text(&mut self, text: &str, column: usize, after: usize) {
        let alone = self.out.is_empty();
        let (column, after) = (column + usize::from(alone), after + usize::from(alone));
        let (mut literals, mut left) = (Vec::new(), text.len());
        for (line, ending) in text::split_lines(text) {
            let mut literal = String::new();
            for word in words(&[line, ending].concat()) {
                left -= word.len();
                if !literal.is_empty()
                    && !fits(&str_repr(&format!("{literal}{word}")), column + if left == 0 { after } else { 0 })
                {
                    literals.push(str_repr(&std::mem::take(&mut literal)));
                }
                literal.push_str(word);
            }
            literals.push(str_repr(&literal));
        }
        let joined = literals.join(&format!("\n{}", " ".repeat(column)));
        self.out.push_str(&if alone && literals.len() > 1 { format!("({joined})") } else { joined });
    }
}

/// Each word, with the white space after it.
fn words(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = line.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
        let word = &line[..line.len() - rest.len()];
        line = rest;
        (!word.is_empty()).then_some(word)
    })
}
