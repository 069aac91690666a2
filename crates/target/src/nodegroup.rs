//! Replaces `N@name` with the words of the group, as Salt does: by pasting them in.

use natron_data::limits::MAX_DEPTH;
use natron_data::{Result, Value, bail, closest};

use crate::Parser;
use crate::compound::is_operator;

const MAX_WORDS: usize = 100_000;

fn group_name(word: &str) -> Option<&str> {
    word.strip_prefix("N@").filter(|name| !name.is_empty())
}

#[derive(Default)]
struct Expansion {
    words: Vec<String>,
    /// The groups being expanded.
    open: Vec<String>,
    words_read: usize,
}

impl Parser<'_> {
    pub(crate) fn expand_nodegroups(&mut self, words: &[String]) -> Result<Vec<String>> {
        let mut expansion = Expansion::default();
        for (index, word) in words.iter().enumerate() {
            let Some(name) = group_name(word) else {
                expansion.words.push(word.clone());
                continue;
            };
            let start = expansion.words.len();
            self.expand(name, &mut expansion)?;
            let neighbours = [index.checked_sub(1), Some(index + 1)].map(|at| words.get(at?).map(String::as_str));
            if is_split_by(&expansion.words[start..], neighbours) {
                self.warn(format!("the words of `{word}` are pasted in without parentheses, so the operator beside it applies to only some of them; write `( {word} )`"));
            }
        }
        Ok(expansion.words)
    }

    fn expand(&mut self, name: &str, expansion: &mut Expansion) -> Result<()> {
        let Some(words) = self.definition(name, &expansion.open) else { return Ok(()) };
        expansion.words_read += words.len() + 1;
        if expansion.open.len() == MAX_DEPTH || expansion.words_read > MAX_WORDS {
            bail!("the nodegroup `{name}` expands past the limit of {MAX_DEPTH} levels or {MAX_WORDS} words");
        }
        if let Some(word) = self.as_id_list(name, &words) {
            expansion.words.push(word);
            return Ok(());
        }
        // Only groups within groups, and the groups that hold them, get parentheses.
        let enclosed = !expansion.open.is_empty() || words.iter().any(|word| group_name(word).is_some());
        expansion.open.push(name.to_owned());
        let start = expansion.words.len();
        for word in words {
            match group_name(&word) {
                Some(inner) => self.expand(inner, expansion)?,
                None => expansion.words.push(word),
            }
        }
        if enclosed && expansion.words.len() > start {
            expansion.words.insert(start, "(".to_owned());
            expansion.words.push(")".to_owned());
        }
        expansion.open.pop();
        Ok(())
    }

    /// The words of a group. One that cannot be used stands for no words at all.
    fn definition(&mut self, name: &str, open: &[String]) -> Option<Vec<String>> {
        let problem = match self.nodegroups.get(name) {
            _ if open.iter().any(|outer| outer == name) => "holds itself".to_owned(),
            Some(Value::Str(text)) => return Some(text.split_whitespace().map(str::to_owned).collect()),
            Some(Value::List(list)) => return Some(list.items().iter().map(Value::to_string).collect()),
            Some(other) => format!("must be text or a list, not {}", other.describe()),
            None => match closest(name, self.nodegroups.keys().iter().map(Value::to_string)) {
                Some(meant) => format!("is not defined; did you mean `{meant}`?"),
                None => "is not defined".to_owned(),
            },
        };
        self.has_undefined_nodegroup |= !self.nodegroups.contains(name);
        self.warn(format!("the nodegroup `{name}` {problem}"));
        None
    }

    /// A group with no operator, star or prefix is a list of ids, or a regular expression if it looks like one.
    fn as_id_list(&mut self, name: &str, words: &[String]) -> Option<String> {
        let is_id = |word: &String| {
            !is_operator(word) && !word.contains('*') && !matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
        };
        if !words.iter().all(is_id) {
            return None;
        }
        let joined = words.join(",");
        let is_regex = joined.contains(['(', ')', '[', ']', '{', '}', '\\', '?']);
        if is_regex && words.len() > 1 {
            self.warn(format!(
                "the nodegroup `{name}` is read as one regular expression, commas and all; put `or` between its items"
            ));
        }
        Some(format!("{}@{joined}", if is_regex { 'E' } else { 'L' }))
    }
}

/// Whether the operators before and after some words bind tighter than one among them.
fn is_split_by(words: &[String], [before, after]: [Option<&str>; 2]) -> bool {
    let mut depth = 0;
    words.iter().any(|word| {
        depth += i32::from(word == "(") - i32::from(word == ")");
        depth == 0
            && match word.as_str() {
                "or" => matches!(before, Some("and" | "not")) || matches!(after, Some("and" | "not")),
                "and" => before == Some("not"),
                _ => false,
            }
    })
}
