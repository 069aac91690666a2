//! `{% set ns.all = ns.all ~ more %}` and its form with `+`, without a copy of all that came before.
//!
//! It is how a loop gathers text or a list, and with the copy its cost would be the square of its length.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::{Result, Str, Value};

use super::{Frame, Vm};
use crate::ast::{Expr, Kind, Operation, Target};
use crate::dynamic::unwrap;
use crate::library::Namespace;
use crate::limits::{check_items, check_text};
use crate::python::{self, Operator};

impl Vm<'_> {
    /// Returns false, having done nothing, if the assignment is not of that form.
    pub(super) fn append(&mut self, target: &Target, value: &Expr, frame: &Rc<Frame>) -> Result<bool> {
        let Target::Attribute(var, name) = target else { return Ok(false) };
        let is_target = |expr: &Expr| match &expr.kind {
            Kind::Attribute(owner, own) => {
                own == name && matches!(owner.kind, Kind::Variable(own) if frame.name(own) == frame.name(*var))
            }
            _ => false,
        };
        let owner = self.variable(*var, frame);
        // Text that is marked as safe is known by its address.
        let Some(namespace) = unwrap::<Namespace>(&owner).filter(|_| !self.autoescape && self.safe.is_empty()) else {
            return Ok(false);
        };
        match &value.kind {
            Kind::Concat(parts) if is_target(&parts[0]) => self.append_parts(namespace, name, &parts[1..], frame),
            Kind::Arithmetic(first, rest) if is_target(first) => self.append_operands(namespace, name, rest, frame),
            _ => Ok(false),
        }
    }

    fn append_parts(&mut self, namespace: &Namespace, name: &Str, parts: &[Expr], frame: &Rc<Frame>) -> Result<bool> {
        let Some(mut text) = Text::of(namespace, name) else { return Ok(false) };
        text.push(&python::text(&self.concat(parts, frame)?)?)?;
        namespace.set_buffer(name, text.buffer);
        Ok(true)
    }

    fn append_operands(
        &mut self,
        namespace: &Namespace,
        name: &Str,
        operations: &[Operation],
        frame: &Rc<Frame>,
    ) -> Result<bool> {
        let mut rest = operations.iter();
        let (left, operation, right) = if let Some(mut text) = Text::of(namespace, name) {
            let mut added = String::new();
            loop {
                let Some(operation) = rest.next() else {
                    text.push(&added)?;
                    namespace.set_buffer(name, text.buffer);
                    return Ok(true);
                };
                let right = self.eval(&operation.right, frame)?;
                match right.as_str().filter(|_| operation.operator == Operator::Add && !self.is_safe(&right)) {
                    Some(more) => check_text(added.len() + more.len()).map(|()| added.push_str(more))?,
                    None => break (Value::from(text.copy() + &added), operation, right),
                }
            }
        } else if let (Some(Value::List(list)), [operation]) = (namespace.get(name), operations) {
            rest.next();
            let right = self.eval(&operation.right, frame)?;
            let is_still_there = matches!(namespace.get(name), Some(Value::List(own)) if own.is(&list));
            // Then only the namespace and this function hold it, so nobody can see that it is not a new list.
            if let (Value::List(more), Operator::Add, true, 2) =
                (&right, operation.operator, is_still_there, list.handles())
            {
                check_items(list.len() + more.len())?;
                self.spend(more.len() / 8)?;
                list.items_mut().extend_from_slice(&more.items());
                return Ok(true);
            }
            (list.into(), operation, right)
        } else {
            return Ok(false);
        };
        let so_far = self.binary(operation.operator, left, right)?;
        namespace.set(name, self.operate(so_far, rest.as_slice(), frame)?);
        Ok(true)
    }
}

/// An attribute's text as it was when it was read. A macro in the rest of the expression may add to the buffer.
struct Text {
    buffer: Rc<RefCell<String>>,
    length: usize,
}

impl Text {
    fn of(namespace: &Namespace, name: &str) -> Option<Self> {
        let buffer = namespace.buffer(name)?;
        let length = buffer.borrow().len();
        Some(Self { buffer, length })
    }

    fn copy(&self) -> String {
        self.buffer.borrow()[..self.length].to_owned()
    }

    fn push(&mut self, more: &str) -> Result<()> {
        check_text(self.length + more.len())?;
        if self.buffer.borrow().len() > self.length {
            self.buffer = Rc::new(RefCell::new(self.copy()));
        }
        self.buffer.borrow_mut().push_str(more);
        Ok(())
    }
}
