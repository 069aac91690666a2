//! Accounts, and how they sign in.

use natron_api::{Ignored, Inspection, Params, State, function};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_modules::Ctx;

use super::Consent;
use super::client::{Server, is_denial};
use super::login::Login;
use super::password::{self, NATIVE};
use super::server::{plugins, with_numbers};
use super::sql::{identifier, literal};
use crate::catalog::{Catalog, became, given, settled, text};

const SOCKET_PLUGINS: [&str; 2] = ["unix_socket", "auth_socket"];

/// An account as SQL names it, which is also its key. The server keeps hosts in lower case.
pub fn account(user: &str, host: &str) -> String {
    format!("{}@{}", literal(user), literal(&host.to_lowercase()))
}

/// The rows of `mysql.user`.
pub fn accounts<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let keyed = |row: Dict| (account(&text(&row, "User"), &text(&row, "Host")), row);
    let read = || Ok(server.look("SELECT * FROM mysql.user")?.records().into_iter().map(keyed).collect());
    Ok(server.catalog("accounts", server.remembered("accounts", read)?))
}

enum Credential {
    Password(String),
    Hash(String),
    Socket,
    Nothing,
}

impl Credential {
    fn is_held_by(&self, row: &Dict) -> bool {
        let plugin = text(row, "plugin");
        let stored = Some(text(row, "authentication_string"))
            .filter(|hash| !hash.is_empty())
            .unwrap_or_else(|| text(row, "Password"));
        match self {
            Self::Password(password) => {
                text(row, "foreseen password") == *password || password::matches(&plugin, password, &stored)
            }
            Self::Hash(hash) => *hash == stored || (hash.starts_with('*') && hash.eq_ignore_ascii_case(&stored)),
            Self::Socket => SOCKET_PLUGINS.contains(&&*plugin),
            Self::Nothing => stored.is_empty() || SOCKET_PLUGINS.contains(&&*plugin),
        }
    }
}

#[derive(Params)]
pub struct Secret {
    /// The host that the account signs in from.
    #[default("localhost")]
    host: String,
    /// Its password.
    #[secret]
    password: Option<String>,
    /// A hash of its password, which counts if `password` is not given.
    #[secret]
    password_hash: Option<String>,
}

impl Secret {
    fn credential(&self) -> Option<Credential> {
        let hash = || given(&self.password_hash).map(|hash| Credential::Hash(hash.to_owned()));
        given(&self.password).map(|password| Credential::Password(password.to_owned())).or_else(hash)
    }

    /// An account that has changed its own password signs in with the new one from then on.
    fn server<'a>(&self, ctx: &'a Ctx, user: &str, login: Login) -> Result<Server<'a>> {
        let server = login.server(ctx)?;
        match (accounts(&server), given(&self.password)) {
            (Err(problem), Some(password))
                if is_denial(&problem) && problem.message().contains(&format!("'{user}'@")) =>
            {
                Ok(server.with("password", password))
            }
            (found, _) => found.map(|_| server),
        }
    }
}

#[derive(Params)]
pub struct SignIn {
    secret: Secret,
    /// Let it have no password.
    #[default(false)]
    allow_passwordless: Consent,
    /// Let the system user of the same name sign in through the socket, in place of a password.
    #[default(false)]
    unix_socket: Consent,
    /// The column is found without it.
    _password_column: Ignored,
    /// The plugin that checks the password. An account keeps its own by default, and a new one gets
    /// `mysql_native_password` if the server has that.
    auth_plugin: Option<String>,
}

impl SignIn {
    fn credential(&self) -> Result<Credential> {
        let (Consent(passwordless), Consent(socket)) = (self.allow_passwordless, self.unix_socket);
        match self.secret.credential() {
            Some(credential) if !(socket && passwordless) => Ok(credential),
            _ if socket && self.secret.host != "localhost" => bail!("`unix_socket` works only for the host localhost"),
            _ if socket => Ok(Credential::Socket),
            _ if passwordless => Ok(Credential::Nothing),
            _ => bail!("Either password or password_hash must be specified, unless allow_passwordless is True"),
        }
    }

