//! Builds values straight from libyaml's events.

use std::collections::HashMap;

use super::Dialect;
use super::mistakes::{Places, QUOTE_STAR, UNRENDERED};
use super::scalar::Type;
use super::surrogates;
use super::sys::{Boundary, Event, Parser};
use crate::limits::{MAX_DEPTH, MAX_DIGITS, MAX_TEXT, MAX_VALUES};
use crate::spelling::Spelling;
use crate::{Diagnostic, Dict, Entry, LineMap, List, Result, Span, Value, error, punctuation};

const STANDARD_TAG: &str = "tag:yaml.org,2002:";

/// Reads one document as the `yaml` renderer does. An empty one is `None`.
pub fn load(text: &str, lines: &LineMap) -> Result<Value> {
    load_as(Dialect::Sls, text, lines)
}

/// Reads one document as the given loader does. An empty one is `None`.
pub fn load_as(dialect: Dialect, text: &str, lines: &LineMap) -> Result<Value> {
    let text = crate::text::without_bom(text);
    super::plain::load(dialect, text, lines)
        .map_or_else(|| load_in_full(dialect, text, lines), Ok)
        .map_err(|problem| problem.about(crate::Code::DataSyntax))
}

pub(super) fn load_in_full(dialect: Dialect, text: &str, lines: &LineMap) -> Result<Value> {
    let marked = surrogates::mark(text);
    let is_marked = marked.len() != text.len();
    let (parser, places) = (Parser::new(&marked), Places::new(&marked, lines));
    Loader { parser, places, dialect, is_marked, anchors: HashMap::new(), size: Size::default() }.document()
}

struct Loader<'a> {
    parser: Parser<'a>,
    places: Places<'a>,
    dialect: Dialect,
    /// The text has been through [`surrogates::mark`].
    is_marked: bool,
    anchors: HashMap<String, Anchor>,
    /// How large the document is so far, with its aliases expanded.
    size: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    text: usize,
    depth: usize,
}

struct Anchor {
    span: Span,
    /// Unset until the end of the node.
    target: Option<(Node, Size)>,
}

#[derive(Clone)]
struct Node {
    value: Value,
    span: Span,
    /// [`Type::Merge`] or [`Type::Equals`], which may only be keys.
    reserved: Option<Type>,
}

impl Node {
    fn into_value(self) -> Result<Value> {
        match self.reserved {
            None => Ok(self.value),
            Some(_) => Err(error!("could not determine a constructor for a bare `=` or `<<`")
                .at(self.span)
                .hint("put it in quotes")),
        }
    }
}

