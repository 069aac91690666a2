//! Renders a pillar file with those that it includes.

use foldhash::HashMap;
use natron_data::{Dict, Report, Result, Severity, Span, Value, bail, error, path, warning};

use super::Merger;
use crate::{MAX_INCLUDE_DEPTH, SlsFile, Tree, Wanted, expect_dict, in_file};

/// Reads the files of one environment.
pub(super) struct Reader<'a> {
    tree: &'a Tree<'a>,
    saltenv: &'a str,
    merger: Merger,
    report: &'a mut Report,
    /// The data of each file without its includes, and the variables that it was rendered with. As in Salt, that
    /// is what a later `include` of the file gets.
    seen: HashMap<String, (Dict, Dict)>,
    depth: usize,
    /// The `key` of each `include` that is being read.
    keys: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn new(tree: &'a Tree<'a>, saltenv: &'a str, merger: Merger, report: &'a mut Report) -> Self {
        Self { tree, saltenv, merger, report, seen: HashMap::default(), depth: 0, keys: Vec::new() }
    }

    pub fn read_wanted(&mut self, wanted: &Wanted, optional: bool) -> Vec<Dict> {
        let names = self.report.check(self.tree.expand(self.saltenv, &wanted.sls)).unwrap_or_default();
        names.iter().filter_map(|sls| self.read(sls, &Dict::new(), wanted.span, optional)).collect()
    }

    fn read(&mut self, sls: &str, variables: &Dict, span: Span, optional: bool) -> Option<Dict> {
        let Some(file) = self.report.check(self.tree.find_sls(self.saltenv, sls))? else {
            if !optional {
                self.report.push(self.tree.not_available(self.saltenv, sls).at(span));
            }
            return None;
        };
        let rendered = self.render(&file, sls, variables).map_err(|problem| {
            in_file(
                problem
                    .context(format_args!("Rendering SLS '{sls}' failed"))
                    .with_public_message(format!("Rendering SLS '{sls}' failed. Please see master log for details.")),
                &file,
                self.saltenv,
                &self.tree.scope,
            )
        });
        let data = self.report.check(rendered)?;
        let includes = data.entry("include");
        data.remove("include");
        self.seen.insert(sls.to_owned(), (data.deep_copy(), variables.clone()));
        let read = |includes| self.read_includes(&includes, sls, file.is_init(), variables.clone());
        let mut layers = includes.map(read).unwrap_or_default();
        self.show(&data);
        layers.insert(if self.tree.config.pillar_includes_override_sls { 0 } else { layers.len() }, data);
        layers.into_iter().reduce(|merged, layer| self.merger.merge(merged, &layer))
    }

    fn render(&self, file: &SlsFile, sls: &str, variables: &Dict) -> Result<Dict> {
        if self.depth >= MAX_INCLUDE_DEPTH {
            bail!("includes nest deeper than the limit of {MAX_INCLUDE_DEPTH} files");
        }
        expect_dict(self.tree.render(file, self.saltenv, sls, variables)?, "it")
    }

    /// Shows a file's own data to whoever watches.
    fn show(&self, data: &Dict) {
        let Some(watcher) = self.tree.on_pillar_file else { return };
        let nested = self.keys.iter().rev().fold(data.deep_copy().into(), |inner, key| path::nest(key, ":", inner));
        nested.as_dict().cloned().into_iter().for_each(watcher);
    }

    fn read_includes(
        &mut self,
        includes: &natron_data::Entry,
        sls: &str,
        is_init: bool,
        mut variables: Dict,
    ) -> Vec<Dict> {
        let Value::List(entries) = &includes.value else {
            let problem = error!("`include` in SLS '{sls}' is not formed as a list").at(includes.span);
            self.report.push(problem.with_severity(if includes.value.is_none() {
                Severity::Warning
            } else {
                Severity::Error
            }));
            return Vec::new();
        };
        let mut layers = Vec::new();
        self.depth += 1;
        for (mut name, span) in entries.spanned() {
            let mut key = None;
            // As in Salt, `defaults` carry on to the plain entries that follow.
            if let Some((inner, options)) = name.as_dict().and_then(|entry| entry.items().into_iter().next()) {
                let options = options.as_dict().cloned().unwrap_or_default();
                (name, variables) = (inner, options.get_dict("defaults").unwrap_or_default());
                key = options.get("key").filter(Value::is_truthy);
            }
            let outer_keys = self.keys.len();
            self.keys.extend(key.as_ref().map(Value::to_string));
            for other in self.resolve(&name.to_str(), sls, is_init) {
                let Some(data) = self.include(&other, &variables, span).filter(|data| !data.is_empty()) else {
                    continue;
                };
                let nested =
                    key.as_ref().and_then(|key| path::nest(&key.to_str(), ":", data.clone().into()).as_dict().cloned());
                layers.push(nested.unwrap_or(data));
            }
            self.keys.truncate(outer_keys);
        }
        self.depth -= 1;
        layers
    }

    /// The files that an entry means. To Salt, `.name` is both the file beside this one and the one at the top.
    fn resolve(&mut self, name: &str, sls: &str, is_init: bool) -> Vec<String> {
        let from_top = name.trim_start_matches('.').replace('/', ".");
        let beside = name.strip_prefix('.').map(|rest| match (is_init, sls.rsplit_once('.')) {
            (true, _) => format!("{sls}.{rest}"),
            (false, Some((directory, _))) => format!("{directory}.{rest}"),
            (false, None) => rest.to_owned(),
        });
        let mut found = indexmap::IndexSet::new();
        for pattern in [&from_top].into_iter().chain(&beside) {
            let names = self.report.check(self.tree.expand(self.saltenv, pattern)).unwrap_or_default();
            found
                .extend(names.into_iter().filter(|name| matches!(self.tree.find_sls(self.saltenv, name), Ok(Some(_)))));
        }
        // Salt takes a full name twice, so a file that is itself included overrides its own includes after all.
        let times = if self.tree.config.pillar_includes_override_sls && beside.is_none() { 2 } else { 1 };
        match found.len() {
            0 => vec![beside.unwrap_or(from_top)],
            count => found.iter().cycle().take(count * times).cloned().collect(),
        }
    }

    fn include(&mut self, sls: &str, variables: &Dict, span: Span) -> Option<Dict> {
        let Some((data, first)) = self.seen.get(sls) else { return self.read(sls, variables, span, false) };
        if first != variables && !variables.is_empty() {
            let slip = warning!("'{sls}' has been rendered already, so these `defaults` are ignored").at(span);
            self.report.push(slip.hint("make it a macro, and call that with each set of values"));
        }
        self.show(data);
        Some(data.deep_copy())
    }
}
