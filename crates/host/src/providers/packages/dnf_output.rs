//! What yum, dnf and dnf5 print. Their headings and columns differ, so rows are known by their shape.

/// A row of `list` or `check-upgrade`.
#[derive(Debug, PartialEq)]
pub(super) struct Row<'a> {
    pub name: &'a str,
    pub arch: &'a str,
    pub version: &'a str,
    pub repository: &'a str,
}

/// Each row is `NAME.ARCH VERSION REPOSITORY`. A long one goes on over indented lines.
pub(super) fn rows(listing: &str) -> Vec<Row<'_>> {
    let mut entries = Vec::<Vec<&str>>::new();
    for line in listing.lines().take_while(|line| !line.starts_with("Obsoleting ")) {
        match entries.last_mut() {
            Some(words) if line.starts_with(' ') => words.extend(line.split_whitespace()),
            _ => entries.push(line.split_whitespace().collect()),
        }
    }
    entries.iter().filter_map(|words| row(words)).collect()
}

fn row<'a>(words: &[&'a str]) -> Option<Row<'a>> {
    let [package, version, repository, ..] = *words else { return None };
    let (name, arch) = package.rsplit_once('.')?;
    version.contains('-').then_some(Row { name, arch, version: without_zero_epoch(version), repository })
}

pub(super) fn without_zero_epoch(version: &str) -> &str {
    version.strip_prefix("0:").unwrap_or(version)
}

/// A row of `updateinfo list`: the package that brings an advisory's fix.
#[derive(Debug, PartialEq)]
pub(super) struct Fix<'a> {
    pub advisory: &'a str,
    /// `NAME-VERSION-RELEASE.ARCH`.
    pub package: &'a str,
    pub name: &'a str,
    pub version: &'a str,
    pub arch: &'a str,
}

pub(super) fn fix(line: &str) -> Option<Fix<'_>> {
    // dnf 4 marks what is installed with an `i`. dnf5 has a column for the severity, which may be empty.
    let mut words = line.split_whitespace().skip_while(|word| *word == "i");
    let advisory = words.next()?;
    words.skip(1).take(2).find_map(|package| {
        let (rest, arch) = package.rsplit_once('.')?;
        let (name_end, _) = rest.rmatch_indices('-').nth(1)?;
        Some(Fix { advisory, package, name: &rest[..name_end], version: &rest[name_end + 1..], arch })
    })
}

/// The locks of `versionlock list` that keep a package at one version: its name, and what deletes the lock.
pub(super) fn locks(listing: &str) -> Vec<(&str, &str)> {
    let mut locks = Vec::new();
    let mut dnf5_name = None;
    for line in listing.lines().map(str::trim) {
        if let Some(name) = line.strip_prefix("Package name: ") {
            dnf5_name = Some(name);
        } else if line.starts_with("evr = ") {
            locks.extend(dnf5_name.take().map(|name| (name, name)));
        } else if let Some(version) = line.strip_suffix(".*").filter(|_| !line.starts_with('!')) {
            // dnf writes NAME-EPOCH:VERSION-RELEASE.*, and yum EPOCH:NAME-VERSION-RELEASE.*
            let name = version.rsplitn(3, '-').nth(2);
            locks.extend(name.map(|name| (name.split_once(':').map_or(name, |(_, name)| name), line)));
        }
    }
    locks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_found_under_any_heading() {
        let listing = "Updating Subscription Management repositories.\nAvailable upgrades\na.b.noarch 0:2-1 local\n\
            long-name.x86_64\n      1:3-1.el9   other\n\nObsoleting packages\nnew.noarch 1-1 local\n";
        assert_eq!(
            rows(listing),
            [
                Row { name: "a.b", arch: "noarch", version: "2-1", repository: "local" },
                Row { name: "long-name", arch: "x86_64", version: "1:3-1.el9", repository: "other" },
            ]
        );
    }

    #[test]
    fn a_fix_is_read_from_each_programs_row() {
        let package = "a-b-2:1.1-1.fc41.noarch";
        let wanted = Fix { advisory: "FIX-1", package, name: "a-b", version: "2:1.1-1.fc41", arch: "noarch" };
        for line in [
            format!("i FIX-1 Important/Sec. {package}"),
            format!("  FIX-1 bugfix {package}"),
            format!("FIX-1 security Moderate {package} 2024-11-05 01:02:03"),
            format!("FIX-1 bugfix            {package} 2024-11-05 01:02:03"),
        ] {
            assert_eq!(fix(&line).as_ref(), Some(&wanted), "{line}");
        }
        assert_eq!(fix("Name  Type  Severity  Package  Issued"), None);
    }

    #[test]
    fn only_a_lock_on_one_version_is_a_hold() {
        let dnf5 = "# Added by 'versionlock add'\nPackage name: a\nevr = 1-1\n\nPackage name: b\nevr != 2-1\n";
        assert_eq!(locks(dnf5), [("a", "a")]);
        assert_eq!(locks("a-b-0:1-1.*\n!c-0:1-1.*\n2:d-1-1.*\n"), [("a-b", "a-b-0:1-1.*"), ("d", "2:d-1-1.*")]);
    }

    #[test]
    fn no_text_makes_a_reader_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = [" ", " ", "\n", "-", ".", ":", "*", "é", "i", "0", "Package name: ", "evr = "];
        for _ in 0..5_000 {
            let text: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(rows(&text).iter().all(|row| text.contains(row.version)));
            assert!(fix(&text).is_none_or(|fix| fix.package == format!("{}-{}.{}", fix.name, fix.version, fix.arch)));
            assert!(locks(&text).iter().all(|(name, lock)| lock.contains(name)));
        }
    }
}