impl Loader<'_> {
    fn document(&mut self) -> Result<Value> {
        if self.next_document()?.is_none() {
            return Ok(Value::None);
        }
        let value = self.node(0)?.map_or(Ok(Value::None), Node::into_value)?;
        match self.next_document()? {
            Some(span) => Err(error!("expected a single document in the stream, but found another document")
                .at(span)
                .hint("remove the `---`")),
            None => Ok(value),
        }
    }

    fn next_document(&mut self) -> Result<Option<Span>> {
        loop {
            match self.parser.next().map_err(|error| self.places.explain(&error))? {
                (Event::Boundary(Boundary::DocumentStart), line) => return Ok(Some(self.places.span(line))),
                (Event::Boundary(Boundary::StreamEnd), _) => return Ok(None),
                _ => {}
            }
        }
    }

    /// The next node, or `None` at the end of a list or mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Node>> {
        let (event, line) = self.parser.next().map_err(|error| self.places.explain(&error))?;
        let (span, before) = (self.places.span(line), self.size);
        self.size.depth = depth;
        let (anchor, node) = match event {
            Event::End | Event::Boundary(_) => {
                self.size = before;
                return Ok(None);
            }
            Event::Alias(name) => {
                let (node, size) = resolve(&self.anchors, name).map_err(|error| error.at(span))?;
                self.size = Size {
                    values: before.values + size.values,
                    text: before.text + size.text,
                    depth: depth + size.depth,
                };
                (None, Node { span: Span { spelling: node.span.spelling, ..span }, ..node })
            }
            Event::Scalar { anchor, tag, text, implicit } => {
                self.size.values += 1;
                self.size.text += text.len();
                let text = if self.is_marked { surrogates::unmark(text) } else { text.into() };
                (declare(&mut self.anchors, anchor, span)?, scalar(&text, tag, implicit, self.dialect, span)?)
            }
            Event::Start { anchor, tag, mapping } => {
                let (anchor, tag) = (declare(&mut self.anchors, anchor, span)?, tag.map(str::to_owned));
                self.size.values += 1;
                self.check_size(span)?;
                let value = if mapping { self.mapping(depth + 1)?.into() } else { self.sequence(depth + 1)?.into() };
                (
                    anchor,
                    Node {
                        value: tagged(value, tag.as_deref()).ok_or_else(|| unknown_tag(span))?,
                        span,
                        reserved: None,
                    },
                )
            }
        };
        self.check_size(span)?;
        if let Some(name) = anchor {
            let Size { values, text, depth: deepest } = self.size;
            let size = Size { values: values - before.values, text: text - before.text, depth: deepest - depth };
            self.anchors.insert(name, Anchor { span, target: Some((node.clone(), size)) });
        }
        self.size.depth = self.size.depth.max(before.depth);
        Ok(Some(node))
    }

    fn check_size(&self, span: Span) -> Result<()> {
        let problem = match self.size {
            Size { depth, .. } if depth > MAX_DEPTH => {
                error!("the YAML nests deeper than the limit of {MAX_DEPTH} levels")
            }
            Size { values, .. } if values > MAX_VALUES => {
                error!("the YAML expands past the limit of {MAX_VALUES} values")
            }
            Size { text, .. } if text > MAX_TEXT => error!("the YAML expands past the limit of {} MiB", MAX_TEXT >> 20),
            _ => return Ok(()),
        };
        Err(problem.at(span))
    }

    fn sequence(&mut self, depth: usize) -> Result<List> {
        let list = List::new();
        while let Some(node) = self.node(depth)? {
            let span = node.span;
            list.push_at(node.into_value()?, span);
        }
        Ok(list)
    }

    fn mapping(&mut self, depth: usize) -> Result<Dict> {
        let dict = Dict::of_kind(self.dialect.kind());
        // Most mappings in an SLS file are one argument, and a map's first growth would make room for three.
        dict.map_mut().reserve_exact(1);
        let mut merged = Vec::new();
        while let Some(key) = self.node(depth)? {
            let node = self.node(depth)?;
            let span = Span { spelling: node.as_ref().map(|node| node.span.spelling).unwrap_or_default(), ..key.span };
            let value = node.map_or(Ok(Value::None), Node::into_value)?;
            if key.reserved == Some(Type::Merge) {
                merged.extend(merge_sources(&value).map_err(|error| error.at(key.span))?);
            } else if key.value.is_hashable() {
                self.add(&dict, key.value, Entry { value, span })?;
            } else {
                let error = error!("found unacceptable key: {} cannot be a key", key.value.describe()).at(key.span);
                return Err(if key.value.as_dict().is_some() { error.hint(UNRENDERED) } else { error });
            }
        }
        if merged.is_empty() { Ok(dict) } else { self.merge(&merged, &dict) }
    }

    /// Merged keys come first, and yield to the mapping's own. Salt refuses a key that two merged mappings share.
    fn merge(&self, sources: &[Dict], own: &Dict) -> Result<Dict> {
        let dict = Dict::of_kind(own.kind());
        for source in sources {
            for (key, entry) in source.map().iter() {
                if self.dialect == Dialect::Standard || !own.contains(key) {
                    self.add(&dict, key.clone(), entry.clone())?;
                }
            }
        }
        dict.update(own);
        Ok(dict)
    }

    fn add(&self, dict: &Dict, key: Value, entry: Entry) -> Result<()> {
        let span = entry.span;
        match dict.map_mut().insert(key.clone(), entry) {
            Some(first) if self.dialect != Dialect::Standard => Err(conflict(&key, first.span, span)),
            _ => Ok(()),
        }
    }
}

