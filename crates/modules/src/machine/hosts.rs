//! `/etc/hosts`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, bail, dict, warning};

use super::{check_line, check_word, configured_path, read, with_line};
use crate::{Ctx, Module, state};

pub(crate) const FUNCTIONS: Module = Module {
    name: "hosts",
    doc: "Read and change /etc/hosts.",
    functions: &[ADD_HOST, GET_ALIAS, GET_IP, HAS_PAIR, LIST_HOSTS, RM_HOST, SET_COMMENT, SET_HOST],
    states: &[],
};

pub(crate) const STATES: Module = Module {
    name: "host",
    doc: "Manage names in /etc/hosts.",
    functions: &[],
    states: &[state::<Absent>("absent"), state::<Only>("only"), state::<Present>("present")],
};

/// An address with its names, or with no address, a line of comment.
#[derive(Default)]
struct Row {
    address: String,
    names: Vec<String>,
    comment: String,
}

impl Row {
    fn parse(line: &str) -> Self {
        let line = line.trim();
        let (entry, comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = entry.split_whitespace().map(str::to_owned);
        match words.next() {
            Some(address) => Self { address, names: words.collect(), comment: comment.trim().to_owned() },
            None => Self { comment: line.to_owned(), ..Self::default() },
        }
    }

    fn line(&self) -> String {
        let (address, names) = (&self.address, self.names.join(" "));
        match self.comment.as_str() {
            comment if address.is_empty() => format!("{comment}\n"),
            "" => format!("{address}\t\t{names}").trim_end().to_owned() + "\n",
            comment => format!("{address}\t\t{names}\t\t# {comment}\n"),
        }
    }
}

struct Hosts {
    path: PathBuf,
    text: String,
}

impl Hosts {
    fn read(ctx: &Ctx) -> Result<Self> {
        let path = configured_path(ctx, "hosts.file", "/etc/hosts")?;
        Ok(Self { text: read(ctx.host(), &path)?, path })
    }

    fn save(&self, ctx: &Ctx) -> Result<bool> {
        ctx.host().write(&self.path, &self.text).map(|()| true)
    }

    /// The comments, and one row for each address however many lines it has.
    fn rows(&self) -> Vec<Row> {
        let (mut rows, mut places) = (Vec::<Row>::new(), HashMap::new());
        for row in self.text.lines().filter(|line| !line.trim().is_empty()).map(Row::parse) {
            let place = *places.entry(row.address.clone()).or_insert(rows.len());
            let Some(first) = rows.get_mut(place).filter(|_| !row.address.is_empty()) else {
                rows.push(row);
                continue;
            };
            first.names.extend(row.names);
            if !row.comment.is_empty() {
                first.comment = row.comment;
            }
        }
        rows
    }

    fn row(&self, address: &str) -> Row {
        self.rows().into_iter().find(|row| row.address == address && !address.is_empty()).unwrap_or_default()
    }

    /// `names` may be several, with spaces between them.
    fn has(&self, address: &str, names: &str) -> bool {
        let held = self.row(address).names;
        names.split_whitespace().all(|name| held.iter().any(|held| held == name))
    }

    /// Changes an address's row. As in Salt, the whole file is laid out afresh.
    fn edit(&mut self, address: &str, change: impl FnOnce(&mut Row)) {
        let mut rows = self.rows();
        let at = rows.iter().position(|row| row.address == address).unwrap_or_else(|| {
            rows.push(Row { address: address.to_owned(), ..Row::default() });
            rows.len() - 1
        });
        change(&mut rows[at]);
        self.text = rows.iter().map(Row::line).collect();
    }

    fn add(&mut self, address: &str, names: &str) -> Result<()> {
        check_entry(address, names)?;
        let new: Vec<_> = names.split_whitespace().filter(|name| !self.has(address, name)).map(str::to_owned).collect();
        self.edit(address, |row| row.names.extend(new));
        Ok(())
    }

    fn set_comment(&mut self, address: &str, comment: &str) -> Result<()> {
        check_line("the comment", comment).map(|()| self.edit(address, |row| row.comment = comment.to_owned()))
    }

