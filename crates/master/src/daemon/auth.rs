//! Who is on a local connection, and what they may do. Root and the master's own user may do anything, until they sign
//! in as someone else, as `salt-api` does. Everyone else has only their grants.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use natron_config::MasterConfig;
use natron_data::{Diagnostic, Kind, Result, Value, error};
use natron_ipc::worker::{Outcome, Task};
use natron_ipc::{Account, JobSpec, Password};
use nix::unistd::{self, Uid, User};
use tokio::sync::Semaphore;

use super::workers::Workers;
use crate::access::{self, Attempts, Tokens, forbidden, unauthenticated};

/// How long a backend may take over a password.
const PASSWORD_TIMEOUT: Duration = Duration::from_secs(30);
/// How many passwords are checked at once.
const CHECKS_AT_ONCE: usize = 4;
const MAX_NAME: usize = 256;

pub(super) struct Auth {
    config: &'static MasterConfig,
    workers: &'static Workers,
    pub tokens: Tokens,
    attempts: RefCell<Attempts>,
    checks: Semaphore,
}

#[derive(Clone, Default)]
enum Identity {
    /// The user that the kernel names.
    #[default]
    Local,
    SignedIn(Account),
    /// A sign-in failed, so a careless program does not go on as root.
    Nobody,
}

#[derive(Clone)]
pub(super) struct Caller {
    uid: Uid,
    identity: Identity,
}

/// Someone who has only these grants.
pub(super) struct Grantee {
    pub name: String,
    pub grants: Vec<Value>,
}

impl Grantee {
    pub fn refusal(&self, what: impl std::fmt::Display) -> Diagnostic {
        tracing::warn!("{} may not {what}", self.name.escape_debug());
        forbidden(&format!("{} may not {what}", self.name))
    }
}

impl Caller {
    pub fn new(uid: Uid) -> Self {
        Self { uid, identity: Identity::Local }
    }

    pub fn is_trusted(&self) -> bool {
        self.uid.is_root() || self.uid == unistd::geteuid()
    }

    pub fn user(&self) -> String {
        let user = || User::from_uid(self.uid).ok().flatten().map_or_else(|| self.uid.to_string(), |user| user.name);
        if self.uid.is_root() { "root".to_owned() } else { user() }
    }
}

impl Auth {
    pub fn new(config: &'static MasterConfig, workers: &'static Workers) -> Self {
        Self {
            config,
            workers,
            tokens: Tokens::new(&config.cachedir),
            attempts: RefCell::default(),
            checks: Semaphore::new(CHECKS_AT_ONCE),
        }
    }

    /// Whether anyone but root has a use for the master's socket.
    pub fn admits_other_users(&self) -> bool {
        self.config.opts.flag("publisher_acl") || self.config.opts.flag("external_auth")
    }

    /// The caller's grants as of now, or `None` for one who needs none. `claimed` is the user that a request names.
    pub fn grantee(&self, caller: &Caller, claimed: Option<&str>) -> Result<Option<Grantee>> {
        let local = |name: String| Grantee { grants: access::local_grants(self.config, &name), name };
        let has_sudo_acl = self.config.opts.flag("sudo_acl") && self.config.opts.flag("publisher_acl");
        let grantee = match (&caller.identity, claimed.and_then(|user| user.strip_prefix("sudo_"))) {
            (Identity::Nobody, _) => return Err(unauthenticated("sign in first")),
            (Identity::SignedIn(Account { token: Some(token), .. }), _) if self.tokens.find(token).is_none() => {
                return Err(unauthenticated("the token has expired"));
            }
            (Identity::SignedIn(account), _) => {
                Grantee { name: account.name.clone(), grants: access::account_grants(self.config, account) }
            }
            (Identity::Local, _) if !caller.is_trusted() => local(caller.user()),
            (Identity::Local, Some(sudoer)) if has_sudo_acl => local(sudoer.to_owned()),
            (Identity::Local, _) => return Ok(None),
        };
        match grantee.grants.is_empty() || access::is_blacklisted(self.config, "users", &grantee.name) {
            true => Err(grantee.refusal("give the master commands")),
            false => Ok(Some(grantee)),
        }
    }

