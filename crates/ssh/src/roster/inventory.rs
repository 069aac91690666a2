//! Ansible's groups and variables, from its INI, YAML and `--list` forms.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use natron_data::{Dict, Result, Value, bail, error};

/// The most hosts that one pattern such as `web[01:20]` may stand for.
const MAX_RANGE: usize = 100_000;

#[derive(Default)]
pub(super) struct Inventory {
    /// Each host's own variables.
    hosts: Dict,
    groups: BTreeMap<String, Group>,
}

#[derive(Default)]
struct Group {
    hosts: Vec<String>,
    children: Vec<String>,
    variables: Dict,
}

impl Inventory {
    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    /// `pattern` may have ranges, and a port.
    fn add_hosts(&mut self, group: &str, pattern: &str, variables: &Dict) -> Result<()> {
        let with_port = pattern.rsplit_once(':').filter(|(name, port)| {
            port.parse::<u16>().is_ok() && !name.rsplit(']').next().unwrap_or_default().contains(':')
        });
        for name in expand(with_port.map_or(pattern, |(name, _)| name))? {
            let own = self.hosts.get_dict(&name).unwrap_or_default();
            with_port.into_iter().for_each(|(_, port)| own.insert("ansible_port", port));
            own.update(variables);
            self.hosts.insert(&name, own);
            self.group(group).hosts.push(name);
        }
        Ok(())
    }

    pub fn add_listed(&mut self, listed: &Dict) -> Result<()> {
        let variables = listed.get_dict("_meta").and_then(|meta| meta.get_dict("hostvars")).unwrap_or_default();
        for (name, group) in listed.items().into_iter().filter(|(name, _)| name != "_meta") {
            let (name, parts) = (name.to_str(), group.as_dict().cloned().unwrap_or_default());
            let names = |list: Option<Value>| list.and_then(|list| list.to_vec()).unwrap_or_default();
            for host in names(parts.get("hosts").or(Some(group))) {
                self.add_hosts(&name, &host.to_str(), &variables.get_dict(&host.to_str()).unwrap_or_default())?;
            }
            self.group(&name).children.extend(names(parts.get("children")).iter().map(Value::to_string));
            self.group(&name).variables.update(&parts.get_dict("vars").unwrap_or_default());
        }
        Ok(())
    }

    pub fn add_yaml(&mut self, groups: &Dict) -> Result<()> {
        for (name, group, span) in groups.spanned() {
            let name = name.to_str();
            let Some(parts) = group.as_dict().cloned().or_else(|| group.is_none().then(Dict::new)) else {
                return Err(error!("`{name}` is no group of hosts")
                    .at(span)
                    .hint("an inventory plugin needs `ansible-inventory`, which is not installed"));
            };
            for (host, variables) in parts.get_dict("hosts").unwrap_or_default().items() {
                self.add_hosts(&name, &host.to_str(), &variables.as_dict().cloned().unwrap_or_default())?;
            }
            let children = parts.get_dict("children").unwrap_or_default();
            self.group(&name).children.extend(children.keys().iter().map(Value::to_string));
            self.group(&name).variables.update(&parts.get_dict("vars").unwrap_or_default());
            self.add_yaml(&children)?;
        }
        Ok(())
    }

    pub fn add_ini(&mut self, text: &str) -> Result<()> {
        let (mut group, mut part) = ("ungrouped", "hosts");
        for (index, line) in text.lines().map(str::trim).enumerate() {
            let misfit = || error!("line {} is not `name=value`, a host or a heading", index + 1);
            let words = words(line);
            let Some(first) = words.first().filter(|_| !line.starts_with(';')) else { continue };
            let heading = line.split('#').next().and_then(|own| own.trim().strip_prefix('[')?.strip_suffix(']'));
            match (heading, part) {
                (Some(heading), _) => (group, part) = heading.split_once(':').unwrap_or((heading, "hosts")),
                (_, "children") => self.group(group).children.push(first.clone()),
                (_, "vars") => {
                    let (name, value) = line.split_once('=').ok_or_else(misfit)?;
                    let value = value.trim();
                    let inside = ['"', '\''].into_iter().find_map(|mark| value.strip_prefix(mark)?.strip_suffix(mark));
                    self.group(group).variables.insert(name.trim(), inside.map_or_else(|| literal(value), Value::from));
                }
                (_, "hosts") => {
                    let pairs =
                        words[1..].iter().map(|word| word.split_once('=').map(|(name, own)| (name, literal(own))));
                    self.add_hosts(group, first, &pairs.collect::<Option<Dict>>().ok_or_else(misfit)?)?;
                }
                _ => return Err(misfit()),
            }
            self.group(group);
        }
        Ok(())
    }

    /// Those under `group_vars` and `host_vars`.
    pub fn add_variable_files(&mut self, beside: &Path) -> Result<()> {
        self.group("all");
        let groups = self.groups.iter().map(|(name, group)| ("group_vars", name.clone(), group.variables.clone()));
        let hosts = self.hosts.items().into_iter();
        let hosts = hosts.filter_map(|(name, own)| Some(("host_vars", name.to_string(), own.as_dict()?.clone())));
        for (directory, name, variables) in groups.chain(hosts) {
            let stem = beside.join(directory).join(name);
            let named = ["", "yml", "yaml", "json"].map(|ending| stem.with_added_extension(ending));
            for file in named.into_iter().chain(natron_config::glob(&stem, "*".as_ref())).filter(|own| own.is_file()) {
                let read = natron_config::read_file(&file);
                let read = read.map_err(|why| why.hint("a vault needs `ansible-inventory`, which is not installed"));
                variables.update(&read?.unwrap_or_default());
            }
        }
        Ok(())
    }

