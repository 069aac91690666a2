//! Compiles a minion's pillar.

mod decrypt;
mod external;
mod file_tree;
mod include;
mod stack;

use indexmap::IndexMap;
use natron_data::merge::{self, Strategy};
use natron_data::{Dict, Report, Severity, Span, Str, Value};

pub use self::external::EXTERNAL_PILLARS;
use self::include::Reader;
use crate::top::{Rule, TopFile};
use crate::{Tree, Wanted};

#[derive(Clone, Copy, Debug, Default)]
pub struct PillarSettings<'a> {
    pub saltenv: Option<&'a str>,
    /// Only this environment contributes.
    pub pillarenv: Option<&'a str>,
    /// Merged over the result.
    pub overrides: Option<&'a Dict>,
}

/// Merges as the configuration says.
#[derive(Clone, Copy)]
struct Merger {
    strategy: Strategy,
    merge_lists: bool,
}

impl Merger {
    fn merge(self, base: Dict, other: &Dict) -> Dict {
        merge::merge_into(base, other, self.strategy, self.merge_lists)
    }
}

/// The rules for each environment.
type Top = IndexMap<String, Vec<Rule>>;

/// An SLS that the top file gives, and whether it may be missing.
type Assigned = (Wanted, bool);

impl Tree<'_> {
    /// The tree's files are the pillar roots, and its scope's pillar is what pillar templates see, and what the result
    /// is merged over. It gets the external pillars if they come first.
    pub fn compile_pillar(&self, settings: PillarSettings<'_>, report: &mut Report) -> Dict {
        let strategy =
            self.config.pillar_source_merging_strategy.parse().unwrap_or_else(|problem: natron_data::Diagnostic| {
                report.push(
                    problem
                        .with_severity(Severity::Warning)
                        .at(self.config.opts.span("pillar_source_merging_strategy")),
                );
                Strategy::Recurse
            });
        let merger = Merger { strategy, merge_lists: self.config.pillar_merge_lists };
        let overrides = || settings.overrides.map(Dict::deep_copy).unwrap_or_default();
        let earlier = self.scope.pillar.deep_copy();
        let top = self.pillar_top(settings, report);

        let mut pillar = overrides();
        if self.config.ext_pillar_first {
            pillar = self.add_external(pillar, settings, merger, report);
            self.scope.pillar.update(&pillar.deep_copy());
        }
        pillar = self.add_assigned(pillar, top, merger, report);
        if !self.config.ext_pillar_first {
            pillar = self.add_external(pillar, settings, merger, report);
        }
        if self.config.opts.flag("pillar_opts") {
            pillar.insert("master", self.config.opts.deep_copy());
        }
        let pillar = merger.merge(pillar, &overrides());
        self.decrypt(&pillar, report);
        if earlier.is_empty() { pillar } else { merger.merge(earlier, &pillar) }
    }

    /// Merges in the SLS files that the top files give this minion.
    fn add_assigned(&self, mut pillar: Dict, top: Top, merger: Merger, report: &mut Report) -> Dict {
        for (saltenv, assigned) in self.pillar_matches(top, report) {
            let mut reader = Reader::new(self, &saltenv, merger, report);
            for (wanted, optional) in &assigned {
                pillar = reader
                    .read_wanted(wanted, *optional)
                    .iter()
                    .fold(pillar, |pillar, data| merger.merge(pillar, data));
            }
        }
        pillar
    }

    /// One pillar file with those that it includes, whether or not a top file names it.
    pub fn read_pillar(&self, saltenv: &str, sls: &str, report: &mut Report) -> Vec<Dict> {
        let merger = Merger { strategy: Strategy::default(), merge_lists: false };
        Reader::new(self, saltenv, merger, report)
            .read_wanted(&Wanted { sls: sls.to_owned(), span: Span::default() }, false)
    }

    /// The top files as one, with every target and its options.
    pub fn show_pillar_top(&self, settings: PillarSettings<'_>, report: &mut Report) -> Dict {
        let show = |rule: Rule| {
            let mut items = Vec::from_iter(rule.items.into_iter().map(|(item, _)| item));
            items.sort_by_key(|item| item.as_dict().is_none());
            (rule.target, items)
        };
        let top = self.pillar_top(settings, report).into_iter();
        top.map(|(saltenv, rules)| (saltenv, rules.into_iter().map(show).collect::<Dict>())).collect()
    }

    fn pillar_top(&self, settings: PillarSettings<'_>, report: &mut Report) -> Top {
        self.merge_pillar_tops(&self.pillar_tops(settings, report), settings)
    }

    /// The top files of each environment that counts.
    pub(crate) fn pillar_tops(&self, settings: PillarSettings<'_>, report: &mut Report) -> Vec<(String, Vec<TopFile>)> {
        let environments: indexmap::IndexSet<String> = match settings.pillarenv {
            Some(only) => [only.to_owned()].into(),
            None if self.config.pillar_source_merging_strategy == "none" => {
                [settings.saltenv.unwrap_or("base").to_owned()].into()
            }
            None => {
                let stand_in =
                    |env: String| if env == "__env__" { settings.saltenv.unwrap_or("base").to_owned() } else { env };
                ["base".to_owned()]
                    .into_iter()
                    .chain(self.scope.files.environments().into_iter().map(stand_in))
                    .collect()
            }
        };
        let read = |saltenv: String| (self.read_tops(&saltenv, &self.config.state_top, report), saltenv);
        environments.into_iter().map(read).map(|(files, saltenv)| (saltenv, files)).collect()
    }

    /// Every top file may speak for any environment, and a later rule replaces one with the same target.
    pub(crate) fn merge_pillar_tops(&self, files: &[(String, Vec<TopFile>)], settings: PillarSettings<'_>) -> Top {
        let mut top = IndexMap::<String, IndexMap<Str, Rule>>::new();
        let sections = files.iter().flat_map(|(_, files)| files).flat_map(|file| &file.sections);
        for (section, rules) in sections.filter(|(section, _)| settings.pillarenv.is_none_or(|only| only == section)) {
            top.entry(section.clone())
                .or_default()
                .extend(rules.iter().map(|rule| (rule.target.clone(), rule.clone())));
        }
        let rank = |env: &String| self.config.env_order.iter().position(|own| own == env).unwrap_or(usize::MAX);
        top.sort_by(|a, _, b, _| rank(a).cmp(&rank(b)));
        top.into_iter().map(|(env, rules)| (env, rules.into_values().collect())).collect()
    }

    fn pillar_matches(&self, top: Top, report: &mut Report) -> Vec<(String, Vec<Assigned>)> {
        let order =
            |rule: &Rule| rule.option("order").and_then(|order| order.to_str().parse::<i64>().ok()).unwrap_or(0);
        let is_lenient = |rule: &&Rule| rule.option("ignore_missing").is_some_and(|ignore| ignore.is_truthy());
        let section = |(saltenv, mut rules): (String, Vec<Rule>)| {
            rules.sort_by_key(order);
            let optional: Vec<&Value> =
                rules.iter().filter(is_lenient).flat_map(|rule| &rule.items).map(|(item, _)| item).collect();
            let mut assigned = IndexMap::new();
            for (item, span) in rules.iter().filter(|rule| self.rule_matches(rule, report)).flat_map(|rule| &rule.items)
            {
                if let Value::Str(sls) = item {
                    let wanted = Wanted { sls: sls.to_string(), span: *span };
                    assigned.entry(sls).or_insert((wanted, optional.contains(&item)));
                }
            }
            (saltenv, assigned.into_values().collect())
        };
        top.into_iter().map(section).collect()
    }
}
