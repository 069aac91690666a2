//! The value of a name or key that does not exist. It may be tested, defaulted and passed around; using it fails.

use std::rc::Weak;

use natron_data::{Code, Diagnostic, Object, Result, Str, Value, error};

pub(crate) trait Variables {
    /// What an undefined name may be a misspelling of.
    fn visible_names(&self, except: &str) -> Vec<Str>;
}

pub(crate) struct Missing {
    pub cause: Cause,
    /// A lenient one prints as nothing, is false, and loops as an empty list.
    pub strict: bool,
}

pub(crate) enum Cause {
    Variable { name: Str, frame: Weak<dyn Variables> },
    Member { owner: Value, key: Value, method_names: fn(&Value) -> Vec<&'static str> },
    Other(Diagnostic),
}

impl Object for Missing {
    fn type_name(&self) -> &'static str {
        "an undefined value"
    }

    fn repr(&self) -> String {
        "Undefined".into()
    }

    fn text(&self) -> String {
        String::new()
    }

    fn is_truthy(&self) -> bool {
        false
    }

    fn equals(&self, other: &Value) -> bool {
        is_undefined(other)
    }
}

impl Missing {
    fn error(&self) -> Diagnostic {
        match &self.cause {
            Cause::Variable { name, frame } => error!("Jinja variable '{name}' is undefined")
                .concerning(name)
                .suggest(name, frame.upgrade().map(|frame| frame.visible_names(name)).unwrap_or_default()),
            Cause::Member { owner, key, method_names } => missing_member(owner, key, method_names(owner)),
            Cause::Other(diagnostic) => diagnostic.clone(),
        }
    }
}

fn missing_member(owner: &Value, key: &Value, methods: Vec<&'static str>) -> Diagnostic {
    let shown = if key.is_hashable() { format!("{key:?}") } else { format!("that is {}", key.describe()) };
    let problem = match (owner, key) {
        (Value::Dict(_), _) => error!("the dictionary has no key {shown}"),
        (Value::None, _) => error!("the value is None, so it has no attribute or key {shown}"),
        (_, Value::Str(_)) => error!("{} has no attribute {shown}", owner.describe()),
        _ => error!("{} has no item {shown}", owner.describe()),
    };
    let keys = owner.as_dict().map(|dict| dict.keys()).unwrap_or_default();
    let candidates = keys.iter().filter_map(Value::as_str).chain(methods.iter().copied());
    problem
        .context("Jinja variable is undefined")
        .about(Code::MissingKey)
        .blaming(&key.to_str())
        .suggest(key.as_str().unwrap_or_default(), candidates)
}

pub fn is_undefined(value: &Value) -> bool {
    value.downcast::<Missing>().is_some()
}

/// Fails if the value is undefined, saying what was missing.
pub fn defined(value: &Value) -> Result<()> {
    value.downcast::<Missing>().map_or(Ok(()), |missing| Err(missing.error()))
}

/// Fails if the value is undefined, unless that is allowed.
#[inline]
pub(crate) fn usable(value: &Value) -> Result<()> {
    match value.downcast::<Missing>() {
        Some(missing) if missing.strict => Err(missing.error()),
        _ => Ok(()),
    }
}
