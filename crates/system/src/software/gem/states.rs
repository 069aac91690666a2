//! The `gem` states.

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::{Ctx, plan_with, refuses_extras, without_password};

use super::{Choice, Ruby, requirement, sources_list};
use crate::program::{answer, look, settled};

/// By Ruby and name: whether a gem would be installed.
const FORESEEN: &str = "gem";
/// Marks a gem that is part of Ruby, and cannot be removed.
const DEFAULT: &str = "default: ";

#[derive(Params)]
struct Owner {
    /// Under RVM or rbenv, the Ruby to use. With RVM it may name a gemset, as `3.3@app`.
    ruby: Option<String>,
    /// The user to run as.
    user: Option<String>,
    /// The path of `gem`.
    gem_bin: Option<String>,
}

impl From<Owner> for Ruby {
    fn from(Owner { ruby, user, gem_bin }: Owner) -> Self {
        Self { ruby, runas: user, gem_bin }
    }
}

impl Ruby {
    fn versions(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        let listing = answer(ctx, &self.command(ctx, &["list"])?)?;
        let versions = listing.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" (")?.strip_suffix(')'));
        let mut versions: Vec<_> =
            versions.iter().flat_map(|versions| versions.split(", ")).map(str::to_owned).collect();
        match ctx.host().foreseen(FORESEEN).get(&format!("{self:?} {name}")) {
            Some(Value::None) => versions.retain(|version| version.starts_with(DEFAULT)),
            Some(version) => versions.push(version.to_string()),
            None => {}
        }
        Ok(versions)
    }

    fn foresee(&self, ctx: &Ctx, name: &str, version: Option<&str>) {
        ctx.host().foresee(FORESEEN, &format!("{self:?} {name}"), version.into());
    }

    /// The name and version of the gem in a file.
    fn describe(&self, ctx: &Ctx, file: &str) -> Result<(String, String)> {
        let said = look(ctx, &self.command(ctx, &["specification", "--ruby", file])?)?;
        let mut stub = said.lines().find_map(|line| line.strip_prefix("# stub: ")).unwrap_or_default().split(' ');
        let found = stub.next().zip(stub.next()).ok_or_else(|| error!("{file} has no name and version"))?;
        Ok((found.0.to_owned(), found.1.to_owned()))
    }

    fn has(&self, ctx: &Ctx, gem: &str, wanted: Option<&str>) -> Result<bool> {
        let (name, own) = match gem.split_once(':') {
            _ if gem.ends_with(".gem") && !ctx.host().is_on_disk(gem) => return Ok(false),
            _ if gem.ends_with(".gem") && ctx.host().exists(gem) => {
                self.describe(ctx, gem).map(|(name, version)| (name, Some(version)))?
            }
            Some((name, version)) => (name.to_owned(), Some(version.to_owned())),
            None => (gem.to_owned(), None),
        };
        let versions = self.versions(ctx, &name)?;
        let Some(wanted) = own.as_deref().or(wanted) else { return Ok(!versions.is_empty()) };
        let mut numbers = versions.iter().filter_map(|listed| listed.trim_start_matches(DEFAULT).split(' ').next());
        numbers.try_fold(false, |is_met, version| Ok(is_met | requirement::is_met(wanted, version)?))
    }
}

/// Installs a gem, unless a version that meets the requirement is there.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Installed {
    /// Its name, or the path of a `.gem` file.
    name: String,
    owner: Owner,
    choice: Choice,
}

