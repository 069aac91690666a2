use natron_api::{Extras, FromValue, Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, path};

use crate::Ctx;

fn pretended_changes() -> Dict {
    dict! { "testing" => dict! { "old" => "Unchanged", "new" => "Something pretended to change" } }
}

/// Succeeds and does nothing, whatever its arguments.
#[derive(Params)]
pub(super) struct Nop {
    /// It is only a label.
    _name: Value,
}

impl State<Ctx> for Nop {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged("Success!").into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Succeeds with no changes.
#[derive(Params)]
pub(super) struct SucceedWithoutChanges {
    /// It is only a label.
    _name: Value,
    /// The comment to report.
    #[default("Success!")]
    comment: String,
}

impl State<Ctx> for SucceedWithoutChanges {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::unchanged(self.comment).into())
    }
}

/// Fails with no changes.
#[derive(Params)]
pub(super) struct FailWithoutChanges {
    /// It is only a label.
    _name: Value,
    /// The comment to report.
    #[default("Failure!")]
    comment: String,
}

impl State<Ctx> for FailWithoutChanges {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        Ok(Outcome::failed(self.comment, Dict::new()).into())
    }
}

/// Succeeds and reports a pretended change.
#[derive(Params)]
pub(super) struct SucceedWithChanges {
    /// It is only a label.
    _name: Value,
    /// The comment to report.
    #[default("Success!")]
    comment: String,
}

impl State<Ctx> for SucceedWithChanges {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        let apply = || Ok(Outcome::changed(self.comment, pretended_changes()));
        Ok(Plan::new("If we weren't testing, this would be successful with changes", pretended_changes(), apply)
            .reported_only()
            .into())
    }
}

/// Fails and reports a pretended change.
#[derive(Params)]
pub(super) struct FailWithChanges {
    /// It is only a label.
    _name: Value,
    /// The comment to report.
    #[default("Failure!")]
    comment: String,
}

impl State<Ctx> for FailWithChanges {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        let apply = || Ok(Outcome::failed(self.comment, pretended_changes()));
        Ok(Plan::new("If we weren't testing, this would be failed with changes", pretended_changes(), apply)
            .reported_only()
            .into())
    }
}

/// True, false, or `Random`.
#[derive(Clone, Copy)]
struct Coin {
    side: bool,
    tossed: bool,
}

impl FromValue for Coin {
    const KIND: &'static str = "boolean or Random";

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Bool(side) => Ok(Self { side: *side, tossed: false }),
            Value::Str(word) if word.eq_ignore_ascii_case("random") => {
                Ok(Self { side: fastrand::bool(), tossed: true })
            }
            _ => bail!("expected True, False or Random"),
        }
    }
}

/// Reports whatever it is told to.
#[derive(Params)]
pub(super) struct Configurable {
    /// It is only a label.
    _name: Value,
    /// Whether to report a pretended change.
    #[default(true)]
    changes: Coin,
    /// Whether to succeed.
    #[default(true)]
    result: Coin,
    /// The comment to report.
    #[default("")]
    comment: String,
    /// Warnings to report.
    warnings: Vec<String>,
    /// Fail under `test=True` too.
    #[default(false)]
    allow_test_mode_failure: bool,
}

impl State<Ctx> for Configurable {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        let changes = if self.changes.side { pretended_changes() } else { Dict::new() };
        let outcome = Outcome {
            result: Some(self.result.side),
            warnings: self.warnings,
            ..Outcome::changed(&self.comment, changes)
        };
        let mut prediction = outcome.clone();
        if self.result.side || self.result.tossed || !self.allow_test_mode_failure {
            prediction.result = (!self.changes.side && !self.changes.tossed).then_some(true);
        }
        if self.comment.is_empty() {
            prediction.comment = "This is a test".into();
        }
        let mut plan = Plan::new("", Dict::new(), || Ok(outcome));
        plan.prediction = prediction;
        Ok(plan.reported_only().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Shows some text as its comment.
#[derive(Params)]
pub(super) struct ShowNotification {
    /// It is only a label.
    _name: Value,
    /// The text, or a list of lines.
    text: Value,
}

impl State<Ctx> for ShowNotification {
    fn inspect(self, _: &Ctx) -> Result<Inspection<'_>> {
        if !self.text.is_truthy() {
            return Err(natron_data::bad_argument!("text", "is empty"));
        }
        let lines = self.text.to_vec().unwrap_or_else(|| vec![self.text]);
        Ok(Outcome::unchanged(lines.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")).into())
    }
}

/// Lists the watched states that changed.
#[derive(Params)]
pub(super) struct OnWatch {
    /// It is only a label.
    _name: Value,
    /// Whether to succeed.
    #[default(true)]
    result: Value,
    /// The comment to report.
    #[default("Watch statement fired.")]
    comment: String,
    /// The changes to report, in place of the list.
    changes: Option<Value>,
}

impl State<Ctx> for OnWatch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let label =
            |low: &Dict| format!("{}: {}", low.get("state").unwrap_or_default(), low.get("__id__").unwrap_or_default());
        let triggers: Vec<_> = ctx.current_state().iter().flat_map(|state| state.triggers.iter().map(label)).collect();
        let changes = match self.changes {
            Some(given) => given.as_dict().cloned().unwrap_or_default(),
            None => dict! { "Requisites with changes" => triggers },
        };
        Ok(Outcome { result: Some(self.result.is_truthy()), ..Outcome::changed(self.comment, changes) }.into())
    }
}

/// Fails unless pillar has some keys, with the right types.
#[derive(Params)]
pub(super) struct CheckPillar {
    /// It is only a label.
    _name: Ignored,
    /// Keys of any type.
    present: Vec<String>,
    /// Keys whose values must be booleans.
    boolean: Vec<String>,
    /// Keys whose values must be whole numbers.
    integer: Vec<String>,
    /// Keys whose values must be text.
    string: Vec<String>,
    /// Keys whose values must be lists.
    listing: Vec<String>,
    /// Keys whose values must be dictionaries.
    dictionary: Vec<String>,
    /// List the keys that passed too.
    #[default(false)]
    verbose: bool,
}

impl State<Ctx> for CheckPillar {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        type Check = (Vec<String>, &'static str, fn(&Value) -> bool);
        let checks: [Check; 6] = [
            (self.present, "present", |_| true),
            (self.boolean, "a boolean", |value| value.as_bool().is_some()),
            (self.integer, "an integer", |value| value.as_int().is_some()),
            (self.string, "text", |value| value.as_str().is_some()),
            (self.listing, "a list", |value| value.as_list().is_some()),
            (self.dictionary, "a dictionary", |value| value.as_dict().is_some()),
        ];
        if checks.iter().all(|(keys, ..)| keys.is_empty()) {
            bail!("name at least one pillar key to check");
        }
        let pillar = ctx.pillar().into();
        let mut lines = Vec::new();
        let mut passed = true;
        for (keys, wanted, fits) in checks {
            for key in keys {
                let fault = match path::get(&pillar, &key, ":").filter(|value| !value.is_none()) {
                    None => Some("missing".to_owned()),
                    Some(value) => (!fits(&value)).then(|| format!("not {wanted}")),
                };
                passed &= fault.is_none();
                if fault.is_some() || self.verbose {
                    lines.push(format!("Pillar key \"{key}\" is {}.", fault.as_deref().unwrap_or(wanted)));
                }
            }
        }
        Ok(Outcome { result: Some(passed), ..Outcome::unchanged(lines.join("\n")) }.into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
