//! The functions for a repository's further working trees.

use natron_api::{Params, function};
use natron_data::{Dict, Result, bail, dict};

use super::arguments::{Options, Repository, flag, lines};
use super::program::{Git, Word};
use crate::Ctx;

/// The top of the added working tree that a directory is in.
fn top_of_worktree(git: &Git<'_>) -> Result<Option<String>> {
    let asked = git
        .host
        .is_dir(&git.directory)
        .then(|| git.try_ask(&["rev-parse", "--git-dir", "--git-common-dir", "--show-toplevel"]));
    let answers = lines(&asked.transpose()?.flatten().unwrap_or_default());
    let real = |path: &String| git.host.real_path(git.directory.join(path)).ok();
    Ok(if let [own, common, top] = &answers[..] { (real(own) != real(common)).then(|| top.clone()) } else { None })
}

#[derive(Params)]
pub(super) struct NewBranch {
    /// The branch to make. The default is the last part of the path.
    branch: Option<Word>,
    /// Reset that branch if it exists.
    #[default(false)]
    reset_branch: Option<bool>,
    /// Make no branch.
    #[default(false)]
    detach: bool,
}

/// Whether a directory is in a working tree that was added to a repository.
#[function("cwd user password")]
pub(super) fn is_worktree(ctx: &Ctx, repo: Repository) -> Result<bool> {
    Ok(top_of_worktree(&repo.open(ctx)?)?.is_some())
}

/// The working trees, by path.
#[function("cwd stale user password")]
pub(super) fn list_worktrees(
    ctx: &Ctx,
    repo: Repository,
    /// Give only those whose directory is gone.
    #[default(false)]
    stale: bool,
    /// Give both those and the others.
    #[default(false)]
    all: bool,
) -> Result<Dict> {
    let (git, trees) = (repo.open(ctx)?, Dict::new());
    for record in git.ask(&["worktree", "list", "--porcelain"])?.split("\n\n") {
        let field = |name| record.lines().find_map(|line| line.strip_prefix(name));
        let (Some(path), Some(head)) = (field("worktree "), field("HEAD ")) else { continue };
        let (branch, is_stale) = (field("branch refs/heads/"), !ctx.host().is_dir(path));
        if all || is_stale == stale {
            let tree =
                dict! { "stale" => is_stale, "HEAD" => head, "detached" => branch.is_none(), "branch" => branch };
            let tags = if branch.is_none() { lines(&git.ask(&["tag", "--points-at", head])?) } else { Vec::new() };
            if !tags.is_empty() {
                tree.insert("tags", tags);
            }
            trees.insert(path, tree);
        }
    }
    Ok(trees)
}

/// Adds a working tree.
#[function("cwd worktree_path ref reset_branch force detach opts git_opts user password ignore_retcode")]
pub(super) fn worktree_add(
    ctx: &Ctx,
    repo: Repository,
    /// Where.
    worktree_path: Word,
    /// What to check out.
    r#ref: Option<Word>,
    /// Allow a branch that is checked out elsewhere.
    force: Option<bool>,
    new: NewBranch,
    options: Options,
) -> Result<String> {
    let branch = new.branch.as_deref().or(worktree_path.trim_end_matches('/').rsplit('/').next()).unwrap_or_default();
    let how = match (new.detach, new.reset_branch) {
        (true, _) if new.branch.is_some() => bail!("Only one of 'branch' and 'detach' is allowed"),
        (true, _) => ["--detach", ""],
        (_, Some(true)) => ["-B", branch],
        _ => ["-b", branch],
    };
    let head = ["worktree", "add", how[0], how[1], flag(force == Some(true), "--force")];
    repo.open(ctx)?.tell(&options.line(&head, [&*worktree_path].into_iter().chain(r#ref.as_deref())), true)
}

/// Forgets the working trees whose directory is gone.
#[function("cwd dry_run verbose expire opts git_opts user password ignore_retcode")]
pub(super) fn worktree_prune(
    ctx: &Ctx,
    repo: Repository,
    /// Only say which.
    #[default(false)]
    dry_run: bool,
    /// Say which.
    #[default(true)]
    verbose: bool,
    /// Only those older than this.
    expire: Option<String>,
    options: Options,
) -> Result<String> {
    let expire = expire.map(|age| format!("--expire={age}")).unwrap_or_default();
    let head = ["worktree", "prune", flag(dry_run, "--dry-run"), flag(verbose, "--verbose"), &expire];
    repo.open(ctx)?.tell(&options.line(&head, []), true)
}

/// Removes the directory of an added working tree, with all that it holds.
#[function("cwd user")]
pub(super) fn worktree_rm(ctx: &Ctx, repo: Repository) -> Result<bool> {
    let git = repo.open(ctx)?;
    match top_of_worktree(&git)? {
        Some(top) if ctx.host().real_path(&git.directory)? == ctx.host().real_path(&top)? => {
            ctx.host().remove_tree(top).map(|()| true)
        }
        _ => bail!("{} is not a git worktree", git.directory.display()),
    }
}
