//! Sets of addresses and ports for the firewall, through `ipset`.

mod entry;
mod functions;
mod states;

use natron_api::{Ignored, Params};
use natron_data::{Dict, Kind, Result, dict, error};
use natron_host::Command;
use natron_host::providers::check_word;
use natron_modules::{Ctx, Module, state};

use self::entry::Entry;
use self::functions::*;
use self::states::*;
use crate::listing::{Listing, ask};

pub(crate) const MODULE: Module = Module {
    name: "ipset",
    doc: "Manage IP sets and their entries.",
    functions: &[ADD, CHECK, CHECK_SET, DELETE, DELETE_SET, FLUSH, LIST_SETS, NEW_SET, RENAME_SET, TEST, VERSION],
    states: &[
        state::<Absent>("absent"),
        state::<Flush>("flush"),
        state::<Present>("present"),
        state::<SetAbsent>("set_absent"),
        state::<SetPresent>("set_present"),
    ],
};

/// Each set's `type`, and its `members` with the options that do not change by themselves.
const SETS: Listing = Listing { name: "ipset", read };

fn read(ctx: &Ctx) -> Result<Dict> {
    let sets = Dict::new();
    for line in ask(ctx, &ipset("save"))?.lines() {
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["create", name, rest] => {
                sets.insert(name, dict! { "type" => rest.split(' ').next(), "members" => Dict::new() })
            }
            ["add", name, rest] => {
                if let Some(set) = Set::within(&sets, name) {
                    let entry = Entry::parse(rest);
                    set.members.insert(entry.key(&set.kind), entry.lasting_options());
                }
            }
            _ => {}
        }
    }
    Ok(sets)
}

fn ipset(verb: &str) -> Command {
    Command::new("ipset").arg(verb)
}

fn on_set(verb: &str, name: &str) -> Result<Command> {
    check_word("a set's name", name).map(|()| ipset(verb).arg(name))
}

struct Set {
    name: String,
    /// Such as `hash:net`.
    kind: String,
    members: Dict,
}

impl Set {
    fn within(sets: &Dict, name: &str) -> Option<Self> {
        let set = sets.get_dict(name)?;
        Some(Self { name: name.to_owned(), kind: set.get_str("type")?.to_string(), members: set.get_dict("members")? })
    }

    fn find(ctx: &Ctx, name: &str) -> Result<Option<Self>> {
        Ok(Self::within(&SETS.get(ctx)?, name))
    }

    fn change(ctx: &Ctx, name: &str, command: Command, edit: impl FnOnce(Self)) -> Result<()> {
        let missing = || error!("Set {name} does not exist").with_kind(Kind::Missing);
        Self::find(ctx, name)?.ok_or_else(missing)?;
        SETS.change(ctx, &command, |sets| Self::within(sets, name).map(edit).ok_or_else(missing))
    }

    fn add(ctx: &Ctx, name: &str, entry: &Entry) -> Result<()> {
        check_word("an entry", &entry.member)?;
        let command = on_set("add", name)?.args(["-exist", &entry.member]).args(&entry.options);
        Self::change(ctx, name, command, |set| set.members.insert(entry.key(&set.kind), entry.lasting_options()))
    }

    fn delete(ctx: &Ctx, name: &str, entry: &Entry) -> Result<()> {
        check_word("an entry", &entry.member)?;
        let command = on_set("del", name)?.args(["-exist", &entry.member]);
        Self::change(ctx, name, command, |set| drop(set.members.remove(&*entry.key(&set.kind))))
    }

    fn flush(ctx: &Ctx, name: &str) -> Result<()> {
        Self::change(ctx, name, on_set("flush", name)?, |set| {
            set.members.keys().iter().for_each(|it| drop(set.members.remove(it)))
        })
    }

    fn destroy(ctx: &Ctx, name: &str) -> Result<()> {
        SETS.change(ctx, &on_set("destroy", name)?, |sets| {
            sets.remove(name);
            Ok(())
        })
    }

    /// Asks the kernel whether a packet with this would match.
    fn test(&self, ctx: &Ctx, member: &str) -> Result<bool> {
        check_word("an entry", member)?;
        Ok(ctx.host().probe(&on_set("test", &self.name)?.arg(member))?.success())
    }
}

