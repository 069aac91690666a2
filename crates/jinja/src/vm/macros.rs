//! Calling macros.

use std::rc::Rc;

use natron_data::{Dict, Object, Result, Value, bail, error};

use super::frame::Cell;
use super::{Frame, Vm};
use crate::ast::Macro;
use crate::{Args, Dynamic};

/// A macro, with the frame that it was defined in.
pub(super) struct Closure {
    pub definition: Rc<Macro>,
    pub frame: Rc<Frame>,
}

impl Object for Closure {
    fn type_name(&self) -> &'static str {
        "a macro"
    }

    fn repr(&self) -> String {
        format!("<Macro '{}'>", self.definition.name)
    }
}

impl Dynamic for Closure {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        let definition = &self.definition;
        Ok(Some(match name {
            "name" => Value::from(&definition.name),
            "arguments" => Value::tuple(definition.parameters.iter().map(|parameter| Value::from(&parameter.name))),
            "catch_kwargs" => definition.kwargs.is_some().into(),
            "catch_varargs" => definition.varargs.is_some().into(),
            "caller" => definition.caller.is_some().into(),
            _ => return Ok(None),
        }))
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        let body = &self.definition.body;
        let frame = self.frame.inner(body.scope);
        frame.enter(body.scope);
        self.bind(vm, args, &frame)?;
        vm.call_body(|vm| {
            self.fill_defaults(vm, &frame)?;
            vm.run_all(&body.statements, &frame)
        })
    }
}

impl Closure {
    fn bind(&self, vm: &Vm, args: Args, frame: &Frame) -> Result<()> {
        let Macro { name, parameters, varargs, kwargs, caller, .. } = &*self.definition;
        let given = args.positional.len();
        let mut positional = args.positional.into_iter();
        for (parameter, value) in parameters.iter().zip(&mut positional) {
            frame.set(parameter.var, value);
        }
        match varargs {
            Some(var) => frame.set(*var, crate::python::tuple(positional.collect())?),
            None if given > parameters.len() => {
                bail!("the macro `{name}` takes at most {} argument(s), but was given {given}", parameters.len())
            }
            None => {}
        }
        if let Some(var) = caller {
            frame.set(*var, vm.undefined(error!("`caller` is undefined, as `{name}` was not used with `call`")));
        }
        let extra = kwargs.map(|var| (var, Dict::new()));
        for (key, value) in args.named {
            let parameter = parameters.iter().skip(given).find(|parameter| parameter.name == key);
            match (parameter.map(|parameter| parameter.var).or(caller.filter(|_| &*key == "caller")), &extra) {
                (Some(var), _) => frame.set(var, value),
                (None, Some((_, extra))) => extra.insert(key, value),
                _ if parameters.iter().any(|parameter| parameter.name == key) => {
                    bail!("the macro `{name}` was given the argument '{key}' twice")
                }
                _ => {
                    return Err(error!("the macro `{name}` has no argument named '{key}'")
                        .suggest(&key, parameters.iter().map(|parameter| &parameter.name)));
                }
            }
        }
        if let Some((var, extra)) = extra {
            frame.set(var, extra.into());
        }
        Ok(())
    }

    fn fill_defaults(&self, vm: &mut Vm, frame: &Rc<Frame>) -> Result<()> {
        let Macro { name, parameters, .. } = &*self.definition;
        for parameter in parameters.iter().filter(|parameter| matches!(frame.get(parameter.var), Cell::Undefined)) {
            let value = match &parameter.default {
                Some(default) => vm.eval(default, frame)?,
                None => vm.undefined(error!("the macro `{name}` was not given the argument '{}'", parameter.name)),
            };
            frame.set(parameter.var, value);
        }
        Ok(())
    }
}
