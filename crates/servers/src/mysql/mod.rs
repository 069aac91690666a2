//! MariaDB and MySQL, through their client program.

mod client;
mod database;
mod grant;
mod grants;
mod login;
mod password;
mod query;
mod server;
mod sql;
mod user;

pub use client::{Server, Settings, lacks_client};
use natron_api::FromValue;
use natron_data::{Result, Value};
use natron_modules::{Module, state};
pub use sql::literal;

#[rustfmt::skip]
pub const MODULE: Module = Module {
    name: "mysql",
    doc: "Manage the databases, accounts and grants of MariaDB and MySQL, and query them.",
    functions: &[
        database::ALTER_DB, database::DB_CHECK, database::DB_CREATE, database::DB_EXISTS, database::DB_GET,
        database::DB_LIST, database::DB_OPTIMIZE, database::DB_REMOVE, database::DB_REPAIR, database::DB_TABLES,
        grant::QUOTE_IDENTIFIER, grant::TOKENIZE_GRANT,
        grants::GRANT_ADD, grants::GRANT_EXISTS, grants::GRANT_REVOKE, grants::USER_GRANTS,
        query::FILE_QUERY, query::QUERY,
        server::FREE_SLAVE, server::GET_MASTER_STATUS, server::GET_SLAVE_STATUS, server::PLUGIN_ADD,
        server::PLUGIN_REMOVE, server::PLUGIN_STATUS, server::PLUGINS_LIST, server::PROCESSLIST, server::SHOWGLOBAL,
        server::SHOWVARIABLES, server::SLAVE_LAG, server::STATUS, server::VERSION,
        user::USER_CHPASS, user::USER_CREATE, user::USER_EXISTS, user::USER_INFO, user::USER_LIST, user::USER_REMOVE,
        user::VERIFY_LOGIN,
    ],
    states: &[],
};

pub const DATABASE: Module = Module {
    name: "mysql_database",
    doc: "Manage the databases of MariaDB and MySQL.",
    functions: &[],
    states: &[state::<database::Absent>("absent"), state::<database::Present>("present")],
};

pub const GRANTS: Module = Module {
    name: "mysql_grants",
    doc: "Grant and revoke privileges in MariaDB and MySQL.",
    functions: &[],
    states: &[state::<grants::Absent>("absent"), state::<grants::Present>("present")],
};

pub const QUERIES: Module = Module {
    name: "mysql_query",
    doc: "Run SQL in MariaDB and MySQL.",
    functions: &[],
    states: &[state::<query::Run>("run"), state::<query::RunFile>("run_file")],
};

pub const USER: Module = Module {
    name: "mysql_user",
    doc: "Manage the accounts of MariaDB and MySQL.",
    functions: &[],
    states: &[state::<user::Absent>("absent"), state::<user::Present>("present")],
};

/// A boolean that widens access. As in Salt, a string such as `'False'` does not set it.
#[derive(Clone, Copy)]
pub struct Consent(bool);

impl FromValue for Consent {
    const KIND: &'static str = "boolean";

    fn from_value(value: &Value) -> Result<Self> {
        let is_yes =
            |word: &str| word.eq_ignore_ascii_case("true") || word.parse::<u64>().is_ok_and(|number| number > 0);
        Ok(Self(value.as_str().map_or_else(|| value.is_truthy(), is_yes)))
    }
}
