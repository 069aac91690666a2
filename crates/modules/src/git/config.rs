//! Git's own settings.

use natron_api::{FromValue, Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, Value, bail, dict};

use super::program::{Access, Git, Word};
use crate::{Ctx, plan_with};

#[derive(Params)]
pub(super) struct Scope {
    /// The repository whose setting it is.
    #[alias("cwd")]
    repo: Option<String>,
    /// The setting is the user's own, for all repositories.
    #[default(false)]
    global: bool,
    access: Access,
}

struct Config<'a> {
    git: Git<'a>,
    option: &'static str,
}

impl Scope {
    fn open(self, ctx: &Ctx) -> Result<Config<'_>> {
        let (directory, option) = match self.repo.as_deref() {
            _ if self.global => ("/", "--global"),
            Some(repo) => (repo, "--local"),
            None => bail!("Non-global config options require the 'repo' argument to be set"),
        };
        Ok(Config { git: Git::new(ctx, directory, self.access)?, option })
    }
}

impl Config<'_> {
    /// Git's status is 1 when nothing matches.
    fn query(&self, args: &[&str]) -> Result<Vec<String>> {
        let output = self.git.probe(&[&["config", self.option, "--null"], args].concat())?;
        let output = if output.code == 1 && output.stderr.is_empty() { output } else { output.check()? };
        Ok(self.git.text(&output).split_terminator('\0').map(str::to_owned).collect())
    }

    /// `first` is what is done with the first value. The others are added.
    fn set(&self, key: &str, values: &[String], first: &str) -> Result<()> {
        let actions = [first].into_iter().chain(std::iter::repeat("--add"));
        actions.zip(values).try_for_each(|(action, value)| self.change(&[action, "--", key, value]))
    }

    /// Each setting whose name and value match, with its values.
    fn matching(&self, keys: &str, values: Option<&str>) -> Result<Dict> {
        let matches = Dict::new();
        for entry in self.query(&["--get-regexp", "--", keys].into_iter().chain(values).collect::<Vec<_>>())? {
            let (key, value) = entry.split_once('\n').unwrap_or((&entry, ""));
            super::arguments::append(&matches, key, value);
        }
        Ok(matches)
    }

    fn change(&self, args: &[&str]) -> Result<()> {
        self.git.run(&[&["config", self.option], args].concat())
    }
}

/// A setting's value, or None. With `all`, a list of its values.
#[function("key cwd user password ignore_retcode")]
pub(super) fn config_get(
    ctx: &Ctx,
    /// The setting, such as `user.name`.
    key: Word,
    scope: Scope,
    /// Give every value of the setting, and not only the last.
    #[default(false)]
    all: bool,
) -> Result<Value> {
    let ignore_retcode = scope.access.ignore_retcode;
    let mut values = scope.open(ctx)?.query(&["--get-all", &key])?;
    crate::set_status(ctx, (values.is_empty() && !ignore_retcode).into());
    Ok(if all && !values.is_empty() { values.into() } else { values.pop().into() })
}

fn wanted_values(value: Option<String>, multivar: Option<Value>) -> Result<Vec<String>> {
    Ok(match (value, multivar) {
        (Some(value), None) => vec![value],
        (None, Some(Value::Str(values))) => values.split(',').map(str::to_owned).collect(),
        (None, Some(values)) => Vec::<String>::from_value(&values)?,
        _ => bail!("give one of 'value' and 'multivar'"),
    })
}

/// The settings whose names match a regular expression, each with its values.
#[function("key value_regex cwd user password ignore_retcode")]
pub(super) fn config_get_regexp(
    ctx: &Ctx,
    /// A regular expression for the names.
    key: String,
    /// One for the values.
    value_regex: Option<String>,
    scope: Scope,
) -> Result<Dict> {
    scope.open(ctx)?.matching(&key, value_regex.as_deref())
}

