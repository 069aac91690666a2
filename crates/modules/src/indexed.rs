//! A text file in which many states each look up one entry, such as `/etc/hosts`.
//!
//! It is read and indexed once, for as long as it stays the same. Otherwise a settled run would cost the square of its size.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_data::Result;
use natron_host::Metadata;

use crate::Ctx;
use crate::textfile::TextFile;

pub(crate) trait Index: 'static {
    fn of(text: &str) -> Self;
}

pub(crate) struct Indexed<I> {
    file: Rc<TextFile>,
    index: Rc<OnceCell<I>>,
}

/// The times of a file are too coarse to show a quick edit, so the host's counts of commands and writes are part of it.
type Version = (u64, u64, Metadata);

type Known<I> = RefCell<HashMap<PathBuf, (Version, Indexed<I>)>>;

impl<I: Index> Indexed<I> {
    pub fn read(ctx: &Ctx, path: impl AsRef<Path>) -> Result<Self> {
        let (host, path, known) = (ctx.host(), path.as_ref(), ctx.caches().get::<Known<I>>());
        let found = host.stat(path)?.filter(|_| host.is_on_disk(path));
        let version =
            found.map(|found| (host.generation(), host.writes(), Metadata { accessed: found.modified, ..found }));
        if let Some((_, same)) = known.borrow().get(path).filter(|(own, _)| Some(*own) == version) {
            return Ok(same.share());
        }
        let read = Self { file: TextFile::read(host, path)?.into(), index: Rc::default() };
        known.borrow_mut().extend(version.map(|version| (path.to_owned(), (version, read.share()))));
        Ok(read)
    }

    fn share(&self) -> Self {
        Self { file: self.file.clone(), index: self.index.clone() }
    }

    pub fn file(&self) -> &TextFile {
        &self.file
    }

    pub fn text(&self) -> &str {
        &self.file.text
    }

    pub fn index(&self) -> &I {
        self.index.get_or_init(|| I::of(self.text()))
    }

    pub fn set_text(&mut self, text: String) {
        Rc::make_mut(&mut self.file).text = text;
        self.index = Rc::default();
    }
}
