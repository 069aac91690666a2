//! `top_file_merging_strategy`: which file's section counts for each environment.

use indexmap::IndexMap;
use natron_config::MinionConfig;
use natron_data::{Report, Str, warning};

use super::{Rule, TopFile};

/// Each environment's rules, by their targets.
pub(super) type Top = IndexMap<String, IndexMap<Str, Rule>>;

/// `files` holds the top files that each environment has.
pub(super) fn merge(files: &[(String, Vec<TopFile>)], config: &MinionConfig, report: &mut Report) -> Top {
    let sections_of = |env: &str| {
        let own = files.iter().filter(move |(own, _)| own == env).flat_map(|(_, files)| files);
        own.flat_map(|file| &file.sections).collect::<Vec<_>>()
    };
    let mut top = Top::new();
    match &*config.top_file_merging_strategy {
        "merge_all" => {
            for (env, rules) in files.iter().flat_map(|(env, _)| sections_of(env)) {
                for rule in rules.iter() {
                    join(top.entry(env.clone()).or_default(), rule);
                }
            }
        }
        "same" => {
            for (env, _) in files {
                let own = sections_of(env);
                let sections = if own.is_empty() { sections_of(&config.default_top) } else { own };
                sections
                    .into_iter()
                    .filter(|(section, _)| section == env)
                    .for_each(|section| replace(&mut top, section));
            }
        }
        strategy => {
            if strategy != "merge" {
                let slip = warning!("there is no top_file_merging_strategy `{strategy}`, so `merge` is used");
                report.push(
                    slip.at(config.opts.span("top_file_merging_strategy")).suggest(strategy, ["merge_all", "same"]),
                );
            }
            // The base top file may speak for any environment. Another speaks only for its own, if none has yet.
            for section in sections_of("base") {
                replace(&mut top, section);
            }
            for (env, _) in files {
                let own = sections_of(env).into_iter().find(|(section, _)| section == env && !top.contains_key(env));
                if let Some(section) = own {
                    replace(&mut top, section);
                }
            }
        }
    }
    top
}

fn replace(top: &mut Top, (env, rules): &(String, Vec<Rule>)) {
    for rule in rules {
        top.entry(env.clone()).or_default().insert(rule.target.clone(), rule.clone());
    }
}

/// Adds a rule's SLS names to those that its target has already. The later `match` wins.
fn join(rules: &mut IndexMap<Str, Rule>, rule: &Rule) {
    let Some(earlier) = rules.get_mut(&rule.target) else {
        rules.insert(rule.target.clone(), rule.clone());
        return;
    };
    for (item, span) in &rule.items {
        if item.as_dict().is_some() || earlier.items.iter().all(|(old, _)| old != item) {
            earlier.items.push((item.clone(), *span));
        }
    }
}
