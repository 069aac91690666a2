//! `/etc/hosts`.

mod table;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, bail, dict, warning};

use self::table::{Hosts, Row, is_same_address};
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

fn plan(ctx: &Ctx, hosts: Hosts, prediction: Outcome, outcome: Outcome) -> Inspection<'_> {
    Plan::new(prediction.comment, prediction.changes, move || hosts.save(ctx).map(|_| outcome)).rehearsed().into()
}

/// Returns each address with its `aliases` and `comment`, and each line of comment.
#[function]
fn list_hosts(ctx: &Ctx) -> Result<Dict> {
    let all = Dict::new();
    let mut comments = 0..;
    for Row { address, names, comment } in Hosts::read(ctx)?.rows().iter().cloned() {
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
fn get_ip(
    ctx: &Ctx,
    /// The host's name.
    host: String,
) -> Result<String> {
    Ok(Hosts::read(ctx)?.addresses_of(&host).next().unwrap_or_default().to_owned())
}

/// Lists an address's names.
#[function]
fn get_alias(
    ctx: &Ctx,
    /// The IP address.
    ip: String,
) -> Result<Vec<String>> {
    Ok(Hosts::read(ctx)?.row(&ip).names)
}

/// Tests whether an address has a name, or each of several.
#[function]
fn has_pair(
    ctx: &Ctx,
    /// The IP address.
    ip: String,
    /// A host's name, or several with spaces between them.
    alias: Vec<String>,
) -> Result<bool> {
    Ok(Hosts::read(ctx)?.has(&ip, &alias.join(" ")))
}

/// Gives an address just these names.
#[function]
fn set_host(
    ctx: &Ctx,
    /// The IP address.
    ip: String,
    /// A host's name, or several with spaces between them.
    alias: String,
    /// Left out, the line keeps its own.
    comment: Option<String>,
) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    hosts.set(&ip, &alias, comment.as_deref()).and_then(|()| hosts.save(ctx))
}

/// Adds a name to an address.
#[function]
fn add_host(
    ctx: &Ctx,
    /// The IP address.
    ip: String,
    /// A host's name, or several with spaces between them.
    alias: String,
) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    Ok(hosts.has(&ip, &alias) || hosts.add(&ip, &alias).and_then(|()| hosts.save(ctx))?)
}

/// Takes a name from an address.
#[function]
fn rm_host(
    ctx: &Ctx,
    /// The IP address.
    ip: String,
    /// A host's name, or several with spaces between them.
    alias: String,
) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    if !hosts.has(&ip, &alias) {
        return Ok(true);
    }
    hosts.remove(&ip, &alias);
    hosts.save(ctx)
}

/// Sets the comment on an address's line. False if it has none.
#[function]
fn set_comment(
    ctx: &Ctx,
    /// The IP address.
    ip: String,
    /// The comment, without its `#`.
    comment: String,
) -> Result<bool> {
    let mut hosts = Hosts::read(ctx)?;
    Ok(!hosts.row(&ip).address.is_empty() && hosts.set_comment(&ip, &comment).and_then(|()| hosts.save(ctx))?)
}

/// Makes sure that a name stands for some addresses.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// The host's name.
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

/// A `Vec<String>` that must be given: left out by mistake, it would remove names.
struct Texts(Vec<String>);

impl natron_api::FromValue for Texts {
    const KIND: &'static str = <Vec<String>>::KIND;

    fn from_value(value: &natron_data::Value) -> Result<Self> {
        if value.is_none() {
            bail!("expected one text or a list");
        }
        Vec::from_value(value).map(Self)
    }
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, ip: Texts(addresses), comment, clean } = self;
        let mut hosts = Hosts::read(ctx)?;
        let mut steps = Vec::new();
        let is_other = |held: &&str| !addresses.iter().any(|address| is_same_address(address, held));
        let others: Vec<_> = hosts.addresses_of(&name).filter(is_other).map(str::to_owned).collect();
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
        for address in others {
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
        Ok(plan(ctx, hosts, say("would be"), say("was")))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a name does not stand for some addresses.
#[derive(Params)]
#[manages(Setting)]
struct Absent {
    /// The host's name.
    name: String,
    /// One address, or a list.
    ip: Texts,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, ip: Texts(addresses) } = self;
        let mut hosts = Hosts::read(ctx)?;
        let held: Vec<_> = addresses.iter().filter(|address| hosts.has(address, &name)).map(String::as_str).collect();
        if held.is_empty() {
            return Ok(Outcome::unchanged(format!("Host {name} ({}) already absent", addresses.join(", "))).into());
        }
        for address in &held {
            hosts.remove(address, &name);
        }
        let entry = format!("{name} ({})", held.join(", "));
        let outcome = Outcome::changed(format!("Removed host {entry}"), dict! { "host" => name });
        Ok(plan(ctx, hosts, Outcome::unchanged(format!("Host {entry} needs to be removed")), outcome))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that an address has these names, in this order, and no others.
#[derive(Params)]
#[manages(Setting)]
struct Only {
    /// The address.
    name: String,
    /// One name, or a list. With an empty list, the address is removed.
    hostnames: Texts,
}

impl State<Ctx> for Only {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let address = self.name;
        let mut hosts = Hosts::read(ctx)?;
        let old = hosts.row(&address).names.join(" ");
        let new = self.hostnames.0.iter().flat_map(|names| names.split_whitespace()).collect::<Vec<_>>().join(" ");
        if old == new {
            return Ok(Outcome::unchanged(format!("IP address {address} already set to \"{new}\"")).into());
        }
        hosts.set(&address, &new, None)?;
        let change = format!("{address} from \"{old}\" to \"{new}\"");
        let outcome = Outcome::changed(
            format!("successfully changed {change}"),
            dict! { address => dict! { "old" => old, "new" => new } },
        );
        Ok(plan(ctx, hosts, Outcome::unchanged(format!("Would change {change}")), outcome))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
