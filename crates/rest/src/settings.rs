//! The options under `rest_cherrypy`.

use std::net::IpAddr;
use std::sync::Arc;

use natron_api::{Args, Extra, Ignored, Params};
use natron_config::MasterConfig;
use natron_data::{Diagnostic, Dict, Result, Value, error, warning};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

#[derive(Params)]
pub(crate) struct Settings {
    #[default("0.0.0.0")]
    pub host: String,
    #[default(8000)]
    pub port: u16,
    #[default(false)]
    pub disable_ssl: bool,
    ssl_crt: Option<String>,
    ssl_key: Option<String>,
    ssl_chain: Option<String>,
    #[default(1048576)]
    pub max_request_body_size: usize,
    #[default("")]
    pub root_prefix: String,
    #[default("hook")]
    pub webhook_url: String,
    #[default(false)]
    pub webhook_disable_auth: bool,
    #[default(true)]
    pub enable_sessions: bool,
    #[default(true)]
    console: bool,
    /// The page of a front end, which answers for every path under `app_path`.
    pub app: Option<String>,
    #[default("/app")]
    pub app_path: String,
    /// The directory that is served under `static_path`.
    pub r#static: Option<String>,
    #[default("/static")]
    pub static_path: String,
    /// The origins whose pages may call with the user's cookie.
    pub cors_origin: Vec<String>,
    #[default(false)]
    pub stats_disable_auth: bool,
    /// They are always collected.
    _collect_stats: Ignored,
    authorized_ips: Vec<String>,
    api_acl: Option<Dict>,
    _debug: Ignored,
    _expire_responses: Ignored,
    _queue_size: Ignored,
    _socket_queue_size: Ignored,
    _thread_pool: Ignored,
    unsupported: Extra,
}

/// What a master's options ask of the API, and it lacks.
pub fn lacks(config: &MasterConfig) -> Vec<Diagnostic> {
    let (option, lacks) = match Settings::read(config) {
        Ok(settings) => ("rest_cherrypy", settings.lacks()),
        Err(problem) if config.opts.flag("rest_cherrypy") => ("rest_cherrypy", vec![problem]),
        Err(_) if config.opts.flag("rest_tornado") => {
            ("rest_tornado", vec![warning!("Natron's API reads `rest_cherrypy`, and not `rest_tornado`")])
        }
        Err(_) => return Vec::new(),
    };
    lacks.into_iter().map(|lack| lack.at(config.opts.span(option)).concerning(option)).collect()
}

impl Settings {
    pub fn read(config: &MasterConfig) -> Result<Self> {
        let named = config.opts.get_dict("rest_cherrypy").ok_or_else(|| {
            error!("the master's options have no `rest_cherrypy`").hint("give it a `port`, and `ssl_crt` and `ssl_key`")
        })?;
        Args { positional: Vec::new(), named }.bind().map_err(|problem| problem.context("`rest_cherrypy`"))
    }

    /// An option of TLS that is unknown may be one that demands a client's certificate, so it is an error.
    pub fn lacks(&self) -> Vec<Diagnostic> {
        let lack = |option: Value| match option.to_str().starts_with("ssl_") {
            true => error!(
                "Natron does not support the security option `{option}` of `rest_cherrypy`, so it will not start"
            ),
            false => warning!("Natron does not support the option `{option}` of `rest_cherrypy`, and ignores it"),
        };
        self.unsupported.0.keys().into_iter().map(lack).collect()
    }

    pub fn check_unsupported(&self) -> Result<()> {
        for lack in self.lacks() {
            if lack.is_error() {
                return Err(lack);
            }
            tracing::warn!("{lack}");
        }
        Ok(())
    }

    pub fn tls(&self) -> Result<Option<Arc<ServerConfig>>> {
        if self.disable_ssl {
            return Ok(None);
        }
        let (Some(certificate), Some(key)) = (&self.ssl_crt, &self.ssl_key) else {
            return Err(error!("Options 'ssl_crt' and 'ssl_key' are required if SSL is not disabled."));
        };
        let mut chain = Vec::new();
        for path in [certificate].into_iter().chain(&self.ssl_chain) {
            let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            chain.extend(read.map_err(|cause| error!("cannot read the certificates in {path}: {cause}"))?);
        }
        let secret =
            PrivateKeyDer::from_pem_file(key).map_err(|cause| error!("cannot read the key in {key}: {cause}"))?;
        let unusable = |cause: &dyn std::fmt::Display| error!("cannot use {certificate} with {key}: {cause}");
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let signer = provider.key_provider.load_private_key(secret).map_err(|cause| unusable(&cause))?;
        // rustls would compare them by parsing the certificate, and it parses none of version 1.
        let is_its_key = chain
            .first()
            .zip(signer.public_key())
            .is_some_and(|(first, public)| first.windows(public.len()).any(|bytes| bytes == &*public));
        if !is_its_key {
            return Err(unusable(&"the first certificate is not that key's"));
        }
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, signer)));
        Ok(Some(builder.map_err(|cause| unusable(&cause))?.with_no_client_auth().with_cert_resolver(resolver).into()))
    }

    /// The console signs its users in to sessions.
    pub fn has_console(&self) -> bool {
        self.console && self.enable_sessions
    }

    pub fn admits(&self, peer: IpAddr) -> bool {
        self.authorized_ips.is_empty() || self.authorized_ips.contains(&peer.to_string())
    }

    /// Whether `api_acl` lets a user sign in from an address.
    pub fn admits_user(&self, name: &str, peer: IpAddr) -> bool {
        let Some(acl) = self.api_acl.as_ref().filter(|acl| !acl.is_empty()) else { return true };
        let users = acl.get_dict("users").unwrap_or_default();
        let addresses = users.get(name).or_else(|| users.get("*")).as_ref().and_then(Value::to_vec).unwrap_or_default();
        addresses.iter().any(|address| address == "*" || *address == *peer.to_string())
    }
}
