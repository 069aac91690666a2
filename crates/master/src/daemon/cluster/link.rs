//! The connection to NATS, from the option `cluster`, and the streams there.

use std::fmt::Display;
use std::time::Duration;

use async_nats::jetstream::{self, stream};
use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use natron_config::MasterConfig;
use natron_data::{Dict, Result, Value, dict, error};

use crate::cannot;

/// The version of what is stored in NATS. It is in every name there.
const FORMAT: u32 = 1;

/// How long NATS has to answer one request.
pub(super) const NATS_TIMEOUT: Duration = Duration::from_secs(3);

const SETTINGS: [&str; 10] =
    ["servers", "name", "replicas", "ca", "cert", "key", "user", "password", "token", "credentials"];

pub(super) struct Link {
    pub client: async_nats::Client,
    pub jetstream: jetstream::Context,
    name: String,
    replicas: usize,
}

/// Tries until it works, and says why it does not.
pub(super) async fn persist<T, E: Display>(what: &str, attempt: impl AsyncFn() -> Result<T, E>) -> T {
    for tries in 1_u64.. {
        match attempt().await {
            Ok(done) => return done,
            Err(cause) if tries.is_power_of_two() => tracing::warn!("waiting to {what}: {cause}"),
            Err(_) => {}
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    unreachable!("there is always another try")
}

/// The option as a dictionary, whichever way it is written.
fn settings(config: &MasterConfig) -> Result<Option<Dict>> {
    let Some(written) = config.opts.get("cluster").filter(Value::is_truthy) else { return Ok(None) };
    let settings = written.as_dict().cloned().unwrap_or_else(|| dict! { "servers" => written });
    match settings.spanned().into_iter().find(|(name, ..)| !SETTINGS.iter().any(|known| name == known)) {
        Some((name, _, span)) => {
            Err(error!("`cluster` has no setting `{name}`").at(span).suggest(&name.to_str(), SETTINGS))
        }
        None => Ok(Some(settings)),
    }
}

/// An address may hold a password, so no error repeats one.
fn servers(settings: &Dict) -> Result<Vec<ServerAddr>> {
    let written = settings.get("servers").unwrap_or_default();
    let texts: Vec<_> = written.to_vec().unwrap_or_else(|| vec![written]).iter().map(Value::to_string).collect();
    let parse = |text: &str| text.parse().ok().filter(|_| text.starts_with("nats://") || text.starts_with("tls://"));
    let servers: Option<Vec<_>> =
        texts.iter().flat_map(|text| text.split(',')).map(|text| parse(text.trim())).collect();
    servers
        .filter(|servers| !servers.is_empty())
        .ok_or_else(|| error!("`cluster` needs addresses such as nats://HOST:4222 or tls://HOST:4222"))
}

fn options(settings: &Dict, servers: &[ServerAddr]) -> Result<ConnectOptions> {
    let text = |name| settings.get(name).filter(Value::is_truthy).map(|value| value.to_string());
    let read = |path: &String| std::fs::read_to_string(path).map_err(cannot("read", path.as_ref()));
    let uses_tls = text("ca").is_some() || text("cert").is_some() || servers.iter().any(ServerAddr::tls_required);
    let mut options = ConnectOptions::new()
        .name("natron")
        .require_tls(uses_tls)
        .connection_timeout(NATS_TIMEOUT)
        .ping_interval(Duration::from_secs(2))
        .reconnect_delay_callback(|tries| Duration::from_millis(50 * tries.min(20) as u64));
    if let Some(ca) = text("ca") {
        options = read(&ca).map(|_| options.add_root_certificates(ca.into()))?;
    }
    match (text("cert"), text("key")) {
        (Some(cert), Some(key)) => {
            options = read(&cert).and(read(&key)).map(|_| options.add_client_certificate(cert.into(), key.into()))?
        }
        (None, None) => {}
        _ => return Err(error!("`cluster` needs `cert` and `key` together")),
    }
    let in_address =
        servers.iter().find_map(|server| Some((server.username()?.to_owned(), server.password().map(str::to_owned))));
    options = match text("user").map(|user| (user, text("password").or(Some(String::new())))).or(in_address) {
        Some((user, Some(password))) => options.user_and_password(user, password),
        Some((token, None)) => options.token(token),
        None => text("token").into_iter().fold(options, ConnectOptions::token),
    };
    match text("credentials") {
        Some(path) => options.credentials(&read(&path)?).map_err(|_| error!("{path} is not a NATS credentials file")),
        None => Ok(options),
    }
}

/// Whether waiting would not mend it. A certificate that either side does not trust comes as an I/O error.
fn is_lasting(cause: &ConnectError) -> bool {
    use ConnectErrorKind::{Authentication, AuthorizationViolation, Tls};
    use async_nats::rustls::Error::{AlertReceived, InvalidCertificate};
    let io = std::error::Error::source(cause).and_then(|source| source.downcast_ref::<std::io::Error>());
    let tls = io.and_then(std::io::Error::get_ref).and_then(|inner| inner.downcast_ref());
    matches!(cause.kind(), Authentication | AuthorizationViolation | Tls)
        || matches!(tls, Some(InvalidCertificate(_) | AlertReceived(_)))
}

impl Link {
    pub async fn open(config: &MasterConfig) -> Result<Option<Self>> {
        let Some(settings) = settings(config)? else { return Ok(None) };
        let located = |problem: natron_data::Diagnostic| problem.at(config.opts.span("cluster"));
        let name = settings.get("name").map_or_else(|| "natron".to_owned(), |name| name.to_string());
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(located(error!("a cluster's `name` has only letters, digits and dashes")));
        }
        let servers = servers(&settings).map_err(located)?;
        let connect = async || {
            let options = match options(&settings, &servers) {
                Ok(options) => options,
                Err(problem) => return Ok(Err(problem)),
            };
            match options.connect(&servers[..]).await {
                Ok(client) => Ok(Ok(client)),
                Err(cause) if is_lasting(&cause) => {
                    Ok(Err(error!("NATS refuses this master, or is not trusted: {cause}")))
                }
                Err(cause) => Err(cause),
            }
        };
        let client = persist("reach NATS", connect).await.map_err(located)?;
        let usual = if client.server_info().cluster.is_some() { 3 } else { 1 };
        let replicas = settings
            .get("replicas")
            .map_or(Some(usual), |count| count.as_int())
            .filter(|count| (1..=5).contains(count));
        let replicas =
            replicas.ok_or_else(|| located(error!("a cluster's `replicas` is a number from 1 to 5")))? as usize;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(NATS_TIMEOUT);
        Ok(Some(Self { client, jetstream, name, replicas }))
    }

    pub fn subject(&self, last: &str) -> String {
        format!("{}.{FORMAT}.{last}", self.name)
    }

    /// A stream that keeps everything. Its subjects start with [`Self::subject`] of its kind.
    pub fn stream_config(&self, kind: &str) -> stream::Config {
        stream::Config {
            name: format!("{}_{FORMAT}_{kind}", self.name),
            subjects: vec![format!("{}.>", self.subject(kind))],
            num_replicas: self.replicas,
            max_messages_per_subject: -1,
            ..stream::Config::default()
        }
    }
}
