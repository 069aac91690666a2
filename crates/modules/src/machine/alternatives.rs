//! The alternatives system of Debian and Red Hat, which chooses among programs that do one job.

use std::path::Path;
use std::rc::Rc;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, dict, error};
use natron_host::{Command, Host, Output};

use super::{check_word, is_debian};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "alternatives",
    doc: "Offer and choose alternatives for a generic command.",
    functions: &[AUTO, CHECK_EXISTS, CHECK_INSTALLED, DISPLAY, INSTALL, REMOVE, SET, SHOW_CURRENT, SHOW_LINK],
    states: &[state::<Auto>("auto"), state::<Install>("install"), state::<Remove>("remove"), state::<Set>("set")],
};

/// One generic name, as the tool's own record of it says.
#[derive(Default)]
struct Group {
    manual: bool,
    link: String,
    has_followers: bool,
    /// Each path and its priority.
    choices: Vec<(String, i64)>,
}

fn record(host: &Host, name: &str) -> Result<String> {
    check_word("an alternative's name", &name.replace('/', " "))?;
    Ok(format!("{}/{name}", if is_debian(host) { "/var/lib/dpkg/alternatives" } else { "/var/lib/alternatives" }))
}

fn current(host: &Host, name: &str) -> Option<String> {
    Some(host.read_link(Path::new("/etc/alternatives").join(name)).ok()?.to_string_lossy().into_owned())
}

impl Group {
    /// A record is the mode, the link, two lines for each follower, and a blank. Then each choice has its path, its
    /// priority (on Red Hat, perhaps after `@family@`), and a line for each follower.
    fn read(host: &Host, name: &str) -> Result<Self> {
        let text = super::read(host, record(host, name)?)?;
        let (head, choices) = text.split_once("\n\n").unwrap_or_default();
        let (head, lines): (Vec<_>, Vec<_>) = (head.lines().collect(), choices.lines().collect());
        let choice = |lines: &[&str]| {
            Some((lines[0].to_owned(), lines.get(1)?.rsplit('@').next()?.split(' ').next()?.parse().ok()?))
        };
        Ok(Self {
            manual: head.first() == Some(&"manual"),
            link: head.get(1).copied().unwrap_or_default().to_owned(),
            has_followers: head.len() > 2,
            choices: lines.chunks(1 + head.len().max(2) / 2).filter_map(choice).collect(),
        })
    }

    fn has(&self, path: &str) -> bool {
        self.choices.iter().any(|(held, _)| held == path)
    }

    /// Leaves in a preview the record and the links that the tool would.
    fn foresee(&self, host: &Host, name: &str, chosen: Option<&str>) -> Result<()> {
        let middle = Path::new("/etc/alternatives").join(name);
        let now = current(host, name);
        let best = self
            .choices
            .iter()
            .max_by_key(|(path, priority)| (priority, Some(path) == now.as_ref()))
            .map(|(path, _)| path.as_str());
        let Some(target) = chosen.or(now.as_deref().filter(|_| self.manual)).or(best) else {
            return [Path::new(&self.link), &middle, record(host, name)?.as_ref()]
                .into_iter()
                .filter(|path| matches!(host.lstat(path), Ok(Some(_))))
                .try_for_each(|path| host.remove(path));
        };
        let choices: String = self.choices.iter().map(|(path, priority)| format!("{path}\n{priority}\n")).collect();
        host.write(
            record(host, name)?,
            &format!("{}\n{}\n\n{choices}", if self.manual { "manual" } else { "auto" }, self.link),
        )?;
        host.symlink(target, &middle)?;
        host.symlink(&middle, &self.link)
    }
}

enum Change {
    Install { link: String, path: String, priority: i64 },
    Remove(String),
    Set(String),
    Auto,
}

impl Change {
    fn run(&self, host: &Host, name: &str) -> Result<Output> {
        record(host, name)?;
        host.run(&match self {
            Self::Install { link, path, priority } => {
                tool(host).args(["--install", link, name, path, &priority.to_string()])
            }
            Self::Remove(path) => tool(host).args(["--remove", name, path]),
            Self::Set(path) => tool(host).args(["--set", name, path]),
            Self::Auto => tool(host).args(["--auto", name]),
        })
    }

