//! The differences between two outlooks.

use std::collections::BTreeSet;

use natron_data::digest::Algorithm;
use natron_data::limits::MAX_DEPTH;
use natron_data::{Topic, Value, posix};
use natron_engine::Chunk;

use super::outlook::{Content, Key, Outlook, State};
use crate::secrets::{MASK, Secrets, sounds_secret};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    /// Its states would not compile, or one of them would fail for want of its file.
    Breaks,
    Changes,
    /// Its states do not compile at present, and would.
    Mends,
    /// No difference shows, but something that it depends on could not be known.
    Unknown,
    /// Its states compile with neither version.
    StaysBroken,
    Same,
}

pub(super) struct Difference {
    /// `state`, `file` or `order`.
    pub kind: &'static str,
    pub name: String,
    /// `added`, `removed`, `changed` or `fails`.
    pub change: &'static str,
    pub diff: String,
}

pub(super) struct Effect {
    pub verdict: Verdict,
    pub differences: Vec<Difference>,
    pub errors: Vec<String>,
    pub unknowns: BTreeSet<String>,
    /// Something stood in for a live answer, whether or not that bears on the verdict.
    pub has_supposed: bool,
}

impl Effect {
    fn of(verdict: Verdict, outlook: &Outlook) -> Self {
        let errors = outlook.trouble.errors.iter().map(ToString::to_string).collect();
        let has_supposed = !outlook.trouble.unknowns.is_empty();
        Self { verdict, differences: Vec::new(), errors, unknowns: BTreeSet::new(), has_supposed }
    }

    pub fn of_no_change(outlook: &Outlook) -> Self {
        Self::of(if outlook.trouble.errors.is_empty() { Verdict::Same } else { Verdict::StaysBroken }, outlook)
    }

    /// With no `secrets`, nothing is masked.
    pub fn between(old: &Outlook, new: &Outlook, secrets: Option<&Secrets>) -> Self {
        match (old.trouble.errors.is_empty(), new.trouble.errors.is_empty()) {
            (true, true) => {}
            (true, false) => return Self::of(Verdict::Breaks, new),
            (false, true) => return Self::of(Verdict::Mends, new),
            (false, false) => return Self::of(Verdict::StaysBroken, new),
        }
        let unknowns = &old.trouble.unknowns | &new.trouble.unknowns;
        let mut found = Comparison { secrets, differences: Vec::new(), is_sure: unknowns.is_empty(), unknowns };
        found.states(old, new);
        found.order(old, new);
        let Comparison { differences, unknowns, .. } = found;
        let verdict = match &differences[..] {
            [] if unknowns.is_empty() => Verdict::Same,
            [] => Verdict::Unknown,
            some if some.iter().any(|difference| difference.change == "fails") => Verdict::Breaks,
            _ => Verdict::Changes,
        };
        Self { verdict, differences, errors: Vec::new(), has_supposed: !unknowns.is_empty(), unknowns }
    }
}

struct Comparison<'a> {
    secrets: Option<&'a Secrets>,
    differences: Vec<Difference>,
    /// No stand-in has been used.
    is_sure: bool,
    unknowns: BTreeSet<String>,
}

fn label((module, id, name): &Key) -> String {
    name.as_ref().map_or_else(|| format!("{module}: {id}"), |name| format!("{module}: {id} ({name})"))
}

/// Where a state was declared and its place in the run are no part of what it does.
fn arguments(chunk: &Chunk) -> Vec<(Value, Value)> {
    let is_own = |key: &str| !key.starts_with("__") && !matches!(key, "state" | "fun" | "order");
    chunk.low.items().into_iter().filter(|(key, _)| key.as_str().is_none_or(is_own)).collect()
}

fn is_alike(a: &Chunk, b: &Chunk) -> bool {
    let (ours, theirs) = (arguments(a), arguments(b));
    a.function == b.function && ours.len() == theirs.len() && ours.iter().all(|argument| theirs.contains(argument))
}

/// A state that hides its own changes from a run's report.
fn is_discreet(state: &&State) -> bool {
    let is_off = |option: &str| state.chunk.low.get(option).is_some_and(|value| !value.is_truthy());
    is_off("show_changes") || is_off("show_diff") || state.chunk.low.flag("no_log")
}

