//! Answers to the questions that Debian packages ask when they are installed.

use natron_api::{Extra, Input, Inspection, Outcome, Params, Pipe, Plan, Rest, State, Template, function};
use natron_data::{Dict, Kind, Result, Value, bail, error, list};
use natron_host::Command;

use crate::source::Retrieval;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "debconf",
    doc: "Answer the questions that Debian packages ask when they are installed.",
    functions: &[GET_SELECTIONS, SET, SET_FILE, SET_TEMPLATE, SHOW],
    states: &[state::<Set>("set"), state::<SetFile>("set_file")],
};

const FORESEEN: &str = "debconf answer";
const HIDDEN: &str = "(password hidden)";

struct Answer {
    package: String,
    question: String,
    kind: String,
    value: String,
}

impl Answer {
    /// Each is one line for debconf, so a line break in any part would be read as another answer.
    fn line(&self) -> Result<String> {
        let Self { package, question, kind, value } = self;
        if [package, question, kind].iter().any(|word| word.is_empty() || word.contains(char::is_whitespace))
            || value.contains('\n')
        {
            bail!("the debconf answer to '{}' has a space or a line break where it cannot", question.escape_debug());
        }
        Ok(format!("{package} {question} {kind} {value}\n"))
    }
}

/// Answers go in on standard input, to keep passwords out of the process list.
fn preseed(ctx: &Ctx, lines: String) -> Result<bool> {
    ctx.host().run(&Command::new("debconf-set-selections").stdin(lines))?.check().map(|_| true)
}

/// The present value of each question, or none for one that debconf does not know.
fn values(ctx: &Ctx, answers: &[Answer]) -> Result<Vec<Option<String>>> {
    let requests: String = answers.iter().map(|answer| format!("GET {}\n", answer.question)).collect();
    let replies = ctx.host().probe(&Command::new("debconf-communicate").stdin(requests))?;
    let replies = replies.stdout_text();
    let foreseen = ctx.host().foreseen(FORESEEN);
    let real =
        replies.lines().map(|reply| reply.strip_prefix("0 ").or((reply == "0").then_some("")).map(str::to_owned));
    let padded = answers.iter().zip(real.chain(std::iter::repeat(None)));
    Ok(padded.map(|(answer, real)| foreseen.get(&answer.question).map(Value::to_string).or(real)).collect())
}

/// Returns every answer, as `[question, type, value]`, by package. It needs `debconf-utils`.
#[function]
fn get_selections(
    ctx: &Ctx,
    /// Include the questions whose answer is empty.
    #[default(true)]
    fetchempty: bool,
) -> Result<Dict> {
    let listing = ctx.host().probe(&Command::new("debconf-get-selections"))?.check()?;
    let selections = Dict::new();
    for line in listing.stdout_text().lines().filter(|line| !line.starts_with('#')) {
        if let [package, question, kind, value] = line.splitn(4, '\t').collect::<Vec<_>>()[..]
            && (fetchempty || !value.is_empty())
        {
            let answers = selections.get(package).and_then(|answers| answers.as_list().cloned()).unwrap_or_default();
            answers.push(list![question, kind, value]);
            selections.insert(package, answers);
        }
    }
    Ok(selections)
}

/// Returns the answers of one package.
#[function]
fn show(
    ctx: &Ctx,
    /// The package's name.
    name: String,
) -> Result<Option<Value>> {
    Ok(get_selections(ctx, true)?.get(&*name))
}

/// Sets one answer.
#[function]
fn set(
    ctx: &Ctx,
    /// The package's name.
    package: String,
    /// The question, such as `tzdata/Areas`.
    question: String,
    /// The question's type, such as `string`, `boolean` or `select`.
    type_: String,
    /// The answer.
    value: String,
    /// More words of the answer.
    extra: Rest,
) -> Result<bool> {
    let value = extra.0.iter().fold(value, |value, word| format!("{value} {word}"));
    preseed(ctx, Answer { package, question, kind: type_, value }.line()?)
}

fn fetch(ctx: &Ctx, source: &str, saltenv: Option<String>) -> Result<std::path::PathBuf> {
    let saltenv = saltenv.unwrap_or_else(|| ctx.saltenv().to_string());
    let cached = crate::cp::cached_copy(ctx, source, &saltenv, Retrieval::default())?;
    cached.ok_or_else(|| error!("the file of answers was not found").with_kind(Kind::Missing))
}

