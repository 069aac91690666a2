use std::path::{Path, PathBuf};

use natron_api::{Extra, Extras, FromValue, Ignored, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict, error, path, text::split_lines};

use super::access::{Mode, ModeOrKeep, Ownership, octal};
use super::accumulated;
use super::paths::{absolute, text, vet_name};
use super::payload::Payload;
use super::route::Route;
use super::wanted::{Existing, Wanted, Writing};
use crate::Ctx;
use crate::encoding::{Encoded, MARK};
use crate::source::{self, Source, Variables, Verification};

/// Gives a file its content, owner and mode. It is replaced in one step, and keeps its ACLs and extended attributes.
#[derive(Params)]
#[manages(File)]
#[expands_home]
pub(super) struct Managed {
    /// The file's absolute path.
    name: String,
    /// A `salt://`, `http://` or `https://` address, or a path. Of a list, the first that exists is used.
    #[source]
    source: Option<Value>,
    /// Its mode, or `keep` for that of the source.
    mode: ModeOrKeep,
    /// Make the file if it is missing.
    #[default(true)]
    create: bool,
    contents: Contents,
    settings: Settings,
}

/// What `file.managed` shares with `file.recurse`.
#[derive(Clone, Params)]
pub(super) struct Settings {
    pub ownership: Ownership,
    /// The template engine to render the content with, such as `jinja`.
    template: Option<Value>,
    variables: Variables,
    /// With false, an existing file keeps its content, and gets only its owner and mode.
    #[default(true)]
    pub replace: bool,
    /// Keep a download in the cache.
    #[default(true)]
    keep_source: bool,
    verification: Verification,
    pub writing: Writing,
    encoded: Encoded,
    /// Salt has dropped it. Give `saltenv`.
    _env: Ignored,
    /// More variables for the template.
    more: Extra,
}

#[derive(Params)]
struct Contents {
    /// The content, as text or a list of lines.
    #[verbatim]
    contents: Option<Value>,
    /// The pillar key, or a list of them, that holds the content.
    contents_pillar: Option<Value>,
    /// The grain, or a list of them, that holds the content.
    contents_grains: Option<Value>,
    /// End the content with a line break.
    #[default(true)]
    contents_newline: bool,
    /// What separates the levels of those keys.
    #[default(":")]
    contents_delimiter: String,
    /// With false, empty content is an error.
    #[default(true)]
    allow_empty: bool,
}

impl State<Ctx> for Managed {
    fn vet(&self) -> Result<()> {
        let Contents { contents, contents_pillar, contents_grains, .. } = &self.contents;
        if self.source.as_ref().is_some_and(Value::is_truthy)
            && [contents, contents_pillar, contents_grains].iter().any(|given| given.is_some())
        {
            return Err(bad_argument!("source", "cannot be given with contents").hint("keep one of them"));
        }
        vet_name(&self.name)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, source, mode, create, contents, settings } = self;
        let lists_no_source = source.as_ref().and_then(Value::as_list).is_some_and(|sources| sources.is_empty());
        let name = absolute(ctx.host(), &name)?;
        let source = source.filter(Value::is_truthy);
        let value = contents.value(ctx)?;
        if value.is_some() && source.is_some() {
            return Err(error!(
                "'source' cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'"
            )
            .blaming("source"));
        }
        if value.is_some() && mode.keep {
            return Err(error!("`mode: keep` needs a `source` to take the mode from").blaming("mode"));
        }
        if !create && !ctx.host().is_file(&name) {
            return Ok(Outcome::unchanged(format!(
                "File {} is not present and is not set for creation",
                name.display()
            ))
            .into());
        }
        if let Some(source) = source {
            return settings.inspect_source(ctx, name, &source, mode);
        }
        let existing = settings.writing.look_at(ctx, &name)?;
        if lists_no_source && value.is_none() && existing.file.is_none() {
            return Err(error!("none of the specified sources were found: `source` is an empty list").blaming("source"));
        }
        let payload = value.map(|value| contents.payload(ctx, &value, &settings)).transpose()?;
        let payload = payload.filter(|_| settings.replace || existing.file.is_none());
        settings.wanted(name, payload, mode.mode, false).inspect(ctx, existing)
    }

    fn extras(args: &Dict) -> Extras {
        if args.flag("template") { Extras::Read } else { Extras::Ignored }
    }
}

