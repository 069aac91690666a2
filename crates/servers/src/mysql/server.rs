//! A server's status, its replication and its plugins.

use natron_api::function;
use natron_data::{Dict, Result, Value, bail, dict, list};
use natron_modules::Ctx;

use super::client::Server;
use super::login::Login;
use super::sql::{identifier, literal};
use crate::catalog::{given, text};

/// The client prints every value as text. This turns those of some columns back into numbers.
pub fn with_numbers(row: Dict, is_number: impl Fn(&str) -> bool) -> Dict {
    for (column, value) in row.items().into_iter().filter(|(column, _)| is_number(&column.to_str())) {
        let number = value
            .as_str()
            .and_then(|text| text.parse::<i64>().map(Value::from).or(text.parse::<f64>().map(Value::from)).ok());
        row.insert(column, number.unwrap_or(value));
    }
    row
}

fn pairs(server: &Server<'_>, query: &str) -> Result<Dict> {
    Ok(server
        .look(query)?
        .rows
        .into_iter()
        .filter_map(|row| Some((row.first()?.clone(), row.get(1)?.clone())))
        .collect())
}

/// Each plugin's status.
pub fn plugins(server: &Server<'_>) -> Result<Dict> {
    server.remembered("plugins", || pairs(server, "SHOW PLUGINS"))
}

/// MySQL 8.4 has only the newer words for replication.
fn in_its_words<'a>(server: &Server<'_>, older: &'a str, newer: &'a str) -> Result<&'a str> {
    let release: Vec<u32> = server.version()?.split('.').map_while(|part| part.parse().ok()).collect();
    Ok(if !server.is_mariadb()? && release >= vec![8, 4] { newer } else { older })
}

fn replication(server: &Server<'_>, older: &str, newer: &str) -> Result<Option<Dict>> {
    let is_text = |column: &str| {
        ["_User", "_Host", "_DB", "_File", "_Ids", "_Name", "Gtid"].iter().any(|part| column.contains(part))
    };
    let row = server.look(in_its_words(server, older, newer)?)?.records().into_iter().next();
    Ok(row.map(|row| with_numbers(row, |column| !is_text(column))))
}

fn replica_status(server: &Server<'_>) -> Result<Option<Dict>> {
    replication(server, "SHOW SLAVE STATUS", "SHOW REPLICA STATUS")
}

/// Returns the server's version.
#[function]
pub fn version(ctx: &Ctx, login: Login) -> Result<String> {
    login.server(ctx)?.version()
}

/// Returns the server's counters, by name.
#[function]
#[returns(Dict)]
pub fn status(ctx: &Ctx, login: Login) -> Result<Dict> {
    pairs(&login.server(ctx)?, "SHOW STATUS")
}

/// Lists each of a session's variables, as its `Variable_name` and `Value`.
#[function]
#[returns(List)]
pub fn showvariables(ctx: &Ctx, login: Login) -> Result<Vec<Dict>> {
    Ok(login.server(ctx)?.look("SHOW VARIABLES")?.records())
}

/// Lists each global variable, as its `Variable_name` and `Value`.
#[function]
#[returns(List)]
pub fn showglobal(ctx: &Ctx, login: Login) -> Result<Vec<Dict>> {
    Ok(login.server(ctx)?.look("SHOW GLOBAL VARIABLES")?.records())
}

/// Lists the server's sessions.
#[function]
#[returns(List)]
pub fn processlist(ctx: &Ctx, login: Login) -> Result<Vec<Dict>> {
    let rows = login.server(ctx)?.look("SHOW FULL PROCESSLIST")?.records();
    Ok(rows.into_iter().map(|row| with_numbers(row, |column| ["Id", "Time", "Progress"].contains(&column))).collect())
}

