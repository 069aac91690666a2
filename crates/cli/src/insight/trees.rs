//! The commands that look at trees.

use std::sync::{Mutex, PoisonError};

use natron_config::MinionConfig;
use natron_data::{Result, Value, error};
use natron_git::Revision;
use natron_insight::explain::{self, Notation};
use natron_insight::impact::Proposal;
use natron_insight::{Answer, Minion, Progress};

use super::reach::ROSTER;
use super::setting::{self, Setting};
use super::{Command, Request};
use crate::Failure;
use crate::optparse::Takes::{Many, Nothing, Text};
use crate::optparse::{Flag, flag};
use crate::progress::Line;

pub(super) const GRAINS: &[Flag] =
    &[flag("--grains", "grains", Text("FILE"), "Take the minions from a file that has their grains under their ids")];
const UNMASK: &[Flag] = &[flag("--unmask", "unmask", Nothing, "Show secrets too")];

pub(super) const CHECK: Command = Command {
    name: "check",
    about: "Find the mistakes in the state tree and pillar, without running anything",
    usage: "\n\nRenders and compiles every SLS, top file and pillar file, and exits with 1 if it finds a mistake.\n\
            A comment `# natron: ignore` on a line, or above it, silences that line.",
    flags: &[
        GRAINS,
        ROSTER,
        &[flag("-v, --verbose", "verbose", Nothing, "List the files that cannot be judged alone")],
    ],
    formats: &["text", "json", "sarif"],
    run: check,
};

pub(super) const EXPLAIN: Command = Command {
    name: "explain",
    about: "Show where a pillar value, a state or a match came from",
    usage: " <subject>\n\nSubjects:\n  \
            pillar KEY         Each line that set a value, and which won\n  \
            state ID [SLS...]  Where a state and its arguments were written, and what it waits for\n  \
            top                Each rule of the top files, whether it matched, and why\n  \
            target EXPRESSION  How a target is read, and whom it selects\n  \
            graph [SLS...]     The requisites, as Mermaid or DOT",
    flags: &[
        GRAINS,
        ROSTER,
        UNMASK,
        &[flag("--match", "match", Text("KIND"), "Read a target with this matcher, not as compound")],
    ],
    formats: &["text", "json", "mermaid", "dot"],
    run: explain,
};

#[rustfmt::skip]
pub(super) const IMPACT: Command = Command {
    name: "impact",
    about: "Show what a change to the trees would do to each minion",
    usage: " [target]\n\nCompares the configured trees with those that --file-root and --pillar-root propose, or with\n\
            --from, two revisions of the same trees. It exits with 1 if a minion would break.",
    flags: &[GRAINS, ROSTER, UNMASK, &[
        flag("--from", "from", Text("REVISION"), "Take the present trees from this git revision"),
        flag("--to", "to", Text("REVISION"), "Take the proposed trees from this one, not from the files as they are"),
        flag("--present-file-root", "present_file_root", Many("DIR"), "Use this as the present state tree"),
        flag("--present-pillar-root", "present_pillar_root", Many("DIR"), "Use this as the present pillar tree"),
    ]],
    formats: &["text", "json"],
    run: impact,
};

