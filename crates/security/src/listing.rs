//! What a program says of the things that it keeps, asked once for as long as nothing may have changed them.

use std::cell::RefCell;
use std::collections::HashMap;

use natron_api::{Inspection, Outcome, Plan};
use natron_data::{Dict, Result};
use natron_host::Command;
use natron_modules::Ctx;

const FORESEEN: &str = "security";

/// Each listing by its name, with the host's counts of commands and writes when it was read.
#[derive(Default)]
struct Answers(RefCell<HashMap<String, ([u64; 2], Dict)>>);

/// The listing of this name: as a preview has left it, or else as `read` gave it. Change only a copy.
pub(crate) fn recall(ctx: &Ctx, name: &str, read: impl FnOnce() -> Result<Dict>) -> Result<Dict> {
    let host = ctx.host();
    if let Some(foreseen) = host.foreseen(FORESEEN).get(name).and_then(|listing| listing.as_dict()) {
        return Ok(foreseen.clone());
    }
    let (answers, now) = (ctx.caches().get::<Answers>(), [host.generation(), host.writes()]);
    if let Some((_, listing)) = answers.0.borrow().get(name).filter(|(then, _)| *then == now) {
        return Ok(listing.clone());
    }
    let listing = read()?;
    answers.0.borrow_mut().insert(name.to_owned(), (now, listing.clone()));
    Ok(listing)
}

/// Tells a preview what a listing would become.
pub(crate) fn foresee(ctx: &Ctx, name: &str, listing: &Dict, edit: impl FnOnce(&Dict) -> Result<()>) -> Result<()> {
    let copy = listing.deep_copy();
    edit(&copy)?;
    ctx.host().foresee(FORESEEN, name, copy.into());
    Ok(())
}

/// A listing that needs no arguments to read.
pub(crate) struct Listing {
    pub name: &'static str,
    pub read: fn(&Ctx) -> Result<Dict>,
}

impl Listing {
    pub fn get(&self, ctx: &Ctx) -> Result<Dict> {
        recall(ctx, self.name, || (self.read)(ctx))
    }

    /// Runs a command. A preview makes `edit` to the listing in its place.
    pub fn change(&self, ctx: &Ctx, command: &Command, edit: impl FnOnce(&Dict) -> Result<()>) -> Result<()> {
        ctx.host().perform_or_foresee(command, || foresee(ctx, self.name, &self.get(ctx)?, edit))
    }
}

/// The output of a command that only looks, and must succeed.
pub(crate) fn ask(ctx: &Ctx, command: &Command) -> Result<String> {
    Ok(ctx.host().probe(command)?.check()?.stdout_text().trim_end().to_owned())
}

pub(crate) fn settled<'a>(comment: String) -> Result<Inspection<'a>> {
    Ok(Outcome::unchanged(comment).into())
}

/// A plan for the states of `nftables` and `ipset`, which report each change as `locale` and predict none.
pub(crate) fn firewall_plan<'a>(
    name: &str,
    [due, done]: [String; 2],
    change: impl FnOnce() -> Result<()> + 'a,
) -> Result<Inspection<'a>> {
    let outcome = Outcome::changed(done, natron_data::dict! { "locale" => name });
    Ok(Plan::new(due, Dict::new(), move || change().map(|()| outcome)).rehearsed().into())
}

/// Splits at white space, but not within quotes, which it drops.
pub(crate) fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for symbol in text.chars() {
        match quote {
            Some(open) if symbol == open => quote = None,
            None if symbol == '"' || symbol == '\'' => (quote, _) = (Some(symbol), word.get_or_insert_default()),
            None if symbol.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(symbol),
        }
    }
    words.extend(word);
    words
}
