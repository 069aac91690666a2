//! `natron check`: the mistakes in a site's trees.
//!
//! Each minion's pillar and highstate are compiled, and then each file that none of those read is compiled alone.
//! What comes of that is evidence, which `judge` weighs: a mistake that other grains or pillar might cure is no finding.

mod fights;
mod judge;
mod purpose;
mod report;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;
use natron_api::{Files, Functions, Job as _};
use natron_data::{Code, Diagnostic, Dict, Report, Result, Source, SourceFile, Span, Value, error, warning};
use natron_engine::{Catalog, Chunk, Program};
use natron_python::Kind;
use natron_python::catalog::{self, Offer};
use natron_tree::{High, TopRule, Tree};

use self::judge::{Certainty, Evidence};
pub use self::report::Checked;
use crate::differences::StateInUse;
use crate::fleet::share_out;
use crate::job::{Job, Site};
use crate::mentions::{Mention, Mentions};
use crate::{Configure, Minion, Progress, sources};

/// Checks the trees for some minions. The files that none of them reads are checked as the first would read them.
pub fn check(configure: Configure<'_>, minions: &[Minion], progress: Progress<'_>) -> Result<Checked> {
    Ok(gather(configure, minions, progress, false)?.judge())
}

/// Each state that the trees compile to, for these minions or alone.
pub(crate) fn states_in_use(
    configure: Configure<'_>,
    minions: &[Minion],
    progress: Progress<'_>,
) -> Result<Vec<StateInUse>> {
    Ok(gather(configure, minions, progress, true)?.in_use.unwrap_or_default().into_values().collect())
}

/// Whether a name is a state's, or one half of it is, as the other may be the slip.
pub(crate) fn is_like_a_state(name: &str) -> bool {
    name.split_once('.').is_some_and(|(module, function)| {
        catalog::offer(Kind::States, module).is_some() || catalog::has_function_named(Kind::States, function)
    })
}

fn gather(
    configure: Configure<'_>,
    minions: &[Minion],
    progress: Progress<'_>,
    keeps_states: bool,
) -> Result<Evidence> {
    let gathered = share_out(minions, progress, |queue| {
        let (site, mut evidence) = (Site::open(configure)?, Evidence::new(keeps_states));
        for (_, minion) in queue {
            Checker::new(&site, minion, &mut evidence).highstate(minion);
        }
        Ok(evidence)
    })?;
    let mut evidence = gathered.into_iter().fold(Evidence::new(keeps_states), Evidence::join);
    if let Some(first) = minions.first() {
        Checker::new(&Site::open(configure)?, first, &mut evidence).the_rest()?;
    }
    Ok(evidence)
}

struct Checker<'a> {
    job: Job<'a>,
    evidence: &'a mut Evidence,
    /// Its pillar has errors, or needs a live minion.
    is_pillar_doubtful: bool,
}

impl<'a> Checker<'a> {
    fn new(site: &'a Site, minion: &Minion, evidence: &'a mut Evidence) -> Self {
        let (job, mut report, read) = (site.job(minion), Report::default(), RefCell::new(Vec::new()));
        let note = |data: Dict| read.borrow_mut().extend(data.map().values().map(|entry| entry.span.source));
        job.load_pillar(Some(&note), &mut report);
        evidence.pillar_read.extend(read.take().into_iter().filter_map(Source::name));
        let has_errors = report.has_errors();
        let mut checker = Self { job, evidence, is_pillar_doubtful: false };
        let certainty = checker.weigh(report, if minion.is_local { Certainty::Local } else { Certainty::Sure });
        checker.is_pillar_doubtful = has_errors || certainty == Certainty::Alone;
        checker
    }

    /// Adds a report to the evidence. Returns its certainty, which is less sure if a live minion was needed.
    fn weigh(&mut self, report: Report, certainty: Certainty) -> Certainty {
        let unknowns = self.job.take_unknowns();
        let certainty = if unknowns.is_empty() && !self.is_pillar_doubtful { certainty } else { Certainty::Alone };
        self.evidence.unknowns.extend(unknowns);
        for problem in report.into_all() {
            self.evidence.add(problem, certainty);
        }
        certainty
    }

