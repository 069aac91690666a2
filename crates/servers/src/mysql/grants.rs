//! Granting and revoking privileges.

use natron_api::{FromValue, Inspection, Params, State, function};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_modules::Ctx;

use super::Consent;
use super::client::Server;
use super::grant::{ALL, GRANT_OPTION, Grant, Privilege, Target, listed};
use super::login::Login;
use super::sql::literal;
use super::user::{Account, accounts};
use crate::catalog::{became, settled, text};

/// What `SHOW GRANTS` says of an account. All accounts are asked about at once.
fn shown(server: &Server<'_>, account: &str) -> Result<Vec<String>> {
    let ask = |accounts: Vec<String>| {
        let statements: Vec<_> = accounts.iter().map(|account| format!("SHOW GRANTS FOR {account}")).collect();
        Ok(accounts.into_iter().zip(server.look_at_each(&statements)?.iter().map(|set| set.first_column())).collect())
    };
    let all = server.remembered("grants", || {
        let accounts = accounts(server)?;
        let is_account = |key: &String| accounts.get(key).is_some_and(|row| text(&row, "is_role") != "Y");
        // One account can spoil it, such as a host name on a server that resolves none.
        Ok(ask(accounts.names().into_iter().filter(is_account).collect()).unwrap_or_default())
    })?;
    let known =
        if all.contains(account) { all } else { server.remembered(account, || ask(vec![account.to_owned()]))? };
    Vec::from_value(&known.get(account).into())
}

/// What an account must show to connect, as the columns of `mysql.user` have it.
pub struct Tls(Dict);

const SPECIFICS: [(&str, &str); 3] = [("CIPHER", "ssl_cipher"), ("ISSUER", "x509_issuer"), ("SUBJECT", "x509_subject")];

impl FromValue for Tls {
    const KIND: &'static str = "list";

    fn from_value(value: &Value) -> Result<Self> {
        let (columns, mut kinds) = (Dict::new(), Vec::new());
        let options = if value.is_truthy() { Vec::<Dict>::from_value(value)? } else { Vec::new() };
        for (name, value) in options.iter().flat_map(Dict::items).filter(|(_, value)| value.is_truthy()) {
            let name = name.to_str().trim().to_uppercase();
            kinds.push(match (&*name, SPECIFICS.iter().find(|(word, _)| *word == name)) {
                ("SSL", _) => "ANY",
                ("X509", _) => "X509",
                (_, Some((_, column))) => {
                    columns.insert(*column, value.to_string());
                    "SPECIFIED"
                }
                _ => bail!("Invalid SSL option: '{name}'"),
            });
        }
        // Each implies those after it.
        if let Some(kind) = ["SPECIFIED", "X509", "ANY"].into_iter().find(|kind| kinds.contains(kind)) {
            columns.insert("ssl_type", kind);
        }
        Ok(Self(columns))
    }

    fn absent() -> Option<Self> {
        Some(Self(Dict::new()))
    }
}

impl Tls {
    /// The statement that an account needs, if it needs one.
    fn statement(&self, account: &str, row: &Dict) -> Option<String> {
        self.0.items().iter().find(|(column, wanted)| row.get(column).as_ref() != Some(wanted))?;
        let specific = |(word, column): &(&str, &str)| Some(format!("{word} {}", literal(&self.0.get_str(column)?)));
        let demand = match &*text(&self.0, "ssl_type") {
            "ANY" => "SSL".to_owned(),
            "X509" => "X509".to_owned(),
            _ => SPECIFICS.iter().filter_map(specific).collect::<Vec<_>>().join(" AND "),
        };
        Some(format!("ALTER USER {account} REQUIRE {demand}"))
    }
}

#[derive(Params)]
pub struct Request {
    /// Privileges with commas between them, such as `select, update (title)`, or `all privileges`.
    grant: String,
    /// What they are on, as `DATABASE.TABLE`. Either part may be `*`.
    database: String,
    account: Account,
    /// Include the right to pass them on.
    #[default(false)]
    grant_option: Consent,
    /// Take `database` as two plain names. Otherwise it is SQL, as in `` `app\_%`.* `` or `PROCEDURE shop.restock`.
    #[default(true)]
    escape: bool,
}

/// A request, beside what its account has.
struct Standing<'a> {
    server: Server<'a>,
    account: String,
    /// Its row of `mysql.user`.
    row: Dict,
    wanted: Grant,
    /// Its grants on the same target.
    held: Vec<Grant>,
    /// What `ALL PRIVILEGES` stands for, where the server does not show it by that name.
    everything: Vec<Privilege>,
}

impl Request {
    fn wanted(&self) -> Result<Grant> {
        let mut privileges = Privilege::list(&self.grant)?;
        privileges.extend(self.grant_option.0.then(|| Privilege::named(GRANT_OPTION)));
        Ok(Grant { privileges, target: Target::given(&self.database, self.escape)? })
    }

