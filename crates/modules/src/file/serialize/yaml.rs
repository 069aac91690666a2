//! Merging into YAML by changing only the text of the values that are set. Loading the file and writing it back would
//! drop its comments, and respell whatever its own program reads differently from YAML 1.1, such as `1.10`, `22:22`,
//! `0644` and `no`.

use std::ops::Range;

use natron_api::FromValue;
use natron_data::yaml::{self, Dialect, Node, NodeKind};
use natron_data::{Dict, LineMap, Result, Value, dict, error, merge};

use super::{is_same, lacking};
use crate::serializers::Format;
use crate::textfile::terminated;

fn load(text: &str) -> Result<Value> {
    yaml::load_as(Dialect::Standard, text, &LineMap::NONE)
}

/// `text` must hold a mapping.
pub(super) fn merge(text: &str, wanted: &Dict, options: &Dict) -> Result<String> {
    let data = Dict::from_value(&load(text)?)?;
    let root = yaml::outline(text)?.ok_or_else(|| error!("the file holds no YAML document"))?;
    let mut editor = Editor { text, options, splices: Vec::new(), changes_anchor: false };
    if data.is_empty() && !wanted.is_empty() {
        // A block cannot start on the line of `---`.
        let start = if editor.column(&root) > 0 { "\n" } else { "" };
        editor.splices.push((root.range, format!("{start}{}", editor.dump(wanted, false)?)));
        data.update(wanted);
    } else {
        editor.merge(&root, &data, wanted)?;
    }
    let merged = editor.finish();
    // What changes under an anchor changes wherever it is used, which `data` does not follow.
    match load(&merged) {
        Ok(loaded) if editor.changes_anchor || is_same(&loaded, &data.into()) => Ok(merged),
        _ => Err(error!("the data cannot be merged into this file without changing other values")
            .hint("a value that is set may have an anchor that is used elsewhere")),
    }
}

struct Editor<'a> {
    text: &'a str,
    options: &'a Dict,
    /// What takes the place of each range of the text.
    splices: Vec<(Range<usize>, String)>,
    changes_anchor: bool,
}

