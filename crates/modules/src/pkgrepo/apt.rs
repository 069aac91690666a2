//! `pkgrepo` on apt.

use std::path::{Path, PathBuf};

use natron_api::{Inspection, Outcome, Params, Plan};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::Command;
use natron_host::packages::Options;

use super::sources::{MAIN_LIST, Source, SourceFile, parse_name};
use super::{Absent, Managed, Switch, keys, note_change, without_password};
use crate::Ctx;
use crate::pkg::packages;

#[derive(Params)]
pub(super) struct Settings {
    /// On apt, the file that a new source is written to.
    file: Option<PathBuf>,
    /// On apt, remove everything else from `file`.
    #[default(false)]
    clean_file: bool,
    /// On apt, the suite, in place of the one in `name`.
    dist: Option<String>,
    /// On apt, the components, with commas between them.
    comps: Option<String>,
    /// On apt, the architectures, with commas between them.
    architectures: Option<String>,
    /// On apt, the file of the key that signs it.
    signedby: Option<String>,
    /// On apt, use it although it is not signed.
    trusted: Option<Switch>,
    /// On apt, fetch the lists after a change.
    #[default(true)]
    #[alias("refresh_db")]
    refresh: bool,
}

impl Settings {
    /// The named source, with what the other arguments say of it.
    fn source(&self, name: &str) -> Result<Source> {
        let mut source = parse_name(name)?;
        let words = |list: &str| list.split(',').map(|word| word.trim().to_owned()).collect::<Vec<_>>();
        source.suite = self.dist.clone().unwrap_or(source.suite);
        source.components = self.comps.as_deref().map_or(source.components, words);
        let options = [
            ("arch", self.architectures.as_deref().map(|list| words(list).join(","))),
            ("signed-by", self.signedby.clone()),
            ("trusted", self.trusted.filter(|trusted| trusted.0).map(|_| "yes".to_owned())),
        ];
        options
            .into_iter()
            .for_each(|(name, value)| value.into_iter().for_each(|value| source.set_option(name, value)));
        if parse_name(&source.to_string()).ok().is_none_or(|read| !read.means(&source)) {
            bail!("the arguments do not make one line of sources.list");
        }
        Ok(source)
    }
}

/// The first source that overlaps the wanted one, and its file. One that is just as wanted comes before any other.
fn find(ctx: &Ctx, wanted: &Source) -> Result<Option<(SourceFile, Source)>> {
    let rank = |source: &Source| (!source.means(wanted), source.disabled);
    let best = |file: SourceFile| {
        let found = file.sources().filter(|own| own.overlaps(wanted)).min_by_key(|own| rank(own)).cloned();
        found.map(|source| (file, source))
    };
    Ok(SourceFile::all(ctx.host())?.into_iter().filter_map(best).min_by_key(|(_, source)| rank(source)))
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
    for file in SourceFile::all(ctx.host())? {
        for source in file.sources() {
            let sources = by_uri.get(&*source.uri).and_then(|all| all.as_list().cloned()).unwrap_or_default();
            sources.push(describe(&file.path, source));
            by_uri.insert(&source.uri, sources);
        }
    }
    Ok(by_uri)
}

pub(super) fn get(ctx: &Ctx, repo: &str) -> Result<Dict> {
    let found = match repo.strip_prefix("ppa:") {
        Some(ppa) => find_ppa(ctx, ppa)?,
        None => find(ctx, &parse_name(repo)?)?,
    };
    Ok(found.map(|(file, source)| describe(&file.path, &source)).unwrap_or_default())
}

fn find_ppa(ctx: &Ctx, ppa: &str) -> Result<Option<(SourceFile, Source)>> {
    let is_it = |source: &&Source| {
        source.kind == "deb"
            && !source.disabled
            && source.uri.contains("ppa.launchpad")
            && source.uri.contains(&format!("/{ppa}/"))
    };
    Ok(SourceFile::all(ctx.host())?.into_iter().find_map(|file| {
        let found = file.sources().find(is_it).cloned();
        found.map(|source| (file, source))
    }))
}

fn ppa_of<'a>(name: &'a str, ppa: Option<&'a str>) -> Option<&'a str> {
    ppa.map(|ppa| ppa.trim_start_matches("ppa:")).or(name.strip_prefix("ppa:"))
}

