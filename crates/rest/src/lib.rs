//! `salt-api`: the routes and bodies of Salt's `rest_cherrypy`, served by `hyper`.
//!
//! It decides nothing about permissions, and runs nothing itself. Each request opens a connection to the master and
//! signs in on it as its user, so the master allows or refuses all that follows.

#![forbid(unsafe_code)]

mod body;
mod clients;
mod front_end;
mod hook;
mod http;
mod routes;
mod server;
mod settings;
mod stats;
mod websocket;

pub use server::Server;
pub use settings::lacks;
