//! `natron ready`: whether a site can move from Salt.
//!
//! The trees are read as text, and also compiled, which finds the names that templates put together.

mod report;
mod supply;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use natron_api::{Files, Need};
use natron_data::{Diagnostic, Dict, Result, Value, yaml};
use natron_engine::Catalog;
use natron_python::{File, Kind};

pub use self::report::Readiness;
use self::supply::{Status, Supply};
use crate::differences::{self, Place};
use crate::job::Site;
use crate::mentions::Mentions;
use crate::{Configure, Minion, Progress, check};

/// A file that is larger is data, and is not read.
const MAX_TEXT: u64 = 4 << 20;

/// One daemon's configuration.
pub struct Options {
    pub opts: Dict,
    /// What it asks for that Natron lacks. The subject of each is an option.
    pub lacks: Vec<Diagnostic>,
    /// The options that only templates read.
    pub unknown: Vec<Diagnostic>,
}

pub struct Question<'a> {
    pub configure: Configure<'a>,
    pub minions: &'a [Minion],
    pub options: Vec<Options>,
    /// The built-in functions of a master.
    pub runners: Vec<String>,
    pub wheels: Vec<String>,
}

struct Use {
    status: Status,
    places: BTreeSet<Place>,
}

/// By what a name is, and the name.
type Uses = BTreeMap<(&'static str, String), Use>;

struct Survey<'a> {
    supply: Supply<'a>,
    uses: Uses,
    /// By the state function and how it differs.
    differences: BTreeMap<(String, String), BTreeSet<Place>>,
}

pub fn ready(question: &Question<'_>, progress: Progress<'_>) -> Result<Readiness> {
    let site = Site::open(question.configure)?;
    let job = site.job_of(&site.config.id, Some(Dict::new()));
    let mut paths = files_of(&*site.shelf)?;
    paths.extend(job.session.with_pillar_tree(|tree, _| files_of(&*tree.scope.files))??);
    paths.extend(external_pillar_files(&site.config.ext_pillar));
    paths.extend(Kind::all().flat_map(|kind| loose_modules(kind, &site.config.opts)));
    let supply = Supply::new(&job.session, question, &paths);
    let mut survey = Survey { supply, uses: Uses::new(), differences: BTreeMap::new() };
    let mut files = 0;
    for (local, path) in &paths {
        let is_small = local.metadata().is_ok_and(|file| file.len() <= MAX_TEXT);
        let bytes = if is_small {
            std::fs::read(local).map_err(|cause| natron_host::failure("read", local, &cause))?
        } else {
            continue;
        };
        if !bytes.contains(&0) {
            files += 1;
            let file = local.to_string_lossy();
            survey.read(path, &String::from_utf8_lossy(&bytes), &|line| Place { file: file.to_string(), line });
        }
    }
    for options in &question.options {
        survey.options(options)?;
    }
    for used in check::states_in_use(question.configure, question.minions, progress)? {
        survey.name(Kind::States, &used.function, used.place.clone(), used.is_sure);
        used.differences.into_iter().for_each(|(place, how)| survey.differs(&used.function, how, place));
    }
    survey.plugins();
    let Survey { mut uses, mut differences, supply } = survey;
    // A checkout in the cache is no use to whoever has to mend the file.
    let in_tree = |place: Place| match paths.get(Path::new(&place.file)) {
        Some(path) if Path::new(&place.file).starts_with(&site.config.cachedir) => {
            Place { file: path.clone(), ..place }
        }
        _ => place,
    };
    for places in uses.values_mut().map(|used| &mut used.places).chain(differences.values_mut()) {
        *places = std::mem::take(places).into_iter().map(in_tree).collect();
    }
    Ok(Readiness { uses, differences, files, stock_packages: supply.left_behind() })
}

/// Each file that may name something, and its path in its tree.
fn files_of(tree: &dyn Files) -> Result<BTreeMap<PathBuf, String>> {
    let is_document = |path: &str| {
        path.split('/').any(|part| part.starts_with('.'))
            || [".md", ".rst", ".adoc", ".html", ".example", ".sample"].iter().any(|end| path.ends_with(end))
    };
    let mut files = BTreeMap::new();
    for saltenv in tree.environments() {
        for path in tree.list(&saltenv, "")?.files.iter().filter(|path| !is_document(path)) {
            files.extend(tree.find(&saltenv, path)?.map(|local| (local, path.clone())));
        }
    }
    Ok(files)
}

/// The files beside those that the `stack` pillar is configured with, which are templates too.
fn external_pillar_files(ext_pillar: &Value) -> Vec<(PathBuf, String)> {
    let stacks = ext_pillar.to_vec().unwrap_or_default().into_iter().filter_map(|entry| entry.as_dict()?.get("stack"));
    let configs = stacks.flat_map(|stack| stack.to_vec().unwrap_or_else(|| vec![stack]));
    let beside = |config: Value| natron_host::Host::new().walk(Path::new(config.as_str()?).parent()?).ok();
    let files = configs.filter_map(beside).flatten().filter(|(_, metadata)| metadata.is_file());
    files.map(|(path, _)| (path.clone(), path.display().to_string())).collect()
}

