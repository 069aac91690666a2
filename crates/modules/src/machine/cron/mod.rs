//! Users' crontabs. Only the part below Salt's marker line is managed.

mod functions;
mod schedule;
mod states;
mod table;

use self::functions::*;
use self::states::*;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "cron",
    doc: "Manage jobs and variables in users' crontabs.",
    functions: &[
        GET_ENTRY,
        LIST_TAB,
        LIST_TAB.named("ls"),
        RAW_CRON,
        RM_ENV,
        RM_JOB,
        RM_JOB.named("rm"),
        RM_SPECIAL,
        SET_ENV,
        SET_JOB,
        SET_SPECIAL,
        WRITE_CRON_FILE,
    ],
    states: &[
        state::<Absent>("absent"),
        state::<EnvAbsent>("env_absent"),
        state::<EnvPresent>("env_present"),
        state::<File>("file"),
        state::<Present>("present"),
    ],
};
