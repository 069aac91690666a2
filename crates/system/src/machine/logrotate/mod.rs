//! logrotate's settings.

mod syntax;

use std::path::{Path, PathBuf};

use natron_api::{Ignored, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict};
use natron_modules::{Ctx, Module, TextFile, refuses_extras, state};

use self::syntax::{SCRIPTS, parse, paths, typed, written};
use crate::program::settled;

pub(crate) const MODULE: Module = Module {
    name: "logrotate",
    doc: "Read and change logrotate's settings, in its main file and those that it includes.",
    functions: &[GET, SET, SHOW_CONF],
    states: &[state::<Set>("set")],
};

/// logrotate passes over the files of an included directory that end so.
const TABOO: &str = ",v .bak .cfsaved .disabled .dpkg-bak .dpkg-del .dpkg-dist .dpkg-new .dpkg-old .dpkg-tmp .new .old .orig \
    .rpmnew .rpmorig .rpmsave .swp .ucf-dist .ucf-new .ucf-old ~";

/// The main file, and then those that it includes.
fn files(ctx: &Ctx, main: &Path) -> Result<Vec<TextFile>> {
    let host = ctx.host();
    host.require(main)?;
    let (mut files, mut next) = (vec![TextFile::read(host, main)?], 0);
    while let Some(file) = files.get(next) {
        next += 1;
        if !file.old.contains("include") {
            continue;
        }
        let includes =
            parse(&file.old).swap_remove(0).directives.into_iter().filter(|directive| directive.key == "include");
        for place in includes.map(|directive| PathBuf::from(directive.value().to_string())).collect::<Vec<_>>() {
            let is_read =
                |name: &std::ffi::OsString| !TABOO.split(' ').any(|ending| name.to_string_lossy().ends_with(ending));
            let listed = || {
                host.read_dir(&place)
                    .map(|names| names.into_iter().filter(is_read).map(|name| place.join(name)).collect())
            };
            for path in if host.is_dir(&place) { listed()? } else { vec![place.clone()] } {
                if host.is_file(&path) && files.iter().all(|file| file.path != path) {
                    files.push(TextFile::read(host, path)?);
                }
            }
        }
    }
    Ok(files)
}

/// Returns the global settings, and each log's under its path. `include files` has the keys of each included file.
#[function]
#[returns(Dict)]
fn show_conf(
    ctx: &Ctx,
    /// The main file.
    #[default("/etc/logrotate.conf")]
    conf_file: PathBuf,
) -> Result<Dict> {
    let (all, included) = (Dict::new(), Dict::new());
    for (index, file) in files(ctx, &conf_file)?.iter().enumerate() {
        let own = Dict::new();
        for (place, block) in parse(&file.old).iter().enumerate() {
            let settings: Dict = block.directives.iter().map(|directive| (directive.key, directive.value())).collect();
            if place == 0 {
                own.update(&settings);
            }
            block.names.iter().for_each(|name| own.insert(*name, &settings));
        }
        all.update(&own);
        if index > 0 {
            included.insert(&*file.path.file_name().unwrap_or_default().to_string_lossy(), own.keys());
        }
    }
    if all.contains("include") {
        all.insert("include files", included);
    }
    Ok(all)
}

/// Returns a global setting, a log's settings or one of those. It is false for what is not there.
#[function]
fn get(
    ctx: &Ctx,
    /// A directive, or the path of a log.
    key: String,
    /// A directive of that log.
    value: Option<String>,
    /// The main file.
    #[default("/etc/logrotate.conf")]
    conf_file: PathBuf,
) -> Result<Value> {
    let found = show_conf(ctx, conf_file)?.get(&*key);
    Ok(match value {
        Some(directive) => found.and_then(|block| block.as_dict()?.get(&*directive)),
        None => found,
    }
    .unwrap_or(false.into()))
}

#[derive(Params)]
struct Change {
    /// A global directive, or the path of a log.
    key: String,
    /// The directive's value, or a directive of that log. True is a directive with no value, and False removes it.
    value: Value,
    /// The value of that log's directive. A script is text or a list of lines.
    setting: Option<Value>,
    /// The main file. A setting is changed in the included file that has it.
    #[default("/etc/logrotate.conf")]
    conf_file: PathBuf,
}

