//! Configuration files that are written from data.

use std::path::PathBuf;

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::{Ctx, refuses_extras};

use crate::catalog::settled;

fn section(name: &str, entries: Vec<(Value, Value)>) -> Result<String> {
    let (this, inside): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(key, _)| *key == "this");
    let (_, this) = this.last().ok_or_else(|| {
        error!("Apache section container \"<{name}>\" expects attribute. Specify it using key \"this\".")
    })?;
    let lines =
        inside.iter().map(|(key, value)| Ok(directive(&key.to_str(), value)? + "\n")).collect::<Result<String>>()?;
    Ok(format!("<{name} {this}>\n{lines}</{name}>\n"))
}

fn directive(name: &str, value: &Value) -> Result<String> {
    match (value, value.to_vec()) {
        (Value::Dict(entries), _) => section(name, entries.items()),
        (_, Some(items)) => {
            let headings = items.iter().filter_map(Value::as_dict).filter(|item| item.contains("this"));
            // A list is one section in pieces, unless each of its items is a section.
            if headings.clone().count() == 1 && items.iter().all(|item| item.as_dict().is_some()) {
                return section(name, items.iter().filter_map(Value::as_dict).flat_map(Dict::items).collect());
            }
            items.iter().map(|item| Ok(directive(name, item)? + "\n")).collect()
        }
        (Value::None, _) => bail!("the directive {name} has no value"),
        // YAML reads these words as booleans.
        (Value::Bool(is_on), _) => Ok(format!("{name} {}", if *is_on { "On" } else { "Off" })),
        _ => Ok(format!("{name} {value}")),
    }
}

fn render(config: &[Dict]) -> Result<String> {
    let entries = config.iter().flat_map(Dict::items);
    Ok(entries.map(|(name, value)| directive(&name.to_str(), &value)).collect::<Result<Vec<_>>>()?.join("\n"))
}

/// Keeps a file's content as some directives give it.
#[derive(Params)]
#[manages(File)]
pub struct ConfigFile {
    /// The file.
    name: PathBuf,
    /// A list of `DIRECTIVE: VALUE`. A list repeats its directive. A dictionary is a section, whose own argument is
    /// under `this`.
    config: natron_data::List,
}

impl ConfigFile {
    fn text(&self) -> Result<String> {
        let config = Value::from(self.config.clone());
        config.check_size()?;
        render(&<Vec<Dict> as natron_api::FromValue>::from_value(&config)?).map_err(|problem| problem.blaming("config"))
    }
}

/// Returns the text of some directives, and writes it to a file.
#[function]
pub fn config(
    ctx: &Ctx,
    file: ConfigFile,
    /// Write the file.
    #[default(true)]
    edit: bool,
) -> Result<String> {
    let text = file.text()?;
    if edit {
        ctx.host().edit(&file.name, format!("# This file is managed by Salt.\n{text}").as_bytes())?;
    }
    Ok(text)
}

impl State<Ctx> for ConfigFile {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (new, old) = (self.text()?, ctx.host().read_text_if_exists(&self.name)?);
        if old.as_ref().is_some_and(|old| old.trim() == new.trim()) {
            return settled("Configuration is up to date.");
        }
        let changes = dict! { "old" => old.unwrap_or_default(), "new" => &new };
        let done = Outcome::changed("Successfully created configuration.", changes.clone());
        let apply = move || ctx.host().edit(&self.name, (new + "\n").as_bytes()).map(|()| done);
        Ok(Plan::new("Configuration will update.", changes, apply).rehearsed().into())
    }

    fn vet(&self) -> Result<()> {
        self.text().map(drop)
    }
}
