//! Generated file states are applied and undone, and the tree must be as it was.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::{Dict, Value, dict};
use natron_session::Session;

/// Few, so that states meet each other's work.
const PATHS: [&str; 8] = ["a", "b", "a/c", "a/d", "b/c", "a/c/e", "tab\there", "甲"];

struct Machine {
    directory: tempfile::TempDir,
    options: Dict,
}

impl Machine {
    fn new(options: Dict) -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("tree")).unwrap();
        options.update(&dict! { "id" => "undo", "skip_grains" => true, "root_dir" => directory.path().to_str() });
        options.update(&dict! { "file_roots" => Dict::new(), "pillar_roots" => Dict::new() });
        Self { directory, options }
    }

    fn path(&self, name: &str) -> String {
        self.directory.path().join("tree").join(name).to_str().unwrap().to_owned()
    }

    fn call(&self, function: &str, args: Args) -> Value {
        let config = MinionConfig::load(self.directory.path(), &self.options).unwrap();
        Session::new(config).unwrap().run(function, args).unwrap().value
    }

    /// Applies `file` states, each a function and its arguments.
    fn apply(&self, states: Vec<(&str, Dict)>) {
        let declare = |(number, (function, args)): (usize, (&str, Dict))| {
            let args = args.items().into_iter().map(|(key, value)| dict! { key => value }.into());
            let block: Vec<Value> = args.chain([function.into(), dict! { "order" => number }.into()]).collect();
            (format!("state{number}"), dict! { "file" => block })
        };
        let results =
            self.call("state.high", Args::of([states.into_iter().enumerate().map(declare).collect::<Dict>()]));
        assert!(results.as_dict().is_some(), "{results}");
    }

    fn undo(&self, args: Args) -> Dict {
        self.call("state.undo", args).as_dict().cloned().unwrap()
    }

    fn runs(&self) -> usize {
        self.call("state.history", Args::default()).to_vec().unwrap().len()
    }

    fn tree(&self) -> BTreeMap<PathBuf, String> {
        let mut found = BTreeMap::new();
        describe(self.path("").as_ref(), &mut found);
        found
    }

    fn state(&self, random: &mut Rng) -> (&'static str, Dict) {
        let [name, other] = [(); 2].map(|()| self.path(random.choice(PATHS).unwrap()));
        let (text, mode) = (random.choice(["one", "two", "1\n2"]), random.choice(["0700", "0755", "2750"]));
        let (function, args) = match random.u8(..13) {
            0..3 => ("managed", dict! { "contents" => text, "follow_symlinks" => random.bool() }),
            3 => ("managed", dict! { "mode" => mode, "replace" => false }),
            4 => ("directory", dict! { "mode" => mode, "force" => true, "clean" => random.bool() }),
            5 => ("directory", dict! { "dir_mode" => mode, "file_mode" => "0640", "recurse" => vec!["mode"] }),
            6 => ("symlink", dict! { "target" => other, "force" => true }),
            7 | 8 => ("rename", dict! { "source" => other, "force" => true }),
            9 => ("copy", dict! { "source" => other, "force" => true }),
            10 => ("append", dict! { "text" => text }),
            11 => ("touch", dict! { "mtime" => 86_400 }),
            _ => return ("absent", dict! { "name" => name }),
        };
        if matches!(function, "managed" | "directory") && rustix::process::geteuid().is_root() && random.bool() {
            args.insert("user", random.u32(1..3));
        }
        args.update(&dict! { "name" => name, "makedirs" => true });
        (function, args)
    }
}

fn describe(path: &Path, found: &mut BTreeMap<PathBuf, String>) {
    let own = fs::symlink_metadata(path).unwrap();
    let content = match own.is_file() {
        true => format!("{:?} {:?}", fs::read_to_string(path).unwrap(), own.modified().unwrap()),
        false => format!("{:?}", fs::read_link(path).ok()),
    };
    found.insert(path.to_owned(), format!("{:o} {}:{} {content}", own.mode(), own.uid(), own.gid()));
    if own.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| describe(&entry.unwrap().path(), found));
    }
}

#[test]
fn undoing_generated_runs_leaves_the_tree_as_it_was() {
    let mut undone = 0;
    for seed in 0..80 {
        let (machine, mut random, mut before) = (Machine::new(Dict::new()), Rng::with_seed(seed), Vec::new());
        for _ in 0..3 {
            let (tree, runs) = (machine.tree(), machine.runs());
            machine.apply((0..random.usize(1..7)).map(|_| machine.state(&mut random)).collect());
            match machine.runs() > runs {
                true => before.push(tree),
                false => assert_eq!(machine.tree(), tree, "seed {seed}: a change has no record"),
            }
        }
        for tree in before.into_iter().rev() {
            let (now, preview) = (machine.tree(), machine.undo(Args::default().with("test", true)));
            assert_eq!(machine.tree(), now, "seed {seed}: the preview changed something");
            let report = machine.undo(Args::default());
            assert_eq!(report.get("outcome").unwrap(), "undone", "seed {seed}: {report:?}");
            assert_eq!(machine.tree(), tree, "seed {seed}: {report:?}");
            assert!(["restored", "removed"].iter().all(|list| preview.get(*list) == report.get(*list)), "seed {seed}");
            undone += 1;
        }
    }
    assert!(undone > 160, "only {undone} runs changed anything");
}

#[test]
fn the_journal_stays_within_its_size() {
    let machine = Machine::new(dict! { "history_max_size" => 1 });
    let (small, large) = (machine.path("small"), machine.path("large"));
    for round in 0..4 {
        fs::write(&small, vec![round; 400 << 10]).unwrap();
        machine.apply(vec![("absent", dict! { "name" => &small })]);
    }
    assert_eq!(machine.runs(), 2);

    fs::write(&large, vec![0; 2 << 20]).unwrap();
    machine.apply(vec![("managed", dict! { "name" => &large, "contents" => "new" })]);
    let report = machine.undo(Args::default());
    assert_eq!(report.get("not_kept").unwrap(), Value::from(vec![&large]));
    assert_eq!(report.get("outcome").unwrap(), "failed");
    assert_eq!(fs::read_to_string(&large).unwrap(), "new\n");
}

#[test]
fn a_file_with_two_names_is_restored_under_both() {
    let machine = Machine::new(Dict::new());
    let [first, second, other] = ["first", "second", "other"].map(|name| machine.path(name));
    fs::write(&first, "shared\n").unwrap();
    fs::write(&other, "its own\n").unwrap();
    fs::hard_link(&first, &second).unwrap();
    let before = machine.tree();
    machine.apply(vec![
        ("append", dict! { "name" => &first, "text" => "more" }),
        ("hardlink", dict! { "name" => &other, "target" => &second, "force" => true }),
    ]);
    assert_eq!(fs::read_to_string(&other).unwrap(), "shared\nmore\n");
    machine.undo(Args::default());
    assert_eq!(machine.tree(), before);
}
