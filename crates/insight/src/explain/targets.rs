use natron_api::Job as _;
use natron_data::{Dict, Report, Result, Value, dict};
use natron_target::{Reading, Target};
use natron_tree::TopRule;

use crate::job::Site;
use crate::{Answer, Configure, Minion, count, place};

/// Adds a line for each part of a target, and returns the same as data.
fn spell(reading: &Reading, depth: usize, lines: &mut Vec<String>) -> Dict {
    let verdict = reading.holds.map_or("", |holds| if holds { "yes  " } else { "no   " });
    let found = reading.found.as_ref().map(|value| format!(" (it is {value:?})")).unwrap_or_default();
    lines.push(format!("{}{verdict}{}{found}", "  ".repeat(depth), reading.words));
    let parts: Vec<_> = reading.parts.iter().map(|part| spell(part, depth + 1, lines)).collect();
    dict! { "reads" => &reading.words, "holds" => reading.holds, "found" => reading.found.clone(), "parts" => parts }
}

fn doubts(target: &Target) -> Vec<String> {
    [target.warnings(), &target.suspicions()].concat()
}

/// Each rule of each top file, whether it matches a minion, and why.
pub fn top(configure: Configure<'_>, minion: &Minion) -> Result<Answer> {
    let site = Site::open(configure)?;
    let (job, mut report) = (site.job(minion), Report::default());
    let (pillar, grains) = (job.load_pillar(None, &mut report), job.session.grains());
    let tree = job.session.state_tree();
    let state_rules = tree.top_rules(job.top_settings(), &mut report);
    let pillar_rules = job.session.with_pillar_tree(|tree, settings| tree.pillar_rules(settings, &mut report))?;
    // Pillar's top files see only the external pillars that come first.
    let early = if site.config.ext_pillar_first { pillar.clone() } else { Dict::new() };
    let (mut lines, data) = (Vec::new(), dict! { "minion" => &minion.id });
    for (key, rules, pillar) in [("states", state_rules, &pillar), ("pillar", pillar_rules, &early)] {
        lines.push(format!(
            "The top files of {key}, for {}:{}",
            minion.id,
            if rules.is_empty() { " none" } else { "" }
        ));
        let subject = natron_target::Minion { id: &minion.id, grains: &grains, pillar };
        let tell = |rule| Some(tell_rule(rule, &report.check(tree.parse_target(rule))?, &subject, &mut lines));
        data.insert(key, rules.iter().filter_map(tell).collect::<Vec<_>>());
    }
    Ok(Answer::of(lines, data).with_caveats(&job, report))
}

fn tell_rule(rule: &TopRule, target: &Target, minion: &natron_target::Minion<'_>, lines: &mut Vec<String>) -> Dict {
    let names: Vec<_> = rule.wanted.iter().map(|(_, wanted)| &*wanted.sls).collect();
    let matched = rule.ignored.is_none() && target.matches(minion);
    let verdict = match &rule.ignored {
        Some(reason) => format!("is ignored: {reason}"),
        None if matched && names.is_empty() => "matches".into(),
        None if matched => format!("matches, and gives {}", names.join(", ")),
        None => "does not match".into(),
    };
    lines.push(format!("  {}  {}: '{}' {verdict}", rule.span, rule.saltenv, rule.target));
    let reading = rule.ignored.is_none().then(|| spell(&target.reading(Some(minion)), 2, lines));
    lines.extend(doubts(target).iter().map(|doubt| format!("    warning: {doubt}")));
    let data = place(rule.span);
    data.update(&dict! {
        "saltenv" => &rule.saltenv, "target" => &rule.target, "matcher" => &rule.kind, "sls" => names,
        "matched" => matched, "ignored" => rule.ignored.clone(), "warnings" => doubts(target), "reading" => reading,
    });
    data
}

/// How a target of some kind is read, and which of the minions it selects.
pub fn target(configure: Configure<'_>, minions: &[Minion], kind: &str, expression: &str) -> Result<Answer> {
    let site = Site::open(configure)?;
    let target = Target::resolve(kind, expression, ":", &site.config.opts)?;
    let mut lines = vec![format!("'{expression}' is read as:")];
    let reading = match minions {
        [only] => site.judge(&target, only, |subject| target.reading(Some(subject))),
        _ => target.reading(None),
    };
    let reading = spell(&reading, 1, &mut lines);
    lines.extend(doubts(&target).iter().map(|doubt| format!("warning: {doubt}")));
    let selected = minions.iter().filter(|minion| site.judge(&target, minion, |subject| target.matches(subject)));
    let ids: Vec<_> = selected.map(|minion| Value::from(&minion.id)).collect();
    let end = if ids.is_empty() { "." } else { ":" };
    lines.push(format!("It selects {} of {}{end}", ids.len(), count(minions.len(), "minion")));
    lines.extend(ids.iter().map(|id| format!("  {id}")));
    let data = dict! { "target" => expression, "reading" => reading, "warnings" => doubts(&target), "selected" => ids };
    Ok(Answer::of(lines, data))
}
