//! The ifcfg files of the Red Hat family.

use std::path::PathBuf;

use natron_api::Args;
use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, Result, bad_argument, bail, ip};
use natron_modules::Ctx;

use super::settings::{OFFLOADS, Route, Settings, on_off, with_prefix, yes_no};
use super::{Draft, Interface, Provider, read, restart_service};
use crate::program::is_among;

const SYSTEM: &str = "/etc/sysconfig/network";
const KINDS: &str = "eth bond team teamport alias bridge slave vlan ipip ib";
/// The global settings, each under its name in capitals.
const SYSTEM_KEYS: &str =
    "networking networking_ipv6 hostname gateway gatewaydev nisdomain networkdelay devtimeout nozeroconf";

pub(super) struct Ifcfg;

fn script(kind: &str, name: &str) -> PathBuf {
    format!("/etc/sysconfig/network-scripts/{kind}-{name}").into()
}

fn filled_lines(text: &str) -> Vec<String> {
    text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

fn draft(files: Vec<(PathBuf, String)>) -> Draft {
    let lines = files.iter().flat_map(|(_, text)| filled_lines(text)).collect();
    Draft { lines, files: files.into_iter().map(|(path, text)| (path, text, None)).collect(), packages: Vec::new() }
}

fn major_release(ctx: &Ctx) -> i64 {
    ctx.grains().get("osmajorrelease").and_then(|release| release.to_str().parse().ok()).unwrap_or(0)
}

/// An ifcfg file, which a shell reads.
struct Writer<'a> {
    text: String,
    settings: &'a Settings,
}

