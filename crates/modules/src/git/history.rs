//! The functions that change a repository's own history and files.

use natron_api::function;
use natron_data::{Result, Value, bail};

use super::arguments::{Options, Repository, flag};
use super::program::Word;
use crate::Ctx;

/// Stages a file.
#[function("cwd filename opts git_opts user password ignore_retcode")]
pub(super) fn add(
    ctx: &Ctx,
    repo: Repository,
    /// The file, from the repository's top.
    filename: String,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["add", "--verbose"], ["--", &filename]), false)
}

/// Writes a revision to a tar or zip file.
#[function("cwd output rev prefix git_opts user password ignore_retcode")]
pub(super) fn archive(
    ctx: &Ctx,
    repo: Repository,
    /// The file to write.
    output: String,
    /// What to pack.
    #[default("HEAD")]
    rev: Word,
    /// What each path starts with. The default is the repository's name and a slash.
    prefix: Option<String>,
    /// `tar`, `zip` and the like, if the name of `output` does not tell.
    format: Option<String>,
    options: Options,
) -> Result<bool> {
    let git = repo.open(ctx)?;
    let name = || format!("{}/", git.directory.file_name().unwrap_or_default().to_string_lossy());
    let prefix = format!("--prefix={}", prefix.unwrap_or_else(name));
    let output = format!("--output={}", crate::file::paths::absolute(ctx.host(), &output)?.display());
    let format = format.map(|format| format!("--format={format}")).unwrap_or_default();
    git.run(&options.line(&["archive", &prefix, &format, &output], [&*rev])).map(|()| true)
}

/// Makes a branch, or does with it what `opts` says.
#[function("cwd name opts git_opts user password ignore_retcode")]
pub(super) fn branch(
    ctx: &Ctx,
    repo: Repository,
    /// The branch.
    name: Option<Word>,
    options: Options,
) -> Result<bool> {
    repo.open(ctx)?.run(&options.line(&["branch"], name.as_deref())).map(|()| true)
}

/// Checks out a revision.
#[function("cwd rev force opts git_opts user password ignore_retcode")]
pub(super) fn checkout(
    ctx: &Ctx,
    repo: Repository,
    /// The revision. With `-b` or `-B` in `opts`, it may be left out.
    rev: Option<Word>,
    /// Discard local changes.
    #[default(false)]
    force: bool,
    options: Options,
) -> Result<String> {
    if rev.is_none() && !options.has(&["-b", "-B"]) {
        bail!("'rev' argument is required unless -b or -B in opts");
    }
    repo.open(ctx)?.tell(&options.line(&["checkout", flag(force, "--force")], rev.as_deref()), true)
}

/// Commits what is staged.
#[function("cwd message opts git_opts user password filename ignore_retcode")]
pub(super) fn commit(
    ctx: &Ctx,
    repo: Repository,
    /// The commit's message.
    message: String,
    /// Commit only this file.
    filename: Option<String>,
    options: Options,
) -> Result<String> {
    let (message, only) = (format!("--message={message}"), filename.iter().flat_map(|file| ["--", file]));
    repo.open(ctx)?.tell(&options.line(&["commit", &message], only), false)
}

/// Discards the changes that are not staged.
#[function("cwd path user password ignore_retcode")]
pub(super) fn discard_local_changes(
    ctx: &Ctx,
    repo: Repository,
    /// Only under this path.
    #[default(".")]
    path: String,
) -> Result<String> {
    repo.open(ctx)?.tell(&["checkout", "--", &path], true)
}

/// Makes a repository.
#[function("cwd bare template separate_git_dir shared opts git_opts user password ignore_retcode")]
pub(super) fn init(
    ctx: &Ctx,
    repo: Repository,
    /// Make it with no files.
    #[default(false)]
    bare: bool,
    /// The directory of git's templates.
    template: Option<String>,
    /// Keep its history here.
    separate_git_dir: Option<String>,
    /// Who may use it, as for `git init --shared`.
    shared: Option<Value>,
    options: Options,
) -> Result<String> {
    let shared =
        shared.map(|who| if matches!(who, Value::Int(_)) { format!("0{who}") } else { who.to_str().to_lowercase() });
    let valued = [("template", template), ("separate-git-dir", separate_git_dir), ("shared", shared)];
    let [template, separate, shared] =
        valued.map(|(name, value)| value.map(|value| format!("--{name}={value}")).unwrap_or_default());
    repo.open(ctx)?.create(&options.line(&["init", flag(bare, "--bare"), &template, &separate, &shared], []))
}

/// Merges a revision, or else the upstream branch.
#[function("cwd rev opts git_opts user password identity ignore_retcode")]
pub(super) fn merge(
    ctx: &Ctx,
    repo: Repository,
    /// The revision.
    rev: Option<Word>,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["merge"], rev.as_deref()), false)
}

/// Rebases the branch that is checked out.
#[function("cwd rev opts git_opts user password ignore_retcode")]
pub(super) fn rebase(
    ctx: &Ctx,
    repo: Repository,
    /// The new base.
    #[default("master")]
    rev: String,
    options: Options,
) -> Result<String> {
    if options.has(&["-i", "--interactive"]) {
        bail!("Interactive rebases are not supported");
    }
    repo.open(ctx)?.tell(&options.line(&["rebase"], rev.split_whitespace()), false)
}

/// Runs `git reset`.
#[function("cwd opts git_opts user password identity ignore_retcode")]
pub(super) fn reset(ctx: &Ctx, repo: Repository, options: Options) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["reset"], []), false)
}

/// Removes a file, and stages that.
#[function("cwd filename opts git_opts user password ignore_retcode")]
pub(super) fn rm(
    ctx: &Ctx,
    repo: Repository,
    /// The file, from the repository's top.
    filename: String,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["rm"], ["--", &filename]), false)
}

/// Runs `git stash`.
#[function("cwd action opts git_opts user password ignore_retcode")]
pub(super) fn stash(
    ctx: &Ctx,
    repo: Repository,
    /// Such as `save`, `pop` or `list`.
    #[default("save")]
    action: Word,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["stash", &action], []), false)
}

/// Runs `git submodule`.
#[function("cwd command opts git_opts user password identity ignore_retcode")]
pub(super) fn submodule(
    ctx: &Ctx,
    repo: Repository,
    /// Such as `update` or `status`.
    command: Word,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["submodule", &command], []), false)
}

/// Reads or sets a symbolic ref.
#[function("cwd ref value opts git_opts user password ignore_retcode")]
pub(super) fn symbolic_ref(
    ctx: &Ctx,
    repo: Repository,
    /// The ref, such as `HEAD`.
    r#ref: Word,
    /// What it is to stand for.
    value: Option<Word>,
    options: Options,
) -> Result<String> {
    repo.open(ctx)?.tell(&options.line(&["symbolic-ref"], [&*r#ref].into_iter().chain(value.as_deref())), false)
}

/// Makes a tag, or with `-d` in `opts`, removes one.
#[function("cwd name ref message opts git_opts user password ignore_retcode")]
pub(super) fn tag(
    ctx: &Ctx,
    repo: Repository,
    /// The tag.
    name: Word,
    /// What it names.
    #[default("HEAD")]
    r#ref: Word,
    /// Makes it an annotated tag.
    message: Option<String>,
    options: Options,
) -> Result<String> {
    let message = message.map(|message| format!("--message={message}")).unwrap_or_default();
    let target = Some(&*r#ref).filter(|_| !options.has(&["-d", "--delete"]));
    repo.open(ctx)?.tell(&options.line(&["tag", &message], [&*name].into_iter().chain(target)), true)
}
