//! Renders SLS files and their includes into one dict of declarations.

use foldhash::HashSet;
use natron_api::Input;
use natron_data::{Diagnostic, Dict, List, Report, Result, Span, Value, bail, dict, error, list, warning};

use crate::{MAX_INCLUDE_DEPTH, Tree, expect_dict, in_file};

/// The `order` of the first state that has none of its own.
const FIRST_ORDER: i64 = 10_000;

/// An SLS name or a glob of them, and where it was asked for.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub sls: String,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct High {
    /// What `state.show_highstate` shows.
    pub data: Dict,
    /// Every SLS that was read, with states in it or not.
    pub sls_read: Vec<String>,
    /// For each of those, its environment and the line of a top file or an `include` that first asked for it.
    pub asked: Vec<(String, Span)>,
}

impl High {
    /// Adds to the run's `exclude`.
    pub fn exclude(&self, entries: impl IntoIterator<Item = Value>) {
        for entry in entries {
            self.list("__exclude__").push(entry);
        }
    }

    fn list(&self, key: &str) -> List {
        let list = self.data.get(key).and_then(|list| list.as_list().cloned()).unwrap_or_default();
        self.data.insert(key, list.clone());
        list
    }
}

impl Tree<'_> {
    /// Renders the wanted files of each environment. It goes on past an error, to report the others.
    pub fn render_high(&self, wanted: &[(String, Vec<Wanted>)], report: &mut Report) -> High {
        let mut builder = Builder::new(self, report);
        for (saltenv, wanted) in wanted {
            for Wanted { sls, span } in wanted {
                builder.want(saltenv, sls, *span);
            }
        }
        builder.high
    }

    /// Renders one SLS that is not in the tree. It may include those that are.
    pub fn render_loose(&self, input: Input<'_>, saltenv: &str, name: &str, report: &mut Report) -> High {
        let rendered =
            self.render_input(input, saltenv, name, &Dict::new()).and_then(|data| expect_dict(data, "the template"));
        let mut builder = Builder::new(self, report);
        if let Some(data) = builder.report.check(rendered) {
            builder.add(&data, &Origin { saltenv, sls: name, is_init: false });
        }
        builder.high
    }
}

struct Origin<'a> {
    saltenv: &'a str,
    sls: &'a str,
    is_init: bool,
}

struct Builder<'a> {
    tree: &'a Tree<'a>,
    report: &'a mut Report,
    high: High,
    seen: HashSet<(String, String)>,
    /// The files whose includes are being read, outermost first.
    includers: Vec<Value>,
    next_order: i64,
}

impl<'a> Builder<'a> {
    fn new(tree: &'a Tree<'a>, report: &'a mut Report) -> Self {
        Self {
            tree,
            report,
            high: High::default(),
            seen: HashSet::default(),
            includers: Vec::new(),
            next_order: FIRST_ORDER,
        }
    }

    fn want(&mut self, saltenv: &str, pattern: &str, span: Span) {
        for sls in self.report.check(self.tree.expand(saltenv, pattern)).unwrap_or_default() {
            if let Err(problem) = self.read(saltenv, &sls, span) {
                self.report.push(problem.at(span));
            }
        }
    }

    fn read(&mut self, saltenv: &str, sls: &str, span: Span) -> Result<()> {
        if self.seen.contains(&(saltenv.to_owned(), sls.to_owned())) {
            return Ok(());
        }
        let file = self.tree.find_sls(saltenv, sls)?.ok_or_else(|| self.missing(saltenv, sls))?;
        if self.includers.len() >= MAX_INCLUDE_DEPTH {
            bail!("includes nest deeper than the limit of {MAX_INCLUDE_DEPTH} files");
        }
        self.seen.insert((saltenv.to_owned(), sls.to_owned()));
        self.high.sls_read.push(sls.to_owned());
        self.high.asked.push((saltenv.to_owned(), span));
        let rendered = self.tree.render(&file, saltenv, sls, &Dict::new());
        let rendered =
            rendered.map_err(|problem| problem.context(format_args!("Rendering SLS '{saltenv}:{sls}' failed")));
        let data = rendered.and_then(|data| expect_dict(data, format_args!("SLS {sls}")));
        let data = data.map_err(|problem| in_file(problem, &file, saltenv, &self.tree.scope))?;
        self.add(&data, &Origin { saltenv, sls, is_init: file.is_init() });
        Ok(())
    }

