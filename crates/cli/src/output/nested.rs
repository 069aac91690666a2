//! The `nested` outputter: an indented tree with sorted keys.

use natron_data::{Dict, Value, order, text};

use super::Printer;

/// Writes a line for each part of a value. A failed job's structure is red.
pub(super) fn write(out: &mut String, printer: &Printer, value: &Value, indent: usize, failed: bool) {
    let palette = &printer.palette;
    let (keys, branches) = if failed { (&palette.red, &palette.red) } else { (&palette.cyan, &palette.green) };
    Tree { out, printer, keys, branches }.value(value, indent, "");
}

struct Tree<'a> {
    out: &'a mut String,
    printer: &'a Printer,
    keys: &'a str,
    branches: &'a str,
}

impl Tree<'_> {
    fn line(&mut self, indent: usize, [color, prefix, text, suffix]: [&str; 4]) {
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.out.extend([color, prefix, text, &self.printer.palette.end, suffix, "\n"]);
    }

    fn value(&mut self, value: &Value, indent: usize, prefix: &str) {
        match value {
            Value::Dict(dict) => self.dict(dict, indent),
            Value::List(_) | Value::Tuple(_) | Value::Set(_) => self.list(&value.to_vec().unwrap_or_default(), indent),
            Value::Bytes(bytes) => self.text(&Value::from_bytes(bytes).to_str(), indent, prefix),
            Value::Str(_) | Value::Object(_) => self.text(&value.to_str(), indent, prefix),
            _ => self.line(indent, [&self.printer.palette.light_yellow, prefix, &value.to_string(), ""]),
        }
    }

    fn text(&mut self, text: &str, indent: usize, prefix: &str) {
        for (index, (line, _)) in text::split_lines(text).enumerate() {
            let prefix = if index == 0 { prefix } else { &"  "[..prefix.len()] };
            self.line(indent, [&self.printer.palette.green, prefix, &self.printer.harmless(line), ""]);
        }
    }

    fn list(&mut self, items: &[Value], indent: usize) {
        for item in items {
            if matches!(item, Value::List(_) | Value::Tuple(_) | Value::Dict(_)) {
                self.line(indent, [self.branches, "", "|_", ""]);
                self.value(item, indent + 2, "");
            } else {
                self.value(item, indent, "- ");
            }
        }
    }

    fn dict(&mut self, dict: &Dict, indent: usize) {
        if indent > 0 {
            self.line(indent, [self.keys, "", "----------", ""]);
        }
        let mut items = dict.items();
        if !order::sort_by_key(&mut items) {
            items.sort_by_cached_key(|(key, _)| key.to_str());
        }
        for (key, value) in items {
            self.line(indent, [self.keys, "", &key.to_str(), ":"]);
            self.value(&value, indent + 4, "");
        }
    }
}
