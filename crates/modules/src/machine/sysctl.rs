//! Kernel parameters: the running values, and the file that sets them at boot.

use std::path::{Path, PathBuf};

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_host::{Attributes, Command, Host};

use super::{check_line, check_word, note, noted, runs_systemd};
use crate::textfile::{TextFile, indentation, terminated};
use crate::{Ctx, Module, failed_with, state};

pub(crate) const MODULE: Module = Module {
    name: "sysctl",
    doc: "Read and set kernel parameters.",
    functions: &[ASSIGN, DEFAULT_CONFIG, GET, PERSIST, SHOW],
    states: &[state::<Present>("present")],
};

const NEW_FILE: &str = "#\n# Kernel sysctl configuration\n#\n";

/// Where the kernel keeps a parameter. In a dotted name, a slash stands for a dot.
fn kernel_path(name: &str) -> Result<PathBuf> {
    check_word("a sysctl's name", name)?;
    let is_dotted = name.find(['.', '/']).is_some_and(|at| name[at..].starts_with('.'));
    let relative = if is_dotted {
        name.split('.').map(|part| part.replace('/', ".")).collect::<Vec<_>>().join("/")
    } else {
        name.to_owned()
    };
    if name.contains('=') || relative.split('/').any(|part| matches!(part, "" | "." | "..")) {
        bail!("`{name}` is not the name of a sysctl");
    }
    Ok(Path::new("/proc/sys").join(relative))
}

fn require(host: &Host, name: &str) -> Result<PathBuf> {
    Some(kernel_path(name)?)
        .filter(|path| host.is_file(path))
        .ok_or_else(|| error!("sysctl {name} does not exist").with_kind(Kind::Missing))
}

fn running_value(host: &Host, name: &str) -> Result<String> {
    noted(host, &format!("sysctl {name}"))
        .map_or_else(|| Ok(host.read_text(require(host, name)?)?.trim_end().to_owned()), Ok)
}

fn set_running_value(host: &Host, name: &str, value: &str) -> Result<()> {
    require(host, name)?;
    host.require_program("sysctl")?;
    let command = Command::new("sysctl").arg("-w").arg(format!("{name}={value}"));
    note(host, &format!("sysctl {name}"), value);
    host.side_effect(|| {
        let output = host.run(&command)?.check()?;
        // Some releases complain of a refused value, and still exit with success.
        if !output.stderr.is_empty() {
            bail!("sysctl -w failed: {}", output.stderr_text().trim());
        }
        Ok(())
    })
}

fn setting(line: &str) -> Option<(&str, &str)> {
    line.split_once('=')
        .map(|(name, value)| (name.trim(), value.trim()))
        .filter(|(name, _)| !name.starts_with(['#', ';']))
}

/// The kernel reads `0x10` and `020` as 16, and lists them so.
fn same(left: &str, right: &str) -> bool {
    let canonical = |word: &str| {
        let number = match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => word.strip_prefix('0').and_then(|digits| u64::from_str_radix(digits, 8).ok()),
        };
        number.map_or_else(|| word.to_owned(), |number| number.to_string())
    };
    left.split_whitespace().map(canonical).eq(right.split_whitespace().map(canonical))
}

/// Sets a parameter now and at boot.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// The parameter, such as `vm.swappiness`.
    name: String,
    /// Its value.
    #[verbatim]
    value: Value,
    /// The file. The default is `/etc/sysctl.d/99-salt.conf` under systemd, and otherwise `/etc/sysctl.conf`.
    config: Option<PathBuf>,
}

impl Present {
    fn file(&self, host: &Host) -> PathBuf {
        self.config.clone().unwrap_or_else(|| usual_file(host).into())
    }

    /// The file with its new text, if it needs one.
    fn edited(&self, host: &Host) -> Result<Option<TextFile>> {
        let value = self.value.to_string();
        let value = value.trim();
        let parameter = kernel_path(&self.name)?;
        check_line("a sysctl's value", value)?;
        let mut file = TextFile::read(host, self.file(host))?;
        let mut text = if file.exists { String::new() } else { NEW_FILE.to_owned() };
        let mut is_listed = false;
        for line in file.old.split_inclusive('\n') {
            // A name may be written with slashes, or after a dash that excuses a failure.
            let held =
                setting(line).filter(|(name, _)| kernel_path(name.trim_start_matches('-')).as_ref() == Ok(&parameter));
            is_listed |= held.is_some();
            match held {
                Some((name, old)) if !same(old, value) => text += &format!("{}{name} = {value}\n", indentation(line)),
                _ => text += line,
            }
        }
        file.text = if is_listed { text } else { format!("{}{} = {value}\n", terminated(&text), self.name) };
        Ok(Some(file).filter(TextFile::is_change))
    }

