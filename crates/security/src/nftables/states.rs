use std::path::PathBuf;

use natron_api::{Ignored, Inspection, Params, State};
use natron_data::Result;
use natron_modules::{Ctx, refuses_extras};

use super::rule::{self, Matches};
use super::{Family, Hook, Table, save_all};
use crate::listing::{firewall_plan as plan, settled};

#[derive(Params)]
struct Saving {
    /// After a change, write all tables to a file.
    #[default(false)]
    save: bool,
    /// That file. By default `/etc/nftables`.
    save_filename: Option<PathBuf>,
}

impl Saving {
    fn save(self, ctx: &Ctx) -> Result<()> {
        // A preview has not changed the rules that nft would list.
        ctx.host().side_effect(|| if self.save { save_all(ctx, self.save_filename).map(drop) } else { Ok(()) })
    }
}

#[derive(Params)]
struct NamedTable {
    /// The table's name.
    name: String,
    /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
    #[default("ipv4")]
    family: Family,
}

impl NamedTable {
    fn inspect(self, ctx: &Ctx, is_wanted: bool) -> Result<Inspection<'_>> {
        let Self { name, family } = self;
        let (already, verb, side) =
            if is_wanted { ("already exists", "created", "in") } else { ("is already absent", "deleted", "from") };
        let say = |what: &str| format!("nftables table {name} {what} {side} family {}", family.word);
        let table = Table { table: name.clone(), family: family.clone() };
        if table.chains(ctx)?.is_some() == is_wanted {
            return settled(say(already));
        }
        let comments = [say(&format!("would be {verb}")), say(&format!("successfully {verb}"))];
        plan(&name, comments, move || table.set_presence(ctx, is_wanted))
    }
}

/// Makes a table.
#[derive(Params)]
pub(super) struct TablePresent {
    table: NamedTable,
}

impl State<Ctx> for TablePresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.table.inspect(ctx, true)
    }
}

/// Removes a table, with all that it holds.
#[derive(Params)]
pub(super) struct TableAbsent {
    table: NamedTable,
}

impl State<Ctx> for TableAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.table.inspect(ctx, false)
    }
}

/// Makes a chain. One that exists keeps its hook.
#[derive(Params)]
pub(super) struct ChainPresent {
    /// The chain's name.
    name: String,
    place: Table,
    hook: Hook,
}

impl State<Ctx> for ChainPresent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place, hook } = self;
        let (table, family) = (&place.table, &place.family.word);
        if place.chain(ctx, &name)?.is_some() {
            return settled(format!("nftables {name} chain is already exist in {table} table for {family}"));
        }
        let comments = [
            format!("nftables chain {name} would be created in table {table} for family {family}"),
            format!("nftables {name} chain in {table} table create success for {family}"),
        ];
        plan(&name.clone(), comments, move || place.add_chain(ctx, &name, &hook))
    }
}

/// Removes a chain, with its rules.
#[derive(Params)]
pub(super) struct ChainAbsent {
    /// The chain's name.
    name: String,
    place: Table,
}

impl State<Ctx> for ChainAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place } = self;
        let (table, family) = (&place.table, &place.family.word);
        if place.chain(ctx, &name)?.is_none() {
            return settled(format!("nftables {name} chain is already absent in {table} table for {family}"));
        }
        let comments = [
            format!("nftables chain {name} would be deleted from table {table} for family {family}"),
            format!("nftables {name} chain in {table} table delete success for {family}"),
        ];
        plan(&name.clone(), comments, move || place.delete_chain(ctx, &name))
    }
}

/// Sets the policy of a base chain.
#[derive(Params)]
pub(super) struct SetPolicy {
    /// A label for the report.
    name: String,
    place: Table,
    /// The chain, such as `input`.
    chain: String,
    /// `accept` or `drop`.
    policy: String,
    saving: Saving,
}

impl State<Ctx> for SetPolicy {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place, chain, policy, saving } = self;
        let family = &place.family.word;
        let subject = format!("nftables default policy for chain {chain} on table {} for {family}", place.table);
        if place.policy(ctx, &chain)?.is_some_and(|current| current.eq_ignore_ascii_case(&policy)) {
            return settled(format!("{subject} already set to {policy}"));
        }
        let verb = if saving.save { "Set and saved" } else { "Set" };
        let comments = [
            format!("{subject} needs to be set to {policy}"),
            format!("{verb} default policy for {chain} to {policy} family {family}"),
        ];
        plan(&name, comments, move || place.set_policy(ctx, &chain, &policy).and_then(|()| saving.save(ctx)))
    }
}

