//! TOML. It is written in the layout of Python's `toml`, so that a file which Salt wrote does not change.

use std::collections::VecDeque;

use toml_edit::{Document, DocumentMut, Item, Key, TableLike};

use crate::{Code, Dict, LineMap, List, Result, Span, Value, bail, error, float_repr, json};

/// How deeply tables and lists may nest.
const MAX_DEPTH: usize = 80;

struct Reader<'a> {
    /// Where each line after the first starts.
    starts: Vec<usize>,
    lines: &'a LineMap,
}

/// Dates and times become text.
pub fn load(text: &str, lines: &LineMap) -> Result<Value> {
    let reader = Reader { starts: text.match_indices('\n').map(|(end, _)| end + 1).collect(), lines };
    let document = Document::parse(text).map_err(|problem| {
        error!("this is not TOML: {}", problem.message()).about(Code::DataSyntax).at(reader.span(problem.span()))
    })?;
    Ok(reader.table(document.as_table()))
}

impl Reader<'_> {
    fn span(&self, range: Option<std::ops::Range<usize>>) -> Span {
        let line = |range: std::ops::Range<usize>| self.starts.partition_point(|start| *start <= range.start) + 1;
        range.map(|range| self.lines.span(line(range))).unwrap_or_default()
    }

    fn table(&self, table: &dyn TableLike) -> Value {
        let dict = Dict::new();
        for (key, item) in table.iter() {
            let value = match item {
                Item::None => continue,
                Item::Value(value) => self.value(value),
                Item::Table(table) => self.table(table),
                Item::ArrayOfTables(tables) => tables.iter().map(|table| self.table(table)).collect::<List>().into(),
            };
            dict.insert_at(key, value, self.span(table.key(key).and_then(Key::span)));
        }
        dict.into()
    }

    fn value(&self, value: &toml_edit::Value) -> Value {
        match value {
            toml_edit::Value::String(text) => text.value().into(),
            toml_edit::Value::Integer(number) => (*number.value()).into(),
            toml_edit::Value::Float(number) => (*number.value()).into(),
            toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
            toml_edit::Value::Datetime(time) => time.value().to_string().into(),
            toml_edit::Value::Array(items) => items.iter().map(|item| self.value(item)).collect::<List>().into(),
            toml_edit::Value::InlineTable(table) => self.table(table),
        }
    }
}

/// A key whose value is None is left out, as TOML has no such value.
pub fn dump(data: &Value) -> Result<String> {
    let Some(top) = data.as_dict() else { bail!("TOML needs a dictionary, not {}", data.describe()) };
    let mut out = String::new();
    write_tables(&mut out, "", top, 0)?;
    Ok(out)
}

/// Writes a table whose heading is already there, and then those inside it, level by level.
fn write_tables(out: &mut String, path: &str, top: &Dict, depth: usize) -> Result<()> {
    let mut waiting = VecDeque::from([(path.to_owned(), top.clone(), depth)]);
    while let Some((path, table, own_depth)) = waiting.pop_front() {
        check_depth(own_depth)?;
        let inside =
            |key: &Value| if path.is_empty() { quoted_key(key) } else { format!("{path}.{}", quoted_key(key)) };
        let (mut body, mut arrays, earlier) = (String::new(), String::new(), waiting.len());
        for (key, value) in table.items() {
            let tables =
                value.to_vec().filter(|items| !items.is_empty() && items.iter().all(|own| own.as_dict().is_some()));
            match (&value, tables) {
                (Value::None, _) => {}
                (Value::Dict(inner), _) => waiting.push_back((inside(&key), inner.clone(), own_depth + 1)),
                (_, None) => body += &format!("{} = {}\n", quoted_key(&key), inline(&value, own_depth)?),
                (_, Some(tables)) => {
                    for table in tables.iter().filter_map(Value::as_dict) {
                        let mut one = format!("[[{}]]\n", inside(&key));
                        write_tables(&mut one, &inside(&key), table, own_depth + 1)?;
                        let has_inner = table.values().iter().any(|own| own.as_dict().is_some());
                        arrays += &(one + if has_inner { "" } else { "\n" });
                    }
                }
            }
        }
        // A table that holds only tables needs no heading.
        if own_depth > depth && (!body.is_empty() || !arrays.is_empty() || waiting.len() == earlier) {
            *out += &format!("{}[{path}]\n", if out.is_empty() || out.ends_with("\n\n") { "" } else { "\n" });
        }
        *out += &(body + &arrays);
    }
    Ok(())
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!("the data nests deeper than TOML's limit of {MAX_DEPTH} levels");
    }
    Ok(())
}