    fn highstate(mut self, minion: &Minion) {
        let certainty = match (minion.is_local, self.job.session.pillar().is_empty()) {
            (false, _) => Certainty::Sure,
            (true, false) => Certainty::Local,
            (true, true) => Certainty::Bare,
        };
        let mut report = Report::default();
        let high = self.job.render_top(&mut report);
        self.states(high, report, certainty);
    }

    fn states(&mut self, high: High, rendering: Report, certainty: Certainty) {
        let is_whole = !rendering.has_errors();
        let certainty = self.weigh(rendering, certainty);
        let mut report = Report::default();
        let compiled = self.job.compile(high, &mut report);
        self.evidence.read.extend(compiled.read.into_iter().map(|(saltenv, sls, _)| (saltenv, sls)));
        self.evidence.declare(&compiled.program, certainty > Certainty::Alone && is_whole);
        self.evidence.note_states(&compiled.program, certainty > Certainty::Alone);
        for problem in compiled.program.missing_listened() {
            report.push(problem);
        }
        for fight in fights::find(&compiled.program) {
            report.push(fight);
        }
        for problem in report.into_all() {
            if problem.code() == Code::UnknownArgument && self.is_template_variable(&compiled.program, &problem) {
                continue;
            }
            // A file that did not render may hold what a requisite names.
            let is_unsure = !is_whole && problem.code() == Code::MissingRequisite;
            self.evidence.add(problem, if is_unsure { Certainty::Alone } else { certainty });
        }
        self.arguments(&compiled.program, certainty);
    }

    /// Whether an argument that looks like a slip is one that the state's template reads.
    fn is_template_variable(&self, program: &Program, problem: &Diagnostic) -> bool {
        let name = problem.subject().unwrap_or_default();
        let has_it = |chunk: &&Chunk| chunk.low.flag("template") && chunk.low.span(name) == problem.span();
        let Some(chunk) = program.declared().iter().find(has_it) else { return false };
        let read = |need| self.job.meet(chunk, need).unwrap_or_default();
        let needs = sources::needs(chunk);
        let texts = needs.iter().flat_map(read).filter_map(|file| self.job.site.shelf.content(&file.local).ok());
        let own = chunk.low.get("contents").map(|contents| contents.to_string());
        let mut texts = texts.map(|text| String::from_utf8_lossy(&text).into_owned()).chain(own);
        texts.any(|text| text.lines().any(|line| line.contains('{') && judge::has_word(line, name)))
    }

    fn arguments(&mut self, program: &Program, certainty: Certainty) {
        let (mut report, mut rendered) = (Report::default(), HashSet::default());
        for chunk in program.declared().iter().filter(|chunk| !chunk.low.get("fun").unwrap_or_default().is_none()) {
            for mistake in chunk.mistakes(&*self.job.session) {
                report.push(mistake);
            }
            for mistake in self.missing_calls(chunk) {
                report.push(mistake);
            }
            let mut templates = Report::default();
            for need in sources::needs(chunk) {
                let files = report.check(self.job.meet(chunk, &need)).unwrap_or_default();
                // Once is enough for the states of one loop.
                for file in
                    files.iter().filter(|file| file.is_template && rendered.insert((need.span, file.local.clone())))
                {
                    templates
                        .check(self.job.content(chunk, file).map_err(|problem| problem.note("used at", need.span)));
                }
            }
            if let Some(content) = self.job.own_content(chunk) {
                _ = templates.check(content);
            }
            // An accumulator is filled as a run goes.
            let is_early = templates.errors().any(|problem| problem.subject() == Some("accumulator"));
            self.weigh(if is_early { Report::default() } else { templates }, certainty);
        }
        self.weigh(report, certainty);
    }

