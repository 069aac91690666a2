//! `salt-run`: calls a runner.

use std::rc::Rc;

use natron_data::{Dict, Value, dict, error};
use natron_ipc::{Client, JobSpec};
use natron_runner::{Family, Runner};

use super::{Invocation, flags, invoke, user};
use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{Flag, flag, lacked};
use crate::program::{self, Program};
use crate::{Exit, Failure, daemon, output, status, stream};

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("-t, --timeout", "timeout", Text("SECONDS"), "How long a minion may be silent before it is asked about a job"),
    flag("--async", "async", Nothing, "Go on in the background, and keep the result as a job"),
    flag("--jid", "jid", Text("JID"), "Use this job id"),
    flag("--quiet", "quiet", Nothing, "Do not print the result"),
    flag("--skip-grains", "skip_grains", Nothing, "Do not gather the master's own grains"),
    lacked("--enable-profiling, --profiling-path"),
];

pub(crate) const PROGRAM: Program = Program {
    name: "salt-run",
    command: "run",
    usage: "[options] <function> [arguments]",
    about: "Runs a function on the master: to look up jobs, see which minions are up, or follow events.",
    flags: &[program::COMMON, FLAGS, program::ARGUMENTS, flags::SIGN_IN, output::FLAGS, program::LOG_LEVEL],
    run: |name, line| invoke(&PROGRAM, name, line, call),
};

fn call(given: &Invocation<'_>) -> Exit {
    let (name, words) = match given.words.split_first() {
        Some((name, words)) if !given.options.flag("doc") => (name, words),
        named => return document(given, named.map_or("", |(start, _)| start)),
    };
    if let Some(master) = given.signed_in()? {
        return through_master(given, master, name, words);
    }
    match daemon::become_master(&given.config) {
        Err(_) if given.config.opts.flag("publisher_acl") => {
            return through_master(given, Client::connect(&given.config)?, name, words);
        }
        outcome => outcome?,
    }
    let mut runner = Runner::new(given.config.clone(), &user());
    runner.jid = given.text("jid").unwrap_or(runner.jid);
    if natron_ipc::clock::time_of(&runner.jid).is_none() {
        return Err(given.misuse(&error!("--jid takes a job id, which is a time in twenty digits")));
    }
    runner.sink = Some(Rc::new(|line| {
        stream::write(std::io::stdout(), &format!("{line}\n"))
            .map_err(|cause| error!("cannot write the output: {cause}"))
    }));
    runner.is_kept = given.options.flag("async");
    if runner.is_kept {
        drop(runner.master()?);
        tracing::warn!(
            "Running in asynchronous mode. Results of this execution may be collected with `salt-run jobs.lookup_jid {}`",
            runner.jid
        );
        if given.printer.is_json() {
            given.printer.show(&dict! { "jid" => &runner.jid }.into(), None, false)?;
        }
        daemon::go_on_alone(status::OK)?;
    } else if given.config.opts.flag("show_jid") {
        given.printer.say(&format!("jid: {}", runner.jid))?;
    }
    let value = runner.run(Family::Runner, name, given.args(words));
    let value =
        value.map_err(|problem| Failure::new(status::FAILED, runner.explain(Family::Runner, name, &problem)))?;
    print(given, &value)?;
    // As in a shell, only the low byte of a status counts.
    Ok(runner.retcode.get() as u8)
}

/// For one who has only grants, the master runs it.
fn through_master(given: &Invocation<'_>, mut master: Client, name: &str, words: &[String]) -> Exit {
    let waits = !given.options.flag("async");
    let report = master.call(Family::Runner, name, &JobSpec::arguments(&given.args(words)), waits)?.view().dict();
    let [jid, value] = ["jid", "return"].map(|key| report.get(key).unwrap_or_default());
    if !waits {
        given.printer.show_jid(&format!("jid: {jid}"), &jid.to_str())?;
        return Ok(status::OK);
    } else if report.contains("error") {
        return Err(Failure::new(status::FAILED, value));
    }
    print(given, &value)?;
    Ok(report.get("retcode").and_then(|status| status.as_int()).unwrap_or_default() as u8)
}

fn print(given: &Invocation<'_>, value: &Value) -> Result<(), Failure> {
    // As in Salt, scripts get an orchestration's `retcode` beside its `data`.
    let is_for_scripts = given.config.opts.get_str("output").is_some_and(|name| &*name != "highstate");
    let is_wrapped = |wrapper: &&Dict| {
        wrapper.contains("outputter")
            && wrapper.contains("data")
            && wrapper.len() <= 2 + usize::from(wrapper.contains("retcode") && !is_for_scripts)
    };
    let (shown, outputter) = value
        .as_dict()
        .filter(is_wrapped)
        .map_or((value.clone(), None), |wrapper| (Value::from(wrapper.get("data")), wrapper.get_str("outputter")));
    if !given.options.flag("quiet") {
        given.printer.show(&shown, outputter.as_deref(), false)?;
    }
    Ok(())
}

fn document(given: &Invocation<'_>, start: &str) -> Exit {
    let manuals = Runner::new(given.config.clone(), &user()).manuals(start)?;
    if manuals.is_empty() {
        return Err(error!("no runner's name starts with `{start}`").into());
    }
    given.printer.show_manuals(manuals.into_iter().collect())?;
    Ok(status::OK)
}
