//! logrotate's configuration, read so that one directive can be changed where it stands.

use std::ops::Range;

use natron_data::Value;

use crate::program::is_among;

pub(super) const SCRIPTS: [&str; 5] = ["firstaction", "lastaction", "prerotate", "postrotate", "preremove"];
/// Of the directives in each group the last one counts. So it is with a directive and the same after `no`.
const RIVALS: [&str; 2] = ["hourly daily weekly monthly yearly size", "ifempty notifempty"];

/// The ranges are of the text's bytes.
pub(super) struct Directive<'a> {
    pub key: &'a str,
    /// The rest of its line, or a script's lines.
    argument: &'a str,
    span: Range<usize>,
}

/// The directives for some logs. The file's global ones are a block with no names.
#[derive(Default)]
pub(super) struct Block<'a> {
    pub names: Vec<&'a str>,
    pub directives: Vec<Directive<'a>>,
    /// Where the line that closes it starts.
    end: usize,
}

/// Text that is a whole number is that number.
pub(super) fn typed(text: &str) -> Value {
    text.parse::<i64>().map_or_else(|_| text.split_whitespace().collect::<Vec<_>>().join(" ").into(), Value::from)
}

impl Directive<'_> {
    pub fn value(&self) -> Value {
        match self.argument {
            script if SCRIPTS.contains(&self.key) => script.lines().map(str::trim).collect::<Vec<_>>().into(),
            "" => true.into(),
            argument => typed(argument),
        }
    }
}

/// The paths on a line. One in quotes may hold spaces, and keeps its quotes.
pub(super) fn paths(mut line: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    while let Some(first) = {
        line = line.trim_start();
        line.chars().next()
    } {
        let closing = "\"'".contains(first).then(|| line[1..].find(first).map(|index| index + 2)).flatten();
        let (path, rest) = line.split_at(closing.or_else(|| line.find(char::is_whitespace)).unwrap_or(line.len()));
        paths.push(path);
        line = rest;
    }
    paths
}

/// The global block, and then the others.
pub(super) fn parse(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut open, mut is_inside) = (vec![Block::default()], Block::default(), false);
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len()..*end, line.trim()))
    });
    while let Some((mut span, line)) = lines.next() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.starts_with('}') {
            if std::mem::take(&mut is_inside) {
                blocks.push(Block { end: span.start, ..std::mem::take(&mut open) });
            }
        } else if !is_inside && (line.starts_with(['/', '~', '"', '\'', '*', '{']) || line.ends_with('{')) {
            let names = line.split_once('{').filter(|(_, rest)| rest.trim().is_empty() || rest.trim().starts_with('#'));
            is_inside = names.is_some();
            open.names.extend(paths(names.map_or(line, |(names, _)| names)));
        } else {
            let (key, rest) = line.split_at(line.find(|c: char| c.is_whitespace() || c == '=').unwrap_or(line.len()));
            let mut argument = rest.trim_start().trim_start_matches('=').trim_start();
            if SCRIPTS.contains(&key) {
                let last =
                    lines.find(|(_, line)| *line == "endscript").map_or(text.len()..text.len(), |(span, _)| span);
                (argument, span.end) = (&text[span.end..last.start], last.end);
            }
            if is_inside { &mut open } else { &mut blocks[0] }.directives.push(Directive { key, argument, span });
        }
    }
    blocks
}

fn are_rivals(a: &str, b: &str) -> bool {
    a.strip_prefix("no") == Some(b)
        || b.strip_prefix("no") == Some(a)
        || RIVALS.iter().any(|group| is_among(a, group) && is_among(b, group))
}

/// A directive's lines. False has none.
pub(super) fn written(key: &str, value: &Value, indentation: &str) -> String {
    match (value, value.to_vec()) {
        (Value::Bool(false), _) => String::new(),
        (Value::Bool(true), _) => format!("{indentation}{key}\n"),
        (_, Some(script)) => {
            let body: String = script.iter().map(|line| format!("{indentation}    {line}\n")).collect();
            format!("{indentation}{key}\n{body}{indentation}endscript\n")
        }
        _ => format!("{indentation}{key} {value}\n"),
    }
}

impl Block<'_> {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.directives.iter().rfind(|directive| directive.key == key).map(Directive::value)
    }

    /// Whether it is the block of a path, or of several that are given together.
    pub fn is_of(&self, wanted: &[&str]) -> bool {
        let quotes = ['"', '\''];
        let has = |path: &&str| self.names.iter().any(|own| own.trim_matches(quotes) == path.trim_matches(quotes));
        !wanted.is_empty() && wanted.iter().all(has)
    }

    /// The text with one directive of this block set, where the last of its name is. Its others go.
    pub fn with(&self, text: &str, key: &str, value: &Value) -> String {
        let indentation = |directive: &Directive<'_>| {
            let line = &text[directive.span.clone()];
            &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
        };
        let own: Vec<_> = self.directives.iter().filter(|directive| directive.key == key).collect();
        let is_global = self.names.is_empty() && self.end == 0;
        let usual = if is_global { "" } else { "    " };
        let lines = written(key, value, own.last().copied().or(self.directives.first()).map_or(usual, indentation));
        // A global directive applies only to what follows it, and it must follow any that would override it.
        let rival = self.directives.iter().rfind(|directive| is_global && are_rivals(directive.key, key));
        let place = own.last().map(|last| last.span.start).or(rival.map(|rival| rival.span.end)).unwrap_or(self.end);
        let mut edited = text[..place].to_owned();
        for earlier in own.iter().rev().skip(1) {
            edited.replace_range(earlier.span.clone(), "");
        }
        let gap = if edited.is_empty() || edited.ends_with('\n') { "" } else { "\n" };
        format!("{edited}{gap}{lines}{}", &text[own.last().map_or(place, |last| last.span.end)..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_read_back_and_leaves_other_directives_alone() {
        let global =
            ["rotate 4\n", "rotatex=1\n", "compress\n", "compresscmd /bin/xz\n", "weekly\n", "# rotate {\n", "\n"];
        let inner = ["\trotate 9\n", " compresscmd é\n", " nocompress\n", " postrotate\n rotate 1 }\n }\n endscript\n"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let mut some = |pieces: &[&'static str]| {
                (0..random.usize(..5)).filter_map(|_| random.choice(pieces).copied()).collect::<String>()
            };
            let text = format!("{}/a\n\"/b c\" {{\n{}}}\n{}daily", some(&global), some(&inner), some(&global));
            let keys = ["rotate", "compress", "compresscmd", "rotatex", "postrotate", "daily", "monthly"];
            let settings =
                |text: &str| parse(text).iter().map(|block| keys.map(|key| block.get(key))).collect::<Vec<_>>();
            for (index, key, value) in [
                (0, 0, Value::from(0)),
                (1, 0, 7.into()),
                (0, 1, false.into()),
                (1, 1, true.into()),
                (0, 6, true.into()),
            ] {
                let mut expected = settings(&text);
                expected[index][key] = Some(value.clone()).filter(|value| value.as_bool() != Some(false));
                assert_eq!(settings(&parse(&text)[index].with(&text, keys[key], &value)), expected, "{text}");
            }
        }
    }
}
