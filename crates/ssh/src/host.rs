//! One host of a roster, and how to sign in to it.

use std::path::PathBuf;
use std::time::Duration;

use natron_api::{Args, Extra, Ignored, Params};
use natron_config::expand_home;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail, dict, error, merge, warning};

/// A host's keys, and the options that give their defaults.
const DEFAULTS: [(&str, &str); 14] = [
    ("user", "ssh_user"),
    ("port", "ssh_port"),
    ("passwd", "ssh_passwd"),
    ("priv", "ssh_priv"),
    ("priv_passwd", "ssh_priv_passwd"),
    ("timeout", "ssh_timeout"),
    ("keepalive", "ssh_keepalive"),
    ("keepalive_interval", "ssh_keepalive_interval"),
    ("keepalive_count_max", "ssh_keepalive_count_max"),
    ("sudo", "ssh_sudo"),
    ("sudo_user", "ssh_sudo_user"),
    ("identities_only", "ssh_identities_only"),
    ("remote_port_forwards", "ssh_remote_port_forwards"),
    ("ssh_options", "ssh_options"),
];

/// The seconds that a connection stays open after its last use.
const PERSIST: u32 = 60;

/// A roster's entry, under Salt's keys.
#[derive(Params)]
struct Entry {
    host: Option<String>,
    #[default("root")]
    user: String,
    port: Option<u16>,
    passwd: Option<String>,
    #[alias("priv")]
    private_key: Option<String>,
    priv_passwd: Option<String>,
    #[default(60)]
    timeout: u32,
    #[default(true)]
    keepalive: bool,
    #[default(60)]
    keepalive_interval: u32,
    #[default(3)]
    keepalive_count_max: u32,
    #[default(false)]
    identities_only: bool,
    remote_port_forwards: Option<String>,
    ssh_options: Vec<String>,
    #[default(false)]
    sudo: bool,
    sudo_user: Option<String>,
    sudo_passwd: Option<String>,
    #[default(false)]
    tty: bool,
    thin_dir: Option<String>,
    #[default(false)]
    disable_wipe: bool,
    set_path: Option<String>,
    cmd_umask: Option<String>,
    ssh_pre_hook: Option<String>,
    ssh_pre_flight: Option<String>,
    ssh_pre_flight_args: Option<Value>,
    minion_opts: Option<Dict>,
    grains: Option<Dict>,
    mine_functions: Option<Dict>,
    #[default(false)]
    winrm: bool,
    _relenv: Ignored,
    others: Extra,
}

/// It holds passwords, so it has no `Debug`.
#[derive(Clone)]
pub struct Host {
    pub id: String,
    pub address: String,
    pub user: String,
    pub port: Option<u16>,
    /// The seconds that a connection stays open for the next job. With 0, each job signs in anew.
    pub persist: u32,
    pub(crate) password: Option<String>,
    pub(crate) key: Option<PathBuf>,
    pub(crate) passphrase: Option<String>,
    pub(crate) timeout: Duration,
    /// For `ssh`, before the defaults.
    pub(crate) ssh_arguments: Vec<String>,
    pub(crate) sudo: Option<Sudo>,
    pub(crate) tty: bool,
    pub(crate) thin_dir: Option<String>,
    pub(crate) wipe: bool,
    pub(crate) set_path: Option<String>,
    pub(crate) umask: Option<u32>,
    pub(crate) pre_hook: Option<String>,
    /// A script on the controller, and its arguments as a shell reads them.
    pub(crate) pre_flight: Option<(PathBuf, String)>,
    /// Its options as a minion.
    pub(crate) options: Packed,
}

#[derive(Clone)]
pub(crate) struct Sudo {
    pub user: String,
    pub password: Option<String>,
}

impl Host {
    /// What the entry leaves out comes from `roster_defaults`, and then from the other options.
    pub(crate) fn new(id: &str, given: &Dict, opts: &Dict) -> Result<Self> {
        let named = Dict::new();
        for (key, own) in DEFAULTS.iter().filter_map(|(key, option)| Some((key, opts.entry(*option)?))) {
            named.insert_at(*key, own.value, own.span);
        }
        named.update(&opts.get_dict("roster_defaults").unwrap_or_default());
        named.update(given);
        let entry = Args { positional: Vec::new(), named }.bind();
        let host = entry.and_then(|entry| Self::of(id, entry, opts));
        host.map_err(|problem| problem.context(format_args!("the roster's `{id}`")))
    }