    /// The functions that a `module.run` lists, and that do not exist.
    fn missing_calls(&self, chunk: &Chunk) -> Vec<Diagnostic> {
        let session = &self.job.session;
        let missing = |(label, _, span): (Value, Value, Span)| {
            let label = label.to_str();
            let name = label.split(':').next().filter(|name| name.contains('.') && !session.has_function(name))?;
            let problem = error!("Natron has no function `{name}`").about(Code::UnknownFunction).at(span);
            Some(catalog::advise(problem.suggest(name, session.function_names()), Kind::Modules, name))
        };
        if &*chunk.module == "module" {
            chunk.low.spanned().into_iter().filter_map(missing).collect()
        } else {
            Vec::new()
        }
    }

    /// The top files whole, and the files that no minion has read.
    fn the_rest(mut self) -> Result<()> {
        self.evidence.has_nodegroups = !self.job.site.config.nodegroups.is_empty();
        let (session, mut report) = (self.job.session.clone(), Report::default());
        let (tops, pillar_files) = session.with_pillar_tree(|tree, settings| {
            let tops = self.top_rules(&tree, tree.pillar_rules(settings, &mut report), &mut report);
            (tops, self.unread(&*tree.scope.files))
        })?;
        self.weigh(report, Certainty::Alone);
        let mut pillar_paths = HashSet::default();
        for Lone { saltenv, sls, local } in pillar_files? {
            let is_at = |source: &Source| source.name().is_some_and(|name| *name == *local);
            if !tops.iter().any(is_at) && !self.evidence.pillar_read.contains(&*local) {
                let mut report = Report::default();
                session.with_pillar_tree(|tree, _| tree.read_pillar(&saltenv, &sls, &mut report))?;
                self.weigh(report, Certainty::Alone);
            }
            pillar_paths.insert(local);
        }
        let (tree, mut report) = (session.state_tree(), Report::default());
        let tops = self.top_rules(&tree, tree.top_rules(self.job.top_settings(), &mut report), &mut report);
        self.weigh(report, Certainty::Alone);
        for file in self.unread(&*self.job.site.shelf)? {
            let is_top = tops.iter().any(|source| source.name().is_some_and(|name| *name == *file.local));
            let is_read = self.evidence.read.contains(&(file.saltenv.clone(), file.sls.clone()));
            if !is_top && !pillar_paths.contains(&file.local) {
                if !is_read {
                    self.alone(&file);
                }
                self.unknown_names(&file);
            }
        }
        Ok(())
    }

    /// Reports what is wrong with each rule, whomever it matches. Returns the files that hold them.
    fn top_rules(&self, tree: &Tree<'_>, rules: Vec<TopRule>, report: &mut Report) -> BTreeSet<Source> {
        let served = tree.scope.files.environments();
        for rule in &rules {
            let about_target = |words: &String| warning!("{words}").about(Code::Target).at(rule.span);
            if let Some(target) = report.check(tree.parse_target(rule).map_err(|problem| problem.about(Code::Target))) {
                for warning in target.warnings().iter().chain(&target.suspicions()) {
                    report.push(target.diagnostic(warning).at(rule.span));
                }
                if target.reads_pillar() && tree.scope.secret && !tree.config.ext_pillar_first {
                    let slip = about_target(&"a pillar top file is matched before there is any pillar to match".into());
                    report.push(slip.hint("match on the id or on grains"));
                }
            }
            if let Some(reason) = &rule.ignored {
                let slip = warning!("the target '{}' of '{}' is ignored: {reason}", rule.target, rule.saltenv);
                let hint = "move it to the top file that counts, or give it a target of its own";
                report.push(slip.about(Code::IgnoredTop).at(rule.span).hint(hint));
            } else if served.iter().any(|env| *env == rule.saltenv || env == "__env__") {
                for missing in tree.missing_from(rule) {
                    report.push(missing);
                }
            } else {
                // It may be served elsewhere, unless it is nearly the name of one that is served here.
                let slip = warning!("there is no environment '{}' here", rule.saltenv).at(rule.span);
                let slip = slip.suggest(&rule.saltenv, &served);
                let code = if slip.advice().is_some() { Code::IgnoredTop } else { Code::Unknowable };
                report.push(slip.about(code));
            }
        }
        rules.iter().map(|rule| rule.span.source).collect()
    }

