//! The functions that only look at a repository.

use natron_api::function;
use natron_data::{Dict, Result, Value, bail};

use super::arguments::{Options, Repository, append, flag, lines, listed};
use super::program::{Access, Git, Word};
use crate::Ctx;

/// The branch that is checked out, or `HEAD` if there is none.
#[function("cwd user password ignore_retcode")]
pub(super) fn current_branch(ctx: &Ctx, repo: Repository) -> Result<String> {
    repo.open(ctx)?.ask(&["rev-parse", "--abbrev-ref", "HEAD"])
}

/// The commit that a revision names.
#[function("cwd rev short user password ignore_retcode")]
pub(super) fn revision(
    ctx: &Ctx,
    repo: Repository,
    /// A branch, a tag, or any other name that git has for a commit.
    #[default("HEAD")]
    rev: Word,
    /// Abbreviate the commit's id.
    #[default(false)]
    short: bool,
) -> Result<String> {
    repo.open(ctx)?.ask(&["rev-parse", if short { "--short" } else { "--verify" }, &rev])
}

/// A revision's name, from the nearest tag.
#[function("cwd rev user password ignore_retcode")]
pub(super) fn describe(
    ctx: &Ctx,
    repo: Repository,
    /// A branch, a tag, or any other name that git has for a commit.
    #[default("HEAD")]
    rev: Word,
) -> Result<String> {
    repo.open(ctx)?.ask(&["describe", "--always", &rev])
}

/// Git's version.
#[function("versioninfo")]
pub(super) fn version(
    ctx: &Ctx,
    /// Give it as a list of its parts.
    #[default(false)]
    versioninfo: bool,
    access: Access,
) -> Result<Value> {
    let printed = Git::new(ctx, "/", access)?.ask(&["--version"])?;
    let part = |part: &str| part.parse::<i64>().map_or_else(|_| Value::from(part), Value::from);
    let version = printed.split(' ').nth(2).unwrap_or_default();
    Ok(if versioninfo { Vec::from_iter(version.split('.').map(part)).into() } else { version.into() })
}

/// The differences between revisions, the index and the files.
#[function("cwd item1 item2 opts git_opts user password no_index cached paths")]
pub(super) fn diff(
    ctx: &Ctx,
    repo: Repository,
    /// A revision.
    item1: Option<Word>,
    /// Another.
    item2: Option<Word>,
    /// Compare two `paths` that need not be in a repository.
    #[default(false)]
    no_index: bool,
    /// Compare with what is staged.
    #[default(false)]
    cached: bool,
    /// Only these, as a list or with commas between them.
    paths: Option<Value>,
    options: Options,
) -> Result<String> {
    let (git, paths) = (repo.open(ctx)?, listed(&paths)?);
    let tail = item1.iter().chain(&item2).map(|item| &**item).chain(["--"]).chain(paths.iter().map(|path| &**path));
    let output = git.probe(&options.line(&["diff", flag(no_index, "--no-index"), flag(cached, "--cached")], tail))?;
    // Outside a repository, 1 means that there are differences.
    let output = if no_index && output.code == 1 && output.stderr.is_empty() { output } else { output.check()? };
    crate::set_status(ctx, 0);
    Ok(git.text(&output).trim_end().to_owned())
}

/// The branches.
#[function("cwd remote user password ignore_retcode")]
pub(super) fn list_branches(
    ctx: &Ctx,
    repo: Repository,
    /// Give those of the remotes.
    #[default(false)]
    remote: bool,
) -> Result<Vec<String>> {
    refs(&repo.open(ctx)?, if remote { "refs/remotes/" } else { "refs/heads/" })
}

/// The tags.
#[function("cwd user password ignore_retcode")]
pub(super) fn list_tags(ctx: &Ctx, repo: Repository) -> Result<Vec<String>> {
    refs(&repo.open(ctx)?, "refs/tags/")
}