impl Editor<'_> {
    /// Edits a mapping that has entries, and brings its `data` up to date.
    fn merge(&mut self, mapping: &Node, data: &Dict, wanted: &Dict) -> Result<()> {
        let NodeKind::Mapping { is_flow, entries } = &mapping.kind else { return Ok(()) };
        let keys: Vec<Option<Value>> = entries.iter().map(|(key, _)| load(self.written(key)).ok()).collect();
        let mut added = Vec::new();
        for (key, value) in wanted.items() {
            // `on:` and `80:` are the keys "on" and "80" to most programs.
            let is_it = |index: &usize| keys[*index].as_ref() == Some(&key) || key == self.written(&entries[*index].0);
            let index = (0..entries.len()).rfind(is_it);
            let key = index.and_then(|index| keys[index].clone()).unwrap_or(key);
            let Some(due) = lacking(data, &dict! { &key => value }).get(&key) else { continue };
            let Some((key_node, node)) = index.map(|index| &entries[index]) else {
                added.push((key.clone(), merged(data, key, due)));
                continue;
            };
            self.changes_anchor |= node.has_anchor && matches!(node.kind, NodeKind::Mapping { .. });
            match (data.get(&key), &due, &node.kind) {
                (Some(Value::Dict(inner)), Value::Dict(due), NodeKind::Mapping { entries, .. })
                    if !entries.is_empty() =>
                {
                    self.merge(node, &inner, due)?
                }
                _ => self.replace(key_node, node, merged(data, key, due), *is_flow)?,
            }
        }
        self.add(entries, added, *is_flow)
    }

    fn replace(&mut self, key: &Node, node: &Node, value: Value, is_flow: bool) -> Result<()> {
        // The key stays as it is written, so a stand-in is dumped and cut off.
        let entry = self.dump(&dict! { "k" => value }, is_flow)?;
        let rest =
            entry.strip_prefix('k').ok_or_else(|| error!("the serializer's options cannot be used in a merge"))?;
        let end = self.text[..node.range.end].trim_end().len().max(key.range.end);
        let mut new = indented(rest, self.column(key));
        // A comment after the old value stays on the key's line.
        let line_end = self.text[end..].find('\n').map_or(self.text.len(), |offset| end + offset);
        if !is_flow && rest.starts_with(":\n") {
            new.insert_str(1, &self.text[end..line_end]);
            self.splices.push((key.range.end..line_end, new));
        } else {
            self.splices.push((key.range.end..end, new));
        }
        Ok(())
    }

    /// New keys go last, or into their places if the old ones are in order.
    fn add(&mut self, entries: &[(Node, Node)], mut added: Vec<(Value, Value)>, is_flow: bool) -> Result<()> {
        let Some((last_key, last_value)) = entries.last() else { return Ok(()) };
        let is_sorted = entries.is_sorted_by_key(|(key, _)| self.written(key));
        added.sort_by_key(|(key, _)| key.to_string());
        for (key, value) in added {
            let name = key.to_string();
            let entry = self.dump(&dict! { key => value }, is_flow)?;
            if is_flow {
                let end = last_value.range.end.max(last_key.range.end);
                self.splices.push((end..end, format!(", {entry}")));
                continue;
            }
            let column = self.column(last_key);
            let lines = format!("{}{}\n", " ".repeat(column), indented(&entry, column));
            let next = entries.iter().position(|(key, _)| is_sorted && self.written(key) > name.as_str());
            let at = match next {
                Some(0) => self.text[..entries[0].0.range.start].rfind('\n').map_or(0, |index| index + 1),
                Some(next) => self.line_after(&entries[next - 1].1),
                None => self.line_after(last_value),
            };
            self.splices.push((at..at, lines));
        }
        Ok(())
    }

    /// Where the line after a value starts. A block of text ends there already.
    fn line_after(&self, node: &Node) -> usize {
        let (head, tail) = self.text.split_at(node.range.end);
        let bare = head.trim_end_matches(' ');
        if bare.ends_with('\n') {
            bare.len()
        } else {
            tail.find('\n').map_or(self.text.len(), |at| head.len() + at + 1)
        }
    }

    /// The entries of a mapping, with no braces, document marks or final line break.
    fn dump(&self, entries: &Dict, is_flow: bool) -> Result<String> {
        let options = self.options.shallow_copy();
        options.update(&dict! { "default_flow_style" => is_flow, "explicit_start" => false, "explicit_end" => false });
        if is_flow {
            options.insert("width", i32::MAX);
        }
        let text = Format::Yaml.dump(&unshared(&entries.clone().into()), &options)?;
        let inside = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).filter(|_| is_flow);
        Ok(inside.unwrap_or(&text).to_owned())
    }

    fn written(&self, node: &Node) -> &str {
        &self.text[node.range.clone()]
    }

    fn column(&self, node: &Node) -> usize {
        self.text[..node.range.start].chars().rev().take_while(|symbol| *symbol != '\n').count()
    }

    fn finish(&mut self) -> String {
        self.splices.sort_by_key(|(range, _)| range.start);
        let mut text = String::new();
        let mut done = 0;
        for (range, new) in &self.splices {
            text += &self.text[done..range.start.max(done)];
            if range.is_empty() && new.ends_with('\n') {
                text = terminated(&text);
            }
            text += new;
            done = range.end.max(done);
        }
        text + &self.text[done..]
    }
}

/// Sets a key of `data` to what is due, over what it had there, and returns that. An alias or `<<` may share the old.
fn merged(data: &Dict, key: Value, due: Value) -> Value {
    let value = match (data.get(&key), &due) {
        (Some(Value::Dict(old)), Value::Dict(due)) => merge::merge(&old, due, merge::Strategy::Recurse, false).into(),
        _ => due,
    };
    data.insert(key, value.clone());
    value
}

/// A copy in which nothing is reached twice, since the anchors that it would be given may be in the file already.
fn unshared(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => dict.map_values(unshared).into(),
        Value::List(list) => list.map_values(unshared).into(),
        other => other.clone(),
    }
}

/// Indents all lines but the first.
fn indented(text: &str, columns: usize) -> String {
    let margin = " ".repeat(columns);
    let lines = text.split_inclusive('\n').enumerate();
    lines.flat_map(|(index, line)| [if index == 0 || line == "\n" { "" } else { &margin }, line]).collect()
}