/// Returns the position of the binary log, or an empty list if there is none.
#[function]
#[returns(Dict)]
pub fn get_master_status(ctx: &Ctx, login: Login) -> Result<Value> {
    let status = replication(&login.server(ctx)?, "SHOW MASTER STATUS", "SHOW BINARY LOG STATUS")?;
    Ok(status.map_or_else(|| list![].into(), Value::from))
}

/// Returns the status of replication, or an empty list if the server is no replica.
#[function]
#[returns(Dict)]
pub fn get_slave_status(ctx: &Ctx, login: Login) -> Result<Value> {
    Ok(replica_status(&login.server(ctx)?)?.map_or_else(|| list![].into(), Value::from))
}

/// Returns how many seconds a replica is behind. It gives -1 for a server that is no replica, -2 for one that is not
/// replicating, and -3 for one that cannot be asked.
#[function]
pub fn slave_lag(ctx: &Ctx, login: Login) -> Result<Value> {
    let either =
        |status: &Dict, older: &str, newer: &str| status.get(older).or_else(|| status.get(newer)).unwrap_or_default();
    Ok(match replica_status(&login.server(ctx)?) {
        Ok(Some(status)) if either(&status, "Slave_IO_Running", "Replica_IO_Running") == "Yes" => {
            either(&status, "Seconds_Behind_Master", "Seconds_Behind_Source")
        }
        Ok(Some(_)) => (-2).into(),
        Ok(None) => (-1).into(),
        Err(problem) => {
            ctx.warn(problem);
            (-3).into()
        }
    })
}

/// Promotes a replica: it stops replicating, forgets its source, and starts its binary log afresh.
#[function]
pub fn free_slave(ctx: &Ctx, login: Login) -> Result<&'static str> {
    let server = login.server(ctx)?;
    if replica_status(&server)?.is_none() {
        bail!("the server is no replica");
    }
    let older = "STOP SLAVE; RESET MASTER; RESET SLAVE ALL";
    let statements = in_its_words(&server, older, "STOP REPLICA; RESET BINARY LOGS AND GTIDS; RESET REPLICA ALL")?;
    server.execute(&[statements.to_owned()]).map(|_| "promoted")
}

/// Lists each plugin's `name` and `status`.
#[function]
#[returns(List)]
pub fn plugins_list(ctx: &Ctx, login: Login) -> Result<Vec<Dict>> {
    Ok(plugins(&login.server(ctx)?)?
        .items()
        .into_iter()
        .map(|(name, status)| dict! { "name" => name, "status" => status })
        .collect())
}

fn status_of(server: &Server<'_>, name: &str) -> Result<String> {
    let plugins = plugins(server)?;
    let own = plugins.keys().into_iter().find(|own| own.to_str().eq_ignore_ascii_case(name));
    Ok(own.map(|own| text(&plugins, &own.to_str())).unwrap_or_default())
}

/// Returns a plugin's status, or an empty string if it is not installed.
#[function]
pub fn plugin_status(
    ctx: &Ctx,
    /// The plugin.
    name: String,
    login: Login,
) -> Result<String> {
    status_of(&login.server(ctx)?, &name)
}

/// Installs a plugin, unless it is installed.
#[function]
pub fn plugin_add(
    ctx: &Ctx,
    /// The plugin.
    name: String,
    /// Its library. The default is its name with `.so`.
    soname: Option<String>,
    login: Login,
) -> Result<bool> {
    let (server, library) = (login.server(ctx)?, literal(given(&soname).unwrap_or(&format!("{name}.so"))));
    Ok(!status_of(&server, &name)?.is_empty()
        || server.execute(&[format!("INSTALL PLUGIN {} SONAME {library}", identifier(&name))])?)
}

/// Uninstalls a plugin, if it is installed.
#[function]
pub fn plugin_remove(
    ctx: &Ctx,
    /// The plugin.
    name: String,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(status_of(&server, &name)?.is_empty() || server.execute(&[format!("UNINSTALL PLUGIN {}", identifier(&name))])?)
}
