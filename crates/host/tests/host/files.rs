use std::io::{self, Read};

use natron_data::Kind;
use natron_host::{Attributes, Content, Host};
use rustix::fs::XattrFlags;

#[test]
fn replacing_keeps_the_mode_extended_attributes_and_links() {
    let (host, directory) = (Host::new(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let (file, link) = (directory.path().join("file"), directory.path().join("link"));
    host.write_with(&file, "old", Attributes::mode(0o2750)).unwrap();
    rustix::fs::setxattr(&file, "user.note", b"kept", XattrFlags::empty()).unwrap();
    host.symlink("file", &link).unwrap();
    host.write(&link, "new").unwrap();

    assert_eq!(host.read_text(&file).unwrap(), "new");
    assert_eq!(host.require(&file).unwrap().mode, 0o2750);
    let mut note = [0; 4];
    rustix::fs::getxattr(&file, "user.note", &mut note).unwrap();
    assert_eq!(&note, b"kept");
    assert!(host.is_symlink(&link));
    assert_eq!(host.read_dir(directory.path()).unwrap(), ["file", "link"]);
}

#[test]
fn a_failing_source_leaves_the_old_file_and_no_other() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the line dropped"))
        }
    }
    let (host, directory) = (Host::new(), tempfile::tempdir().unwrap());
    let file = directory.path().join("file");
    host.write(&file, "old").unwrap();
    let error = host.write(&file, Content::Stream(&mut b"half".chain(Broken))).unwrap_err();
    assert!(error.message().ends_with("file: the line dropped"), "{error}");
    assert_eq!(host.read_text(&file).unwrap(), "old");
    assert_eq!(host.read_dir(directory.path()).unwrap(), ["file"]);
}

#[test]
fn a_missing_directory_is_named() {
    let (host, directory) = (Host::new(), tempfile::tempdir().unwrap());
    let error = host.write(directory.path().join("absent/file"), "").unwrap_err();
    assert_eq!(error.kind(), Kind::Missing);
    assert!(error.message().ends_with("absent does not exist"), "{error}");
}

#[test]
fn removing_a_tree_follows_no_link() {
    let (host, directory) = (Host::new(), tempfile::tempdir().unwrap());
    let at = |name| directory.path().join(name);
    host.make_dirs(at("kept/inner"), Attributes::default()).unwrap();
    host.make_dir(at("tree"), Attributes::default()).unwrap();
    host.symlink(at("kept"), at("tree/link")).unwrap();
    host.symlink(at("kept"), at("link")).unwrap();
    host.remove_tree(at("tree")).unwrap();
    host.remove_tree(at("link/")).unwrap();
    assert_eq!(host.read_dir(directory.path()).unwrap(), ["kept"]);
    assert!(host.is_dir(at("kept/inner")));
}
