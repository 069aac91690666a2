//! `pkgrepo` on apt.

use std::path::{Path, PathBuf};

use natron_api::{Inspection, Outcome, Params, Plan};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Command;
use natron_host::providers::packages::Options;

use super::placement::{Entry, Placement, entries, find};
use super::source::{Source, meaning, unquoted};
use super::sources::{self, MAIN_LIST, SourceFile};
use super::{Absent, Managed, Switch, keys, note_change, without_password};
use crate::Ctx;
use crate::package_manager::packages;

#[derive(Params)]
pub(super) struct Settings {
    /// On apt, the file that a new source is written to.
    file: Option<PathBuf>,
    /// On apt, remove everything else from `file`.
    #[default(false)]
    clean_file: bool,
    /// On apt, the suite, in place of the one in `name`.
    dist: Option<String>,
    /// On apt, the components, as a list or with commas between them.
    comps: Vec<String>,
    /// On apt, the architectures, as a list or with commas between them.
    architectures: Vec<String>,
    /// On apt, the file of the key that signs it.
    signedby: Option<String>,
    /// On apt, whether to use it although it is not signed.
    trusted: Option<Switch>,
    /// On apt, fetch the lists after a change.
    #[default(true)]
    #[alias("refresh_db")]
    refresh: bool,
}

impl Settings {
    /// The named source, with what the other arguments say of it.
    fn source(&self, name: &str) -> Result<Source> {
        let mut source = Source::from_name(name)?;
        let words = |list: &[String]| -> Vec<String> {
            list.iter()
                .flat_map(|item| item.split([',', ' ']))
                .filter(|word| !word.is_empty())
                .map(str::to_owned)
                .collect()
        };
        if let Some(suite) = self.dist.as_ref().filter(|suite| !suite.is_empty()) {
            source.suite.clone_from(suite);
        }
        let components = words(&self.comps);
        if !components.is_empty() {
            source.components = components;
        }
        let trusted = if self.trusted.is_some_and(|trusted| trusted.0) { "yes" } else { "" };
        let options = [
            ("arch", &*words(&self.architectures).join(",")),
            ("signed-by", self.signedby.as_deref().unwrap_or_default()),
            ("trusted", trusted),
        ];
        for (name, value) in options.into_iter().filter(|(_, value)| !value.is_empty()) {
            source.set_option(name, Some(value));
        }
        source.check().map(|()| source)
    }

    fn placement(&self) -> Result<Placement<'_>> {
        let path = self.file.as_deref().filter(|path| !path.as_os_str().is_empty());
        if self.clean_file && path.is_none() {
            bail!("`clean_file` needs `file`");
        }
        let path = path.unwrap_or(Path::new(MAIN_LIST));
        sources::check_path(path)?;
        let distrusted = self.trusted.filter(|trusted| !trusted.0).map(|_| "trusted");
        Ok(Placement { path, clean_file: self.clean_file, unset: distrusted.into_iter().collect() })
    }
}

fn describe(file: &Path, source: &Source) -> Dict {
    let architectures: Vec<_> = source.option("arch").into_iter().flat_map(|all| all.split(',')).collect();
    dict! {
        "file" => &*file.to_string_lossy(), "comps" => source.components.clone(), "disabled" => source.disabled,
        "enabled" => !source.disabled, "dist" => &source.suite, "suites" => vec![&source.suite], "type" => &source.kind,
        "types" => vec![&source.kind], "uri" => &source.uri, "uris" => vec![&source.uri], "line" => source.to_string(),
        "architectures" => architectures, "signedby" => source.option("signed-by").unwrap_or_default(),
    }
}

pub(super) fn list(ctx: &Ctx) -> Result<Dict> {
    let by_uri = Dict::new();
    for file in SourceFile::all(ctx.host(), None)? {
        for source in file.sources() {
            let sources = by_uri.get(&*source.uri).and_then(|all| all.as_list().cloned()).unwrap_or_default();
            sources.push(describe(&file.path, source));
            by_uri.insert(&source.uri, sources);
        }
    }
    Ok(by_uri)
}

