//! What a site's Python imports and calls.

use natron_python::Kind;

use super::{Mentions, after, blanked, leading_name, quoted_name};

pub(crate) struct Import {
    /// A module, and perhaps what is taken from it: `salt.utils.path.which`.
    pub name: String,
    pub line: usize,
    /// It is inside a `try`, or is an attribute that the text alone cannot place.
    pub is_optional: bool,
}

/// Whether Salt would load a file, and not only copy it to a minion.
pub(crate) fn is_for_salt(path: &str, text: &str) -> bool {
    let is_module_directory = |name: &str| name.strip_prefix('_').and_then(Kind::of_directory).is_some();
    path.ends_with(".sls")
        || path.split('/').any(is_module_directory)
        || ["__salt__", "__opts__", "__virtual__"].iter().any(|name| text.contains(name))
        || text.lines().any(|line| line.starts_with("import salt") || line.starts_with("from salt"))
}

pub(super) fn scan(path: &str, text: &str, found: &mut Mentions) {
    if !is_for_salt(path, text) {
        return;
    }
    let calls = if path.contains("runners/") { Kind::Runners } else { Kind::Modules };
    let text = blanked(&blanked(text, "\"\"\"", "\"\"\""), "'''", "'''");
    let lines: Vec<_> = text
        .lines()
        .map(|line| line.split(" #").next().filter(|_| !line.starts_with('#')).unwrap_or_default())
        .collect();
    let mut open_try = None;
    for (index, text) in lines.iter().enumerate().filter(|(_, text)| !text.trim().is_empty()) {
        let (line, statement) = (index + 1, text.trim_start());
        let indent = text.len() - statement.len();
        open_try = open_try.filter(|own| indent > *own || statement.starts_with("except"));
        if statement.starts_with("try:") {
            open_try = open_try.or(Some(indent));
        }
        let imported = imported(&lines[index..]);
        let mut import = |name: String, is_optional| found.imports.push(Import { name, line, is_optional });
        if imported.is_empty() {
            after(text, "salt.").for_each(|rest| import(format!("salt.{}", leading_name(rest)), true));
        }
        imported.into_iter().for_each(|name| import(name, open_try.is_some()));
        after(text, "__utils__[").filter_map(quoted_name).for_each(|name| import(format!("salt.utils.{name}"), true));
        for (table, kind) in [("__salt__[", calls), ("salt[", Kind::Modules), ("__states__[", Kind::States)] {
            after(text, table).filter_map(quoted_name).for_each(|name| found.add(kind, name, line, false));
        }
        // A state as data: `"pkg.installed": [`.
        for (end, _) in text.match_indices(": [") {
            let key = text[..end].strip_suffix(['\'', '"']).and_then(|before| before.rsplit(['\'', '"']).next());
            found.add(Kind::States, key.unwrap_or_default(), line, false);
        }
    }
}

/// What the statement on the first of some lines imports.
fn imported(lines: &[&str]) -> Vec<String> {
    let names = |list: &str| {
        let names = list.split(',').map(|item| leading_name(item.trim_start_matches(['(', ' ', '\t'])).to_owned());
        names.filter(|name| !name.is_empty()).collect::<Vec<_>>()
    };
    let statement = lines[0].trim_start();
    if let Some(list) = statement.strip_prefix("import ") {
        return names(list);
    }
    let Some((module, first)) = statement.strip_prefix("from ").and_then(|rest| rest.split_once(" import ")) else {
        return Vec::new();
    };
    let module = module.trim();
    if module.starts_with('.') || leading_name(module) != module {
        return Vec::new();
    }
    let more = if first.contains('(') { lines.iter().position(|line| line.contains(')')).unwrap_or(0) } else { 0 };
    let list = [&[first], &lines[1..=more]].concat().join(" ");
    let taken = names(&list).into_iter().map(|name| format!("{module}.{name}"));
    taken.chain([module.to_owned()]).collect()
}
