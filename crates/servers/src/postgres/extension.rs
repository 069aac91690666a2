//! Extensions, and procedural languages, which the server installs as extensions.

use natron_api::{Inspection, Params, State, function};
use natron_data::{Dict, Result, bad_argument, dict};
use natron_modules::{Ctx, refuses_extras};

use super::server::{Account, Login, Server, StateLogin};
use super::sql::{clause, identifier, literal};
use crate::catalog::{Catalog, became, given, plan, settled, text};

fn keyed(server: &Server<'_>, query: &str, field: &str) -> Result<Dict> {
    server.ask(query, |rows| rows.into_iter().map(|row| (text(&row, field), row)).collect())
}

fn installed<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let query = "SELECT e.*, nspname AS schema_name FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace";
    server.own("extensions", dict! { "plpgsql" => Dict::new() }, || keyed(server, query, "extname"))
}

fn languages<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let initial = ["internal", "c", "sql", "plpgsql"].into_iter().map(|name| (name, Dict::new())).collect();
    server.own("languages", initial, || server.by_name("SELECT lanname AS name FROM pg_language"))
}

#[derive(Params)]
pub struct Wanted {
    /// The extension.
    name: String,
    /// Let it pass if another session installs it meanwhile.
    #[default(true)]
    if_not_exists: Option<bool>,
    /// The schema for its objects. One that can move is moved there.
    schema: Option<String>,
    /// The version to install. An older one is upgraded to it.
    ext_version: Option<String>,
    /// The unpackaged version to convert, on a server before 13.
    from_version: Option<String>,
}