    /// The statement that makes or alters an account, and the row that it will then have.
    fn statement(&self, server: &Server<'_>, user: &str, existing: Option<&Dict>) -> Result<(Vec<String>, Dict)> {
        let (credential, is_mariadb) = (self.credential()?, server.is_mariadb()?);
        let own = existing.map(|row| text(row, "plugin"));
        let own =
            own.filter(|plugin| plugin.ends_with("_password") || ["ed25519", "parsec"].contains(&plugin.as_str()));
        let plugin = match (&credential, given(&self.auth_plugin), own) {
            (Credential::Socket, ..) => SOCKET_PLUGINS[usize::from(!is_mariadb)].to_owned(),
            (_, Some(plugin), _) => plugin.to_owned(),
            (Credential::Hash(hash), ..) if hash.starts_with('*') => NATIVE.to_owned(),
            (Credential::Hash(hash), ..) if hash.starts_with("$A$") => "caching_sha2_password".to_owned(),
            (.., Some(own)) => own,
            _ if is_mariadb || plugins(server)?.get_str(NATIVE).as_deref() == Some("ACTIVE") => NATIVE.to_owned(),
            _ => "caching_sha2_password".to_owned(),
        };
        let row = dict! { "plugin" => &plugin };
        let proof = match &credential {
            Credential::Password(password) => {
                row.insert("foreseen password", password);
                if is_mariadb {
                    format!(" USING PASSWORD({})", literal(password))
                } else {
                    format!(" BY {}", literal(password))
                }
            }
            Credential::Hash(hash) => {
                row.insert("authentication_string", hash);
                format!(" AS {}", literal(hash))
            }
            Credential::Nothing if !is_mariadb => " BY ''".to_owned(),
            Credential::Socket | Credential::Nothing => String::new(),
        };
        let clause = match &credential {
            // MariaDB before 10.4 has only this form.
            Credential::Password(password) if is_mariadb && plugin == NATIVE => format!("BY {}", literal(password)),
            _ => format!("WITH {}{proof}", identifier(&plugin)),
        };
        let verb = if existing.is_some() { "ALTER" } else { "CREATE" };
        Ok((vec![format!("{verb} USER {} IDENTIFIED {clause}", account(user, &self.secret.host))], row))
    }

    /// It gives false if whether the account exists is not as `must_exist` says.
    fn write(&self, ctx: &Ctx, user: &str, login: Login, must_exist: bool) -> Result<bool> {
        let server = self.secret.server(ctx, user, login)?;
        let existing = accounts(&server)?.get(&account(user, &self.secret.host));
        Ok(existing.is_some() == must_exist && server.execute(&self.statement(&server, user, existing.as_ref())?.0)?)
    }
}

#[derive(Params)]
pub struct Account {
    /// The user name.
    pub user: String,
    /// The host that it signs in from.
    #[default("localhost")]
    pub host: String,
}

impl Account {
    pub fn key(&self) -> String {
        account(&self.user, &self.host)
    }
}

/// Lists each account's `User` and `Host`.
#[function]
#[returns(List)]
pub fn user_list(ctx: &Ctx, login: Login) -> Result<Vec<Dict>> {
    Ok(login.server(ctx)?.look("SELECT User, Host FROM mysql.user")?.records())
}

/// Returns an account's row of `mysql.user`, or None.
#[function]
#[returns(Dict)]
pub fn user_info(ctx: &Ctx, account: Account, login: Login) -> Result<Option<Dict>> {
    let is_number = |column: &str| {
        column.starts_with("max_")
            || ["password_lifetime", "Password_reuse_history", "Password_reuse_time"].contains(&column)
    };
    Ok(accounts(&login.server(ctx)?)?.get(&account.key()).map(|row| with_numbers(row, is_number)))
}

/// Whether an account exists, and has the password if one is given.
#[function]
pub fn user_exists(
    ctx: &Ctx,
    /// The user name.
    user: String,
    secret: Secret,
    /// It must have no password.
    #[default(false)]
    passwordless: Consent,
    /// With `passwordless`, it must sign in through the socket.
    #[default(false)]
    unix_socket: Consent,
    /// The column is found without it.
    _password_column: Ignored,
    login: Login,
) -> Result<bool> {
    let credential = match (passwordless.0, unix_socket.0) {
        (true, true) => Some(Credential::Socket),
        (true, false) => Some(Credential::Nothing),
        (false, _) => secret.credential(),
    };
    let row = accounts(&secret.server(ctx, &user, login)?)?.get(&account(&user, &secret.host));
    Ok(row.is_some_and(|row| credential.is_none_or(|credential| credential.is_held_by(&row))))
}

