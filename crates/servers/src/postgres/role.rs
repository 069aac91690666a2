//! Roles, which Salt calls users and groups, and their states.

use natron_api::{FromValue, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, dict};
use natron_modules::{Ctx, refuses_extras};

use super::password::{self, Method};
use super::server::{Server, StateLogin};
use super::sql::{self, clause, identifier, literal};
use crate::catalog::{Catalog, became, by_field, detailed_plan, given, settled, text};

const FLAGS: [&str; 6] =
    ["superuser", "inherits privileges", "can create roles", "can create databases", "can login", "replication"];

/// Reading passwords takes a superuser.
pub fn roles<'a>(server: &Server<'a>, with_passwords: bool) -> Result<Catalog<'a>> {
    let password = ", (SELECT rolpassword FROM pg_authid a WHERE a.oid = r.oid) AS password";
    let query = format!(
        r#"SELECT rolname AS name, rolsuper AS superuser, rolinherit AS "inherits privileges",
        rolcreaterole AS "can create roles", rolcreatedb AS "can create databases", rolcanlogin AS "can login",
        rolreplication AS replication, rolconnlimit AS connections, rolconfig AS "defaults variables",
        to_char(rolvaliduntil::timestamp(0), 'YYYY-MM-DD HH24:MI:SS') AS "expiry time",
        ARRAY(SELECT pg_get_userbyid(roleid) FROM pg_auth_members WHERE member = r.oid) AS groups{} FROM pg_roles r"#,
        if with_passwords { password } else { "" }
    );
    let arrange = |rows: Vec<Dict>| {
        for row in &rows {
            for flag in FLAGS {
                row.insert(flag, text(row, flag) == "t");
            }
            row.insert("can update system catalogs", Value::None);
            row.insert("connections", text(row, "connections").parse::<u32>().ok());
            row.insert("expiry time", Some(text(row, "expiry time")).filter(|time| !time.is_empty()));
            row.insert("groups", sql::array(&text(row, "groups")));
        }
        by_field(rows, "name")
    };
    Ok(server.shared("roles", server.ask_any(&query, arrange)?))
}

/// What a role is to be like. What is left out stays as it is.
#[derive(Params)]
pub struct Attributes {
    /// Whether it may create databases.
    createdb: Option<bool>,
    /// Whether it may create roles.
    createroles: Option<bool>,
    /// How to hash the password: `scram-sha-256` or `md5`. The default, and a boolean, follow the server's
    /// `password_encryption`.
    encrypted: Method,
    /// Whether it is a superuser.
    superuser: Option<bool>,
    /// Whether it may start replication.
    replication: Option<bool>,
    /// Whether it has the privileges of its groups.
    inherit: Option<bool>,
    /// Whether it may sign in. A new user may, and a new group may not.
    login: Option<bool>,
    /// Roles that it belongs to, as a list or with commas. It stays in any others.
    groups: Vec<String>,
}

/// The parts of a role that not every function or state sets.
#[derive(Default)]
pub struct Details {
    /// An empty one removes the password.
    pub password: Option<String>,
    pub valid_until: Option<String>,
    pub connlimit: Option<i32>,
}

/// `False` stands for no password, as the empty string does.
pub fn password_text(password: Option<Value>) -> Result<Option<String>> {
    match password {
        Some(Value::Bool(false)) => Ok(Some(String::new())),
        other => other.map(|password| String::from_value(&password)).transpose(),
    }
}

