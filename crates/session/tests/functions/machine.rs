//! Builds the machine that a case is given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use natron_config::MinionConfig;
use natron_data::{Dict, Value, dict, list};
use natron_host::fake::FakeMachine;
use natron_host::{Attributes, Host};
use natron_session::{Seed, Session};

use crate::case::{Case, check_keys, entries, list};
use crate::peers::{Peers, WebServer};
use crate::script::Programs;

pub struct Machine {
    /// `$MINION`: the configuration, the cache, the state tree and temporary files.
    directory: PathBuf,
    _cleanup: tempfile::TempDir,
    fake: Rc<FakeMachine>,
    given: Dict,
    /// The case's fields, with `$MINION` and `$SERVER` filled in.
    pub fields: Dict,
    pub programs: Rc<Programs>,
    pub peers: Rc<Peers>,
    pub server: Option<WebServer>,
}

impl Machine {
    pub fn new(case: &Case) -> Self {
        let cleanup = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let directory = cleanup.path().canonicalize().unwrap();
        let server = case.given.get_dict("http").map(|pages| WebServer::start(&pages));
        let url = server.as_ref().map_or_else(String::new, |server| format!("http://{}", server.address));
        let fill = |dict: &Dict| {
            let fill_text = |text: &str| text.replace("$MINION", directory.to_str().unwrap()).replace("$SERVER", &url);
            map_text(&dict.clone().into(), &fill_text).as_dict().unwrap().clone()
        };
        let given = fill(&case.given);
        let fields = fill(&case.fields);

        let programs = Rc::new(Programs::default());
        let environment =
            entries(&given, "env").into_iter().map(|(name, value)| (name.into(), value.to_string().into()));
        let fake = FakeMachine::new(&directory, environment.collect(), programs.clone()).unwrap();
        programs.machine.get_or_init(|| Rc::downgrade(&fake));
        let host = fake.host();
        for commands in list(&given, "commands") {
            programs.learn(commands.as_dict().unwrap());
        }
        for program in [list(&given, "programs"), list(&fields, "runs")].concat() {
            let program = program.as_dict().map_or(program.clone(), |long| long.get("command").unwrap());
            install_program(&host, &program.to_str());
        }
        for files in list(&given, "files") {
            write_files(&host, Path::new("/"), files.as_dict().unwrap());
        }
        for tree in ["tree", "pillar_tree"] {
            host.make_dirs(directory.join(tree), Attributes::default()).unwrap();
            write_files(&host, &directory.join(tree), &given.get_dict(tree).unwrap_or_default());
        }
        let peers = Rc::new(Peers {
            master: given.get_dict("master").unwrap_or_default(),
            minion: given.get_dict("minion").unwrap_or_default(),
            ..Peers::default()
        });
        Self { directory, _cleanup: cleanup, fake, given, fields, programs, peers, server }
    }

    pub fn host(&self) -> Host {
        self.fake.host()
    }

    /// A new job. It has the grains that earlier ones wrote, as a real one would.
    pub fn session(&self) -> Rc<Session> {
        let path = |name: &str| self.directory.join(name).to_str().unwrap().to_owned();
        let options = dict! {
            "root_dir" => path(""),
            "id" => "web1",
            "file_client" => "local",
            "file_roots" => dict! { "base" => list![path("tree")] },
            "pillar_roots" => dict! { "base" => list![path("pillar_tree")] },
        };
        options.update(&self.given.get_dict("opts").unwrap_or_default().deep_copy());
        let config = MinionConfig::load(&self.directory, &options).unwrap();
        // No configuration can set it, but an orchestration's states need it.
        if let Some(role) = options.get("__role") {
            config.opts.insert("__role", role);
        }
        let grains = self.given.get_dict("grains").unwrap().deep_copy();
        if let Some(text) = self.host().read_text_if_exists(path("grains")).unwrap() {
            let written = natron_data::yaml::load(&text, &natron_data::LineMap::NONE).unwrap();
            grains.update(written.as_dict().unwrap());
        }
        let seed = Seed {
            grains: Some(grains),
            pillar: self.given.get_dict("pillar").map(|pillar| pillar.deep_copy()),
            master: if self.given.contains("master") { Some(self.peers.clone()) } else { None },
            minion: Some(self.peers.clone()),
            machine: Some(self.fake.clone()),
        };
        Session::seeded(config, seed).unwrap()
    }

