//! The functions that a template or a script calls.

use natron_python::Kind;

use super::{Mentions, after, is_dotted, leading_name, quoted_name};

pub(super) fn scan(path: &str, text: &str, found: &mut Mentions) {
    // Elsewhere, `salt` may be something else.
    let is_template = [".sls", ".jinja", ".jinja2", ".j2"].iter().any(|end| path.ends_with(end));
    for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| text.contains("salt")) {
        for rest in after(text, "salt") {
            if let Some(name) = rest.strip_prefix('[').and_then(quoted_name) {
                found.add(Kind::Modules, name, line, is_template);
            } else if let Some(name) = rest.strip_prefix(".get(").and_then(quoted_name) {
                found.add(Kind::Modules, name, line, false);
            } else if let Some(rest) = rest.strip_prefix('.') {
                let name = leading_name(rest);
                if rest[name.len()..].trim_start().starts_with('(') {
                    found.add(Kind::Modules, name, line, false);
                }
            }
        }
        for rest in after(text, "__slot__:salt:") {
            found.add(Kind::Modules, leading_name(rest), line, true);
        }
        for (start, kind) in [
            ("salt-call ", Kind::Modules),
            ("salt-run ", Kind::Runners),
            ("saltutil.runner", Kind::Runners),
            ("saltutil.wheel", Kind::Wheel),
        ] {
            for rest in text.split(start).skip(1) {
                let mut words = rest.split(|c: char| c.is_whitespace() || "'\"()[],;".contains(c));
                if let Some(name) =
                    words.find_map(|word| Some(word.trim_start_matches("name=")).filter(|word| is_dotted(word)))
                {
                    found.add(kind, name, line, false);
                }
            }
        }
    }
}

/// The functions that a template asks about, as in `'zfs.list' in salt`.
pub(super) fn tested(text: &str) -> Vec<&str> {
    fn last_name(before: &str) -> Option<&str> {
        before.trim_end_matches(" not").strip_suffix(['\'', '"'])?.rsplit(['\'', '"']).next()
    }
    let asked = text.match_indices(" in salt").filter_map(|(start, _)| last_name(&text[..start]));
    let defined = text.match_indices("] is ").filter_map(|(start, _)| last_name(&text[..start]));
    asked.chain(defined).collect()
}
