//! Seeded random input: no parser may panic, what is dumped must load, and stock Salt must agree.

use natron_data::regex::{Flags, Pattern, Subject};
use natron_data::yaml::{self, Dialect};
use natron_data::{LineMap, Result, SourceFile, Value, dict, glob, json, pformat};
use proptest::prelude::*;

use crate::oracle::{assert_agrees, pieces, samples};
use crate::values::{SCALAR_PIECES, value};

const YAML_PIECES: &str = "\n¦\n¦\n  ¦\n    ¦a: ¦b: ¦c:¦- ¦- ¦x¦1¦ ¦[¦]¦{¦}¦, ¦{k: 1}¦&p ¦&q ¦*p¦*q¦<<: ¦|¦>-¦'¦\"¦#¦? x¦\t¦\r\n¦甲¦!!str 1¦---";
const JSON_PIECES: &str =
    r#"[¦]¦{¦}¦,¦:¦ ¦"a":¦"b"¦"\n甲"¦"\ud83d\ude00"¦"\x"¦"¦0¦1¦-¦.¦e¦E+¦99999999999999999999¦true¦null¦NaN¦Infinity"#;
const REGEX_PIECES: &str = r"a¦a¦b¦A¦é¦1¦ ¦.¦^¦$¦*¦+¦?¦*?¦{2}¦{,2}¦{¦|¦(a)¦(b|ab)¦(\w+)¦(?:ab)¦(?P<n>.)¦(?=a)¦(?!b)¦(?<=a)¦(?i:a)¦(¦)¦[¦]¦[^¦-¦[a-c]¦[\W1]¦&&¦\d¦\w¦\s¦\S¦\b¦\A¦\Z¦\1¦\n¦\<¦\.¦\141¦\x62¦\e¦#";
const SUBJECT_PIECES: &str = "a¦a¦b¦ab¦A¦é¦É¦1¦ ¦\n¦-¦<¦.¦&¦]";

fn load(text: &str) -> Option<Value> {
    yaml::load_as(Dialect::Data, text, &LineMap::NONE).ok()
}

fn documents() -> Vec<String> {
    let scalar = pieces(SCALAR_PIECES, 5).prop_map(|text| format!("k: {text}"));
    let shared = pieces(YAML_PIECES, 8).prop_map(|text| format!("s: &p {{a: 1, b: [2]}}\nt: {text}"));
    samples(prop_oneof![scalar, shared, pieces(YAML_PIECES, 10)], 6000)
}

/// A pattern, a replacement and a text.
fn searches() -> Vec<(String, String, String)> {
    let flags = prop::sample::select(vec!["", "", "", "(?i)", "(?m)", "(?s)", "(?x)", "(?a)"]);
    let pattern = (flags, pieces(REGEX_PIECES, 5)).prop_map(|(flags, pattern)| format!("{flags}{pattern}"));
    samples((pattern, pieces(r"-¦-¦-¦-¦\g<0>¦\n¦\.¦\1", 2), pieces(SUBJECT_PIECES, 6)), 3000)
}

/// Every way of matching, as `oracle.py` reports them.
fn search<T: Subject + ?Sized>([pattern, template, text]: [&T; 3], value: fn(&[u8]) -> Value) -> Result<Value> {
    let regex = Pattern::new(pattern, Flags::NONE)?;
    let list = |parts: Vec<Option<&T>>| {
        Value::from(parts.into_iter().map(|part| part.map(|part| value(part.as_ref()))).collect::<Vec<_>>())
    };
    let found = [regex.search(text)?, regex.match_start(text)?, regex.fullmatch(text)?];
    let found = found.map(|found| found.map(|found| list([vec![Some(found.text())], found.groups()].concat())));
    let replaced = regex.sub(template, text, 0)?;
    Ok(vec![
        found.to_vec().into(),
        list(regex.split(text, 0)?),
        value(std::borrow::Borrow::<T>::borrow(&replaced).as_ref()),
    ]
    .into())
}

#[test]
fn what_is_dumped_loads_again() {
    for (value, flow_style) in samples((value(), any::<Option<bool>>()), 500) {
        let text = yaml::dump(&value, &yaml::DumpOptions { flow_style, ..Default::default() }).unwrap();
        assert_eq!(load(&text), Some(value.clone()), "{text}");
        // JSON's keys are all text, so the value settles after one round.
        let dump = |value: &Value| {
            json::dump(value, &json::DumpOptions { ensure_ascii: flow_style.is_some(), ..Default::default() }).unwrap()
        };
        let settled = json::load(&dump(&value), &LineMap::NONE).unwrap();
        assert_eq!(json::load(&dump(&settled), &LineMap::NONE).unwrap(), settled);
    }
}

