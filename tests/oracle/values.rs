//! Generated values, with the text that YAML and the outputters treat specially.

use natron_data::Value;
use proptest::prelude::*;

use super::oracle::pieces;

pub const SCALAR_PIECES: &str =
    "0¦1¦7¦9¦12¦59¦_¦.¦:¦-¦+¦e¦e+¦0x¦0b¦F¦yes¦No¦null¦~¦.inf¦2024-02-09¦T¦ ¦03:04:05¦Z¦=¦<<";
const TEXT_PIECES: &str = "word¦a longer run of words ¦ ¦\n¦\r\n¦\t¦: ¦ #¦- ¦'¦\"¦\\¦[¦}¦,¦*¦&¦!¦|¦%¦---¦甲¦é¦😀¦\u{a0}¦\u{85}¦\u{2028}¦\u{1b}¦\u{7f}¦\u{feff}";

pub fn value() -> impl Strategy<Value = Value> {
    let text = prop_oneof![pieces(SCALAR_PIECES, 4), pieces(TEXT_PIECES, 12)].prop_map(Value::from);
    let key = prop_oneof![8 => text.clone(), 1 => (333..336).prop_map(Value::from)];
    let leaf = prop_oneof![
        6 => text,
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<u64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => (-999..999).prop_map(|tenths| Value::from(f64::from(tenths) / 10.0)),
    ];
    leaf.prop_recursive(3, 20, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key.clone(), inner), 0..4)
                .prop_map(|items| Value::Dict(items.into_iter().collect())),
        ]
    })
}
