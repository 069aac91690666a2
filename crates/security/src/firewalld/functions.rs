use natron_api::{Params, function};
use natron_data::{Dict, Result, Value};
use natron_modules::Ctx;

use super::{ask, describe_forward, forward, parse_listing, split, tell};

#[derive(Params)]
pub(super) struct Scope {
    /// Use the stored configuration, which takes effect at a reload, and not the running one.
    #[default(true)]
    permanent: bool,
}

impl Scope {
    fn options(&self, option: &str) -> Vec<String> {
        [option].into_iter().chain(self.permanent.then_some("--permanent")).map(str::to_owned).collect()
    }
}

#[derive(Params)]
pub(super) struct Zone {
    /// The zone. Without it, the default one.
    zone: Option<String>,
    scope: Scope,
}

impl Zone {
    fn options(&self, option: &str) -> Vec<String> {
        self.zone.iter().map(|zone| format!("--zone={zone}")).chain(self.scope.options(option)).collect()
    }

    fn masquerade_if(&self, ctx: &Ctx, is_wanted: bool) -> Result<()> {
        if is_wanted {
            tell(ctx, self.options("--add-masquerade"))?;
        }
        Ok(())
    }

    fn set_icmp_block(&self, ctx: &Ctx, verb: &str, icmp: &str) -> Result<Value> {
        if !split(&ask(ctx, self.scope.options("--get-icmptypes"))?).iter().any(|known| known == icmp) {
            tracing::error!("Invalid ICMP type");
            return Ok(false.into());
        }
        tell(ctx, self.options(&format!("--{verb}-icmp-block={icmp}"))).map(Value::from)
    }
}

#[derive(Params)]
pub(super) struct ServiceName {
    /// The service's name.
    service: String,
}

impl ServiceName {
    fn options(&self, option: &str) -> [String; 3] {
        ["--permanent".to_owned(), format!("--service={}", self.service), option.to_owned()]
    }
}

#[derive(Params)]
pub(super) struct Restart {
    /// Reload firewalld afterwards.
    #[default(true)]
    restart: bool,
}

impl Restart {
    fn after(&self, ctx: &Ctx, option: String) -> Result<String> {
        let said = tell(ctx, [&*option, "--permanent"])?;
        if self.restart { reload_rules(ctx) } else { Ok(said) }
    }
}

#[derive(Params)]
pub(super) struct Forward {
    /// The port that packets come to.
    src: String,
    /// The port that they go on to.
    dest: String,
    /// `tcp` or `udp`.
    #[default("tcp")]
    proto: String,
    /// The address that they go on to, if not this machine's.
    #[default("")]
    dstaddr: String,
}

impl Forward {
    fn option(&self, verb: &str) -> String {
        format!("--{verb}-forward-port={}", forward(&self.src, &self.proto, &self.dest, &self.dstaddr))
    }
}

#[derive(Params)]
pub(super) struct Forcing {
    /// Turn on masquerading too.
    #[default(false)]
    force_masquerade: bool,
}

/// Returns firewalld's version.
#[function]
pub(super) fn version(ctx: &Ctx) -> Result<String> {
    ask(ctx, ["--version"])
}

/// Makes the stored configuration the running one.
#[function]
pub(super) fn reload_rules(ctx: &Ctx) -> Result<String> {
    tell(ctx, ["--reload"])
}

/// Stores the running configuration.
#[function]
pub(super) fn make_permanent(ctx: &Ctx) -> Result<String> {
    tell(ctx, ["--runtime-to-permanent"])
}

/// Returns the default zone's name.
#[function]
pub(super) fn default_zone(ctx: &Ctx) -> Result<String> {
    ask(ctx, ["--get-default-zone"])
}

/// Makes a zone the default one.
#[function]
pub(super) fn set_default_zone(
    ctx: &Ctx,
    /** Its name. */
    zone: String,
) -> Result<String> {
    tell(ctx, [format!("--set-default-zone={zone}")])
}

/// Returns the settings of every zone.
#[function]
#[returns(Dict)]
pub(super) fn list_zones(ctx: &Ctx, scope: Scope) -> Result<Dict> {
    Ok(parse_listing(&ask(ctx, scope.options("--list-all-zones"))?))
}

/// Returns the settings of a zone.
#[function]
#[returns(Dict)]
pub(super) fn list_all(ctx: &Ctx, zone: Zone) -> Result<Dict> {
    Ok(parse_listing(&ask(ctx, zone.options("--list-all"))?))
}

/// Returns the names of all zones.
#[function]
#[returns(List)]
pub(super) fn get_zones(ctx: &Ctx, scope: Scope) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, scope.options("--get-zones"))?))
}