impl Writer<'_> {
    fn put(&mut self, key: &str, value: Option<impl ToString>) {
        let Some(value) = value.map(|value| value.to_string()) else { return };
        let escaped =
            ['\\', '"', '$', '`'].iter().fold(value, |text, symbol| text.replace(*symbol, &format!("\\{symbol}")));
        // These are bare in Salt's files, and any difference would restart the interface.
        let quote = if is_among(key, "ONPARENT MY_INNER_IPADDR MY_OUTER_IPADDR") { "" } else { "\"" };
        self.text += &format!("{key}={quote}{escaped}{quote}\n");
    }

    /// Each is a setting, with `=KEY` after it unless that is its name in capitals.
    fn copy(&mut self, settings: &str, value: impl Fn(&Settings, &str) -> Result<Option<String>>) -> Result<()> {
        for entry in settings.split(' ') {
            let (setting, key) = entry.split_once('=').unwrap_or((entry, entry));
            self.put(&key.to_uppercase(), value(self.settings, setting)?);
        }
        Ok(())
    }

    fn texts(&mut self, settings: &str) -> Result<()> {
        self.copy(settings, Settings::text)
    }

    fn addresses(&mut self, settings: &str) -> Result<()> {
        self.copy(
            settings,
            |settings, key| Ok(Some(settings.addresses(key)?.join(" ")).filter(|text| !text.is_empty())),
        )
    }

    fn switches(&mut self, settings: &str) -> Result<()> {
        self.copy(settings, |settings, key| Ok(settings.switch(key)?.map(yes_no)))
    }

    fn json(&mut self, setting: &str) -> Result<()> {
        if let Some(value) = self.settings.get(setting) {
            let text = json::dump(&value, &DumpOptions::default())?.replace('\'', "\\u0027");
            self.text += &format!("{}='{text}'\n", setting.to_uppercase());
        }
        Ok(())
    }

    /// Which device it is, and what kind.
    fn device(&mut self, ctx: &Ctx, Interface { name, kind, .. }: &Interface<'_>) -> Result<()> {
        let settings = self.settings;
        let hardware = match settings.word("hwaddr")?.as_deref() {
            Some(_) if settings.get("macaddr").is_some() => {
                bail!("Cannot pass both hwaddr and macaddr. Must use either hwaddr or macaddr")
            }
            Some("none") => None,
            None | Some("auto")
                if is_among(kind, "bond team vlan bridge ipip slave") || settings.get("macaddr").is_some() =>
            {
                None
            }
            None | Some("auto") => {
                ctx.host().interfaces().into_iter().find(|own| own.name == *name).and_then(|own| own.hardware_address)
            }
            Some(address) if *kind == "ib" => Some(address.to_owned()),
            Some(address) => ip::mac_bytes(address)
                .map(|_| Some(address.to_owned()))
                .map_err(|problem| problem.in_argument("hwaddr"))?,
        };
        self.put("DEVICE", Some(name));
        self.texts("nickname=NAME")?;
        self.put("HWADDR", hardware);
        self.texts("macaddr uuid")?;
        self.put("USERCTL", Some(yes_no(settings.is_on("userctl")?)));
        match *kind {
            "slave" => self.put("MASTER", Some(settings.required("master")?)),
            "teamport" => {}
            _ => self.texts("master")?,
        }
        self.put(
            "SLAVE",
            settings.switch("slave")?.filter(|_| *kind != "slave").or((*kind == "slave").then_some(true)).map(yes_no),
        );
        self.put("VLAN", (*kind == "vlan").then_some(true).or(settings.switch("vlan")?).map(yes_no));
        let has_vlan_details =
            *kind == "vlan" && ["reorder_hdr", "vlan_id", "phys_dev"].iter().any(|key| settings.get(key).is_some());
        if has_vlan_details {
            self.switches("reorder_hdr")?;
            self.texts("vlan_id=VID phys_dev=PHYSDEV")?;
        }
        let types =
            [("eth", "Ethernet"), ("bond", "Bond"), ("bridge", "Bridge"), ("ipip", "IPIP"), ("ib", "InfiniBand")];
        self.put(
            "TYPE",
            types.iter().find(|(own, _)| own == kind).map(|(_, word)| *word).or(has_vlan_details.then_some("Vlan")),
        );
        if *kind == "team" {
            self.put("DEVICETYPE", Some("Team"));
            self.json("team_config")?;
        } else if *kind == "teamport" {
            self.put("DEVICETYPE", Some("TeamPort"));
            self.json("team_port_config")?;
            let master = settings.any("team_master master")?.pop();
            self.put(
                "TEAM_MASTER",
                Some(master.ok_or_else(|| bad_argument!("team_master", "is a required setting here"))?),
            );
        }
        Ok(())
    }

    fn addressing(&mut self, interface: &Interface<'_>) -> Result<()> {
        let settings = self.settings;
        let method = settings.one_of("proto", "none bootp dhcp static")?;
        self.put("BOOTPROTO", if interface.kind == "slave" { Some("none".to_owned()) } else { method });
        self.put("ONBOOT", Some(yes_no(interface.is_enabled)));
        self.switches("onparent ipv4_failure_fatal")?;
        self.addresses("ipaddr ipaddr_start ipaddr_end")?;
        if settings.get("prefix").is_some() && settings.get("netmask").is_some() {
            bail!("Cannot use prefix and netmask together");
        }
        self.texts("clonenum_start netmask prefix")?;
        for (index, address) in settings.addresses("ipaddrs")?.iter().enumerate() {
            let whole = with_prefix(address, None)?;
            let (address, prefix) = whole.split_once('/').unzip();
            self.put(&format!("IPADDR{}", index + 1), address);
            self.put(&format!("PREFIX{}", index + 1), prefix);
        }
        self.addresses("gateway")?;
        self.put("ARPCHECK", settings.switch("arpcheck")?.filter(|is_on| !is_on).map(yes_no));
        if settings.is_on("enable_ipv6")? {
            self.put("IPV6INIT", Some("yes"));
            self.switches("ipv6_autoconf dhcpv6c")?;
            self.addresses("ipv6addr")?;
            self.texts("ipv6gateway=IPV6_DEFAULTGW")?;
            self.addresses("ipv6addrs=IPV6ADDR_SECONDARIES")?;
            self.switches("ipv6_peerdns ipv6_defroute ipv6_peerroutes")?;
        }
        self.addresses("srcaddr")?;
        self.put("PEERDNS", settings.switch("peerdns")?.or(settings.get("dns").map(|_| true)).map(yes_no));
        self.switches("peerroutes peerntp defroute")
    }
}

