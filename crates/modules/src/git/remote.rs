//! The functions that reach another repository.

use natron_api::{Unsupported, function};
use natron_data::{Dict, Result, Value, dict, error};

use super::arguments::{Options, Repository, append, flag, listed};
use super::program::{Access, Git, Word};
use crate::Ctx;

/// Clones a repository.
#[function("cwd url name opts git_opts user password identity https_user https_pass ignore_retcode")]
pub(super) fn clone(
    ctx: &Ctx,
    repo: Repository,
    /// The repository to clone.
    url: Word,
    /// Clone into this directory under `cwd`, and not into `cwd` itself.
    name: Option<String>,
    options: Options,
) -> Result<bool> {
    let target = name.map_or_else(|| repo.cwd.clone(), |name| format!("{}/{name}", repo.cwd));
    Git::new(ctx, &target, repo.access)?.create(&options.line(&["clone"], ["--", &url])).map(|_| true)
}

/// Fetches from a remote, and says which branches and tags are new or have moved.
#[function("cwd remote force refspecs opts git_opts user password identity ignore_retcode")]
pub(super) fn fetch(
    ctx: &Ctx,
    repo: Repository,
    /// The remote.
    remote: Option<Word>,
    /// Allow a ref to lose commits.
    #[default(false)]
    force: bool,
    /// What to fetch, as a list or with commas between them.
    refspecs: Option<Value>,
    options: Options,
) -> Result<Dict> {
    let refspecs = listed(&refspecs)?;
    let line = options.line(&["fetch", flag(force, "--force")], remote.iter().chain(&refspecs).map(|word| &**word));
    let (printed, news, moved) = (repo.open(ctx)?.tell(&line, true)?, Dict::new(), Dict::new());
    for (what, name) in printed.lines().filter_map(|line| line.split_once("->")?.0.trim_end().rsplit_once(' ')) {
        match what.trim_start_matches([' ', '*', '+', 't']).trim_end() {
            "[new branch]" => append(&news, "new branches", name),
            "[new tag]" => append(&news, "new tags", name),
            "[tag update]" => append(&news, "updated tags", name),
            range => {
                if let Some((old, new)) = range.split_once("..") {
                    moved.insert(name, dict! { "old" => old, "new" => new.trim_start_matches('.') });
                    news.insert("updated branches", moved.clone());
                }
            }
        }
    }
    Ok(news)
}

fn by_name(listing: &str) -> Dict {
    listing.lines().filter_map(|line| line.split_once('\t')).map(|(id, name)| (name, id)).collect()
}

/// The refs of a remote, each with its commit.
#[function("cwd remote ref opts git_opts user password identity https_user https_pass ignore_retcode")]
pub(super) fn ls_remote(
    ctx: &Ctx,
    /// A repository, if `remote` is a name.
    #[default("/")]
    cwd: String,
    /// A name or an address.
    #[default("origin")]
    remote: Word,
    /// Only the refs that match this.
    r#ref: Option<Word>,
    options: Options,
    access: Access,
) -> Result<Dict> {
    Ok(by_name(
        &Git::new(ctx, &cwd, access)?
            .ask(&options.line(&["ls-remote"], [&*remote].into_iter().chain(r#ref.as_deref())))?,
    ))
}

/// The refs at an address, each with its commit.
#[function("url heads tags user password identity https_user https_pass ignore_retcode")]
pub(super) fn remote_refs(
    ctx: &Ctx,
    /// The address.
    url: Word,
    /// Give the branches.
    #[default(false)]
    heads: bool,
    /// Give the tags.
    #[default(false)]
    tags: bool,
    /// Only the refs that match this.
    filter: Option<Word>,
    access: Access,
) -> Result<Dict> {
    let mut line =
        vec!["ls-remote", flag(heads, "--heads"), flag(tags, "--tags"), &url, filter.as_deref().unwrap_or_default()];
    line.retain(|word| !word.is_empty());
    Ok(by_name(&Git::new(ctx, "/", access)?.ask(&line)?))
}

/// Fetches and merges.
#[function("cwd opts git_opts user password identity ignore_retcode")]
pub(super) fn pull(ctx: &Ctx, repo: Repository, options: Options) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["pull"], []), false)
}

