//! Databases.

use natron_api::{Inspection, Params, State, function};
use natron_data::{Dict, Result, bail, dict};
use natron_host::Output;
use natron_modules::{Ctx, refuses_extras};

use super::server::{Login, Server, StateLogin};
use super::sql::{clause, identifier, literal};
use crate::catalog::{Catalog, became, given, plan, settled, text};
use crate::program::report;

fn databases<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let query = r#"SELECT datname AS name, pg_get_userbyid(datdba) AS "Owner", pg_encoding_to_char(encoding) AS "Encoding",
        datcollate AS "Collate", datctype AS "Ctype", datacl AS "Access privileges", spcname AS "Tablespace"
        FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace"#;
    Ok(server.shared("databases", server.by_name(query)?))
}

#[derive(Params)]
pub struct Settings {
    /// The tablespace that holds it.
    tablespace: Option<String>,
    /// Its character set, which cannot be changed later.
    encoding: Option<String>,
    /// The locale that orders its text, which cannot be changed later.
    lc_collate: Option<String>,
    /// The locale that classifies its characters, which cannot be changed later.
    lc_ctype: Option<String>,
    /// The role that owns it.
    owner: Option<String>,
    /// The database that it starts as a copy of.
    template: Option<String>,
}

impl Settings {
    fn create(&self, name: &str) -> Result<Vec<String>> {
        let parts = [
            clause("CREATE DATABASE", Some(name), identifier)?,
            clause("TABLESPACE", given(&self.tablespace), identifier)?,
            clause("OWNER", given(&self.owner), identifier)?,
            clause("TEMPLATE", given(&self.template), identifier)?,
            clause("ENCODING", given(&self.encoding), literal)?,
            clause("LC_COLLATE", given(&self.lc_collate), literal)?,
            clause("LC_CTYPE", given(&self.lc_ctype), literal)?,
        ];
        Ok(vec![parts.concat().trim_start().to_owned()])
    }
}

fn alter(
    server: &Server<'_>,
    name: &str,
    tablespace: Option<&str>,
    owner: Option<&str>,
    recurse: bool,
) -> Result<bool> {
    let mut statements = Vec::new();
    match owner {
        Some(owner) if recurse => drop(give_all(server, name, owner)?),
        Some(owner) => statements.push(format!("ALTER DATABASE {} OWNER TO {}", identifier(name)?, identifier(owner)?)),
        None => {}
    }
    if let Some(tablespace) = tablespace {
        statements.push(format!("ALTER DATABASE {} SET TABLESPACE {}", identifier(name)?, identifier(tablespace)?));
    }
    server.execute(&statements)
}

/// Tables go before sequences, as a column's sequence can move only with its table.
fn give_all(server: &Server<'_>, name: &str, owner: &str) -> Result<Output> {
    let objects = format!(
        r"WITH own AS (SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
        SELECT format('ALTER %s OWNER TO %I', object, {}) FROM (
          SELECT 0, 'SCHEMA ' || quote_ident(nspname) FROM own
          UNION ALL SELECT 1 + (relkind = 'S')::int, 'TABLE ' || c.oid::regclass FROM pg_class c
            JOIN own ON own.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
          UNION ALL SELECT 3, 'ROUTINE ' || p.oid::regprocedure FROM pg_proc p JOIN own ON own.oid = pronamespace
        ) AS objects (turn, object) ORDER BY turn \gexec
        COMMIT",
        literal(owner)?
    );
    let database = format!("ALTER DATABASE {} OWNER TO {}", identifier(name)?, identifier(owner)?);
    server.in_database(name).run(&["BEGIN".into(), database, objects])
}

/// As in Salt, it ends the database's sessions.
fn remove(server: &Server<'_>, name: &str) -> Result<bool> {
    let drop = format!("DROP DATABASE {}", identifier(name)?);
    if server.major_version()? >= 13 {
        return server.execute(&[drop + " WITH (FORCE)"]);
    }
    let sessions = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND datname =";
    server.execute(&[format!("{sessions} {}", literal(name)?), drop])
}

