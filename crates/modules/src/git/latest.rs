use std::collections::{BTreeMap, BTreeSet};

use natron_api::{Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, bail, dict, error};

use super::program::{Access, Git, Site, Word, is_commit_id};
use crate::file::paths::text;
use crate::source::without_password;
use crate::{Ctx, plan_with};

/// Clones a repository, and keeps it at a revision of the remote one.
#[derive(Params)]
pub(super) struct Latest {
    settings: Settings,
    access: Access,
}

#[derive(Params)]
struct Settings {
    /// The remote repository's address.
    name: Word,
    /// The directory's absolute path.
    target: String,
    /// The remote branch, tag or commit.
    #[default("HEAD")]
    rev: Word,
    /// The local branch to check out. By default the current one is moved.
    branch: Option<Word>,
    /// With false, fetch but leave the checkout where it is.
    #[default(true)]
    update_head: bool,
    /// Discard local changes to switch branch.
    #[default(false)]
    force_checkout: bool,
    /// Remove what the directory holds, if it is not a repository.
    #[default(false)]
    force_clone: bool,
    /// Fetch the branch `rev` although it was rewritten.
    #[default(false)]
    force_fetch: bool,
    /// Discard local changes and commits, and follow a tag that was moved. `remote-changes` does so only when the remote one has moved.
    #[default(false)]
    force_reset: Value,
    /// Update submodules too.
    #[default(false)]
    submodules: bool,
    /// Make a repository with no working tree.
    #[default(false)]
    bare: bool,
    /// Make a bare copy of all refs.
    #[default(false)]
    mirror: bool,
    /// The remote's name.
    #[default("origin")]
    remote: Word,
    /// Fetch all tags.
    #[default(true)]
    fetch_tags: bool,
    /// Remove tags that the remote one lacks.
    #[default(true)]
    sync_tags: bool,
    /// Clone only this many commits.
    depth: Option<u32>,
    /// A pattern for the branches to fetch.
    #[default("*")]
    refspec_branch: Word,
    /// A pattern for the tags to fetch.
    #[default("*")]
    refspec_tag: Word,
}

/// What `rev` is in the remote repository.
struct Goal {
    /// It may be abbreviated.
    commit: String,
    tracking: Tracking,
}

#[derive(PartialEq)]
enum Tracking {
    Branch(String),
    Tag,
    Commit,
    /// The remote HEAD.
    AsItIs,
}

struct Job<'a> {
    git: Git<'a>,
    settings: Settings,
    refs: BTreeMap<String, String>,
    /// `None` for a bare repository, or an empty remote one.
    goal: Option<Goal>,
}

/// The repository as it is.
struct Local {
    head: Option<String>,
    /// Where the branch to be moved is.
    base: Option<String>,
    switches_branch: bool,
    is_modified: bool,
    /// The goal has been fetched.
    has_goal: bool,
    new_tags: Vec<String>,
    stale_tags: Vec<String>,
}

impl State<Ctx> for Latest {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { mut settings, access } = self;
        settings.bare |= settings.mirror;
        if settings.bare && &*settings.rev != "HEAD" {
            bail!("'rev' is not compatible with the 'mirror' and 'bare' arguments");
        }
        if settings.force_reset.as_int().is_none() && settings.force_reset != "remote-changes" {
            bail!("'force_reset' must be one of True, False, or 'remote-changes'");
        }
        let git = Git::new(ctx, &settings.target, access)?;
        let refs = git.remote_refs(&settings.name)?;
        let job = Job { goal: settings.goal(&refs)?, git, settings, refs };
        match job.git.site(job.settings.bare, ("force_clone", job.settings.force_clone))? {
            Site::Repository => job.plan_update(),
            site => Ok(job.plan_clone(site)),
        }
    }

    refuses_extras!();
}

impl Settings {
    fn goal(&self, refs: &BTreeMap<String, String>) -> Result<Option<Goal>> {
        let rev = &*self.rev;
        let branch = refs.get(&format!("refs/heads/{rev}"));
        let tag = refs.get(&format!("refs/tags/{rev}^{{}}")).or(refs.get(&format!("refs/tags/{rev}")));
        if self.depth.is_some() && branch.or(tag).is_none() {
            bail!("When 'depth' is used, 'rev' must be set to the name of a branch or tag on the remote repository");
        }
        let (commit, tracking) = match (branch, tag) {
            _ if self.bare => return Ok(None),
            _ if rev == "HEAD" => (refs.get("HEAD").cloned(), Tracking::AsItIs),
            (Some(commit), _) => (Some(commit.clone()), Tracking::Branch(format!("{}/{rev}", &*self.remote))),
            (_, Some(commit)) => (Some(commit.clone()), Tracking::Tag),
            _ if is_commit_id(rev) => (Some(rev.to_lowercase()), Tracking::Commit),
            _ => bail!("No revision matching '{rev}' exists in the remote repository"),
        };
        Ok(commit.map(|commit| Goal { commit, tracking }))
    }
}

