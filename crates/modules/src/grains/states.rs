use natron_api::{Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::{Diagnostic, Dict, Result, Value, bail, dict};

use super::change::{Setting, one_or_more, setvals, store_list};
use super::read::find;
use crate::Ctx;

/// A grain's path with colons, which is how Salt reports a state's name.
fn colon_path(name: &str, delimiter: &str) -> String {
    if delimiter.is_empty() { name.to_owned() } else { name.replace(delimiter, ":") }
}

/// Declares a state that takes no other arguments, from its `plan` method.
macro_rules! grain_state {
    ($($state:ty),*) => {
        $(impl State<Ctx> for $state {
            fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
                let name = colon_path(&self.name, &self.delimiter);
                let grain = find(ctx, &name, ":");
                self.plan(ctx, name, grain)
            }

            fn extras(_: &Dict) -> Extras {
                Extras::Refused
            }
        })*
    };
}

grain_state!(Exists, Present, Absent, ListPresent, ListAbsent, Append);

fn unchanged(name: &str, comment: impl Into<String>) -> Result<Inspection<'static>> {
    Ok(Outcome::unchanged(comment).with("name", name).into())
}

/// A plan whose prediction and outcome both carry the grain's path as their name.
fn plan<'a>(
    name: String,
    (comment, changes): (String, Dict),
    apply: impl FnOnce(&str) -> Result<Outcome> + 'a,
) -> Result<Inspection<'a>> {
    let prediction = Outcome::predicted(comment, changes).with("name", &name);
    let mut plan = Plan::new("", Dict::new(), move || Ok(apply(&name)?.with("name", name)));
    plan.prediction = prediction;
    Ok(plan.reported_only().into())
}

/// Fails unless a grain exists.
#[derive(Params)]
pub(super) struct Exists {
    /// The grain's name, or a path such as `app:port`.
    name: String,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
}

impl Exists {
    fn plan(self, _: &Ctx, name: String, grain: Option<Value>) -> Result<Inspection<'_>> {
        if grain.is_none() { bail!("Grain does not exist") } else { unchanged(&name, "Grain exists") }
    }
}

/// Gives a grain a value.
#[derive(Params)]
pub(super) struct Present {
    /// The grain's name, or a path such as `app:port`.
    name: String,
    /// The value.
    value: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    /// Replace a list or dictionary, or put one in place of a plain value.
    #[default(false)]
    force: bool,
}

impl Present {
    fn plan(self, ctx: &Ctx, name: String, grain: Option<Value>) -> Result<Inspection<'_>> {
        let setting =
            Setting { key: &name, value: self.value.clone(), force: self.force, destructive: false, delimiter: ":" };
        let Some(changed) = setting.plan(ctx).map_err(Diagnostic::error)? else {
            return unchanged(&name, "Grain is already set");
        };
        let prediction = match grain {
            None => (format!("Grain {name} is set to be added"), dict! { "new" => &name }),
            Some(_) => {
                (format!("Grain {name} is set to be changed"), dict! { "changed" => dict! { &name => &self.value } })
            }
        };
        plan(name, prediction, move |name| {
            Ok(Outcome::changed(format!("Set grain {name} to {}", self.value), setvals(ctx, changed, false, true)?))
        })
    }
}

/// Sets a grain to None, or removes it.
#[derive(Params)]
pub(super) struct Absent {
    /// The grain's name, or a path such as `app:port`.
    name: String,
    /// Remove the key too.
    #[default(false)]
    destructive: bool,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    /// Even if it holds a list or dictionary.
    #[default(false)]
    force: bool,
}

impl Absent {
    fn plan(self, ctx: &Ctx, name: String, grain: Option<Value>) -> Result<Inspection<'_>> {
        let Self { destructive, force, .. } = self;
        if grain.is_none() {
            return unchanged(&name, format!("Grain {name} does not exist"));
        }
        let setting = Setting { key: &name, value: Value::None, force, destructive, delimiter: ":" };
        let Some(changed) = setting.plan(ctx).map_err(Diagnostic::error)? else {
            return unchanged(&name, "Grain is already set");
        };
        let (due, done, changes) = if destructive {
            (
                format!("Grain {name} is set to be deleted"),
                format!("Grain {name} was deleted"),
                dict! { "deleted" => &name },
            )
        } else {
            let subject = format!("Value for grain {name}");
            (
                format!("{subject} is set to be deleted (None)"),
                format!("{subject} was set to None"),
                dict! { "grain" => &name, "value" => () },
            )
        };
        plan(name, (due, changes.clone()), move |_| {
            setvals(ctx, changed, destructive, true).map(|_| Outcome::changed(done, changes))
        })
    }
}

