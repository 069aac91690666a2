//! Jobs for a roster's hosts, from `salt-run`, an orchestration or the API.

use std::path::{Path, PathBuf};

use natron_api::{Args, FromValue, Ignored, function, words};
use natron_config::MasterConfig;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Kind, Result, Value, bail, dict, error};
use natron_ipc::{Batching, JobSpec, SshCall, clock};
use natron_ssh::{Client, Job, Selection};

use crate::{Module, Runner, target_spec};

pub(crate) const MODULE: Module =
    Module { name: "ssh", doc: "Reach a roster's hosts, as `salt-ssh` does.", functions: &[CMD], states: &[] };

/// The options that a caller of the API may set. None runs a command on the master, or writes a file that it names.
const CALLERS_OPTIONS: &str = "ignore_host_keys no_host_keys rand_thin_dir roster ssh_identities_only ssh_keepalive \
    ssh_keepalive_count_max ssh_keepalive_interval ssh_key_deploy ssh_max_procs ssh_passwd ssh_port ssh_priv \
    ssh_priv_passwd ssh_run_pre_flight ssh_sudo ssh_sudo_user ssh_timeout ssh_user ssh_wipe";

/// The same for OpenSSH's own options, in lower case.
const CALLERS_SSH_OPTIONS: &str = "ciphers connecttimeout hostkeyalgorithms kexalgorithms loglevel macs port \
    serveralivecountmax serveraliveinterval stricthostkeychecking";

impl Runner {
    /// A client for the roster, with some of `salt-ssh`'s options over the master's.
    pub fn ssh_client(&self, options: &Dict) -> Result<Client> {
        let opts = self.config.opts.shallow_copy();
        opts.remove("jid");
        opts.update(&options.items().into_iter().filter(|(_, value)| !value.is_none()).collect());
        Client::new(&MasterConfig { opts, ..self.config.clone() }, &self.user, crate::perform)
    }
}

fn job_of(job_spec: &JobSpec) -> Job {
    Job::Call { function: job_spec.fun.view().as_str().unwrap_or_default().to_owned(), arguments: job_spec.arg.clone() }
}

/// The same as [`natron_ipc::Client::gather`].
pub(crate) fn gather(runner: &Runner, job_spec: &JobSpec, batching: &Batching, options: &Dict) -> Result<Dict> {
    if job_spec.extra.view().is_truthy() {
        bail!("Natron does not support `ret` with `ssh`");
    }
    let client = runner.ssh_client(options)?;
    let selection = client.select(&job_spec.target_spec)?;
    let endings = client.gather(selection, &job_of(job_spec), batching)?;
    Ok(endings.iter().map(|ending| (&ending.id, ending.report())).collect())
}

fn details(client: Client, selection: Selection, job: &Job) -> Result<Dict> {
    let endings = client.gather(selection, job, &Args::default().bind()?)?;
    let results = Dict::new();
    for ending in endings {
        let details = ending.details(job);
        details.insert("_stamp", clock::stamp());
        results.insert(ending.id, details);
    }
    Ok(results)
}

/// Runs a function on a roster's hosts, and gives each one's result under `return`, beside its details.
///
/// ```console
/// $ salt-run ssh.cmd 'web*' test.ping
/// ```
#[function]
fn cmd(
    runner: &Runner,
    /// The hosts, as a target such as `web*`.
    tgt: Value,
    /// The function, such as `test.ping`.
    fun: String,
    /// The function's positional arguments.
    arg: Vec<Value>,
    /// The roster's `timeout` says how long a login may take.
    _timeout: Ignored,
    /// The kind of target, such as `glob`, `list` or `pcre`.
    #[default("glob")]
    tgt_type: String,
    /// The function's named arguments.
    kwarg: Option<Dict>,
) -> Result<Dict> {
    let client = runner.ssh_client(&Dict::new())?;
    let selection = client.select(&target_spec(&tgt, &tgt_type)?)?;
    let job = Job::call(&fun, &Args { positional: arg, named: kwarg.unwrap_or_default() })?;
    let results = details(client, selection, &job)?;
    let has_failed = results.values().iter().filter_map(Value::as_dict).any(|own| own.flag("retcode"));
    runner.retcode.set(has_failed.into());
    Ok(results)
}

