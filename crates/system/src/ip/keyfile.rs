//! NetworkManager's own files, on a machine of the Red Hat family that has no `ifup`.

use std::path::PathBuf;

use natron_data::digest::{Algorithm, hex};
use natron_data::{Kind, Result, bad_argument, bail, error};
use natron_host::Command;
use natron_modules::Ctx;

use super::netplan::{addresses, members, refuse_commands};
use super::settings::{Route, Settings};
use super::{Draft, Interface, Provider, checked, read, whole_lines};
use crate::program::{change, is_among};

/// Salt derives each connection's UUID from this and its name. With another, NetworkManager would see a new connection.
const NAMESPACE: u128 = 0x6f7a2c1e_3b4d_5e6f_8a9b_0c1d2e3f4a5b;
const BOND_OPTIONS: &str = "ad_actor_sys_prio ad_actor_system ad_select ad_user_port_key all_slaves_active arp_all_targets \
    arp_interval arp_ip_target arp_validate downdelay fail_over_mac lacp_active lacp_rate lp_interval miimon min_links mode \
    num_grat_arp num_unsol_na packets_per_slave peer_notif_delay primary primary_reselect resend_igmp tlb_dynamic_lb updelay \
    use_carrier xmit_hash_policy";
const BRIDGE_OPTIONS: &str =
    "fd=forward-delay forward_delay=forward-delay ageing=ageing-time maxage=max-age hello=hello-time priority=priority";
const FAMILIES: [&str; 2] = ["ipv4", "ipv6"];

pub(super) struct NetworkManager;

fn file(name: &str) -> PathBuf {
    format!("/etc/NetworkManager/system-connections/{name}.nmconnection").into()
}

/// Version 5 of RFC 4122.
fn uuid(name: &str) -> String {
    let mut bytes = Algorithm::Sha1.digest(&[&NAMESPACE.to_be_bytes()[..], b"salt-", name.as_bytes()].concat());
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x50, bytes[8] & 0x3f | 0x80);
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&bytes[part])).join("-")
}

/// Empty if none of its settings has a value.
fn section<K: AsRef<str>>(name: &str, settings: impl IntoIterator<Item = (K, Option<String>)>) -> String {
    let lines: String =
        settings.into_iter().filter_map(|(key, value)| Some(format!("{}={}\n", key.as_ref(), value?))).collect();
    if lines.is_empty() { lines } else { format!("[{name}]\n{lines}\n") }
}

fn connection(
    name: &str,
    kind: &str,
    is_enabled: bool,
    master: Option<(String, &str)>,
    zone: Option<String>,
) -> String {
    let (master, master_kind) = master.map(|(name, kind)| (name, kind.to_owned())).unzip();
    let fixed = [
        ("id", name),
        ("uuid", &uuid(name)),
        ("type", kind),
        ("interface-name", name),
        ("autoconnect", &is_enabled.to_string()),
    ];
    let optional = [("master", master), ("slave-type", master_kind), ("zone", zone)];
    section("connection", fixed.map(|(key, value)| (key, Some(value.to_owned()))).into_iter().chain(optional))
}

