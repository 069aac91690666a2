//! Who is on a local connection, and what they may do. Root and the master's own user may do anything, until they sign
//! in as someone else, as `salt-api` does. Everyone else has only their grants.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::{Duration, Instant};

use natron_data::msgpack::{Packed, View};
use natron_data::{Result, Value, packed};
use nix::unistd::{self, Uid, User};
use tokio::sync::Semaphore;

use super::Master;
use super::pools::Lane;
use crate::access::{self, Account, Attempts, Refusal, Tokens};
use crate::acl;
use crate::local::{BATCH, Order};
use crate::select::{Aim, Asker};

/// How long a backend may take over a password.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_NAME: usize = 256;

/// What signing in needs.
pub(super) struct Gate {
    pub tokens: Tokens,
    attempts: RefCell<Attempts>,
    turns: Semaphore,
}

impl Gate {
    pub fn new(tokens: Tokens) -> Self {
        Self { tokens, attempts: RefCell::default(), turns: Semaphore::new(4) }
    }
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
    pub fn refusal(&self, what: impl std::fmt::Display) -> natron_data::Diagnostic {
        tracing::warn!("{} may not {what}", self.name.escape_debug());
        Refusal::NotGranted.because(format_args!("{} may not {what}", self.name))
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

impl Master {
    /// Whether anyone but root has a use for the master's socket.
    pub(super) fn admits_other_users(&self) -> bool {
        self.config.opts.flag("publisher_acl") || self.config.opts.flag("external_auth")
    }

    /// The caller's grants as of now, or `None` for one who needs none. `claimed` is the user that a request names.
    pub(super) fn grantee(&self, caller: &Caller, claimed: Option<&str>) -> Result<Option<Grantee>> {
        let local = |name: String| Grantee { grants: access::local_grants(&self.config, &name), name };
        let has_sudo_acl = self.config.opts.flag("sudo_acl") && self.config.opts.flag("publisher_acl");
        let grantee = match (&caller.identity, claimed.and_then(|user| user.strip_prefix("sudo_"))) {
            (Identity::Nobody, _) => return Err(Refusal::Unknown.because("sign in first")),
            (Identity::SignedIn(Account { token: Some(token), .. }), _) if self.gate.tokens.find(token).is_none() => {
                return Err(Refusal::Unknown.because("the token has expired"));
            }
            (Identity::SignedIn(account), _) => {
                Grantee { name: account.name.clone(), grants: access::account_grants(&self.config, account) }
            }
            (Identity::Local, _) if !caller.is_trusted() => local(caller.user()),
            (Identity::Local, Some(sudoer)) if has_sudo_acl => local(sudoer.to_owned()),
            (Identity::Local, _) => return Ok(None),
        };
        match grantee.grants.is_empty() || access::is_blacklisted(&self.config, "users", &grantee.name) {
            true => Err(grantee.refusal("give the master commands")),
            false => Ok(Some(grantee)),
        }
    }

    /// Makes the caller whoever has a token, or a name and a password.
    pub(super) async fn sign_in_caller(&self, caller: &mut Caller, request: View<'_>) -> Result<Packed> {
        caller.identity = Identity::Nobody;
        let account = match request.text("token") {
            Some(token) => {
                self.gate.tokens.find(token).ok_or_else(|| Refusal::Unknown.because("the token is not valid"))?
            }
            None => self.check_password(caller, request).await?,
        };
        let answer = account.pack();
        caller.identity = Identity::SignedIn(account);
        Ok(answer)
    }

    pub(super) fn sign_out_caller(&self, caller: &mut Caller) -> Result<Packed> {
        if let Identity::SignedIn(Account { token: Some(token), .. }) =
            std::mem::replace(&mut caller.identity, Identity::Nobody)
        {
            self.gate.tokens.revoke(&token)?;
        }
        Ok(Packed::default())
    }

    async fn check_password(&self, caller: &Caller, request: View<'_>) -> Result<Account> {
        let [eauth, name, password] =
            ["eauth", "username", "password"].map(|key| request.text(key).unwrap_or_default());
        let wrong = || Refusal::Unknown.because("the name, the password or the backend is wrong");
        let is_offered = self.config.opts.get_dict("external_auth").is_some_and(|backends| backends.contains(eauth));
        if !is_offered || !(1..=MAX_NAME).contains(&name.len()) {
            return Err(wrong());
        }
        let source =
            request.text("source").filter(|_| caller.is_trusted()).map_or_else(|| caller.user(), str::to_owned);
        let _turn = self.gate.turns.acquire().await;
        let began = Instant::now();
        if !self.gate.attempts.borrow_mut().begin(&source, name, began) {
            return Err(Refusal::TooManyAttempts.because("wait for a minute"));
        }
        let task = packed! { "do" => "password", "eauth" => eauth, "username" => name, "password" => password };
        let checked = self.workers.run(&task, Some(PATIENCE)).await;
        // The name is not logged, as it may be a password that was typed in the wrong place.
        let groups =
            checked.inspect_err(|problem| tracing::error!("cannot check a password: {problem}")).unwrap_or_default();
        if !groups.view().is_list() {
            tracing::warn!("a sign-in through `{eauth}` from {source} failed");
            return Err(wrong());
        }
        self.gate.attempts.borrow_mut().succeeded(&source, began);
        let groups = groups.view().texts().map(str::to_owned).collect();
        let account =
            Account::new(name, eauth, groups, self.token_life(eauth, name, request.field("token_expire").as_float()));
        if request.field("make_token").is_truthy() { self.gate.tokens.issue(account) } else { Ok(account) }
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
    pub(super) fn check_blacklist(&self, order: &Order) -> Result<()> {
        let user = order.user.as_deref().unwrap_or_default();
        let mut functions = order.fun.view().as_str().into_iter().chain(order.fun.view().texts());
        let is_listed = |kind, name| access::is_blacklisted(&self.config, kind, name);
        match is_listed("users", user) || functions.any(|function| is_listed("modules", function)) {
            true => Err(Refusal::NotGranted.because("`publisher_acl_blacklist` forbids it")),
            false => Ok(()),
        }
    }

    /// Of the fields that an order may add to a job, a grant covers only those that change nothing in how it runs.
    pub(super) async fn check_order(&self, grantee: &Grantee, order: &Order, minions: &[String]) -> Result<()> {
        if order.extra.view().entries().any(|(key, _)| !matches!(key.as_str(), Some("metadata" | BATCH))) {
            return Err(grantee.refusal("add fields to a job"));
        }
        self.check_calls(Lane::Local, grantee, order, minions).await
    }

    /// Every function must be granted, with its arguments, on every minion that would get it.
    pub(super) async fn check_calls(
        &self,
        lane: Lane,
        grantee: &Grantee,
        order: &Order,
        minions: &[String],
    ) -> Result<()> {
        let only = order.only.as_ref().map(HashSet::<&String>::from_iter);
        let reached = Vec::from_iter(minions.iter().filter(|id| only.as_ref().is_none_or(|only| only.contains(id))));
        let mut covering = Vec::new();
        for target in access::targets(&grantee.grants) {
            let granted = self.select(lane, Aim::new(Packed::of(&target), "compound"), Asker::Rule).await;
            let granted = HashSet::<String>::from_iter(granted.map(|found| found.minions).unwrap_or_default());
            covering.extend(reached.iter().all(|id| granted.contains(*id)).then_some(target));
        }
        let covers = |target: &str| covering.iter().any(|own| own == target);
        match order.calls()?.iter().find(|(function, arg)| !acl::allows(&grantee.grants, function, arg, &covers)) {
            Some((function, _)) => {
                Err(grantee.refusal(format_args!("run {:.100} there", function.escape_debug().to_string())))
            }
            None => Ok(()),
        }
    }

    /// A job's results are for whoever started it, and for those who may look up any job.
    pub(super) fn may_see_job(&self, grantee: &Grantee, jid: &str) -> bool {
        access::allows_on_master(&grantee.grants, "runner", "jobs.list_job", &[]) || self.is_own_job(grantee, jid)
    }

    pub(super) fn is_own_job(&self, grantee: &Grantee, jid: &str) -> bool {
        self.store.job(jid).ok().flatten().is_some_and(|job| job.load.view().text("user") == Some(&grantee.name))
    }
}
