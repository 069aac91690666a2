//! The functions that apply states.

use std::path::Path;

use natron_api::{Input, Job, Named, function};
use natron_data::{Dict, Result, Span, Value, dict, error, glob};
use natron_engine::{Catalog, Chunk, CompileOptions, Passes, Program};
use natron_tree::High;

use super::work::{COMPILE_FAILED, Intent, STATE_FAILED, Settings, Step, Stop, Work, split_names};
use crate::Session;
use crate::drift::Coverage;

/// Applies some SLS files, or with none what the top files give this minion.
#[function]
pub(super) fn apply(
    session: &Session,
    /// SLS names or globs, with commas between them.
    mods: Option<Value>,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Run("state.apply"), settings, |work| {
        match mods.map(|mods| as_typed(session, work, mods)).filter(Value::is_truthy) {
            Some(mods) => run_sls(work, &mods),
            None => run_top(work, None),
        }
    })
}

/// The command line reads `off` as false, which would apply the top files in place of the SLS of that name.
fn as_typed(session: &Session, work: &Work<'_>, mods: Value) -> Value {
    let spellings = match mods {
        Value::Bool(true) => ["on", "yes", "true"],
        Value::Bool(false) => ["off", "no", "false"],
        _ => return mods,
    };
    let saltenv = work.saltenv().unwrap_or_else(|| "base".to_owned());
    let has_file = |path: String| matches!(session.files().find(&saltenv, &path), Ok(Some(_)));
    let is_sls = |name: &&str| has_file(format!("{name}.sls")) || has_file(format!("{name}/init.sls"));
    match spellings.into_iter().filter(is_sls).collect::<Vec<_>>()[..] {
        [name] => name.into(),
        _ => mods,
    }
}

/// Runs an orchestration on a machine that has no master. Its `salt.state` and `salt.function` states act here.
#[function("mods saltenv test exclude pillar pillarenv")]
pub(super) fn orchestrate(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Dict> {
    if session.master().is_some() {
        return Err(error!("it works only with `--local`").hint("on a master, use `salt-run state.orchestrate`"));
    }
    let results = session.work(Intent::Run("state.orchestrate"), settings, |work| run_sls(work, &mods))?;
    let retcode = i32::from(session.calls.retcode.get() != 0);
    Ok(dict! { "data" => dict! { &session.config.id => results }, "outputter" => "highstate", "retcode" => retcode })
}

/// As `state.apply` with `test=True`.
#[function]
pub(super) fn test(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Option<Value>,
    settings: Settings,
) -> Result<Value> {
    apply(session, mods, settings.previewing())
}

/// Applies what the top files give this minion. `whitelist=a,b` keeps only those SLS files.
#[function("test queue state_events")]
pub(super) fn highstate(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Run("state.highstate"), settings, |work| run_top(work, None))
}

/// Applies what another top file gives this minion.
#[function]
pub(super) fn top(
    session: &Session,
    /// The top file's path in the state tree.
    topfn: String,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Run("state.top"), settings, |work| run_top(work, Some(&topfn)))
}

/// Applies some SLS files, without reading a top file.
#[function("mods test exclude queue sync_mods state_events")]
pub(super) fn sls(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Run("state.sls"), settings, |work| run_sls(work, &as_typed(session, work, mods)))
}

/// Applies one ID of some SLS files, and what it requires.
#[function(".. queue state_events")]
pub(super) fn sls_id(
    session: &Session,
    /// The state's ID.
    #[alias("id_")]
    id: String,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Run("state.sls_id"), settings, |work| {
        let high = work.render_sls(&mods);
        let ids = high.data.keys();
        let mut program = work.compile(high, Passes::WithoutExtend)?;
        if !program.narrow_to(&id) {
            let saltenv = work.saltenv().unwrap_or_default();
            let problem = error!("No matches for ID '{id}' found in SLS '{mods}' within saltenv '{saltenv}'");
            return Err(problem.suggest(&id, ids.iter().map(Value::to_str)).into());
        }
        work.coverage = Some(Coverage { is_top: false, is_whole: false });
        work.run(&program, false)
    })
}

/// Applies one state function, with its arguments given by name.
#[function]
pub(super) fn single(
    session: &Session,
    /// The state function, such as `file.managed`.
    fun: String,
    /// The state's `name` argument.
    name: Value,
    /// The state's other arguments.
    all: Named,
    mut settings: Settings,
) -> Result<Value> {
    let schema = fun.split_once('.').and_then(|(module, function)| session.schema(module, function));
    if let Some(schema) = schema {
        settings.share_with(schema, &all.0);
    }
    session.work(Intent::Run("state.single"), settings, |work| {
        let (module, function) =
            fun.split_once('.').ok_or(Stop::Answer("Invalid function passed".into(), COMPILE_FAILED))?;
        let low = dict! { "state" => module, "fun" => function, "__id__" => &name, "name" => &name };
        low.update(&std::mem::take(&mut work.settings.kwargs.0));
        low.insert("__env__", work.saltenv().unwrap_or_else(|| "base".to_owned()));
        run_low(work, low)
    })
}