    /// Every file but the minion's own, as [`describe`] gives it.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Value> {
        let host = self.host();
        let paths = host.walk("/").unwrap().into_iter().map(|(path, _)| path);
        paths
            .filter(|path| !path.starts_with(&self.directory))
            .map(|path| (path.clone(), describe(&host, &path)))
            .collect()
    }

    /// Puts the placeholder back, for a message.
    pub fn shorten(&self, text: &str) -> String {
        text.replace(self.directory.to_str().unwrap(), "$MINION")
    }
}

/// What is at a path, in the long form of a case's `files`.
pub fn describe(host: &Host, path: &Path) -> Value {
    let Some(found) = host.lstat(path).unwrap() else { return Value::None };
    let description = dict! { "mode" => format!("{:04o}", found.mode), "uid" => found.uid, "gid" => found.gid };
    if found.is_dir() {
        description.insert("directory", true);
    } else if found.is_symlink() {
        description.insert("link", host.read_link(path).unwrap().to_str().unwrap());
    } else {
        description.insert("content", Value::from_bytes(&host.read(path).unwrap()));
    }
    description.into()
}

pub fn write_files(host: &Host, root: &Path, files: &Dict) {
    for (path, file) in files.items() {
        let path = root.join(&*path.to_str());
        let file = match file {
            Value::None if host.lstat(&path).unwrap().is_none() => continue,
            Value::None => {
                host.remove_tree(&path).unwrap();
                continue;
            }
            Value::Dict(file) => file,
            content => dict! { "content" => content },
        };
        check_keys(&file, "content append directory device link mode uid gid modified", &path.display().to_string());
        let id = |key: &str| file.get(key).map(|id| id.as_int().unwrap().try_into().unwrap());
        let mode = file.get("mode").map(|mode| u32::from_str_radix(mode.as_str().expect("quote a mode"), 8).unwrap());
        let attributes = Attributes { mode, uid: id("uid"), gid: id("gid") };
        host.make_dirs(path.parent().unwrap(), Attributes::default()).unwrap();
        if file.flag("directory") {
            host.make_dirs(&path, Attributes::default()).unwrap();
        } else if file.flag("device") {
            host.make_node(&path, natron_host::FileKind::BlockDevice, (254, 0), Attributes::default()).unwrap();
        } else if let Some(target) = file.get_str("link") {
            host.symlink(&*target, &path).unwrap();
        } else if let Some(added) = file.get("append") {
            host.write(&path, &[host.read(&path).unwrap(), bytes(&added)].concat()).unwrap();
        } else {
            host.write(&path, &file.get("content").map_or_else(Vec::new, |content| bytes(&content))).unwrap();
        }
        host.set_attributes(&path, attributes).unwrap();
        if let Some(seconds) = id("modified") {
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into());
            host.set_times(&path, time, time).unwrap();
        }
    }
}

/// Puts the program of a command line in `/usr/bin`, unless the line gives its path. Returns that path.
pub fn install_program(host: &Host, line: &str) -> Option<PathBuf> {
    let program = line.split(' ').next().filter(|program| !program.starts_with('(') && !program.contains("..."))?;
    let path = Path::new("/usr/bin").join(program);
    if !host.exists(&path) {
        host.make_dirs(path.parent().unwrap(), Attributes::default()).unwrap();
        host.write_with(&path, "", Attributes::mode(0o755)).unwrap();
    }
    Some(path)
}

/// Text, or what `!!binary` gives.
pub fn bytes(value: &Value) -> Vec<u8> {
    match value {
        Value::Bytes(bytes) => bytes.to_vec(),
        Value::None => Vec::new(),
        text => text.to_str().as_bytes().to_vec(),
    }
}

fn map_text(value: &Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Str(text) => change(text).into(),
        Value::List(items) => items.map_values(|item| map_text(item, change)).into(),
        Value::Dict(dict) => {
            let entry = |(key, value): (Value, Value)| (map_text(&key, change), map_text(&value, change));
            dict.items().into_iter().map(entry).collect::<Dict>().into()
        }
        other => other.clone(),
    }
}
