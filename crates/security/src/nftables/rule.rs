//! A rule's text, from arguments in the manner of iptables.

use natron_api::{Ignored, Params};
use natron_data::{Result, bail};

#[derive(Params)]
pub(super) struct Matches {
    /// The interface that a packet came in by.
    #[alias("in-interface")]
    if_: Option<String>,
    /// The interface that it leaves by.
    #[alias("out-interface")]
    of: Option<String>,
    /// The protocol, such as `tcp`.
    #[alias("protocol")]
    proto: Option<String>,
    /// States of the connection, such as `established,related`.
    connstate: Vec<String>,
    /// ICMP types, such as `echo-request`.
    #[alias("icmp-type")]
    icmp_type: Vec<String>,
    /// ICMPv6 types.
    #[alias("icmpv6-type")]
    icmpv6_type: Vec<String>,
    /// Kinds of packet, such as `broadcast`.
    pkttype: Vec<String>,
    /// Count the packets.
    #[default(false)]
    counter: bool,
    /// The source address or network.
    #[alias("saddr")]
    source: Option<String>,
    /// The destination address or network.
    #[alias("daddr")]
    destination: Option<String>,
    /// Destination ports, or ranges such as `8000:8080`.
    #[alias("dports")]
    dport: Vec<String>,
    /// Source ports.
    #[alias("sports")]
    sport: Vec<String>,
    /// The verdict or statement, such as `accept` or `jump other`.
    #[alias("j")]
    jump: Option<String>,
    /// The same as `jump`.
    target: Option<String>,
    /// Redirect to this port.
    #[alias("redirect-to")]
    redirect_to: Option<String>,
    /// The same as `redirect-to`.
    #[alias("to-port")]
    to_port: Option<String>,
    /// The ports for a `jump` of `redirect` or `masquerade`.
    #[alias("to-ports")]
    to_ports: Option<String>,
    /// The address for a `jump` of `snat`.
    #[alias("to-source")]
    to_source: Option<String>,
    /// The address for a `jump` of `dnat`.
    #[alias("to-destination")]
    to_destination: Option<String>,
    /// Reject, with an answer such as `tcp reset`.
    #[alias("reject-with")]
    reject_with: Option<String>,
    /// nftables loads no match modules.
    _match: Ignored,
    /// It is not added to the rule.
    _comment: Ignored,
}

const VERDICTS: [&str; 9] = ["accept", "drop", "reject", "return", "log", "masquerade", "redirect", "snat", "dnat"];

impl Matches {
    /// `family` is nft's own word for it.
    pub fn text(&self, family: &str) -> Result<String> {
        let set =
            |key: &str, items: &[String]| (!items.is_empty()).then(|| format!("{key} {{ {} }}", items.join(", ")));
        let one = |key: &str, value: &Option<String>| value.as_ref().map(|value| format!("{key}{value}"));
        let address = |key: &str, value: &Option<String>| {
            let is_v6 = family == "ip6" || value.as_ref()?.contains(':');
            one(
                &format!(
                    "{} {key} ",
                    if is_v6 {
                        "ip6"
                    } else if family == "arp" {
                        "arp"
                    } else {
                        "ip"
                    }
                ),
                value,
            )
        };
        let has_ports = !self.dport.is_empty() || !self.sport.is_empty();
        let proto = self.proto.as_deref().map(str::to_lowercase).filter(|proto| proto != "all");
        if has_ports && proto.is_none() {
            bail!("a rule with a port needs a `proto`, such as tcp");
        }
        let ports =
            |key: &str, ports: &[String]| Some(set(&format!("{} {key}", proto.as_ref()?), ports)?.replace(':', "-"));
        let is_implied = has_ports || !self.icmp_type.is_empty() || !self.icmpv6_type.is_empty();
        let redirect = self.redirect_to.clone().or(self.to_port.clone());
        let jump = self.target.as_ref().or(self.jump.as_ref()).and_then(|jump| match &*jump.to_lowercase() {
            "reject" if self.reject_with.is_some() => None,
            "redirect" if redirect.is_some() => None,
            verdict if VERDICTS.contains(&verdict) => Some(verdict.to_owned()),
            _ => Some(jump.clone()),
        });
        let parts = [
            one("meta iifname ", &self.if_),
            one("meta oifname ", &self.of),
            one("meta l4proto ", &proto).filter(|_| !is_implied),
            set("ct state", &self.connstate).map(|states| states.to_lowercase()),
            set("icmp type", &self.icmp_type),
            set("icmpv6 type", &self.icmpv6_type),
            set("meta pkttype", &self.pkttype),
            self.counter.then(|| "counter".to_owned()),
            address("saddr", &self.source),
            address("daddr", &self.destination),
            ports("dport", &self.dport),
            ports("sport", &self.sport),
            jump,
            one("redirect to ", &redirect),
            one("to :", &self.to_ports),
            self.to_source.clone(),
            self.to_destination.clone(),
            one("reject with ", &self.reject_with),
        ];
        Ok(parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// Refuses text that would end the rule and begin another command.
pub(super) fn check(rule: &str) -> Result<()> {
    let unquoted = || rule.split('"').step_by(2);
    if rule.trim().is_empty() || rule.contains(['\n', '\r']) || unquoted().any(|part| part.contains([';', '#'])) {
        bail!("a rule must be one line that is not empty, with no `;` or `#` outside quotes");
    }
    Ok(())
}

/// A form in which the usual spellings of a rule are the same: without quotes, and with each set sorted.
pub(super) fn essence(rule: &str) -> String {
    let spaced = rule.replace(['{', '}', '"'], " ").replace(',', " , ");
    let mut terms: Vec<Vec<&str>> = Vec::new();
    let mut continues = false;
    for word in spaced.split_whitespace().filter(|word| *word != "meta") {
        match terms.last_mut() {
            _ if word == "," => {}
            Some(term) if continues => term.push(word),
            _ => terms.push(vec![word]),
        }
        continues = word == ",";
    }
    terms.iter_mut().for_each(|term| term.sort_unstable());
    terms.iter().map(|term| term.join(",")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::essence;

    #[test]
    fn a_set_is_the_same_in_any_order_and_another_with_any_other_member() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let mut ports: Vec<_> = (0..random.usize(1..5)).map(|_| random.u8(..).to_string()).collect();
            let listed = essence(&format!("iifname \"eth0\" tcp dport {} accept", ports.join(",")));
            random.shuffle(&mut ports);
            let written =
                |ports: &[String]| essence(&format!("meta iifname eth0 tcp dport {{ {} }} accept", ports.join(", ")));
            assert_eq!(written(&ports), listed);
            ports[0] += "0";
            assert_ne!(written(&ports), listed);
        }
    }
}
