//! A form for a job, made from its function's declaration.

use maud::{Markup, html};
use natron_api::{Args, Need, Param, Role, words};
use natron_data::{Diagnostic, Result, Value, bail};
use natron_ipc::JobSpec;

use super::confirm;
use crate::command_line::{self, Declaration, declaration, declarations, typed};
use crate::veil::Veil;
use crate::view::parts::{self, Icon, count};
use crate::view::{Answer, Page};
use crate::visit::{Fields, Visit, target_spec};

/// How many optional arguments are shown before the rest are folded away.
const UNFOLDED: usize = 2;

/// A link gives them in its query, and the form in its body.
fn given<'a>(visit: &'a Visit<'_>) -> &'a Fields {
    if visit.form.get("do").is_empty() { &visit.query } else { &visit.form }
}

/// What has a field of its own. A preview is asked for in the next step.
fn fields(declared: &Declaration) -> impl Iterator<Item = (usize, &Param)> {
    let is_preview = |param: &Param| declared.has_preview() && param.answers_to("test");
    let params = declared.params.iter().enumerate();
    params.filter(move |(_, param)| matches!(param.need, Need::Required | Need::Optional) && !is_preview(param))
}

/// It has the function in it, so that one function's value is never taken for another's.
fn field_name(declared: &Declaration, param: &Param) -> String {
    format!("{}:{}", declared.name, param.spec.name)
}

fn arguments(given: &Fields, declared: Option<&Declaration>) -> Result<Args> {
    let (mut args, mut rest) = (Args::default(), Vec::new());
    for line in given.get("more").lines().filter(|line| !line.trim().is_empty()) {
        match words::named(line) {
            Some((name, text)) => args.named.insert(name, typed(text)),
            None => rest.push(typed(line)),
        }
    }
    let Some(declared) = declared else { return Ok(Args { positional: rest, ..args }) };
    for (place, param) in fields(declared) {
        let text = given.exact(&field_name(declared, param)).replace("\r\n", "\n");
        let is_text = param.spec.verbatim || matches!(param.kind, "text" | "path");
        let value = if is_text { Value::from(&text) } else { typed(&text) };
        // A grant may name an argument by its place, so the first ones go as they usually do on a command line.
        let is_in_place =
            place == args.positional.len() && (place == 0 || param.need == Need::Required || !rest.is_empty());
        match text.is_empty() {
            true => {}
            false if args.named.contains(param.spec.name) => bail!("`{}` is given twice.", param.spec.name),
            false if is_in_place && words::named(&text).is_none() => args.positional.push(value),
            false => args.named.insert(param.spec.name, value),
        }
    }
    args.positional.extend(rest);
    Ok(args)
}

pub(crate) fn review(visit: &Visit<'_>) -> Result<Answer> {
    let draft = || {
        let [target, function] = ["target", "function"].map(|name| visit.form.get(name));
        if target.is_empty() || !function.contains('.') {
            bail!("Give a target, and a function such as `test.ping`.");
        }
        let declared = declaration(function);
        let args = arguments(&visit.form, declared)?;
        let is_missing = |(place, param): &(usize, &Param)| {
            param.need == Need::Required
                && *place >= args.positional.len()
                && !param.names().any(|own| args.named.contains(own))
        };
        if let Some((_, param)) = declared.and_then(|own| fields(own).find(is_missing)) {
            bail!("`{function}` needs `{}`.", param.spec.name);
        }
        let back = visit.url(&["run"], &[("target", target), ("function", function)]);
        confirm::job(visit, JobSpec::new(target_spec(target), function, &args)?, back)
    };
    match draft() {
        Ok(draft) => confirm::propose(visit, draft),
        Err(problem) => page(visit, Some(problem)).map(Answer::Page),
    }
}

fn field(given: &Fields, declared: &Declaration, param: &Param) -> Markup {
    let (name, default) = (field_name(declared, param), param.spec.default.map(|default| default()));
    let (value, default) = (given.exact(&name), default.filter(|own| !own.is_none()).map(|own| own.to_string()));
    let is_secret = param.spec.role == Role::Secret || param.spec.name.contains("password");
    html! {
        label.field id=(name) {
            span { code { (param.spec.name) } @if param.need == Need::Required { span.faint { " required" } } }
            @if param.kind == "boolean" {
                select name=(name) {
                    option value="" { "Default" @if let Some(default) = default { " (" (default) ")" } }
                    @for word in ["True", "False"] { option selected[value == word] { (word) } }
                }
            } @else {
                input.mono name=(name) value=(value) type=(if is_secret { "password" } else { "text" })
                    placeholder=[default]
                    autocomplete="off" autocapitalize="none" spellcheck="false";
            }
            small { (parts::prose(param.spec.doc)) }
        }
    }
}

