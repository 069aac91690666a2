//! Pages for a browser, which the server offers beside the API and knows nothing of.

use natron_config::MasterConfig;

use crate::http::{Request, Response};

/// No other origin is allowed to read them, whatever `cors_origin` says.
pub trait Pages: Send + Sync {
    /// The part of the path that they are under.
    fn name(&self) -> &str;

    fn answer(&self, config: &MasterConfig, request: &Request, terms: &Terms<'_>) -> Served;
}

/// What the server knows of a request for a page.
pub struct Terms<'a> {
    /// The path that the pages are under, such as `/console`.
    pub base: String,
    /// The parts of the path below that.
    pub path: &'a [String],
    pub is_encrypted: bool,
    /// Where failures to sign in are counted.
    pub source: String,
    /// Whether `api_acl` lets a user sign in from there.
    pub admits_user: &'a dyn Fn(&str) -> bool,
}

/// Sends server-sent events of one line each, on a thread of its own. Sending gives false once the reader has left.
pub type Feed = Box<dyn FnOnce(&MasterConfig, &dyn Fn(&str) -> bool) + Send>;

pub enum Served {
    Whole(Response),
    Feed(Feed),
}