impl State<Ctx> for Installed {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let (name, ruby, choice) = (self.name, Ruby::from(self.owner), self.choice);
        let mut due = Vec::new();
        for gem in name.split_whitespace() {
            if !ruby.has(ctx, gem, choice.version())? {
                due.push(gem.to_owned());
            }
        }
        if due.is_empty() {
            let is_range = choice.version().is_some_and(|version| version.starts_with(['<', '>', '~']));
            return settled(if is_range {
                "Installed Gem meets version requirements."
            } else {
                "Gem is already installed."
            });
        }
        let comment = format!("The gem {name} would have been installed");
        let apply = move |(ruby, choice, due): &(Ruby, Choice, Vec<String>)| {
            ruby.change(ctx, "install", due, &choice.options())?;
            Ok(Outcome::changed("Gem was successfully installed", dict! { name => "Installed" }))
        };
        let foresee = |(ruby, choice, due): &(Ruby, Choice, Vec<String>)| {
            let version = choice.version().unwrap_or("0").trim_start_matches(['~', '>', '=', ' ']);
            due.iter().for_each(|gem| ruby.foresee(ctx, gem, Some(version)));
            ctx.host().doubt("a gem, which is still to be installed,");
            Ok(())
        };
        Ok(plan_with((ruby, choice, due), comment, Dict::new(), apply, foresee))
    }

    fn vet(&self) -> Result<()> {
        self.choice.version().map_or(Ok(()), |version| requirement::is_met(version, "0").map(drop))
    }
}

/// Removes every version of a gem, but for one that is part of Ruby.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Removed {
    /// Its name.
    name: String,
    owner: Owner,
}

impl State<Ctx> for Removed {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, ruby) = (self.name, Ruby::from(self.owner));
        let is_default = |version: &String| version.starts_with(DEFAULT);
        match &ruby.versions(ctx, &name)?[..] {
            [] => return settled("Gem is not installed."),
            versions if versions.iter().all(is_default) => {
                return settled("Gem is not installed, but as a part of Ruby.");
            }
            _ => {}
        }
        let comment = format!("The gem {name} would have been removed");
        let apply = move |(ruby, name): &(Ruby, String)| {
            let said = ruby.change(ctx, "uninstall", std::slice::from_ref(name), &["-a", "-x"])?;
            // It succeeds for a gem that it may not remove, such as one of the system's packages.
            if !ruby.versions(ctx, name)?.iter().all(is_default) {
                bail!("Could not remove gem. {said}");
            }
            Ok(Outcome::changed("Gem was successfully removed.", dict! { name => "Removed" }))
        };
        let foresee = |(ruby, name): &(Ruby, String)| {
            ruby.foresee(ctx, name, None);
            Ok(())
        };
        Ok(plan_with((ruby, name), comment, Dict::new(), apply, foresee))
    }
}

/// The source as `gem` lists it, which may be with or without a last slash.
fn listed_source(ctx: &Ctx, ruby: &Ruby, address: &str) -> Result<Option<String>> {
    Ok(sources_list(ctx, ruby.clone())?
        .into_iter()
        .find(|own| own.trim_end_matches('/') == address.trim_end_matches('/')))
}

/// Adds a source of gems.
#[derive(Params)]
pub(super) struct SourceAdded {
    /// Its address.
    name: String,
    owner: Owner,
}

impl State<Ctx> for SourceAdded {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, ruby) = (self.name, Ruby::from(self.owner));
        if listed_source(ctx, &ruby, &name)?.is_some() {
            return settled("Gem source is already added.");
        }
        let shown = without_password(&name).to_string();
        let outcome = Outcome::changed("Gem source was successfully added.", dict! { &shown => "Installed" });
        let apply = move || ruby.edit_sources(ctx, "--add", &name).map(|_| outcome);
        Ok(Plan::new(format!("The gem source {shown} would have been added."), Dict::new(), apply)
            .reported_only()
            .into())
    }
}

/// Removes a source of gems.
#[derive(Params)]
pub(super) struct SourceRemoved {
    /// Its address.
    name: String,
    owner: Owner,
}

impl State<Ctx> for SourceRemoved {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let ruby = Ruby::from(self.owner);
        let Some(listed) = listed_source(ctx, &ruby, &self.name)? else {
            return settled("Gem source is already removed.");
        };
        let changes = dict! { without_password(&self.name).to_string() => "Removed" };
        let outcome = Outcome::changed("Gem source was successfully removed.", changes);
        let apply = move || ruby.edit_sources(ctx, "--remove", &listed).map(|_| outcome);
        Ok(Plan::new("The gem source would have been removed.", Dict::new(), apply).reported_only().into())
    }
}
