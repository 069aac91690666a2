//! The manual's reference pages are what the declarations say.

use std::path::Path;

#[test]
fn reference_pages_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference");
    for (name, text) in [
        ("functions.md", natron_session::function_reference()),
        ("states.md", natron_session::state_reference()),
        ("runners.md", natron_runner::reference()),
    ] {
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(name), &text).unwrap();
        }
        let is_current = std::fs::read_to_string(folder.join(name)).is_ok_and(|written| written == text);
        assert!(is_current, "docs/reference/{name} is stale: run `UPDATE_DOCS=1 cargo test reference`");
    }
}
