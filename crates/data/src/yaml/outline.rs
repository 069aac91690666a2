//! Where a document's keys and values are in its text, so that one can be changed and the rest left as written.

use std::ops::Range;

use super::sys::{Boundary, Event, Parser};
use crate::limits::MAX_DEPTH;
use crate::{Result, bail, error};

/// A scalar, alias, list or mapping.
pub struct Node {
    /// Its bytes in the text, with its anchor and tag.
    pub range: Range<usize>,
    pub has_anchor: bool,
    pub kind: NodeKind,
}

pub enum NodeKind {
    Scalar,
    Alias,
    List,
    /// `is_flow` says that it is written in braces.
    Mapping {
        is_flow: bool,
        entries: Vec<(Node, Node)>,
    },
}

/// The top node of the first document, if there is one. [`super::load`] explains syntax errors better.
pub fn outline(text: &str) -> Result<Option<Node>> {
    next_node(&mut Parser::new(text), 0)
}

/// `None` at the end of a list, a mapping or the text.
fn next_node(parser: &mut Parser<'_>, depth: usize) -> Result<Option<Node>> {
    if depth > MAX_DEPTH {
        bail!("the YAML nests deeper than the limit of {MAX_DEPTH} levels");
    }
    let (event, _) = parser.next().map_err(|error| error!("{}", error.problem))?;
    let (kind, has_anchor) = match event {
        Event::End | Event::Boundary(Boundary::StreamEnd) => return Ok(None),
        Event::Boundary(_) => return next_node(parser, depth),
        Event::Alias(_) => (NodeKind::Alias, false),
        Event::Scalar { anchor, .. } => (NodeKind::Scalar, anchor.is_some()),
        Event::Start { anchor, mapping, .. } => {
            let has_anchor = anchor.is_some();
            return collection(parser, mapping, has_anchor, depth).map(Some);
        }
    };
    Ok(Some(Node { range: parser.range.clone(), has_anchor, kind }))
}

fn collection(parser: &mut Parser<'_>, is_mapping: bool, has_anchor: bool, depth: usize) -> Result<Node> {
    let start = parser.range.start;
    let mut children = Vec::new();
    while let Some(child) = next_node(parser, depth + 1)? {
        children.push(child);
    }
    // Only a bracket takes up room. A block's end is reported after the comments that follow it.
    let is_flow = !parser.range.is_empty();
    let end = match children.last() {
        Some(last) if !is_flow => last.range.end,
        _ => parser.range.end,
    };
    let kind = if is_mapping {
        let mut children = children.into_iter();
        let entries = std::iter::from_fn(|| children.next().zip(children.next())).collect();
        NodeKind::Mapping { is_flow, entries }
    } else {
        NodeKind::List
    };
    Ok(Node { range: start..end, has_anchor, kind })
}

#[cfg(test)]
mod tests {
    use super::{NodeKind, outline};

    #[test]
    fn ranges_are_in_bytes_and_leave_out_comments() {
        let text = "# 中文\né: {a: 1} # why\nlist:\n- 'x'\n- y\n# after\nlast: &z 1.10\n";
        let NodeKind::Mapping { is_flow, entries } = outline(text).unwrap().unwrap().kind else { panic!() };
        let written: Vec<_> =
            entries.iter().map(|(key, value)| (&text[key.range.clone()], &text[value.range.clone()])).collect();
        assert!(!is_flow);
        assert_eq!(written, [("é", "{a: 1}"), ("list", "- 'x'\n- y"), ("last", "&z 1.10")]);
    }
}