/// Fetches the lists now, so that a bad source fails its own state.
fn after_change(ctx: &Ctx, name: &str, refresh: bool, outcome: Outcome) -> Result<Outcome> {
    note_change(ctx, name);
    match packages(ctx)?.refresh_if(Some(refresh && !ctx.host().is_preview()), &Options::default()) {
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
        let is_there = find_ppa(ctx, &ppa["ppa:".len()..])?.is_some();
        return Ok(if is_there {
            unchanged.into()
        } else {
            Plan::new(comment, dict! { "repo" => shown }, move || add_ppa(ctx, &ppa)).rehearsed().into()
        });
    }
    state.keys.check()?;
    let (named, settings) = (parse_name(&state.name)?, &state.apt);
    let mut wanted = settings.source(&state.name)?;
    wanted.disabled = !state.is_enabled()?;
    let found = match find(ctx, &wanted)? {
        None => find(ctx, &named)?,
        found => found,
    };
    wanted.comment = match (&state.comments[..], &found) {
        ([], Some((_, old))) if wanted.comment.is_empty() => old.comment.clone(),
        ([], _) => wanted.comment,
        (comments, _) => comments.join(" ").replace('\n', " ").trim().to_owned(),
    };
    let own_file = settings
        .file
        .clone()
        .filter(|_| settings.clean_file)
        .map(|path| SourceFile::read(ctx.host(), path))
        .transpose()?;
    let has_others = own_file.is_some_and(|file| file.sources().any(|own| !own.disabled && !own.means(&wanted)));
    let lacks_key = state.keys.are_given()
        && wanted.option("signed-by").is_some_and(|key| key.starts_with('/') && !ctx.host().exists(key));
    let changes = match &found {
        None => dict! { "repo" => &shown },
        Some((_, old)) if old.means(&wanted) && old.comment == wanted.comment => match has_others || lacks_key {
            true => dict! { "repo" => &shown },
            false => return Ok(unchanged.into()),
        },
        Some((file, old)) => differences(&describe(&file.path, old), &describe(&file.path, &wanted)),
    };
    let outcome = Outcome::changed(format!("Configured package repo '{shown}'"), changes.clone());
    let apply = move || {
        state.keys.install(ctx, wanted.option("signed-by"))?;
        write(ctx, &state.apt, found, wanted)?;
        after_change(ctx, &state.name, state.apt.refresh, outcome)
    };
    Ok(Plan::new(comment, changes, apply).rehearsed().into())
}

fn differences(old: &Dict, new: &Dict) -> Dict {
    let hidden = |value: Value| value.as_str().map_or_else(|| value.clone(), |text| without_password(text).into());
    let change = |(key, new): (Value, Value)| {
        let old = old.get(&key).filter(|old| *old != new && key != "enabled")?;
        Some((key, dict! { "old" => hidden(old), "new" => hidden(new) }))
    };
    new.items().into_iter().filter_map(change).collect()
}

/// A source that is there is changed where it is. A new one goes in the state's file.
fn write(ctx: &Ctx, settings: &Settings, found: Option<(SourceFile, Source)>, wanted: Source) -> Result<()> {
    let path = settings.file.clone().unwrap_or_else(|| MAIN_LIST.into());
    if settings.clean_file && settings.file.is_none() {
        return Err(error!("`clean_file` needs `file`"));
    }
    match found.filter(|(file, _)| !settings.clean_file || file.path != path) {
        Some((mut file, old)) if !settings.clean_file => {
            file.replace(&old, Some(wanted));
            file.save(ctx.host())
        }
        elsewhere => {
            let mut file =
                if settings.clean_file { SourceFile::parse(path, "") } else { SourceFile::read(ctx.host(), path)? };
            file.add(wanted);
            file.save(ctx.host())?;
            // apt refuses a repository that is listed twice with different options.
            elsewhere.map_or(Ok(()), |(mut file, old)| {
                file.replace(&old, None);
                file.save(ctx.host())
            })
        }
    }
}

fn add_ppa(ctx: &Ctx, ppa: &str) -> Result<Outcome> {
    let program = ctx
        .host()
        .require_program("add-apt-repository")
        .map_err(|problem| problem.hint("install software-properties-common"))?;
    if !ctx.host().is_preview() {
        ctx.host().run(&Command::new(program).args(["-y", ppa]))?.check()?;
    }
    after_change(ctx, ppa, true, Outcome::changed(format!("Configured package repo '{ppa}'"), dict! { "repo" => ppa }))
}

pub(super) fn absent(ctx: &Ctx, state: Absent) -> Result<Inspection<'_>> {
    let ppa = ppa_of(&state.name, state.ppa.as_deref());
    let shown = ppa.map_or_else(|| without_password(&state.name), |ppa| format!("ppa:{ppa}"));
    let unwanted = match ppa {
        Some(ppa) => find_ppa(ctx, ppa)?.map(|(_, source)| source),
        None => Some(parse_name(&state.name)?),
    };
    let mut edited = Vec::new();
    for mut file in SourceFile::all(ctx.host())? {
        let is_meant = |own: &&Source| {
            let same_kind = |unwanted: &Source| {
                if ppa.is_some() { Source { kind: own.kind.clone(), ..unwanted.clone() } } else { unwanted.clone() }
            };
            unwanted.as_ref().is_some_and(|unwanted| {
                own.overlaps(&same_kind(unwanted)) && own.option("arch") == unwanted.option("arch")
            })
        };
        let doomed: Vec<_> = file.sources().filter(is_meant).cloned().collect();
        for old in &doomed {
            let mut left = old.clone();
            left.components.retain(|own| {
                unwanted.as_ref().is_some_and(|it| !it.components.is_empty() && !it.components.contains(own))
            });
            file.replace(old, Some(left).filter(|left| !left.components.is_empty()));
        }
        edited.extend((!doomed.is_empty()).then_some(file));
    }
    if edited.is_empty() {
        return Ok(Outcome::unchanged(format!("Package repo {shown} is absent")).into());
    }
    let comment = format!("Package repo '{shown}' will be removed");
    let apply = move || {
        edited.iter().try_for_each(|file| file.save(ctx.host()))?;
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
