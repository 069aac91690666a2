//! Runs statements.

use std::rc::Rc;

use natron_data::{Result, Span, Value, bail, error};

use super::macros::Closure;
use super::{Frame, Module, Vm};
use crate::ast::{Applied, Body, Expr, Kind, Macro, Statement, Stmt, Target};
use crate::dynamic::unwrap;
use crate::library::{Namespace, escape};
use crate::undefined::usable;
use crate::{Args, Filter, defined, python, wrap};

/// How a run of statements ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Next,
    Break,
    Continue,
}

impl Vm<'_> {
    pub(super) fn run_body(&mut self, body: &Body, frame: &Rc<Frame>) -> Result<Flow> {
        frame.enter(body.scope);
        self.run_all(&body.statements, frame)
    }

    pub(super) fn run_all(&mut self, statements: &[Statement], frame: &Rc<Frame>) -> Result<Flow> {
        for statement in statements {
            let flow = self.run(statement, frame)?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    pub(super) fn run(&mut self, statement: &Statement, frame: &Rc<Frame>) -> Result<Flow> {
        let span = frame.template.span(statement.line);
        self.dispatch(&statement.kind, frame, span).map_err(|problem| problem.at(span))
    }

    fn dispatch(&mut self, statement: &Stmt, frame: &Rc<Frame>, span: Span) -> Result<Flow> {
        let done = match statement {
            Stmt::If(branches, otherwise) => return self.run_if(branches, otherwise, frame),
            Stmt::For(each) => return self.run_for(each, frame),
            Stmt::Break => return Ok(Flow::Break),
            Stmt::Continue => return Ok(Flow::Continue),
            Stmt::With(pairs, body) => return self.run_with(pairs, body, frame),
            Stmt::Autoescape(enabled, body) => return self.run_autoescape(enabled, body, frame),
            Stmt::Capture(target, filters, body) => {
                return self.run_capture(target.as_ref(), filters, body, frame, span);
            }
            Stmt::Text(text) => self.out.write(text, span, true),
            Stmt::Print(value) => {
                self.captured = None;
                self.eval(value, frame).and_then(|value| self.print(&value, span))
            }
            Stmt::Do(value) => self.eval(value, frame).map(drop),
            Stmt::Set(target, value) => self.run_set(target, value, frame),
            Stmt::Load(target, filter, body) => self.run_load(target, *filter, body, frame),
            Stmt::Macro(var, definition) => {
                frame.set(*var, self.closure(definition, frame));
                Ok(())
            }
            Stmt::CallBlock(call, caller) => self.run_call_block(call, caller, frame, span),
            Stmt::Include { template, ignore_missing } => self.include(template, *ignore_missing, frame, span),
            Stmt::Import { template, target, filter } => self.import_as(template, *target, *filter, frame, span),
            Stmt::From { template, names } => self.import_names(template, names, frame, span),
            Stmt::Extends(template) => self.extend(template, frame),
            Stmt::Block(name, scoped) => self.run_block(name, *scoped, frame),
        };
        done.map(|()| Flow::Next)
    }

    fn closure(&mut self, definition: &Rc<Macro>, frame: &Rc<Frame>) -> Value {
        wrap(Closure { definition: definition.clone(), frame: self.enclose(frame) })
    }

    fn run_set(&mut self, target: &Target, value: &Expr, frame: &Rc<Frame>) -> Result<()> {
        if !self.append(target, value, frame)? {
            let value = self.eval(value, frame)?;
            self.assign(target, value, frame)?;
        }
        Ok(())
    }

    fn run_if(
        &mut self,
        branches: &[(Expr, Vec<Statement>)],
        otherwise: &[Statement],
        frame: &Rc<Frame>,
    ) -> Result<Flow> {
        for (condition, body) in branches {
            if self.holds(condition, frame)? {
                return self.run_all(body, frame);
            }
        }
        self.run_all(otherwise, frame)
    }

    fn run_with(&mut self, pairs: &[(Target, Expr)], body: &Body, frame: &Rc<Frame>) -> Result<Flow> {
        for (target, value) in pairs {
            let value = self.eval(value, frame)?;
            self.assign(target, value, frame)?;
        }
        self.run_body(body, frame)
    }

    fn run_autoescape(&mut self, enabled: &Expr, body: &Body, frame: &Rc<Frame>) -> Result<Flow> {
        let enabled = self.holds(enabled, frame)?;
        let outer = std::mem::replace(&mut self.autoescape, enabled);
        let flow = self.run_body(body, frame);
        self.autoescape = outer;
        flow
    }

    fn run_capture(
        &mut self,
        target: Option<&Target>,
        filters: &[Applied<Filter>],
        body: &Body,
        frame: &Rc<Frame>,
        span: Span,
    ) -> Result<Flow> {
        let (output, flow) = self.capture(|vm| vm.run_body(body, frame))?;
        if flow == Flow::Next {
            let mut value = self.output_value(output)?;
            for filter in filters {
                value = self.apply_filter(filter, value, frame)?;
            }
            match target {
                Some(target) => self.assign(target, value, frame)?,
                None => self.write(&python::text(&value)?, span)?,
            }
        }
        Ok(flow)
    }

    fn run_load(&mut self, target: &Target, filter: Filter, body: &Body, frame: &Rc<Frame>) -> Result<()> {
        let (output, _) = self.capture(|vm| vm.run_body(body, frame))?;
        let value = filter(self, wrap(Module::of_output(output)), Args::default())?;
        self.assign(target, value, frame)
    }

    fn run_call_block(&mut self, call: &Expr, caller: &Rc<Macro>, frame: &Rc<Frame>, span: Span) -> Result<()> {
        let Kind::Call(callee, arguments) = &call.kind else { bail!("`call` must be followed by a call") };
        let callee = self.eval(callee, frame)?;
        let mut args = self.arguments(arguments, frame)?;
        args.named.push(("caller".into(), self.closure(caller, frame)));
        let value = self.call_at(&callee, args, span)?;
        self.write(&python::text(&value)?, span)
    }

    fn print(&mut self, value: &Value, span: Span) -> Result<()> {
        let printed;
        let text = match value {
            Value::Str(text) => &**text,
            Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Set(_) => {
                python::check_printable(value)?;
                printed = (self.dialect.print)(value)?;
                &printed
            }
            _ => {
                usable(value)?;
                printed = value.to_string();
                &printed
            }
        };
        if self.autoescape && !self.is_safe(value) { self.write(&escape(text), span) } else { self.write(text, span) }
    }

    fn write(&mut self, text: &str, span: Span) -> Result<()> {
        match self.captured.take() {
            Some(origin) => self.out.write_from(text, span, &origin),
            None => self.out.write(text, span, false),
        }
    }

    pub(super) fn assign(&mut self, target: &Target, value: Value, frame: &Rc<Frame>) -> Result<()> {
        match target {
            Target::Name(var) => frame.set(*var, value),
            Target::Attribute(var, attribute) => {
                let owner = self.variable(*var, frame);
                defined(&owner)?;
                let Some(namespace) = unwrap::<Namespace>(&owner) else {
                    let name = frame.name(*var);
                    return Err(error!("`set` can only assign an attribute of a namespace, and '{name}' is not one")
                        .hint(format!("to change a key, write `{{% do {name}.update({{'{attribute}': ...}}) %}}`")));
                };
                namespace.set(attribute, value);
            }
            Target::Tuple(targets) => {
                let items = if let Value::Tuple(items) = value { items } else { python::collect(&value)?.into() };
                if items.len() != targets.len() {
                    bail!("cannot unpack {} value(s) into {} names", items.len(), targets.len());
                }
                for (target, item) in targets.iter().zip(&*items) {
                    self.assign(target, item.clone(), frame)?;
                }
            }
        }
        Ok(())
    }
}
