use std::path::PathBuf;

use natron_api::{Extra, function};
use natron_data::{Result, bail};
use natron_host::Command;

use super::{Table, rule};
use crate::{Ctx, words};

/// Returns iptables' version.
#[function]
pub(super) fn version(
    ctx: &Ctx,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<String> {
    let program = Table { table: String::new(), family }.program()?;
    let said = ctx.host().probe(&Command::new(program).arg("--version"))?.check()?;
    Ok(said.stdout_text().split_whitespace().nth(1).unwrap_or_default().to_owned())
}

/// Returns the rule that some arguments of `iptables.append` make, or with `full` the whole command.
#[function]
pub(super) fn build_rule(
    _: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: Option<String>,
    /// With `full`, what iptables is to do, such as `A` or `insert`.
    command: Option<String>,
    /// With `full`, where in the chain the rule goes.
    #[default("")]
    position: String,
    /// Give the whole command line. It needs `chain` and `command`.
    #[default(false)]
    full: bool,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
    /// iptables' options without their dashes, such as `protocol`, `dport` and `jump`.
    kwargs: Extra,
) -> Result<String> {
    let rule = rule::text(&rule::build(&kwargs.0)?);
    let place = Table { table, family };
    match (full, chain, command) {
        (false, ..) => Ok(rule),
        (true, Some(chain), Some(command)) => {
            let dashes = if command.len() == 1 { "-" } else { "--" };
            Ok(format!("{} --wait -t {} {dashes}{command} {chain} {position} {rule}", place.program()?, place.table))
        }
        _ => bail!("`full` needs `chain` and `command`"),
    }
}

/// Returns whether a chain has a rule.
#[function]
pub(super) fn check(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// The rule as iptables takes it, such as `-p tcp --dport 22 -j ACCEPT`.
    rule: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<bool> {
    Table { table, family }.has_rule(ctx, &chain, &words::split(&rule)?)
}

/// Returns whether there is such a chain.
#[function]
pub(super) fn check_chain(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<bool> {
    Ok(get_policy(ctx, table, chain, family)?.is_some())
}

/// Returns a chain's policy.
#[function]
pub(super) fn get_policy(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<Option<String>> {
    Table { table, family }.policy(ctx, &chain)
}

/// As in Salt, most of these return what iptables printed, which is nothing.
fn run(ctx: &Ctx, place: &Table, verb: &str, chain: &str, rest: &str) -> Result<String> {
    let said = ctx.host().run(&place.command(verb, chain, &words::split(rest)?)?)?.check()?;
    Ok(said.stdout_text().trim().to_owned())
}

/// Sets a chain's policy.
#[function]
pub(super) fn set_policy(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// `ACCEPT` or `DROP`.
    policy: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<String> {
    run(ctx, &Table { table, family }, "-P", &chain, &policy)
}

/// Makes a chain.
#[function]
pub(super) fn new_chain(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<bool> {
    run(ctx, &Table { table, family }, "-N", &chain, "").map(|_| true)
}

/// Removes an empty chain.
#[function]
pub(super) fn delete_chain(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<bool> {
    run(ctx, &Table { table, family }, "-X", &chain, "").map(|_| true)
}

/// Removes the rules of a chain, or of a whole table.
#[function]
pub(super) fn flush(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain. By default, every chain of the table.
    #[default("")]
    chain: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<String> {
    run(ctx, &Table { table, family }, "-F", &chain, "")
}

/// Adds a rule at the end of a chain, and returns whether it was new.
#[function]
pub(super) fn append(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// The rule as iptables takes it, such as `-p tcp --dport 22 -j ACCEPT`.
    rule: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<bool> {
    let place = Table { table, family };
    let is_new = !place.has_rule(ctx, &chain, &words::split(&rule)?)?;
    is_new.then(|| run(ctx, &place, "-A", &chain, &rule)).transpose().map(|_| is_new)
}

/// Adds a rule at a position in a chain. A negative one counts from the end.
#[function]
pub(super) fn insert(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// The rule's place in the chain, from 1.
    position: i64,
    /// The rule as iptables takes it, such as `-p tcp --dport 22 -j ACCEPT`.
    rule: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<String> {
    let place = Table { table, family };
    run(ctx, &place, "-I", &chain, &format!("{} {rule}", from_start(ctx, &place, &chain, position)?))
}

pub(super) fn from_start(ctx: &Ctx, place: &Table, chain: &str, position: i64) -> Result<i64> {
    if position >= 0 {
        return Ok(position);
    }
    let rules =
        place.ask(ctx, "-S", chain, &[])?.map_or(0, |listing| listing.stdout_text().lines().count().saturating_sub(1));
    Ok((rules as i64 + position + 1).max(1))
}

/// Removes a rule, given by its position or written out.
#[function]
pub(super) fn delete(
    ctx: &Ctx,
    /// The table, such as `filter` or `nat`.
    table: String,
    /// The chain, such as `INPUT`.
    chain: String,
    /// The rule's place in the chain, from 1.
    position: Option<u32>,
    /// The rule as iptables takes it, such as `-p tcp --dport 22 -j ACCEPT`.
    rule: Option<String>,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<String> {
    match (position, rule) {
        (Some(position), None) => run(ctx, &Table { table, family }, "-D", &chain, &position.to_string()),
        (None, Some(rule)) => run(ctx, &Table { table, family }, "-D", &chain, &rule),
        _ => bail!("give either `position` or `rule`"),
    }
}

/// Writes the rules to the file that is loaded at boot, or to another.
#[function]
pub(super) fn save(
    ctx: &Ctx,
    /// The file. The default is `/etc/iptables/rules.v4` or `.v6`, or on Red Hat, a file in `/etc/sysconfig`.
    filename: Option<PathBuf>,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
) -> Result<String> {
    Ok(format!(
        "Wrote 1 lines to \"{}\"",
        Table { table: String::new(), family }.save(ctx, filename.as_deref())?.display()
    ))
}