/// Returns the names of all services.
#[function]
#[returns(List)]
pub(super) fn get_services(ctx: &Ctx, scope: Scope) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, scope.options("--get-services"))?))
}

/// Returns the names of all ICMP types.
#[function]
#[returns(List)]
pub(super) fn get_icmp_types(ctx: &Ctx, scope: Scope) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, scope.options("--get-icmptypes"))?))
}

/// Makes a zone.
#[function]
pub(super) fn new_zone(
    ctx: &Ctx,
    /** Its name. */
    zone: String,
    then: Restart,
) -> Result<String> {
    then.after(ctx, format!("--new-zone={zone}"))
}

/// Removes a zone.
#[function]
pub(super) fn delete_zone(
    ctx: &Ctx,
    /** Its name. */
    zone: String,
    then: Restart,
) -> Result<String> {
    then.after(ctx, format!("--delete-zone={zone}"))
}

/// Makes a service.
#[function]
pub(super) fn new_service(
    ctx: &Ctx,
    /** Its name. */
    name: String,
    then: Restart,
) -> Result<String> {
    then.after(ctx, format!("--new-service={name}"))
}

/// Removes a service.
#[function]
pub(super) fn delete_service(
    ctx: &Ctx,
    /** Its name. */
    name: String,
    then: Restart,
) -> Result<String> {
    then.after(ctx, format!("--delete-service={name}"))
}

/// Returns the services that a zone allows.
#[function]
#[returns(List)]
pub(super) fn list_services(ctx: &Ctx, zone: Zone) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, zone.options("--list-services"))?))
}

/// Returns the ports that a zone allows.
#[function]
#[returns(List)]
pub(super) fn list_ports(ctx: &Ctx, zone: Zone) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, zone.options("--list-ports"))?))
}

/// Returns the ICMP types that a zone blocks.
#[function]
#[returns(List)]
pub(super) fn list_icmp_block(ctx: &Ctx, zone: Zone) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, zone.options("--list-icmp-blocks"))?))
}

/// Returns a zone's interfaces.
#[function]
#[returns(List)]
pub(super) fn get_interfaces(ctx: &Ctx, zone: Zone) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, zone.options("--list-interfaces"))?))
}

/// Returns a zone's sources.
#[function]
#[returns(List)]
pub(super) fn get_sources(ctx: &Ctx, zone: Zone) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, zone.options("--list-sources"))?))
}

/// Returns a zone's rich rules.
#[function]
#[returns(List)]
pub(super) fn get_rich_rules(ctx: &Ctx, zone: Zone) -> Result<Vec<String>> {
    Ok(ask(ctx, zone.options("--list-rich-rules"))?.lines().map(str::to_owned).collect())
}

/// Returns the ports that a zone forwards.
#[function]
#[returns(List)]
pub(super) fn list_port_fwd(ctx: &Ctx, zone: Zone) -> Result<Vec<Dict>> {
    Ok(ask(ctx, zone.options("--list-forward-ports"))?.split_whitespace().map(describe_forward).collect())
}

/// Returns whether a zone masquerades.
#[function]
pub(super) fn get_masquerade(ctx: &Ctx, zone: Zone) -> Result<bool> {
    Ok(ask(ctx, zone.options("--list-all"))?.lines().any(|line| line.trim() == "masquerade: yes"))
}

/// Turns on a zone's masquerading.
#[function]
pub(super) fn add_masquerade(ctx: &Ctx, zone: Zone) -> Result<String> {
    tell(ctx, zone.options("--add-masquerade"))
}

/// Adds a service to a zone.
#[function("service zone permanent")]
pub(super) fn add_service(
    ctx: &Ctx,
    zone: Zone,
    /** Its name. */
    service: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--add-service={service}")))
}

/// Adds an interface to a zone.
#[function("zone interface permanent")]
pub(super) fn add_interface(
    ctx: &Ctx,
    zone: Zone,
    /** Its name. */
    interface: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--add-interface={interface}")))
}

/// Adds a source to a zone.
#[function("zone source permanent")]
pub(super) fn add_source(
    ctx: &Ctx,
    zone: Zone,
    /** An address or a network. */
    source: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--add-source={source}")))
}

/// Adds a rich rule to a zone.
#[function("zone rule permanent")]
pub(super) fn add_rich_rule(
    ctx: &Ctx,
    zone: Zone,
    /** Its text. */
    rule: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--add-rich-rule={rule}")))
}

/// Adds a port to a zone.
#[function("zone port permanent force_masquerade")]
pub(super) fn add_port(
    ctx: &Ctx,
    zone: Zone,
    /** Such as `443/tcp`. */
    port: String,
    forcing: Forcing,
) -> Result<String> {
    zone.masquerade_if(ctx, forcing.force_masquerade)?;
    tell(ctx, zone.options(&format!("--add-port={port}")))
}

