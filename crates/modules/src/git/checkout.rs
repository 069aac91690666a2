//! The states that make a repository, or put one at a fixed place.

use natron_api::{Inspection, Outcome, Params, State};
use natron_data::{Dict, Result, Value, bail, dict, error};

use super::program::{Access, Git, Site, Word, is_commit_id};
use crate::source::without_password;
use crate::{Ctx, plan_with};

/// Clones a repository once, and never fetches it.
#[derive(Params)]
pub(super) struct Cloned {
    /// The remote repository's address.
    name: Word,
    /// The directory's absolute path.
    target: String,
    /// The branch to have checked out.
    branch: Option<Word>,
    access: Access,
}

impl State<Ctx> for Cloned {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, target, branch, access } = self;
        let git = Git::new(ctx, &target, access)?;
        if git.site(false, ("", false))? != Site::Repository {
            git.remote_refs(&name)?;
            let shown = without_password(&name);
            let changes = dict! { "new" => format!("{shown} => {target}") };
            let comment = format!("{shown} would be cloned to {target}");
            let done = format!("{shown} cloned to {target}");
            return Ok(plan_with(
                git,
                comment,
                changes.clone(),
                move |git| {
                    let branch = branch.as_deref().map(|branch| format!("--branch={branch}"));
                    let args: Vec<&str> = ["clone"].into_iter().chain(branch.as_deref()).chain(["--", &name]).collect();
                    git.create(&args).map(|_| Outcome::changed(done, changes))
                },
                Git::foresee,
            ));
        }
        let current = git.branch()?.unwrap_or_else(|| "HEAD".into());
        let Some(branch) = branch.filter(|branch| **branch != current) else {
            return Ok(Outcome::unchanged(format!("Repository already exists at {target}")).into());
        };
        let changes = dict! { "branch" => dict! { "old" => current, "new" => &*branch } };
        let done = Outcome::changed(format!("Branch changed to '{}'", &*branch), changes.clone());
        let comment = format!("Branch would be changed to '{}'", &*branch);
        Ok(plan_with(
            git,
            comment,
            changes,
            move |git| git.run(&["checkout", &branch, "--"]).map(|()| done),
            Git::foresee,
        ))
    }

    refuses_extras!();
}

/// Makes an empty repository.
#[derive(Params)]
pub(super) struct Present {
    /// The directory's absolute path.
    name: String,
    /// Remove what the directory holds, if it is not a repository.
    #[default(false)]
    force: bool,
    /// Make it with no working tree.
    #[default(true)]
    bare: bool,
    /// The template directory for `git init`.
    template: Option<String>,
    /// Keep git's own files in this directory.
    separate_git_dir: Option<String>,
    /// Who shares it, as for `git init --shared`.
    shared: Option<Value>,
    access: Access,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, force, bare, template, separate_git_dir, shared, access } = self;
        let git = Git::new(ctx, &name, access)?;
        let site = git.site(bare, ("force", force))?;
        if site == Site::Repository {
            return Ok(Outcome::unchanged("").into());
        }
        // YAML reads 0660 as the number 660.
        let shared = shared.map(|shared| {
            if let Value::Int(mode) = shared { format!("0{mode}") } else { shared.to_string().to_lowercase() }
        });
        let options = [("template", template), ("separate-git-dir", separate_git_dir), ("shared", shared)];
        let options: Vec<String> =
            options.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}", value?))).collect();
        let changes = dict! { "new" => &name };
        if site == Site::Doomed {
            changes.insert("forced init", true);
        }
        let done = Outcome::changed(format!("Initialized repository in {name}"), changes.clone());
        let apply = move |git: &Git<'_>| {
            git.clear(site)?;
            let args: Vec<&str> = ["init"]
                .into_iter()
                .chain(bare.then_some("--bare"))
                .chain(options.iter().map(String::as_str))
                .collect();
            git.create(&args).map(|_| done)
        };
        Ok(plan_with(git, "New repository would be created".into(), changes, apply, Git::foresee))
    }

    refuses_extras!();
}

/// Checks out a branch, tag or commit with no local branch.
#[derive(Params)]
pub(super) struct Detached {
    settings: Detachment,
    access: Access,
}

