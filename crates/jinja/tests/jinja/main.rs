//! The interpreter on its own, with templates held in memory.

mod differential;
mod errors;
mod fuzz;
mod generate;
mod growth;

use std::rc::Rc;

use natron_data::{Dict, Result, SourceFile};
use natron_jinja::{Dialect, Host, Loaded, Rendered, Syntax, Template, Undefined};

/// Templates by name. Each is parsed once, as `import` needs.
struct Files(Vec<Rc<Template>>);

impl Host for Files {
    fn load(&self, name: &str, _: &Template) -> Result<Option<Loaded>> {
        let found = self.0.iter().find(|template| template.name() == name);
        Ok(found.map(|template| Loaded { template: template.clone(), globals: Dict::new() }))
    }

    fn template_names(&self) -> Vec<String> {
        self.0.iter().map(|template| template.name().to_owned()).collect()
    }
}

/// Renders the first of some named templates.
fn render(files: &[(&str, &str)], syntax: &Syntax, undefined: Undefined) -> Result<Rendered> {
    let parse = |(name, text): &(&str, &str)| {
        // Some tests look at spans once the render is over.
        let file = Box::leak(Box::new(SourceFile::new(name, *text)));
        Template::parse(name, text, file.id(), syntax, &Dialect::PLAIN).map(Rc::new)
    };
    let files = Files(files.iter().map(parse).collect::<Result<_>>()?);
    natron_jinja::render(&files.0[0], Dict::new(), &files, &Dialect::PLAIN, undefined)
}

/// Runs a test on a stack as large as a job's.
fn on_large_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 20).spawn(test).unwrap().join().unwrap();
}

/// The seeds of a generated test. `NATRON_SEEDS=FROM..TO` chooses others, for a longer run.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("NATRON_SEEDS") else { return 0..count };
    let (from, to) = range.split_once("..").expect("NATRON_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}