    fn of(id: &str, entry: Entry, opts: &Dict) -> Result<Self> {
        if entry.winrm {
            bail!("Natron does not support `winrm`");
        }
        for (key, _, span) in entry.others.0.spanned() {
            let unknown = warning!("the key `{key}` of the roster's `{id}` is unknown, and is ignored").at(span);
            let known = DEFAULTS.iter().map(|(own, _)| *own).chain(["host", "thin_dir", "minion_opts", "grains"]);
            tracing::warn!("{}", unknown.suggest(&key.to_str(), known));
        }
        let text = |given: &Option<String>| given.clone().filter(|text| !text.is_empty());
        let address = text(&entry.host).unwrap_or_else(|| id.to_owned()).trim_matches(['[', ']']).to_owned();
        // A `ProxyCommand` hands both to a shell, and a roster may be made of what minions report.
        let is_plain = |word: &str| {
            !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "._-:@%+\\/".contains(c))
        };
        if !is_plain(&address) || !is_plain(&entry.user) {
            bail!("its host or its user has a character that no such name has");
        }
        let sudo = Sudo {
            user: text(&entry.sudo_user).unwrap_or_else(|| "root".to_owned()),
            password: text(&entry.sudo_passwd).or(text(&entry.passwd)),
        };
        let is_temporary = opts.flag("rand_thin_dir");
        let temporary = is_temporary.then(|| format!("/var/tmp/.natron-{}", natron_wire::nonce()));
        let persist = match opts.entry("ssh_control_persist") {
            Some(own) => <u32 as natron_api::FromValue>::from_value(&own.value).map_err(|why| why.at(own.span))?,
            None => PERSIST,
        };
        let script_arguments = match &entry.ssh_pre_flight_args {
            Some(Value::List(words)) => {
                Vec::from_iter(words.to_vec().iter().map(|word| natron_data::posix::quote(&word.to_str()))).join(" ")
            }
            line => line.as_ref().map(Value::to_string).unwrap_or_default(),
        };
        Ok(Self {
            id: id.to_owned(),
            address,
            user: entry.user.clone(),
            port: entry.port,
            // A forwarded port would stay open with the connection.
            persist: if text(&entry.remote_port_forwards).is_some() { 0 } else { persist },
            password: text(&entry.passwd),
            key: text(&entry.private_key).filter(|key| key != "agent-forwarding").map(|key| expand_home(&key)),
            passphrase: text(&entry.priv_passwd),
            timeout: Duration::from_secs(entry.timeout.max(1).into()),
            ssh_arguments: entry.ssh_arguments(opts),
            sudo: entry.sudo.then_some(sudo),
            tty: entry.tty,
            thin_dir: text(&entry.thin_dir).or(temporary),
            wipe: (opts.flag("ssh_wipe") || is_temporary) && !entry.disable_wipe,
            set_path: text(&entry.set_path),
            umask: entry.cmd_umask.as_deref().map(umask).transpose()?,
            pre_hook: text(&entry.ssh_pre_hook),
            pre_flight: text(&entry.ssh_pre_flight).map(|script| (expand_home(&script), script_arguments)),
            options: Packed::from_value(&entry.options(opts).into())?,
        })
    }
}

