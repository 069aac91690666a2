//! Text as files hold it.

/// Python's `str.splitlines`: each line, and the break that ends it.
pub fn split_lines(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_break = |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (line, rest) =
            Some(text).filter(|text| !text.is_empty())?.split_at(text.find(is_break).unwrap_or(text.len()));
        let end;
        (end, text) =
            rest.split_at(if rest.starts_with("\r\n") { 2 } else { rest.chars().next().map_or(0, char::len_utf8) });
        Some((line, end))
    })
}

/// Text without the byte order mark that some editors begin a file with.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
