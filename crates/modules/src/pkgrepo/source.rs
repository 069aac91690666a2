//! One source of apt's, and its one-line form (sources.list(5)).

use std::collections::{BTreeMap, BTreeSet};

use natron_data::posix::url_unquote;
use natron_data::{Result, error};

/// One type, address and suite. Its words are kept as they were spelt.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Source {
    pub disabled: bool,
    pub kind: String,
    /// As between the brackets of a line, in order.
    pub options: Vec<(String, String)>,
    pub uri: String,
    pub suite: String,
    pub components: Vec<String>,
    pub comment: String,
}

/// A word as apt reads it for yes or no.
pub(super) fn parse_bool(word: &str) -> Option<bool> {
    match &*word.to_lowercase() {
        "1" | "yes" | "true" | "with" | "on" | "enable" => Some(true),
        "0" | "no" | "false" | "without" | "off" | "disable" => Some(false),
        _ => None,
    }
}

/// What a word means: apt drops its quotes and reads `%20` as a space.
pub(super) fn unquoted(word: &str) -> String {
    url_unquote(&word.replace('"', ""))
}

/// What an option's value means: a switch, or a set.
pub(super) fn meaning(value: &str) -> BTreeSet<String> {
    match parse_bool(value) {
        Some(switch) => [switch.to_string()].into(),
        None => unquoted(value).split([',', ' ']).filter(|item| !item.is_empty()).map(str::to_owned).collect(),
    }
}

/// Splits at white space, but not between quotes or brackets, as in `cdrom:[Debian GNU/Linux]/`.
fn split_words(text: &str) -> Option<Vec<&str>> {
    let mut closer = None;
    let is_separator = |c: char| {
        match (closer, c) {
            (None, '"') => closer = Some('"'),
            (None, '[') => closer = Some(']'),
            (None, _) => return c.is_ascii_whitespace(),
            (Some(wanted), _) if c == wanted => closer = None,
            (Some(_), _) => {}
        }
        false
    };
    let words = text.split(is_separator).filter(|word| !word.is_empty()).collect();
    closer.is_none().then_some(words)
}

/// A `#` begins a comment, unless it is between brackets.
fn split_comment(line: &str) -> (&str, &str) {
    let mut depth = 0;
    let begins_comment = |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == '#' && depth <= 0
    };
    line.split_once(begins_comment).unwrap_or((line, ""))
}