impl Attributes {
    /// Each flag's argument, its field in a role's record, its keyword, and what is asked for.
    fn flags(&self) -> [(&'static str, &'static str, &'static str, Option<bool>); 6] {
        [
            ("createdb", "can create databases", "CREATEDB", self.createdb),
            ("inherit", "inherits privileges", "INHERIT", self.inherit),
            ("login", "can login", "LOGIN", self.login),
            ("createroles", "can create roles", "CREATEROLE", self.createroles),
            ("replication", "replication", "REPLICATION", self.replication),
            ("superuser", "superuser", "SUPERUSER", self.superuser),
        ]
    }

    fn missing_groups(&self, role: &Dict) -> Vec<String> {
        let held = role.get("groups").and_then(|groups| groups.to_vec()).unwrap_or_default();
        let wanted = self.groups.iter().flat_map(|groups| groups.split(',')).map(str::trim);
        wanted.filter(|group| !group.is_empty() && !held.contains(&(*group).into())).map(str::to_owned).collect()
    }

    fn method(&self, server: &Server<'_>) -> Result<Method> {
        Ok(match self.encrypted {
            Method::Default if server.value("current_setting('password_encryption')")? == "scram-sha-256" => {
                Method::Scram
            }
            Method::Default => Method::Md5,
            chosen => chosen,
        })
    }

    fn has_password(&self, server: &Server<'_>, name: &str, password: &str, stored: &str) -> Result<bool> {
        if password.is_empty() || password::method_of(password).is_some() {
            return Ok(password == stored);
        }
        if !password::matches(name, password, stored) {
            return Ok(false);
        }
        match (self.encrypted, password::method_of(stored)) {
            // An MD5 hash stays while the server has a rule that takes it, since an old client may need it.
            (Method::Default, Some(Method::Md5)) if self.method(server)? == Method::Scram => {
                let rules = "(SELECT bool_or(auth_method = 'scram-sha-256') AND NOT bool_or(auth_method = 'md5') \
                             FROM pg_hba_file_rules)";
                Ok(server.value(rules)? != "t")
            }
            (Method::Default, _) => Ok(true),
            (wanted, found) => Ok(Some(wanted) == found),
        }
    }

    /// The statements that make or alter a role, and the record that it will then have.
    pub fn statements(
        &self,
        server: &Server<'_>,
        name: &str,
        is_user: bool,
        existing: Option<Dict>,
        details: &Details,
    ) -> Result<(Vec<String>, Dict)> {
        let (quoted, is_new) = (identifier(name)?, existing.is_none());
        let role =
            existing.unwrap_or_else(|| FLAGS.into_iter().map(|flag| (flag, flag == "inherits privileges")).collect());
        let mut options = String::new();
        // Only what differs is named, as it takes a superuser to name some flags at all.
        for (argument, field, keyword, wanted) in self.flags() {
            let wanted = wanted.or((is_new && argument == "login").then_some(is_user));
            if let Some(wanted) = wanted.filter(|wanted| *wanted != role.flag(field)) {
                options += &format!(" {}{keyword}", if wanted { "" } else { "NO" });
                role.insert(field, wanted);
            }
        }
        options.extend(details.connlimit.map(|limit| format!(" CONNECTION LIMIT {limit}")));
        match details.password.as_deref() {
            Some("") => {
                options += " PASSWORD NULL";
                role.insert("password", "");
            }
            Some(password) => {
                let hash = password::hash(name, password, self.method(server)?)?;
                options += &clause("PASSWORD", Some(&hash), literal)?;
                role.insert("password", hash);
            }
            None => {}
        }
        options += &clause("VALID UNTIL", given(&details.valid_until), literal)?;
        let verb = if is_new { "CREATE" } else { "ALTER" };
        let mut statements = vec!["BEGIN".to_owned(), format!("{verb} ROLE {quoted}{options}")];
        let mut groups = role.get("groups").and_then(|groups| groups.to_vec()).unwrap_or_default();
        for group in self.missing_groups(&role) {
            statements.push(format!("GRANT {} TO {quoted}", identifier(&group)?));
            groups.push(group.into());
        }
        role.insert("groups", groups);
        statements.push("COMMIT".into());
        Ok((statements, role))
    }
}

pub fn drop_role(name: &str) -> Result<Vec<String>> {
    Ok(vec![format!("DROP ROLE {}", identifier(name)?)])
}

#[derive(Params)]
struct Role {
    /// The role.
    name: String,
    attributes: Attributes,
    /// Its password, or a hash of it. `False` removes it.
    #[secret]
    #[verbatim]
    password: Option<Value>,
    /// Set the password on every run without reading the stored one, which takes a superuser.
    #[default(false)]
    refresh_password: bool,
    login: StateLogin,
}

impl Role {
    /// `noun` is `User` or `Group`.
    fn present<'a>(
        self,
        ctx: &'a Ctx,
        noun: &str,
        default_password: Option<String>,
        valid_until: Option<String>,
    ) -> Result<Inspection<'a>> {
        let (name, attributes, refresh_password) = (&self.name, &self.attributes, self.refresh_password);
        let mut details = Details { password: password_text(self.password)?, valid_until, connlimit: None };
        let server = self.login.server(ctx)?;
        let roles = roles(&server, details.password.is_some() && !refresh_password)?;
        let (existing, update) = (roles.get(name), Dict::new());
        let expiry = |time: &str| {
            server.value(&format!("to_char({}::timestamptz::timestamp(0), 'YYYY-MM-DD HH24:MI:SS')", literal(time)?))
        };
        if let Some(role) = &existing {
            for (argument, field, _, wanted) in attributes.flags() {
                if wanted.is_some_and(|wanted| wanted != role.flag(field)) {
                    update.insert(argument, wanted);
                }
            }
            match &details.password {
                Some(password)
                    if refresh_password
                        || !attributes.has_password(&server, name, password, &text(role, "password"))? =>
                {
                    update.insert("password", true);
                }
                _ => details.password = None,
            }
            if let Some(time) = given(&details.valid_until)
                && expiry(time)? != text(role, "expiry time")
            {
                update.insert("valid_until", time);
            }
            let groups = attributes.missing_groups(role);
            if !groups.is_empty() {
                update.insert("groups", groups);
            }
            if update.is_empty() {
                return settled(format!("{noun} {name} is already present"));
            }
        } else {
            details.password = details.password.or(default_password);
        }
        let (statements, role) = attributes.statements(&server, name, noun == "User", existing, &details)?;
        let verb = if update.is_empty() { "created" } else { "updated" };
        let would = format!("{noun} {name} is set to be {verb}");
        let comment = format!("The {} {name} has been {verb}", noun.to_lowercase());
        let foresee = roles.would_hold(name, Some(role));
        if update.is_empty() {
            return server.plan(would, became(comment, name, "Present"), statements, foresee);
        }
        let done = Outcome::changed(comment, dict! { name => update });
        detailed_plan(would, done, move || server.run(&statements).map(drop), foresee)
    }
}

