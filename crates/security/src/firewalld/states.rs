use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bad_argument, dict};
use natron_modules::{Ctx, refuses_extras};

use super::setting::*;
use super::{ask, forward, parse_listing, split, tell};
use crate::listing::{Listing, foresee, recall, settled, words};

/// The fields of each stored zone.
const ZONES: Listing = Listing {
    name: "firewalld zones",
    read: |ctx| {
        let zones = parse_listing(&ask(ctx, ["--list-all-zones", "--permanent"])?).items();
        // A heading may go on with `(active)`.
        Ok(zones.into_iter().map(|(heading, fields)| (split(&heading.to_str()).into_iter().next(), fields)).collect())
    },
};
const DEFAULT: Listing =
    Listing { name: "firewalld default", read: |ctx| Ok(dict! { "zone" => ask(ctx, ["--get-default-zone"])? }) };
const SERVICE_NAMES: Listing = Listing {
    name: "firewalld services",
    read: |ctx| Ok(split(&ask(ctx, ["--get-services", "--permanent"])?).into_iter().map(|name| (name, true)).collect()),
};

/// The commands that make one entry of `changes`.
struct Step {
    key: String,
    report: Dict,
    commands: Vec<Vec<String>>,
}

impl Step {
    fn stored(key: &str, report: Dict, within: Option<&str>, commands: Vec<Vec<String>>) -> Self {
        let start: Vec<String> = ["--permanent"].into_iter().chain(within).map(str::to_owned).collect();
        Self {
            key: key.to_owned(),
            report,
            commands: commands.into_iter().map(|rest| [start.clone(), rest].concat()).collect(),
        }
    }

    /// `fields` becomes what a listing would say afterwards.
    fn of(difference: Difference, within: &str, fields: &Dict) -> Self {
        fields.insert(difference.kind.field, difference.new.clone());
        Self::stored(difference.kind.change, difference.report(), Some(within), difference.steps())
    }
}

fn reports(steps: &[Step]) -> Dict {
    steps.iter().filter(|step| !step.report.is_empty()).map(|step| (&step.key, &step.report)).collect()
}

/// What was stored is reloaded even after a failure, since no later run would see that it is not yet in force.
fn carry_out(ctx: &Ctx, name: &str, steps: &[Step]) -> Result<Outcome> {
    for (index, step) in steps.iter().enumerate() {
        if let Err(problem) = step.commands.iter().try_for_each(|options| tell(ctx, options).map(drop)) {
            if index > 0 || step.commands.len() > 1 {
                _ = tell(ctx, ["--reload"]);
            }
            return Ok(Outcome::failed(format!("Error: {}", problem.message()), reports(&steps[..index])));
        }
    }
    Ok(Outcome::changed(format!("'{name}' was configured."), reports(steps)))
}

fn reload() -> Step {
    Step { key: String::new(), report: Dict::new(), commands: vec![vec!["--reload".to_owned()]] }
}

/// Gives a zone its stored settings, and reloads firewalld if any changed. It makes the zone if need be.
#[derive(Params)]
pub(super) struct Present {
    /// The zone.
    name: String,
    /// ICMP types to block.
    block_icmp: Vec<String>,
    /// Unblock all others.
    #[default(false)]
    prune_block_icmp: bool,
    /// Make it the default zone.
    #[default(false)]
    default: bool,
    /// Whether it masquerades. Without this, that stays as it is.
    masquerade: Option<bool>,
    /// Ports to allow, such as `443/tcp`.
    ports: Vec<String>,
    /// Remove all others.
    #[default(false)]
    prune_ports: bool,
    /// Ports to forward, each as `FROM:TO:PROTOCOL` or `FROM:TO:PROTOCOL:ADDRESS`.
    port_fwd: Vec<String>,
    /// Remove all others.
    #[default(false)]
    prune_port_fwd: bool,
    /// Services to allow.
    services: Vec<String>,
    /// Remove all others.
    #[default(false)]
    prune_services: bool,
    /// Interfaces that belong to it.
    interfaces: Vec<String>,
    /// Remove all others.
    #[default(false)]
    prune_interfaces: bool,
    /// Addresses and networks that belong to it.
    sources: Vec<String>,
    /// Remove all others.
    #[default(false)]
    prune_sources: bool,
    /// Rich rules.
    rich_rules: Vec<String>,
    /// Remove all others.
    #[default(false)]
    prune_rich_rules: bool,
}

impl Present {
    fn forwards(&self) -> Result<Vec<String>> {
        let parse = |text: &String| match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            [port, to_port, protocol] => Ok(forward(port, protocol, to_port, "")),
            [port, to_port, protocol, address] => Ok(forward(port, protocol, to_port, address)),
            _ => Err(bad_argument!("port_fwd", "has items such as 80:8080:tcp or 80:8080:tcp:192.0.2.1")),
        };
        self.port_fwd.iter().map(parse).collect()
    }
}