impl Comparison<'_> {
    /// A state that one side lacks may only have been in a file that could not be rendered.
    fn states(&mut self, old: &Outlook, new: &Outlook) {
        for (key, state) in &new.states {
            match old.states.get(key) {
                Some(before) if is_alike(&before.chunk, &state.chunk) => self.files(Some(before), state),
                None if old.trouble.is_partial => {}
                before => {
                    self.state(key, before, Some(state), if before.is_some() { "changed" } else { "added" });
                    self.files(before, state);
                }
            }
        }
        // A state that is taken out leaves its files as they are.
        for (key, state) in
            old.states.iter().filter(|(key, _)| !new.trouble.is_partial && !new.states.contains_key(*key))
        {
            self.state(key, Some(state), None, "removed");
        }
    }

    fn state(&mut self, key: &Key, old: Option<&State>, new: Option<&State>, change: &'static str) {
        let [before, after] = [old, new].map(|state| state.map(|state| describe(&state.chunk)).unwrap_or_default());
        let diff = self.diff(before.as_bytes(), after.as_bytes(), old.iter().chain(&new).any(is_discreet));
        let diff = if self.secrets.is_some() { diff.lines().map(mask_argument).collect() } else { diff };
        self.add("state", &label(key), change, &diff);
    }

    fn files(&mut self, old: Option<&State>, new: &State) {
        let before = old.map_or(&[][..], |old| &old.files);
        if before == new.files {
            return;
        }
        let is_hidden =
            old.iter().chain([&new]).any(|state| is_discreet(state) || state.chunk.low.flag("contents_pillar"));
        for (path, content) in &new.files {
            let earlier = before.iter().find(|(own, _)| own == path).map(|(_, content)| content);
            self.file(path, earlier, content, is_hidden);
        }
        if &*new.chunk.function == "recurse" && new.files.iter().all(|(_, content)| content.is_ok()) {
            for (path, _) in before.iter().filter(|(path, _)| new.files.iter().all(|(own, _)| own != path)) {
                self.add("file", path, "removed", "");
            }
        }
    }

    fn file(&mut self, path: &str, old: Option<&Content>, new: &Content, is_hidden: bool) {
        let is_unknown = |topic| topic == Topic::Unknowable || (!self.is_sure && topic != Topic::TemplateSyntax);
        match (old, new) {
            (Some(Ok(old)), Ok(new)) if old == new => {}
            (Some(Ok(old)), Ok(new)) => self.add("file", path, "changed", &self.diff(old, new, is_hidden)),
            (_, Ok(new)) => self.add("file", path, "added", &self.diff(&[], new, is_hidden)),
            (_, Err(problem)) if is_unknown(problem.topic()) => {
                _ = self.unknowns.insert(format!("the content of {path}"))
            }
            (Some(Err(old)), Err(new)) if old.message() == new.message() => {}
            (_, Err(problem)) => self.add("file", path, "fails", &format!("{problem}\n")),
        }
    }

    fn order(&mut self, old: &Outlook, new: &Outlook) {
        let [before, after] = [(old, new), (new, old)].map(|(ours, theirs)| {
            ours.states.keys().filter(|key| theirs.states.contains_key(*key)).collect::<Vec<_>>()
        });
        if before != after {
            let [before, after] =
                [before, after].map(|keys| keys.into_iter().map(|key| label(key) + "\n").collect::<String>());
            self.add("order", "of the states", "changed", &self.diff(before.as_bytes(), after.as_bytes(), false));
        }
    }

    fn diff(&self, old: &[u8], new: &[u8], is_hidden: bool) -> String {
        if is_hidden && self.secrets.is_some() {
            return "(The content is hidden.)\n".into();
        }
        let readable = |bytes: &[u8]| match posix::is_binary(&bytes[..bytes.len().min(512)]) {
            true => format!("({} bytes, SHA-256 {})\n", bytes.len(), Algorithm::Sha256.hex(bytes)).into_bytes(),
            false if bytes.is_empty() || bytes.ends_with(b"\n") => bytes.to_vec(),
            false => [bytes, b"\n(No line break at the end.)\n"].concat(),
        };
        natron_modules::unified_diff(&readable(old), &readable(new)).split_inclusive('\n').skip(2).collect()
    }

    fn add(&mut self, kind: &'static str, name: &str, change: &'static str, diff: &str) {
        let mask = |text: &str| self.secrets.map_or_else(|| text.to_owned(), |secrets| secrets.mask(text));
        self.differences.push(Difference { kind, name: mask(name), change, diff: mask(diff) });
    }
}

/// A state in lines that differ one by one.
fn describe(chunk: &Chunk) -> String {
    let (mut text, mut arguments) = (format!("{}.{}\n", chunk.module, chunk.function), arguments(chunk));
    arguments.retain(|(key, value)| *key != "name" || *value != *chunk.id);
    arguments.sort_by_cached_key(|(key, _)| key.to_str());
    arguments.iter().for_each(|(key, value)| outline(&format!("{key}:"), value, 1, &mut text));
    text
}

fn outline(head: &str, value: &Value, depth: usize, out: &mut String) {
    let parts: Vec<_> = match value {
        _ if depth > MAX_DEPTH => Vec::new(),
        Value::Dict(dict) => dict.items().into_iter().map(|(key, item)| (format!("{key}:"), item)).collect(),
        Value::List(list) => list.to_vec().into_iter().map(|item| ("-".to_owned(), item)).collect(),
        Value::Str(text) if text.contains('\n') => text.split('\n').map(|line| ("|".to_owned(), line.into())).collect(),
        _ => Vec::new(),
    };
    let indent = "  ".repeat(depth);
    match &parts[..] {
        [] => out.push_str(&format!("{indent}{head} {value}\n")),
        [(key, item)] if head == "-" && item.as_str().is_some() => outline(&format!("- {key}"), item, depth, out),
        _ => {
            out.push_str(&format!("{indent}{head}\n"));
            parts.iter().for_each(|(head, part)| outline(head, part, depth + 1, out));
        }
    }
}

/// Hides the value in a line such as `+  password: hunter2`.
fn mask_argument(line: &str) -> String {
    match line.split_once(": ").filter(|(key, _)| sounds_secret(key.trim_start_matches(['+', '-', ' ']))) {
        Some((key, _)) => format!("{key}: {MASK}\n"),
        None => format!("{line}\n"),
    }
}
