//! The node itself: its status, its queues and its cluster.

use natron_api::{Ignored, Inspection, Params, Rest, State, function};
use natron_data::{Dict, Result, Value};
use natron_modules::{Ctx, refuses_extras};

use super::broker::{Broker, Caller, answer, old_and_new, plan};
use crate::catalog::{Catalog, settled};

/// Returns what `rabbitmqctl status` prints.
#[function]
pub fn status(ctx: &Ctx, caller: Caller) -> Result<String> {
    caller.broker(ctx).look(&["status"])
}

/// Returns what `rabbitmqctl cluster_status` prints.
#[function]
pub fn cluster_status(ctx: &Ctx, caller: Caller) -> Result<String> {
    caller.broker(ctx).look(&["cluster_status"])
}

/// Stops the broker, and leaves its Erlang node running.
#[function]
pub fn stop_app(ctx: &Ctx, caller: Caller) -> Result<String> {
    caller.broker(ctx).run(&["stop_app"], &[])
}

/// Starts the broker in a running Erlang node.
#[function]
pub fn start_app(ctx: &Ctx, caller: Caller) -> Result<String> {
    caller.broker(ctx).run(&["start_app"], &[])
}

/// Takes a stopped broker out of its cluster, and deletes all its data.
#[function]
pub fn reset(ctx: &Ctx, caller: Caller) -> Result<String> {
    caller.broker(ctx).run(&["reset"], &[])
}

/// As `rabbitmq.reset`, without telling the cluster.
#[function]
pub fn force_reset(ctx: &Ctx, caller: Caller) -> Result<String> {
    caller.broker(ctx).run(&["force_reset"], &[])
}

/// Returns the other columns of each queue, by the first. They are its name and its count of messages by default.
#[function]
#[returns(Dict)]
pub fn list_queues_vhost(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    caller: Caller,
    /// The columns.
    args: Rest,
) -> Result<Dict> {
    let columns: Vec<_> = args.0.iter().map(Value::to_string).collect();
    let words = ["list_queues", "-s", "-p", &vhost].into_iter().chain(columns.iter().map(String::as_str));
    let listing = caller.broker(ctx).look(&words.collect::<Vec<_>>())?;
    let row = |line: &str| match line.split_once('\t') {
        Some((first, others)) => (Value::from(first), Value::from(others.split('\t').collect::<Vec<_>>())),
        None => (line.into(), "".into()),
    };
    Ok(listing.lines().map(row).collect())
}

/// As `rabbitmq.list_queues_vhost`, for the default virtual host.
#[function]
#[returns(Dict)]
pub fn list_queues(
    ctx: &Ctx,
    caller: Caller,
    /// The columns.
    args: Rest,
) -> Result<Dict> {
    list_queues_vhost(ctx, "/".into(), caller, args)
}

#[derive(Params)]
pub struct Peer {
    /// The host of a node that is in the cluster.
    host: String,
    /// That node's name, before the `@`.
    #[default("rabbit")]
    user: String,
    /// Keep the cluster's definitions only in memory on this node.
    #[default(false)]
    ram_node: bool,
}

impl Peer {
    fn node(&self) -> String {
        format!("{}@{}", self.user, self.host)
    }

    /// The broker is started again whether or not it has joined.
    fn join(&self, broker: &Broker<'_>) -> Result<String> {
        broker.run(&["stop_app"], &[])?;
        let joined =
            broker.run(if self.ram_node { &["join_cluster", "--ram"] } else { &["join_cluster"] }, &[&self.node()]);
        let started = broker.run(&["start_app"], &[]);
        joined.and_then(|printed| started.map(|_| printed))
    }
}

/// Joins a cluster. The node loses its own data.
#[function]
#[returns(Dict)]
pub fn join_cluster(ctx: &Ctx, peer: Peer, caller: Caller) -> Result<Dict> {
    Ok(answer("Join", peer.join(&caller.broker(ctx))?))
}

/// Makes sure that this node is in another's cluster. A node that joins loses its own data.
#[derive(Params)]
pub struct Joined {
    /// It is only a label.
    _name: Ignored,
    peer: Peer,
    caller: Caller,
}

impl State<Ctx> for Joined {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (peer, broker) = (self.peer, self.caller.broker(ctx));
        let members = |status: Dict| {
            let lists = ["disk_nodes", "ram_nodes"].into_iter().filter_map(|kind| status.get(kind)?.to_vec());
            lists.flatten().map(|node| (node, Dict::new())).collect()
        };
        let nodes = Catalog::new(
            ctx,
            "rabbitmq nodes".into(),
            broker.document(&["-q", "cluster_status", "--formatter", "json"], members)?,
        );
        // As in Salt, a host's short name stands for its long one.
        let is_same = |own: &String, node: &str| own.starts_with(&format!("{node}."));
        let node = peer.node();
        if nodes.has(&node) || nodes.names().iter().any(|own| is_same(own, &node)) {
            return settled("Already in cluster");
        }
        let foresee = nodes.would_hold(&node, Some(Dict::new()));
        plan(format!("Node is set to join cluster {node}"), old_and_new("", node), move || peer.join(&broker), foresee)
    }
}
