//! How someone becomes a user: with a password that `external_auth` knows, or with a link that works once.

use std::sync::Mutex;

use maud::html;
use natron_config::MasterConfig;
use natron_data::digest::{self, Algorithm};
use natron_data::{Diagnostic, Kind, Result, error, posix};
use natron_ipc::Password;
use natron_master::is_blacklisted;
use natron_rest::{Request, Response, Terms};

use crate::view::{self, layout};
use crate::visit::{Fields, User, connect};
use crate::{audit, lock, random_word};

const COOKIE: &str = "natron_console";

pub(crate) enum Entrance {
    Password,
    Link(Link),
}

pub(crate) struct Link {
    user: String,
    /// Until it has been used.
    code: Mutex<Option<String>>,
    session: Mutex<Option<String>>,
}

impl Link {
    pub fn new(user: &str, code: String) -> Self {
        Self { user: user.to_owned(), code: Mutex::new(Some(code)), session: Mutex::default() }
    }
}

fn refused(why: &str) -> Diagnostic {
    error!("{why}").with_kind(Kind::Unauthenticated)
}

fn is_secret(secret: Option<&String>, given: &str) -> bool {
    secret.is_some_and(|secret| digest::same(secret.as_bytes(), given.as_bytes()))
}

fn with_cookie(terms: &Terms<'_>, session: Option<&str>, next: &str) -> Response {
    let value = session.map_or_else(|| "; Max-Age=0".to_owned(), str::to_owned);
    let secure = if terms.is_encrypted { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={value}; Path={}; HttpOnly; SameSite=Lax{secure}", terms.base);
    let is_ours = next.starts_with(&format!("{}/", terms.base)) && next.bytes().all(|byte| byte.is_ascii_graphic());
    view::redirect(if is_ours { next } else { &terms.base }).with("Set-Cookie", cookie)
}

impl Entrance {
    pub fn user(&self, config: &MasterConfig, request: &Request) -> Result<User> {
        let session = request.cookie(COOKIE).filter(|own| !own.is_empty()).ok_or_else(|| refused(""))?;
        let form_key = digest::hex(&Algorithm::Sha256.hmac(session.as_bytes(), b"form"));
        match self {
            Self::Link(link) if is_secret(lock(&link.session).as_ref(), session) => {
                Ok(User { name: link.user.clone(), grants: None, token: None, form_key })
            }
            Self::Link(_) => Err(refused("")),
            Self::Password => {
                let mut master = connect(config)?;
                let name = master.present(session).map_err(|problem| match problem.kind() {
                    Kind::Unauthenticated => refused("Your session has ended. Sign in again."),
                    _ => problem,
                });
                let name = name?.name;
                let grants = if is_blacklisted(config, "users", &name) { Vec::new() } else { master.grants()? };
                Ok(User { name, grants: Some(grants), token: Some(session.to_owned()), form_key })
            }
        }
    }

    /// Takes the link's code, or the form with a password.
    pub fn enter(&self, config: &MasterConfig, request: &Request, terms: &Terms<'_>) -> Result<Response> {
        let form = Fields::of_form(request);
        let (name, session) = match self {
            // A link that is opened again leads on, for the one who used it.
            _ if request.method == "GET" && self.user(config, request).is_ok() => {
                return Ok(view::redirect(&terms.base));
            }
            Self::Link(link) => {
                let given = Fields::of_query(request);
                let code = lock(&link.code).take_if(|code| is_secret(Some(code), given.get("code")));
                code.ok_or_else(|| refused("That link has been used, or is not whole."))?;
                (link.user.clone(), lock(&link.session).insert(random_word()?).clone())
            }
            Self::Password if request.method != "POST" => return Err(refused("")),
            Self::Password => {
                let [eauth, username, password] =
                    ["eauth", "username", "password"].map(|own| form.exact(own).to_owned());
                let wrong = || refused("The name or the password is wrong.");
                (terms.admits_user)(&username).then_some(()).ok_or_else(wrong)?;
                let source = Some(terms.source.clone());
                let given = Password { eauth, username, password, source, make_token: true, token_expire: None };
                let account = connect(config)?.sign_in(given);
                let account = account.map_err(|own| if own.kind() == Kind::Unauthenticated { wrong() } else { own })?;
                (account.name, account.token.ok_or_else(|| error!("the master gave no token"))?)
            }
        };
        // A full disk must not lock out those who could clear it.
        audit::record(config, &name, &format!("Signed in from {}", terms.source), None)
            .unwrap_or_else(|problem| tracing::warn!("a sign-in is not on record: {problem}"));
        Ok(with_cookie(terms, Some(&session), form.get("next")))
    }

    pub fn leave(&self, config: &MasterConfig, user: &User, terms: &Terms<'_>) -> Result<Response> {
        if let Self::Link(link) = self {
            lock(&link.session).take();
        } else if let Some(token) = &user.token {
            let mut master = connect(config)?;
            master.present(token)?;
            master.sign_out()?;
        }
        Ok(with_cookie(terms, None, ""))
    }

    /// `why` is empty for someone who has only just come.
    pub fn page(&self, config: &MasterConfig, request: &Request, terms: &Terms<'_>, why: &str) -> Response {
        let form = Fields::of_form(request);
        let backends = config.opts.get_dict("external_auth").unwrap_or_default().keys();
        let backends = Vec::from_iter(backends.iter().map(ToString::to_string));
        let next = match terms.path {
            [only] if only == "enter" || only == "leave" => form.get("next").to_owned(),
            path => {
                let parts = path.iter().map(|part| posix::url_quote(part.as_bytes(), false));
                let query = Some(&request.query).filter(|query| !query.is_empty()).map(|query| format!("?{query}"));
                format!("{}/{}{}", terms.base, Vec::from_iter(parts).join("/"), query.unwrap_or_default())
            }
        };
        let body = html! {
            h1 { "Sign in" }
            @if !why.is_empty() { p.notice.bad role="alert" { (why) } }
            @if let Self::Link(_) = self {
                p {
                    "This console is opened with a link that works once. For a new one, run " code { "natron console" }
                    " again."
                }
            } @else if backends.is_empty() {
                p { "Nobody can sign in, as the master has no " code { "external_auth" } "." }
            } @else {
                form.stack method="post" action={ (terms.base) "/enter" } {
                    input type="hidden" name="next" value=(next);
                    label.field {
                        span { "User name" }
                        input name="username" value=(form.exact("username")) autocomplete="username"
                            autocapitalize="none" required autofocus;
                    }
                    label.field {
                        span { "Password" }
                        input name="password" type="password" autocomplete="current-password" required;
                    }
                    @if let [only] = &backends[..] {
                        input type="hidden" name="eauth" value=(only);
                    } @else {
                        label.field {
                            span { "Check it with" }
                            select name="eauth" {
                                @for name in &backends { option selected[name == form.get("eauth")] { (name) } }
                            }
                        }
                    }
                    button.button.primary { "Sign in" }
                }
            }
        };
        view::respond(401, layout::outside(&terms.base, "Sign in", false, body))
    }
}
