//! A request and a response as the routes see them: whole, and in memory.

use hyper::body::Bytes;
use hyper::http::request::Parts;
use natron_data::{dict, json, posix};

/// A status that is not a success, and why.
#[derive(Debug)]
pub(crate) struct Refused(pub u16, pub String);

pub(crate) fn refuse<T>(status: u16, reason: impl ToString) -> Result<T, Refused> {
    Err(Refused(status, reason.to_string()))
}

#[derive(Debug)]
pub struct Request {
    pub method: String,
    /// Its parts, decoded.
    pub path: Vec<String>,
    pub query: String,
    /// The names are in the form `Content-Type`.
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

fn title_case(name: &str) -> String {
    let starts = [true].into_iter().chain(name.chars().map(|letter| !letter.is_ascii_alphabetic()));
    let cased =
        |(letter, starts): (char, bool)| if starts { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() };
    name.chars().zip(starts).map(cased).collect()
}

impl Request {
    pub(crate) fn new(head: &Parts, body: Bytes) -> Self {
        let mut headers = Vec::new();
        for (name, value) in &head.headers {
            headers.push((title_case(name.as_str()), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        }
        Self {
            method: head.method.to_string(),
            path: head.uri.path().split('/').filter(|part| !part.is_empty()).map(posix::url_unquote).collect(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            headers,
            body,
        }
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        let mut cookies = self.all("Cookie").flat_map(|all| all.split(';'));
        cookies.find_map(|own| own.trim().strip_prefix(name)?.strip_prefix('='))
    }

    /// The token in its header, or else in its cookie.
    pub(crate) fn token(&self) -> Option<&str> {
        self.header("X-Auth-Token").filter(|token| !token.is_empty()).or_else(|| self.cookie("session_id"))
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl From<Refused> for Response {
    fn from(Refused(status, reason): Refused) -> Self {
        let body = json::dump(
            &dict! { "status" => u32::from(status), "return" => reason }.into(),
            &json::DumpOptions::default(),
        );
        Self::new(status, "application/json", body.unwrap_or_default().into_bytes())
    }
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: Vec<u8>) -> Self {
        Self { status, headers: vec![("Content-Type", content_type.to_owned())], body }
    }

    pub fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }
}
