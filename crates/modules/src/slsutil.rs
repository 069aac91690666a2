//! Helpers for templates.

use std::path::Path;

use natron_api::{Extra, Input, Pipe, SaltUrl, Template, function};
use natron_data::merge::{self, Strategy};
use natron_data::{Dict, LineMap, Result, Value, bail, error, posix};
use natron_jinja::python::{Align, Wrapper, pad};

use crate::lookup::copy;
use crate::serializers::Format;
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "slsutil",
    doc: "Helpers for templates: merge, render, serialize, and look at the state tree.",
    functions: &[
        BANNER,
        BOOLSTR,
        DESERIALIZE,
        DIR_EXISTS,
        FILE_EXISTS,
        FINDUP,
        MERGE,
        MERGE_ALL,
        PATH_EXISTS,
        RENDERER,
        SERIALIZE,
        UPDATE,
    ],
    states: &[],
};

/// Merges one dictionary into another, changing it.
#[function]
#[pure]
fn update(
    _: &Ctx,
    /// The dictionary to change.
    dest: Dict,
    /// The dictionary whose values win.
    upd: Dict,
    /// Merge at every level. With false, top-level values are replaced.
    #[default(true)]
    recursive_update: bool,
    /// Join lists, in place of replacing them.
    #[default(false)]
    merge_lists: bool,
) -> Result<Dict> {
    if recursive_update {
        merge::update(&dest, &upd, merge_lists)
    } else {
        dest.update(&upd)
    }
    Ok(dest)
}

#[derive(natron_api::Params)]
struct Merging {
    /// `smart`, `recurse`, `overwrite`, `aggregate`, `list` or `none`.
    #[default("smart")]
    strategy: String,
    /// With `yamlex`, the strategy `smart` means `aggregate`.
    #[default("yaml")]
    renderer: String,
    /// Join lists, in place of replacing them.
    #[default(false)]
    merge_lists: bool,
}

impl Merging {
    fn merge(&self, base: &Dict, over: &Dict) -> Result<Dict> {
        let is_yamlex = self.renderer.split('|').next_back() == Some("yamlex") || self.renderer.starts_with("yamlex_");
        let name = if self.strategy == "smart" && is_yamlex { "aggregate" } else { &self.strategy };
        let strategy = name.parse().unwrap_or_else(|_| {
            tracing::warn!("Unknown merging strategy '{}', fallback to recurse", self.strategy);
            Strategy::Recurse
        });
        Ok(merge::merge_into(copy(base)?, over, strategy, self.merge_lists))
    }
}

/// A new dictionary, with the second merged over the first.
#[function]
#[pure]
fn merge(
    _: &Ctx,
    /// The dictionary to start from.
    obj_a: Dict,
    /// The dictionary whose values win.
    obj_b: Dict,
    merging: Merging,
) -> Result<Dict> {
    merging.merge(&obj_a, &obj_b)
}

/// A new dictionary, with each of a list merged over those before it.
#[function]
#[pure]
fn merge_all(
    _: &Ctx,
    /// The dictionaries.
    lst: Vec<Dict>,
    merging: Merging,
) -> Result<Dict> {
    lst.iter().try_fold(Dict::new(), |merged, next| merging.merge(&merged, next))
}

/// Renders a file or some text through a pipe. Other named arguments become the template's variables.
#[function]
#[pure]
fn renderer(
    ctx: &Ctx,
    /// A `salt://` address or a local path.
    #[source]
    path: Option<String>,
    /// The text to render, in place of a file.
    string: Option<String>,
    /// The pipe to use if the first line names none.
    #[default("jinja|yaml")]
    default_renderer: String,
    /// Variables for the template.
    kwargs: Extra,
) -> Result<Value> {
    let variables = kwargs.0;
    let saltenv = variables.remove("saltenv").map_or("base".into(), |saltenv| saltenv.to_str());
    let sls = variables.remove("sls").map_or("".into(), |sls| sls.to_str());
    variables.update(&variables.remove("context").and_then(|context| context.as_dict().cloned()).unwrap_or_default());
    let render = |input: Input| {
        let pipe = Pipe::Shebang { default: &default_renderer };
        ctx.render(&Template { input, pipe, saltenv: &saltenv, sls: Some(&sls), context: &variables })
    };
    match (path.filter(|path| !path.is_empty()), string.filter(|text| !text.is_empty())) {
        (None, Some(text)) => render(Input::Text(&text)),
        (Some(address), None) => match SaltUrl::parse(&address) {
            Some(SaltUrl { path, saltenv: named }) => {
                let local = ctx.files().find(named.unwrap_or(&saltenv), path)?;
                render(Input::Served { path, local: &local.ok_or_else(|| error!("{address} was not found"))? })
            }
            None => render(Input::Local(Path::new(address.strip_prefix("file://").unwrap_or(&address)))),
        },
        (None, None) => bail!("Must pass path or string."),
        (Some(_), Some(_)) => bail!("Must not pass both path and string."),
    }
}