#[derive(Params)]
struct Detachment {
    /// The remote repository's address.
    name: Word,
    /// The remote branch, tag or commit.
    rev: Word,
    /// The directory's absolute path.
    target: String,
    /// The remote's name.
    #[default("origin")]
    remote: Word,
    /// Remove what the directory holds, if it is not a repository.
    #[default(false)]
    force_clone: bool,
    /// Discard local changes that are in the way.
    #[default(false)]
    force_checkout: bool,
    /// With false, use only what has been fetched.
    #[default(true)]
    fetch_remote: bool,
    /// Discard all local changes.
    #[default(false)]
    hard_reset: bool,
    /// Update submodules too.
    #[default(false)]
    submodules: bool,
}

impl State<Ctx> for Detached {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { settings, access } = self;
        let git = Git::new(ctx, &settings.target, access)?;
        let site = git.site(false, ("force_clone", settings.force_clone))?;
        let (old, known) =
            if site == Site::Repository { (git.commit("HEAD")?, settings.resolve(&git)?) } else { (None, None) };
        let is_settled =
            site == Site::Repository && (!settings.fetch_remote || (known.is_some() && is_commit_id(&settings.rev)));
        let goal = if is_settled { known } else { settings.remote_commit(&git)? };
        if old.is_some() && old == goal && !(settings.hard_reset && git.is_modified()?) {
            return Ok(Outcome::unchanged("Already checked out at correct revision").into());
        }
        let predicted = if is_settled && old != goal {
            dict! { "HEAD" => dict! { "old" => old.clone(), "new" => goal } }
        } else {
            Dict::new()
        };
        let comment = format!("{} would be checked out at {}", &*settings.rev, settings.target);
        Ok(plan_with(git, comment, predicted, move |git| settings.check_out(git, site, old, !is_settled), Git::foresee))
    }

    refuses_extras!();
}

impl Detachment {
    /// The commit, by what has been fetched.
    fn resolve(&self, git: &Git<'_>) -> Result<Option<String>> {
        let rev = &*self.rev;
        let remote = &*self.remote;
        let names = [format!("refs/remotes/{remote}/{rev}"), format!("refs/tags/{rev}")];
        let mut names = names.iter().map(String::as_str).chain(is_commit_id(rev).then_some(rev));
        names.find_map(|name| git.commit(name).transpose()).transpose()
    }

    /// `None` for a commit's id, which a remote repository does not list.
    fn remote_commit(&self, git: &Git<'_>) -> Result<Option<String>> {
        let rev = &*self.rev;
        let refs = git.remote_refs(&self.name)?;
        let names =
            [format!("refs/heads/{rev}"), format!("refs/tags/{rev}^{{}}"), format!("refs/tags/{rev}"), rev.to_owned()];
        match names.iter().find_map(|name| refs.get(name)) {
            None if !is_commit_id(rev) => bail!("Revision '{rev}' does not exist"),
            commit => Ok(commit.cloned()),
        }
    }

    fn check_out(&self, git: &Git<'_>, site: Site, old: Option<String>, fetch: bool) -> Result<Outcome> {
        let remote = &*self.remote;
        let changes = if site == Site::Doomed {
            dict! { "forced clone" => true }
        } else {
            Dict::new()
        };
        if site != Site::Repository {
            git.clear(site)?;
            git.create(&["clone", "--no-checkout", "--origin", remote, "--", &self.name])?;
        } else if fetch {
            git.set_remote(remote, &self.name)?;
            git.run(&[
                "fetch",
                "--force",
                remote,
                &format!("refs/heads/*:refs/remotes/{remote}/*"),
                "+refs/tags/*:refs/tags/*",
            ])?;
        }
        let commit = self.resolve(git)?.ok_or_else(|| error!("Revision '{}' does not exist", &*self.rev))?;
        if self.hard_reset {
            git.run(&["reset", "--hard", "HEAD"])?;
        }
        git.run(&["checkout", if self.force_checkout { "--force" } else { "--quiet" }, "--detach", &commit])?;
        if self.submodules {
            git.update_submodules()?;
        }
        if old.as_ref() != Some(&commit) {
            changes.insert("HEAD", dict! { "old" => old, "new" => &commit });
        }
        Ok(Outcome::changed(format!("Commit ID {commit} was checked out at {}", self.target), changes))
    }
}
