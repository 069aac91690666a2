//! Acting as someone whom `external_auth` knows.

use natron_data::msgpack::Packed;
use natron_data::{Result, Value, fields};

use super::Client;
use crate::access::Account;

#[derive(Default)]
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

impl Client {
    /// From now on this connection may do only what the user is granted. If it fails, it may do nothing.
    pub fn sign_in(&mut self, given: &Password) -> Result<Account> {
        let fields = fields! {
            "eauth" => given.eauth,
            "username" => given.username,
            "password" => given.password,
            "source" => given.source,
            "make_token" => given.make_token,
            "token_expire" => given.token_expire,
        };
        Ok(Account::read(self.ask("sign_in", fields)?.view()))
    }

    /// The same, with a token.
    pub fn present(&mut self, token: &str) -> Result<Account> {
        Ok(Account::read(self.ask("sign_in", fields! { "token" => token })?.view()))
    }

    /// Revokes the token that was presented.
    pub fn sign_out(&mut self) -> Result<()> {
        self.ask("sign_out", fields! {}).map(drop)
    }

    /// Has the master run a function of the `runner` or the `wheel` family, with arguments as they travel. It gives the
    /// `jid`, and with `wait` the rest of what the call's last event says.
    pub fn call(&mut self, family: &str, function: &str, arg: &Value, wait: bool) -> Result<Packed> {
        self.ask(
            "call",
            fields! { "family" => family, "fun" => function, "arg" => Packed::from_value(arg)?, "wait" => wait },
        )
    }
}
