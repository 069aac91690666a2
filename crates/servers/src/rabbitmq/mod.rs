//! RabbitMQ, through its command-line tools.

mod broker;
mod node;
mod plugin;
mod policy;
mod upstream;
mod user;
mod vhost;

use natron_modules::{Module, state};

#[rustfmt::skip]
pub const MODULE: Module = Module {
    name: "rabbitmq",
    doc: "Manage a RabbitMQ node, with its users, virtual hosts, policies and plugins.",
    functions: &[
        node::CLUSTER_STATUS, node::FORCE_RESET, node::JOIN_CLUSTER, node::LIST_QUEUES, node::LIST_QUEUES_VHOST,
        node::RESET, node::START_APP, node::STATUS, node::STOP_APP,
        plugin::DISABLE_PLUGIN, plugin::ENABLE_PLUGIN, plugin::LIST_AVAILABLE_PLUGINS, plugin::LIST_ENABLED_PLUGINS,
        plugin::PLUGIN_IS_ENABLED,
        policy::DELETE_POLICY, policy::LIST_POLICIES, policy::POLICY_EXISTS, policy::SET_POLICY,
        upstream::DELETE_UPSTREAM, upstream::LIST_UPSTREAMS, upstream::SET_UPSTREAM, upstream::UPSTREAM_EXISTS,
        user::ADD_USER, user::CHANGE_PASSWORD, user::CHECK_PASSWORD, user::CLEAR_PASSWORD, user::DELETE_USER,
        user::LIST_PERMISSIONS, user::LIST_USER_PERMISSIONS, user::LIST_USERS, user::SET_PERMISSIONS,
        user::SET_USER_TAGS, user::USER_EXISTS,
        vhost::ADD_VHOST, vhost::DELETE_VHOST, vhost::LIST_VHOSTS, vhost::VHOST_EXISTS,
    ],
    states: &[],
};

pub const CLUSTER: Module = Module {
    name: "rabbitmq_cluster",
    doc: "Join a RabbitMQ node to a cluster.",
    functions: &[],
    states: &[state::<node::Joined>("join"), state::<node::Joined>("joined")],
};

pub const PLUGIN: Module = Module {
    name: "rabbitmq_plugin",
    doc: "Enable and disable RabbitMQ's plugins.",
    functions: &[],
    states: &[state::<plugin::Disabled>("disabled"), state::<plugin::Enabled>("enabled")],
};

pub const POLICY: Module = Module {
    name: "rabbitmq_policy",
    doc: "Manage RabbitMQ's policies.",
    functions: &[],
    states: &[state::<policy::Absent>("absent"), state::<policy::Present>("present")],
};

pub const UPSTREAM: Module = Module {
    name: "rabbitmq_upstream",
    doc: "Manage the upstreams of RabbitMQ's federation plugin.",
    functions: &[],
    states: &[state::<upstream::Absent>("absent"), state::<upstream::Present>("present")],
};

pub const USER: Module = Module {
    name: "rabbitmq_user",
    doc: "Manage RabbitMQ's users and their permissions.",
    functions: &[],
    states: &[state::<user::Absent>("absent"), state::<user::Present>("present")],
};

pub const VHOST: Module = Module {
    name: "rabbitmq_vhost",
    doc: "Manage RabbitMQ's virtual hosts.",
    functions: &[],
    states: &[state::<vhost::Absent>("absent"), state::<vhost::Present>("present")],
};
