//! The options of `salt-call`.

use crate::optparse::Takes::{Many, Nothing, Number, Text};
use crate::optparse::{Flag, flag, lacked};

#[rustfmt::skip]
pub(super) const FLAGS: &[Flag] = &[
    flag("-h, --help", "help", Nothing, "Show this help"),
    flag("--version", "version", Nothing, "Show the version"),
    flag("-V, --versions-report", "versions_report", Nothing, "Show the versions in Salt's layout"),
    flag("-d, --doc, --documentation", "doc", Nothing, "Describe the functions whose names start with a word"),
    flag("-g, --grains", "grains_run", Nothing, "Show this machine's grains"),

    flag("--local", "local", Nothing, "Use this machine's trees, not a master's"),
    flag("-c, --config-dir", "config_dir", Text("DIR"), "Read the configuration here, not in /etc/salt"),
    flag("--file-root", "file_root", Many("DIR"), "Use this state tree as `base`; may be repeated"),
    flag("--pillar-root", "pillar_root", Many("DIR"), "Use this pillar tree as `base`; may be repeated"),
    flag("-m, --module-dirs", "module_dirs", Many("DIR,..."), "Load Python modules from here too; may be repeated"),
    flag("--states-dir", "states_dirs", Text("DIR"), "Load Python states from here too"),
    flag("--id", "id", Text("ID"), "Use this minion id"),
    flag("--cachedir", "cachedir", Text("DIR"), "Keep the cache here"),
    flag("--saltfile", "saltfile", Text("FILE"), "Take default options from this Saltfile"),
    flag("--skip-grains", "skip_grains", Nothing, "Do not gather grains"),
    flag("--priv", "user", Text("USER"), "Run as this user"),
    flag("--no-parse", "no_parse", Text("NAME,..."), "Pass these named arguments as text, not YAML"),
    flag("--args-stdin", "args_stdin", Nothing, "Read more options and arguments from standard input, one a line"),
    flag("--retcode-passthrough", "retcode_passthrough", Nothing, "Exit with the function's own status"),

    flag("--output-diff", "state_output_diff", Nothing, "Hide states that changed nothing"),
    flag("--metadata", "print_metadata", Nothing, "Print the job's details with its result"),
    flag("--set-metadata", "metadata", Text("YAML"), "Add to those details"),

    flag("-l, --log-level", "log_level", Text("LEVEL"), "Log from trace, debug, info, warning or error up, or be quiet"),
    flag("--log-file", "log_file", Text("FILE"), "Log here, not in /var/log/salt/minion"),
    flag("--log-file-level", "log_level_logfile", Text("LEVEL"), "The level for that file"),

    flag("--master", "master", Text("HOST"), "Use this master, not the configured one"),
    flag("-t, --timeout", "auth_timeout", Number("SECONDS"), "How long to wait for a master to answer"),
    flag("--no-return-event", "no_return_event", Nothing, "Do not send the result to the master"),

    // These have nothing to act on, as there is no cache of grains, and no traceback.
    flag("--refresh-grains-cache", "refresh_grains_cache", Nothing, ""),
    flag("--hard-crash", "hard_crash", Nothing, ""),

    lacked("--return"),
    lacked("--proxyid"),
    lacked("--module-executors, --executor-opts"),
    lacked("-r, --resources, --tgt, --tgt-type"),
    lacked("--enable-profiling, --profiling-path"),
];