/// Adds a forwarded port to a zone.
#[function("zone src dest proto dstaddr permanent force_masquerade")]
pub(super) fn add_port_fwd(ctx: &Ctx, zone: Zone, forward: Forward, forcing: Forcing) -> Result<String> {
    zone.masquerade_if(ctx, forcing.force_masquerade)?;
    tell(ctx, zone.options(&forward.option("add")))
}

/// Adds a port to a service.
#[function]
pub(super) fn add_service_port(
    ctx: &Ctx,
    service: ServiceName,
    /** Such as `443/tcp`. */
    port: String,
) -> Result<String> {
    tell(ctx, service.options(&format!("--add-port={port}")))
}

/// Adds a protocol to a service.
#[function]
pub(super) fn add_service_protocol(
    ctx: &Ctx,
    service: ServiceName,
    /** Such as `gre`. */
    protocol: String,
) -> Result<String> {
    tell(ctx, service.options(&format!("--add-protocol={protocol}")))
}

/// Turns off a zone's masquerading.
#[function]
pub(super) fn remove_masquerade(ctx: &Ctx, zone: Zone) -> Result<String> {
    tell(ctx, zone.options("--remove-masquerade"))
}

/// Removes a service from a zone.
#[function("service zone permanent")]
pub(super) fn remove_service(
    ctx: &Ctx,
    zone: Zone,
    /** Its name. */
    service: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--remove-service={service}")))
}

/// Removes an interface from a zone.
#[function("zone interface permanent")]
pub(super) fn remove_interface(
    ctx: &Ctx,
    zone: Zone,
    /** Its name. */
    interface: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--remove-interface={interface}")))
}

/// Removes a source from a zone.
#[function("zone source permanent")]
pub(super) fn remove_source(
    ctx: &Ctx,
    zone: Zone,
    /** An address or a network. */
    source: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--remove-source={source}")))
}

/// Removes a rich rule from a zone.
#[function("zone rule permanent")]
pub(super) fn remove_rich_rule(
    ctx: &Ctx,
    zone: Zone,
    /** Its text. */
    rule: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--remove-rich-rule={rule}")))
}

/// Removes a port from a zone.
#[function("zone port permanent")]
pub(super) fn remove_port(
    ctx: &Ctx,
    zone: Zone,
    /** Such as `443/tcp`. */
    port: String,
) -> Result<String> {
    tell(ctx, zone.options(&format!("--remove-port={port}")))
}

/// Removes a forwarded port from a zone.
#[function("zone src dest proto dstaddr permanent")]
pub(super) fn remove_port_fwd(ctx: &Ctx, zone: Zone, forward: Forward) -> Result<String> {
    tell(ctx, zone.options(&forward.option("remove")))
}

/// Removes a port from a service.
#[function]
pub(super) fn remove_service_port(
    ctx: &Ctx,
    service: ServiceName,
    /** Such as `443/tcp`. */
    port: String,
) -> Result<String> {
    tell(ctx, service.options(&format!("--remove-port={port}")))
}

/// Removes a protocol from a service.
#[function]
pub(super) fn remove_service_protocol(
    ctx: &Ctx,
    service: ServiceName,
    /** Such as `gre`. */
    protocol: String,
) -> Result<String> {
    tell(ctx, service.options(&format!("--remove-protocol={protocol}")))
}

/// Returns a service's ports.
#[function]
#[returns(List)]
pub(super) fn get_service_ports(ctx: &Ctx, service: ServiceName) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, service.options("--get-ports"))?))
}

/// Returns a service's protocols.
#[function]
#[returns(List)]
pub(super) fn get_service_protocols(ctx: &Ctx, service: ServiceName) -> Result<Vec<String>> {
    Ok(split(&ask(ctx, service.options("--get-protocols"))?))
}

/// Blocks an ICMP type in a zone. It returns False if there is no such type.
#[function("zone icmp permanent")]
pub(super) fn block_icmp(
    ctx: &Ctx,
    zone: Zone,
    /** Such as `echo-request`. */
    icmp: String,
) -> Result<Value> {
    zone.set_icmp_block(ctx, "add", &icmp)
}

/// Stops blocking an ICMP type in a zone. It returns False if there is no such type.
#[function("zone icmp permanent")]
pub(super) fn allow_icmp(
    ctx: &Ctx,
    zone: Zone,
    /** Such as `echo-request`. */
    icmp: String,
) -> Result<Value> {
    zone.set_icmp_block(ctx, "remove", &icmp)
}
