use std::cell::RefCell;

use foldhash::HashSet;
use natron_data::{Diagnostic, Dict, Report, Result, Span, Value, dict, error, path};

use super::{aligned, not_found};
use crate::job::Site;
use crate::secrets::{MASK, sounds_secret};
use crate::{Answer, Configure, Minion, place};

/// What holds the last part of a key such as `db:port`, and that part.
fn holder<'a>(data: &Dict, key: &'a str) -> Option<(Value, &'a str)> {
    let Some((parent, last)) = key.rsplit_once(':') else { return Some((data.clone().into(), key)) };
    Some((path::get(&data.clone().into(), parent, ":")?, last))
}

/// The value at a key, and the line that set it.
fn locate(data: &Dict, key: &str) -> Option<(Value, Span)> {
    let (holder, last) = holder(data, key)?;
    let value = path::get(&holder, last, ":")?;
    // The key may be a number or a boolean.
    let in_dict = |dict: &Dict| {
        let typed = || dict.spanned().into_iter().find(|(own, ..)| own.to_str().eq_ignore_ascii_case(last));
        dict.entry(last).map(|entry| entry.span).or_else(|| Some(typed()?.2))
    };
    let in_item = |(item, span): (Value, Span)| item.as_dict().and_then(in_dict).or((item == value).then_some(span));
    let span = match &holder {
        Value::List(list) => list.spanned().into_iter().find_map(in_item),
        other => other.as_dict().and_then(in_dict),
    };
    Some((value, span.unwrap_or_default()))
}

/// Text is masked, as in `pillar.items`. A number is not, unless its key sounds like a secret's.
fn masked(value: &Value, is_secret: bool) -> Value {
    match value {
        Value::Dict(dict) => {
            let entry =
                |(key, item): &(Value, Value)| (key.clone(), masked(item, is_secret || sounds_secret(&key.to_str())));
            dict.items().iter().map(entry).collect::<Dict>().into()
        }
        Value::List(list) => list.map_values(|item| masked(item, is_secret)).into(),
        Value::Bool(_) => value.clone(),
        Value::Int(_) | Value::Float(_) if !is_secret => value.clone(),
        _ if value.is_truthy() => MASK.into(),
        _ => value.clone(),
    }
}

/// Whether anything inside what a file gave is in the final value.
fn survives(given: &Value, last: &Value) -> bool {
    match (given, last) {
        (Value::Dict(given), Value::Dict(last)) => given.spanned().iter().any(|(key, value, span)| {
            last.entry(key).is_some_and(|entry| entry.span == *span || survives(value, &entry.value))
        }),
        (Value::List(given), Value::List(last)) => given.spanned().iter().any(|item| last.spanned().contains(item)),
        _ => false,
    }
}

fn no_such_key(pillar: &Dict, key: &str, id: &str) -> Diagnostic {
    let siblings = |(holder, last): (Value, &str)| {
        let start = &key[..key.len() - last.len()];
        Some(holder.as_dict()?.keys().iter().map(|name| format!("{start}{name}")).collect::<Vec<_>>())
    };
    error!("the pillar of {id} has no key `{key}`")
        .suggest(key, holder(pillar, key).and_then(siblings).unwrap_or_default())
}

/// Each line that set a pillar value, and which won.
pub fn pillar(configure: Configure<'_>, minion: &Minion, key: &str, unmask: bool) -> Result<Answer> {
    let site = Site::open(configure)?;
    let (job, mut report, given) = (site.job(minion), Report::default(), RefCell::new(Vec::new()));
    let pillar = job.load_pillar(Some(&|data| given.borrow_mut().extend(locate(&data, key))), &mut report);
    let (mut given, last, mut seen) = (given.take(), locate(&pillar, key), HashSet::default());
    // An external pillar is no file, and a file that is included twice gives the same twice.
    given.extend(last.clone());
    given.retain(|(_, span)| seen.insert(*span));
    if given.is_empty() {
        return not_found(no_such_key(&pillar, key, &minion.id), &report);
    }
    let show = |value: &Value| if unmask { value.clone() } else { masked(value, sounds_secret(key)) };
    let counts =
        |(value, span): &(Value, Span)| last.as_ref().is_some_and(|last| last.1 == *span || survives(value, &last.0));
    let winners = given.iter().filter(|line| counts(line)).count();
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    for line @ (value, span) in &given {
        let outcome = match (counts(line), winners) {
            (false, _) => "overridden",
            (true, 1) => "won",
            (true, _) => "merged",
        };
        let origin = if span.is_known() { span.to_string() } else { "an external pillar".into() };
        rows.push((origin, format!("{outcome:<10}  {:?}", show(value))));
        let line = place(*span);
        line.update(&dict! { "outcome" => outcome, "value" => show(value) });
        lines.push(line);
    }
    let value = last.as_ref().map(|(value, _)| show(value));
    let heading = match &value {
        Some(value) => format!("{key} on {} is {value:?}", minion.id),
        None => format!("{key} on {} is not set: a later file replaced what held it", minion.id),
    };
    let data = dict! { "minion" => &minion.id, "key" => key, "value" => value, "set_at" => lines };
    Ok(Answer::of([vec![heading], aligned("  ", &rows)].concat(), data).with_caveats(&job, report))
}
