//! The kernel's attributes under `/sys`.

use std::path::{Path, PathBuf};

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_modules::{Ctx, Module, refuses_extras, state};

use crate::program::settled;

pub(crate) const MODULE: Module = Module {
    name: "sysfs",
    doc: "Read and set the kernel's attributes under `/sys`.",
    functions: &[ATTR, INTERFACES, READ, TARGET, WRITE],
    states: &[state::<Present>("present")],
};

const READABLE: u32 = 0o400;
const WRITABLE: u32 = 0o200;

/// The real path of a key, if it is there.
fn locate(ctx: &Ctx, key: &Path) -> Option<PathBuf> {
    ctx.host().real_path(Path::new("/sys").join(key)).ok().filter(|path| ctx.host().exists(path))
}

fn or_false(value: Option<impl Into<Value>>) -> Value {
    value.map_or(false.into(), Into::into)
}

/// The attributes below a directory, with their modes.
fn attributes(ctx: &Ctx, directory: &Path) -> Result<Vec<(String, u32)>> {
    let files = ctx.host().walk(directory)?.into_iter().filter(|(_, found)| found.is_file());
    Ok(files
        .map(|(path, found)| (path.strip_prefix(directory).unwrap_or(&path).to_string_lossy().into_owned(), found.mode))
        .collect())
}

/// An attribute as a number or as text, or those of a directory. Many cannot be read, or are empty.
fn value_at(ctx: &Ctx, key: &Path) -> Option<Value> {
    let path = locate(ctx, key)?;
    if !ctx.host().is_dir(&path) {
        let text = ctx.host().read_text(&path).ok()?;
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let whole = text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<u64>().map(Value::from));
        return Some(whole.ok().or_else(|| text.parse::<f64>().ok().map(Value::from)).unwrap_or_else(|| text.into()));
    }
    let tree = Dict::new();
    for (name, _) in attributes(ctx, &path).ok()?.iter().filter(|(_, mode)| mode & READABLE != 0) {
        let Some(value) = value_at(ctx, &path.join(name)) else { continue };
        let (parents, leaf) = name.rsplit_once('/').unwrap_or(("", name));
        let branch = parents.split_terminator('/').fold(tree.clone(), |branch, part| {
            let next = branch.get_dict(part).unwrap_or_default();
            branch.insert(part, &next);
            next
        });
        branch.insert(leaf, value);
    }
    Some(tree.into())
}

/// Returns an attribute, those of a directory, or those of a list by key. It is false for one that cannot be read.
#[function]
fn read(
    ctx: &Ctx,
    /// A path, with or without `/sys/`, or a list of them.
    key: Value,
    /// A directory that the keys are in.
    #[default("")]
    root: PathBuf,
) -> Result<Value> {
    let one = |key: &Value| value_at(ctx, &root.join(&*key.to_str()));
    Ok(match key.to_vec() {
        Some(keys) => keys.iter().filter_map(|key| Some((key, one(key)?))).collect::<Dict>().into(),
        None => or_false(one(&key)),
    })
}

/// Sets an attribute. It is false for one that is not there.
#[function]
fn write(
    ctx: &Ctx,
    /// A path, with or without `/sys/`.
    key: PathBuf,
    /// The value.
    value: String,
) -> Result<bool> {
    let Some(path) = locate(ctx, &key) else { return Ok(false) };
    ctx.host().write_kernel_file(&path, &format!("{value}\n")).map(|()| true)
}

/// Reads an attribute, or sets it. For a directory it returns the real path.
#[function]
fn attr(
    ctx: &Ctx,
    /// A path, with or without `/sys/`.
    key: PathBuf,
    /// A value to set.
    value: Option<String>,
) -> Result<Value> {
    match value {
        _ if locate(ctx, &key).is_some_and(|path| ctx.host().is_dir(path)) => target(ctx, key, true),
        Some(value) => write(ctx, key, value).map(Value::from),
        None => Ok(or_false(value_at(ctx, &key))),
    }
}

/// Returns where a key leads, or false.
#[function]
fn target(
    ctx: &Ctx,
    /// A path, with or without `/sys/`.
    key: PathBuf,
    /// The whole path, and not only its last part.
    #[default(true)]
    full: bool,
) -> Result<Value> {
    let shown = |path: PathBuf| {
        if full { path.as_os_str() } else { path.file_name().unwrap_or_default() }.to_string_lossy().into_owned()
    };
    Ok(or_false(locate(ctx, &key).map(shown)))
}

/// Returns a directory's attributes under `r`, `w` and `rw`, by what can be done with them.
#[function]
fn interfaces(
    ctx: &Ctx,
    /// A path, with or without `/sys/`.
    root: PathBuf,
) -> Result<Value> {
    let Some(directory) = locate(ctx, &root).filter(|path| ctx.host().is_dir(path)) else { return Ok(false.into()) };
    let all = attributes(ctx, &directory)?;
    let with = |access| {
        all.iter().filter(|(_, mode)| mode & (READABLE | WRITABLE) == access).map(|(name, _)| name).collect::<Vec<_>>()
    };
    Ok(dict! { "r" => with(READABLE), "w" => with(WRITABLE), "rw" => with(READABLE | WRITABLE) }.into())
}

/// Sets an attribute until the next boot.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// A path, with or without `/sys/`.
    name: String,
    /// Its value. Where the attribute lists choices, it is compared with the one in brackets.
    #[verbatim]
    value: Value,
    /// Salt does not read it either.
    _config: Ignored,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, value, .. } = self;
        let path = locate(ctx, Path::new(&name));
        let path = path.ok_or_else(|| error!("SysFS attribute {name} doesn't exist.").with_kind(Kind::Missing))?;
        if ctx.host().is_dir(&path) {
            bail!("{name} is not a SysFS attribute.");
        }
        let text = ctx.host().read_text(&path)?;
        let chosen =
            text.split_once('[').and_then(|(_, rest)| rest.split_once(']')).map_or(text.trim(), |(chosen, _)| chosen);
        let wanted = value.as_bool().map_or_else(|| value.to_string(), |on| u8::from(on).to_string());
        // A module's switches are set with 1 and 0, and show as Y and N.
        if chosen == wanted || matches!((chosen, &*wanted), ("Y", "1" | "y") | ("N", "0" | "n")) {
            return settled(format!("SysFS attribute {name} is already set."));
        }
        let comment = format!("SysFS attribute {name} set to be changed.");
        let apply = move || {
            let written = ctx.host().write_kernel_file(&path, &format!("{wanted}\n"));
            written.map_err(|problem| problem.context(format_args!("Failed to set {name} to {value}")))?;
            Ok(Outcome::changed(format!("Updated SysFS attribute {name} to {value}"), dict! { &name => value }))
        };
        Ok(Plan::new(comment, Dict::new(), apply).rehearsed().into())
    }
}
