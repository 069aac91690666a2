//! Databases, message brokers, web servers and mail servers: their execution functions and states.
//!
//! They are declared as those of `natron_modules` are, and do not know how they are reached.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_fields, clippy::disallowed_methods, clippy::disallowed_types))]

mod apache;
mod catalog;
mod mysql;
mod nginx;
mod postfix;
mod postgres;
mod program;
mod rabbitmq;
mod returners;
mod webutil;

pub use mysql::lacks_client as lacks_mysql_client;
use natron_modules::Module;
pub use returners::ReturnerDatabase;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
    apache::MODULE,
    apache::CONFS,
    apache::MODS,
    apache::SITES,
    mysql::MODULE,
    mysql::DATABASE,
    mysql::GRANTS,
    mysql::QUERIES,
    mysql::USER,
    nginx::MODULE,
    postfix::MODULE,
    postgres::MODULE,
    postgres::CLUSTER,
    postgres::DATABASE,
    postgres::EXTENSION,
    postgres::GROUP,
    postgres::INITDB,
    postgres::LANGUAGE,
    postgres::PRIVILEGES,
    postgres::SCHEMA,
    postgres::TABLESPACE,
    postgres::USER,
    rabbitmq::MODULE,
    rabbitmq::CLUSTER,
    rabbitmq::PLUGIN,
    rabbitmq::POLICY,
    rabbitmq::UPSTREAM,
    rabbitmq::USER,
    rabbitmq::VHOST,
    webutil::MODULE,
];
