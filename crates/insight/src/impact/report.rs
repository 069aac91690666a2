//! Minions that change alike, put together.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use natron_data::{Dict, Result, bail, dict};
use natron_session::masking::without_id;

use super::compare::{Difference, Effect, Verdict};
use crate::{Answer, Minion, count, name_some};

#[derive(Default)]
pub(super) struct Groups(BTreeMap<(Verdict, String), Group>);

struct Group {
    /// Places among all of the minions.
    members: BTreeSet<usize>,
    /// That of the first member.
    effect: Effect,
}

/// What two minions must share to change alike: the lines that differ, but for their own ids.
fn likeness(id: &str, effect: &Effect) -> String {
    let mut text = effect.errors.concat();
    text.extend(effect.unknowns.iter().map(String::as_str));
    for Difference { kind, name, change, diff } in &effect.differences {
        text.extend([*kind, " ", name, " ", change, "\n"]);
        text.extend(diff.split_inclusive('\n').filter(|line| !line.starts_with([' ', '@'])));
    }
    without_id(&text, id)
}

impl Groups {
    pub fn add(&mut self, index: usize, id: &str, effect: Effect) {
        self.merge((effect.verdict, likeness(id, &effect)), Group { members: [index].into(), effect });
    }

    fn merge(&mut self, key: (Verdict, String), mut group: Group) {
        if let Some(mut other) = self.0.remove(&key) {
            if other.members.first() < group.members.first() {
                std::mem::swap(&mut group, &mut other);
            }
            group.members.extend(other.members);
        }
        self.0.insert(key, group);
    }

    pub fn join(mut self, other: Self) -> Self {
        for (key, group) in other.0 {
            self.merge(key, group);
        }
        self
    }

    pub fn answer(self, minions: &[Minion], python: &BTreeSet<String>) -> Result<Answer> {
        use Verdict::*;
        let mut groups: Vec<_> = self.0.into_values().collect();
        groups
            .sort_by_key(|group| (group.effect.verdict, Reverse(group.members.len()), group.members.first().copied()));
        let total = |verdicts: &[Verdict]| -> usize {
            groups
                .iter()
                .filter(|group| verdicts.contains(&group.effect.verdict))
                .map(|group| group.members.len())
                .sum()
        };
        let tally = [
            ("changed", "would change", total(&[Changes, Mends])),
            ("failing", "would fail", total(&[Breaks, StaysBroken])),
            ("unknown", "unknown", total(&[Unknown])),
            ("unchanged", "unchanged", total(&[Same])),
        ];
        let all = tally.iter().map(|(.., number)| number).sum();
        if all == 0 {
            bail!("No minions matched the target.");
        }
        let shown = || groups.iter().filter(|group| group.effect.verdict != Same);
        let mut lines: Vec<_> = shown().flat_map(|group| group.lines(minions)).collect();
        lines.extend(python.iter().map(|path| format!("unknown: what the change to salt://{path} would do\n")));
        let parts =
            tally.iter().filter(|(.., number)| *number > 0).map(|(_, words, number)| format!("{number} {words}"));
        lines.push(format!("{}: {}.", count(all, "minion"), parts.collect::<Vec<_>>().join(", ")));
        let data = dict! { "minions" => all };
        for (key, _, number) in tally {
            data.insert(key, number);
        }
        data.insert("groups", shown().map(|group| group.data(minions)).collect::<Vec<_>>());
        data.insert("changed_python", Vec::from_iter(python));
        Ok(Answer { is_bad: total(&[Breaks]) > 0, ..Answer::of(lines, data) })
    }
}

impl Verdict {
    /// Its name in data, and its words in text.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Breaks => ("breaks", "would fail"),
            Self::Changes => ("changes", "would change"),
            Self::Mends => ("mends", "would compile again"),
            Self::Unknown => ("unknown", "may change, in ways that only a live minion could tell"),
            Self::StaysBroken => ("stays_broken", "would fail, as at present"),
            Self::Same => ("unchanged", "would not change"),
        }
    }
}

impl Group {
    fn ids<'a>(&self, minions: &'a [Minion]) -> Vec<&'a str> {
        self.members.iter().map(|index| &*minions[*index].id).collect()
    }

    fn lines(&self, minions: &[Minion]) -> Vec<String> {
        let (ids, Effect { verdict, differences, errors, unknowns, .. }) = (self.ids(minions), &self.effect);
        let names = name_some(&ids);
        let mut lines = vec![format!("{} {}: {names}", count(ids.len(), "minion"), verdict.words().1)];
        lines.extend((ids.len() > 1 && !differences.is_empty()).then(|| format!("  As on {}:", ids[0])));
        lines.extend(errors.iter().flat_map(|error| error.lines()).map(|line| format!("  {line}")));
        for Difference { kind, name, change, diff } in differences {
            lines.push(format!("  {kind} {name}: {change}"));
            lines.extend(diff.lines().map(|line| format!("    {line}")));
        }
        lines.extend(unknowns.iter().map(|unknown| format!("  unknown: {unknown}")));
        lines.push(String::new());
        lines
    }

    fn data(&self, minions: &[Minion]) -> Dict {
        let Effect { verdict, differences, errors, unknowns, .. } = &self.effect;
        let difference = |Difference { kind, name, change, diff }: &Difference| {
            dict! { "kind" => *kind, "name" => name, "change" => *change, "diff" => diff }
        };
        dict! {
            "minions" => self.ids(minions),
            "outcome" => verdict.words().0,
            "differences" => differences.iter().map(difference).collect::<Vec<_>>(),
            "errors" => errors.clone(),
            "unknown" => Vec::from_iter(unknowns),
        }
    }
}
