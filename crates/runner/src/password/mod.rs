//! The backends of `external_auth`. They run in a worker, so a PAM module cannot hang the master or crash it.

mod file;
mod ldap;
#[allow(unsafe_code, reason = "PAM is a C library")]
mod pam;

use std::ffi::CString;

use natron_data::{Result, bail};
use natron_host::Host;

use crate::Runner;

/// The user's groups, if the password is theirs.
pub(crate) fn check(runner: &Runner, eauth: &str, name: &str, password: &str) -> Result<Option<Vec<String>>> {
    let config = &runner.config;
    let (Ok(c_name), Ok(c_password)) = (CString::new(name), CString::new(password)) else { return Ok(None) };
    match eauth {
        "pam" => {
            let service = config.opts.get_str("auth.pam.service").unwrap_or_else(|| "login".into());
            Ok(pam::check(&service, &c_name, &c_password)?.then(|| groups(name)))
        }
        "file" => {
            let options = config.opts.get_dict("external_auth").and_then(|backends| backends.get_dict("file"));
            Ok(file::check(&options.unwrap_or_default(), name, password)?.then(Vec::new))
        }
        "ldap" => ldap::check(runner, name, password),
        other => bail!("Natron has no `{other}` in `external_auth`; it has `pam`, `file` and `ldap`"),
    }
}

fn groups(name: &str) -> Vec<String> {
    let host = Host::new();
    let Some(user) = host.user(name) else { return Vec::new() };
    host.group_ids(&user).into_iter().filter_map(|id| Some(host.group_by_id(id)?.name.clone())).collect()
}
