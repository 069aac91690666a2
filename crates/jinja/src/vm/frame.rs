//! Where variables are kept while a template runs.

use std::cell::RefCell;
use std::rc::Rc;

use natron_data::{Dict, Str, Value};

use crate::ast::{Block, ScopeId, Slot, Start, Template, Var};
use crate::undefined::Variables;

/// Variables that come from outside a template: the globals, and above them what importers passed on.
pub(crate) struct Layer {
    pub names: Dict,
    pub below: Option<Rc<Layer>>,
}

impl Layer {
    fn all(&self) -> impl Iterator<Item = &Dict> {
        std::iter::successors(Some(self), |layer| layer.below.as_deref()).map(|layer| &layer.names)
    }
}

/// The versions of a block, from the one that wins to the one in the furthest parent.
pub(crate) type Overrides = Vec<(Rc<Template>, Rc<Block>)>;

/// What one run of a template shares with its macros, its blocks and the templates that it extends.
pub(crate) struct Context {
    pub inherited: Rc<Layer>,
    /// What the top level has assigned.
    pub assigned: Dict,
    /// The assigned names that came from `import`, which are not passed on to importers.
    pub imported: RefCell<Vec<Str>>,
    pub blocks: RefCell<Overrides>,
    /// The template that `extends` named, and how much had been written by then.
    pub parent: RefCell<Option<(Rc<Template>, usize)>>,
}

impl Context {
    pub fn new(inherited: Rc<Layer>, blocks: Overrides) -> Rc<Self> {
        let (assigned, imported, parent) = Default::default();
        Rc::new(Self { inherited, assigned, imported, blocks: RefCell::new(blocks), parent })
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.assigned.get(name).or_else(|| self.inherited.all().find_map(|names| names.get(name)))
    }

    /// Every variable in one dict.
    pub fn flatten(&self) -> Dict {
        let all = Dict::new();
        let layers: Vec<_> = [&self.assigned].into_iter().chain(self.inherited.all()).collect();
        for names in layers.into_iter().rev() {
            all.update(names);
        }
        all
    }
}

#[derive(Clone)]
pub(crate) enum Cell {
    /// Not assigned yet, so the context is asked.
    Context,
    Undefined,
    Value(Value),
}

/// One call of a template's top level, a macro, a block or a recursive loop.
pub(crate) struct Frame {
    pub template: Rc<Template>,
    pub context: Rc<Context>,
    level: usize,
    outer: Option<Rc<Frame>>,
    cells: RefCell<Vec<Cell>>,
}

impl Frame {
    /// A frame that sees only the context.
    pub fn isolated(template: Rc<Template>, context: Rc<Context>, scope: ScopeId) -> Rc<Self> {
        Self::new(template, context, None, scope)
    }

    /// A frame for a function that was defined in this one.
    pub fn inner(self: &Rc<Self>, scope: ScopeId) -> Rc<Self> {
        Self::new(self.template.clone(), self.context.clone(), Some(self.clone()), scope)
    }

    fn new(template: Rc<Template>, context: Rc<Context>, outer: Option<Rc<Self>>, scope: ScopeId) -> Rc<Self> {
        let scope = &template.layout.scopes[scope.0];
        let (level, cells) = (scope.level, RefCell::new(vec![Cell::Undefined; scope.frame_size]));
        Rc::new(Self { template, context, level, outer, cells })
    }

    pub fn outer(&self) -> Option<&Rc<Self>> {
        self.outer.as_ref()
    }

    fn cell(&self, slot: Slot) -> Cell {
        let mut frame = self;
        while let Some(outer) = frame.outer.as_deref().filter(|_| frame.level > slot.level) {
            frame = outer;
        }
        frame.cells.borrow().get(slot.index).cloned().unwrap_or(Cell::Undefined)
    }

    fn fill(&self, var: Var, cell: Cell) {
        if let Some(slot) = self.template.layout.variables[var.0].slot
            && let Some(place) = self.cells.borrow_mut().get_mut(slot.index)
        {
            *place = cell;
        }
    }

    /// Gives the scope's own names their starting values.
    pub fn enter(&self, scope: ScopeId) {
        for &(var, start) in &self.template.layout.scopes[scope.0].own {
            match start {
                Start::Parameter => {}
                Start::Context => self.fill(var, Cell::Context),
                Start::Undefined => self.fill(var, Cell::Undefined),
                Start::Copy(slot) => self.fill(var, self.cell(slot)),
            }
        }
    }

    pub fn name(&self, var: Var) -> &Str {
        &self.template.layout.variables[var.0].name
    }

    pub fn get(&self, var: Var) -> Cell {
        self.template.layout.variables[var.0].slot.map_or(Cell::Context, |slot| self.cell(slot))
    }

    pub fn set(&self, var: Var, value: Value) {
        let variable = &self.template.layout.variables[var.0];
        if variable.top_level {
            self.context.assigned.insert(&variable.name, value.clone());
            self.context.imported.borrow_mut().retain(|name| *name != variable.name);
        }
        self.fill(var, Cell::Value(value));
    }

    pub fn set_imported(&self, var: Var, value: Value) {
        self.set(var, value);
        if self.template.layout.variables[var.0].top_level {
            self.context.imported.borrow_mut().push(self.name(var).clone());
        }
    }

    /// A snapshot of all that a scope can see, for a template that it uses `with context`.
    pub fn share(&self, scope: ScopeId) -> Rc<Layer> {
        let names = self.context.assigned.shallow_copy();
        self.add_locals(scope, &names);
        Rc::new(Layer { names, below: Some(self.context.inherited.clone()) })
    }

    fn add_locals(&self, scope: ScopeId, names: &Dict) {
        // The top level's names are in the context already.
        if scope.0 == 0 {
            return;
        }
        let scope = &self.template.layout.scopes[scope.0];
        if let Some(parent) = scope.parent {
            self.add_locals(parent, names);
        }
        for (var, _) in &scope.own {
            if let Cell::Value(value) = self.get(*var) {
                names.insert(self.name(*var), value);
            }
        }
    }

    /// Drops the values. A macro and the frame that it was defined in hold each other.
    pub fn clear(&self) {
        self.cells.take();
        self.context.assigned.map_mut().clear();
    }
}

impl Variables for Frame {
    fn visible_names(&self, except: &str) -> Vec<Str> {
        let own = self.template.layout.variables.iter().filter(|variable| variable.slot.is_some());
        let context = self.context.flatten().keys().into_iter().map(|name| name.to_str());
        own.map(|variable| variable.name.clone()).chain(context).filter(|name| &**name != except).collect()
    }
}