    /// Does to a preview's files what the tool would.
    fn foresee(&self, host: &Host, name: &str) -> Result<()> {
        let mut group = Group::read(host, name)?;
        match self {
            Self::Install { link, path, priority } => {
                host.require(path)?;
                group.link = link.to_owned();
                group.choices.retain(|(held, _)| held != path);
                group.choices.push((path.to_owned(), *priority));
            }
            Self::Remove(path) => {
                group.choices.retain(|(held, _)| held != path);
                group.manual &= current(host, name).as_ref() != Some(path);
            }
            Self::Set(_) | Self::Auto => group.manual = matches!(self, Self::Set(_)),
        }
        group.foresee(host, name, if let Self::Set(path) = self { Some(path) } else { None })
    }
}

fn tool(host: &Host) -> Command {
    Command::new(if is_debian(host) { "update-alternatives" } else { "alternatives" })
}

fn said(output: &Output) -> String {
    if output.success() { output.stdout_text() } else { output.stderr_text() }.trim_end().to_owned()
}

/// Returns what the tool says of a name.
#[function]
fn display(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
) -> Result<String> {
    record(ctx.host(), &name)?;
    Ok(said(&ctx.host().probe(&tool(ctx.host()).args(["--display", &name]))?))
}

fn or_false(text: Option<String>) -> Value {
    text.filter(|text| !text.is_empty()).map_or(false.into(), Value::from)
}

/// Returns the generic path of a name, or `False`.
#[function]
fn show_link(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
) -> Result<Value> {
    Ok(or_false(Some(Group::read(ctx.host(), &name)?.link)))
}

/// Returns the path that is chosen for a name, or `False`.
#[function]
fn show_current(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
) -> Result<Value> {
    Ok(or_false(current(ctx.host(), &name)))
}

/// Tests whether a path is offered for a name.
#[function]
fn check_exists(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
    /// The program's path.
    path: String,
) -> Result<bool> {
    Ok(Group::read(ctx.host(), &name)?.has(&path))
}

/// Tests whether a path is the one chosen for a name.
#[function]
fn check_installed(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
    /// The program's path.
    path: String,
) -> Result<bool> {
    Ok(current(ctx.host(), &name) == Some(path))
}

/// Offers a path for a name, and returns what the tool said.
#[function]
fn install(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
    /// The generic path, such as `/usr/bin/editor`.
    link: String,
    /// The program's path.
    path: String,
    /// Unless a path is chosen, the one with the highest priority wins.
    priority: i64,
) -> Result<String> {
    Ok(said(&Change::Install { link, path, priority }.run(ctx.host(), &name)?))
}

/// Withdraws a path, and returns what the tool said.
#[function]
fn remove(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
    /// The program's path.
    path: String,
) -> Result<String> {
    Ok(said(&Change::Remove(path).run(ctx.host(), &name)?))
}

/// Lets priorities choose, and returns what the tool said.
#[function]
fn auto(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
) -> Result<String> {
    Ok(said(&Change::Auto.run(ctx.host(), &name)?))
}

/// Chooses a path, and returns what the tool said.
#[function]
fn set(
    ctx: &Ctx,
    /// The generic name, such as `editor`.
    name: String,
    /// The program's path.
    path: String,
) -> Result<String> {
    Ok(said(&Change::Set(path).run(ctx.host(), &name)?))
}

/// These states repeat their arguments in their reports, whether or not they fail.
struct Reporter<'a> {
    host: &'a Host,
    fields: Dict,
}

impl<'a> Reporter<'a> {
    fn report(&self, outcome: Outcome) -> Outcome {
        Outcome { extra: Some(self.fields.clone()), ..outcome }
    }

    fn unchanged(&self, comment: String) -> Inspection<'a> {
        self.report(Outcome::unchanged(comment)).into()
    }

    /// It is a plan so that a preview gives the engine the error itself: an earlier state may supply what is missing.
    fn failure(self, problem: Diagnostic) -> Inspection<'a> {
        let outcome = self.report(problem.clone().into());
        Plan::new(problem.message().to_owned(), Dict::new(), move || Ok(outcome)).foreseen(move || Err(problem)).into()
    }

    /// `describe` is given what the tool said.
    fn plan(
        self,
        name: &str,
        change: Change,
        comment: String,
        describe: impl FnOnce(String) -> Outcome + 'a,
    ) -> Inspection<'a> {
        let host = self.host;
        let extra = Some(self.fields.clone());
        let request = Rc::new((name.to_owned(), change));
        let shared = request.clone();
        let apply = move || {
            let (name, change) = &*request;
            let output = change.run(host, name).and_then(Output::check);
            Ok(self.report(output.map_or_else(Outcome::from, |output| describe(said(&output)))))
        };
        let mut plan = Plan::new(comment, Dict::new(), apply).foreseen(move || {
            let (name, change) = &*shared;
            change.foresee(host, name)
        });
        plan.prediction.extra = extra;
        plan.into()
    }
}

