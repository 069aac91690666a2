//! The `highstate` outputter: a block or a line for each state, then a summary.

mod compress;
mod summary;
mod terse;

use natron_data::{Dict, Str, Value, text};

use self::summary::Tally;
use super::{Printer, nested};

/// Where the values of a block start.
const MARGIN: &str = "              ";
const WIDTH: usize = 80;

/// Whether each result is a state run, a list of errors or a message. Other data is better shown by `nested`.
pub(super) fn fits(returns: &Dict) -> bool {
    let is_state = |entry: &natron_data::Entry| entry.value.as_dict().is_some_and(|state| state.contains("result"));
    returns.values().iter().filter_map(Value::as_dict).all(|run| run.map().values().all(is_state))
}

pub(super) fn write(out: &mut String, printer: &Printer, returns: &Dict) {
    for (id, result) in returns.items() {
        Report { out, printer }.minion(&id.to_str(), &result);
    }
}

/// One state's result, or that of several with the same ID.
struct State {
    /// `module_|-id_|-name_|-function`
    tag: Str,
    fields: Dict,
    count: usize,
    result: Option<bool>,
    changes: Value,
}

impl State {
    fn new(tag: &Value, fields: &Dict) -> Self {
        let result = fields.get("result").filter(|result| !result.is_none()).map(|result| result.is_truthy());
        Self {
            tag: tag.to_str(),
            fields: fields.clone(),
            count: 1,
            result,
            changes: fields.get("changes").unwrap_or_default(),
        }
    }

    /// The module, ID, name and function.
    fn parts(&self) -> [&str; 4] {
        let mut parts = self.tag.splitn(3, "_|-");
        let [module, id, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let (name, function) = rest.rsplit_once("_|-").unwrap_or((rest, ""));
        [module, id, name, function]
    }

    fn text(&self, field: &str) -> Str {
        self.fields.get(field).map(|value| value.to_str()).unwrap_or_default()
    }

    fn result_word(&self) -> &'static str {
        self.result.map_or("None", |result| if result { "True" } else { "False" })
    }

    fn milliseconds(&self) -> f64 {
        let written = |duration: &Value| duration.as_str()?.trim_end_matches(" ms").parse().ok();
        self.fields
            .get("duration")
            .and_then(|duration| duration.as_float().or_else(|| written(&duration)))
            .unwrap_or(0.0)
    }

    fn is_clean(&self) -> bool {
        self.result == Some(true) && !self.changes.is_truthy()
    }

