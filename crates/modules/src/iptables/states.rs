use std::path::Path;

use natron_api::{Extra, Extras, Inspection, Outcome, Params, Plan, State, bind_state};
use natron_data::{Dict, Result, Value, dict, error};

use super::functions::from_start;
use super::{Table, rule};
use crate::Ctx;

/// Salt reports every change of the firewall under this key.
const CHANGE: &str = "locale";

#[derive(Params)]
struct Saving {
    /// Write the rules to the file that is loaded at boot, or to this file.
    save: Option<Value>,
}

impl Saving {
    fn save(&self, ctx: &Ctx, place: &Table) -> Result<()> {
        match &self.save {
            // A preview has not changed the rules that `iptables-save` would list.
            Some(save) if save.is_truthy() => {
                ctx.host().side_effect(|| place.save(ctx, save.as_str().map(Path::new)).map(drop))
            }
            _ => Ok(()),
        }
    }
}

fn plan<'a>(name: &str, what: String, change: impl FnOnce() -> Result<()> + 'a) -> Result<Inspection<'a>> {
    let outcome = Outcome::changed(format!("Done: {what}"), dict! { CHANGE => name });
    Ok(Plan::new(format!("To be done: {what}"), Dict::new(), move || change().map(|()| outcome)).rehearsed().into())
}

/// Makes a chain.
#[derive(Params)]
pub(super) struct ChainPresent {
    /// The chain's name.
    name: String,
    place: Table,
}

impl State<Ctx> for ChainPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place } = self;
        if place.policy(ctx, &name)?.is_some() {
            return Ok(Outcome::unchanged(format!("The chain {name} is already in the table {}", place.table)).into());
        }
        plan(&name.clone(), format!("make the chain {name}"), move || {
            place.change(ctx, "-N", &name, &[], ("policy", "-".into()))
        })
    }
}

/// Empties a chain and removes it.
#[derive(Params)]
pub(super) struct ChainAbsent {
    /// The chain's name.
    name: String,
    place: Table,
}

impl State<Ctx> for ChainAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place } = self;
        if place.policy(ctx, &name)?.is_none() {
            return Ok(Outcome::unchanged(format!(
                "The chain {name} is already absent from the table {}",
                place.table
            ))
            .into());
        }
        plan(&name.clone(), format!("remove the chain {name}"), move || {
            place.change(ctx, "-F", &name, &[], ("flushed", true.into()))?;
            place.change(ctx, "-X", &name, &[], ("policy", false.into()))
        })
    }
}

/// Sets the policy of a built-in chain.
#[derive(Params)]
pub(super) struct SetPolicy {
    /// A label for the report.
    name: String,
    place: Table,
    /// The chain, such as `INPUT`.
    chain: String,
    /// `ACCEPT` or `DROP`.
    policy: String,
    saving: Saving,
}

impl State<Ctx> for SetPolicy {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place, chain, policy, saving } = self;
        crate::machine::check_word("the policy", &policy)?;
        if place.policy(ctx, &chain)?.as_ref() == Some(&policy) {
            return Ok(Outcome::unchanged(format!("The policy of {chain} is already {policy}")).into());
        }
        plan(&name, format!("set the policy of {chain} to {policy}"), move || {
            place.change(ctx, "-P", &chain, std::slice::from_ref(&policy), ("policy", (&policy).into()))?;
            saving.save(ctx, &place)
        })
    }
}

/// Removes the rules of a chain or of a whole table, on every run.
#[derive(Params)]
pub(super) struct Flush {
    /// A label for the report.
    name: String,
    place: Table,
    /// The chain. By default, every chain of the table.
    #[default("")]
    chain: String,
}

impl State<Ctx> for Flush {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place, chain } = self;
        plan(&name, format!("flush {} {chain}", place.table), move || {
            place.change(ctx, "-F", &chain, &[], ("flushed", true.into()))
        })
    }
}

