//! A plan: what each group of machines would do, as their own previews say. Each keeps what it was served for it.

use std::collections::BTreeMap;
use std::path::Path;

use natron_api::Args;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_git::{Revision, roots_option};
use natron_ipc::{TargetSpec, clock};
use natron_master::revision;
use natron_master::store::Fact;
use natron_session::rollout::Preview;
use natron_session::{FindingKind, disk};
use serde::{Deserialize, Serialize};

use super::archive::Rollouts;
use super::fleet::{Fleet, Hosts, Minions};
use super::survey::{Group, Groupable, Progress, add_likeness, survey};
use crate::Family;

/// How many plans are kept, and how many rollouts that are over.
pub(super) const KEPT: usize = 100;

/// What to apply.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Proposal {
    /// With none, it is a highstate.
    pub sls: Vec<String>,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    /// A git revision of the trees, to use in place of the files as they are.
    pub revision: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub user: String,
    /// In UTC.
    pub made: String,
    pub target: String,
    #[serde(flatten)]
    pub proposal: Proposal,
    /// Over SSH, the options that name the roster.
    pub roster: BTreeMap<String, String>,
    pub groups: Vec<Group<Preview>>,
    /// Those that gave no preview, each with the reason. A rollout does not reach them.
    pub left_out: BTreeMap<String, String>,
}

impl Groupable for Preview {
    fn likeness(&self, text: &mut String) {
        self.findings.iter().for_each(|finding| add_likeness(finding, text));
        text.push(if self.is_held && self.findings.iter().all(|own| own.kind == FindingKind::Uncertain) {
            '1'
        } else {
            '0'
        });
    }
}

impl Group<Preview> {
    pub fn fails(&self) -> bool {
        self.error.is_some() || self.answer.findings.iter().any(|own| own.kind == FindingKind::Failure)
    }

    pub fn changes(&self) -> bool {
        !self.fails() && self.answer.findings.iter().any(|own| own.kind != FindingKind::Uncertain)
    }
}

impl Plan {
    pub fn has_failed(&self) -> bool {
        self.groups.is_empty() || self.groups.iter().any(Group::fails)
    }

    pub(super) fn minions(&self) -> TargetSpec {
        TargetSpec::new(Packed::of(Vec::from_iter(self.groups.iter().flat_map(|group| &group.minions))), "list")
    }
}