/// With each value in double quotes, as firewalld lists it.
fn quoted(rule: &str) -> String {
    let quote = |word: String| word.split_once('=').map_or(word.clone(), |(key, value)| format!("{key}=\"{value}\""));
    words(rule).into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        self.forwards().map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (forwards, name, zones) = (self.forwards()?, self.name, ZONES.get(ctx)?);
        let (within, fields) = (format!("--zone={name}"), zones.get_dict(&name).unwrap_or_default().shallow_copy());
        let mut steps = Vec::new();
        if !zones.contains(&*name) {
            let report = dict! { "old" => zones.keys(), "new" => &name };
            steps.push(Step::stored(&name, report, None, vec![vec![format!("--new-zone={name}")]]));
        }
        let masquerades = fields.get("masquerade") == Some(vec!["yes"].into());
        if let Some(wanted) = self.masquerade.filter(|wanted| *wanted != masquerades) {
            let (verb, done, shown) = if wanted { ("add", "set", "yes") } else { ("remove", "disabled", "no") };
            let report = dict! { "old" => masquerades, "new" => format!("Masquerading successfully {done}.") };
            steps.push(Step::stored("masquerade", report, Some(&within), vec![vec![format!("--{verb}-masquerade")]]));
            fields.insert("masquerade", vec![shown]);
        }
        let lists = [
            (ICMP_BLOCKS, self.block_icmp, self.prune_block_icmp),
            (PORTS, self.ports, self.prune_ports),
            (FORWARDS, forwards, self.prune_port_fwd),
            (SERVICES, self.services, self.prune_services),
            (INTERFACES, self.interfaces, self.prune_interfaces),
            (SOURCES, self.sources, self.prune_sources),
            (RICH_RULES, self.rich_rules.iter().map(|rule| quoted(rule)).collect(), self.prune_rich_rules),
        ];
        for (kind, wanted, prunes) in lists.into_iter().filter(|(_, wanted, prunes)| *prunes || !wanted.is_empty()) {
            steps
                .extend(kind.compare(&fields, wanted, prunes).map(|difference| Step::of(difference, &within, &fields)));
        }
        if !steps.is_empty() {
            steps.push(reload());
        }
        // This comes last, so that the zone never stands in front of the machine with only some of its openings.
        let old_default = if self.default { DEFAULT.get(ctx)?.get("zone").filter(|zone| *zone != *name) } else { None };
        if let Some(old) = &old_default {
            let commands = vec![vec![format!("--set-default-zone={name}")]];
            steps.push(Step { key: "default".into(), report: dict! { "old" => old, "new" => &name }, commands });
        }
        if steps.is_empty() {
            return settled(format!("'{name}' is already in the desired state."));
        }
        let options = steps
            .iter()
            .flat_map(|step| &step.commands)
            .flatten()
            .filter(|it| ![&*within, "--permanent"].contains(&&***it));
        let comment =
            options.fold(format!("Configuration for '{name}' will change:"), |all, option| all + "\n  " + option);
        let zone = name.clone();
        let plan = Plan::new(comment, Dict::new(), move || carry_out(ctx, &name, &steps)).foreseen(move || {
            if old_default.is_some() {
                foresee(ctx, DEFAULT.name, &dict! { "zone" => &zone }, |_| Ok(()))?;
            }
            foresee(ctx, ZONES.name, &zones, |zones| {
                zones.insert(zone, fields);
                Ok(())
            })
        });
        Ok(plan.into())
    }
}

/// Defines a service with exactly these ports and protocols, and reloads firewalld if it changed.
#[derive(Params)]
pub(super) struct Service {
    /// The service's name.
    name: String,
    /// Its ports, such as `443/tcp`.
    ports: Vec<String>,
    /// Its protocols, such as `gre`.
    protocols: Vec<String>,
}

/// The fields of a service, from a file as firewalld itself writes them. Asking firewalld takes a third of a second.
fn parse_service(xml: &str) -> Option<Dict> {
    let (mut ports, mut protocols) = (Vec::new(), Vec::new());
    for tag in xml.split('<').skip(1) {
        let words = words(tag.split_once('>')?.0.trim_end_matches('/'));
        let value = |key: &str| words.iter().find_map(|word| word.strip_prefix(key).map(str::to_owned));
        match &**words.first()? {
            "port" => ports.push(format!("{}/{}", value("port=")?, value("protocol=")?)),
            "protocol" => protocols.push(value("value=")?),
            other if other.starts_with('!') => return None,
            _ => {}
        }
    }
    Some(dict! { "ports" => ports, "protocols" => protocols })
}

fn read_service(ctx: &Ctx, name: &str) -> Result<Dict> {
    let file = ctx.host().on_real_machine(|| ctx.host().read_text(format!("/etc/firewalld/services/{name}.xml")));
    if let Some(fields) = file.ok().and_then(|xml| parse_service(&xml)) {
        return Ok(fields);
    }
    let listing = parse_listing(&ask(ctx, ["--permanent", &format!("--info-service={name}")])?);
    Ok(listing.values().first().and_then(Value::as_dict).cloned().unwrap_or_default())
}

impl State<Ctx> for Service {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, ports, protocols } = self;
        let (names, key) = (SERVICE_NAMES.get(ctx)?, format!("firewalld service {name}"));
        let exists = names.contains(&*name);
        let fields = if exists { recall(ctx, &key, || read_service(ctx, &name))?.shallow_copy() } else { Dict::new() };
        let differences = [PORTS.compare(&fields, ports, true), PROTOCOLS.compare(&fields, protocols, true)];
        let within = format!("--service={name}");
        let mut steps: Vec<_> = differences.into_iter().flatten().map(|it| Step::of(it, &within, &fields)).collect();
        if !exists {
            let report = if steps.is_empty() {
                dict! { "old" => (), "new" => &name }
            } else {
                Dict::new()
            };
            steps.insert(0, Step::stored(&name, report, None, vec![vec![format!("--new-service={name}")]]));
        }
        if steps.is_empty() {
            return settled(format!("'{name}' is already in the desired state."));
        }
        steps.push(reload());
        let (comment, service) = (format!("Configuration for '{name}' will change."), name.clone());
        let plan = Plan::new(comment, reports(&steps), move || carry_out(ctx, &name, &steps)).foreseen(move || {
            foresee(ctx, &key, &fields, |_| Ok(()))?;
            foresee(ctx, SERVICE_NAMES.name, &names, |names| {
                names.insert(service, true);
                Ok(())
            })
        });
        Ok(plan.into())
    }
}