impl Source {
    /// A line that is commented out is a disabled source.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (text, comment) = split_comment(line.trim_start_matches('#'));
        let (kind, rest) = text.trim_start().split_once(char::is_whitespace)?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(inside) => inside.split_once(']')?,
            None => ("", rest),
        };
        let words = split_words(rest)?;
        let [uri, suite, components @ ..] = &words[..] else { return None };
        if !["deb", "deb-src"].contains(&kind) || !uri.contains(':') || uri.starts_with('[') {
            return None;
        }
        let mut source = Self {
            disabled: line.starts_with('#'),
            kind: kind.to_owned(),
            options: Vec::new(),
            uri: (*uri).to_owned(),
            suite: (*suite).to_owned(),
            components: components.iter().map(|component| (*component).to_owned()).collect(),
            comment: comment.trim().to_owned(),
        };
        for option in split_words(options)? {
            let (name, value) = option.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty())?;
            source.set_option(name, Some(value));
        }
        Some(source)
    }

    /// The source that a state names. A line break in it is white space like any other.
    pub fn from_name(name: &str) -> Result<Self> {
        let problem = || {
            error!("the name is not a line of sources.list").hint("write it as `deb [OPTIONS] URI SUITE COMPONENTS`")
        };
        let source = Self::parse(&name.replace(['\n', '\r'], " ")).ok_or_else(problem)?;
        if source.components.iter().any(|component| component.contains("://") || component == "deb-src") {
            return Err(error!("the name holds more than one source").hint("give each one a state of its own"));
        }
        Ok(source)
    }

    /// Refuses what apt would, because one malformed entry makes it refuse every source.
    pub fn check(&self) -> Result<()> {
        let is_flat = unquoted(&self.suite).ends_with('/');
        if is_flat && !self.components.is_empty() {
            Err(error!("the suite `{}` ends in a slash, so the source can have no components", self.suite))
        } else if !is_flat && self.components.is_empty() {
            Err(error!("the source has no components").hint("add one such as `main`, or end the suite in a slash"))
        } else if Self::from_name(&self.to_string()).ok().as_ref() != Some(self) {
            Err(error!("the arguments do not make one line of sources.list"))
        } else {
            Ok(())
        }
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(option, _)| option == name).map(|(_, value)| &**value)
    }

    /// Sets an option, or with `None` removes it.
    pub fn set_option(&mut self, name: &str, value: Option<&str>) {
        match (self.options.iter().position(|(option, _)| option == name), value) {
            (Some(index), Some(value)) => self.options[index].1 = value.to_owned(),
            (Some(index), None) => drop(self.options.remove(index)),
            (None, Some(value)) => self.options.push((name.to_owned(), value.to_owned())),
            (None, None) => {}
        }
    }

    /// Whether both are of one address and suite, and so of one `Release` file.
    pub fn shares_release(&self, other: &Self) -> bool {
        let address = |source: &Self| unquoted(&source.uri).replacen(":///", ":/", 1).trim_end_matches('/').to_owned();
        unquoted(&self.suite) == unquoted(&other.suite) && address(self) == address(other)
    }

    /// Whether both are of one type and release, and share a component.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.shares_release(other)
            && (other.components.is_empty() || !self.component_set().is_disjoint(&other.component_set()))
    }

    pub fn component_set(&self) -> BTreeSet<String> {
        self.components.iter().map(|component| unquoted(component)).collect()
    }

    /// Whether apt reads both alike.
    pub fn means(&self, other: &Self) -> bool {
        let options = |source: &Self| -> BTreeMap<_, _> {
            source.options.iter().map(|(name, value)| (name.clone(), meaning(value))).collect()
        };
        self.overlaps(other)
            && self.disabled == other.disabled
            && self.component_set() == other.component_set()
            && options(self) == options(other)
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", if self.disabled { "# " } else { "" }, self.kind)?;
        if !self.options.is_empty() {
            let options: Vec<_> = self.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
            write!(f, " [{}]", options.join(" "))?;
        }
        for word in [&self.uri, &self.suite].into_iter().chain(&self.components) {
            write!(f, " {word}")?;
        }
        if !self.comment.is_empty() {
            write!(f, " #{}", self.comment)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_that_apt_reads_alike_mean_the_same() {
        let plain = Source::parse("deb [arch=amd64,i386 trusted=yes] file:/a%20b stable main contrib").unwrap();
        for line in [
            "\tdeb\t[ trusted=True  arch=i386,amd64 ]  file:///a%20b/ stable contrib main # note\r",
            "deb [arch=armhf arch=amd64,i386 trusted=1]\"file:/a b\" \"stable\" main contrib#note",
        ] {
            assert!(Source::parse(line).unwrap().means(&plain), "{line}");
        }
        let disc = Source::parse("deb cdrom:[Debian 12 - DVD #1]/ bookworm main").unwrap();
        assert_eq!((&*disc.uri, &*disc.suite), ("cdrom:[Debian 12 - DVD #1]/", "bookworm"));
        assert!(Source::parse("## deb http://[::1]:80/ ./").unwrap().disabled);
    }

    #[test]
    fn any_line_that_parses_is_written_to_parse_the_same() {
        let mut random = fastrand::Rng::with_seed(3);
        let words =
            ["deb", "#", "[", "]", "\"", "arch=a,b", "[trusted=yes]", "http://x", "file:/甲", "main", "\t", "./"];
        for _ in 0..20_000 {
            let rest: Vec<_> = (0..random.usize(..7)).map(|_| words[random.usize(..words.len())]).collect();
            let line = format!("deb {}", rest.join(" "));
            let Some(source) = Source::parse(&line) else { continue };
            assert_eq!(Source::parse(&source.to_string()).as_ref(), Some(&source), "{line}");
        }
    }
}
