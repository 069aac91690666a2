//! Reads declarations into types, and checks their form.

use indexmap::IndexMap;
use natron_api::keywords::{self, REQUISITES};
use natron_data::{Diagnostic, Dict, Report, Span, Str, Value, error, punctuation, warning};

pub(super) struct High {
    pub states: IndexMap<Str, Declaration, foldhash::fast::RandomState>,
    pub extensions: Vec<Declaration>,
    pub excludes: Vec<Value>,
}

/// All that is written under one ID.
pub(super) struct Declaration {
    pub id: Str,
    pub span: Span,
    /// `__sls__`, `__env__` and `__sls_included_from__`.
    pub origin: Vec<(Value, Value)>,
    pub blocks: Vec<Block>,
    pub excluded: bool,
}

/// One module under an ID.
pub(super) struct Block {
    pub module: Str,
    pub span: Span,
    pub function: Option<Str>,
    pub args: Vec<Arg>,
    pub warnings: Vec<Diagnostic>,
    /// Its form is wrong and has been reported.
    pub broken: bool,
}

#[derive(Clone)]
pub(super) struct Arg {
    pub key: Value,
    pub value: Value,
    pub span: Span,
}

impl Arg {
    pub fn is_one_of(&self, keys: &[&str]) -> bool {
        self.key.as_str().is_some_and(|key| keys.contains(&key))
    }
}

impl Declaration {
    pub fn sls(&self) -> Option<&str> {
        self.origin.iter().find(|(key, _)| *key == "__sls__")?.1.as_str()
    }

    pub fn block(&self, module: &str) -> Option<usize> {
        self.blocks.iter().position(|block| *block.module == *module)
    }

    fn read(id: Str, body: &Dict, span: Span, report: &mut Report) -> Self {
        let mut declaration = Self { id, span, origin: Vec::new(), blocks: Vec::new(), excluded: false };
        for (key, value, at) in body.spanned() {
            if key.as_str().is_some_and(|key| key.starts_with("__")) {
                declaration.origin.push((key, value));
                continue;
            }
            let block = Block::read(&declaration.id, key.to_str(), &value, at.or(span), report);
            match declaration.block(&block.module) {
                Some(first) => report.push(
                    error!("ID '{}' contains multiple state declarations of the same type", declaration.id)
                        .at(block.span)
                        .note("the first is at", declaration.blocks[first].span)
                        .hint(format!("give each `{}` state an ID of its own", block.module)),
                ),
                None => declaration.blocks.push(block),
            }
        }
        declaration
    }
}

impl High {
    pub fn read(data: &Dict, report: &mut Report) -> Self {
        let mut high = Self { states: IndexMap::default(), extensions: Vec::new(), excludes: Vec::new() };
        for (id, body, span) in data.spanned() {
            match (&id, &body) {
                (Value::Str(key), _) if &**key == "__exclude__" => high.excludes = body.to_vec().unwrap_or_default(),
                (Value::Str(key), _) if &**key == "__extend__" => {
                    let extensions = body.to_vec().unwrap_or_default();
                    for (id, body, span) in extensions.iter().filter_map(Value::as_dict).flat_map(Dict::spanned) {
                        high.extensions
                            .extend(body.as_dict().map(|body| Declaration::read(id.to_str(), body, span, report)));
                    }
                }
                (Value::Str(key), _) if key.starts_with("__") => {}
                (Value::Str(key), Value::Dict(body)) => {
                    high.states.insert(key.clone(), Declaration::read(key.clone(), body, span, report));
                }
                (Value::Str(_), _) => report.push(error!("ID {id} is not a dictionary").at(span)),
                _ => report.push(
                    error!("ID '{id}' is not formed as a string: YAML reads it as {}", id.describe())
                        .at(span)
                        .hint("put quotes around it"),
                ),
            }
        }
        high
    }

    /// An `extend` may supply a function, so this comes after that pass.
    pub fn require_functions(&mut self, report: &mut Report) {
        for Declaration { id, blocks, .. } in self.states.values_mut() {
            let mut strays = Vec::new();
            for block in blocks.iter_mut().filter(|block| block.function.is_none() && !block.broken) {
                let module = &*block.module.clone();
                let hint = format!("indent it into a state's list, as `- {module}:`");
                if matches!(module, "require" | "watch") {
                    strays.push(
                        warning!("`{module}` stands beside the states of '{id}', and is ignored")
                            .at(block.span)
                            .hint(hint),
                    );
                } else if !block.take_function_with_colon(report) {
                    let usual = format!("name one, as in `{module}.FUNCTION:`");
                    let problem = error!("No function declared in state '{id}' for `{module}`").at(block.span);
                    report.push(problem.hint(if keywords::is_reserved(module) { hint } else { usual }));
                }
            }
            for stray in strays {
                for block in blocks.iter_mut() {
                    block.warn(stray.clone(), report);
                }
            }
        }
    }
}

