//! The networks that a container is on.

use natron_api::{FromValue, Params};
use natron_data::{Dict, Kind, Result, Value, dict, error};

use super::spec::joined;
use crate::engine::{Engine, field, object, strings, table, text};
use crate::forms::{items, pairs, short, text_pairs, words};
use crate::network;

/// How a container joins a network.
#[derive(Params)]
pub(crate) struct Endpoint {
    /// More names that it has there.
    aliases: Option<Value>,
    /// Links to other containers, as `NAME:ALIAS`.
    links: Option<Value>,
    /// A fixed address.
    ipv4_address: Option<String>,
    /// A fixed IPv6 address.
    ipv6_address: Option<String>,
    /// Link-local addresses.
    link_local_ips: Option<Value>,
    /// Options for the network's driver.
    driver_opt: Option<Value>,
    /// Its hardware address.
    mac_address: Option<String>,
}

const ENDPOINT_KEYS: [&str; 7] =
    ["aliases", "links", "ipv4_address", "ipv6_address", "link_local_ips", "driver_opt", "mac_address"];

fn without_empty(fields: Dict) -> Dict {
    fields.items().into_iter().filter(|(_, value)| value.is_truthy()).collect()
}

impl Endpoint {
    pub fn config(self) -> Result<Dict> {
        let addresses = dict! {
            "IPv4Address" => self.ipv4_address, "IPv6Address" => self.ipv6_address,
            "LinkLocalIPs" => words(&self.link_local_ips.into())?,
        };
        Ok(without_empty(dict! {
            "Aliases" => words(&self.aliases.into())?, "Links" => joined(&self.links.into())?,
            "IPAMConfig" => without_empty(addresses), "DriverOpts" => text_pairs(&self.driver_opt.into())?,
            "MacAddress" => self.mac_address,
        }))
    }
}

/// Each network's settings in the API's form, by its name.
#[derive(Clone)]
pub(crate) struct Endpoints(pub Dict);

impl FromValue for Endpoints {
    const KIND: &'static str = "list";

    fn from_value(value: &Value) -> Result<Self> {
        let all = Dict::new();
        for (name, settings) in pairs(&items(value).into(), '=')?.items() {
            let named = pairs(&settings, '=')?;
            if let Some(key) = named.keys().into_iter().find(|key| !ENDPOINT_KEYS.contains(&&*key.to_str())) {
                return Err(error!("the network {name} has no setting `{key}`").suggest(&key.to_str(), ENDPOINT_KEYS));
            }
            all.insert(name, natron_api::Args { positional: Vec::new(), named }.bind::<Endpoint>()?.config()?);
        }
        Ok(Self(all))
    }
}

pub(crate) fn connect(engine: Engine<'_>, container: &str, network: &str, config: &Dict) -> Result<()> {
    let body = dict! { "Container" => container, "EndpointConfig" => config };
    engine.post(&(object("networks", network)? + "/connect"), Some(&body)).map(drop)
}

pub(crate) fn disconnect(engine: Engine<'_>, container: &str, network: &str) -> Result<()> {
    engine.post(&(object("networks", network)? + "/disconnect"), Some(&dict! { "Container" => container })).map(drop)
}

/// What was asked for of one of a container's endpoints, without the names that the engine adds.
pub(crate) fn asked(container: &Dict, endpoint: &Dict) -> Dict {
    let own =
        [short(&text(container, "Id")), text(container, "Config.Hostname"), text(container, "Name").replace('/', "")];
    let sorted = |key: &str| {
        let mut all = strings(&field(endpoint, key));
        all.retain(|name| !own.contains(name));
        all.sort();
        all.dedup();
        all
    };
    let addresses = without_empty(table(endpoint, "IPAMConfig"));
    without_empty(dict! { "Aliases" => sorted("Aliases"), "Links" => sorted("Links"), "IPAMConfig" => addresses })
}

impl Endpoints {
    pub fn of(container: &Dict) -> Self {
        Self(table(container, "NetworkSettings.Networks"))
    }

    /// The network that a request puts a container on, if it has one of its own.
    pub fn first(request: &Dict) -> Self {
        let mode = text(request, "HostConfig.NetworkMode");
        let name = if mode == "default" { "bridge" } else { &mode };
        let has_none = mode.starts_with("container:") || request.flag("NetworkDisabled");
        Self((!has_none).then_some((name, Dict::new())).into_iter().collect())
    }

