//! Evaluates expressions.

use std::fmt::Write;
use std::rc::Rc;

use natron_data::{Diagnostic, Dict, List, Result, Span, Str, Value, bail, error};

use super::frame::Cell;
use super::macros::Closure;
use super::modules::Blocks;
use super::{Frame, Vm};
use crate::ast::{Applied, Argument, Expr, Kind, Operation, Var};
use crate::dynamic::unwrap;
use crate::library::{Builtin, escaped};
use crate::limits::check_text;
use crate::python::{self, Comparison, Operator};
use crate::undefined::{Cause, Missing};
use crate::{Args, Filter, Test, defined, dynamic, wrap};

impl Vm<'_> {
    #[inline]
    pub(super) fn eval(&mut self, expr: &Expr, frame: &Rc<Frame>) -> Result<Value> {
        match &expr.kind {
            Kind::Constant(value) => Ok(value.clone()),
            Kind::Variable(var) => Ok(self.variable(*var, frame)),
            _ => self.compute(expr, frame).map_err(|problem| problem.at(frame.template.span(expr.line))),
        }
    }

    pub(super) fn holds(&mut self, condition: &Expr, frame: &Rc<Frame>) -> Result<bool> {
        python::truth(&self.eval(condition, frame)?).map_err(|problem| problem.at(frame.template.span(condition.line)))
    }

    fn compute(&mut self, expr: &Expr, frame: &Rc<Frame>) -> Result<Value> {
        match &expr.kind {
            Kind::Constant(_) | Kind::Variable(_) => self.eval(expr, frame),
            Kind::List(items) => self.eval_all(items, frame).map(|items| List::from(items).into()),
            Kind::Tuple(items) => self.eval_all(items, frame).and_then(python::tuple),
            Kind::Dict(pairs) => self.dict(pairs, frame),
            Kind::Record(keys, values) => self.record(keys, values, frame),
            Kind::Attribute(owner, name) => self.eval(owner, frame).and_then(|owner| self.attribute(&owner, name)),
            Kind::Item(pair) => self.eval_pair(pair, frame).and_then(|[owner, key]| self.item(&owner, &key)),
            Kind::Slice(owner, bounds) => self.slice(owner, bounds, frame),
            Kind::Call(callee, arguments) => self.eval_call(callee, arguments, frame, expr.line),
            Kind::Filter(parts) => {
                self.eval(&parts.0, frame).and_then(|value| self.apply_filter(&parts.1, value, frame))
            }
            Kind::Test(parts) => self.eval(&parts.0, frame).and_then(|value| self.apply_test(&parts.1, &value, frame)),
            Kind::Not(operand) => self.holds(operand, frame).map(|holds| Value::Bool(!holds)),
            Kind::Negative(operand) => self.eval(operand, frame).and_then(|value| python::negative(&value)),
            Kind::Positive(operand) => self.eval(operand, frame).and_then(|value| python::positive(&value)),
            Kind::Arithmetic(first, rest) => self.eval(first, frame).and_then(|first| self.operate(first, rest, frame)),
            Kind::And(operands) => self.short_circuit(false, operands, frame),
            Kind::Or(operands) => self.short_circuit(true, operands, frame),
            Kind::Concat(parts) => self.concat(parts, frame),
            Kind::Compare(first, rest) => self.compare_chain(first, rest, frame),
            Kind::Conditional(parts) => self.conditional(parts, frame),
        }
    }

    pub(super) fn variable(&self, var: Var, frame: &Rc<Frame>) -> Value {
        let name = frame.name(var);
        let found = match frame.get(var) {
            Cell::Value(value) => return value,
            Cell::Context => frame.context.get(name).or_else(|| self.builtin(name, frame)),
            Cell::Undefined => None,
        };
        found.unwrap_or_else(|| {
            self.missing(Cause::Variable { name: name.clone(), frame: Rc::<Frame>::downgrade(frame) })
        })
    }

    fn builtin(&self, name: &str, frame: &Frame) -> Option<Value> {
        if name == "self" {
            return Some(wrap(Blocks(Rc::downgrade(&frame.context))));
        }
        self.dialect
            .all_functions()
            .find(|(known, _)| *known == name)
            .map(|(name, function)| wrap(Builtin(name, *function)))
    }

    fn eval_all(&mut self, items: &[Expr], frame: &Rc<Frame>) -> Result<Vec<Value>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.eval(item, frame)?);
        }
        Ok(values)
    }

    fn eval_pair(&mut self, [left, right]: &[Expr; 2], frame: &Rc<Frame>) -> Result<[Value; 2]> {
        Ok([self.eval(left, frame)?, self.eval(right, frame)?])
    }

    fn dict(&mut self, pairs: &[(Expr, Expr)], frame: &Rc<Frame>) -> Result<Value> {
        let dict = Dict::new();
        for (key, value) in pairs {
            let span = frame.template.span(key.line);
            let (key, value) = (self.eval(key, frame)?, self.eval(value, frame)?);
            python::check_key(&key).map_err(|problem| problem.at(span))?;
            dict.insert_at(key, value, span);
        }
        Ok(dict.into())
    }

    fn record(&mut self, keys: &Dict, values: &[Expr], frame: &Rc<Frame>) -> Result<Value> {
        let dict = keys.shallow_copy();
        // Nothing else can reach the new dict, so it may stay borrowed.
        for (entry, value) in dict.map_mut().values_mut().zip(values) {
            entry.value = self.eval(value, frame)?;
        }
        Ok(dict.into())
    }

    fn slice(&mut self, owner: &Expr, bounds: &[Option<Expr>; 3], frame: &Rc<Frame>) -> Result<Value> {
        let owner = self.eval(owner, frame)?;
        let mut values = [Value::None, Value::None, Value::None];
        for (value, bound) in values.iter_mut().zip(bounds) {
            if let Some(bound) = bound {
                *value = self.eval(bound, frame)?;
            }
        }
        self.made(python::slice(&owner, &values)?)
    }

    pub(super) fn operate(&mut self, mut left: Value, rest: &[Operation], frame: &Rc<Frame>) -> Result<Value> {
        for Operation { operator, right, line } in rest {
            let right = self.eval(right, frame)?;
            left = self.binary(*operator, left, right).map_err(|problem| problem.at(frame.template.span(*line)))?;
        }
        Ok(left)
    }

    pub(super) fn binary(&mut self, operator: Operator, left: Value, right: Value) -> Result<Value> {
        let is_text = left.as_str().is_some() && right.as_str().is_some();
        if operator == Operator::Add && is_text && (self.is_safe(&left) || self.is_safe(&right)) {
            return self.join_escaped(&[left, right]);
        }
        self.made(python::binary(operator, &left, &right)?)
    }

    fn join_escaped(&mut self, parts: &[Value]) -> Result<Value> {
        let parts = parts.iter().map(|part| escaped(self, part)).collect::<Result<Vec<_>>>()?;
        let joined = python::join("", &parts)?;
        Ok(self.mark_safe(&joined))
    }

    fn short_circuit(&mut self, stops_on: bool, operands: &[Expr], frame: &Rc<Frame>) -> Result<Value> {
        let mut value = self.eval(&operands[0], frame)?;
        for operand in &operands[1..] {
            if python::truth(&value)? == stops_on {
                break;
            }
            value = self.eval(operand, frame)?;
        }
        Ok(value)
    }

    pub(super) fn concat(&mut self, parts: &[Expr], frame: &Rc<Frame>) -> Result<Value> {
        if self.autoescape {
            let parts = self.eval_all(parts, frame)?;
            return self.join_escaped(&parts);
        }
        let mut joined = String::with_capacity(64);
        for part in parts {
            match self.eval(part, frame)? {
                Value::Str(text) => joined.push_str(&text),
                Value::Int(number) => _ = write!(joined, "{number}"),
                other => joined.push_str(&python::text(&other)?),
            }
            check_text(joined.len())?;
        }
        self.made(joined.into())
    }

    fn compare_chain(&mut self, first: &Expr, rest: &[(Comparison, Expr)], frame: &Rc<Frame>) -> Result<Value> {
        let mut left = self.eval(first, frame)?;
        for (comparison, right) in rest {
            let right = self.eval(right, frame)?;
            if !self.compare(*comparison, &left, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn conditional(
        &mut self,
        (condition, then, otherwise): &(Expr, Expr, Option<Expr>),
        frame: &Rc<Frame>,
    ) -> Result<Value> {
        if self.holds(condition, frame)? {
            return self.eval(then, frame);
        }
        let Some(otherwise) = otherwise else {
            let cause = Cause::Other(error!("the value is undefined, as its `if` was false and it has no `else`"));
            // This one prints as nothing even in a strict template.
            return Ok(Value::object(Missing { cause, strict: false }));
        };
        self.eval(otherwise, frame)
    }

    pub(super) fn arguments(&mut self, arguments: &[Argument], frame: &Rc<Frame>) -> Result<Args> {
        let mut args = Args::default();
        for argument in arguments {
            match argument {
                Argument::Positional(value) => args.positional.push(self.eval(value, frame)?),
                Argument::Spread(items) => args.positional.extend(python::collect(&self.eval(items, frame)?)?),
                Argument::Named(name, value) => add_named(&mut args, name.clone(), self.eval(value, frame)?)?,
                Argument::SpreadNamed(dict) => {
                    for (name, value) in crate::Arg::new("**", self.eval(dict, frame)?).dict()?.items() {
                        let Value::Str(name) = name else { bail!("the keys of a `**` argument must be text") };
                        add_named(&mut args, name, value)?;
                    }
                }
            }
        }
        Ok(args)
    }

    fn eval_call(&mut self, callee: &Expr, arguments: &[Argument], frame: &Rc<Frame>, line: u32) -> Result<Value> {
        let callee = if let Kind::Attribute(owner, name) = &callee.kind {
            let owner = self.eval(owner, frame)?;
            if let Some(method) = python::method(&owner, name) {
                let args = self.arguments(arguments, frame)?;
                return method.call(self, name, args).and_then(|result| self.made(result));
            }
            self.attribute(&owner, name)?
        } else {
            self.eval(callee, frame)?
        };
        let args = self.arguments(arguments, frame)?;
        self.call_at(&callee, args, frame.template.span(line))
    }

    pub(super) fn call_at(&mut self, callee: &Value, args: Args, span: Span) -> Result<Value> {
        self.call(callee, args).map_err(|problem| match unwrap::<Closure>(callee) {
            _ if !problem.span().is_known() || problem.span() == span => problem,
            Some(closure) => problem.note(format!("in the macro `{}`, called at", closure.definition.name), span),
            None => problem.note("called at", span),
        })
    }

    pub fn call(&mut self, callee: &Value, args: Args) -> Result<Value> {
        defined(callee)?;
        let Some(object) = dynamic(callee) else { bail!("{} cannot be called", callee.describe()) };
        object.call(self, args)
    }

    pub(super) fn apply_filter(&mut self, filter: &Applied<Filter>, value: Value, frame: &Rc<Frame>) -> Result<Value> {
        let args = self.arguments(&filter.arguments, frame)?;
        let result = match &filter.function {
            Ok(function) => {
                // These look at an object, or hand it on. To the others, a foreign date or path means its text.
                let takes_objects = matches!(&*filter.name, "attr" | "default" | "d" | "pprint" | "yaml");
                let is_text = dynamic(&value).is_some_and(|object| {
                    object.is_foreign() && !takes_objects && object.length().is_none() && object.iter().is_none()
                });
                let value = if is_text { value.to_str().into() } else { value };
                function(self, value, args).map_err(|problem| blame("filter", &filter.name, problem))?
            }
            Err(unknown) => self.apply_addition("filter", &filter.name, value, args, unknown)?,
        };
        self.made(result)
    }

    fn apply_test(&mut self, test: &Applied<Test>, value: &Value, frame: &Rc<Frame>) -> Result<Value> {
        let args = self.arguments(&test.arguments, frame)?;
        match &test.function {
            Ok(function) => {
                function(self, value, args).map(Value::Bool).map_err(|problem| blame("test", &test.name, problem))
            }
            Err(unknown) => self.apply_addition("test", &test.name, value.clone(), args, unknown),
        }
    }

    /// Applies a `filter` or `test` of the host's. `unknown` is the error if the host lacks it too.
    pub(crate) fn apply_addition(
        &mut self,
        kind: &str,
        name: &str,
        value: Value,
        mut args: Args,
        unknown: &natron_data::Diagnostic,
    ) -> Result<Value> {
        let function = self.host().addition(kind, name).ok_or_else(|| unknown.clone())??;
        args.positional.insert(0, value);
        self.call(&function, args).map_err(|problem| problem.context(format_args!("in the {kind} `{name}`")))
    }
}

fn add_named(args: &mut Args, name: Str, value: Value) -> Result<()> {
    if args.named.iter().any(|(given, _)| *given == name) {
        bail!("the argument '{name}' is given twice");
    }
    args.named.push((name, value));
    Ok(())
}

fn blame(what: &str, name: &str, problem: Diagnostic) -> Diagnostic {
    problem.context(format_args!("in the {what} `{name}`"))
}