impl Block {
    fn read(id: &str, key: Str, value: &Value, span: Span, report: &mut Report) -> Self {
        let (module, function) = key.split_once('.').map_or((key.clone(), None), |(m, f)| (m.into(), Some(f.into())));
        let mut block = Self { module, span, function, args: Vec::new(), warnings: Vec::new(), broken: false };
        // The tree has already warned of what it mended on this line.
        block.warnings.extend(report.warnings_at(span).cloned());
        let Value::List(items) = value else {
            let hint = match value {
                Value::Dict(_) => "begin each argument with a dash and a space".to_owned(),
                _ if keywords::is_reserved(&key) => format!("indent it into a state's list, as `- {key}:`"),
                _ => "put each argument on a line of its own below, as `- name: value`".to_owned(),
            };
            let problem = error!("State '{id}' is not formed as a list: `{key}` is followed by {}", value.describe());
            // A dash that only looks like one makes its item a key.
            let keys = value.as_dict().map(Dict::spanned).unwrap_or_default();
            let pasted = keys.iter().find(|(key, ..)| punctuation::hint(&key.to_str()).is_some());
            block.fail(problem.at(pasted.map_or(span, |(.., at)| *at)).hint(hint), report);
            return block;
        };
        for (item, at) in items.spanned() {
            match item {
                Value::Str(function) => block.read_function(id, function, at.or(span), report),
                Value::Dict(pairs) => {
                    for (key, value, own) in pairs.spanned() {
                        block.read_arg(id, Arg { key, value, span: own.or(at).or(span) }, report);
                    }
                }
                Value::None => {}
                other => block.warn(
                    warning!("state '{id}' has {} among its arguments, which is ignored", other.describe())
                        .at(at.or(span)),
                    report,
                ),
            }
        }
        block
    }

    pub fn warn(&mut self, warning: Diagnostic, report: &mut Report) {
        self.warnings.push(warning.clone());
        report.push(warning);
    }

    fn fail(&mut self, problem: Diagnostic, report: &mut Report) {
        self.broken = true;
        report.push(problem.at(self.span));
    }

    fn read_function(&mut self, id: &str, function: Str, span: Span, report: &mut Report) {
        // The text is not quoted: it is often an argument, with a value from pillar.
        let hint = "write an argument as `- key: value`, with a space after the colon";
        if function.trim().contains([' ', ':', '=']) || punctuation::hint(&function).is_some() {
            self.fail(
                error!("An item of state '{id}' is neither a function nor an argument").at(span).hint(hint),
                report,
            );
        } else if let Some(first) = self.function.replace(function.clone()) {
            self.fail(
                error!("Too many functions declared in state '{id}': {first}, {function}").at(span).hint(hint),
                report,
            );
        }
    }

    /// Reads `- managed:` as the function, where there is no other.
    fn take_function_with_colon(&mut self, report: &mut Report) -> bool {
        let is_candidate =
            |arg: &Arg| arg.value.is_none() && arg.key.as_str().is_some_and(|key| !keywords::is_reserved(key));
        let mut candidates = self.args.iter().enumerate().filter(|(_, arg)| is_candidate(arg));
        let (Some((index, _)), None) = (candidates.next(), candidates.next()) else { return false };
        let Arg { key, span, .. } = self.args.remove(index);
        self.warn(warning!("the function `{key}` has a colon after it").at(span).hint("remove the colon"), report);
        self.function = Some(key.to_str());
        true
    }

    fn read_arg(&mut self, id: &str, arg: Arg, report: &mut Report) {
        let Arg { key, value, span } = &arg;
        if arg.is_one_of(REQUISITES) || *key == "names" {
            let Value::List(entries) = value else {
                let problem = error!("The {key} statement in state '{id}' needs to be formed as a list").at(*span);
                return self
                    .fail(problem.hint("put each entry on a line of its own below, beginning with a dash"), report);
            };
            if *key != "names" {
                entries
                    .spanned()
                    .iter()
                    .for_each(|(entry, at)| self.check_reference(id, key, entry, at.or(*span), report));
            }
        }
        self.args.push(arg);
    }

    fn check_reference(&mut self, id: &str, keyword: &Value, entry: &Value, span: Span, report: &mut Report) {
        let pairs = match entry {
            Value::Str(_) => return,
            Value::Dict(pairs) if !pairs.is_empty() => pairs.spanned(),
            _ => {
                let problem = error!("An entry of `{keyword}` in state '{id}' is {}", entry.describe());
                return self.fail(problem.at(span).hint("write an ID, or `module: ID`"), report);
            }
        };
        let (kind, target, _) = &pairs[0];
        if let Some((module, _)) = kind.to_str().split_once('.') {
            let problem = error!("Invalid requisite type '{kind}' in state '{id}'");
            self.fail(problem.at(span).hint(format!("did you mean `{module}`?")), report);
        } else if target.is_none() {
            self.warn(warning!("`{kind}:` in `{keyword}` names no state, and is ignored").at(span), report);
        } else if target.as_str().is_none() {
            let problem =
                error!("Requisite [{keyword}: {kind}] in state '{id}' must be text, not {}", target.describe());
            self.fail(problem.at(span).hint("give one ID an entry, in quotes if it looks like a number"), report);
        }
        for (ignored, _, at) in &pairs[1..] {
            let slip = warning!("`{ignored}` shares an entry of `{keyword}` with `{kind}`, and is ignored");
            self.warn(slip.at(at.or(span)).hint("begin it with a dash of its own"), report);
        }
    }
}
