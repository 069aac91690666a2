//! Runs a request in a session, and turns what comes back into output and an exit status.

use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::{Diagnostic, Dict, Kind, Result, Value, dict, error, punctuation};
use natron_minion::{Call, status_of};
use natron_session::{Return, Session};

use super::{Request, arguments};
use crate::output::Printer;
use crate::progress::Meter;
use crate::{Exit, Failure, status, stream};

pub(super) fn run(config: MinionConfig, request: &Request<'_>, printer: &Printer) -> Exit {
    let opts = config.opts.clone();
    let link = if matches!(request, Request::Call { .. }) { Call::new(config)? } else { Call::local(config) };
    // The process ends with the job, so nothing is gained by freeing it piece by piece.
    let session = std::mem::ManuallyDrop::new(link.session()?);
    match *request {
        Request::Grains => {
            printer.print(session.run("grains.items", Args::default())?.value, None, false)?;
            Ok(status::OK)
        }
        Request::Doc(prefix) => {
            printer.show_manuals(docs(&session, prefix)?)?;
            Ok(status::OK)
        }
        Request::Call { function, words } => call(link, &session, function, words, &opts, printer),
    }
}

fn call(mut link: Call, session: &Session, function: &str, words: &[String], opts: &Dict, printer: &Printer) -> Exit {
    let as_text = opts
        .get("no_parse")
        .map(|names| names.to_string())
        .or_else(|| std::env::var("SALT_NO_PARSE").ok())
        .unwrap_or_default();
    let args = arguments::parse(words, &as_text.split(',').map(str::trim).collect::<Vec<_>>());
    let began = opts.flag("print_metadata").then(jiff::Timestamp::now);
    link.begin(function, words, opts.get_str("metadata").map(|text| arguments::typed(&text)))?;
    let meter = function.starts_with("state.").then(Meter::start).flatten();
    if let Some(meter) = &meter {
        session.on_progress(meter.listener());
    }
    session.on_output(Box::new(|line| {
        stream::write(std::io::stdout(), &format!("{line}\n"))
            .map_err(|cause| error!("cannot write the output: {cause}"))
    }));
    let outcome = session.run(function, args).map(|done| Return { retcode: status_of(&done), ..done });
    drop(meter);
    let send_to_returners = outcome.as_ref().ok().map(|done| link.spool(function, words, done));
    link.finish(outcome.as_ref().ok());

    let Return { value, retcode, outputter } = outcome.map_err(|problem| explain(session, function, &problem))?;
    match began {
        Some(began) => {
            let details = dict! { "jid" => began.strftime("%Y%m%d%H%M%S%6f").to_string(), "return" => value, "retcode" => retcode };
            if let Some(name) = &outputter {
                details.insert("out", *name);
            }
            details.update(&dict! { "id" => opts.get("id"), "fun" => function, "fun_args" => words.to_vec() });
            if let Some(text) = &opts.get_str("metadata") {
                details.insert("metadata", arguments::typed(text));
            }
            printer.print(details.into(), None, retcode != 0)?;
        }
        None => printer.print(value, outputter, retcode != 0)?,
    }
    if let Some(send) = send_to_returners {
        send(session);
    }
    // As in a shell, only the low byte of a status counts.
    Ok(if opts.flag("retcode_passthrough") { retcode as u8 } else { u8::from(retcode != 0) })
}

/// The documentation of the functions whose names start with a prefix.
fn docs(session: &Session, prefix: &str) -> Result<Dict> {
    let docs = session.run("sys.doc", Args::of([format!("{prefix}*")]))?.value;
    Ok(docs.as_dict().cloned().unwrap_or_default())
}

fn explain(session: &Session, function: &str, problem: &Diagnostic) -> Failure {
    let related = docs(session, function).unwrap_or_default();
    let message = match (problem.kind(), related.get(function)) {
        (Kind::UnknownFunction, None) => return unknown(function, problem, &related),
        (Kind::Arguments, Some(usage)) => format!("Passed invalid arguments: {problem}\n\nUsage:\n{usage}"),
        _ => format!("Error running '{function}': {problem}"),
    };
    Failure::new(status::FAILED, message)
}

/// Salt's status is 1 where the name starts that of other functions, and 255 otherwise.
fn unknown(function: &str, problem: &Diagnostic, related: &Dict) -> Failure {
    if related.is_empty() {
        return Failure::new(
            status::NO_FUNCTION,
            punctuation::hint(function).into_iter().fold(problem.clone(), Diagnostic::hint),
        );
    }
    let names: Vec<_> = related.keys().iter().map(Value::to_string).collect();
    error!("'{function}' is not available.").hint(format!("these start the same way: {}", names.join(", "))).into()
}
