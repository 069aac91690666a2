//! The `table` outputter: each list in a result, as a table.

use std::fmt::Write;

use natron_data::{Dict, Value};

use super::Printer;

struct Table<'a> {
    printer: &'a Printer,
    /// The `out.table.*` options, without that start.
    options: &'a Dict,
}

pub(super) fn write(out: &mut String, printer: &Printer, whole: &Value) {
    let options = &printer.config.table;
    let indent = options.get("nested_indent").and_then(|indent| indent.as_int()?.try_into().ok()).unwrap_or(0);
    Table { printer, options }.value(out, whole, indent);
}

fn sorted(dict: &Dict) -> Vec<(Value, Value)> {
    let mut items = dict.items();
    items.sort_by_cached_key(|(key, _)| key.to_string());
    items
}

/// `host_name` as `Host Name`.
fn label(key: &Value) -> String {
    let mut is_inside = false;
    let cased = |c: char| {
        let is_first = !std::mem::replace(&mut is_inside, c.is_alphabetic());
        if is_first { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() }
    };
    key.to_str().replace('_', " ").chars().map(cased).collect()
}

impl Table<'_> {
    fn text(&self, option: &str, usual: &str) -> String {
        self.options.get_str(option).as_deref().unwrap_or(usual).to_owned()
    }

    fn line(&self, out: &mut String, indent: usize, color: &str, text: &str, after: &str) {
        let (palette, text) = (&self.printer.palette, self.printer.harmless(text));
        _ = writeln!(out, "{:indent$}{}{text}{}{after}", "", palette.named(color), palette.end);
    }

    fn value(&self, out: &mut String, value: &Value, indent: usize) {
        let wanted = self.options.get("rows_key").filter(Value::is_truthy);
        match (value.as_dict(), &wanted) {
            (Some(dict), Some(key)) => match dict.get(key).and_then(|rows| rows.to_vec()) {
                Some(rows) => {
                    self.rows(out, &rows, self.options.get("labels_key").and_then(|key| dict.get(&key)), indent)
                }
                None => sorted(dict).iter().for_each(|(_, inner)| self.value(out, inner, indent)),
            },
            (Some(dict), None) => {
                for (key, inner) in sorted(dict) {
                    self.line(out, indent, "DARK_GRAY", &key.to_str(), ":");
                    self.line(out, indent, "DARK_GRAY", "----------", "");
                    self.value(out, &inner, if inner.to_vec().is_some() { indent } else { indent + 4 });
                }
            }
            (None, Some(_)) => {}
            (None, None) => match value.to_vec() {
                Some(rows) => self.rows(out, &rows, None, indent),
                // Salt leaves out what is not in a list, even an error.
                None => value.to_str().lines().for_each(|line| self.line(out, indent, "WHITE", line, "")),
            },
        }
    }

    fn rows(&self, out: &mut String, rows: &[Value], labels: Option<Value>, indent: usize) {
        let mut keys: Vec<_> = rows.iter().filter_map(Value::as_dict).flat_map(Dict::keys).collect();
        keys.sort_by_cached_key(Value::to_string);
        keys.dedup();
        let cells = |row: &Value| match row.as_dict() {
            Some(row) => keys.iter().map(|key| row.get(key).unwrap_or("".into())).collect(),
            None => row.to_vec().unwrap_or_else(|| vec![row.clone()]),
        };
        let given = labels.and_then(|labels| {
            labels.as_dict().map(|own| sorted(own).into_iter().map(|(_, label)| label).collect()).or(labels.to_vec())
        });
        let labels = given.or_else(|| (!keys.is_empty()).then(|| keys.iter().map(|key| label(key).into()).collect()));
        let wrap = |row: Vec<Value>| Vec::from_iter(row.iter().map(|cell| self.wrapped(&cell.to_str())));
        let rows: Vec<_> = labels.into_iter().chain(rows.iter().map(cells)).map(wrap).collect();
        let width = |column| {
            rows.iter().filter_map(|row| row.get(column)).flatten().map(|line: &String| line.chars().count()).max()
        };
        let widths: Vec<_> = (0..).map_while(width).collect();
        let rule = self.text("row_delimiter", "-").repeat(self.joined(&widths, |_| "").chars().count());
        if !rows.is_empty() {
            self.line(out, indent + 4, "LIGHT_GRAY", &rule, "");
        }
        for row in &rows {
            for line in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
                let cell = |column: usize| row.get(column).and_then(|cell| cell.get(line)).map_or("", String::as_str);
                self.line(out, indent + 4, "WHITE", &self.joined(&widths, cell), "");
            }
            self.line(out, indent + 4, "LIGHT_GRAY", &rule, "");
        }
    }

    fn joined<'t>(&self, widths: &[usize], cell: impl Fn(usize) -> &'t str) -> String {
        let justify = self.text("justify", "center").to_lowercase();
        let padded = |(column, width): (usize, &usize)| {
            let spare = width - cell(column).chars().count();
            // Python puts the odd space on the left when the width is odd.
            let left = match &*justify {
                "left" => 0,
                "right" => spare,
                _ => spare / 2 + (spare & width & 1),
            };
            format!("{}{}{}", " ".repeat(left), cell(column), " ".repeat(spare - left))
        };
        let cells: Vec<_> = widths.iter().enumerate().map(padded).collect();
        self.text("prefix", "| ") + &cells.join(&self.text("delim", " | ")) + &self.text("suffix", " |")
    }

    fn wrapped(&self, text: &str) -> Vec<String> {
        let width = self.options.get("width").and_then(|width| width.as_int()?.try_into().ok()).unwrap_or(50);
        let mut lines = Vec::<String>::new();
        for paragraph in text.split('\n') {
            for (index, word) in paragraph.split(' ').enumerate() {
                match lines.last_mut().filter(|line| index > 0 && line.chars().count() + word.chars().count() < width) {
                    Some(line) => *line += &format!(" {word}"),
                    None => lines.push(word.to_owned()),
                }
            }
        }
        lines
    }
}
