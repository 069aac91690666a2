//! Whether a name is Python's, which for most names is known without starting it.

use std::collections::HashMap;
use std::rc::Rc;

use natron_data::{Diagnostic, List, Result, Value, list};

use crate::files::{self, File};
use crate::{Declaration, Kind, LOAD_LIMIT, Python, exception};

/// Built-in modules that Salt keeps in a file of another name, so that a site's file of this name only adds to them.
const VIRTUAL_FUNCTIONS: &str =
    "acl cmd debconf group ini locale log pkg random service shadow sys sysctl user virtualenv";
const VIRTUAL_STATES: &str = "acl debconf ini pip virtualenv";

/// What Python has under a name.
#[derive(Clone)]
pub enum Lookup {
    Found(Rc<Declaration>),
    /// Nothing, so a built-in function of that name stands.
    Elsewhere,
    /// Nothing, and no built-in function stands in. It says why the module did not load, if it did not.
    Missing(Option<Diagnostic>),
    /// A file claims the module, but Python cannot be asked about it, for this reason.
    Unknown(Diagnostic),
}

/// A module, as the child described it.
pub(crate) struct Module {
    functions: HashMap<String, Rc<Declaration>>,
    problem: Option<Diagnostic>,
}

impl Python<'_> {
    /// Looks for `module.function`. For a built-in module that no file claims, this does not start Python.
    pub fn find(&self, kind: Kind, name: &str) -> Lookup {
        name.split_once('.').map_or(Lookup::Elsewhere, |(module, function)| self.find_in(kind, module, function))
    }

    pub fn find_in(&self, kind: Kind, module: &str, function: &str) -> Lookup {
        let (files, is_built_in) = (self.files(kind), self.site.has_built_in(kind, module));
        let is_claimed = files.iter().any(|file| file.claims(module));
        if !is_claimed && self.own.is_forbidden() {
            return self.supposed(kind, module, function);
        }
        if !is_claimed && is_built_in {
            return self.fill_gap(kind, module, function).map_or(Lookup::Elsewhere, Lookup::Found);
        }
        if !is_claimed && !self.may_have(kind) {
            return Lookup::Elsewhere;
        }
        let loaded = match self.module(kind, module, is_built_in) {
            Ok(loaded) => loaded,
            Err(problem) if is_claimed => return Lookup::Unknown(problem),
            Err(problem) => return Lookup::Missing(Some(problem)),
        };
        let added_to = if kind == Kind::States { VIRTUAL_STATES } else { VIRTUAL_FUNCTIONS };
        let replaces = files.iter().any(|file| file.stem == module) && !added_to.split(' ').any(|own| own == module);
        match loaded.functions.get(function) {
            Some(declaration) => Lookup::Found(declaration.clone()),
            None if is_built_in && !replaces => Lookup::Elsewhere,
            None => Lookup::Missing(loaded.problem.clone()),
        }
    }

    /// Where no Python may run, the text of what is installed says whether a name is there.
    fn supposed(&self, kind: Kind, module: &str, function: &str) -> Lookup {
        let name = if function.is_empty() || !kind.has_functions() {
            module.to_owned()
        } else {
            format!("{module}.{function}")
        };
        let is_installed = !function.starts_with("mod_")
            && !self.site.has_built_in(kind, &name)
            && self.has_extensions()
            && self.installed().is_ok_and(|installed| installed.origin(kind, &name).is_some());
        if is_installed { Lookup::Unknown(crate::not_run()) } else { Lookup::Elsewhere }
    }

    /// A function that a built-in module lacks or cannot run here, and that an installed Salt or extension has.
    fn fill_gap(&self, kind: Kind, module: &str, function: &str) -> Option<Rc<Declaration>> {
        // The engine asks for hooks such as `mod_watch` of every module that a run uses.
        let is_hook = function.is_empty() || function.starts_with("mod_");
        let is_gap = || self.has_salt() && !self.site.has_built_in(kind, &format!("{module}.{function}"));
        let cannot_run = || self.site.lacks_program(module) && self.may_have(kind);
        if is_hook || !kind.has_functions() || !(is_gap() || cannot_run()) {
            return None;
        }
        self.module(kind, module, false).ok()?.functions.get(function).cloned()
    }

    /// The functions of an installed Salt, in the modules that match any of some globs. No glob means all.
    pub fn installed_names(&self, kind: Kind, modules: &[String]) -> Vec<String> {
        if self.own.is_forbidden() || !self.has_salt() {
            return Vec::new();
        }
        self.listed(kind, "installed_names", list![kind.directory(), modules.to_vec()])
    }

    fn has_salt(&self) -> bool {
        let look = || self.may_use_salt() && self.has_package("salt/modules");
        *self.own.has_salt.borrow().get_or_init(look)
    }

    fn has_package(&self, package: &str) -> bool {
        self.program().is_ok_and(|program| files::has_package(&program, self.site.host(), package))
    }

    /// Whether the site's execution module in the file `stem` may load as `module`.
    pub fn claims(&self, stem: &str, module: &str) -> bool {
        self.files(Kind::Modules).iter().any(|file| file.stem == stem && file.claims(module))
    }

    /// Whether Python has a module of this name, or may have.
    pub fn has_module(&self, kind: Kind, module: &str) -> bool {
        match self.find_in(kind, module, "") {
            Lookup::Elsewhere => false,
            Lookup::Unknown(_) => true,
            _ => self.module(kind, module, false).is_ok_and(|loaded| !loaded.functions.is_empty()),
        }
    }

    /// Every `module.function` of the site and its extensions.
    pub fn names(&self, kind: Kind) -> Vec<String> {
        if !self.may_have(kind) || self.own.is_forbidden() {
            return Vec::new();
        }
        self.listed(kind, "names", list![kind.directory()])
    }

    fn listed(&self, kind: Kind, request: &str, args: List) -> Vec<String> {
        let names = self.ask(request, args, LOAD_LIMIT).unwrap_or_else(|problem| {
            tracing::error!("{}", problem.context(format_args!("the site's {} are left out", kind.directory())));
            Value::None
        });
        names.to_vec().iter().flatten().map(Value::to_string).collect()
    }

    pub(crate) fn files(&self, kind: Kind) -> Rc<[File]> {
        let known = self.own.files.borrow()[kind as usize].clone();
        known.unwrap_or_else(|| {
            let mut files = files::scan(&kind.directories(&self.site.job().opts()));
            if self.own.is_forbidden() {
                files.extend(self.unsynced(kind));
            }
            self.own.files.borrow_mut()[kind as usize].insert(files.into()).clone()
        })
    }

    /// The modules in the tree itself.
    fn unsynced(&self, kind: Kind) -> Vec<File> {
        let (tree, prefix, mut files) = (self.site.job().files(), format!("_{}/", kind.directory()), Vec::new());
        for saltenv in tree.environments() {
            let file = |path: &String| {
                let stem = path.strip_prefix(&prefix)?.strip_suffix(".py")?.trim_end_matches("/__init__");
                Some(File::read(stem, tree.find(&saltenv, path).ok()??))
            };
            files.extend(tree.list(&saltenv, &prefix).unwrap_or_default().files.iter().filter_map(file));
        }
        files
    }

    fn may_have(&self, kind: Kind) -> bool {
        !self.files(kind).is_empty() || self.has_extensions()
    }

    fn has_extensions(&self) -> bool {
        let look =
            || self.site.job().opts().flag("python_executable") || self.has_package("saltext") || self.has_salt();
        *self.own.has_extensions.borrow().get_or_init(look)
    }

    fn module(&self, kind: Kind, name: &str, only_claimed: bool) -> Result<Rc<Module>> {
        let key = (kind, name.to_owned(), only_claimed);
        if let Some(known) = self.own.modules.borrow().get(&key) {
            return known.clone();
        }
        self.own.loading.update(|depth| depth + 1);
        let module = self.ask("module", list![kind.directory(), name, only_claimed], LOAD_LIMIT).map(|described| {
            let field = |key| described.as_dict().and_then(|described| described.get_dict(key));
            let declare =
                |(name, own): (Value, Value)| Some((name.to_string(), Declaration::read(own.as_dict()?).into()));
            let functions = field("functions").unwrap_or_default().items().into_iter().filter_map(declare).collect();
            Rc::new(Module { functions, problem: field("problem").as_ref().map(exception::diagnostic) })
        });
        self.own.loading.update(|depth| depth - 1);
        // While one module loads, another may be only half loaded.
        if self.own.loading.get() == 0 {
            self.own.modules.borrow_mut().insert(key, module.clone());
        }
        module
    }
}