    fn warnings(&self) -> Option<String> {
        let warnings = self.fields.get("warnings")?;
        Some(
            warnings
                .to_vec()
                .unwrap_or_else(|| vec![warnings])
                .iter()
                .map(Value::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

enum Detail {
    Hidden,
    Terse,
    Full,
}

struct Report<'a> {
    out: &'a mut String,
    printer: &'a Printer,
}

impl<'a> Report<'a> {
    fn line(&mut self, indent: &str, color: &str, parts: &[&str]) {
        self.out.extend([indent, color]);
        self.out.extend(parts.iter().copied());
        self.out.extend([&self.printer.palette.end, "\n"]);
    }

    fn minion(&mut self, id: &str, result: &Value) {
        let printer = self.printer;
        let palette = &self.printer.palette;
        let heading = [&*printer.harmless(id), ":"];
        match result {
            Value::Dict(run) => {
                let states = self.in_order(run);
                let worst = states.iter().rfind(|state| state.result != Some(true));
                self.line("", worst.map_or(&palette.green, |state| self.color(state)), &heading);
                self.run(id, &states);
            }
            Value::List(errors) => {
                self.line("", &palette.light_red, &heading);
                self.line("    ", &palette.light_red, &["Data failed to compile:"]);
                for error in errors.items().iter() {
                    self.line("", &palette.light_red, &["----------\n    ", &printer.harmless(&error.to_str())]);
                }
            }
            Value::None => self.line("", &palette.green, &heading),
            message => {
                self.line("", &palette.cyan, &heading);
                text::split_lines(&message.to_str())
                    .for_each(|(line, _)| self.line("", &palette.green, &["    ", line]));
            }
        }
    }

    fn in_order(&self, run: &Dict) -> Vec<State> {
        let mut states: Vec<_> =
            run.map().iter().filter_map(|(tag, entry)| Some(State::new(tag, entry.value.as_dict()?))).collect();
        states.sort_by_cached_key(|state| {
            state.fields.get("__run_num__").and_then(|number| number.as_int()).unwrap_or(0)
        });
        if self.printer.config.state_compress_ids { compress::by_id(states) } else { states }
    }

    fn run(&mut self, id: &str, states: &[State]) {
        let mut tally = Tally::default();
        for state in states {
            tally.add(state);
            match self.detail(state) {
                Detail::Hidden => {}
                Detail::Terse => self.terse(state),
                Detail::Full => {
                    tally.warnings += usize::from(state.fields.contains("warnings"));
                    self.block(state);
                }
            }
        }
        self.summary(id, &tally);
    }

    fn detail(&self, state: &State) -> Detail {
        let config = &self.printer.config;
        let lists = |results: &[String]| results.iter().any(|result| result == state.result_word());
        match config.state_output.trim_end_matches("_id") {
            _ if state.is_clean() && (config.state_output_diff || !config.state_verbose) => Detail::Hidden,
            "filter" if lists(&config.state_output_terse) => Detail::Terse,
            "filter" if lists(&config.state_output_exclude) => Detail::Hidden,
            "terse" => Detail::Terse,
            "mixed" if state.result != Some(false) => Detail::Terse,
            "changes" if state.is_clean() => Detail::Terse,
            _ => Detail::Full,
        }
    }

    fn color(&self, state: &State) -> &'a String {
        let palette = &self.printer.palette;
        match state.result {
            Some(false) => &palette.red,
            None => &palette.light_yellow,
            Some(true) if state.changes.is_truthy() => &palette.cyan,
            Some(true) => &palette.green,
        }
    }

    /// A state's parts, with its ID for its name in the modes that end in `_id`.
    fn shown_parts<'s>(&self, state: &'s State) -> [&'s str; 4] {
        let [module, id, name, function] = state.parts();
        [module, id, if self.printer.config.state_output.ends_with("_id") { id } else { name }, function]
    }

    fn shows_times(&self, state: &State) -> bool {
        self.printer.config.state_output_profile && state.fields.contains("start_time")
    }

    fn block(&mut self, state: &State) {
        let (color, [module, id, name, function]) = (self.color(state), self.shown_parts(state));
        self.line("", color, &["----------"]);
        self.line("    ", color, &["      ID: ", id]);
        self.line("    ", color, &["Function: ", module, ".", function]);
        if name != id {
            self.line("    ", color, &["    Name: ", name]);
        }
        self.line("    ", color, &["  Result: ", state.result_word()]);
        self.line("    ", color, &[" Comment: ", &comment(state)]);
        if self.shows_times(state) {
            let duration = state.text("duration");
            self.line("    ", color, &[" Started: ", &state.text("start_time")]);
            self.line("    ", color, &["Duration: ", &duration, if duration.is_empty() { "" } else { " ms" }]);
        }
        self.line("", color, &["     Changes:   ", &self.changes(&state.changes)]);
        if let Some(warnings) = state.warnings() {
            self.line("   ", &self.printer.palette.light_red, &[" Warnings: ", &fold(&warnings)]);
        }
    }

    fn changes(&self, changes: &Value) -> String {
        let mut text = String::new();
        // An orchestration's changes are its minions' own runs.
        let runs = changes.as_dict().filter(|own| own.get_str("out").as_deref() == Some("highstate"));
        if let Some(runs) = runs.and_then(|own| own.get_dict("ret")) {
            let mut inner = String::new();
            for (id, run) in runs.items() {
                Report { out: &mut inner, printer: self.printer }.minion(&id.to_str(), &run);
            }
            for line in inner.lines() {
                text.extend(["\n", MARGIN, line]);
            }
        } else if changes.is_truthy() {
            text.push('\n');
            nested::write(&mut text, self.printer, changes, MARGIN.len(), false);
            text.truncate(text.trim_end().len());
        }
        text
    }
}

/// The comment at the margin, followed by any `data` that the state returned.
fn comment(state: &State) -> String {
    let comment = state.text("comment");
    let mut text = if comment.contains('\n') {
        comment.trim().replace('\n', &format!("\n{MARGIN}"))
    } else {
        comment.trim().to_owned()
    };
    match state.fields.get("data") {
        Some(Value::Dict(data)) => text.extend(data.items().iter().map(|(key, value)| format!("\n\t\t{key}: {value}"))),
        Some(data) => text.extend(data.to_vec().unwrap_or_else(|| vec![data]).iter().map(|item| format!(" {item}"))),
        None => {}
    }
    text
}

/// Folds sentences at the margin. Indented lines quote source, and stay whole.
fn fold(text: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for line in text.lines() {
        let mut words = line.splitn(if line.starts_with(' ') { 1 } else { usize::MAX }, ' ');
        lines.extend(words.next().map(str::to_owned));
        for word in words {
            match lines.last_mut().filter(|last| MARGIN.len() + last.chars().count() + word.chars().count() < WIDTH) {
                Some(last) => last.extend([" ", word]),
                None => lines.push(word.to_owned()),
            }
        }
    }
    lines.join(&format!("\n{MARGIN}"))
}

/// Python's `round`, which rounds the exact decimal value.
fn rounded(number: f64, places: usize) -> f64 {
    format!("{number:.places$}").parse().unwrap_or(number)
}
