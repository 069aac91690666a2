//! Whatever changes machines is shown first, with how many, and is done only from here.

use maud::html;
use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Result, bail, dict, error, glob};
use natron_ipc::{Family, JobSpec, JobState};
use natron_master::pki::{KeyDirectory, Status};
use natron_master::select::Asker;
use natron_master::store::Change;

use crate::catalog::words;
use crate::drafts::{Deed, Draft};
use crate::grants::forbidden;
use crate::veil::Veil;
use crate::view::parts::{self, count};
use crate::view::{Answer, Page};
use crate::visit::{Visit, connect, list_of, not_found};
use crate::{audit, command_line, lock};

/// Each minion is sent the whole target, so a longer list of them is too costly.
pub(super) const LONGEST_LIST: usize = 500;

pub(super) fn propose(visit: &Visit<'_>, draft: Draft) -> Result<Answer> {
    if let Deed::Call { function, arguments, .. } = &draft.deed {
        visit.require(Family::Runner, function, &arguments.view().value()?.to_vec().unwrap_or_default())?;
    }
    Ok(Answer::Go(visit.at(&["confirm", &visit.memory.drafts.keep(&visit.user.form_key, draft)?])))
}

pub(super) fn call(function: &'static str, args: &Args, is_slow: bool) -> Result<Deed> {
    Ok(Deed::Call { function, arguments: Packed::from_value(&JobSpec::arguments(args))?, is_slow })
}

/// A job for the user's minions that its target and its `only`, which is sorted, mean now. One that matches only later
/// does not get it.
pub(super) fn job(visit: &Visit<'_>, spec: JobSpec, back: String) -> Result<Draft> {
    visit.require_client("local")?;
    let mut minions = visit.select(&spec.target_spec)?.minions;
    minions.retain(|id| spec.only.as_ref().is_none_or(|only| only.binary_search(id).is_ok()));
    if minions.is_empty() {
        bail!("No minion matches the target.");
    }
    for (function, arguments) in spec.calls()? {
        let scope = visit.scope(&function, &command_line::unpack(&arguments.into()));
        if let Some(id) = minions.iter().find(|id| !scope.has(id)) {
            return Err(forbidden(&format!("`{function}` on {id}, with these arguments")));
        }
    }
    let (function, arguments) = (words(spec.fun.view()), spec.arg.view().value()?);
    let is_narrowed = visit.matched(&spec.target_spec, Asker::Operator)?.minions != minions;
    let target = if is_narrowed { list_of(&minions) } else { spec.target_spec.clone() };
    let command = command_line::salt(&target, &function, &Veil::general(visit).arguments(&function, &arguments));
    let target_spec = if minions.len() > LONGEST_LIST { spec.target_spec.clone() } else { target };
    let job = JobSpec { user: Some(visit.user.name.clone()), only: Some(minions.clone()), target_spec, ..spec };

    let args = command_line::unpack(&arguments);
    let has_preview = command_line::declaration(&function).is_some_and(|own| own.has_preview());
    let (note, preview) = match has_preview {
        true if args.named.flag("test") => ("This is a preview, so it changes nothing.", None),
        true => {
            let arg = Packed::from_value(&JobSpec::arguments(&args.with("test", true)))?;
            let note =
                "A preview shows what would change on each minion, and changes nothing. You can run it from there.";
            (note, Some(Box::new(JobSpec { arg, ..job.clone() })))
        }
        false => ("This function has no preview. It runs at once.", None),
    };
    let deed = Deed::Job { job: Box::new(job), preview };
    Ok(Draft {
        title: format!("Run {function:.100}"),
        note: note.to_owned(),
        verb: "Run",
        minions,
        command,
        deed,
        back,
    })
}

fn expired() -> Diagnostic {
    not_found("This question has lapsed, and nothing was done.").hint("Ask for the action again.")
}

fn summary(draft: &Draft) -> String {
    match draft.deed {
        Deed::Key { .. } => draft.title.clone(),
        _ => format!("{} on {}", draft.title, count(draft.minions.len(), "minion")),
    }
}

pub(crate) fn page(visit: &Visit<'_>, id: &str) -> Result<Page> {
    let pending = visit.memory.drafts.find(&visit.user.form_key, id).ok_or_else(expired)?;
    let (draft, outcome) = (&pending.draft, lock(&pending.outcome).clone());
    let has_preview = matches!(draft.deed, Deed::Job { preview: Some(_), .. });
    let (here, minions) = (visit.here(&[]), count(draft.minions.len(), "minion"));
    let class = if matches!(draft.verb, "Stop" | "Abort" | "Reject") { "danger" } else { "primary" };
    let body = html! {
        div.stack.narrow {
            h1 { (summary(draft)) "?" }
            div.card {
                div.padded.stack {
                    p { (parts::prose(&draft.note)) }
                    @if let Deed::Key { fingerprint, .. } = &draft.deed {
                        div { h2.label { "Fingerprint" } code.fingerprint { (fingerprint) } }
                    } @else {
                        div { h2.label { (minions) } (parts::chips(visit, &["minions"], &draft.minions, 60, None)) }
                    }
                    div { h2.label { "The same from a shell" } (parts::command(&draft.command)) }
                }
                div.foot.actions {
                    @if let Some(url) = outcome {
                        span { "This has been done." }
                        a.button.primary href=(url) { "See what came of it" }
                    } @else {
                        a.button href=(draft.back) data-back { "Cancel" }
                        @if has_preview {
                            (parts::action(visit, &here, &[("do", "go")], "", "Run with no preview"))
                            (parts::action(
                                visit,
                                &here,
                                &[("do", "preview")],
                                "primary",
                                format!("Preview on {minions}"),
                            ))
                        } @else if let Deed::Key { .. } = draft.deed {
                            (parts::action(visit, &here, &[("do", "go")], class, format!("{} the key", draft.verb)))
                        } @else {
                            (parts::action(
                                visit,
                                &here,
                                &[("do", "go")],
                                class,
                                format!("{} on {minions}", draft.verb),
                            ))
                        }
                    }
                }
            }
        }
    };
    Ok(Page::new(&draft.title, body))
}

