//! Firewall rules, through `nft`.

mod functions;
mod rule;
mod states;

use std::path::PathBuf;

use natron_api::{FromValue, Params};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_host::Command;
use natron_modules::{Ctx, Module, state};

use self::functions::*;
use self::states::*;
use crate::listing::{Listing, ask};

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "nftables",
    doc: "Manage the tables, chains and rules of nftables.",
    functions: &[
        APPEND, BUILD_RULE, CHECK, CHECK_CHAIN, CHECK_TABLE, DELETE, DELETE_CHAIN, DELETE_TABLE, FLUSH, GET_POLICY,
        GET_RULE_HANDLE, GET_RULES, GET_RULES_JSON, GET_SAVED_RULES, INSERT, LIST_TABLES, NEW_CHAIN, NEW_TABLE, SAVE,
        SET_POLICY, VERSION,
    ],
    states: &[
        state::<Append>("append"),
        state::<ChainAbsent>("chain_absent"),
        state::<ChainPresent>("chain_present"),
        state::<Delete>("delete"),
        state::<Flush>("flush"),
        state::<Insert>("insert"),
        state::<SetPolicy>("set_policy"),
        state::<TableAbsent>("table_absent"),
        state::<TablePresent>("table_present"),
    ],
};

const SAVED: &str = "/etc/nftables";

/// `FAMILY TABLE`, then each chain, then its `hook` and `policy`, and its `rules` as lists of handles by their essence.
const RULESET: Listing = Listing {
    name: "nftables",
    read: |ctx| Ok(parse(&ask(ctx, &nft().args(["--stateless", "--handle", "list", "ruleset"]))?)),
};

fn nft() -> Command {
    Command::new("nft")
}

fn new_chain_entry() -> Dict {
    dict! { "rules" => Dict::new() }
}

fn add_rule(chain: &Dict, text: &str, handle: &str) {
    let (rules, key) = (chain.get_dict("rules").unwrap_or_default(), rule::essence(text));
    let mut handles = rules.get(&*key).and_then(|handles| handles.to_vec()).unwrap_or_default();
    handles.push(handle.into());
    rules.insert(key, handles);
}

fn parse(listing: &str) -> Dict {
    let (tables, mut table, mut chain) = (Dict::new(), Dict::new(), None::<Dict>);
    let mut statement = String::new();
    for line in listing.lines() {
        let name = |rest: &str| rest.split(" {").next().unwrap_or(rest).trim_matches('"').to_owned();
        if let Some(rest) = line.strip_prefix("table ") {
            table = Dict::new();
            tables.insert(name(rest), &table);
        } else if let Some(rest) = line.strip_prefix("\tchain ") {
            table.insert(name(rest), &*chain.insert(new_chain_entry()));
        } else if line == "\t}" {
            chain = None;
        } else if let Some(chain) = &chain {
            if let Some((hook, policy)) = line.split_once("; policy ").filter(|_| line.starts_with("\t\ttype ")) {
                chain.update(&dict! { "hook" => hook.trim(), "policy" => policy.trim_end_matches(';') });
            } else if let Some((end, handle)) = line.rsplit_once(" # handle ") {
                add_rule(chain, &(std::mem::take(&mut statement) + end), handle);
            } else if line.ends_with(',') {
                statement += line;
            }
        }
    }
    tables
}

#[derive(Clone)]
struct Family {
    /// As it was written.
    word: String,
    own: &'static str,
}

impl Family {
    const ALL: [&str; 6] = ["ip", "ip6", "inet", "arp", "bridge", "netdev"];
}

impl FromValue for Family {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        let word = String::from_value(value)?;
        let own = match &*word {
            "ipv4" | "ip4" => Some("ip"),
            "ipv6" => Some("ip6"),
            other => Self::ALL.into_iter().find(|own| *own == other),
        };
        Ok(Self { own: own.ok_or_else(|| error!("expected ipv4, ipv6, inet, arp, bridge or netdev"))?, word })
    }
}

#[derive(Clone, Params)]
struct Table {
    /// The table.
    #[default("filter")]
    table: String,
    /// `ipv4`, `ipv6`, `inet`, `arp`, `bridge` or `netdev`.
    #[default("ipv4")]
    family: Family,
}

/// nft reads its arguments as one line of its own language.
fn check_name(name: &str) -> Result<&str> {
    if name.is_empty() || !name.chars().all(|symbol| symbol.is_ascii_alphanumeric() || "_-./".contains(symbol)) {
        bail!("`{}` is not a name that nftables allows", name.escape_debug());
    }
    Ok(name)
}

