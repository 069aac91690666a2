//! What each path does, and the checks that every request passes.

use std::sync::Arc;

use maud::html;
use natron_config::MasterConfig;
use natron_data::{Diagnostic, Kind, Result, digest, error};
use natron_ipc::Family;
use natron_rest::{Request, Response, Served, Terms};

use crate::memory::Memory;
use crate::pages::{self, confirm, drift, fleet, job, jobs, keys, minion, plans, result, rollouts, run};
use crate::sign_in::Entrance;
use crate::view::{self, Answer, Page, layout, parts};
use crate::visit::{Visit, not_found};
use crate::{assets, audit, feed};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(crate) fn answer(
    entrance: &Entrance,
    memory: &Arc<Memory>,
    config: &MasterConfig,
    request: &Request,
    terms: &Terms<'_>,
) -> Served {
    let response = match serve(entrance, memory, config, request, terms) {
        Ok(Served::Whole(response)) => response,
        Ok(feed) => return feed,
        Err(problem) if matches!(problem.kind(), Kind::Unauthenticated | Kind::TooManyAttempts) => {
            entrance.page(config, request, terms, problem.message())
        }
        Err(problem) => {
            let (status, title) = gravity(&problem);
            let body = html! { h1 { (title) } p { (parts::prose(problem.message())) } };
            view::respond(status, layout::outside(&terms.base, title, status == 503 && request.method == "GET", body))
        }
    };
    let response = response.with("Content-Security-Policy", POLICY).with("X-Content-Type-Options", "nosniff");
    Served::Whole(response.with("Referrer-Policy", "same-origin").with("Cross-Origin-Opener-Policy", "same-origin"))
}

/// Whether a browser says that one of the console's own pages sent a form.
fn is_from_here(request: &Request) -> bool {
    let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, host)| Some(host) == request.header("Host"));
    match request.header("Sec-Fetch-Site") {
        Some(site) => site == "same-origin",
        None => request.header("Origin").is_none_or(is_own),
    }
}

fn foreign() -> Diagnostic {
    error!("That form is from another site, or from an earlier session. Nothing was done.").with_kind(Kind::Forbidden)
}

fn serve(
    entrance: &Entrance,
    memory: &Arc<Memory>,
    config: &MasterConfig,
    request: &Request,
    terms: &Terms<'_>,
) -> Result<Served> {
    let (path, is_post) = (Vec::from_iter(terms.path.iter().map(String::as_str)), request.method == "POST");
    if is_post && !is_from_here(request) {
        return Err(foreign());
    } else if !is_post && request.method != "GET" {
        return Ok(Served::Whole(Response::new(405, "text/plain", Vec::new()).with("Allow", "GET, POST")));
    }
    memory.warm_up(config);
    let user = match path[..] {
        ["assets", name] => return assets::named(name).map(Served::Whole).ok_or_else(nothing_here),
        ["enter"] => return entrance.enter(config, request, terms).map(Served::Whole),
        _ => entrance.user(config, request),
    };
    if path == ["changes"] {
        return Ok(Served::Feed(match user.map(|user| user.token) {
            Ok(token) => Box::new(move |config, send| feed::run(config, token.as_deref(), send)),
            Err(problem) if problem.kind() == Kind::Unauthenticated => Box::new(|_, send| _ = send("signed-out")),
            Err(_) => Box::new(|_, _| {}),
        }));
    }
    let mut visit = Visit::new(config, memory, user?, request, (&terms.base, terms.path))?;
    if is_post && !digest::same(visit.form.get("key").as_bytes(), visit.user.form_key.as_bytes()) {
        return Err(foreign());
    } else if is_post && path == ["leave"] {
        return entrance.leave(config, &visit.user, terms).map(Served::Whole);
    }
    let answer = match visit.form.get("do") {
        "reveal" => reveal(&mut visit, &path),
        action if is_post => act(&visit, &path, action),
        _ => show(&visit, &path),
    };
    Ok(Served::Whole(match answer {
        Ok(Answer::Go(url)) => view::redirect(&url),
        Ok(Answer::Page(page)) => view::respond(200, layout::inside(&visit, page)),
        Err(problem) if problem.kind() == Kind::Unauthenticated => return Err(problem),
        Err(problem) => {
            let (status, title) = gravity(&problem);
            let body = html! {
                h1 { (title) }
                (parts::problem(&problem))
                p { a.button href=(visit.base) { "Go to the fleet" } }
            };
            let page =
                Page { is_live: status == 503 && !is_post, ..Page::new(title, html! { div.stack.narrow { (body) } }) };
            view::respond(status, layout::inside(&visit, page))
        }
    }))
}

fn gravity(problem: &Diagnostic) -> (u16, &'static str) {
    match problem.kind() {
        Kind::Forbidden => (403, "Not allowed"),
        Kind::Missing => (404, "Not found"),
        Kind::Unavailable => (503, "The master does not answer"),
        _ => (400, "That did not work"),
    }
}

fn nothing_here() -> Diagnostic {
    not_found("There is no page at this address.")
}

fn reveal(visit: &mut Visit<'_>, path: &[&str]) -> Result<Answer> {
    let what = match path {
        ["minions", id] => format!("of {id}"),
        ["jobs", jid] => format!("in the job {jid}"),
        ["jobs", jid, id] => format!("in the result of {id} for the job {jid}"),
        _ => return Err(nothing_here()),
    };
    visit.require(Family::Runner, "pillar.show_pillar", &[])?;
    visit.is_revealed = true;
    let answer = show(visit, path)?;
    audit::record(visit.config, &visit.user.name, &format!("Revealed the secrets {what}"), None)?;
    Ok(answer)
}

fn show(visit: &Visit<'_>, path: &[&str]) -> Result<Answer> {
    let page = match *path {
        [] => fleet::page(visit),
        ["minions", id] => minion::page(visit, id),
        ["jobs"] => jobs::page(visit),
        ["jobs", jid] => job::page(visit, jid),
        ["jobs", jid, id] => result::page(visit, jid, id),
        ["run"] => run::page(visit, None),
        ["confirm", id] => confirm::page(visit, id),
        ["calls", jid] => return pages::calls::page(visit, jid),
        ["plans"] => plans::list(visit),
        ["plans", id] => plans::page(visit, id),
        ["rollouts", id] => rollouts::page(visit, id),
        ["drift"] => drift::page(visit),
        ["keys"] => keys::page(visit),
        ["audit"] => pages::audit::page(visit),
        _ => Err(nothing_here()),
    };
    page.map(Answer::Page)
}

fn act(visit: &Visit<'_>, path: &[&str], action: &str) -> Result<Answer> {
    match (path, action) {
        (["run"], "review") => run::review(visit),
        (["run"], "update") => run::page(visit, None).map(Answer::Page),
        (["confirm", id], "go" | "preview") => confirm::carry_out(visit, id, action == "preview"),
        (["jobs", jid], "stop") => job::stop(visit, jid),
        (["jobs", jid], "retry" | "apply") => job::again(visit, jid, action == "apply"),
        (["plans"], "make") => plans::make(visit),
        (["plans", id], "start") => plans::start(visit, id),
        (["rollouts", id], _) => rollouts::order(visit, id, action),
        (["drift"], "check" | "fix") => drift::check(visit, action == "fix"),
        (["keys"], "accept" | "reject") => keys::propose(visit, action == "accept"),
        _ => Err(nothing_here()),
    }
}
