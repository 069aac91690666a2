//! How a target was read, in words.

use natron_data::{Value, glob, path};

use crate::{Minion, Target, Test};

/// A part of a target.
#[derive(Debug)]
pub struct Reading {
    /// Such as `all of`, or ``the id matches `web*` ``.
    pub words: String,
    /// Whether it holds for the minion that was asked about.
    pub holds: Option<bool>,
    /// The value of the grain that it looks at.
    pub found: Option<Value>,
    pub parts: Vec<Reading>,
}

impl Target {
    pub fn reading(&self, minion: Option<&Minion<'_>>) -> Reading {
        self.test.reading(minion)
    }

    /// Parts that look like another kind of target. They may be meant, so only a checker mentions them.
    pub fn suspicions(&self) -> Vec<String> {
        let mut found = Vec::new();
        self.test.leaves(&mut |test| {
            found.extend(match test {
                Test::Glob(pattern) => as_compound(pattern).or_else(|| suspicion(pattern)),
                Test::Pcre(_, pattern) => as_compound(pattern),
                Test::Grain(query) | Test::Pillar(query) => as_compound(&query.expression),
                _ => None,
            })
        });
        found
    }
}

/// For a compound target that was given to another matcher. A grain's value may have an `and` of its own.
fn as_compound(text: &str) -> Option<String> {
    let is_prefixed =
        |word: &str| matches!(word.as_bytes(), [b'G' | b'P' | b'I' | b'J' | b'L' | b'S' | b'E' | b'N', b'@', ..]);
    let words = Vec::from_iter(text.split_whitespace());
    let joins = |pair: &[&str]| matches!(pair[0], "and" | "or" | "not") && pair[1].contains([':', '*']);
    (words.iter().any(|word| is_prefixed(word)) || words.windows(2).any(joins)).then(|| {
        format!("`{text}` is matched as one pattern: only the compound matcher reads `@`, `and`, `or` and `not`")
    })
}

fn suspicion(pattern: &str) -> Option<String> {
    let is_network = pattern.split_once('/').is_some_and(|(address, _)| address.parse::<std::net::IpAddr>().is_ok());
    let advice = match pattern.as_bytes() {
        [b'g' | b'p' | b'i' | b'j' | b'l' | b's' | b'e' | b'n', b'@', ..] => {
            "the letter before `@` is a capital".into()
        }
        _ if is_network => format!("for a subnet, write `S@{pattern}`"),
        _ if pattern.contains(['|', '^', '$', '\\']) && !glob::is_pattern(&pattern.replace(['*', '?'], "")) => {
            format!("for a regular expression, write `E@{pattern}`")
        }
        _ if pattern.contains('{') => "a glob has no braces".into(),
        _ if pattern.contains(',') && !pattern.contains('[') => format!("for a list of ids, write `L@{pattern}`"),
        // An id may be an IPv6 address or a hardware address.
        _ if pattern.split_once(':').is_some_and(|(key, _)| !key.bytes().all(|byte| byte.is_ascii_hexdigit())) => {
            format!("for a grain, write `G@{pattern}`")
        }
        _ => return None,
    };
    Some(format!("`{pattern}` is matched against the minion's id, as a glob: {advice}"))
}

impl Test {
    fn reading(&self, minion: Option<&Minion<'_>>) -> Reading {
        let (words, parts) = match self {
            Self::All(tests) | Self::Any(tests) if tests.len() == 1 => return tests[0].reading(minion),
            Self::Any(tests) if tests.is_empty() => ("nothing".into(), &[][..]),
            Self::All(tests) => ("all of".into(), &tests[..]),
            Self::Any(tests) => ("any of".into(), &tests[..]),
            Self::Not(test) => ("not".into(), std::slice::from_ref(&**test)),
            leaf => (leaf.words(), &[][..]),
        };
        let found = match (self, minion) {
            (Self::Grain(query), Some(minion)) => {
                query.keys().find_map(|(key, delimiter)| path::get(&minion.grains.clone().into(), key, delimiter))
            }
            (Self::Subnet(..), Some(minion)) => minion.grains.get("ipv4"),
            _ => None,
        };
        let holds = minion.map(|minion| self.holds(minion) == Some(true));
        Reading { words, holds, found, parts: parts.iter().map(|part| part.reading(minion)).collect() }
    }

    fn words(&self) -> String {
        match self {
            Self::Glob(pattern) => format!("the id matches the glob `{pattern}`"),
            Self::Pcre(_, pattern) => format!("the id starts with a match of the regular expression `{pattern}`"),
            Self::List(ids) => {
                let sorted: std::collections::BTreeSet<_> = ids.iter().map(String::as_str).collect();
                format!("the id is one of `{}`", Vec::from_iter(sorted).join(","))
            }
            Self::Range(_, range) => format!("the id or the grain `fqdn` is in the range `{range}`"),
            Self::Grain(query) => format!("the grain {query}"),
            Self::Pillar(query) => format!("the pillar key {query}"),
            Self::Subnet(_, network) => format!("an address is in `{network}`"),
            _ => "a part that cannot be read".into(),
        }
    }

    fn leaves(&self, visit: &mut dyn FnMut(&Self)) {
        match self {
            Self::Not(test) => test.leaves(visit),
            Self::All(tests) | Self::Any(tests) => tests.iter().for_each(|test| test.leaves(visit)),
            leaf => visit(leaf),
        }
    }
}