    /// It gives nothing if there is no such account.
    fn look<'a>(&self, server: Server<'a>) -> Result<Option<Standing<'a>>> {
        let (account, wanted) = (self.account.key(), self.wanted()?);
        let Some(row) = accounts(&server)?.get(&account) else { return Ok(None) };
        let lines = match server.catalog("grants", Dict::new()).get(&scope(&account, &wanted.target)) {
            Some(foreseen) => vec![text(&foreseen, "line")],
            None if row.flag("is new") => Vec::new(),
            None => shown(&server, &account)?,
        };
        let held =
            lines.iter().filter_map(|line| Grant::read(line)).filter(|grant| grant.target.is(&wanted.target)).collect();
        let mut everything = Vec::new();
        if wanted.target.0 == "*.*" && wanted.privileges.contains(&Privilege::named(ALL)) && !server.is_mariadb()? {
            let read = || {
                Ok(server
                    .look("SHOW PRIVILEGES")?
                    .first_column()
                    .iter()
                    .map(|name| (name.to_uppercase(), true))
                    .collect())
            };
            let names = server.remembered("privileges", read)?.keys().into_iter().map(|name| name.to_string());
            everything.extend(
                names
                    .filter(|name| !["USAGE", "PROXY", GRANT_OPTION].contains(&name.as_str()))
                    .map(|name| Privilege::named(&name)),
            );
        }
        Ok(Some(Standing { server, account, row, wanted, held, everything }))
    }

    fn require<'a>(&self, server: Server<'a>) -> Result<Standing<'a>> {
        let Account { user, host } = &self.account;
        self.look(server)?
            .ok_or_else(|| error!("there is no account {user}@{host}").with_kind(Kind::Missing).blaming("user"))
    }

    fn described(&self, preposition: &str) -> String {
        format!("Grant {} on {} {preposition} {}@{}", self.grant, self.database, self.account.user, self.account.host)
    }
}

fn scope(account: &str, target: &Target) -> String {
    format!("{account} {}", target.0)
}

/// Whether having one privilege means having another.
fn covers(wide: &Privilege, narrow: &Privilege) -> bool {
    narrow.name == "USAGE"
        || wide.is(narrow)
        || wide.is(&Privilege::named(&narrow.name))
        || (wide.name == ALL && narrow.name != GRANT_OPTION)
}

impl<'a> Standing<'a> {
    fn privileges(&self) -> impl Iterator<Item = &Privilege> {
        self.held.iter().flat_map(|grant| &grant.privileges).filter(|held| held.name != "USAGE")
    }

    fn has_all(&self) -> bool {
        let has = |wanted: &Privilege| wanted.name == "USAGE" || self.privileges().any(|held| covers(held, wanted));
        let has_everything = || !self.everything.is_empty() && self.everything.iter().all(has);
        self.wanted.privileges.iter().all(|wanted| has(wanted) || (wanted.name == ALL && has_everything()))
    }

    /// `ALL PRIVILEGES` stands alone in a statement, so the grant option gets one of its own.
    fn revoking(&self, privileges: &[Privilege], target: &Target) -> Vec<String> {
        let (option, others): (Vec<_>, Vec<_>) = privileges.iter().cloned().partition(|one| one.name == GRANT_OPTION);
        let lists = [others, option].into_iter().filter(|list| !list.is_empty());
        lists.map(|list| format!("REVOKE {} ON {} FROM {}", listed(&list), target.0, self.account)).collect()
    }

    fn grant(&self, tls: &Tls, revoke_first: bool) -> Vec<String> {
        let is_extra = |held: &&Privilege| {
            held.name != "USAGE" && !self.wanted.privileges.iter().any(|wanted| covers(wanted, held))
        };
        let mut statements = Vec::new();
        for grant in self.held.iter().filter(|_| revoke_first) {
            statements.extend(
                self.revoking(&grant.privileges.iter().filter(is_extra).cloned().collect::<Vec<_>>(), &grant.target),
            );
        }
        if !statements.is_empty() || !self.has_all() {
            let (option, mut others): (Vec<_>, Vec<_>) =
                self.wanted.privileges.iter().cloned().partition(|one| one.name == GRANT_OPTION);
            if others.is_empty() {
                others.push(Privilege::named("USAGE"));
            }
            let option = if option.is_empty() { "" } else { " WITH GRANT OPTION" };
            statements.push(format!(
                "GRANT {} ON {} TO {}{option}",
                listed(&others),
                self.wanted.target.0,
                self.account
            ));
        }
        // It goes first, so that the account never has the privileges without it.
        tls.statement(&self.account, &self.row).into_iter().chain(statements).collect()
    }

