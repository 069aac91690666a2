//! Misspelt arguments that a state must not run without. It would write an empty file, publish a secret, skip a guard,
//! run as root, or remove what it was to spare.

use natron_api::{Extras, Param};
use natron_data::{Dict, Value, closest};

use crate::Chunk;

/// Whether a value is of the kind that the argument takes. `users: [a, b]` is no slip for `user`.
type Fits = fn(&Value) -> bool;

/// Any state may have these.
const ENGINE_ARGUMENTS: &[(&str, Fits)] = &[
    ("unless", |_| true),
    ("onlyif", |_| true),
    ("creates", is_text_or_texts),
    ("check_cmd", is_text_or_texts),
    ("onchanges", is_list),
    ("onfail", is_list),
    ("prereq", is_list),
    ("runas", is_account),
    ("umask", is_mode),
    ("no_log", is_flag),
];

/// These count where the state's function has them.
const FUNCTION_ARGUMENTS: &[(&str, Fits)] = &[
    ("name", is_name),
    ("source", is_text_or_texts),
    ("sources", is_list),
    ("source_hash", is_name),
    ("contents", |_| true),
    ("contents_pillar", is_text_or_texts),
    ("contents_grains", is_text_or_texts),
    ("content", is_text_or_texts),
    ("dataset", |_| true),
    ("dataset_pillar", is_name),
    ("template", is_name),
    ("context", |value| value.as_dict().is_some()),
    ("defaults", |value| value.as_dict().is_some()),
    ("mode", is_mode),
    ("dir_mode", is_mode),
    ("file_mode", is_mode),
    ("user", is_account),
    ("group", is_account),
    ("password", is_name),
    ("hash_password", is_flag),
    ("remove_groups", is_flag),
    ("replace", is_flag),
    ("merge_if_exists", is_flag),
    ("show_changes", is_flag),
    ("exclude_pat", is_text_or_texts),
    ("include_pat", is_text_or_texts),
    ("exclude", is_text_or_texts),
    ("matches", is_text_or_texts),
    ("age", is_name),
    ("size", is_name),
    ("cwd", is_name),
    ("version", is_name),
    ("pkgs", is_list),
    ("rev", is_name),
];

/// Any one of these gives a file its content, and the others are then not missed.
const CONTENT: &[&str] =
    &["source", "sources", "contents", "contents_pillar", "contents_grains", "content", "dataset", "dataset_pillar"];

fn is_name(value: &Value) -> bool {
    matches!(value, Value::Str(_) | Value::Int(_) | Value::Float(_))
}

/// Without the argument, it is root anyway.
fn is_account(value: &Value) -> bool {
    is_name(value) && *value != "root"
}

fn is_list(value: &Value) -> bool {
    value.as_list().is_some()
}

fn is_text_or_texts(value: &Value) -> bool {
    value.as_str().is_some() || is_list(value)
}

fn is_flag(value: &Value) -> bool {
    value.as_bool().is_some()
}

fn is_mode(value: &Value) -> bool {
    let text = value.to_str();
    is_name(value) && (text.bytes().all(|digit| digit.is_ascii_digit()) || &*text == "keep")
}

/// The argument that an unknown one was meant to be, if the state would do damage without it.
pub(super) fn vital_argument(chunk: &Chunk, key: &str, params: &[Param], extras: Extras) -> Option<&'static str> {
    let value = chunk.low.get(key)?;
    let is_declared = |name: &str| params.iter().any(|param| param.answers_to(name));
    let candidates = ENGINE_ARGUMENTS.iter().chain(FUNCTION_ARGUMENTS.iter().filter(|(name, _)| is_declared(name)));
    let candidates = candidates.filter(|(name, fits)| fits(&value) && is_missed(name, &chunk.low, params));
    // A site's own function may well take `run_as` or `create` through its `**kwargs`, and so may one that
    // `module.run` calls.
    let takes_any = extras == Extras::Unknown || &*chunk.module == "module";
    let names = candidates.map(|(name, _)| *name).filter(|name| !takes_any || ["unless", "onlyif"].contains(name));
    closest(key, names).filter(|meant| is_near(key, meant, extras))
}

/// Whether the state has neither this argument nor one that stands in for it.
fn is_missed(name: &'static str, low: &Dict, params: &[Param]) -> bool {
    let spellings = params.iter().filter(|param| param.answers_to(name)).flat_map(Param::names);
    let stand_ins = CONTENT.iter().copied().filter(|_| CONTENT.contains(&name));
    let is_known = |other: &str| other == name || params.iter().any(|param| param.answers_to(other));
    ![name].into_iter().chain(spellings).chain(stand_ins).any(|other| is_known(other) && low.contains(other))
}

/// One slip away, or two in a long name. Among a template's variables, `node` is no slip for `mode`.
fn is_near(key: &str, meant: &str, extras: Extras) -> bool {
    let key = key.to_lowercase();
    let sorted = |word: &str| {
        let mut letters: Vec<char> = word.chars().filter(|letter| letter.is_alphabetic()).collect();
        letters.sort_unstable();
        letters
    };
    if sorted(&key) == sorted(meant) {
        return true;
    }
    // Too many real words are one letter away from a short one.
    let begins_alike = key.chars().next() == meant.chars().next();
    let allowed = if meant.len() > 8 { 2 } else { 1 };
    meant.len() > 3 && (begins_alike || extras == Extras::Ignored) && strsim::osa_distance(&key, meant) <= allowed
}