/// Data as `yaml`, `json` or `configparser` text. Other named arguments are the serializer's options.
#[function]
#[pure]
fn serialize(
    _: &Ctx,
    /// `yaml`, `json` or `configparser`.
    serializer: Format,
    /// The data.
    obj: Value,
    /// The serializer's options, such as `indent`.
    options: Extra,
) -> Result<String> {
    serializer.dump(&obj, &options.0)
}

/// The data in `yaml`, `json` or `configparser` text.
#[function]
#[pure]
fn deserialize(
    _: &Ctx,
    /// `yaml`, `json` or `configparser`.
    serializer: Format,
    /// The text.
    stream_or_string: String,
    /// The serializer's options, such as `indent`.
    options: Extra,
) -> Result<Value> {
    serializer.load(&stream_or_string, &LineMap::NONE, &options.0)
}

/// A comment block that says that a file is managed.
#[function]
#[pure]
#[expect(clippy::too_many_arguments)]
fn banner(
    _: &Ctx,
    /// The length of each line.
    #[default(72)]
    width: usize,
    /// What starts a comment in the file.
    #[default("#")]
    commentchar: String,
    /// What the top and bottom lines are made of.
    #[default("#")]
    borderchar: String,
    /// A line to put before it.
    blockstart: Option<String>,
    /// A line to put after it.
    blockend: Option<String>,
    /// The heading, which is centred.
    #[default("THIS FILE IS MANAGED BY SALT - DO NOT EDIT")]
    title: String,
    /// The paragraph below it.
    #[default(
        "The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning."
    )]
    text: String,
    /// End the last line.
    #[default(false)]
    newline: bool,
) -> Result<String> {
    let left = commentchar.trim_end();
    let right = commentchar.trim();
    let length = |text: &str| text.chars().count();
    let room = width.checked_sub(length(left) + length(right) + 2).filter(|room| *room > 0);
    let room = room.ok_or_else(|| error!("Width is too small to render banner"))?;
    let rule = borderchar.chars().next().map_or(Ok(String::new()), |fill| pad("", room + 2, fill, Align::Left))?;
    let border = format!("{commentchar}{rule}{right}");
    let spacer = format!("{commentchar}{}{commentchar}", " ".repeat(width.saturating_sub(length(&commentchar) * 2)));
    let paragraph = |text: &str, align| -> Result<Vec<String>> {
        let wrapper = Wrapper { width: room, break_long_words: true, break_on_hyphens: true };
        let lines = wrapper.wrap(&text.replace(['\t', '\n', '\r'], " "));
        lines.iter().map(|line| Ok(format!("{left} {} {right}", pad(line, room, ' ', align)?))).collect()
    };
    let mut lines = Vec::from_iter(blockstart);
    lines.extend([border.clone(), spacer.clone()].into_iter().chain(paragraph(&title, Align::Center)?));
    lines.extend([spacer].into_iter().chain(paragraph(&text, Align::Left)?).chain([border]).chain(blockend));
    Ok(lines.join("\n") + if newline { "\n" } else { "" })
}

/// One of two words, by whether a value is true.
#[function]
#[pure]
fn boolstr(
    _: &Ctx,
    /// The value to test.
    value: bool,
    /// What to give if it is true.
    #[default("true")]
    true_: Value,
    /// What to give if it is false.
    #[default("false")]
    false_: Value,
) -> Result<Value> {
    Ok(if value { true_ } else { false_ })
}

/// Whether the state tree has a file.
#[function]
#[pure]
fn file_exists(
    ctx: &Ctx,
    /// The path in the state tree, without `salt://`.
    path: String,
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
) -> Result<bool> {
    Ok(ctx.files().list(&saltenv, "")?.files.binary_search(&path).is_ok())
}

/// Whether the state tree has a directory.
#[function]
#[pure]
fn dir_exists(
    ctx: &Ctx,
    /// The path in the state tree, without `salt://`.
    path: String,
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
) -> Result<bool> {
    Ok(ctx.files().list(&saltenv, "")?.dirs.binary_search(&path).is_ok())
}

/// Whether the state tree has a file or a directory.
#[function]
#[pure]
fn path_exists(
    ctx: &Ctx,
    /// The path in the state tree, without `salt://`.
    path: String,
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
) -> Result<bool> {
    Ok(file_exists(ctx, path.clone(), saltenv.clone())? || dir_exists(ctx, path, saltenv)?)
}

/// The nearest of some names in a directory of the state tree, or in one above it.
#[function]
#[pure]
fn findup(
    ctx: &Ctx,
    /// The directory to start in.
    startpath: Option<String>,
    /// The names to look for, in order of preference.
    filenames: Vec<String>,
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
) -> Result<String> {
    let start = startpath.map(|path| posix::normalize(&path)).filter(|path| path != ".").unwrap_or_default();
    if !start.is_empty() && !path_exists(ctx, start.clone(), saltenv.clone())? {
        bail!("Starting path not found in the state tree: {start}");
    }
    for directory in Path::new(&start).ancestors() {
        for name in &filenames {
            let path = posix::normalize(&directory.join(name.trim_start_matches('/')).to_string_lossy());
            if path_exists(ctx, path.clone(), saltenv.clone())? {
                return Ok(path);
            }
        }
    }
    bail!("File pattern(s) not found in path ancestry")
}
