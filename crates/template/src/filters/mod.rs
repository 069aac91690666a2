//! Salt's filters. Where one has the name of a Jinja2 filter, it takes its place, as in Salt.

mod dates;
mod dicts;
mod hashing;
mod itertools;
mod jmespath;
mod lists;
mod machine;
mod network;
mod serializers;
mod text;
mod xml;

use natron_data::{Result, Str, Value};
use natron_jinja::{Arg, Args, Filter};

pub(crate) use self::serializers::{load_json, load_text, load_yaml};
pub(crate) use self::text::regex;

type Table = &'static [(&'static str, Filter)];

pub(crate) const ALL: &[Table] = &[
    serializers::FILTERS,
    text::FILTERS,
    lists::FILTERS,
    dicts::FILTERS,
    itertools::FILTERS,
    hashing::FILTERS,
    dates::FILTERS,
    network::FILTERS,
    machine::FILTERS,
];

/// The value that a filter is applied to.
fn input(value: Value) -> Arg {
    Arg::new("the value", value)
}

/// The value of a filter that takes text and no arguments.
fn only_text(value: Value, args: Args) -> Result<Str> {
    args.none().and(input(value).text())
}

/// Text as UTF-8, or bytes as they are.
fn bytes(arg: Arg) -> Result<Vec<u8>> {
    match arg.required()? {
        Value::Bytes(bytes) => Ok(bytes.to_vec()),
        other => input(other).text().map(|text| text.as_bytes().to_vec()),
    }
}

/// The arguments with the value before them, for a filter that is an execution function.
fn with_value(value: Value, mut args: Args) -> Args {
    args.positional.insert(0, value);
    args
}
