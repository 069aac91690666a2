//! Databases, and the upkeep of their tables.

use natron_api::{Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_modules::Ctx;

use super::client::Server;
use super::login::Login;
use super::sql::{identifier, literal};
use crate::catalog::{Catalog, became, by_field, given, settled, text};

pub fn databases<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let query = "SELECT schema_name AS name, default_character_set_name AS character_set, \
                 default_collation_name AS `collate` FROM information_schema.schemata ORDER BY BINARY schema_name";
    let records = server.remembered("databases", || Ok(by_field(server.look(query)?.records(), "name")))?;
    Ok(server.catalog("databases", records))
}

#[derive(Params)]
pub struct Database {
    /// The database.
    name: String,
    /// Its default character set.
    character_set: Option<String>,
    /// Its default collation.
    collate: Option<String>,
    login: Login,
}

fn statement(verb: &str, name: &str, character_set: Option<&str>, collate: Option<&str>) -> Vec<String> {
    let clause =
        |words, value: Option<&str>| value.map(|value| format!(" {words} {}", literal(value))).unwrap_or_default();
    vec![format!(
        "{verb} DATABASE {}{}{}",
        identifier(name),
        clause("CHARACTER SET", character_set),
        clause("COLLATE", collate)
    )]
}

fn removal(name: &str) -> Result<Vec<String>> {
    if ["mysql", "information_schema"].contains(&name) {
        bail!("the server needs the database {name}");
    }
    Ok(statement("DROP", name, None, None))
}

/// Lists the databases.
#[function]
#[returns(List)]
pub fn db_list(ctx: &Ctx, login: Login) -> Result<Vec<String>> {
    Ok(databases(&login.server(ctx)?)?.names())
}

/// Returns a database's `character_set` and `collate`, or an empty dictionary.
#[function]
#[returns(Dict)]
pub fn db_get(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
) -> Result<Dict> {
    Ok(databases(&login.server(ctx)?)?.get(&name).unwrap_or_default())
}

/// Whether a database exists.
#[function]
pub fn db_exists(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
) -> Result<bool> {
    Ok(databases(&login.server(ctx)?)?.has(&name))
}

fn tables(server: &Server<'_>, name: &str) -> Result<Vec<String>> {
    Ok(server.look(&format!("SHOW TABLES IN {}", identifier(name)))?.first_column())
}

/// Lists a database's tables, or returns false if there is no such database.
#[function]
#[returns(List)]
pub fn db_tables(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
) -> Result<Value> {
    let server = login.server(ctx)?;
    Ok(if databases(&server)?.has(&name) { tables(&server, &name)?.into() } else { false.into() })
}

/// Makes a database. It returns false if there is one of that name.
#[function]
pub fn db_create(ctx: &Ctx, database: Database) -> Result<bool> {
    let Database { name, character_set, collate, login } = database;
    let server = login.server(ctx)?;
    Ok(!databases(&server)?.has(&name)
        && server.execute(&statement("CREATE", &name, given(&character_set), given(&collate)))?)
}

/// Changes a database's defaults. Its tables keep their own.
#[function]
pub fn alter_db(ctx: &Ctx, database: Database) -> Result<bool> {
    let (character_set, collate) = (given(&database.character_set), given(&database.collate));
    let server = database.login.server(ctx)?;
    Ok(character_set.or(collate).is_none()
        || server.execute(&statement("ALTER", &database.name, character_set, collate))?)
}

/// Drops a database with its data. It returns false if there is none of that name.
#[function]
pub fn db_remove(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(databases(&server)?.has(&name) && server.execute(&removal(&name)?)?)
}

#[derive(Params)]
pub struct Tables {
    /// The database.
    name: String,
    /// One table. Without it, the result lists the rows for each of them.
    table: Option<String>,
    login: Login,
}

impl Tables {
    fn maintain(self, ctx: &Ctx, verb: &str) -> Result<Value> {
        let server = self.login.server(ctx)?;
        let names = self.table.clone().map_or_else(|| tables(&server, &self.name), |table| Ok(vec![table]))?;
        let statement = |table: &String| format!("{verb} TABLE {}.{};\n", identifier(&self.name), identifier(table));
        let sets = server.run_for_user(&names.iter().map(statement).collect::<String>())?;
        let mut reports: Vec<Value> = sets.iter().map(|set| set.records().into()).collect();
        Ok(if self.table.is_some() { reports.pop().into() } else { reports.into() })
    }
}

/// Runs `CHECK TABLE`.
#[function]
#[returns(List)]
pub fn db_check(ctx: &Ctx, tables: Tables) -> Result<Value> {
    tables.maintain(ctx, "CHECK")
}

/// Runs `REPAIR TABLE`.
#[function]
#[returns(List)]
pub fn db_repair(ctx: &Ctx, tables: Tables) -> Result<Value> {
    tables.maintain(ctx, "REPAIR")
}

/// Runs `OPTIMIZE TABLE`.
#[function]
#[returns(List)]
pub fn db_optimize(ctx: &Ctx, tables: Tables) -> Result<Value> {
    tables.maintain(ctx, "OPTIMIZE")
}

/// Makes sure that a database exists, with its defaults. Its tables keep their own.
#[derive(Params)]
pub struct Present {
    database: Database,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Database { name, character_set, collate, login } = self.database;
        let (character_set, collate, server) = (given(&character_set), given(&collate), login.server(ctx)?);
        let catalog = databases(&server)?;
        let foresee = catalog.would_hold(&name, Some(dict! { "character_set" => character_set, "collate" => collate }));
        let Some(before) = catalog.get(&name) else {
            let done = became(format!("The database {name} has been created"), &name, "Present");
            let would = format!("Database {name} is not present and needs to be created");
            return server.plan(would, done, statement("CREATE", &name, character_set, collate), foresee);
        };
        // Newer servers report `utf8` by its other name.
        let plain = |spelling: &str| spelling.to_lowercase().replace("utf8mb3", "utf8");
        let differs = |(field, wanted): (&str, Option<&str>)| {
            let found = text(&before, field);
            let wanted = wanted.filter(|wanted| plain(wanted) != plain(&found))?;
            Some(format!("Database {} {wanted} != {found} needs to be updated", field.replace('_', " ")))
        };
        let mut lines = [("character_set", character_set), ("collate", collate)].map(differs);
        let (present, is_settled) = (format!("Database {name} is already present"), lines.iter().all(Option::is_none));
        if is_settled {
            return settled(present);
        }
        lines[0].get_or_insert(present);
        let comment = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
        let (would, statements) = (comment.clone(), statement("ALTER", &name, character_set, collate));
        let apply = move || {
            server.execute(&statements)?;
            let now = databases(&server)?.get(&name).unwrap_or_default();
            let changed =
                ["collate", "character_set"].into_iter().filter(|field| before.get(*field) != now.get(*field));
            let change = |field| (field, dict! { "before" => before.get(field), "now" => now.get(field) });
            Ok(Outcome::changed(comment, changed.map(change).collect()))
        };
        Ok(natron_api::Plan::new(would, Dict::new(), apply).foreseen(foresee).into())
    }
}

/// Drops a database with its data.
#[derive(Params)]
pub struct Absent {
    /// The database.
    name: String,
    login: Login,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, server) = (&self.name, self.login.server(ctx)?);
        let databases = databases(&server)?;
        if !databases.has(name) {
            return settled(format!("Database {name} is not present, so it cannot be removed"));
        }
        let done = became(format!("Database {name} has been removed"), name, "Absent");
        let would = format!("Database {name} is present and needs to be removed");
        server.plan(would, done, removal(name)?, databases.would_hold(name, None))
    }
}
