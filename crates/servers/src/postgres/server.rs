//! Reaching a server.

use std::path::Path;
use std::time::Duration;

use natron_api::{Inspection, Outcome, Params, function};
use natron_data::{Diagnostic, Dict, Kind, Result, Value, error};
use natron_host::{Command, Output};
use natron_modules::Ctx;

use super::sql;
use crate::catalog::{self, Catalog, by_field, given, remembered, text};
use crate::program::option;

const MAINTENANCE: &str = "postgres";

/// How a function signs in.
#[derive(Params)]
pub struct Login {
    /// The role to sign in as. The default is the option `postgres.user`.
    pub user: Option<String>,
    /// The server, or the directory of its socket. The default is the option `postgres.host`.
    pub host: Option<String>,
    /// The default is the option `postgres.port`.
    pub port: Option<String>,
    /// The database to connect to. The default is the option `postgres.maintenance_db`, or `postgres`.
    pub maintenance_db: Option<String>,
    /// The password to sign in with. The default is the option `postgres.pass`.
    #[secret]
    pub password: Option<String>,
    /// The system user that runs `psql`. For a local socket, the default is `postgres`.
    pub runas: Option<String>,
}

/// How a state signs in, and the functions on schemas.
#[derive(Params)]
pub struct Account {
    /// The system user that runs `psql`. For a local socket, the default is `postgres`.
    user: Option<String>,
    /// The role to sign in as. The default is the option `postgres.user`.
    db_user: Option<String>,
    /// The password to sign in with. The default is the option `postgres.pass`.
    #[secret]
    db_password: Option<String>,
    /// The server, or the directory of its socket. The default is the option `postgres.host`.
    db_host: Option<String>,
    /// The default is the option `postgres.port`.
    db_port: Option<String>,
}

#[derive(Params)]
pub struct StateLogin {
    account: Account,
    /// The database to connect to. The default is the option `postgres.maintenance_db`, or `postgres`.
    maintenance_db: Option<String>,
}

impl Account {
    pub fn server(self, ctx: &Ctx, maintenance_db: Option<String>) -> Result<Server<'_>> {
        let Self { user: runas, db_user: user, db_password: password, db_host: host, db_port: port } = self;
        Login { user, host, port, maintenance_db, password, runas }.server(ctx)
    }
}

impl StateLogin {
    pub fn server(self, ctx: &Ctx) -> Result<Server<'_>> {
        self.account.server(ctx, self.maintenance_db)
    }
}

impl Login {
    pub fn server(self, ctx: &Ctx) -> Result<Server<'_>> {
        let or_option = |argument: &Option<String>, name: &str| match given(argument) {
            Some(value) => Ok(Some(value.to_owned())),
            None => option(ctx, &format!("postgres.{name}")),
        };
        let host = or_option(&self.host, "host")?;
        let is_local = host.as_ref().is_none_or(|host| host.starts_with('/'));
        Ok(Server {
            ctx,
            user: or_option(&self.user, "user")?,
            port: or_option(&self.port, "port")?,
            database: or_option(&self.maintenance_db, "maintenance_db")?.unwrap_or_else(|| MAINTENANCE.into()),
            password: or_option(&self.password, "pass")?,
            runas: given(&self.runas).or(is_local.then_some("postgres")).map(str::to_owned),
            host,
        })
    }
}

/// One of PostgreSQL's programs, from `postgres.bins_dir` if it is there.
pub fn program(ctx: &Ctx, name: &str) -> Result<Command> {
    let own =
        option(ctx, "postgres.bins_dir")?.and_then(|directory| ctx.host().which(Path::new(&directory).join(name)));
    if own.is_none() {
        let advice = "install PostgreSQL, or name its programs' directory in the option `postgres.bins_dir`";
        ctx.host().require_program(name).map_err(|problem| problem.hint(advice))?;
    }
    let command = Command::new(own.unwrap_or_else(|| name.into())).clean_env(true);
    let limit =
        option(ctx, "postgres.timeout")?.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    Ok(limit.into_iter().fold(command, Command::timeout))
}

#[derive(Clone)]
pub struct Server<'a> {
    pub ctx: &'a Ctx,
    user: Option<String>,
    host: Option<String>,
    port: Option<String>,
    pub database: String,
    password: Option<String>,
    runas: Option<String>,
}

impl<'a> Server<'a> {
    pub fn in_database(&self, database: &str) -> Self {
        Self { database: database.to_owned(), ..self.clone() }
    }

    fn psql(&self) -> Result<Command> {
        let mut command = program(self.ctx, "psql")?.args(["-Xqw", "-v", "ON_ERROR_STOP=1"]);
        for (flag, value) in [("-U", &self.user), ("-h", &self.host), ("-p", &self.port)] {
            command = command.args(value.iter().flat_map(|value| [flag, value]));
        }
        // `psql` would read such a name as a whole connection string.
        let database = match self.database.contains(['=', ':']) {
            true => format!("dbname='{}'", self.database.replace('\\', "\\\\").replace('\'', "\\'")),
            false => self.database.clone(),
        };
        command = command.args(["-d", &database]).env("PGCLIENTENCODING", "UTF8").runas(self.runas.as_deref());
        Ok(self.password.iter().fold(command, |command, password| command.env("PGPASSWORD", password)))
    }

    fn checked(output: Output) -> Result<Output> {
        const CANNOT_CONNECT: i32 = 2;
        if output.success() || output.timed_out {
            return output.check();
        }
        // These lines quote the statement, which may hold a password's hash.
        let is_quote = |line: &&str| line.starts_with("LINE ") || line.trim() == "^";
        let said = output.stderr_text().lines().filter(|line| !is_quote(line)).collect::<Vec<_>>().join("\n");
        let kind = if output.code == CANNOT_CONNECT { Kind::Missing } else { Kind::General };
        Err(error!("psql failed with exit status {}: {said}", output.code).with_kind(kind))
    }

