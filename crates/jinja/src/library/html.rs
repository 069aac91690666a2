//! Filters for HTML and URLs.

use std::fmt::Write;

use natron_data::{Result, Str, Value, bail};

use crate::python::{self, is_space};
use crate::{Arg, Args, Filter, Vm, is_undefined};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("e", escape_once),
    ("escape", escape_once),
    ("forceescape", |vm, value, args| args.none().and(python::text(&value)).map(|text| vm.mark_safe(&escape(&text)))),
    ("safe", |vm, value, args| args.none().and(python::text(&value)).map(|text| vm.mark_safe(&text))),
    ("striptags", |_, value, args| args.none().and(python::text(&value)).map(|text| strip_tags(&text).into())),
    ("urlencode", urlencode),
    ("urlize", urlize),
    ("xmlattr", xml_attributes),
];

pub(crate) fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&#39;"), ('"', "&#34;")];
    entities.iter().fold(text.to_owned(), |text, (plain, entity)| text.replace(*plain, entity))
}

/// The value as text that is safe in HTML.
pub(crate) fn escaped(vm: &Vm, value: &Value) -> Result<Str> {
    python::text(value).map(|text| if vm.is_safe(value) { text } else { escape(&text).into() })
}

fn escape_once(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    args.none().and(escaped(vm, &value)).map(|text| vm.mark_safe(&text))
}

/// Text that a filter has escaped already.
fn markup(vm: &mut Vm, text: String) -> Value {
    if vm.autoescape { vm.mark_safe(&text) } else { text.into() }
}

fn remove_between(mut text: &str, open: &str, close: &str) -> String {
    let mut out = String::new();
    while let Some((start, length)) = text.find(open).and_then(|start| Some((start, text[start..].find(close)?))) {
        out.push_str(&text[..start]);
        text = &text[start + length + close.len()..];
    }
    out + text
}

fn strip_tags(text: &str) -> String {
    let text = remove_between(&remove_between(text, "<!--", "-->"), "<", ">");
    let text = text.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let mut pieces = text.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (first, rest) =
            piece.split_once(';').and_then(|(name, rest)| Some((entity(name)?, rest))).unwrap_or(('&', piece));
        out.push(first);
        out.push_str(rest);
    }
    out
}

fn entity(name: &str) -> Option<char> {
    const NAMES: &str = "amp lt gt quot apos nbsp copy reg trade laquo raquo ndash mdash hellip euro";
    const CHARACTERS: &str = "&<>\"'\u{a0}©®™«»–—…€";
    match name.strip_prefix('#').map(|number| number.strip_prefix(['x', 'X']).map_or((number, 10), |hex| (hex, 16))) {
        Some((digits, radix)) => char::from_u32(u32::from_str_radix(digits, radix).ok()?),
        None => NAMES.split(' ').zip(CHARACTERS.chars()).find(|(known, _)| *known == name).map(|(_, c)| c),
    }
}

fn url_quote(value: &Value, in_query: bool) -> Result<String> {
    let bytes = if let Value::Bytes(bytes) = value { bytes.to_vec() } else { python::text(value)?.as_bytes().to_vec() };
    Ok(natron_data::posix::url_quote(&bytes, in_query))
}

fn urlencode(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    args.none()?;
    let pairs = match &value {
        Value::Dict(dict) => dict.items().into_iter().map(|(key, value)| vec![key, value]).collect(),
        _ if value.as_str().is_some() || !python::is_iterable(&value) => {
            return url_quote(&value, false).map(Value::from);
        }
        _ => python::collect(&value)?.iter().map(python::collect).collect::<Result<Vec<_>>>()?,
    };
    let fields = pairs.iter().map(|pair| match &pair[..] {
        [key, value] => Ok(format!("{}={}", url_quote(key, true)?, url_quote(value, true)?)),
        _ => bail!("it needs text, a dictionary or a list of pairs"),
    });
    python::join("&", &fields.collect::<Result<Vec<_>>>()?).map(Value::from)
}

fn xml_attributes(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [autospace] = args.bind(["autospace"])?;
    let mut out = String::new();
    for (key, value) in Arg::new("the value", value).dict()?.items() {
        if value.is_none() || is_undefined(&value) {
            continue;
        }
        let name = Arg::new("each key", key).text()?;
        if name.contains([' ', '\t', '\n', '\r', '\x0b', '\x0c', '/', '>', '=']) {
            bail!("'{name}' cannot be the name of an attribute");
        }
        _ = write!(out, " {}=\"{}\"", escape(&name), escaped(vm, &value)?);
    }
    let text = if autospace.flag_or(true)? { out } else { out.trim_start_matches(' ').to_owned() };
    Ok(markup(vm, text))
}

struct Linker {
    limit: Option<usize>,
    attributes: String,
    schemes: Vec<Str>,
}

