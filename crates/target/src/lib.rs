//! Parses a target once, and matches it against an id, grains and pillar. It does not know where those came from.
//!
//! Salt treats most malformed targets as matching nothing. So do these, and [`Target::warnings`] says why.

#![forbid(unsafe_code)]

mod compound;
mod nodegroup;
mod range;
mod reading;
mod subdict;
mod subnet;

use std::collections::HashSet;

use natron_data::regex::{Flags, Regex};
use natron_data::{Code, Diagnostic, Dict, Kind, Result, error, glob, punctuation};

pub use range::range_hosts;
pub use reading::Reading;
use subdict::{Comparison, Query};
use subnet::Subnet;

/// The names that a top file's `match:` may give.
const KINDS: [&str; 12] = [
    "compound",
    "glob",
    "pcre",
    "list",
    "grain",
    "grain_pcre",
    "pillar",
    "pillar_pcre",
    "pillar_exact",
    "ipcidr",
    "nodegroup",
    "range",
];

/// What a target is matched against.
#[derive(Clone, Copy)]
pub struct Minion<'a> {
    pub id: &'a str,
    pub grains: &'a Dict,
    pub pillar: &'a Dict,
}

pub struct Target {
    test: Test,
    has_undefined_nodegroup: bool,
    warnings: Vec<String>,
}

impl Target {
    /// Parses an expression of the given kind, which is one of Salt's matcher names, such as `compound` or `grain`.
    pub fn parse(kind: &str, expression: &str, nodegroups: &Dict) -> Result<Self> {
        Self::parse_delimited(kind, expression, ":", nodegroups)
    }

    /// As [`Target::parse`], with another separator between the keys of a grain or pillar target.
    pub fn parse_delimited(kind: &str, expression: &str, delimiter: &str, nodegroups: &Dict) -> Result<Self> {
        Parser::new(nodegroups, None).target(kind, expression, delimiter)
    }

    /// As [`Target::parse_delimited`], with the `nodegroups` and the `range_server` of a configuration. The server is
    /// asked about each range now.
    pub fn resolve(kind: &str, expression: &str, delimiter: &str, opts: &Dict) -> Result<Self> {
        let (nodegroups, server) = (opts.get_dict("nodegroups").unwrap_or_default(), opts.get_str("range_server"));
        Parser::new(&nodegroups, server.as_deref()).target(kind, expression, delimiter)
    }

    /// The words of a compound expression with its nodegroups pasted in, and the warnings about them.
    pub fn expand_nodegroups(words: &[String], nodegroups: &Dict) -> Result<(Vec<String>, Vec<String>)> {
        let mut parser = Parser::new(nodegroups, None);
        Ok((parser.expand_nodegroups(words)?, parser.warnings))
    }

    /// The ways in which the target probably does not mean what it seems to.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A warning about it, as a diagnostic. It is of [`Kind::Missing`] if a master's configuration might cure it.
    pub fn diagnostic(&self, warning: &str) -> Diagnostic {
        let kind = if self.has_undefined_nodegroup { Kind::Missing } else { Kind::General };
        Diagnostic::warning(warning).about(Code::Target).with_kind(kind)
    }

    pub fn matches(&self, minion: &Minion<'_>) -> bool {
        self.test.holds(minion) == Some(true)
    }

    /// Whether it could match a minion of which only the id is known.
    pub fn may_match(&self, id: &str) -> bool {
        self.test.holds_by_id(id) != Some(false)
    }

    /// Whether matching might look under a top-level key of grains or pillar. The rest need not be unpacked.
    pub fn may_read(&self, key: &str) -> bool {
        self.test.has(&|test| match test {
            Test::Grain(query) | Test::Pillar(query) => query.may_read(key),
            Test::Range(..) => key == "fqdn",
            Test::Subnet(..) => matches!(key, "ipv4" | "ipv6"),
            _ => false,
        })
    }

    /// Whether matching looks at grains, which are slow to gather.
    pub fn reads_grains(&self) -> bool {
        self.test.has(&|test| matches!(test, Test::Grain(_) | Test::Subnet(..) | Test::Range(..)))
    }

    /// Whether matching looks at pillar, which is slow to compile.
    pub fn reads_pillar(&self) -> bool {
        self.test.has(&|test| matches!(test, Test::Pillar(_)))
    }
}

enum Test {
    Glob(String),
    Pcre(Regex, String),
    List(HashSet<String>),
    /// The hosts that an expression means.
    Range(HashSet<String>, String),
    Grain(Query),
    Pillar(Query),
    Subnet(Subnet, String),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    /// A part such as `a ( b )`. Salt objects to it only if an earlier part has not settled the answer.
    Broken,
}

impl Test {
    const NEVER: Self = Self::Any(Vec::new());

