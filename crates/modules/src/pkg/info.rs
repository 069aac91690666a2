//! All that the database says of installed packages.

use natron_api::{Extra, Params, Rest, function};
use natron_data::{Dict, Result, Value, bail, glob};

use super::packages;
use super::queries::texts;
use crate::Ctx;

/// The fields that `pkg.info_installed` has under another name than dpkg's or rpm's own.
const COMMON_NAMES: [(&str, &str); 6] = [
    ("package", "name"),
    ("origin", "vendor"),
    ("section", "group"),
    ("maintainer", "packager"),
    ("homepage", "url"),
    ("source_rpm", "source"),
];

#[derive(Params)]
pub(super) struct Inquiry {
    /// Fail if a package is not installed.
    #[default(true)]
    failhard: bool,
    /// Give a list for each package, with an entry for each installed version, newest first.
    #[default(false)]
    all_versions: bool,
    /// Only these fields, with commas between them.
    attr: Option<String>,
}

impl Inquiry {
    /// `shape` gives a package's fields their final names.
    fn answer(&self, ctx: &Ctx, patterns: &[String], shape: impl Fn(&Dict)) -> Result<Dict> {
        let packages = packages(ctx)?;
        let database = packages.database()?;
        let mut names = Vec::new();
        for pattern in patterns {
            let before = names.len();
            names.extend(
                database
                    .installed
                    .keys()
                    .map(String::as_str)
                    .filter(|name| glob::matches(packages.normalize(pattern), name)),
            );
            if self.failhard && names.len() == before {
                bail!("the package {pattern} is not installed");
            }
        }
        if names.is_empty() && !patterns.is_empty() {
            return Ok(Dict::new());
        }
        names.sort_unstable();
        names.dedup();
        let mut records = packages.details(&names)?;
        records.retain(|(name, _)| database.installed.contains_key(name) && !name.starts_with("gpg-pubkey"));
        let edition = |record: &Dict| record.get_str("edition").unwrap_or_default();
        records.sort_by(|(a, one), (b, other)| a.cmp(b).then_with(|| packages.compare(&edition(other), &edition(one))));
        let shown = |(_, record): &(String, Dict)| {
            let is_wanted = |field: &Value| self.attr.as_ref().is_none_or(|all| all.split(',').any(|own| field == own));
            record.map_mut().retain(|field, _| if field == "edition" { self.all_versions } else { is_wanted(field) });
            shape(record);
            Value::from(record)
        };
        let versions =
            |all: &[_]| if self.all_versions { Vec::from_iter(all.iter().map(shown)).into() } else { shown(&all[0]) };
        Ok(records.chunk_by(|a, b| a.0 == b.0).map(|all| (&all[0].0, versions(all))).collect())
    }
}

/// Describes installed packages: their version, architecture, packager, licence, date of installation and more.
#[function]
pub(super) fn info_installed(
    ctx: &Ctx,
    /// The packages' names, or globs. By default, all.
    names: Rest,
    inquiry: Inquiry,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    inquiry.answer(ctx, &texts(&names), |record| {
        record.remove("status");
        for (own, common) in COMMON_NAMES {
            if let Some(value) = record.remove(own) {
                record.insert(common, value);
            }
        }
    })
}

/// As `pkg.info_installed`, with the fields named as dpkg or rpm names them.
#[function]
pub(super) fn info(
    ctx: &Ctx,
    /// The packages' names, or globs. By default, all.
    names: Rest,
    inquiry: Inquiry,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<Dict> {
    inquiry.answer(ctx, &texts(&names), |_| {})
}
