//! Calls from a template, which share objects and arguments with Python as they would in one process.

use natron_api::Args;
use natron_data::{Result, Value, bail, error, list};

use crate::{CALL_LIMIT, Kind, LOAD_LIMIT, Python};

impl Python<'_> {
    /// As [`Python::call`], but objects stay objects, and `args` takes on what the function changes in it.
    pub fn call_for_template(&self, name: &str, args: &Args) -> Result<Value> {
        Ok(self.returned(&self.share("function", name, args)?))
    }

    /// `operation` is `attribute`, `call` or `contains`, and the object is the first argument.
    pub fn use_object(&self, operation: &str, args: &Args) -> Result<Value> {
        self.share("object", operation, args)
    }

    /// The function for a Jinja `filter` or `test` that one of the site's modules adds.
    pub fn jinja_addition(&self, kind: &str, name: &str) -> Option<Result<Value>> {
        let mut files = Vec::new();
        for of in [Kind::Modules, Kind::States, Kind::Utils, Kind::Renderers, Kind::Grains] {
            let all = self.files(of);
            files.extend(all.iter().filter(|file| file.adds_to_jinja).map(|file| list![of.directory(), &file.stem]));
        }
        if files.is_empty() {
            return None;
        }
        let found = self.ask("jinja_addition", list![kind, name, files], LOAD_LIMIT);
        Some(found).filter(|found| !matches!(found, Ok(Value::None)))
    }

    fn share(&self, target: &str, name: &str, args: &Args) -> Result<Value> {
        let given = Value::from(list![args.positional.clone(), args.named.clone()]);
        let reply = self.ask("for_template", list![target, name, given.clone()], CALL_LIMIT)?;
        let Some([value, Value::List(changes)]) = reply.to_vec().and_then(|reply| <[Value; 2]>::try_from(reply).ok())
        else {
            bail!("Python sent a message that Natron cannot read");
        };
        if !changes.is_empty() {
            let mut containers = Vec::new();
            collect_containers(&given, &mut containers);
            for change in changes.to_vec() {
                apply(&change, &containers)
                    .ok_or_else(|| error!("the arguments changed while Python was using them"))?;
            }
        }
        Ok(value)
    }
}

/// The lists and dicts in a value, in the order in which `_natron/objects.py` numbers them.
fn collect_containers(value: &Value, found: &mut Vec<Value>) {
    let members = match value {
        Value::Dict(dict) => dict.values(),
        Value::List(list) => list.to_vec(),
        Value::Tuple(items) => items.to_vec(),
        _ => return,
    };
    found.push(value.clone());
    for member in &members {
        collect_containers(member, found);
    }
}

/// Refills one container in place, because other variables may share it. A change is the container's number and its
/// entries. Each entry is a key, the number of a container or none, and otherwise a value.
fn apply(change: &Value, containers: &[Value]) -> Option<()> {
    let container = |number: &Value| containers.get(usize::try_from(number.as_int()?).ok()?);
    let [number, entries] = <[Value; 2]>::try_from(change.to_vec()?).ok()?;
    let entry = |entry: &Value| {
        let [key, number, value] = <[Value; 3]>::try_from(entry.to_vec()?).ok()?;
        Some((key, if number.is_none() { value } else { container(&number)?.clone() }))
    };
    let entries = entries.to_vec()?.iter().map(entry).collect::<Option<Vec<_>>>()?;
    match container(&number)? {
        Value::Dict(dict) => {
            let before = dict.shallow_copy();
            dict.map_mut().clear();
            for (key, value) in entries {
                let key = if key.is_hashable() { key } else { key.to_str().into() };
                let span = before.span(&key);
                dict.insert_at(key, value, span);
            }
        }
        Value::List(list) => *list.items_mut() = entries.into_iter().map(|(_, value)| value).collect(),
        _ => return None,
    }
    Some(())
}
