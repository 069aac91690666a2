//! Files, directories and links.

mod access;
mod accumulated;
pub(crate) mod backup;
mod cache;
mod clean;
mod directory;
mod edit;
mod functions;
pub(crate) mod generated;
mod housekeeping;
mod labels;
mod links;
mod managed;
mod moving;
mod patch;
pub(crate) mod paths;
mod payload;
mod presence;
mod recurse;
pub(crate) mod route;
mod selection;
mod serialize;
mod tidied;
mod wanted;

pub(crate) use self::access::{Mode, Ownership};
use self::backup::{DELETE_BACKUP, LIST_BACKUPS, RESTORE_BACKUP};
use self::edit::{APPEND, BLOCKREPLACE, COMMENT, COMMENT_LINE, LINE, PREPEND, REPLACE, SEARCH, UNCOMMENT, WRITE};
use self::functions::*;
use self::patch::PATCH;
use crate::{Module, state};

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "file",
    doc: "Manage files, directories and links.",
    functions: &[
        ACCESS, APPEND, APPLY_TEMPLATE_ON_CONTENTS, BASENAME, BLOCKREPLACE, CHATTR, CHECK_HASH, CHGRP, CHOWN, COMMENT,
        COMMENT_LINE, CONTAINS, CONTAINS_GLOB, CONTAINS_REGEX, COPY, DELETE_BACKUP, DIRECTORY_EXISTS, DIRNAME,
        DISKUSAGE, FILE_EXISTS, FIND, GET_DEVMM, GET_DIFF, GET_GID, GET_GROUP, GET_HASH, GET_MODE,
        GET_SELINUX_CONTEXT, GET_SOURCE_SUM, GET_SUM, GET_UID, GET_USER, GID_TO_GROUP, GREP, GROUP_TO_GID, IS_BLKDEV,
        IS_CHRDEV, IS_FIFO, IS_HARDLINK, IS_LINK, JOIN, LCHOWN, LINE, LINK, LIST_BACKUPS.named("list_backup"),
        LIST_BACKUPS, LSATTR, LSTAT, MAKEDIRS, MAKEDIRS_PERMS, MKDIR, MKNOD, MKNOD_BLKDEV, MKNOD_CHRDEV, MKNOD_FIFO,
        MOVE, NORMPATH, OPEN_FILES, PARDIR, PATCH, PATH_EXISTS_GLOB, PREPEND, READ, READDIR, READLINK, REMOVE,
        DELETE_BACKUP.named("remove_backup"), RENAME, REPLACE, RESTORECON, RESTORE_BACKUP, RMDIR, SEARCH, SED,
        SED_CONTAINS, SEEK_READ, SEEK_WRITE, SET_MODE, SET_SELINUX_CONTEXT, SOURCE_LIST, STATS, STATVFS, SYMLINK,
        TOUCH, TRUNCATE, UID_TO_USER, UNCOMMENT, USER_TO_UID, WRITE,
    ],
    states: &[
        state::<presence::Absent>("absent"),
        state::<accumulated::Accumulated>("accumulated"),
        state::<edit::Append>("append"),
        state::<edit::BlockReplace>("blockreplace"),
        state::<cache::Cached>("cached"),
        state::<edit::Comment>("comment"),
        state::<moving::Copy>("copy"),
        state::<cache::Decode>("decode"),
        state::<directory::Directory>("directory"),
        state::<presence::Exists>("exists"),
        state::<links::Hardlink>("hardlink"),
        state::<edit::KeyValue>("keyvalue"),
        state::<edit::Line>("line"),
        state::<managed::Managed>("managed"),
        state::<presence::Missing>("missing"),
        state::<crate::beacon::OnState>("mod_beacon"),
        state::<presence::Mknod>("mknod"),
        state::<cache::NotCached>("not_cached"),
        state::<patch::Patch>("patch"),
        state::<edit::Prepend>("prepend"),
        state::<housekeeping::Pruned>("pruned"),
        state::<recurse::Recurse>("recurse"),
        state::<moving::Rename>("rename"),
        state::<edit::Replace>("replace"),
        state::<housekeeping::RetentionSchedule>("retention_schedule"),
        state::<serialize::Serialize>("serialize"),
        state::<links::Symlink>("symlink"),
        state::<tidied::Tidied>("tidied"),
        state::<presence::Touch>("touch"),
        state::<edit::Uncomment>("uncomment"),
    ],
};