fn urlize(vm: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [limit, nofollow, target, rel, schemes] =
        args.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    let rel = rel.optional_text()?.unwrap_or_default();
    let mut rel: Vec<_> =
        rel.split_whitespace().chain(["noopener"]).chain(nofollow.flag()?.then_some("nofollow")).collect();
    rel.sort_unstable();
    rel.dedup();
    let mut attributes = format!(" rel=\"{}\"", escape(&rel.join(" ")));
    if let Some(target) = target.optional_text()?.filter(|target| !target.is_empty()) {
        _ = write!(attributes, " target=\"{}\"", escape(&target));
    }
    let schemes = schemes.some().map(Arg::items).transpose()?.unwrap_or_default().iter().map(Value::to_str).collect();
    let linker = Linker { limit: limit.some().map(Arg::size).transpose()?, attributes, schemes };
    let text = escaped(vm, &value)?;
    let words = text.split_inclusive(is_space).map(|word| {
        let bare = word.trim_end_matches(is_space);
        linker.word(bare) + &word[bare.len()..]
    });
    Ok(markup(vm, words.collect()))
}

impl Linker {
    /// Links a word, leaving the punctuation around it outside.
    fn word(&self, word: &str) -> String {
        let (mut start, mut end) = (0, word.len());
        while let Some(mark) = ["(", "&lt;"].iter().find(|mark| word[start..].starts_with(**mark)) {
            start += mark.len();
        }
        while let Some(mark) = [")", ".", ",", "&gt;"].iter().find(|mark| word[start..end].ends_with(**mark)) {
            end -= mark.len();
        }
        for (open, close) in [("(", ")"), ("&lt;", "&gt;")] {
            let count = |mark| word[start..end].matches(mark).count();
            let wanted = if count(open) > count(close) { count(open) } else { 0 };
            end += word[end..].match_indices(close).take(wanted).last().map_or(0, |(at, _)| at + close.len());
        }
        let middle = &word[start..end];
        [&word[..start], self.link(middle).as_deref().unwrap_or(middle), &word[end..]].concat()
    }

    fn link(&self, text: &str) -> Option<String> {
        let attributes = &self.attributes;
        if is_web_address(&text.to_lowercase()) {
            let scheme = if text.starts_with("https://") || text.starts_with("http://") { "" } else { "https://" };
            let cut = self.limit.and_then(|limit| text.char_indices().nth(limit));
            let shown = cut.map_or_else(|| text.to_owned(), |(at, _)| format!("{}...", &text[..at]));
            return Some(format!("<a href=\"{scheme}{text}\"{attributes}>{shown}</a>"));
        }
        let bare = (!text.contains(':') && !text.starts_with("www.") && !text.starts_with('@')).then_some(text);
        if let Some(address) = text.strip_prefix("mailto:").or(bare).filter(|address| is_email(address)) {
            return Some(format!("<a href=\"mailto:{address}\">{address}</a>"));
        }
        let has_scheme = self.schemes.iter().any(|scheme| text.len() > scheme.len() && text.starts_with(&**scheme));
        has_scheme.then(|| format!("<a href=\"{text}\"{attributes}>{text}</a>"))
    }
}

fn is_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

fn is_email(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(user, domain)| {
        let (name, top) = domain.rsplit_once('.').unwrap_or_default();
        let is_named = name.starts_with(is_word) && name.chars().all(|c| is_word(c) || ".-".contains(c));
        !user.is_empty() && is_named && !top.is_empty() && top.chars().all(is_word)
    })
}

fn is_web_address(text: &str) -> bool {
    let after_scheme = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    let after_start = after_scheme.or(text.strip_prefix("www."));
    let authority = after_start.unwrap_or(text).split(['/', '?', '#']).next().unwrap_or_default();
    let is_port = |port: &str| (1..=5).contains(&port.len()) && port.bytes().all(|byte| byte.is_ascii_digit());
    let host = authority.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(authority, |(host, _)| host);
    let mut labels: Vec<_> = host.split('.').collect();
    let is_ipv4 = labels.len() == 4 && labels.iter().all(|label| label.len() <= 3 && is_port(label));
    let is_ipv6 =
        host.strip_prefix('[').and_then(|host| host.strip_suffix(']')?.parse::<std::net::Ipv6Addr>().ok()).is_some();
    let top = labels.pop().unwrap_or_default();
    let are_labels = |least| {
        labels.iter().all(|label| label.len() >= least && label.chars().all(|c| is_word(c) || "%-".contains(c)))
    };
    let is_any_top = (top.len() >= 2 && top.bytes().all(|byte| byte.is_ascii_lowercase())) || top.starts_with("xn--");
    let is_common_top = ["com", "net", "int", "edu", "gov", "org", "info", "mil"].contains(&top);
    (after_scheme.is_some() && (is_ipv4 || is_ipv6))
        || (after_start.is_some() && is_any_top && are_labels(1))
        || (after_scheme.is_none() && is_common_top && !labels.is_empty() && are_labels(2))
}
