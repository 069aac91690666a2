//! `salt-minion`: takes jobs from a master until it is stopped.

use natron_config::MinionConfig;
use natron_minion::Stopped;

use crate::daemon::{self, Service};
use crate::program::Program;
use crate::{Exit, Failure, logging, status};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-minion",
    command: "minion",
    usage: "[options]",
    about: "Connects to a master, and runs the jobs that it sends.",
    flags: daemon::FLAGS,
    run,
};

/// Salt's statuses.
const WRONG_MASTER: u8 = 42;
const REJECTED: u8 = 77;

fn run(program: &str, line: &[String]) -> Exit {
    daemon::run(&PROGRAM, program, line, |directory, options| {
        let config = MinionConfig::load(&directory, &options)?;
        // Salt puts the file under `root_dir` only if the configuration names it.
        if let Some(path) = options.get("pidfile") {
            config.opts.insert("pidfile", path);
        }
        logging::start(&config.log).map_err(|problem| Failure::usage(program, &problem))?;
        for warning in config.audit()? {
            tracing::warn!("{warning}");
        }
        let service = Service::start(&config.opts)?;
        // SAFETY: the only other thread so far is the main one, which is waiting for this one to end.
        exit_with(unsafe { natron_minion::serve(config, &|| service.ready()) })
    })
}

pub(crate) fn exit_with(served: Result<(), Stopped>) -> Exit {
    let (status, problem) = match served {
        Ok(()) => return Ok(status::OK),
        Err(Stopped::Failed(problem)) => (status::FAILED, problem),
        Err(Stopped::Rejected(problem)) => (REJECTED, problem),
        Err(Stopped::Impostor(problem)) => (WRONG_MASTER, problem),
    };
    if !tracing::enabled!(tracing::Level::ERROR) {
        return Err(Failure::new(status, problem));
    }
    tracing::error!("{problem}");
    Ok(status)
}

/// The process that takes a rollout's change back unless it is confirmed. Standard input has the minion's options.
pub(crate) fn watchdog() -> Exit {
    natron_host::survive_signals();
    let mut opts = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut opts)
        .map_err(|cause| natron_data::error!("cannot start: {cause}"))?;
    let config = MinionConfig::from_opts(natron_data::msgpack::View::parse(&opts)?.dict())?;
    // It must go on even if it cannot log.
    _ = logging::start(&config.log);
    let watched = natron_minion::Call::local(config).session().and_then(|own| natron_session::rollout::watch(&own));
    watched.inspect_err(|problem| tracing::error!("The rollout's watchdog has failed: {problem}"))?;
    Ok(status::OK)
}
