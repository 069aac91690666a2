//! Running the programs that this crate's modules work through.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use natron_api::{Inspection, Outcome};
use natron_data::{Dict, Result, Value, warning};
use natron_host::{Command, Output};
use natron_modules::{Ctx, set_status};

/// How many commands and writes the job has made. What is known of the machine holds while that stays the same.
pub(crate) type Moment = (u64, u64);

pub(crate) fn moment(ctx: &Ctx) -> Moment {
    (ctx.host().generation(), ctx.host().writes())
}

/// What programs have answered, and when.
#[derive(Default)]
struct Answers(RefCell<(Moment, HashMap<String, Rc<Output>>)>);

/// Runs a command that only looks, unless this job has run it since it last changed anything.
pub(crate) fn ask(ctx: &Ctx, command: &Command) -> Result<Rc<Output>> {
    let (host, answers, question) = (ctx.host(), ctx.caches().get::<Answers>(), format!("{command:?}"));
    // A state's `runas` applies to commands that name no user.
    let question = format!("{question} {:?}", ctx.current_state().and_then(|state| state.low.get("runas")));
    let moment = moment(ctx);
    if answers.0.borrow().0 != moment {
        answers.0.replace((moment, HashMap::new()));
    }
    if let Some(known) = answers.0.borrow().1.get(&question) {
        return Ok(known.clone());
    }
    let output = Rc::new(host.probe(command)?);
    answers.0.borrow_mut().1.insert(question, output.clone());
    Ok(output)
}

/// As [`ask`], for the output of a command that must succeed.
pub(crate) fn answer(ctx: &Ctx, command: &Command) -> Result<String> {
    let output = ask(ctx, command)?;
    if !output.success() {
        Output::clone(&output).check()?;
    }
    Ok(text(&output))
}

pub(crate) fn text(output: &Output) -> String {
    output.stdout_text().trim_end().to_owned()
}

/// The output of a command that only looks, and must succeed.
pub(crate) fn look(ctx: &Ctx, command: &Command) -> Result<String> {
    Ok(text(&ctx.host().probe(command)?.check()?))
}

/// The output of a command that changes the machine, and must succeed.
pub(crate) fn change(ctx: &Ctx, command: &Command) -> Result<String> {
    Ok(text(&ctx.host().run(command)?.check()?))
}

/// All that a command says, for a function that returns that whether or not it fails. Its status is the function's.
pub(crate) fn transcript(ctx: &Ctx, command: Command) -> Result<String> {
    let output = ctx.host().run(&command.merge_stderr(true))?;
    set_status(ctx, output.code);
    Ok(text(&output))
}

pub(crate) fn lines(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

/// Takes the named arguments that `is_known` accepts and that have a value, and warns of the others.
pub(crate) fn known_options(ctx: &Ctx, given: &Dict, is_known: impl Fn(&str) -> bool) -> Vec<(String, Value)> {
    let mut options = Vec::new();
    for (name, value, span) in given.spanned().into_iter().filter(|(_, value, _)| !value.is_none()) {
        if is_known(&name.to_str()) {
            options.push((name.to_string(), value));
        } else {
            ctx.warn(warning!("the argument `{name}` has no effect here").at(span));
        }
    }
    options
}

/// Whether a word is one of those in a text.
pub(crate) fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|own| own == word)
}

/// For a state that has nothing to do.
pub(crate) fn settled<'a>(comment: impl Into<String>) -> Result<Inspection<'a>> {
    Ok(Outcome::unchanged(comment).into())
}