impl Change {
    /// The directive, and its value as it would be read back.
    fn directive(&self) -> Result<(String, Value)> {
        let (argument, key, value) = match &self.setting {
            Some(setting) => ("setting", self.value.to_string(), setting),
            None => ("value", self.key.clone(), &self.value),
        };
        if self.setting.is_none() && self.key.starts_with(['/', '~', '"', '*']) {
            bail!("{} includes a dict, and a specific setting inside the dict was not declared", self.key);
        }
        if self.setting.is_some()
            && (!self.key.starts_with(['/', '~', '"', '\'', '*']) || self.key.contains(['\n', '{', '}']))
        {
            return Err(bad_argument!("key", "must be the path of a log, when `setting` is given"));
        }
        if key.is_empty() || !key.chars().all(|letter| letter.is_ascii_alphanumeric()) {
            bail!("'{}' is not a directive of logrotate", key.escape_debug());
        }
        let text = value
            .to_vec()
            .map_or_else(|| value.to_string(), |items| items.iter().map(|item| format!("{item}\n")).collect());
        let value = match value {
            Value::None | Value::Bool(false) => false.into(),
            _ if text.trim().is_empty() => false.into(),
            _ if SCRIPTS.contains(&&*key)
                && value.as_bool().is_none()
                && !text.lines().any(|line| line.trim() == "endscript") =>
            {
                text.lines().map(str::trim).collect::<Vec<_>>().into()
            }
            _ if SCRIPTS.contains(&&*key) => {
                return Err(bad_argument!(argument, "must be the lines of a script, without `endscript`"));
            }
            Value::Bool(true) => true.into(),
            _ if value.as_dict().is_some() || text.contains(['{', '}']) => {
                return Err(bad_argument!(argument, "must be plain text or a number"));
            }
            _ => typed(text.trim()),
        };
        Ok((key, value))
    }

    /// The directive's present value, and the files that differ once it is set.
    fn edit(&self, ctx: &Ctx) -> Result<(Value, Vec<TextFile>)> {
        let (key, value) = self.directive()?;
        let (mut files, logs) = (files(ctx, &self.conf_file)?, paths(&self.key));
        let (mut old, mut has_place) = (None, false);
        let mention = if self.setting.is_some() { logs[0].trim_matches(['"', '\'']) } else { &key };
        for file in files.iter_mut().rev().filter(|file| file.old.contains(mention)) {
            let blocks = parse(&file.old);
            let block = match self.setting {
                Some(_) => blocks.iter().rfind(|block| block.is_of(&logs)),
                None => blocks.first().filter(|global| global.get(&key).is_some()),
            };
            let Some(block) = block else { continue };
            let own = block.get(&key).unwrap_or(false.into());
            if !is_same(&own, &value) {
                file.text = block.with(&file.old, &key, &value);
            }
            (old, has_place) = (old.or(Some(own)), true);
            // A global directive is gone only when no file has it.
            if value.as_bool() != Some(false) {
                break;
            }
        }
        if !has_place && value.as_bool() != Some(false) {
            let main = &mut files[0];
            let gap = if main.old.is_empty() || main.old.ends_with('\n') { "" } else { "\n" };
            main.text = match self.setting {
                Some(_) => format!("{}{gap}{} {{\n{}}}\n", main.old, self.key, written(&key, &value, "    ")),
                None => parse(&main.old)[0].with(&main.old, &key, &value),
            };
        }
        files.retain(TextFile::is_change);
        Ok((old.unwrap_or(false.into()), files))
    }
}

/// `rotate 0` is not the absence of `rotate`, although 0 equals False.
fn is_same(a: &Value, b: &Value) -> bool {
    a == b && matches!(a, Value::Bool(_)) == matches!(b, Value::Bool(_))
}

/// Sets a global directive, or one of a log.
#[function]
fn set(ctx: &Ctx, change: Change) -> Result<bool> {
    change.edit(ctx)?.1.iter().try_for_each(|file| file.save(ctx.host())).map(|()| true)
}

/// Sets a global directive, or one of a log, and leaves every other line as it is.
#[derive(Params)]
struct Set {
    /// It is only a label.
    _name: Ignored,
    change: Change,
}

impl State<Ctx> for Set {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let ((key, value), (old, files)) = (self.change.directive()?, self.change.edit(ctx)?);
        let (subject, lower) = match self.change.setting {
            Some(_) => (format!("Block '{}' command '{key}'", self.change.key), "block"),
            None => (format!("Command '{key}'"), "command"),
        };
        if files.is_empty() {
            return settled(format!("{subject} already has value: {value}"));
        }
        let changes = dict! { "old" => old, "new" => &value };
        let outcome =
            Outcome::changed(format!("Set {lower}{} value: {value}", &subject[lower.len()..]), changes.clone());
        let apply = move || files.iter().try_for_each(|file| file.save(ctx.host())).map(|()| outcome);
        Ok(Plan::new(format!("{subject} will be set to value: {value}"), changes, apply).rehearsed().into())
    }

    fn vet(&self) -> Result<()> {
        self.change.directive().map(drop)
    }
}
