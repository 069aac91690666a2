//! Orders package versions without starting a program.

use std::cmp::Ordering;

/// The epoch, the version proper, and the revision or release if there is one.
fn parts(version: &str) -> (&str, &str, Option<&str>) {
    let (epoch, rest) = version.split_once(':').unwrap_or(("0", version));
    rest.rsplit_once('-').map_or((epoch, rest, None), |(proper, revision)| (epoch, proper, Some(revision)))
}

fn take<'a>(text: &mut &'a str, belongs: impl Fn(char) -> bool) -> &'a str {
    let (head, rest) = text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()));
    *text = rest;
    head
}

/// Compares digits as a number of any size.
fn numbers(a: &str, b: &str) -> Ordering {
    let a = a.trim_start_matches('0');
    let b = b.trim_start_matches('0');
    (a.len(), a).cmp(&(b.len(), b))
}

/// As deb-version(7) describes.
pub(super) fn debian(a: &str, b: &str) -> Ordering {
    let a = parts(a);
    let b = parts(b);
    numbers(a.0, b.0)
        .then_with(|| debian_part(a.1, b.1))
        .then_with(|| debian_part(a.2.unwrap_or(""), b.2.unwrap_or("")))
}

fn debian_part(mut a: &str, mut b: &str) -> Ordering {
    // A tilde is before the end, which is before letters, which are before the rest.
    let weights = |text: &mut &str| {
        let weight = |c: char| match c {
            '~' => (0, c),
            _ if c.is_ascii_alphabetic() => (2, c),
            _ => (3, c),
        };
        take(text, |c| !c.is_ascii_digit()).chars().map(weight).chain([(1, ' ')]).collect::<Vec<_>>()
    };
    let mut order = Ordering::Equal;
    while order.is_eq() && !(a.is_empty() && b.is_empty()) {
        order = weights(&mut a).cmp(&weights(&mut b));
        order = order.then(numbers(take(&mut a, |c| c.is_ascii_digit()), take(&mut b, |c| c.is_ascii_digit())));
    }
    order
}

/// As rpm-version(7) describes. Releases count only if both versions have one.
pub(super) fn rpm(a: &str, b: &str) -> Ordering {
    let a = parts(a);
    let b = parts(b);
    let releases = || a.2.zip(b.2).map_or(Ordering::Equal, |(a, b)| segments(a).cmp(&segments(b)));
    numbers(a.0, b.0).then_with(|| segments(a.1).cmp(&segments(b.1))).then_with(releases)
}

/// In the order that they sort.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// How many digits, and the digits.
    Number(usize, &'a str),
}

fn segments(mut text: &str) -> Vec<Segment<'_>> {
    let mut found = Vec::new();
    loop {
        take(&mut text, |c| !c.is_ascii_alphanumeric() && !"~^".contains(c));
        found.push(match text.chars().next() {
            None => break,
            Some(mark @ ('~' | '^')) => {
                text = &text[1..];
                if mark == '~' { Segment::Tilde } else { Segment::Caret }
            }
            Some('0'..='9') => {
                let digits = take(&mut text, |c| c.is_ascii_digit()).trim_start_matches('0');
                Segment::Number(digits.len(), digits)
            }
            Some(_) => Segment::Letters(take(&mut text, |c| c.is_ascii_alphabetic())),
        });
    }
    found.push(Segment::End);
    found
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn versions(seed: u64, pieces: &[&str]) -> impl Iterator<Item = (String, String)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut version = move || {
            let mut part = |lead: &str| {
                (0..random.usize(..4)).fold(lead.to_owned(), |text, _| text + pieces[random.usize(..pieces.len())])
            };
            let proper = part("1");
            let revision = part("2");
            format!("{}{proper}-{revision}", ["", "", "", "1:"][random.usize(..4)])
        };
        (0..150).map(move |_| (version(), version()))
    }

    #[test]
    #[ignore = "needs dpkg"]
    fn debian_versions_sort_as_dpkg_sorts_them() {
        for (a, b) in versions(1, &[".", "0", "1", "10", "a", "Z", "~", "+", "rc"]) {
            let relation = ["lt", "eq", "gt"][(debian(&a, &b) as i8 + 1) as usize];
            let agrees =
                Command::new("dpkg").args(["--compare-versions", &a, relation, &b]).status().unwrap().success();
            assert!(agrees, "{a} {relation} {b}");
        }
    }

    #[test]
    #[ignore = "needs rpm"]
    fn rpm_versions_sort_as_rpm_sorts_them() {
        for (a, b) in versions(2, &[".", "0", "1", "10", "a", "Z", "~", "^", "_", "rc"]) {
            let script = format!("%{{lua: print(rpm.vercmp('{a}', '{b}'))}}");
            let said = Command::new("rpm").args(["--eval", &script]).output().unwrap().stdout;
            assert_eq!(String::from_utf8_lossy(&said).trim(), (rpm(&a, &b) as i8).to_string(), "{a} {b}");
        }
    }
}
