//! Files that have been read, each parsed once for each syntax that it is used with.

use std::cell::RefCell;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use natron_api::{Scope, Stamp};
use natron_data::{Code, Diagnostic, Result, Source, SourceFile, error};
use natron_jinja::limits::check_text;
use natron_jinja::{Syntax, Template};

use crate::dialect::SALT;

#[derive(Default)]
pub(crate) struct Library {
    documents: Rc<RefCell<Documents>>,
    /// Every file that has been read, for the spans that point into it.
    files: Rc<RefCell<HashMap<Source, SourceFile>>>,
    /// The documents serve many jobs, so none is forgotten.
    is_shared: bool,
}

/// By path, and by whether the byte order mark was kept.
type Documents = HashMap<(OsString, bool), (Stamp, Rc<Document>)>;

/// A template, with the syntax that it was read in and the header line that was left out.
type Parsed = (Syntax, Option<usize>, Rc<Template>);

fn unreadable(path: &Path) -> impl Fn(std::io::Error) -> Diagnostic {
    move |problem| error!("cannot read {}: {problem}", path.display())
}

#[expect(clippy::disallowed_methods, reason = "templates come from the tree, which no state manages")]
fn stamp_of(path: &Path) -> Result<Stamp> {
    std::fs::metadata(path).map(|file| Stamp::from(&file)).map_err(unreadable(path))
}

#[expect(clippy::disallowed_types, reason = "templates come from the tree, which no state manages")]
fn read(path: &Path, size: u64) -> Result<Vec<u8>> {
    check_text(size as usize).map_err(|problem| problem.context(path.display()))?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    // A plain `File` would ask for its size again.
    let read = std::fs::File::open(path).and_then(|file| file.take(u64::MAX).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(unreadable(path))
}

impl Library {
    /// One for another job, with the same documents.
    pub fn share(&self) -> Self {
        Self { documents: self.documents.clone(), files: self.files.clone(), is_shared: true }
    }

    /// A file is read again if it has changed: an earlier state may write to the tree.
    pub fn served(
        &self,
        path: &Path,
        name: impl FnOnce() -> String,
        scope: &Scope,
        keeps_mark: bool,
    ) -> Result<Rc<Document>> {
        let stamp = scope.files.just_found(path).map_or_else(|| stamp_of(path), Ok)?;
        let (key, secret) = ((path.into(), keeps_mark), scope.secret);
        let known = self.documents.borrow().get(&key).cloned();
        if let Some((_, document)) = known.filter(|(read, document)| *read == stamp && document.secret >= secret) {
            return Ok(document);
        }
        let document = Rc::new(self.document(&name(), read(path, stamp.size)?, secret, keeps_mark));
        self.documents.borrow_mut().insert(key, (stamp, document.clone()));
        Ok(document)
    }

    /// A file of the machine, as a preview has left it.
    pub fn local(&self, path: &Path, scope: &Scope, keeps_mark: bool) -> Result<Document> {
        let bytes = match scope.functions.machine().previewed_content(path)? {
            Some(bytes) => bytes,
            None => read(path, stamp_of(path)?.size)?,
        };
        Ok(self.document(&path.to_string_lossy(), bytes, scope.secret, keeps_mark))
    }

    fn document(&self, name: &str, bytes: Vec<u8>, secret: bool, keeps_mark: bool) -> Document {
        let unmarked = |text: String| Arc::from(if keeps_mark { &text } else { natron_data::text::without_bom(&text) });
        let content = String::from_utf8(bytes).map(unmarked);
        let shown = content.clone().unwrap_or_default();
        let file = if secret { SourceFile::secret(name, shown) } else { SourceFile::new(name, shown) };
        let source = file.id();
        self.files.borrow_mut().insert(source, file);
        Document { source, secret, content, parsed: RefCell::default() }
    }

    pub fn forget(&self, path: &Path) {
        if !self.is_shared {
            self.documents.borrow_mut().remove(&(path.into(), false));
        }
    }
}

pub(crate) struct Document {
    pub source: Source,
    secret: bool,
    content: Result<Arc<str>, std::string::FromUtf8Error>,
    parsed: RefCell<Vec<Parsed>>,
}

impl Document {
    /// Text from no file. It may hold secrets, so errors do not show it.
    pub fn of_text(text: &str) -> Self {
        Self { source: Source::NONE, secret: false, content: Ok(text.into()), parsed: RefCell::default() }
    }

    /// The start of this document, as one of its own.
    pub fn head(&self, length: usize) -> Result<Self> {
        Ok(Self { source: self.source, ..Self::of_text(&self.text()?[..length]) })
    }

    pub fn text(&self) -> Result<&str> {
        self.content.as_deref().map_err(|problem| {
            let valid = &problem.as_bytes()[..problem.utf8_error().valid_up_to()];
            let line = 1 + valid.iter().filter(|byte| **byte == b'\n').count();
            error!("the file is not UTF-8").at(self.source.line(line)).hint("convert it, as with `iconv -t UTF-8`")
        })
    }

    /// The content, if it is not text in any encoding.
    pub fn binary(&self) -> Option<Rc<[u8]>> {
        let bytes = self.content.as_ref().err()?.as_bytes();
        natron_data::posix::is_binary(&bytes[..bytes.len().min(2048)]).then(|| bytes.into())
    }

    /// Parses it without the line numbered `header`, from 0.
    pub fn parse(&self, name: &str, syntax: &Syntax, header: Option<usize>, scope: &Scope) -> Result<Rc<Template>> {
        let is_wanted =
            |(used, skipped, template): &&Parsed| used == syntax && *skipped == header && template.name() == name;
        if let Some((.., template)) = self.parsed.borrow().iter().find(is_wanted) {
            return Ok(template.clone());
        }
        let is_added = |kind: &str, name: &str| {
            scope.functions.extensions().is_some_and(|extensions| extensions.jinja_addition(kind, name).is_some())
        };
        let template = Template::parse_except(name, self.text()?, header, self.source, syntax, &SALT, &is_added);
        let template = Rc::new(template.map_err(|problem| problem.about(Code::TemplateSyntax))?);
        self.parsed.borrow_mut().push((syntax.clone(), header, template.clone()));
        Ok(template)
    }
}
