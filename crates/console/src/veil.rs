//! Masks secrets in what is shown of a job.

use natron_api::{Role, Subject, words};
use natron_data::msgpack::View;
use natron_data::secrets::{self, MASK, Origins, Redactor, sounds_secret};
use natron_data::{Dict, Result, Value, dict};
use natron_master::store::Fact;
use natron_session::masking::without_secret_words;
use natron_session::state_schema;

use crate::command_line::declaration;
use crate::visit::Visit;

/// A value of pillar that is shorter is masked only if it seems to be a secret.
const SHORTEST: usize = 6;

/// The modules whose results may be nothing but secrets.
const DISCREET: [&str; 4] = ["config", "pillar", "sdb", "shadow"];

struct Masks {
    /// For what seems to be a secret.
    likely: Redactor,
    /// For any text from pillar.
    all: Redactor,
}

/// With none, everything is shown.
pub(crate) struct Veil(Option<Masks>);

fn is_secret_name(name: &str) -> bool {
    // A path names no value, and `saltversion` is no salt.
    !name.starts_with('/') && sounds_secret(name.strip_prefix("salt").filter(|rest| !rest.is_empty()).unwrap_or(name))
}

impl Veil {
    /// It knows no minion's pillar, so it goes by names and looks.
    pub fn general(visit: &Visit<'_>) -> Self {
        Self::over(visit, &Dict::new())
    }

    /// For a minion's result of a job, which may have been given secrets of its own.
    pub fn of(visit: &Visit<'_>, id: &str, load: View<'_>) -> Result<Self> {
        let pillar =
            visit.store.with_fact(Fact::Pillar, id, |stored| stored.field("pillar").dict())?.unwrap_or_default();
        let mut given = Vec::new();
        each_argument(
            &crate::catalog::words(load.field("fun")),
            &load.field("arg").value()?,
            &mut |value, is_secret| {
                given.extend(is_secret.then(|| value.clone()));
                value.clone()
            },
        );
        pillar.insert("secrets of the job", given);
        Ok(Self::over(visit, &pillar))
    }

    fn over(visit: &Visit<'_>, pillar: &Dict) -> Self {
        let redactor = |texts: Vec<String>| Redactor::of(&dict! { "secret" => texts });
        let likely = Vec::from_iter(secrets::likely_secrets(pillar, Origins::Lost));
        let long = secrets::all(pillar).into_iter().filter(|text| text.len() >= SHORTEST);
        let all = redactor(long.chain(likely.iter().cloned()).collect());
        Self((!visit.is_revealed).then(|| Masks { likely: redactor(likely), all }))
    }

    fn lines(&self, text: &str, mask: impl Fn(&Masks, &str) -> String) -> String {
        let masked = |masks| Vec::from_iter(text.split('\n').map(|line| mask(masks, line))).join("\n");
        self.0.as_ref().map_or_else(|| text.to_owned(), masked)
    }

    pub fn text(&self, text: &str) -> String {
        self.lines(text, |masks, line| masks.all.redact(line))
    }

    /// A state's ID or name. A path or a package is no secret, but a command may hold one.
    pub fn name(&self, module: &str, function: &str, name: &str) -> String {
        match state_schema(module, function).is_none_or(|schema| schema.subject == Subject::Other) {
            true => self.text(name),
            false => self.lines(name, |masks, line| masks.likely.redact(line)),
        }
    }

    /// Lines of a state tree, which hold no pillar.
    pub fn source(&self, text: &str) -> String {
        self.lines(text, |masks, line| if line.contains("{{") { line.to_owned() } else { masks.likely.redact(line) })
    }

    /// A line that goes may have a secret that pillar no longer has.
    pub fn diff(&self, diff: &str) -> String {
        self.lines(diff, |masks, line| match line.split_at_checked(1) {
            Some((sign @ ("+" | "-" | " "), body)) => {
                format!("{sign}{}", without_secret_words(&masks.all.redact(body)))
            }
            _ => masks.all.redact(line),
        })
    }

    fn mask(&self, value: &Value, is_secret: bool) -> Value {
        match value {
            _ if self.0.is_none() => value.clone(),
            Value::Dict(entries) => {
                let entry = |(key, item): (Value, Value)| {
                    let item = match item.as_str().filter(|text| key == "diff" && text.contains("@@")) {
                        Some(diff) if !is_secret => self.diff(diff).into(),
                        _ => self.mask(&item, is_secret || (item.as_dict().is_none() && is_secret_name(&key.to_str()))),
                    };
                    (key, item)
                };
                entries.items().into_iter().map(entry).collect::<Dict>().into()
            }
            Value::List(items) => items.map_values(|item| self.mask(item, is_secret)).into(),
            Value::None | Value::Bool(_) => value.clone(),
            _ if is_secret && value.is_truthy() => MASK.into(),
            _ => Some(self.text(&value.to_str())).filter(|text| text.contains(MASK)).map_or(value.clone(), Value::from),
        }
    }

    pub fn value(&self, value: &Value) -> Value {
        self.mask(value, false)
    }

    /// What one function gave, or several with commas between their names.
    pub fn result(&self, functions: &str, value: &Value) -> Value {
        self.mask(value, functions.split([',', '.']).any(|part| DISCREET.contains(&part)))
    }

    /// Arguments as they travel.
    pub fn arguments(&self, function: &str, arguments: &Value) -> Value {
        each_argument(function, arguments, &mut |value, is_secret| self.mask(value, is_secret))
    }
}

/// The same arguments, with each as `change` gives it. That is told whether it is a secret, by its name or declaration.
fn each_argument(function: &str, arguments: &Value, change: &mut dyn FnMut(&Value, bool) -> Value) -> Value {
    if function.contains(',') {
        let (mut names, lists) = (function.split(','), arguments.to_vec().unwrap_or_default());
        let each = lists.iter().map(|own| each_argument(names.next().unwrap_or_default(), own, change));
        return Vec::from_iter(each).into();
    }
    let params = declaration(function).map_or(&[][..], |own| &own.params);
    // A `key` is what a function looks up.
    let is_secret = |name: &str| {
        params.iter().any(|param| param.answers_to(name) && param.spec.role == Role::Secret)
            || name == "pillar"
            || (is_secret_name(name) && !matches!(name, "key" | "keys"))
    };
    let argument = |(place, given): (usize, Value)| match (given.as_dict(), given.as_str().and_then(words::named)) {
        (Some(named), _) if named.contains("__kwarg__") => {
            let entry = |(name, value): (Value, Value)| (name.clone(), change(&value, is_secret(&name.to_str())));
            named.items().into_iter().map(entry).collect::<Dict>().into()
        }
        (_, Some((name, text))) => format!("{name}={}", change(&text.into(), is_secret(name))).into(),
        _ => change(&given, params.get(place).is_some_and(|param| is_secret(param.spec.name))),
    };
    arguments.to_vec().unwrap_or_default().into_iter().enumerate().map(argument).collect::<Vec<Value>>().into()
}
