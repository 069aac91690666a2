//! Firewall rules, through `iptables` and `ip6tables`.

mod functions;
mod rule;
mod states;

use std::path::{Path, PathBuf};

use natron_api::Params;
use natron_data::{Kind, Result, Value, error};
use natron_host::{Attributes, Command, Output};

use self::functions::*;
use self::states::*;
use crate::machine::check_word;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "iptables",
    doc: "Manage firewall rules and chains.",
    functions: &[
        APPEND,
        BUILD_RULE,
        CHECK,
        CHECK_CHAIN,
        DELETE,
        DELETE_CHAIN,
        FLUSH,
        GET_POLICY,
        INSERT,
        NEW_CHAIN,
        SAVE,
        SET_POLICY,
        VERSION,
    ],
    states: &[
        state::<Append>("append"),
        state::<ChainAbsent>("chain_absent"),
        state::<ChainPresent>("chain_present"),
        state::<Delete>("delete"),
        state::<Flush>("flush"),
        state::<Insert>("insert"),
        state::<SetPolicy>("set_policy"),
    ],
};

/// In a preview: each chain's policy, or false once it is gone; each rule, and whether it is there; and the chains
/// that were flushed.
const FORESEEN: &str = "iptables";

#[derive(Params, Clone)]
struct Table {
    /// The table, such as `filter` or `nat`.
    #[default("filter")]
    table: String,
    /// `ipv4` or `ipv6`.
    #[default("ipv4")]
    family: String,
}

impl Table {
    fn program(&self) -> Result<&'static str> {
        match &*self.family {
            "ipv4" => Ok("iptables"),
            "ipv6" => Ok("ip6tables"),
            _ => Err(error!("`family` is ipv4 or ipv6").blaming("family")),
        }
    }

    /// `chain` is empty for the whole table.
    fn command(&self, verb: &str, chain: &str, rest: &[String]) -> Result<Command> {
        check_word("the table", &self.table)?;
        let chain = (!chain.is_empty()).then(|| check_word("the chain", chain).map(|()| chain)).transpose()?;
        Ok(Command::new(self.program()?).args(["--wait", "-t", &self.table, verb]).args(chain).args(rest))
    }

    fn key(&self, chain: &str, what: &str) -> String {
        format!("{} {} {chain} {what}", self.family, self.table)
    }

    fn foreseen(&self, ctx: &Ctx, chain: &str, what: &str) -> Option<Value> {
        ctx.host().foreseen(FORESEEN).remove(&self.key(chain, what))
    }

    /// Status 1 means that the chain or the rule is not there. Any other failure is one of permission or of syntax.
    fn ask(&self, ctx: &Ctx, verb: &str, chain: &str, rest: &[String]) -> Result<Option<Output>> {
        let output = ctx.host().probe(&self.command(verb, chain, rest)?)?;
        let lacks_target = output.code == 2
            && ["does not exist", "Couldn't load target"].iter().any(|it| output.stderr_text().contains(it));
        if output.code == 1 || lacks_target { Ok(None) } else { output.check().map(Some) }
    }

    /// A built-in chain's policy, `-` for another chain, or nothing if there is no such chain.
    fn policy(&self, ctx: &Ctx, chain: &str) -> Result<Option<String>> {
        if let Some(policy) = self.foreseen(ctx, chain, "policy") {
            return Ok(policy.as_str().map(str::to_owned));
        }
        let first = |listing: Output| {
            listing.stdout_text().lines().next().and_then(|line| line.split(' ').nth(2)).unwrap_or("-").to_owned()
        };
        Ok(self.ask(ctx, "-S", chain, &[])?.map(first))
    }

    fn has_rule(&self, ctx: &Ctx, chain: &str, rule: &[String]) -> Result<bool> {
        let is_flushed =
            || self.foreseen(ctx, chain, "flushed").or_else(|| self.foreseen(ctx, "", "flushed")).is_some();
        match self.foreseen(ctx, chain, &rule.join(" ")) {
            Some(is_there) => Ok(is_there.is_truthy()),
            None => Ok(!is_flushed() && self.ask(ctx, "-C", chain, rule)?.is_some()),
        }
    }

    /// Runs iptables. A preview records `effect` in its place.
    fn change(&self, ctx: &Ctx, verb: &str, chain: &str, rest: &[String], effect: (&str, Value)) -> Result<()> {
        ctx.host().perform_or_foresee(&self.command(verb, chain, rest)?, || {
            if verb != "-N" && !chain.is_empty() && self.policy(ctx, chain)?.is_none() {
                return Err(error!("there is no chain {chain} in the table {}", self.table).with_kind(Kind::Missing));
            }
            ctx.host().foresee(FORESEEN, &self.key(chain, effect.0), effect.1);
            Ok(())
        })
    }

    /// Writes every table to the file that is loaded at boot, or to another, unless it has the same rules.
    fn save(&self, ctx: &Ctx, file: Option<&Path>) -> Result<PathBuf> {
        let host = ctx.host();
        let program = self.program()?;
        let usual = || match ctx.grains().get_str("os_family").as_deref() {
            Some("RedHat") => Path::new("/etc/sysconfig").join(program),
            _ => Path::new("/etc/iptables/rules").with_extension(&self.family[2..]),
        };
        let path = file.map_or_else(usual, Path::to_owned);
        let rules = host.probe(&Command::new(format!("{program}-save")))?.check()?.stdout_text().into_owned();
        // The comments hold the time, and each chain's line holds its counters.
        let essence = |text: &str| {
            let lines = text.lines().filter(|line| !line.starts_with('#'));
            lines
                .map(|line| line.split_once(" [").filter(|_| line.starts_with(':')).map_or(line, |it| it.0).to_owned())
                .collect::<Vec<_>>()
        };
        if host.read_text_if_exists(&path)?.is_none_or(|saved| essence(&saved) != essence(&rules)) {
            host.make_dirs(path.parent().unwrap_or(Path::new("/")), Attributes::default())?;
            host.write(&path, &rules)?;
        }
        Ok(path)
    }
}
