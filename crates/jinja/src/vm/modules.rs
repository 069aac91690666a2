//! Using other templates: `import`, `include`, `extends` and blocks.

use std::rc::{Rc, Weak};

use natron_data::{Code, Diagnostic, Dict, Object, Result, Span, Str, Value, bail, error};

use super::frame::{Context, Layer, Overrides};
use super::statements::Flow;
use super::{Frame, Loaded, Vm};
use crate::ast::{Reference, ScopeId, Stmt, Var};
use crate::dynamic::{opaque, unwrap};
use crate::{Arg, Args, Dynamic, Filter, Rendered, Template, defined, wrap};

/// A template that has run: what it wrote, and the names that it set.
pub struct Module {
    name: Str,
    output: Rendered,
    context: Option<Rc<Context>>,
}

impl Module {
    pub(super) fn of_output(output: Rendered) -> Self {
        Self { name: "".into(), output, context: None }
    }

    /// The output of the value, if it is a module.
    pub fn output(value: &Value) -> Option<&Rendered> {
        unwrap::<Self>(value).map(|module| &module.output)
    }

    fn export(&self, name: &str) -> Option<Value> {
        let context = self.context.as_ref()?;
        let is_hidden = name.starts_with('_') || context.imported.borrow().iter().any(|imported| &**imported == name);
        context.assigned.get(name).filter(|_| !is_hidden)
    }

    fn exported_names(&self) -> Vec<String> {
        let names = self.context.iter().flat_map(|context| context.assigned.keys());
        names.map(|name| name.to_string()).filter(|name| self.export(name).is_some()).collect()
    }
}

impl Object for Module {
    fn type_name(&self) -> &'static str {
        "the imported template"
    }

    fn repr(&self) -> String {
        format!("<TemplateModule '{}'>", self.name)
    }

    fn text(&self) -> String {
        self.output.text.clone()
    }
}

impl Dynamic for Module {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(self.export(name))
    }

    fn attribute_names(&self, _: &Vm) -> Vec<String> {
        self.exported_names()
    }
}

fn blocks_of(template: &Rc<Template>) -> Overrides {
    template.blocks.iter().map(|block| (template.clone(), block.clone())).collect()
}

/// Adds where a template was used to an error that lies inside it.
fn used_at(words: &'static str, span: Span) -> impl Fn(Diagnostic) -> Diagnostic {
    move |problem| if problem.span().is_known() && problem.span() != span { problem.note(words, span) } else { problem }
}

