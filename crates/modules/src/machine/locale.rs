//! The locales that a machine has, and the one that it uses.

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State, Unsupported, function};
use natron_data::{Dict, Kind, Result, bail, dict, error};
use natron_host::{Command, Host};

use super::{edit, is_debian, read, runs_systemd, with_line, with_line_uncommented};
use crate::textfile::terminated;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "locale",
    doc: "Generate locales, and choose the system's.",
    functions: &[AVAIL, GEN_LOCALE, GET_LOCALE, LIST_AVAIL, SET_LOCALE],
    states: &[state::<Present>("present"), state::<System>("system")],
};

/// Debian's list of the locales to generate.
const LOCALE_GEN: &str = "/etc/locale.gen";
/// The locales that a preview has generated.
const FORESEEN: &str = "locale";

/// `language_TERRITORY.codeset@modifier charmap`
struct Locale<'a> {
    name: &'a str,
    base: &'a str,
    codeset: &'a str,
    modifier: &'a str,
    charmap: &'a str,
}

impl<'a> Locale<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, charmap) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let (rest, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
        let (base, codeset) = rest.split_once('.').unwrap_or((rest, ""));
        Self { name, base, codeset, modifier, charmap }
    }

    /// The same for `en_US.UTF-8 UTF-8` and `en_US.utf8`.
    fn key(&self) -> String {
        format!("{}.{}{}", self.base, self.codeset.replace('-', ""), self.modifier).to_lowercase()
    }
}

fn check(locale: &str) -> Result<()> {
    if !locale.starts_with(char::is_alphabetic)
        || !locale.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@ ".contains(c))
    {
        bail!("`{}` is not the name of a locale", locale.escape_debug());
    }
    Ok(())
}

fn available(host: &Host) -> Result<String> {
    let mut listing = terminated(&host.probe(&Command::new("locale").arg("-a"))?.check()?.stdout_text());
    for name in host.foreseen(FORESEEN).keys() {
        listing += &format!("{name}\n");
    }
    Ok(listing)
}

fn is_available(host: &Host, locale: &str) -> Result<bool> {
    let key = Locale::parse(locale).key();
    Ok(available(host)?.lines().any(|held| Locale::parse(held).key() == key))
}

fn generate(host: &Host, text: &str) -> Result<()> {
    check(text)?;
    let locale = Locale::parse(text);
    let unknown = |place: &str| error!("the locale {text} is not found in {place}").with_kind(Kind::Missing);
    let command = if host.exists(LOCALE_GEN) {
        let supported = read(host, "/usr/share/i18n/SUPPORTED")?;
        let line = supported
            .lines()
            .find(|line| Locale::parse(line).key() == locale.key())
            .ok_or_else(|| unknown("/usr/share/i18n/SUPPORTED"))?;
        let is_entry = |held: &str| held.trim_start_matches(['#', ' ', '\t']).trim() == line;
        if !read(host, LOCALE_GEN)?.lines().any(|held| held.trim() == line) {
            edit(host, LOCALE_GEN, |text| with_line_uncommented(text, is_entry, &format!("{line}\n")))?;
        }
        // Ubuntu's generates what it is told to. Debian's generates the whole list.
        Command::new(host.require_program("locale-gen")?).arg(Locale::parse(line).name)
    } else {
        let source = format!("{}{}", locale.base, locale.modifier);
        host.require(format!("/usr/share/i18n/locales/{source}")).map_err(|_| unknown("/usr/share/i18n/locales"))?;
        let charmap = [locale.charmap, locale.codeset]
            .into_iter()
            .find(|name| !name.is_empty())
            .map(|name| name.to_uppercase().replace("UTF8", "UTF-8"));
        let charmap = charmap.into_iter().flat_map(|charmap| ["-f".to_owned(), charmap]);
        Command::new(host.require_program("localedef")?).args(["--quiet", "-i", &source]).args(charmap).arg(locale.name)
    };
    host.foresee(FORESEEN, locale.name, true.into());
    host.perform(&command)
}

fn settings_file(host: &Host) -> &'static str {
    if is_debian(host) {
        "/etc/default/locale"
    } else if host.exists("/etc/sysconfig/i18n") && !runs_systemd(host) {
        "/etc/sysconfig/i18n"
    } else {
        "/etc/locale.conf"
    }
}

