use natron_api::{Params, function};
use natron_data::{Dict, Result, Value};
use natron_modules::{Ctx, failed_with};

use super::entry::Entry;
use super::{Family, NewSet, Options, Set, ipset, on_set};
use crate::listing::ask;

#[derive(Params)]
pub(super) struct Named {
    /// The set's name.
    name: String,
    _of: Family,
}

#[derive(Params)]
pub(super) struct Member {
    set: Named,
    /// The entry, such as `192.0.2.0/24`, and any options after it.
    entry: String,
}

impl Member {
    fn with_set<T: Into<Value>>(&self, ctx: &Ctx, work: impl FnOnce(Set) -> Result<T>) -> Result<Value> {
        match Set::find(ctx, &self.set.name)? {
            Some(set) => work(set).map(Into::into),
            None => Ok(failed_with(ctx, &format!("Error: Set {} does not exist", self.set.name))),
        }
    }
}

/// Returns ipset's version.
#[function]
pub(super) fn version(ctx: &Ctx) -> Result<String> {
    Ok(ask(ctx, &ipset("--version"))?.split_whitespace().nth(1).unwrap_or_default().to_owned())
}

/// Makes a set.
#[function("name set_type family comment")]
pub(super) fn new_set(ctx: &Ctx, set: NewSet) -> Result<bool> {
    set.create(ctx).map(|()| true)
}

/// Removes a set.
#[function]
pub(super) fn delete_set(ctx: &Ctx, set: Named) -> Result<bool> {
    Set::destroy(ctx, &set.name).map(|()| true)
}

/// Gives a set another name.
#[function("name new_set family")]
pub(super) fn rename_set(
    ctx: &Ctx,
    set: Named,
    /** The new name. */
    new_set: String,
) -> Result<Value> {
    natron_host::providers::check_word("a set's name", &new_set)?;
    match (Set::find(ctx, &set.name)?, Set::find(ctx, &new_set)?) {
        (None, _) => Ok(failed_with(ctx, "Error: Set does not exist")),
        (_, Some(_)) => Ok(failed_with(ctx, "Error: New Set already exists")),
        _ => ctx.host().perform(&on_set("rename", &set.name)?.arg(new_set)).map(|()| true.into()),
    }
}

/// Returns the header of each set.
#[function]
#[returns(List)]
pub(super) fn list_sets(ctx: &Ctx, _of: Family) -> Result<Vec<Dict>> {
    let listing = ask(ctx, &ipset("list").arg("-t"))?;
    let header = |text: &str| {
        text.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| (key, value.trim())).collect()
    };
    Ok(listing.split("\n\n").filter(|text| !text.is_empty()).map(header).collect())
}

/// Returns whether there is such a set.
#[function]
pub(super) fn check_set(ctx: &Ctx, set: Named) -> Result<bool> {
    Ok(Set::find(ctx, &set.name)?.is_some())
}

/// Adds an entry to a set.
#[function("name entry family")]
pub(super) fn add(ctx: &Ctx, member: Member, options: Options) -> Result<Value> {
    let entry = options.entry(&member.entry);
    member.with_set(ctx, |set| match set.members.contains(&*entry.key(&set.kind)) && entry.options.is_empty() {
        true => Ok(format!("Warn: Entry {} already exists in set {}", member.entry, set.name)),
        false => Set::add(ctx, &set.name, &entry).map(|()| "Success".to_owned()),
    })
}

/// Removes an entry from a set.
#[function("name entry family")]
pub(super) fn delete(ctx: &Ctx, member: Member) -> Result<Value> {
    let entry = Entry::parse(&member.entry);
    member.with_set(ctx, |set| match set.holds_any_of(ctx, &entry)? {
        true => Set::delete(ctx, &set.name, &entry).map(|()| "Success".into()),
        false => Ok(failed_with(ctx, &format!("Error: Entry {} is not in set {}", entry.member, set.name))),
    })
}

/// Returns whether a set has an entry, or of a list, any.
#[function("name entry family")]
pub(super) fn check(
    ctx: &Ctx,
    set: Named,
    /** The entry, or a list. */
    entry: Vec<String>,
) -> Result<Value> {
    let holds_any = |set: Set| entry.iter().try_fold(false, |any, it| Ok(any || set.holds(ctx, &Entry::parse(it))?));
    Member { set, entry: String::new() }.with_set(ctx, holds_any)
}

/// Returns whether the kernel finds that an address matches a set.
#[function("name entry family")]
pub(super) fn test(ctx: &Ctx, member: Member) -> Result<Value> {
    member.with_set(ctx, |set| set.test(ctx, &member.entry))
}

/// Empties a set.
#[function]
pub(super) fn flush(
    ctx: &Ctx,
    /** The set. By default, every one. */
    name: Option<String>,
    _of: Family,
) -> Result<bool> {
    let command = name.map_or(Ok(ipset("flush")), |name| on_set("flush", &name))?;
    Ok(ctx.host().run(&command)?.success())
}