fn refs(git: &Git<'_>, under: &str) -> Result<Vec<String>> {
    Ok(lines(&git.ask(&["for-each-ref", "--format", "%(refname:short)", under])?))
}

#[derive(natron_api::Params)]
pub(super) struct Ancestry {
    /// Find what all of them share.
    #[default(false)]
    octopus: bool,
    /// Say only whether the first is an ancestor of the second.
    #[default(false)]
    is_ancestor: bool,
    /// Find one that none of the others leads to.
    #[default(false)]
    independent: bool,
    /// Find where the revision left this branch.
    fork_point: Option<Word>,
    /// Give a list of all the answers.
    #[default(false)]
    all: bool,
}

/// The best common ancestor of some revisions.
#[function("cwd refs octopus is_ancestor independent fork_point opts git_opts user password ignore_retcode")]
pub(super) fn merge_base(
    ctx: &Ctx,
    repo: Repository,
    /// The revisions, as a list or with commas between them.
    refs: Option<Value>,
    ancestry: Ancestry,
    options: Options,
) -> Result<Value> {
    let (git, refs, Ancestry { octopus, is_ancestor, independent, fork_point, all }) =
        (repo.open(ctx)?, listed(&refs)?, ancestry);
    let flags = [
        (all, "--all"),
        (octopus, "--octopus"),
        (is_ancestor, "--is-ancestor"),
        (independent, "--independent"),
        (fork_point.is_some(), "--fork-point"),
    ];
    let head: Vec<_> = ["merge-base"].into_iter().chain(flags.map(|(is_set, name)| flag(is_set, name))).collect();
    let output = git.probe(&options.line(&head, fork_point.iter().chain(&refs).map(|word| &**word)))?;
    if is_ancestor && matches!(output.code, 0 | 1) {
        return Ok(output.success().into());
    }
    let bases = lines(&git.text(&output.check()?));
    Ok(if all { bases.into() } else { bases.first().cloned().into() })
}

/// What merging two revisions would give.
#[function("cwd ref1 ref2 base user password ignore_retcode")]
pub(super) fn merge_tree(
    ctx: &Ctx,
    repo: Repository,
    /// A revision.
    ref1: Word,
    /// Another.
    ref2: Word,
    /// Their common ancestor. By default it is looked for.
    base: Option<Word>,
) -> Result<String> {
    let git = repo.open(ctx)?;
    let base = match base {
        Some(base) => Some(base.to_string()),
        None => git.try_ask(&["merge-base", &ref1, &ref2])?,
    };
    let Some(base) = base else { bail!("Unable to determine merge base for {} and {}", &*ref1, &*ref2) };
    git.ask(&["merge-tree", &base, &ref1, &ref2])
}

/// Runs `git rev-parse`.
#[function("cwd rev opts git_opts user password ignore_retcode")]
pub(super) fn rev_parse(
    ctx: &Ctx,
    repo: Repository,
    /// The revision.
    rev: Option<Word>,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.ask(&options.line(&["rev-parse"], rev.as_deref()))
}

/// The files that are `modified`, `new`, `deleted` or `untracked`. Any other is under git's own letters.
#[function("cwd user password ignore_retcode")]
pub(super) fn status(ctx: &Ctx, repo: Repository) -> Result<Dict> {
    let (listing, files) = (repo.open(ctx)?.ask(&["status", "-z", "--porcelain"])?, Dict::new());
    let mut entries = listing.split('\0');
    while let Some((letters, path)) = entries.next().and_then(|entry| Some((entry.get(..2)?.trim(), entry.get(3..)?))) {
        if letters.contains(['R', 'C']) {
            // Its old name follows.
            entries.next();
        }
        let names = [("M", "modified"), ("A", "new"), ("D", "deleted"), ("??", "untracked")];
        append(&files, names.iter().find(|(own, _)| *own == letters).map_or(letters, |(_, name)| name), path);
    }
    Ok(files)
}
