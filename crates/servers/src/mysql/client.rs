//! Running the client.

use std::collections::BTreeMap;

use natron_api::{Inspection, Outcome};
use natron_data::{Diagnostic, Dict, Kind, Result, dict, error};
use natron_host::{Command, Host, Output};
use natron_modules::Ctx;

use super::sql::{ResultSet, result_sets};
use crate::catalog::{self, Catalog, remembered, text};

/// Our quoting takes this for granted.
const WITH_ESCAPES: &str = "SET SESSION sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '');\n";
const REQUIRE_TLS: &str = "/*M! BEGIN NOT ATOMIC IF (SELECT variable_value FROM information_schema.session_status \
    WHERE variable_name = 'SSL_CIPHER') = '' THEN SIGNAL SQLSTATE '08004' SET MESSAGE_TEXT = 'the connection has no TLS'; \
    END IF; END */";
const NO_SOCKET: u32 = 2002;

fn client(host: &Host) -> Option<&'static str> {
    ["mariadb", "mysql"].into_iter().find(|name| host.which(name).is_some())
}

/// Whether the machine has neither client. A Python extension needs none, so it may then serve.
pub fn lacks_client(host: &Host) -> bool {
    client(host).is_none()
}

/// The number and the words of the error that the client reported. It may also print the statement, which is left out.
fn complaint(output: &Output) -> Option<(u32, String)> {
    const UNKNOWN: u32 = 2000;
    output.stderr_text().lines().rev().find_map(|line| {
        let (head, words) = line.strip_prefix("ERROR")?.split_once(": ")?;
        Some((
            head.split_whitespace().next().and_then(|number| number.parse().ok()).unwrap_or(UNKNOWN),
            words.to_owned(),
        ))
    })
}

fn checked(output: Output) -> Result<Output> {
    let Some((number, words)) = complaint(&output).filter(|_| !output.success()) else { return output.check() };
    // The server is down, or lacks the database.
    let kind = if [NO_SOCKET, 2003, 1049].contains(&number) { Kind::Missing } else { Kind::General };
    Err(error!("MySQL Error {number}: {words}").with_kind(kind))
}

pub fn is_denial(problem: &Diagnostic) -> bool {
    ["MySQL Error 1045:", "MySQL Error 1698:"].iter().any(|start| problem.message().starts_with(start))
}

/// The client's options by their long names, with `password` and `database`.
pub type Settings = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Server<'a> {
    pub ctx: &'a Ctx,
    pub settings: Settings,
}

impl<'a> Server<'a> {
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut other = self.clone();
        other.settings.insert(name.to_owned(), value.to_owned());
        other
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The ways to reach the server, in the order to try them.
    fn routes(&self) -> Vec<Vec<String>> {
        let (host, port) = (self.setting("host").unwrap_or("localhost"), self.setting("port").unwrap_or("3306"));
        let tcp = vec!["--protocol=tcp".into(), format!("--host={host}"), format!("--port={port}")];
        let socket = |path: Option<&str>| {
            ["--protocol=socket".to_owned()].into_iter().chain(path.map(|path| format!("--socket={path}"))).collect()
        };
        match (host, self.setting("socket")) {
            ("localhost" | "127.0.0.1" | "::1", Some(path)) => vec![socket(Some(path))],
            // One of Salt's Python drivers takes `localhost` for the socket, and the other for TCP.
            ("localhost", None) if port == "3306" => vec![socket(None), tcp],
            _ => vec![tcp],
        }
    }

