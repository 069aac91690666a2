//! The alternatives system of Debian and Red Hat, which chooses among programs that do one job.

use std::path::Path;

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
        let (middle, now) = (Path::new("/etc/alternatives").join(name), current(host, name));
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

#[derive(Clone, Copy)]
enum Change<'a> {
    Install { link: &'a str, path: &'a str, priority: i64 },
    Remove(&'a str),
    Set(&'a str),
    Auto,
}

impl Change<'_> {
    fn run(self, host: &Host, name: &str) -> Result<Output> {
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

    /// Makes the change, or in a preview foresees it. Returns what the tool said.
    fn make(self, host: &Host, name: &str) -> Result<String> {
        if !host.is_preview() {
            return Ok(said(&self.run(host, name)?.check()?));
        }
        let mut group = Group::read(host, name)?;
        match self {
            Self::Install { link, path, priority } => {
                host.require(path)?;
                group.link = link.to_owned();
                group.choices.retain(|(held, _)| held != path);
                group.choices.push((path.to_owned(), priority));
            }
            Self::Remove(path) => {
                group.choices.retain(|(held, _)| held != path);
                group.manual &= current(host, name).as_deref() != Some(path);
            }
            Self::Set(_) | Self::Auto => group.manual = matches!(self, Self::Set(_)),
        }
        group.foresee(host, name, if let Self::Set(path) = self { Some(path) } else { None }).map(|()| String::new())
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
fn display(ctx: &Ctx, name: String) -> Result<String> {
    record(ctx.host(), &name)?;
    Ok(said(&ctx.host().probe(&tool(ctx.host()).args(["--display", &name]))?))
}

fn or_false(text: Option<String>) -> Value {
    text.filter(|text| !text.is_empty()).map_or(false.into(), Value::from)
}

/// Returns the generic path of a name, or `False`.
#[function]
fn show_link(ctx: &Ctx, name: String) -> Result<Value> {
    Ok(or_false(Some(Group::read(ctx.host(), &name)?.link)))
}

/// Returns the path that is chosen for a name, or `False`.
#[function]
fn show_current(ctx: &Ctx, name: String) -> Result<Value> {
    Ok(or_false(current(ctx.host(), &name)))
}

/// Tests whether a path is offered for a name.
#[function]
fn check_exists(ctx: &Ctx, name: String, path: String) -> Result<bool> {
    Ok(Group::read(ctx.host(), &name)?.has(&path))
}

/// Tests whether a path is the one chosen for a name.
#[function]
fn check_installed(ctx: &Ctx, name: String, path: String) -> Result<bool> {
    Ok(current(ctx.host(), &name) == Some(path))
}

/// Offers a path for a name, and returns what the tool said.
#[function]
fn install(ctx: &Ctx, name: String, link: String, path: String, priority: i64) -> Result<String> {
    Ok(said(&Change::Install { link: &link, path: &path, priority }.run(ctx.host(), &name)?))
}

/// Withdraws a path, and returns what the tool said.
#[function]
fn remove(ctx: &Ctx, name: String, path: String) -> Result<String> {
    Ok(said(&Change::Remove(&path).run(ctx.host(), &name)?))
}

/// Lets priorities choose, and returns what the tool said.
#[function]
fn auto(ctx: &Ctx, name: String) -> Result<String> {
    Ok(said(&Change::Auto.run(ctx.host(), &name)?))
}

/// Chooses a path, and returns what the tool said.
#[function]
fn set(ctx: &Ctx, name: String, path: String) -> Result<String> {
    Ok(said(&Change::Set(&path).run(ctx.host(), &name)?))
}

/// These states repeat their arguments in their reports, whether or not they fail.
struct Reporter<'a> {
    host: &'a Host,
    fields: Dict,
}

impl<'a> Reporter<'a> {
    fn finish(&self, outcome: Result<Outcome>) -> Result<Outcome> {
        // In a preview the engine must see the error, since an earlier state may supply what is missing.
        let outcome =
            outcome.or_else(|problem| if self.host.is_preview() { Err(problem) } else { Ok(problem.into()) })?;
        Ok(Outcome { extra: Some(self.fields.clone()), ..outcome })
    }

    fn done(&self, comment: Result<String>) -> Result<Inspection<'a>> {
        self.finish(comment.map(Outcome::unchanged)).map(Inspection::Done)
    }

    fn plan(self, comment: String, apply: impl FnOnce() -> Result<Outcome> + 'a) -> Result<Inspection<'a>> {
        let extra = Some(self.fields.clone());
        let mut plan = Plan::new(comment, Dict::new(), move || self.finish(apply())).rehearsed();
        plan.prediction.extra = extra;
        Ok(plan.into())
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
        let (host, Self { name, link, path, priority }) = (ctx.host(), self);
        let changes = dict! { "name" => &name, "link" => &link, "path" => &path, "priority" => &priority };
        let (report, priority) =
            (Reporter { host, fields: changes.clone() }, natron_api::FromValue::from_value(&priority)?);
        let group = Group::read(host, &name)?;
        // Installing it again would drop the links that follow it.
        if group.choices.contains(&(path.clone(), priority)) || (group.has(&path) && group.has_followers) {
            return report.done(Ok(format!("Alternative {path} for {name} is already registered")));
        }
        report.plan(format!("Alternative will be set for {name} to {path} with priority {priority}"), move || {
            Change::Install { link: &link, path: &path, priority }.make(host, &name)?;
            Ok(Outcome::changed(format!("Alternative {path} for {name} registered with priority {priority}"), changes))
        })
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a path is not offered for a name. It fails if the name has no alternatives at all.
#[derive(Params)]
#[manages(Setting)]
struct Remove {
    name: String,
    path: String,
}

impl State<Ctx> for Remove {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (host, Self { name, path }) = (ctx.host(), self);
        let report = Reporter { host, fields: dict! { "path" => &path } };
        if !Group::read(host, &name)?.has(&path) {
            let chosen = current(host, &name).ok_or_else(|| missing(format!("for {name}")));
            return report
                .done(chosen.map(|chosen| format!("Alternative for {name} is set to its default path {chosen}")));
        }
        report.plan(format!("Alternative for {name} will be removed"), move || {
            Change::Remove(&path).make(host, &name)?;
            Ok(match current(host, &name) {
                Some(next) => Outcome::changed(
                    format!("Alternative for {name} removed. Falling back to path {next}"),
                    dict! { "path" => next },
                ),
                None => Outcome::unchanged(format!("Alternative for {name} removed")),
            })
        })
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that priorities choose the path for a name.
#[derive(Params)]
#[manages(Setting)]
struct Auto {
    name: String,
}

impl State<Ctx> for Auto {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (host, name) = (ctx.host(), self.name);
        let (report, group) = (Reporter { host, fields: Dict::new() }, Group::read(host, &name)?);
        if group.choices.is_empty() {
            return Err(missing(format!("for {name}")));
        } else if !group.manual {
            return report.done(Ok(format!("{name} already in auto mode")));
        }
        report.plan(format!("{name} will be put in auto mode"), move || {
            Ok(Outcome::changed(
                format!("{name} put in auto mode"),
                dict! { "result" => Change::Auto.make(host, &name)? },
            ))
        })
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a path, which must be on offer, is the one chosen for a name.
#[derive(Params)]
#[manages(Setting)]
struct Set {
    name: String,
    path: String,
}

impl State<Ctx> for Set {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (host, Self { name, path }) = (ctx.host(), self);
        let report = Reporter { host, fields: dict! { "path" => &path } };
        if current(host, &name).as_ref() == Some(&path) {
            return report.done(Ok(format!("Alternative for {name} already set to {path}")));
        } else if !Group::read(host, &name)?.has(&path) {
            return report.done(Err(missing(format!("{path} for {name}"))));
        }
        report.plan(format!("Alternative for {name} will be set to path {path}"), move || {
            Change::Set(&path).make(host, &name)?;
            Ok(Outcome::changed(format!("Alternative for {name} set to path {path}"), dict! { "path" => path }))
        })
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
