//! Renders an event's reactor files, and acts on them. A file or an action that fails is logged, and stops no other.

use std::path::{Path, PathBuf};

use natron_api::{Args, Ignored, Input, Job, Params, Pipe, SaltUrl, Template};
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Span, Value, bail, dict, error};
use natron_ipc::{Call, Event, Family, JobSpec};
use natron_session::Session;

use crate::{Runner, seconds, target_spec};

/// One entry of a reactor file, such as `local.cmd.run` with its arguments.
struct Action {
    id: String,
    /// `local`, `runner` or `wheel`.
    kind: String,
    function: String,
    arguments: Dict,
    span: Span,
}

/// Starts the jobs, and gives back the runners and wheel functions for the master to start.
pub(crate) fn react(runner: &Runner, event: &Event, files: &[String]) -> Result<Vec<Call>> {
    let session = runner.site()?;
    let tag = &event.tag;
    let complain = |problem: natron_data::Diagnostic| {
        tracing::error!("{}", problem.context(format_args!("the reaction to {tag}")))
    };
    let context = dict! { "tag" => tag, "data" => event.data.view().dict() };
    let mut actions = Vec::new();
    for reference in files {
        for (path, local) in locate(&session, reference).map_err(complain).unwrap_or_default() {
            let input = path.as_deref().map_or(Input::Local(&local), |path| Input::Served { path, local: &local });
            let saltenv = SaltUrl::parse(reference).and_then(|url| url.saltenv).unwrap_or("base");
            let renderer = runner.config.opts.get_str("renderer").unwrap_or_else(|| "jinja|yaml".into());
            let template = Template {
                input,
                pipe: Pipe::Shebang { default: &renderer },
                saltenv,
                sls: Some(""),
                context: &context,
            };
            actions.extend(
                session.render(&template).and_then(|rendered| read(&rendered)).map_err(complain).unwrap_or_default(),
            );
        }
    }
    actions.sort_by_key(|action| action.arguments.get("order").map_or(i64::MAX - 1, |order| rank(&order)));
    let start = |action: &Action| {
        action.start(runner).map_err(|problem| complain(problem.context(&action.id).at(action.span))).ok()?
    };
    Ok(actions.iter().filter_map(start).collect())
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

/// What a `local` action says beside its function's arguments.
#[derive(Params)]
struct Local {
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    #[alias("expr_form")]
    tgt_type: String,
    /// How many seconds a minion may be silent before it is asked about the job.
    timeout: Option<f64>,
    /// Data to keep with the job.
    metadata: Option<Value>,
    /// It only labels the action.
    _name: Ignored,
    /// The function's arguments.
    others: natron_api::Extra,
}

impl Action {
    fn start(&self, runner: &Runner) -> Result<Option<Call>> {
        let rest = self.arguments.shallow_copy();
        let [args, arg, kwarg, _] = ["args", "arg", "kwarg", "order"].map(|key| rest.remove(key).unwrap_or_default());
        let positional = arg.to_vec().unwrap_or_else(|| Vec::from_iter((!arg.is_none()).then_some(arg)));
        let args = match args.is_none() {
            true => Args { positional, named: merged(&kwarg)? },
            false => Args { positional: Vec::new(), named: merged(&args)? },
        };
        match self.kind.as_str() {
            "local" | "cmd" => self.publish(runner, &args, rest).map(|()| None),
            "runner" | "wheel" => {
                args.named.update(&rest);
                let family = if self.kind == "runner" { Family::Runner } else { Family::Wheel };
                let arguments = Packed::from_value(&JobSpec::arguments(&args))?;
                Ok(Some(Call { family, function: self.function.clone(), arguments }))
            }
            other => bail!("a master's reactor has `local`, `runner` and `wheel` actions, and no `{other}`"),
        }
    }

    fn publish(&self, runner: &Runner, args: &Args, rest: Dict) -> Result<()> {
        let local: Local = Args { positional: Vec::new(), named: rest }.bind()?;
        for key in local.others.0.keys() {
            tracing::warn!(
                "the reaction '{}' has `{key}`, which is ignored; a function's arguments go under `args`",
                self.id
            );
        }
        let extra = Packed::from_value(&local.metadata.map(|metadata| dict! { "metadata" => metadata }).into())?;
        let job = runner.job_spec(target_spec(&local.tgt, &local.tgt_type)?, &self.function, args)?;
        if runner.master()?.publish(&JobSpec { timeout: seconds(local.timeout), extra, ..job })?.minions.is_empty() {
            tracing::warn!("No minions matched the target of the reaction '{}'", self.id);
        }
        Ok(())
    }
}