pub(crate) fn carry_out(visit: &Visit<'_>, id: &str, as_preview: bool) -> Result<Answer> {
    let pending = visit.memory.drafts.find(&visit.user.form_key, id).ok_or_else(expired)?;
    let (draft, mut outcome) = (&pending.draft, lock(&pending.outcome));
    if let Some(url) = &*outcome {
        return Ok(Answer::Go(url.clone()));
    }
    let (url, jid) = match &draft.deed {
        Deed::Job { preview: Some(job), .. } if as_preview => {
            return Ok(Answer::Go(visit.at(&["jobs", &publish(visit, job)?])));
        }
        _ if as_preview => bail!("This has no preview."),
        Deed::Job { job, .. } => publish(visit, job).map(|jid| (visit.at(&["jobs", &jid]), Some(jid)))?,
        Deed::Stop { jid } => (draft.back.clone(), stop(visit, jid, &draft.minions)?),
        Deed::Call { function, arguments, is_slow } => {
            let report = run(visit, Family::Runner, function, arguments, !is_slow)?;
            let jid = report.view().text("jid").unwrap_or_default();
            let url = match report.view().field("return").text("id") {
                _ if *is_slow => visit.at(&["calls", jid]),
                Some(rollout) => visit.at(&["rollouts", rollout]),
                None => draft.back.clone(),
            };
            (url, Some(jid.to_owned()))
        }
        Deed::Key { id, fingerprint, from, to } => {
            shift(visit, id, fingerprint, *from, *to).map(|()| (draft.back.clone(), None))?
        }
    };
    *outcome = Some(url.clone());
    let fingerprint =
        if let Deed::Key { fingerprint, .. } = &draft.deed { format!("\n{fingerprint}") } else { String::new() };
    // It has been done, so the user must see that whatever happens here.
    audit::record(visit.config, &visit.user.name, &(summary(draft) + &fingerprint), jid.as_deref())
        .unwrap_or_else(|problem| tracing::error!("an action in the console is not on record: {problem}"));
    Ok(Answer::Go(url))
}

pub(super) fn publish(visit: &Visit<'_>, job: &JobSpec) -> Result<String> {
    visit.require_client("local")?;
    Some(visit.master()?.publish(job)?.jid)
        .filter(|jid| !jid.is_empty())
        .ok_or_else(|| error!("No minion matches the target."))
}

/// Has the master call a function for the user, and gives its report.
pub(super) fn run(visit: &Visit<'_>, family: Family, function: &str, arguments: &Packed, wait: bool) -> Result<Packed> {
    visit.require_client(family.name())?;
    let report = visit.master()?.call(family, function, &arguments.view().value()?, wait)?;
    match report.view().text("error") {
        Some(reason) => bail!("{reason}"),
        None => Ok(report),
    }
}

/// Gives the id of the job that kills it, if it was running anywhere.
fn stop(visit: &Visit<'_>, jid: &str, minions: &[String]) -> Result<Option<String>> {
    let args = Args::of([jid]);
    let scope = visit.scope("saltutil.kill_job", &args);
    if let Some(id) = minions.iter().find(|id| !scope.has(id)) {
        return Err(forbidden(&format!("`saltutil.kill_job` on {id}")));
    }
    // It moves only the minions for which the job is still held.
    let reason = Some(format!("{} stopped it", visit.user.name));
    let withdrawal = Change::Mark { jid: jid.to_owned(), ids: minions.to_vec(), state: JobState::Expired, reason };
    connect(visit.config)?.commit([withdrawal.pack()])?;
    let open = visit.store.states(jid)?.into_iter().filter(|own| own.state.is_open());
    let running = Vec::from_iter(open.map(|own| own.id).filter(|id| minions.binary_search(id).is_ok()));
    let kill =
        JobSpec { user: Some(visit.user.name.clone()), ..JobSpec::new(list_of(&running), "saltutil.kill_job", &args)? };
    (!running.is_empty()).then(|| publish(visit, &kill)).transpose()
}

pub(super) fn fingerprint(visit: &Visit<'_>, status: Status, id: &str) -> Result<Option<String>> {
    let pem = KeyDirectory::new(&visit.config.pki_dir).read(status, id)?;
    Ok(pem.map(|pem| natron_wire::fingerprint(&pem, visit.config.hash_type)))
}

fn shift(visit: &Visit<'_>, id: &str, shown: &str, from: Status, to: Status) -> Result<()> {
    if fingerprint(visit, from, id)?.as_deref() != Some(shown) {
        bail!("That key has changed or moved since it was shown. Nothing was done.");
    }
    // An id is a pattern to these functions, unless it is listed under its directory.
    let is_plain = !glob::is_pattern(id) && !id.contains([',', '=']);
    let args = if is_plain { Args::of([id]) } else { Args::of([dict! { from.directory() => vec![id] }]) };
    let (function, wider) = match to {
        Status::Accepted => ("key.accept", "include_rejected"),
        _ => ("key.reject", "include_accepted"),
    };
    let args = if from == Status::Pending { args } else { args.with(wider, true) };
    run(visit, Family::Wheel, function, &Packed::from_value(&JobSpec::arguments(&args))?, true).map(drop)
}
