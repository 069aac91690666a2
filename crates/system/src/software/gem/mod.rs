//! Ruby's packages, with `gem`. Where RVM or rbenv is installed, it is their Ruby's.

mod requirement;
mod states;

use std::path::PathBuf;

use natron_api::{Args, Params, function};
use natron_data::{Dict, Result, bail, warning};
use natron_host::{Attributes, Command};
use natron_modules::{Ctx, Module, state};

use crate::program::{answer, change, lines, look};

pub(crate) const MODULE: Module = Module {
    name: "gem",
    doc: "Install and remove Ruby's gems, also under RVM and rbenv.",
    functions: &[
        INSTALL,
        LIST,
        LIST_UPGRADES,
        SOURCES_ADD,
        SOURCES_LIST,
        SOURCES_REMOVE,
        UNINSTALL,
        UPDATE,
        UPDATE_SYSTEM,
        VERSION,
    ],
    states: &[
        state::<states::Installed>("installed"),
        state::<states::Removed>("removed"),
        state::<states::SourceAdded>("sources_add"),
        state::<states::SourceRemoved>("sources_remove"),
    ],
};

/// Which `gem` is meant.
#[derive(Clone, Debug, Params)]
struct Ruby {
    /// Under RVM or rbenv, the Ruby to use. With RVM it may name a gemset, as `3.3@app`.
    ruby: Option<String>,
    /// The user to run as.
    runas: Option<String>,
    /// The path of `gem`.
    gem_bin: Option<String>,
}

impl Ruby {
    /// The directory of a version manager, if it has its program: the user's own, or for root the machine's.
    fn manager(&self, ctx: &Ctx, name: &str) -> Result<Option<PathBuf>> {
        let configured = ctx.call("config.option", Args::of([format!("{name}.root")]))?;
        let user = self.runas.as_deref().filter(|user| *user != "root");
        let home = user.map(|user| ctx.host().require_user(user)).transpose()?.map(|user| PathBuf::from(&user.home));
        let root = match (configured.as_str().filter(|root| !root.is_empty()), home) {
            (Some(root), Some(home)) => home.join(root.strip_prefix("~/").unwrap_or(root)),
            (Some(root), None) => root.into(),
            (None, Some(home)) => home.join(format!(".{name}")),
            (None, None) => format!("/usr/local/{name}").into(),
        };
        Ok(ctx.host().is_file(root.join("bin").join(name)).then_some(root))
    }

    fn command(&self, ctx: &Ctx, words: &[&str]) -> Result<Command> {
        let command = if let Some(program) = &self.gem_bin {
            Command::new(program)
        } else if let Some(root) = self.manager(ctx, "rvm")? {
            Command::new(root.join("bin/rvm")).args([self.ruby.as_deref().unwrap_or("default"), "do", "gem"])
        } else if let Some(root) = self.manager(ctx, "rbenv")? {
            let command = Command::new(root.join("bin/rbenv")).args(["exec", "gem"]).env("RBENV_ROOT", root);
            self.ruby.iter().fold(command, |command, ruby| command.env("RBENV_VERSION", ruby))
        } else {
            if self.ruby.is_some() {
                ctx.warn(warning!("the argument `ruby` has no effect, as neither RVM nor rbenv is installed"));
            }
            Command::new("gem")
        };
        Ok(command.args(words).runas(self.runas.as_deref()))
    }

    fn change(&self, ctx: &Ctx, verb: &str, gems: &[String], options: &[impl AsRef<str>]) -> Result<String> {
        let names: Vec<_> = gems.iter().flat_map(|names| names.split_whitespace()).collect();
        // With no names, `gem update` would update them all.
        if names.is_empty() || names.iter().any(|name| name.starts_with('-')) {
            bail!("the name of a gem may not be empty or start with `-`");
        }
        let command = self.command(ctx, &[verb])?.args(names);
        let (hidden, shown): (Vec<&str>, Vec<_>) =
            options.iter().map(AsRef::as_ref).partition(|option| has_credentials(option));
        if hidden.is_empty() {
            return change(ctx, &command.args(shown));
        }
        // They go in a private `gemrc`, to stay out of the process list.
        let uid = self.runas.as_ref().map(|name| ctx.host().require_user(name)).transpose()?.map(|user| user.uid);
        let text = format!("{verb}: '{}'\n", hidden.join(" ").replace('\'', "''"));
        let file =
            ctx.host().temporary_file(None, "", &mut text.as_bytes(), Attributes { uid, ..Attributes::mode(0o400) })?;
        change(ctx, &command.args(shown).env("GEMRC", &file))
    }

    /// Each gem's versions as `gem` lists them, such as `default: 2.6.3` or `1.15.0 x86_64-linux`.
    fn list(&self, ctx: &Ctx, pattern: Option<&str>) -> Result<Dict> {
        let listing = answer(ctx, &self.command(ctx, &["list"])?.args(pattern))?;
        let entries = listing.lines().filter_map(|line| line.strip_suffix(')')?.split_once(" ("));
        Ok(entries.map(|(name, versions)| (name, versions.split(", ").collect::<Vec<_>>())).collect())
    }

