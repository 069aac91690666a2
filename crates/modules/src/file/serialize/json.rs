//! Merging into JSON without respelling its numbers: a float would round `0.1234567890123456789`, and make `1.10`
//! into `1.1`.

use natron_api::FromValue;
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, LineMap, Result, bail, json, merge};

use super::lacking;
use crate::serializers::Format;
use crate::textfile::shown;

/// While the data is loaded, a number is a string that starts with this. JSON always writes it escaped.
const NUMBER: &str = r"\u0000number ";

pub(super) fn merge(text: &str, wanted: &Dict, options: &Dict) -> Result<String> {
    let load = |text: &str| Dict::from_value(&json::load(text, &LineMap::NONE)?);
    // In JSON, every key is a string.
    let wanted = load(&Format::Json.dump(&wanted.clone().into(), &Dict::new())?)?;
    let due = lacking(&load(text)?, &wanted);
    if due.is_empty() {
        return Ok(text.to_owned());
    }
    if shown(text) != text {
        bail!("the file is not UTF-8, as JSON must be unless `encoding` is given");
    }
    let data = load(&quote_numbers(text)?)?;
    merge::update(&data, &due, false);
    let quoted = Regex::new(&format!(r#""\{NUMBER}([^"]+)""#), Flags::NONE)?;
    Ok(quoted.sub(r"\1", &Format::Json.dump(&data.into(), options)?, 0)? + "\n")
}

fn quote_numbers(text: &str) -> Result<String> {
    let token = Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*"#, Flags::NONE)?;
    let mut quoted = String::new();
    let mut done = 0;
    for found in token.find_iter(text) {
        let found = found?;
        if !found.text().starts_with('"') {
            quoted.extend([&text[done..found.start()], "\"", NUMBER, found.text(), "\""]);
            done = found.end();
        }
    }
    Ok(quoted + &text[done..])
}
