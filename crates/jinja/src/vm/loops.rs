//! `for`, and its `loop` variable.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use natron_data::{Object, Result, Value, bail, error};

use super::statements::Flow;
use super::{Frame, Vm};
use crate::ast::For;
use crate::limits::check_items;
use crate::python::{self, Iter};
use crate::{Args, Dynamic, wrap};

const ATTRIBUTES: [&str; 11] =
    ["index", "index0", "revindex", "revindex0", "first", "last", "length", "previtem", "nextitem", "depth", "depth0"];

/// Items are drawn only as they are needed: the body may add to the list, or change what the `if` clause says.
#[derive(Clone)]
struct Loop(Rc<State>);

struct State {
    each: Rc<For>,
    frame: Rc<Frame>,
    depth: usize,
    source: RefCell<Iter>,
    /// The length of what is looped over, if that is the number of passes.
    known_length: Option<usize>,
    progress: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    passes: usize,
    ahead: VecDeque<Value>,
    previous: Option<Value>,
    current: Option<Value>,
    last_changed: Option<Vec<Value>>,
}

impl Vm<'_> {
    pub(super) fn run_for(&mut self, each: &Rc<For>, frame: &Rc<Frame>) -> Result<Flow> {
        let items = self.eval(&each.items, frame)?;
        self.run_loop(each, &items, frame, 0)
    }

    fn run_loop(&mut self, each: &Rc<For>, items: &Value, outer: &Rc<Frame>, depth: usize) -> Result<Flow> {
        let frame = &each.recursive.map_or_else(|| outer.clone(), |scope| outer.inner(scope));
        let state = Loop(Rc::new(State {
            each: each.clone(),
            frame: frame.clone(),
            depth,
            source: RefCell::new(python::iter(items)?),
            known_length: each.state.filter(|_| each.condition.is_none()).and_then(|_| python::size(items)),
            progress: RefCell::default(),
        }));
        let variable = each.state.map(|var| (var, wrap(state.clone())));
        let result = self.run_passes(&state, variable.as_ref());
        if let Some((var, _)) = variable {
            // The loop holds its frame.
            frame.set(var, Value::None);
        }
        match (&each.otherwise, result?) {
            (Some(otherwise), false) => self.run_body(otherwise, frame),
            _ => Ok(Flow::Next),
        }
    }

    /// Returns whether the body ever ran to its end, which is what `else` asks.
    fn run_passes(&mut self, state: &Loop, variable: Option<&(crate::ast::Var, Value)>) -> Result<bool> {
        let State { each, frame, .. } = &*state.0;
        let mut completed = false;
        while let Some(item) = state.advance(self)? {
            self.assign(&each.target, item, frame)?;
            if let Some((var, value)) = variable {
                frame.set(*var, value.clone());
            }
            match self.run_body(&each.body, frame)? {
                Flow::Break => break,
                Flow::Continue => {}
                Flow::Next => completed = true,
            }
        }
        Ok(completed)
    }
}

impl Loop {
    /// The next item of the source that the `if` clause accepts.
    fn draw(&self, vm: &mut Vm) -> Result<Option<Value>> {
        let State { each, frame, source, .. } = &*self.0;
        loop {
            vm.spend(1)?;
            let Some(item) = source.borrow_mut().next().transpose()? else { return Ok(None) };
            let Some((target, condition)) = &each.condition else { return Ok(Some(item)) };
            vm.assign(target, item.clone(), frame)?;
            let _guard = vm.descend()?;
            if vm.holds(condition, frame)? {
                return Ok(Some(item));
            }
        }
    }

    fn advance(&self, vm: &mut Vm) -> Result<Option<Value>> {
        let waiting = self.0.progress.borrow_mut().ahead.pop_front();
        let item = if waiting.is_some() { waiting } else { self.draw(vm)? };
        if item.is_some() && self.0.each.state.is_some() {
            let progress = &mut *self.0.progress.borrow_mut();
            progress.passes += 1;
            progress.previous = std::mem::replace(&mut progress.current, item.clone());
        }
        Ok(item)
    }

    /// Draws until this many items are waiting or none is left, and says how many are.
    fn look_ahead(&self, vm: &mut Vm, wanted: usize) -> Result<usize> {
        let waiting = || self.0.progress.borrow().ahead.len();
        while waiting() < wanted {
            let Some(item) = self.draw(vm)? else { break };
            check_items(waiting())?;
            self.0.progress.borrow_mut().ahead.push_back(item);
        }
        Ok(waiting())
    }

    fn passes(&self) -> usize {
        self.0.progress.borrow().passes
    }

    fn total(&self, vm: &mut Vm) -> Result<i64> {
        let total = match self.0.known_length {
            Some(length) => length,
            None => self.look_ahead(vm, usize::MAX)? + self.passes(),
        };
        Ok(total as i64)
    }
}

impl Object for Loop {
    fn type_name(&self) -> &'static str {
        "`loop`"
    }
}

impl Dynamic for Loop {
    fn attribute(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        let index = self.passes() as i64;
        let or_undefined = |vm: &Vm, item: Option<Value>| {
            item.unwrap_or_else(|| vm.undefined(error!("`loop.{name}` is undefined at this end of the loop")))
        };
        Ok(Some(match name {
            "index" => index.into(),
            "index0" => (index - 1).into(),
            "first" => (index == 1).into(),
            "last" => (self.look_ahead(vm, 1)? == 0).into(),
            "length" => self.total(vm)?.into(),
            "revindex" => (self.total(vm)? - index + 1).into(),
            "revindex0" => (self.total(vm)? - index).into(),
            "depth" => (self.0.depth + 1).into(),
            "depth0" => self.0.depth.into(),
            "previtem" => or_undefined(vm, self.0.progress.borrow().previous.clone()),
            "nextitem" => {
                self.look_ahead(vm, 1)?;
                or_undefined(vm, self.0.progress.borrow().ahead.front().cloned())
            }
            _ => return Ok(None),
        }))
    }

    fn attribute_names(&self, _: &Vm) -> Vec<String> {
        ATTRIBUTES.map(String::from).into()
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "cycle" | "changed")
    }

    fn call_method(&self, _: &mut Vm, name: &str, args: Args) -> Result<Value> {
        let values = args.rest()?;
        if name == "changed" {
            let last = self.0.progress.borrow_mut().last_changed.replace(values.clone());
            return Ok((last != Some(values)).into());
        }
        let index = self.passes().saturating_sub(1).checked_rem(values.len());
        index.map(|index| values[index].clone()).ok_or_else(|| error!("it needs at least one value"))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        let State { each, frame, depth, .. } = &*self.0;
        let Some(outer) = frame.outer().filter(|_| each.recursive.is_some()) else {
            bail!("`loop` can only be called in a loop that is marked `recursive`")
        };
        let items = args.one("iterable")?;
        vm.call_body(|vm| vm.run_loop(each, &items, outer, depth + 1))
    }
}
