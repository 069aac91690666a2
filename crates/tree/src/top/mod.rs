//! Top files: which SLS files a minion gets.

mod audit;
mod merge;
mod read;

use natron_data::{Code, Report, Span, Value, warning};
use natron_target::{Minion, Target};

pub use self::audit::TopRule;
pub(crate) use self::read::{Rule, TopFile};
use crate::{Tree, Wanted};

/// Which top files a highstate reads.
#[derive(Clone, Copy, Debug)]
pub struct TopSettings<'a> {
    /// The top file's path in each environment.
    pub path: &'a str,
    /// Only this environment's top file, and only its section.
    pub saltenv: Option<&'a str>,
}

impl Tree<'_> {
    /// The SLS files that the top files give this minion, by environment. A matching rule may list none.
    pub fn top_matches(&self, settings: TopSettings<'_>, report: &mut Report) -> Vec<(String, Vec<Wanted>)> {
        let mut matches = Matches::default();
        for (saltenv, rules) in merge::merge(&self.state_tops(settings, report), self.config, report) {
            if settings.saltenv.is_none_or(|only| only == saltenv) {
                for rule in rules.values() {
                    self.collect(&saltenv, rule, &mut matches, report);
                }
            }
        }
        matches.into_iter().collect()
    }

    /// The top files of each environment that counts.
    fn state_tops(&self, settings: TopSettings<'_>, report: &mut Report) -> Vec<(String, Vec<TopFile>)> {
        let only = settings.saltenv.or(self.config.state_top_saltenv.as_deref());
        let environments = only.map_or_else(|| self.state_environments(), |only| vec![only.to_owned()]);
        let files = environments.into_iter().map(|env| (self.read_tops(&env, settings.path, report), env));
        files.map(|(files, env)| (env, files)).collect()
    }

    /// `base` first, unless `env_order` says which and in what order.
    pub fn state_environments(&self) -> Vec<String> {
        let served = self.scope.files.environments();
        let all: indexmap::IndexSet<_> = if self.config.env_order.is_empty() {
            ["base".to_owned()].into_iter().chain(served).collect()
        } else {
            self.config.env_order.iter().filter(|env| served.contains(env)).cloned().collect()
        };
        all.into_iter().collect()
    }

    pub(crate) fn rule_matches(&self, rule: &Rule, report: &mut Report) -> bool {
        let parsed = Target::resolve(&rule.kind(), &rule.target, ":", &self.config.opts);
        let Some(target) = report.check(parsed.map_err(|problem| problem.about(Code::Target).at(rule.span))) else {
            return false;
        };
        for warning in target.warnings() {
            report.push(target.diagnostic(warning).at(rule.span));
        }
        target.matches(&Minion { id: &self.config.id, grains: &self.scope.grains, pillar: &self.scope.pillar })
    }

    fn collect(&self, saltenv: &str, rule: &Rule, matches: &mut Matches, report: &mut Report) {
        if !self.rule_matches(rule, report) {
            return;
        }
        matches.entry(saltenv.to_owned()).or_default();
        let want = |matches: &mut Matches, env: &str, sls: &Value, span: Span| {
            matches.entry(env.to_owned()).or_default().push(Wanted { sls: sls.to_string(), span });
        };
        for (item, span) in &rule.items {
            let Value::Dict(pairs) = item else {
                want(matches, saltenv, item, *span);
                continue;
            };
            for (key, value) in pairs.items().iter().map(|(key, value)| (key.to_string(), value)) {
                if let ("subfilter", Value::Dict(rules)) = (&*key, value) {
                    for rule in Rule::read_all(rules, report).iter() {
                        self.collect(saltenv, rule, matches, report);
                    }
                } else if key == "base" || self.scope.files.environments().contains(&key) {
                    want(matches, &key, value, *span);
                } else if key != "match" {
                    let slip = warning!("`{key}` is neither `match` nor an environment, and is ignored").at(*span);
                    report
                        .push(slip.suggest(&key, self.scope.files.environments().into_iter().chain(["match".into()])));
                }
            }
        }
    }
}

type Matches = indexmap::IndexMap<String, Vec<Wanted>>;