    fn remove(&mut self, address: &str, names: &str) {
        let edit = |line: &str| {
            let row = Row::parse(line);
            let kept: String = row
                .names
                .iter()
                .filter(|held| names.split_whitespace().all(|name| name != *held))
                .map(|name| format!("{name} "))
                .collect();
            match row.comment.as_str() {
                _ if row.address != address => line.to_owned(),
                _ if kept.is_empty() => String::new(),
                "" => format!("{address}\t\t{kept}\n"),
                comment => format!("{address}\t\t{kept}# {comment}\n"),
            }
        };
        self.text = self.text.split_inclusive('\n').map(edit).collect();
    }

    /// Gives an address just these names. With none, it is removed.
    fn set(&mut self, address: &str, names: &str, comment: &str) -> Result<()> {
        check_entry(address, names).and(check_line("the comment", comment))?;
        let row = Row {
            address: address.to_owned(),
            names: names.split_whitespace().map(str::to_owned).collect(),
            comment: comment.to_owned(),
        };
        self.text = with_line(
            &self.text,
            |line| Row::parse(line).address == address,
            &if row.names.is_empty() { String::new() } else { row.line() },
        );
        Ok(())
    }

    fn plan(self, ctx: &Ctx, prediction: Outcome, outcome: Outcome) -> Inspection<'_> {
        Plan::new(prediction.comment, prediction.changes, move || self.save(ctx).map(|_| outcome)).rehearsed().into()
    }
}

fn check_entry(address: &str, names: &str) -> Result<()> {
    if address.split('%').next().is_none_or(|bare| bare.parse::<IpAddr>().is_err()) {
        bail!("Invalid IP Address for {names} ({address})");
    }
    names.split_whitespace().chain([address]).try_for_each(|word| check_word("a host's name", word))
}

/// Returns each address with its `aliases` and `comment`, and each line of comment.
#[function]
fn list_hosts(ctx: &Ctx) -> Result<Dict> {
    let (all, mut comments) = (Dict::new(), 0..);
    for Row { address, names, comment } in Hosts::read(ctx)?.rows() {
        match comment.as_str() {
            _ if address.is_empty() => {
                all.insert(format!("comment-{}", comments.next().unwrap_or_default()), vec![comment])
            }
            "" => all.insert(address, dict! { "aliases" => names }),
            _ => all.insert(address, dict! { "aliases" => names, "comment" => comment }),
        }
    }
    Ok(all)
}

/// Returns the first address that has a name, or empty text.
#[function]
fn get_ip(ctx: &Ctx, host: String) -> Result<String> {
    Ok(Hosts::read(ctx)?.rows().into_iter().find(|row| row.names.contains(&host)).unwrap_or_default().address)
}

/// Lists an address's names.
#[function]
fn get_alias(ctx: &Ctx, ip: String) -> Result<Vec<String>> {
    Ok(Hosts::read(ctx)?.row(&ip).names)
}

/// Tests whether an address has a name, or each of several.
#[function]
fn has_pair(ctx: &Ctx, ip: String, alias: Vec<String>) -> Result<bool> {
    Ok(Hosts::read(ctx)?.has(&ip, &alias.join(" ")))
}

/// Gives an address just these names.
#[function]
fn set_host(ctx: &Ctx, ip: String, alias: String, #[default("")] comment: String) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    hosts.set(&ip, &alias, &comment).and_then(|()| hosts.save(ctx))
}

/// Adds a name to an address.
#[function]
fn add_host(ctx: &Ctx, ip: String, alias: String) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    Ok(hosts.has(&ip, &alias) || hosts.add(&ip, &alias).and_then(|()| hosts.save(ctx))?)
}

/// Takes a name from an address.
#[function]
fn rm_host(ctx: &Ctx, ip: String, alias: String) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    if !hosts.has(&ip, &alias) {
        return Ok(true);
    }
    hosts.remove(&ip, &alias);
    hosts.save(ctx)
}

/// Sets the comment on an address's line. False if it has none.
#[function]
fn set_comment(ctx: &Ctx, ip: String, comment: String) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    Ok(!hosts.row(&ip).address.is_empty() && hosts.set_comment(&ip, &comment).and_then(|()| hosts.save(ctx))?)
}