/// Applies one state, given in the form of `state.show_lowstate`, and returns its result alone.
#[function("data queue")]
pub(super) fn low(
    session: &Session,
    /// The state's `state`, `fun` and `name`, and its other arguments.
    data: Dict,
    settings: Settings,
) -> Result<Value> {
    let low = dict! { "__id__" => data.get("name") };
    low.update(&data);
    let results = session.work(Intent::Run("state.low"), settings, |work| run_low(work, low))?;
    Ok(results.as_dict().and_then(|results| results.values().pop()).unwrap_or(results))
}

/// Applies states given in the form of `state.show_highstate`.
#[function]
pub(super) fn high(
    session: &Session,
    /// The states, by ID.
    data: Dict,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Run("state.high"), settings, |work| run_high(work, High { data, ..High::default() }))
}

/// Applies an SLS file that is on this machine but not in the tree.
#[function("tem queue")]
pub(super) fn template(
    session: &Session,
    /// The file's path. `.sls` is added if it is missing.
    tem: String,
    settings: Settings,
) -> Result<Value> {
    let path = if tem.ends_with(".sls") { tem } else { tem + ".sls" };
    session.work(Intent::Run("state.template"), settings, |work| run_loose(work, Input::Local(Path::new(&path)), &path))
}

/// Applies the text of an SLS file.
#[function("tem queue")]
pub(super) fn template_str(
    session: &Session,
    /// The text, which is rendered as an SLS file is.
    tem: String,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Run("state.template_str"), settings, |work| run_loose(work, Input::Text(&tem), ""))
}

fn run_high(work: &mut Work<'_>, high: High) -> Step<Value> {
    let program = work.compile(high, Passes::All)?;
    let results = work.run(&program, true);
    work.session.spent.set(Some(program));
    results
}

fn run_loose(work: &mut Work<'_>, input: Input<'_>, name: &str) -> Step<Value> {
    let saltenv = work.saltenv().unwrap_or_else(|| "base".to_owned());
    let high = work.session.state_tree().render_loose(input, &saltenv, name, &mut work.report);
    run_high(work, high)
}

fn run_sls(work: &mut Work<'_>, mods: &Value) -> Step<Value> {
    for pattern in work.session.disabled_states() {
        for sls in split_names(mods).iter().filter(|sls| glob::matches(&pattern, &sls.to_str())) {
            work.report.push(
                error!("The state file \"{sls}\" is currently disabled").hint(format!("run state.enable {pattern}")),
            );
        }
    }
    if work.report.has_errors() {
        work.checkpoint()?;
    }
    work.coverage = Some(Coverage { is_top: false, is_whole: true });
    let high = work.render_sls(mods);
    run_high(work, high)
}

fn run_top(work: &mut Work<'_>, path: Option<&str>) -> Step<Value> {
    if path.is_none() && work.session.disabled_states().iter().any(|name| name == "highstate") {
        let name = "Salt highstate run is disabled. To re-enable, run state.enable highstate";
        tracing::warn!("{name}");
        return Ok(dict! { "name" => name, "result" => "False", "comment" => "Disabled" }.into());
    }
    let whitelist =
        work.settings.kwargs.0.remove("whitelist").filter(Value::is_truthy).map(|names| split_names(&names));
    work.coverage = Some(Coverage { is_top: path.is_none(), is_whole: whitelist.is_none() });
    let mut wanted = work.top_matches(path);
    if wanted.is_empty() {
        work.checkpoint()?;
        let top = path.unwrap_or(&work.session.tree_config().state_top);
        let id = &work.session.config.id;
        return Err(no_states(&format!(
            "No Top file or master_tops data matches found: no {top} has a target for '{id}'."
        )));
    }
    for (_, wanted) in &mut wanted {
        wanted.retain(|wanted| whitelist.as_ref().is_none_or(|names| names.iter().any(|name| *name == *wanted.sls)));
    }
    if work.session.config.opts.flag("autoload_dynamic_modules") && !work.is_subset() {
        work.session.sync_for_states(&Vec::from_iter(wanted.iter().map(|(saltenv, _)| saltenv.clone())), None)?;
    }
    let high = work.render(&wanted);
    if high.data.is_empty() {
        work.checkpoint()?;
        return Err(no_states("No states found for this minion"));
    }
    run_high(work, high)
}

fn no_states(comment: &str) -> Stop {
    let result = dict! { "result" => false, "comment" => comment, "name" => "No States", "changes" => Dict::new(), "__run_num__" => 0 };
    Stop::Answer(dict! { "no_|-states_|-states_|-None" => result }.into(), STATE_FAILED)
}

fn run_low(work: &mut Work<'_>, low: Dict) -> Step<Value> {
    let chunk = Chunk::from_low(low, Span::default());
    let name = format!("{}.{}", chunk.module, chunk.function);
    match work.session.schema(&chunk.module, &chunk.function) {
        None => work.report.push(match work.session.why_missing(&chunk.module, &chunk.function) {
            Some(reason) => reason.context(format_args!("Specified state '{name}' was not found")),
            None => error!("Specified state '{name}' was not found").suggest(&name, work.session.state_names()),
        }),
        Some(schema) => drop(work.report.check(chunk.require_arguments(&schema.params()))),
    }
    let program = Program::new(vec![chunk], work.session, &CompileOptions::default(), &mut work.report);
    work.checkpoint()?;
    work.run(&program, false)
}