impl Settings {
    pub fn inspect_source<'a>(
        self,
        ctx: &'a Ctx,
        name: PathBuf,
        source: &Value,
        mode: ModeOrKeep,
    ) -> Result<Inspection<'a>> {
        let host = ctx.host();
        let existing = self.writing.look_at(ctx, &name)?;
        if !self.replace && existing.file.is_some() {
            return self.wanted(name, None, mode.mode, true).inspect(ctx, existing);
        }
        let source = Source::choose(ctx, source, &self.verification, &name)?;
        if self.is_downloaded_already(ctx, &source, &existing) {
            return self.wanted(name, None, mode.mode, true).inspect(ctx, existing);
        }
        let local = source.fetch(ctx)?;
        let is_download = source.location.cache_path(ctx).is_some();
        let mode = if mode.keep && !is_download { Mode(Some(host.require(&local)?.mode)) } else { mode.mode };
        let payload = match self.engine() {
            Some(engine) => {
                let context = self.template_variables(ctx, &name, &source, mode);
                Payload::Bytes(source.location.render(ctx, &local, &engine, &context)?)
            }
            None => Payload::File(local.clone()),
        };
        let payload = self.in_encoding(ctx, payload)?;
        if let (Payload::Bytes(_), Some(file)) = (&payload, &existing.file)
            && file.is_file()
            && file.identity == host.require(&local)?.identity
            && !payload.is_in(host, &existing.path, file)?
        {
            Route::to(host, &local)?.protect(host, &existing.path)?;
        }
        let keep_source = self.keep_source;
        self.wanted(name, Some(payload), mode, true).inspect(ctx, existing)?.then(move |outcome| {
            if !keep_source {
                source.forget(ctx);
            }
            outcome
        })
    }

    /// Converts a source that is UTF-8 text. Any other is taken to be as it should be.
    fn in_encoding(&self, ctx: &Ctx, payload: Payload) -> Result<Payload> {
        if self.encoded.encoding.is_none() {
            return Ok(payload);
        }
        let bytes = match payload {
            Payload::Bytes(bytes) => bytes,
            Payload::File(path) => ctx.host().read(path)?,
        };
        match str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')) {
            Some(text) => self.encoded.encode(text.trim_start_matches(MARK).to_owned()).map(Payload::Bytes),
            None => Ok(Payload::Bytes(bytes)),
        }
    }

    fn is_downloaded_already(&self, ctx: &Ctx, source: &Source, existing: &Existing) -> bool {
        let is_plain_copy = self.engine().is_none() && self.encoded.encoding.is_none();
        let checksum = source.checksum.as_ref().filter(|_| is_plain_copy && source.location.cache_path(ctx).is_some());
        existing.file.is_some_and(|file| file.is_file())
            && checksum.is_some_and(|sum| sum.matches(ctx.host(), &existing.path))
    }

    fn engine(&self) -> Option<natron_data::Str> {
        self.template.as_ref().filter(|engine| engine.is_truthy()).map(Value::to_str)
    }

    fn template_variables(&self, ctx: &Ctx, name: &Path, source: &Source, mode: Mode) -> Dict {
        let variables = dict! {
            "name" => text(name),
            "source" => &source.text,
            "user" => self.ownership.user.0.clone(),
            "group" => self.ownership.group.0.clone(),
            "mode" => mode.0.map(octal),
            "attrs" => self.writing.labels.attrs.clone(),
        };
        variables.update(&self.more.0);
        let variables = self.variables.over(variables);
        if let Some(texts) = accumulated::for_template(ctx, name) {
            variables.insert("accumulator", texts);
        }
        variables
    }

    fn wanted(self, name: PathBuf, payload: Option<Payload>, mode: Mode, is_sourced: bool) -> Wanted {
        Wanted { name, payload, is_sourced, ownership: self.ownership, mode, writing: self.writing }
    }
}

impl Contents {
    fn value(&self, ctx: &Ctx) -> Result<Option<Value>> {
        let value = match (&self.contents, &self.contents_pillar, &self.contents_grains) {
            (None, None, None) => return Ok(None),
            (Some(contents), None, None) => contents.clone(),
            (None, Some(keys), None) => self.look_up("Pillar", ctx.pillar(), keys)?,
            (None, None, Some(keys)) => self.look_up("Grain", ctx.grains(), keys)?,
            _ => bail!("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted"),
        };
        if !self.allow_empty && !value.is_truthy() {
            return Err(error!("the contents would be empty").hint("set `allow_empty` to True to allow that"));
        }
        Ok(Some(value).filter(|value| !value.is_none()))
    }

    fn look_up(&self, kind: &str, data: Dict, keys: &Value) -> Result<Value> {
        let data = Value::Dict(data);
        let get = |key: &String| {
            path::get(&data, key, &self.contents_delimiter).ok_or_else(|| error!("{kind} {key} does not exist"))
        };
        let values = Vec::<String>::from_value(keys)?.iter().map(get).collect::<Result<Vec<_>>>()?;
        Ok(match &values[..] {
            [only] if keys.as_list().is_none() => only.clone(),
            _ => values.iter().map(String::from_value).collect::<Result<Vec<_>>>()?.join("\n").into(),
        })
    }

    fn payload(&self, ctx: &Ctx, value: &Value, settings: &Settings) -> Result<Payload> {
        let parts = match value {
            Value::Bytes(bytes) if str::from_utf8(bytes).is_err() && settings.engine().is_some() => {
                bail!("the contents are binary data, which cannot be a template")
            }
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => vec![text.into()],
                Err(_) => return Ok(Payload::Bytes(bytes.to_vec())),
            },
            _ => Vec::<Value>::from_value(value)?,
        };
        if parts.is_empty() {
            return Err(
                error!("the contents are an empty list; for an empty file, give `contents: ''`").blaming("contents")
            );
        }
        let mut text = String::new();
        for part in parts {
            for (line, _) in split_lines(&part.to_str()) {
                text.extend([line, "\n"]);
            }
        }
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if let Some(engine) = settings.engine() {
            text = source::render_text(ctx, &text, &engine, &settings.variables.over(Dict::new()))?;
        }
        settings.encoded.encode(text).map(Payload::Bytes)
    }
}
