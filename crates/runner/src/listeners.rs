//! The connections on which the site's Python hears the master's events.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::Instant;

use natron_data::{Dict, Result, Value, dict, error};
use natron_ipc::Client;

use crate::{Runner, seconds};

#[derive(Default)]
pub(crate) struct Listeners {
    open: RefCell<HashMap<i64, Client>>,
    last: Cell<i64>,
}

fn number(fields: &Dict) -> i64 {
    fields.get("listener").and_then(|number| number.as_int()).unwrap_or(0)
}

impl Listeners {
    /// Gives the number by which the new one is asked for.
    pub fn open(&self, runner: &Runner) -> Result<Value> {
        let mut master = runner.master()?;
        master.listen()?;
        self.last.update(|last| last + 1);
        self.open.borrow_mut().insert(self.last.get(), master);
        Ok(self.last.get().into())
    }

    pub fn close(&self, fields: &Dict) -> Value {
        self.open.borrow_mut().remove(&number(fields)).is_some().into()
    }

    /// An event's `tag` and `data`, or None after `wait` seconds.
    pub fn next_event(&self, fields: &Dict) -> Result<Value> {
        let wait = seconds(fields.get("wait").and_then(|wait| wait.as_float())).unwrap_or_default();
        let mut open = self.open.borrow_mut();
        let master = open.get_mut(&number(fields)).ok_or_else(|| error!("the listener is closed"))?;
        let event = master.next_event(Instant::now().checked_add(wait))?;
        Ok(event.map_or(Value::None, |(tag, data)| dict! { "tag" => tag, "data" => data.view().dict() }.into()))
    }
}
