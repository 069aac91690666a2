//! How `git` reaches a remote and signs in. Secrets go through its environment, so they are in no process list.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use natron_data::Result;
use natron_host::{Command, failure};

use crate::address::Address;
use crate::misconfigured;
use crate::remote::Remote;

const CREDENTIAL_HELPER: &str = concat!(
    r#"credential.helper=!f() { test "$1" != get || "#,
    r#"printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_PASSWORD"; }; f"#,
);
/// It answers no other question, so an unknown host is still refused.
const ASK_PASSPHRASE: &str =
    "#!/bin/sh\ncase $1 in *passphrase*) printf '%s\\n' \"$NATRON_GIT_PASSPHRASE\" ;; *) exit 1 ;; esac\n";
const SSH: &str = "ssh -oConnectTimeout=20 -oServerAliveInterval=15 -oPasswordAuthentication=no";

/// All that a fetch needs, in a form that can go to another thread.
pub(crate) struct Transport {
    pub url: String,
    pub refspecs: Vec<String>,
    /// As `NAME=VALUE`, for `git -c`.
    settings: Vec<String>,
    environment: Vec<(&'static str, String)>,
    has_passphrase: bool,
}

impl Transport {
    pub fn of(remote: &Remote) -> Result<Self> {
        let Address { url, user, password } = &remote.address;
        let mut settings = Vec::from(["http.lowSpeedLimit=1", "http.lowSpeedTime=30"].map(String::from));
        let mut environment = vec![("GIT_TERMINAL_PROMPT", "0".to_owned())];
        if let Some(name) = user.clone().or_else(|| remote.text("user")).filter(|_| url.starts_with("http")) {
            if user.is_none() && url.starts_with("http://") && !remote.value("insecure_auth").is_truthy() {
                let problem = misconfigured(remote.role, format_args!("{url} would be sent a password in the clear"));
                return Err(problem.hint("use https, or set `insecure_auth: true`"));
            }
            let password = password.clone().filter(|own| !own.is_empty()).or_else(|| remote.text("password"));
            settings.extend(["credential.helper=", CREDENTIAL_HELPER].map(String::from));
            environment.extend([("NATRON_GIT_USER", name), ("NATRON_GIT_PASSWORD", password.unwrap_or_default())]);
        }
        if remote.value("ssl_verify").as_bool() == Some(false) {
            settings.push("http.sslVerify=false".to_owned());
        }
        environment.extend(
            remote.text("proxy").into_iter().flat_map(|own| [("http_proxy", own.clone()), ("https_proxy", own)]),
        );
        let passphrase = remote.text("passphrase");
        let ssh = format!("{SSH} -oBatchMode={}", if passphrase.is_some() { "no" } else { "yes" });
        match remote.text("privkey") {
            Some(key) => environment.extend([
                ("GIT_SSH_COMMAND", format!("{ssh} -oIdentitiesOnly=yes -i \"$NATRON_GIT_KEY\"")),
                ("NATRON_GIT_KEY", key),
            ]),
            None if std::env::var_os("GIT_SSH").is_none() => settings.push(format!("core.sshCommand={ssh}")),
            None => {}
        }
        let has_passphrase = passphrase.is_some();
        environment.extend(passphrase.map(|passphrase| ("NATRON_GIT_PASSPHRASE", passphrase)));
        let mut refspecs = remote.texts("refspecs");
        if refspecs.is_empty() {
            refspecs = Vec::from(["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"].map(String::from));
        }
        Ok(Self { url: url.clone(), refspecs, settings, environment, has_passphrase })
    }

    /// Makes `git` a fetch. `directory` is the mirror's own.
    pub fn fetch(&self, mut git: Command, directory: &Path) -> Result<Command> {
        git = git.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
        git = self.environment.iter().fold(git, |git, (name, value)| git.env(name, value));
        if self.has_passphrase {
            let script = directory.join("ask-passphrase");
            let file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o700).open(&script);
            file.and_then(|mut file| file.write_all(ASK_PASSPHRASE.as_bytes()))
                .map_err(|cause| failure("write", &script, &cause))?;
            git = git.env("SSH_ASKPASS", script).env("SSH_ASKPASS_REQUIRE", "force");
        }
        Ok(git.args(["fetch", "--quiet", "--force", "--prune", "--no-tags", "--", &self.url]).args(&self.refspecs))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_taken_out_of_an_address() {
        let Address { url, user, password } = Address::parse("https://me:p%40ss%zz@example.com/a@b.git");
        assert_eq!(
            (&*url, user.as_deref(), password.as_deref()),
            ("https://example.com/a@b.git", Some("me"), Some("p@ss%zz"))
        );
        assert_eq!(Address::parse("ssh://git@example.com/a").url, "ssh://git@example.com/a");
    }
}
