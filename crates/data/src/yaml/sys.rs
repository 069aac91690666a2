//! A safe face on libyaml's event parser and emitter. All of the crate's `unsafe` is here.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use libyaml_rs as c;

/// A step through a document. Its text belongs to the parser until the next step.
pub(super) enum Event<'a> {
    /// The start or end of the stream or of a document.
    Boundary(Boundary),
    Alias(&'a str),
    /// `implicit` means that the text alone decides the type.
    Scalar {
        anchor: Option<&'a str>,
        tag: Option<&'a str>,
        text: &'a str,
        implicit: bool,
    },
    Start {
        anchor: Option<&'a str>,
        tag: Option<&'a str>,
        mapping: bool,
    },
    End,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Boundary {
    DocumentStart,
    StreamEnd,
    Other,
}

/// A place in the text. Both count from 0, and the column counts characters.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub line: usize,
    pub column: usize,
}

impl From<c::yaml_mark_t> for Mark {
    fn from(mark: c::yaml_mark_t) -> Self {
        Self { line: mark.line as usize, column: mark.column as usize }
    }
}

/// libyaml's account of a mistake. Its words are constants, so they never hold the user's text.
pub(super) struct SyntaxError {
    pub problem: &'static str,
    pub mark: Mark,
    pub context: Option<(&'static str, Mark)>,
    /// Set, in place of `mark`, when a character is refused before scanning.
    pub offset: Option<usize>,
}

/// libyaml's structures point into themselves, so they live on the heap and are reached by raw pointer only.
fn allocate<T>() -> *mut T {
    Box::into_raw(Box::<T>::new_uninit()).cast()
}

/// # Safety
/// The pointer must come from [`allocate`], and not be used again.
unsafe fn release<T>(pointer: *mut T) {
    // SAFETY: as the caller promises.
    drop(unsafe { Box::from_raw(pointer.cast::<MaybeUninit<T>>()) });
}

/// # Safety
/// The pointer must be null, or point to text that ends in NUL and lives for `'a`.
unsafe fn c_text<'a>(pointer: *const u8) -> Option<&'a str> {
    // SAFETY: as the caller promises.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer.cast()) }.to_str().unwrap_or("\u{fffd}"))
}

pub(super) struct Parser<'text> {
    parser: *mut c::yaml_parser_t,
    /// The last event, or zeroes, which libyaml reads as no event.
    event: MaybeUninit<c::yaml_event_t>,
    /// The bytes of the last event.
    pub range: Range<usize>,
    text: PhantomData<&'text str>,
}

impl<'text> Parser<'text> {
    pub fn new(text: &'text str) -> Self {
        let parser = allocate();
        // SAFETY: `parser` is writable, initialising it cannot fail, and `text` outlives it.
        unsafe {
            let _ = c::yaml_parser_initialize(parser);
            c::yaml_parser_set_encoding(parser, c::YAML_UTF8_ENCODING);
            c::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        }
        Self { parser, event: MaybeUninit::zeroed(), range: 0..0, text: PhantomData }
    }

