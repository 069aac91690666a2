//! The text that an editing state adds: written in the state, or taken from other files.

use std::path::Path;

use natron_api::{FromValue, Given, Params};
use natron_data::{Dict, Result, Value, error};

use crate::Ctx;
use crate::encoding::{Encoding, MARK};
use crate::file::route::Route;
use crate::source::{self, Source, Variables, Verification};
use crate::textfile;

#[derive(Params)]
pub(super) struct Sources {
    /// A file that holds the text. Of a list, the first that exists is used.
    #[source]
    source: Option<Value>,
    /// Its hash, if it is a download.
    #[source]
    source_hash: Option<String>,
    /// Several files that hold the text.
    #[source(Sources)]
    sources: Vec<Value>,
    /// Their hashes.
    source_hashes: Vec<Option<String>>,
    /// The template engine, or false for none. Files are rendered with `jinja` by default. Text in the state itself is
    /// rendered only if this, `context` or `defaults` is given.
    template: Given,
    variables: Variables,
}

impl Sources {
    fn engine(&self) -> Result<Option<String>> {
        match &self.template.0 {
            Some(engine) if engine.is_truthy() => String::from_value(engine).map(Some),
            Some(_) => Ok(None),
            None => Ok(Some("jinja".to_owned())),
        }
    }

    /// Renders text that is written in the state, if that was asked for.
    pub fn render(&self, ctx: &Ctx, text: String) -> Result<String> {
        let variables = self.variables.over(Dict::new());
        let is_asked = self.template.0.is_some() || !variables.is_empty();
        match self.engine()?.filter(|_| is_asked && !text.is_empty()) {
            Some(engine) => source::render_text(ctx, &text, &engine, &variables),
            None => Ok(text),
        }
    }

    /// What each file holds. `spare` is where the edit may leave a copy of `target`, which must not be one of them.
    pub fn texts(
        &self,
        ctx: &Ctx,
        target: &Path,
        spare: Option<&Path>,
        encoding: Option<Encoding>,
    ) -> Result<Vec<String>> {
        let source = self.source.as_ref().filter(|source| source.is_truthy());
        if source.is_some() && !self.sources.is_empty() {
            return Err(error!("source and sources are mutually exclusive").blaming("sources"));
        }
        let hashes = self.source_hashes.iter().chain(std::iter::repeat(&None));
        let mut texts = Vec::new();
        for (source, hash) in source.into_iter().zip([&self.source_hash]).chain(self.sources.iter().zip(hashes)) {
            let source = Source::choose(ctx, source, &Verification::by_hash(hash.as_deref())?, target)?;
            let local = source.fetch(ctx)?;
            if let Some(spare) = spare {
                Route::to(ctx.host(), &local)?.protect(ctx.host(), spare)?;
            }
            texts.push(self.text(ctx, &source, &local, encoding)?);
        }
        Ok(texts)
    }

    /// A source is UTF-8, or else is taken to be in the encoding of the file that it goes into.
    fn text(&self, ctx: &Ctx, source: &Source, local: &Path, encoding: Option<Encoding>) -> Result<String> {
        let bytes = ctx.host().read(local)?;
        let variables = self.variables.over(Dict::new());
        let text = match (str::from_utf8(&bytes), self.engine()?) {
            (Ok(_), Some(engine)) => textfile::from_bytes(&source.location.render(ctx, local, &engine, &variables)?),
            (Ok(text), None) => text.to_owned(),
            (Err(_), engine) => {
                let text = textfile::TextFile::read_as(ctx.host(), local, encoding)?.old;
                match engine {
                    Some(engine) => source::render_text(ctx, &text, &engine, &variables)?,
                    None => text,
                }
            }
        };
        Ok(text.strip_prefix(MARK).unwrap_or(&text).to_owned())
    }
}