/// Makes an account. It returns false if there is one.
#[function]
pub fn user_create(
    ctx: &Ctx,
    /// The user name.
    user: String,
    sign_in: SignIn,
    login: Login,
) -> Result<bool> {
    sign_in.write(ctx, &user, login, false)
}

/// Changes how an account signs in. It returns false if there is no such account.
#[function]
pub fn user_chpass(
    ctx: &Ctx,
    /// The user name.
    user: String,
    sign_in: SignIn,
    login: Login,
) -> Result<bool> {
    sign_in.write(ctx, &user, login, true)
}

/// Drops an account. It returns false if there is none.
#[function]
pub fn user_remove(ctx: &Ctx, account: Account, login: Login) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(accounts(&server)?.has(&account.key()) && server.execute(&[format!("DROP USER {}", account.key())])?)
}

/// Whether the server lets an account sign in.
#[function]
pub fn verify_login(
    ctx: &Ctx,
    /// The user name.
    user: String,
    /// Its password.
    #[secret]
    password: Option<String>,
    login: Login,
) -> Result<Value> {
    let server =
        login.server(ctx)?.with("user", &user).with("password", &password.unwrap_or_default()).with("database", "");
    match server.version() {
        Err(problem) if is_denial(&problem) => Ok(false.into()),
        other => other.map(|_| true.into()),
    }
}

/// Makes sure that an account exists, and signs in as asked.
#[derive(Params)]
pub struct Present {
    /// The user name.
    name: String,
    sign_in: SignIn,
    login: Login,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, sign_in, login } = self;
        let (credential, server) = (sign_in.credential()?, sign_in.secret.server(ctx, &name, login)?);
        let (key, shown) = (account(&name, &sign_in.secret.host), format!("{name}@{}", sign_in.secret.host));
        let accounts = accounts(&server)?;
        let existing = accounts.get(&key);
        let has_secret = matches!(credential, Credential::Password(_) | Credential::Hash(_));
        let passwordless = if sign_in.allow_passwordless.0 && !has_secret { " with passwordless login" } else { "" };
        let has_plugin =
            |row: &Dict| !has_secret || given(&sign_in.auth_plugin).is_none_or(|plugin| plugin == text(row, "plugin"));
        if existing.as_ref().is_some_and(|row| has_plugin(row) && credential.is_held_by(row)) {
            let manner = match credential {
                Credential::Password(_) => " with the desired password",
                Credential::Hash(_) => " with the desired password hash",
                _ => passwordless,
            };
            return settled(format!("User {shown} is already present{manner}"));
        }
        let (would, done) = if existing.is_some() {
            let verb = if has_secret { "changed" } else { "cleared" };
            let done = became(format!("Password for user {shown} has been {verb}"), &name, "Updated");
            (format!("Password for user {shown} is set to be {verb}"), done)
        } else {
            let socket = if matches!(credential, Credential::Socket) { " using unix_socket" } else { "" };
            let done = became(format!("The user {shown} has been added{passwordless}{socket}"), &name, "Present");
            (format!("User {shown} is set to be added{passwordless}{socket}"), done)
        };
        let (statements, row) = sign_in.statement(&server, &name, existing.as_ref())?;
        let foreseen = existing.unwrap_or_else(|| dict! { "is new" => true });
        foreseen.update(&row);
        server.plan(would, done, statements, accounts.would_hold(&key, Some(foreseen)))
    }

    fn vet(&self) -> Result<()> {
        self.sign_in.credential().map(drop)
    }
}

/// Drops an account.
#[derive(Params)]
pub struct Absent {
    /// The user name, which is empty for an anonymous account.
    name: String,
    /// The host that it signs in from.
    #[default("localhost")]
    host: String,
    login: Login,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, host, login } = self;
        let (key, server) = (account(&name, &host), login.server(ctx)?);
        let accounts = accounts(&server)?;
        if !accounts.has(&key) {
            return settled(format!("User {name}@{host} is not present, so it cannot be removed"));
        }
        let done = became(format!("User {name}@{host} has been removed"), &name, "Absent");
        let would = format!("User {name}@{host} is set to be removed");
        server.plan(would, done, vec![format!("DROP USER {key}")], accounts.would_hold(&key, None))
    }
}
