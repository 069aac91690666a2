//! Git repositories, through the `git` program.

mod checkout;
mod config;
mod latest;
mod program;

use natron_api::function;
use natron_data::Result;

use self::program::{Access, Git};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "git",
    doc: "Clone, update and configure Git repositories.",
    functions: &[config::CONFIG_GET, CURRENT_BRANCH, DESCRIBE, REVISION, VERSION],
    states: &[
        state::<checkout::Cloned>("cloned"),
        state::<config::ConfigSet>("config_set"),
        state::<config::ConfigUnset>("config_unset"),
        state::<checkout::Detached>("detached"),
        state::<latest::Latest>("latest"),
        state::<checkout::Present>("present"),
    ],
};

/// The branch that is checked out, or `HEAD` if there is none.
#[function(".. user password ignore_retcode")]
fn current_branch(
    ctx: &Ctx,
    /// The repository's absolute path.
    cwd: String,
    access: Access,
) -> Result<String> {
    Git::new(ctx, &cwd, access)?.ask(&["rev-parse", "--abbrev-ref", "HEAD"])
}

/// The commit that a revision names.
#[function(".. user password ignore_retcode")]
fn revision(
    ctx: &Ctx,
    /// The repository's absolute path.
    cwd: String,
    /// A branch, a tag, or any other name that git has for a commit.
    #[default("HEAD")]
    rev: program::Word,
    /// Abbreviate the commit's id.
    #[default(false)]
    short: bool,
    access: Access,
) -> Result<String> {
    Git::new(ctx, &cwd, access)?.ask(&["rev-parse", if short { "--short" } else { "--verify" }, &rev])
}

/// A revision's name, from the nearest tag.
#[function(".. user password ignore_retcode")]
fn describe(
    ctx: &Ctx,
    /// The repository's absolute path.
    cwd: String,
    /// A branch, a tag, or any other name that git has for a commit.
    #[default("HEAD")]
    rev: program::Word,
    access: Access,
) -> Result<String> {
    Git::new(ctx, &cwd, access)?.ask(&["describe", "--always", &rev])
}

/// Git's version.
#[function("")]
fn version(ctx: &Ctx, access: Access) -> Result<Option<String>> {
    Ok(Git::new(ctx, "/", access)?.ask(&["--version"])?.split(' ').nth(2).map(str::to_owned))
}
