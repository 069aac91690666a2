//! `pkgrepo` on dnf and yum. An edit rewrites one section of a `.repo` file, and leaves the rest as it was.

use std::ops::Range;
use std::path::{Path, PathBuf};

use natron_api::{FromValue, Inspection, Outcome, Plan};
use natron_data::{Dict, Result, Value, bail, dict};

use super::{Absent, Managed, Switch, note_change, without_password};
use crate::Ctx;
use crate::pkg::packages;

const FOLDER: &str = "/etc/yum.repos.d";
/// A repository has just one of these.
const ADDRESSES: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

struct Repo {
    id: String,
    path: PathBuf,
    /// The whole file, and where the section is in it.
    text: String,
    place: Range<usize>,
    /// Its comments are a list under `comments`.
    settings: Dict,
}

fn parse(path: &Path, text: &str) -> Vec<Repo> {
    let (mut repos, mut end, mut last_key) = (Vec::<Repo>::new(), 0, None);
    for whole in text.split_inclusive('\n') {
        let (line, start) = (whole.trim(), end);
        end += whole.len();
        if let Some(id) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            repos.push(Repo {
                id: id.to_owned(),
                path: path.to_owned(),
                text: text.to_owned(),
                place: start..end,
                settings: Dict::new(),
            });
            continue;
        }
        let Some(Repo { place, settings, .. }) = repos.last_mut() else { continue };
        place.end = end;
        if let Some(comment) = line.strip_prefix('#') {
            let earlier = settings.get("comments").and_then(|all| all.to_vec()).unwrap_or_default();
            settings.insert("comments", [earlier, vec![comment.trim_start().into()]].concat());
        } else if let Some(key) = last_key.filter(|_| whole.starts_with([' ', '\t']) && !line.is_empty()) {
            settings.insert(key, format!("{}\n{line}", settings.get(key).unwrap_or_default()));
        } else if let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(';')) {
            settings.insert(key.trim(), value.trim());
            last_key = Some(key.trim());
        }
    }
    repos
}

fn all(ctx: &Ctx) -> Result<Vec<Repo>> {
    let mut repos = Vec::new();
    for name in ctx.host().read_dir(FOLDER).unwrap_or_default() {
        let path = Path::new(FOLDER).join(name);
        if path.extension().is_some_and(|ending| ending == "repo") {
            repos.extend(parse(&path, &ctx.host().read_text(&path)?));
        }
    }
    Ok(repos)
}

fn find(ctx: &Ctx, id: &str) -> Result<Option<Repo>> {
    Ok(all(ctx)?.into_iter().find(|repo| repo.id == id))
}

fn id_of(name: &str, copr: Option<&str>) -> String {
    copr.map_or_else(
        || name.to_owned(),
        |project| format!("copr:copr.fedorainfracloud.org:{}", project.replace('/', ":").replace('@', "group_")),
    )
}

impl Repo {
    /// Writes the section with other settings, or with none removes it.
    fn save(mut self, ctx: &Ctx, settings: Option<&Dict>) -> Result<()> {
        let mut section = String::new();
        if let Some(settings) = settings {
            let (comments, lines): (Vec<_>, Vec<_>) =
                settings.items().into_iter().partition(|(key, _)| *key == "comments");
            section = format!("[{}]\n", self.id);
            section.extend(lines.iter().map(|(key, value)| format!("{key}={}\n", value.to_str().replace('\n', "\n "))));
            section.extend(
                comments.iter().flat_map(|(_, all)| all.to_vec().unwrap_or_default()).map(|line| format!("# {line}\n")),
            );
            section.push('\n');
        }
        self.text.replace_range(self.place, &section);
        note_change(ctx, &self.id);
        if parse(&self.path, &self.text).is_empty() {
            ctx.host().remove(&self.path)
        } else {
            ctx.host().write(&self.path, &self.text)
        }
    }
}

pub(super) fn list(ctx: &Ctx) -> Result<Dict> {
    let described = |repo: Repo| {
        repo.settings.insert("file", &*repo.path.to_string_lossy());
        (repo.id, repo.settings)
    };
    Ok(all(ctx)?.into_iter().map(described).collect())
}

pub(super) fn get(ctx: &Ctx, id: &str) -> Result<Dict> {
    Ok(find(ctx, id)?.map(|repo| repo.settings).unwrap_or_default())
}

