//! Options and sections of INI files.

mod document;
mod syntax;

use std::collections::HashSet;

use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, error};

use self::document::{Document, change};
use self::syntax::Syntax;
use crate::encoding::Encoding;
use crate::file::paths::expand;
use crate::textfile::{TextFile, shown};
use crate::{Ctx, Module, state};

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

/// As Python's `configparser` reads it.
fn parse_as_configparser(text: &str) -> Document {
    Document::parse(text, Syntax { separators: vec!["=".into(), ":".into()], no_spaces: false, ignores_case: true })
}

pub(crate) fn load(text: &str) -> Dict {
    parse_as_configparser(text).to_dict()
}

/// Sets the options of some sections. As in `configparser`, a new key is in lower case.
pub(crate) fn merge(text: &str, wanted: &Dict) -> Result<String> {
    let sections = Dict::new();
    for (name, options) in wanted.items() {
        let Value::Dict(options) = options else { bail!("configparser needs a dictionary of dictionaries") };
        let lowered = options.items().into_iter().map(|(key, value)| (key.to_str().to_lowercase(), value));
        sections.insert(name, lowered.collect::<Dict>());
    }
    let mut document = parse_as_configparser(text);
    document.update(&sections)?;
    Ok(document.render())
}

#[derive(Params)]
struct Dialect {
    /// What is between a key and its value.
    #[default("=")]
    separator: String,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
    /// Write no spaces around the separator. Otherwise a line that is set keeps its spacing, and a new one takes its
    /// neighbour's.
    #[default(false)]
    no_spaces: bool,
}

/// A file that has been read. One that is missing is empty.
struct File<'a> {
    ctx: &'a Ctx,
    name: String,
    stored: TextFile,
    document: Document,
}

impl<'a> File<'a> {
    fn open(ctx: &'a Ctx, name: String, dialect: Dialect) -> Result<Self> {
        let Dialect { separator, encoding, no_spaces } = dialect;
        if separator.is_empty() {
            return Err(error!("`separator` is empty").blaming("separator"));
        }
        let stored = TextFile::read_as(ctx.host(), expand(ctx.host(), &name), encoding)?;
        if stored.old.contains('\0') {
            bail!("{name} is not text in the expected encoding");
        }
        let document =
            Document::parse(&stored.old, Syntax { separators: vec![separator], no_spaces, ignores_case: false });
        Ok(Self { ctx, name, stored, document })
    }

    fn save(mut self) -> Result<()> {
        self.stored.text = self.document.render();
        self.stored.save(self.ctx.host())
    }

    /// Salt predicts no `changes` for these states, so the diff goes in the comment.
    fn plan(mut self, changes: Dict) -> Inspection<'a> {
        self.stored.text = self.document.render();
        if !self.stored.is_change() {
            return Outcome::unchanged("No anomaly detected").into();
        }
        let comment = format!("{} is set to be changed\n{}", self.name, self.stored.diff().trim_end());
        Plan::new(comment, Dict::new(), move || self.save().map(|()| Outcome::changed("Changes take effect", changes)))
            .rehearsed()
            .into()
    }
}

/// Sets options in an INI file, which is made if it is missing. Every other line stays as it is.
#[derive(Params)]
#[manages(Path)]
struct OptionsPresent {
    /// The file's path.
    name: String,
    /// Each section with its options, and any options that come before the first section.
    #[verbatim]
    sections: Option<Dict>,
    /// Remove every other option and section.
    #[default(false)]
    strict: bool,
    dialect: Dialect,
}

impl State<Ctx> for OptionsPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = File::open(ctx, self.name, self.dialect)?;
        let wanted = self.sections.unwrap_or_default();
        let removed =
            if self.strict && !wanted.is_empty() { remove_others(&mut file.document, &wanted) } else { Dict::new() };
        let changes = file.document.update(&wanted)?;
        natron_data::merge::update(&changes, &removed, false);
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// Removes what `wanted` does not name, and returns the changes.
fn remove_others(document: &mut Document, wanted: &Dict) -> Dict {
    let removed = remove_other_options(document, None, wanted);
    for name in document.section_names() {
        let kept = wanted.items().into_iter().find(|(section, _)| *section.to_str() == name);
        let change = match kept.as_ref().and_then(|(_, options)| options.as_dict()) {
            Some(kept) => Some(remove_other_options(document, Some(&name), kept)),
            None => document.remove_section(&name).map(|before| change(before, ())),
        };
        if let Some(change) = change.filter(|change| !change.is_empty()) {
            removed.insert(shown(&name), change);
        }
    }
    removed
}

fn remove_other_options(document: &mut Document, section: Option<&str>, kept: &Dict) -> Dict {
    let kept: HashSet<String> = kept.keys().iter().map(|key| key.to_str().trim().to_owned()).collect();
    let others = document.keys(section).into_iter().filter(|key| !kept.contains(key));
    others.filter_map(|key| Some((shown(&key), change(document.remove_option(section, &key)?, ())))).collect()
}