fn bond_options(settings: &Settings) -> Result<String> {
    let mode = settings.bond_mode()?;
    let mut options = vec![format!("mode={mode}")];
    if let Some(interval) = settings.number("miimon")?.filter(|interval| *interval > 0) {
        let (down, up) = (settings.number("downdelay")?, settings.number("updelay")?);
        if [down, up].iter().flatten().any(|delay| delay % interval != 0) {
            bail!("`downdelay` and `updelay` must be multiples of `miimon`");
        }
        let usual_down = down.is_none().then_some(interval.saturating_mul(2));
        let numbers = [("miimon", Some(interval)), ("downdelay", down), ("updelay", up), ("downdelay", usual_down)];
        options.extend(numbers.iter().filter_map(|(key, number)| Some(format!("{key}={}", (*number)?))));
        options.push(format!("use_carrier={}", u8::from(settings.is_on("use_carrier")?)));
    }
    if let Some(interval) = [0, 2].contains(&mode).then(|| settings.number("arp_interval")).transpose()?.flatten() {
        let targets = Some(settings.addresses("arp_ip_target")?).filter(|targets| !targets.is_empty());
        let targets = targets.ok_or_else(|| bad_argument!("arp_ip_target", "is needed with `arp_interval`"))?;
        options.push(format!("arp_interval={interval} arp_ip_target={}", targets.join(",")));
    }
    if options.len() == 1 {
        bail!("a bond needs `miimon`, or in modes 0 and 2 `arp_interval`");
    }
    match mode {
        1 | 5 | 6 => options.extend(settings.word("primary")?.map(|name| format!("primary={name}"))),
        4 => options.push(format!(
            "lacp_rate={} ad_select={}",
            settings.lacp_rate()?,
            settings.number("ad_select")?.unwrap_or(0)
        )),
        _ => {}
    }
    if [2, 4].contains(&mode) {
        options.extend(settings.hash_policy()?.map(|policy| format!("xmit_hash_policy={policy}")));
    }
    Ok(options.join(" "))
}

fn ethtool_options(name: &str, settings: &Settings) -> Result<Option<String>> {
    let channels = settings.get("channels").and_then(|channels| channels.as_dict().cloned()).map(Settings::new);
    let mut counts = Vec::new();
    for (channels, key) in
        channels.iter().flat_map(|channels| ["rx", "tx", "other", "combined"].map(|key| (channels, key)))
    {
        counts.extend(channels.number(key)?.map(|count| format!("{key} {count}")));
    }
    let mut options = vec![
        ("autoneg".to_owned(), settings.switch("autoneg")?.map(on_off)),
        ("duplex".to_owned(), settings.one_of("duplex", "full half")?),
        ("speed".to_owned(), settings.number("speed")?.map(|speed| speed.to_string())),
        ("advertise".to_owned(), settings.word("advertise")?),
        (format!("-L {name}"), (!counts.is_empty()).then(|| counts.join(" "))),
    ];
    for key in OFFLOADS {
        options.push((key.to_owned(), settings.switch(key)?.map(on_off)));
    }
    let given: Vec<_> = options.into_iter().filter_map(|(key, value)| Some(format!("{key} {}", value?))).collect();
    Ok((!given.is_empty()).then(|| given.join(" ")))
}

/// Says whether a bridge's traffic passes the firewall, where the kernel has a say in that.
fn set_bridge_filter(ctx: &Ctx, is_bypassed: bool) -> Result<()> {
    for table in ["ip6tables", "iptables", "arptables"] {
        if ctx.host().exists(format!("/proc/sys/net/bridge/bridge-nf-call-{table}")) {
            ctx.call(
                "sysctl.persist",
                Args::of([format!("net.bridge.bridge-nf-call-{table}"), u8::from(!is_bypassed).to_string()]),
            )?;
        }
    }
    Ok(())
}

impl Provider for Ifcfg {
    fn interface(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(filled_lines(&read(ctx, script("ifcfg", name))?))
    }

