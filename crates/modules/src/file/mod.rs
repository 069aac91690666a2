//! Files, folders and links.

mod access;
mod accumulated;
mod backup;
pub(crate) mod clean;
mod directory;
mod functions;
mod labels;
mod links;
mod managed;
mod moving;
pub(crate) mod paths;
mod payload;
mod presence;
mod recurse;
mod wanted;

pub(crate) use self::access::{Mode, Ownership};
use self::backup::{DELETE_BACKUP, LIST_BACKUPS, RESTORE_BACKUP};
use self::functions::*;
use crate::{Module, state};

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "file",
    doc: "Manage files, folders and links.",
    functions: &[
        BASENAME, DELETE_BACKUP, DIRECTORY_EXISTS, DIRNAME, FILE_EXISTS, IS_LINK, JOIN, LIST_BACKUPS, NORMPATH, PARDIR,
        PATH_EXISTS_GLOB, READ, READDIR, READLINK, RESTORE_BACKUP,
    ],
    states: &[
        state::<presence::Absent>("absent"),
        state::<accumulated::Accumulated>("accumulated"),
        state::<moving::Copy>("copy"),
        state::<directory::Directory>("directory"),
        state::<presence::Exists>("exists"),
        state::<links::Hardlink>("hardlink"),
        state::<managed::Managed>("managed"),
        state::<presence::Missing>("missing"),
        state::<presence::Mknod>("mknod"),
        state::<recurse::Recurse>("recurse"),
        state::<moving::Rename>("rename"),
        state::<links::Symlink>("symlink"),
        state::<presence::Touch>("touch"),
    ],
};
