//! Jinja2's global functions, and the objects that they make.

use std::cell::Cell;

use natron_data::{Dict, List, Result, Value, bail};

use super::Namespace;
use crate::dynamic::opaque;
use crate::limits::MAX_RANGE;
use crate::python::{self, Range};
use crate::{Args, Dynamic, Function, Vm, wrap};

pub(crate) const FUNCTIONS: &[(&str, Function)] = &[
    ("range", range),
    ("dict", |_, args| python::dict(Dict::new(), args).map(Value::Dict)),
    ("namespace", |_, args| python::dict(Dict::new(), args).map(|dict| wrap(Namespace::new(dict)))),
    ("cycler", |_, args| match args.rest()? {
        items if items.is_empty() => bail!("it needs at least one value"),
        items => Ok(wrap(Cycler { items: items.into(), next: Cell::new(0) })),
    }),
    ("joiner", |_, args| {
        args.bind(["sep"]).map(|[separator]| wrap(Joiner { separator: separator.or(", "), used: Cell::new(false) }))
    }),
    ("lipsum", lipsum),
];

/// A global function, with its name.
pub(crate) struct Builtin(pub &'static str, pub Function);

opaque!(Builtin, "a function");

impl Dynamic for Builtin {
    fn has_method(&self, name: &str) -> bool {
        matches!((self.0, name), ("dict" | "odict", "fromkeys"))
    }

    fn call_method(&self, vm: &mut Vm, name: &str, args: Args) -> Result<Value> {
        let instance = self.1(vm, Args::default())?;
        let method = vm.attribute(&instance, &name.into())?;
        vm.call(&method, args)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, vm: &mut Vm, args: Args) -> Result<Value> {
        self.1(vm, args).map_err(|problem| problem.context(format_args!("in `{}`", self.0)))
    }
}

fn range(_: &mut Vm, args: Args) -> Result<Value> {
    let [first, stop, step] = args.bind(["start", "stop", "step"])?;
    let (first, step) = (first.int()?, step.int_or(1)?);
    let (start, stop) = match stop.given() {
        Some(stop) => (first, crate::Arg::new("stop", stop).int()?),
        None => (0, first),
    };
    if step == 0 {
        bail!("the step cannot be zero");
    }
    let range = Range { start, stop, step };
    if range.count() > MAX_RANGE {
        bail!("the range is longer than the limit of {MAX_RANGE} numbers");
    }
    Ok(wrap(range))
}

struct Cycler {
    items: List,
    next: Cell<usize>,
}

opaque!(Cycler, "a cycler");

impl Dynamic for Cycler {
    fn attribute(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok(self.items.get(self.next.get()).filter(|_| name == "current"))
    }

    fn has_method(&self, name: &str) -> bool {
        matches!(name, "next" | "reset")
    }

    fn call_method(&self, _: &mut Vm, name: &str, args: Args) -> Result<Value> {
        args.none()?;
        let current = self.next.take();
        if name == "reset" {
            return Ok(Value::None);
        }
        self.next.set((current + 1) % self.items.len());
        Ok(self.items.get(current).into())
    }
}

struct Joiner {
    separator: Value,
    used: Cell<bool>,
}

opaque!(Joiner, "a joiner");

impl Dynamic for Joiner {
    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: &mut Vm, args: Args) -> Result<Value> {
        args.none().map(|()| if self.used.replace(true) { self.separator.clone() } else { "".into() })
    }
}

fn lipsum(vm: &mut Vm, args: Args) -> Result<Value> {
    const WORDS: [&str; 12] =
        ["lorem", "ipsum", "dolor", "sit", "amet", "elit", "sed", "tempor", "ut", "labore", "et", "magna"];
    let [count, html, least, most] = args.bind(["n", "html", "min", "max"])?;
    let (count, html, lengths) = (count.size_or(5)?, html.flag_or(true)?, least.size_or(20)?..most.size_or(100)?);
    if lengths.is_empty() {
        bail!("'min' must be less than 'max'");
    }
    vm.spend(count.saturating_mul(lengths.end))?;
    let paragraphs = (0..count).map(|_| {
        let words: Vec<_> = (0..fastrand::usize(lengths.clone())).filter_map(|_| fastrand::choice(WORDS)).collect();
        let text = python::capitalize(&words.join(" ")) + ".";
        if html { format!("<p>{text}</p>") } else { text }
    });
    let text = paragraphs.collect::<Vec<_>>().join(if html { "\n" } else { "\n\n" });
    Ok(if html { vm.mark_safe(&text) } else { text.into() })
}
