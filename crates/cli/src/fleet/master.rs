//! `salt-master`, and the worker processes that it starts.

use std::fs::File;
use std::os::fd::AsFd;

use natron_config::MasterConfig;
use natron_data::error;

use crate::daemon::{self, Service};
use crate::program::Program;
use crate::{Exit, Failure, logging, status};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-master",
    command: "master",
    usage: "[options]",
    about: "Serves files and pillar to minions, sends them jobs, and keeps the results.",
    flags: daemon::FLAGS,
    run,
};

fn run(name: &str, line: &[String]) -> Exit {
    daemon::run(&PROGRAM, name, line, |directory, options| {
        let config = MasterConfig::load(&directory, &options)?;
        logging::start(&config.log).map_err(|problem| Failure::usage(name, &problem))?;
        for warning in config.audit()? {
            tracing::warn!("{warning}");
        }
        let service = Service::start(&config.opts)?;
        let pruned = config.for_minion(&config.id).and_then(|own| natron_session::prune_history(&own));
        pruned.unwrap_or_else(|problem| tracing::warn!("{problem}"));
        natron_master::serve(config, || service.ready())?;
        Ok(status::OK)
    })
}

/// The master's socket comes as standard input, where the commands that templates run must not find it.
pub(crate) fn worker() -> Exit {
    natron_host::survive_signals();
    let take_socket = || {
        let socket = std::io::stdin().as_fd().try_clone_to_owned()?;
        nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
        Ok::<_, std::io::Error>(socket)
    };
    let socket = take_socket().map_err(|cause| error!("cannot start as a worker: {cause}"))?;
    natron_runner::serve_tasks(socket.into(), |config| logging::start(&config.log))?;
    Ok(status::OK)
}
