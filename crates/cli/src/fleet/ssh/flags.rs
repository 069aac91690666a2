//! The options of `salt-ssh`.

use crate::optparse::Takes::{Items, Many, Nothing, Number, Text};
use crate::optparse::{Flag, flag, lacked};

#[rustfmt::skip]
pub(super) const FLAGS: &[Flag] = &[
    flag("-r, --raw, --raw-shell", "raw_shell", Nothing, "Run a shell command, not a function"),
    flag("--bootstrap", "bootstrap", Text("MASTER"), "Make the hosts minions of this master, which is this machine"),
    flag("--roster", "roster", Text("KIND"), "Use a flat, dir, sshconfig, sshknownhosts, ansible or cache roster"),
    flag("--roster-file", "roster_file", Text("FILE"), "Read the roster here, not beside the configuration"),
    flag("-H, --hosts", "list_hosts", Nothing, "List the roster's hosts"),
    flag("--file-root", "file_root", Many("DIR"), "Use this state tree as `base`; may be repeated"),
    flag("--pillar-root", "pillar_root", Many("DIR"), "Use this pillar tree as `base`; may be repeated"),
    flag("--max-procs", "ssh_max_procs", Number("N"), "Work on N hosts at a time, not 25"),
    flag("-s, --static", "static", Nothing, "Print all results together, at the end"),
    flag("-v, --verbose", "verbose", Nothing, "Show the job id"),
    flag("--jid", "jid", Text("ID"), "Use this job id"),
    flag("--no-parse", "no_parse", Items("NAME,..."), "Pass these named arguments as text, not YAML"),

    flag("--user", "ssh_user", Text("NAME"), "Sign in as this user, not as root"),
    flag("--priv", "ssh_priv", Text("FILE"), "Sign in with this private key"),
    flag("--priv-passwd", "ssh_priv_passwd", Text("TEXT"), "The key's passphrase"),
    flag("--passwd", "ssh_passwd", Text("TEXT"), "The password, for signing in and for sudo"),
    flag("--askpass", "ssh_askpass", Nothing, "Ask for that password"),
    flag("--key-deploy", "ssh_key_deploy", Nothing, "Add the public key to each host's authorized_keys"),
    flag("--identities-only", "ssh_identities_only", Nothing, "Offer no other key of the agent's"),
    flag("--sudo", "ssh_sudo", Nothing, "Run the function through sudo"),
    flag("-i, --ignore-host-keys", "ignore_host_keys", Nothing, "Accept a host key that is unknown or has changed"),
    flag("--no-host-keys", "no_host_keys", Nothing, "Neither check host keys nor keep them"),

    flag("--ssh-option", "ssh_options", Many("NAME=VALUE"), "Give ssh this option; may be repeated"),
    flag("--remote-port-forwards", "ssh_remote_port_forwards", Text("SPEC,..."), "Forward ports, as ssh -R does"),
    flag("--disable-keepalive", "no_keepalive", Nothing, "Do not probe a silent connection"),
    flag("--keepalive-interval", "ssh_keepalive_interval", Number("SECONDS"), "Probe it this often, not each 60 seconds"),
    flag("--keepalive-count-max", "ssh_keepalive_count_max", Number("N"), "Give up after N probes, not 3"),
    flag("--control-persist", "ssh_control_persist", Number("SECONDS"), "Keep connections open this long, not 60 seconds"),

    flag("--builds", "ssh_builds_dir", Text("DIR"), "Send hosts the builds in this directory, such as natron-aarch64"),
    flag("--pre-flight", "ssh_run_pre_flight", Nothing, "Run the roster's `ssh_pre_flight`, even where it has run"),
    flag("-w, --wipe", "ssh_wipe", Nothing, "Leave nothing of Natron on the host, not even the history"),
    flag("-W, --rand-thin-dir", "rand_thin_dir", Nothing, "Work in a new directory on the host, and remove it"),

    // A Saltfile has these names for --disable-keepalive and --log-file.
    flag("--ssh-keepalive", "ssh_keepalive", Nothing, ""),
    flag("--ssh-log-file", "ssh_log_file", Text("FILE"), ""),

    // These serve Salt's Python bundle and its caches. Natron sends neither, and a host gets any file that it asks for.
    flag("-t, --regen-thin, --thin", "regen_thin", Nothing, ""),
    flag("--relenv", "relenv", Nothing, ""),
    flag("--refresh, --refresh-cache", "refresh_cache", Nothing, ""),
    flag("--extra-filerefs", "extra_filerefs", Text("URL,..."), ""),
    flag("--min-extra-modules", "min_extra_mods", Text("NAME,..."), ""),
    flag("--thin-extra-modules", "thin_extra_mods", Text("NAME,..."), ""),
    flag("--thin-exclude-saltexts", "thin_exclude_saltexts", Nothing, ""),
    flag("--python2-bin", "python2_bin", Text("FILE"), ""),
    flag("--python3-bin", "python3_bin", Text("FILE"), ""),

    lacked("--update-roster, --scan-ports, --scan-timeout"),
];
