//! What a server holds. It is asked once for all the states that need to know, and a preview adds what it foresees.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use natron_api::{Inspection, Outcome, Plan};
use natron_data::{Dict, Result, Value, dict};
use natron_modules::Ctx;

const FORESEEN: &str = "server's catalog";

#[derive(Default)]
struct Answers {
    generation: Cell<u64>,
    by_question: RefCell<HashMap<String, Dict>>,
}

/// The answer to a question, which is asked again only once a command may have changed it. Callers share the answer.
pub fn remembered(ctx: &Ctx, question: String, ask: impl FnOnce() -> Result<Dict>) -> Result<Dict> {
    let answers = ctx.caches().get::<Answers>();
    let generation = ctx.host().generation();
    if answers.generation.replace(generation) != generation {
        answers.by_question.borrow_mut().clear();
    }
    if let Some(known) = answers.by_question.borrow().get(&question) {
        return Ok(known.clone());
    }
    let answer = ask()?;
    answers.by_question.borrow_mut().insert(question, answer.clone());
    Ok(answer)
}

/// One kind of thing on one server, such as its roles: a record for each name.
pub struct Catalog<'a> {
    ctx: &'a Ctx,
    /// Tells it from every other catalog.
    scope: String,
    records: Dict,
}

impl<'a> Catalog<'a> {
    pub fn new(ctx: &'a Ctx, scope: String, records: Dict) -> Self {
        Self { ctx, scope, records }
    }

    pub fn get(&self, name: &str) -> Option<Dict> {
        self.foreseen(name).or_else(|| self.records.get(name))?.as_dict().map(Dict::deep_copy)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The record that earlier states of a preview would leave, which is None if they would remove it.
    pub fn foreseen(&self, name: &str) -> Option<Value> {
        self.ctx.host().foreseen(FORESEEN).remove(&format!("{}\0{name}", self.scope))
    }

    /// The names that the server really has.
    pub fn names(&self) -> Vec<String> {
        self.records.keys().iter().map(Value::to_string).collect()
    }

    /// A copy of all that the server really has.
    pub fn all(&self) -> Dict {
        self.records.deep_copy()
    }

    /// What tells later states of a preview that a name would have this record, or none.
    pub fn would_hold(&self, name: &str, record: Option<Dict>) -> impl FnOnce() -> Result<()> + use<'a> {
        let (ctx, key) = (self.ctx, format!("{}\0{name}", self.scope));
        move || {
            ctx.host().foresee(FORESEEN, &key, record.into());
            Ok(())
        }
    }
}

/// A plan whose outcome is known before it is applied. A preview reports `would`, and no changes.
pub fn plan<'a>(
    would: String,
    done: Outcome,
    apply: impl FnOnce() -> Result<()> + 'a,
    foresee: impl FnOnce() -> Result<()> + 'a,
) -> Result<Inspection<'a>> {
    Ok(Plan::new(would, Dict::new(), || apply().map(|()| done)).foreseen(foresee).into())
}

/// As [`plan`], for a state whose preview reports its changes too.
pub fn detailed_plan<'a>(
    would: String,
    done: Outcome,
    apply: impl FnOnce() -> Result<()> + 'a,
    foresee: impl FnOnce() -> Result<()> + 'a,
) -> Result<Inspection<'a>> {
    Ok(Plan::new(would, done.changes.deep_copy(), || apply().map(|()| done)).foreseen(foresee).into())
}

pub fn settled<'a>(comment: impl Into<String>) -> Result<Inspection<'a>> {
    Ok(Outcome::unchanged(comment).into())
}

/// An outcome whose only change is one word on a name, such as `Present`.
pub fn became(comment: String, name: &str, word: &str) -> Outcome {
    Outcome::changed(comment, dict! { name => word })
}

/// A field of a record, which is empty if it is missing or None.
pub fn text(record: &Dict, field: &str) -> String {
    record.get(field).filter(|value| !value.is_none()).map_or_else(String::new, |value| value.to_string())
}

/// Rows by one of their fields, which each of them loses.
pub fn by_field(rows: Vec<Dict>, field: &str) -> Dict {
    rows.into_iter().map(|row| (row.remove(field).unwrap_or_default(), row)).collect()
}

/// Trees pass an empty string for an argument that they do not mean to give.
pub fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.is_empty())
}
