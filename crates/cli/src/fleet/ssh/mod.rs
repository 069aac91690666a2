//! `salt-ssh`: runs a function on a roster's hosts, and prints the results as they come.

mod flags;
mod report;

use std::fs::{self, File};
use std::io::IsTerminal;
use std::os::unix::fs::FileExt;

use natron_config::MasterConfig;
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Result, dict, error};
use natron_ipc::TargetSpec;
use natron_ssh::{Client, Job, Selection};

use super::{Invocation, sign_in};
use crate::call::settings;
use crate::optparse::Parsed;
use crate::program::{self, Program};
use crate::{Exit, Failure, daemon, logging, output, status};

/// As for `salt`. Salt's own `salt-ssh` exits with 0.
const NO_MATCH: u8 = 2;

pub(crate) const PROGRAM: Program = Program {
    name: "salt-ssh",
    command: "ssh",
    usage: "[options] '<target>' <function> [arguments]",
    about: "Runs a function on hosts that have no minion. The target picks them from a roster, or is USER@HOST.",
    flags: &[program::COMMON, flags::FLAGS, super::flags::TARGET, output::FLAGS, program::LOG_LEVEL],
    run: |name, line| PROGRAM.start(name, line, |parsed| execute(&Invocation::new(name, settle(parsed)?)?)),
};

/// Turns flags into the options that they stand for.
fn settle(parsed: Parsed) -> Result<Parsed, Failure> {
    let options = &parsed.options;
    for password in ["ssh_passwd", "ssh_priv_passwd"].into_iter().filter_map(|name| options.get(name)) {
        _ = hide_from_process_list(&password.to_str());
    }
    if options.flag("ssh_askpass") {
        let password =
            sign_in::ask("Password", true).map_err(|cause| error!("cannot ask for the password: {cause}"))?;
        options.insert("ssh_passwd", password);
    }
    if options.flag("no_keepalive") {
        options.insert("ssh_keepalive", false);
    }
    if let Some(file) = options.get("ssh_log_file").filter(|_| !options.contains("log_file")) {
        options.insert("log_file", file);
    }
    settings::set_roots(options)?;
    Ok(parsed)
}

/// Blanks the words of this process's own command line that give a password.
fn hide_from_process_list(password: &str) -> Option<()> {
    // Its 48th field is the address of the command line.
    let start = fs::read_to_string("/proc/self/stat").ok()?.rsplit(')').next()?.split(' ').nth(46)?.parse().ok()?;
    let mut line = fs::read("/proc/self/cmdline").ok()?;
    for word in line.split_mut(|byte| *byte == 0).skip(1) {
        if let Some(before) = word.strip_suffix(password.as_bytes()).filter(|own| own.is_empty() || own.ends_with(b"="))
        {
            let kept = before.len();
            word[kept..].fill(b' ');
        }
    }
    File::options().write(true).open("/proc/self/mem").ok()?.write_all_at(&line, start).ok()
}

fn execute(given: &Invocation<'_>) -> Exit {
    let mut client = Client::new(&given.config, &super::user(), natron_runner::perform)?;
    client.reports_progress = std::io::stderr().is_terminal();
    if given.options.flag("list_hosts") {
        let hosts = client.select(&TargetSpec::new(Packed::of("*"), "glob"))?.hosts;
        let addresses = Dict::from_iter(hosts.into_iter().map(|host| (host.id, host.address)));
        given.printer.show(&dict! { client.roster_name() => addresses }.into(), None, false)?;
        return Ok(status::OK);
    }
    let (target, job) = job(given)?;
    let target_spec = given.target_spec(target)?;
    let mut selection = client.select(&target_spec)?;
    if selection.hosts.is_empty() && target_spec.tgt_type == "glob" {
        selection.hosts.extend(client.unlisted(target)?);
    }
    if selection.hosts.is_empty() && selection.failed.is_empty() {
        return Err(Failure::new(NO_MATCH, no_match(&client)));
    }
    report::follow(given, &client, selection, &job)
}

fn job<'a>(given: &'a Invocation<'_>) -> Result<(&'a str, Job), Failure> {
    let is_raw = given.options.flag("raw_shell");
    if is_raw && given.options.flag("ssh_sudo") {
        tracing::warn!("As in Salt, a raw command does not go through sudo unless it starts with `sudo`");
    }
    match (&given.words[..], given.text("bootstrap")) {
        ([target, words @ ..], Some(master)) if !is_raw => {
            let args = given.args(words);
            let test = args.named.remove("test").is_some_and(|test| test.is_truthy());
            if !args.positional.is_empty() || !args.named.is_empty() {
                return Err(
                    given.misuse(&error!("--bootstrap takes a target, and no function or argument but test=True"))
                );
            }
            Ok((target, Job::Bootstrap { master, test }))
        }
        ([target, words @ ..], None) if is_raw && !words.is_empty() => Ok((target, Job::Raw(words.join(" ")))),
        ([target, function, words @ ..], None) => Ok((target, Job::call(function, &given.args(words))?)),
        _ => Err(given.misuse(&error!("it takes a target and a function, as in `{} '*' test.ping`", given.name))),
    }
}

/// The configuration that `salt-ssh` would have. `options` gets those of `salt-ssh` in a Saltfile.
pub(crate) fn configure(options: &Dict) -> Result<MasterConfig> {
    program::apply_saltfile(PROGRAM.name, &PROGRAM.flags(), options)?;
    options.insert("__cli", PROGRAM.name);
    let own = options.shallow_copy();
    own.remove("id");
    MasterConfig::load(&program::existing_config_dir(options)?, &own)
}

/// The roster's hosts that a compound target means, each with its grains or why it has given none.
pub(crate) fn hosts_with_grains(options: &Dict, target: &str) -> Result<Vec<(String, Result<Dict>)>> {
    let client = Client::new(&configure(options)?, &super::user(), natron_runner::perform)?;
    let Selection { hosts, failed, .. } = client.select(&TargetSpec::new(Packed::of(target), "compound"))?;
    if hosts.is_empty() && failed.is_empty() {
        return Err(no_match(&client));
    }
    let failed = failed.into_iter().map(|ending| (ending.id.clone(), Err(error!("{}", ending.value()))));
    Ok(hosts.iter().map(|host| host.id.clone()).zip(client.grains(&hosts)).chain(failed).collect())
}

fn no_match(client: &Client) -> Diagnostic {
    error!("No matching targets found in roster.")
        .hint(format!("the roster is {}; `salt-ssh -H` lists its hosts", client.roster_name()))
}

/// The host's end, which only `salt-ssh` starts.
pub(crate) fn serve_on_host(words: &[String]) -> Exit {
    natron_ssh::remote::serve(words, |config| {
        logging::start(&config.log)?;
        daemon::become_user(None, &config.opts).map_err(|failure| error!("{}", failure.message))
    })?;
    Ok(status::OK)
}
