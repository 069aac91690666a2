//! Reading the files of cases.

use std::path::{Path, PathBuf};

use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, SourceFile, Value};

const CALL_KEYS: &str = "call args kwargs machine given returns error retcode runs files sends requests";
const STATE_KEYS: &str =
    "state args machine given watched with result changes comment warnings predicts settles runs files sends requests";
const GIVEN_KEYS: &str = "files programs commands env grains pillar opts tree pillar_tree master minion http";

pub struct Case {
    /// Its file and line.
    pub location: String,
    pub function: String,
    pub is_state: bool,
    /// As it is written.
    pub fields: Dict,
    /// The machine: the default one, the file's, those named in `machine`, and then its own.
    pub given: Dict,
}

impl Case {
    /// The functions that it exercises, each with whether it is a state.
    pub fn covers(&self) -> Vec<(bool, String)> {
        let mut covered = vec![(self.is_state, self.function.clone())];
        let module = self.function.split('.').next().unwrap();
        let is_aggregated = self.fields.get_dict("args").is_some_and(|args| args.flag("aggregate"));
        let has_beacon = self.fields.get_dict("args").is_some_and(|args| args.flag("beacon"));
        let hooks = [
            ("mod_init", true),
            ("mod_watch", self.fields.flag("watched")),
            ("mod_aggregate", is_aggregated),
            ("mod_beacon", has_beacon),
        ];
        for (hook, is_run) in hooks {
            if self.is_state && is_run {
                covered.push((true, format!("{module}.{hook}")));
            }
        }
        covered
    }
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn load_all() -> Vec<Case> {
    let directory = repository().join("tests/functions");
    let (machines, _) = read(&directory.join("machines.yaml"));
    let mut paths: Vec<_> = directory.join("cases").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        let (file, _source) = read(&path);
        check_keys(&file, "machine given cases", &path.display().to_string());
        for (fields, span) in file.get("cases").unwrap().as_list().unwrap().spanned() {
            let location = span.to_string();
            let fields = fields.as_dict().unwrap_or_else(|| panic!("{location}: a case is a dict")).clone();
            let is_state = fields.contains("state");
            check_keys(&fields, if is_state { STATE_KEYS } else { CALL_KEYS }, &location);
            let function = fields.get_str(if is_state { "state" } else { "call" });
            let function = function.unwrap_or_else(|| panic!("{location}: a case has `call` or `state`")).to_string();
            let given = machines.get_dict("default").unwrap().deep_copy();
            for holder in [&file, &fields] {
                let named = list(holder, "machine").into_iter().map(|name| {
                    machines.get_dict(&name.to_str()).unwrap_or_else(|| panic!("{location}: no machine is `{name}`"))
                });
                for layer in named.chain(holder.get_dict("given")) {
                    check_keys(&layer, GIVEN_KEYS, &location);
                    add_layer(&given, &layer.deep_copy());
                }
            }
            cases.push(Case { location, function, is_state, fields, given });
        }
    }
    cases
}

/// The list under a key, which may be missing or a single item.
pub fn list(dict: &Dict, key: &str) -> Vec<Value> {
    dict.get(key).map_or_else(Vec::new, |value| value.to_vec().unwrap_or_else(|| vec![value]))
}

/// The entries of the dict under a key, which may be missing.
pub fn entries(dict: &Dict, key: &str) -> Vec<(String, Value)> {
    let items = dict.get_dict(key).into_iter().flat_map(|inner| inner.items());
    items.map(|(key, value)| (key.to_string(), value)).collect()
}

pub fn check_keys(dict: &Dict, known: &str, location: &str) {
    for key in dict.keys() {
        assert!(known.split(' ').any(|known| key == known), "{location}: `{key}` is not one of: {known}");
    }
}

/// Files and commands are applied in order, so each layer's are kept apart. The rest is merged one level deep.
fn add_layer(given: &Dict, layer: &Dict) {
    for (key, value) in layer.items() {
        let name = key.to_str();
        match (given.get(&key), &value) {
            _ if ["files", "commands", "programs"].contains(&&*name) => {
                let added = value.to_vec().unwrap_or_else(|| vec![value.clone()]);
                given.insert(key.clone(), [list(given, &name), added].concat());
            }
            (Some(Value::Dict(earlier)), Value::Dict(later)) => earlier.update(later),
            _ => given.insert(key.clone(), value),
        }
    }
}

/// Spans name their file for as long as it is held.
fn read(path: &Path) -> (Dict, SourceFile) {
    let text = std::fs::read_to_string(path).unwrap();
    let source = SourceFile::new(&path.file_name().unwrap().to_string_lossy(), &*text);
    let loaded = yaml::load_as(Dialect::Data, &text, &LineMap::Whole(source.id()));
    (loaded.unwrap_or_else(|problem| panic!("{problem}")).as_dict().unwrap().clone(), source)
}
