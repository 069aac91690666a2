//! The tables `salt_returns`, `jids` and `salt_events`, as Salt's returners for PostgreSQL and MySQL have them.

use std::time::Duration;

use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, LineMap, Result, Value};
use natron_modules::Ctx;

use crate::{mysql, postgres};

/// The same statements suit the schemas of `postgres`, `pgjsonb` and `mysql`.
pub struct ReturnerDatabase<'a> {
    pub ctx: &'a Ctx,
    pub options: Dict,
    pub is_mysql: bool,
}

impl ReturnerDatabase<'_> {
    pub fn add_result(&self, ret: &Dict) -> Result<()> {
        let row = row(ret, if self.is_mysql { ["0", "1"] } else { ["false", "true"] })?;
        self.insert("salt_returns", "fun jid return id success full_ret", &[row], "")
    }

    /// A job that is there already stays as it is.
    pub fn add_job(&self, jid: &str, load: &Value) -> Result<()> {
        let if_known = if self.is_mysql { "ON DUPLICATE KEY UPDATE jid = jid" } else { "ON CONFLICT DO NOTHING" };
        self.insert("jids", "jid load", &[[jid.to_owned(), as_json(load.clone())?]], if_known)
    }

    pub fn add_events(&self, events: &[Dict]) -> Result<()> {
        let master = self.ctx.opts().get("id").unwrap_or_default().to_string();
        let row = |event: &Dict| {
            let [tag, data] = ["tag", "data"].map(|field| event.get(field).unwrap_or_default());
            Ok([tag.to_string(), as_json(data)?, master.clone()])
        };
        self.insert("salt_events", "tag data master_id", &events.iter().map(row).collect::<Result<Vec<_>>>()?, "")
    }

    /// Each minion's whole answer to a job.
    pub fn results(&self, jid: &str) -> Result<Dict> {
        self.select("salt_returns", "id", "full_ret", Some(jid))
    }

    /// The load of one job or of all, by id.
    pub fn loads(&self, jid: Option<&str>) -> Result<Dict> {
        self.select("jids", "jid", "load", jid)
    }

    fn literal(&self, text: &str) -> Result<String> {
        if self.is_mysql { Ok(mysql::literal(text)) } else { postgres::literal(text) }
    }

    fn insert<const N: usize>(&self, table: &str, columns: &str, rows: &[[String; N]], ending: &str) -> Result<()> {
        let quote = if self.is_mysql { '`' } else { '"' };
        let columns = Vec::from_iter(columns.split(' ').map(|name| format!("{quote}{name}{quote}"))).join(", ");
        let values = |row: &[String; N]| {
            Ok(format!("({})", row.iter().map(|text| self.literal(text)).collect::<Result<Vec<_>>>()?.join(", ")))
        };
        let rows = rows.iter().map(values).collect::<Result<Vec<_>>>()?.join(", ");
        let insert = format!("INSERT INTO {table} ({columns}) VALUES {rows} {ending}");
        match self.is_mysql {
            true => mysql_server(self.ctx, &self.options).execute(&[insert]).map(drop),
            false => psql(self.ctx, &self.options, insert + ";").map(drop),
        }
    }

    /// A column of JSON, by the column `key`.
    fn select(&self, table: &str, key: &str, column: &str, jid: Option<&str>) -> Result<Dict> {
        let jid = jid.map(|jid| self.literal(jid)).transpose()?;
        let source = format!("FROM {table} {}", jid.map(|jid| format!("WHERE jid = {jid}")).unwrap_or_default());
        let parse = |text: &str| json::load(text, &LineMap::NONE);
        let rows = if self.is_mysql {
            mysql_server(self.ctx, &self.options).look(&format!("SELECT `{key}`, `{column}` {source}"))?.rows
        } else {
            let query = format!("SELECT json_build_array({key}, {column}::text) {source};");
            let lines = psql(self.ctx, &self.options, query)?;
            lines.lines().map(|line| Ok(parse(line)?.to_vec().unwrap_or_default())).collect::<Result<_>>()?
        };
        let pairs = rows.iter().filter_map(|row| row.first().zip(row.get(1)));
        pairs.map(|(key, text)| Ok((key.to_string(), parse(&text.to_str())?))).collect()
    }
}

