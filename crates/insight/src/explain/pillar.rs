use std::cell::{LazyCell, RefCell};

use foldhash::{HashMap, HashSet};
use natron_data::{Diagnostic, Dict, Report, Result, Span, Value, dict, error, path};

use super::{aligned, caveats, not_found};
use crate::job::{Job, Site};
use crate::outlook::{Outlook, Pillar};
use crate::{Answer, Configure, Minion, place};
use natron_session::masking::{Audience, MASK, hides_word, sounds_secret};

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

/// What a minion's highstate puts where not every user may read it: each text, and the same masked.
struct Restricted(Option<Vec<(String, String)>>);

impl Restricted {
    fn of(job: &Job<'_>, pillar: &Dict) -> Self {
        let outlook = Outlook::of(job, &Pillar::given(pillar.clone()));
        if !outlook.trouble.errors.is_empty() {
            return Self(None);
        }
        let audiences = outlook.audiences();
        let masker = job.masker(pillar, &outlook.sources);
        let mut texts = Vec::new();
        for state in outlook.states.values() {
            if audiences.of_state(&state.chunk) == Audience::Restricted {
                for (_, value, span) in state.chunk.low.spanned() {
                    texts.push((value.to_string(), masker.value(&value, span, Audience::Restricted)));
                }
            }
            for (_, content) in state.files.iter().filter(|(path, _)| audiences.of_file(path) == Audience::Restricted) {
                let Ok(content) = content else { continue };
                for line in String::from_utf8_lossy(content).lines() {
                    texts.push((line.to_owned(), masker.line(line, Audience::Restricted)));
                }
            }
        }
        Self(Some(texts))
    }

    /// Where the highstate does not compile, any number may go there.
    fn holds(&self, number: &Value) -> bool {
        let number = number.to_str();
        self.0.as_ref().is_none_or(|texts| texts.iter().any(|(text, masked)| hides_word(text, masked, &number)))
    }
}

/// Text is masked, as in `pillar.items`. A number is if its key sounds like a secret's, or if `winner`, the value that
/// the minion has in its place, is restricted.
fn masked(value: &Value, winner: Option<&Value>, is_secret: bool, is_restricted: &dyn Fn(&Value) -> bool) -> Value {
    match value {
        Value::Dict(dict) => {
            let entry = |(key, item): &(Value, Value)| {
                let winner = winner.and_then(|winner| winner.as_dict()?.get(key));
                (key.clone(), masked(item, winner.as_ref(), is_secret || sounds_secret(&key.to_str()), is_restricted))
            };
            dict.items().iter().map(entry).collect::<Dict>().into()
        }
        Value::List(list) => list.map_values(|item| masked(item, None, is_secret, is_restricted)).into(),
        Value::Bool(_) => value.clone(),
        Value::Int(_) | Value::Float(_) if !is_secret && !is_restricted(winner.unwrap_or(value)) => value.clone(),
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
    // Another job, so that what the states need of a live minion is no caveat of this answer.
    let restricted = LazyCell::new(|| Restricted::of(&site.job(minion), &pillar));
    let show = |value: &Value| match unmask {
        true => value.clone(),
        false => {
            masked(value, last.as_ref().map(|last| &last.0), sounds_secret(key), &|number| restricted.holds(number))
        }
    };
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

/// A value of pillar that has no keys of its own.
pub struct Leaf {
    /// Such as `db:port`.
    pub key: String,
    pub value: String,
    /// The line that set it, unless an external pillar did.
    pub set_at: Option<String>,
    /// The earlier lines that had the same key.
    pub also_at: Vec<String>,
}

fn leaves(data: &Dict, lead: &str, see: &mut dyn FnMut(String, Value, Span)) {
    for (key, value, span) in data.spanned() {
        match value.as_dict().filter(|inner| !inner.is_empty()) {
            Some(inner) => leaves(inner, &format!("{lead}{key}:"), see),
            None => see(format!("{lead}{key}"), value, span),
        }
    }
}

/// All of a minion's pillar, and what may make it incomplete.
pub fn whole_pillar(configure: Configure<'_>, minion: &Minion, unmask: bool) -> Result<(Vec<Leaf>, Vec<String>)> {
    let site = Site::open(configure)?;
    let (job, mut report, given) = (site.job(minion), Report::default(), RefCell::new(HashMap::<_, Vec<_>>::default()));
    let watch = |data| leaves(&data, "", &mut |key, _, span| given.borrow_mut().entry(key).or_default().push(span));
    let pillar = job.load_pillar(Some(&watch), &mut report);
    let (restricted, mut all) = (LazyCell::new(|| Restricted::of(&site.job(minion), &pillar)), Vec::new());
    leaves(&pillar, "", &mut |key, value, span| {
        let mut others = given.borrow_mut().remove(&key).unwrap_or_default();
        others.retain(|other| *other != span && other.is_known());
        others.dedup();
        let value =
            if unmask { value } else { masked(&value, None, sounds_secret(&key), &|own| restricted.holds(own)) };
        let (set_at, also_at) =
            (span.is_known().then(|| span.to_string()), others.iter().map(Span::to_string).collect());
        all.push(Leaf { key, value: value.to_string(), set_at, also_at });
    });
    Ok((all, caveats(&job, &report)))
}