/// What makes a chain a base chain, which packets enter.
#[derive(Params)]
struct Hook {
    /// For a base chain, `filter`, `nat` or `route`.
    table_type: Option<String>,
    /// For a base chain, where it is called, such as `input`.
    hook: Option<String>,
    /// For a base chain, its priority, such as 0.
    priority: Option<String>,
}

impl Hook {
    fn text(&self) -> Result<Option<String>> {
        let text = match (&self.table_type, &self.hook, &self.priority) {
            (None, None, None) => return Ok(None),
            (Some(kind), Some(hook), Some(priority)) => format!("type {kind} hook {hook} priority {priority}"),
            _ => bail!("Table_type, hook, and priority required."),
        };
        rule::check(&text).map(|()| Some(text))
    }
}

impl Table {
    fn key(&self) -> String {
        format!("{} {}", self.family.own, self.table)
    }

    /// As messages name it.
    fn place(&self) -> String {
        format!("table {} in family {}", self.table, self.family.word)
    }

    fn chains(&self, ctx: &Ctx) -> Result<Option<Dict>> {
        Ok(RULESET.get(ctx)?.get_dict(&self.key()))
    }

    fn chain(&self, ctx: &Ctx, name: &str) -> Result<Option<Dict>> {
        Ok(self.chains(ctx)?.and_then(|chains| chains.get_dict(name)))
    }

    /// Fails unless the table is there, and the chain if one is named.
    fn require(&self, ctx: &Ctx, chain: Option<&str>) -> Result<()> {
        let problem = match (self.chains(ctx)?, chain) {
            (None, _) => error!("Table {} in family {} does not exist", self.table, self.family.word),
            (Some(chains), Some(chain)) if !chains.contains(chain) => {
                error!("Chain {chain} in {} does not exist", self.place())
            }
            _ => return Ok(()),
        };
        Err(problem.with_kind(Kind::Missing))
    }

    /// `action` is such as `add chain`.
    fn command(&self, action: &str, chain: Option<&str>, rest: Option<&str>) -> Result<Command> {
        let command = nft().arg("--").args(action.split(' ')).args([self.family.own, check_name(&self.table)?]);
        Ok(command.args(chain.map(check_name).transpose()?).args(rest))
    }

    /// `edit` is given a preview's copy of the table.
    fn change(&self, ctx: &Ctx, command: Command, edit: impl FnOnce(&Dict)) -> Result<()> {
        RULESET.change(ctx, &command, |tables| {
            edit(&tables.get_dict(&self.key()).unwrap_or_default());
            Ok(())
        })
    }

    fn set_presence(&self, ctx: &Ctx, is_wanted: bool) -> Result<()> {
        let command = self.command(if is_wanted { "add table" } else { "delete table" }, None, None)?;
        RULESET.change(ctx, &command, |tables| {
            if is_wanted {
                tables.insert(self.key(), Dict::new())
            } else {
                drop(tables.remove(&*self.key()))
            };
            Ok(())
        })
    }

    fn add_chain(&self, ctx: &Ctx, name: &str, hook: &Hook) -> Result<()> {
        self.require(ctx, None)?;
        let (entry, hook) = (new_chain_entry(), hook.text()?);
        if let Some(hook) = &hook {
            entry.update(&dict! { "hook" => hook, "policy" => "accept" });
        }
        let command = self.command("add chain", Some(name), hook.map(|hook| format!("{{ {hook}; }}")).as_deref())?;
        self.change(ctx, command, |chains| chains.insert(name, entry))
    }

    /// Its rules go with it. It is one transaction, so a chain that is still in use keeps them.
    fn delete_chain(&self, ctx: &Ctx, name: &str) -> Result<()> {
        let then = format!("; delete chain {} {name}", self.key());
        self.change(ctx, self.command("flush chain", Some(name), Some(&then))?, |chains| drop(chains.remove(name)))
    }

    fn flush(&self, ctx: &Ctx, chain: Option<&str>) -> Result<()> {
        self.require(ctx, chain)?;
        let command = self.command(if chain.is_some() { "flush chain" } else { "flush table" }, chain, None)?;
        self.change(ctx, command, |chains| {
            let chosen = chains.items().into_iter().filter(|(name, _)| chain.is_none_or(|chain| *name == chain));
            chosen
                .for_each(|(_, entry)| entry.as_dict().into_iter().for_each(|entry| entry.update(&new_chain_entry())));
        })
    }

    fn policy(&self, ctx: &Ctx, chain: &str) -> Result<Option<String>> {
        Ok(self.chain(ctx, chain)?.and_then(|chain| chain.get_str("policy")).map(|policy| policy.to_string()))
    }