fn as_json(value: Value) -> Result<String> {
    json::dump(&value, &DumpOptions { repr_others: true, ..DumpOptions::default() })
}

/// The columns `fun`, `jid`, `return`, `id`, `success` and `full_ret`. `words` are the server's for no and yes.
fn row(ret: &Dict, words: [&str; 2]) -> Result<[String; 6]> {
    let field = |name: &str| ret.get(name).unwrap_or_default();
    // A job of several functions has a name and a success for each.
    let each =
        |name: &str| field(name).as_dict().map(Dict::values).or(field(name).to_vec()).unwrap_or(vec![field(name)]);
    let functions = Vec::from_iter(each("fun").iter().map(Value::to_string)).join(",");
    let success = words[usize::from(each("success").iter().all(Value::is_truthy))].to_owned();
    let (jid, id) = (field("jid").to_string(), field("id").to_string());
    Ok([functions, jid, as_json(field("return"))?, id, success, as_json(ret.into())?])
}

fn setting(options: &Dict, name: &str, usual: &str) -> String {
    options.get(name).filter(|value| !value.is_none()).map_or_else(|| usual.to_owned(), |value| value.to_string())
}

fn psql(ctx: &Ctx, options: &Dict, statement: String) -> Result<String> {
    const VARIABLES: [(&str, &str, &str); 11] = [
        ("PGHOST", "host", "localhost"),
        ("PGPORT", "port", "5432"),
        ("PGUSER", "user", "salt"),
        ("PGPASSWORD", "pass", "salt"),
        ("PGDATABASE", "db", "salt"),
        ("PGCONNECT_TIMEOUT", "connect_timeout", "10"),
        ("PGSSLMODE", "sslmode", ""),
        ("PGSSLCERT", "sslcert", ""),
        ("PGSSLKEY", "sslkey", ""),
        ("PGSSLROOTCERT", "sslrootcert", ""),
        ("PGSSLCRL", "sslcrl", ""),
    ];
    // A terse error does not quote the result.
    let mut command = postgres::program(ctx, "psql")?
        .args(["-XqwAt", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse"])
        .env("PGCLIENTENCODING", "UTF8")
        .timeout(Duration::from_secs(120));
    for (variable, name, usual) in VARIABLES {
        let value = setting(options, name, usual);
        if !value.is_empty() {
            command = command.env(variable, value);
        }
    }
    Ok(ctx.host().run(&command.stdin(statement))?.check()?.stdout_text().to_string())
}

fn mysql_server<'a>(ctx: &'a Ctx, options: &Dict) -> mysql::Server<'a> {
    const SETTINGS: [(&str, &str, &str); 8] = [
        ("host", "host", "salt"),
        ("port", "port", "3306"),
        ("user", "user", "salt"),
        ("password", "pass", "salt"),
        ("database", "db", "salt"),
        ("ssl-ca", "ssl_ca", ""),
        ("ssl-cert", "ssl_cert", ""),
        ("ssl-key", "ssl_key", ""),
    ];
    let all = SETTINGS.into_iter().map(|(own, name, usual)| (own.to_owned(), setting(options, name, usual)));
    let mut settings: mysql::Settings =
        all.filter(|(_, value)| !["", "none"].contains(&&*value.to_lowercase())).collect();
    if settings.contains_key("ssl-ca") {
        settings.insert("ssl-mode".into(), "VERIFY_IDENTITY".into());
    } else if settings.contains_key("ssl-cert") {
        settings.insert("ssl-mode".into(), "REQUIRED".into());
    }
    mysql::Server { ctx, settings }
}