pub(super) fn get(ctx: &Ctx, repo: &str) -> Result<Dict> {
    let files = SourceFile::all(ctx.host(), None)?;
    let found = match repo.strip_prefix("ppa:") {
        Some(ppa) => find_ppa(&files, ppa),
        None => find(&files, &Source::from_name(repo)?),
    };
    Ok(found.map(|found| describe(&files[found.file].path, &found.source)).unwrap_or_default())
}

fn find_ppa(files: &[SourceFile], ppa: &str) -> Option<Entry> {
    let is_it = |source: &Source| {
        source.kind == "deb"
            && !source.disabled
            && source.uri.contains("ppa.launchpad")
            && source.uri.contains(&format!("/{ppa}/"))
    };
    entries(files, is_it).into_iter().next()
}

fn ppa_of<'a>(name: &'a str, ppa: Option<&'a str>) -> Option<&'a str> {
    ppa.map(|ppa| ppa.trim_start_matches("ppa:")).or(name.strip_prefix("ppa:"))
}

/// Fetches the lists now, so that a bad source fails its own state.
fn after_change(ctx: &Ctx, name: &str, refresh: bool, outcome: Outcome) -> Result<Outcome> {
    note_change(ctx, name);
    match ctx.host().side_effect(|| packages(ctx)?.refresh_if(Some(refresh), &Options::default())) {
        Ok(()) => Ok(outcome),
        Err(problem) => {
            Ok(Outcome::failed(format!("The source was written, but apt cannot use it: {problem}"), outcome.changes))
        }
    }
}

pub(super) fn managed(ctx: &Ctx, state: Managed) -> Result<Inspection<'_>> {
    let shown = without_password(&state.name);
    let unchanged = Outcome::unchanged(format!("Package repo '{shown}' already configured"));
    let comment = format!("Package repo '{shown}' would be configured");
    if let Some(ppa) = ppa_of(&state.name, state.ppa.as_deref()).map(|ppa| format!("ppa:{ppa}")) {
        let is_there = find_ppa(&SourceFile::all(ctx.host(), None)?, &ppa["ppa:".len()..]).is_some();
        return Ok(if is_there {
            unchanged.into()
        } else {
            Plan::new(comment, dict! { "repo" => shown }, move || add_ppa(ctx, &ppa)).rehearsed().into()
        });
    }
    state.keys.check()?;
    let placement = state.apt.placement()?;
    let mut wanted = state.apt.source(&state.name)?;
    wanted.disabled = !state.is_enabled()?;
    let mut files = SourceFile::all(ctx.host(), Some(placement.path))?;
    let named = Source::from_name(&state.name)?;
    let found = find(&files, &wanted).or_else(|| find(&files, &named));
    if !state.comments.is_empty() {
        wanted.comment = state.comments.join(" ").replace(['\n', '\r'], " ").trim().to_owned();
    } else if let Some(found) = found.as_ref().filter(|_| wanted.comment.is_empty()) {
        wanted.comment.clone_from(&found.source.comment);
    }
    // The state's key goes only in a file that the state itself names.
    let keyring = wanted.option("signed-by").map(unquoted);
    let lacks_key =
        state.keys.are_given() && keyring.as_ref().is_some_and(|key| key.starts_with('/') && !ctx.host().exists(key));
    let wanted = placement.apply(&mut files, found.as_ref(), wanted)?;
    if !lacks_key && files.iter().all(|file| !file.is_edited) {
        return Ok(unchanged.into());
    }
    let changes = match found {
        Some(Entry { file, source, .. }) if !source.means(&wanted) || source.comment != wanted.comment => {
            differences(&describe(&files[file].path, &source), &describe(&files[file].path, &wanted))
        }
        _ => dict! { "repo" => &shown },
    };
    let outcome = Outcome::changed(format!("Configured package repo '{shown}'"), changes.clone());
    let apply = move || {
        state.keys.install(ctx, keyring.as_deref())?;
        save(ctx, &files)?;
        after_change(ctx, &state.name, state.apt.refresh, outcome)
    };
    Ok(Plan::new(comment, changes, apply).rehearsed().into())
}