#[test]
fn every_error_has_a_line() {
    let file = SourceFile::new("generated", "");
    let lines = LineMap::Whole(file.id());
    let yaml = documents().into_iter().filter_map(|text| yaml::load(&text, &lines).err());
    let json = samples(pieces(JSON_PIECES, 8), 2000).into_iter().filter_map(|text| json::load(&text, &lines).err());
    yaml.chain(json).for_each(|error| assert!(error.span().line > 0, "{error}"));
}

#[test]
fn replacing_each_match_with_itself_changes_nothing() {
    for (pattern, _, text) in searches() {
        if let Ok(regex) = Pattern::new(pattern.as_str(), Flags::NONE) {
            assert_eq!(regex.sub(r"\g<0>", &text, 0).unwrap(), text, "{pattern}");
        }
    }
}

#[test]
#[ignore = "needs stock Salt"]
fn yaml_loads_as_in_salt() {
    let again = |text: &str| yaml::dump(&load(text)?, &yaml::DumpOptions::default()).ok().map(Value::from);
    // Salt's loader lets a list hold itself, and only its renderer then fails.
    let holds_itself =
        |text: &String| yaml::load(text, &LineMap::NONE).is_err_and(|error| error.message().contains("its own anchor"));
    let documents: Vec<_> = documents().into_iter().filter(|text| !holds_itself(text)).collect();
    assert_agrees("yaml_load", documents.iter().map(|text| (vec![text.into()], load(text))));
    assert_agrees("yaml_again", documents.iter().map(|text| (vec![text.into()], again(text))));
}

#[test]
#[ignore = "needs stock Salt"]
fn yaml_dumps_as_in_salt() {
    let cases = samples((value(), any::<(Option<bool>, bool, bool)>(), 0..6_i64, -1..100_i64), 2000).into_iter();
    let case = |(value, (flow_style, allow_unicode, sort_keys), indent, width): (Value, _, _, _)| {
        let ours = yaml::dump(
            &value,
            &yaml::DumpOptions { flow_style, allow_unicode, sort_keys, indent, width, ..Default::default() },
        );
        let options = dict! { "default_flow_style" => flow_style, "allow_unicode" => allow_unicode, "sort_keys" => sort_keys, "indent" => indent, "width" => width };
        (vec![value, options.into()], ours.ok().map(Value::from))
    };
    assert_agrees("yaml_dump", cases.map(case));
}

#[test]
#[ignore = "needs stock Salt"]
fn json_pformat_and_globs_are_pythons() {
    let texts = samples(pieces(JSON_PIECES, 3), 3000);
    assert_agrees("json_load", texts.iter().map(|text| (vec![text.into()], json::load(text, &LineMap::NONE).ok())));
    let dump = |(value, indent, (sort_keys, ensure_ascii)): (Value, _, _)| {
        let ours = json::dump(&value, &json::DumpOptions { indent, sort_keys, ensure_ascii, ..Default::default() });
        (
            vec![value, dict! { "indent" => indent, "sort_keys" => sort_keys, "ensure_ascii" => ensure_ascii }.into()],
            ours.ok().map(Value::from),
        )
    };
    assert_agrees(
        "json_dump",
        samples((value(), prop::option::of(0..4_usize), any::<(bool, bool)>()), 1000).into_iter().map(dump),
    );
    let pretty = |(value, indent): (Value, usize)| {
        (vec![value.clone(), indent.into()], pformat(&value, indent).ok().map(Value::from))
    };
    assert_agrees("pformat", samples((value(), 1..5_usize), 1000).into_iter().map(pretty));
    let globs = samples((pieces("a¦c¦*¦?¦[¦[¦]¦]¦!¦-¦^¦\\", 6), pieces("a¦b¦c¦-¦]¦[¦!¦\\", 2)), 5000);
    assert_agrees(
        "glob",
        globs
            .iter()
            .map(|(pattern, text)| (vec![pattern.into(), text.into()], Some(glob::matches(pattern, text).into()))),
    );
}

#[test]
#[ignore = "needs stock Salt"]
fn regular_expressions_are_pythons() {
    let bytes: fn(&[u8]) -> Value = |bytes| Value::Bytes(bytes.into());
    let both = |(pattern, template, text): &(String, String, String)| {
        let (texts, raw) =
            ([pattern, template, text].map(String::as_str), [pattern, template, text].map(String::as_bytes));
        [
            (texts.map(Value::from).to_vec(), search(texts, Value::from_bytes).ok()),
            (raw.map(bytes).to_vec(), search(raw, bytes).ok()),
        ]
    };
    assert_agrees("regex", searches().iter().flat_map(both));
}
