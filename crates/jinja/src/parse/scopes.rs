//! Jinja2's scoping rules.
//!
//! A name that a scope assigns anywhere is that scope's own throughout, and starts as a copy of the outer one.
//! That cannot be known until the file ends, so the parser only reports mentions, and [`Scopes::finish`] gives each a
//! slot. A loop or `with` shares the frame of the function around it; a macro or block has its own.

use foldhash::HashMap;
use natron_data::Str;

use crate::ast::{Layout, Scope, ScopeId, Slot, Start, Var, Variable};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nesting {
    Inner,
    /// Runs in its own frame, and sees the scopes around it.
    Function,
    /// Runs in its own frame, and sees only the context.
    Isolated,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Read,
    /// Assigned, but the value from the context may be seen before that.
    Shadowing,
    /// Assigned unconditionally before this scope reads it.
    Fresh,
    Parameter,
}

struct Draft<'s> {
    parent: Option<usize>,
    nesting: Nesting,
    names: HashMap<&'s str, Var>,
    mentions: Vec<(&'s str, Var)>,
    /// How many `if` tags are open in it.
    conditions: usize,
}

#[derive(Default)]
pub(super) struct Scopes<'s> {
    drafts: Vec<Draft<'s>>,
    current: Option<usize>,
    roles: Vec<Role>,
    /// Each mention of a name that a loop, macro or block supplies on demand, and whether it was a read.
    implicit: Vec<(&'s str, bool)>,
}

impl<'s> Scopes<'s> {
    pub fn enter(&mut self, nesting: Nesting) -> ScopeId {
        let (names, mentions) = Default::default();
        self.drafts.push(Draft { parent: self.current, nesting, names, mentions, conditions: 0 });
        self.current = Some(self.drafts.len() - 1);
        self.current()
    }

    pub fn leave(&mut self) {
        self.current = self.drafts[self.current().0].parent;
    }

    /// Enters again a scope that was left.
    pub fn resume(&mut self, scope: ScopeId) {
        self.current = Some(scope.0);
    }

    pub fn current(&self) -> ScopeId {
        ScopeId(self.current.unwrap_or(0))
    }

    fn draft(&mut self) -> &mut Draft<'s> {
        &mut self.drafts[self.current.unwrap_or(0)]
    }

    /// Makes a scope that was entered as an inner one a function.
    pub fn promote(&mut self, scope: ScopeId) {
        self.drafts[scope.0].nesting = Nesting::Function;
    }

    pub fn enter_condition(&mut self) {
        self.draft().conditions += 1;
    }

    pub fn leave_condition(&mut self) {
        self.draft().conditions -= 1;
    }

    pub fn in_condition(&mut self) -> bool {
        self.draft().conditions > 0
    }

    pub fn is_top_level(&self) -> bool {
        self.current == Some(0)
    }

    fn mention(&mut self, name: &'s str, first: Role) -> Var {
        if matches!(name, "loop" | "caller" | "varargs" | "kwargs" | "super") {
            self.implicit.push((name, first == Role::Read));
        }
        if let Some(var) = self.draft().names.get(name) {
            return *var;
        }
        let var = Var(self.roles.len());
        self.roles.push(first);
        self.draft().names.insert(name, var);
        self.draft().mentions.push((name, var));
        var
    }

    pub fn read(&mut self, name: &'s str) -> Var {
        self.mention(name, Role::Read)
    }

    pub fn assign(&mut self, name: &'s str) -> Var {
        let role = if self.in_condition() { Role::Shadowing } else { Role::Fresh };
        let var = self.mention(name, role);
        if self.roles[var.0] == Role::Read {
            self.roles[var.0] = Role::Shadowing;
        }
        var
    }

    pub fn parameter(&mut self, name: &'s str) -> Var {
        let var = self.mention(name, Role::Parameter);
        self.roles[var.0] = Role::Parameter;
        var
    }

    /// A point to give to [`Scopes::implicit_parameter`].
    pub fn mark(&self) -> usize {
        self.implicit.len()
    }

    /// Makes the name a parameter if it has been read since the mark, before being assigned.
    pub fn implicit_parameter(&mut self, name: &'s str, mark: usize) -> Option<Var> {
        let (_, read) = self.implicit[mark..].iter().find(|(mentioned, _)| *mentioned == name)?;
        read.then(|| self.parameter(name))
    }

    fn outer(&self, mut scope: usize, name: &str) -> Option<Var> {
        loop {
            let draft = &self.drafts[scope];
            scope = draft.parent.filter(|_| draft.nesting != Nesting::Isolated)?;
            if let Some(var) = self.drafts[scope].names.get(name) {
                return Some(*var);
            }
        }
    }

    pub fn finish(self) -> Layout {
        let blank = Str::from("");
        let unplaced = || Variable { name: blank.clone(), slot: None, top_level: false };
        let mut layout = Layout { variables: self.roles.iter().map(|_| unplaced()).collect(), scopes: Vec::new() };
        // For each scope, the one that starts its function. Outer scopes come first.
        let mut functions: Vec<usize> = Vec::new();
        for (id, draft) in self.drafts.iter().enumerate() {
            let parent = draft.parent.filter(|_| draft.nesting != Nesting::Isolated);
            let is_function = draft.nesting != Nesting::Inner;
            let level = parent.map_or(0, |parent| layout.scopes[parent].level + usize::from(is_function));
            let function = parent.filter(|_| !is_function).map_or(id, |parent| functions[parent]);
            functions.push(function);
            layout.scopes.push(Scope { parent: parent.map(ScopeId), level, ..Scope::default() });
            for &(name, var) in &draft.mentions {
                let outer = self.outer(id, name).map(|outer| layout.variables[outer.0].slot);
                let start = match (self.roles[var.0], outer) {
                    (Role::Read, _) => None,
                    (Role::Parameter, _) => Some(Start::Parameter),
                    (_, Some(Some(slot))) => Some(Start::Copy(slot)),
                    (Role::Fresh, None) => Some(Start::Undefined),
                    _ => Some(Start::Context),
                };
                let mut slot = outer.flatten();
                if let Some(start) = start {
                    slot = Some(Slot { level, index: layout.scopes[function].frame_size });
                    layout.scopes[function].frame_size += 1;
                    layout.scopes[id].own.push((var, start));
                }
                layout.variables[var.0] = Variable { name: name.into(), slot, top_level: id == 0 };
            }
        }
        layout
    }
}
