//! Functions and states that exercise Natron itself and leave the machine alone.

mod functions;
mod states;

use self::functions::*;
use self::states::*;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "test",
    doc: "Try out Natron and a tree without touching the machine.",
    functions: &[
        ARG,
        ARG.named("arg_clean"),
        ARG_REPR,
        ARG_TYPE,
        ASSERTION,
        COLLATZ,
        CONF_TEST,
        CROSS_TEST,
        ECHO,
        ECHO.named("outputter"),
        EXCEPTION,
        FALSE,
        FIB,
        GET_OPTS,
        KWARG,
        OPTS_PKG,
        PING,
        RANDOM_HASH,
        RANDOM_HASH.named("rand_str"),
        PROVIDER,
        PROVIDERS,
        RAISE_EXCEPTION,
        RAND_SLEEP,
        RETCODE,
        SLEEP,
        TRUE,
        TRY,
        VERSION,
        VERSIONS_INFORMATION,
        VERSIONS_REPORT,
        VERSIONS_REPORT.named("versions"),
    ],
    states: &[
        state::<CheckPillar>("check_pillar"),
        state::<Configurable>("configurable_test_state"),
        state::<FailWithChanges>("fail_with_changes"),
        state::<FailWithoutChanges>("fail_without_changes"),
        state::<OnWatch>("mod_watch"),
        state::<Nop>("nop"),
        state::<ShowNotification>("show_notification"),
        state::<SucceedWithChanges>("succeed_with_changes"),
        state::<SucceedWithoutChanges>("succeed_without_changes"),
    ],
};