impl Entry {
    fn ssh_arguments(&self, opts: &Dict) -> Vec<String> {
        let mut options = Vec::new();
        if opts.flag("no_host_keys") {
            options.push("UserKnownHostsFile=/dev/null".to_owned());
        }
        if opts.flag("no_host_keys") || opts.flag("ignore_host_keys") {
            options.push("StrictHostKeyChecking=no".to_owned());
        }
        options.extend(opts.get_str("known_hosts_file").map(|file| format!("UserKnownHostsFile=\"{file}\"")));
        options.extend(self.identities_only.then(|| "IdentitiesOnly=yes".to_owned()));
        // Salt splits them as a shell does, so rosters put quotes around a value that has spaces.
        options.extend(self.ssh_options.iter().map(|option| unquoted(option)));
        if self.keepalive {
            options.push(format!("ServerAliveInterval={}", self.keepalive_interval));
            options.push(format!("ServerAliveCountMax={}", self.keepalive_count_max));
        }
        let forwards = self.remote_port_forwards.iter().flat_map(|all| all.split(',')).filter(|one| !one.is_empty());
        let file = opts.get_str("ssh_config_file").map(|file| format!("-F{}", expand_home(&file).display()));
        let options = options.into_iter().map(|option| format!("-o{option}"));
        options.chain(forwards.map(|forward| format!("-R{}", forward.trim()))).chain(file).collect()
    }

    fn options(&self, opts: &Dict) -> Dict {
        let options = Dict::new();
        let layers = [
            opts.get_dict("mine_functions")
                .filter(|own| !own.is_empty())
                .map(|functions| dict! { "mine_functions" => functions }),
            opts.get_dict("ssh_minion_opts"),
            self.minion_opts.clone(),
            opts.get_dict("ssh_grains").map(|grains| dict! { "grains" => grains }),
            self.grains.clone().map(|grains| dict! { "grains" => grains }),
            self.mine_functions.clone().map(|functions| dict! { "mine_functions" => functions }),
        ];
        for layer in layers.into_iter().flatten() {
            merge::update(&options, &layer.deep_copy(), false);
        }
        options
    }
}

/// `ProxyCommand="ssh -W %h:%p gate"` without its quotes. Those around a path are for `ssh` itself.
fn unquoted(option: &str) -> String {
    let inside = |text: &str| {
        let inner = ['"', '\'']
            .into_iter()
            .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote)));
        inner.unwrap_or(text).to_owned()
    };
    let option = inside(option);
    match option.split_once('=') {
        Some((name, value)) if !name.to_lowercase().ends_with("file") => format!("{name}={}", inside(value)),
        _ => option,
    }
}

/// Octal digits. Salt takes a plain number, so its users write 022, 027 and 077 as 18, 23 and 63.
fn umask(written: &str) -> Result<u32> {
    let radix = if ["18", "23", "63"].contains(&written) { 10 } else { 8 };
    let mask = u32::from_str_radix(written.trim_start_matches("0o"), radix).ok().filter(|mask| *mask <= 0o777);
    mask.ok_or_else(|| error!("`cmd_umask` must be octal, such as '0077'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_wins_over_the_defaults_and_they_over_the_options() {
        let defaults = dict! { "user" => "ops", "port" => 2200 };
        let opts = dict! { "ssh_user" => "x", "ssh_sudo" => true, "ssh_passwd" => "p", "roster_defaults" => defaults };
        let host = Host::new("web1", &dict! { "port" => "2222", "priv" => "/k" }, &opts).unwrap();
        assert_eq!((&*host.address, &*host.user, host.port), ("web1", "ops", Some(2222)));
        assert_eq!(host.key, Some("/k".into()));
        assert_eq!(host.sudo.unwrap().password.as_deref(), Some("p"));
    }

    #[test]
    fn a_name_that_is_an_option_or_a_command_is_refused() {
        for address in ["-oProxyCommand=x", "a;b", "$(a)", "a b"] {
            assert!(Host::new("web1", &dict! { "host" => address }, &Dict::new()).is_err(), "{address}");
        }
    }

    #[test]
    fn quotes_and_masks_are_read_as_rosters_write_them() {
        assert_eq!(unquoted("ProxyCommand=\"ssh -W %h:%p gate\""), "ProxyCommand=ssh -W %h:%p gate");
        assert_eq!(unquoted("IdentityFile=\"/a b\""), "IdentityFile=\"/a b\"");
        assert_eq!(
            ["0077", "63", "0o27", "9"].map(|mask| umask(mask).ok()),
            [Some(0o77), Some(0o77), Some(0o27), None]
        );
    }
}