/// Removes the rules of a chain or of a whole table, on every run.
#[derive(Params)]
pub(super) struct Flush {
    /// A label for the report.
    name: String,
    place: Table,
    /// By default, every chain of the table.
    chain: Option<String>,
    /// Succeed if there is no such table or chain.
    #[default(false)]
    ignore_absence: bool,
}

impl State<Ctx> for Flush {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, place, chain, ignore_absence } = self;
        let chain = chain.filter(|chain| !chain.is_empty());
        place.chains(ctx)?;
        if let Some(absence) = place.require(ctx, chain.as_deref()).err().filter(|_| ignore_absence) {
            return settled(absence.message().to_owned());
        }
        let (shown, family) = (chain.as_deref().unwrap_or_default(), &place.family.word);
        let done = format!("Flush nftables rules in {} table {shown} chain {family} family", place.table);
        plan(&name, ["nftables flush not performed in test mode.".into(), done], move || {
            place.flush(ctx, chain.as_deref())
        })
    }
}

#[derive(Params)]
struct Rule {
    /// A label for the report.
    name: String,
    place: Table,
    /// The chain, such as `input`.
    chain: String,
    matches: Matches,
    saving: Saving,
}

impl Rule {
    fn text(&self) -> Result<String> {
        self.matches.text(self.place.family.own)
    }

    fn vet(&self) -> Result<()> {
        rule::check(&self.text()?)
    }

    fn add<'a>(self, ctx: &'a Ctx, action: &'static str, position: Option<u64>) -> Result<Inspection<'a>> {
        let text = self.text()?;
        let Self { name, place, chain, saving, .. } = self;
        let family = &place.family.word;
        let detail =
            if action == "add rule" { format!("({text}) for {family}") } else { format!("for {family} ({text})") };
        if !place.handles(ctx, &chain, &text)?.is_empty() {
            return settled(format!("nftables rule for {name} already set {detail}"));
        }
        let verb = if saving.save { "Set and Saved" } else { "Set" };
        let comments = [
            format!("nftables rule for {name} needs to be set {detail}"),
            format!("{verb} nftables rule for {name} to: {text} for {family}"),
        ];
        plan(&name, comments, move || {
            place.add_rule(ctx, action, &chain, position, &text).and_then(|()| saving.save(ctx))
        })
    }
}

/// Adds a rule at the end of a chain, unless the chain has it.
#[derive(Params)]
pub(super) struct Append {
    rule: Rule,
    /// It is for `insert`.
    _position: Ignored,
}

impl State<Ctx> for Append {
    // An option that was passed over would leave the rule wider than was meant.
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        self.rule.vet()
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.rule.add(ctx, "add rule", None)
    }
}

/// Adds a rule at the start of a chain, unless the chain has it.
#[derive(Params)]
pub(super) struct Insert {
    rule: Rule,
    /// The handle of the rule that it goes before.
    position: Option<u64>,
}

impl State<Ctx> for Insert {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        self.rule.vet()
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.rule.add(ctx, "insert rule", self.position)
    }
}

/// Removes each copy of a rule.
#[derive(Params)]
pub(super) struct Delete {
    rule: Rule,
    /// Remove only the rule with this handle.
    position: Option<u64>,
}

impl State<Ctx> for Delete {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let text = self.rule.text()?;
        let Rule { name, place, chain, saving, .. } = self.rule;
        let position = self.position.map(|handle| handle.to_string());
        let mut handles = match &position {
            Some(handle) if text.is_empty() => {
                Vec::from_iter(place.has_handle(ctx, &chain, handle)?.then(|| handle.clone()))
            }
            _ => place.handles(ctx, &chain, &text)?,
        };
        handles.retain(|handle| position.as_ref().is_none_or(|position| position == handle));
        let family = &place.family.word;
        if handles.is_empty() {
            return settled(format!("nftables rule for {name} already absent for {family} ({text})"));
        }
        let verb = if saving.save { "Deleted and Saved" } else { "Delete" };
        let comments = [
            format!("nftables rule for {name} needs to be deleted for {family} ({text})"),
            format!("{verb} nftables rule for {name} {text}"),
        ];
        plan(&name, comments, move || {
            handles.iter().try_for_each(|handle| place.delete_rule(ctx, &chain, handle))?;
            saving.save(ctx)
        })
    }
}
