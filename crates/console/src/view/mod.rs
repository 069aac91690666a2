//! Markup that pages share. All text is escaped, and nothing has a style or a script of its own.

pub(crate) mod data;
pub(crate) mod graph;
pub(crate) mod layout;
pub(crate) mod parts;
pub(crate) mod states;

use maud::Markup;
use natron_rest::Response;

pub(crate) struct Page {
    pub title: String,
    pub body: Markup,
    /// The browser asks for it again whenever something may have changed.
    pub is_live: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, is_live: false }
    }

    pub fn live(title: impl Into<String>, body: Markup) -> Self {
        Self { is_live: true, ..Self::new(title, body) }
    }
}

pub(crate) enum Answer {
    Page(Page),
    Go(String),
}

pub(crate) fn respond(status: u16, markup: Markup) -> Response {
    Response::new(status, "text/html;charset=utf-8", markup.into_string().into_bytes())
}

pub(crate) fn redirect(url: &str) -> Response {
    Response::new(303, "text/plain", Vec::new()).with("Location", url)
}