/// Returns each database's settings, by name.
#[function]
#[returns(Dict)]
pub fn db_list(ctx: &Ctx, login: Login) -> Result<Dict> {
    Ok(databases(&login.server(ctx)?)?.all())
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

/// Makes a database. It returns false if there is one of that name.
#[function("name user host port maintenance_db password tablespace encoding lc_collate lc_ctype owner template runas")]
pub fn db_create(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
    settings: Settings,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(!databases(&server)?.has(&name) && server.execute(&settings.create(&name)?)?)
}

/// Changes a database's owner or tablespace.
#[function("name user host port maintenance_db password tablespace owner owner_recurse runas")]
pub fn db_alter(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
    /// The tablespace to move it to.
    tablespace: Option<String>,
    /// The role to give it to.
    owner: Option<String>,
    /// Give that role its schemas, tables, sequences and functions too.
    #[default(false)]
    owner_recurse: bool,
) -> Result<bool> {
    alter(&login.server(ctx)?, &name, given(&tablespace), given(&owner), owner_recurse)
}

/// Ends a database's sessions, and drops it with its data.
#[function]
pub fn db_remove(
    ctx: &Ctx,
    /// The database.
    name: String,
    login: Login,
) -> Result<bool> {
    remove(&login.server(ctx)?, &name)
}

/// Gives a database to a role, with its schemas, tables, sequences and functions.
#[function]
#[returns(Process)]
pub fn owner_to(
    ctx: &Ctx,
    /// The database.
    dbname: String,
    /// The role.
    ownername: String,
    /// The role to sign in as.
    user: Option<String>,
    /// The server, or the directory of its socket.
    host: Option<String>,
    /// The server's port.
    port: Option<String>,
    /// The password to sign in with.
    #[secret]
    password: Option<String>,
    /// The system user that runs `psql`.
    runas: Option<String>,
) -> Result<Dict> {
    let server = Login { user, host, port, maintenance_db: None, password, runas }.server(ctx)?;
    give_all(&server, &dbname, &ownername).map(|output| report(&output))
}

/// Makes sure that a database exists. It fails if one has another encoding or locale.
#[derive(Params)]
pub struct Present {
    /// The database.
    name: String,
    settings: Settings,
    /// When the owner changes, give it the database's schemas, tables, sequences and functions too.
    #[default(false)]
    owner_recurse: bool,
    login: StateLogin,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, settings, owner_recurse, login } = self;
        let server = login.server(ctx)?;
        let databases = databases(&server)?;
        let fixed =
            [("Encoding", &settings.encoding), ("Collate", &settings.lc_collate), ("Ctype", &settings.lc_ctype)];
        let Some(database) = databases.get(&name) else {
            let record = dict! { "is new" => true, "Owner" => given(&settings.owner), "Tablespace" => given(&settings.tablespace) };
            record.update(&fixed.iter().map(|(field, wanted)| (*field, given(wanted))).collect());
            let done = became(format!("The database {name} has been created"), &name, "Present");
            let foresee = databases.would_hold(&name, Some(record));
            return server.plan(
                format!("Database {name} is set to be created"),
                done,
                settings.create(&name)?,
                foresee,
            );
        };
        // `UTF-8` and `utf8` are the same, in an encoding's name and in a locale's.
        let plain = |spelling: &str| spelling.to_lowercase().replace(['-', '_'], "");
        for (field, wanted) in fixed {
            let found = text(&database, field);
            if let Some(wanted) = given(wanted).filter(|wanted| plain(wanted) != plain(&found)) {
                bail!(
                    "Database {name} has wrong parameters which couldn't be changed on fly: its {field} is {found}, not {wanted}"
                );
            }
        }
        let due = |field, wanted: Option<String>| {
            let wanted = wanted.filter(|wanted| !wanted.is_empty() && *wanted != text(&database, field));
            wanted.inspect(|wanted| database.insert(field, wanted))
        };
        let (tablespace, owner) = (due("Tablespace", settings.tablespace), due("Owner", settings.owner));
        if tablespace.is_none() && owner.is_none() {
            return settled(format!("Database {name} is already present"));
        }
        let would = format!("Database {name} exists, but parameters need to be changed");
        let done = became(format!("Parameters for database {name} have been changed"), &name, "Parameters changed");
        let foresee = databases.would_hold(&name, Some(database));
        let apply = move || alter(&server, &name, given(&tablespace), given(&owner), owner_recurse).map(drop);
        plan(would, done, apply, foresee)
    }
}

/// Ends a database's sessions, and drops it with its data.
#[derive(Params)]
pub struct Absent {
    /// The database.
    name: String,
    login: StateLogin,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, server) = (self.name, self.login.server(ctx)?);
        let databases = databases(&server)?;
        if !databases.has(&name) {
            return settled(format!("Database {name} is not present, so it cannot be removed"));
        }
        let done = became(format!("Database {name} has been removed"), &name, "Absent");
        let (would, foresee) = (format!("Database {name} is set to be removed"), databases.would_hold(&name, None));
        plan(would, done, move || remove(&server, &name).map(drop), foresee)
    }
}
