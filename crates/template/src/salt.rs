//! The `salt` variable: `salt['pillar.get']` and `salt.pillar.get`.

use natron_data::{Code, Object, Result, Value, error, path};
use natron_jinja::{Args, Dynamic, Vm, wrap};

pub(crate) struct Salt;

/// A module such as `pillar`, or a function such as `pillar.get`.
struct Member(String);

fn member(vm: &Vm, name: String) -> Value {
    if vm.host().has_function(&name) {
        return wrap(Member(name));
    }
    if let Some(reason) = vm.host().why_missing(&name) {
        let problem = reason.context(format_args!("Jinja variable is undefined: '{name}' is not available in `salt`"));
        return vm.undefined(problem.about(Code::UnknownFunction).concerning(&name));
    }
    let mut known = vm.host().function_names();
    if !name.contains('.') {
        for function in known.iter_mut() {
            function.truncate(function.find('.').unwrap_or_default());
        }
    }
    let problem = error!("Jinja variable is undefined: '{name}' is not available in `salt`");
    vm.undefined(problem.about(Code::UnknownFunction).concerning(&name).suggest(&name, known))
}

impl Object for Salt {
    fn type_name(&self) -> &'static str {
        "`salt`"
    }
}

impl Dynamic for Salt {
    fn attribute(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(Some(member(vm, name.to_owned())))
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "get" | "keys")
    }

    fn call_method(&self, vm: &mut Vm, name: &str, args: Args) -> Result<Value> {
        if name == "keys" {
            return args.none().map(|()| vm.host().function_names().into());
        }
        let [key, default] = args.bind(["key", "default"])?;
        let key = key.required()?;
        Ok(if self.contains(vm, &key) == Some(true) { wrap(Member(key.to_string())) } else { default.or(()) })
    }

    fn contains(&self, vm: &mut Vm, member: &Value) -> Option<bool> {
        Some(member.as_str().is_some_and(|name| name.contains('.') && vm.host().has_function(name)))
    }
}

impl Object for Member {
    fn type_name(&self) -> &'static str {
        if self.is_callable() { "a function" } else { "a module of functions" }
    }

    fn repr(&self) -> String {
        format!("<LoadedFunc name='{}'>", self.0)
    }
}

impl Dynamic for Member {
    fn attribute(&self, vm: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok((!self.is_callable()).then(|| member(vm, format!("{}.{name}", self.0))))
    }

    fn is_callable(&self) -> bool {
        self.0.contains('.')
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        vm.host().call(&self.0, args)
    }
}

/// `__stack__.traverse`, in the templates of the `stack` pillar.
pub(crate) struct Traverse;

impl Object for Traverse {
    fn type_name(&self) -> &'static str {
        "a function"
    }
}

impl Dynamic for Traverse {
    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: &mut Vm, args: Args) -> Result<Value> {
        let [data, key, default, delimiter] = args.bind(["data", "key", "default", "delimiter"])?;
        Ok(path::get_by_key(&data.required()?, &key.required()?, &delimiter.text_or(":")?)
            .unwrap_or_else(|| default.or(())))
    }
}
