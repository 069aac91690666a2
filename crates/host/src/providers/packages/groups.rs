//! The groups of packages that dnf and yum know.

use std::collections::{BTreeMap, BTreeSet};

use natron_data::{Kind, Result, bail, error};

use super::Options;
use super::rpm::Rpm;
use crate::Command;

/// Names, by how much a group needs them: `mandatory`, `default`, `optional` or `conditional`.
pub type Members = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
pub struct PackageGroup {
    pub name: Option<String>,
    pub id: Option<String>,
    pub description: String,
    pub packages: Members,
    /// Only an environment has any.
    pub groups: Members,
}

impl PackageGroup {
    /// Reads `group info`. dnf lists members under a heading, and dnf5 beside it.
    fn parse(listing: &str) -> Self {
        let (mut group, mut heading) = (Self::default(), None);
        for line in listing.lines() {
            let (label, rest) = line.split_once(':').unwrap_or(("", line));
            let (label, rest) = (label.trim().to_lowercase(), rest.trim());
            if !label.is_empty() {
                let words = label.split_once(' ').filter(|(_, what)| ["packages", "groups"].contains(what));
                heading = words.map(|(need, what)| (need.to_owned(), what == "groups"));
            }
            let member = rest.trim_start_matches(['+', '-', '=']);
            match (&*label, &heading) {
                ("group" | "environment group" | "name", _) => group.name = Some(rest.to_owned()),
                ("group-id" | "environment-id" | "id", _) => group.id = Some(rest.to_owned()),
                ("description", _) => group.description = rest.to_owned(),
                (_, Some((need, is_group))) if !member.is_empty() => {
                    let members = if *is_group { &mut group.groups } else { &mut group.packages };
                    members.entry(need.clone()).or_default().insert(member.to_owned());
                }
                _ => {}
            }
        }
        group
    }
}

impl Rpm<'_> {
    fn group_command(&self, options: &Options) -> Result<Command> {
        if self.program == "zypper" {
            bail!("zypper has no groups of packages");
        }
        Ok(self.query(options).arg("group"))
    }

    fn find_group(&self, name: &str, options: &Options) -> Result<Option<PackageGroup>> {
        if name.starts_with('-') {
            return Ok(None);
        }
        let output = self.host.probe(&self.group_command(options)?.args(["info", name]))?;
        let is_unknown = ["does not exist", "No match"].iter().any(|words| output.stderr_text().contains(words));
        let output = if is_unknown { output } else { output.check()? };
        Ok(Some(PackageGroup::parse(&output.stdout_text())).filter(|group| group.name.is_some()))
    }

    /// With `expand`, an environment's `packages` are those of all its groups.
    pub fn group(&self, name: &str, expand: bool, options: &Options) -> Result<PackageGroup> {
        let found = self.find_group(name, options)?;
        let mut group = found.ok_or_else(|| error!("Group '{name}' not found").with_kind(Kind::Missing))?;
        for name in group.groups.values().flatten().filter(|_| expand) {
            for (need, packages) in self.find_group(name, options)?.unwrap_or_default().packages {
                group.packages.entry(need).or_default().extend(packages);
            }
        }
        Ok(group)
    }

    /// The names of all groups, under `installed` or `available`, and those with ` environments` after them.
    pub fn groups(&self, options: &Options) -> Result<BTreeMap<String, Vec<String>>> {
        let hidden = if self.program == "yum" { "hidden" } else { "--hidden" };
        let listing = self.ask(&self.group_command(options)?.args(["list", hidden]))?;
        let (mut all, mut heading) = (BTreeMap::<_, Vec<_>>::new(), None);
        for line in listing.lines() {
            let mut add = |section: &str, name: &str| all.entry(section.to_owned()).or_default().push(name.to_owned());
            match Vec::from_iter(line.split_whitespace())[..] {
                [id, .., "yes"] if self.is_dnf5() => add("installed", id),
                [id, .., "no"] if self.is_dnf5() => add("available", id),
                [_, ..] if line.starts_with(' ') => {
                    heading.iter().for_each(|section: &String| add(section, line.trim()))
                }
                [state, "Groups:"] => heading = Some(state.to_lowercase()),
                [state, "Environment", "Groups:"] => heading = Some(format!("{} environments", state.to_lowercase())),
                _ => heading = None,
            }
        }
        Ok(all)
    }
}
