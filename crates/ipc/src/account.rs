//! Someone whom `external_auth` knows, and what they sign in with.

use natron_data::msgpack::{Packed, View};
use natron_data::packed;
use serde::{Deserialize, Serialize};

use crate::clock;

#[derive(Default, Serialize, Deserialize)]
pub struct Password {
    /// The backend, such as `pam`.
    pub eauth: String,
    pub username: String,
    pub password: String,
    /// The address that it came from, by which failures are counted.
    pub source: Option<String>,
    pub make_token: bool,
    /// The seconds that the token should last, if this user may choose.
    pub token_expire: Option<f64>,
}

/// Someone who has signed in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    /// The backend of `external_auth` that knew them.
    pub eauth: String,
    pub groups: Vec<String>,
    /// Seconds since 1970.
    pub start: f64,
    pub expire: f64,
    pub token: Option<String>,
}

fn now() -> f64 {
    clock::now() as f64 / 1e6
}

impl Account {
    pub fn new(name: &str, eauth: &str, groups: Vec<String>, seconds: f64) -> Self {
        let start = now();
        Self { name: name.to_owned(), eauth: eauth.to_owned(), groups, start, expire: start + seconds, token: None }
    }

    pub fn has_expired(&self) -> bool {
        self.expire <= now()
    }

    /// As a token's file holds it, and as the API shows it.
    pub fn pack(&self) -> Packed {
        packed! {
            "token" => self.token,
            "start" => self.start,
            "expire" => self.expire,
            "name" => self.name,
            "eauth" => self.eauth,
            "groups" => self.groups,
        }
    }

    pub fn unpack(fields: View<'_>) -> Option<Self> {
        Some(Self {
            name: fields.text("name")?.to_owned(),
            eauth: fields.text("eauth")?.to_owned(),
            groups: fields.field("groups").texts().map(str::to_owned).collect(),
            start: fields.field("start").as_float()?,
            expire: fields.field("expire").as_float()?,
            token: fields.text("token").map(str::to_owned),
        })
    }
}
