use std::fs;
use std::path::Path;

use natron_config::MinionConfig;
use natron_data::{Dict, Result, dict};
use tempfile::TempDir;

/// Loads files in a directory that is also `root_dir`. `$ROOT` in a file stands for it.
fn load(files: &[(&str, &str)], overrides: Dict) -> (TempDir, Result<MinionConfig>) {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("$ROOT", root.path().to_str().unwrap())).unwrap();
    }
    overrides.insert("root_dir", root.path().to_str());
    let config = MinionConfig::load(root.path(), &overrides);
    (root, config)
}

#[test]
fn defaults_hold_without_a_file_and_the_id_is_kept() {
    let (root, config) = load(&[], dict! {});
    let config = config.unwrap();
    assert_eq!(config.cachedir, root.path().join("var/cache/salt/minion"));
    assert_eq!(config.file_roots[0].1[0], Path::new("/srv/salt"));
    assert_eq!(config.opts.get("master_port"), Some(4506.into()));
    assert_eq!(fs::read_to_string(root.path().join("etc/salt/minion_id")).unwrap(), config.id);
    assert!(config.warnings.is_empty() && config.state_auto_order && !config.id.is_empty());
}

#[test]
fn the_id_comes_from_the_command_line_the_options_or_the_kept_file() {
    let kept = ("etc/salt/minion_id", "\u{feff}kept\r\n");
    let id = |minion, overrides| load(&[kept, ("minion", minion)], overrides).1.unwrap().id;
    assert_eq!(id("append_domain: example.com", dict! {}), "kept.example.com");
    assert_eq!(id("id: 42", dict! {}), "42");
    assert_eq!(id("id: 42\nappend_domain: example.com", dict! { "id" => "given" }), "given");
}

#[test]
fn included_files_merge_with_each_other_and_replace_the_main_file() {
    let files = [
        ("minion", "id: a\ngrains: {lost: 1}\ninclude: extra/*\ntest: false"),
        ("minion.d/1.conf", "grains: {roles: [web]}\ntest: true"),
        ("minion.d/2.conf", "grains: {roles: [db], 城市: 大阪}"),
        ("minion.d/.hidden.conf", "failhard: true"),
        ("extra/more", "test: false\ninclude: [../last]"),
        ("last", "pillarenv: dev"),
    ];
    let config = load(&files, dict! {}).1.unwrap();
    assert_eq!(format!("{:?}", config.grains), "{'roles': ['web', 'db'], '城市': '大阪'}");
    assert_eq!((config.test, config.failhard, config.pillarenv.as_deref()), (false, false, Some("dev")));
}

#[test]
fn roots_keep_their_order_and_expand_globs() {
    let files = [
        ("minion", "id: a\nfile_roots:\n  2024: [$ROOT/f/*-formula]\n  base: [/x]"),
        ("f/b-formula/x", ""),
        ("f/a-formula/x", ""),
    ];
    let (root, config) = load(&files, dict! {});
    let formulas = vec![root.path().join("f/a-formula"), root.path().join("f/b-formula")];
    assert_eq!(config.unwrap().file_roots, [("2024".to_owned(), formulas), ("base".to_owned(), vec!["/x".into()])]);
}

#[test]
fn doubtful_options_are_warned_of_at_their_lines() {
    for (text, phrase) in [
        ("fileserver_backend: [roots, s3fs]", "`s3fs`"),
        ("id_function: a.b", "`id_function`"),
        ("test: 'false'", "counts as true"),
        ("environment: dev", "now called `saltenv`"),
        ("file_roots: {base: /srv}", "should be in a list"),
        ("include: nowhere", "matches no files"),
    ] {
        let warnings = load(&[("minion", &format!("id: a\n{text}"))], dict! {}).1.unwrap().warnings;
        assert!(
            matches!(&warnings[..], [only] if only.message().contains(phrase) && only.span().line == 2),
            "{warnings:?}"
        );
    }
    let config = load(&[("minion", "id: a"), ("minion.d/bad.conf", "a: b: c")], dict! {}).1.unwrap();
    assert!(config.warnings[0].to_string().contains("bad.conf:1"));
}

#[test]
fn mistakes_are_placed_and_show_no_values() {
    for (text, phrase) in [
        ("id: a\nsaltenv: [hunter2]", "`saltenv` must be text, not a list"),
        ("id: a\ngrains: hunter2", "must be a dictionary"),
        ("id: a\npassword: hunter2: x", "mapping values are not allowed"),
        ("# note\npassword:hunter2", "space after the colon"),
        ("id: a\ninclude: minion", "includes itself"),
    ] {
        let error = load(&[("minion", text)], dict! {}).1.unwrap_err().to_string();
        assert!(error.contains(phrase) && error.contains("minion:2") && !error.contains("hunter2"), "{error}");
    }
}