    fn is_running(&self, host: &Host) -> bool {
        let Ok(running) = running_value(host, &self.name) else { return false };
        let wanted = self.value.to_str();
        let mut words: Vec<&str> = running.split_whitespace().collect();
        // Fewer numbers than a parameter has, as in `kernel.printk = 3`, set only the first of them.
        if words.iter().all(|word| word.parse::<i128>().is_ok()) {
            words.truncate(wanted.split_whitespace().count().max(1));
        }
        same(&words.join(" "), &wanted)
    }

    /// The kernel goes first, so that a value it refuses is not left to fail at boot.
    fn apply(&self, host: &Host, edited: Option<TextFile>) -> Result<()> {
        if !self.is_running(host) {
            set_running_value(host, &self.name, self.value.to_str().trim())?;
        }
        let Some(file) = edited else { return Ok(()) };
        host.make_dirs(file.path.parent().unwrap_or(&file.path), Attributes::default())?;
        file.save(host)
    }
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let name = self.name.clone();
        let value = self.value.clone();
        let text = self.edited(host)?;
        if text.is_none() && self.is_running(host) {
            return Ok(Outcome::unchanged(format!("Sysctl value {name} = {value} is already set")).into());
        }
        let plan = Plan::new(format!("Sysctl option {name} set to be changed to {value}"), Dict::new(), move || {
            self.apply(host, text)
                .map_err(|problem| problem.context(format_args!("Failed to set {name} to {value}")))?;
            Ok(Outcome::changed(format!("Updated sysctl value {name} = {value}"), dict! { name => value }))
        });
        Ok(plan.rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

fn usual_file(host: &Host) -> &'static str {
    if runs_systemd(host) { "/etc/sysctl.d/99-salt.conf" } else { "/etc/sysctl.conf" }
}

/// Returns the file that `sysctl.persist` writes by default.
#[function]
fn default_config(ctx: &Ctx) -> Result<&'static str> {
    Ok(usual_file(ctx.host()))
}

/// Returns every running parameter, or those of a file.
#[function]
fn show(
    ctx: &Ctx,
    /// A file to read, in place of the running values.
    config_file: Option<Value>,
) -> Result<Value> {
    let text = match config_file.filter(Value::is_truthy) {
        Some(file) => {
            ctx.host().exists(&*file.to_str()).then(|| super::read(ctx.host(), &*file.to_str())).transpose()?
        }
        None => Some(ctx.host().probe(&Command::new("sysctl").arg("-a"))?.stdout_text().into_owned()),
    };
    // Salt answers an empty list for a file that is not there.
    Ok(text.map_or_else(
        || natron_data::List::new().into(),
        |text| text.lines().filter_map(setting).collect::<Dict>().into(),
    ))
}

/// Returns a parameter's running value, or a sentence that says why it has none.
#[function]
fn get(
    ctx: &Ctx,
    /// The parameter, such as `vm.swappiness`.
    name: String,
) -> Result<Value> {
    Ok(running_value(ctx.host(), &name).map_or_else(|problem| failed_with(ctx, problem.message()), Value::from))
}

/// Sets a parameter until the next boot.
#[function]
fn assign(
    ctx: &Ctx,
    /// The parameter, such as `vm.swappiness`.
    name: String,
    /// Its value.
    value: String,
) -> Result<Dict> {
    set_running_value(ctx.host(), &name, &value).map(|()| dict! { name => value })
}

/// Sets a parameter now and at boot. Returns `Updated` or `Already set`.
#[function]
fn persist(ctx: &Ctx, wanted: Present) -> Result<&'static str> {
    match wanted.edited(ctx.host())? {
        None if wanted.is_running(ctx.host()) => Ok("Already set"),
        text => wanted.apply(ctx.host(), text).map(|()| "Updated"),
    }
}
