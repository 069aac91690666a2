//! Decrypts the PGP messages in text and data, with `gpg` and a site's own keyring. It does not know about pillar.
//!
//! One `gpg` decrypts all of a file's secrets, and they are remembered, so a master pays once for a whole fleet.

#![forbid(unsafe_code)]

mod cache;
mod memory;
mod program;

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

pub use cache::Cache;
pub use memory::{Memory, remember_in};
use natron_data::{Result, Span, Value, error};

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

pub struct Keyring {
    /// GnuPG's home directory.
    pub home: PathBuf,
    /// Otherwise a secret that does not decrypt is left as it is, with a warning.
    pub must_succeed: bool,
}

impl Keyring {
    /// Replaces each message in some text, or in the values of lists and dicts, which are changed in place.
    pub fn decrypt(&self, data: &Value) -> Result<Value> {
        data.check_size()?;
        let mut wanted = Vec::new();
        change_texts(data, Span::default(), &mut |text, _| {
            wanted.extend(messages(text).map(|place| armour(&text[place])));
            Ok(None)
        })?;
        wanted.sort_unstable();
        wanted.dedup();
        let plain = memory::decrypt(&self.home, &wanted)?;
        let plain: HashMap<_, _> = wanted.into_iter().zip(plain).collect();
        change_texts(data, Span::default(), &mut |text, span| self.replace(text, span, &plain))
    }

    fn replace(&self, text: &str, span: Span, plain: &HashMap<String, Result<Vec<u8>>>) -> Result<Option<Value>> {
        let (mut out, mut done) = (Vec::new(), 0);
        for place in messages(text) {
            out.extend(&text.as_bytes()[done..place.start]);
            done = place.end;
            let message = armour(&text[place]);
            match &plain[&message] {
                Ok(secret) => out.extend(secret),
                Err(problem) if self.must_succeed => return Err(problem.clone().at(span)),
                Err(problem) => {
                    tracing::warn!("{}", problem.clone().at(span));
                    out.extend(message.as_bytes());
                }
            }
        }
        if self.must_succeed && text[done..].trim_start().starts_with(BEGIN) {
            return Err(error!("Could not decrypt cipher: the message has no line `{END}`").at(span));
        } else if done == 0 {
            return Ok(None);
        }
        out.extend(&text.as_bytes()[done..]);
        // Salt drops the newline that ends a YAML block, and with it the secret's own.
        while out.pop_if(|last| *last == b'\n').is_some() {}
        Ok(Some(Value::from_bytes(&out)))
    }
}

/// Where the messages in some text are.
fn messages(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(BEGIN)?;
        from = start + text[start..].find(END)? + END.len();
        Some(start..from)
    })
}

/// A message may be written on one line, with `\n` for each break.
fn armour(message: &str) -> String {
    message.replace("\\n", "\n")
}

type Change<'a> = &'a mut dyn FnMut(&str, Span) -> Result<Option<Value>>;

fn change_texts(data: &Value, span: Span, change: Change<'_>) -> Result<Value> {
    match data {
        Value::Str(text) => return Ok(change(text, span)?.unwrap_or_else(|| data.clone())),
        Value::Dict(dict) => {
            for (key, value, own) in dict.spanned() {
                dict.insert_at(key, change_texts(&value, own.or(span), change)?, own);
            }
        }
        Value::List(list) => {
            for (index, (item, own)) in list.spanned().iter().enumerate() {
                let changed = change_texts(item, own.or(span), change)?;
                list.items_mut()[index] = changed;
            }
        }
        _ => {}
    }
    Ok(data.clone())
}
