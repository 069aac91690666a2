//! Downloads, which are kept in the minion's cache.

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::digest::Algorithm;
use natron_data::{Diagnostic, Dict, Kind, Result, bail, error};
use natron_host::{Attributes, Content};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Agent, Proxy, ProxyProtocol};

use crate::Ctx;

const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"];

/// An `http` or `https` address. It prints without its password or its query, which may hold a token.
#[derive(Clone, Debug)]
pub(crate) struct Url(pub String);

impl Url {
    /// The scheme, the host and port, the path, and the query.
    fn parts(&self) -> [&str; 4] {
        let (scheme, rest) = self.0.split_once("://").unwrap_or_default();
        let rest = rest.split('#').next().unwrap_or_default();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        [scheme, authority.rsplit('@').next().unwrap_or_default(), path, query]
    }

    pub(super) fn path(&self) -> &str {
        self.parts()[2]
    }

    /// Where Salt would keep it.
    pub fn cache_path(&self, ctx: &Ctx, saltenv: &str) -> PathBuf {
        const MAX_NAME: usize = 240;
        let [_, host, path, query] = self.parts();
        let index = if path.is_empty() || path.ends_with('/') { "/index" } else { "" };
        let dash = if query.is_empty() { "" } else { "-" };
        let place = format!("{saltenv}/{host}/{path}{index}{dash}{}", query.replace('/', "%2F"));
        let name = |name: &str| match name {
            "." | ".." => name.replace('.', "%2E"),
            _ if name.len() > MAX_NAME => Algorithm::Sha256.hex(name.as_bytes()),
            _ => name.to_owned(),
        };
        let mut cached = super::cache_folder(ctx).join("extrn_files");
        cached.extend(place.split('/').filter(|name| !name.is_empty()).map(name));
        cached
    }

    pub(super) fn exists(&self, ctx: &Ctx, verify_ssl: bool) -> Result<bool> {
        Ok(self.agent(ctx, verify_ssl)?.head(self.escaped()).call().is_ok())
    }

    /// Replaces `cached` only with a whole download. With `use_etag`, the server may say that it is up to date.
    pub(super) fn download(&self, ctx: &Ctx, cached: &Path, verify_ssl: bool, use_etag: bool) -> Result<()> {
        const NOT_MODIFIED: u16 = 304;
        let (host, tag_file) = (ctx.host(), cached.with_added_extension("etag"));
        let mut request = self.agent(ctx, verify_ssl)?.get(self.escaped());
        if let Some(tag) = host.read_text(&tag_file).ok().filter(|_| use_etag && host.is_file(cached)) {
            request = request.header("If-None-Match", tag.trim());
        }
        let mut response = request.call().map_err(|problem| self.explain(&problem))?;
        if response.status() == NOT_MODIFIED && use_etag {
            return Ok(());
        }
        if !response.status().is_success() {
            return Err(self.explain(&ureq::Error::StatusCode(response.status().as_u16())));
        }
        host.make_dirs(cached.parent().unwrap_or(cached), Attributes::mode(0o700))?;
        let saved =
            host.write_over(cached, Content::Stream(&mut response.body_mut().as_reader()), Attributes::mode(0o600));
        saved.map_err(|problem| problem.context(format_args!("Failed to cache {self}")))?;
        match response.headers().get("etag").filter(|_| use_etag) {
            Some(tag) => host.write(tag_file, tag.as_bytes()),
            None if host.exists(&tag_file) => host.remove(tag_file),
            None => Ok(()),
        }
    }

    fn explain(&self, problem: &ureq::Error) -> Diagnostic {
        let kind = if is_malformed(problem) { Kind::General } else { Kind::Missing };
        error!("Failed to cache {self}: {}", reason(problem)).with_kind(kind)
    }

    pub fn escaped(&self) -> String {
        let escape =
            |byte: u8| if byte.is_ascii_graphic() { char::from(byte).to_string() } else { format!("%{byte:02X}") };
        self.0.bytes().map(escape).collect()
    }

    pub fn agent(&self, ctx: &Ctx, verify_ssl: bool) -> Result<Agent> {
        let opts = ctx.opts();
        let seconds = |option: &str, default: f64| {
            Duration::try_from_secs_f64(opts.get(option).and_then(|it| it.as_float()).unwrap_or(default)).ok()
        };
        let mut tls = TlsConfig::builder().disable_verification(!verify_ssl);
        if let Some(roots) = trusted_roots(ctx, &opts)? {
            tls = tls.root_certs(roots);
        }
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .proxy(self.proxy(&opts)?)
            .user_agent(format!("Salt/{} (natron)", natron_api::SALT_VERSION))
            .timeout_connect(seconds("http_connect_timeout", 20.0))
            .timeout_global(seconds("http_request_timeout", 3600.0));
        Ok(config.build().into())
    }

    /// As in Salt, only the configuration names a proxy. The environment does not.
    fn proxy(&self, opts: &Dict) -> Result<Option<Proxy>> {
        let text = |option: &str| opts.get(option).filter(|value| value.is_truthy()).map(|value| value.to_string());
        let (Some(host), Some(port)) = (text("proxy_host"), text("proxy_port")) else { return Ok(None) };
        let server = self.parts()[1].split(':').next().unwrap_or_default();
        if opts.get("no_proxy").and_then(|hosts| hosts.to_vec()).is_some_and(|hosts| hosts.contains(&server.into())) {
            return Ok(None);
        }
        let Ok(port) = port.parse() else { bail!("proxy_port is not a port number") };
        let mut proxy = Proxy::builder(ProxyProtocol::Http).host(&host).port(port);
        if let (Some(user), Some(password)) = (text("proxy_username"), text("proxy_password")) {
            proxy = proxy.username(&user).password(&password);
        }
        proxy.build().map(Some).map_err(|_| error!("proxy_host, proxy_username or proxy_password is malformed"))
    }
}

fn is_malformed(problem: &ureq::Error) -> bool {
    matches!(problem, ureq::Error::BadUri(_) | ureq::Error::Http(_))
}

/// Why a request failed. The library's words for a malformed address would quote it.
pub(crate) fn reason(problem: &ureq::Error) -> String {
    if is_malformed(problem) { "the address is malformed".to_owned() } else { problem.to_string() }
}

/// `ca_bundle`, or the system's authorities. With neither, Mozilla's built-in list is used.
fn trusted_roots(ctx: &Ctx, opts: &Dict) -> Result<Option<RootCerts>> {
    let configured = opts.get_str("ca_bundle");
    let system = || SYSTEM_BUNDLES.into_iter().find(|bundle| ctx.host().is_file(bundle));
    let Some(bundle) = configured.as_deref().or_else(system) else { return Ok(None) };
    let pem = ctx.host().read(bundle)?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Ok(Some(ureq::tls::parse_pem(&pem).filter_map(certificate).into()))
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [scheme, host, path, _] = self.parts();
        write!(f, "{scheme}://{host}{path}")
    }
}
