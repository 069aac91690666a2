//! Mail aliases, in `/etc/aliases`.

use std::path::PathBuf;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, bail, dict};
use natron_host::Command;

use super::{check_line, configured_path, read, terminated};
use crate::{Ctx, Module, state};

pub(crate) const FUNCTIONS: Module = Module {
    name: "aliases",
    doc: "Read and change mail aliases.",
    functions: &[GET_TARGET, HAS_TARGET, LIST_ALIASES, RM_ALIAS, SET_TARGET],
    states: &[],
};

pub(crate) const STATES: Module = Module {
    name: "alias",
    doc: "Manage mail aliases.",
    functions: &[],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

struct Aliases {
    path: PathBuf,
    /// Each line, with the indented lines that continue it.
    entries: Vec<String>,
}

/// An entry's name, its target, and the comment after it.
fn parts(entry: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = entry.split_once(':').filter(|(name, _)| !name.contains('#'))?;
    let comment_at = rest
        .match_indices('#')
        .map(|(at, _)| rest[..at].trim_end().len())
        .find(|at| rest[*at..].starts_with([' ', '\t']));
    let (target, comment) = rest.split_at(comment_at.unwrap_or(rest.len()));
    Some((
        name.trim(),
        target.lines().map(str::trim).collect::<Vec<_>>().join(" "),
        comment.lines().next().unwrap_or_default(),
    ))
}

impl Aliases {
    fn read(ctx: &Ctx) -> Result<Self> {
        let (path, mut entries) = (configured_path(ctx, "aliases.file", "/etc/aliases")?, Vec::<String>::new());
        for line in terminated(&read(ctx.host(), &path)?).split_inclusive('\n') {
            let continues = line.starts_with([' ', '\t']) && !line.trim().is_empty() && !line.trim().starts_with('#');
            match entries.last_mut().filter(|entry| continues && parts(entry).is_some()) {
                Some(entry) => entry.push_str(line),
                None => entries.push(line.to_owned()),
            }
        }
        Ok(Self { path, entries })
    }

    fn target(&self, alias: &str) -> String {
        self.entries
            .iter()
            .filter_map(|entry| parts(entry))
            .rfind(|(name, ..)| *name == alias)
            .map(|(_, target, _)| target)
            .unwrap_or_default()
    }

    /// Points an alias at a target, or with none, removes it. Then has the mail server read the file.
    fn save(&self, ctx: &Ctx, alias: &str, mut target: Option<&str>) -> Result<()> {
        let (host, mut text) = (ctx.host(), String::new());
        for entry in &self.entries {
            match parts(entry).filter(|(name, ..)| *name == alias) {
                Some((.., comment)) => text.extend(target.take().map(|target| format!("{alias}: {target}{comment}\n"))),
                None => text.push_str(entry),
            }
        }
        text.extend(target.map(|target| format!("{alias}: {target}\n")));
        host.write(&self.path, &text)?;
        if let Some(newaliases) = host.which("newaliases").filter(|_| !host.is_preview())
            && let Err(problem) = host.run(&Command::new(newaliases))?.check()
        {
            ctx.warn(natron_data::Diagnostic::warning(problem.message()));
        }
        Ok(())
    }
}

/// The text of a target, once it and its alias are known to fit on a line.
fn checked_target(alias: &str, targets: &[String]) -> Result<String> {
    let target = targets.join(", ").trim().to_owned();
    if alias.trim().is_empty() || alias.contains([':', '#']) || target.is_empty() {
        bail!("an alias needs a name without `:` or `#`, and a target");
    }
    check_line("an alias", alias).and(check_line("a target", &target)).map(|()| target)
}

/// Returns every alias with its target.
#[function]
fn list_aliases(ctx: &Ctx) -> Result<Dict> {
    Ok(Aliases::read(ctx)?
        .entries
        .iter()
        .filter_map(|entry| parts(entry))
        .map(|(name, target, _)| (name, target))
        .collect())
}

/// Returns an alias's target, or empty text.
#[function]
fn get_target(ctx: &Ctx, alias: String) -> Result<String> {
    Ok(Aliases::read(ctx)?.target(&alias))
}

/// Tests whether an alias has this target.
#[function]
fn has_target(ctx: &Ctx, alias: String, target: Vec<String>) -> Result<bool> {
    Ok(Aliases::read(ctx)?.target(&alias) == checked_target(&alias, &target)?)
}

/// Adds an alias, or changes its target.
#[function]
fn set_target(ctx: &Ctx, alias: String, target: Vec<String>) -> Result<bool> {
    let (aliases, target) = (Aliases::read(ctx)?, checked_target(&alias, &target)?);
    Ok(aliases.target(&alias) == target || aliases.save(ctx, &alias, Some(&target)).map(|()| true)?)
}

/// Removes an alias.
#[function]
fn rm_alias(ctx: &Ctx, alias: String) -> Result<bool> {
    let aliases = Aliases::read(ctx)?;
    Ok(aliases.target(&alias).is_empty() || aliases.save(ctx, &alias, None).map(|()| true)?)
}

/// Makes sure that mail for a name goes to a target.
#[derive(Params)]
struct Present {
    name: String,
    /// One address, or a list.
    target: Vec<String>,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (aliases, target, name) = (Aliases::read(ctx)?, checked_target(&self.name, &self.target)?, self.name);
        if aliases.target(&name) == target {
            return Ok(Outcome::unchanged(format!("Alias {name} already present")).into());
        }
        let plan = Plan::new(format!("Alias {name} -> {target} is set to be added"), Dict::new(), move || {
            aliases.save(ctx, &name, Some(&target))?;
            Ok(Outcome::changed(format!("Set email alias {name} -> {target}"), dict! { "alias" => name }))
        });
        Ok(plan.rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that there is no such alias.
#[derive(Params)]
struct Absent {
    name: String,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (aliases, name) = (Aliases::read(ctx)?, self.name);
        if aliases.target(&name).is_empty() {
            return Ok(Outcome::unchanged(format!("Alias {name} already absent")).into());
        }
        let plan = Plan::new(format!("Alias {name} is set to be removed"), Dict::new(), move || {
            aliases.save(ctx, &name, None)?;
            Ok(Outcome::changed(format!("Removed alias {name}"), dict! { "alias" => name }))
        });
        Ok(plan.rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
