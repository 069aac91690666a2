//! Commands that say for themselves whether they changed anything.

use natron_api::Outcome;
use natron_data::{Dict, LineMap, Value, json};

use super::options::Finished;
use crate::words;

/// The output is a JSON object, or ends in a line of `name=value` pairs. `changed` and `comment` are read from it.
pub(super) fn interpret(finished: &Finished) -> Outcome {
    let outcome =
        |comment: String, changes| Outcome { result: Some(finished.succeeded()), ..Outcome::changed(comment, changes) };
    if finished.stdout.is_empty() {
        return outcome(finished.stderr.clone(), Dict::new());
    }
    let (said, rest) = match json::load(&finished.stdout, &LineMap::NONE) {
        Ok(Value::Dict(said)) => (said, ""),
        Ok(_) => return Outcome::failed("script JSON output must be a JSON object (e.g., {})!", Dict::new()),
        Err(_) => {
            let (rest, last) = finished.stdout.trim_end().rsplit_once('\n').unwrap_or_else(|| {
                // With nothing before the pairs, Salt reports them as the output, less their last character.
                (&finished.stdout[..finished.stdout.floor_char_boundary(finished.stdout.len() - 1)], &finished.stdout)
            });
            let Some(said) = pairs(last) else {
                let comment = "Failed parsing script output! Stdout must be JSON or a line of name=value pairs.";
                return Outcome::failed(comment, finished.to_dict());
            };
            (said, rest)
        }
    };
    let comment = said.remove("comment").map(|comment| comment.to_string()).unwrap_or_default();
    match said.get("changed").map(|changed| changed.to_string().to_lowercase()).as_deref() {
        Some("true" | "yes" | "1") => {
            for (key, value) in finished.to_dict().items().into_iter().filter(|(key, _)| !said.contains(key)) {
                said.insert(key, value);
            }
            said.insert("stdout", rest);
            outcome(comment, said)
        }
        None | Some("false" | "no" | "0") => outcome(comment, Dict::new()),
        Some(_) => Outcome::failed("The script's `changed` must be yes, no, true, false, 1 or 0", Dict::new()),
    }
}

fn pairs(line: &str) -> Option<Dict> {
    let pair = |word: &String| word.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()));
    words::split(line).ok()?.iter().map(pair).collect()
}
