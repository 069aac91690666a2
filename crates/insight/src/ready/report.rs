//! What a site uses, as text and as data.

use std::collections::{BTreeMap, BTreeSet};

use natron_data::{Dict, dict};
use natron_python::catalog;

use super::supply::Status;
use super::{Use, Uses};
use crate::differences::Place;
use crate::{Answer, count};

pub struct Readiness {
    pub(super) uses: Uses,
    pub(super) differences: BTreeMap<(String, String), BTreeSet<Place>>,
    pub(super) files: usize,
    pub(super) stock_packages: Vec<String>,
}

impl Status {
    fn is_missing(&self) -> bool {
        matches!(self, Self::Missing { .. } | Self::Unknown)
    }

    /// Its name in the data, and its heading.
    fn names(&self) -> (&'static str, String) {
        match self {
            Self::BuiltIn => ("built-in", "Built in".into()),
            Self::Own => ("own", "The site's own".into()),
            Self::Installed { package, .. } => ("installed", format!("Installed with {package}")),
            Self::Missing { .. } | Self::Unknown => ("missing", "Missing".into()),
            Self::NotChecked => ("not-here", "Not installed here, and not part of Salt either".into()),
            Self::NotForLinux => {
                ("not-for-linux", "For other systems than Linux, whose minions must stay on Salt".into())
            }
        }
    }

    fn reason(&self) -> Option<&str> {
        match self {
            Self::Missing { reason, .. } => Some(reason),
            Self::Unknown => {
                Some("no Salt or known extension has it either; it may be misspelt, or in a tree that was not read")
            }
            _ => None,
        }
    }

    fn packages(&self) -> &[&'static str] {
        if let Self::Missing { packages, .. } = self { packages } else { &[] }
    }

    fn libraries(&self) -> &[&'static str] {
        if let Self::Installed { libraries, .. } = self { libraries } else { &[] }
    }
}

fn command(packages: &[&str]) -> Option<String> {
    (!packages.is_empty()).then(|| catalog::command(packages))
}

/// Each file once, with its lines.
fn by_file(places: &BTreeSet<Place>) -> impl Iterator<Item = String> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    places.iter().for_each(|place| files.entry(&place.file).or_default().push(place.line.to_string()));
    files.into_iter().map(|(file, lines)| format!("    {file}:{}", lines.join(",")))
}

fn as_data(places: &BTreeSet<Place>) -> Vec<Dict> {
    places.iter().map(|place| dict! { "file" => &place.file, "line" => place.line }).collect()
}

impl Readiness {
    /// All that is missing and can be installed. Only one Salt can be.
    fn packages(&self) -> Vec<&'static str> {
        let all: BTreeSet<_> = self.uses.values().flat_map(|own| own.status.packages()).copied().collect();
        let (salts, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|package| package.starts_with("salt=="));
        salts.into_iter().take(1).chain(others).collect()
    }

    pub fn answer(&self) -> Answer {
        let entry = |((kind, name), Use { status, places }): (&(&str, String), &Use)| {
            let package = if let Status::Installed { package, .. } = status { Some(package.as_str()) } else { None };
            dict! {
                "kind" => *kind, "name" => name, "status" => status.names().0, "from" => package,
                "reason" => status.reason(), "install" => command(status.packages()), "places" => as_data(places),
            }
        };
        let difference = |((state, how), places): (&(String, String), _)| {
            dict! { "state" => state, "difference" => how, "places" => as_data(places) }
        };
        let missing = self.uses.values().filter(|own| own.status.is_missing()).count();
        let data = dict! {
            "ready" => missing == 0,
            "install" => command(&self.packages()),
            "missing" => self.uses.iter().filter(|(_, own)| own.status.is_missing()).map(entry).collect::<Vec<_>>(),
            "available" => self.uses.iter().filter(|(_, own)| !own.status.is_missing()).map(entry).collect::<Vec<_>>(),
            "differences" => self.differences.iter().map(difference).collect::<Vec<_>>(),
            "stock_packages" => self.stock_packages.clone(),
            "files" => self.files,
        };
        Answer {
            is_bad: missing > 0,
            ..Answer::of([self.available(), self.to_read(), self.verdict(missing)].concat(), data)
        }
    }

    fn available(&self) -> Vec<String> {
        let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for ((kind, name), own) in self.uses.iter().filter(|(_, own)| !own.status.is_missing()) {
            groups.entry(own.status.names().1).or_default().entry(kind).or_default().push(name.as_str());
        }
        let mut lines = Vec::new();
        for (heading, kinds) in groups {
            lines.push(format!("{heading}:"));
            lines.extend(kinds.iter().map(|(kind, names)| format!("  {kind}: {}", names.join(", "))));
            lines.push(String::new());
        }
        lines
    }

    /// What needs a person, last, as the end is what stays on the screen.
    fn to_read(&self) -> Vec<String> {
        let (mut differing, mut missing) = (Vec::new(), Vec::new());
        for ((state, how), places) in &self.differences {
            differing.push(format!("  {state}: {how}"));
            differing.extend(by_file(places));
        }
        for ((kind, name), Use { status, places }) in &self.uses {
            let Some(reason) = status.reason() else { continue };
            missing.push(format!("  {kind} {name}: {}", command(status.packages()).as_deref().unwrap_or(reason)));
            missing.extend(by_file(places));
        }
        let section =
            |(heading, lines): (&str, Vec<String>)| [vec![heading.to_owned()], lines, vec![String::new()]].concat();
        let sections = [("Would differ from Salt:", differing), ("Missing:", missing)];
        sections.into_iter().filter(|(_, lines)| !lines.is_empty()).flat_map(section).collect()
    }

    fn verdict(&self, missing: usize) -> Vec<String> {
        let libraries: BTreeSet<_> = self.uses.values().flat_map(|own| own.status.libraries()).copied().collect();
        let stock: Vec<_> = self.stock_packages.iter().map(String::as_str).collect();
        let advice = [
            ("Stock Salt's salt-pip installed packages that Natron does not load. To have the same", stock),
            ("Some of the installed modules need libraries, on the machines that use them", Vec::from_iter(libraries)),
            ("On each machine that needs what is missing, run", self.packages()),
        ];
        let advice =
            advice.iter().filter_map(|(words, packages)| Some(format!("{words}:\n  {}\n", command(packages)?)));
        let files = count(self.files, "file");
        let verdict = match missing {
            0 => format!("Ready: nothing is missing in {files}."),
            _ => format!("Not ready: {} missing in {files}.", count(missing, "name")),
        };
        advice.chain([verdict]).collect()
    }
}