    fn revoke(&self) -> Vec<String> {
        let revoke = |grant: &Grant| {
            let has_all = grant.privileges.iter().any(|held| held.name == ALL);
            let is_unwanted = |held: &&Privilege| self.wanted.privileges.iter().any(|unwanted| covers(unwanted, held));
            let mut due: Vec<_> = grant.privileges.iter().filter(is_unwanted).cloned().collect();
            if has_all && !due.iter().any(|one| one.name == ALL) {
                due.extend(self.wanted.privileges.iter().filter(|one| one.name != GRANT_OPTION).cloned());
            }
            due.retain(|one| one.name != "USAGE");
            self.revoking(&due, &grant.target)
        };
        self.held.iter().flat_map(revoke).collect()
    }

    fn would_hold(&self, mut privileges: Vec<Privilege>) -> impl FnOnce() -> Result<()> + use<'a> {
        privileges.push(Privilege::named("USAGE"));
        let line = Grant { privileges, target: self.wanted.target.clone() }.line();
        self.server
            .catalog("grants", Dict::new())
            .would_hold(&scope(&self.account, &self.wanted.target), Some(dict! { "line" => line }))
    }
}

/// Lists an account's grants as statements, without its password's hash. It returns false if there is no such account.
#[function]
#[returns(List)]
pub fn user_grants(ctx: &Ctx, account: Account, login: Login) -> Result<Value> {
    let server = login.server(ctx)?;
    if !accounts(&server)?.has(&account.key()) {
        return Ok(false.into());
    }
    let without_hash = |line: &String| match line.split_once(" IDENTIFIED BY ").or_else(|| line.split_once(" USING '"))
    {
        Some((head, tail)) if tail.contains("GRANT OPTION") => format!("{head} WITH GRANT OPTION"),
        Some((head, _)) => head.to_owned(),
        None => line.clone(),
    };
    Ok(shown(&server, &account.key())?.iter().map(without_hash).collect::<Vec<_>>().into())
}

/// Whether an account has been granted all of some privileges.
#[function]
pub fn grant_exists(ctx: &Ctx, request: Request, login: Login) -> Result<bool> {
    Ok(request.look(login.server(ctx)?)?.is_some_and(|standing| standing.has_all()))
}

/// Grants privileges.
#[function]
pub fn grant_add(
    ctx: &Ctx,
    request: Request,
    /// What the account must show to connect: a list of `SSL: True`, `X509: True`, `SUBJECT`, `ISSUER` or `CIPHER`.
    ssl_option: Tls,
    login: Login,
) -> Result<bool> {
    let standing = request.require(login.server(ctx)?)?;
    standing.server.execute(&standing.grant(&ssl_option, false))
}

/// Revokes privileges.
#[function]
pub fn grant_revoke(ctx: &Ctx, request: Request, login: Login) -> Result<bool> {
    let standing = request.require(login.server(ctx)?)?;
    standing.server.execute(&standing.revoke())
}

/// Makes sure that an account has some privileges.
#[derive(Params)]
pub struct Present {
    /// It is only a label.
    name: String,
    request: Request,
    /// Revoke the account's other privileges on `database`.
    #[default(false)]
    revoke_first: bool,
    /// What the account must show to connect: a list of `SSL: True`, `X509: True`, `SUBJECT`, `ISSUER` or `CIPHER`.
    ssl_option: Tls,
    login: Login,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, grant) = (&self.name, self.request.described("to"));
        let standing = self.request.require(self.login.server(ctx)?)?;
        let statements = standing.grant(&self.ssl_option, self.revoke_first);
        if statements.is_empty() {
            return settled(format!("{grant} is already present"));
        }
        let kept = standing.privileges().filter(|_| !self.revoke_first);
        let foresee = standing.would_hold(kept.chain(&standing.wanted.privileges).cloned().collect());
        let done = became(format!("{grant} has been added"), name, "Present");
        standing.server.plan(format!("MySQL grant {name} is set to be created"), done, statements, foresee)
    }

    fn vet(&self) -> Result<()> {
        self.request.wanted().map(drop)
    }
}

/// Makes sure that an account has been granted none of some privileges on `database`.
#[derive(Params)]
pub struct Absent {
    /// It is only a label.
    name: String,
    request: Request,
    login: Login,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, request) = (&self.name, &self.request);
        let Some(standing) = request.look(self.login.server(ctx)?)?.filter(|standing| !standing.revoke().is_empty())
        else {
            return settled(format!("{} is not present, so it cannot be revoked", request.described("to")));
        };
        let stays = |held: &&Privilege| !standing.wanted.privileges.iter().any(|unwanted| covers(unwanted, held));
        let foresee = standing.would_hold(standing.privileges().filter(stays).cloned().collect());
        let (statements, done) =
            (standing.revoke(), became(format!("{} has been revoked", request.described("for")), name, "Absent"));
        standing.server.plan(format!("MySQL grant {name} is set to be revoked"), done, statements, foresee)
    }

    fn vet(&self) -> Result<()> {
        self.request.wanted().map(drop)
    }
}
