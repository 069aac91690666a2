//! Listening to an event bus, whether it is a master's or a minion's.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use natron_data::msgpack::Packed;
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, dict, error, glob, json};

/// One connection to a bus.
pub trait Listener {
    /// An event's tag and data. `None` means that the time has come.
    fn next_event(&mut self, until: Option<Instant>) -> Result<Option<(String, Packed)>>;
}

/// Whether text fits a pattern that may be a glob or a regular expression, as Salt allows for ids and tags.
pub fn fits(pattern: &str, text: &str) -> bool {
    pattern == text || glob::matches(pattern, text) || fits_regex(pattern, text)
}

pub fn fits_regex(pattern: &str, text: &str) -> bool {
    Regex::new(pattern, Flags::NONE).and_then(|regex| regex.fullmatch(text)).is_ok_and(|found| found.is_some())
}

/// `None` if it is too far off to name.
fn after(seconds: f64) -> Option<Instant> {
    Instant::now().checked_add(Duration::try_from_secs_f64(seconds.max(0.0)).ok()?)
}

/// The connections on which the site's Python hears events.
#[derive(Default)]
pub struct Listeners {
    open: RefCell<HashMap<i64, Box<dyn Listener>>>,
    last: Cell<i64>,
}

fn number(fields: &Dict) -> i64 {
    fields.get("listener").and_then(|number| number.as_int()).unwrap_or(0)
}

impl Listeners {
    /// Gives the number by which it is asked for.
    pub fn add(&self, listener: Box<dyn Listener>) -> Value {
        self.last.update(|last| last + 1);
        self.open.borrow_mut().insert(self.last.get(), listener);
        self.last.get().into()
    }

    pub fn close(&self, fields: &Dict) -> Value {
        self.open.borrow_mut().remove(&number(fields)).is_some().into()
    }

    /// An event's `tag` and `data`, or None after `wait` seconds.
    pub fn next_event(&self, fields: &Dict) -> Result<Value> {
        let wait = fields.get("wait").and_then(|wait| wait.as_float()).unwrap_or_default();
        let mut open = self.open.borrow_mut();
        let listener = open.get_mut(&number(fields)).ok_or_else(|| error!("the listener is closed"))?;
        let event = listener.next_event(after(wait))?;
        Ok(event.map_or(Value::None, |(tag, data)| dict! { "tag" => tag, "data" => data.view().dict() }.into()))
    }
}

/// What `state.event` prints.
pub struct Watch<'a> {
    pub tagmatch: &'a str,
    /// Below zero, there is no end.
    pub count: i64,
    pub pretty: bool,
    /// Each event is one JSON document, and not its tag, a tab and its data.
    pub as_json: bool,
}

type Print<'a> = &'a dyn Fn(&str) -> Result<()>;

impl Watch<'_> {
    pub fn run(&self, listener: &mut dyn Listener, print: Option<Print<'_>>) -> Result<()> {
        let (indent, sort_keys) = (self.pretty.then_some(4), self.pretty);
        let options = json::DumpOptions { indent, sort_keys, repr_others: true, ..Default::default() };
        let mut seen = 0;
        while seen != self.count.max(1) || self.count < 0 {
            let Some((tag, data)) = listener.next_event(None)?.filter(|(tag, _)| fits(self.tagmatch, tag)) else {
                continue;
            };
            seen += 1;
            if let Some(print) = print {
                let data = data.view().value()?;
                print(&match self.as_json {
                    true => json::dump(&dict! { "tag" => tag, "data" => data }.into(), &options)?,
                    false => format!("{tag}\t{}", json::dump(&data, &options)?),
                })?;
            }
        }
        Ok(())
    }
}

/// Which of `ids` the events of a glob named within `timeout` seconds, in the order that they came. `field` holds one
/// id, or several.
pub fn await_ids(
    listener: &mut dyn Listener,
    tag: &str,
    field: &str,
    mut ids: Vec<Value>,
    timeout: f64,
) -> Result<Vec<Value>> {
    let until = after(timeout);
    let mut seen = Vec::new();
    while !ids.is_empty() && until.is_none_or(|until| Instant::now() < until) {
        let Some((_, data)) = listener.next_event(until)?.filter(|(own, _)| glob::matches(tag, own)) else { continue };
        let named = data.view().get(field).unwrap_or_else(|| data.view().field("data").field(field)).value()?;
        let named = named.to_vec().unwrap_or_else(|| vec![named]);
        seen.extend(ids.extract_if(.., |id| named.contains(id)));
    }
    Ok(seen)
}