impl Goal {
    fn is(&self, commit: &Option<String>) -> bool {
        commit.as_ref().is_some_and(|commit| commit.starts_with(&self.commit))
    }
}

impl<'a> Job<'a> {
    fn plan_clone(self, site: Site) -> Inspection<'a> {
        let name = without_password(&self.settings.name);
        let target = text(&self.git.directory);
        let predicted = if site == Site::Doomed {
            dict! { "forced clone" => true }
        } else {
            Dict::new()
        };
        predicted.insert("new", format!("{name} => {}", self.settings.target));
        let changes = predicted.shallow_copy();
        let done = format!("{name} cloned to {target}");
        let comment = format!("Repository {name} would be cloned to {target}");
        let apply = move |job: &Self| {
            job.git.clear(site)?;
            job.clone_repository().map_err(|problem| problem.context("Clone failed"))?;
            if let Err(problem) = job.goal.as_ref().map_or(Ok(()), |goal| job.check_out_clone(goal)) {
                return Ok(Outcome::failed(problem.to_string(), changes));
            }
            if let Some(head) = job.git.commit("HEAD")? {
                changes.insert("revision", dict! { "old" => (), "new" => head });
            }
            Ok(Outcome::changed(done, changes))
        };
        plan_with(self, comment, predicted, apply, move |job| job.git.clear(site).and_then(|()| job.git.foresee()))
    }

    fn clone_repository(&self) -> Result<()> {
        let Settings { name, rev, bare, mirror, remote, depth, .. } = &self.settings;
        let mut args = vec!["clone"];
        let depth = depth.map(|depth| depth.to_string());
        args.extend(if *mirror { Some("--mirror") } else { bare.then_some("--bare") });
        if &**remote != "origin" {
            args.extend(["--origin", remote]);
        }
        if let Some(depth) = &depth {
            args.extend(["--depth", depth, "--branch", rev]);
        }
        self.git.create(&[&args[..], &["--", name]].concat()).map(drop)
    }

    fn check_out_clone(&self, goal: &Goal) -> Result<()> {
        self.switch_branch(goal)?;
        if !goal.is(&self.git.commit("HEAD")?) {
            self.git.run(&["reset", "--hard", &goal.commit, "--"])?;
        }
        self.finish(goal)
    }

    fn switch_branch(&self, goal: &Goal) -> Result<()> {
        let Some(branch) = self.settings.branch.as_deref() else { return Ok(()) };
        let mut args = vec!["checkout"];
        args.extend(self.settings.force_checkout.then_some("--force"));
        args.extend(if self.git.has_branch(branch)? {
            vec![branch, "--"]
        } else {
            vec!["-b", branch, &goal.commit, "--"]
        });
        self.git.run(&args)
    }

    /// The option for `git branch` that puts the tracking right, if it is wrong.
    fn tracking_change(&self, goal: &Goal) -> Result<Option<String>> {
        if goal.tracking == Tracking::AsItIs || self.git.branch()?.is_none() {
            return Ok(None);
        }
        Ok(match (&goal.tracking, self.git.try_ask(&["rev-parse", "--abbrev-ref", "@{upstream}"])?) {
            (Tracking::Branch(wanted), current) if current.as_ref() != Some(wanted) => {
                Some(format!("--set-upstream-to={wanted}"))
            }
            (Tracking::Tag | Tracking::Commit, Some(_)) => Some("--unset-upstream".into()),
            _ => None,
        })
    }

    fn finish(&self, goal: &Goal) -> Result<()> {
        self.tracking_change(goal)?.map_or(Ok(()), |option| self.git.run(&["branch", &option]))?;
        if self.settings.submodules { self.git.update_submodules() } else { Ok(()) }
    }

    fn look(&self, goal: &Goal) -> Result<Local> {
        let git = &self.git;
        let settings = &self.settings;
        let other_branch = if settings.branch.is_some() && settings.branch.as_deref() != git.branch()?.as_deref() {
            settings.branch.as_deref()
        } else {
            None
        };
        let head = git.commit("HEAD")?;
        let tags = git.ask(&["tag", "--list"])?;
        let ours: BTreeSet<&str> = tags.lines().collect();
        let theirs: BTreeSet<&str> = self
            .refs
            .keys()
            .filter_map(|name| name.strip_prefix("refs/tags/"))
            .filter(|it| !it.ends_with("^{}"))
            .collect();
        let is_fetched = |tag: &&&str| settings.fetch_tags && natron_data::glob::matches(&settings.refspec_tag, tag);
        let name = if let Tracking::Branch(upstream) = &goal.tracking { upstream } else { &goal.commit };
        let has_commit = goal.is(&git.commit(name)?);
        let has_moved_tag = goal.tracking == Tracking::Tag && {
            let tagged = git.commit(&format!("refs/tags/{}", &*settings.rev))?;
            tagged.is_some() && !goal.is(&tagged)
        };
        if has_moved_tag && has_commit && !goal.is(&head) && settings.update_head && !settings.force_reset.is_truthy() {
            let problem =
                error!("The tag '{}' was moved in the remote repository, to {:.7}", &*settings.rev, goal.commit);
            return Err(problem.hint("set `force_reset` to True to follow it"));
        }
        Ok(Local {
            base: other_branch.map_or(Ok(head.clone()), |branch| git.commit(&format!("refs/heads/{branch}")))?,
            switches_branch: other_branch.is_some(),
            is_modified: head.is_some() && git.is_modified()?,
            has_goal: has_commit && !has_moved_tag,
            new_tags: theirs.difference(&ours).filter(is_fetched).map(|tag| tag.to_string()).collect(),
            stale_tags: ours.difference(&theirs).filter(|_| settings.sync_tags).map(|tag| tag.to_string()).collect(),
            head,
        })
    }

    fn up_to_date(&self, remark: &str) -> Outcome {
        Outcome::unchanged(format!("Repository {} is up-to-date{remark}", self.git.directory.display()))
    }

    fn plan_update(self) -> Result<Inspection<'a>> {
        let Some(goal) = &self.goal else { return self.plan_fetch() };
        let settings = &self.settings;
        let local = self.look(goal)?;
        let is_current = goal.is(&local.head);
        let predicted = Dict::new();
        if is_current && local.is_modified {
            if settings.force_reset != Value::Bool(true) {
                return Ok(self
                    .up_to_date(", but with uncommitted changes. Set 'force_reset' to True to purge them.")
                    .into());
            }
            predicted.insert("forced update", true);
        }
        if !is_current && (settings.update_head || local.switches_branch) {
            self.needs_reset(goal, &local, local.has_goal)?;
            predicted.insert("revision", dict! { "old" => local.head.clone(), "new" => &goal.commit });
        }
        let is_quiet = predicted.is_empty() && local.new_tags.is_empty() && local.stale_tags.is_empty();
        let has_chores = !local.has_goal
            || local.switches_branch
            || (settings.submodules
                && self.git.ask(&["submodule", "status", "--recursive"])?.lines().any(|it| !it.starts_with(' ')))
            || !self.git.remote_url(&settings.remote, &settings.name)?.1
            || (is_current && self.tracking_change(goal)?.is_some());
        if is_quiet && !has_chores {
            return Ok(self.up_to_date(if is_current { "" } else { ", but update_head is False" }).into());
        }
        let comment = format!("Repository {} would be updated to {:.7}", self.git.directory.display(), goal.commit);
        Ok(self.plan(comment, predicted, is_quiet, move |job, changes| {
            job.goal.iter().try_for_each(|goal| job.update(goal, &local, changes))
        }))
    }

    fn plan_fetch(self) -> Result<Inspection<'a>> {
        let head = self.git.commit("HEAD")?;
        match (self.settings.bare, &head) {
            (false, Some(_)) => {
                bail!("Remote repository is empty, cannot update from a non-empty to an empty repository")
            }
            (false, None) => return Ok(self.up_to_date("").into()),
            (true, _) => {}
        }
        let is_quiet = !self.settings.mirror || head.as_ref() == self.refs.get("HEAD");
        let comment = format!("Bare repository at {} would be fetched", self.git.directory.display());
        Ok(self.plan(comment, Dict::new(), is_quiet, |job, _| {
            job.git.set_remote(&job.settings.remote, &job.settings.name).and_then(|()| job.fetch())
        }))
    }

    /// Work that `is_quiet` reports no change, so it is predicted as none.
    fn plan(
        self,
        comment: String,
        predicted: Dict,
        is_quiet: bool,
        work: impl FnOnce(&Self, &Dict) -> Result<()> + 'a,
    ) -> Inspection<'a> {
        let apply = |job: &Self| {
            let old = job.git.commit("HEAD")?;
            let changes = Dict::new();
            let worked = work(job, &changes);
            let new = job.git.commit("HEAD")?;
            if old != new {
                changes.insert("revision", dict! { "old" => old, "new" => new.clone() });
            }
            Ok(match worked {
                Err(problem) => Outcome::failed(problem.to_string(), changes),
                Ok(()) if changes.is_empty() => job.up_to_date(""),
                Ok(()) => {
                    Outcome::changed(format!("Repository was updated to {:.7}", new.unwrap_or_default()), changes)
                }
            })
        };
        let mut inspection =
            plan_with(self, comment, predicted, apply, move |job| if is_quiet { Ok(()) } else { job.git.foresee() });
        if let Inspection::Plan(plan) = &mut inspection {
            plan.prediction.result = is_quiet.then_some(true);
        }
        inspection
    }

    /// A rewritten branch stops it only if that is the one that is followed.
    fn fetch(&self) -> Result<()> {
        let Settings { remote, force_fetch, fetch_tags, refspec_branch, refspec_tag, .. } = &self.settings;
        let remote = &**remote;
        let branch = &**refspec_branch;
        let tag = &**refspec_tag;
        let followed = match &self.goal {
            Some(Goal { tracking: Tracking::Branch(upstream), commit }) if !force_fetch => {
                self.git.commit(&format!("refs/remotes/{upstream}"))?.map(|old| (upstream, old, commit))
            }
            _ => None,
        };
        let refspecs = [
            format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}"),
            format!("+refs/tags/{tag}:refs/tags/{tag}"),
        ];
        let mut args = vec!["fetch", remote];
        args.extend(force_fetch.then_some("--force"));
        args.extend(refspecs.iter().filter(|_| *fetch_tags).map(String::as_str));
        self.git.run(&args).map_err(|problem| problem.context("Fetch failed"))?;
        // Status 1 is git's "no". `force_reset` says that the history that is here may go.
        if let Some((upstream, old, new)) = followed.filter(|_| !self.settings.force_reset.is_truthy())
            && self.git.probe(&["merge-base", "--is-ancestor", &old, new])?.code == 1
        {
            let problem = error!("Fetch for {upstream} is not a fast-forward: the branch was rewritten");
            return Err(problem.hint("set `force_fetch` and `force_reset` to True to follow it"));
        }
        Ok(())
    }

    /// Whether local commits must be dropped, as far as is known. Fails if anything would be lost without leave.
    fn needs_reset(&self, goal: &Goal, local: &Local, is_fetched: bool) -> Result<bool> {
        let has_diverged = match local.base.as_ref().filter(|_| is_fetched) {
            Some(base) => !self.git.probe(&["merge-base", "--is-ancestor", base, &goal.commit])?.success(),
            None => false,
        };
        if (has_diverged || local.is_modified) && !self.settings.force_reset.is_truthy() {
            let reason =
                if has_diverged { "this is not a fast-forward merge" } else { "there are uncommitted changes" };
            let problem = error!("Repository would be updated to {:.7}, but {reason}", goal.commit);
            return Err(problem.hint("set `force_reset` to True to discard what is local"));
        }
        if local.switches_branch && local.is_modified && !self.settings.force_checkout {
            return Err(
                error!("The local branch has uncommitted changes").hint("set `force_checkout` to True to discard them")
            );
        }
        Ok(has_diverged)
    }

    fn update(&self, goal: &Goal, local: &Local, changes: &Dict) -> Result<()> {
        let git = &self.git;
        let settings = &self.settings;
        if git.remote_url(&settings.remote, &settings.name)?.0.is_none() {
            changes.insert("new", format!("{} => {}", without_password(&settings.name), &*settings.remote));
        }
        git.set_remote(&settings.remote, &settings.name)?;
        if !local.stale_tags.is_empty() {
            git.run(
                &["tag", "--delete", "--"]
                    .into_iter()
                    .chain(local.stale_tags.iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            )?;
            changes.insert("deleted_tags", local.stale_tags.clone());
        }
        if !local.has_goal || !local.new_tags.is_empty() {
            self.fetch()?;
        }
        if !local.new_tags.is_empty() {
            changes.insert("new_tags", Value::Set(local.new_tags.iter().map(|tag| (tag, ())).collect()));
        }
        if git.commit(&goal.commit)?.is_none() {
            bail!("Fetch did not successfully retrieve rev '{}'", &*settings.rev);
        }
        if !goal.is(&local.head) && !settings.update_head && !local.switches_branch {
            return Ok(());
        }
        let is_forced = self.needs_reset(goal, local, true)?
            || (local.is_modified && local.has_goal && settings.force_reset == Value::Bool(true));
        if local.switches_branch {
            self.switch_branch(goal)?;
        }
        if is_forced || local.is_modified {
            git.run(&["reset", "--hard", &goal.commit, "--"])?;
        } else if !goal.is(&git.commit("HEAD")?) {
            // Unlike a reset, it stops short of overwriting a file that git does not track.
            git.run(&["merge", "--ff-only", &goal.commit])?;
        }
        if is_forced {
            changes.insert("forced update", true);
        }
        self.finish(goal)
    }
}
