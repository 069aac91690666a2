//! One HTTP request, with its answer as data.

mod states;

use std::path::PathBuf;

use natron_api::{Ignored, Params, function};
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, Result, Value, bad_argument, bail, dict, error, json};
use ureq::http::{Request, Response};

use crate::source::{self, Certificates, Url, basic_authorization};
use crate::waiting::{keep_trying, seconds};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "http",
    doc: "Make an HTTP request, or wait for a server to answer one.",
    functions: &[QUERY, WAIT_FOR_SUCCESSFUL_QUERY],
    states: &[state::<states::Query>("query"), state::<states::WaitForSuccessfulQuery>("wait_for_successful_query")],
};

const MAX_BODY: u64 = natron_data::limits::MAX_TEXT as u64;

#[derive(Params)]
struct Question {
    /// The HTTP method.
    #[default("GET")]
    method: String,
    /// Added to the address as its query.
    params: Option<Dict>,
    /// The body. A dictionary is sent as a form.
    data: Option<Value>,
    /// A file that holds the body.
    data_file: Option<PathBuf>,
    /// Headers, by name.
    #[secret]
    header_dict: Option<Dict>,
    /// Headers as `Name: value`.
    #[secret]
    header_list: Vec<String>,
    /// A file of such lines.
    header_file: Option<PathBuf>,
    /// The user name for basic authentication.
    username: Option<String>,
    /// The password for basic authentication.
    #[secret]
    password: Option<String>,
    /// The user name and the password, as a list of the two.
    #[secret]
    auth: Vec<String>,
    /// The `User-Agent` header.
    agent: Option<String>,
    /// Check the server's certificate. The default is the option `verify_ssl`.
    verify_ssl: Option<bool>,
    certificates: Certificates,
    /// It chooses a Python library, and the request is the same with each.
    _backend: Ignored,
    /// No field is ever logged.
    _hide_fields: Ignored,
}

#[derive(Params)]
struct Wanted {
    /// Read the body into `dict`.
    #[default(false)]
    decode: bool,
    /// `auto`, `json`, `yaml` or `plain`.
    #[default("auto")]
    decode_type: String,
    /// Give the answer's headers under `headers`.
    #[default(false)]
    headers: bool,
    /// A file to write the body to.
    text_out: Option<PathBuf>,
    /// Take a status of 400 or more for an `error`.
    #[default(true)]
    raise_error: bool,
}

/// What a function gives if it is asked to, and a state always does.
#[derive(Params)]
struct Parts {
    /// Give the answer's status code under `status`.
    #[default(false)]
    status: bool,
    /// Give the body under `text` too.
    #[default(false)]
    text: bool,
}

#[derive(Params)]
struct Interval {
    /// The seconds between requests.
    #[default(0.25)]
    request_interval: f64,
}

fn form(fields: &Dict) -> String {
    let quote = |value: &Value| natron_data::posix::url_quote(value.to_str().as_bytes(), true);
    fields.items().iter().map(|(name, value)| format!("{}={}", quote(name), quote(value))).collect::<Vec<_>>().join("&")
}

impl Question {
    fn request(&self, ctx: &Ctx, url: &Url) -> Result<Request<Vec<u8>>> {
        let mut address = url.escaped();
        if let Some(params) = self.params.as_ref().filter(|params| !params.is_empty()) {
            address = format!("{address}{}{}", if address.contains('?') { '&' } else { '?' }, form(params));
        }
        let mut request = Request::builder().method(&*self.method.to_uppercase()).uri(address);
        let in_file = self.header_file.as_ref().map(|path| ctx.host().read_text(path)).transpose()?;
        let listed = (self.header_list.iter().map(String::as_str))
            .chain(in_file.iter().flat_map(|text| text.lines()))
            .filter_map(|line| line.split_once(':'))
            .map(|(name, value)| (name.trim().into(), value.trim().into()));
        let password = self.password.as_deref().unwrap_or_default();
        let authorization = match &self.auth[..] {
            [] => self.username.as_ref().map(|user| basic_authorization(user, password)),
            [user, password] => Some(basic_authorization(user, password)),
            _ => return Err(bad_argument!("auth", "must be a list of a user name and a password")),
        };
        let authorization = authorization.map(|value| ("Authorization".into(), value.into()));
        let agent = self.agent.as_ref().map(|agent| ("User-Agent".into(), agent.into()));
        let headers: Vec<(Value, Value)> =
            self.header_dict.iter().flat_map(Dict::items).chain(listed).chain(authorization).chain(agent).collect();
        for (name, value) in &headers {
            request = request.header(&*name.to_str(), &*value.to_str());
        }
        let has_header = |wanted: &str| headers.iter().any(|(name, _)| name.to_str().eq_ignore_ascii_case(wanted));
        if let Some(authorization) = url.authorization().filter(|_| !has_header("authorization")) {
            request = request.header("Authorization", authorization);
        }
        if self.method.eq_ignore_ascii_case("POST") && !has_header("content-type") {
            request = request.header("Content-Type", "application/x-www-form-urlencoded");
        }
        let body = match (&self.data_file, &self.data) {
            (Some(path), _) => ctx.host().read(path)?,
            (None, Some(Value::Dict(fields))) => form(fields).into_bytes(),
            (None, Some(Value::Bytes(bytes))) => bytes.to_vec(),
            (None, data) => data.as_ref().map(Value::to_string).unwrap_or_default().into_bytes(),
        };
        // The library's own message would quote a header, which may hold a token.
        request.body(body).map_err(|_| error!("the method, the address or a header is malformed"))
    }
}