/// Runs `work`, and shows on a terminal how far it has come.
pub(super) fn with_progress<T>(work: impl FnOnce(Progress<'_>) -> T) -> T {
    let line = Mutex::new(Line::new());
    work(&|done, total, id| {
        let text = || format!("[{}/{total}] {}", done + 1, id.replace(char::is_control, " "));
        line.lock().unwrap_or_else(PoisonError::into_inner).update(text);
    })
}

fn check(request: &Request) -> Result<Answer, Failure> {
    if let Some(word) = request.words.first() {
        return Err(
            request.misuse(error!("it takes only options").hint(format!("for a tree, write `--file-root {word}`")))
        );
    }
    let (setting, minions) = Setting::read(&request.options, None)?;
    let checked = with_progress(|progress| natron_insight::check::check(&|| setting.configure(), &minions, progress))?;
    let mut answer = setting.qualify(checked.answer(request.options.flag("verbose")));
    if request.format == "sarif" {
        answer.data = checked.sarif(&std::env::current_dir().unwrap_or_else(|_| "/".into()));
    }
    Ok(answer)
}

fn explain(request: &Request) -> Result<Answer, Failure> {
    const SUBJECTS: [&str; 5] = ["pillar", "state", "top", "target", "graph"];
    let (options, subject) = (&request.options, request.words.first().map_or("", String::as_str));
    let rest = request.words.get(1..).unwrap_or_default();
    let problem = match (subject, rest) {
        _ if !SUBJECTS.contains(&subject) => Some(
            error!("it needs a subject").hint(format!("use one of {}", SUBJECTS.join(", "))).suggest(subject, SUBJECTS),
        ),
        _ if subject != "graph" && matches!(request.format, "mermaid" | "dot") => {
            Some(error!("only a graph can be drawn"))
        }
        _ if subject != "target" && options.contains("match") => Some(error!("only `target` takes --match")),
        ("pillar", [] | [_, _, ..]) => Some(error!("`pillar` takes one key, such as `db:port`")),
        ("state", []) => Some(error!("`state` takes an ID")),
        ("top", [_, ..]) => Some(error!("`top` takes nothing more")),
        ("target", []) => Some(error!("`target` takes an expression")),
        _ => None,
    };
    problem.map_or(Ok(()), |problem| Err(request.misuse(problem)))?;
    let (setting, minions) = Setting::read(options, None)?;
    let (configure, unmask) = (&|| setting.configure(), options.flag("unmask"));
    let names = |words: &[String]| words.iter().flat_map(|word| word.split(',')).map(str::to_owned).collect::<Vec<_>>();
    let notation = if request.format == "dot" { Notation::Dot } else { Notation::Mermaid };
    let answer = match (subject, rest) {
        ("target", _) => {
            let kind = options.get_str("match").unwrap_or_else(|| "compound".into());
            explain::target(configure, &minions, &kind, &rest.join(" "))
        }
        ("pillar", [key]) => explain::pillar(configure, only(&minions)?, key, unmask),
        ("state", [id, sls @ ..]) => explain::state(configure, only(&minions)?, id, &names(sls), unmask),
        ("top", _) => explain::top(configure, only(&minions)?),
        _ => explain::graph(configure, only(&minions)?, &names(rest), notation, unmask),
    };
    Ok(setting.qualify(answer?))
}

fn only(minions: &[Minion]) -> Result<&Minion> {
    match minions {
        [only] => Ok(only),
        _ => Err(error!("there are {} minions, and the answer depends on which", minions.len())
            .hint("name one with --id, or pass --local for this machine")),
    }
}

fn impact(request: &Request) -> Result<Answer, Failure> {
    let (options, target) = (&request.options, request.word("target")?);
    let has = |names: &[&str]| names.iter().any(|name| options.contains(*name));
    let problem = match (has(&["from"]), has(&["present_file_root", "present_pillar_root"])) {
        (true, true) => Some(error!("--from and the --present options both say what the present trees are")),
        (false, _) if has(&["to"]) => Some(error!("--to needs --from")),
        (false, false) if !has(&["file_root", "pillar_root"]) => {
            Some(error!("there is nothing to compare").hint("pass --file-root, --pillar-root or --from"))
        }
        _ => None,
    };
    problem.map_or(Ok(()), |problem| Err(request.misuse(problem)))?;
    let (proposed, minions) = Setting::read(options, target)?;
    let mut present = proposed.clone();
    if !has(&["from"]) {
        present.file_root = setting::directories(options, "present_file_root")?;
        present.pillar_root = setting::directories(options, "present_pillar_root")?;
    }
    let export = |option| options.get_str(option).map(|name| revision(&proposed, &name)).transpose();
    let (from, to) = (export("from")?, export("to")?);
    let proposal = Proposal {
        present: &|| present.configure().map(|config| as_of(config, from.as_ref())),
        proposed: &|| proposed.configure().map(|config| as_of(config, to.as_ref())),
        minions: &minions,
        target,
        unmask: options.flag("unmask"),
    };
    let answer = with_progress(|progress| natron_insight::impact::impact(&proposal, progress))?;
    let relabel = |text: &str| from.iter().chain(&to).fold(text.to_owned(), |text, revision| revision.relabel(&text));
    Ok(proposed.qualify(Answer { text: relabel(&answer.text), data: map_text(&answer.data, &relabel), ..answer }))
}

/// The repository is the one that holds the first root named, or else the first that is configured.
fn revision(setting: &Setting, name: &str) -> Result<Revision> {
    let configured = setting.configure()?.file_roots.into_iter().flat_map(|(_, directories)| directories);
    let mut directories = setting.file_root.iter().chain(&setting.pillar_root).cloned().chain(configured);
    Revision::export(
        &directories.next().ok_or_else(|| error!("there are no `file_roots`"))?,
        name,
        &std::env::temp_dir(),
    )
}

fn as_of(mut config: MinionConfig, revision: Option<&Revision>) -> MinionConfig {
    let Some(revision) = revision else { return config };
    revision.relocate(&mut config.file_roots);
    revision.relocate(&mut config.pillar_roots);
    setting::with_roots_in_opts(config)
}

fn map_text(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) => change(text).into(),
        Value::List(list) => list.map_values(|item| map_text(item, change)).into(),
        Value::Dict(dict) => dict.map_values(|item| map_text(item, change)).into(),
        other => other.clone(),
    }
}
