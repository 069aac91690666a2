//! The states whose result would not be Salt's. `docs/differences.md` has a row for each rule.

use natron_api::Param;
use natron_data::{Dict, Span, Value, glob};
use natron_engine::{Chunk, Program};

use crate::mentions::WrittenState;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub file: String,
    pub line: usize,
}

impl From<Span> for Place {
    fn from(span: Span) -> Self {
        Self { file: span.source.name().unwrap_or_default().to_string(), line: span.line as usize }
    }
}

/// A state that the trees compile to.
pub(crate) struct StateInUse {
    pub function: String,
    pub place: Place,
    /// A top file leads to it.
    pub is_sure: bool,
    pub differences: Vec<(Place, String)>,
}

impl StateInUse {
    pub(crate) fn of(chunk: &Chunk, program: &Program, is_sure: bool) -> Self {
        let function = chunk.full_function();
        let differences = of_compiled(&State { function: &function, arguments: &chunk.low }, chunk, program);
        Self { function, place: chunk.span.into(), is_sure, differences }
    }
}

struct State<'a> {
    pub function: &'a str,
    pub arguments: &'a Dict,
}

impl State<'_> {
    fn has(&self, argument: &str) -> bool {
        self.arguments.flag(argument)
    }

    fn is(&self, argument: &str, flag: bool) -> bool {
        self.arguments.get(argument).is_some_and(|value| value.as_bool() == Some(flag))
    }

    /// Whether the text of one of some arguments, or of an item of one, passes a test.
    fn any(&self, arguments: &[&str], test: impl Fn(&str) -> bool) -> bool {
        let values = arguments.iter().filter_map(|argument| self.arguments.get(*argument));
        values.flat_map(|value| value.to_vec().unwrap_or_else(|| vec![value])).any(|value| test(&value.to_str()))
    }

    fn is_guarded(&self) -> bool {
        self.has("onlyif") || self.has("unless")
    }
}

/// Globs of state functions, when one differs, and how.
type Rule = (&'static str, fn(&State<'_>) -> bool, &'static str);

#[rustfmt::skip]
const RULES: &[Rule] = &[
    ("*", |state| state.is("onlyif", false) || state.is("unless", true),
        "`onlyif: false` and `unless: true` hold the state back, where Salt runs it"),
    ("user.present git.* pkg.* file.* archive.*", |state| state.is_guarded() && (state.has("shell") || state.has("timeout")),
        "the guard does not take the state's `shell` or `timeout` for its own, as in Salt"),
    ("cmd.*", |state| state.is_guarded() && state.has("success_retcodes"),
        "`success_retcodes` counts for the command alone, where Salt gives it to the guard too"),
    ("*", |state| state.has("creates") && state.has("cwd") && state.any(&["creates"], |path| !path.starts_with(['/', '{'])),
        "a relative `creates` is looked for in `cwd`, where Salt looks in its own directory"),
    ("file.keyvalue", |state| !state.has("append_if_not_found") && !state.has("prepend_if_not_found") && !state.has("uncomment"),
        "it fails if the key is missing, where Salt succeeds"),
    ("file.line", |state| state.any(&["mode"], |mode| mode == "replace"),
        "it fails if there is nothing to replace, where Salt succeeds"),
    ("file.line", |state| state.has("location"),
        "the line is added once, where Salt may add it on every run"),
    ("file.tidied", |state| state.has("age") != state.has("size"),
        "the one limit is applied, where Salt removes every file that matches"),
    ("file.tidied", |state| state.has("rmdirs"),
        "an old directory with new files stays, where Salt removes it"),
    ("file.symlink", |state| state.has("force"),
        "`force` replaces a directory, where Salt fails"),
    ("file.managed", |state| state.has("encoding") && state.has("source"),
        "`encoding` is used, where Salt ignores it beside `source`"),
    ("file.line file.keyvalue file.blockreplace file.append file.prepend file.comment", |state| state.has("encoding"),
        "`encoding` is used, where Salt ignores or refuses it"),
    ("file.managed", |state| state.has("source_hash") && state.has("template"),
        "`source_hash` is checked, where Salt ignores it beside `template`"),
    ("file.append file.prepend file.blockreplace", |state| state.has("source_hash"),
        "`source_hash` is checked, where Salt ignores it"),
    ("file.append file.prepend file.blockreplace", |state| state.has("template") && (state.has("text") || state.has("content")),
        "the inline text is rendered, where Salt ignores `template`"),
    ("file.serialize", |state| state.has("merge_if_exists"),
        "only what is set changes, where Salt writes the whole file afresh"),
    ("file.recurse file.directory", |state| state.has("clean") && (state.has("exclude_pat") || state.has("backup")),
        "`clean` spares every excluded file and keeps a backup, which Salt may not"),
    ("ini.* host.*", |_| true,
        "only its own lines change, where Salt lays out the whole file afresh"),
    ("pkg.removed pkg.purged pkg.held pkg.unheld pkg.uptodate", |state| state.any(&["name", "pkgs"], glob::is_pattern),
        "a glob matches the installed packages, where in Salt it matches nothing"),
    ("pkg.installed", |state| !state.has("skip_verify") && state.any(&["name", "sources"], |source| source.contains(".rpm")),
        "an RPM must be signed by a known key unless `skip_verify` is set, where Salt does not check"),
    ("pkg.uptodate", |state| state.has("pkgs"),
        "only `pkgs` are upgraded, where Salt on apt upgrades every package"),
    ("pkgrepo.managed", |state| state.any(&["name"], |line| line.contains("signed-by")) && (state.has("key_url") || state.has("keyid")),
        "the key is written to the `signed-by` file, where Salt may trust it for every repository"),
    ("pip.*", |state| !state.has("bin_env"),
        "it uses `python3`, where Salt uses its own Python; for a library that modules need, use `salt-pip`"),
    ("git.*", |state| state.has("identity"),
        "a changed host key is refused, where Salt never checks one"),
    ("git.*", |state| state.has("https_pass"),
        "the password is not stored in the remote's address, as it is by Salt"),
    ("group.present", |state| state.has("members") && (state.has("addusers") || state.has("delusers")),
        "`members` beside `addusers` or `delusers` fails, where Salt does nothing"),
];

