//! Text and regular expressions.

use natron_data::regex::{self, Flags, Match, Regex};
use natron_data::{Result, Value, glob};
use natron_jinja::python::{self, Operator};
use natron_jinja::{Arg, Args, Vm, defined};

use super::{Table, input, only_text};

pub(super) const FILTERS: Table = &[
    ("regex_replace", |_, value, args| {
        let [pattern, template, ignorecase, multiline] = args.bind(["rgx", "val", "ignorecase", "multiline"])?;
        regex(pattern, ignorecase, multiline)?.sub(&template.text()?, &input(value).text()?, 0).map(Value::from)
    }),
    ("regex_search", |_, value, args| groups(value, args, Regex::search)),
    ("regex_match", |_, value, args| groups(value, args, Regex::match_start)),
    ("regex_escape", |_, value, args| only_text(value, args).map(|text| regex::escape(&text).into())),
    ("to_bool", |_, value, args| args.none().and(python::truth(&value)).map(|_| to_bool(&value).into())),
    ("quote", |_, value, args| {
        // Python quotes anything false as empty text.
        let text = if python::truth(&value)? { only_text(value, args)? } else { "".into() };
        Ok(natron_data::posix::quote(&text).into())
    }),
    ("skip", |_, _, args| args.none().map(|()| "".into())),
    ("to_num", |_, value, args| args.none().and(to_number(value))),
    ("str_to_num", |_, value, args| args.none().and(to_number(value))),
    ("to_bytes", |vm, value, args| match value {
        Value::Bytes(_) => Ok(value),
        text => {
            let encode = vm.attribute(&input(text).text()?.into(), &"encode".into())?;
            vm.call(&encode, args)
        }
    }),
    ("is_hex", |_, value, args| {
        args.none()
            .and(defined(&value))
            .map(|()| value.as_str().and_then(|text| python::parse_int(text, 16)).is_some().into())
    }),
    ("contains_whitespace", |_, value, args| only_text(value, args).map(|text| text.contains(python::is_space).into())),
    ("to_snake_case", |_, value, args| only_text(value, args).map(|text| snake_case(&text).into())),
    ("to_camelcase", |_, value, args| {
        let [upper] = args.bind(["uppercamel"])?;
        let (text, upper) = (input(value).text()?, upper.flag()?);
        let word =
            |(index, word): (usize, &str)| if index > 0 || upper { python::capitalize(word) } else { word.to_owned() };
        Ok(text.split('_').enumerate().map(word).collect::<String>().into())
    }),
    ("human_to_bytes", human_to_bytes),
    ("check_whitelist_blacklist", |_, value, args| {
        let [whitelist, blacklist] = args.bind(["whitelist", "blacklist"])?;
        let text = input(value).text()?;
        Ok((is_listed(&text, whitelist)? != Some(false) && is_listed(&text, blacklist)? != Some(true)).into())
    }),
    ("method_call", |vm, value, mut args| {
        let method = vm.real_attribute(&value, &args.shift("f_name").text()?)?;
        method.map_or(Ok(Value::None), |method| vm.call(&method, args))
    }),
];

pub(crate) fn regex(pattern: Arg, ignorecase: Arg, multiline: Arg) -> Result<Regex> {
    Regex::new(&pattern.text()?, Flags::IGNORECASE.when(ignorecase.flag()?) | Flags::MULTILINE.when(multiline.flag()?))
}

fn groups(value: Value, args: Args, find: for<'t> fn(&Regex, &'t str) -> Result<Option<Match<'t>>>) -> Result<Value> {
    let [pattern, ignorecase, multiline] = args.bind(["rgx", "ignorecase", "multiline"])?;
    let (pattern, text) = (regex(pattern, ignorecase, multiline)?, input(value).text()?);
    let groups = |found: Match| {
        if pattern.group_count() == 0 {
            vec![Some(found.text()).into()]
        } else {
            found.groups().into_iter().map(Value::from).collect()
        }
    };
    Ok(find(&pattern, &text)?.map(groups).map(Value::tuple).into())
}

fn to_bool(value: &Value) -> bool {
    match value {
        Value::Str(text) => matches!(&*text.to_lowercase(), "yes" | "1" | "true"),
        Value::Bool(_) | Value::Int(_) | Value::BigInt(_) => value.as_float().is_some_and(|number| number > 0.0),
        Value::List(_) | Value::Dict(_) | Value::Set(_) => value.is_truthy(),
        _ => false,
    }
}

pub(super) fn to_number(value: Value) -> Result<Value> {
    match value.as_str() {
        Some(text) => Ok(python::parse_int(text, 10).or(python::parse_float(text).map(Value::from)).unwrap_or(value)),
        None => python::to_int(&value),
    }
}

fn snake_case(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let mut out = String::new();
    for (at, c) in chars.iter().enumerate() {
        if at > 0
            && c.is_uppercase()
            && (chars[at - 1].is_lowercase() || chars.get(at + 1).is_some_and(|next| next.is_lowercase()))
        {
            out.push('_');
        }
        out.extend(c.to_lowercase());
    }
    out
}

/// What cannot be read is 0.
fn human_to_bytes(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [default_unit, handle_metric] = args.bind(["default_unit", "handle_metric"])?;
    let text = python::text(&value)?;
    let unit = text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let amount = to_number(text.trim().strip_suffix(unit).unwrap_or_default().into())?;
    let unit =
        if unit.is_empty() { default_unit.text_or("B")?.to_lowercase() } else { unit.trim_start().to_lowercase() };
    let (prefix, rest) = unit.split_at_checked(1).unwrap_or(("?", ""));
    let power = "bkmgtpezy".find(prefix).filter(|power| rest.is_empty() || (*power > 0 && matches!(rest, "b" | "ib")));
    let Some(power) = power.filter(|_| amount.as_str().is_none()) else { return Ok(0.into()) };
    let base = if rest == "b" && handle_metric.flag()? { 1000 } else { 1024 };
    python::to_int(&python::binary(
        Operator::Multiply,
        &amount,
        &python::binary(Operator::Power, &base.into(), &power.into())?,
    )?)
}

/// Whether one of the globs or regular expressions matches, if there are any.
fn is_listed(text: &str, patterns: Arg) -> Result<Option<bool>> {
    let patterns = match patterns.or(()) {
        none if !python::truth(&none)? => return Ok(None),
        one @ Value::Str(_) => vec![one],
        several => python::collect(&several)?,
    };
    let by_regex =
        |pattern| Regex::new(&*format!(r"\A{pattern}\Z"), Flags::NONE).and_then(|regex| regex.match_start(text));
    let mut patterns = patterns.iter().filter_map(Value::as_str);
    Ok(Some(
        patterns.any(|pattern| glob::matches(pattern, text) || by_regex(pattern).is_ok_and(|found| found.is_some())),
    ))
}