    pub fn require(&self, engine: Engine<'_>) -> Result<()> {
        let mut missing = Vec::new();
        for name in strings(&self.0.keys().into()) {
            missing.extend(network::find(engine, &name)?.is_none().then_some(name));
        }
        if !missing.is_empty() {
            return Err(
                error!("The following networks are not present: {}", missing.join(", ")).with_kind(Kind::Missing)
            );
        }
        Ok(())
    }

    /// For each network, how `container` differs from these, as Salt reports it.
    pub fn differences(&self, container: &Dict) -> Dict {
        let (current, all) = (Self::of(container).0, Dict::new());
        for name in strings(&[current.keys(), self.0.keys()].concat().into()) {
            let (now, changes) = (current.get_dict(&name), Dict::new());
            let [old, new] = [now.clone(), self.0.get_dict(&name)].map(|side| side.map(|side| asked(container, &side)));
            let value = |side: &Option<Dict>, key: &str| Value::from(side.as_ref().and_then(|side| side.get(key)));
            for key in ["Aliases", "Links", "IPAMConfig"].into_iter().filter(|key| value(&old, key) != value(&new, key))
            {
                changes.insert(key, dict! { "old" => value(&old, key), "new" => value(&new, key) });
            }
            let kind = |side: &Option<Dict>| {
                side.as_ref().map_or("not connected", |it| if it.flag("IPAMConfig") { "static" } else { "automatic" })
            };
            let (old, new) = (kind(&old), kind(&new));
            if old != new && [old, new].contains(&"automatic") {
                let lost = now.filter(|_| old == "automatic").map(|now| automatic(&now)).unwrap_or_default();
                changes.update(&lost.map_values(|address| dict! { "old" => address, "new" => () }.into()));
                if lost.is_empty() {
                    changes.insert("IPConfiguration", dict! { "old" => old, "new" => new });
                }
            }
            all.update(&without_empty(Dict::from_iter([(name, changes)])));
        }
        all
    }

    /// Brings each network that differs into line, and says what it did.
    pub fn enforce(&self, engine: Engine<'_>, container: &Dict) -> Result<Vec<String>> {
        let (id, current, mut done) = (text(container, "Id"), Self::of(container).0, Vec::new());
        let mut names = strings(&self.differences(container).keys().into());
        // It joins before it leaves, so that it is not cut off. But it can be on nothing else while on `none` or `host`.
        names.sort_by_key(|name| {
            (!self.0.contains(&**name) && !["none", "host"].contains(&&**name), self.0.contains(&**name))
        });
        for name in names {
            if current.contains(&*name) {
                disconnect(engine, &id, &name)?;
            }
            let wanted = self.0.get_dict(&name);
            wanted.as_ref().map_or(Ok(()), |config| connect(engine, &id, &name, config))?;
            done.push(match (current.contains(&*name), wanted) {
                (true, Some(_)) => format!("Reconnected to network '{name}' with updated configuration"),
                (true, None) => format!("Disconnected from network '{name}'"),
                (false, _) => format!("Connected to network '{name}'"),
            });
        }
        Ok(done)
    }
}

/// The addresses that the engine has given an endpoint.
fn automatic(endpoint: &Dict) -> Dict {
    let keys = ["IPAddress", "Gateway", "GlobalIPv6Address", "IPv6Gateway"];
    without_empty(keys.into_iter().map(|key| (key, endpoint.get(key))).collect())
}

/// Puts the addresses that a running container got in place of the word `automatic`.
pub(super) fn fill_in_addresses(differences: &Dict, container: &Dict) {
    for (name, endpoint) in Endpoints::of(container).0.items() {
        let (changes, got) =
            (differences.get_dict(&name.to_str()).unwrap_or_default(), endpoint.as_dict().map(automatic));
        if let Some(got) = got.filter(|got| !got.is_empty() && field(&changes, "IPConfiguration.new") == "automatic") {
            changes.remove("IPConfiguration");
            changes.update(&got.map_values(|address| dict! { "old" => (), "new" => address }.into()));
        }
    }
}
