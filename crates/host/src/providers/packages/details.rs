//! What dpkg's and rpm's databases say of a package beyond its version.

use std::collections::BTreeSet;

use natron_data::{Dict, Result};

use super::apt::Apt;
use super::rpm::Rpm;
use crate::Command;

/// No description holds these, as it may any other character.
const END_OF_FIELD: char = '\x1f';
const END_OF_RECORD: char = '\x1e';

const DEB_FIELDS: [(&str, &str); 12] = [
    ("package", "${Package}"),
    ("architecture", "${Architecture}"),
    ("version", "${Version}"),
    ("revision", "${binary:Revision}"),
    ("status", "${db:Status-Abbrev}"),
    ("maintainer", "${Maintainer}"),
    ("source", "${source:Package}"),
    ("section", "${Section}"),
    ("origin", "${Origin}"),
    ("homepage", "${Homepage}"),
    ("install_date", "${db-fsys:Last-Modified}"),
    ("description", "${Description}"),
];

const RPM_FIELDS: [(&str, &str); 20] = [
    ("name", "%{NAME}"),
    ("arch", "%{ARCH}"),
    ("epoch", "%|EPOCH?{%{EPOCH}}|"),
    ("version", "%{VERSION}"),
    ("release", "%{RELEASE}"),
    ("edition", "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}"),
    ("relocations", "%|PREFIXES?{[%{PREFIXES} ]}:{(not relocatable)}|"),
    ("vendor", "%{VENDOR}"),
    ("build_date", "%{BUILDTIME}"),
    ("install_date", "%{INSTALLTIME}"),
    ("build_host", "%{BUILDHOST}"),
    ("group", "%{GROUP}"),
    ("source_rpm", "%{SOURCERPM}"),
    ("size", "%{LONGSIZE}"),
    ("license", "%|LICENSE?{%{LICENSE}}|"),
    ("signature", "%|DSAHEADER?{%{DSAHEADER:pgpsig}}:{%{RSAHEADER:pgpsig}}|"),
    ("packager", "%|PACKAGER?{%{PACKAGER}}|"),
    ("url", "%|URL?{%{URL}}|"),
    ("summary", "%{SUMMARY}"),
    ("description", "%{DESCRIPTION}"),
];

fn format(fields: &[(&str, &str)]) -> String {
    String::from_iter(fields.iter().map(|(_, query)| format!("{query}{END_OF_FIELD}"))) + &END_OF_RECORD.to_string()
}

/// Fields that are empty are left out.
fn records(listing: &str, fields: &[(&str, &str)]) -> Vec<Dict> {
    let record = |text: &str| {
        let values = text.split(END_OF_FIELD).map(str::trim);
        Dict::from_iter(fields.iter().map(|(name, _)| *name).zip(values).filter(|(_, value)| !value.is_empty()))
    };
    listing.split_terminator(END_OF_RECORD).map(record).collect()
}

fn text(record: &Dict, field: &str) -> String {
    record.get_str(field).unwrap_or_default().to_string()
}

/// Writes a field of seconds as a time in UTC, and gives the seconds.
fn write_as_time(record: &Dict, field: &str) -> Option<i64> {
    let seconds = record.remove(field)?.to_str().parse().ok()?;
    record.insert(field, jiff::Timestamp::from_second(seconds).ok()?.to_string());
    Some(seconds)
}

pub(super) fn of_debs(apt: &Apt<'_>, names: &[&str]) -> Result<Vec<(String, Dict)>> {
    let query = Command::new("dpkg-query").args(["--show", "--showformat", &format(&DEB_FIELDS), "--"]).args(names);
    let complete = |record: Dict| {
        let name = text(&record, "package");
        write_as_time(&record, "install_date");
        record.insert("description", text(&record, "description") + "\n");
        let copyright = apt.host.read_text(format!("/usr/share/doc/{name}/copyright")).unwrap_or_default();
        let licences = copyright.lines().filter_map(|line| line.strip_prefix("License:")).map(str::trim);
        let licences = Vec::from_iter(BTreeSet::from_iter(licences));
        if !licences.is_empty() {
            record.insert("license", licences.join(", "));
        }
        (apt.qualified(&name, &text(&record, "architecture")), record)
    };
    Ok(records(&apt.ask(&query)?, &DEB_FIELDS).into_iter().map(complete).collect())
}

pub(super) fn of_rpms(rpm: &Rpm<'_>, names: &[&str]) -> Result<Vec<(String, Dict)>> {
    let query = Command::new("rpm").args(["--query", "--queryformat", &format(&RPM_FIELDS)]);
    let query = query.args(names.is_empty().then_some("--all")).arg("--").args(names);
    let complete = |record: Dict| {
        for field in ["build_date", "install_date"] {
            if let Some(seconds) = write_as_time(&record, field) {
                record.insert(format!("{field}_time_t"), seconds);
            }
        }
        (rpm.qualified(&text(&record, "name"), &text(&record, "arch")), record)
    };
    Ok(records(&rpm.ask(&query)?, &RPM_FIELDS).into_iter().map(complete).collect())
}
