//! `pkgrepo` on dnf and yum, and what zypper shares with them.

use std::path::{Path, PathBuf};

use natron_api::{FromValue, Inspection, Outcome, Plan};
use natron_data::{Dict, Result, Value, bail, dict};

use super::repo_file::{COMMENTS, RepoFile, tidied};
use super::{Absent, Managed, Switch, note_change, without_password};
use crate::Ctx;
use crate::package_manager::packages;

/// The manager's own settings, under `[main]`. It may list repositories too.
const CONFIGURATIONS: [&str; 2] = ["/etc/dnf/dnf.conf", "/etc/yum.conf"];
const MAIN: &str = "main";
const DEFAULT_DIRECTORIES: [&str; 3] = ["/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d"];
const ZYPPER_DIRECTORY: &str = "/etc/zypp/repos.d";
/// A repository has just one of these.
const ADDRESSES: [&str; 3] = ["baseurl", "mirrorlist", "metalink"];

/// The files that list repositories, in the order in which dnf reads them.
struct Repositories {
    files: Vec<RepoFile>,
    /// Where a new one goes.
    directory: PathBuf,
}

impl Repositories {
    fn read(ctx: &Ctx) -> Result<Self> {
        let host = ctx.host();
        let path = CONFIGURATIONS.into_iter().find(|path| host.is_file(path)).unwrap_or(CONFIGURATIONS[0]);
        let configuration = RepoFile::read(host, path.into())?;
        let configured = configuration.repositories().get_dict(MAIN).and_then(|main| main.get_str("reposdir"));
        let is_zypper = packages(ctx)?.is_zypper();
        let directories: Vec<PathBuf> = match configured.as_deref() {
            _ if is_zypper => vec![ZYPPER_DIRECTORY.into()],
            Some(list) => list.split([',', ' ', '\n']).filter(|path| !path.is_empty()).map(PathBuf::from).collect(),
            None => DEFAULT_DIRECTORIES.map(PathBuf::from).into(),
        };
        let mut files = if is_zypper { Vec::new() } else { vec![configuration] };
        for directory in directories.iter().filter(|directory| host.is_dir(directory)) {
            let mut names = host.read_dir(directory)?;
            names.sort();
            for path in names.into_iter().map(|name| directory.join(name)) {
                if path.extension().is_some_and(|ending| ending == "repo") && host.is_file(&path) {
                    files.push(RepoFile::read(host, path)?);
                }
            }
        }
        let directory = directories.iter().find(|directory| host.is_dir(directory)).or(directories.first());
        Ok(Self { files, directory: directory.map_or(Path::new(DEFAULT_DIRECTORIES[0]), PathBuf::as_path).to_owned() })
    }

    /// The files that list a repository, each with its settings there. dnf takes the first.
    fn listing(self, id: &str) -> impl Iterator<Item = (RepoFile, Dict)> {
        let files = self.files.into_iter().filter(move |_| id != MAIN);
        files.filter_map(move |file| file.repositories().get_dict(id).map(|settings| (file, settings)))
    }
}

fn id_of(name: &str, copr: Option<&str>) -> String {
    copr.map_or_else(
        || name.to_owned(),
        |project| format!("copr:copr.fedorainfracloud.org:{}", project.replace('/', ":").replace('@', "group_")),
    )
}

pub(super) fn list(ctx: &Ctx) -> Result<Dict> {
    let all = Dict::new();
    for file in Repositories::read(ctx)?.files {
        for (id, settings) in file.repositories().items() {
            if let Some(settings) = settings.as_dict().filter(|_| id != MAIN && !all.contains(&id)) {
                settings.insert("file", &*file.path.to_string_lossy());
                all.insert(id, settings.clone());
            }
        }
    }
    Ok(all)
}

pub(super) fn get(ctx: &Ctx, id: &str) -> Result<Dict> {
    Ok(Repositories::read(ctx)?.listing(id).next().map(|(_, settings)| settings).unwrap_or_default())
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
        for key in ADDRESSES.iter().filter(|key| !given.flag(key)) {
            _ = settings.remove(*key);
        }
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
            Value::List(items) => settings
                .insert(key, tidied(&items.to_vec().iter().map(Value::to_string).collect::<Vec<_>>().join("\n"))),
            _ if value.is_none() || value == "" => drop(settings.remove(&key)),
            _ => settings.insert(key, tidied(&value.to_str())),
        }
    }
    if !state.comments.is_empty() {
        let lines = state
            .comments
            .iter()
            .flat_map(|comment| comment.lines())
            .map(|line| line.trim_start_matches(['#', ' ']).trim());
        settings.insert(COMMENTS, lines.collect::<Vec<_>>());
    }
    Ok(settings)
}

/// Settings as Salt shows zypper's.
pub(super) fn typed(settings: &Dict) -> Dict {
    settings.map_values(|value| match value.as_str() {
        Some(digit @ ("0" | "1")) => (digit == "1").into(),
        Some("NONE") => Value::None,
        _ => value.clone(),
    })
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
    let id = id_of(&state.name, state.copr.as_deref());
    let name = state.name.clone();
    let is_zypper = packages(ctx)?.is_zypper();
    let is_odd = |c: char| (c.is_whitespace() && !(is_zypper && c == ' ')) || "/[]".contains(c);
    if id.is_empty() || id == MAIN || id.contains(is_odd) {
        bail!("'{}' is not the ID of a repository", id.escape_debug());
    }
    let repositories = Repositories::read(ctx)?;
    let new_path = repositories.directory.join(format!("{id}.repo"));
    let (found, old) = repositories.listing(&id).next().unzip();
    let old = old.unwrap_or_default();
    let settings = wanted_settings(&state, &old)?;
    let changes = match (&found, &state.copr) {
        (Some(_), _) if is_zypper => differences(&typed(&old), &typed(&settings)),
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
            (None, Some(project)) => packages(ctx)?.rpm().map_or(Ok(()), |rpm| rpm.enable_copr(project))?,
            (found, _) => {
                let mut file = found.map_or_else(|| RepoFile::read(ctx.host(), new_path), Ok)?;
                file.set(&id, &settings);
                file.save(ctx.host())?;
            }
        }
        note_change(ctx, &id);
        Ok(outcome)
    };
    Ok(Plan::new(format!("Package repo '{name}' would be configured"), changes, apply).rehearsed().into())
}

pub(super) fn absent(ctx: &Ctx, state: Absent) -> Result<Inspection<'_>> {
    let name = state.copr.as_ref().map_or_else(|| state.name.clone(), |project| format!("copr:{project}"));
    let id = id_of(&state.name, state.copr.as_deref());
    let files: Vec<_> = Repositories::read(ctx)?.listing(&id).map(|(file, _)| file).collect();
    if files.is_empty() {
        return Ok(Outcome::unchanged(format!("Package repo {name} is absent")).into());
    }
    let outcome = Outcome::changed(format!("Removed repo {name}"), dict! { "repo" => &name });
    let apply = move || {
        for mut file in files {
            file.remove(&id);
            file.save(ctx.host())?;
        }
        note_change(ctx, &id);
        Ok(outcome)
    };
    Ok(Plan::new(format!("Package repo '{name}' will be removed"), Dict::new(), apply).rehearsed().into())
}