/// The settings as they would be: the old ones, with the state's over them. An empty one is removed.
fn wanted_settings(state: &Managed, old: &Dict) -> Result<Dict> {
    let given = state.kwargs.0.shallow_copy();
    if ADDRESSES.iter().filter(|key| given.flag(key)).count() > 1 {
        bail!("One and only one of {} can be used", ADDRESSES.join(", "));
    }
    if let Some(name) = state.humanname.as_ref().or(Some(&state.name).filter(|_| state.copr.is_none())) {
        given.insert("name", name);
    }
    given.insert("enabled", state.is_enabled()?);
    let settings = old.shallow_copy();
    if ADDRESSES.iter().any(|key| given.flag(key)) {
        ADDRESSES.iter().filter(|key| !given.flag(key)).for_each(|key| drop(settings.remove(*key)));
    }
    for (key, value) in given.items() {
        if !key.to_str().chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)) {
            bail!("'{}' is not the name of a setting", key.to_str().escape_debug());
        }
        // Absent, `enabled` is on.
        let present = old.get(&key).or_else(|| (key == "enabled" && !old.is_empty()).then(|| true.into()));
        match &value {
            Value::Bool(on) if present.is_some_and(|old| Switch::from_value(&old).is_ok_and(|old| old.0 == *on)) => {}
            Value::Bool(on) => settings.insert(key, u32::from(*on).to_string()),
            Value::List(items) => {
                settings.insert(key, items.to_vec().iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))
            }
            _ if value.is_none() || value == "" => drop(settings.remove(&key)),
            _ => settings.insert(key, value.to_str().trim()),
        }
    }
    if !state.comments.is_empty() {
        let lines =
            state.comments.iter().flat_map(|comment| comment.lines()).map(|line| line.trim_start_matches(['#', ' ']));
        settings.insert("comments", lines.collect::<Vec<_>>());
    }
    Ok(settings)
}

fn differences(old: &Dict, new: &Dict) -> Dict {
    let shown = |key: &Value, settings: &Dict| match settings.get(key) {
        Some(_) if key.to_str().contains("password") => "<redacted>".into(),
        Some(Value::Str(text)) => without_password(&text).into(),
        other => Value::from(other),
    };
    let keys = [new.keys(), old.keys()].concat().into_iter().filter(|key| old.get(key) != new.get(key));
    keys.map(|key| (key.clone(), dict! { "old" => shown(&key, old), "new" => shown(&key, new) })).collect()
}

pub(super) fn managed(ctx: &Ctx, state: Managed) -> Result<Inspection<'_>> {
    let (id, name) = (id_of(&state.name, state.copr.as_deref()), state.name.clone());
    if id.is_empty() || id.contains(|c: char| c.is_whitespace() || "/[]".contains(c)) {
        bail!("'{}' is not the ID of a repository", id.escape_debug());
    }
    let found = find(ctx, &id)?;
    let old = found.as_ref().map(|repo| repo.settings.clone()).unwrap_or_default();
    let settings = wanted_settings(&state, &old)?;
    let changes = match (&found, &state.copr) {
        (Some(_), _) => differences(&old, &settings),
        (None, Some(project)) => dict! { "repo" => format!("copr:{project}") },
        (None, None) if ADDRESSES.iter().any(|key| settings.contains(*key)) => dict! { "repo" => &name },
        (None, None) => bail!("the repository is new, and needs one of {}", ADDRESSES.join(", ")),
    };
    if changes.is_empty() {
        return Ok(Outcome::unchanged(format!("Package repo '{name}' already configured")).into());
    }
    let outcome = Outcome::changed(format!("Configured package repo '{name}'"), changes.clone());
    let apply = move || {
        match (found, &state.copr) {
            (Some(repo), _) => repo.save(ctx, Some(&settings))?,
            (None, Some(_)) if ctx.host().is_preview() => note_change(ctx, &id),
            (None, Some(project)) => {
                packages(ctx)?.rpm().map_or(Ok(()), |rpm| rpm.enable_copr(project))?;
                note_change(ctx, &id);
            }
            (None, None) => {
                let path = Path::new(FOLDER).join(format!("{id}.repo"));
                let text = ctx.host().read_text_if_exists(&path)?.map(|text| text + "\n").unwrap_or_default();
                Repo { id, path, place: text.len()..text.len(), text, settings: Dict::new() }
                    .save(ctx, Some(&settings))?;
            }
        }
        Ok(outcome)
    };
    Ok(Plan::new(format!("Package repo '{name}' would be configured"), changes, apply).rehearsed().into())
}

pub(super) fn absent(ctx: &Ctx, state: Absent) -> Result<Inspection<'_>> {
    let name = state.copr.as_ref().map_or_else(|| state.name.clone(), |project| format!("copr:{project}"));
    let Some(repo) = find(ctx, &id_of(&state.name, state.copr.as_deref()))? else {
        return Ok(Outcome::unchanged(format!("Package repo {name} is absent")).into());
    };
    let outcome = Outcome::changed(format!("Removed repo {name}"), dict! { "repo" => &name });
    let apply = move || repo.save(ctx, None).map(|()| outcome);
    Ok(Plan::new(format!("Package repo '{name}' will be removed"), Dict::new(), apply).rehearsed().into())
}
