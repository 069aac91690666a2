//! The options that only a minion with a master, or a daemon, reads. A masterless `salt-call` never pays for them.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use natron_data::{Result, error};

use crate::MinionConfig;
use crate::options::Options;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MasterName {
    pub host: String,
    pub port: u16,
}

impl std::fmt::Display for MasterName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// How a minion reaches and trusts its masters. The fields have Salt's names and meanings.
#[derive(Clone, Debug)]
pub struct LinkConfig {
    /// None under `master_type: disable`.
    pub masters: Vec<MasterName>,
    /// Whether the minion keeps to one master at a time.
    pub failover: bool,
    /// How often to see whether the first master is back, under `master_failback`.
    pub failback: Option<Duration>,
    pub random_master: bool,
    /// The port to subscribe on, in place of the one that the master names.
    pub publish_port: Option<u16>,
    pub source_address: Option<IpAddr>,
    /// Whether to prefer a name's IPv6 addresses.
    pub ipv6: bool,
    pub transport: Option<String>,

    pub pki_dir: PathBuf,
    /// The file of the master's key that is trusted.
    pub pinned_key: PathBuf,
    pub key_type: Option<String>,
    pub keysize: usize,
    pub master_finger: Option<String>,
    /// The file of the key that vouches for masters' keys, under `verify_master_pubkey_sign`.
    pub master_sign_key: Option<PathBuf>,
    pub always_verify_signature: bool,
    pub sign_pub_messages: bool,
    pub autosign_grains: Vec<String>,
    pub rejected_retry: bool,

    pub acceptance_wait_time: Duration,
    pub acceptance_wait_time_max: Duration,
    pub auth_timeout: Duration,
    pub auth_tries: u16,
    pub request_timeout: Duration,
    pub request_tries: u16,
    pub recon_default: Duration,
    pub recon_max: Duration,
    pub random_startup_delay: Duration,
    /// How long a master may be silent before it counts as gone.
    pub alive_timeout: Duration,
    /// Zero is never, for these three.
    pub ping_interval: Duration,
    pub mine_interval: Duration,
    pub grains_refresh_every: Duration,
    pub process_count_max: Option<usize>,
}

const USUAL_PUBLISH_PORT: u16 = 4505;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

impl MinionConfig {
    pub fn link(&self) -> Result<LinkConfig> {
        let options = Options { all: self.opts.clone(), warnings: Vec::new() };
        let (pki_dir, flag) = (options.path("pki_dir")?, |name| self.opts.flag(name));
        let tries = |name| options.optional_count(name).map(|count| count.unwrap_or(1).max(1));
        let sign_key = pki_dir.join(options.text("master_sign_key_name")? + ".pub");
        let source = options.optional_text("source_address")?.map(|text| text.parse()).transpose();
        let source = source.map_err(|_| error!("the option `source_address` must be an IP address"));
        Ok(LinkConfig {
            masters: masters(&options)?,
            failover: options.value("master_type") == "failover",
            failback: Some(options.seconds("master_failback_interval")?)
                .filter(|_| flag("master_failback"))
                .map(|interval| if interval.is_zero() { DEFAULT_TIMEOUT } else { interval }),
            random_master: flag("random_master") || flag("master_shuffle"),
            publish_port: port(&options, "publish_port")?.filter(|port| *port != USUAL_PUBLISH_PORT),
            source_address: source.map_err(|problem| problem.at(self.opts.span("source_address")))?,
            ipv6: flag("ipv6"),
            pinned_key: pki_dir.join(if options.value("__role") == "syndic" {
                "syndic_master.pub"
            } else {
                "minion_master.pub"
            }),
            pki_dir,
            transport: self.opts.get_str("transport").map(|name| name.to_string()),
            key_type: self.opts.get_str("key_type").map(|name| name.to_string()),
            keysize: options.optional_count("keysize")?.unwrap_or(0).max(2048).into(),
            master_finger: options.optional_text("master_finger")?,
            master_sign_key: flag("verify_master_pubkey_sign").then_some(sign_key),
            always_verify_signature: flag("always_verify_signature"),
            sign_pub_messages: flag("sign_pub_messages"),
            autosign_grains: options.texts("autosign_grains")?,
            rejected_retry: flag("rejected_retry"),
            acceptance_wait_time: options.seconds("acceptance_wait_time")?,
            acceptance_wait_time_max: options.seconds("acceptance_wait_time_max")?,
            auth_timeout: options.seconds("auth_timeout")?.max(Duration::from_secs(1)),
            auth_tries: tries("auth_tries")?,
            request_timeout: options.seconds("request_channel_timeout")?.max(Duration::from_secs(1)),
            request_tries: tries("request_channel_tries")?,
            recon_default: options.seconds("recon_default")? / 1000,
            recon_max: options.seconds("recon_max")? / 1000,
            random_startup_delay: options.seconds("random_startup_delay")?,
            alive_timeout: Some(options.seconds("master_alive_interval")?)
                .filter(|interval| !interval.is_zero())
                .map_or(DEFAULT_TIMEOUT, |interval| interval.clamp(Duration::from_secs(5), DEFAULT_TIMEOUT * 10)),
            ping_interval: options.seconds("ping_interval")?.saturating_mul(60),
            mine_interval: options.seconds("mine_interval")?.saturating_mul(if flag("mine_enabled") { 60 } else { 0 }),
            grains_refresh_every: options.seconds("grains_refresh_every")?.saturating_mul(60),
            process_count_max: options.value("process_count_max").as_int().filter(|most| *most > 0).map(|n| n as usize),
        })
    }
}

fn port(options: &Options, name: &str) -> Result<Option<u16>> {
    let port = options.optional_text(name)?.map(|text| text.parse()).transpose();
    port.map_err(|_| error!("the option `{name}` must be a port number").at(options.all.span(name)))
}

fn masters(options: &Options) -> Result<Vec<MasterName>> {
    let (usual, span) = (port(options, "master_port")?.unwrap_or(4506), options.all.span("master"));
    let mut names = options.texts("master")?;
    match &*options.text("master_type")? {
        "str" | "failover" if !names.is_empty() => {}
        "str" | "failover" => return Err(error!("the option `master` names no master").at(span)),
        "disable" => names.clear(),
        other => {
            let lack = error!("Natron does not support `master_type: {other}`").at(options.all.span("master_type"));
            return Err(lack.hint("use `str`, `failover` or `disable`"));
        }
    }
    let parse = |name: &String| {
        split_port(name.trim(), usual).ok_or_else(|| error!("the master `{name}` is not HOST or HOST:PORT").at(span))
    };
    names.iter().map(parse).collect()
}

fn split_port(name: &str, usual: u16) -> Option<MasterName> {
    let (host, port) = match name.rsplit_once(':') {
        Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port.parse().ok()?),
        _ => (name, usual),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    (!host.is_empty() && !host.contains([' ', ',', '/'])).then(|| MasterName { host: host.to_owned(), port })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_master_may_have_a_port_in_either_family() {
        let shown = |name| split_port(name, 4506).map(|name| name.to_string());
        for (name, full) in [("a", "a:4506"), ("a:1", "a:1"), ("::1", "[::1]:4506"), ("[::1]:9", "[::1]:9")] {
            assert_eq!(shown(name).as_deref(), Some(full));
        }
        assert_eq!(["a:b", "", "a, b", "tcp://a"].map(shown), [None, None, None, None]);
    }
}