fn current(host: &Host) -> Result<String> {
    let text = read(host, settings_file(host))?;
    Ok(text
        .lines()
        .filter_map(|line| line.strip_prefix("LANG="))
        .next_back()
        .unwrap_or_default()
        .trim()
        .trim_matches(['"', '\''])
        .to_owned())
}

/// `localectl` tells running services too. Where it refuses, as on newer Debian, the file alone will do.
fn tell_system(host: &Host, file: &str, locale: &str) -> Result<()> {
    if let Some(localectl) = host.which("localectl").filter(|_| runs_systemd(host)) {
        let settings = read(host, file)?.replace('"', "");
        let others = settings.lines().filter(|line| line.starts_with("LC_") || line.starts_with("LANGUAGE="));
        host.run(&Command::new(localectl).args(["set-locale", &format!("LANG={locale}")]).args(others))?;
    } else if let Some(update_locale) = host.which("update-locale") {
        host.run(&Command::new(update_locale))?;
    }
    Ok(())
}

/// Sets `LANG`, and keeps the other variables.
fn choose(host: &Host, locale: &str) -> Result<()> {
    check(locale)?;
    let file = settings_file(host);
    host.side_effect(|| tell_system(host, file, locale))?;
    if current(host)? == locale {
        return Ok(());
    }
    edit(host, file, |text| with_line(text, |line| line.starts_with("LANG="), &format!("LANG=\"{locale}\"\n")))
}

/// Lists the locales that are ready to use.
#[function]
fn list_avail(ctx: &Ctx) -> Result<Vec<String>> {
    Ok(available(ctx.host())?.lines().map(str::to_owned).collect())
}

/// Tests whether a locale is ready to use.
#[function]
fn avail(
    ctx: &Ctx,
    /// The locale, such as `en_US.UTF-8`.
    locale: String,
) -> Result<bool> {
    is_available(ctx.host(), &locale)
}

/// Generates a locale. False if it cannot be.
#[function]
fn gen_locale(
    ctx: &Ctx,
    /// The locale, such as `en_US.UTF-8`.
    locale: String,
    _verbose: Unsupported,
) -> Result<bool> {
    Ok(generate(ctx.host(), &locale).inspect_err(|problem| tracing::error!("{problem}")).is_ok())
}

/// Returns the system's `LANG`.
#[function]
fn get_locale(ctx: &Ctx) -> Result<String> {
    current(ctx.host())
}

/// Sets the system's `LANG`.
#[function]
fn set_locale(
    ctx: &Ctx,
    /// The locale, such as `en_US.UTF-8`.
    locale: String,
) -> Result<bool> {
    choose(ctx.host(), &locale).map(|()| true)
}

/// Makes sure that a locale is ready to use.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// Such as `zh_CN.UTF-8`.
    name: String,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        if is_available(ctx.host(), &name)? {
            return Ok(Outcome::unchanged(format!("Locale {name} is already present")).into());
        }
        let plan = Plan::new(format!("Locale {name} needs to be generated"), Dict::new(), move || {
            generate(ctx.host(), &name)
                .map_err(|problem| problem.context(format_args!("Failed to generate locale {name}")))?;
            if !is_available(ctx.host(), &name)? {
                bail!("Failed to generate locale {name}: `locale -a` still does not list it");
            }
            Ok(Outcome::changed(format!("Generated locale {name}"), dict! { "locale" => name }))
        });
        Ok(plan.rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Sets the system's locale.
#[derive(Params)]
#[manages(Setting)]
struct System {
    /// Such as `zh_CN.UTF-8`.
    name: String,
}

impl State<Ctx> for System {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        if current(ctx.host())? == name {
            return Ok(Outcome::unchanged(format!("System locale {name} already set")).into());
        }
        let plan = Plan::new(format!("System locale {name} needs to be set"), Dict::new(), move || {
            choose(ctx.host(), &name)?;
            Ok(Outcome::changed(format!("Set system locale {name}"), dict! { "locale" => name }))
        });
        Ok(plan.rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
