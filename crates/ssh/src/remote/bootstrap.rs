//! Makes this machine a minion. It is done with states, so it can be previewed, repeated and undone.

use std::path::Path;

use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, dict, error, packed};
use natron_session::Session;

use super::channel::Channel;
use crate::protocol::{Answer, Question};

const BIN: &str = "/usr/local/bin";
const CONFIGURATION: &str = "/etc/salt/minion.d/bootstrap.conf";
const UNIT: &str = include_str!("../../../../packaging/salt-minion.service");

/// The results of the run so far.
struct Run<'a> {
    session: &'a Session,
    test: bool,
    results: Dict,
    has_failed: bool,
}

pub(super) fn run(session: &Session, channel: &Channel, options: &Dict, test: bool) -> Result<Packed> {
    if !nix::unistd::geteuid().is_root() {
        return Err(error!("a bootstrap needs root").hint("sign in as root, or pass --sudo"));
    }
    let me = std::env::current_exe().map_err(|cause| error!("cannot find this program's own path: {cause}"))?;
    let packaged = is_packaged()?;
    let has_systemd = Path::new("/run/systemd/system").is_dir();
    let mut run = Run { session, test, results: Dict::new(), has_failed: false };
    run.apply(installation(&me, packaged, has_systemd, options))?;
    let is_changed = run.results.values().iter().filter_map(Value::as_dict).any(|result| result.flag("changes"));
    if !run.has_failed && !test {
        run.add("natron_|-key_|-key_|-accepted", present_key(channel));
    }
    if !run.has_failed && !test {
        run.apply(startup(packaged, has_systemd, is_changed))?;
    }
    let retcode = if run.has_failed { 2 } else { 0 };
    Ok(packed! { "return" => Packed::from_value(&run.results.into())?, "retcode" => retcode, "out" => "highstate" })
}

impl Run<'_> {
    fn apply(&mut self, states: Dict) -> Result<()> {
        let done = self.session.run("state.high", Args::of([states]).with("test", self.test))?;
        let results = done.value.as_dict().ok_or_else(|| error!("{}", done.value))?;
        for (name, result) in results.items() {
            self.add(&name.to_str(), result.as_dict().cloned().unwrap_or_default());
        }
        Ok(())
    }

    fn add(&mut self, name: &str, result: Dict) {
        self.has_failed |= result.get("result") == Some(false.into());
        result.insert("__run_num__", self.results.len());
        self.results.insert(name, result);
    }
}

/// Whether Natron's package is installed. Salt's own minion is not replaced.
fn is_packaged() -> Result<bool> {
    let mut is_packaged = false;
    for directory in ["/usr/bin", BIN] {
        let link = Path::new(directory).join("salt-minion");
        match link.canonicalize() {
            Ok(program) if program.ends_with("natron") => is_packaged |= directory != BIN,
            Ok(_) => {
                return Err(error!("{} is another minion's, and is left as it is", link.display())
                    .hint("remove its package first; its key and configuration are then taken over"));
            }
            Err(_) => {}
        }
    }
    Ok(is_packaged)
}

/// Adds a state that runs after those before it, and only if they have succeeded.
fn declare(states: &Dict, id: &str, [module, function]: [&str; 2], arguments: Dict) {
    arguments.update(&dict! { "order" => states.len() + 1, "failhard" => true });
    let arguments = arguments.items().into_iter().map(|(name, own)| Value::from(dict! { name => own }));
    states.insert(id, dict! { module => Vec::from_iter(arguments.chain([function.into()])) });
}

fn installation(me: &Path, packaged: bool, has_systemd: bool, options: &Dict) -> Dict {
    let (states, program) = (Dict::new(), format!("{BIN}/natron"));
    if !packaged {
        if Path::new(&program) != me {
            let arguments = dict! { "source" => &*me.to_string_lossy(), "mode" => "0755", "makedirs" => true };
            arguments.insert("show_changes", false);
            declare(&states, &program, ["file", "managed"], arguments);
        }
        for name in ["salt-call", "salt-minion"] {
            declare(&states, &format!("{BIN}/{name}"), ["file", "symlink"], dict! { "target" => &program });
        }
        if has_systemd {
            let arguments = dict! { "contents" => UNIT.replace("/usr/bin", BIN), "mode" => "0644" };
            declare(&states, "/etc/systemd/system/salt-minion.service", ["file", "managed"], arguments);
        }
    }
    let arguments = dict! { "dataset" => options, "serializer" => "yaml", "mode" => "0640", "makedirs" => true };
    declare(&states, CONFIGURATION, ["file", "serialize"], arguments);
    states
}

/// The private key is made here, and never leaves.
fn present_key(channel: &Channel) -> Dict {
    let present = || {
        let config = MinionConfig::load(Path::new("/etc/salt"), &Dict::new())?;
        match channel.ask(vec![Question::Accept(natron_minion::public_key(&config)?)])?.remove(0)? {
            Answer::Value(is_new) => Ok(is_new.view().is_truthy()),
            _ => Err(error!("salt-ssh gave the wrong kind of answer")),
        }
    };
    let (result, comment, changes) = match present() {
        Ok(true) => (true, "The master has accepted the key".to_owned(), dict! { "key" => "accepted" }),
        Ok(false) => (true, "The key is already accepted".to_owned(), Dict::new()),
        Err(problem) => (false, problem.to_string(), Dict::new()),
    };
    dict! { "name" => "key", "result" => result, "comment" => comment, "changes" => changes }
}

fn startup(packaged: bool, has_systemd: bool, is_changed: bool) -> Dict {
    let program = format!("{}/salt-minion", if packaged { "/usr/bin" } else { BIN });
    let states = Dict::new();
    if has_systemd {
        if is_changed {
            let restart = "systemctl daemon-reload && systemctl restart salt-minion";
            declare(&states, "restart", ["cmd", "run"], dict! { "name" => restart });
        }
        declare(&states, "salt-minion", ["service", "running"], dict! { "enable" => true });
    } else {
        tracing::warn!("There is no systemd, so nothing will start salt-minion after a reboot, or restart it now");
        let is_running =
            "grep -qs salt-minion /proc/$(cat /var/run/salt-minion.pid)/cmdline && test -s /var/run/salt-minion.pid";
        declare(
            &states,
            "salt-minion",
            ["cmd", "run"],
            dict! { "name" => format!("{program} -d"), "unless" => is_running },
        );
    }
    states
}