    /// The next event, and the line that it starts on.
    pub fn next(&mut self) -> Result<(Event<'_>, usize), SyntaxError> {
        // SAFETY: `event` is always valid, since both calls zero it first. The union is read as its tag says, and the
        // borrow of `self` keeps its text alive. Scalars are UTF-8: the input is, and escapes are checked.
        unsafe {
            c::yaml_event_delete(self.event.as_mut_ptr());
            if c::yaml_parser_parse(self.parser, self.event.as_mut_ptr()).fail {
                return Err(self.error());
            }
            let c::yaml_event_t { type_, data, start_mark, end_mark, .. } = self.event.assume_init_ref();
            self.range = start_mark.index as usize..end_mark.index as usize;
            let start = |anchor, tag, mapping| Event::Start { anchor: c_text(anchor), tag: c_text(tag), mapping };
            let event = match *type_ {
                c::YAML_SCALAR_EVENT => Event::Scalar {
                    anchor: c_text(data.scalar.anchor),
                    tag: c_text(data.scalar.tag),
                    text: str::from_utf8_unchecked(slice::from_raw_parts(
                        data.scalar.value,
                        data.scalar.length as usize,
                    )),
                    implicit: data.scalar.plain_implicit,
                },
                c::YAML_MAPPING_START_EVENT => start(data.mapping_start.anchor, data.mapping_start.tag, true),
                c::YAML_SEQUENCE_START_EVENT => start(data.sequence_start.anchor, data.sequence_start.tag, false),
                c::YAML_MAPPING_END_EVENT | c::YAML_SEQUENCE_END_EVENT => Event::End,
                c::YAML_ALIAS_EVENT => Event::Alias(c_text(data.alias.anchor).unwrap_or_default()),
                c::YAML_DOCUMENT_START_EVENT => Event::Boundary(Boundary::DocumentStart),
                c::YAML_STREAM_START_EVENT | c::YAML_DOCUMENT_END_EVENT => Event::Boundary(Boundary::Other),
                _ => Event::Boundary(Boundary::StreamEnd),
            };
            Ok((event, start_mark.line as usize))
        }
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the parser is initialised, and its messages are null or static.
        let (parser, problem, context) = unsafe {
            let parser = &*self.parser;
            (parser, c_text(parser.problem.cast()), c_text(parser.context.cast()))
        };
        SyntaxError {
            problem: problem.unwrap_or("the YAML cannot be read"),
            mark: parser.problem_mark.into(),
            context: context.map(|words| (words, parser.context_mark.into())),
            offset: (parser.error == c::YAML_READER_ERROR).then_some(parser.problem_offset as usize),
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: both are valid, and neither is used again.
        unsafe {
            c::yaml_event_delete(self.event.as_mut_ptr());
            c::yaml_parser_delete(self.parser);
            release(self.parser);
        }
    }
}

/// How a scalar may be written.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    /// Text that reads back as text with or without quotes.
    Text,
    /// Text that needs quotes, or it would read back as another type.
    Quoted,
    /// Another type, which quotes would turn into text.
    Plain(&'static CStr),
    /// A literal block under its tag.
    Block(&'static CStr),
}

/// Writes one document. After a failure it ignores events, and [`Emitter::finish`] says so.
pub(super) struct Emitter {
    emitter: *mut c::yaml_emitter_t,
    output: *mut Vec<u8>,
    failed: bool,
}

unsafe fn append(output: *mut c_void, buffer: *mut u8, size: u64) -> i32 {
    // SAFETY: `output` is the vector given to `yaml_emitter_set_output`, and libyaml's buffer holds `size` bytes.
    unsafe { (*output.cast::<Vec<u8>>()).extend_from_slice(slice::from_raw_parts(buffer, size as usize)) };
    1
}

fn pointer(text: Option<&CStr>) -> *const u8 {
    text.map_or(ptr::null(), |text| text.as_ptr().cast())
}

impl Emitter {
    pub fn new(indent: i32, width: i32, unicode: bool, explicit_start: bool) -> Self {
        let mut this = Self { emitter: allocate(), output: Box::into_raw(Box::default()), failed: false };
        let none = ptr::null_mut();
        // SAFETY: `emitter` is writable, initialising it cannot fail, and `output` lives as long as it does.
        unsafe {
            let _ = c::yaml_emitter_initialize(this.emitter);
            c::yaml_emitter_set_output(this.emitter, append, this.output.cast());
            c::yaml_emitter_set_indent(this.emitter, indent);
            c::yaml_emitter_set_width(this.emitter, width);
            c::yaml_emitter_set_unicode(this.emitter, unicode);
            this.emit(|event| c::yaml_stream_start_event_initialize(event, c::YAML_UTF8_ENCODING).ok);
            this.emit(|event| {
                c::yaml_document_start_event_initialize(event, ptr::null_mut(), none, none, !explicit_start).ok
            });
        }
        this
    }

    /// # Safety
    /// `fill` must initialise the event whenever it returns true.
    unsafe fn emit(&mut self, fill: impl FnOnce(*mut c::yaml_event_t) -> bool) {
        let mut event = MaybeUninit::uninit();
        // SAFETY: the event is initialised, and the emitter takes it over.
        self.failed = self.failed
            || !fill(event.as_mut_ptr())
            || unsafe { c::yaml_emitter_emit(self.emitter, event.as_mut_ptr()) }.fail;
    }

    pub fn alias(&mut self, anchor: &CStr) {
        // SAFETY: libyaml copies the anchor.
        unsafe { self.emit(|event| c::yaml_alias_event_initialize(event, pointer(Some(anchor))).ok) }
    }

    pub fn scalar(&mut self, text: &str, spelling: Spelling) {
        let (tag, plain, quoted, style) = match spelling {
            Spelling::Text => (None, true, true, c::YAML_PLAIN_SCALAR_STYLE),
            Spelling::Quoted => (None, false, true, c::YAML_PLAIN_SCALAR_STYLE),
            Spelling::Plain(tag) => (Some(tag), true, false, c::YAML_PLAIN_SCALAR_STYLE),
            Spelling::Block(tag) => (Some(tag), false, false, c::YAML_LITERAL_SCALAR_STYLE),
        };
        let Ok(length) = i32::try_from(text.len()) else {
            self.failed = true;
            return;
        };
        let (tag, text) = (pointer(tag), text.as_ptr());
        // SAFETY: libyaml copies the tag, and `length` bytes of the text.
        unsafe {
            self.emit(|event| {
                c::yaml_scalar_event_initialize(event, ptr::null(), tag, text, length, plain, quoted, style).ok
            });
        }
    }

    pub fn start_sequence(&mut self, anchor: Option<&CStr>, flow: bool) {
        let style = if flow { c::YAML_FLOW_SEQUENCE_STYLE } else { c::YAML_BLOCK_SEQUENCE_STYLE };
        // SAFETY: libyaml copies the anchor.
        unsafe {
            self.emit(|event| {
                c::yaml_sequence_start_event_initialize(event, pointer(anchor), ptr::null(), true, style).ok
            })
        }
    }

    pub fn end_sequence(&mut self) {
        // SAFETY: the event is all that is written.
        unsafe { self.emit(|event| c::yaml_sequence_end_event_initialize(event).ok) }
    }

    pub fn start_mapping(&mut self, anchor: Option<&CStr>, tag: Option<&CStr>, flow: bool) {
        let style = if flow { c::YAML_FLOW_MAPPING_STYLE } else { c::YAML_BLOCK_MAPPING_STYLE };
        let (anchor, implicit, tag) = (pointer(anchor), tag.is_none(), pointer(tag));
        // SAFETY: libyaml copies the anchor and the tag.
        unsafe { self.emit(|event| c::yaml_mapping_start_event_initialize(event, anchor, tag, implicit, style).ok) }
    }

    pub fn end_mapping(&mut self) {
        // SAFETY: the event is all that is written.
        unsafe { self.emit(|event| c::yaml_mapping_end_event_initialize(event).ok) }
    }

    pub fn finish(mut self, explicit_end: bool) -> Option<String> {
        // SAFETY: the events are all that is written, and libyaml does not touch `output` between calls.
        let output = unsafe {
            self.emit(|event| c::yaml_document_end_event_initialize(event, !explicit_end).ok);
            self.emit(|event| c::yaml_stream_end_event_initialize(event).ok);
            std::mem::take(&mut *self.output)
        };
        String::from_utf8(output).ok().filter(|_| !self.failed)
    }
}

impl Drop for Emitter {
    fn drop(&mut self) {
        // SAFETY: both are valid, and neither is used again.
        unsafe {
            c::yaml_emitter_delete(self.emitter);
            release(self.emitter);
            drop(Box::from_raw(self.output));
        }
    }
}
