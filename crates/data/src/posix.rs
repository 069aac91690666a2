//! Paths, shell words and parts of URLs as text, and whether a file is text at all.

/// Python's `normpath`: without `.`, repeated slashes, and whatever `..` cancels.
pub fn normalize(path: &str) -> String {
    let slashes = path.len() - path.trim_start_matches('/').len();
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let cancels = part == ".." && (parts.pop_if(|last| *last != "..").is_some() || slashes > 0);
        if !cancels {
            parts.push(part);
        }
    }
    // POSIX lets exactly two leading slashes mean something else.
    let normal = "/".repeat(if slashes == 2 { 2 } else { slashes.min(1) }) + &parts.join("/");
    if normal.is_empty() { ".".into() } else { normal }
}

/// Python's `shlex.quote`: the text as one word of a shell command.
pub fn quote(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !text.is_empty() && text.chars().all(is_safe) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', "'\"'\"'"))
    }
}

/// Python's `quote`, or its `quote_plus` for a query.
pub fn url_quote(bytes: &[u8], in_query: bool) -> String {
    let escape = |byte: &u8| match byte {
        b' ' if in_query => "+".into(),
        b'/' if !in_query => "/".into(),
        _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(byte) => char::from(*byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    bytes.iter().map(escape).collect()
}

/// Python's `urllib.parse.unquote`.
pub fn url_unquote(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part
            .get(..2)
            .filter(|digits| !digits.starts_with('+'))
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(format!("%{part}").as_bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Salt's guess from the start of a file: it holds a NUL, or three tenths of it is not text.
pub fn is_binary(head: &[u8]) -> bool {
    let is_utf8 = std::str::from_utf8(head).map_or_else(|problem| problem.error_len().is_none(), |_| true);
    let is_text =
        |byte: &&u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t' | 8 | 12) || (is_utf8 && !byte.is_ascii());
    head.contains(&0) || (head.len() - head.iter().filter(is_text).count()) * 10 > head.len() * 3
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_are_normalized_as_in_python() {
        let cases =
            [("", "."), ("a/./b//", "a/b"), ("../a/../..", "../.."), ("/../a", "/a"), ("//a", "//a"), ("///a", "/a")];
        for (path, normal) in cases {
            assert_eq!(super::normalize(path), normal);
        }
    }
}
