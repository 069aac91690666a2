//! The web console: pages that are rendered here, and served by the API's server.
//!
//! It reads the master's store and keys as a runner does, and shows a user only what their grants cover. Jobs and
//! calls go to the master on a connection that is signed in as that user, so the master allows or refuses them.

#![forbid(unsafe_code)]

mod assets;
mod audit;
mod catalog;
mod command_line;
mod drafts;
mod feed;
mod folds;
mod grants;
mod memo;
mod memory;
mod pages;
mod results;
mod routes;
mod sign_in;
mod trees;
mod veil;
mod view;
mod visit;

use std::sync::Arc;

use natron_config::MasterConfig;
use natron_data::{Result, digest, error};
use natron_rest::{Pages, Request, Served, Terms};

use crate::memory::Memory;
use crate::sign_in::{Entrance, Link};

pub struct Console {
    name: String,
    entrance: Entrance,
    memory: Arc<Memory>,
}

impl Console {
    /// For those whom `external_auth` knows.
    pub fn for_api() -> Self {
        Self { name: "console".to_owned(), entrance: Entrance::Password, memory: Arc::default() }
    }

    /// For whoever first opens the path that comes with it, who then has this process's rights under a user's name.
    pub fn for_link(user: &str) -> Result<(Self, String)> {
        // A browser sends a cookie to every port of a host, but only for its path. So no other local server gets it.
        let (name, code) = (format!("console-{:.16}", random_word()?), random_word()?);
        let path = format!("/{name}/enter?code={code}");
        Ok((Self { name, entrance: Entrance::Link(Link::new(user, code)), memory: Arc::default() }, path))
    }
}

impl Pages for Console {
    fn name(&self) -> &str {
        &self.name
    }

    fn answer(&self, config: &MasterConfig, request: &Request, terms: &Terms<'_>) -> Served {
        routes::answer(&self.entrance, &self.memory, config, request, terms)
    }
}

fn random_word() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|cause| error!("cannot get random bytes: {cause}"))?;
    Ok(digest::hex(&bytes))
}

/// What is behind these locks is only remembered, so it is of use even if a thread has panicked with one.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
