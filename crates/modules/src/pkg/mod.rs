//! Packages, with apt or with dnf and yum.

mod advance;
mod apt_only;
mod capability;
mod download;
mod files;
mod functions;
mod groups;
mod hold;
mod hooks;
mod info;
mod install;
pub(crate) mod low;
mod queries;
mod remove;
mod request;
mod rpm_only;
mod transaction;
mod upgrade;
mod wanted;
mod zypper_only;

use natron_data::{Dict, Value, dict};
use natron_host::providers::packages::Versions;

use self::functions::*;
use self::queries::*;
use crate::package_manager::packages;
use crate::pkgrepo::{ADD_REPO_KEY, DEL_REPO, DEL_REPO_KEY, GET_REPO, LIST_REPOS, MOD_REPO};
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "pkg",
    doc: "Install and remove packages, with apt on the Debian family, dnf or yum on the Red Hat family, and zypper on SUSE.",
    functions: &[
        ADD_REPO_KEY,
        AUTOREMOVE,
        LATEST_VERSION.named("available_version"),
        REFRESH_DB.named("clean_metadata"),
        DEL_REPO,
        DEL_REPO_KEY,
        low::FILE_DICT,
        FILE_LIST,
        LIST_HOLDS.named("get_locked_packages"),
        apt_only::GET_MARK,
        GET_REPO,
        GET_SELECTIONS,
        groups::GROUP_DIFF,
        groups::GROUP_INFO,
        groups::GROUP_INSTALL,
        groups::GROUP_LIST,
        HOLD,
        info::INFO_INSTALLED,
        INSTALL,
        LATEST_VERSION,
        LIST_DOWNLOADED,
        LIST_HOLDS,
        LIST_INSTALLED_PATCHES,
        zypper_only::LIST_LOCKS,
        LIST_PATCHES,
        zypper_only::LIST_PATTERNS,
        LIST_PKGS,
        LIST_REPOS,
        LIST_REPO_PKGS,
        LIST_UPGRADES.named("list_updates"),
        LIST_UPGRADES,
        MOD_REPO,
        low::MODIFIED,
        NORMALIZE_NAME,
        OWNER,
        apt_only::PARSE_ARCH,
        PURGE,
        REFRESH_DB,
        REMOVE,
        zypper_only::SEARCH,
        apt_only::SERVICES_NEED_RESTART,
        apt_only::SET_MARK,
        apt_only::SET_SELECTIONS,
        apt_only::SHOW,
        UNHOLD,
        UPGRADE,
        UPGRADE_AVAILABLE,
        low::VERIFY,
        VERSION,
        VERSION_CMP,
        OWNER.named("which"),
    ],
    states: &[
        state::<download::Downloaded>("downloaded"),
        state::<groups::GroupInstalled>("group_installed"),
        state::<hold::Held>("held"),
        state::<install::Installed>("installed"),
        state::<upgrade::Latest>("latest"),
        state::<hooks::Aggregate>("mod_aggregate"),
        state::<crate::beacon::OnState>("mod_beacon"),
        state::<hooks::Init>("mod_init"),
        state::<hooks::OnWatch>("mod_watch"),
        state::<rpm_only::PatchDownloaded>("patch_downloaded"),
        state::<rpm_only::PatchInstalled>("patch_installed"),
        state::<remove::Purged>("purged"),
        state::<remove::Removed>("removed"),
        state::<hold::Unheld>("unheld"),
        state::<upgrade::UpToDate>("uptodate"),
    ],
};

/// A package's versions as Salt writes them: with commas between, and empty if there is none.
fn written(versions: &Versions, name: &str) -> String {
    versions.get(name).map(|all| all.join(",")).unwrap_or_default()
}

fn change(old: impl Into<Value>, new: impl Into<Value>) -> Dict {
    dict! { "old" => old.into(), "new" => new.into() }
}

fn differences(before: &Versions, after: &Versions) -> Dict {
    let names: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = names.into_iter().filter(|name| before.get(*name) != after.get(*name));
    changed.map(|name| (name, change(written(before, name), written(after, name)))).collect()
}

fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect::<Vec<_>>().join(", ")
}
