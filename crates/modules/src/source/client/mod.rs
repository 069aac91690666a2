//! The HTTP client, as the minion's options set it up.

mod certificate;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use natron_api::Params;
use natron_data::{Dict, Result, bail, error};
use natron_host::Host;
use ureq::config::RedirectAuthHeaders;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};
use ureq::{Agent, Proxy, ProxyProtocol};

use self::tls::{TlsConnector, Trust};
use super::Url;
use crate::Ctx;

/// Where Debian, Fedora, older Red Hat systems, SUSE and Alpine keep the authorities that the machine trusts.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The files of one request's TLS, in place of those that the options name.
#[derive(Default, Params)]
pub(crate) struct Certificates {
    /// A file of the authorities to trust. The default is the option `ca_bundle`, or else the system's.
    ca_bundle: Option<String>,
    /// The client's certificate and key: one file with both, or a list of the two.
    cert: Vec<String>,
}

pub(crate) fn agent(ctx: &Ctx, url: &Url, verify_ssl: bool, certificates: &Certificates) -> Result<Agent> {
    let opts = ctx.opts();
    let seconds = |option: &str, default: f64| {
        let seconds = opts.get(option).and_then(|value| value.as_float()).unwrap_or(default);
        Duration::try_from_secs_f64(seconds).ok()
    };
    // An account in the address belongs to its host, wherever on that host the request is sent on to.
    let redirect_auth =
        if url.authorization().is_some() { RedirectAuthHeaders::SameHost } else { RedirectAuthHeaders::Never };
    let config = Agent::config_builder()
        .proxy(proxy(&opts)?)
        .redirect_auth_headers(redirect_auth)
        .user_agent(format!("Salt/{} (natron)", natron_api::SALT_VERSION))
        .timeout_connect(seconds("http_connect_timeout", 20.0))
        .timeout_global(seconds("http_request_timeout", 3600.0))
        .build();
    let usual_bundle = opts.get_str("ca_bundle");
    let trust = trust(ctx.host(), certificates.ca_bundle.as_deref().or(usual_bundle.as_deref()), verify_ssl)?;
    let own = certificates.cert.iter().map(|path| ctx.host().read(path)).collect::<Result<Vec<_>>>()?.join(&b'\n');
    let tls = TlsConnector(tls::client_config(trust, (!certificates.cert.is_empty()).then_some(&own))?);
    let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls);
    Ok(Agent::with_parts(config, connector, DefaultResolver::default()))
}

/// As in Salt, only the configuration names a proxy. The environment does not.
fn proxy(opts: &Dict) -> Result<Option<Proxy>> {
    let given = |option: &str| opts.get(option).filter(|value| value.is_truthy());
    let (Some(host), Some(port)) = (given("proxy_host"), given("proxy_port")) else { return Ok(None) };
    let Ok(port) = port.to_str().parse() else { bail!("proxy_port is not a port number") };
    let mut proxy = Proxy::builder(ProxyProtocol::Http).host(&host.to_str()).port(port);
    if let (Some(user), Some(password)) = (given("proxy_username"), given("proxy_password")) {
        proxy = proxy.username(&user.to_str()).password(&password.to_str());
    }
    if let Some(exempt) = given("no_proxy") {
        for entry in exempt.to_vec().unwrap_or_else(|| vec![exempt]) {
            for host in entry.to_str().split([',', ' ']).filter(|host| !host.is_empty()) {
                proxy = proxy.no_proxy(host);
            }
        }
    }
    proxy.build().map(Some).map_err(|_| error!("proxy_host, proxy_username or proxy_password is malformed"))
}

/// TLS that trusts a bundle, or else the system's authorities. With neither, Mozilla's built-in list is used.
pub fn tls_client(host: &Host, bundle: Option<&str>, verify: bool) -> Result<Arc<rustls::ClientConfig>> {
    tls::client_config(trust(host, bundle, verify)?, None)
}

fn trust(host: &Host, bundle: Option<&str>, verify: bool) -> Result<Trust> {
    let system = || SYSTEM_BUNDLES.into_iter().find(|bundle| host.is_file(bundle));
    Ok(match bundle.or_else(system) {
        _ if !verify => Trust::Anyone,
        Some(bundle) => Trust::Bundle(host.read(bundle)?),
        None => Trust::Mozilla,
    })
}
