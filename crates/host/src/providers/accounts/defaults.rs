//! What `useradd` and `groupadd` choose when they are not told, which a preview has to foresee.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::Host;

/// The settings of `/etc/login.defs` and `/etc/default/useradd`.
pub struct Defaults(String);

impl Defaults {
    pub fn read(host: &Host) -> Self {
        let files = ["/etc/login.defs", "/etc/default/useradd"].map(|path| host.read(path).unwrap_or_default());
        Self(String::from_utf8_lossy(&files.join(&b'\n')).into_owned())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let mut values =
            self.0.lines().filter_map(|line| line.trim().strip_prefix(name)?.strip_prefix([' ', '\t', '=']));
        values.next_back().map(|value| value.trim().trim_matches('"'))
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str, otherwise: T) -> T {
        self.get(name).and_then(|value| value.parse().ok()).unwrap_or(otherwise)
    }

    /// Whether each user gets a group of the same name.
    pub fn user_groups(&self) -> bool {
        self.get("USERGROUPS_ENAB").is_some_and(|value| value.eq_ignore_ascii_case("yes"))
    }

    pub fn home_mode(&self) -> u32 {
        let octal = |name| u32::from_str_radix(self.get(name)?, 8).ok();
        octal("HOME_MODE").unwrap_or_else(|| 0o777 & !octal("UMASK").unwrap_or(0o022))
    }

    /// The `UID`s or `GID`s that ordinary or system accounts are given.
    pub fn id_range(&self, kind: &str, system: bool) -> RangeInclusive<u32> {
        let first = self.number(&format!("{kind}_MIN"), 1000_u32);
        match system {
            true => {
                self.number(&format!("SYS_{kind}_MIN"), 101)
                    ..=self.number(&format!("SYS_{kind}_MAX"), first.saturating_sub(1))
            }
            false => first..=self.number(&format!("{kind}_MAX"), 60000),
        }
    }

    /// The next of them: above all ordinary ones, or for a system account, below all system ones.
    pub fn next_id(&self, kind: &str, system: bool, taken: impl IntoIterator<Item = u32>) -> u32 {
        let mut range = self.id_range(kind, system);
        let taken: HashSet<u32> = taken.into_iter().filter(|id| range.contains(id)).collect();
        let beyond = match system {
            true => taken.iter().min().map_or(*range.end(), |lowest| lowest.saturating_sub(1)),
            false => taken.iter().max().map_or(*range.start(), |highest| highest.saturating_add(1)),
        };
        let is_free = |id: &u32| !taken.contains(id);
        if range.contains(&beyond) {
            Some(beyond)
        } else if system {
            range.rfind(is_free)
        } else {
            range.find(is_free)
        }
        .unwrap_or(beyond)
    }
}
