//! Options and sections of INI files.

mod document;

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail};

use self::document::{Document, change};
use crate::encoding::Encoding;
use crate::file::paths::expand;
use crate::{Ctx, Module, diff, state};

pub(crate) const MODULE: Module = Module {
    name: "ini",
    doc: "Manage the options and sections of INI files.",
    functions: &[GET_INI, GET_OPTION, GET_SECTION, REMOVE_OPTION, REMOVE_SECTION, SET_OPTION],
    states: &[
        state::<OptionsAbsent>("options_absent"),
        state::<OptionsPresent>("options_present"),
        state::<SectionsAbsent>("sections_absent"),
        state::<SectionsPresent>("sections_present"),
    ],
};

/// The sections of a file that has `=` between keys and values.
pub(crate) fn load(text: &str) -> Dict {
    Document::parse(text, "=").to_dict()
}

#[derive(Params)]
struct Dialect {
    /// What is between a key and its value.
    #[default("=")]
    separator: String,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
    /// Write no spaces around the separator.
    #[default(false)]
    no_spaces: bool,
}

/// A file that has been read. One that is missing is empty.
struct File<'a> {
    ctx: &'a Ctx,
    name: String,
    encoding: Encoding,
    no_spaces: bool,
    text: String,
    old: Document,
    new: Document,
}

impl<'a> File<'a> {
    fn open(ctx: &'a Ctx, name: String, dialect: Dialect) -> Result<Self> {
        let (host, path) = (ctx.host(), expand(ctx.host(), &name));
        let bytes = if host.exists(&path) { host.read(path)? } else { Vec::new() };
        let encoding = dialect.encoding.unwrap_or(Encoding::Utf8 { mark: bytes.starts_with(b"\xef\xbb\xbf") });
        let (text, false) = encoding.decode(&bytes) else { bail!("{name} is not in the expected encoding") };
        if dialect.separator.is_empty() {
            bail!("`separator` is empty");
        }
        let old = Document::parse(&text, &dialect.separator);
        Ok(Self { ctx, name, encoding, no_spaces: dialect.no_spaces, text, new: old.clone(), old })
    }

    /// A file whose options have not changed keeps its layout.
    fn save(&self) -> Result<()> {
        if self.new == self.old {
            return Ok(());
        }
        let bytes = self.encoding.encode(&self.new.render(self.no_spaces), "strict")?;
        self.ctx.host().edit(expand(self.ctx.host(), &self.name), &bytes)
    }

    /// Salt predicts no `changes` for these states, so the diff goes in the comment.
    fn plan(self, changes: Dict) -> Inspection<'a> {
        if self.new == self.old {
            return Outcome::unchanged("No anomaly detected").into();
        }
        let diff = diff::unified(self.text.as_bytes(), self.new.render(self.no_spaces).as_bytes());
        let comment = format!("{} is set to be changed\n{}", self.name, diff.trim_end());
        Plan::new(comment, Dict::new(), move || self.save().map(|()| Outcome::changed("Changes take effect", changes)))
            .rehearsed()
            .into()
    }
}

/// Sets options in an INI file, which is made if it is missing.
#[derive(Params)]
struct OptionsPresent {
    /// The file's path.
    name: String,
    /// Each section with its options, and any options that come before the first section.
    sections: Option<Dict>,
    /// Remove every other option and section.
    #[default(false)]
    strict: bool,
    dialect: Dialect,
}

impl State<Ctx> for OptionsPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (mut file, wanted) = (File::open(ctx, self.name, self.dialect)?, self.sections.unwrap_or_default());
        let removed =
            if self.strict && !wanted.is_empty() { remove_others(&mut file.new, &wanted) } else { Dict::new() };
        let changes = file.new.update(&wanted);
        natron_data::merge::update(&changes, &removed, false);
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

fn remove_others(document: &mut Document, wanted: &Dict) -> Dict {
    let remove_options = |document: &mut Document, section: Option<&str>, kept: &Dict| -> Dict {
        let is_other = |key: &Value| !kept.keys().iter().any(|kept| kept.to_str() == key.to_str());
        let others = document.section(section).unwrap_or_default().keys().into_iter().filter(is_other);
        others.map(|key| (key.clone(), change(document.remove_option(section, &key.to_str()), ()))).collect()
    };
    let removed = remove_options(document, None, wanted);
    for name in document.section_names() {
        let kept = wanted.items().into_iter().find(|(section, _)| *section.to_str() == name);
        let change = match kept.as_ref().and_then(|(_, options)| options.as_dict()) {
            Some(kept) => Some(remove_options(document, Some(&name), kept)),
            None => document.remove_section(&name).map(|before| change(before, ())),
        };
        change.into_iter().filter(|change| !change.is_empty()).for_each(|change| removed.insert(&name, change));
    }
    removed
}

