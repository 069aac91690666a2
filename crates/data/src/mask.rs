//! Shows a line of a secret file without its values.

const MASK: &str = "****";

/// Keeps a line's indentation, its key and the code in its Jinja tags. Other text and quoted strings are masked.
pub(crate) fn mask_line(line: &str) -> String {
    let body = line.trim_start_matches([' ', '\t', '-']);
    let is_key_char = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let after_key = body.trim_start_matches(is_key_char).strip_prefix([':', '\u{ff1a}']);
    let mut rest = after_key.filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace)).unwrap_or(body);
    let mut out = line[..line.len() - rest.len()].to_owned();
    while !rest.is_empty() {
        // A secret may hold `{{` by chance, so only a tag that is spaced and closed counts as code.
        let tag = [("{{ ", "}}"), ("{{- ", "}}"), ("{% ", "%}"), ("{%- ", "%}")]
            .iter()
            .filter_map(|(open, close)| {
                let start = rest.find(open)?;
                Some((start, start + rest[start..].find(close)? + close.len()))
            })
            .min();
        let (start, end) = tag.unwrap_or((rest.len(), rest.len()));
        let text = &rest[..start];
        out.push_str(&if text.trim().is_empty() { text.to_owned() } else { text.replacen(text.trim(), MASK, 1) });
        mask_strings(&rest[start..end], &mut out);
        rest = &rest[end..];
    }
    out
}

fn mask_strings(code: &str, out: &mut String) {
    let mut chars = code.chars();
    while let Some(c) = chars.next() {
        out.push(c);
        if c == '\'' || c == '"' {
            while let Some(inner) = chars.next().filter(|inner| *inner != c) {
                if inner == '\\' {
                    chars.next();
                }
            }
            out.push_str(MASK);
            out.push(c);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::mask_line;

    #[test]
    fn keys_and_code_stay_and_values_go() {
        assert_eq!(mask_line("  password: hunter2: x"), "  password: ****");
        assert_eq!(mask_line("  - hunter2"), "  - ****");
        assert_eq!(mask_line("user:hunter2"), "****");
        assert_eq!(mask_line("url: db://a:hunter2@{{ host }}/x"), "url: ****{{ host }}****");
        assert_eq!(mask_line(r"{% set pw = 'hun\'ter2' | nope %}"), "{% set pw = '****' | nope %}");
        assert_eq!(mask_line("key: ab{{cd"), "key: ****");
    }
}
