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
mod pages;
mod routes;
mod server;
mod settings;
mod stats;
mod websocket;

pub use body::fields;
pub use http::{Request, Response};
pub use pages::{Feed, Pages, Served, Terms};
pub use server::Server;
pub use settings::lacks;