/// A command of the API. It reaches only hosts that a roster lists.
pub(crate) fn serve(runner: &Runner, SshCall { job, options }: SshCall, grants: Option<Packed>) -> Result<Dict> {
    let (given, opts) = (options.view().dict(), &runner.config.opts);
    let refusal = |what: &str| {
        tracing::warn!("{} may not {what}", runner.user.escape_debug());
        error!("Authorization error occurred: {} may not {what}", runner.user).with_kind(Kind::Forbidden)
    };
    let work = match job.arg.view().texts().next().filter(|_| given.flag("raw_shell")) {
        Some(_) if !opts.flag("netapi_allow_raw_shell") || job.fun.view().as_str() != Some("cmd.run") => {
            return Err(error!("Raw shell option not allowed.").with_kind(Kind::Forbidden));
        }
        Some(line) => Job::Raw(line.to_owned()),
        None => job_of(&job),
    };
    let client = runner.ssh_client(&callers_options(&runner.config, &given)?)?;
    let selection = match grants {
        Some(grants) => {
            let grants = grants.view().items().map(View::value).collect::<Result<Vec<_>>>()?;
            client.select_as_granted(&job, &grants)?.ok_or_else(|| refusal("run that on those hosts"))?
        }
        None => client.select(&job.target_spec)?,
    };
    details(client, selection, &work)
}

/// As in Salt, what a caller may not set is left out.
fn callers_options(config: &MasterConfig, given: &Dict) -> Result<Dict> {
    let options = Dict::from_iter(CALLERS_OPTIONS.split(' ').filter_map(|name| Some((name, given.get(name)?))));
    // A form has only text, in which `false` would be true.
    for name in
        ["ignore_host_keys", "no_host_keys", "rand_thin_dir", "ssh_key_deploy", "ssh_run_pre_flight", "ssh_wipe"]
    {
        if let Some(text) = options.get_str(name) {
            options.insert(name, words::typed(&text));
        }
    }
    if options.flag("ssh_key_deploy") && options.contains("ssh_priv") {
        bail!("`ssh_key_deploy` leaves only the master's own key, and so takes no `ssh_priv`");
    }
    if let Some(name) = given.get("roster_file").filter(Value::is_truthy) {
        options.insert("roster_file", &*listed_roster(config, &name.to_str())?.to_string_lossy());
    }
    let listed = |options: &Dict| Vec::<String>::from_value(&options.get("ssh_options").unwrap_or_default());
    let (safe, refused): (Vec<_>, Vec<_>) = listed(given)?.into_iter().partition(|option| is_safe(option));
    if !refused.is_empty() || given.flag("ssh_remote_port_forwards") {
        tracing::warn!("A caller of the API gave ssh an option or a port forward that is unsafe, and so left out");
    }
    // Of two values `ssh` takes the first, so the master's own hold.
    options.update(&dict! { "ssh_options" => [listed(&config.opts)?, safe].concat() });
    Ok(options)
}

fn is_safe(option: &str) -> bool {
    let Some((name, value)) = option.split_once('=') else { return false };
    let is_plain = value.chars().all(|letter| letter.is_ascii_alphanumeric() || "+,-.@^_".contains(letter));
    // `ssh` writes to any other such file.
    (name.eq_ignore_ascii_case("UserKnownHostsFile") && value == "/dev/null")
        || (is_plain && CALLERS_SSH_OPTIONS.split(' ').any(|own| own.eq_ignore_ascii_case(name)))
}

/// A roster is a template, and an inventory may be a program. So it must be the master's own, or in one of its `rosters`.
fn listed_roster(config: &MasterConfig, name: &str) -> Result<PathBuf> {
    let directories = Vec::<String>::from_value(&config.opts.get("rosters").unwrap_or_default())?;
    let inside = |directory: &String| {
        let directory = Path::new(directory).canonicalize().ok()?;
        let files = [name, name.trim_start_matches('/')].map(|name| directory.join(name).canonicalize());
        files.into_iter().flatten().find(|file| file.starts_with(&directory) && file.is_file())
    };
    let own = Some(natron_ssh::roster_file(config)).filter(|own| own == Path::new(name));
    own.or_else(|| directories.iter().find_map(inside))
        .ok_or_else(|| error!("`roster_file` must name a file in one of the directories of the master's `rosters`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_options_with_plain_values_are_safe() {
        for option in ["StrictHostKeyChecking=no", "ciphers=aes256-gcm@openssh.com", "UserKnownHostsFile=/dev/null"] {
            assert!(is_safe(option), "{option}");
        }
        let refused = "ProxyCommand=x|pRoXyCoMmAnD=x|ProxyCommand x|ProxyCommand x Port=1| Port=1|Port=1 -oProxyJump=x|\
            Port=1\nLocalCommand=x|KnownHostsCommand=x|PKCS11Provider=x|Include=x|UserKnownHostsFile=/etc/x|Match exec x|=";
        for option in refused.split('|') {
            assert!(!is_safe(option), "{option}");
        }
    }
}
