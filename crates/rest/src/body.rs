//! Data from a request's body and into a response's: JSON, YAML or a form.

use natron_api::words;
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, Value, json, posix};

use crate::http::{Refused, Request, Response, refuse};

const JSON: &str = "application/json";
const YAML: &str = "application/x-yaml";

fn media_type(header: &str) -> String {
    header.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

pub(crate) fn read(request: &Request) -> Result<Value, Refused> {
    parse(request, text(request)?)
}

pub(crate) fn text(request: &Request) -> Result<&str, Refused> {
    str::from_utf8(&request.body).or_else(|_| refuse(400, "the body is not UTF-8"))
}

/// Reads text as the request's `Content-Type`. The parser's own message is left out, as it may quote a password.
pub(crate) fn parse(request: &Request, text: &str) -> Result<Value, Refused> {
    if text.is_empty() {
        return Ok(Value::None);
    }
    let text = natron_data::text::without_bom(text);
    let as_json = || json::load(text, &LineMap::NONE);
    let data = match media_type(request.header("Content-Type").unwrap_or_default()).as_str() {
        JSON => as_json().or_else(|_| refuse(400, "Invalid JSON document"))?,
        YAML | "text/yaml" => {
            yaml::load_as(Dialect::Data, text, &LineMap::NONE).or_else(|_| refuse(400, "Invalid YAML document"))?
        }
        "text/plain" => as_json().unwrap_or_else(|_| text.into()),
        "application/x-www-form-urlencoded" => form(text).into(),
        _ => return refuse(406, "Content type not supported"),
    };
    data.check_size().or_else(|problem| refuse(413, problem)).map(|()| data)
}

/// The names and values of a form or a query, decoded.
pub fn fields(text: &str) -> impl Iterator<Item = (String, String)> {
    let decode = |part: &str| posix::url_unquote(&part.replace('+', " "));
    text.split('&').filter_map(|field| field.split_once('=')).map(move |(name, value)| (decode(name), decode(value)))
}

/// A name that is repeated gives a list. `arg` always does, and it and `kwarg` are read as on a command line.
fn form(text: &str) -> Dict {
    let (given, fields) = (fields(text), Dict::new());
    for (name, value) in given.filter(|(_, value)| !value.is_empty()) {
        let value = if matches!(&*name, "arg" | "kwarg") { words::typed(&value) } else { value.into() };
        match fields.get(&*name) {
            Some(Value::List(earlier)) => earlier.push(value),
            Some(earlier) => fields.insert(name, vec![earlier, value]),
            None if name == "arg" => fields.insert(name, vec![value]),
            None => fields.insert(name, value),
        }
    }
    fields
}

pub(crate) fn to_json(data: &Value) -> natron_data::Result<String> {
    json::dump(data, &json::DumpOptions { repr_others: true, ..Default::default() })
}

/// The format that a request accepts.
#[derive(Clone, Copy)]
pub(crate) struct Format(&'static str);

impl Format {
    pub fn wanted(request: &Request) -> Result<Self, Refused> {
        let offered = |range: &str| match media_type(range).as_str() {
            JSON | "application/*" | "*/*" | "" => Some(Self(JSON)),
            YAML => Some(Self(YAML)),
            _ => None,
        };
        let wanted = request.header("Accept").unwrap_or_default().split(',').find_map(offered);
        wanted.map_or_else(|| refuse(406, format!("the response can be {JSON} or {YAML}")), Ok)
    }

    pub fn respond(self, status: u16, data: impl Into<Value>) -> Result<Response, Refused> {
        let text = match self.0 {
            JSON => to_json(&data.into()),
            _ => yaml::dump(&data.into(), &yaml::DumpOptions { flow_style: Some(false), ..Default::default() }),
        };
        Ok(Response::new(status, self.0, text.or_else(|problem| refuse(500, problem))?.into_bytes()))
    }
}