fn rules_for<'a>(state: &'a State<'_>) -> impl Iterator<Item = String> + 'a {
    let applies = |(functions, differs, _): &&Rule| {
        functions.split(' ').any(|pattern| glob::matches(pattern, state.function)) && differs(state)
    };
    RULES.iter().filter(applies).map(|(.., how)| (*how).to_owned())
}

/// Each with its line.
pub(crate) fn of_written(written: &WrittenState, params: &[Param]) -> Vec<(usize, String)> {
    let arguments: Dict = written.arguments.iter().map(|own| (own.name.as_str(), own.value.clone())).collect();
    let state = State { function: &written.function, arguments: &arguments };
    let mut found: Vec<_> = rules_for(&state).map(|how| (written.line, how)).collect();
    for argument in &written.arguments {
        let is_text = params
            .iter()
            .any(|param| param.answers_to(&argument.name) && (param.spec.verbatim || param.kind == "text"));
        let (text, read) = (&argument.text, argument.value.to_str());
        let is_scalar = matches!(argument.value, Value::Bool(_) | Value::Int(_) | Value::Float(_));
        if is_text && is_scalar && !text.eq_ignore_ascii_case(&read) && !argument.name.ends_with("mode") {
            // The text itself may be a password.
            let how = format!(
                "`{}` is used as it is written, where Salt first reads it as a number or a boolean",
                argument.name
            );
            found.push((argument.line, how));
        }
    }
    found
}

fn of_compiled(state: &State<'_>, chunk: &Chunk, program: &Program) -> Vec<(Place, String)> {
    let mut found: Vec<_> = rules_for(state).map(|how| (chunk.span.into(), how)).collect();
    if let Some(problem) = chunk.misspelling() {
        let how = format!(
            "`{}` looks misspelt, so the state fails, where Salt runs without it",
            problem.subject().unwrap_or_default()
        );
        found.push((problem.span().into(), how));
    }
    for keyword in ["require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in"] {
        let targets = chunk.low.get(keyword).and_then(|targets| targets.to_vec()).unwrap_or_default();
        let has_several = |id: &str| {
            let mut modules = program.declared().iter().filter(|other| &*other.id == id).map(|other| &other.module);
            modules.next().is_some_and(|first| modules.any(|other| other != first))
        };
        if targets.iter().filter_map(Value::as_str).any(has_several) {
            let how = format!("a bare ID in `{keyword}` reaches each of its states, where Salt reaches only the first");
            found.push((chunk.low.span(keyword).or(chunk.span).into(), how));
        }
    }
    found
}
