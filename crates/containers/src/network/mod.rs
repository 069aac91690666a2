//! Networks.

pub(crate) mod functions;
mod states;

use natron_api::{Args, FromValue, Ignored, Params};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::{Module, state};

use crate::engine::{Engine, field, table, text};
use crate::forms::{pairs, text_pairs};

pub(crate) const MODULE: Module = Module {
    name: "docker_network",
    doc: "Manage Docker's networks.",
    functions: &[],
    states: &[state::<states::Absent>("absent"), state::<states::Present>("present")],
};

const ALL: &str = "/networks";

/// A network as the list has it, without its containers.
pub(crate) fn find(engine: Engine<'_>, name: &str) -> Result<Option<Dict>> {
    Ok(engine.recall::<Vec<Dict>>(ALL)?.unwrap_or_default().into_iter().find(|network| text(network, "Name") == name))
}

fn foresee(engine: Engine<'_>, name: &str, network: Option<Dict>) -> Result<()> {
    let others = engine.recall::<Vec<Dict>>(ALL)?.unwrap_or_default().into_iter().filter(|it| text(it, "Name") != name);
    engine.foresee(ALL, others.chain(network).collect::<Vec<_>>())
}

#[derive(Params)]
struct Pool {
    /// The addresses, such as `10.0.20.0/24`.
    subnet: Option<String>,
    /// The part of those that containers get.
    #[alias("ip_range")]
    iprange: Option<String>,
    /// The gateway's address.
    gateway: Option<String>,
    /// Addresses that are kept for others, by name.
    #[alias("aux_address")]
    aux_addresses: Option<Value>,
}

fn without_empty(fields: &Dict) -> Dict {
    fields.items().into_iter().filter(|(_, value)| value.is_truthy()).collect()
}

impl Pool {
    fn config(&self) -> Result<Option<Dict>> {
        let config = without_empty(&dict! {
            "Subnet" => self.subnet.clone(), "IPRange" => self.iprange.clone(), "Gateway" => self.gateway.clone(),
            "AuxiliaryAddresses" => text_pairs(&self.aux_addresses.clone().into())?,
        });
        match &self.subnet {
            None if !config.is_empty() => bail!("A subnet is required in each IPAM pool"),
            Some(subnet) if !subnet.contains('/') || natron_data::ip::Interface::parse(subnet).is_none() => {
                Err(error!("'{subnet}' is not a valid subnet").blaming("subnet"))
            }
            _ => Ok(Some(config).filter(|config| !config.is_empty())),
        }
    }
}

/// What a network is made with.
#[derive(Params)]
pub(crate) struct Spec {
    /// The driver, such as `bridge` or `macvlan`.
    driver: Option<String>,
    /// The driver's options.
    #[alias("driver_opts")]
    options: Option<Value>,
    /// The same as `options`.
    driver_opt: Option<Value>,
    /// Give it no way out.
    #[default(false)]
    internal: bool,
    /// Its labels.
    labels: Option<Value>,
    /// Give it IPv6.
    #[default(false)]
    #[alias("ipv6")]
    enable_ipv6: bool,
    /// In a swarm, let plain containers join it.
    #[default(false)]
    attachable: bool,
    /// Make it a swarm's routing mesh.
    #[default(false)]
    ingress: bool,
    /// `local`, `global` or `swarm`.
    scope: Option<String>,
    pool: Pool,
    /// More pools, each a dictionary of `subnet`, `iprange`, `gateway` and `aux_addresses`.
    ipam_pools: Vec<Dict>,
    /// The driver that hands out addresses.
    ipam_driver: Option<String>,
    /// That driver's options.
    ipam_opts: Option<Value>,
    /// The API's own `IPAM`, in place of the arguments for addresses.
    ipam: Option<Value>,
    /// A second network of the same name is never made.
    _check_duplicate: Ignored,
    /// Each argument is read in Salt's forms and in docker-py's.
    _skip_translate: Ignored,
    /// Of an argument and its alias, the first is taken.
    _ignore_collisions: Ignored,
    /// The engine checks addresses.
    _validate_ip_addrs: Ignored,
}