fn conflict(key: &Value, first: Span, second: Span) -> Diagnostic {
    let error = error!("found conflicting ID '{key}'").at(second);
    if first == second && first.is_known() {
        error.hint("this line gives the same key twice; in a loop or a macro, make a variable part of the key")
    } else {
        error
            .note("first declared at", first)
            .hint("a key may appear only once in a mapping; rename one, or join the two")
    }
}

fn scalar(text: &str, tag: Option<&str>, implicit: bool, dialect: Dialect, span: Span) -> Result<Node> {
    if implicit && dialect != Dialect::Standard && punctuation::spoils_item(text) {
        return Err(error!("this looks like an item of a list, but YAML reads it as text").at(span));
    }
    let kind = match tag {
        _ if implicit => Type::of_plain(text),
        None | Some("!") => Type::Text,
        Some(tag) => tag.strip_prefix(STANDARD_TAG).and_then(Type::of_tag).ok_or_else(|| unknown_tag(span))?,
    };
    let value = kind.read(text, dialect == Dialect::Standard).ok_or_else(|| {
        let problem = match kind {
            Type::Int if text.len() > MAX_DIGITS => {
                error!("the number is longer than the limit of {MAX_DIGITS} digits")
            }
            Type::Binary => error!("failed to decode base64 data"),
            Type::Bool => error!("the value is not a boolean"),
            _ => error!("the value is read as a number, but is not one"),
        };
        problem.at(span).hint("if it is text, put it in quotes")
    })?;
    let span = Span { spelling: Spelling::of(text, &value), ..span };
    Ok(Node { value, span, reserved: matches!(kind, Type::Merge | Type::Equals).then_some(kind) })
}

/// Applies the tag of a list or mapping, if it is one that fits.
fn tagged(value: Value, tag: Option<&str>) -> Option<Value> {
    let Some(tag) = tag.filter(|tag| *tag != "!") else { return Some(value) };
    let pair = |item: &Value| match &item.as_dict()?.items()[..] {
        [(key, value)] => Some(Value::tuple([key.clone(), value.clone()])),
        _ => None,
    };
    match (tag.strip_prefix(STANDARD_TAG)?, &value) {
        ("map" | "omap", Value::Dict(_)) | ("seq", Value::List(_)) => Some(value),
        ("set", Value::Dict(members)) => Some(Value::Set(members.map_values(|_| Value::None))),
        ("pairs", Value::List(list)) => list.items().iter().map(pair).collect::<Option<List>>().map(Value::List),
        _ => None,
    }
}

fn unknown_tag(span: Span) -> Diagnostic {
    error!("could not determine a constructor for the tag").at(span).hint("a value that starts with `!` needs quotes")
}

/// The mappings that the value of `<<` names, in the order that their keys take.
fn merge_sources(value: &Value) -> Result<Vec<Dict>> {
    let source = |value: &Value| {
        value
            .as_dict()
            .cloned()
            .ok_or_else(|| error!("expected a mapping or list of mappings for merging, but found {}", value.describe()))
    };
    match value {
        Value::List(list) => list.items().iter().rev().map(source).collect(),
        _ => Ok(vec![source(value)?]),
    }
}

fn declare(anchors: &mut HashMap<String, Anchor>, name: Option<&str>, span: Span) -> Result<Option<String>> {
    let Some(name) = name else { return Ok(None) };
    match anchors.insert(name.to_owned(), Anchor { span, target: None }) {
        Some(first) => Err(error!("found duplicate anchor").at(span).note("first declared at", first.span)),
        None => Ok(Some(name.to_owned())),
    }
}

fn resolve(anchors: &HashMap<String, Anchor>, name: &str) -> Result<(Node, Size)> {
    let anchor = anchors.get(name).ok_or_else(|| error!("found undefined alias").hint(QUOTE_STAR))?;
    anchor.target.clone().ok_or_else(|| error!("found an alias inside its own anchor").note("declared at", anchor.span))
}
