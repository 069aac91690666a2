//! Renders an event's reactor files. A file or a reaction that fails is logged, and stops no other.

use std::path::{Path, PathBuf};

use natron_api::{Args, Input, Job, Pipe, SaltUrl, Template};
use natron_data::{Diagnostic, Dict, Result, Span, Value, dict, error};

use crate::Session;

/// One entry of a reactor file, such as `local.cmd.run` with its arguments.
pub struct Reaction {
    pub id: String,
    /// `local`, `runner`, `wheel` or `caller`.
    pub kind: String,
    pub function: String,
    pub args: Args,
    /// What it says beside its function's arguments, such as `tgt`.
    pub rest: Dict,
}

impl Reaction {
    /// Warns of keys that its kind has no use for.
    pub fn ignore(&self, unused: &Dict) {
        for key in unused.keys() {
            let id = &self.id;
            tracing::warn!("the reaction '{id}' has `{key}`, which is ignored; a function's arguments go under `args`");
        }
    }
}

/// A reaction as it is written.
struct Action {
    id: String,
    kind: String,
    function: String,
    arguments: Dict,
    span: Span,
}

impl Action {
    fn reaction(&self) -> Result<Reaction> {
        let rest = self.arguments.shallow_copy();
        let [args, arg, kwarg, _] = ["args", "arg", "kwarg", "order"].map(|key| rest.remove(key).unwrap_or_default());
        let positional = arg.to_vec().unwrap_or_else(|| Vec::from_iter((!arg.is_none()).then_some(arg)));
        let args = match args.is_none() {
            true => Args { positional, named: merged(&kwarg)? },
            false => Args { positional: Vec::new(), named: merged(&args)? },
        };
        Ok(Reaction { id: self.id.clone(), kind: self.kind.clone(), function: self.function.clone(), args, rest })
    }
}

impl Session {
    /// Gives `start` each reaction of the files, in their order.
    pub fn react<T>(&self, tag: &str, data: Dict, files: &[String], start: impl Fn(Reaction) -> Result<T>) -> Vec<T> {
        let complain =
            |problem: Diagnostic| tracing::error!("{}", problem.context(format_args!("the reaction to {tag}")));
        let context = dict! { "tag" => tag, "data" => data };
        let renderer = self.opts().get_str("renderer").unwrap_or_else(|| "jinja|yaml".into());
        let mut actions = Vec::new();
        for reference in files {
            for (path, local) in locate(self, reference).map_err(complain).unwrap_or_default() {
                let template = Template {
                    input: path.as_deref().map_or(Input::Local(&local), |path| Input::Served { path, local: &local }),
                    pipe: Pipe::Shebang { default: &renderer },
                    saltenv: SaltUrl::parse(reference).and_then(|url| url.saltenv).unwrap_or("base"),
                    sls: Some(""),
                    context: &context,
                };
                let declared = self.render(&template).and_then(|rendered| read(&rendered));
                actions.extend(declared.map_err(complain).unwrap_or_default());
            }
        }
        actions.sort_by_key(|action| action.arguments.get("order").map_or(i64::MAX - 1, |order| rank(&order)));
        let started = |action: &Action| {
            let outcome = action.reaction().and_then(&start);
            outcome.map_err(|problem| complain(problem.context(&action.id).at(action.span))).ok()
        };
        actions.iter().filter_map(started).collect()
    }
}

fn rank(order: &Value) -> i64 {
    order.as_int().unwrap_or(if order == "first" { 0 } else { i64::MAX })
}

/// The files that a `salt://` address or a glob means, each with its path in the tree if it is there.
fn locate(session: &Session, reference: &str) -> Result<Vec<(Option<String>, PathBuf)>> {
    let found: Vec<_> = match SaltUrl::parse(reference) {
        Some(url) => {
            let local = session.files().find(url.saltenv.unwrap_or("base"), url.path)?;
            local.map(|local| (Some(url.path.to_owned()), local)).into_iter().collect()
        }
        None => {
            natron_config::glob(Path::new(""), Path::new(reference)).into_iter().map(|local| (None, local)).collect()
        }
    };
    if found.is_empty() { Err(error!("there is no reactor file {reference}")) } else { Ok(found) }
}

/// Arguments are a list of `name: value`, or a dictionary.
fn merged(listed: &Value) -> Result<Dict> {
    let all = Dict::new();
    for item in listed.to_vec().unwrap_or_else(|| vec![listed.clone()]).iter().filter(|item| !item.is_none()) {
        all.update(item.as_dict().ok_or_else(|| error!("an argument is {}, not `name: value`", item.describe()))?);
    }
    Ok(all)
}

fn read(rendered: &Value) -> Result<Vec<Action>> {
    let entries =
        rendered.as_dict().ok_or_else(|| error!("a reactor file gave {}, not a dictionary", rendered.describe()))?;
    let mut actions = Vec::new();
    for (id, body, span) in entries.spanned() {
        let declared = body.as_dict().map_or_else(|| vec![(body.clone(), Value::None, span)], Dict::spanned);
        for (name, listed, span) in declared {
            // The function may also be an item of the list, under its kind alone.
            let (words, named): (Vec<_>, Vec<_>) =
                listed.to_vec().unwrap_or_else(|| vec![listed]).into_iter().partition(|item| item.as_str().is_some());
            let name = words.iter().fold(name.to_string(), |name, word| format!("{name}.{word}"));
            let Some((kind, function)) = name.split_once('.') else {
                return Err(error!("the reaction '{id}' names no function")
                    .at(span)
                    .hint("write one such as `local.state.apply`"));
            };
            let arguments = merged(&named.into()).map_err(|problem| problem.at(span))?;
            actions.push(Action {
                id: id.to_string(),
                kind: kind.to_owned(),
                function: function.to_owned(),
                arguments,
                span,
            });
        }
    }
    Ok(actions)
}
