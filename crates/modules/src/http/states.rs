//! States that check a server's answer.

use natron_api::{Inspection, Outcome, Params, Plan, State, Unsupported};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict};

use super::{Interval, Parts, Question, Wanted, ask};
use crate::Ctx;
use crate::waiting::{keep_trying, seconds};

#[derive(Params)]
struct Check {
    /// The address.
    name: String,
    /// Text that the body must hold.
    match_: Option<String>,
    /// `string`, or `pcre` if `match` is a regular expression.
    #[default("string")]
    match_type: String,
    /// The status that the answer must have.
    status: Option<Value>,
    /// `string`, `list` if `status` lists several, or `pcre` if it is a regular expression.
    #[default("string")]
    status_type: String,
    /// The address that a preview asks. Without it, a preview sends nothing.
    test_url: Option<String>,
    question: Question,
    wanted: Wanted,
    interval: Interval,
    /// The body is always given under `text`.
    _text: natron_api::Ignored,
    _cookies: Unsupported,
    _data_render: Unsupported,
    _decode_out: Unsupported,
    _formdata: Unsupported,
    _header_render: Unsupported,
    _headers_out: Unsupported,
    _opts: Unsupported,
    _persist_session: Unsupported,
}

impl Check {
    fn vet(&self) -> Result<()> {
        if self.match_.is_none() && self.status.is_none() {
            bail!("Either match text (match) or a status code (status) is required.");
        }
        if !["string", "pcre"].contains(&&*self.match_type) {
            return Err(bad_argument!("match_type", "must be `string` or `pcre`"));
        }
        if !["string", "list", "pcre"].contains(&&*self.status_type) {
            return Err(bad_argument!("status_type", "must be `string`, `list` or `pcre`"));
        }
        self.judge(Dict::new()).map(drop)
    }

    fn judge(&self, answer: Dict) -> Result<Outcome> {
        let part = |key| answer.get(key).map_or_else(String::new, |part| part.to_string());
        let fits = |pattern: &str, key| Regex::new(pattern, Flags::default())?.is_found(&part(key));
        let mut findings = Vec::new();
        match &self.match_ {
            Some(pattern) if self.match_type == "pcre" => {
                findings.push((format!("Match pattern \"{pattern}\" was"), fits(pattern, "text")?));
            }
            Some(text) => {
                findings.push((
                    format!("Match text \"{text}\" was"),
                    answer.contains("text") && part("text").contains(text),
                ));
            }
            None => {}
        }
        if let Some(status) = &self.status {
            let got = part("status");
            findings.push(match status.to_vec() {
                Some(listed) if listed.iter().any(|one| *one.to_str() == got) => (format!("Status {got} was"), true),
                Some(_) => (format!("Statuses {status} were"), false),
                None if self.status_type == "pcre" => {
                    (format!("Status pattern \"{status}\" was"), fits(&status.to_str(), "status")?)
                }
                None => (format!("Status {status} was"), *status.to_str() == got),
            });
        }
        let sentence = |(what, found): &(String, bool)| format!("{what} {}found.", if *found { "" } else { "not " });
        let comment = findings.iter().map(sentence).collect::<Vec<_>>().join(" ");
        let result = Some(findings.iter().all(|(_, found)| *found));
        Ok(Outcome { result, ..Outcome::unchanged(comment) }.with("data", answer))
    }

    fn ask(&self, ctx: &Ctx, url: &str) -> Result<Dict> {
        ask(ctx, url, &self.question, &self.wanted, &Parts { status: true, text: true })
    }

    /// With `takes_any_answer`, it waits only for a server that reports no error, and then judges what that said.
    fn plan(self, ctx: &Ctx, wait_for: f64, takes_any_answer: bool) -> Result<Inspection<'_>> {
        self.vet()?;
        let limit = seconds("wait_for", wait_for)?;
        let pause = seconds("request_interval", self.interval.request_interval)?;
        let check = std::rc::Rc::new(self);
        let previewed = check.clone();
        let attempt = move || {
            let answer = check.ask(ctx, &check.name)?;
            let is_final = takes_any_answer && !answer.contains("error");
            check.judge(answer).map(|outcome| (is_final || outcome.result == Some(true), outcome))
        };
        let apply = move || keep_trying(ctx, limit, pause, attempt).map(|(_, outcome)| outcome);
        let predict = move |prediction: Outcome| match &previewed.test_url {
            None => Ok(prediction.with("data", dict! { "test" => true })),
            Some(url) => previewed.judge(previewed.ask(ctx, url)?).map(|outcome| {
                let comment =
                    format!("{} (TEST MODE, TEST URL WAS: {})", outcome.comment, crate::source::Url(url.clone()));
                Outcome { result: None, comment, ..outcome }
            }),
        };
        Ok(Plan::new("The request would be made. (TEST MODE)", Dict::new(), apply).predicted_by(predict).into())
    }
}

/// Makes a request, and fails unless the answer has the text or the status that is asked for.
#[derive(Params)]
pub(super) struct Query {
    check: Check,
    /// The seconds for which to try again, while the server cannot be reached or reports an error.
    #[default(0)]
    wait_for: f64,
}

impl State<Ctx> for Query {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.check.plan(ctx, self.wait_for, true)
    }

    fn vet(&self) -> Result<()> {
        self.check.vet()
    }
}

/// Repeats a request until the answer has the text or the status that is asked for.
#[derive(Params)]
pub(super) struct WaitForSuccessfulQuery {
    check: Check,
    /// The seconds after which to fail.
    #[default(300)]
    wait_for: f64,
}

impl State<Ctx> for WaitForSuccessfulQuery {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.check.plan(ctx, self.wait_for, false)
    }

    fn vet(&self) -> Result<()> {
        self.check.vet()
    }
}
