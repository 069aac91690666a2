//! `natron console`.

use natron_config::MasterConfig;
use natron_console::Console;
use natron_data::{Dict, error};
use natron_ipc::Client;
use natron_rest::Server;

use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{self, Flag, Parsed, flag};
use crate::{Exit, Failure, daemon, fleet, logging, program, show, stream};

const NAME: &str = "natron console";

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("-h, --help", "help", Nothing, "Show this help"),
    flag("-c, --config-dir", "config_dir", Text("DIR"), "Read the configuration from here, not from /etc/salt"),
    flag("--port", "port", Text("NUMBER"), "Listen on this port, not on one that the system picks"),
];

pub(crate) fn run(line: &[String]) -> Exit {
    let misuse = |problem| Failure::usage(NAME, &problem);
    let Parsed { options, words } = optparse::parse(FLAGS, line).map_err(misuse)?;
    if options.flag("help") {
        let about = "Serves this master's web console on loopback until it is stopped, and prints a link that signs its\n\
                     holder in once, with the rights of whoever ran it.";
        return show(&format!("Usage: {NAME} [options]\n\n{about}\n\nOptions:{}", optparse::help(FLAGS)));
    } else if let Some(word) = words.first() {
        return Err(misuse(error!("it takes no arguments, and was given `{word}`")));
    }
    let port = options.get_str("port").map_or(Ok(0), |port| port.parse());
    let port = port.map_err(|_| misuse(error!("--port takes a number up to 65535")))?;
    let mut config = MasterConfig::load(&program::existing_config_dir(&options).map_err(misuse)?, &Dict::new())?;
    config.log.log_file = None;
    logging::start(&config.log)?;
    Client::connect(&config)?;

    let (console, path) = Console::for_link(&fleet::user())?;
    let server = Server::on_loopback(&config, port, console)?;
    daemon::become_master(&config)?;
    stream::print(&format!("http://{}{path}", server.address()?))?;
    stream::note("Open that link in a browser. It works once. To stop the console, press Ctrl-C.");
    match server.run()? {}
}