impl Vm<'_> {
    /// Runs a template, and then each one that it extends, writing to the current output.
    pub(super) fn run_template(&mut self, template: &Rc<Template>, variables: Rc<Layer>) -> Result<Rc<Context>> {
        let context = Context::new(variables, blocks_of(template));
        let outer = std::mem::replace(&mut self.context, context.clone());
        let result = self.run_top_level(template, &context);
        self.context = outer;
        result.map(|()| context)
    }

    fn run_top_level(&mut self, template: &Rc<Template>, context: &Rc<Context>) -> Result<()> {
        let _guard = self.descend()?;
        let frame = Frame::isolated(template.clone(), context.clone(), template.root.scope);
        frame.enter(template.root.scope);
        for statement in &template.root.statements {
            if !matches!(statement.kind, Stmt::Print(_)) || context.parent.borrow().is_none() {
                self.run(statement, &frame)?;
            }
        }
        let Some((parent, written)) = context.parent.take() else { return Ok(()) };
        self.out.truncate(written);
        self.run_top_level(&parent, context).map_err(|problem| problem.at(template.span(1)))
    }

    /// Loads the first of the named templates that exists.
    fn find(&mut self, names: &Value, frame: &Frame) -> Result<Option<Loaded>> {
        defined(names)?;
        for name in names.to_vec().unwrap_or_else(|| vec![names.clone()]) {
            let name = Arg::new("the template's name", name).text()?;
            if let Some(loaded) = self.host.load(&name, &frame.template)? {
                return Ok(Some(loaded));
            }
        }
        Ok(None)
    }

    fn not_found(&self, name: &Value) -> Diagnostic {
        error!("Jinja error: the template {name:?} was not found")
            .about(Code::MissingSource)
            .suggest(&name.to_str(), self.host.template_names())
    }

    fn load(&mut self, reference: &Reference, frame: &Rc<Frame>) -> Result<Loaded> {
        let name = self.eval(&reference.name, frame)?;
        self.find(&name, frame)?.ok_or_else(|| self.not_found(&name))
    }

    fn module(&mut self, template: &Rc<Template>, variables: Rc<Layer>) -> Result<Value> {
        let (output, context) = self.capture(|vm| vm.run_template(template, variables))?;
        Ok(wrap(Module { name: template.name.clone(), output, context: Some(context) }))
    }

    fn module_without_context(&mut self, Loaded { template, globals }: Loaded) -> Result<Value> {
        if let Some((_, module)) = self.modules.iter().find(|(known, _)| Rc::ptr_eq(known, &template)) {
            return Ok(module.clone());
        }
        let module = self.module(&template, self.over_globals(globals))?;
        self.modules.push((template, module.clone()));
        Ok(module)
    }

    fn over_globals(&self, names: Dict) -> Rc<Layer> {
        Rc::new(Layer { names, below: Some(self.globals.clone()) })
    }

    fn import(&mut self, reference: &Reference, frame: &Rc<Frame>) -> Result<Value> {
        let loaded = self.load(reference, frame)?;
        match reference.context {
            Some(scope) => self.module(&loaded.template, frame.share(scope)),
            None => self.module_without_context(loaded),
        }
    }

    pub(super) fn import_as(
        &mut self,
        reference: &Reference,
        target: Var,
        filter: Option<Filter>,
        frame: &Rc<Frame>,
        span: Span,
    ) -> Result<()> {
        let module = self.import(reference, frame).map_err(used_at("imported at", span))?;
        match filter {
            Some(filter) => {
                frame.set(target, filter(self, module, Args::default()).map_err(used_at("imported at", span))?)
            }
            None => frame.set_imported(target, module),
        }
        Ok(())
    }

    pub(super) fn import_names(
        &mut self,
        reference: &Reference,
        names: &[(Str, Var)],
        frame: &Rc<Frame>,
        span: Span,
    ) -> Result<()> {
        let module = self.import(reference, frame).map_err(used_at("imported at", span))?;
        let Some(module) = unwrap::<Module>(&module) else { bail!("only a template can be imported") };
        for (name, var) in names {
            let value = module.export(name).unwrap_or_else(|| {
                let problem = error!("Jinja variable '{name}' is undefined, as {} does not set it", module.name);
                self.undefined(problem.note("imported at", span).suggest(name, module.exported_names()))
            });
            frame.set_imported(*var, value);
        }
        Ok(())
    }

    pub(super) fn include(
        &mut self,
        reference: &Reference,
        ignore_missing: bool,
        frame: &Rc<Frame>,
        span: Span,
    ) -> Result<()> {
        let name = self.eval(&reference.name, frame)?;
        let included = self.find(&name, frame).and_then(|loaded| match (loaded, reference.context) {
            (None, _) if ignore_missing => Ok(()),
            (None, _) => Err(self.not_found(&name)),
            (Some(loaded), Some(scope)) => self.run_template(&loaded.template, frame.share(scope)).map(drop),
            (Some(loaded), None) => {
                let module = self.module_without_context(loaded)?;
                Module::output(&module).map_or(Ok(()), |output| self.out.write_from(&output.text, span, output))
            }
        });
        included.map_err(used_at("included at", span))
    }

    pub(super) fn extend(&mut self, reference: &Reference, frame: &Rc<Frame>) -> Result<()> {
        let parent = self.load(reference, frame)?.template;
        frame.context.blocks.borrow_mut().extend(blocks_of(&parent));
        if frame.context.parent.replace(Some((parent, self.out.text.len()))).is_some() {
            bail!("a template can only extend one other");
        }
        Ok(())
    }

    pub(super) fn run_block(&mut self, name: &Str, scoped: Option<ScopeId>, frame: &Rc<Frame>) -> Result<()> {
        if frame.context.parent.borrow().is_some() {
            return Ok(());
        }
        let context = match scoped {
            Some(scope) => Context::new(frame.share(scope), frame.context.blocks.borrow().clone()),
            None => frame.context.clone(),
        };
        let _guard = self.descend()?;
        BlockVersion { name: name.clone(), rank: 0, context: Rc::downgrade(&context) }.run(self).map(drop)
    }
}

/// `self`, whose attributes are the blocks.
pub(super) struct Blocks(pub Weak<Context>);

opaque!(Blocks, "`self`");

impl Dynamic for Blocks {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(BlockVersion { name: name.into(), rank: 0, context: self.0.clone() }.into_value())
    }
}

/// A block as the template `rank` steps up the chain of parents wrote it.
struct BlockVersion {
    name: Str,
    rank: usize,
    context: Weak<Context>,
}

opaque!(BlockVersion, "a block");

impl BlockVersion {
    fn find(&self) -> Option<(Rc<Context>, <Overrides as IntoIterator>::Item)> {
        let context = self.context.upgrade()?;
        let found = context.blocks.borrow().iter().filter(|(_, block)| block.name == self.name).nth(self.rank)?.clone();
        Some((context, found))
    }

    fn into_value(self) -> Option<Value> {
        self.find().map(|_| wrap(self))
    }

    fn parent(&self) -> Option<Value> {
        Self { name: self.name.clone(), rank: self.rank + 1, context: self.context.clone() }.into_value()
    }

    fn run(&self, vm: &mut Vm) -> Result<Flow> {
        let name = &self.name;
        let Some((context, (template, block))) = self.find() else { bail!("the block '{name}' is out of reach") };
        if block.required && self.rank == 0 {
            bail!("the block '{name}' is required, and no template supplies it");
        }
        let frame = Frame::isolated(template, context, block.body.scope);
        if let Some(var) = block.parent {
            frame.set(var, self.parent().unwrap_or_else(|| vm.undefined(error!("no parent has a block '{name}'"))));
        }
        vm.run_body(&block.body, &frame)
    }
}

impl Dynamic for BlockVersion {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(self.parent().filter(|_| name == "super"))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        args.none()?;
        vm.call_body(|vm| self.run(vm))
    }
}
