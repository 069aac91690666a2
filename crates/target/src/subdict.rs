//! Matches `key:key:pattern` against grains or pillar.
//!
//! A pattern may hold the delimiter too, so every place to split is tried. Values and patterns ignore case; keys on
//! the way to them do not.

use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, bail, glob, path};

const MAX_PARTS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Glob,
    Regex,
    Exact,
}

pub(crate) struct Query {
    pub expression: String,
    delimiter: String,
    comparison: Comparison,
}

impl Query {
    /// The query, unless it can match nothing.
    pub fn parse(
        expression: &str,
        delimiter: &str,
        comparison: Comparison,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        if [delimiter, ":"]
            .iter()
            .any(|delimiter| !delimiter.is_empty() && expression.matches(delimiter).count() >= MAX_PARTS)
        {
            bail!("a grain or pillar target has more than the limit of {MAX_PARTS} parts");
        }
        if delimiter.is_empty() || !expression.contains(delimiter) {
            warnings.push(format!("the target `{expression}` matches nothing: write it as key{delimiter}value"));
            return Ok(None);
        }
        if comparison == Comparison::Regex {
            warnings.extend(regex_warning(expression, delimiter));
        }
        Ok(Some(Self { expression: expression.to_owned(), delimiter: delimiter.to_owned(), comparison }))
    }

    pub fn may_read(&self, key: &str) -> bool {
        self.expression.starts_with('*') || self.expression.starts_with(key)
    }

    /// The paths that it may mean, longest first, each with its delimiter.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &str)> {
        let keys: Vec<_> = splits(&self.expression, &self.delimiter).map(|(key, _)| (key, &*self.delimiter)).collect();
        keys.into_iter().rev()
    }

    pub fn matches(&self, data: &Dict) -> bool {
        self.comparison.search(data, &self.expression, &self.delimiter)
    }
}

impl std::fmt::Display for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (key, pattern) = self.expression.rsplit_once(&self.delimiter).unwrap_or_default();
        let verb = match self.comparison {
            Comparison::Glob => "matches the glob",
            Comparison::Regex => "matches the regular expression",
            Comparison::Exact => "is",
        };
        write!(f, "`{key}` {verb} `{pattern}`")
    }
}

/// Each way to read an expression as a path and a pattern.
fn splits<'a>(expression: &'a str, delimiter: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    expression.match_indices(delimiter).map(move |(at, _)| (&expression[..at], &expression[at + delimiter.len()..]))
}

fn regex_warning(expression: &str, delimiter: &str) -> Option<String> {
    if let Some(escape) = [r"\A", r"\B", r"\D", r"\S", r"\W", r"\Z"].iter().find(|escape| expression.contains(**escape))
    {
        return Some(format!(
            "`{expression}` is put in lower case before matching, so `{escape}` is read as `{}`",
            escape.to_lowercase()
        ));
    }
    let problems: Option<Vec<_>> = splits(expression, delimiter)
        .map(|(_, pattern)| Regex::new(&pattern.to_lowercase(), Flags::NONE).err())
        .collect();
    Some(format!("the target `{expression}` matches nothing: {}", problems?.first()?.message()))
}

impl Comparison {
    fn search(self, data: &Dict, expression: &str, delimiter: &str) -> bool {
        let root = Value::Dict(data.clone());
        splits(expression, delimiter).any(|(key, pattern)| {
            if key == "*" {
                return !data.is_empty() && self.in_dict(data, expression);
            }
            match path::get(&root, key, delimiter) {
                None => false,
                Some(Value::Dict(dict)) => !dict.is_empty() && self.in_dict(&dict, pattern),
                Some(found @ (Value::List(_) | Value::Tuple(_))) => found.to_vec().iter().flatten().any(|member| {
                    member.as_dict().is_some_and(|dict| self.in_dict(dict, pattern)) || self.fits(member, pattern)
                }),
                Some(found) => self.fits(&found, pattern),
            }
        })
    }

    /// A dict matches by a key, by a deeper path, or after `*:` by any value. Deeper paths always use colons.
    fn in_dict(self, dict: &Dict, pattern: &str) -> bool {
        let (any_key, pattern) = pattern.strip_prefix("*:").map_or((false, pattern), |rest| (true, rest));
        let value_fits = |value: &Value| match value {
            Value::Dict(inner) => self.in_dict(inner, pattern),
            Value::List(list) => list.items().iter().any(|item| self.fits(item, pattern)),
            _ => self.fits(value, pattern),
        };
        pattern == "*"
            || dict.contains(pattern)
            || dict.map().keys().any(|key| self.fits(key, pattern))
            || self.search(dict, pattern, ":")
            || (any_key && dict.values().iter().any(value_fits))
    }

    fn fits(self, value: &Value, pattern: &str) -> bool {
        let (text, pattern) = (value.to_str().to_lowercase(), pattern.to_lowercase());
        match self {
            Self::Glob => glob::matches(&pattern, &text),
            Self::Exact => pattern == text,
            Self::Regex => {
                Regex::new(&pattern, Flags::NONE).is_ok_and(|regex| matches!(regex.match_start(&text), Ok(Some(_))))
            }
        }
    }
}
