//! Stores a job's result in the table `salt_returns`, as Salt's returners for PostgreSQL and MySQL do.

use std::time::Duration;

use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, Result, Value};
use natron_modules::Ctx;

use crate::{mysql, postgres};

/// The columns `fun`, `jid`, `return`, `id`, `success` and `full_ret`. `words` are the server's for no and yes.
fn row(ret: &Dict, words: [&str; 2]) -> Result<[String; 6]> {
    let as_json = |value: Value| json::dump(&value, &DumpOptions { repr_others: true, ..DumpOptions::default() });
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

/// The same statement suits the schemas of `postgres` and of `pgjsonb`.
pub fn return_to_postgres(ctx: &Ctx, options: &Dict, ret: &Dict) -> Result<()> {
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
        .args(["-Xqw", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=terse"])
        .env("PGCLIENTENCODING", "UTF8")
        .timeout(Duration::from_secs(120));
    for (variable, name, usual) in VARIABLES {
        let value = setting(options, name, usual);
        if !value.is_empty() {
            command = command.env(variable, value);
        }
    }
    let values: Vec<_> =
        row(ret, ["false", "true"])?.iter().map(|text| postgres::literal(text)).collect::<Result<_>>()?;
    let insert =
        format!("INSERT INTO salt_returns (fun, jid, return, id, success, full_ret) VALUES ({});", values.join(", "));
    ctx.host().run(&command.stdin(insert))?.check().map(drop)
}

pub fn return_to_mysql(ctx: &Ctx, options: &Dict, ret: &Dict) -> Result<()> {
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
    let values = row(ret, ["0", "1"])?.map(|text| mysql::literal(&text)).join(", ");
    let insert =
        format!("INSERT INTO `salt_returns` (`fun`, `jid`, `return`, `id`, `success`, `full_ret`) VALUES ({values})");
    mysql::Server { ctx, settings }.execute(&[insert]).map(drop)
}
