//! Turns the words after a function's name into its arguments.

use natron_api::Args;
use natron_api::words::named;
pub(crate) use natron_api::words::typed;
use natron_data::{Value, punctuation};

/// Job ids are twenty digits, and stay text.
const JOB_ID_LENGTH: usize = 20;

/// `name=value` is a named argument, and any other word is positional. `as_text` names those not to read as YAML.
pub(crate) fn parse(words: &[String], as_text: &[&str]) -> Args {
    let mut args = Args::default();
    for (index, word) in words.iter().enumerate() {
        warn_of_pasting(index, word);
        // Salt looks for a name again after unquoting, so quotes do not hide one.
        let whole = if named(word).is_some() { word.into() } else { typed(word) };
        match whole.as_str().and_then(named) {
            Some((name, text)) => {
                args.named.insert(name, if as_text.contains(&name) { text.into() } else { typed(text) })
            }
            None if matches!(whole, Value::BigInt(_)) && word.len() == JOB_ID_LENGTH => {
                args.positional.push(word.into())
            }
            None => args.positional.push(whole),
        }
    }
    args
}

/// In Chinese text, full-width marks follow Chinese characters. Before any, they have probably been pasted.
fn warn_of_pasting(index: usize, word: &str) {
    if let Some(hint) = word.chars().find(|c| !c.is_ascii()).and_then(|c| punctuation::hint(&c.to_string())) {
        tracing::warn!("in argument {} of the function, {hint}", index + 1);
    }
}
