//! MessagePack, as Salt's caches and messages hold it.
//!
//! A [`View`] reads packed bytes where they lie, so a master can check and pass on a large message without building
//! its values. A [`Packed`] owns such bytes and, unlike a [`Value`], can move between threads.

mod pack;
mod view;

pub use pack::{Binary, Map, Pack, Packed, Raw};
pub use view::View;

use crate::{Result, Value};

pub fn load(bytes: &[u8]) -> Result<Value> {
    View::parse(bytes)?.value()
}

pub fn dump(value: &Value) -> Result<Vec<u8>> {
    Packed::from_value(value).map(Packed::into_bytes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::{dict, packed};

    fn values() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            Just(Value::None),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<i16>().prop_map(|number| Value::Int(number.into())),
            (-1e9..1e9).prop_map(Value::Float),
            ".{0,300}".prop_map(Value::from),
            prop::collection::vec(any::<u8>(), 0..40).prop_map(|bytes| Value::from_bytes(&bytes)),
        ];
        scalar.prop_recursive(3, 60, 20, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..20).prop_map(Value::from),
                prop::collection::vec((".{0,4}", inner), 0..20).prop_map(|all| Value::Dict(all.into_iter().collect())),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn values_come_back_and_cut_ones_are_refused(value in values(), cut in any::<prop::sample::Index>()) {
            let bytes = dump(&value).unwrap();
            prop_assert_eq!(load(&bytes).unwrap(), value);
            prop_assert!(load(&bytes[..cut.index(bytes.len())]).is_err());
        }

        #[test]
        fn damaged_bytes_give_no_panic(value in values(), at in any::<prop::sample::Index>(), byte in any::<u8>()) {
            let mut bytes = dump(&value).unwrap();
            let at = at.index(bytes.len());
            bytes[at] = byte;
            if let Ok(view) = View::parse(&bytes) {
                prop_assert!(view.entries().count() + view.items().count() <= bytes.len());
                _ = view.value();
            }
        }
    }

    #[test]
    fn a_view_reads_fields_in_place() {
        let message = packed! { "id" => "网站", "key" => Raw(b"\xff\x00"), "in" => packed! { "list" => ["a", "b"] } };
        let view = message.view();
        assert_eq!(view.text("id"), Some("网站"));
        assert_eq!((view.field("key").as_bytes(), view.text("key")), (Some(&b"\xff\x00"[..]), None));
        assert_eq!(view.field("in").value().unwrap(), Value::from(dict! { "list" => vec!["a", "b"] }));
        assert!(view.field("absent").field("deeper").is_nil());
    }

    #[test]
    fn sizes_that_are_only_claimed_cost_nothing() {
        assert!(load(b"\xdd\xff\xff\xff\xff").is_err());
        assert!(load(&[0x91; 100_000]).unwrap_err().message().contains("deeper"));
    }

    #[test]
    fn salts_dates_are_read_as_text() {
        assert_eq!(load(b"\xc7\x18\x4e20261225T01:02:03.000004").unwrap(), "2026-12-25T01:02:03.000004");
    }
}
