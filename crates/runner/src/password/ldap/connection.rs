//! Reaching the directory's server.

use std::time::Duration;

use ldap3::{LdapConn, LdapConnSettings, LdapError, Scope, SearchEntry};
use natron_api::Params;
use natron_data::{Diagnostic, Result, error};
use natron_host::Host;

/// For connecting, and for each answer.
const TIMEOUT: Duration = Duration::from_secs(8);

/// Where OpenLDAP's library, which Salt uses, has its options on Debian and on other systems.
const LIBRARY_OPTIONS: [&str; 2] = ["/etc/ldap/ldap.conf", "/etc/openldap/ldap.conf"];

/// Result codes, from RFC 4511.
const NO_SUCH_OBJECT: u32 = 32;
const INVALID_CREDENTIALS: u32 = 49;

#[derive(Params)]
pub(super) struct Server {
    /// One address, or several to try in turn.
    #[default("")]
    uri: String,
    #[default("localhost")]
    server: String,
    #[default(389)]
    port: u16,
    #[default(false)]
    tls: bool,
    #[default(false)]
    starttls: bool,
    #[default(false)]
    no_verify: bool,
}

pub(super) struct Connection(LdapConn);

fn failed(cause: LdapError) -> Diagnostic {
    error!("the LDAP server failed: {cause}")
}

/// The file of authorities that OpenLDAP's library would trust.
fn bundle(host: &Host) -> Option<String> {
    let configured = |path: &&str| {
        let text = String::from_utf8(host.read(path).ok()?).ok()?;
        let options = text.lines().rev().filter_map(|line| line.trim().split_once(char::is_whitespace));
        let mut named = options.filter(|(name, _)| name.eq_ignore_ascii_case("TLS_CACERT"));
        named.next().map(|(_, path)| path.trim().trim_matches('"').to_owned())
    };
    std::env::var("LDAPTLS_CACERT").ok().or_else(|| LIBRARY_OPTIONS.iter().find_map(configured))
}

impl Server {
    pub fn connect(&self) -> Result<Connection> {
        let own = format!("{}://{}:{}", if self.tls { "ldaps" } else { "ldap" }, self.server, self.port);
        let uris = if self.uri.trim().is_empty() { &own } else { &self.uri };
        let mut failures = Vec::new();
        for uri in uris.split([' ', ',']).filter(|uri| !uri.is_empty()) {
            match self.connect_to(uri) {
                Ok(connection) => return Ok(connection),
                Err(problem) => failures.push(format!("{uri}: {problem}")),
            }
        }
        Err(error!("cannot reach the LDAP server {}", failures.join("; ")))
    }

    fn connect_to(&self, uri: &str) -> Result<Connection> {
        let parts = uri.split_once("://").filter(|(_, host)| !host.is_empty() && !host.starts_with(['/', '?', '#']));
        let (scheme, _) = parts.ok_or_else(|| error!("it names no host"))?;
        let mut settings = LdapConnSettings::new().set_conn_timeout(TIMEOUT);
        // Beside an `ldap://` address Salt ignores `tls`, and sends the password in the clear.
        let wants_tls = self.tls || self.starttls;
        if wants_tls || scheme.eq_ignore_ascii_case("ldaps") {
            let host = Host::new();
            let config = natron_modules::tls_client(&host, bundle(&host).as_deref(), !self.no_verify)?;
            settings = settings.set_config(config).set_starttls(wants_tls);
        }
        LdapConn::with_settings(settings, uri).map(Connection).map_err(|cause| error!("{cause}"))
    }
}

impl Connection {
    /// Says whether the password is that entry's. To a server, an empty one asks for an anonymous bind, and succeeds.
    pub fn bind(&mut self, dn: &str, password: &str) -> Result<bool> {
        if dn.is_empty() || password.is_empty() {
            return Ok(false);
        }
        match self.0.with_timeout(TIMEOUT).simple_bind(dn, password).map_err(failed)? {
            answer if answer.rc == INVALID_CREDENTIALS => Ok(false),
            answer => answer.success().map(|_| true).map_err(failed),
        }
    }

    /// Referrals are not followed, as in Salt.
    pub fn search(&mut self, base: &str, scope: Scope, filter: &str, attributes: &[&str]) -> Result<Vec<SearchEntry>> {
        let answer = self.0.with_timeout(TIMEOUT).search(base, scope, filter, attributes).map_err(failed)?;
        if answer.1.rc == NO_SUCH_OBJECT {
            tracing::warn!("the LDAP server has no `{base}` to search, or does not show it");
            return Ok(Vec::new());
        }
        Ok(answer.success().map_err(failed)?.0.into_iter().map(SearchEntry::construct).collect())
    }
}
