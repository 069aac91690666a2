use std::path::PathBuf;

use natron_api::{Params, function};
use natron_data::{Dict, Kind, LineMap, Result, Value, bail, dict, json};
use natron_modules::{Ctx, set_status};

use super::rule::Matches;
use super::{Family, Hook, SAVED, Table, nft, save_all, table_texts};
use crate::listing::ask;

fn report(result: bool, comment: String) -> Result<Dict> {
    Ok(dict! { "comment" => comment, "result" => result })
}

/// A table or chain that is missing is reported, and is no error.
fn once_present(ctx: &Ctx, table: &Table, chain: Option<&str>, work: impl FnOnce() -> Result<Dict>) -> Result<Dict> {
    table.chains(ctx)?;
    match table.require(ctx, chain) {
        Err(problem) if problem.kind() == Kind::Missing => report(false, problem.message().to_owned()),
        found => found.and_then(|()| work()),
    }
}

#[derive(Params)]
pub(super) struct OneFamily {
    /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
    #[default("ipv4")]
    family: Family,
}

#[derive(Params)]
pub(super) struct Chain {
    place: Table,
    /// The chain, such as `input`.
    chain: String,
}

impl Chain {
    fn then(&self, ctx: &Ctx, work: impl FnOnce() -> Result<Dict>) -> Result<Dict> {
        once_present(ctx, &self.place, Some(&self.chain), work)
    }

    fn text(&self) -> String {
        format!("{} in {}", self.chain, self.place.place())
    }
}

#[derive(Params)]
pub(super) struct Rule {
    within: Chain,
    /// The rule as nft takes it, such as `tcp dport 22 accept`.
    rule: String,
}

impl Rule {
    fn handles(&self, ctx: &Ctx) -> Result<Vec<String>> {
        self.within.place.handles(ctx, &self.within.chain, &self.rule)
    }

    fn add(&self, ctx: &Ctx, action: &str, position: Option<u64>) -> Result<Dict> {
        let Self { within, rule } = self;
        within.then(ctx, || {
            if !self.handles(ctx)?.is_empty() {
                return report(false, format!("Rule {rule} chain {} already exists", within.text()));
            }
            within.place.add_rule(ctx, action, &within.chain, position, rule)?;
            report(true, format!("Added rule \"{rule}\" chain {}.", within.text()))
        })
    }
}

/// Returns nft's version.
#[function]
pub(super) fn version(ctx: &Ctx) -> Result<String> {
    Ok(ask(ctx, &nft().arg("--version"))?.split_whitespace().nth(1).unwrap_or_default().to_owned())
}

/// Returns, under `rule`, what some arguments of the state `nftables.append` make.
#[function]
#[pure]
#[returns(Dict)]
pub(super) fn build_rule(
    _: &Ctx,
    /// With `full`, the table.
    table: Option<String>,
    /// With `full`, the chain.
    chain: Option<String>,
    /// With `full`, what nft is to do, such as `add`.
    command: Option<String>,
    /// For `insert`, the handle of the rule that it goes before.
    #[default("")]
    position: String,
    /// Give the whole command line.
    #[default(false)]
    full: bool,
    given: OneFamily,
    matches: Matches,
) -> Result<Dict> {
    let family = given.family.own;
    let rule = match (full, table, chain, command.map(|command| command.to_lowercase()), matches.text(family)?) {
        (false, .., rule) => rule,
        (_, Some(table), Some(chain), Some(command), rule) => {
            let place = if command == "insert" && !position.is_empty() {
                format!(" position {position}")
            } else {
                String::new()
            };
            format!("nft {command} rule {family} {table} {chain}{place} {rule}")
        }
        _ => bail!("`full` needs `table`, `chain` and `command`"),
    };
    let comment = if rule.is_empty() { "" } else { "Successfully built rule" };
    Ok(dict! { "comment" => comment, "rule" => rule, "result" => true })
}

