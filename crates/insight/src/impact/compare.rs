//! The differences between two outlooks.

use std::collections::BTreeSet;

use natron_data::digest::Algorithm;
use natron_data::{Code, posix};
use natron_engine::Chunk;

use super::outline::{Outline, arguments};
use crate::outlook::{Content, Key, Outlook, State};
use natron_session::masking::{Audience, Audiences, Masker, shown};

const HIDDEN: &str = "(The content is hidden.)\n";
const NO_LINE_BREAK: &str = "(No line break at the end.)";

/// One version of the trees, and how to show it.
pub(super) struct Side<'a> {
    outlook: &'a Outlook,
    audiences: Audiences,
    /// With none, nothing is masked.
    masker: Option<Masker>,
}

impl<'a> Side<'a> {
    pub fn new(outlook: &'a Outlook, masker: Option<Masker>) -> Self {
        Self { outlook, audiences: outlook.audiences(), masker }
    }

    fn show_line(&self, line: &str, audience: Audience) -> String {
        self.masker.as_ref().map_or_else(|| line.to_owned(), |masker| masker.line(line, audience))
    }

    fn label(&self, key @ (module, _, name): &Key) -> String {
        let chunk = &self.outlook.states[key].chunk;
        let show = |argument| shown(chunk, argument, self.masker.as_ref());
        match name {
            Some(_) => format!("{module}: {} ({})", show("__id__"), show("name")),
            None => format!("{module}: {}", show("__id__")),
        }
    }
}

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

    pub fn between(old_side: &Side<'_>, new_side: &Side<'_>) -> Self {
        let (old, new) = (old_side.outlook, new_side.outlook);
        match (old.trouble.errors.is_empty(), new.trouble.errors.is_empty()) {
            // The same stand-ins did not keep the present trees from being parsed.
            (true, true) if old.trouble.unparsed.is_empty() && !new.trouble.unparsed.is_empty() => {
                let errors = new.trouble.unparsed.iter().map(ToString::to_string).collect();
                return Self { errors, ..Self::of(Verdict::Breaks, new) };
            }
            (true, true) => {}
            (true, false) => return Self::of(Verdict::Breaks, new),
            (false, true) => return Self::of(Verdict::Mends, new),
            (false, false) => return Self::of(Verdict::StaysBroken, new),
        }
        let unknowns = &old.trouble.unknowns | &new.trouble.unknowns;
        let mut found = Comparison {
            old: old_side,
            new: new_side,
            differences: Vec::new(),
            is_sure: unknowns.is_empty(),
            unknowns,
        };
        found.states();
        found.order();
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
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    differences: Vec<Difference>,
    /// No stand-in has been used.
    is_sure: bool,
    unknowns: BTreeSet<String>,
}

fn is_alike(a: &Chunk, b: &Chunk) -> bool {
    let (ours, theirs) = (arguments(a), arguments(b));
    a.function == b.function && ours.len() == theirs.len() && ours.iter().all(|argument| theirs.contains(argument))
}

fn is_discreet(state: &&State) -> bool {
    natron_session::masking::is_discreet(&state.chunk)
}