/// The site's modules that are outside its trees, each as if it were in one.
fn loose_modules(kind: Kind, opts: &Dict) -> Vec<(PathBuf, String)> {
    let named = |file: File| (file.path, format!("_{}/{}.py", kind.directory(), file.stem));
    natron_python::scan(&kind.directories(opts)).into_iter().map(named).collect()
}

impl Survey<'_> {
    fn note(
        &mut self,
        what: &'static str,
        name: &str,
        place: Place,
        status: impl FnOnce(&Supply<'_>) -> Option<Status>,
    ) {
        let key = (what, name.to_owned());
        if let Some(known) = self.uses.get_mut(&key) {
            known.places.insert(place);
        } else if let Some(status) = status(&self.supply) {
            self.uses.insert(key, Use { status, places: [place].into() });
        }
    }

    fn name(&mut self, kind: Kind, name: &str, place: Place, is_sure: bool) {
        if (kind, name) == (Kind::Renderers, "mako") {
            self.note("import", name, place.clone(), |supply| supply.library(name));
        }
        self.note(kind.noun(), name, place, |supply| supply.status(kind, name).or(is_sure.then_some(Status::Unknown)));
    }

    fn differs(&mut self, function: &str, how: String, place: Place) {
        self.differences.entry((function.to_owned(), how)).or_default().insert(place);
    }

    fn read(&mut self, path: &str, text: &str, place: &dyn Fn(usize) -> Place) {
        let found = Mentions::of(path, text, &check::is_like_a_state);
        for mention in found.names {
            self.name(mention.kind, &mention.name, place(mention.line), mention.is_sure);
        }
        for import in found.imports {
            match supply::function_imported(&import.name) {
                Some((kind, function)) => self.name(kind, &function, place(import.line), false),
                None => {
                    if let Some((name, status)) = self.supply.import(&import) {
                        self.note("import", &name, place(import.line), |_| Some(status));
                    }
                }
            }
        }
        for written in found.states {
            let Some((module, function)) = written.function.split_once('.') else { continue };
            let Some(schema) = self.supply.session.schema(module, function) else { continue };
            let params = schema.params();
            for argument in written.arguments.iter().filter(|argument| argument.value.is_truthy()) {
                if params.iter().any(|param| param.need == Need::Unsupported && param.answers_to(&argument.name)) {
                    let name = format!("{} of {}", argument.name, written.function);
                    self.note("argument", &name, place(argument.line), |_| Some(Status::lacking()));
                }
                let scheme = argument.text.trim_start_matches(['\'', '"']).split_once("://").map(|(scheme, _)| scheme);
                if let Some(scheme @ ("ftp" | "s3" | "swift")) = scheme.filter(|_| argument.name == "source") {
                    self.note("source", &format!("{scheme}://"), place(argument.line), |_| Some(Status::lacking()));
                }
            }
            for (line, how) in differences::of_written(&written, &params) {
                self.differs(&written.function, how, place(line));
            }
        }
    }

    fn options(&mut self, options: &Options) -> Result<()> {
        for lack in &options.lacks {
            let status = Status::Missing { packages: Vec::new(), reason: lack.message().to_owned() };
            let name = lack.subject().unwrap_or_default().to_owned();
            let places = self.uses.remove(&("option", name.clone())).map(|earlier| earlier.places).unwrap_or_default();
            self.uses.insert(
                ("option", name),
                Use { status, places: places.into_iter().chain([lack.span().into()]).collect() },
            );
        }
        for (name, value, span) in options.opts.spanned().into_iter().filter(|(.., span)| span.is_known()) {
            let is_own = options.unknown.iter().any(|unknown| unknown.span() == span);
            self.note("option", &name.to_str(), span.into(), |_| {
                Some(if is_own { Status::Own } else { Status::BuiltIn })
            });
            // In block form, it reads as a file of the tree does.
            let style = yaml::DumpOptions { flow_style: Some(false), ..yaml::DumpOptions::default() };
            let text = yaml::dump(&Dict::from_iter([(name.clone(), value)]).into(), &style)?;
            for mention in Mentions::of("", &text, &|_| false).names {
                let is_sure = mention.is_sure
                    || mention.line == 1
                    || matches!(mention.kind, Kind::Pillar | Kind::Tops | Kind::Engines | Kind::Beacons);
                self.name(mention.kind, &mention.name, span.into(), is_sure);
            }
        }
        Ok(())
    }

    /// A beacon, an engine or a returner in the tree is there to be used, though its configuration may be elsewhere.
    fn plugins(&mut self) {
        let is_plugin =
            |(kind, _): &&(Kind, File)| matches!(kind, Kind::Beacons | Kind::Engines | Kind::Returners | Kind::Sdb);
        let plugins = self.supply.own.iter().filter(is_plugin);
        for (kind, stem, file) in
            Vec::from_iter(plugins.map(|(kind, own)| (*kind, own.stem.clone(), own.path.display().to_string())))
        {
            self.name(kind, &stem, Place { file, line: 1 }, true);
        }
    }
}
