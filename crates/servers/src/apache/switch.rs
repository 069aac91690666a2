//! Enabling and disabling modules, sites and configuration files, with `a2enmod` and its kin.

use std::path::{Path, PathBuf};

use natron_api::{Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Kind, Result, dict, error};
use natron_host::{Command, Host, Output};
use natron_modules::{Ctx, refuses_extras};

use crate::catalog::{detailed_plan, remembered, settled};
use crate::program::{operand, printed};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Conf,
    Mod,
    Site,
}

fn is_suse(ctx: &Ctx) -> bool {
    ctx.grains().get_str("os_family").as_deref() == Some("Suse")
}

impl Part {
    /// Its word in the tools' names, in comments, and in its directories' names.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Conf => ["Conf", "conf", "conf"],
            Self::Mod => ["Mod", "module", "mods"],
            Self::Site => ["Site", "site", "sites"],
        }
    }

    /// `standing` is `available` or `enabled`.
    fn path(self, standing: &str, name: &str) -> PathBuf {
        let extension = if self == Self::Mod { "load" } else { "conf" };
        format!("/etc/apache2/{}-{standing}/{name}.{extension}", self.words()[2]).into()
    }

    /// The name that Debian's tools know it by.
    fn resolve<'a>(self, host: &Host, name: &'a str) -> &'a str {
        let name = name.strip_suffix(".conf").or(name.strip_suffix(".load")).unwrap_or(name);
        let is_on = |part: Self, name| host.is_symlink(part.path("enabled", name));
        match (self, name) {
            (Self::Site, "default") if !host.exists(self.path("available", name)) => "000-default",
            // `a2enmod cgi` enables this one if the server has threads.
            (Self::Mod, "cgi") if !is_on(self, name) && is_on(self, "cgid") => "cgid",
            _ => name,
        }
    }

    fn is_enabled(self, ctx: &Ctx, name: &str) -> Result<bool> {
        let name = self.resolve(ctx.host(), name);
        if self == Self::Mod && is_suse(ctx) {
            let list = || {
                Ok(printed(ctx, Command::new("a2enmod").arg("-l"))?
                    .split_whitespace()
                    .map(|name| (name, true))
                    .collect())
            };
            return Ok(remembered(ctx, "a2enmod -l".into(), list)?.contains(name));
        }
        Ok(ctx.host().is_symlink(self.path("enabled", name)))
    }

    fn tool(self, enable: bool) -> String {
        format!("a2{}{}", if enable { "en" } else { "dis" }, self.words()[0].to_lowercase())
    }

    /// With no input, the tool declines to disable what the server cannot do without.
    fn switch(self, host: &Host, name: &str, enable: bool) -> Result<Output> {
        host.run(&Command::new(self.tool(enable)).arg(operand(self.resolve(host, name))?).stdin(""))
    }

    fn report(self, ctx: &Ctx, name: &str, enable: bool) -> Result<Dict> {
        let (word, verb) = (self.words()[0], if enable { "Enable" } else { "Disable" });
        let output = self.switch(ctx.host(), name, enable)?;
        let status = if output.stderr_text().contains("does not exist") {
            natron_modules::set_status(ctx, 1);
            format!("{word} {name} Not found")
        } else {
            output.check().map(|_| format!("{word} {name} {}d", verb.to_lowercase()))?
        };
        Ok(dict! { "Name" => format!("Apache2 {verb} {word}"), word => name, "Status" => status })
    }

    /// Makes the links that enabling would, for a preview.
    fn link(self, host: &Host, name: &str) -> Result<()> {
        let (file, link) = (self.path("available", name), self.path("enabled", name));
        if host.is_symlink(&link) {
            return Ok(());
        }
        let missing = || error!("{} does not exist", file.display()).with_kind(Kind::Missing);
        let content = host.read(host.is_file(&file).then_some(&file).ok_or_else(missing)?)?;
        host.symlink(Path::new("..").join(file.strip_prefix("/etc/apache2").unwrap_or(&file)), link)?;
        let content = String::from_utf8_lossy(&content);
        let mut needed =
            content.lines().filter_map(|line| line.strip_prefix("# Depends:")).flat_map(str::split_whitespace);
        needed.try_for_each(|module| Self::Mod.link(host, module))
    }

    fn inspect(self, ctx: &Ctx, name: String, enable: bool) -> Result<Inspection<'_>> {
        let (host, noun, verb) = (ctx.host(), self.words()[1], if enable { "enable" } else { "disable" });
        host.require_program(self.tool(enable))?;
        if self.is_enabled(ctx, &name)? == enable {
            return settled(format!("{name} already {verb}d."));
        }
        let changes = dict! { "old" => (!enable).then_some(&name), "new" => enable.then_some(&name) };
        let (would, resolved) =
            (format!("Apache {noun} {name} is set to be {verb}d."), self.resolve(host, &name).to_owned());
        let foresee = move || match enable {
            _ if is_suse(ctx) => Ok(()),
            true => self.link(host, &resolved),
            false => host.remove(self.path("enabled", &resolved)),
        };
        let apply = move || {
            let done = self.switch(host, &name, enable)?.check().map(drop);
            done.map_err(|problem| problem.context(format_args!("Failed to {verb} {name} Apache {noun}")))
        };
        detailed_plan(would, Outcome::changed("", changes), apply, foresee)
    }
}