    fn draft_interface(&self, ctx: &Ctx, interface: &Interface<'_>) -> Result<Draft> {
        let Interface { name, kind, settings, .. } = *interface;
        if !is_among(kind, KINDS) {
            bail!("the type of an interface must be one of: {}", KINDS.replace(' ', ", "));
        }
        let mut file = Writer { text: String::new(), settings };
        file.device(ctx, interface)?;
        file.addressing(interface)?;
        if kind != "bridge" {
            file.texts("bridge")?;
        }
        file.switches("stp")?;
        file.texts("delay")?;
        file.put("MTU", settings.number("mtu")?);
        file.texts("zone")?;
        if kind == "ipip" {
            file.copy("my_inner_ipaddr my_outer_ipaddr", |settings, key| settings.required(key).map(Some))?;
        }
        if kind == "bond" {
            file.put("BONDING_OPTS", Some(bond_options(settings)?));
            // The state enslaves them.
            settings.words("slaves")?;
        }
        if kind != "bridge" {
            file.put("ETHTOOL_OPTS", ethtool_options(name, settings)?);
        }
        file.texts("domain")?;
        file.put("NM_CONTROLLED", Some(yes_no(settings.is_on("nm_controlled")?)));
        for (index, server) in settings.words("dns")?.iter().enumerate() {
            file.put(&format!("DNS{}", index + 1), Some(server));
        }
        if kind == "bridge" {
            let is_bypassed = settings.switch("bypassfirewall")? != Some(false);
            if !settings.is_on("test")? {
                set_bridge_filter(ctx, is_bypassed)?;
            }
        }
        let packages = match kind {
            "bridge" if major_release(ctx) < 8 => vec!["bridge-utils"],
            "team" => vec!["teamd"],
            _ => vec![],
        };
        Ok(Draft { packages, ..draft(vec![(script("ifcfg", name), file.text)]) })
    }

    fn routes(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(filled_lines(&(read(ctx, script("route", name))? + "\n" + &read(ctx, script("route6", name))?)))
    }

    fn draft_routes(&self, _: &Ctx, name: &str, routes: &[Route]) -> Result<Draft> {
        let entry = |route: &Route| {
            let label = route.name.as_ref().map(|label| format!("# {label}")).unwrap_or_default();
            let way = route.gateway.as_ref().map_or_else(|| format!("dev {name}"), |gateway| format!("via {gateway}"));
            let metric = route.metric.as_ref().map(|metric| format!(" metric {metric}")).unwrap_or_default();
            format!("{label}\n{} {way}{metric}\n", route.destination)
        };
        let file = |kind, is_ipv6| {
            (script(kind, name), routes.iter().filter(|route| route.is_ipv6() == is_ipv6).map(entry).collect())
        };
        Ok(draft(vec![file("route", false), file("route6", true)]))
    }

    fn system(&self, ctx: &Ctx) -> Result<Vec<String>> {
        Ok(filled_lines(&read(ctx, SYSTEM)?))
    }

    fn draft_system(&self, ctx: &Ctx, settings: &Settings) -> Result<Draft> {
        let old: Dict = read(ctx, SYSTEM)?
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.trim().split_once('='))
            .collect();
        let retains = settings.is_on("retain_settings")?;
        let new = Dict::new();
        for key in SYSTEM_KEYS.split(' ') {
            let given = match key {
                "networking" => settings.switch("enabled")?.map(yes_no),
                "networking_ipv6" | "nozeroconf" => settings.switch(key)?.map(yes_no),
                _ => settings.word(key)?,
            };
            let kept = old.get_str(&key.to_uppercase()).filter(|_| retains || is_among(key, "networking hostname"));
            if let Some(value) = given.or(kept.map(|value| value.to_string())) {
                new.insert(key.to_uppercase(), value);
            }
        }
        if settings.is_on("enable_ipv6")? {
            new.insert("IPV6INIT", "\"yes\"");
        }
        if let Some(gateway) = settings.word("ipv6gateway")? {
            new.insert("IPV6_DEFAULTGW", format!("\"{gateway}\""));
        }
        let others = old.items().into_iter().filter(|(key, _)| retains && !new.contains(key));
        let text = new.items().into_iter().chain(others).map(|(key, value)| format!("{key}={value}\n")).collect();
        Ok(draft(vec![(SYSTEM.into(), text)]))
    }

    fn restart(&self, ctx: &Ctx) -> Result<()> {
        restart_service(ctx, if major_release(ctx) >= 8 { "NetworkManager" } else { "network" })
    }
}