#[derive(Params)]
struct Rule {
    /// A label for the report.
    name: String,
    place: Table,
    /// The chain, such as `INPUT`.
    chain: Option<String>,
    /// Where in the chain, from 1. For `insert`, a negative one counts from the end.
    position: Option<i64>,
    saving: Saving,
    /// Several rules, each a dictionary of these same arguments.
    rules: Vec<Dict>,
    /// iptables' options without their dashes, such as `protocol`, `dport`, `source`, `match` and `jump`; `connstate`
    /// stands for `--state`. A value that begins with `!` or `not ` is negated.
    options: Extra,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Append,
    Insert,
    Delete,
}

impl Rule {
    fn chain(&self) -> Result<&str> {
        self.chain.as_deref().ok_or_else(|| error!("the rule '{}' needs a `chain`", self.name))
    }

    fn is_due(&self, ctx: &Ctx, verb: Verb) -> Result<bool> {
        if verb == Verb::Delete && self.position.is_some() {
            return Ok(true);
        }
        Ok(self.place.has_rule(ctx, self.chain()?, &rule::build(&self.options.0)?)? == (verb == Verb::Delete))
    }

    fn apply(&self, ctx: &Ctx, verb: Verb) -> Result<()> {
        let chain = self.chain()?;
        let words = rule::build(&self.options.0)?;
        let (flag, rest) = match (verb, self.position) {
            (Verb::Append, _) => ("-A", words.clone()),
            (Verb::Insert, position) => (
                "-I",
                [vec![from_start(ctx, &self.place, chain, position.unwrap_or(1))?.to_string()], words.clone()].concat(),
            ),
            (Verb::Delete, Some(position)) => ("-D", vec![position.unsigned_abs().to_string()]),
            (Verb::Delete, None) => ("-D", words.clone()),
        };
        self.place.change(ctx, flag, chain, &rest, (&words.join(" "), (verb != Verb::Delete).into()))
    }

    fn inspect(self, ctx: &Ctx, verb: Verb) -> Result<Inspection<'_>> {
        let is_listed = !self.rules.is_empty();
        let rules = if is_listed { self.rules.iter().map(bind_state).collect::<Result<_>>()? } else { vec![self] };
        let mut due = Vec::new();
        for rule in &rules {
            due.extend(
                rule.is_due(ctx, verb)?
                    .then(|| rule::build(&rule.options.0))
                    .transpose()?
                    .map(|words| rule::text(&words)),
            );
        }
        let (wanted, done) = if verb == Verb::Delete { ("absent", "deleted") } else { ("set", "set") };
        let comment = if due.is_empty() {
            format!("The rule is already {wanted}")
        } else {
            format!("To be {done}: {}", due.join("; "))
        };
        let prediction = Outcome { result: due.is_empty().then_some(true), ..Outcome::unchanged(&comment) };
        // The saved file may be behind the rules although no rule is due, so this always applies.
        let apply = move || {
            let mut changed = Vec::new();
            for rule in &rules {
                if !due.is_empty() && rule.is_due(ctx, verb)? {
                    rule.apply(ctx, verb)?;
                    // A chain may have a rule several times, and each deletion takes one.
                    while verb == Verb::Delete && rule.position.is_none() && rule.is_due(ctx, verb)? {
                        rule.apply(ctx, verb)?;
                    }
                    changed.push(rule.name.clone());
                }
                rule.saving.save(ctx, &rule.place)?;
            }
            let names = if is_listed { Value::from(changed.clone()) } else { changed.first().into() };
            Ok(match changed.is_empty() {
                true => Outcome::unchanged(comment),
                false => Outcome::changed(format!("These were {done}: {}", due.join("; ")), dict! { CHANGE => names }),
            })
        };
        let mut plan = Plan::new("", Dict::new(), apply).rehearsed();
        plan.prediction = prediction;
        Ok(plan.into())
    }
}

macro_rules! rule_states {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Params)]
        pub(super) struct $name {
            rule: Rule,
        }

        impl State<Ctx> for $name {
            fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
                self.rule.inspect(ctx, Verb::$name)
            }

            fn extras(_: &Dict) -> Extras {
                Extras::Read
            }
        }
    )*};
}

rule_states! {
    /// Adds a rule at the end of a chain, unless the chain has it.
    Append;
    /// Adds a rule at a position in a chain, unless the chain has it.
    Insert;
    /// Removes a rule. With `position`, it removes whichever rule is there, on every run.
    Delete;
}