/// Removes options from an INI file.
#[derive(Params)]
#[manages(Path)]
struct OptionsAbsent {
    /// The file's path.
    name: String,
    /// Each section with a list of its options. A key with no list is an option before the first section.
    sections: Option<Dict>,
    dialect: Dialect,
}

impl State<Ctx> for OptionsAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = File::open(ctx, self.name, self.dialect)?;
        let changes = Dict::new();
        for (name, keys) in self.sections.unwrap_or_default().items() {
            let section = name.to_string();
            let keys = match keys.to_vec().or_else(|| Some(keys.as_dict()?.keys())) {
                Some(keys) => keys,
                None => match file.document.remove_option(None, &section) {
                    Some(value) => {
                        changes.insert(name, value);
                        continue;
                    }
                    // It may be a section with one option that is not in a list.
                    None => Vec::from_iter(Some(keys).filter(|key| !key.is_none())),
                },
            };
            let mut remove = |key: &Value| file.document.remove_option(Some(&section), &key.to_str());
            let removed: Dict = keys.iter().filter_map(|key| Some((key, remove(key)?))).collect();
            if !removed.is_empty() {
                changes.insert(name, removed);
            }
        }
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// One name, a list of them, or a dict's keys.
struct Names(Vec<String>);

impl FromValue for Names {
    const KIND: &'static str = <Vec<String>>::KIND;
    const IS_TEXT: bool = true;

    fn from_value(value: &Value) -> Result<Self> {
        Vec::from_value(&value.as_dict().map_or_else(|| value.clone(), |dict| dict.keys().into())).map(Self)
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}

/// Adds sections to an INI file.
#[derive(Params)]
#[manages(Path)]
struct SectionsPresent {
    /// The file's path.
    name: String,
    /// The sections' names.
    sections: Names,
    dialect: Dialect,
}

impl State<Ctx> for SectionsPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = File::open(ctx, self.name, self.dialect)?;
        let changes = file.document.update(&self.sections.0.iter().map(|name| (name, Dict::new())).collect())?;
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// Removes sections from an INI file.
#[derive(Params)]
#[manages(Path)]
struct SectionsAbsent {
    /// The file's path.
    name: String,
    /// The sections' names.
    sections: Names,
    dialect: Dialect,
}

impl State<Ctx> for SectionsAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut file = File::open(ctx, self.name, self.dialect)?;
        let removed = self.sections.0.iter().filter_map(|name| Some((name, file.document.remove_section(name)?)));
        let changes = removed.collect();
        Ok(file.plan(changes))
    }

    refuses_extras!();
}

/// All of a file's options and sections.
#[function]
fn get_ini(
    ctx: &Ctx,
    /// The file's path.
    file_name: String,
    dialect: Dialect,
) -> Result<Dict> {
    Ok(File::open(ctx, file_name, dialect)?.document.to_dict())
}

/// A section's options.
#[function]
fn get_section(
    ctx: &Ctx,
    /// The file's path.
    file_name: String,
    /// The section's name.
    section: String,
    dialect: Dialect,
) -> Result<Dict> {
    Ok(File::open(ctx, file_name, dialect)?.document.section(Some(&section)).unwrap_or_default())
}

/// An option's value, or None.
#[function]
fn get_option(
    ctx: &Ctx,
    /// The file's path.
    file_name: String,
    /// The section's name, or None for an option before the first section.
    section: Option<String>,
    /// The option's name.
    option: String,
    dialect: Dialect,
) -> Result<Option<String>> {
    Ok(File::open(ctx, file_name, dialect)?.document.get(section.as_deref().filter(|name| !name.is_empty()), &option))
}

/// Sets options, and returns the `before` and `after` of those that changed.
#[function]
fn set_option(
    ctx: &Ctx,
    /// The file's path.
    file_name: String,
    /// Each section with its options, and any options that come before the first section.
    #[verbatim]
    sections: Option<Dict>,
    dialect: Dialect,
) -> Result<Dict> {
    let mut file = File::open(ctx, file_name, dialect)?;
    let changes = file.document.update(&sections.unwrap_or_default())?;
    file.save().map(|()| changes)
}

/// Removes an option, and returns its value.
#[function]
fn remove_option(
    ctx: &Ctx,
    /// The file's path.
    file_name: String,
    /// The section's name, or None for an option before the first section.
    section: Option<String>,
    /// The option's name.
    option: String,
    dialect: Dialect,
) -> Result<Option<String>> {
    let mut file = File::open(ctx, file_name, dialect)?;
    let value = file.document.remove_option(section.as_deref().filter(|name| !name.is_empty()), &option);
    file.save().map(|()| value)
}

/// Removes a section, and returns its options.
#[function]
fn remove_section(
    ctx: &Ctx,
    /// The file's path.
    file_name: String,
    /// The section's name.
    section: String,
    dialect: Dialect,
) -> Result<Option<Dict>> {
    let mut file = File::open(ctx, file_name, dialect)?;
    let options = file.document.remove_section(&section);
    file.save().map(|()| options)
}
