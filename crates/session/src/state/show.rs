//! The functions that compile states and show them.

use natron_api::{Job, function};
use natron_data::{Dict, Result, Value, dict};
use natron_engine::{Chunk, Passes};
use natron_tree::High;

use super::work::{Intent, Settings, Step, Work, split_names};
use crate::Session;

/// Returns the SLS names that the top files give this minion, by environment.
#[function("queue")]
#[pure]
pub(super) fn show_top(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let matches = work.top_matches(None);
        work.checkpoint()?;
        let names =
            matches.into_iter().map(|(env, wanted)| (env, wanted.into_iter().map(|one| one.sls).collect::<Vec<_>>()));
        Ok(names.collect::<Dict>().into())
    })
}

/// Returns the declarations of a highstate, before `extend` and the requisites are worked out.
#[function("queue")]
pub(super) fn show_highstate(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = work.render_top();
        work.checkpoint().map(|()| high.data.into())
    })
}

/// Returns the declarations of some SLS files and their includes.
#[function]
#[pure]
pub(super) fn show_sls(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Show, settings, |work| checked_sls(work, &mods).map(|high| high.data.into()))
}

/// Returns whether some SLS files are there and render.
#[function]
#[pure]
pub(super) fn sls_exists(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<bool> {
    Ok(show_sls(session, mods, settings)?.as_dict().is_some())
}

/// Returns whether some SLS files declare all of some IDs.
#[function]
#[pure]
pub(super) fn id_exists(
    session: &Session,
    /// State IDs, as a list or with commas between them.
    ids: Value,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = checked_sls(work, &mods)?;
        Ok(split_names(&ids).iter().all(|id| high.data.contains(id)).into())
    })
}

fn checked_sls(work: &mut Work<'_>, mods: &Value) -> Step<High> {
    let high = work.render_sls(mods);
    natron_engine::check_shape(&high.data, &mut work.report);
    work.checkpoint().map(|()| high)
}

/// Returns the calls that a highstate would make, in order.
#[function("queue")]
pub(super) fn show_lowstate(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = work.render_top();
        Ok(work.compile(high, Passes::All)?.lowstate().into())
    })
}

/// Returns the calls of some SLS files, in order. As in Salt, `extend`, `exclude`, `use` and the `_in` requisites
/// are not applied.
#[function]
#[pure]
pub(super) fn show_low_sls(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = work.render_sls(&mods);
        Ok(work.compile(high, Passes::AsWritten)?.lowstate().into())
    })
}

/// Returns the SLS files whose states a highstate would run.
#[function("queue")]
pub(super) fn show_states(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = work.render_top();
        let program = work.compile(high, Passes::All)?;
        Ok(program.chunks().filter_map(Chunk::sls).map(|sls| (sls, ())).collect::<Dict>().keys().into())
    })
}

/// Returns which SLS files of each environment the top files name for this minion, and which they do not.
#[function("queue")]
pub(super) fn show_state_usage(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let matches = work.top_matches(None);
        work.checkpoint()?;
        let usage = Dict::new();
        for saltenv in session.state_tree().state_environments() {
            let wanted = || matches.iter().filter(|(env, _)| *env == saltenv).flat_map(|(_, wanted)| wanted);
            let names = session.files().list(&saltenv, "")?.sls_names();
            let (used, unused): (Vec<_>, Vec<_>) = names.iter().partition(|name| wanted().any(|one| one.sls == **name));
            let count_used = used.len();
            let count_unused = unused.len();
            usage.insert(
                &saltenv,
                dict! {
                    "used" => used, "unused" => unused, "count_all" => names.len(), "count_used" => count_used,
                    "count_unused" => count_unused,
                },
            );
        }
        Ok(usage.into())
    })
}

/// Returns the requisite graph of some SLS files, for Graphviz.
#[function]
pub(super) fn graph(
    session: &Session,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = work.render_sls(&mods);
        Ok(work.compile(high, Passes::All)?.to_dot().into())
    })
}

/// Returns the requisite graph of a highstate, for Graphviz.
#[function("queue")]
pub(super) fn graph_highstate(session: &Session, settings: Settings) -> Result<Value> {
    session.work(Intent::Show, settings, |work| {
        let high = work.render_top();
        Ok(work.compile(high, Passes::All)?.to_dot().into())
    })
}
