//! States that call a function until it gives what is expected.

use natron_api::{Args, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Kind, Result, Value, bad_argument, dict, error};
use natron_target::{Minion, Target};

use crate::source::render_text;
use crate::waiting::{keep_trying, seconds};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "loop",
    doc: "Wait until a function gives what is expected.",
    functions: &[],
    states: &[state::<Until>("until"), state::<UntilNoEval>("until_no_eval")],
};

#[derive(Params)]
struct Patience {
    /// The seconds between calls.
    #[default(1)]
    period: f64,
    /// The seconds after which to fail.
    #[default(60)]
    timeout: f64,
}

impl Patience {
    /// Whether the function's result came to pass the test, and after how many calls.
    fn wait(&self, ctx: &Ctx, name: &str, args: &Args, test: impl Fn(Value) -> Result<bool>) -> Result<(bool, usize)> {
        let mut calls = 0;
        keep_trying(ctx, seconds("timeout", self.timeout)?, seconds("period", self.period)?, || {
            calls += 1;
            let args = Args { positional: args.positional.clone(), named: args.named.shallow_copy() };
            Ok((test(ctx.call(name, args)?)?, calls))
        })
    }
}

/// An earlier state may yet supply a site's own function.
fn require_function(ctx: &Ctx, name: &str) -> Result<()> {
    let unavailable = || error!("Module.function \"{name}\" is unavailable.").with_kind(Kind::Missing);
    ctx.has_function(name).then_some(()).ok_or_else(unavailable)
}

fn holds(ctx: &Ctx, expression: &str, variables: &Dict) -> Result<bool> {
    Ok(render_text(ctx, &format!("{{% if {expression} %}}yes{{% endif %}}"), "jinja", variables)? == "yes")
}

/// A Python expression in Jinja's words, which differ in a few built-in functions and in `is`.
fn as_jinja(condition: &str) -> String {
    let (mut jinja, mut closings) = (String::new(), Vec::new());
    let mut rest = condition;
    while let Some(first) = rest.chars().next() {
        let is_word = |symbol: char| symbol.is_alphanumeric() || "_.".contains(symbol);
        let length = match first {
            '\'' | '"' => {
                let mut is_escaped = true;
                let closes = |symbol| {
                    !std::mem::replace(&mut is_escaped, false) && {
                        is_escaped = symbol == '\\';
                        symbol == first
                    }
                };
                rest.find(closes).map_or(rest.len(), |end| end + 1)
            }
            _ if is_word(first) => rest.find(|symbol| !is_word(symbol)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        let filter = match token {
            "len" => Some(")|length)"),
            "int" => Some(")|int)"),
            "float" => Some(")|float)"),
            "str" => Some(")|string)"),
            _ => None,
        };
        match (token, filter.zip(after.strip_prefix('('))) {
            (_, Some((closing, inside))) => {
                jinja += "((";
                closings.push(closing);
                rest = inside;
            }
            ("(", _) => {
                jinja += token;
                closings.push(")");
            }
            (")", _) => jinja += closings.pop().unwrap_or(token),
            ("None" | "True" | "False", _) => jinja += &token.to_lowercase(),
            _ => jinja += token,
        }
    }
    jinja
}

/// Calls a function until a condition on its result holds.
#[derive(Params)]
struct Until {
    /// The function.
    name: String,
    /// Its positional arguments.
    m_args: Vec<Value>,
    /// Its named arguments.
    m_kwargs: Option<Dict>,
    /// An expression in which `m_ret` is the result. Jinja evaluates it, with Python's `len`, `int`, `float` and `str`.
    condition: String,
    patience: Patience,
}

impl State<Ctx> for Until {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, m_args, m_kwargs, condition, patience } = self;
        require_function(ctx, &name)?;
        let would = format!("The execution module {name} will be run");
        let apply = move || {
            let (expression, args) =
                (as_jinja(&condition), Args { positional: m_args, named: m_kwargs.unwrap_or_default() });
            let test = |result: Value| {
                holds(ctx, &expression, &dict! { "m_ret" => result })
                    .map_err(|problem| problem.in_argument("condition"))
            };
            Ok(match patience.wait(ctx, &name, &args, test)? {
                (true, _) => Outcome::unchanged(format!("Condition {condition} was met")),
                (false, _) => {
                    Outcome::failed(format!("Timed out while waiting for condition {condition}"), Dict::new())
                }
            })
        };
        Ok(Plan::new(would, Dict::new(), apply).reported_only().into())
    }
}