fn absent<'a>(server: Server<'a>, noun: &str, name: &str) -> Result<Inspection<'a>> {
    let roles = roles(&server, false)?;
    if !roles.has(name) {
        return settled(format!("{noun} {name} is not present, so it cannot be removed"));
    }
    let done = became(format!("{noun} {name} has been removed"), name, "Absent");
    server.plan(format!("{noun} {name} is set to be removed"), done, drop_role(name)?, roles.would_hold(name, None))
}

/// Makes sure that a role exists, with the attributes that are given.
#[derive(Params)]
pub struct UserPresent {
    role: Role,
    /// A password that is set only when the role is made.
    #[secret]
    default_password: Option<String>,
    /// When the password expires, or `infinity`.
    valid_until: Option<String>,
}

impl State<Ctx> for UserPresent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.role.present(ctx, "User", self.default_password, self.valid_until)
    }
}

/// Makes sure that a role exists, with the attributes that are given.
#[derive(Params)]
pub struct GroupPresent {
    role: Role,
}

impl State<Ctx> for GroupPresent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.role.present(ctx, "Group", None, None)
    }
}

/// Drops a role. The server refuses while it owns anything.
#[derive(Params)]
pub struct UserAbsent {
    /// The role.
    name: String,
    login: StateLogin,
}

impl State<Ctx> for UserAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        absent(self.login.server(ctx)?, "User", &self.name)
    }
}

/// Drops a role. The server refuses while it owns anything.
#[derive(Params)]
pub struct GroupAbsent {
    /// The role.
    name: String,
    login: StateLogin,
}

impl State<Ctx> for GroupAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        absent(self.login.server(ctx)?, "Group", &self.name)
    }
}
