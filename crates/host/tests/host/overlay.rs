//! The overlay against the kernel: the same changes must succeed or fail alike, and leave the same tree.

use std::path::{Path, PathBuf};

use natron_data::Result;
use natron_host::{Attributes, Content, Host};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
enum Step {
    Write(String, u8),
    Edit(String, u8),
    Copy(String, String),
    MakeDir(String),
    MakeDirs(String),
    Symlink(String, String),
    HardLink(String, String),
    Rename(String, String),
    Remove(String),
    RemoveTree(String),
    Chmod(String, u32),
}

fn step() -> impl Strategy<Value = Step> {
    let path = || "[abc](/[abc]){0,1}|[ab]/[ab]/[ab]";
    prop_oneof![
        (path(), any::<u8>()).prop_map(|(path, byte)| Step::Write(path, byte)),
        (path(), path()).prop_map(|(from, to)| Step::Copy(from, to)),
        (path(), any::<u8>()).prop_map(|(path, byte)| Step::Edit(path, byte)),
        path().prop_map(Step::MakeDir),
        path().prop_map(Step::MakeDirs),
        (path(), path()).prop_map(|(target, path)| Step::Symlink(target, path)),
        (path(), path()).prop_map(|(target, path)| Step::HardLink(target, path)),
        (path(), path()).prop_map(|(from, to)| Step::Rename(from, to)),
        path().prop_map(Step::Remove),
        path().prop_map(Step::RemoveTree),
        (path(), prop::sample::select(vec![0o700, 0o755, 0o2770])).prop_map(|(path, mode)| Step::Chmod(path, mode)),
    ]
}

fn take(host: &Host, root: &Path, step: &Step) -> Result<()> {
    let at = |path: &String| root.join(path);
    match step {
        Step::Write(path, byte) => host.write(at(path), &[*byte]),
        Step::Edit(path, byte) => host.edit(at(path), &[*byte]),
        Step::Copy(from, to) => host.write(at(to), Content::File(&at(from))),
        Step::MakeDir(path) => host.make_dir(at(path), Attributes::default()),
        Step::MakeDirs(path) => host.make_dirs(at(path), Attributes::mode(0o750)),
        Step::Symlink(target, path) => host.symlink(target, at(path)),
        Step::HardLink(target, path) => host.hard_link(at(target), at(path)),
        Step::Rename(from, to) => host.rename(at(from), at(to)),
        Step::Remove(path) => host.remove(at(path)),
        Step::RemoveTree(path) => host.remove_tree(at(path)),
        Step::Chmod(path, mode) => host.chmod(at(path), *mode),
    }
}

fn snapshot(host: &Host, root: &Path) -> Vec<(PathBuf, String)> {
    let describe = |(path, found): (PathBuf, natron_host::Metadata)| {
        let text =
            format!("{:?} {:o} {:?} {:?}", found.kind, found.mode, host.read_link(&path).ok(), host.read(&path).ok());
        (path, text)
    };
    host.walk(root).unwrap().into_iter().map(describe).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_preview_predicts_the_disk(before in prop::collection::vec(step(), 0..15), steps in prop::collection::vec(step(), 1..25)) {
        let (host, directory) = (Host::new(), tempfile::tempdir().unwrap());
        let root = directory.path();
        before.iter().for_each(|step| drop(take(&host, root, step)));
        let run = || (steps.iter().map(|step| take(&host, root, step).is_ok()).collect::<Vec<_>>(), snapshot(&host, root));
        let untouched = snapshot(&host, root);
        host.begin_preview();
        let predicted = run();
        host.end_preview();
        prop_assert_eq!(snapshot(&host, root), untouched);
        prop_assert_eq!(predicted, run());
    }
}

#[test]
fn an_inner_preview_leaves_the_outer_one_alone() {
    let (host, directory) = (Host::new(), tempfile::tempdir().unwrap());
    let file = directory.path().join("file");
    host.begin_preview();
    host.write(&file, "outer").unwrap();
    host.begin_preview();
    assert_eq!(host.read_text(&file).unwrap(), "outer");
    host.remove(&file).unwrap();
    host.doubt("a command");
    assert_eq!(host.doubts().as_deref(), Some("a command"));
    host.end_preview();
    assert_eq!(host.doubts(), None);
    assert!(!host.on_real_machine(|| host.exists(&file)));
    assert!(host.exists(&file));
}
