//! The outputters and the reading of arguments, against stock Salt's on generated input.

#[path = "../../../tests/oracle/mod.rs"]
mod oracle;
#[path = "../../../tests/oracle/values.rs"]
mod values;

use natron_config::MinionConfig;
use natron_data::{Dict, Value, dict};
use proptest::prelude::*;
use proptest::sample::select;

use self::oracle::{assert_agrees, pieces, samples};
use self::values::value;
use crate::output::Printer;

/// A question for an outputter, with our answer. Salt's modules are named `json_out` and so on.
fn printed(module: &str, options: Dict, data: Value) -> (Vec<Value>, Option<Value>) {
    let overrides = dict! { "id" => "web1" };
    overrides.update(&options);
    let config = MinionConfig::load("/nonexistent".as_ref(), &overrides).unwrap();
    let text = Printer::new(&config.output).unwrap().format(
        module.trim_end_matches("_out"),
        &dict! { "local" => &data }.into(),
        false,
    );
    (vec![module.into(), options.into(), data], text.ok().map(|text| text.trim_end().into()))
}

fn state_run() -> impl Strategy<Value = Value> {
    let changes = prop_oneof![Just(dict! {}), value().prop_map(|new| dict! { "new" => new })];
    let state = (0..4, any::<(Option<bool>, bool)>(), changes, pieces("Done¦ ¦\n¦甲", 4), 0..900_000);
    prop::collection::vec(state, 0..14).prop_map(|states| {
        let entry = |(index, (id, (result, warns), changes, comment, micros)): (usize, (i32, (_, bool), Dict, String, i32))| {
            let fields = dict! {
                "name" => format!("id{index}"), "result" => result, "changes" => changes, "comment" => comment, "__run_num__" => index,
                "__id__" => format!("id{id}"), "__sls__" => "web", "start_time" => format!("10:00:{index:02}.5"), "duration" => f64::from(micros) / 1000.0,
            };
            if warns {
                fields.insert("warnings", vec!["Take care now. ".repeat(index + 1).trim_end()]);
            }
            (format!("file_|-id{id}_|-id{index}_|-managed"), fields)
        };
        Value::Dict(states.into_iter().enumerate().map(entry).collect())
    })
}

#[test]
#[ignore = "needs stock Salt"]
fn state_runs_print_as_in_salt() {
    let modes = select(vec!["full", "terse", "mixed", "changes", "filter", "full_id", "changes_id"]);
    let tabular = select(vec![false.into(), true.into(), Value::from("{0}{2:>6}.{3:9} {4} {6[duration]!s}{5}")]);
    let result = prop_oneof![9 => state_run(), 1 => Just(Value::from(vec!["one\ntwo", "\u{1b}"])), 1 => Just(Value::from("a\nb"))];
    let case = |(mode, tabular, flags, result): (&str, Value, [bool; 5], Value)| {
        let options: Dict =
            ["color", "state_verbose", "state_output_profile", "state_output_pct", "state_compress_ids"]
                .into_iter()
                .zip(flags)
                .collect();
        options.update(&dict! { "state_output" => mode, "state_tabular" => tabular, "state_output_terse" => "None", "state_output_exclude" => "True" });
        printed("highstate", options, result)
    };
    assert_agrees("output", samples((modes, tabular, any::<[bool; 5]>(), result), 400).into_iter().map(case));
}

#[test]
#[ignore = "needs stock Salt"]
fn data_prints_as_in_salt() {
    let modules = select(vec!["nested", "nested", "json_out", "yaml_out", "txt", "raw", "pprint_out"]);
    let case = |(module, color, indent, data): (&str, bool, Option<i64>, Value)| {
        let options = dict! { "color" => color };
        if let Some(indent) = indent.filter(|indent| *indent != 0) {
            options.insert("output_indent", indent);
        }
        printed(module, options, data)
    };
    assert_agrees(
        "output",
        samples((modules, any::<bool>(), prop::option::of(-1..5_i64), value()), 600).into_iter().map(case),
    );
}

#[test]
#[ignore = "needs stock Salt"]
fn arguments_are_read_as_in_salt() {
    let words =
        prop_oneof![pieces(values::SCALAR_PIECES, 3), pieces("a¦1¦ ¦: ¦- ¦#¦[¦]¦{¦}¦,¦'¦\"¦|¦>¦!¦*¦None¦---¦\n¦甲", 5)];
    let case = |word: String| (vec![Value::from(&word)], Some(crate::call::arguments::typed(&word)));
    assert_agrees("argument", samples(words, 5000).into_iter().map(case));
}