    /// Every SLS file that has a name to be read by, other than the top files.
    fn unread(&mut self, files: &dyn Files) -> Result<Vec<Lone>> {
        let (mut found, top) = (Vec::new(), self.job.site.config.state_top.trim_start_matches("salt://"));
        for saltenv in files.environments().into_iter().filter(|env| env != "__env__") {
            for path in &files.list(&saltenv, "")?.files {
                let Some(stem) = path.strip_suffix(".sls") else { continue };
                let Some(local) = files.find(&saltenv, path)?.map(|local| local.to_string_lossy().into_owned()) else {
                    continue;
                };
                self.evidence.files.insert(local.clone());
                let name = stem.strip_suffix("/init").unwrap_or(stem);
                if name.contains('.') {
                    self.evidence.excuse(&local, "its path has a dot in it, so no SLS name leads to it");
                } else if name != stem && files.find(&saltenv, &format!("{name}.sls"))?.is_some() {
                    self.evidence.excuse(&local, &format!("{name}.sls is read in its place"));
                } else if path != top {
                    found.push(Lone { saltenv: saltenv.clone(), sls: name.replace('/', "."), local });
                }
            }
        }
        // A file comes before those below it, which it often includes.
        found.sort_by(|a, b| (&a.saltenv, &a.sls).cmp(&(&b.saltenv, &b.sls)));
        Ok(found)
    }

    /// The functions that a file spells out and that do not exist, wherever in it they are.
    fn unknown_names(&mut self, file: &Lone) {
        let text = std::fs::read_to_string(&file.local).unwrap_or_default();
        let (session, source) = (&self.job.session, OnceCell::new());
        let mut written = Mentions::of(&file.local, &text, &is_like_a_state).names;
        written.retain(|mention| {
            mention.is_sure && catalog::offer(mention.kind, &mention.name) != Some(Offer::NotForLinux)
        });
        for Mention { kind, name, line, .. } in written {
            let problem = match (kind, name.split_once('.')) {
                (Kind::States, Some((module, function))) if session.schema(module, function).is_none() => {
                    error!("Natron has no state function `{name}`").suggest(&name, session.state_names())
                }
                (Kind::Modules, _) if !session.has_function(&name) => {
                    error!("Natron has no function `{name}`").suggest(&name, session.function_names())
                }
                _ => continue,
            };
            let span = source.get_or_init(|| SourceFile::new(&file.local, &*text)).line(line);
            let problem = catalog::advise(problem, kind, &name).about(Code::UnknownFunction).at(span);
            self.evidence.written.push(problem);
        }
    }

    fn alone(&mut self, file: &Lone) {
        let mut report = Report::default();
        let high = self.job.render_sls(&file.saltenv, std::slice::from_ref(&file.sls), &mut report);
        let text = std::fs::read_to_string(Path::new(&file.local)).unwrap_or_default();
        if purpose::holds_states(&text, &high, &*self.job.session) {
            return self.states(high, report, Certainty::Alone);
        }
        let mut syntax = Report::default();
        let is_syntax =
            |problem: &Diagnostic| matches!(problem.code(), Code::TemplateSyntax | Code::DataSyntax | Code::Unknowable);
        if !high.data.is_empty() || report.errors().any(|problem| !is_syntax(problem)) {
            self.evidence
                .excuse(&file.local, "it names no state function, so it may be data, a reactor or an orchestration");
        }
        for problem in report.into_all().into_iter().filter(is_syntax) {
            syntax.push(problem);
        }
        self.weigh(syntax, Certainty::Alone);
    }
}

/// An SLS file.
struct Lone {
    saltenv: String,
    sls: String,
    local: String,
}