fn quoted_key(key: &Value) -> String {
    Key::new(&*key.to_str()).to_string()
}

fn inline(value: &Value, depth: usize) -> Result<String> {
    check_depth(depth)?;
    Ok(match (value, value.to_vec()) {
        (Value::Bool(flag), _) => flag.to_string(),
        (Value::Int(number), _) => number.to_string(),
        (Value::Float(number), _) => float_repr(*number),
        (Value::Str(_), _) => {
            // A JSON string is a TOML one, but for this character.
            json::dump(value, &json::DumpOptions { ensure_ascii: false, ..Default::default() })?
                .replace('\x7f', "\\u007f")
        }
        (Value::Dict(table), _) => {
            let pairs = table.items().into_iter().filter(|(_, value)| !value.is_none());
            let pairs = pairs.map(|(key, value)| Ok(format!("{} = {}", quoted_key(&key), inline(&value, depth + 1)?)));
            format!("{{ {} }}", pairs.collect::<Result<Vec<_>>>()?.join(", "))
        }
        (_, Some(items)) => {
            format!(
                "[{}]",
                items.iter().map(|item| Ok(format!(" {},", inline(item, depth + 1)?))).collect::<Result<String>>()?
            )
        }
        _ => bail!("TOML cannot hold {}", value.describe()),
    })
}

/// Sets some values in a document, and leaves the rest as it is written.
pub fn merge(text: &str, changes: &Dict) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(|_| error!("this is not TOML"))?;
    set(document.as_table_mut(), changes, 0)?;
    Ok(document.to_string())
}

fn set(table: &mut dyn TableLike, changes: &Dict, depth: usize) -> Result<()> {
    check_depth(depth)?;
    for (key, value) in changes.items() {
        let key = key.to_str();
        let item = table.entry(&key).or_insert(Item::None);
        match (&value, item.as_table_like_mut()) {
            (Value::None, _) => drop(table.remove(&key)),
            (Value::Dict(inner), Some(own)) => set(own, inner, depth + 1)?,
            (Value::Dict(inner), None) => {
                let mut own = toml_edit::Table::new();
                set(&mut own, inner, depth + 1)?;
                table.insert(&key, Item::Table(own));
            }
            _ => {
                let mut new: toml_edit::Value =
                    inline(&value, depth)?.parse().map_err(|_| error!("TOML cannot hold `{key}`"))?;
                if let Some(old) = item.as_value() {
                    *new.decor_mut() = old.decor().clone();
                }
                *item = Item::Value(new);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{dict, list};

    #[test]
    fn the_layout_is_that_of_pythons_library() {
        let data = dict! {
            "a" => dict! { "b" => dict! { "c" => 1 }, "t" => list![dict! { "x" => true }, dict! { "x" => false }] },
            "ports" => list![80, 443], "gone" => Value::None, "a b" => "say \"hi\"",
        };
        let text = "ports = [ 80, 443,]\n\"a b\" = \"say \\\"hi\\\"\"\n\n[a]\n[[a.t]]\nx = true\n\n[[a.t]]\nx = false\n\n[a.b]\nc = 1\n";
        assert_eq!(dump(&data.into()).unwrap(), text);
    }

    #[test]
    fn a_merge_keeps_comments() {
        let changes = dict! { "log" => dict! { "level" => "debug" }, "new" => dict! { "n" => 1 } };
        let merged = merge("# Mine\n[log]\nlevel = 'info' # usual\nsize = 0x10\n", &changes).unwrap();
        assert_eq!(merged, "# Mine\n[log]\nlevel = \"debug\" # usual\nsize = 0x10\n\n[new]\nn = 1\n");
    }

    fn any(random: &mut fastrand::Rng, depth: usize) -> Value {
        let word = |random: &mut fastrand::Rng| ["a", "b", "c.d", "", "é \"\\\n\x7f\u{1f600}"][random.usize(..5)];
        match if depth == 0 { 4 } else { random.usize(..if depth < 5 { 7 } else { 4 }) } {
            0 => random.bool().into(),
            1 => random.i64(..).into(),
            2 => (random.f64() * 1e20).into(),
            3 => word(random).into(),
            4 | 5 => (0..random.usize(..4)).map(|_| (word(random), any(random, depth + 1))).collect::<Dict>().into(),
            _ => (0..random.usize(..3)).map(|_| any(random, depth + 1)).collect::<List>().into(),
        }
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..2000 {
            let data = any(&mut random, 0);
            let text = dump(&data).unwrap();
            assert_eq!(load(&text, &LineMap::NONE).unwrap(), data, "{text}");
        }
    }
}