impl Comparison<'_> {
    /// A state that one side lacks may only have been in a file that could not be rendered.
    fn states(&mut self) {
        let (old, new) = (self.old.outlook, self.new.outlook);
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
        let [before, after] = [old, new].map(|state| state.map(|state| Outline::of(&state.chunk)).unwrap_or_default());
        let audiences = [(self.old, old), (self.new, new)]
            .map(|(side, state)| state.map_or(Audience::Public, |state| side.audiences.of_state(&state.chunk)));
        let diff = if self.new.masker.is_some() && old.iter().chain(&new).any(is_discreet) {
            HIDDEN.to_owned()
        } else {
            diff(before.text.as_bytes(), after.text.as_bytes(), |sign, number, line| {
                let (side, outline) = if sign == '-' { (self.old, &before) } else { (self.new, &after) };
                let audience = audience_of_line(sign, audiences[0].max(audiences[1]));
                side.masker.as_ref().map_or_else(|| line.to_owned(), |masker| outline.mask(number, masker, audience))
            })
        };
        let label = if new.is_some() { self.new.label(key) } else { self.old.label(key) };
        self.differences.push(Difference { kind: "state", name: label, change, diff });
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
        if natron_session::declared::subject(&new.chunk) == natron_api::Subject::Tree
            && new.files.iter().all(|(_, content)| content.is_ok())
        {
            for (path, _) in before.iter().filter(|(path, _)| new.files.iter().all(|(own, _)| own != path)) {
                self.add_file(self.old, path, "removed", String::new());
            }
        }
    }

    fn file(&mut self, path: &str, old: Option<&Content>, new: &Content, is_hidden: bool) {
        let is_unknown = |code| code == Code::Unknowable || (!self.is_sure && code != Code::TemplateSyntax);
        match (old, new) {
            (Some(Ok(old)), Ok(new)) if old == new => {}
            (Some(Ok(old)), Ok(new)) => {
                self.add_file(self.new, path, "changed", self.file_diff(path, old, new, is_hidden))
            }
            (_, Ok(new)) => self.add_file(self.new, path, "added", self.file_diff(path, &[], new, is_hidden)),
            (_, Err(problem)) if is_unknown(problem.code()) => {
                _ = self.unknowns.insert(format!("the content of {path}"))
            }
            (Some(Err(old)), Err(new)) if old.message() == new.message() => {}
            (_, Err(problem)) => {
                let lines = problem.to_string();
                let lines = lines.lines().map(|line| self.new.show_line(line, Audience::Public) + "\n");
                self.add_file(self.new, path, "fails", lines.collect());
            }
        }
    }

    fn file_diff(&self, path: &str, old: &[u8], new: &[u8], is_hidden: bool) -> String {
        if is_hidden && self.new.masker.is_some() {
            return HIDDEN.to_owned();
        }
        let audience = self.old.audiences.of_file(path).max(self.new.audiences.of_file(path));
        diff(old, new, |sign, _, line| {
            let side = if sign == '-' { self.old } else { self.new };
            if line == NO_LINE_BREAK { line.to_owned() } else { side.show_line(line, audience_of_line(sign, audience)) }
        })
    }

    fn add_file(&mut self, side: &Side<'_>, path: &str, change: &'static str, diff: String) {
        self.differences.push(Difference { kind: "file", name: side.show_line(path, Audience::Public), change, diff });
    }

    fn order(&mut self) {
        let (old, new) = (self.old.outlook, self.new.outlook);
        let [before, after] = [(old, new), (new, old)].map(|(ours, theirs)| {
            ours.states.keys().filter(|key| theirs.states.contains_key(*key)).collect::<Vec<_>>()
        });
        if before != after {
            let [before, after] =
                [before, after].map(|keys| keys.into_iter().map(|key| self.new.label(key) + "\n").collect::<String>());
            let diff = diff(before.as_bytes(), after.as_bytes(), |_, _, line| line.to_owned());
            self.differences.push(Difference { kind: "order", name: "of the states".into(), change: "changed", diff });
        }
    }
}

/// Nobody needs a value from pillar to judge a change on another line.
fn audience_of_line(sign: char, audience: Audience) -> Audience {
    if sign == ' ' { Audience::Restricted } else { audience }
}

/// A unified diff. `show` is given each line's sign, its index in the old text for `-` or else in the new, and its text.
fn diff(old: &[u8], new: &[u8], show: impl Fn(char, usize, &str) -> String) -> String {
    let readable = |bytes: &[u8]| match posix::is_binary(&bytes[..bytes.len().min(512)]) {
        true => format!("({} bytes, SHA-256 {})\n", bytes.len(), Algorithm::Sha256.hex(bytes)).into_bytes(),
        false if bytes.is_empty() || bytes.ends_with(b"\n") => bytes.to_vec(),
        false => [bytes, b"\n", NO_LINE_BREAK.as_bytes(), b"\n"].concat(),
    };
    let mut text = String::new();
    let (mut old_index, mut new_index) = (0, 0);
    for line in natron_modules::unified_diff(&readable(old), &readable(new)).split_terminator('\n').skip(2) {
        let mut characters = line.chars();
        match characters.next() {
            Some('@') => {
                let start = |sign: char| {
                    let number = line.split_once(sign)?.1.split([',', ' ']).next()?;
                    number.parse::<usize>().ok()?.checked_sub(1)
                };
                (old_index, new_index) = (start('-').unwrap_or(0), start('+').unwrap_or(0));
                text.push_str(line);
            }
            Some(sign) => {
                text.push(sign);
                text.push_str(&show(sign, if sign == '-' { old_index } else { new_index }, characters.as_str()));
                old_index += usize::from(sign != '+');
                new_index += usize::from(sign != '-');
            }
            None => {}
        }
        text.push('\n');
    }
    text
}
