//! A state in lines that differ one by one.

use natron_data::limits::MAX_DEPTH;
use natron_data::{Span, Value};
use natron_engine::Chunk;

use natron_session::declared;
use natron_session::masking::{Audience, MASK, Masker, sounds_secret};

#[derive(Default)]
pub(super) struct Outline {
    pub text: String,
    lines: Vec<Line>,
}

#[derive(Clone, Default)]
struct Line {
    /// Indentation, marks and an argument's name, none of which can come from pillar.
    lead: String,
    /// A key inside an argument.
    key: Option<Value>,
    value: Option<Value>,
    span: Span,
    /// It is under a name that sounds like a secret's.
    is_secret: bool,
}

/// Where a state was declared and its place in the run are no part of what it does.
pub(super) fn arguments(chunk: &Chunk) -> Vec<(Value, Value)> {
    let is_own = |key: &str| !key.starts_with("__") && !matches!(key, "state" | "fun" | "order");
    chunk.low.items().into_iter().filter(|(key, _)| key.as_str().is_none_or(is_own)).collect()
}

impl Outline {
    pub fn of(chunk: &Chunk) -> Self {
        let mut outline = Self::default();
        outline.push(Line { lead: chunk.full_function(), ..Line::default() });
        let mut arguments = arguments(chunk);
        arguments.retain(|(key, value)| *key != "name" || *value != *chunk.id);
        arguments.sort_by_cached_key(|(key, _)| key.to_str());
        for (key, value) in &arguments {
            let is_secret = declared::is_secret(chunk, key);
            outline.add(
                Line { lead: format!("  {key}:"), span: chunk.low.span(key), is_secret, ..Line::default() },
                value,
                1,
            );
        }
        outline
    }

    /// Adds a value after `head`, or on lines below it.
    fn add(&mut self, head: Line, value: &Value, depth: usize) {
        let below = |mark: &str, key: Option<Value>, span: Span| Line {
            lead: "  ".repeat(depth + 1) + mark,
            is_secret: key.as_ref().map_or(head.is_secret, |key| sounds_secret(&key.to_str())),
            key,
            value: None,
            span,
        };
        let parts: Vec<(Line, Value)> = match value {
            _ if depth > MAX_DEPTH => Vec::new(),
            Value::Dict(dict) => {
                dict.spanned().into_iter().map(|(key, item, span)| (below("", Some(key), span), item)).collect()
            }
            Value::List(list) => {
                list.spanned().into_iter().map(|(item, span)| (below("-", None, span), item)).collect()
            }
            Value::Str(text) if text.contains(['\n', '\r']) => {
                text.split(['\n', '\r']).map(|line| (below("|", None, Span::default()), line.into())).collect()
            }
            _ => Vec::new(),
        };
        match &parts[..] {
            [] => self.push(Line { value: Some(value.clone()), ..head }),
            // Such as `- file: /etc/motd`.
            [(pair, item)] if head.lead.ends_with('-') && pair.key.is_some() && item.as_str().is_some() => {
                self.add(Line { lead: head.lead + " ", ..pair.clone() }, item, depth);
            }
            _ => {
                self.push(head);
                for (line, part) in parts {
                    self.add(line, &part, depth + 1);
                }
            }
        }
    }

    fn push(&mut self, line: Line) {
        // Each is one line of the text, whatever its key holds.
        self.text.push_str(&line.write(|value| value.to_string()).replace(['\n', '\r'], " "));
        self.text.push('\n');
        self.lines.push(line);
    }

    /// The line at an index, masked.
    pub fn mask(&self, index: usize, masker: &Masker, audience: Audience) -> String {
        let Some(line) = self.lines.get(index) else { return MASK.to_owned() };
        let mut line = line.clone();
        if line.is_secret && line.value.is_some() {
            line.value = Some(MASK.into());
        }
        line.write(|value| masker.value(value, line.span, audience))
    }
}

impl Line {
    fn write(&self, show: impl Fn(&Value) -> String) -> String {
        let key = self.key.as_ref().map(|key| show(key) + ":");
        let value = self.value.as_ref().map(|value| format!(" {}", show(value)));
        [Some(self.lead.clone()), key, value].into_iter().flatten().collect()
    }
}