impl Rollouts<'_> {
    pub(super) fn fleet(&self, user: &str, options: &Dict) -> Result<Box<dyn Fleet>> {
        Ok(match self.is_over_ssh() {
            true => Box::new(Hosts::new(self.runner, user, options)?),
            false => Box::new(Minions::new(self.runner, user)?),
        })
    }

    /// A caller who has only grants needs the one for `state.apply` on those machines, beside the one for the runner.
    pub(super) fn permit(&self, target_spec: &TargetSpec, sls: &[String], test: bool) -> Result<()> {
        let Some(grants) = &self.runner.grants else { return Ok(()) };
        let args = Args::of((!sls.is_empty()).then(|| sls.join(",")));
        let args = if test { args.with("test", true) } else { args };
        self.runner.master()?.permit(&self.runner.job_spec(target_spec.clone(), "state.apply", &args)?, grants)
    }

    pub fn make_plan(&self, target_spec: &TargetSpec, proposal: Proposal, progress: Progress<'_>) -> Result<Plan> {
        self.permit(target_spec, &proposal.sls, true)?;
        let (runner, id) = (self.runner, clock::jid_at(clock::now()));
        let arguments = dict! { "mods" => proposal.sls.clone(), "saltenv" => proposal.saltenv.clone(), "pillarenv" => proposal.pillarenv.clone() };
        arguments.map_mut().retain(|_, entry| entry.value.is_truthy());
        let args = Args::default().with("plan", &id).with("arguments", arguments);
        let mut preview = |options: &Dict, args: &Args| {
            survey(&mut *self.fleet(&runner.user, options)?, target_spec, "rollout.preview", args, progress)
        };
        let found = match &proposal.revision {
            None => preview(&Dict::new(), &args)?,
            Some(name) if self.is_over_ssh() => {
                let (_files, options) = self.export(name, &std::env::temp_dir())?;
                preview(&options, &args)?
            }
            Some(name) => {
                let directory = revision::directory(&runner.config, &id);
                disk::private_directory(&directory)?;
                let found = self.export(name, &directory).and_then(|(_files, options)| {
                    disk::replace(
                        &directory.join(revision::OPTIONS),
                        Packed::from_value(&options.into())?.bytes(),
                        0o600,
                    )?;
                    preview(&Dict::new(), &args.with("is_at_revision", true))
                });
                disk::discard(&directory);
                found?
            }
        };
        let option =
            |name: &str| Some((name.to_owned(), runner.config.opts.get(name).filter(Value::is_truthy)?.to_string()));
        let plan = Plan {
            user: runner.user.clone(),
            made: clock::stamp(),
            target: target_spec.tgt.view().value()?.to_string(),
            proposal,
            roster: ["roster", "roster_file"].into_iter().filter(|_| self.is_over_ssh()).filter_map(option).collect(),
            groups: found.groups,
            left_out: found.left_out,
            id,
        };
        self.put(Fact::Plan, &plan.id, &plan)?;
        self.ids(Fact::Plan)?.iter().rev().skip(KEPT).try_for_each(|old| self.remove(Fact::Plan, old))?;
        Ok(plan)
    }

    /// The options that lead to a revision, and its files if they had to be written out. It is of the first source of
    /// the state tree: a gitfs remote, or the repository that holds the first root.
    fn export(&self, name: &str, parent: &Path) -> Result<(Option<Revision>, Dict)> {
        let config = &self.runner.config;
        let list = |option| config.opts.get(option).and_then(|own| own.to_vec()).unwrap_or_default();
        let mut own = config.for_minion(&config.id)?;
        let root = own.file_roots.iter().flat_map(|(_, directories)| directories).find(|own| own.is_dir()).cloned();
        let has_roots = |backend: &Value| *backend == "roots" && root.is_some();
        let first =
            list("fileserver_backend").into_iter().find(|own| has_roots(own) || own.to_str().starts_with("git"));
        let mut remotes = list("gitfs_remotes");
        match (root, remotes.first_mut()) {
            (_, Some(remote)) if first.is_some_and(|backend| backend != "roots") => {
                self.runner.find(Family::Runner, "fileserver.update")?.call(
                    self.runner,
                    "fileserver.update",
                    Args::default(),
                )?;
                let (url, options) =
                    remote.as_dict().and_then(|own| own.items().pop()).unwrap_or((remote.clone(), Value::None));
                let mut options = options.to_vec().unwrap_or_default();
                options.retain(|option| option.as_dict().is_none_or(|own| !own.contains("base")));
                options.push(dict! { "base" => name }.into());
                *remote = dict! { url => options }.into();
                Ok((None, dict! { "gitfs_remotes" => remotes }))
            }
            (Some(root), _) => {
                let revision = Revision::export(&root, name, parent)?;
                revision.relocate(&mut own.file_roots);
                revision.relocate(&mut own.pillar_roots);
                let options = dict! { "file_roots" => roots_option(&own.file_roots), "pillar_roots" => roots_option(&own.pillar_roots) };
                Ok((Some(revision), options))
            }
            _ => bail!("there is no state tree to take a revision of"),
        }
    }

    pub fn plan(&self, id: &str) -> Result<Plan> {
        let missing = || error!("there is no plan `{}`", id.escape_debug()).hint("`natron plan TARGET` makes one");
        let plan: Plan = self.get(Fact::Plan, id)?.ok_or_else(missing)?;
        self.permit(&plan.minions(), &plan.proposal.sls, true).map(|()| plan)
    }

    /// The ids of those that are kept, from the oldest.
    pub fn plans(&self) -> Result<Vec<String>> {
        self.ids(Fact::Plan)
    }
}