impl Spec {
    fn request(&self, name: &str) -> Result<Dict> {
        let mut pools = Vec::from_iter(self.pool.config()?);
        for named in &self.ipam_pools {
            pools.extend(Args { positional: Vec::new(), named: named.clone() }.bind::<Pool>()?.config()?);
        }
        let ipam = match &self.ipam {
            Some(_) if !pools.is_empty() || self.ipam_driver.is_some() || self.ipam_opts.is_some() => {
                return Err(
                    error!("Cannot mix the 'ipam' argument with any of the IPAM config arguments").blaming("ipam")
                );
            }
            Some(ipam) => pairs(ipam, '=')?,
            None => dict! {
                "Driver" => self.ipam_driver.as_deref().unwrap_or("default"), "Config" => pools,
                "Options" => text_pairs(&self.ipam_opts.clone().into())?,
            },
        };
        // The engine reads Go's spelling of a boolean, and Python's too.
        let options = text_pairs(&self.options.clone().or(self.driver_opt.clone()).into())?;
        Ok(without_empty(&dict! {
            "Name" => name, "CheckDuplicate" => true, "Driver" => self.driver.as_deref().unwrap_or("bridge"), "Options" => options,
            "IPAM" => ipam, "Internal" => self.internal, "Labels" => text_pairs(&self.labels.clone().into())?,
            "EnableIPv6" => self.enable_ipv6, "Attachable" => self.attachable, "Ingress" => self.ingress, "Scope" => self.scope.clone(),
        }))
    }
}

fn create(engine: Engine<'_>, request: &Dict) -> Result<Value> {
    engine.post("/networks/create", Some(request))
}

/// The `old` and `new` of what differs. What the engine picked for itself, such as a gateway, is no difference.
fn differences(network: &Dict, request: &Dict) -> Dict {
    let compare = |old: &Dict, new: &Dict, keys: &[&str]| -> Dict {
        let entry = |key: &&str| {
            let [old, new] = [old, new].map(|side| Value::from(side.get(*key)));
            let new = if new.is_none() && old.as_bool().is_some() { false.into() } else { new };
            (old != new && (old.is_truthy() || new.is_truthy()))
                .then(|| (key.to_string(), dict! { "old" => old, "new" => new }))
        };
        keys.iter().filter_map(entry).collect()
    };
    let mut keys = vec!["Driver", "EnableIPv6", "Internal", "Attachable", "Ingress", "Labels"];
    keys.extend(request.flag("Scope").then_some("Scope"));
    let changes = compare(network, request, &keys);
    let [old, new] = [network, request].map(|side| table(side, "Options"));
    let is_engines = |key: &str| {
        key.starts_with("com.docker.network.enable_ipv") || key.ends_with("vxlanid_list") || key.ends_with("vlan_mode")
    };
    let keys: Vec<_> = [old.keys(), new.keys()].concat().iter().map(Value::to_string).collect();
    let keys: Vec<_> = keys.iter().map(|key| &**key).filter(|key| new.contains(*key) || !is_engines(key)).collect();
    let options = compare(&old, &new, &keys);

    let [old, new] = [network, request].map(|side| table(side, "IPAM"));
    let ipam = compare(&old, &new, if new.flag("Driver") { &["Driver", "Options"] } else { &["Options"] });
    let pools = |side: &Dict| -> Vec<Dict> {
        Vec::<Dict>::from_value(&field(side, "Config")).unwrap_or_default().iter().map(without_empty).collect()
    };
    let (old, new) = (pools(&old), pools(&new));
    let matches = |old: &Dict, new: &Dict| {
        compare(old, new, &["Subnet", "IPRange", "AuxiliaryAddresses"]).is_empty()
            && (!new.contains("Gateway") || old.get("Gateway") == new.get("Gateway"))
    };
    let is_v6 = |pool: &Dict| text(pool, "Subnet").contains(':');
    let is_picked = |pool: &Dict| {
        new.iter().all(|new| is_v6(new) != is_v6(pool)) && !pool.flag("IPRange") && !pool.flag("AuxiliaryAddresses")
    };
    let has_all = new.iter().all(|new| old.iter().any(|old| matches(old, new)));
    if !has_all || !old.iter().all(|old| is_picked(old) || new.iter().any(|new| matches(old, new))) {
        ipam.insert("Config", dict! { "old" => old.clone(), "new" => new.clone() });
    }
    changes.update(&without_empty(&dict! { "Options" => options, "IPAM" => ipam }));
    changes
}
