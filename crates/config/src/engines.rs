//! The option `engines`.

use std::time::Duration;

use natron_data::{Dict, Value};

/// A long-running Python function that a daemon keeps beside it.
pub struct Engine {
    pub name: String,
    /// The module whose `start` is called.
    pub module: String,
    pub arguments: Value,
}

impl Engine {
    /// The option is a list of names and of dictionaries, or one dictionary.
    pub fn all(opts: &Dict) -> Vec<Self> {
        let given = opts.get("engines").filter(Value::is_truthy);
        let entries = given.map(|given| given.to_vec().unwrap_or_else(|| vec![given])).unwrap_or_default();
        let pairs = |entry: Value| entry.as_dict().map(Dict::items).unwrap_or_else(|| vec![(entry, Value::None)]);
        let engine = |(name, arguments): (Value, Value)| {
            let arguments = arguments.as_dict().map(Dict::shallow_copy).map_or(arguments, Value::from);
            let module = arguments.as_dict().and_then(|arguments| arguments.remove("engine_module"));
            Self { name: name.to_string(), module: module.unwrap_or(name).to_string(), arguments }
        };
        entries.into_iter().flat_map(pairs).map(engine).collect()
    }

    /// How long to wait before it starts again, given the last such pause and how long it then ran.
    pub fn next_pause(last: Duration, life: Duration) -> Duration {
        const LEAST: Duration = Duration::from_secs(1);
        const MOST: Duration = Duration::from_secs(30);
        if life > MOST { LEAST } else { (last * 2).clamp(LEAST, MOST) }
    }
}
