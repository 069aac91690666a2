//! `salt-syndic`: joins this machine's master to the masters above it.

use natron_config::MasterConfig;
use natron_data::Dict;

use crate::daemon::{self, Service};
use crate::program::Program;
use crate::{Exit, Failure, logging, minion};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-syndic",
    command: "syndic",
    usage: "[options]",
    about: "Passes the jobs of a higher master to this machine's master, and their results back.",
    flags: daemon::FLAGS,
    run,
};

fn run(program: &str, line: &[String]) -> Exit {
    daemon::run(&PROGRAM, program, line, |directory, options| {
        let lower = MasterConfig::load(&directory, &Dict::new())?;
        let config = lower.for_syndic(&options)?;
        logging::start(&config.log).map_err(|problem| Failure::usage(program, &problem))?;
        lower.check_safety()?;
        config.check_link_safety()?;
        let service = Service::start(&config.opts)?;
        // SAFETY: the only other thread so far is the main one, which is waiting for this one to end.
        minion::exit_with(unsafe { natron_minion::serve_syndic(config, &lower, &|| service.ready()) })
    })
}