/// Makes sure that a name stands for some addresses.
#[derive(Params)]
struct Present {
    name: String,
    /// One address, or a list.
    ip: Texts,
    /// A comment for their lines.
    #[default("")]
    comment: String,
    /// Takes the name from any other address.
    #[default(false)]
    clean: bool,
}

/// One text or several, which must be given.
struct Texts(Vec<String>);

impl natron_api::FromValue for Texts {
    const KIND: &'static str = <Vec<String>>::KIND;

    fn from_value(value: &natron_data::Value) -> Result<Self> {
        value
            .to_vec()
            .unwrap_or_else(|| vec![value.clone()])
            .iter()
            .map(String::from_value)
            .collect::<Result<_>>()
            .map(Self)
    }
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (Self { name, ip: Texts(addresses), comment, clean }, mut hosts) = (self, Hosts::read(ctx)?);
        let mut steps = Vec::new();
        let others: Vec<_> = hosts
            .rows()
            .into_iter()
            .filter(|row| row.names.contains(&name) && !addresses.contains(&row.address))
            .collect();
        for address in &addresses {
            if !hosts.has(address, &name) {
                hosts.add(address, &name)?;
                steps.push(("added", address.clone(), &name));
            }
            if !comment.is_empty() && hosts.row(address).comment != comment.trim() {
                hosts.set_comment(address, comment.trim())?;
                steps.push(("comment_added", address.clone(), &comment));
            }
        }
        for Row { address, .. } in others {
            if clean {
                hosts.remove(&address, &name);
                steps.push(("removed", address, &name));
            } else {
                ctx.warn(
                    warning!("Host {name} present for IP address {address}")
                        .hint("add that address to `ip`, or set `clean: True` to remove it"),
                );
            }
        }
        if steps.is_empty() {
            return Ok(Outcome::unchanged(format!("Host {name} ({}) already present", addresses.join(", "))).into());
        }
        let changes = Dict::new();
        for (kind, address, text) in &steps {
            let by_address = changes.get_dict(kind).unwrap_or_default();
            by_address.insert(address, vec![*text]);
            changes.insert(*kind, by_address);
        }
        let say = |verb: &str| {
            let line = |(kind, address, _): &(&str, String, _)| {
                format!("Host {name} ({address}) {verb} {}", kind.replace("comment_added", "given its comment"))
            };
            Outcome::changed(steps.iter().map(line).collect::<Vec<_>>().join("\n"), changes.clone())
        };
        Ok(hosts.plan(ctx, say("would be"), say("was")))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a name does not stand for some addresses.
#[derive(Params)]
struct Absent {
    name: String,
    /// One address, or a list.
    ip: Texts,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (Self { name, ip: Texts(addresses) }, mut hosts) = (self, Hosts::read(ctx)?);
        let held: Vec<_> = addresses.iter().filter(|address| hosts.has(address, &name)).map(String::as_str).collect();
        if held.is_empty() {
            return Ok(Outcome::unchanged(format!("Host {name} ({}) already absent", addresses.join(", "))).into());
        }
        held.iter().for_each(|address| hosts.remove(address, &name));
        let entry = format!("{name} ({})", held.join(", "));
        let outcome = Outcome::changed(format!("Removed host {entry}"), dict! { "host" => name });
        Ok(hosts.plan(ctx, Outcome::unchanged(format!("Host {entry} needs to be removed")), outcome))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that an address has these names, in this order, and no others.
#[derive(Params)]
struct Only {
    /// The address.
    name: String,
    hostnames: Texts,
}

impl State<Ctx> for Only {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (address, mut hosts) = (self.name, Hosts::read(ctx)?);
        let old = hosts.row(&address).names.join(" ");
        let new = self.hostnames.0.iter().flat_map(|names| names.split_whitespace()).collect::<Vec<_>>().join(" ");
        if old == new {
            return Ok(Outcome::unchanged(format!("IP address {address} already set to \"{new}\"")).into());
        }
        hosts.set(&address, &new, "")?;
        let change = format!("{address} from \"{old}\" to \"{new}\"");
        let outcome = Outcome::changed(
            format!("successfully changed {change}"),
            dict! { address => dict! { "old" => old, "new" => new } },
        );
        Ok(hosts.plan(ctx, Outcome::unchanged(format!("Would change {change}")), outcome))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
