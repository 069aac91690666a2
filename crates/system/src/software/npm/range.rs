//! npm's ranges of versions. Asking npm would cost a third of a second for each.

type Version = [u64; 3];

/// The numbers of a version up to its first wildcard, so none for `*` and two for `1.2.x`.
fn numbers(text: &str) -> Option<Vec<u64>> {
    let core = text.trim_start_matches(['v', '=']).split(['-', '+']).next()?;
    let parts = core.split('.').take_while(|part| !["", "x", "X", "*"].contains(part));
    parts.map(|part| part.parse().ok()).collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() <= 3)
}

fn padded(numbers: &[u64]) -> Version {
    [0, 1, 2].map(|index| numbers.get(index).copied().unwrap_or(0))
}

fn meets(version: Version, operator: &str, bound: &str) -> Option<bool> {
    let bound_numbers = numbers(bound)?;
    let order = |length: usize| version[..length].cmp(&bound_numbers[..length]);
    let given = bound_numbers.len();
    let is_from = version >= padded(&bound_numbers);
    // A release is later than its own pre-releases.
    let is_pre = bound.split('+').next().is_some_and(|core| core.contains('-'));
    Some(match operator {
        "" | "=" => order(given).is_eq() && !is_pre,
        ">=" => is_from,
        "<" => !is_from,
        ">" if is_pre => is_from,
        "<=" if is_pre => !is_from,
        ">" => order(given).is_gt(),
        "<=" => order(given).is_le(),
        "~" | "~>" => is_from && order(given.min(2)).is_eq(),
        "^" => {
            is_from
                && order(bound_numbers.iter().position(|number| *number > 0).map_or(given, |index| index + 1)).is_eq()
        }
        _ => return None,
    })
}

fn meets_all(version: Version, conditions: &str) -> Option<bool> {
    if let Some((low, high)) = conditions.split_once(" - ") {
        return Some(meets(version, ">=", low.trim())? & meets(version, "<=", high.trim())?);
    }
    let (mut rest, mut is_met) = (conditions.trim(), true);
    while !rest.is_empty() {
        let bound = rest.trim_start_matches(['<', '>', '=', '~', '^']);
        let operator = &rest[..rest.len() - bound.len()];
        let (bound, others) = bound.trim_start().split_once(' ').unwrap_or((bound.trim_start(), ""));
        is_met &= meets(version, operator, bound)?;
        rest = others.trim_start();
    }
    Some(is_met)
}

/// Whether a version is in a range. `None` if that is no range, but a tag such as `latest`.
pub(super) fn satisfies(version: &str, range: &str) -> Option<bool> {
    let own = padded(&numbers(version).unwrap_or_default());
    let is_in = range.split("||").try_fold(false, |is_in, conditions| Some(is_in | meets_all(own, conditions)?))?;
    let version = version.split('+').next().unwrap_or(version);
    if !version.contains('-') {
        return Some(is_in);
    }
    // npm takes a pre-release only where one is named.
    Some(range.split([' ', '|']).any(|word| word.trim_start_matches(['>', '=', '~', '^', 'v']) == version))
}

#[cfg(test)]
mod tests {
    use super::satisfies;

    #[test]
    fn ranges_mean_what_they_do_to_npm() {
        let table = [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("1.2", "1.2.9", "1.3.0"),
            ("1.x", "1.9.0", "2.0.0"),
            ("^1.2.3", "1.9.0", "1.2.2"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            (">= 1.2 <2", "1.2.0", "2.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("1.2 - 2.3", "2.3.9", "2.4.0"),
            ("^1 || ^3", "3.1.0", "2.0.0"),
            ("*", "0.0.1", "1.0.0-rc.1"),
            ("2.0.0-rc.1", "2.0.0-rc.1", "2.0.0"),
        ];
        for (range, inside, outside) in table {
            assert_eq!((satisfies(inside, range), satisfies(outside, range)), (Some(true), Some(false)), "{range}");
        }
        assert_eq!(satisfies("1.0.0", "latest"), None);
    }

    #[test]
    fn a_range_that_has_a_version_as_one_choice_holds_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["1", "0", ".", "x", "^", "~", ">", "=", " ", " - ", "-", "+", "||", "é", "99999999999999999999"];
        for _ in 0..5000 {
            let noise: String = (0..random.usize(..8)).filter_map(|_| random.choice(pieces)).collect();
            assert_ne!(satisfies("1.0.1", &format!("{noise} || 1.0.1")), Some(false), "{noise}");
        }
    }
}