/// The sections for the kind of device and for its link.
fn device(Interface { name, kind, settings, .. }: &Interface<'_>) -> Result<String> {
    let hardware = settings.word("hwaddr")?.filter(|address| !is_among(address, "auto none"));
    let mut own = Vec::new();
    match *kind {
        "bond" => {
            settings.bond_mode()?;
            for key in BOND_OPTIONS.split(' ') {
                let value =
                    settings.get(key).and_then(|value| value.as_bool()).map(|is_on| u8::from(is_on).to_string());
                own.push((key, value.or(Some(settings.words(key)?.join(",")).filter(|text| !text.is_empty()))));
            }
        }
        "bridge" => {
            own.push(("stp", settings.switch("stp")?.map(|is_on| is_on.to_string())));
            for (setting, key) in BRIDGE_OPTIONS.split(' ').filter_map(|entry| entry.split_once('=')) {
                own.push((key, settings.word(setting)?));
            }
            own.push(("mac-address", hardware.clone()));
        }
        "vlan" => {
            let (id, parent) = settings.vlan(name)?;
            let flags = u8::from(settings.switch("reorder_hdr")? != Some(false))
                | u8::from(settings.is_on("gvrp")?) << 1
                | u8::from(settings.is_on("loose_binding")?) << 2;
            own.extend([
                ("id", Some(id.to_string())),
                ("parent", Some(parent)),
                ("flags", (flags != 1).then(|| flags.to_string())),
            ]);
        }
        _ => {}
    }
    let mut link = vec![
        ("mtu", settings.number("mtu")?.map(|mtu| mtu.to_string())),
        ("mac-address", hardware.filter(|_| is_among(kind, "eth vlan"))),
    ];
    if *kind == "eth" {
        let (speed, duplex) = (settings.number("speed")?, settings.one_of("duplex", "half full")?);
        if speed.is_some() != duplex.is_some() {
            bail!("ethtool 'speed' and 'duplex' must be set together");
        }
        link.extend([
            ("cloned-mac-address", settings.word("macaddr")?),
            ("auto-negotiate", settings.switch("autoneg")?.map(|is_on| is_on.to_string())),
            ("speed", speed.map(|speed| speed.to_string())),
            ("duplex", duplex),
            ("wake-on-lan", wake_on_lan(settings)?),
        ]);
    }
    Ok(section(kind, own) + &section("ethernet", link))
}

fn wake_on_lan(settings: &Settings) -> Result<Option<String>> {
    let flag = |word: &String| match &*word.to_lowercase() {
        "true" => Some(64),
        "false" | "ignore" => Some(32768),
        word => ["default", "phy", "unicast", "multicast", "broadcast", "arp", "magic"]
            .iter()
            .position(|own| *own == word)
            .map(|bit| 1 << bit)
            .or_else(|| word.parse::<u32>().ok()),
    };
    let flags = settings.words("wol")?.iter().map(flag).collect::<Option<Vec<_>>>();
    let flags = flags.ok_or_else(|| bad_argument!("wol", "is not a number, or flags such as `magic`"))?;
    Ok(flags.into_iter().reduce(|all, flag| all | flag).map(|all| all.to_string()))
}

fn addressing(settings: &Settings) -> Result<String> {
    let mut text = String::new();
    let listed = |names: Vec<String>| (!names.is_empty()).then(|| names.join(";") + ";");
    for ((family, prefix), addresses) in FAMILIES.into_iter().zip(["", "ipv6"]).zip(addresses(settings)?) {
        let is_ipv6 = family == "ipv6";
        let method = match settings.word(&format!("{prefix}proto"))?.unwrap_or_default().to_lowercase().as_str() {
            "none" | "disabled" | "off" if is_ipv6 || addresses.is_empty() => "disabled",
            "dhcp" | "dhcp6" if is_ipv6 => "dhcp",
            "dhcp" | "dhcp4" | "bootp" => "auto",
            _ if addresses.is_empty() => "auto",
            _ => "manual",
        };
        let mut own = vec![("method".to_owned(), Some(method.to_owned()))];
        if method == "manual" {
            let mut gateway =
                settings.addresses(&format!("{prefix}gateway"))?.pop().map(|gateway| format!(",{gateway}"));
            let numbered = addresses.into_iter().zip(1..);
            own.extend(numbered.map(|(address, number)| {
                (format!("address{number}"), Some(address + &gateway.take().unwrap_or_default()))
            }));
        }
        let servers =
            settings.any("dns nameservers")?.into_iter().filter(|server| server.contains(':') == is_ipv6).collect();
        let search = listed(settings.any("dns_search domain search")?).filter(|_| method != "disabled");
        own.extend([("dns".to_owned(), listed(servers)), ("dns-search".to_owned(), search)]);
        text += &section(family, own);
    }
    Ok(text)
}