    fn missing(&self, saltenv: &str, sls: &str) -> Diagnostic {
        let Some(includer) = self.includers.last() else { return self.tree.not_available(saltenv, sls) };
        let problem =
            error!("Specified SLS {sls} in saltenv {saltenv} is not available, and SLS '{includer}' includes it");
        self.tree.explain_missing(problem, saltenv, sls)
    }

    fn add(&mut self, data: &Dict, origin: &Origin<'_>) {
        let (mut includes, mut blocks) = (Vec::new(), Vec::new());
        for (key, value, span) in data.spanned() {
            match (key.as_str(), &value) {
                (Some("include" | "exclude" | "extend"), Value::None) => {
                    self.report.push(warning!("SLS {} has nothing under `{key}`", origin.sls).at(span));
                }
                (Some("include"), Value::List(entries)) => includes = entries.spanned(),
                (Some("exclude"), Value::List(entries)) => self.high.exclude(entries.to_vec()),
                (Some("extend"), Value::Dict(extensions)) => self.extend(extensions, origin),
                (Some(keyword @ ("include" | "exclude" | "extend")), _) => {
                    let form = if keyword == "extend" { "a dictionary" } else { "a list" };
                    self.report.push(error!("`{keyword}` in SLS {} is not formed as {form}", origin.sls).at(span));
                }
                _ => blocks.extend(self.declare(key, &value, span, origin)),
            }
        }
        self.includers.push(origin.sls.into());
        for (entry, span) in includes {
            match resolve_include(&entry, origin) {
                Ok((saltenv, pattern)) => self.want(&saltenv, &pattern, span),
                Err(problem) => self.report.push(problem.at(span)),
            }
        }
        self.includers.pop();
        // What a file includes runs before it, so its own states are numbered last.
        let has_order =
            |args: &List| args.items().iter().any(|arg| arg.as_dict().is_some_and(|arg| arg.contains("order")));
        for args in blocks.iter().filter(|args| self.tree.config.state_auto_order && !has_order(args)) {
            args.push(dict! { "order" => self.next_order });
            self.next_order += 1;
        }
    }

    /// Returns the argument list of each of the ID's modules.
    fn declare(&mut self, id: Value, written: &Value, span: Span, origin: &Origin<'_>) -> Vec<List> {
        let Some(body) = self.body(&id, written, span, origin) else { return Vec::new() };
        let blocks = body.values().iter().filter_map(Value::as_list).cloned().collect();
        if !self.includers.is_empty() {
            body.insert("__sls_included_from__", self.includers.iter().rev().collect::<List>());
        }
        let Some(first) = self.high.data.entry(&id) else {
            self.high.data.insert_at(id, body, span);
            return blocks;
        };
        let field = |name| first.value.as_dict().and_then(|first| first.get(name)).unwrap_or_default();
        let problem = error!(
            "Detected conflicting IDs: the conflicting ID '{id}' is found in SLS '{}:{}' and SLS '{}:{}'",
            field("__env__"),
            field("__sls__"),
            origin.saltenv,
            origin.sls
        );
        self.report.push(
            problem.at(span).note("the first is at", first.span).hint("rename one, or change the first with `extend`"),
        );
        Vec::new()
    }

    fn extend(&mut self, extensions: &Dict, origin: &Origin<'_>) {
        for (id, written, span) in extensions.spanned() {
            if let Some(body) = self.body(&id, &written, span, origin) {
                let extension = Dict::new();
                extension.insert_at(id, body, span);
                self.high.list("__extend__").push(extension);
            }
        }
    }

