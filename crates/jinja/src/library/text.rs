//! Filters for text.

use natron_data::{Result, Value, bail};

use crate::limits::check_text;
use crate::python::{self, Align, Wrapper, is_space, split_lines};
use crate::{Arg, Args, Filter, Vm, is_undefined};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("default", default),
    ("d", default),
    ("string", |_, value, args| args.none().and(python::text(&value)).map(Value::Str)),
    ("lower", |_, value, args| change(&value, args, str::to_lowercase)),
    ("upper", |_, value, args| change(&value, args, str::to_uppercase)),
    ("capitalize", |_, value, args| change(&value, args, python::capitalize)),
    ("title", |_, value, args| change(&value, args, title)),
    ("indent", indent),
    ("replace", |_, value, args| {
        let [old, new, count] = args.bind(["old", "new", "count"])?;
        let (old, new) = (python::text(&old.required()?)?, python::text(&new.required()?)?);
        python::replace(&python::text(&value)?, &old, &new, count.optional_int()?.unwrap_or(-1)).map(Value::from)
    }),
    ("trim", |_, value, args| {
        let [chars] = args.bind(["chars"])?;
        Ok(python::strip(&python::text(&value)?, chars.optional_text()?.as_deref()).into())
    }),
    ("format", |_, value, args| {
        let values = match (args.positional.is_empty(), args.named.is_empty()) {
            (_, true) => Value::Tuple(args.positional.into()),
            (true, false) => args.named_dict().into(),
            (false, false) => bail!("it takes its values either by position or by name, not both"),
        };
        python::percent(&python::text(&value)?, &values).map(Value::from)
    }),
    ("center", |_, value, args| {
        let [width] = args.bind(["width"])?;
        python::pad(&python::text(&value)?, width.size_or(80)?, ' ', Align::Center).map(Value::from)
    }),
    ("wordcount", |_, value, args| {
        let text = args.none().and(python::text(&value))?;
        Ok(text.split(|c: char| c != '_' && !c.is_alphanumeric()).filter(|word| !word.is_empty()).count().into())
    }),
    ("truncate", truncate),
    ("wordwrap", wordwrap),
    ("pprint", |_, value, args| {
        args.none().and(python::check_printable(&value)).and_then(|()| natron_data::pformat(&value, 1)).map(Value::from)
    }),
];

fn default(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [default, boolean] = args.bind(["default_value", "boolean"])?;
    Ok(if is_undefined(&value) || (boolean.flag()? && !value.is_truthy()) { default.or("") } else { value })
}

fn change(value: &Value, args: Args, change: fn(&str) -> String) -> Result<Value> {
    args.none().and(python::text(value)).map(|text| change(&text).into())
}

fn title(text: &str) -> String {
    let word = |word: &str| {
        let mut chars = word.chars();
        chars.next().into_iter().flat_map(char::to_uppercase).collect::<String>() + &chars.as_str().to_lowercase()
    };
    text.split_inclusive(|c| is_space(c) || "-({[<".contains(c)).map(word).collect()
}

fn indent(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.or(4) {
        Value::Str(margin) => margin.to_string(),
        width => python::pad("", Arg::new("width", width).size()?, ' ', Align::Left)?,
    };
    let (first, blank) = (first.flag()?, blank.flag()?);
    let text = [&*Arg::new("the value", value).text()?, "\n"].concat();
    let mut out = String::with_capacity(text.len() * 2);
    for (index, (line, _)) in split_lines(&text).enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index == 0 { "" } else { "\n" }, if is_indented { &margin } else { "" }, line]);
        check_text(out.len())?;
    }
    Ok(out.into())
}

fn truncate(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [length, killwords, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end, leeway) = (length.int_or(255)?, end.text_or("...")?, leeway.optional_int()?.unwrap_or(5));
    let Some(kept) = usize::try_from(length.saturating_sub(end.chars().count() as i64)).ok().filter(|_| leeway >= 0)
    else {
        bail!("'length' must leave room for 'end', and 'leeway' cannot be negative")
    };
    if python::length(&value)? as i64 <= length.saturating_add(leeway) {
        return Ok(value);
    }
    let head: String = Arg::new("the value", value).text()?.chars().take(kept).collect();
    let head = if killwords.flag()? { &head } else { head.rsplit_once(' ').map_or(&*head, |(words, _)| words) };
    Ok([head, &end].concat().into())
}

fn wordwrap(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [width, long, newline, hyphens] = args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let wrapper = Wrapper {
        width: width.size_or(79)?,
        break_long_words: long.flag_or(true)?,
        break_on_hyphens: hyphens.flag_or(true)?,
    };
    let (text, newline) =
        (Arg::new("the value", value).text()?, newline.optional_text()?.unwrap_or_else(|| vm.newline.clone()));
    if wrapper.width == 0 && !text.is_empty() {
        bail!("'width' must be at least 1");
    }
    let paragraphs = split_lines(&text).map(|(line, _)| python::join(&newline, &wrapper.wrap(line)));
    python::join(&newline, &paragraphs.collect::<Result<Vec<_>>>()?).map(Value::from)
}