    /// `finish` gives the command its work, and runs it.
    fn send(&self, finish: impl Fn(Command) -> Result<Output>) -> Result<Output> {
        let program = client(self.ctx.host()).ok_or_else(|| {
            error!("the program mariadb or mysql was not found")
                .with_kind(Kind::Missing)
                .hint("install the client's package")
        })?;
        let mut command = Command::new(program)
            .args([
                "--no-defaults",
                "--batch",
                "--binary-mode",
                "--connect-timeout=10",
                "--default-character-set=utf8mb4",
            ])
            .clean_env(true)
            .env("MYSQL_PWD", self.setting("password").unwrap_or_default());
        // Each client passes over a loose option that only the other has. From 11.4, MariaDB's would by default refuse a
        // server that has no TLS.
        let mode = self.setting("ssl-mode").unwrap_or_default().to_uppercase();
        command = command.arg(format!("--loose-ssl-verify-server-cert={}", u8::from(mode == "VERIFY_IDENTITY")));
        for (name, value) in self.settings.iter().filter(|(_, value)| !value.is_empty()) {
            match name.as_str() {
                "user" | "database" => command = command.arg(format!("--{name}={value}")),
                _ if name.starts_with("ssl") => command = command.arg(format!("--loose-{name}={value}")),
                _ => {}
            }
        }
        // MariaDB's client has no `ssl-mode`, and would go on in the clear. This fails first, unless there is TLS.
        if mode == "REQUIRED" || mode.starts_with("VERIFY") {
            command = command.arg(format!("--init-command={REQUIRE_TLS}"));
        }
        let mut output = Output::default();
        for route in self.routes() {
            output = finish(command.clone().args(route))?;
            if output.success() || complaint(&output).is_none_or(|(number, _)| number != NO_SOCKET) {
                break;
            }
        }
        checked(output)
    }

    /// Statements go in on standard input, to keep them out of the process list.
    pub fn execute(&self, statements: &[String]) -> Result<bool> {
        let script = statements.iter().fold(WITH_ESCAPES.to_owned(), |script, statement| script + statement + ";\n");
        match self.send(|command| self.ctx.host().run(&command.stdin(script.clone()))) {
            // The server quotes what it cannot parse, which may be a password.
            Err(problem) if problem.message().starts_with("MySQL Error 1064:") && script.contains(" IDENTIFIED ") => {
                Err(error!("MySQL Error 1064: the server does not understand the statement"))
            }
            other => other.map(|_| true),
        }
    }

    /// Runs a script that a user wrote, in the server's own SQL mode.
    pub fn run_for_user(&self, script: &str) -> Result<Vec<ResultSet>> {
        let run = |command: Command| self.ctx.host().run_for_user(&command.args(["--xml", "--comments"]).stdin(script));
        Ok(result_sets(&self.send(run)?.stdout_text()))
    }

    /// The names of a query's columns, which only this form of output gives when there are no rows.
    pub fn columns_of(&self, query: &str) -> Result<Vec<String>> {
        let script = format!("START TRANSACTION READ ONLY;\n{query}");
        let output = self.send(|command| self.ctx.host().probe(&command.arg("--quick").stdin(script.clone())))?;
        Ok(output.stdout_text().lines().take(1).flat_map(|line| line.split('\t')).map(str::to_owned).collect())
    }

    /// The results of statements that only look.
    pub fn look_at_each(&self, statements: &[String]) -> Result<Vec<ResultSet>> {
        let script = format!("{WITH_ESCAPES}{};", statements.join(";\n"));
        let output = self.send(|command| self.ctx.host().probe(&command.arg("--xml").stdin(script.clone())))?;
        Ok(result_sets(&output.stdout_text()))
    }

    /// The result of a query that only looks, and holds no string.
    pub fn look(&self, query: &str) -> Result<ResultSet> {
        let output = self.send(|command| self.ctx.host().probe(&command.args(["--xml", "-e", query])))?;
        Ok(result_sets(&output.stdout_text()).pop().unwrap_or_default())
    }

    pub fn remembered(&self, subject: &str, ask: impl FnOnce() -> Result<Dict>) -> Result<Dict> {
        remembered(self.ctx, format!("mysql {:?} {subject}", self.settings), ask)
    }

    pub fn catalog(&self, kind: &str, records: Dict) -> Catalog<'a> {
        Catalog::new(self.ctx, format!("mysql {:?} {kind}", self.routes()), records)
    }

    pub fn version(&self) -> Result<String> {
        let ask = || Ok(dict! { "version" => self.look("SELECT VERSION()")?.first_column().concat() });
        Ok(text(&self.remembered("version", ask)?, "version"))
    }

    pub fn is_mariadb(&self) -> Result<bool> {
        Ok(self.version()?.contains("MariaDB"))
    }

    pub fn plan(
        self,
        would: String,
        done: Outcome,
        statements: Vec<String>,
        foresee: impl FnOnce() -> Result<()> + 'a,
    ) -> Result<Inspection<'a>> {
        catalog::plan(would, done, move || self.execute(&statements).map(drop), foresee)
    }
}