    /// A group and all beneath it.
    fn family<'a>(&'a self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut family, mut open) = (BTreeSet::new(), vec![name]);
        while let Some(name) = open.pop() {
            if family.insert(name) {
                open.extend(self.groups.get(name).into_iter().flat_map(|own| &own.children).map(String::as_str));
            }
        }
        family
    }

    fn members<'a>(&'a self, name: &'a str) -> Vec<String> {
        match name {
            "all" => self.hosts.keys().iter().map(Value::to_string).collect(),
            _ => self
                .family(name)
                .iter()
                .filter_map(|own| self.groups.get(*own))
                .flat_map(|own| own.hosts.clone())
                .collect(),
        }
    }

    pub fn groups(&self) -> Dict {
        self.groups.keys().map(String::as_str).chain(["all"]).map(|name| (name, self.members(name))).collect()
    }

    /// Each host's variables: its own over its groups', and a group's over its parents'.
    pub fn hosts(&self) -> Vec<(Value, Dict)> {
        let families = Vec::from_iter(self.groups.keys().filter(|name| *name != "all").map(|name| self.family(name)));
        let mut groups = Vec::from_iter(self.groups.iter().filter(|(_, group)| !group.variables.is_empty()));
        groups.sort_by_key(|(name, _)| families.iter().filter(|family| family.contains(name.as_str())).count());
        let merged = self.hosts.map_values(|_| Dict::new().into());
        for (name, group) in groups {
            self.members(name)
                .iter()
                .filter_map(|host| merged.get_dict(host))
                .for_each(|own| own.update(&group.variables));
        }
        let whole = |(host, own): (Value, Value)| {
            let variables = merged.get_dict(&host.to_str()).unwrap_or_default();
            variables.update(&own.as_dict().cloned().unwrap_or_default());
            (host, variables)
        };
        self.hosts.items().into_iter().map(whole).collect()
    }
}

/// A line's words without their quotes, up to a comment.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for letter in line.chars() {
        match letter {
            _ if quote == Some(letter) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(letter),
            '#' if quote.is_none() && word.is_none() => break,
            _ if quote.is_none() && letter.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    words
}

fn literal(text: &str) -> Value {
    match text {
        "True" | "False" => (text == "True").into(),
        _ => text.parse::<i64>().ok().filter(|number| number.to_string() == text).map_or(text.into(), Value::from),
    }
}

/// The names that a pattern such as `web[01:20:2]` or `db-[a:f]` stands for.
fn expand(pattern: &str) -> Result<Vec<String>> {
    if pattern
        .strip_prefix('[')
        .and_then(|own| own.strip_suffix(']'))
        .is_some_and(|own| own.parse::<std::net::Ipv6Addr>().is_ok())
    {
        return Ok(vec![pattern.trim_matches(['[', ']']).to_owned()]);
    }
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some((before, (range, after))) =
        rest.split_once('[').and_then(|(one, other)| Some((one, other.split_once(']')?)))
    {
        let misfit = || error!("`{pattern}` has no range such as [01:20] or [a:f]");
        let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
            [first, last] => (first, last, 1),
            [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0).ok_or_else(misfit)?),
            _ => return Err(misfit()),
        };
        let items: Vec<String> =
            match (first.parse::<u32>(), last.parse::<u32>(), first.parse::<char>(), last.parse::<char>()) {
                (Ok(from), Ok(to), ..) => (from..=to)
                    .step_by(step)
                    .take(MAX_RANGE + 1)
                    .map(|own| format!("{own:0width$}", width = first.len().min(32)))
                    .collect(),
                (.., Ok(from), Ok(to)) => (from..=to).step_by(step).map(String::from).collect(),
                _ => return Err(misfit()),
            };
        if names.len().saturating_mul(items.len()) > MAX_RANGE {
            bail!("`{pattern}` is past the limit of {MAX_RANGE} hosts");
        }
        names = names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{before}{item}"))).collect();
        rest = after;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

#[cfg(test)]
mod tests {
    use natron_data::dict;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn a_host_wins_over_its_group_and_that_over_its_parent() {
        let mut inventory = Inventory::default();
        let text = "alone:2222\n[web] # front\nw[08:10:2] a='x y' # note\n[site:children]\nweb\n[web:vars]\na=1\nb=2\n\
            [site:vars]\nb=3\nc=\"4\"\n[all:vars]\nc=5\n";
        inventory.add_ini(text).unwrap();
        let web = dict! { "a" => "x y", "b" => 2, "c" => "4" };
        let alone = dict! { "c" => 5, "ansible_port" => "2222" };
        assert_eq!(Dict::from_iter(inventory.hosts()), dict! { "alone" => alone, "w08" => &web, "w10" => &web });
        assert_eq!(inventory.members("site"), ["w08", "w10"]);
    }

    #[test]
    fn a_range_has_a_limit() {
        assert!(expand("a[0:999][0:999]").unwrap_err().message().contains("limit"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn every_member_of_a_group_is_a_host(text in "(\\[[ab](:children|:vars)?\\]\n|[ab\\[\\]:=#'12 é]{0,9}\n){0,9}") {
            let mut inventory = Inventory::default();
            _ = inventory.add_ini(&text);
            prop_assert_eq!(inventory.hosts().len(), inventory.hosts.len());
            for name in inventory.groups.keys() {
                prop_assert!(inventory.members(name).iter().all(|host| inventory.hosts.contains(host.as_str())));
            }
        }
    }
}
