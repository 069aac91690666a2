//! The host's end: runs one task as a minion would, with the controller for its master.

mod bootstrap;
mod channel;
mod link;

use std::fs::{self, File, Permissions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::rc::Rc;

use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::msgpack::Packed;
use natron_data::{Result, Value, bail, dict, error, posix};
use natron_host::failure;
use natron_minion::Call;
use nix::unistd;
use rustix::fs::Mode;

use self::channel::Channel;
use self::link::Link;
use crate::protocol::{FromHost, Task, VERSION, Work};

/// The subcommand that `start.sh` runs.
pub const COMMAND: &str = "ssh-host";

/// The most of a job's log that is sent, from its end.
const MAX_LOG: u64 = 1 << 20;

/// `words` are a version alone, which is only compared, or a version, a mark and the private directory. `prepare`
/// readies the process for a configuration, as by starting its log.
pub fn serve(words: &[String], prepare: impl FnOnce(&MinionConfig) -> Result<()>) -> Result<()> {
    let (mark, directory) = match words {
        [version, ..] if version != VERSION => bail!("this Natron speaks version {VERSION}, and not {version}"),
        [_] => return Ok(()),
        [_, mark, directory] => (mark, Path::new(directory)),
        _ => bail!("only salt-ssh starts this command"),
    };
    let (channel, mut log) = Channel::take_over().map_err(|cause| error!("cannot take over the login: {cause}"))?;
    // A job goes on if the connection breaks, as one that restarts the network must. Nor can it use the terminal.
    _ = unistd::setsid();
    let in_use = File::open(directory).and_then(|own| own.lock_shared().map(|()| own));
    let (task, channel) = (channel.greet(mark)?, Rc::new(channel));
    let outcome = catch_unwind(AssertUnwindSafe(|| perform(&task, directory, &channel, prepare)));
    let result = outcome.unwrap_or_else(|_| Err(error!("Natron stopped on a bug of its own")));
    // Of several runs, the last to end does it.
    if task.wipe && in_use.as_ref().is_ok_and(|own| own.unlock().is_ok() && own.try_lock().is_ok()) {
        wipe(directory, task.thin_dir.as_deref()).unwrap_or_else(|problem| tracing::error!("{problem}"));
    }
    let mut text = Vec::new();
    let start = log.metadata().map_or(0, |own| own.len().saturating_sub(MAX_LOG));
    _ = log.seek(SeekFrom::Start(start)).and_then(|_| log.take(MAX_LOG).read_to_end(&mut text));
    channel.tell(&FromHost::Done { result, log: String::from_utf8_lossy(&text).into_owned() })
}

fn wipe(directory: &Path, thin_dir: Option<&str>) -> Result<()> {
    // Nothing else is removed, whatever the command line says.
    if directory.file_name().is_some_and(|name| *name == *format!(".natron-{}", unistd::geteuid())) {
        fs::remove_dir_all(directory).map_err(|cause| failure("remove", directory, &cause))?;
    }
    // A `thin_dir` goes too, if nothing else is in it.
    thin_dir
        .filter(|own| directory.parent() == Some(Path::new(own)))
        .into_iter()
        .for_each(|own| _ = fs::remove_dir(own));
    Ok(())
}

fn perform(
    task: &Task,
    directory: &Path,
    channel: &Rc<Channel>,
    prepare: impl FnOnce(&MinionConfig) -> Result<()>,
) -> Result<Packed> {
    let config = configure(task, directory)?;
    prepare(&config)?;
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    config.check_restrictions()?;
    if let Some(mask) = task.umask {
        rustix::process::umask(Mode::from_raw_mode(mask));
    }
    let (opts, link) = (config.opts.clone(), Link::new(channel.clone(), task, &config));
    // The process ends with the job, so nothing is gained by freeing it piece by piece.
    let session = std::mem::ManuallyDrop::new(Call::local(config).session_with(link.clone())?);
    if task.reports_progress {
        let channel = channel.clone();
        session.on_progress(Box::new(move |own| {
            _ = channel.tell(&FromHost::Progress { done: own.done, total: own.total, label: own.label.to_owned() });
        }));
    }
    let (function, arguments) = match &task.work {
        Work::Call { function, arguments } => (function, arguments),
        Work::Bootstrap { options, test } => return bootstrap::run(&session, channel, &options.view().dict(), *test),
    };
    opts.insert("fun", function);
    opts.insert("arg", arguments.view().value()?);
    // As in Salt, the tree's own Python is there with no `saltutil.sync_all`.
    let has_synced = opts.get_str("extension_modules").is_some_and(|own| Path::new(&*own).exists());
    if (task.has_python || has_synced) && !function.starts_with("saltutil.sync_") {
        let args = Args::default().with("saltenv", task.python_environments.clone());
        session.run("saltutil.sync_all", args).map_err(|problem| problem.context("cannot sync the tree's Python"))?;
    }
    let result = natron_minion::result_of(&session, function, arguments);
    link.remember();
    Ok(result)
}

/// Each id has a configuration, a cache and a history of its own, apart from any minion on the machine.
fn configure(task: &Task, directory: &Path) -> Result<MinionConfig> {
    let root = directory.join("hosts").join(posix::url_quote(task.id.as_bytes(), true).replace("..", "%2E%2E"));
    let conf_dir = root.join("etc/salt");
    let private = fs::set_permissions(directory, Permissions::from_mode(0o700));
    private.map_err(|cause| failure("protect", directory, &cause))?;
    // On a full disk, the job may be the one that clears it.
    _ = fs::create_dir_all(&conf_dir);
    // A second state run waits for the first, where Salt would start both.
    let options = dict! { "state_queue" => true, "log_file" => Value::None };
    options.update(&task.options.view().dict());
    options.update(&dict! { "id" => &task.id, "root_dir" => &*root.to_string_lossy(), "file_client" => "remote" });
    options.update(&dict! { "__cli" => "salt-ssh", "thin_dir" => &*directory.to_string_lossy() });
    MinionConfig::load(&conf_dir, &options)
}
