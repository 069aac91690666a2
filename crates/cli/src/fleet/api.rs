//! `salt-api`.

use natron_config::MasterConfig;
use natron_console::Console;
use natron_rest::Server;

use crate::daemon::{self, Service};
use crate::program::Program;
use crate::{Exit, Failure, logging};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-api",
    command: "api",
    usage: "[options]",
    about: "Serves the master's HTTP API. It reads `rest_cherrypy` in the master's options.",
    flags: daemon::FLAGS,
    run,
};

fn run(name: &str, line: &[String]) -> Exit {
    daemon::run(&PROGRAM, name, line, |directory, options| {
        let config = MasterConfig::load_for_api(&directory, &options)?;
        logging::start(&config.log).map_err(|problem| Failure::usage(name, &problem))?;
        config.check_safety()?;
        let server = Server::bind(&config, Console::for_api())?;
        let service = Service::start(&config.opts)?;
        service.ready();
        match server.run()? {}
    })
}
