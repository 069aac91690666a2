//! Keeping pillar's secrets out of what is shown.

use std::cmp::Reverse;

use natron_data::limits::MAX_DEPTH;
use natron_data::{Dict, Span, Value};

/// What Salt shows in place of a secret.
pub(crate) const MASK: &str = "**********";
/// Masking anything shorter would blot out half of a text.
const SHORTEST: usize = 3;
const WORDS: [&str; 14] = [
    "auth",
    "cert",
    "cookie",
    "credential",
    "dsn",
    "hash",
    "key",
    "pass",
    "private",
    "psk",
    "pw",
    "salt",
    "secret",
    "token",
];

/// Whether a key's name suggests that its value is a secret.
pub(crate) fn sounds_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    // A state's `key_url` or `source_hash` is no secret, and is worth seeing when it changes.
    WORDS.iter().any(|word| key.contains(word)) && !matches!(&*key, "key_url" | "keyid" | "source_hash" | "saltenv")
}

/// A key, a long random word, or an address with a password in it.
fn looks_secret(text: &str) -> bool {
    let is_random = |word: &str| {
        word.len() >= 20
            && word.contains(|c: char| c.is_ascii_digit())
            && word.contains(|c: char| c.is_ascii_alphabetic())
    };
    let has_password =
        text.split_once("://").and_then(|(_, rest)| rest.split_once('@')).is_some_and(|(who, _)| who.contains(':'));
    text.contains("-----BEGIN")
        || text.starts_with('$')
        || has_password
        || text.split(['.', '/', ' ', '\n']).any(is_random)
}

/// Texts to be masked wherever they appear.
#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// All of a pillar's text.
    pub fn all(pillar: &Dict) -> Self {
        Self::gather(&[pillar], &|text| text.is_some())
    }

    /// What looks like a secret, is under a key that sounds like one, or came from no file of the tree.
    pub fn likely(pillars: &[&Dict]) -> Self {
        Self::gather(pillars, &|text| text.is_some_and(looks_secret))
    }

    fn gather(pillars: &[&Dict], is_secret: &dyn Fn(Option<&str>) -> bool) -> Self {
        let mut pending = Vec::new();
        for (key, value, span) in pillars.iter().flat_map(|pillar| pillar.spanned()) {
            pending.push((value, is_marked(&key, span, true), 0));
        }
        let mut texts = Vec::new();
        while let Some((value, marked, depth)) = pending.pop() {
            match &value {
                _ if depth > MAX_DEPTH => {}
                Value::Dict(dict) => pending.extend(
                    dict.spanned()
                        .into_iter()
                        .map(|(key, value, span)| (value, marked || is_marked(&key, span, false), depth + 1)),
                ),
                Value::List(list) => pending.extend(list.to_vec().into_iter().map(|item| (item, marked, depth + 1))),
                Value::None | Value::Bool(_) => {}
                _ if marked || is_secret(value.as_str()) => texts.extend(spellings(&value.to_str())),
                _ => {}
            }
        }
        texts.retain(|text| text.len() >= SHORTEST);
        texts.sort_unstable_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        texts.dedup();
        Self(texts)
    }

    pub fn mask(&self, text: &str) -> String {
        let hide =
            |text: String, secret: &String| if text.contains(secret) { text.replace(secret, MASK) } else { text };
        self.0.iter().fold(text.to_owned(), hide)
    }
}

/// At the top, `salt` is a formula's name.
fn is_marked(key: &Value, span: Span, is_top: bool) -> bool {
    !span.is_known() || (sounds_secret(&key.to_str()) && !(is_top && *key == "salt"))
}

/// Each line of a secret, as it is and as the usual filters write it.
fn spellings(secret: &str) -> Vec<String> {
    let escaped = |line: &str| [line.replace('\\', "\\\\").replace('"', "\\\""), line.replace('\'', "''"), line.into()];
    secret.lines().map(str::trim).flat_map(escaped).chain([natron_data::digest::base64(secret.as_bytes())]).collect()
}
