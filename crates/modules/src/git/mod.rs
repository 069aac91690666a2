//! Git repositories, through the `git` program.

mod arguments;
mod checkout;
mod config;
mod history;
mod latest;
mod program;
mod queries;
mod remote;
mod worktree;

use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "git",
    doc: "Clone, update and configure Git repositories.",
    functions: &[
        history::ADD,
        history::ARCHIVE,
        history::BRANCH,
        history::CHECKOUT,
        remote::CLONE,
        history::COMMIT,
        config::CONFIG_GET,
        config::CONFIG_GET_REGEXP.named("config_get_regex"),
        config::CONFIG_GET_REGEXP,
        config::CONFIG_SET,
        config::CONFIG_UNSET,
        queries::CURRENT_BRANCH,
        queries::DESCRIBE,
        queries::DIFF,
        history::DISCARD_LOCAL_CHANGES,
        remote::FETCH,
        history::INIT,
        worktree::IS_WORKTREE,
        queries::LIST_BRANCHES,
        queries::LIST_TAGS,
        worktree::LIST_WORKTREES,
        remote::LS_REMOTE,
        history::MERGE,
        queries::MERGE_BASE,
        queries::MERGE_TREE,
        remote::PULL,
        remote::PUSH,
        history::REBASE,
        remote::REMOTE_GET,
        remote::REMOTE_REFS,
        remote::REMOTE_SET,
        remote::REMOTES,
        history::RESET,
        queries::REV_PARSE,
        queries::REVISION,
        history::RM,
        history::STASH,
        queries::STATUS,
        history::SUBMODULE,
        history::SYMBOLIC_REF,
        history::TAG,
        queries::VERSION,
        worktree::WORKTREE_ADD,
        worktree::WORKTREE_PRUNE,
        worktree::WORKTREE_RM,
    ],
    states: &[
        state::<checkout::Cloned>("cloned"),
        state::<config::ConfigSet>("config_set"),
        state::<config::ConfigUnset>("config_unset"),
        state::<checkout::Detached>("detached"),
        state::<latest::Latest>("latest"),
        state::<checkout::Present>("present"),
    ],
};