fn form_of(given: &Fields, function: &str, declared: Option<&Declaration>) -> Markup {
    let more = html! {
        label.field #more {
            span { @if declared.is_some() { "Other arguments" } @else { "Arguments" } }
            textarea.mono name="more" rows="2" spellcheck="false" { (given.exact("more")) }
            small { "One on each line, as " code { "value" } " or " code { "name=value" } "." }
        }
    };
    let Some(declared) = declared else {
        return html! {
            @if function.contains('.') {
                p.faint { "No built-in function has this name. It may be one of the site's own." }
                (more)
            }
        };
    };
    let all = Vec::from_iter(fields(declared).map(|(_, param)| param));
    let required = all.iter().rposition(|param| param.need == Need::Required).map_or(0, |last| last + 1);
    let (first, rest) = all.split_at(all.len().min(required.max(UNFOLDED)));
    let has_list = declared.params.iter().any(|param| param.need == Need::Rest);
    let has_more = has_list || declared.params.iter().any(|param| param.need == Need::Extra);
    let is_used = rest.iter().any(|param| !given.exact(&field_name(declared, param)).is_empty());
    html! {
        p.faint { (parts::prose(declared.doc.split("\n\n").next().unwrap_or_default())) }
        @for param in first { (field(given, declared, param)) }
        @if has_list { (more) }
        @if !rest.is_empty() || (has_more && !has_list) {
            details id={ "all-" (function) } open[is_used || (!has_list && !given.get("more").is_empty())] {
                summary { "More arguments" }
                div.stack {
                    @for param in rest { (field(given, declared, param)) } @if has_more && !has_list { (more) }
                }
            }
        }
    }
}

pub(crate) fn page(visit: &Visit<'_>, problem: Option<Diagnostic>) -> Result<Page> {
    let given = given(visit);
    let (target, function) = (given.get("target"), given.get("function"));
    let (declared, spec) = (declaration(function), target_spec(target));
    let matched = (!target.is_empty()).then(|| visit.select(&spec));
    let line = arguments(given, declared).ok().filter(|_| !target.is_empty() && function.contains('.')).map(|args| {
        command_line::salt(&spec, function, &Veil::general(visit).arguments(function, &JobSpec::arguments(&args)))
    });
    let title = match &matched {
        Some(Ok(matched)) => count(matched.minions.len(), "matching minion"),
        _ => "Matching minions".to_owned(),
    };
    let body = html! {
        (parts::heading(None, "Run", html! { "Nothing runs until you have confirmed it" }, html! {}))
        form.split method="post" action=(visit.at(&["run"])) data-update {
            div.card {
                div.padded.stack {
                    (parts::key(visit))
                    label.field {
                        span { "Target" }
                        input.mono name="target" value=(target) placeholder="web*" required autofocus[target.is_empty()]
                            autocomplete="off" autocapitalize="none" spellcheck="false" data-in-address;
                        small {
                            "A glob, ids with commas between them, or a compound target such as " code { "G@os:Debian" }
                            "."
                        }
                    }
                    label.field {
                        span { "Function" }
                        input.mono name="function" value=(function) list="functions" placeholder="state.apply" required
                            autofocus[!target.is_empty() && function.is_empty()] autocomplete="off"
                            autocapitalize="none" spellcheck="false" data-in-address;
                    }
                    datalist #functions {
                        @for own in declarations().iter().filter(|own| visit.is_named(&own.name)) {
                            option value=(own.name) {}
                        }
                    }
                    div.stack #arguments { (form_of(given, function, declared)) }
                    @if let Some(problem) = problem { (parts::problem(&problem)) }
                }
                div.foot.actions {
                    button.button.primary name="do" value="review" { "Review…" }
                    noscript { button.button name="do" value="update" { "Show its arguments" } }
                }
            }
            div.stack {
                (parts::card(title, html! {}, html! {
                    @match &matched {
                        None => (parts::empty(Icon::Fleet, "No target yet", "The minions that it means appear here.")),
                        Some(Err(problem)) => div.padded { (parts::problem(problem)) },
                        Some(Ok(own)) if own.minions.is_empty() =>
                            (parts::empty(Icon::Fleet, "No minion matches", "Try a wider target.")),
                        Some(Ok(own)) => div.padded.stack {
                            (parts::chips(
                                visit,
                                &["minions"],
                                &own.minions,
                                40,
                                Some(visit.url(&[], &[("q", target)])),
                            ))
                            (parts::notes(&own.warnings))
                        },
                    }
                }))
                @if let Some(line) = line {
                    (parts::card("The same from a shell", html! {}, html! { div.padded { (parts::command(&line)) } }))
                }
            }
        }
    };
    Ok(Page::new("Run", body))
}
