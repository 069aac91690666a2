//! The options of `salt-call`.

use crate::optparse::Takes::{Many, Nothing, Number, Text};
use crate::optparse::{Flag, flag, lacked};

#[rustfmt::skip]
pub(super) const FLAGS: &[Flag] = &[
    flag("-g, --grains", "grains_run", Nothing, "Show this machine's grains"),

    flag("--local", "local", Nothing, "Use this machine's trees, not a master's"),
    flag("--file-root", "file_root", Many("DIR"), "Use this state tree as `base`; may be repeated"),
    flag("--pillar-root", "pillar_root", Many("DIR"), "Use this pillar tree as `base`; may be repeated"),
    flag("-m, --module-dirs", "module_dirs", Many("DIR,..."), "Load Python modules from here too; may be repeated"),
    flag("--states-dir", "states_dirs", Many("DIR"), "Load Python states from here too; may be repeated"),
    flag("--id", "id", Text("ID"), "Use this minion id"),
    flag("--cachedir", "cachedir", Text("DIR"), "Keep the cache here"),
    flag("--skip-grains", "skip_grains", Nothing, "Do not gather grains"),
    flag("--priv", "user", Text("USER"), "Run as this user"),
    flag("--retcode-passthrough", "retcode_passthrough", Nothing, "Exit with the function's own status"),

    flag("--output-diff", "state_output_diff", Nothing, "Hide states that changed nothing"),
    flag("--metadata", "print_metadata", Nothing, "Print the job's details with its result"),
    flag("--set-metadata", "metadata", Text("YAML"), "Add to those details"),

    flag("--master", "master", Text("HOST"), "Use this master, not the configured one"),
    flag("-t, --timeout", "auth_timeout", Number("SECONDS"), "How long to wait for a master to answer"),
    flag("--return", "return", Text("NAME,..."), "Give the result to these returners too"),
    flag("--no-return-event", "no_return_event", Nothing, "Do not send the result to the master"),

    // There is no cache of grains to refresh.
    flag("--refresh-grains-cache", "refresh_grains_cache", Nothing, ""),

    lacked("--proxyid"),
    lacked("--module-executors, --executor-opts"),
    lacked("-r, --resources, --tgt, --tgt-type"),
    lacked("--enable-profiling, --profiling-path"),
];
