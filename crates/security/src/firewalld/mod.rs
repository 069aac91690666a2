//! Zones and services of firewalld, through `firewall-cmd`.

mod functions;
mod setting;
mod states;

use natron_data::{Dict, Kind, Result, Value, dict, error};
use natron_host::{Command, Output};
use natron_modules::{Ctx, Module, state};

use self::functions::*;
use self::states::*;

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "firewalld",
    doc: "Manage the zones and services of firewalld.",
    functions: &[
        ADD_INTERFACE, ADD_MASQUERADE, ADD_PORT, ADD_PORT_FWD, ADD_RICH_RULE, ADD_SERVICE, ADD_SERVICE_PORT,
        ADD_SERVICE_PROTOCOL, ADD_SOURCE, ALLOW_ICMP, BLOCK_ICMP, DEFAULT_ZONE, DELETE_SERVICE, DELETE_ZONE,
        GET_ICMP_TYPES, GET_INTERFACES, GET_MASQUERADE, GET_RICH_RULES, GET_SERVICE_PORTS, GET_SERVICE_PROTOCOLS,
        GET_SERVICES, GET_SOURCES, GET_ZONES, LIST_ALL, LIST_ICMP_BLOCK, LIST_PORT_FWD, LIST_PORTS, LIST_SERVICES,
        LIST_ZONES, MAKE_PERMANENT, NEW_SERVICE, NEW_ZONE, RELOAD_RULES, REMOVE_INTERFACE, REMOVE_MASQUERADE, REMOVE_PORT,
        REMOVE_PORT_FWD, REMOVE_RICH_RULE, REMOVE_SERVICE, REMOVE_SERVICE_PORT, REMOVE_SERVICE_PROTOCOL, REMOVE_SOURCE,
        SET_DEFAULT_ZONE, VERSION,
    ],
    states: &[state::<Present>("present"), state::<Service>("service")],
};

/// The exit status when the daemon is not running, and when D-Bus is not.
const DOWN: [i32; 2] = [252, 36];

/// Each value is joined to its option by `=`, so none can pass for an option.
fn command<T: AsRef<str>>(options: impl IntoIterator<Item = T>) -> Command {
    options.into_iter().fold(Command::new("firewall-cmd"), |command, option| command.arg(option.as_ref()))
}

fn answer(output: Output) -> Result<String> {
    if DOWN.contains(&output.code) {
        return Err(error!("firewall-cmd failed: FirewallD is not running").with_kind(Kind::Missing));
    }
    Ok(output.check()?.stdout_text().trim_end().to_owned())
}

fn ask<T: AsRef<str>>(ctx: &Ctx, options: impl IntoIterator<Item = T>) -> Result<String> {
    answer(ctx.host().probe(&command(options))?)
}

fn tell<T: AsRef<str>>(ctx: &Ctx, options: impl IntoIterator<Item = T>) -> Result<String> {
    answer(ctx.host().run(&command(options))?)
}

fn split(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// What `--list-all` prints: under each heading, each field's own line and then those below it.
fn parse_listing(text: &str) -> Dict {
    let (all, mut fields, mut lines) = (Dict::new(), Dict::new(), natron_data::List::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if line.starts_with('\t') {
            lines.push(line.trim());
        } else if let Some((key, value)) = line.strip_prefix(' ').and_then(|line| line.split_once(':')) {
            lines = [Value::from(value.trim())].into_iter().collect();
            fields.insert(key.trim(), lines.clone());
        } else {
            fields = Dict::new();
            all.insert(line.trim(), &fields);
        }
    }
    all
}

/// `port=22:proto=tcp:toport=2222:toaddr=` as Salt shows it.
fn describe_forward(text: &str) -> Dict {
    let mut values = text.splitn(4, ':').map(|part| part.split_once('=').map_or("", |(_, value)| value));
    let [port, protocol, to_port, address] = [(); 4].map(|()| values.next().unwrap_or_default());
    dict! { "Source port" => port, "Protocol" => protocol, "Destination port" => to_port, "Destination address" => address }
}

fn forward(port: &str, protocol: &str, to_port: &str, address: &str) -> String {
    format!("port={port}:proto={protocol}:toport={to_port}:toaddr={address}")
}
