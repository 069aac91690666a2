//! The minion's own event bus, for `state.event` and the site's Python.

use natron_api::events::{Listeners, Watch};
use natron_api::{Job, function};
use natron_data::{Dict, Result, Value, bail, error};

use crate::Session;

/// Prints the tag and data of each event on the minion's own bus, as it happens. It waits for a minion that is not
/// running.
#[function]
pub(super) fn event(
    session: &Session,
    /// A glob or a regular expression.
    #[default("*")]
    tagmatch: String,
    /// Stops after this many.
    #[default(-1)]
    count: i64,
    /// Print nothing, and only wait for the events.
    #[default(false)]
    quiet: bool,
    /// The directory of the bus's sockets. The default is the option `sock_dir`.
    sock_dir: Option<String>,
    /// Indent each event's JSON.
    #[default(false)]
    pretty: bool,
    /// `minion`, or `master` with its `sock_dir`.
    #[default("minion")]
    node: String,
) -> Result<Value> {
    let minion = session.minion().ok_or_else(|| error!("this works only on a minion; try `salt-run state.event`"))?;
    let as_json = session.opts().get("output").is_some_and(|name| name == "json");
    let print = session.printer.get().filter(|_| !quiet).map(|print| &**print);
    Watch { tagmatch: &tagmatch, count, pretty, as_json }
        .run(&mut *minion.listen(&node, sock_dir.as_deref())?, print)?;
    Ok(Value::None)
}

impl Session {
    pub(crate) fn answer_for_bus(&self, command: &str, fields: &Dict) -> Result<Value> {
        let listeners = self.caches().get::<Listeners>();
        Ok(match (command, self.minion()) {
            ("_next_event", None) => bail!("this is not running on a minion, so it has no minion's events to hear"),
            (_, None) => Value::None,
            ("_listen", Some(minion)) => listeners.add(minion.listen("minion", None)?),
            ("_next_event", _) => listeners.next_event(fields)?,
            ("_stop_listening", _) => listeners.close(fields),
            ("_fire_event", Some(minion)) => {
                let (tag, data) = (fields.get("tag").unwrap_or_default(), fields.get_dict("data").unwrap_or_default());
                minion.fire(&tag.to_str(), &data)?.into()
            }
            _ => bail!("a minion's event bus has no `{command}`"),
        })
    }
}
