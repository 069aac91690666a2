//! RubyGems' versions, and its requirements such as `~> 1.2, >= 1.2.3`.

use std::cmp::Ordering;

use natron_data::{Result, bad_argument};

/// Letters mark a pre-release, so they come before any number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    Letters(String),
    Number(u64),
}

fn segments(version: &str) -> Vec<Segment> {
    let version = version.replace('-', ".pre.");
    let runs = version.as_bytes().chunk_by(|a, b| *a != b'.' && *b != b'.' && a.is_ascii_digit() == b.is_ascii_digit());
    let texts = runs.filter(|run| *run != b".").map(String::from_utf8_lossy);
    texts.map(|text| text.parse().map_or_else(|_| Segment::Letters(text.into_owned()), Segment::Number)).collect()
}

fn compare(a: &[Segment], b: &[Segment]) -> Ordering {
    let at = |segments: &[Segment], index| segments.get(index).cloned().unwrap_or(Segment::Number(0));
    (0..a.len().max(b.len()))
        .map(|index| at(a, index).cmp(&at(b, index)))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

pub(super) fn is_met(requirement: &str, version: &str) -> Result<bool> {
    let own = segments(version);
    let mut is_met = true;
    for condition in requirement.split(',').map(str::trim) {
        let text = condition.trim_start_matches(['<', '>', '=', '~', '!']);
        let (operator, bound) = (&condition[..condition.len() - text.len()], segments(text.trim()));
        let order = compare(&own, &bound);
        is_met &= match operator {
            _ if !matches!(bound.first(), Some(Segment::Number(_))) => return Err(unreadable()),
            "" | "=" => order.is_eq(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            "~>" => {
                let numbers = bound.iter().take_while(|segment| matches!(segment, Segment::Number(_))).count();
                let fixed = (numbers - 1).max(1);
                order.is_ge() && compare(&own[..fixed.min(own.len())], &bound[..fixed]).is_eq()
            }
            _ => return Err(unreadable()),
        };
    }
    Ok(is_met)
}

fn unreadable() -> natron_data::Diagnostic {
    bad_argument!("version", "is not a version, or a requirement such as `~> 1.2`")
}

#[cfg(test)]
mod tests {
    use super::is_met;

    #[test]
    fn requirements_mean_what_they_do_to_rubygems() {
        let table = [
            ("1.2", "1.2.0", "1.2.1"),
            ("~> 1.2", "1.10", "2.0"),
            ("~>1.2.3", "1.2.10", "1.3.0"),
            ("~> 1", "1.9", "2"),
            (">= 1.0, != 1.5", "1.0", "1.5"),
            ("< 2.0.0", "2.0.0.rc1", "2.0"),
            ("> 1.0.0.beta2", "1.0.0.beta10", "1.0.0.alpha9"),
        ];
        for (requirement, inside, outside) in table {
            assert!(is_met(requirement, inside).unwrap() && !is_met(requirement, outside).unwrap(), "{requirement}");
        }
    }

    #[test]
    fn of_two_opposite_requirements_one_is_met() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut version =
            || (0..random.usize(..6)).filter_map(|_| random.choice(['0', '1', '.', 'a', '-', 'é'])).collect::<String>();
        for _ in 0..3000 {
            let (own, bound) = (version(), version());
            assert_eq!(
                is_met(&format!("< {bound}"), &own).ok(),
                is_met(&format!(">= {bound}"), &own).ok().map(|is| !is)
            );
            assert!(is_met(&format!("~> {own}"), &own).unwrap_or(true), "{own}");
        }
    }
}
