//! The manual's page of runners is what the declarations say.

use std::path::Path;

#[test]
fn reference_page_of_runners_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference/runners.md");
    let text = natron_runner::reference();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|written| written == text);
    assert!(is_current, "docs/reference/runners.md is stale: run `UPDATE_DOCS=1 cargo test reference`");
}
