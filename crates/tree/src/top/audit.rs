//! Every rule of every top file, and what became of it.

use natron_data::{Diagnostic, Report, Result, Span, Str, Value, error};
use natron_target::Target;

use super::{Rule, TopFile, TopSettings, merge};
use crate::{PillarSettings, Tree, Wanted};

/// A target in a top file.
#[derive(Clone, Debug)]
pub struct TopRule {
    /// The environment whose top file holds it.
    pub file_env: String,
    /// The environment whose section it is in.
    pub saltenv: String,
    pub target: Str,
    /// The matcher that reads the target.
    pub kind: Str,
    pub span: Span,
    /// Each SLS that it gives, with its environment.
    pub wanted: Vec<(String, Wanted)>,
    /// Why it is never matched against any minion.
    pub ignored: Option<String>,
    is_lenient: bool,
}

/// Rules by their environments, as they are matched.
type Merged<'a> = Vec<(&'a str, &'a Rule)>;

impl Tree<'_> {
    /// The rules of the top files that a highstate reads.
    pub fn top_rules(&self, settings: TopSettings<'_>, report: &mut Report) -> Vec<TopRule> {
        let files = self.state_tops(settings, report);
        let top = merge::merge(&files, self.config, report);
        let top = top.iter().filter(|(saltenv, _)| settings.saltenv.is_none_or(|only| only == *saltenv));
        let merged = top.flat_map(|(saltenv, rules)| rules.values().map(move |rule| (&**saltenv, rule))).collect();
        let strategy = &self.config.top_file_merging_strategy;
        self.audit(&files, &merged, |file_env, saltenv| match settings.saltenv {
            Some(only) if only != saltenv => format!("the option `saltenv` is '{only}'"),
            _ if file_env == saltenv => format!("the top file of 'base' has a section for '{saltenv}', and that wins"),
            _ => format!(
                "with the merging strategy `{strategy}`, the top file of '{file_env}' speaks only for '{file_env}'"
            ),
        })
    }

    /// The rules of the top files of a pillar tree.
    pub fn pillar_rules(&self, settings: PillarSettings<'_>, report: &mut Report) -> Vec<TopRule> {
        let files = self.pillar_tops(settings, report);
        let top = self.merge_pillar_tops(&files, settings);
        let merged = top.iter().flat_map(|(saltenv, rules)| rules.iter().map(move |rule| (&**saltenv, rule))).collect();
        self.audit(&files, &merged, |_, _| {
            format!("the option `pillarenv` is '{}'", settings.pillarenv.unwrap_or_default())
        })
    }

    fn audit(
        &self,
        files: &[(String, Vec<TopFile>)],
        merged: &Merged<'_>,
        why: impl Fn(&str, &str) -> String,
    ) -> Vec<TopRule> {
        let mut audited = Vec::new();
        for (file_env, files) in files {
            for (saltenv, rules) in files.iter().flat_map(|file| &file.sections) {
                for rule in rules {
                    let rival = merged.iter().find(|(env, other)| env == saltenv && other.target == rule.target);
                    // Each branch of a repository may have the same top file, and nothing is lost by that.
                    let is_within =
                        |other: &Rule| rule.items.iter().all(|(item, _)| other.items.iter().any(|it| it.0 == *item));
                    let ignored = match rival {
                        Some((_, other)) if other.span == rule.span || is_within(other) => None,
                        Some((_, other)) => Some(format!("the same target at {} takes its place", other.span)),
                        None => Some(why(file_env, saltenv)),
                    };
                    audited.push(TopRule { ignored, ..self.describe(file_env, saltenv, rule) });
                }
            }
        }
        audited
    }

    fn describe(&self, file_env: &str, saltenv: &str, rule: &Rule) -> TopRule {
        let served = self.scope.files.environments();
        let wanted = |(item, span): &(Value, Span)| {
            let (env, sls) = match item.as_dict() {
                Some(pairs) => pairs.items().into_iter().find(|(env, _)| served.contains(&env.to_string()))?,
                None => (saltenv.into(), item.clone()),
            };
            Some((env.to_string(), Wanted { sls: sls.to_string(), span: *span }))
        };
        TopRule {
            file_env: file_env.to_owned(),
            saltenv: saltenv.to_owned(),
            target: rule.target.clone(),
            kind: rule.kind(),
            span: rule.span,
            wanted: rule.items.iter().filter_map(wanted).collect(),
            ignored: None,
            is_lenient: self.scope.secret && rule.option("ignore_missing").is_some_and(|ignore| ignore.is_truthy()),
        }
    }

    pub fn parse_target(&self, rule: &TopRule) -> Result<Target> {
        Target::resolve(&rule.kind, &rule.target, ":", &self.config.opts).map_err(|problem| problem.at(rule.span))
    }

    /// The errors that a minion which matched the rule would get, for SLS files that are not there.
    pub fn missing_from(&self, rule: &TopRule) -> Vec<Diagnostic> {
        let missing = |(saltenv, Wanted { sls, span }): &(String, Wanted)| {
            let names = self.expand(saltenv, sls).ok()?;
            let name = names.iter().find(|name| matches!(self.find_sls(saltenv, name), Ok(None)))?;
            Some(self.not_available(saltenv, name).at(*span))
        };
        rule.wanted.iter().filter(|_| !rule.is_lenient).filter_map(missing).collect()
    }

    /// Says that an SLS which no other includes is not there.
    pub(crate) fn not_available(&self, saltenv: &str, sls: &str) -> Diagnostic {
        let problem = match self.scope.secret {
            true => {
                let message = format!("Specified SLS '{sls}' in environment '{saltenv}' is not available");
                Diagnostic::error(&message).with_public_message(message)
            }
            false => error!("No matching sls found for '{sls}' in env '{saltenv}'"),
        };
        self.explain_missing(problem, saltenv, sls)
    }
}
