//! The settings of an interface. Each provider reads those that it has a use for, and the rest get a warning.

use std::cell::RefCell;
use std::collections::BTreeSet;

use natron_api::FromValue;
use natron_data::ip::Interface as Address;
use natron_data::{Dict, Result, Value, bad_argument, bail};
use natron_modules::Ctx;

use crate::program::{is_among, known_options};

/// The bonding modes, in the order of their numbers.
const MODES: [&str; 7] =
    ["balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"];
pub(super) const OFFLOADS: [&str; 8] = ["rx", "tx", "sg", "tso", "ufo", "gso", "gro", "lro"];

pub(super) struct Settings {
    given: Dict,
    read: RefCell<BTreeSet<String>>,
}

pub(super) struct Route {
    pub name: Option<String>,
    /// As it was given, with its netmask after a slash.
    pub destination: String,
    pub gateway: Option<String>,
    pub metric: Option<String>,
}

impl Route {
    pub fn is_ipv6(&self) -> bool {
        self.destination.contains(':') || self.gateway.as_ref().is_some_and(|gateway| gateway.contains(':'))
    }

    /// With the length of its prefix, or `None` for the default route.
    pub fn network(&self) -> Option<String> {
        let address = Address::parse(&self.destination).filter(|address| {
            !address.address.is_unspecified() || (self.destination.contains('/') && address.prefix > 0)
        });
        address.map(|address| address.to_string())
    }
}

/// An address with the length of its prefix.
pub(super) fn with_prefix(address: &str, netmask: Option<&str>) -> Result<String> {
    let whole = match netmask {
        _ if address.contains('/') => address.to_owned(),
        Some(netmask) => format!("{address}/{netmask}"),
        None => bail!("No netmask supplied for address {address}"),
    };
    Address::parse(&whole)
        .map(|address| address.to_string())
        .ok_or_else(|| natron_data::error!("Invalid address/netmask {whole}"))
}

pub(super) fn on_off(is_on: bool) -> String {
    if is_on { "on" } else { "off" }.to_owned()
}

pub(super) fn yes_no(is_on: bool) -> String {
    if is_on { "yes" } else { "no" }.to_owned()
}

impl Settings {
    pub fn new(given: Dict) -> Self {
        Self { given, read: RefCell::default() }
    }

    pub fn keys(&self) -> Vec<String> {
        self.given.keys().iter().map(Value::to_string).collect()
    }

    /// Formulas pass None or empty text for what they do not want to set.
    pub fn get(&self, key: &str) -> Option<Value> {
        let value = self.given.get(key)?;
        self.read.borrow_mut().insert(key.to_owned());
        (!value.is_none() && value != "").then_some(value)
    }

    /// Each item of a list, or one text. None may break its line.
    pub fn lines(&self, key: &str) -> Result<Vec<String>> {
        let lines = Vec::<String>::from_value(&self.get(key).unwrap_or_default())
            .map_err(|problem| problem.in_argument(key))?;
        if lines.iter().any(|line| line.trim_end().contains(char::is_control) || line.trim_end().ends_with('\\')) {
            return Err(bad_argument!(key, "may not hold a line break"));
        }
        Ok(lines.iter().map(|line| line.trim().to_owned()).collect())
    }

    /// A list's items are joined with spaces.
    pub fn text(&self, key: &str) -> Result<Option<String>> {
        Ok(Some(self.lines(key)?.join(" ")).filter(|text| !text.is_empty()))
    }

    /// A list, or text with spaces or commas between its items. None means anything to a shell.
    pub fn words(&self, key: &str) -> Result<Vec<String>> {
        let text = self.text(key)?.unwrap_or_default();
        if text.contains(|c: char| !c.is_alphanumeric() && !" ,.:/_-+%@".contains(c)) {
            return Err(bad_argument!(key, "has a character that no name or address has"));
        }
        Ok(text.split([' ', ',']).filter(|word| !word.is_empty()).map(str::to_owned).collect())
    }

    pub fn word(&self, key: &str) -> Result<Option<String>> {
        let mut words = self.words(key)?;
        if words.len() > 1 { Err(bad_argument!(key, "must be one word")) } else { Ok(words.pop()) }
    }

    /// The words of the first of some spellings that is given.
    pub fn any(&self, keys: &str) -> Result<Vec<String>> {
        keys.split(' ').find(|key| self.get(key).is_some()).map_or(Ok(Vec::new()), |key| self.words(key))
    }

