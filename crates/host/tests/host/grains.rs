use std::path::Path;

use natron_data::{LineMap, Value, dict, json};
use natron_host::{Command, Host, grains};

/// `tests/releases/record` writes what is expected.
#[test]
fn release_files_give_the_grains_that_salt_gives() {
    let host = Host::new();
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases");
    let systems: Vec<_> =
        host.read_dir(&directory).unwrap().iter().map(|name| directory.join(name)).filter(|it| it.is_dir()).collect();
    assert!(systems.len() > 10);
    for system in systems {
        let expected = json::load(&host.read_text(system.join("grains.json")).unwrap(), &LineMap::NONE).unwrap();
        assert_eq!(as_json(grains::distribution(&system).into()), expected, "{}", system.display());
    }
}

#[test]
#[ignore = "needs stock Salt"]
fn this_machine_has_the_grains_that_salt_gives() {
    const OF_THE_PROGRAM: [&str; 11] = [
        "pid",
        "saltversion",
        "saltversioninfo",
        "pythonrelease",
        "pythonrelease_info",
        "saltpath",
        "pythonpath",
        "pythonexecutable",
        "pythonversion",
        "zmqversion",
        "ca_truststore",
    ];
    let (host, root) = (Host::new(), tempfile::tempdir().unwrap());
    let config = format!("{{id: web1, master: salt, root_dir: {}, enable_fqdns_grains: false}}", root.path().display());
    host.write(root.path().join("minion"), &config).unwrap();
    let salt = Command::new(Path::new(&std::env::var("NATRON_SALT").unwrap()).join("salt-call"));
    let salt = salt.args(["--local", "--out=json", "grains.items", "-c"]).arg(root.path());
    let output = host.probe(&salt.cwd(std::env::current_dir().unwrap()).keep_locale(true)).unwrap().check().unwrap();
    let theirs =
        json::load(&output.stdout_text(), &LineMap::NONE).unwrap().as_dict().unwrap().get_dict("local").unwrap();
    let ours = grains::detect(&dict! { "id" => "web1", "master" => "salt", "enable_fqdns_grains" => false });
    for name in theirs.keys().iter().chain(&ours.keys()).filter(|name| !OF_THE_PROGRAM.iter().any(|it| *name == it)) {
        assert_eq!(ours.get(name).map(as_json), theirs.get(name), "{name}");
    }
}

fn as_json(value: Value) -> Value {
    json::load(&json::dump(&value, &Default::default()).unwrap(), &LineMap::NONE).unwrap()
}
