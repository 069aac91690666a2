use natron_data::yaml::{self, Dialect, DumpOptions};
use natron_data::{Dict, LineMap, SourceFile, Value, dict, json, list};

fn error(name: &str, text: &str) -> String {
    let file = SourceFile::new(name, text);
    yaml::load(text, &LineMap::Whole(file.id())).unwrap_err().to_string()
}

#[test]
fn every_vector_holds() {
    let vectors = json::load(include_str!("../../../../tests/vectors/yaml.json"), &LineMap::NONE).unwrap();
    let cases = vectors.as_dict().unwrap().get("cases").unwrap().to_vec().unwrap();
    assert!(cases.len() > 170);
    for case in cases.iter().filter_map(Value::as_dict) {
        let loaded = yaml::load(&case.get_str("yaml").unwrap(), &LineMap::NONE);
        // The renderer turns an empty or false document into a dict.
        let found =
            loaded.ok().map(|value| format!("{:?}", if value.is_truthy() { value } else { Dict::new().into() }));
        // Salt refuses an emoji as its own `tojson` writes it.
        let ours = (case.get_str("name").as_deref() == Some("surrogates")).then_some("{'a': '😀'}");
        assert_eq!(found.as_deref(), ours.or(case.get_str("python_repr").as_deref()), "{case:?}");
    }
}

#[test]
fn keys_and_items_know_their_lines() {
    let text = "\u{feff}a: 'x\u{2028}y'\r\nb:\r\n  - 1\r\n\r\n  - 2\r\n";
    let file = SourceFile::new("lines.sls", text);
    let value = yaml::load(text, &LineMap::Whole(file.id())).unwrap();
    let dict = value.as_dict().unwrap();
    assert_eq!((dict.span("a").line, dict.span("b").line), (1, 2));
    assert_eq!(dict.get("b").unwrap().as_list().unwrap().span(1).to_string(), "lines.sls:5");
}

#[test]
fn slips_are_placed_and_explained() {
    for (index, (text, line, phrase)) in [
        ("a: 1\nb: 2\na: 3\n", 3, "conflicting ID 'a'"),
        ("a: 1\nb: 2\na: 3\n", 1, "first declared at"),
        ("a:\n\tb: 1\n", 2, "replace the tab"),
        ("a:\n  - name: *.conf\n", 2, "needs quotes"),
        ("a: {{ b }}\n", 1, "render the file with Jinja"),
        ("x: 1\na: b: c\n", 2, "colon and a space"),
        ("a: 'b\nc: d\n", 1, "never closed"),
        ("a:\n  b: 1\n c: 2\n", 3, "line it up"),
        ("a:\n  b：\n    c: 1\n", 3, "U+FF1A"),
        ("a: 1\nb: \u{1b}\n", 2, "control characters"),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("slip{index}.sls");
        let error = error(&name, text);
        assert!(error.contains(&format!("{name}:{line}")) && error.contains(phrase), "{error}");
    }
}

#[test]
fn errors_do_not_quote_rendered_text() {
    let file = SourceFile::new("secret.sls", "a: {{ password }}");
    let lines = LineMap::Rendered(vec![file.line(1)]);
    for text in ["a: *hunter2", "a: !hunter2 x", "a: hunter2: x", "a: !!int hunter2", "a: {{hunter2}}", "a: 'hunter2"] {
        assert!(!yaml::load(text, &lines).unwrap_err().to_string().contains("hunter2"), "{text}");
    }
}

#[test]
fn runaway_documents_are_refused() {
    let chain = |first: &str, width: usize, length: usize| {
        let link = |n: usize| format!("- &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(width));
        format!("- &a0 {first}\n") + &(1..length).map(link).collect::<String>()
    };
    assert!(error("deep.sls", &"[".repeat(1_000_000)).contains("limit of 200 levels"));
    assert!(error("tall.sls", &chain("x", 1, 300)).contains("limit of 200 levels"));
    assert!(error("wide.sls", &chain("x", 9, 14)).contains("limit of 5000000 values"));
    assert!(error("long.sls", &chain(&"x".repeat(10_000), 9, 7)).contains("limit of 128 MiB"));
}

#[test]
fn dialects_differ_as_salts_loaders_do() {
    let round_trip = |dialect, text| {
        yaml::dump(&yaml::load_as(dialect, text, &LineMap::NONE).unwrap(), &DumpOptions::default()).unwrap()
    };
    assert_eq!(round_trip(Dialect::Sls, "b: 010\na: 1"), "{b: 10, a: 1}\n");
    assert_eq!(round_trip(Dialect::Data, "b: 010\na: 1"), "{a: 1, b: 10}\n");
    assert_eq!(round_trip(Dialect::Standard, "b: 1\nb: 010"), "{b: 8}\n");
}

#[test]
fn emoji_are_escaped_unless_the_data_would_confuse_that() {
    let dump = |items| yaml::dump(&Value::List(items), &DumpOptions::default()).unwrap();
    assert_eq!(dump(list!["甲😀"]), "[\"甲\\U0001F600\"]\n");
    assert_eq!(dump(list![r"\uFFFE\x01", "😀"]), "[\\uFFFE\\x01, 😀]\n");
}

#[test]
fn shared_containers_get_anchors() {
    let shared = list!["yes", 1e17];
    let value = dict! { "b" => shared.clone(), "a" => shared, "c" => "甲\n" }.into();
    let options = DumpOptions { flow_style: Some(false), ..DumpOptions::default() };
    assert_eq!(yaml::dump(&value, &options).unwrap(), "a: &id001\n- 'yes'\n- 1.0e+17\nb: *id001\nc: '甲\n\n  '\n");
}