    pub fn required(&self, key: &str) -> Result<String> {
        self.word(key)?.ok_or_else(|| bad_argument!(key, "is a required setting here"))
    }

    pub fn number(&self, key: &str) -> Result<Option<u64>> {
        self.get(key).map(|value| u64::from_value(&value).map_err(|problem| problem.in_argument(key))).transpose()
    }

    pub fn one_of(&self, key: &str, choices: &str) -> Result<Option<String>> {
        match self.word(key)? {
            Some(word) if !is_among(&word, choices) => {
                Err(bad_argument!(key, "must be one of: {}", choices.replace(' ', ", ")))
            }
            word => Ok(word),
        }
    }

    pub fn switch(&self, key: &str) -> Result<Option<bool>> {
        let read = |value: Value| match value.to_str().trim_matches('"').to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(bad_argument!(key, "must be True or False")),
        };
        self.get(key).map(read).transpose()
    }

    pub fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.switch(key)? == Some(true))
    }

    /// Addresses of either family, with any prefix.
    pub fn addresses(&self, key: &str) -> Result<Vec<String>> {
        let words = self.words(key)?;
        if words.iter().any(|word| Address::parse(word).is_none()) {
            return Err(bad_argument!(key, "is not an IP address"));
        }
        Ok(words)
    }

    /// The number of a bond's mode.
    pub fn bond_mode(&self) -> Result<usize> {
        let mode = self.required("mode")?;
        let number = MODES
            .iter()
            .position(|own| *own == mode)
            .or_else(|| mode.parse().ok().filter(|number| *number < MODES.len()));
        number.ok_or_else(|| bad_argument!("mode", "must be from 0 to 6, or one of: {}", MODES.join(", ")))
    }

    pub fn lacp_rate(&self) -> Result<u64> {
        Ok(self.one_of("lacp_rate", "fast 1 slow 0")?.is_some_and(|rate| is_among(&rate, "fast 1")).into())
    }

    pub fn hash_policy(&self) -> Result<Option<String>> {
        let policies = "layer2 layer2+3 layer3+4 encap2+3 encap3+4 vlan+srcmac";
        Ok(self.one_of("hashing-algorithm", policies)?.or(self.one_of("xmit_hash_policy", policies)?))
    }

    /// A VLAN's number and the interface that it is on. Its name gives both, as in `eth0.100`.
    pub fn vlan(&self, name: &str) -> Result<(u64, String)> {
        let (named_parent, named_number) = name.rsplit_once('.').unzip();
        let number = self.number("vlan_id")?.or(self.number("id")?).or_else(|| named_number?.parse().ok());
        let parent =
            self.any("vlan-raw-device vlan_raw_device parent link phys_dev")?.pop().or(named_parent.map(str::to_owned));
        number
            .zip(parent)
            .ok_or_else(|| natron_data::error!("a VLAN needs `vlan_id` and `parent`, or a name such as eth0.100"))
    }

    pub fn routes(&self) -> Result<Vec<Route>> {
        let routes = self.get("routes").ok_or_else(|| bad_argument!("routes", "is missing"))?;
        let route = |entry: Dict| {
            let own = Self::new(entry);
            let address = own.any("ipaddr destination")?.pop().or(own.text("name")?);
            let address = address.ok_or_else(|| bad_argument!("ipaddr", "is missing from a route"))?;
            let destination = own.word("netmask")?.map_or(address.clone(), |netmask| format!("{address}/{netmask}"));
            if destination != "default" && Address::parse(&destination).is_none() {
                return Err(bad_argument!("routes", "has a destination that is no network"));
            }
            let metric = own.number("metric")?.filter(|metric| *metric > 0).map(|metric| metric.to_string());
            Ok(Route { name: own.text("name")?, destination, gateway: own.addresses("gateway")?.pop(), metric })
        };
        Vec::<Dict>::from_value(&routes)
            .map_err(|problem| problem.in_argument("routes"))?
            .into_iter()
            .map(route)
            .collect()
    }

    /// A state builds twice, first with `test`, and is warned once.
    pub fn warn_of_unread(&self, ctx: &Ctx, others: &str) -> Result<()> {
        if self.switch("test")? != Some(false) {
            known_options(ctx, &self.given, |key| self.read.borrow().contains(key) || is_among(key, others));
        }
        Ok(())
    }
}