/// A file that gains a source is written before one that loses its last is removed.
fn save(ctx: &Ctx, files: &[SourceFile]) -> Result<()> {
    let (emptied, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.sources().next().is_none());
    others.into_iter().chain(emptied).try_for_each(|file| file.save(ctx.host()))
}

fn differences(old: &Dict, new: &Dict) -> Dict {
    let hidden = |value: Value| value.as_str().map_or_else(|| value.clone(), |text| without_password(text).into());
    let change = |(key, new): (Value, Value)| {
        let old = old.get(&key).filter(|old| *old != new && key != "enabled")?;
        Some((key, dict! { "old" => hidden(old), "new" => hidden(new) }))
    };
    new.items().into_iter().filter_map(change).collect()
}

fn add_ppa(ctx: &Ctx, ppa: &str) -> Result<Outcome> {
    let program = ctx
        .host()
        .require_program("add-apt-repository")
        .map_err(|problem| problem.hint("install software-properties-common"))?;
    ctx.host().perform(&Command::new(program).args(["-y", ppa]))?;
    after_change(ctx, ppa, true, Outcome::changed(format!("Configured package repo '{ppa}'"), dict! { "repo" => ppa }))
}

/// Takes the components of `unwanted` out of every entry, but for one that is limited to other architectures.
fn remove(files: &mut [SourceFile], unwanted: &Source) -> Result<()> {
    let components = unwanted.component_set();
    let is_meant = |source: &Source| {
        let architectures = source.option("arch").zip(unwanted.option("arch"));
        source.overlaps(unwanted)
            && architectures.is_none_or(|(theirs, ours)| !meaning(theirs).is_disjoint(&meaning(ours)))
    };
    for Entry { file, source, .. } in entries(files, is_meant) {
        let mut left = source.clone();
        left.components.retain(|component| !components.is_empty() && !components.contains(&unquoted(component)));
        files[file].replace(&source, Some(&left).filter(|left| !left.components.is_empty()))?;
    }
    Ok(())
}

pub(super) fn absent(ctx: &Ctx, state: Absent) -> Result<Inspection<'_>> {
    let ppa = ppa_of(&state.name, state.ppa.as_deref());
    let shown = ppa.map_or_else(|| without_password(&state.name), |ppa| format!("ppa:{ppa}"));
    let mut files = SourceFile::all(ctx.host(), None)?;
    match ppa {
        Some(ppa) => {
            if let Some(Entry { source, .. }) = find_ppa(&files, ppa) {
                remove(&mut files, &Source { kind: "deb-src".to_owned(), ..source.clone() })?;
                remove(&mut files, &source)?;
            }
        }
        None => remove(&mut files, &Source::from_name(&state.name)?)?,
    }
    if files.iter().all(|file| !file.is_edited) {
        return Ok(Outcome::unchanged(format!("Package repo {shown} is absent")).into());
    }
    let comment = format!("Package repo '{shown}' will be removed");
    let apply = move || {
        save(ctx, &files)?;
        let changes = dict! { "repo" => &shown };
        if let Some(id) = &state.keyid {
            if let Err(problem) = keys::remove(ctx, id) {
                return Ok(Outcome::failed(
                    format!("Removed repo {shown}, but failed to remove its key: {problem}"),
                    changes,
                ));
            }
            changes.insert("keyid", id);
        }
        after_change(ctx, &shown, true, Outcome::changed(format!("Removed repo {shown}"), changes))
    };
    Ok(Plan::new(comment, Dict::new(), apply).rehearsed().into())
}
