//! Templates render as on stock Salt.

use natron_api::Args;
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, LineMap, Result, Value, dict, json};

use crate::Minion;

fn render(minion: &Minion, sls: &str, pipe: &str) -> Result<Value> {
    let address = format!("salt://{}.sls", sls.replace('.', "/"));
    minion.run("slsutil.renderer", Args::of([address]).with("default_renderer", pipe).with("sls", sls))
}

fn render_as_managed_file(minion: &Minion, sls: &str) -> Result<Value> {
    let (address, out) = (format!("salt://{}.sls", sls.replace('.', "/")), minion.path("out"));
    minion.run("cp.get_template", Args::of([&*address, out.to_str().unwrap()]))?;
    Ok(Value::from_bytes(&std::fs::read(out).unwrap()))
}

type Render = fn(&Minion, &str) -> Result<Value>;

fn differences(vectors: &str, render: Render) -> Vec<String> {
    let Value::Dict(vectors) = json::load(vectors, &LineMap::NONE).unwrap() else { panic!("not a vectors file") };
    let minion = Minion::new(Dict::new());
    for (path, text) in vectors.get_dict("files").unwrap().items() {
        minion.write(&path.to_str(), &*text.to_str());
    }
    let cases: Vec<_> =
        vectors.get("cases").unwrap().to_vec().unwrap().iter().map(|case| case.as_dict().unwrap().clone()).collect();
    for (number, case) in cases.iter().enumerate() {
        minion.write(&format!("f/case{number}.sls"), &*case.get_str("template").unwrap());
    }
    let difference = |(number, case): (usize, &Dict)| {
        let ours = render(&minion, &format!("f.case{number}"));
        (ours.as_ref().ok() != case.get("output").as_ref()).then(|| format!("{case:?}\n  Natron: {ours:?}"))
    };
    cases.iter().enumerate().filter_map(difference).collect()
}

#[track_caller]
fn assert_all_hold(vectors: &'static str, render: Render) {
    // One vector recurses to the limit, which needs a stack as large as a job's.
    let differences = std::thread::Builder::new()
        .stack_size(256 << 20)
        .spawn(move || differences(vectors, render))
        .unwrap()
        .join()
        .unwrap();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_language_vectors_hold() {
    assert_all_hold(include_str!("../../../../tests/vectors/jinja.json"), render_as_managed_file);
}

#[test]
fn the_filter_and_function_vectors_hold() {
    assert_all_hold(include_str!("../../../../tests/vectors/templates.json"), |minion, sls| {
        render(minion, sls, "jinja")
    });
}

#[test]
fn filters_given_odd_values_never_panic() {
    const ODD: [&str; 14] = [
        "none",
        "nope",
        "-1",
        "0",
        "2**62",
        "1e999",
        "''",
        "'甲'",
        r"'\\'",
        "'%[é'",
        "[]",
        "{}",
        "[[1], {}]",
        "'é'.encode()",
    ];
    let vectors = json::load(include_str!("../../../../tests/vectors/templates.json"), &LineMap::NONE).unwrap();
    let cases = natron_data::path::get(&vectors, "cases", ":").unwrap().to_vec().unwrap();
    let templates = cases.iter().map(|case| case.as_dict().unwrap().get_str("template").unwrap());
    let (minion, mut random) = (Minion::new(Dict::new()), fastrand::Rng::with_seed(1));
    minion.write("f/data.jinja", "{% set D = {'people': [{'age': 1}], 'z': {}} %}");
    let literal = Regex::new(r"'[^']*'|\b\d+\b", Flags::NONE).unwrap();
    let mut rendered = 0;
    for template in templates.filter(|template| template.contains('|') && !template.contains("salt[")) {
        for found in literal.find_iter(&template).flatten().flat_map(|found| std::iter::repeat_n(found.range(), 2)) {
            let mut text = template.to_string();
            text.replace_range(found, ODD[random.usize(..ODD.len())]);
            let args = Args::default().with("string", text).with("default_renderer", "jinja");
            rendered += usize::from(minion.run("slsutil.renderer", args).is_ok());
        }
    }
    assert!(rendered > 300, "only {rendered} rendered");
}

#[test]
fn sls_files_and_other_templates_have_their_own_options() {
    let options = dict! {
        "jinja_sls_env" => dict! { "line_statement_prefix" => "%" },
        "jinja_env" => dict! { "trim_blocks" => true },
        "allow_undefined" => true,
    };
    let minion = Minion::new(options);
    minion.write("both.sls", "% if true\n{% if true %}\n[{{ nope }}]{% endif %}\n% endif\n");
    assert_eq!(render(&minion, "both", "jinja").unwrap(), "\n[]\n\n");
    let as_file = minion.run("slsutil.renderer", Args::of(["salt://both.sls"]).with("default_renderer", "jinja"));
    assert_eq!(as_file.unwrap(), "% if true\n[]% endif\n");
}

#[test]
fn errors_keep_their_lines_through_headers_imports_and_loads() {
    let minion = Minion::new(Dict::new());
    minion.write("defaults.yaml", "{% for n in [1, 2] %}\nk{{ n }}: 1\n{% endfor %}\nbad: a: b\n");
    let cases = [
        ("\u{feff}#!jinja|yaml\r\n#jinja2: {\"trim_blocks\": true}\r\na: 1\r\nb: {{ nope }}\r\n", "case.sls:4"),
        ("#jinja2: {\"trim_blocks\": true}\n{% if true %}\na: 1\n{% endif %}\nb: c: d\n", "case.sls:5"),
        ("\n{% import_yaml 'defaults.yaml' as d %}", "defaults.yaml:4"),
        ("{% load_yaml as d %}\na: 1\nb: c: d\n{% endload %}", "case.sls:3"),
        ("#!json\n{\"a\":\n nope}", "case.sls:3"),
        ("#!wempy|yaml\n", "The renderer \"wempy\" is not available"),
        ("{{ salt['pillar.gte']('a') }}", "did you mean `pillar.get`?"),
        ("{{ salt['grains.filter_by']({}, merge=nope) }}", "'nope' is undefined"),
        ("{{ salt['config.get']('id', nope, merge=other) }}", "'other' is undefined"),
        ("{% import 'default.yaml' as d %}", "did you mean `defaults.yaml`?"),
    ];
    for (text, phrase) in cases {
        // A new file each time, as one that is rewritten within a clock tick may pass for the same.
        let directory = natron_data::digest::Algorithm::Md5.hex(text.as_bytes());
        minion.write(&format!("{directory}/case.sls"), text);
        let said = render(&minion, &format!("{directory}.case"), "jinja|yaml").unwrap_err().to_string();
        assert!(said.contains(phrase), "{said}");
    }
}

#[test]
fn a_binary_file_passes_through_the_template_engine() {
    let minion = Minion::new(Dict::new());
    minion.write("blob.sls", b"\xff\0{{ 1 }}");
    assert_eq!(render_as_managed_file(&minion, "blob").unwrap(), Value::from_bytes(b"\xff\0{{ 1 }}"));
}
