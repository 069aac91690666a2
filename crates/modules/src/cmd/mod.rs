//! Running the user's own commands and scripts.

mod functions;
mod options;
mod script;
mod stateful;
mod states;

use self::functions::*;
pub use self::options::{Environment, Items, conclude, report};
use self::states::*;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "cmd",
    doc: "Run commands and scripts.",
    functions: &[
        EXEC_CODE,
        EXEC_CODE_ALL,
        HAS_EXEC,
        RETCODE,
        RUN,
        RUN_ALL,
        RUN_BG,
        RUN_CHROOT,
        RUN_STDERR,
        RUN_STDOUT,
        SCRIPT,
        SCRIPT_RETCODE,
        SHELL,
        SHELLS,
        WHICH,
        WHICH_BIN,
    ],
    states: &[
        state::<OnWatch>("mod_watch"),
        state::<Run>("run"),
        state::<RunScript>("script"),
        state::<Wait>("wait"),
        state::<WaitScript>("wait_script"),
        state::<Wait>("watch"),
    ],
};