    /// Statements go in on standard input, to keep them out of the process list.
    pub fn run(&self, statements: &[String]) -> Result<Output> {
        let script: String = statements.iter().map(|statement| format!("{statement};\n")).collect();
        Self::checked(self.ctx.host().run(&self.psql()?.stdin(script))?)
    }

    /// For a function, which answers true once it has done its work.
    pub fn execute(&self, statements: &[String]) -> Result<bool> {
        if statements.is_empty() { Ok(true) } else { self.run(statements).map(|_| true) }
    }

    pub fn plan(
        self,
        would: String,
        done: Outcome,
        statements: Vec<String>,
        foresee: impl FnOnce() -> Result<()> + 'a,
    ) -> Result<Inspection<'a>> {
        catalog::plan(would, done, move || self.run(&statements).map(drop), foresee)
    }

    fn copy(query: &str) -> String {
        format!("COPY ({query}\n) TO STDOUT WITH CSV HEADER")
    }

    fn read(output: Output) -> Result<Vec<Dict>> {
        let mut rows = sql::csv(&Self::checked(output)?.stdout_text()).into_iter();
        let header = rows.next().unwrap_or_default();
        Ok(rows.map(|row| header.iter().zip(row).collect()).collect())
    }

    /// The rows of a query that only looks, in the shape that `arrange` gives them.
    pub fn ask(&self, query: &str, arrange: impl FnOnce(Vec<Dict>) -> Dict) -> Result<Dict> {
        let Self { user, host, port, database, password, runas, .. } = self;
        remembered(self.ctx, format!("psql {:?} {query}", (user, host, port, database, password, runas)), || {
            Self::read(self.ctx.host().probe(&self.psql()?.args(["-c", &Self::copy(query)]))?).map(arrange)
        })
    }

    /// One value, as text.
    pub fn value(&self, expression: &str) -> Result<String> {
        let row =
            self.ask_any(&format!("SELECT {expression} AS value"), |rows| rows.into_iter().next().unwrap_or_default())?;
        Ok(text(&row, "value"))
    }

    /// Such as 15.
    pub fn major_version(&self) -> Result<u32> {
        let number: u32 = self.value("current_setting('server_version_num')")?.parse().unwrap_or_default();
        Ok(number / 10_000)
    }

    /// Things that all of the server's databases share.
    pub fn shared(&self, kind: &str, records: Dict) -> Catalog<'a> {
        let host =
            self.host.as_deref().filter(|host| !["localhost", "127.0.0.1"].contains(host) && !host.starts_with('/'));
        let scope = format!("postgres {host:?} {} {kind}", self.port.as_deref().unwrap_or("5432"));
        Catalog::new(self.ctx, scope, records)
    }

    /// Whether a problem comes of the database's not being there, as when a state has yet to make it or has dropped it.
    fn lacks_database(&self, problem: &Diagnostic) -> bool {
        let is_absent = || {
            self.in_database(MAINTENANCE)
                .by_name("SELECT datname AS name FROM pg_database")
                .is_ok_and(|all| !all.contains(&*self.database))
        };
        problem.kind() == Kind::Missing && self.database != MAINTENANCE && is_absent()
    }

    /// As [`Server::ask`], for what any database can tell.
    pub fn ask_any(&self, query: &str, arrange: impl Fn(Vec<Dict>) -> Dict) -> Result<Dict> {
        match self.ask(query, &arrange) {
            Err(problem) if self.lacks_database(&problem) => self.in_database(MAINTENANCE).ask(query, arrange),
            answer => answer,
        }
    }

    /// Things inside the database. One that a preview has yet to make holds only `initial`, and a missing one nothing.
    pub fn own(&self, kind: &str, initial: Dict, read: impl FnOnce() -> Result<Dict>) -> Result<Catalog<'a>> {
        let records = match self.shared("databases", Dict::new()).foreseen(&self.database) {
            Some(Value::None) => Dict::new(),
            Some(Value::Dict(database)) if database.flag("is new") => initial,
            _ => {
                read().or_else(|problem| if self.lacks_database(&problem) { Ok(Dict::new()) } else { Err(problem) })?
            }
        };
        Ok(self.shared(&format!("{kind} in {}", self.database), records))
    }

    /// The rows of a query by their `name`.
    pub fn by_name(&self, query: &str) -> Result<Dict> {
        self.ask(query, |rows| by_field(rows, "name"))
    }
}

/// Returns the server's version.
#[function]
pub fn version(ctx: &Ctx, login: Login) -> Result<String> {
    login.server(ctx)?.value("current_setting('server_version')")
}

/// Runs a query that gives rows, and returns each as a dictionary of strings.
#[function]
#[returns(List)]
pub fn psql_query(
    ctx: &Ctx,
    /// A `SELECT`, or a change with `RETURNING`.
    query: String,
    login: Login,
    /// Run it in a transaction that may write, whatever the server's default is.
    #[default(false)]
    write: bool,
) -> Result<Vec<Dict>> {
    let copy = Server::copy(query.trim().trim_end_matches(';'));
    let script = if write { format!("START TRANSACTION READ WRITE; {copy}; COMMIT") } else { copy };
    // With `-c`, psql takes none of the text for a command of its own.
    Server::read(ctx.host().run_for_user(&login.server(ctx)?.psql()?.args(["-c", &script]))?)
}