/// The version to upgrade an installed extension to, and the schema to move it to.
fn due<'a>(record: &Dict, version: Option<&'a str>, schema: Option<&'a str>) -> (Option<&'a str>, Option<&'a str>) {
    let numbers = |version: &str| -> Vec<u64> {
        version.split(|symbol: char| !symbol.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    (
        version.filter(|version| numbers(&text(record, "extversion")) < numbers(version)),
        schema.filter(|schema| text(record, "extrelocatable") == "t" && text(record, "schema_name") != *schema),
    )
}

impl Wanted {
    fn statements(&self, record: Option<&Dict>) -> Result<Vec<String>> {
        let (name, version, schema) = (identifier(&self.name)?, given(&self.ext_version), given(&self.schema));
        let Some(record) = record else {
            let guard = if self.if_not_exists == Some(false) { "" } else { " IF NOT EXISTS" };
            let (schema, version) = (clause("SCHEMA", schema, identifier)?, clause("VERSION", version, literal)?);
            let from = clause("FROM", given(&self.from_version), literal)?;
            return Ok(vec![format!("CREATE EXTENSION{guard} {name}{schema}{version}{from}")]);
        };
        let (version, schema) = due(record, version, schema);
        let clauses = [clause("SET SCHEMA", schema, identifier)?, clause("UPDATE TO", version, literal)?];
        Ok(clauses
            .iter()
            .filter(|clause| !clause.is_empty())
            .map(|clause| format!("ALTER EXTENSION {name}{clause}"))
            .collect())
    }
}

#[derive(Params)]
pub struct Unwanted {
    /// The extension.
    name: String,
    /// Let it pass if another session drops it meanwhile.
    #[default(false)]
    if_exists: bool,
    /// Fail if anything depends on it, as is the default.
    #[default(false)]
    restrict: bool,
    /// Drop what depends on it too, such as a column of one of its types.
    #[default(false)]
    cascade: bool,
}

impl Unwanted {
    fn statements(&self) -> Result<Vec<String>> {
        if self.cascade && self.restrict {
            return Err(bad_argument!("cascade", "cannot be given with `restrict`"));
        }
        let guard = if self.if_exists { " IF EXISTS" } else { "" };
        let reach = if self.cascade { "CASCADE" } else { "RESTRICT" };
        Ok(vec![format!("DROP EXTENSION{guard} {} {reach}", identifier(&self.name)?)])
    }
}

/// Returns the extensions that the server could install, by name.
#[function]
#[returns(Dict)]
pub fn available_extensions(ctx: &Ctx, login: Login) -> Result<Dict> {
    Ok(keyed(&login.server(ctx)?, "SELECT * FROM pg_available_extensions()", "name")?.deep_copy())
}

/// Returns the extensions of `maintenance_db`, by name.
#[function]
#[returns(Dict)]
pub fn installed_extensions(ctx: &Ctx, login: Login) -> Result<Dict> {
    Ok(installed(&login.server(ctx)?)?.all())
}

#[derive(Params)]
pub struct Named {
    /// The extension.
    name: String,
    login: Login,
}

/// Describes an extension that the server could install, or returns None.
#[function]
#[returns(Dict)]
pub fn get_available_extension(ctx: &Ctx, extension: Named) -> Result<Option<Dict>> {
    Ok(available_extensions(ctx, extension.login)?.get_dict(&extension.name))
}

/// Describes an installed extension, or returns None.
#[function]
#[returns(Dict)]
pub fn get_installed_extension(ctx: &Ctx, extension: Named) -> Result<Option<Dict>> {
    Ok(installed(&extension.login.server(ctx)?)?.get(&extension.name))
}

/// Whether the server could install an extension.
#[function]
pub fn is_available_extension(ctx: &Ctx, extension: Named) -> Result<bool> {
    let names = available_extensions(ctx, extension.login)?.keys();
    Ok(names.iter().any(|name| name.to_str().eq_ignore_ascii_case(&extension.name)))
}

/// Whether an extension is installed.
#[function]
pub fn is_installed_extension(ctx: &Ctx, extension: Named) -> Result<bool> {
    Ok(get_installed_extension(ctx, extension)?.is_some())
}

/// Says whether an extension is installed, and whether it would have to be upgraded or moved.
#[function]
#[returns(List)]
pub fn create_metadata(
    ctx: &Ctx,
    /// The extension.
    name: String,
    /// The version that is wanted.
    ext_version: Option<String>,
    /// The schema that is wanted.
    schema: Option<String>,
    login: Login,
) -> Result<Vec<&'static str>> {
    let Some(record) = installed(&login.server(ctx)?)?.get(&name) else { return Ok(vec!["EXTENSION NOT INSTALLED"]) };
    let (version, schema) = due(&record, given(&ext_version), given(&schema));
    let flags =
        [Some("EXTENSION INSTALLED"), version.and(Some("EXTENSION TO UPGRADE")), schema.and(Some("EXTENSION TO MOVE"))];
    Ok(flags.into_iter().flatten().collect())
}

/// Installs, upgrades or moves an extension.
#[function]
pub fn create_extension(ctx: &Ctx, wanted: Wanted, login: Login) -> Result<bool> {
    let server = login.server(ctx)?;
    server.execute(&wanted.statements(installed(&server)?.get(&wanted.name).as_ref())?)
}

/// Drops an extension, if it is installed.
#[function]
pub fn drop_extension(ctx: &Ctx, unwanted: Unwanted, login: Login) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(!installed(&server)?.has(&unwanted.name) || server.execute(&unwanted.statements()?)?)
}

/// Makes sure that `maintenance_db` has an extension.
#[derive(Params)]
pub struct Present {
    wanted: Wanted,
    login: StateLogin,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (wanted, server) = (&self.wanted, self.login.server(ctx)?);
        let (name, extensions) = (&wanted.name, installed(&server)?);
        let record = extensions.get(name);
        let statements = wanted.statements(record.as_ref())?;
        if statements.is_empty() {
            return settled(format!("Extension {name} is already present"));
        }
        let word = if record.is_some() { "Upgraded" } else { "Installed" };
        let verb = word.to_lowercase();
        let done = became(format!("The extension {name} has been {verb}"), name, word);
        let foresee = extensions.would_hold(name, Some(dict! { "extversion" => given(&wanted.ext_version) }));
        server.plan(format!("Extension {name} is set to be {verb}"), done, statements, foresee)
    }
}