/// Pushes to a remote.
#[function("cwd remote ref opts git_opts user password identity ignore_retcode")]
pub(super) fn push(
    ctx: &Ctx,
    repo: Repository,
    /// The remote.
    remote: Option<Word>,
    /// What to push.
    r#ref: Option<Word>,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["push"], remote.iter().chain(&r#ref).map(|word| &**word)), false)
}

fn addresses(git: &Git<'_>, redact_auth: bool) -> Result<Dict> {
    let all = Dict::new();
    for line in git.ask(&["remote", "--verbose"])?.lines() {
        let Some((name, (url, direction))) =
            line.split_once('\t').and_then(|(name, rest)| Some((name, rest.split_once(" (")?)))
        else {
            continue;
        };
        let host = url.split_once("://").filter(|(scheme, _)| redact_auth && scheme.starts_with("http"));
        let redacted =
            host.and_then(|(scheme, rest)| Some(format!("{scheme}://<redacted>@{}", rest.rsplit_once('@')?.1)));
        let remote = all.get_dict(name).unwrap_or_default();
        remote.insert(direction.split(')').next().unwrap_or_default(), redacted.as_deref().unwrap_or(url));
        all.insert(name, remote);
    }
    Ok(all)
}

fn address(git: &Git<'_>, remote: &str, redact_auth: bool) -> Result<Dict> {
    let missing = || error!("Remote '{remote}' not present in git checkout located at {}", git.directory.display());
    addresses(git, redact_auth)?.get_dict(remote).ok_or_else(missing)
}

/// Each remote's `fetch` and `push` address.
#[function("cwd user password redact_auth ignore_retcode")]
pub(super) fn remotes(
    ctx: &Ctx,
    repo: Repository,
    /// Hide a user and a password in an address.
    #[default(true)]
    redact_auth: bool,
) -> Result<Dict> {
    addresses(&repo.open(ctx)?, redact_auth)
}

/// One remote's `fetch` and `push` address.
#[function("cwd remote user password redact_auth ignore_retcode")]
pub(super) fn remote_get(
    ctx: &Ctx,
    repo: Repository,
    /// The remote.
    #[default("origin")]
    remote: Word,
    /// Hide a user and a password in an address.
    #[default(true)]
    redact_auth: bool,
) -> Result<Dict> {
    address(&repo.open(ctx)?, &remote, redact_auth)
}

/// Adds a remote, or changes its addresses, and returns them.
#[function(
    "cwd url remote user password https_user https_pass push_url push_https_user push_https_pass ignore_retcode"
)]
pub(super) fn remote_set(
    ctx: &Ctx,
    repo: Repository,
    /// Its address.
    url: Word,
    /// The remote.
    #[default("origin")]
    remote: Word,
    /// Another address to push to.
    push_url: Option<Word>,
    _push_https_user: Unsupported,
    _push_https_pass: Unsupported,
) -> Result<Dict> {
    if repo.access.https_user.is_some() {
        return Err(error!("Natron does not store a password in a remote's address")
            .hint("give `https_user` and `https_pass` to `git.fetch`, `git.pull` or `git.push`"));
    }
    let (git, key) = (repo.open(ctx)?, format!("remote.{}.pushurl", &*remote));
    git.set_remote(&remote, &url)?;
    match push_url {
        Some(url) => git.run(&["config", "--replace-all", &key, &url])?,
        None if git.try_ask(&["config", "--get", &key])?.is_some() => git.run(&["config", "--unset-all", &key])?,
        None => {}
    }
    address(&git, &remote, true)
}