/// Makes a request. A failure to connect, or a status of 400 or more, is reported under `error`.
#[function]
#[returns(Dict)]
fn query(
    ctx: &Ctx,
    /// The address.
    url: String,
    question: Question,
    wanted: Wanted,
    parts: Parts,
) -> Result<Dict> {
    ask(ctx, &url, &question, &wanted, &parts)
}

/// Repeats a request until its answer has no `error`, and returns the last answer.
#[function]
#[returns(Dict)]
fn wait_for_successful_query(
    ctx: &Ctx,
    /// The address.
    url: String,
    /// The seconds after which to give up.
    #[default(300)]
    wait_for: f64,
    question: Question,
    wanted: Wanted,
    parts: Parts,
    interval: Interval,
) -> Result<Dict> {
    let (limit, pause) = (seconds("wait_for", wait_for)?, seconds("request_interval", interval.request_interval)?);
    keep_trying(ctx, limit, pause, || {
        ask(ctx, &url, &question, &wanted, &parts).map(|answer| (!answer.contains("error"), answer))
    })
    .map(|(_, answer)| answer)
}

fn ask(ctx: &Ctx, url: &str, question: &Question, wanted: &Wanted, parts: &Parts) -> Result<Dict> {
    let url = Url(url.to_owned());
    let by_option = || ctx.opts().get("verify_ssl").is_none_or(|option| option.is_truthy());
    let verify_ssl = question.verify_ssl.unwrap_or_else(by_option);
    let agent = source::agent(ctx, &url, verify_ssl, &question.certificates)?;
    let request = agent.configure_request(question.request(ctx, &url)?).http_status_as_error(false).build();
    // Some servers refuse a GET that declares a body, even an empty one.
    let is_bare = request.body().is_empty() && !matches!(request.method().as_str(), "POST" | "PUT" | "PATCH");
    let answer = if is_bare { agent.run(request.map(drop)) } else { agent.run(request) }.and_then(|mut response| {
        let body = response.body_mut().with_config().limit(MAX_BODY).read_to_vec()?;
        Ok(response.map(|_| body))
    });
    if !question.method.eq_ignore_ascii_case("GET") {
        // The server may be on this machine, and have changed it.
        ctx.host().forget();
    }
    match answer {
        Ok(response) => wanted.report(ctx, parts, &response),
        Err(problem) => {
            let report = if parts.status {
                dict! { "status" => 0 }
            } else {
                Dict::new()
            };
            report.insert("error", source::reason(&problem));
            Ok(report)
        }
    }
}

impl Wanted {
    fn report(&self, ctx: &Ctx, parts: &Parts, response: &Response<Vec<u8>>) -> Result<Dict> {
        let status = response.status();
        let body = Value::from_bytes(response.body());
        let code = i64::from(status.as_u16());
        if self.raise_error && !status.is_success() {
            let problem = format!("HTTP {code}: {}", status.canonical_reason().unwrap_or("Unknown"));
            return Ok(dict! { "status" => code, "error" => problem, "body" => body });
        }
        let report = dict! { "body" => &body };
        if let Some(path) = &self.text_out {
            ctx.host().write(path, response.body())?;
        }
        if parts.status {
            report.insert("status", code);
        }
        if self.headers {
            let title =
                |name: &str| name.split('-').map(natron_jinja::python::capitalize).collect::<Vec<_>>().join("-");
            let headers = response
                .headers()
                .iter()
                .map(|(name, value)| (title(name.as_str()), Value::from_bytes(value.as_bytes())));
            report.insert("headers", headers.collect::<Dict>());
        }
        let content_type =
            response.headers().get("content-type").and_then(|value| value.to_str().ok()).unwrap_or("json");
        let format = if self.decode_type == "auto" { content_type } else { &self.decode_type };
        let text = || body.as_str().ok_or_else(|| error!("the answer is not UTF-8"));
        match ["xml", "json", "yaml"].into_iter().find(|name| self.decode && format.contains(name)) {
            Some("json") => report.insert("dict", json::load(text()?, &LineMap::NONE)?),
            Some("yaml") => report.insert("dict", yaml::load_as(Dialect::Data, text()?, &LineMap::NONE)?),
            Some(_) => bail!("Natron cannot decode XML"),
            None if self.decode => report.insert("text", &body),
            None => {}
        }
        if parts.text {
            report.insert("text", body);
        }
        Ok(report)
    }
}