/// Calls a function until its result compares with a value as asked.
#[derive(Params)]
struct UntilNoEval {
    /// The function.
    name: String,
    /// What to compare its result with.
    expected: Value,
    /// `eq`, `ne`, `lt`, `le`, `gt`, `ge`, `contains`, `is_`, `is_not` or `data.subdict_match`. It may also be an
    /// execution function, which is given the result and `expected`.
    #[default("eq")]
    compare_operator: String,
    patience: Patience,
    /// The seconds to wait before the first call.
    #[default(0)]
    init_wait: f64,
    /// The function's positional arguments.
    args: Vec<Value>,
    /// Its named arguments.
    kwargs: Option<Dict>,
}

const SUBDICT_MATCH: &str = "data.subdict_match";

fn comparison(operator: &str) -> Option<&'static str> {
    Some(match operator.trim_matches('_') {
        "eq" => "result == expected",
        "ne" => "result != expected",
        "lt" => "result < expected",
        "le" => "result <= expected",
        "gt" => "result > expected",
        "ge" => "result >= expected",
        "contains" => "expected in result",
        "is" => "result is sameas(expected)",
        "is_not" => "result is not sameas(expected)",
        _ => return None,
    })
}

impl State<Ctx> for UntilNoEval {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, expected, compare_operator: operator, patience, init_wait, args, kwargs } = self;
        require_function(ctx, &name)?;
        let expression = comparison(&operator);
        if expression.is_none() && operator != SUBDICT_MATCH && !ctx.has_function(&operator) {
            return Err(bad_argument!(
                "compare_operator",
                "is no operator or function: Invalid operator \"{operator}\" supplied."
            ));
        }
        let init_wait = seconds("init_wait", init_wait)?;
        let would = format!("Would have waited for \"{name}\" to produce \"{expected}\".");
        let apply = move || {
            if !init_wait.is_zero() {
                ctx.host().sleep(init_wait);
            }
            let test = |result: Value| match expression {
                Some(expression) => holds(ctx, expression, &dict! { "result" => result, "expected" => &expected }),
                None if operator == SUBDICT_MATCH => {
                    let (none, data) = (Dict::new(), result.as_dict().cloned().unwrap_or_default());
                    let minion = Minion { id: "", grains: &data, pillar: &none };
                    Ok(Target::parse("grain", &expected.to_str(), &none)?.matches(&minion))
                }
                None => Ok(ctx.call(&operator, Args::of([result, expected.clone()]))?.is_truthy()),
            };
            Ok(
                match patience.wait(ctx, &name, &Args { positional: args, named: kwargs.unwrap_or_default() }, test)? {
                    (true, calls) => {
                        Outcome::unchanged(format!("Call provided the expected results in {calls} attempts"))
                    }
                    (false, calls) => Outcome::failed(
                        format!("Call did not produce the expected result after {calls} attempts"),
                        Dict::new(),
                    ),
                },
            )
        };
        Ok(Plan::new(would, Dict::new(), apply).reported_only().into())
    }
}

#[cfg(test)]
mod tests {
    use super::as_jinja;

    #[test]
    fn built_in_functions_become_filters_outside_strings() {
        assert_eq!(as_jinja("len(m_ret.keys()) > int('len(\\'')"), "((m_ret.keys())|length) > (('len(\\'')|int)");
        assert_eq!(as_jinja("m_ret is not None"), "m_ret is not none");
    }

    #[test]
    fn text_without_their_names_is_left_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..12))
                .filter_map(|_| random.choice("a( )'\"\\é.".chars().collect::<Vec<_>>()))
                .collect();
            assert_eq!(as_jinja(&text), text);
        }
    }
}
