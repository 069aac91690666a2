//! Gives Jinja the tree's files and Salt's functions.

use std::cell::RefCell;
use std::path::Path;

use natron_api::Pipe;
use natron_data::{Result, Str, Value, posix};
use natron_jinja::{Args, Host, Loaded, Syntax, Template, defined, dynamic, python};

use crate::Job;
use crate::context::{directory, place};

pub(crate) struct Loader<'a> {
    job: &'a Job<'a>,
    syntax: Syntax,
    /// The directory of the last file that was named in full, which is all that Salt resolves relative names against.
    last_directory: RefCell<String>,
}

impl<'a> Loader<'a> {
    pub fn new(job: &'a Job<'a>, syntax: Syntax, directory: Option<Str>) -> Self {
        Self { job, syntax, last_directory: RefCell::new(directory.as_deref().unwrap_or_default().to_owned()) }
    }

    fn parse(&self, path: &str) -> Result<Option<std::rc::Rc<Template>>> {
        let Job { library, template, scope, .. } = self.job;
        let path = posix::normalize(path.trim_start_matches('/'));
        if path == ".." || path.starts_with("../") {
            return Ok(None);
        }
        let Some(local) = scope.files.find(template.saltenv, &path)? else { return Ok(None) };
        let document = library.served(
            &local,
            || scope.name_of(template.saltenv, &path, &local),
            scope,
            matches!(template.pipe, Pipe::Engine(_)),
        )?;
        document.parse(&path, &self.syntax, None, self.job.scope).map(Some)
    }

    /// A file by its full path on this machine.
    fn parse_local(&self, path: &str) -> Result<Option<std::rc::Rc<Template>>> {
        let Job { library, template, scope, .. } = self.job;
        let local = Path::new(path);
        if !local.has_root() || !scope.functions.machine().is_file(local) || !self.may_read(local) {
            return Ok(None);
        }
        let document = library.local(local, scope, matches!(template.pipe, Pipe::Engine(_)))?;
        document.parse(&posix::normalize(path), &self.syntax, None, self.job.scope).map(Some)
    }

    /// On a master, a minion's grains may choose the path, and so it must lead into the roots.
    fn may_read(&self, path: &Path) -> bool {
        let opts = &self.job.scope.opts;
        if opts.get_str("__role").as_deref() != Some("master") {
            return true;
        }
        let option = if self.job.scope.secret { "pillar_roots" } else { "file_roots" };
        let environments = opts.get_dict(option).unwrap_or_default().values();
        let roots = environments.into_iter().flat_map(|roots| roots.to_vec().unwrap_or_else(|| vec![roots]));
        let machine = self.job.scope.functions.machine();
        let mut roots = roots.filter_map(|root| machine.real_path(Path::new(&*root.to_str())).ok());
        machine.real_path(path).is_ok_and(|real| roots.any(|root| real.starts_with(root)))
    }
}

impl Host for Loader<'_> {
    fn load(&self, name: &str, from: &Template) -> Result<Option<Loaded>> {
        if !name.starts_with("./") && !name.starts_with("../") {
            let template = match self.parse(name)? {
                None => self.parse_local(name)?,
                served => served,
            };
            if template.is_some() {
                self.last_directory.replace(directory(name).to_owned());
            }
            return Ok(template.map(|template| Loaded { template, globals: place(name, directory(name)) }));
        }
        let last_directory = self.last_directory.borrow().clone();
        for base in [directory(from.name()), &last_directory] {
            let path = format!("{base}/{name}");
            let template = match self.parse(&path)? {
                None if base.starts_with('/') => self.parse_local(&path)?,
                served => served,
            };
            if let Some(template) = template {
                // Salt leaves `tpldir` as it was for a relative name.
                return Ok(Some(Loaded {
                    template,
                    globals: place(name, base.strip_prefix('.').filter(|rest| rest.is_empty()).unwrap_or(base)),
                }));
            }
        }
        Ok(None)
    }

    fn template_names(&self) -> Vec<String> {
        let listing = self.job.scope.files.list(self.job.template.saltenv, "");
        listing.map(|listing| listing.files.clone()).unwrap_or_default()
    }

    fn context(&self) -> &dyn std::any::Any {
        self.job.scope
    }

    /// A name without a dot asks for a module.
    fn has_function(&self, name: &str) -> bool {
        let functions = &*self.job.scope.functions;
        if name.contains('.') { functions.has_function(name) } else { functions.has_module(name) }
    }

    fn function_names(&self) -> Vec<String> {
        self.job.scope.functions.function_names()
    }

    fn call(&self, name: &str, args: Args) -> Result<Value> {
        let all = || args.positional.iter().chain(args.named.iter().map(|(_, value)| value));
        // A function would take an undefined argument for false or for empty. Only a default may go unread.
        let default =
            args.positional.get(1).or(args.named.iter().find(|(key, _)| &**key == "default").map(|(_, value)| value));
        let may_go_unread = |value| {
            name.starts_with("log.") || (name.ends_with(".get") && default.is_some_and(|it| std::ptr::eq(it, value)))
        };
        all().filter(|value| !may_go_unread(*value)).try_for_each(|value| python::truth(value).map(drop))?;
        let called = function_args(&args)?;
        let functions = &self.job.scope.functions;
        let in_python = functions.extensions().and_then(|extensions| extensions.call_for_template(name, &called));
        in_python.unwrap_or_else(|| functions.call(name, with_foreign_as_text(called))).map_err(|problem| {
            let undefined = all().try_for_each(defined).err();
            undefined.unwrap_or_else(|| problem.context(format_args!("in `{name}`")))
        })
    }

    fn addition(&self, kind: &str, name: &str) -> Option<Result<Value>> {
        self.job.scope.functions.extensions()?.jinja_addition(kind, name)
    }

    fn use_object(&self, operation: &str, args: Args) -> Result<Value> {
        args.positional.iter().chain(args.named.iter().map(|(_, value)| value)).try_for_each(defined)?;
        match self.job.scope.functions.extensions() {
            Some(extensions) => extensions.use_object(operation, function_args(&args)?),
            None => natron_data::bail!("an object from Python cannot be used here"),
        }
    }

    fn why_missing(&self, name: &str) -> Option<natron_data::Diagnostic> {
        self.job.scope.functions.extensions()?.load_failure(name)
    }
}

/// Built-in functions take a path or an address from Python as its text.
fn with_foreign_as_text(mut args: natron_api::Args) -> natron_api::Args {
    let is_foreign = |value: &Value| dynamic(value).is_some_and(|object| object.is_foreign());
    for value in args.positional.iter_mut().filter(|value| is_foreign(value)) {
        *value = value.to_str().into();
    }
    for (name, value) in args.named.items().into_iter().filter(|(_, value)| is_foreign(value)) {
        args.named.insert(name, value.to_str());
    }
    args
}

fn function_args(args: &Args) -> Result<natron_api::Args> {
    Ok(natron_api::Args {
        positional: args.positional.iter().map(as_data).collect::<Result<_>>()?,
        named: args.named.iter().map(|(name, value)| Ok((name, as_data(value)?))).collect::<Result<_>>()?,
    })
}

/// Functions know lists, but not Jinja's ranges, generators and views of dicts.
fn as_data(value: &Value) -> Result<Value> {
    match dynamic(value).filter(|object| !object.is_foreign()).and_then(|object| object.iter()) {
        Some(items) => items.collect::<Result<Vec<_>>>().map(Value::from),
        None => Ok(value.clone()),
    }
}
