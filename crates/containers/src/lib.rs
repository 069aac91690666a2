//! Docker's containers, images, networks and volumes: their execution functions and states.
//!
//! They are declared as those of `natron_modules` are, and do not know how they are reached.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::disallowed_fields, clippy::disallowed_methods, clippy::disallowed_types))]

mod container;
mod engine;
mod forms;
mod image;
mod network;
mod system;
mod volume;

use natron_modules::Module;

/// Every module, in alphabetical order.
#[rustfmt::skip]
pub const MODULES: &[Module] = &[
    DOCKER,
    container::MODULE,
    image::MODULE,
    network::MODULE,
    volume::MODULE,
];

#[rustfmt::skip]
const DOCKER: Module = {
    use self::container::{commands::*, functions::*};
    use self::{image::functions::*, network::functions::*, system::*, volume::*};
    Module {
        name: "docker",
        doc: "Work with Docker's containers, images, networks and volumes.",
        functions: &[
            BUILD, COMMIT, CONNECT_CONTAINER_TO_NETWORK, CONNECTED, COPY_FROM, COPY_TO, COPY_FROM.named("cp"), CREATE,
            CREATE_NETWORK, CREATE_VOLUME, DANGLING, DIFF, DISCONNECT_CONTAINER_FROM_NETWORK, EXISTS, IMAGES, IMPORT, INFO,
            INSPECT, INSPECT_CONTAINER, INSPECT_IMAGE, INSPECT_NETWORK, INSPECT_VOLUME, KILL, LIST_CONTAINERS, LIST_TAGS,
            LOAD, LOGIN, LOGOUT, LOGS, NETWORKS, PAUSE, PID, PORT, PRUNE, PS, PULL, PUSH, REMOVE_NETWORK, REMOVE_VOLUME,
            RENAME, RESOLVE_IMAGE_ID, RESOLVE_TAG, RESTART, RETCODE, RM, RMI, RUN, RUN_ALL, RUN_CONTAINER, RUN_STDERR,
            RUN_STDOUT, SAVE, SIGNAL, START, STATE, STOP, TAG, TOP, UNPAUSE, VERSION, VOLUMES, WAIT,
        ],
        states: &[],
    }
};