/// Sets a setting, and returns all of its values.
#[function("key value multivar cwd user password ignore_retcode")]
pub(super) fn config_set(
    ctx: &Ctx,
    /// The setting, such as `user.name`.
    key: Word,
    /// Its one value.
    value: Option<String>,
    /// Its values, as a list or with commas between them.
    multivar: Option<Value>,
    /// Keep the values that it has.
    #[default(false)]
    add: bool,
    scope: Scope,
) -> Result<Vec<String>> {
    let config = scope.open(ctx)?;
    config.set(&key, &wanted_values(value, multivar)?, if add { "--add" } else { "--replace-all" })?;
    config.query(&["--get-all", &key])
}

/// Removes a setting.
#[function("key value_regex cwd user password ignore_retcode")]
pub(super) fn config_unset(
    ctx: &Ctx,
    /// The setting, such as `user.name`.
    key: Word,
    /// A regular expression for the values to remove.
    value_regex: Option<String>,
    /// Allow removing several values.
    #[default(false)]
    all: bool,
    scope: Scope,
) -> Result<bool> {
    let config = scope.open(ctx)?;
    let with = |action| [action, "--", &key].into_iter().chain(value_regex.as_deref()).collect::<Vec<_>>();
    match config.query(&with("--get-all"))?.len() {
        0 => bail!("Key '{}' does not exist", &*key),
        2.. if !all => bail!("Multiple values exist for key '{}'", &*key),
        _ => config.change(&with("--unset-all")).map(|()| true),
    }
}

/// Gives a Git setting its value or values.
#[derive(Params)]
pub(super) struct ConfigSet {
    /// The setting, such as `user.name`.
    name: Word,
    /// Its one value.
    value: Option<String>,
    /// Its values, as a list or with commas between them.
    multivar: Option<Value>,
    scope: Scope,
}

impl State<Ctx> for ConfigSet {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, value, multivar, scope } = self;
        let wanted = wanted_values(value, multivar)?;
        let config = scope.open(ctx)?;
        let current = config.query(&["--get-all", &name])?;
        if current == wanted {
            return Ok(Outcome::unchanged(format!("'{}' is already set", &*name)).into());
        }
        let change = dict! { "old" => Some(current).filter(|values| !values.is_empty()), "new" => wanted.clone() };
        let done = Outcome::changed(format!("'{}' was set", &*name), dict! { &*name => change.clone() });
        let comment = format!("'{}' would be set", &*name);
        let apply = move |config: &Config<'_>| config.set(&name, &wanted, "--replace-all").map(|()| done);
        Ok(plan_with(config, comment, change, apply, |_| Ok(())))
    }

    refuses_extras!();
}

/// Removes Git settings.
#[derive(Params)]
pub(super) struct ConfigUnset {
    /// A regular expression for the whole names of the settings.
    name: String,
    /// A regular expression for the values to remove.
    value_regex: Option<String>,
    /// Allow removing several values of one setting.
    #[default(false)]
    all: bool,
    scope: Scope,
}

impl State<Ctx> for ConfigUnset {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, value_regex, all, scope } = self;
        let config = scope.open(ctx)?;
        let keys = format!("^{}$", name.trim_start_matches('^').trim_end_matches('$'));
        let matches = config.matching(&keys, value_regex.as_deref())?;
        if let Some((key, _)) =
            matches.items().iter().find(|(_, values)| !all && values.as_list().is_some_and(|own| own.len() > 1))
        {
            bail!("{key} has several values that match (set 'all' to True to force removal)");
        }
        if matches.is_empty() {
            return Ok(Outcome::unchanged("No matching keys are set").into());
        }
        let comment = format!("{} key(s) would have value(s) unset", matches.len());
        let predicted = matches.clone();
        let apply = move |config: &Config<'_>| {
            for key in matches.keys() {
                config.change(
                    &["--unset-all", "--", &key.to_str()].into_iter().chain(value_regex.as_deref()).collect::<Vec<_>>(),
                )?;
            }
            Ok(Outcome::changed("Value(s) successfully unset", matches))
        };
        Ok(plan_with(config, comment, predicted, apply, |_| Ok(())))
    }

    refuses_extras!();
}
