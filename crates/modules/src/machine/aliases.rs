//! Mail aliases, in `/etc/aliases`.

use std::collections::HashMap;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, bail, dict};
use natron_host::Command;

use super::{check_line, configured_path};
use crate::indexed::{Index, Indexed};
use crate::textfile::{indentation, shown, terminated};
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

struct Aliases(Indexed<Entries>);

struct Entries {
    /// Each line, with the indented lines that continue it.
    all: Vec<String>,
    targets: HashMap<String, Vec<String>>,
}

/// An entry's name, its target, and the comment after it.
fn parts(entry: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = entry.split_once(':').filter(|(name, _)| !name.contains('#'))?;
    let mut is_quoted = false;
    let mut previous = ':';
    let comment_at = rest.find(|symbol: char| {
        is_quoted ^= symbol == '"';
        std::mem::replace(&mut previous, symbol).is_whitespace() && symbol == '#' && !is_quoted
    });
    let (target, comment) = rest.split_at(comment_at.map_or(rest.len(), |at| rest[..at].trim_end().len()));
    let target = target.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
    Some((name.trim(), target, comment.lines().next().unwrap_or_default()))
}

impl Index for Entries {
    fn of(text: &str) -> Self {
        let mut entries = Vec::<String>::new();
        for line in text.split_inclusive('\n') {
            let continues = line.starts_with([' ', '\t']) && !line.trim().is_empty() && !line.trim().starts_with('#');
            match entries.last_mut().filter(|entry| continues && parts(entry).is_some()) {
                Some(entry) => entry.push_str(line),
                None => entries.push(line.to_owned()),
            }
        }
        let mut targets = HashMap::<_, Vec<_>>::new();
        for (name, target, _) in entries.iter().filter_map(|entry| parts(entry)) {
            targets.entry(name.to_owned()).or_default().push(shown(&target));
        }
        Self { all: entries, targets }
    }
}

impl Aliases {
    fn read(ctx: &Ctx) -> Result<Self> {
        Indexed::read(ctx, configured_path(ctx, "aliases.file", "/etc/aliases")?).map(Self)
    }

    /// Of several entries for one name, mail servers differ in which they take, so they are listed together.
    fn target(&self, alias: &str) -> Option<String> {
        let mut targets = self.0.index().targets.get(alias)?.clone();
        targets.dedup();
        Some(targets.join(", "))
    }

    /// Points an alias at a target, or with none, removes it. Then has the mail server read the file.
    fn save(mut self, ctx: &Ctx, alias: &str, mut target: Option<&str>) -> Result<()> {
        let host = ctx.host();
        let mut text = String::new();
        for entry in &self.0.index().all {
            match (parts(entry).filter(|(name, ..)| *name == alias), entry.split_once(':')) {
                (Some((.., comment)), Some((name, rest))) => {
                    let gap = Some(indentation(rest)).filter(|gap| !gap.is_empty()).unwrap_or(" ");
                    text.extend(target.take().map(|target| format!("{name}:{gap}{target}{comment}\n")));
                }
                _ => text.push_str(entry),
            }
        }
        self.0.set_text(match target {
            Some(target) => format!("{}{alias}: {target}\n", terminated(&text)),
            None => text,
        });
        let file = self.0.file();
        let old_bytes = if file.exists { Some(host.read(&file.path)?) } else { None };
        file.save(host)?;
        let Some(newaliases) = host.which("newaliases") else { return Ok(()) };
        let Err(problem) = host.perform(&Command::new(newaliases)) else { return Ok(()) };
        // With the new text left in place, the next run would see nothing to do, though mail still went the old way.
        match old_bytes {
            Some(bytes) => host.edit(&file.path, &bytes)?,
            None => host.remove(&file.path)?,
        }
        Err(problem.context(format_args!("{} is left as it was", file.path.display())))
    }
}

/// The text of a target, once it and its alias are known to fit on a line.
fn checked_target(alias: &str, targets: &[String]) -> Result<String> {
    let target = targets.join(", ").trim().to_owned();
    if alias.trim().is_empty() || alias.contains([':', '#']) || target.is_empty() {
        bail!("an alias needs a name without `:` or `#`, and a target");
    }
    check_line("an alias", alias)?;
    check_line("a target", &target)?;
    if parts(&format!("{alias}: {target}")).is_none_or(|(name, held, _)| name != alias || held != target) {
        bail!("an alias's name may not start or end with a space, and its target may not hold a comment");
    }
    Ok(target)
}

/// Returns every alias with its target.
#[function]
fn list_aliases(ctx: &Ctx) -> Result<Dict> {
    Ok(Aliases::read(ctx)?
        .0
        .index()
        .all
        .iter()
        .filter_map(|entry| parts(entry))
        .map(|(name, target, _)| (shown(name), shown(&target)))
        .collect())
}

/// Returns an alias's target, or empty text.
#[function]
fn get_target(
    ctx: &Ctx,
    /// The alias, such as `postmaster`.
    alias: String,
) -> Result<String> {
    Ok(Aliases::read(ctx)?.target(&alias).unwrap_or_default())
}

/// Tests whether an alias has this target.
#[function]
fn has_target(
    ctx: &Ctx,
    /// The alias, such as `postmaster`.
    alias: String,
    /// One address, or a list.
    target: Vec<String>,
) -> Result<bool> {
    Ok(Aliases::read(ctx)?.target(&alias) == Some(checked_target(&alias, &target)?))
}

/// Adds an alias, or changes its target.
#[function]
fn set_target(
    ctx: &Ctx,
    /// The alias, such as `postmaster`.
    alias: String,
    /// One address, or a list.
    target: Vec<String>,
) -> Result<bool> {
    let aliases = Aliases::read(ctx)?;
    let target = checked_target(&alias, &target)?;
    Ok(aliases.target(&alias).as_ref() == Some(&target) || aliases.save(ctx, &alias, Some(&target)).map(|()| true)?)
}

/// Removes an alias.
#[function]
fn rm_alias(
    ctx: &Ctx,
    /// The alias, such as `postmaster`.
    alias: String,
) -> Result<bool> {
    let aliases = Aliases::read(ctx)?;
    Ok(aliases.target(&alias).is_none() || aliases.save(ctx, &alias, None).map(|()| true)?)
}

/// Makes sure that mail for a name goes to a target.
#[derive(Params)]
struct Present {
    /// The alias, such as `postmaster`.
    name: String,
    /// One address, or a list.
    target: Vec<String>,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let aliases = Aliases::read(ctx)?;
        let target = checked_target(&self.name, &self.target)?;
        let name = self.name;
        if aliases.target(&name).as_ref() == Some(&target) {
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
    /// The alias, such as `postmaster`.
    name: String,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let aliases = Aliases::read(ctx)?;
        let name = self.name;
        if aliases.target(&name).is_none() {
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