/// Sets the answers in a file.
#[function]
pub(crate) fn set_file(
    ctx: &Ctx,
    /// The file of answers, as a `salt://` or web address, or a path.
    path: String,
    /// The environment that a `salt://` file comes from.
    saltenv: Option<String>,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<bool> {
    preseed(ctx, ctx.host().read_text(fetch(ctx, &path, saltenv)?)?)
}

fn render(ctx: &Ctx, local: &std::path::Path, engine: &str, variables: [Option<Dict>; 2]) -> Result<String> {
    let context = Dict::new();
    for more in variables.iter().flatten() {
        context.update(more);
    }
    let template = Template {
        input: Input::Local(local),
        pipe: Pipe::Engine(engine),
        saltenv: &ctx.saltenv(),
        sls: None,
        context: &context,
    };
    Ok(ctx.render(&template)?.to_string())
}

/// Sets the answers in a template.
#[function]
fn set_template(
    ctx: &Ctx,
    /// The file of answers, as a `salt://` or web address, or a path.
    path: String,
    /// The template engine to render the file with.
    template: String,
    /// Variables for the template.
    context: Option<Dict>,
    /// Variables for the template, which `context` overrides.
    defaults: Option<Dict>,
    /// The environment that a `salt://` file comes from.
    saltenv: Option<String>,
    /// Other named arguments are accepted, and have no effect.
    _kwargs: Extra,
) -> Result<bool> {
    preseed(ctx, render(ctx, &fetch(ctx, &path, saltenv)?, &template, [defaults, context])?)
}

/// Sets a package's answers.
#[derive(Params)]
struct Set {
    /// The package.
    name: String,
    /// For each question, a dictionary of `type` and `value`.
    data: Dict,
}

impl Set {
    fn answer(&self, question: &Value, given: &Value) -> Result<Answer> {
        let field = |name| given.as_dict()?.get(name);
        let (Some(kind), Some(value)) = (field("type"), field("value")) else {
            return Err(error!("the question '{question}' needs a `type` and a `value`").at(self.data.span(question)));
        };
        let is_yes = value.is_truthy() && !value.to_str().eq_ignore_ascii_case("false");
        let value = if kind == "boolean" { is_yes.to_string() } else { value.to_string() };
        let answer =
            Answer { package: self.name.clone(), question: question.to_string(), kind: kind.to_string(), value };
        answer.line().map(|_| answer)
    }
}

impl State<Ctx> for Set {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let answers = self
            .data
            .items()
            .iter()
            .map(|(question, given)| self.answer(question, given))
            .collect::<Result<Vec<_>>>()?;
        let present = values(ctx, &answers)?;
        let differing =
            answers.into_iter().zip(present).filter(|(answer, present)| present.as_ref() != Some(&answer.value));
        let due: Vec<_> = differing.map(|(answer, _)| answer).collect();
        if due.is_empty() {
            return Ok(Outcome::unchanged("All specified answers are already set").into());
        }
        let shown = |lead: &str| -> Dict {
            let value =
                |answer: &Answer| format!("{lead}{}", if answer.kind == "password" { HIDDEN } else { &answer.value });
            due.iter().map(|answer| (&answer.question, value(answer))).collect()
        };
        let predicted = shown("New value: ");
        let outcome = Outcome::changed("The answers were set", shown(""));
        let lines = due.iter().map(Answer::line).collect::<Result<_>>()?;
        let foresee = move || {
            for answer in due.iter() {
                ctx.host().foresee(FORESEEN, &answer.question, (&answer.value).into());
            }
            Ok(())
        };
        Ok(Plan::new("The answers would be set", predicted, move || preseed(ctx, lines).map(|_| outcome))
            .foreseen(foresee)
            .into())
    }
}

/// Sets the answers in a file, on every run. As in Salt, it reports no changes.
#[derive(Params)]
struct SetFile {
    /// It is only a label.
    _name: natron_api::Ignored,
    /// The file of answers, as a `salt://` or web address, or a path.
    #[source]
    source: String,
    /// The template engine to render the file with.
    template: Option<String>,
    /// Variables for the template.
    context: Option<Dict>,
    /// Variables for the template, which `context` overrides.
    defaults: Option<Dict>,
}

impl State<Ctx> for SetFile {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let local = fetch(ctx, &self.source, None)?;
        let lines = match &self.template {
            Some(engine) => render(ctx, &local, engine, [self.defaults, self.context])?,
            None => ctx.host().read_text(&local)?,
        };
        let apply = move || preseed(ctx, lines).map(|_| Outcome::unchanged("Debconf selections were set."));
        Ok(Plan::new("Debconf selections would have been set.", Dict::new(), apply).reported_only().into())
    }
}