#[derive(Params)]
struct Family {
    /// `ipv4` or `ipv6`. Only a new set needs it.
    #[default("ipv4")]
    family: String,
}

#[derive(Params)]
struct NewSet {
    /// The set's name.
    name: String,
    /// Its type, such as `hash:ip` or `hash:net`.
    set_type: String,
    of: Family,
    /// Let entries have comments.
    #[default(false)]
    comment: bool,
    /// Count each entry's packets and bytes.
    #[default(false)]
    counters: bool,
    /// Let entries have marks, priorities and queues.
    #[default(false)]
    skbinfo: bool,
    /// For a bitmap, the addresses or ports that it can hold.
    range: Option<String>,
    /// Store networks of this prefix length in place of addresses.
    netmask: Option<String>,
    /// How many seconds an entry lasts by default.
    timeout: Option<String>,
    /// The first size of the hash table.
    hashsize: Option<String>,
    /// The most entries that it may have.
    maxelem: Option<String>,
    /// For `hash:ip,mark`, the bits of the mark that count.
    markmask: Option<String>,
    /// For `list:set`, the most sets that it may have.
    size: Option<String>,
}

fn valued(options: &[(&str, &Option<String>)]) -> Vec<String> {
    options.iter().filter_map(|(key, value)| Some([(*key).to_owned(), (*value).clone()?])).flatten().collect()
}

impl NewSet {
    fn create(&self, ctx: &Ctx) -> Result<()> {
        check_word("a set's type", &self.set_type)?;
        let family = match &*self.of.family {
            "ipv4" | "ip4" => "inet",
            "ipv6" | "ip6" => "inet6",
            _ => return Err(error!("`family` is ipv4 or ipv6").blaming("family")),
        };
        let has_family = self.set_type.starts_with("hash:") && self.set_type != "hash:mac";
        let Self { range, netmask, timeout, hashsize, maxelem, markmask, size, .. } = self;
        let options = valued(&[
            ("family", &has_family.then(|| family.to_owned())),
            ("range", range),
            ("netmask", netmask),
            ("timeout", timeout),
            ("hashsize", hashsize),
            ("maxelem", maxelem),
            ("markmask", markmask),
            ("size", size),
        ]);
        let flags = [("comment", self.comment), ("counters", self.counters), ("skbinfo", self.skbinfo)];
        let command = on_set("create", &self.name)?.arg(&self.set_type).args(options);
        SETS.change(ctx, &command.args(flags.iter().filter(|it| it.1).map(|it| it.0)), |sets| {
            sets.insert(&self.name, dict! { "type" => &self.set_type, "members" => Dict::new() });
            Ok(())
        })
    }
}

/// Options for each entry that does not give its own.
#[derive(Params)]
struct Options {
    /// How many seconds it lasts.
    timeout: Option<String>,
    /// A comment.
    comment: Option<String>,
    /// In a set of networks, make it an exception.
    #[default(false)]
    nomatch: bool,
    /// Where its count of packets starts.
    packets: Option<String>,
    /// Where its count of bytes starts.
    bytes: Option<String>,
    /// The mark for packets that match.
    skbmark: Option<String>,
    /// Their traffic class.
    skbprio: Option<String>,
    /// Their hardware queue.
    skbqueue: Option<String>,
    /// The set has its type already.
    _set_type: Ignored,
}

impl Options {
    fn entry(&self, text: &str) -> Entry {
        let mut entry = Entry::parse(text);
        let Self { timeout, comment, packets, bytes, skbmark, skbprio, skbqueue, .. } = self;
        let all = [
            ("timeout", timeout),
            ("packets", packets),
            ("bytes", bytes),
            ("skbmark", skbmark),
            ("skbprio", skbprio),
            ("skbqueue", skbqueue),
            ("comment", &comment.as_ref().map(|text| text.trim_matches('"').to_owned())),
        ];
        let missing: Vec<_> = all.into_iter().filter(|(key, _)| entry.option(key).is_none()).collect();
        entry.options.extend(valued(&missing).into_iter().chain(self.nomatch.then(|| "nomatch".to_owned())));
        entry
    }
}
