//! Users.

mod absent;
mod create;
mod functions;
mod home;
mod present;

use natron_data::{Dict, Result, dict};
use natron_host::User;
use natron_host::providers::accounts::Accounts;

use self::functions::*;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "user",
    doc: "Add, change and remove users.",
    functions: &[
        ADD,
        CHFULLNAME,
        CHGID,
        CHGROUPS,
        CHHOME,
        CHHOMEPHONE,
        CHOTHER,
        CHROOMNUMBER,
        CHSHELL,
        CHUID,
        CHWORKPHONE,
        DELETE,
        GETENT,
        INFO,
        LIST_GROUPS,
        LIST_USERS,
        PRIMARY_GROUP,
        RENAME,
    ],
    states: &[state::<absent::Absent>("absent"), state::<present::Present>("present")],
};

/// The parts of the comment field, which has commas between them.
const GECOS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

fn gecos_parts(gecos: &str) -> [&str; 5] {
    let mut parts = gecos.splitn(GECOS.len(), ',');
    GECOS.map(|_| parts.next().unwrap_or_default())
}

/// A comment field with some of its parts replaced. It is left as written if they are the same.
fn with_gecos(gecos: &str, new: [Option<&str>; 5]) -> String {
    let old = gecos_parts(gecos);
    let parts: [&str; 5] = std::array::from_fn(|index| new[index].unwrap_or(old[index]));
    if parts == old { gecos.to_owned() } else { parts.join(",").trim_end_matches(',').to_owned() }
}

/// What `user.info` says.
fn describe(accounts: Accounts<'_>, user: &User) -> Result<Dict> {
    let User { name, passwd, uid, gid, gecos, home, shell } = user;
    let info = dict! {
        "gid" => *gid, "groups" => accounts.group_names(user)?, "home" => home, "name" => name, "passwd" => passwd,
        "shell" => shell, "uid" => *uid,
    };
    for (key, part) in GECOS.into_iter().zip(gecos_parts(gecos)) {
        info.insert(key, part);
    }
    Ok(info)
}

/// Removes a user with `userdel`.
fn remove(accounts: Accounts<'_>, name: &str, purge: bool, force: bool, local: bool) -> Result<()> {
    let options: Vec<_> =
        [(purge, "-r"), (force && !local, "-f")].into_iter().filter_map(|(on, option)| on.then_some(option)).collect();
    match accounts.change(if local { "luserdel" } else { "userdel" }, &options, name) {
        // Debian's `userdel -r` can fail for want of a mailbox, after it has done all the rest.
        Err(problem) if problem.message().contains("/mail") && accounts.user(name)?.is_none() => Ok(()),
        outcome => outcome,
    }
}
