//! The names in block YAML, known by the keys that they stand under.

use natron_data::{LineMap, Value, yaml};
use natron_python::Kind;

use super::{Mentions, WrittenArgument, WrittenState, blanked, is_dotted, is_word};

/// One line.
#[derive(Clone, Copy)]
struct Entry<'a> {
    line: usize,
    /// Where its text starts, after any dash.
    indent: usize,
    is_item: bool,
    /// All of it, if it has no colon.
    key: &'a str,
    value: Option<&'a str>,
}

impl<'a> Entry<'a> {
    fn read(line: usize, text: &'a str) -> Option<Self> {
        let body = text.trim_start_matches([' ', '\t']);
        let item = body.strip_prefix("- ").map(str::trim_start);
        let body = item.unwrap_or(body);
        let indent = text.len() - body.len();
        let body = body.split(" #").next()?.trim_end();
        let (key, value) = match body.split_once(": ").or_else(|| Some((body.strip_suffix(':')?, ""))) {
            Some((key, value)) => (key, Some(value.trim())),
            None => (body, None),
        };
        let entry = Self { line, indent, is_item: item.is_some(), key: unquoted(key), value };
        (!body.is_empty() && !body.starts_with('#')).then_some(entry)
    }

    fn word(&self) -> &'a str {
        unquoted(self.value.unwrap_or_default())
    }
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['\'', '"'])
}

/// What the names under a key are.
fn kind_under(key: &str) -> Option<Kind> {
    Some(match key {
        "module" | "module.run" | "module.wait" | "module.watch" | "salt.function" | "mine_functions" => Kind::Modules,
        "salt.runner" => Kind::Runners,
        "salt.wheel" => Kind::Wheel,
        "beacons" | "beacon.present" => Kind::Beacons,
        "engines" => Kind::Engines,
        "ext_pillar" => Kind::Pillar,
        "master_tops" => Kind::Tops,
        "returner" | "return" | "event_return" => Kind::Returners,
        _ => return None,
    })
}

pub(super) fn scan(path: &str, text: &str, is_state: &dyn Fn(&str) -> bool, found: &mut Mentions) {
    let text = blanked(text, "{%", "%}");
    let entries: Vec<_> = (1..).zip(text.lines()).filter_map(|(line, text)| Entry::read(line, text)).collect();
    let may_hold_states = [".sls", ".jinja", ".jinja2", ".j2"].iter().any(|end| path.ends_with(end));
    let mut above = Vec::<Entry<'_>>::new();
    // The places in `found.names` of what stands where only a state can.
    let mut in_place = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        above.truncate(above.partition_point(|parent| parent.indent < entry.indent));
        settings(entry, &above, found);
        if let Some(state) = state_of(entry, &above).filter(|_| may_hold_states) {
            let next = entries.get(index + 1).filter(|next| next.indent > entry.indent);
            let is_in_place = above.len() + usize::from(entry.indent == 0) == 1
                && above.iter().all(|id| id.indent == 0 && kind_under(id.key).is_none())
                && next.is_none_or(|next| next.is_item);
            if is_in_place {
                in_place.push(found.names.len());
            }
            found.add(Kind::States, &state, entry.line, false);
            let list = above.last().filter(|_| entry.is_item).map_or(entry.indent, |module| module.indent);
            let arguments = arguments(entries[index + 1..].iter().take_while(|own| own.indent > list));
            found.states.push(WrittenState { function: state, line: entry.line, arguments });
        }
        above.push(*entry);
    }
    // Otherwise the file is data.
    let holds_states = path.ends_with(".sls") && !path.ends_with("top.sls");
    if holds_states && in_place.iter().any(|place| is_state(&found.names[*place].name)) {
        in_place.iter().for_each(|place| found.names[*place].is_sure = true);
    }
}

/// The state function that a line may name.
fn state_of(entry: &Entry<'_>, above: &[Entry<'_>]) -> Option<String> {
    let name = match (above.last(), entry.value) {
        (_, Some(_)) if entry.indent == 0 => entry.word().to_owned(),
        (Some(module), None) if entry.is_item && module.indent > 0 => format!("{}.{}", module.key, entry.key),
        (_, None | Some("" | "[]")) if entry.indent > 0 && !entry.is_item => entry.key.to_owned(),
        _ => return None,
    };
    is_dotted(&name).then_some(name)
}

/// The items that are least indented.
fn arguments<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Vec<WrittenArgument> {
    let mut entries = entries.filter(|entry| entry.is_item).peekable();
    let indent = entries.peek().map(|first| first.indent);
    let argument = |entry: &Entry<'_>| {
        let text = entry.value?;
        // What a template gives, or what follows on other lines, is there but unknown.
        let known = Some(text).filter(|text| !text.is_empty() && !text.contains("{{"));
        let value = known.and_then(|text| yaml::load(text, &LineMap::NONE).ok()).unwrap_or_else(|| Value::from("{{"));
        Some(WrittenArgument { name: entry.key.to_owned(), text: text.to_owned(), value, line: entry.line })
    };
    entries.filter(|entry| Some(entry.indent) == indent).filter_map(argument).collect()
}

/// The names that a line gives as a setting, or as something to call.
fn settings(entry: &Entry<'_>, above: &[Entry<'_>], found: &mut Mentions) {
    let (key, word, line) = (entry.key, entry.word(), entry.line);
    match key {
        "fun" | "function" | "mine_function" => found.add(Kind::Modules, word, line, false),
        "template" if entry.is_item => found.add(Kind::Renderers, word, line, false),
        "renderer" if entry.indent == 0 => word.split('|').for_each(|name| found.add_renderers(name.trim(), line)),
        "driver" => found.add(Kind::Sdb, word, line, false),
        "returner" | "return" | "event_return" | "master_job_cache" | "ext_job_cache" => {
            for name in word.split([',', '[', ']']).map(unquoted).filter(|name| *name != "local_cache") {
                found.add(Kind::Returners, name, line, false);
            }
        }
        _ => {}
    }
    // A reactor's file.
    match key.split_once('.').filter(|_| entry.indent > 0) {
        Some(("local" | "caller", name)) => found.add(Kind::Modules, name, line, false),
        Some(("runner", name)) => found.add(Kind::Runners, name, line, false),
        Some(("wheel", name)) => found.add(Kind::Wheel, name, line, false),
        _ => {}
    }
    // An ID stands in for `name`.
    if let (Some(kind), [id]) = (kind_under(key).filter(|_| key.contains('.')), above) {
        found.add(kind, id.key, id.line, false);
    }
    if let Some((depth, kind)) =
        above.iter().rev().enumerate().find_map(|(depth, own)| Some((depth, kind_under(own.key)?)))
    {
        let is_named = matches!(key, "name" | "beacon_module");
        if kind.has_functions() || (depth == 0 && (is_named || is_word(key))) {
            found.add(kind, if is_named { word } else { key.split(':').next().unwrap_or(key) }, line, false);
        }
    }
}
