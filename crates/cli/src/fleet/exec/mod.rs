//! `salt`: runs a function on minions, and prints the results as they come.

pub(super) mod report;

use std::time::Instant;

use natron_api::Args;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Result, bail, dict, error, packed};
use natron_ipc::{BATCH_PLAN, Batching, Client, JobSpec, JobState, PROGRESS, Rollout, TargetSpec, Update, batch_width};

use self::report::Report;
use super::{Invocation, flags, invoke, user};
use crate::call::arguments::typed;
use crate::optparse::Takes::{Nothing, Number, Text};
use crate::optparse::{Flag, flag, lacked};
use crate::program::{self, Program};
use crate::{Exit, Failure, daemon, output, status, stream};

/// Salt's statuses.
const NO_MASTER: u8 = 2;
const BAD_COMPOUND: u8 = 42;

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("-t, --timeout", "timeout", Text("SECONDS"), "How long a minion may be silent before it is asked about the job"),
    flag("-s, --static", "static", Nothing, "Print all results together, at the end"),
    flag("-v, --verbose", "verbose", Nothing, "Show the job id, and name the minions in the summary"),
    flag("--show-jid", "show_jid", Nothing, "Show the job id"),
    flag("--hide-timeout", "hide_timeout", Nothing, "Leave out the minions that did not return"),
    flag("--summary", "cli_summary", Nothing, "Count the results at the end"),
    flag("-p, --progress", "progress", Nothing, "Show each minion's current state, and only the counts of the results"),
    flag("--async", "async", Nothing, "Print the job id, and do not wait"),
    flag("--deliver-within", "deliver_within", Text("TIME"), "Keep the job this long, such as 10m, for minions that are offline"),
    flag("--preview-target", "preview_target", Nothing, "List the minions that the target means, and run nothing"),
    flag("--subset", "subset", Number("N"), "Run on N of the minions, chosen at random"),
    flag("-b, --batch, --batch-size", "batch", Text("N"), "Run on N minions at a time, or on N% of them"),
    flag("--batch-wait", "batch_wait", Text("TIME"), "Wait this long after each minion of a batch"),
    flag("--batch-safe-limit", "batch_safe_limit", Number("N"), "Run in batches if the target means N minions or more"),
    flag("--batch-safe-size", "batch_safe_size", Text("N"), "The size of those batches"),
    flag("--failhard", "failhard_batch", Nothing, "Start no more of a batch once a minion fails"),
    flag("--args-separator", "args_separator", Text("TEXT"), "What separates the arguments of several functions"),
    flag("--metadata", "metadata", Text("YAML"), "Store this with the job"),
    flag("--output-diff", "state_output_diff", Nothing, "Hide states that changed nothing"),
    flag("--return", "ret", Text("NAME,..."), "Have each minion give its result to these returners too"),
    flag("--return_config", "ret_config", Text("NAME"), "Take the returners' options from this section"),
    flag("--return_kwargs", "ret_kwargs", Text("YAML"), "Give the returners these options"),
    lacked("--module-executors, --executor-opts, --start-event, --config-dump"),
];

pub(crate) const PROGRAM: Program = Program {
    name: "salt",
    command: "exec",
    usage: "[options] '<target>' <function> [arguments]",
    about: "Runs a function on minions. An argument is read as YAML, and name=value names it.",
    flags: &[
        program::COMMON,
        flags::TARGET,
        flags::MORE_TARGETS,
        FLAGS,
        program::ARGUMENTS,
        flags::SIGN_IN,
        output::FLAGS,
        program::LOG_LEVEL,
    ],
    run: |name, line| invoke(&PROGRAM, name, line, execute),
};

fn execute(given: &Invocation<'_>) -> Exit {
    let flag = |name| given.options.flag(name);
    let (target, function, words) = match &given.words[..] {
        [] if flag("doc") => ("*", "sys.doc", &[][..]),
        [target, words @ ..] if flag("doc") || flag("preview_target") => (&**target, "sys.doc", words),
        [target, function, words @ ..] => (&**target, &**function, words),
        _ => {
            return Err(given.misuse(&error!("it takes a target and a function, as in `{} '*' test.ping`", given.name)));
        }
    };
    let mut job_spec = job_spec(given, given.target_spec(target)?, function, words)?;
    let connect = || Client::connect(&given.config).map_err(|problem| Failure::new(NO_MASTER, problem));
    let mut master = given.signed_in()?.map_or_else(connect, Ok)?;
    if flag("preview_target") {
        let found = master.select(&job_spec.target_spec)?;
        for warning in &found.warnings {
            tracing::warn!("{warning}");
        }
        given.printer.show(&found.minions.clone().into(), None, false)?;
        return if found.minions.is_empty() { Err(report::no_return()) } else { Ok(status::OK) };
    }
    let batching = batching(given, &mut master, &job_spec.target_spec)?;
    if flag("async") && batching.batch.is_some() {
        // It is Salt's word for a batch that goes on by itself.
        let plan = packed! { "driver" => "master" };
        job_spec.extra = Map::without(job_spec.extra.view(), &[]).with(BATCH_PLAN, plan).finish();
    }
    let mut rollout = master.roll_out(&job_spec, &batching)?;
    match (rollout.has_matched, flag("async")) {
        (false, _) => report::nobody(given),
        (true, true) => leave_running(given, &mut rollout, batching.batch.is_some()),
        (true, false) => Report::new(given, function, batching.batch.is_some()).follow(&mut rollout),
    }
}

