//! What a user may see. Each thing takes the grant that the command which shows it would.

use std::slice;
use std::sync::Arc;

use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Kind, Result, Value, error};
use natron_ipc::{Family, JobSpec, TargetSpec};
use natron_master::select::Asker;
use natron_master::store::StoredJob;
use natron_master::{acl, allows_on_master, granted_targets, is_blacklisted};

use crate::memory::Matched;
use crate::visit::{Visit, not_found};

/// Some of the minions.
pub(crate) enum Scope {
    All,
    Some(Vec<Arc<Matched>>),
}

impl Scope {
    pub fn has(&self, id: &str) -> bool {
        let has = |matched: &Arc<Matched>| matched.minions.binary_search_by(|own| own.as_str().cmp(id)).is_ok();
        match self {
            Self::All => true,
            Self::Some(targets) => targets.iter().any(has),
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Some(targets) if targets.iter().all(|own| own.minions.is_empty()))
    }
}

pub(crate) fn forbidden(needed: &str) -> Diagnostic {
    error!("This takes a grant for {needed}.").with_kind(Kind::Forbidden)
}

impl Visit<'_> {
    /// A site that keeps a client from the API's users keeps it from them here too.
    pub fn has_client(&self, client: &str) -> bool {
        let enabled = self.config.opts.get("netapi_enable_clients").and_then(|names| names.to_vec());
        let is_it = |name: &Value| name.to_str().trim_end_matches("_async") == client;
        self.user.grants.is_none() || enabled.unwrap_or_default().iter().any(is_it)
    }

    pub fn require_client(&self, client: &str) -> Result<()> {
        let lack =
            || error!("This takes `{client}` in the master's `netapi_enable_clients`.").with_kind(Kind::Forbidden);
        self.has_client(client).then_some(()).ok_or_else(lack)
    }

    pub fn may_call(&self, family: Family, function: &str, arguments: &[Value]) -> bool {
        let allows = |grants: &Vec<Value>| allows_on_master(grants, family.name(), function, arguments);
        self.has_client(family.name()) && self.user.grants.as_ref().is_none_or(allows)
    }

    pub fn may(&self, runner: &str) -> bool {
        self.may_call(Family::Runner, runner, &[])
    }

    pub fn require(&self, family: Family, function: &str, arguments: &[Value]) -> Result<()> {
        self.require_client(family.name())?;
        let needed = || forbidden(&format!("the {} function `{function}`", family.name()));
        self.may_call(family, function, arguments).then_some(()).ok_or_else(needed)
    }

    pub fn may_reveal(&self) -> bool {
        self.may("pillar.show_pillar")
    }

    fn scope_of(&self, allows: impl Fn(&[Value], Option<&str>) -> bool) -> Scope {
        match &self.user.grants {
            None => Scope::All,
            Some(_) if !self.has_client("local") => Scope::Some(Vec::new()),
            Some(grants) if allows(grants, None) => Scope::All,
            Some(grants) => {
                let targets = granted_targets(grants).into_iter().filter(|target| allows(grants, Some(target)));
                // As on the master, a target that cannot be read covers no minion.
                let matched = |target| self.matched(&TargetSpec::new(Packed::of(target), "compound"), Asker::Rule).ok();
                Scope::Some(targets.filter_map(matched).collect())
            }
        }
    }

    /// The minions on which the user may run anything at all.
    pub fn visible(&self) -> Scope {
        let is_function = |grant: &Value| grant.as_str().is_some_and(|pattern| !pattern.starts_with('@'));
        self.scope_of(|grants, target| target.is_some() || grants.iter().any(is_function))
    }

    /// Those on which they may make a call.
    pub fn scope(&self, function: &str, args: &Args) -> Scope {
        if is_blacklisted(self.config, "modules", function) {
            return Scope::Some(Vec::new());
        }
        let arguments = JobSpec::arguments(args).to_vec().unwrap_or_default();
        self.scope_of(|grants, target| acl::allows(grants, function, &arguments, &|own| Some(own) == target))
    }

    pub fn may_run(&self, function: &str, id: &str) -> bool {
        self.scope(function, &Args::default()).has(id)
    }

    pub fn require_run(&self, function: &str, id: &str) -> Result<()> {
        self.may_run(function, id).then_some(()).ok_or_else(|| forbidden(&format!("`{function}` on this minion")))
    }

    /// Whether some grant names a function, on whatever minions and with whatever arguments.
    pub fn is_named(&self, function: &str) -> bool {
        fn names(grant: &Value, function: &str, is_top: bool) -> bool {
            let entry = |(key, inner): &(Value, Value)| match is_top {
                true => !key.to_str().starts_with('@') && names(inner, function, false),
                false => acl::names_function(slice::from_ref(key), function),
            };
            match (grant.as_dict(), grant.to_vec()) {
                (Some(entries), _) => entries.items().iter().any(entry),
                (_, Some(list)) => list.iter().any(|own| names(own, function, is_top)),
                _ => acl::names_function(slice::from_ref(grant), function),
            }
        }
        self.user.grants.as_ref().is_none_or(|grants| grants.iter().any(|grant| names(grant, function, true)))
    }

    /// The minions whose failing and drifted states they may know by name.
    pub fn troubles_scope(&self) -> Scope {
        if self.sees_all_jobs() {
            self.visible()
        } else {
            self.scope("state.apply", &Args::default().with("test", true))
        }
    }

    pub fn sees_all_jobs(&self) -> bool {
        self.may("jobs.list_job")
    }

    /// A job is for whoever started it, and for those who may look up any job.
    pub fn job(&self, jid: &str) -> Result<StoredJob> {
        let is_theirs = |job: &StoredJob| self.sees_all_jobs() || job.load.view().text("user") == Some(&self.user.name);
        let missing =
            || not_found("There is no such job.").hint("It may have expired, or be one that your grants do not cover.");
        self.store.job(jid)?.filter(is_theirs).ok_or_else(missing)
    }

    /// The user's minions that a target means, and what is doubtful about it.
    pub fn select(&self, spec: &TargetSpec) -> Result<Matched> {
        let (matched, visible) = (self.matched(spec, Asker::Operator)?, self.visible());
        let minions = matched.minions.iter().filter(|id| visible.has(id)).cloned().collect();
        // A warning could tell which ids are outside their grants.
        Ok(Matched {
            minions,
            warnings: if matches!(visible, Scope::All) { matched.warnings.clone() } else { Vec::new() },
        })
    }
}
