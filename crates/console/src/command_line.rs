//! Functions' declarations, and calls as they would be typed.

use std::sync::LazyLock;

use natron_api::{Args, Param, words};
use natron_data::json::{self, DumpOptions};
use natron_data::{Value, posix};
use natron_ipc::TargetSpec;

use crate::catalog;

pub(crate) struct Declaration {
    pub name: String,
    pub doc: &'static str,
    pub params: Vec<Param>,
}

impl Declaration {
    /// With `test=True`, it says what it would change.
    pub fn has_preview(&self) -> bool {
        self.name.starts_with("state.") && self.params.iter().any(|param| param.answers_to("test"))
    }
}

/// Those of the built-in functions, sorted.
pub(crate) fn declarations() -> &'static [Declaration] {
    static ALL: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
        natron_session::declarations().map(|(name, doc, params)| Declaration { name, doc, params }).collect()
    });
    &ALL
}

pub(crate) fn declaration(function: &str) -> Option<&'static Declaration> {
    let all = declarations();
    all.binary_search_by(|own| own.name.as_str().cmp(function)).ok().map(|place| &all[place])
}

/// Arguments from the form in which they travel.
pub(crate) fn unpack(arguments: &Value) -> Args {
    let mut args = Args::default();
    for item in arguments.to_vec().unwrap_or_default() {
        match (item.as_dict().filter(|named| named.contains("__kwarg__")), item.as_str().and_then(words::named)) {
            (Some(named), _) => args.named.update(named),
            (_, Some((name, text))) => args.named.insert(name, typed(text)),
            _ => args.positional.push(item),
        }
    }
    args.named.remove("__kwarg__");
    args
}

/// A word as a command line reads it. A job id is too long for a number.
pub(crate) fn typed(word: &str) -> Value {
    Some(words::typed(word)).filter(|value| !matches!(value, Value::BigInt(_))).unwrap_or_else(|| word.into())
}

/// What [`typed`] reads as this value.
fn word(value: &Value) -> String {
    match value {
        Value::Str(text) if typed(text).as_str() == Some(&**text) => text.to_string(),
        Value::None | Value::Bool(_) => value.to_string(),
        _ => json::dump(value, &DumpOptions { repr_others: true, ..DumpOptions::default() }).unwrap_or_default(),
    }
}

/// For a shell.
pub(crate) fn arguments(arguments: &Value) -> String {
    let args = unpack(arguments);
    let positional = args.positional.iter().map(|value| posix::quote(&word(value)));
    let named = args.named.items().into_iter().map(|(name, value)| format!("{name}={}", posix::quote(&word(&value))));
    Vec::from_iter(positional.chain(named)).join(" ")
}

pub(crate) fn target(spec: &TargetSpec) -> String {
    let flag = match &*spec.tgt_type {
        "glob" => String::new(),
        "compound" => "-C ".to_owned(),
        "list" => "-L ".to_owned(),
        other => format!("--{} ", other.replace('_', "-")),
    };
    flag + &posix::quote(&catalog::words(spec.tgt.view()))
}

pub(crate) fn salt(spec: &TargetSpec, function: &str, given: &Value) -> String {
    format!("salt {} {} {}", target(spec), posix::quote(function), arguments(given)).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use natron_data::{dict, list};
    use natron_ipc::JobSpec;

    use super::*;

    #[test]
    fn text_stays_text_on_a_command_line() {
        let args = Args::of(["echo 'a'", "007x", "true"]).with("run", "20270101000000000000").with("test", true);
        let args = args.with("env", dict! { "A" => list![1] });
        assert_eq!(
            arguments(&JobSpec::arguments(&args)),
            r#"'echo '"'"'a'"'"'' 007x '"true"' run=20270101000000000000 test=True env='{"A": [1]}'"#
        );
    }
}
