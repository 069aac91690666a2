use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, bad_argument, bail};
use natron_modules::Ctx;

use super::entry::Entry;
use super::{Family, NewSet, Options, Set};
use crate::listing::{firewall_plan as plan, settled};

/// Makes a set. One that exists keeps its options.
#[derive(Params)]
pub(super) struct SetPresent {
    set: NewSet,
}

impl State<Ctx> for SetPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, family) = (self.set.name.clone(), &self.set.of.family);
        let say = |what| format!("ipset set {name} {what} for {family}");
        match Set::find(ctx, &name)? {
            Some(set) if set.kind != self.set.set_type && self.set.set_type.contains(':') => {
                bail!("the set {name} exists with the type {}, which cannot be changed", set.kind)
            }
            Some(_) => settled(say("already exists")),
            None => plan(&name, [say("would be added"), say("created successfully")], move || self.set.create(ctx)),
        }
    }
}

/// Removes a set. One that a rule still uses keeps its entries.
#[derive(Params)]
pub(super) struct SetAbsent {
    /// The set's name.
    name: String,
    of: Family,
}

impl State<Ctx> for SetAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, of: Family { family } } = self;
        if Set::find(ctx, &name)?.is_none() {
            return settled(format!("ipset set {name} for {family} is already absent"));
        }
        let comments = [
            format!("ipset set {name} for {family} would be removed"),
            format!("ipset set {name} deleted successfully for family {family}"),
        ];
        plan(&name.clone(), comments, move || Set::destroy(ctx, &name))
    }
}

/// Empties a set, on every run.
#[derive(Params)]
pub(super) struct Flush {
    /// The set's name.
    name: String,
    of: Family,
}

impl State<Ctx> for Flush {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, of: Family { family } } = self;
        let comments = [
            format!("ipset entries in set {name} for {family} would be flushed"),
            format!("Flushed ipset entries from set {name} for {family}"),
        ];
        plan(&name.clone(), comments, move || Set::flush(ctx, &name))
    }
}

#[derive(Params)]
struct Entries {
    /// A label for the report.
    name: String,
    /// The set.
    set_name: String,
    /// An entry such as `192.0.2.0/24`, with any options after it, or a list of them.
    #[alias("entries")]
    entry: Vec<String>,
    of: Family,
    options: Options,
}

impl Entries {
    /// The entries for which `is_due` holds, and the rest. A set that is missing has none.
    fn split(&self, ctx: &Ctx, is_due: impl Fn(Option<&Set>, &Entry) -> Result<bool>) -> Result<[Vec<Entry>; 2]> {
        if self.entry.is_empty() {
            return Err(bad_argument!("entry", "is missing"));
        }
        let (set, mut halves) = (Set::find(ctx, &self.set_name)?, [Vec::new(), Vec::new()]);
        for entry in self.entry.iter().map(|text| self.options.entry(text)) {
            halves[usize::from(!is_due(set.as_ref(), &entry)?)].push(entry);
        }
        Ok(halves)
    }
}

fn lines(entries: &[Entry], line: impl Fn(&str) -> String) -> String {
    entries.iter().map(|entry| line(&entry.member) + "\n").collect()
}

/// Adds entries to a set, and leaves its others. An entry with a `timeout` has that start again on each run.
#[derive(Params)]
pub(super) struct Present {
    entries: Entries,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let [due, mut kept] =
            self.entries.split(ctx, |set, entry| set.map_or(Ok(true), |set| Ok(!set.holds(ctx, entry)?)))?;
        let Entries { name, set_name: set, of: Family { family }, .. } = self.entries;
        let already = lines(&kept, |entry| format!("entry for {entry} already in set {set} for {family}"));
        let say = |what| {
            already.clone() + &lines(&due, |entry| format!("entry {entry} {what} to set {set} for family {family}"))
        };
        let (comments, is_settled) = ([say("would be added"), say("added")], due.is_empty());
        kept.retain(|entry| entry.option("timeout").is_some_and(|seconds| seconds != "0"));
        if is_settled && kept.is_empty() {
            return settled(already);
        }
        let add = move || due.iter().chain(&kept).try_for_each(|entry| Set::add(ctx, &set, entry));
        if !is_settled {
            return plan(&name, comments, add);
        }
        let outcome = Outcome::unchanged(already);
        let prediction = outcome.clone();
        let mut renewal = Plan::new("", Dict::new(), move || add().map(|()| outcome)).reported_only();
        renewal.prediction = prediction;
        Ok(renewal.into())
    }
}

/// Removes entries from a set.
#[derive(Params)]
pub(super) struct Absent {
    entries: Entries,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let [due, gone] =
            self.entries.split(ctx, |set, entry| set.map_or(Ok(false), |set| set.holds_any_of(ctx, entry)))?;
        let Entries { name, set_name: set, of: Family { family }, .. } = self.entries;
        let already = lines(&gone, |entry| format!("ipset entry for {entry} not present in set {set} for {family}"));
        if due.is_empty() {
            return settled(already);
        }
        let say = |what| {
            already.clone() + &lines(&due, |entry| format!("ipset entry {entry} {what} from set {set} for {family}"))
        };
        let comments = [say("would be removed"), say("removed")];
        plan(&name, comments, move || due.iter().try_for_each(|entry| Set::delete(ctx, &set, entry)))
    }
}
