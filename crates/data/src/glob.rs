//! Shell-style patterns as Python's `fnmatchcase` reads them: `*` crosses slashes, and a backslash is not special.

/// Whether the text holds `*`, `?` or `[`.
pub fn is_pattern(text: &str) -> bool {
    text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// Whether the pattern matches the whole text. Only the last `*` is ever retried, so the time is not exponential.
pub fn matches(mut pattern: &str, mut text: &str) -> bool {
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            if rest.is_empty() {
                return true;
            }
            (pattern, retry) = (rest, Some((rest, text.chars())));
            continue;
        }
        let mut chars = text.chars();
        let Some(c) = chars.next() else { return pattern.is_empty() };
        match (step(pattern, c), &mut retry) {
            (Some(rest), _) => (pattern, text) = (rest, chars.as_str()),
            (None, Some((after_star, skipped))) => {
                skipped.next();
                (pattern, text) = (after_star, skipped.as_str());
            }
            (None, None) => return false,
        }
    }
}

/// The rest of the pattern, if its first part matches the character.
fn step(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let first = chars.next()?;
    if first == '['
        && let Some((held, rest)) = class(chars.as_str(), c)
    {
        return held.then_some(rest);
    }
    (first == '?' || first == c).then_some(chars.as_str())
}

/// Given what follows a `[`: whether the class holds the character, and what follows the class. `None` if it is unclosed.
fn class(pattern: &str, c: char) -> Option<(bool, &str)> {
    let (negated, body) = pattern.strip_prefix('!').map_or((false, pattern), |body| (true, body));
    let (end, _) = body.char_indices().skip(1).find(|(_, c)| *c == ']')?;
    let (mut members, mut held) = (body[..end].chars(), false);
    while let Some(low) = members.next() {
        let mut ahead = members.clone();
        held |= match (ahead.next(), ahead.next()) {
            (Some('-'), Some(high)) => {
                members = ahead;
                (low..=high).contains(&c)
            }
            _ => low == c,
        };
    }
    Some((held != negated, &body[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_as_fnmatch_does() {
        for (pattern, text) in
            [("web*", "web/1\n"), ("?[]a-c]", "甲]"), ("[!a-c]", "-"), ("[a-]", "-"), ("a[", "a["), ("*a*b", "abab")]
        {
            assert!(matches(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("web", "Web"), ("[z-a]", "m"), ("[^a]", "b"), ("\\*", "*"), ("*a", "ab"), ("?", "")] {
            assert!(!matches(pattern, text), "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_explode() {
        assert!(!matches(&("*a".repeat(200) + "b"), &"a".repeat(5000)));
    }
}
