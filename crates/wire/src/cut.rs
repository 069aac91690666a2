//! Makes a result fit in a message by cutting its largest parts, so that the rest of it arrives whole.

use natron_data::msgpack::{Binary, Map, Packed, View};

/// The most that is kept of a string that has to be cut. More would help nobody read it.
const KEPT: usize = 1 << 20;

/// Room for a note, and for the header of a string, a list or a map.
const NOTE: usize = 200;

/// No item of a list or a map is cut below this. Whole items are left out instead.
const LEAST: usize = 8 * NOTE;

/// The value in at most `budget` bytes, with a note wherever something is missing. `None` if it fits as it is.
pub fn cut_to_fit(value: View<'_>, budget: usize) -> Option<Packed> {
    (size(value) > budget).then(|| cut(value, budget.max(LEAST)))
}

fn size(value: View<'_>) -> usize {
    value.packed_bytes().len()
}

fn note(count: usize, unit: &str) -> String {
    format!("[{count} {unit} are cut here, as the result is past the limit of {} MiB]", crate::MAX_MESSAGE >> 20)
}

fn cut(value: View<'_>, budget: usize) -> Packed {
    if size(value) <= budget {
        return value.to_packed();
    }
    let room = budget - NOTE;
    if value.is_list() {
        let items: Vec<_> = value.items().map(|item| (View::NIL, item)).collect();
        let mut kept: Vec<_> = cut_entries(&items, room).into_iter().map(|(_, item)| item).collect();
        if kept.len() < items.len() {
            kept.push(Packed::of(note(items.len() - kept.len(), "items")));
        }
        Packed::of(kept)
    } else if value.is_map() {
        let entries: Vec<_> = value.entries().collect();
        let kept = cut_entries(&entries, room);
        let missing = entries.len() - kept.len();
        Map::from_iter(kept).with_some("__cut__", (missing > 0).then(|| note(missing, "entries"))).finish()
    } else {
        cut_string(value, room.min(KEPT) / 2)
    }
}

/// Keeps both ends, as a command's last words are often those that matter.
fn cut_string(value: View<'_>, each_end: usize) -> Packed {
    if let Some(text) = value.as_str() {
        let head = text.floor_char_boundary(each_end);
        let tail = text.ceil_char_boundary(text.len() - each_end);
        return Packed::of(format!("{}\n{}\n{}", &text[..head], note(tail - head, "bytes"), &text[tail..]));
    }
    let bytes = value.as_bytes().unwrap_or(value.packed_bytes());
    let note = note(bytes.len() - 2 * each_end, "bytes");
    Packed::of(Binary(&[&bytes[..each_end], note.as_bytes(), &bytes[bytes.len() - each_end..]].concat()))
}

fn cut_entries<'a>(entries: &[(View<'a>, View<'a>)], mut room: usize) -> Vec<(View<'a>, Packed)> {
    let mut kept = Vec::new();
    for (key, value) in entries {
        let Some(left) = room.checked_sub(size(*key) + size(*value).min(LEAST)) else { break };
        room = left;
        kept.push((*key, *value));
    }
    // What is left is shared out from the smallest value up, so that only the largest go short.
    let mut order: Vec<_> = (0..kept.len()).filter(|index| size(kept[*index].1) > LEAST).collect();
    order.sort_by_key(|index| size(kept[*index].1));
    let mut budgets = vec![LEAST; kept.len()];
    for (served, index) in order.iter().enumerate() {
        let share = (size(kept[*index].1) - LEAST).min(room / (order.len() - served));
        budgets[*index] += share;
        room -= share;
    }
    kept.into_iter().zip(budgets).map(|((key, value), budget)| (key, cut(value, budget))).collect()
}

#[cfg(test)]
mod tests {
    use natron_data::packed;

    use super::*;

    #[test]
    fn only_the_largest_part_is_cut() {
        let noisy = format!("first{}last", "语".repeat(100_000));
        let run = packed! { "noisy" => packed! { "stdout" => noisy, "result" => true }, "other" => "x".repeat(30_000) };
        let cut = cut_to_fit(run.view(), 100_000).unwrap();
        let stdout = cut.view().field("noisy").text("stdout").unwrap();
        assert!(stdout.starts_with("first") && stdout.ends_with("last") && stdout.contains("bytes are cut here"));
        assert!(cut.view().field("noisy").field("result").is_truthy());
        assert_eq!(cut.view().text("other"), run.view().text("other"));
        assert_eq!(cut_to_fit(cut.view(), 100_000), None);
    }

    #[test]
    fn every_shape_fits_every_budget() {
        let many = Map::from_iter((0..3000).map(|number| (format!("key {number}"), "v".repeat(number % 50))));
        let whole = packed! {
            "list" => vec!["item"; 9000],
            "map" => many,
            "bytes" => Binary(&[0xff; 20_000]),
            "nested" => vec![vec!["y".repeat(5000); 4]; 4],
        };
        for budget in (LEAST..size(whole.view())).step_by(4999) {
            let cut = cut_to_fit(whole.view(), budget).unwrap();
            assert!(size(cut.view()) <= budget, "{budget}");
            assert!(cut.bytes().windows(12).any(|bytes| bytes == b"are cut here"), "{budget}");
        }
    }
}
