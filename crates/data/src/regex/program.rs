//! Compiles translated patterns with fancy-regex, each variant when it is first needed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{BytesMode, CompileError, Error, RegexInput, RegexOptionsBuilder, RuntimeError};

use super::translate::{Shape, Translation, translate};
use super::{Flags, Subject, symbols};
use crate::{Diagnostic, Result, error};

/// Every place that a search starts from counts as a step, so this must be well above the size of any file.
const MAX_BACKTRACKS: usize = 200_000_000;
const MAX_CACHED: usize = 512;

pub(super) type Groups = Vec<Option<Range<usize>>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Search,
    Start,
    Whole,
    /// At the start, and not empty.
    Advance,
}

/// A compiled variant, or `None` for one that can never match.
type Engine = Option<Rc<fancy_regex::Regex>>;

pub(super) struct Program {
    pub group_count: usize,
    pub names: Vec<(String, usize)>,
    pattern: Vec<char>,
    flags: Flags,
    bytes: bool,
    /// The parts of a [`Shape`] that matter to this pattern.
    sensitive: Shape,
    engines: RefCell<Vec<(Mode, Shape, Engine)>>,
}

type Cache = HashMap<(Vec<u8>, Flags, bool), Rc<Program>>;

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

impl Program {
    pub fn cached<T: Subject + ?Sized>(pattern: &T, flags: Flags) -> Result<Rc<Self>> {
        let bytes = pattern.as_text().is_none();
        let key = (pattern.as_ref().to_vec(), flags, bytes);
        if let Some(program) = CACHE.with_borrow(|cache| cache.get(&key).cloned()) {
            return Ok(program);
        }
        let pattern = symbols(pattern);
        let Translation { group_count, names, sensitive, .. } = translate(&pattern, flags, bytes, Shape::default())?;
        let program =
            Rc::new(Self { group_count, names, pattern, flags, bytes, sensitive, engines: RefCell::default() });
        program.engine(Mode::Search, Shape::default())?;
        CACHE.with_borrow_mut(|cache| {
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            cache.insert(key, program.clone());
        });
        Ok(program)
    }

    fn engine(&self, mode: Mode, shape: Shape) -> Result<Engine> {
        let mode = if mode == Mode::Start { Mode::Search } else { mode };
        let shape = Shape {
            unicode: shape.unicode && self.sensitive.unicode,
            final_newline: shape.final_newline && self.sensitive.final_newline,
            ..shape
        };
        if let Some((.., engine)) = self.engines.borrow().iter().find(|known| (known.0, known.1) == (mode, shape)) {
            return Ok(engine.clone());
        }
        let syntax = translate(&self.pattern, self.flags, self.bytes, shape)?.syntax;
        let built = RegexOptionsBuilder::new()
            .bytes_mode(if self.bytes { BytesMode::Ascii } else { BytesMode::Unicode })
            .backtrack_limit(MAX_BACKTRACKS)
            .find_not_empty(mode == Mode::Advance)
            .build(if mode == Mode::Whole { format!(r"(?:{syntax})\z") } else { syntax });
        let engine = match built {
            Ok(engine) => Some(Rc::new(engine)),
            Err(Error::CompileError(error)) if matches!(*error, CompileError::PatternCanNeverMatch) => None,
            Err(error) => return Err(describe(&error)),
        };
        self.engines.borrow_mut().push((mode, shape, engine.clone()));
        Ok(engine)
    }

    pub fn run<T: Subject + ?Sized>(&self, text: &T, at: usize, mode: Mode, shape: Shape) -> Result<Option<Groups>> {
        let Some(engine) = self.engine(mode, shape)? else { return Ok(None) };
        let (anchored, numbers) = (mode != Mode::Search, 0..=self.group_count);
        let found = match text.as_text() {
            Some(text) => engine
                .captures_input(RegexInput::new(text).from_pos(at).anchored(anchored))
                .map(|found| found.map(|found| numbers.map(|number| Some(found.get(number)?.range())).collect())),
            None => engine
                .captures_input(RegexInput::new(text.as_ref()).from_pos(at).anchored(anchored))
                .map(|found| found.map(|found| numbers.map(|number| Some(found.get(number)?.range())).collect())),
        };
        match found {
            Err(Error::RuntimeError(RuntimeError::StackOverflow)) if !shape.long_runs => {
                self.run(text, at, mode, Shape { long_runs: true, ..shape })
            }
            found => found.map_err(|error| describe(&error)),
        }
    }

    /// The next match after an empty one at `at`.
    pub fn run_onward<T: Subject + ?Sized>(&self, text: &T, at: usize, shape: Shape) -> Result<Option<Groups>> {
        if at == text.as_ref().len() {
            return Ok(None);
        }
        match self.run(text, at, Mode::Advance, shape)? {
            None => self.run(
                text,
                text.as_text().map_or(at + 1, |text| text.ceil_char_boundary(at + 1)),
                Mode::Search,
                shape,
            ),
            found => Ok(found),
        }
    }
}

/// The engine's own words would quote the translated pattern, which the user never wrote.
fn describe(error: &Error) -> Diagnostic {
    match error {
        Error::RuntimeError(_) => error!("the regular expression backtracks past the limit on this text")
            .hint("avoid a repeat inside a repeat, and very long matches beside look-arounds or back-references"),
        Error::CompileError(error)
            if matches!(
                **error,
                CompileError::LookBehindNotConst | CompileError::VariableLookBehindRequiresFeature
            ) =>
        {
            error!("invalid regular expression: look-behind requires fixed-width pattern")
        }
        _ => error!("the regular expression is too large, or uses a form that is not supported"),
    }
}