    /// An ID's modules in the long form, where the function is an item of the list.
    fn body(&mut self, id: &Value, written: &Value, span: Span, origin: &Origin<'_>) -> Option<Dict> {
        let body = Dict::new();
        let mut dotted = Vec::new();
        match written {
            Value::Str(call) if call.contains('.') && !call.contains(char::is_whitespace) => {
                dotted.push((written.clone(), list![], span));
            }
            Value::Dict(blocks) => {
                for (key, args, span) in blocks.spanned() {
                    // A YAML alias may share a list between states, and each gets its own `order`.
                    match (key.as_str().is_some_and(|key| key.contains('.') && !key.starts_with('_')), &args) {
                        (true, Value::List(args)) => dotted.push((key, args.shallow_copy(), span)),
                        (false, Value::List(args)) => body.insert_at(key, args.shallow_copy(), span),
                        (true, Value::None) => {
                            let slip = warning!("`{key}` has a colon after it, and no arguments").at(span);
                            self.report.push(slip.hint("remove the colon"));
                            dotted.push((key, list![], span));
                        }
                        _ => body.insert_at(key, args, span),
                    }
                }
            }
            _ => {
                self.report.push(not_a_state(id, written, span, origin.sls));
                return None;
            }
        }
        for (call, args, span) in dotted {
            let text = call.to_str();
            match text.split_once('.').filter(|(module, _)| !body.contains(*module)) {
                Some((module, function)) => {
                    args.push_at(function, span);
                    body.insert_at(module, args, span);
                }
                // The engine reports the second state of one module.
                None => body.insert_at(call, args, span),
            }
        }
        if !origin.sls.is_empty() {
            body.insert("__sls__", origin.sls);
        }
        body.insert("__env__", origin.saltenv);
        Some(body)
    }
}

fn not_a_state(id: &Value, written: &Value, span: Span, sls: &str) -> Diagnostic {
    let problem = error!("ID {id} in SLS {sls} is not a dictionary: it is followed by {}", written.describe());
    match written {
        Value::List(items) => problem.at(items.span(0).or(span)).hint("the function comes first, without a dash"),
        Value::None => problem.at(span).hint("indent a function below it, such as `file.managed:`"),
        _ => {
            // Text that follows a key has no span of its own, and usually starts on the next line.
            let next = span.source.line(span.line as usize + 1);
            let first_word = written.to_str().split_whitespace().next().unwrap_or_default().to_owned();
            let is_next = next.text().is_some_and(|line| line.trim_start().starts_with(&first_word));
            problem.at(if is_next { next } else { span }).hint("a function with arguments ends in a colon")
        }
    }
}

/// The environment and the SLS pattern that an entry of `include` means.
fn resolve_include(entry: &Value, origin: &Origin<'_>) -> Result<(String, String)> {
    let (saltenv, name) = match entry.as_dict().and_then(|pair| pair.items().pop()) {
        Some((saltenv, name)) => (saltenv.to_string(), name),
        None => (origin.saltenv.to_owned(), entry.clone()),
    };
    let Some(name) = name.as_str() else {
        let problem = error!("an entry of `include` in SLS {} is {}", origin.sls, name.describe());
        return Err(problem.hint("write an SLS name, or `environment: name`"));
    };
    let rest = name.trim_start_matches('.');
    if rest.len() == name.len() {
        return Ok((saltenv, name.to_owned()));
    }
    let parts: Vec<_> = origin.sls.split('.').chain(origin.is_init.then_some("init")).collect();
    let Some(kept) = parts.len().checked_sub(name.len() - rest.len()) else {
        bail!(
            "Attempted relative include of '{name}' within SLS '{}:{}' goes beyond top level package",
            origin.saltenv,
            origin.sls
        );
    };
    Ok((saltenv, [&parts[..kept], &[rest]].concat().join(".")))
}
