//! Python's ordering of dict keys, for the serializers that sort them.

use std::cmp::Ordering;

use crate::Value;

/// How two keys compare, unless Python would refuse to say.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::BigInt(a), Value::BigInt(b)) => Some(a.cmp(b)),
        (Value::Tuple(a), Value::Tuple(b)) => match a.iter().zip(b.iter()).find(|(a, b)| a != b) {
            Some((a, b)) => compare(a, b),
            None => Some(a.len().cmp(&b.len())),
        },
        _ => a.as_float()?.partial_cmp(&b.as_float()?),
    }
}

/// Sorts a dict's items by key. If the keys cannot be compared, it leaves them as they are and returns false.
pub fn sort_by_key<T: Clone>(items: &mut [(Value, T)]) -> bool {
    if items.iter().all(|(key, _)| key.as_str().is_some()) {
        items.sort_by(|(a, _), (b, _)| a.as_str().cmp(&b.as_str()));
        return true;
    }
    // The library's sort may panic on a partial order, so the rare mixed keys are placed one by one.
    let mut sorted: Vec<(Value, T)> = Vec::with_capacity(items.len());
    for item in items.iter() {
        let mut comparable = true;
        let place = sorted.partition_point(|(key, _)| {
            let order = compare(key, &item.0);
            comparable &= order.is_some();
            order != Some(Ordering::Greater)
        });
        if !comparable {
            return false;
        }
        sorted.insert(place, item.clone());
    }
    items.swap_with_slice(&mut sorted);
    true
}
