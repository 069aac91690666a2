//! The options under `rest_cherrypy`.

use std::net::IpAddr;
use std::sync::Arc;

use natron_api::{Args, Extra, Ignored, Params};
use natron_config::MasterConfig;
use natron_data::{Dict, Result, Value, error};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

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
    authorized_ips: Vec<String>,
    api_acl: Option<Dict>,
    _debug: Ignored,
    _expire_responses: Ignored,
    _queue_size: Ignored,
    _socket_queue_size: Ignored,
    _thread_pool: Ignored,
    unsupported: Extra,
}

impl Settings {
    pub fn read(config: &MasterConfig) -> Result<Self> {
        let named = config.opts.get_dict("rest_cherrypy").ok_or_else(|| {
            error!("the master's options have no `rest_cherrypy`").hint("give it a `port`, and `ssl_crt` and `ssl_key`")
        })?;
        Args { positional: Vec::new(), named }.bind().map_err(|problem| problem.context("`rest_cherrypy`"))
    }

    pub fn warn_of_unsupported(&self) {
        for option in self.unsupported.0.keys() {
            log::warn!("Natron does not support the option `{option}` of `rest_cherrypy`, and ignores it");
        }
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
        let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret));
        config.map(|config| Some(config.into())).map_err(|cause| error!("cannot use {certificate} with {key}: {cause}"))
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
