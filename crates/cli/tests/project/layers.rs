//! Each crate depends only on those that `ARCHITECTURE.md` lists above it.

use std::fs;
use std::path::Path;

#[test]
fn crates_depend_only_on_those_above_them() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let page = fs::read_to_string(root.join("ARCHITECTURE.md")).unwrap();
    let listed: Vec<_> = page.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    let place =
        |name: &str| listed.iter().position(|own| *own == name).unwrap_or_else(|| panic!("{name} is not listed"));
    for directory in fs::read_dir(root.join("crates")).unwrap().map(Result::unwrap) {
        let (name, manifest) = (
            directory.file_name().into_string().unwrap(),
            fs::read_to_string(directory.path().join("Cargo.toml")).unwrap(),
        );
        for needed in manifest.lines().filter_map(|line| line.strip_prefix("natron-")?.split(['.', ' ']).next()) {
            assert!(place(needed) < place(&name), "{name} depends on {needed}, which is not above it");
        }
    }
}