    fn set_policy(&self, ctx: &Ctx, name: &str, policy: &str) -> Result<()> {
        self.require(ctx, Some(name))?;
        let Some(hook) = self.chain(ctx, name)?.and_then(|chain| chain.get_str("hook")) else {
            bail!("{name} is not a base chain, so it has no policy")
        };
        let policy = policy.to_lowercase();
        if policy != "accept" && policy != "drop" {
            return Err(error!("`policy` is accept or drop").blaming("policy"));
        }
        let command = self.command("add chain", Some(name), Some(&format!("{{ {hook}; policy {policy}; }}")))?;
        self.change(ctx, command, |chains| chains.get_dict(name).unwrap_or_default().insert("policy", policy))
    }

    /// The handles of each copy of a rule that the chain has.
    fn handles(&self, ctx: &Ctx, chain: &str, text: &str) -> Result<Vec<String>> {
        rule::check(text)?;
        let rules = self.chain(ctx, chain)?.and_then(|chain| chain.get_dict("rules")).unwrap_or_default();
        let find = |text: &str| rules.get(&*rule::essence(text));
        let as_listed = || if rules.is_empty() { None } else { find(&self.as_listed(ctx, chain, text)?) };
        Vec::from_value(&find(text).or_else(as_listed).into())
    }

    /// How nft would list a rule, with its numbers for names and its own order. Only the kernel can say, so the rule
    /// is added in a network namespace that ends with the command.
    fn as_listed(&self, ctx: &Ctx, chain: &str, text: &str) -> Option<String> {
        let table = self.key();
        let mut script = format!("add table {table}\n");
        for name in self.chains(ctx).ok()??.keys() {
            script += &format!("add chain {table} {name}\n");
        }
        if text.contains('@') {
            script = ask(ctx, &nft().args(["--terse", "list", "table", self.family.own, &self.table])).ok()? + "\n";
        }
        let start = format!("add rule {table} {chain} ");
        let trial = Command::new("unshare").args(["--net", "nft", "--stateless", "--echo", "--file", "-"]);
        let echo = ask(ctx, &trial.stdin(format!("{script}{start}{text}\n"))).ok()?;
        Some(echo.rsplit_once(&start)?.1.lines().filter(|line| !line.starts_with('#')).collect())
    }

    /// `action` is `add rule` or `insert rule`. `position` is the handle of the rule that it goes before.
    fn add_rule(&self, ctx: &Ctx, action: &str, chain: &str, position: Option<u64>, text: &str) -> Result<()> {
        self.require(ctx, Some(chain))?;
        let place =
            position.filter(|handle| *handle > 0).map(|handle| format!("position {handle} ")).unwrap_or_default();
        let command = self.command(action, Some(chain), Some(&(place + text)))?;
        self.change(ctx, command, |chains| add_rule(&chains.get_dict(chain).unwrap_or_default(), text, text))
    }

    fn delete_rule(&self, ctx: &Ctx, chain: &str, handle: &str) -> Result<()> {
        self.change(ctx, self.command("delete rule", Some(chain), Some(&format!("handle {handle}")))?, |chains| {
            let rules = chains.get_dict(chain).and_then(|chain| chain.get_dict("rules")).unwrap_or_default();
            for handles in rules.values().iter().filter_map(Value::as_list) {
                handles.items_mut().retain(|own| *own != handle);
            }
        })
    }

    fn has_handle(&self, ctx: &Ctx, chain: &str, handle: &str) -> Result<bool> {
        let rules = self.chain(ctx, chain)?.and_then(|chain| chain.get_dict("rules")).unwrap_or_default();
        Ok(rules.values().iter().filter_map(Value::as_list).any(|handles| handles.contains(&handle.into())))
    }
}

/// Each table of a family, as nft lists it.
fn table_texts(ctx: &Ctx, family: &str) -> Result<Vec<String>> {
    let listing = ask(ctx, &nft().args(["--numeric", "list", "ruleset", family]))? + "\n";
    Ok(listing.split_inclusive("\n}\n").map(|table| table.trim().to_owned()).filter(|it| !it.is_empty()).collect())
}

/// Writes every family's tables to a file, and returns its text.
fn save_all(ctx: &Ctx, file: Option<PathBuf>) -> Result<String> {
    let mut text = "#! nft -f\n".to_owned();
    for family in Family::ALL {
        table_texts(ctx, family)?.iter().for_each(|table| text.extend(["\n", table]));
    }
    text += "\n";
    let path = file.unwrap_or_else(|| SAVED.into());
    ctx.host().write(if ctx.host().is_dir(&path) { path.join("salt-all-in-one.nft") } else { path }, &text)?;
    Ok(text)
}