    /// `None` if it reaches a broken part, which makes the whole target fail to match.
    fn holds(&self, minion: &Minion<'_>) -> Option<bool> {
        let first_other =
            |tests: &[Self], usual| tests.iter().map(|test| test.holds(minion)).find(|held| *held != Some(usual));
        Some(match self {
            Self::Glob(pattern) => glob::matches(pattern, minion.id),
            Self::Pcre(regex, _) => regex.match_start(minion.id).ok()?.is_some(),
            Self::List(ids) => ids.contains(minion.id),
            Self::Range(hosts, _) => {
                hosts.contains(minion.id) || minion.grains.get_str("fqdn").is_some_and(|name| hosts.contains(&*name))
            }
            Self::Grain(query) => query.matches(minion.grains),
            Self::Pillar(query) => query.matches(minion.pillar),
            Self::Subnet(subnet, _) => subnet.matches(minion.grains),
            Self::Not(test) => !test.holds(minion)?,
            Self::All(tests) => first_other(tests, true).unwrap_or(Some(true))?,
            Self::Any(tests) => first_other(tests, false).unwrap_or(Some(false))?,
            Self::Broken => return None,
        })
    }

    /// `None` if the answer depends on grains or pillar.
    fn holds_by_id(&self, id: &str) -> Option<bool> {
        let settled_by = |tests: &[Self], decisive: bool| {
            let answers: Vec<_> = tests.iter().map(|test| test.holds_by_id(id)).collect();
            if answers.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!answers.contains(&None)).then_some(!decisive)
            }
        };
        match self {
            Self::Grain(_) | Self::Pillar(_) | Self::Subnet(..) | Self::Range(..) | Self::Broken => None,
            Self::Not(test) => test.holds_by_id(id).map(|held| !held),
            Self::All(tests) => settled_by(tests, false),
            Self::Any(tests) => settled_by(tests, true),
            by_id => by_id.holds(&Minion { id, grains: &Dict::new(), pillar: &Dict::new() }),
        }
    }

    fn has(&self, wanted: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::Not(test) => test.has(wanted),
            Self::All(tests) | Self::Any(tests) => tests.iter().any(|test| test.has(wanted)),
            leaf => wanted(leaf),
        }
    }
}

struct Parser<'a> {
    nodegroups: &'a Dict,
    range_server: Option<&'a str>,
    /// Patterns would let a minion guess another's pillar a letter at a time.
    exact_pillar: bool,
    warnings: Vec<String>,
    has_undefined_nodegroup: bool,
}

impl<'a> Parser<'a> {
    fn new(nodegroups: &'a Dict, range_server: Option<&'a str>) -> Self {
        Self { nodegroups, range_server, exact_pillar: false, warnings: Vec::new(), has_undefined_nodegroup: false }
    }

    fn target(mut self, kind: &str, expression: &str, delimiter: &str) -> Result<Target> {
        self.exact_pillar = kind == "compound_pillar_exact";
        let test = self.test(kind, expression, delimiter)?;
        self.warnings.extend(punctuation::hint(expression));
        Ok(Target { test, warnings: self.warnings, has_undefined_nodegroup: self.has_undefined_nodegroup })
    }

    fn test(&mut self, kind: &str, expression: &str, delimiter: &str) -> Result<Test> {
        let mut query = |source: fn(Query) -> Test, comparison| {
            let query = Query::parse(expression, delimiter, comparison, &mut self.warnings)?;
            Ok(query.map_or(Test::NEVER, source))
        };
        match kind {
            "grain" => query(Test::Grain, Comparison::Glob),
            "grain_pcre" => query(Test::Grain, Comparison::Regex),
            "pillar" | "pillar_pcre" if self.exact_pillar => query(Test::Pillar, Comparison::Exact),
            "pillar" => query(Test::Pillar, Comparison::Glob),
            "pillar_pcre" => query(Test::Pillar, Comparison::Regex),
            "pillar_exact" => query(Test::Pillar, Comparison::Exact),
            "glob" => Ok(Test::Glob(expression.to_owned())),
            "pcre" => Regex::new(expression, Flags::NONE)
                .map(|regex| Test::Pcre(regex, expression.to_owned()))
                .map_err(|error| error.context(format_args!("the target `{expression}`"))),
            "list" => Ok(self.list(expression)),
            "range" => {
                let server =
                    self.range_server.ok_or_else(|| error!("the range `{expression}` cannot be looked up here"))?;
                Ok(Test::Range(range_hosts(server, expression)?.into_iter().collect(), expression.to_owned()))
            }
            "ipcidr" => Ok(Subnet::parse(expression)
                .map_or_else(|why| self.never(expression, why), |subnet| Test::Subnet(subnet, expression.to_owned()))),
            "compound" | "compound_pillar_exact" => {
                self.compound(expression, expression.split_whitespace().map(str::to_owned).collect())
            }
            "nodegroup" => self.compound(expression, vec![format!("N@{expression}")]),
            _ => Err(error!("Natron has no matcher named `{kind}`")
                .hint(format!("use one of {}", KINDS.join(", ")))
                .suggest(kind, KINDS)),
        }
    }

    fn list(&mut self, ids: &str) -> Test {
        if ids.contains(", ") {
            self.warn(format!("in the list `{ids}`, a space after a comma is read as part of the next id"));
        }
        Test::List(ids.split(',').map(str::to_owned).collect())
    }

    fn never(&mut self, expression: &str, why: &str) -> Test {
        self.warn(format!("the target `{expression}` matches nothing: {why}"));
        Test::NEVER
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}
