//! Values and diffs. They have been masked.

use maud::{Markup, html};
use natron_data::Value;

use super::parts::count;

/// A longer line is cut short.
const LONGEST_LINE: usize = 2000;

/// Shows values until it has no lines left, so that one huge result cannot stall a page.
pub(crate) struct Lines(pub usize);

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Dict(_) | Value::List(_) => !value.is_truthy(),
        Value::Str(text) => !text.trim_end().contains('\n'),
        _ => true,
    }
}

fn cut(line: &str) -> String {
    format!("{line:.LONGEST_LINE$}{}", if line.chars().nth(LONGEST_LINE).is_some() { " …" } else { "" })
}

impl Lines {
    /// Those of the items that there is room for, and a word on the rest.
    fn each<T>(&mut self, items: Vec<T>, noun: &str, mut show: impl FnMut(&mut Self, T) -> Markup) -> (Markup, Markup) {
        let (mut left, mut shown) = (items.len(), Vec::new());
        for item in items {
            let Some(room) = self.0.checked_sub(1) else { break };
            (self.0, left) = (room, left - 1);
            shown.push(show(self, item));
        }
        (html! { @for item in shown { (item) } }, html! { @if left > 0 { p.cut { (count(left, noun)) " not shown" } } })
    }

    pub fn diff(&mut self, lines: Vec<&str>) -> Markup {
        let is_header = |line: &&str| ["--- ", "+++ ", "---", "+++"].contains(line);
        let (shown, rest) = self.each(lines.into_iter().skip_while(is_header).collect(), "line", |_, line| {
            html! {
                @match line.chars().next() {
                    Some('+') => ins { (cut(line)) },
                    Some('-') => del { (cut(line)) },
                    Some('@') => span.hunk { (cut(line)) },
                    _ => span { (cut(line)) },
                }
            }
        });
        html! { pre.diff { (shown) } (rest) }
    }

    pub fn value(&mut self, value: &Value) -> Markup {
        match value {
            Value::Str(text) if text.is_empty() => html! { span.faint { "empty" } },
            Value::Str(text) if is_plain(value) => html! { span.value { (cut(text.trim_end())) } },
            _ if is_plain(value) => html! { span.value.atom { (cut(&value.to_str())) } },
            Value::Dict(entries) => {
                let (shown, rest) = self.each(entries.items(), "key", |lines, (key, value)| match value.as_str() {
                    Some(diff) if key == "diff" && diff.contains("@@") => {
                        html! { div.whole { dt.hidden { "diff" } dd { (lines.diff(diff.lines().collect())) } } }
                    }
                    _ => {
                        let is_long = value.to_vec().is_some_and(|items| items.len() > 8);
                        let is_nested = is_long || value.as_dict().is_some_and(|inner| !inner.is_empty());
                        html! { div.nested[is_nested] { dt { (cut(&key.to_str())) } dd { (lines.value(&value)) } } }
                    }
                });
                html! { dl.data { (shown) } (rest) }
            }
            Value::List(items) => {
                let is_flat = items.to_vec().iter().all(|item| is_plain(item) && item.to_str().len() <= 40);
                let (shown, rest) =
                    self.each(items.to_vec(), "item", |lines, item| html! { li { (lines.value(&item)) } });
                html! { ul.items.flat[is_flat] { (shown) } (rest) }
            }
            _ => {
                let text = value.to_str();
                let (shown, rest) = self.each(text.lines().collect(), "line", |_, line| html! { (cut(line)) "\n" });
                html! { pre { (shown) } (rest) }
            }
        }
    }
}