fn missing(what: String) -> Diagnostic {
    error!("Alternative {what} doesn't exist").with_kind(Kind::Missing)
}

/// Makes sure that a path is offered for a name. One that is offered already gets this priority, unless other
/// links follow the name's.
#[derive(Params)]
#[manages(Setting)]
struct Install {
    /// Such as `editor`.
    name: String,
    /// The generic path, such as `/usr/bin/editor`.
    link: String,
    /// The program.
    path: String,
    /// Unless one is chosen, the highest wins.
    priority: Value,
}

impl State<Ctx> for Install {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let Self { name, link, path, priority } = self;
        let changes = dict! { "name" => &name, "link" => &link, "path" => &path, "priority" => &priority };
        let report = Reporter { host, fields: changes.clone() };
        let priority = natron_api::FromValue::from_value(&priority)?;
        let group = Group::read(host, &name)?;
        // Installing it again would drop the links that follow it.
        if group.choices.contains(&(path.clone(), priority)) || (group.has(&path) && group.has_followers) {
            return Ok(report.unchanged(format!("Alternative {path} for {name} is already registered")));
        }
        let comment = format!("Alternative will be set for {name} to {path} with priority {priority}");
        let done =
            Outcome::changed(format!("Alternative {path} for {name} registered with priority {priority}"), changes);
        Ok(report.plan(&name, Change::Install { link, path, priority }, comment, |_| done))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a path is not offered for a name. It fails if the name has no alternatives at all.
#[derive(Params)]
#[manages(Setting)]
struct Remove {
    /// The generic name, such as `editor`.
    name: String,
    /// The program's path.
    path: String,
}

impl State<Ctx> for Remove {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let Self { name, path } = self;
        let report = Reporter { host, fields: dict! { "path" => &path } };
        if !Group::read(host, &name)?.has(&path) {
            return Ok(match current(host, &name) {
                Some(chosen) => report.unchanged(format!("Alternative for {name} is set to its default path {chosen}")),
                None => report.failure(missing(format!("for {name}"))),
            });
        }
        let comment = format!("Alternative for {name} will be removed");
        Ok(report.plan(&name.clone(), Change::Remove(path), comment, move |_| {
            let next = current(host, &name);
            let comment = match &next {
                Some(next) => format!("Alternative for {name} removed. Falling back to path {next}"),
                None => format!("Alternative for {name} removed"),
            };
            Outcome::changed(comment, dict! { "path" => next })
        }))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that priorities choose the path for a name.
#[derive(Params)]
#[manages(Setting)]
struct Auto {
    /// The generic name, such as `editor`.
    name: String,
}

impl State<Ctx> for Auto {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let name = self.name;
        let report = Reporter { host, fields: Dict::new() };
        let group = Group::read(host, &name)?;
        if group.choices.is_empty() {
            return Err(missing(format!("for {name}")));
        } else if !group.manual {
            return Ok(report.unchanged(format!("{name} already in auto mode")));
        }
        let done = format!("{name} put in auto mode");
        Ok(report.plan(&name, Change::Auto, format!("{name} will be put in auto mode"), |said| {
            Outcome::changed(done, dict! { "result" => said })
        }))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a path, which must be on offer, is the one chosen for a name.
#[derive(Params)]
#[manages(Setting)]
struct Set {
    /// The generic name, such as `editor`.
    name: String,
    /// The program's path.
    path: String,
}

impl State<Ctx> for Set {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let Self { name, path } = self;
        let report = Reporter { host, fields: dict! { "path" => &path } };
        if current(host, &name).as_ref() == Some(&path) {
            return Ok(report.unchanged(format!("Alternative for {name} already set to {path}")));
        } else if !Group::read(host, &name)?.has(&path) {
            return Ok(report.failure(missing(format!("{path} for {name}"))));
        }
        let comment = format!("Alternative for {name} will be set to path {path}");
        let done = Outcome::changed(format!("Alternative for {name} set to path {path}"), dict! { "path" => &path });
        Ok(report.plan(&name, Change::Set(path), comment, |_| done))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
