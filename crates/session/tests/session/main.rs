//! Whole jobs, on a minion that lives in a temporary directory.

mod diagnostics;
mod edits;
mod network;
mod templates;
mod undo;

use std::path::PathBuf;
use std::rc::Rc;

use natron_api::Args;
use natron_config::MinionConfig;
use natron_data::{Dict, Result, Value, dict, list};
use natron_session::Session;

/// A masterless minion named `web1`. Its state tree is `tree`, and its pillar is `tree/pillar`.
struct Minion {
    session: Rc<Session>,
    root: tempfile::TempDir,
}

impl Minion {
    fn new(options: Dict) -> Self {
        let root = tempfile::tempdir().unwrap();
        let directory = root.path().to_str().unwrap();
        let roots = |path: &str| dict! { "base" => list![format!("{directory}/{path}")] };
        options.update(&dict! {
            "root_dir" => directory,
            "id" => "web1",
            "file_client" => "local",
            "enable_fqdns_grains" => false,
            "file_roots" => roots("tree"),
            "pillar_roots" => roots("tree/pillar"),
        });
        Self { session: Session::new(MinionConfig::load(root.path(), &options).unwrap()).unwrap(), root }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    /// Adds a file to the state tree.
    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path("tree").join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn run(&self, function: &str, args: Args) -> Result<Value> {
        self.session.run(function, args).map(|returned| returned.value)
    }
}
