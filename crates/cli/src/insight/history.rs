//! The commands that look at this machine's past runs. They are `state.history` and `state.undo`, in words.

use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Value};
use natron_insight::Answer;
use natron_session::{Return, Session};

use super::{Command, Request, setting};
use crate::optparse::Takes::Nothing;
use crate::optparse::flag;
use crate::{Failure, logging};

/// How many of a run's paths the list of all runs shows.
const LISTED: usize = 10;

pub(super) const HISTORY: Command = Command {
    name: "history",
    about: "List the runs that changed this machine, and what each changed",
    usage: " [run]\n\nLists the runs that changed this machine, oldest first, or all that one of them changed.",
    flags: &[],
    formats: &["text", "json"],
    run: history,
};

#[rustfmt::skip]
pub(super) const UNDO: Command = Command {
    name: "undo",
    about: "Put back the files that a run changed",
    usage: " [run]\n\nPuts back the files, directories, links, owners and modes that a run changed: by default, the latest\n\
            that has not been undone. The states that watch those files react, so a service loads its old settings.\n\
            Commands, packages and accounts are named, and left as they are.",
    flags: &[&[
        flag("--test", "test", Nothing, "Show what would be put back, and change nothing"),
        flag("--force", "force", Nothing, "Go on although that overwrites later edits"),
    ]],
    formats: &["text", "json"],
    run: undo,
};

fn call(request: &Request, function: &str, args: Args) -> Result<Return, Failure> {
    let overrides = setting::overrides(request.options.get_str("id").as_deref());
    // Neither needs the state tree, which may be far away.
    overrides.insert("fileserver_backend", vec!["roots"]);
    let mut config = MinionConfig::load(&setting::config_dir(&request.options)?, &overrides)?;
    config.log.log_file = None;
    logging::start(&config.log)?;
    let session = Session::new(config)?;
    session.forbid_python();
    Ok(session.run(function, args.with("run", request.word("run")?))?)
}

fn field(data: &Dict, key: &str) -> Value {
    data.get(key).unwrap_or_default()
}

fn items(data: &Dict, key: &str) -> Vec<Value> {
    field(data, key).to_vec().unwrap_or_default()
}

/// The states of a run that cannot be reversed.
fn irreversible(data: &Dict) -> Vec<String> {
    items(data, "irreversible").iter().filter_map(Value::as_dict).map(state_name).collect()
}

fn state_name(state: &Dict) -> String {
    format!("{} ({})", field(state, "id"), field(state, "function"))
}

fn history(request: &Request) -> Result<Answer, Failure> {
    let data = call(request, "state.history", Args::default())?.value;
    let most = if request.words.is_empty() { LISTED } else { usize::MAX };
    let runs: Vec<_> =
        data.to_vec().iter().flatten().filter_map(Value::as_dict).map(|run| describe(run, most)).collect();
    let text = if runs.is_empty() { "No run has changed this machine.".into() } else { runs.join("\n\n") };
    Ok(Answer { text, data, is_bad: false })
}

fn describe(run: &Dict, most: usize) -> String {
    let [id, began, function, outcome] = ["run", "began", "function", "outcome"].map(|key| field(run, key));
    if let Some(damage) = run.get_str("damage") {
        return format!("{id}  ({outcome})\n  {damage}");
    }
    let undone = run.get_str("undone_by").map(|other| format!(", undone by {other}")).unwrap_or_default();
    let paths =
        run.get_dict("paths").unwrap_or_default().items().into_iter().map(|(path, change)| format!("{path}: {change}"));
    let mut lines: Vec<_> =
        paths.chain(irreversible(run).iter().map(|state| format!("{state}: cannot be undone"))).collect();
    if let Some(more) = lines.len().checked_sub(most).filter(|more| *more > 1) {
        lines.splice(most.., [format!("and {more} more, which `natron history {id}` shows")]);
    }
    lines.iter().fold(format!("{id}  {began}  {function}  ({outcome}{undone})"), |text, line| text + "\n  " + line)
}

fn undo(request: &Request) -> Result<Answer, Failure> {
    let args = ["test", "force"].iter().fold(Args::default(), |args, name| args.with(name, request.options.flag(name)));
    let Return { value, retcode, .. } = call(request, "state.undo", args)?;
    let report = value.as_dict().cloned().unwrap_or_default();
    let is_refused = report.flag("refused");
    let mut lines = vec![field(&report, "comment").to_string()];
    for (key, words) in [
        ("restored", "restore"),
        ("removed", "remove"),
        ("edited", if is_refused { "edited since" } else { "overwrite a later edit of" }),
        ("not_empty", "leave, as it holds more now,"),
        ("not_kept", "cannot restore, as no copy was kept,"),
        ("errors", "error:"),
    ] {
        lines.extend(items(&report, key).iter().map(|item| format!("  {words} {item}")));
    }
    lines.extend(irreversible(&report).iter().filter(|_| !is_refused).map(|state| format!("  cannot reverse {state}")));
    for (key, words) in [("reactions", "react"), ("owed", "leave for the next run")] {
        for state in items(&report, key).iter().filter_map(Value::as_dict) {
            let reason = state.get_str("comment").map(|comment| format!(": {comment}")).unwrap_or_default();
            lines.push(format!("  {words} {}{reason}", state_name(state)));
        }
    }
    lines.extend(is_refused.then(|| "To go on all the same, add --force. That can be undone too.".into()));
    Ok(Answer { text: lines.join("\n"), data: value, is_bad: retcode != 0 })
}