/// The items of a grain that is a list, or that is empty.
fn list_items(name: &str, grain: Option<&Value>) -> Result<Vec<Value>> {
    match grain.filter(|grain| grain.is_truthy()) {
        None => Ok(Vec::new()),
        Some(Value::List(list)) => Ok(list.to_vec()),
        Some(_) => bail!("Grain {name} is not a valid list"),
    }
}

/// Puts a value, or several, in a grain that is a list, making the list if need be.
#[derive(Params)]
pub(super) struct ListPresent {
    /// The grain's name, or a path such as `app:port`.
    name: String,
    /// The value.
    value: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
}

impl ListPresent {
    fn plan(self, ctx: &Ctx, name: String, grain: Option<Value>) -> Result<Inspection<'_>> {
        let mut items = list_items(&name, grain.as_ref())?;
        let value = self.value;
        let before = items.len();
        for wanted in one_or_more(&value) {
            if !items.contains(&wanted) {
                items.push(wanted);
            }
        }
        if items.len() == before {
            return unchanged(&name, format!("Value {value} is already in grain {name}"));
        }
        let comment = format!("Value {value} is set to be appended to grain {name}");
        plan(name, (comment, dict! { "new" => grain.unwrap_or("".into()) }), move |name| {
            let changes = dict! { "new" => store_list(ctx, name, ":", items)? };
            Ok(Outcome::changed(format!("Append value {value} to grain {name}"), changes))
        })
    }
}

/// Keeps a value, or several, out of a grain that is a list.
#[derive(Params)]
pub(super) struct ListAbsent {
    /// The grain's name, or a path such as `app:port`.
    name: String,
    /// The value.
    value: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
}

impl ListAbsent {
    fn plan(self, ctx: &Ctx, name: String, grain: Option<Value>) -> Result<Inspection<'_>> {
        let mut items = list_items(&name, grain.as_ref())?;
        let mut unwanted = one_or_more(&self.value);
        let value = self.value;
        unwanted.retain(|unwanted| items.contains(unwanted));
        if unwanted.is_empty() {
            return unchanged(&name, format!("Value {value} is absent from grain {name}"));
        }
        items.retain(|item| !unwanted.contains(item));
        let comment = format!("Value {value} in grain {name} is set to be deleted");
        let changes = dict! { "deleted" => unwanted };
        plan(name, (comment, changes.clone()), move |name| {
            store_list(ctx, name, ":", items)
                .map(|_| Outcome::changed(format!("Value {value} was deleted from grain {name}"), changes))
        })
    }
}

/// Adds a value to a grain that exists and is a list.
#[derive(Params)]
pub(super) struct Append {
    /// The grain's name, or a path such as `app:port`.
    name: String,
    /// The value.
    value: Value,
    /// Make a list of a grain that is not one.
    #[default(false)]
    convert: bool,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
}

impl Append {
    fn plan(self, ctx: &Ctx, name: String, grain: Option<Value>) -> Result<Inspection<'_>> {
        let value = self.value;
        let items = match grain {
            Some(Value::List(list)) if list.contains(&value) => {
                return unchanged(&name, format!("Value {value} is already in the list for grain {name}"));
            }
            Some(Value::List(list)) => [list.to_vec(), one_or_more(&value)].concat(),
            Some(Value::None) if self.convert => vec![value.clone()],
            Some(other) if self.convert => vec![other, value.clone()],
            Some(_) => bail!("Grain {name} is not a valid list"),
            // In a preview, an earlier state may be about to make it.
            None => {
                return Err(
                    Diagnostic::error(format!("Grain {name} does not exist")).with_kind(natron_data::Kind::Missing)
                );
            }
        };
        let comment = format!("Value {value} in grain {name} is set to be added");
        let changes = dict! { "added" => &value };
        plan(name, (comment, changes.clone()), move |name| {
            store_list(ctx, name, ":", items)
                .map(|_| Outcome::changed(format!("Value {value} was added to grain {name}"), changes))
        })
    }
}