/// Removes options from an INI file.
#[derive(Params)]
struct OptionsAbsent {
    /// The file's path.
    name: String,
    /// Each section with a list of its options. A key with no list is an option before the first section.
    sections: Option<Dict>,
    dialect: Dialect,
}

impl State<Ctx> for OptionsAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (mut file, changes) = (File::open(ctx, self.name, self.dialect)?, Dict::new());
        for (name, keys) in self.sections.unwrap_or_default().items() {
            let mut remove = |section: Option<&str>, key: &Value| file.new.remove_option(section, &key.to_str());
            let removed = match keys.to_vec().or_else(|| Some(keys.as_dict()?.keys())) {
                Some(keys) => keys
                    .iter()
                    .filter_map(|key| Some((key, remove(Some(&name.to_str()), key)?)))
                    .collect::<Dict>()
                    .into(),
                None => Value::from(remove(None, &name)),
            };
            if removed.is_truthy() {
                changes.insert(name, removed);
            }
        }
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// Adds sections to an INI file.
#[derive(Params)]
struct SectionsPresent {
    /// The file's path.
    name: String,
    /// The sections' names.
    sections: Vec<String>,
    dialect: Dialect,
}

impl State<Ctx> for SectionsPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = File::open(ctx, self.name, self.dialect)?;
        let changes = file.new.update(&self.sections.iter().map(|name| (name, Dict::new())).collect());
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// Removes sections from an INI file.
#[derive(Params)]
struct SectionsAbsent {
    /// The file's path.
    name: String,
    /// The sections' names.
    sections: Vec<String>,
    dialect: Dialect,
}

impl State<Ctx> for SectionsAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = File::open(ctx, self.name, self.dialect)?;
        let removed = self.sections.iter().filter_map(|name| Some((name, file.new.remove_section(name)?)));
        let changes = removed.filter(|(_, options)| !options.is_empty()).collect();
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// All of a file's options and sections.
#[function]
fn get_ini(ctx: &Ctx, file_name: String, dialect: Dialect) -> Result<Dict> {
    Ok(File::open(ctx, file_name, dialect)?.old.to_dict())
}

/// A section's options.
#[function]
fn get_section(ctx: &Ctx, file_name: String, section: String, dialect: Dialect) -> Result<Dict> {
    Ok(File::open(ctx, file_name, dialect)?.old.section(Some(&section)).unwrap_or_default())
}

/// An option's value, or None.
#[function]
fn get_option(
    ctx: &Ctx,
    file_name: String,
    section: Option<String>,
    option: String,
    dialect: Dialect,
) -> Result<Option<String>> {
    Ok(File::open(ctx, file_name, dialect)?.old.get(section.as_deref().filter(|name| !name.is_empty()), &option))
}

/// Sets options, and returns the `before` and `after` of those that changed.
#[function]
fn set_option(ctx: &Ctx, file_name: String, sections: Option<Dict>, dialect: Dialect) -> Result<Dict> {
    let mut file = File::open(ctx, file_name, dialect)?;
    let changes = file.new.update(&sections.unwrap_or_default());
    file.save().map(|()| changes)
}

/// Removes an option, and returns its value.
#[function]
fn remove_option(
    ctx: &Ctx,
    file_name: String,
    section: Option<String>,
    option: String,
    dialect: Dialect,
) -> Result<Option<String>> {
    let mut file = File::open(ctx, file_name, dialect)?;
    let value = file.new.remove_option(section.as_deref().filter(|name| !name.is_empty()), &option);
    file.save().map(|()| value)
}

/// Removes a section, and returns its options.
#[function]
fn remove_section(ctx: &Ctx, file_name: String, section: String, dialect: Dialect) -> Result<Option<Dict>> {
    let mut file = File::open(ctx, file_name, dialect)?;
    let options = file.new.remove_section(&section);
    file.save().map(|()| options)
}