/// Returns the lines of the saved file, without comments.
#[function]
#[returns(List)]
pub(super) fn get_saved_rules(
    ctx: &Ctx,
    /// By default `/etc/nftables`.
    conf_file: Option<PathBuf>,
) -> Result<Vec<String>> {
    let path = conf_file.unwrap_or_else(|| SAVED.into());
    let text = ctx.host().read_text(if ctx.host().is_dir(&path) { path.join("salt-all-in-one.nft") } else { path })?;
    let lines = text.split_inclusive('\n').filter(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
    Ok(lines.map(str::to_owned).collect())
}

fn listed(ctx: &Ctx, what: &str, family: &Family) -> Result<Vec<Value>> {
    let listing =
        json::load(&ask(ctx, &nft().args(["--json", "--numeric", "list", what, family.own]))?, &LineMap::NONE)?;
    Ok(listing.as_dict().and_then(|listing| listing.get("nftables")?.to_vec()).unwrap_or_default())
}

/// Returns the tables of a family.
#[function]
#[returns(List)]
pub(super) fn list_tables(ctx: &Ctx, given: OneFamily) -> Result<Vec<Value>> {
    Ok(listed(ctx, "tables", &given.family)?.iter().filter_map(|item| item.as_dict()?.get("table")).collect())
}

/// Returns the text of each table of a family.
#[function]
#[returns(List)]
pub(super) fn get_rules(ctx: &Ctx, given: OneFamily) -> Result<Vec<String>> {
    table_texts(ctx, given.family.own)
}

/// Returns a family's ruleset as nft's JSON has it.
#[function]
#[returns(List)]
pub(super) fn get_rules_json(ctx: &Ctx, given: OneFamily) -> Result<Vec<Value>> {
    listed(ctx, "ruleset", &given.family)
}

/// Writes the tables of every family to a file, and returns its text.
#[function]
pub(super) fn save(
    ctx: &Ctx,
    /// By default `/etc/nftables`. In a directory, the file is `salt-all-in-one.nft`.
    filename: Option<PathBuf>,
    _given: OneFamily,
) -> Result<String> {
    save_all(ctx, filename)
}

/// Reports a rule's `handle`.
#[function("table chain rule family")]
#[returns(Dict)]
pub(super) fn get_rule_handle(ctx: &Ctx, rule: Rule) -> Result<Dict> {
    match rule.handles(ctx)?.first() {
        Some(handle) => Ok(dict! { "result" => true, "handle" => handle }),
        None => check(ctx, rule),
    }
}

/// Reports whether a chain has a rule.
#[function("table chain rule family")]
#[returns(Dict)]
pub(super) fn check(ctx: &Ctx, rule: Rule) -> Result<Dict> {
    rule.within.then(ctx, || {
        let exists = !rule.handles(ctx)?.is_empty();
        let verdict = if exists { "exists" } else { "does not exist" };
        report(exists, format!("Rule {} in chain {} {verdict}", rule.rule, rule.within.text()))
    })
}

/// Reports whether there is such a chain.
#[function("table chain family")]
#[returns(Dict)]
pub(super) fn check_chain(ctx: &Ctx, chain: Chain) -> Result<Dict> {
    let exists = chain.place.chain(ctx, &chain.chain)?.is_some();
    report(exists, format!("Chain {} {}", chain.text(), if exists { "exists" } else { "does not exist" }))
}

fn table_report(table: &Table, verb: &str) -> Result<Dict> {
    report(true, format!("Table {} in family {} {verb}", table.table, table.family.word))
}

/// Reports whether there is such a table.
#[function]
#[returns(Dict)]
pub(super) fn check_table(ctx: &Ctx, table: Table) -> Result<Dict> {
    once_present(ctx, &table, None, || table_report(&table, "exists"))
}

/// Makes a table.
#[function]
pub(super) fn new_table(ctx: &Ctx, table: Table) -> Result<Dict> {
    if table.chains(ctx)?.is_some() {
        return table_report(&table, "exists");
    }
    table.set_presence(ctx, true).and_then(|()| table_report(&table, "created"))
}

/// Removes a table, with all that it holds.
#[function]
pub(super) fn delete_table(
    ctx: &Ctx,
    /** The table. */
    table: String,
    given: OneFamily,
) -> Result<Dict> {
    let table = Table { table, family: given.family };
    once_present(ctx, &table, None, || table.set_presence(ctx, false).and_then(|()| table_report(&table, "deleted")))
}

/// Makes a chain.
#[function("table chain table_type hook priority family")]
pub(super) fn new_chain(ctx: &Ctx, chain: Chain, hook: Hook) -> Result<Dict> {
    once_present(ctx, &chain.place, None, || {
        if chain.place.chain(ctx, &chain.chain)?.is_some() {
            return report(false, format!("Chain {} already exists", chain.text()));
        }
        chain.place.add_chain(ctx, &chain.chain, &hook)?;
        report(true, format!("Chain {} created", chain.text()))
    })
}

/// Removes a chain, with its rules.
#[function("table chain family")]
pub(super) fn delete_chain(ctx: &Ctx, chain: Chain) -> Result<Dict> {
    chain.then(ctx, || {
        chain.place.delete_chain(ctx, &chain.chain)?;
        report(true, format!("Chain {} deleted", chain.text()))
    })
}

/// Adds a rule at the end of a chain, unless the chain has it.
#[function("table chain rule family")]
pub(super) fn append(ctx: &Ctx, rule: Rule) -> Result<Dict> {
    rule.add(ctx, "add rule", None)
}

/// Adds a rule at the start of a chain, unless the chain has it.
#[function("table chain position rule family")]
pub(super) fn insert(
    ctx: &Ctx,
    rule: Rule,
    /// The handle of the rule that it goes before.
    position: Option<u64>,
) -> Result<Dict> {
    rule.add(ctx, "insert rule", position)
}

/// Removes a rule.
#[function("table chain position rule family")]
pub(super) fn delete(
    ctx: &Ctx,
    chain: Chain,
    /// The rule's handle.
    position: Option<u64>,
    /// Or its text.
    rule: Option<String>,
) -> Result<Dict> {
    let (rule, handle) = match (position, rule) {
        (None, Some(rule)) => (rule.clone(), chain.place.handles(ctx, &chain.chain, &rule)?.into_iter().next()),
        (Some(handle), None) => (format!("handle {handle}"), Some(handle.to_string())),
        _ => return report(false, "Only specify a position or a rule, not both".to_owned()),
    };
    chain.then(ctx, || match handle {
        Some(handle) => {
            chain.place.delete_rule(ctx, &chain.chain, &handle)?;
            report(true, format!("Deleted rule \"{rule}\" in chain {}.", chain.text()))
        }
        None => report(false, format!("Rule {rule} chain {} does not exist", chain.text())),
    })
}

/// Removes the rules of a chain, or of a whole table.
#[function("table chain family")]
pub(super) fn flush(
    ctx: &Ctx,
    table: Table,
    /** By default, every chain. */
    chain: Option<String>,
) -> Result<Dict> {
    let chain = chain.as_deref().filter(|chain| !chain.is_empty());
    once_present(ctx, &table, chain, || {
        table.flush(ctx, chain)?;
        let chain = chain.map(|chain| format!("chain {chain} in ")).unwrap_or_default();
        report(true, format!("Flushed rules from {chain}{}.", table.place()))
    })
}

/// Returns a base chain's policy.
#[function("table chain family")]
pub(super) fn get_policy(ctx: &Ctx, chain: Chain) -> Result<Option<String>> {
    chain.place.policy(ctx, &chain.chain)
}

/// Sets a base chain's policy, and returns whether there is such a chain.
#[function("table chain policy family")]
pub(super) fn set_policy(
    ctx: &Ctx,
    chain: Chain,
    /** `accept` or `drop`. */
    policy: String,
) -> Result<bool> {
    if chain.place.policy(ctx, &chain.chain)?.is_none() {
        set_status(ctx, 1);
        return Ok(false);
    }
    chain.place.set_policy(ctx, &chain.chain, &policy).map(|()| true)
}
