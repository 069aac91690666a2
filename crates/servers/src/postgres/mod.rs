//! PostgreSQL, through `psql`.

mod cluster;
mod database;
mod extension;
mod password;
mod privileges;
mod role;
mod role_functions;
mod schema;
mod server;
mod sql;
mod tablespace;

use natron_modules::{Module, state};
pub use server::program;
pub use sql::literal;

#[rustfmt::skip]
pub const MODULE: Module = Module {
    name: "postgres",
    doc: "Manage PostgreSQL's clusters, databases, roles and privileges.",
    functions: &[
        cluster::CLUSTER_CREATE, cluster::CLUSTER_EXISTS, cluster::CLUSTER_LIST, cluster::CLUSTER_REMOVE,
        cluster::DATADIR_EXISTS, cluster::DATADIR_INIT,
        database::DB_ALTER, database::DB_CREATE, database::DB_EXISTS, database::DB_LIST, database::DB_REMOVE,
        database::OWNER_TO,
        extension::AVAILABLE_EXTENSIONS, extension::CREATE_EXTENSION, extension::CREATE_METADATA,
        extension::DROP_EXTENSION, extension::GET_AVAILABLE_EXTENSION, extension::GET_INSTALLED_EXTENSION,
        extension::INSTALLED_EXTENSIONS, extension::IS_AVAILABLE_EXTENSION, extension::IS_INSTALLED_EXTENSION,
        extension::LANGUAGE_CREATE, extension::LANGUAGE_EXISTS, extension::LANGUAGE_LIST, extension::LANGUAGE_REMOVE,
        privileges::HAS_PRIVILEGES, privileges::PRIVILEGES_GRANT, privileges::PRIVILEGES_LIST,
        privileges::PRIVILEGES_REVOKE,
        role_functions::GROUP_CREATE, role_functions::GROUP_REMOVE, role_functions::GROUP_UPDATE,
        role_functions::ROLE_GET, role_functions::USER_CREATE, role_functions::USER_EXISTS, role_functions::USER_LIST,
        role_functions::USER_REMOVE, role_functions::USER_UPDATE,
        schema::SCHEMA_CREATE, schema::SCHEMA_EXISTS, schema::SCHEMA_GET, schema::SCHEMA_LIST, schema::SCHEMA_REMOVE,
        server::PSQL_QUERY, server::VERSION,
        tablespace::TABLESPACE_ALTER, tablespace::TABLESPACE_CREATE, tablespace::TABLESPACE_EXISTS,
        tablespace::TABLESPACE_LIST, tablespace::TABLESPACE_REMOVE,
    ],
    states: &[],
};

pub const CLUSTER: Module = Module {
    name: "postgres_cluster",
    doc: "Make and remove PostgreSQL clusters with Debian's tools.",
    functions: &[],
    states: &[state::<cluster::Absent>("absent"), state::<cluster::Present>("present")],
};

pub const DATABASE: Module = Module {
    name: "postgres_database",
    doc: "Manage PostgreSQL databases.",
    functions: &[],
    states: &[state::<database::Absent>("absent"), state::<database::Present>("present")],
};

pub const EXTENSION: Module = Module {
    name: "postgres_extension",
    doc: "Manage the extensions of a PostgreSQL database.",
    functions: &[],
    states: &[state::<extension::Absent>("absent"), state::<extension::Present>("present")],
};

pub const GROUP: Module = Module {
    name: "postgres_group",
    doc: "Manage PostgreSQL roles that others belong to.",
    functions: &[],
    states: &[state::<role::GroupAbsent>("absent"), state::<role::GroupPresent>("present")],
};

pub const INITDB: Module = Module {
    name: "postgres_initdb",
    doc: "Make a PostgreSQL data directory.",
    functions: &[],
    states: &[state::<cluster::Initialized>("present")],
};

pub const LANGUAGE: Module = Module {
    name: "postgres_language",
    doc: "Manage the procedural languages of a PostgreSQL database.",
    functions: &[],
    states: &[state::<extension::LanguageAbsent>("absent"), state::<extension::LanguagePresent>("present")],
};

pub const PRIVILEGES: Module = Module {
    name: "postgres_privileges",
    doc: "Grant and revoke PostgreSQL privileges.",
    functions: &[],
    states: &[state::<privileges::Absent>("absent"), state::<privileges::Present>("present")],
};

pub const SCHEMA: Module = Module {
    name: "postgres_schema",
    doc: "Manage the schemas of a PostgreSQL database.",
    functions: &[],
    states: &[state::<schema::Absent>("absent"), state::<schema::Present>("present")],
};

pub const TABLESPACE: Module = Module {
    name: "postgres_tablespace",
    doc: "Manage PostgreSQL tablespaces.",
    functions: &[],
    states: &[state::<tablespace::Absent>("absent"), state::<tablespace::Present>("present")],
};

pub const USER: Module = Module {
    name: "postgres_user",
    doc: "Manage PostgreSQL roles that sign in.",
    functions: &[],
    states: &[state::<role::UserAbsent>("absent"), state::<role::UserPresent>("present")],
};
