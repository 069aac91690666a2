//! One list of a zone or a service, and how it differs from what is wanted.

use natron_data::{Dict, Value, dict};

use super::describe_forward;
use crate::listing::words;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Kind {
    /// Its field in `--list-all`.
    pub field: &'static str,
    /// Its option, after `--add-` or `--remove-`.
    pub option: &'static str,
    /// Its key in `changes`.
    pub change: &'static str,
}

pub(super) const ICMP_BLOCKS: Kind = Kind { field: "icmp-blocks", option: "icmp-block", change: "icmp_types" };
pub(super) const PORTS: Kind = Kind { field: "ports", option: "port", change: "ports" };
pub(super) const FORWARDS: Kind = Kind { field: "forward-ports", option: "forward-port", change: "port_fwd" };
pub(super) const SERVICES: Kind = Kind { field: "services", option: "service", change: "services" };
pub(super) const INTERFACES: Kind = Kind { field: "interfaces", option: "interface", change: "interfaces" };
pub(super) const SOURCES: Kind = Kind { field: "sources", option: "source", change: "sources" };
pub(super) const RICH_RULES: Kind = Kind { field: "rich rules", option: "rich-rule", change: "rich_rules" };
pub(super) const PROTOCOLS: Kind = Kind { field: "protocols", option: "protocol", change: "protocols" };

/// Such as `8000-8080/tcp`.
fn port_range(text: &str) -> Option<(std::ops::RangeInclusive<u16>, &str)> {
    let (ports, protocol) = text.split_once('/')?;
    let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
    Some((first.parse().ok()?..=last.parse().ok()?, protocol))
}

/// firewalld lists a rule's parts in its own order, with its own quotes. Here each attribute is named with its element,
/// and a limit with what it limits.
fn rule_parts(rule: &str) -> Vec<String> {
    let (mut parts, mut element) = (Vec::new(), String::new());
    for word in words(rule) {
        match word.split_once('=') {
            Some(("priority", "0")) => {}
            Some(("family" | "priority", _)) => parts.push(word),
            Some(("value", rate)) if element.ends_with("limit") => {
                let unit = rate.find('/').and_then(|slash| rate.get(..slash + 2));
                parts.push(format!("{element} {}", unit.unwrap_or(rate)));
            }
            Some(_) => parts.push(format!("{element} {word}")),
            None => {
                let word = word.to_lowercase();
                element = if word == "limit" || word == "not" { format!("{element} {word}") } else { word };
                parts.push(element.clone());
            }
        }
    }
    parts.sort();
    parts
}

impl Kind {
    /// Its items, from the fields of a listing.
    pub fn read(self, fields: &Dict) -> Vec<String> {
        let lines = fields.get(self.field).and_then(|lines| lines.to_vec()).unwrap_or_default();
        let lines = lines.iter().map(Value::to_string).filter(|line| !line.is_empty());
        if self == RICH_RULES { lines.collect() } else { lines.flat_map(|line| super::split(&line)).collect() }
    }

    fn is_among(self, item: &str, items: &[String]) -> bool {
        if items.iter().any(|own| own == item) {
            return true;
        }
        match port_range(item) {
            // firewalld joins ranges that touch.
            Some((mut ports, protocol)) if self == PORTS => {
                let ranges: Vec<_> =
                    items.iter().filter_map(|it| port_range(it)).filter(|it| it.1 == protocol).collect();
                ports.all(|port| ranges.iter().any(|(range, _)| range.contains(&port)))
            }
            _ if self == RICH_RULES => {
                let parts = rule_parts(item);
                items.iter().any(|own| rule_parts(own) == parts)
            }
            _ => self == SOURCES && items.iter().any(|own| own.eq_ignore_ascii_case(item) && item.len() == 17),
        }
    }

    pub fn compare(self, fields: &Dict, wanted: Vec<String>, prunes: bool) -> Option<Difference> {
        let old = self.read(fields);
        let (kept, removed): (Vec<_>, Vec<_>) =
            old.iter().cloned().partition(|it| !prunes || self.is_among(it, &wanted));
        let mut added = Vec::new();
        for item in &wanted {
            if !self.is_among(item, &kept) && !added.contains(item) {
                added.push(item.clone());
            }
        }
        let new = if prunes { wanted } else { [kept, added.clone()].concat() };
        (!added.is_empty() || !removed.is_empty()).then_some(Difference { kind: self, old, new, added, removed })
    }
}

pub(super) struct Difference {
    pub kind: Kind,
    old: Vec<String>,
    pub new: Vec<String>,
    added: Vec<String>,
    removed: Vec<String>,
}

impl Difference {
    /// The options of each command. Removals come first, since one may take part of a range that is then added.
    pub fn steps(&self) -> Vec<Vec<String>> {
        let option = self.kind.option;
        let step =
            |(verb, items): (&str, &Vec<String>)| items.iter().map(|it| format!("--{verb}-{option}={it}")).collect();
        [("remove", &self.removed), ("add", &self.added)].into_iter().filter(|it| !it.1.is_empty()).map(step).collect()
    }

    pub fn report(&self) -> Dict {
        let item =
            |item: &String| if self.kind == FORWARDS { describe_forward(item).into() } else { Value::from(item) };
        dict! { "old" => self.old.iter().map(item).collect::<Vec<_>>(), "new" => self.new.iter().map(item).collect::<Vec<_>>() }
    }
}

#[cfg(test)]
mod tests {
    use super::rule_parts;

    #[test]
    fn a_rich_rule_is_the_same_in_any_order_and_quoting() {
        let listed = r#"rule family="ipv4" source NOT address="10.0.0.0/8" port port="22" protocol="tcp" log prefix="a b" limit value="1/m" accept"#;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let mut parts = [
                "source not address=10.0.0.0/8",
                "port protocol='tcp' port=22",
                "log prefix='a b' limit value=1/minute",
                "accept",
            ];
            random.shuffle(&mut parts);
            let rule = format!("rule family=ipv4 {}", parts.join(" "));
            assert_eq!(rule_parts(&rule), rule_parts(listed));
            assert_ne!(rule_parts(&rule.replace("source", "destination")), rule_parts(listed));
            assert_ne!(rule_parts(&rule.replace(" not", "")), rule_parts(listed));
        }
    }
}