    /// What `external_auth` grants a caller who has signed in, even if that is nothing.
    pub fn account_grants(&self, caller: &Caller) -> Result<Vec<Value>> {
        match &caller.identity {
            Identity::SignedIn(account) => Ok(access::account_grants(self.config, account)),
            _ => Err(unauthenticated("sign in first")),
        }
    }

    pub fn present_token(&self, caller: &mut Caller, token: &str) -> Result<Account> {
        caller.identity = Identity::Nobody;
        let account = self.tokens.find(token).ok_or_else(|| unauthenticated("the token is not valid"))?;
        caller.identity = Identity::SignedIn(account.clone());
        Ok(account)
    }

    pub async fn sign_in(&self, caller: &mut Caller, password: Password) -> Result<Account> {
        caller.identity = Identity::Nobody;
        let account = self.check_password(caller, password).await?;
        caller.identity = Identity::SignedIn(account.clone());
        Ok(account)
    }

    pub fn sign_out(&self, caller: &mut Caller) -> Result<()> {
        match std::mem::replace(&mut caller.identity, Identity::Nobody) {
            Identity::SignedIn(Account { token: Some(token), .. }) => self.tokens.revoke(&token),
            _ => Ok(()),
        }
    }

    async fn check_password(&self, caller: &Caller, given: Password) -> Result<Account> {
        let Password { eauth, username, password, source, make_token, token_expire } = given;
        let wrong = || unauthenticated("the name, the password or the backend is wrong");
        let is_offered = self.config.opts.get_dict("external_auth").is_some_and(|backends| backends.contains(&*eauth));
        if !is_offered || !(1..=MAX_NAME).contains(&username.len()) {
            return Err(wrong());
        }
        let source = source.filter(|_| caller.is_trusted()).unwrap_or_else(|| caller.user());
        let _permit = self.checks.acquire().await;
        let began = Instant::now();
        if !self.attempts.borrow_mut().begin(&source, &username, began) {
            return Err(error!("Too many attempts to sign in: wait for a minute").with_kind(Kind::TooManyAttempts));
        }
        let task = Task::CheckPassword { eauth: eauth.clone(), username: username.clone(), password };
        let checked = self.workers.run(&task, Some(PASSWORD_TIMEOUT)).await;
        if let Err(problem) = &checked {
            tracing::error!("cannot check a password: {problem}");
        }
        let Ok(Outcome::Authenticated { groups }) = checked else {
            // The name is not logged, as it may be a password that was typed in the wrong place.
            tracing::warn!("a sign-in through `{eauth}` from {source} failed");
            return Err(wrong());
        };
        self.attempts.borrow_mut().succeeded(&source, began);
        let account = Account::new(&username, &eauth, groups, self.token_life(&eauth, &username, token_expire));
        if make_token { self.tokens.issue(account) } else { Ok(account) }
    }

    fn token_life(&self, eauth: &str, name: &str, wished: Option<f64>) -> f64 {
        let may_choose = match self.config.opts.get("token_expire_user_override").unwrap_or_default() {
            Value::Dict(by_backend) => {
                by_backend.get(eauth).and_then(|names| names.to_vec()).is_some_and(|names| names.contains(&name.into()))
            }
            anyone => anyone.as_bool() == Some(true),
        };
        wished.filter(|_| may_choose).or_else(|| self.config.opts.get("token_expire")?.as_float()).unwrap_or(43200.0)
    }

    /// `publisher_acl_blacklist` binds everyone, root included.
    pub fn check_blacklist(&self, job_spec: &JobSpec) -> Result<()> {
        let user = job_spec.user.as_deref().unwrap_or_default();
        let mut functions = job_spec.fun.view().as_str().into_iter().chain(job_spec.fun.view().texts());
        let is_listed = |kind, name| access::is_blacklisted(self.config, kind, name);
        match is_listed("users", user) || functions.any(|function| is_listed("modules", function)) {
            true => Err(forbidden("`publisher_acl_blacklist` forbids it")),
            false => Ok(()),
        }
    }
}
