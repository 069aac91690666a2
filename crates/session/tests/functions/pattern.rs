//! Comparing what happened with what a case expects, in which `...` stands for anything.

use natron_data::Value;

const ANY: &str = "...";

pub fn text_matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(ANY) else { return pattern == text };
    let Some(text) = text.strip_prefix(start) else { return false };
    (0..=text.len()).any(|index| text.get(index..).is_some_and(|tail| text_matches(rest, tail)))
}

/// Unlike Python's `==`, it tells `1` from `True`.
pub fn matches(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Str(pattern), _) if &**pattern == ANY => true,
        (Value::Str(pattern), Value::Str(text)) => text_matches(pattern, text),
        (Value::Dict(expected), Value::Dict(actual)) => {
            let has = |(key, value): &(Value, Value)| {
                *key == ANY || actual.get(key).is_some_and(|found| matches(value, &found))
            };
            expected.items().iter().all(has) && (expected.contains(ANY) || expected.len() == actual.len())
        }
        (Value::List(expected), Value::List(_) | Value::Tuple(_) | Value::Set(_)) => {
            actual.to_vec().is_some_and(|actual| items_match(&expected.to_vec(), &actual))
        }
        _ => expected.type_name() == actual.type_name() && expected == actual,
    }
}

/// An item that is `...` stands for any number of items.
fn items_match(expected: &[Value], actual: &[Value]) -> bool {
    match (expected, actual) {
        ([], _) => actual.is_empty(),
        ([first, rest @ ..], _) if *first == ANY => (0..=actual.len()).any(|from| items_match(rest, &actual[from..])),
        ([first, rest @ ..], [item, others @ ..]) => matches(first, item) && items_match(rest, others),
        (_, []) => false,
    }
}

#[test]
fn only_the_dots_match_loosely() {
    use natron_data::{dict, list};
    assert!(text_matches("a...c", "abbc") && !text_matches("a...c", "abcd") && !text_matches("a", "ab"));
    assert!(!matches(&1.into(), &true.into()));
    let actual = dict! { "a" => 1, "b" => list![1, 2, 3] }.into();
    assert!(!matches(&dict! { "a" => 1 }.into(), &actual));
    assert!(matches(&dict! { "b" => list!["...", 3], "..." => "..." }.into(), &actual));
    assert!(!matches(&dict! { "b" => list!["...", 2], "..." => "..." }.into(), &actual));
}