macro_rules! switch_state {
    ($(#[$doc:meta])* $state:ident: $part:ident, $enable:literal) => {
        $(#[$doc])*
        #[derive(Params)]
        #[manages(Setting)]
        pub struct $state {
            /// Its name, with or without its file's extension.
            name: String,
        }

        impl State<Ctx> for $state {
            refuses_extras!();

            fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
                Part::$part.inspect(ctx, self.name, $enable)
            }
        }
    };
}

switch_state! {
    /// Enables a configuration file. The server takes no notice until it is reloaded.
    ConfEnabled: Conf, true
}

switch_state! {
    /// Disables a configuration file. The server takes no notice until it is reloaded.
    ConfDisabled: Conf, false
}

switch_state! {
    /// Enables a module. The server takes no notice until it is reloaded.
    ModEnabled: Mod, true
}

switch_state! {
    /// Disables a module. The server takes no notice until it is reloaded.
    ModDisabled: Mod, false
}

switch_state! {
    /// Enables a site. The server takes no notice until it is reloaded.
    SiteEnabled: Site, true
}

switch_state! {
    /// Disables a site. The server takes no notice until it is reloaded.
    SiteDisabled: Site, false
}

/// Whether a configuration file is enabled.
#[function]
pub fn check_conf_enabled(
    ctx: &Ctx,
    /// Its name.
    conf: String,
) -> Result<bool> {
    Part::Conf.is_enabled(ctx, &conf)
}

/// Enables a configuration file.
#[function]
#[returns(Dict)]
pub fn a2enconf(
    ctx: &Ctx,
    /// Its name.
    conf: String,
) -> Result<Dict> {
    Part::Conf.report(ctx, &conf, true)
}

/// Disables a configuration file.
#[function]
#[returns(Dict)]
pub fn a2disconf(
    ctx: &Ctx,
    /// Its name.
    conf: String,
) -> Result<Dict> {
    Part::Conf.report(ctx, &conf, false)
}

/// Whether a module is enabled.
#[function]
pub fn check_mod_enabled(
    ctx: &Ctx,
    /// Its name.
    mod_: String,
) -> Result<bool> {
    Part::Mod.is_enabled(ctx, &mod_)
}

/// Enables a module.
#[function]
#[returns(Dict)]
pub fn a2enmod(
    ctx: &Ctx,
    /// Its name.
    mod_: String,
) -> Result<Dict> {
    Part::Mod.report(ctx, &mod_, true)
}

/// Disables a module.
#[function]
#[returns(Dict)]
pub fn a2dismod(
    ctx: &Ctx,
    /// Its name.
    mod_: String,
) -> Result<Dict> {
    Part::Mod.report(ctx, &mod_, false)
}

/// Whether a site is enabled.
#[function]
pub fn check_site_enabled(
    ctx: &Ctx,
    /// Its name.
    site: String,
) -> Result<bool> {
    Part::Site.is_enabled(ctx, &site)
}

/// Enables a site.
#[function]
#[returns(Dict)]
pub fn a2ensite(
    ctx: &Ctx,
    /// Its name.
    site: String,
) -> Result<Dict> {
    Part::Site.report(ctx, &site, true)
}

/// Disables a site.
#[function]
#[returns(Dict)]
pub fn a2dissite(
    ctx: &Ctx,
    /// Its name.
    site: String,
) -> Result<Dict> {
    Part::Site.report(ctx, &site, false)
}
