//! `text % values`.

use natron_data::{Result, Value, bail, error};

use super::format::{Spec, ascii, take, take_number};
use super::number::Number;
use super::text::{Align, code_point};
use crate::limits::check_text;
use crate::{Arg, defined};

pub fn percent(mut rest: &str, values: &Value) -> Result<String> {
    let all = if let Value::Tuple(items) = values { &**items } else { std::slice::from_ref(values) };
    let mut unused = all.iter();
    let mut out = String::with_capacity(rest.len() + 32);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        rest = after;
        if take(&mut rest, "%").is_some() {
            out.push('%');
            continue;
        }
        let keyed = keyed_value(&mut rest, values)?;
        if keyed.is_some() {
            unused = [].iter();
        }
        let mut next =
            || unused.next().cloned().ok_or_else(|| error!("the format needs more values than it was given"));
        let spec = specification(&mut rest, &mut next)?;
        out.push_str(&convert(spec, &keyed.map_or_else(next, Ok)?)?);
        check_text(out.len())?;
    }
    // Python excuses anything that could have been looked into by key.
    let may_go_unused = matches!(values, Value::Dict(_) | Value::List(_) | Value::Bytes(_) | Value::Object(_));
    if unused.len() > 0 && !may_go_unused {
        bail!("the format was given more values than it uses");
    }
    Ok(out + rest)
}

fn keyed_value(rest: &mut &str, values: &Value) -> Result<Option<Value>> {
    let Some(after) = rest.strip_prefix('(') else { return Ok(None) };
    let key;
    (key, *rest) = after.split_once(')').ok_or_else(|| error!("a `%(` in the format is never closed"))?;
    let dict = Arg::new("the value for a format with keys", values.clone()).dict()?;
    dict.get(key).map(Some).ok_or_else(|| error!("the dictionary has no key '{key}'"))
}

fn specification(rest: &mut &str, next: &mut impl FnMut() -> Result<Value>) -> Result<Spec> {
    let mut spec = Spec::default();
    while let Some(flag) = take(rest, "-+ #0") {
        match flag {
            '-' => spec.align = Some('<'),
            '#' => spec.alternate = true,
            '0' => spec.zero = true,
            _ => spec.sign = spec.sign.max(Some(flag)),
        }
    }
    let mut size = |rest: &mut &str| match take(rest, "*") {
        Some(_) => Arg::new("*", next()?).int(),
        None => Ok(take_number(rest).map_or(0, |size| size.try_into().unwrap_or(i64::MAX))),
    };
    let width = size(rest)?;
    spec.width = width.unsigned_abs() as usize;
    spec.align = spec.align.or((width < 0).then_some('<'));
    spec.zero &= spec.align.is_none();
    spec.precision = take(rest, ".").map(|_| size(rest)).transpose()?.map(|precision| precision.max(0) as usize);
    take(rest, "hlL");
    spec.kind = take(rest, "sradiuoxXeEfFgGc");
    Ok(spec)
}

fn convert(spec: Spec, value: &Value) -> Result<String> {
    let Some(kind) = spec.kind else {
        return Err(error!("a `%` in the format is not followed by a type").hint("write a plain one as `%%`"));
    };
    let text = match (kind, value, Number::of(value)) {
        ('s', ..) => super::text(value)?.to_string(),
        ('r', ..) => super::repr(value)?,
        ('a', ..) => ascii(value)?,
        ('c', Value::Str(text), _) if text.chars().count() == 1 => text.to_string(),
        ('c', _, Some(Number::Int(_))) => code_point(value.as_int().unwrap_or(-1))?.to_string(),
        ('d' | 'i' | 'u', _, Some(number)) | ('o' | 'x' | 'X', _, Some(number @ Number::Int(_))) => {
            return spec.integer(&number.whole()?);
        }
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', _, Some(number)) => return spec.float(number.float()?),
        _ => return defined(value).and(Err(error!("`%{kind}` cannot format {}", value.type_name()))),
    };
    Spec { zero: false, precision: spec.precision.filter(|_| kind != 'c'), ..spec }.text(&text, Align::Right)
}