    fn edit_sources(&self, ctx: &Ctx, option: &str, address: &str) -> Result<String> {
        if has_credentials(address) {
            bail!("the process list would show the password in this source; write it in `.gemrc` with `file.managed`");
        }
        change(ctx, &self.command(ctx, &["sources", &format!("{option}={address}")])?)
    }
}

fn has_credentials(address: &str) -> bool {
    address.split_once("://").is_some_and(|(_, rest)| rest.split('/').next().is_some_and(|host| host.contains('@')))
}

#[derive(Params)]
struct Choice {
    /// A version, or a requirement such as `~> 1.2` or `>= 1.0, < 3`.
    version: Option<String>,
    /// Make RDoc's documentation.
    #[default(false)]
    rdoc: bool,
    /// Make ri's documentation.
    #[default(false)]
    ri: bool,
    /// Allow a pre-release.
    #[default(false)]
    pre_releases: bool,
    /// The address of an HTTP proxy.
    proxy: Option<String>,
    /// The address of one more source.
    source: Option<String>,
}

impl Choice {
    fn version(&self) -> Option<&str> {
        self.version.as_deref().filter(|version| !version.is_empty())
    }

    fn options(&self) -> Vec<String> {
        let documents = match (self.rdoc, self.ri) {
            (false, false) => "--no-document",
            (true, false) => "--document=rdoc",
            (false, true) => "--document=ri",
            (true, true) => "--document=rdoc,ri",
        };
        let addresses = [("--http-proxy", &self.proxy), ("--source", &self.source)];
        let address = |(option, value): (&str, &Option<String>)| {
            Some(format!("{option}={}", value.as_ref().filter(|value| !value.is_empty())?))
        };
        let version = self.version().into_iter().flat_map(|version| ["--version", version]);
        let flags = version.chain([documents]).chain(self.pre_releases.then_some("--prerelease"));
        flags.map(str::to_owned).chain(addresses.into_iter().filter_map(address)).collect()
    }
}

/// Installs gems, and returns what `gem` said.
#[function("gems ruby gem_bin runas version rdoc ri pre_releases proxy source")]
fn install(
    ctx: &Ctx,
    /// Their names, or the paths of `.gem` files.
    gems: Vec<String>,
    which: Ruby,
    choice: Choice,
) -> Result<String> {
    which.change(ctx, "install", &gems, &choice.options())
}

/// Removes every version of some gems, with their programs.
#[function]
fn uninstall(
    ctx: &Ctx,
    /// Their names.
    gems: Vec<String>,
    which: Ruby,
) -> Result<String> {
    which.change(ctx, "uninstall", &gems, &["-a", "-x"])
}

/// Installs the latest versions of some gems.
#[function]
fn update(
    ctx: &Ctx,
    /// Their names.
    gems: Vec<String>,
    which: Ruby,
) -> Result<String> {
    which.change(ctx, "update", &gems, &[""; 0])
}

/// Updates RubyGems itself.
#[function]
fn update_system(
    ctx: &Ctx,
    /// The version, if not the latest.
    version: Option<String>,
    which: Ruby,
) -> Result<String> {
    change(ctx, &which.command(ctx, &["update", "--system"])?.args(version.filter(|version| !version.is_empty())))
}

/// Returns the version of RubyGems.
#[function]
fn version(ctx: &Ctx, which: Ruby) -> Result<Option<String>> {
    let said = look(ctx, &which.command(ctx, &["--version"])?)?;
    Ok(lines(&said).into_iter().find(|line| line.starts_with(|c: char| c.is_ascii_digit())))
}

/// Returns the versions of each gem that is installed.
#[function]
#[returns(Dict)]
fn list(
    ctx: &Ctx,
    /// Only those whose names match this regular expression.
    prefix: Option<String>,
    which: Ruby,
) -> Result<Dict> {
    which.list(ctx, prefix.as_deref().filter(|prefix| !prefix.is_empty()))
}

/// Returns the latest version of each gem that is out of date.
#[function]
#[returns(Dict)]
fn list_upgrades(ctx: &Ctx, which: Ruby) -> Result<Dict> {
    let listing = look(ctx, &which.command(ctx, &["outdated"])?)?;
    Ok(listing
        .lines()
        .filter_map(|line| Some((line.split_once(" (")?.0, line.strip_suffix(')')?.split_once(" < ")?.1)))
        .collect())
}

/// Adds a source of gems.
#[function]
fn sources_add(
    ctx: &Ctx,
    /// Its address.
    source_uri: String,
    which: Ruby,
) -> Result<String> {
    which.edit_sources(ctx, "--add", &source_uri)
}

/// Removes a source of gems.
#[function]
fn sources_remove(
    ctx: &Ctx,
    /// Its address.
    source_uri: String,
    which: Ruby,
) -> Result<String> {
    which.edit_sources(ctx, "--remove", &source_uri)
}

/// Returns the addresses of the sources of gems.
#[function]
#[returns(List)]
fn sources_list(ctx: &Ctx, which: Ruby) -> Result<Vec<String>> {
    Ok(lines(&answer(ctx, &which.command(ctx, &["sources"])?)?)
        .into_iter()
        .filter(|line| line.contains("://"))
        .collect())
}
