//! The values in pillar, and which of them look like secrets.

use foldhash::HashSet;

use crate::limits::MAX_DEPTH;
use crate::{Dict, Span, Value};

/// What Salt shows in place of a secret.
pub const MASK: &str = "**********";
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
pub fn sounds_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    let has_pin = key.split(['_', '-', ':']).any(|word| word == "pin");
    // A state's `key_url` or `source_hash` is no secret, and is worth seeing when it changes.
    (has_pin || WORDS.iter().any(|word| key.contains(word)))
        && !matches!(&*key, "key_url" | "keyid" | "source_hash" | "saltenv")
}

/// A key, a long random word, or an address with a password in it.
pub fn looks_secret(text: &str) -> bool {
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

/// Each line of each text and number.
pub fn all(data: &Dict) -> HashSet<String> {
    let mut lines = HashSet::default();
    visit(data, Origins::Known, |value, _| lines.extend(value.to_str().lines().map(|line| line.trim().to_owned())));
    lines.remove("");
    lines
}

/// Whether pillar's values still say which file set them. Those that a master has sent do not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origins {
    Known,
    Lost,
}

/// What looks like a secret, is under a key that sounds like one, or is known to come from no file of the tree.
pub fn likely_secrets(pillar: &Dict, origins: Origins) -> HashSet<String> {
    let mut secrets = HashSet::default();
    visit(pillar, origins, |value, is_marked| {
        if is_marked || value.as_str().is_some_and(looks_secret) {
            secrets.extend(spellings(&value.to_str()).into_iter().filter(|text| text.len() >= SHORTEST));
        }
    });
    secrets
}

/// Shows `see` each text and number, and whether a key above it marks it as a secret.
fn visit(data: &Dict, origins: Origins, mut see: impl FnMut(&Value, bool)) {
    // At the top, `salt` is a formula's name.
    let is_marked = |key: &Value, span: Span, is_top: bool| {
        (origins == Origins::Known && !span.is_known()) || (sounds_secret(&key.to_str()) && !(is_top && *key == "salt"))
    };
    let mut pending = Vec::new();
    for (key, value, span) in data.spanned() {
        pending.push((value, is_marked(&key, span, true), 0));
    }
    while let Some((value, marked, depth)) = pending.pop() {
        match &value {
            _ if depth > MAX_DEPTH => {}
            Value::Dict(dict) => {
                for (key, value, span) in dict.spanned() {
                    pending.push((value, marked || is_marked(&key, span, false), depth + 1));
                }
            }
            Value::List(list) => pending.extend(list.to_vec().into_iter().map(|item| (item, marked, depth + 1))),
            Value::None | Value::Bool(_) => {}
            _ => see(&value, marked),
        }
    }
}

/// Each line of a secret, as it is and as the usual filters write it.
fn spellings(secret: &str) -> Vec<String> {
    let escaped = |line: &str| [line.replace('\\', "\\\\").replace('"', "\\\""), line.replace('\'', "''"), line.into()];
    secret.lines().map(str::trim).flat_map(escaped).chain([crate::digest::base64(secret.as_bytes())]).collect()
}

/// Masks pillar in text that goes to a log or an error.
pub struct Redactor {
    /// The longest first, so that one which holds another is masked whole.
    texts: Vec<String>,
}

impl Redactor {
    pub fn of(pillar: &Dict) -> Self {
        let mut texts = HashSet::default();
        visit(pillar, Origins::Known, |value, is_marked| {
            // A port is not worth hiding, but a PIN is.
            if is_marked || value.as_str().is_some() || value.to_str().len() > 5 {
                texts.extend(spellings(&value.to_str()).into_iter().filter(|text| text.len() >= SHORTEST));
            }
        });
        let mut texts = Vec::from_iter(texts);
        texts.sort_unstable_by_key(|text| std::cmp::Reverse(text.len()));
        Self { texts }
    }

    /// Masks pillar's values, the value of a key that sounds like a secret's, and a word that looks like one.
    pub fn redact(&self, line: &str) -> String {
        if let Some((key, value)) = line.split_once(": ")
            && sounds_secret(key.rsplit(' ').next().unwrap_or(key))
            && !value.is_empty()
        {
            return format!("{}: {MASK}", self.redact(key));
        }
        let mut line = line.to_owned();
        for text in self.texts.iter().filter(|text| text.len() <= line.len()).collect::<Vec<_>>() {
            if line.contains(text.as_str()) {
                line = line.replace(text.as_str(), MASK);
            }
        }
        let hide = |word| if looks_secret(word) && !word.starts_with(['$', '/']) { MASK } else { word };
        line.split(' ').map(hide).collect::<Vec<_>>().join(" ")
    }
}
