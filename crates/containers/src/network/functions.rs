use natron_api::{Params, function};
use natron_data::{Dict, Result, Value, dict};
use natron_modules::Ctx;

use super::{ALL, Spec};
use crate::container::endpoints::{Endpoint, connect, disconnect};
use crate::engine::{Engine, Patience, object, query, table, text};
use crate::forms::filters;

#[derive(Params)]
pub(crate) struct Network {
    /// The network's name or id.
    pub network_id: String,
}

/// Returns all that the engine says of a network.
#[function]
#[returns(Dict)]
pub(crate) fn inspect_network(ctx: &Ctx, network: Network) -> Result<Dict> {
    Engine::of(ctx).get(&object("networks", &network.network_id)?)
}

/// Returns the networks, with their containers.
#[function]
#[returns(List)]
pub(crate) fn networks(
    ctx: &Ctx,
    /// Only those with these in their names.
    names: Option<Value>,
    /// Only those with these ids.
    ids: Option<Value>,
) -> Result<Vec<Dict>> {
    let (engine, wanted) = (Engine::of(ctx), super::without_empty(&dict! { "name" => names, "id" => ids }));
    let all: Vec<Dict> = engine.get(&query(ALL, dict! { "filters" => filters(Some(wanted)) })?)?;
    for network in &all {
        let details = engine.find::<Dict>(&object("networks", &text(network, "Id"))?)?.unwrap_or_default();
        network.insert("Containers", table(&details, "Containers"));
    }
    Ok(all)
}

/// Makes a network, and returns its `Id`.
#[function("name")]
#[returns(Dict)]
pub(crate) fn create_network(
    ctx: &Ctx,
    /** Its name. */
    name: String,
    spec: Spec,
    patience: Patience,
) -> Result<Value> {
    super::create(Engine::with(ctx, patience), &spec.request(&name)?)
}

/// Removes a network.
#[function]
pub(crate) fn remove_network(ctx: &Ctx, network: Network) -> Result<bool> {
    Engine::of(ctx).delete(&object("networks", &network.network_id)?).map(|_| true)
}

/// Returns the names of the running containers on a network.
#[function]
#[returns(List)]
pub(crate) fn connected(
    ctx: &Ctx,
    /// The network.
    name: String,
    /// Return each one's endpoint, by its name.
    #[default(false)]
    verbose: bool,
) -> Result<Value> {
    let entry = |(id, endpoint): (Value, Value)| {
        endpoint.as_dict()?.insert("Id", id);
        Some((endpoint.as_dict()?.remove("Name")?, endpoint))
    };
    let all: Dict = table(&inspect_network(ctx, Network { network_id: name })?, "Containers")
        .items()
        .into_iter()
        .filter_map(entry)
        .collect();
    Ok(if verbose { all.into() } else { all.keys().into() })
}

/// Connects a container to a network.
#[function]
pub(crate) fn connect_container_to_network(
    ctx: &Ctx,
    /// The container.
    container: String,
    /// The network.
    net_id: String,
    endpoint: Endpoint,
) -> Result<bool> {
    connect(Engine::of(ctx), &container, &net_id, &endpoint.config()?).map(|()| true)
}

/// Disconnects a container from a network.
#[function]
pub(crate) fn disconnect_container_from_network(
    ctx: &Ctx,
    /** The container. */
    container: String,
    network: Network,
) -> Result<bool> {
    disconnect(Engine::of(ctx), &container, &network.network_id).map(|()| true)
}
