//! What a user reads for each common mistake. Each file in `tests/diagnostics` is an SLS, a line of `=====`, and the
//! errors and warnings of its preview. `UPDATE_SNAPSHOTS=1 cargo test diagnostics` rewrites the second part.

use std::fs;
use std::path::Path;

use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::{Value, dict};
use natron_session::Session;

const RULE: &str = "=====\n";
const PILLAR: &str = "shop:\n  port: 8080\n  login: 'open: sesame'\n";

fn messages(sls: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path().to_str().unwrap();
    for (name, text) in [("salt/main.sls", sls), ("pillar/top.sls", "base: {'*': [shop]}"), ("pillar/shop.sls", PILLAR)]
    {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let roots = |name: &str| dict! { "base" => vec![format!("{root}/{name}")] };
    let options = dict! {
        "id" => "web1", "skip_grains" => true, "root_dir" => root, "file_roots" => roots("salt"), "pillar_roots" => roots("pillar"),
    };
    let session = Session::new(MinionConfig::load(directory.path(), &options).unwrap()).unwrap();
    let returned = session.run("state.apply", Args::of(["main"]).with("test", true)).unwrap().value;
    let mut messages = returned.to_vec().filter(|_| returned.as_list().is_some()).unwrap_or_default();
    for result in returned.as_dict().iter().flat_map(|results| results.values()) {
        let result = result.as_dict().unwrap();
        messages.extend(result.get("warnings").and_then(|warnings| warnings.to_vec()).unwrap_or_default());
        messages.extend(result.get("comment").filter(|_| result.get("result") == Some(Value::Bool(false))));
    }
    messages.iter().map(|message| format!("{message}\n").replace(root, "/srv")).collect::<Vec<_>>().join("\n")
}

#[test]
fn diagnostics_read_as_they_did() {
    let mut compared = 0;
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/diagnostics")).unwrap() {
        let path = entry.unwrap().path();
        let snapshot = fs::read_to_string(&path).unwrap();
        let (sls, expected) = snapshot.split_once(RULE).unwrap();
        let found = messages(sls);
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&path, [sls, RULE, &found].concat()).unwrap();
        } else {
            assert!(found == expected, "{} now reads:\n{found}", path.display());
        }
        assert!(
            found.contains("main.sls:") && !found.contains("sesame"),
            "{} has no place, or a secret",
            path.display()
        );
        compared += 1;
    }
    assert!(compared > 10);
}
