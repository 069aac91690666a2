//! Pulling and pushing, with the logins that the `docker` program keeps.

use std::time::Instant;

use natron_data::digest::{base64, from_base64};
use natron_data::{Dict, LineMap, Result, Value, dict, json};
use natron_host::Command;

use super::split;
use crate::engine::{Engine, object, query, strings, table, text, to_json};
use crate::forms::seconds_since;

const HUB: &str = "https://index.docker.io/v1/";

/// The host in a key of `auths`, which may be an address.
fn host_of(server: &str) -> &str {
    let host = server.split_once("://").map_or(server, |(_, rest)| rest).split('/').next().unwrap_or(server);
    if host == "docker.io" { "index.docker.io" } else { host }
}

fn login(engine: Engine<'_>, repository: &str) -> Result<Dict> {
    let first = repository.split_once('/').map(|(first, _)| first);
    let server = first
        .filter(|first| (first.contains(['.', ':']) || *first == "localhost") && *first != "docker.io")
        .unwrap_or(HUB);
    let settings = engine.client_settings()?;
    let entry = |key| {
        table(&settings, key)
            .items()
            .into_iter()
            .find(|(own, _)| host_of(&own.to_str()) == host_of(server))
            .map(|it| it.1)
    };
    if let Some(helper) = entry("credHelpers").or(settings.get("credsStore")).filter(Value::is_truthy) {
        let answer =
            engine.ctx.host().probe(&Command::new(format!("docker-credential-{helper}")).arg("get").stdin(server))?;
        if let Ok(Value::Dict(found)) = json::load(&answer.stdout_text(), &LineMap::NONE) {
            return Ok(match &*text(&found, "Username") {
                "<token>" => dict! { "identitytoken" => found.get("Secret"), "serveraddress" => server },
                name => dict! { "username" => name, "password" => found.get("Secret"), "serveraddress" => server },
            });
        }
    }
    let Some(Value::Dict(stored)) = entry("auths") else { return Ok(Dict::new()) };
    let both = String::from_utf8_lossy(&from_base64(text(&stored, "auth").as_bytes())?).into_owned();
    let (name, password) = both.split_once(':').unwrap_or_default();
    Ok(
        dict! { "username" => name, "password" => password, "identitytoken" => text(&stored, "identitytoken"), "serveraddress" => server },
    )
}

/// The report of a pull or a push. `kinds` gives the key in `Layers` for each status that ends a layer's transfer.
fn transfer(
    engine: Engine<'_>,
    repository: &str,
    path: &str,
    kinds: &[(&str, &str)],
    keeps_events: bool,
) -> Result<Dict> {
    let (began, login) = (Instant::now(), to_json(&login(engine, repository)?.into())?);
    let header = base64(login.as_bytes()).replace('+', "-").replace('/', "_");
    let events = engine.events(path, &[("X-Registry-Auth", &header)], None)?;
    let (report, layers) = (dict! { "Time_Elapsed" => seconds_since(began), "retcode" => 0 }, Dict::new());
    for event in &events {
        let status = text(event, "status");
        if let Some((_, kind)) = kinds.iter().find(|(own, _)| *own == status) {
            layers.insert(*kind, [strings(&layers.get(*kind).into()), vec![text(event, "id")]].concat());
            report.insert("Layers", &layers);
        } else if let Some(summary) = status.strip_prefix("Status: ") {
            report.insert("Status", summary);
        }
    }
    if keeps_events {
        report.insert("API_Response", events.clone());
    }
    Ok(with_errors(report, errors(&events)))
}

pub(super) fn errors(events: &[Dict]) -> Vec<String> {
    events.iter().map(|event| text(event, "errorDetail.message")).filter(|message| !message.is_empty()).collect()
}

pub(super) fn with_errors(report: Dict, errors: Vec<String>) -> Dict {
    if !errors.is_empty() {
        report.update(&dict! { "Errors" => errors, "retcode" => 1 });
    }
    report
}

pub(super) fn pull(engine: Engine<'_>, name: &str, platform: Option<&str>, keeps_events: bool) -> Result<Dict> {
    let (repository, tag) = split(name);
    // With no tag, the engine would pull every one.
    let path = query(
        "/images/create",
        dict! { "fromImage" => repository, "tag" => tag.unwrap_or("latest"), "platform" => platform },
    )?;
    transfer(
        engine,
        repository,
        &path,
        &[("Already exists", "Already_Pulled"), ("Pull complete", "Pulled")],
        keeps_events,
    )
}

pub(super) fn push(engine: Engine<'_>, name: &str, keeps_events: bool) -> Result<Dict> {
    let (repository, tag) = split(name);
    let path = query(&(object("images", repository)? + "/push"), dict! { "tag" => tag })?;
    transfer(
        engine,
        repository,
        &path,
        &[("Layer already exists", "Already_Pushed"), ("Pushed", "Pushed")],
        keeps_events,
    )
}
