//! `--auth`: a command that is given as someone whom `external_auth` knows.

use std::fs::{self, File};
use std::io::{self, BufRead, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use natron_config::expand_home;
use natron_data::{Result, error};
use natron_ipc::{Client, Password};
use rustix::termios::{self, LocalModes, OptionalActions};

use super::Invocation;

impl Invocation<'_> {
    fn token_file(&self) -> PathBuf {
        expand_home(&self.config.opts.get_str("token_file").unwrap_or_else(|| "~/.salt_token".into()))
    }

    /// A connection that has signed in, if the command line asks for one or a good token has been kept.
    pub(super) fn signed_in(&self) -> Result<Option<Client>> {
        let Some(eauth) = self.text("eauth") else {
            let Ok(token) = fs::read_to_string(self.token_file()) else { return Ok(None) };
            return Ok(Client::if_running(&self.config)?
                .and_then(|mut master| master.present(token.trim()).is_ok().then_some(master)));
        };
        let mut master = Client::connect(&self.config)?;
        let given = |key, is_secret| match self.text(key) {
            Some(text) => Ok(text),
            None => ask(key, is_secret).map_err(|cause| error!("cannot ask for the {key}: {cause}")),
        };
        let (username, password) = (given("username", false)?, given("password", true)?);
        let make_token = self.options.flag("mktoken");
        if let Some(token) =
            master.sign_in(Password { eauth, username, password, make_token, ..Password::default() })?.token
        {
            let path = self.token_file();
            _ = fs::remove_file(&path);
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            file.and_then(|mut file| file.write_all(token.as_bytes()))
                .map_err(|cause| error!("cannot write {}: {cause}", path.display()))?;
        }
        Ok(Some(master))
    }
}

pub(super) fn ask(what: &str, is_secret: bool) -> io::Result<String> {
    let input = io::stdin();
    let mut answer = String::new();
    let usual = termios::tcgetattr(&input).ok().filter(|_| is_secret);
    if let Some(mut quiet) = usual.clone() {
        quiet.local_modes = quiet.local_modes.difference(LocalModes::ECHO) | LocalModes::ECHONL;
        termios::tcsetattr(&input, OptionalActions::Now, &quiet)?;
    }
    // Only now, or a quick answer would be shown.
    let prompted = io::stderr().write_all(format!("{what}: ").as_bytes());
    let read = prompted.and_then(|()| input.lock().read_line(&mut answer));
    usual.map(|usual| termios::tcsetattr(&input, OptionalActions::Now, &usual)).transpose()?;
    read.map(|_| answer.trim_end_matches(['\r', '\n']).to_owned())
}