fn is_route(line: &str) -> bool {
    line.strip_prefix("route").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// The lines of the routes of IPv4 and of IPv6.
fn routes_in(text: &str) -> [String; 2] {
    FAMILIES.map(|family| {
        let own = text
            .lines()
            .skip_while(|line| *line != format!("[{family}]"))
            .skip(1)
            .take_while(|line| !line.starts_with('['));
        own.filter(|line| is_route(line)).map(|line| format!("{line}\n")).collect()
    })
}

/// A connection with these routes in place of its own, each family's at the end of its section.
fn with_routes(text: &str, routes: &[String; 2]) -> String {
    let mut edited = String::new();
    for part in text.split_inclusive("\n\n") {
        let kept: String =
            part.lines().filter(|line| !line.is_empty() && !is_route(line)).map(|line| format!("{line}\n")).collect();
        let own = FAMILIES.iter().position(|family| kept.starts_with(&format!("[{family}]")));
        edited += &format!("{kept}{}\n", own.map_or("", |family| &routes[family]));
    }
    edited
}

fn shown(routes: &[String; 2]) -> Vec<String> {
    let sections = FAMILIES.iter().zip(routes).filter(|(_, lines)| !lines.is_empty());
    sections.flat_map(|(family, lines)| whole_lines(&format!("[{family}]\n{lines}\n"))).collect()
}

fn nmcli(ctx: &Ctx, words: &[&str]) -> Result<String> {
    change(ctx, &Command::new("nmcli").arg("connection").args(words))
}

impl Provider for NetworkManager {
    fn interface(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(whole_lines(&read(ctx, file(name))?))
    }

    fn draft_interface(&self, ctx: &Ctx, interface: &Interface<'_>) -> Result<Draft> {
        let Interface { name, kind, is_enabled, settings } = *interface;
        refuse_commands(settings)?;
        let text = match kind {
            "slave" => {
                let master_kind = settings.word("slave_type")?.unwrap_or_else(|| "bond".to_owned());
                connection(name, "ethernet", is_enabled, Some((settings.required("master")?, &master_kind)), None)
            }
            "eth" | "bond" | "vlan" | "bridge" => {
                let head = connection(
                    name,
                    if kind == "eth" { "ethernet" } else { kind },
                    is_enabled,
                    None,
                    settings.word("zone")?,
                );
                // Its routes are another state's.
                with_routes(&(head + &device(interface)? + &addressing(settings)?), &routes_in(&read(ctx, file(name))?))
            }
            other => bail!("with NetworkManager the type must be eth, slave, bond, vlan or bridge, and not `{other}`"),
        };
        let mut draft = Draft::of_file(file(name), text, Some(0o600));
        for member in members(interface)? {
            let text = connection(checked(&member)?, "ethernet", is_enabled, Some((name.to_owned(), kind)), None);
            draft.files.push((file(&member), text, Some(0o600)));
        }
        Ok(draft)
    }

    fn routes(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(shown(&routes_in(&read(ctx, file(name))?)))
    }

    fn draft_routes(&self, ctx: &Ctx, name: &str, routes: &[Route]) -> Result<Draft> {
        let wanted = [(false, "0.0.0.0"), (true, "::")].map(|(is_ipv6, anywhere)| {
            let line = |(route, number): (&Route, usize)| {
                let network = route.network().unwrap_or_else(|| format!("{anywhere}/0"));
                let gateway = route.gateway.as_deref().or(route.metric.as_ref().map(|_| anywhere));
                let fields: Vec<_> =
                    [Some(&*network), gateway, route.metric.as_deref()].into_iter().flatten().collect();
                format!("route{number}={}\n", fields.join(","))
            };
            routes.iter().filter(|route| route.is_ipv6() == is_ipv6).zip(1..).map(line).collect::<String>()
        });
        let text = with_routes(&read(ctx, file(name))?, &wanted);
        if routes_in(&text) != wanted {
            let problem =
                error!("there is no connection {name} with addresses").hint("manage it with `network.managed` first");
            return Err(problem.with_kind(Kind::Missing));
        }
        Ok(Draft { lines: shown(&wanted), ..Draft::of_file(file(name), text, Some(0o600)) })
    }

    fn up(&self, ctx: &Ctx, name: &str) -> Result<String> {
        nmcli(ctx, &["reload"]).and_then(|_| nmcli(ctx, &["up", name]))
    }

    fn down(&self, ctx: &Ctx, name: &str) -> Result<String> {
        nmcli(ctx, &["down", name])
    }

    fn restart(&self, ctx: &Ctx) -> Result<()> {
        nmcli(ctx, &["reload"]).map(drop)
    }
}