/// Drops an extension from `maintenance_db`.
#[derive(Params)]
pub struct Absent {
    unwanted: Unwanted,
    login: StateLogin,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, server) = (&self.unwanted.name, self.login.server(ctx)?);
        let extensions = installed(&server)?;
        if !extensions.has(name) {
            return settled(format!("Extension {name} is not present, so it cannot be removed"));
        }
        let done = became(format!("Extension {name} has been removed"), name, "Absent");
        let foresee = extensions.would_hold(name, None);
        server.plan(format!("Extension {name} is set to be removed"), done, self.unwanted.statements()?, foresee)
    }
}

fn add_language(name: &str) -> Result<Vec<String>> {
    Ok(vec![format!("CREATE EXTENSION {}", identifier(name)?)])
}

fn drop_language(server: &Server<'_>, name: &str) -> Result<bool> {
    let kind = if installed(server)?.has(name) { "EXTENSION" } else { "LANGUAGE" };
    server.execute(&[format!("DROP {kind} {}", identifier(name)?)])
}

/// Returns the languages of `maintenance_db`, each under its own name.
#[function("maintenance_db user host port password runas")]
#[returns(Dict)]
pub fn language_list(ctx: &Ctx, login: Login) -> Result<Dict> {
    Ok(languages(&login.server(ctx)?)?.names().iter().map(|name| (name, name)).collect())
}

/// Whether `maintenance_db` has a language.
#[function("name maintenance_db user host port password runas")]
pub fn language_exists(
    ctx: &Ctx,
    /// The language.
    name: String,
    login: Login,
) -> Result<bool> {
    Ok(languages(&login.server(ctx)?)?.has(&name))
}

/// Installs a language in `maintenance_db`. It returns false if it is there.
#[function("name maintenance_db user host port password runas")]
pub fn language_create(
    ctx: &Ctx,
    /// The language.
    name: String,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(!languages(&server)?.has(&name) && server.execute(&add_language(&name)?)?)
}

/// Drops a language from `maintenance_db`. It returns false if it is not there.
#[function("name maintenance_db user host port password runas")]
pub fn language_remove(
    ctx: &Ctx,
    /// The language.
    name: String,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(languages(&server)?.has(&name) && drop_language(&server, &name)?)
}

#[derive(Params)]
struct Language {
    /// The language, such as `plperl`.
    name: String,
    /// The database.
    maintenance_db: String,
    account: Account,
}

/// Makes sure that a database has a language.
#[derive(Params)]
pub struct LanguagePresent {
    language: Language,
}

impl State<Ctx> for LanguagePresent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Language { name, maintenance_db, account } = self.language;
        let server = account.server(ctx, Some(maintenance_db))?;
        let languages = languages(&server)?;
        if languages.has(&name) {
            return settled(format!("Language {name} is already installed"));
        }
        let done = became(format!("Language {name} has been installed"), &name, "Present");
        let foresee = languages.would_hold(&name, Some(Dict::new()));
        server.plan(format!("Language {name} is set to be installed"), done, add_language(&name)?, foresee)
    }
}

/// Drops a language. The server refuses while a function is written in it.
#[derive(Params)]
pub struct LanguageAbsent {
    language: Language,
}

impl State<Ctx> for LanguageAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Language { name, maintenance_db, account } = self.language;
        let server = account.server(ctx, Some(maintenance_db))?;
        let languages = languages(&server)?;
        if !languages.has(&name) {
            return settled(format!("Language {name} is not present so it cannot be removed"));
        }
        let done = became(format!("Language {name} has been removed"), &name, "Absent");
        let (would, foresee) = (format!("Language {name} is set to be removed"), languages.would_hold(&name, None));
        plan(would, done, move || drop_language(&server, &name).map(drop), foresee)
    }
}