fn batching(given: &Invocation<'_>, master: &mut Client, target_spec: &TargetSpec) -> Result<Batching, Failure> {
    let opts = &given.config.opts;
    let mut batch = given.text("batch");
    let limit = opts.get("batch_safe_limit").and_then(|limit| limit.as_int()).filter(|limit| *limit > 1);
    if let (None, Some(limit)) = (&batch, limit)
        && master.select(target_spec)?.minions.len() as i64 >= limit
    {
        given.printer.say("\nNOTICE: Too many minions targeted, switching to batch execution.")?;
        batch = Some(opts.get("batch_safe_size").map_or_else(|| "8".to_owned(), |size| size.to_string()));
    }
    batch.iter().try_for_each(|size| batch_width(size, 1).map(drop)).map_err(|problem| given.misuse(&problem))?;
    let subset = given.options.get("subset").and_then(|count| count.as_int()).map(|count| {
        usize::try_from(count)
            .ok()
            .filter(|count| *count > 0)
            .ok_or_else(|| given.misuse(&error!("--subset takes a number above 0")))
    });
    Ok(Batching {
        batch,
        batch_wait: given.duration("batch_wait")?.map(|wait| wait.as_secs_f64()),
        subset: subset.transpose()?,
        failhard: given.options.flag("failhard_batch") || opts.flag("failhard"),
    })
}

fn job_spec(
    given: &Invocation<'_>,
    target_spec: TargetSpec,
    function: &str,
    words: &[String],
) -> Result<JobSpec, Failure> {
    let extra = dict! {};
    if let Some(text) = given.text("metadata") {
        extra.insert("metadata", typed(&text));
    }
    if given.options.flag("progress") {
        extra.insert(PROGRESS, true);
    }
    for name in ["ret", "ret_config"] {
        given.text(name).into_iter().for_each(|text| extra.insert(name, text));
    }
    if let Some(options) = given.text("ret_kwargs").map(|text| typed(&text)) {
        options.as_dict().ok_or_else(|| given.misuse(&error!("--return_kwargs takes a dictionary")))?;
        extra.insert("ret_kwargs", options);
    }
    let mut job_spec = JobSpec {
        user: Some(user()),
        extra: Packed::from_value(&extra.into())?,
        timeout: Some(given.config.timeout),
        deliver_within: given.duration("deliver_within")?.filter(|time| !time.is_zero()),
        ..JobSpec::new(target_spec, function, &Args::default())?
    };
    let names: Vec<_> = function.split(',').collect();
    let arg = match names.len() {
        1 => JobSpec::arguments(&given.args(words)),
        count => {
            job_spec.fun = Packed::of(names);
            let groups = split(words, &given.text("args_separator").unwrap_or_else(|| ",".to_owned()), count);
            let groups = groups.map_err(|problem| Failure::new(BAD_COMPOUND, problem))?;
            Vec::from_iter(groups.iter().map(|words| JobSpec::arguments(&given.args(words)))).into()
        }
    };
    Ok(JobSpec { arg: Packed::from_value(&arg)?, ..job_spec })
}

/// Shares words among several functions. If enough separators stand alone, those inside words are only text.
fn split(words: &[String], separator: &str, functions: usize) -> Result<Vec<Vec<String>>> {
    let stand_alone = separator.is_empty() || words.iter().filter(|word| *word == separator).count() == functions - 1;
    let mut groups = vec![Vec::new()];
    for word in words {
        let is_whole = !word.contains(separator) || (stand_alone && word != separator);
        let parts = if is_whole { vec![&**word] } else { word.split(separator).collect() };
        for (at, part) in parts.into_iter().enumerate() {
            groups.extend((at > 0).then(Vec::new));
            groups
                .last_mut()
                .into_iter()
                .for_each(|group| group.extend((is_whole || !part.is_empty()).then(|| part.to_owned())));
        }
    }
    match groups.len().cmp(&functions) {
        std::cmp::Ordering::Less => bail!(
            "Cannot execute compound command without defining all arguments: put `{separator}` after each function's"
        ),
        std::cmp::Ordering::Greater => bail!("Cannot execute compound command with more arguments than commands."),
        std::cmp::Ordering::Equal => Ok(groups),
    }
}

/// With `--async`, only the minions that will never get the job are known to have failed.
fn leave_running(given: &Invocation<'_>, rollout: &mut Rollout<'_>, is_batch: bool) -> Exit {
    if !rollout.jid.is_empty() {
        let kind = if is_batch { "batch command" } else { "command" };
        given.printer.show_jid(&format!("Executed {kind} with job ID: {}", rollout.jid), &rollout.jid)?;
    }
    let now = Instant::now();
    let mut absent = Vec::new();
    while let Some(updates) = rollout.next(Some(now))? {
        absent.extend(match updates {
            Update::Moved(own) if own.state == JobState::Expired => {
                Some(format!("{}: {}", own.id, report::absence(&own)))
            }
            Update::LeftOut(id, why) => Some(report::omission(&id, &why)),
            _ => None,
        });
    }
    for line in &absent {
        stream::note(line);
    }
    let status = report::verdict(!absent.is_empty());
    if is_batch {
        daemon::go_on_alone(status)?;
        while rollout.next(None)?.is_some() {}
    }
    Ok(status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_shared_among_functions() {
        let shared =
            |line: &str, functions| split(&Vec::from_iter(line.split('|').map(str::to_owned)), ",", functions).ok();
        assert_eq!(shared("hello,", 2).unwrap(), [vec!["hello"], vec![]]);
        assert_eq!(shared("a,b|c,,", 4).unwrap(), [vec!["a"], vec!["b", "c"], vec![], vec![]]);
        assert_eq!(shared("echo a,b|,|", 2).unwrap(), [vec!["echo a,b"], vec![""]]);
        assert_eq!([shared("a", 2), shared("a,b,c", 2)], [None, None]);
    }
}
