//! Debian's ifupdown.

mod interfaces;
mod stanza;

use std::path::{Path, PathBuf};

use natron_data::{Result, bad_argument, bail};
use natron_modules::Ctx;

use self::interfaces::{DIRECTORY, Files, MAIN};
use super::settings::{Route, Settings, yes_no};
use super::{Draft, HOSTNAME, Interface, Provider, read, restart_service, whole_lines};

const DEFAULTS: &str = "/etc/default/networking";
const RESOLVER: &str = "/etc/resolv.conf";

pub(super) struct Ifupdown;

/// The scripts that add an interface's routes and delete them. `run-parts` passes over a name with a dot or a colon.
fn route_scripts(name: &str) -> [(&'static str, PathBuf); 2] {
    let script = |directory| format!("/etc/network/{directory}/route-{}", name.replace(['.', ':'], "_")).into();
    [("add", script("if-up.d")), ("del", script("if-down.d"))]
}

fn bond_file(name: &str) -> PathBuf {
    format!("/etc/modprobe.d/{name}.conf").into()
}

/// What follows `start` on the last line that has it.
fn value_after(text: &str, start: &str) -> Option<String> {
    let value = text.lines().rev().find_map(|line| line.strip_prefix(start))?;
    Some(value.split_whitespace().collect::<Vec<_>>().join(" ").trim_matches('"').to_owned())
}

/// The text with one line that has `start`, where the first was or at the end.
fn with_line(text: &str, start: &str, line: &str) -> String {
    let mut new = Some(line);
    let mut lines: Vec<_> =
        text.lines().filter_map(|old| if old.starts_with(start) { new.take() } else { Some(old) }).collect();
    lines.extend(new);
    lines.join("\n") + "\n"
}

fn system_lines(defaults: &str, hostname: &str, resolver: &str) -> Vec<String> {
    let values = [
        ("NETWORKING", value_after(defaults, "CONFIGURE_INTERFACES=")),
        ("HOSTNAME", hostname.lines().next().map(str::to_owned)),
        ("DOMAIN", value_after(resolver, "domain")),
        ("SEARCH", value_after(resolver, "search")),
    ];
    values
        .into_iter()
        .filter_map(|(key, value)| Some(format!("{key}={}\n", value.filter(|value| !value.is_empty())?)))
        .collect()
}

impl Provider for Ifupdown {
    fn interface(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(Files::read(ctx)?.lines_of(name))
    }

    fn draft_interface(&self, ctx: &Ctx, interface: &Interface<'_>) -> Result<Draft> {
        let (files, settings) = (Files::read(ctx)?, interface.settings);
        if interface.kind == "source" {
            let line =
                format!("source {}\n", settings.text("source")?.ok_or_else(|| bad_argument!("source", "is missing"))?);
            let mut lines = files.lines_of("source");
            if lines.contains(&line) {
                return Ok(Draft { lines, ..Draft::default() });
            }
            let text = with_line(&read(ctx, MAIN)?, &line, line.trim_end());
            lines.push(line);
            return Ok(Draft { lines, ..Draft::of_file(MAIN.into(), text, None) });
        }
        let packages = match interface.kind {
            "eth" | "alias" | "slave" => vec![],
            "bond" => vec!["ifenslave"],
            "bridge" => vec!["bridge-utils"],
            // ifupdown makes one that is named for its parent by itself.
            "vlan" if interface.name.contains('.') => vec![],
            "vlan" => vec!["vlan"],
            other => bail!("Natron does not support the type `{other}` with ifupdown"),
        };
        let text = stanza::write(interface)?;
        let chosen = settings.text("filename")?.map(|name| Path::new(DIRECTORY).join(name));
        let mode = text.contains("wpa-psk").then_some(0o600);
        let lines = Files::of_text(&text).lines_of(interface.name);
        // The state builds only to compare, until something differs.
        let edited = if settings.is_on("test")? {
            Vec::new()
        } else {
            files.with_stanzas(ctx, interface.name, &text, chosen)?
        };
        let files =
            edited.into_iter().map(|(path, text)| (path, text.clone(), mode.filter(|_| text.contains("wpa-psk"))));
        Ok(Draft { lines, files: files.collect(), packages })
    }

    fn routes(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        let [up, down] = route_scripts(name).map(|(_, path)| read(ctx, path));
        Ok(whole_lines(&(up? + &down?)))
    }

    fn draft_routes(&self, ctx: &Ctx, name: &str, routes: &[Route]) -> Result<Draft> {
        // The scripts run once for each family of an interface, and adding a route twice would fail it.
        let has_two_families = self.interface(ctx, name)?.iter().filter(|line| line.starts_with("iface ")).count() > 1;
        let mut draft = Draft::default();
        for (verb, path) in route_scripts(name) {
            let mut script = format!("#!/bin/sh\n# {verb}\ntest \"${{IFACE}}\" = \"{name}\" || exit 0\n");
            for route @ Route { name: label, destination, gateway, metric } in routes {
                let family = if route.is_ipv6() { "inet6" } else { "inet" };
                let guard =
                    if has_two_families { format!("test \"${{ADDRFAM}}\" != {family} || ") } else { String::new() };
                let [label, via, metric] = [(label, "# ", "\n"), (gateway, "via ", ""), (metric, " metric ", "")].map(
                    |(value, before, after)| {
                        value.as_ref().map(|value| format!("{before}{value}{after}")).unwrap_or_default()
                    },
                );
                script += &format!("{label}{guard}ip route {verb} {destination} {via} dev {name}{metric}\n");
            }
            draft.lines.extend(whole_lines(&script));
            draft.files.push((path, script, Some(0o755)));
        }
        Ok(draft)
    }

    fn bond(&self, ctx: &Ctx, name: &str) -> Result<Vec<String>> {
        Ok(whole_lines(&read(ctx, bond_file(name))?))
    }

    fn draft_bond(&self, name: &str, settings: &Settings) -> Result<Draft> {
        let options: String =
            stanza::bond_options(settings)?.iter().map(|(key, value)| format!("{key}={value} ")).collect();
        Ok(Draft::of_file(bond_file(name), format!("alias {name} bonding\noptions {name} {options}"), None))
    }

    fn system(&self, ctx: &Ctx) -> Result<Vec<String>> {
        Ok(system_lines(&read(ctx, DEFAULTS)?, &read(ctx, HOSTNAME)?, &read(ctx, RESOLVER)?))
    }

    fn draft_system(&self, ctx: &Ctx, settings: &Settings) -> Result<Draft> {
        let [mut defaults, mut hostname, mut resolver] =
            [read(ctx, DEFAULTS)?, read(ctx, HOSTNAME)?, read(ctx, RESOLVER)?];
        if let Some(is_enabled) = settings.switch("enabled")? {
            defaults =
                with_line(&defaults, "CONFIGURE_INTERFACES=", &format!("CONFIGURE_INTERFACES={}", yes_no(is_enabled)));
        }
        let mut set_resolver = |key: &str, value: &str| {
            if value_after(&resolver, key).as_deref() != Some(value) {
                // Of `domain` and `search` the last counts, so a new `domain` goes first.
                let is_first = key == "domain" && value_after(&resolver, key).is_none();
                resolver = if is_first {
                    format!("{key} {value}\n{resolver}")
                } else {
                    with_line(&resolver, key, &format!("{key} {value}"))
                };
            }
        };
        if let Some(full) = settings.word("hostname")? {
            let (short, domain) = full.split_once('.').unwrap_or((&full, ""));
            if !domain.is_empty() {
                set_resolver("domain", domain);
            }
            if ![short, &full].contains(&hostname.trim()) {
                hostname = format!("{short}\n");
            }
        }
        if let Some(domains) = Some(settings.words("search")?).filter(|domains| !domains.is_empty()) {
            set_resolver("search", &domains.join(" "));
        }
        let lines = system_lines(&defaults, &hostname, &resolver);
        let files = [(DEFAULTS, defaults), (HOSTNAME, hostname), (RESOLVER, resolver)]
            .map(|(path, text)| (path.into(), text, None));
        Ok(Draft { lines, files: files.into(), packages: Vec::new() })
    }

    fn restart(&self, ctx: &Ctx) -> Result<()> {
        restart_service(ctx, "networking")
    }
}
