//! The files of the tree that a state uses, and what they come to for a minion.

use std::path::PathBuf;
use std::rc::Rc;

use natron_api::{Files, Input, Job as _, Pipe, Role, SaltUrl, Template, keywords};
use natron_data::{Code, Diagnostic, Dict, Result, Span, Str, Value, error};
use natron_engine::Chunk;

use crate::job::Job;
use natron_session::declared;

/// The addresses of which a state needs one.
pub(crate) struct Need {
    argument: Str,
    role: Role,
    candidates: Vec<Str>,
    pub span: Span,
}

/// A file of the tree that a state uses.
pub(crate) struct Used {
    /// The path that it gives content to, or else its own address.
    pub target: String,
    saltenv: String,
    path: String,
    pub local: PathBuf,
    pub is_template: bool,
}

/// An entry of `source` may be `ADDRESS: HASH`, and one of a package's `sources` is `NAME: ADDRESS`.
fn addresses(entry: &Value) -> Vec<Str> {
    let pair = entry.as_dict().and_then(|pair| pair.items().into_iter().next());
    let texts = pair.map_or_else(|| vec![entry.clone()], |(key, value)| vec![key, value]);
    let is_address = |text: &&Value| text.as_str().is_some_and(|text| text.contains("://") || text.starts_with('/'));
    texts.iter().find(is_address).map(Value::to_str).into_iter().collect()
}

pub(crate) fn needs(chunk: &Chunk) -> Vec<Need> {
    let is_in_tree = |address: &Str| address.starts_with("salt://");
    let mut needs = Vec::new();
    for (argument, value, span) in chunk.low.spanned() {
        let span = span.or(chunk.span);
        let entries = value.as_list().map_or_else(|| vec![(value.clone(), span)], |list| list.spanned());
        if !entries.iter().flat_map(|(entry, _)| addresses(entry)).any(|address| is_in_tree(&address)) {
            continue;
        }
        let argument = argument.to_str();
        let role = declared::role(chunk, &argument);
        let mut need = |candidates, span| needs.push(Need { argument: argument.clone(), role, candidates, span });
        match role {
            Role::Source | Role::SourceDirectory => {
                need(entries.iter().flat_map(|(entry, _)| addresses(entry)).collect(), span);
            }
            Role::Sources => {
                for (entry, own_span) in entries {
                    need(addresses(&entry), own_span.or(span));
                }
            }
            Role::Script if !chunk.low.flag("source") => {
                need(value.to_str().split(' ').take(1).map(Str::from).collect(), span);
            }
            Role::Script | Role::Plain | Role::Secret => {}
        }
    }
    needs.retain(|need| need.candidates.iter().any(is_in_tree));
    needs
}

impl Job<'_> {
    /// The files that meet a need: one, or all of a directory's. There are none if it may be met from outside the tree.
    pub fn meet(&self, chunk: &Chunk, need: &Need) -> Result<Vec<Used>> {
        let own_env = chunk.low.get("saltenv").filter(Value::is_truthy).or_else(|| chunk.low.get("__env__"));
        let own_env = own_env.map_or_else(|| "base".into(), |env| env.to_str());
        let shelf = &self.site.shelf;
        let is_content = &*need.argument == "source" && declared::subject(chunk).is_path();
        let is_template = chunk.low.flag("template") && matches!(&*need.argument, "source" | "sources" | "name");
        for address in &need.candidates {
            let Some(url) = SaltUrl::parse(address) else { return Ok(Vec::new()) };
            let saltenv = url.saltenv.unwrap_or(&own_env);
            let base = url.path.trim_end_matches('/');
            let used = |path: &str| -> Result<Option<Used>> {
                let Some(local) = shelf.find(saltenv, path)? else { return Ok(None) };
                let target = match is_content {
                    true if path == base => chunk.name.to_string(),
                    true => format!(
                        "{}/{}",
                        chunk.name.to_str().trim_end_matches('/'),
                        path[base.len()..].trim_start_matches('/')
                    ),
                    false => format!("salt://{path}"),
                };
                Ok(Some(Used { target, saltenv: saltenv.to_owned(), path: path.to_owned(), local, is_template }))
            };
            if need.role != Role::SourceDirectory {
                match used(base)? {
                    Some(file) => return Ok(vec![file]),
                    None => continue,
                }
            }
            let listing = shelf.list(saltenv, base)?;
            if base.is_empty() || listing.dirs.iter().any(|directory| directory == base) {
                let inside = listing.files.iter().filter(|path| base.is_empty() || path[base.len()..].starts_with('/'));
                return inside.filter_map(|path| used(path).transpose()).collect();
            }
        }
        Err(self.not_found(need, &own_env))
    }

    fn not_found(&self, need: &Need, own_env: &str) -> Diagnostic {
        let first = need.candidates.first().and_then(|address| SaltUrl::parse(address));
        let (path, saltenv) = first.map_or(("", own_env), |url| (url.path, url.saltenv.unwrap_or(own_env)));
        let problem = match need.candidates.len() {
            1 => error!("salt://{path} is not in the environment '{saltenv}'"),
            all => error!("none of the {all} sources is in the environment '{saltenv}'; the first is salt://{path}"),
        };
        let listing = self.site.shelf.list(saltenv, "").unwrap_or_default();
        let name = path.rsplit('/').next();
        let problem = match listing.files.iter().find(|other| other.rsplit('/').next() == name) {
            _ if listing.dirs.iter().any(|directory| directory == path) => {
                problem.hint("that is a directory; `file.recurse` copies one")
            }
            Some(other) if other != path => problem.hint(format!("did you mean `{other}`?")),
            _ => problem.hint("add the file, or correct the address"),
        };
        problem
            .suggest(path, listing.files.iter().filter(|other| *other != path))
            .about(Code::MissingSource)
            .at(need.span)
    }

    /// What a file gives this minion.
    pub fn content(&self, chunk: &Chunk, used: &Used) -> Result<Rc<[u8]>> {
        if !used.is_template {
            return self.site.shelf.content(&used.local);
        }
        let input = Input::Served { path: &used.path, local: &used.local };
        let variables = variables(chunk);
        variables.insert("source", format!("salt://{}", used.path));
        variables.insert("name", if used.target.starts_with('/') { (&used.target).into() } else { chunk.name.clone() });
        self.render(chunk, input, &used.saltenv, variables)
    }

    /// What a state's own `contents` come to, if they are a template.
    pub fn own_content(&self, chunk: &Chunk) -> Option<Result<Rc<[u8]>>> {
        let contents = chunk.low.get("contents").filter(|_| chunk.low.flag("template"))?;
        let lines: Vec<_> = contents.to_vec().unwrap_or_else(|| vec![contents]).iter().map(Value::to_string).collect();
        let saltenv = chunk.low.get_str("__env__").unwrap_or_else(|| "base".into());
        let rendered = self.render(chunk, Input::Text(&lines.join("\n")), &saltenv, Dict::new());
        Some(rendered.map_err(|problem| problem.at(chunk.low.span("contents"))))
    }

    fn render(&self, chunk: &Chunk, input: Input<'_>, saltenv: &str, context: Dict) -> Result<Rc<[u8]>> {
        ["defaults", "context"]
            .iter()
            .filter_map(|name| chunk.low.get_dict(name))
            .for_each(|more| context.update(&more));
        let engine = chunk.low.get("template").unwrap_or_default().to_str();
        let template = Template { input, pipe: Pipe::Engine(&engine), saltenv, sls: None, context: &context };
        Ok(match self.session.render(&template).map_err(|problem| problem.at(chunk.low.span("template")))? {
            Value::Bytes(bytes) => bytes,
            text => text.to_str().as_bytes().into(),
        })
    }
}

/// A template sees its state's arguments.
fn variables(chunk: &Chunk) -> Dict {
    let variables = Dict::with_capacity(16);
    for name in ["user", "group", "mode", "attrs"] {
        variables.insert(name, ());
    }
    let is_own = |key: &str| !keywords::is_reserved(key) && !matches!(key, "context" | "defaults" | "template");
    for (key, entry) in chunk.low.map().iter().filter(|(key, _)| key.as_str().is_some_and(is_own)) {
        variables.insert(key, &entry.value);
    }
    if let Some(mode) = chunk.low.get("mode").filter(|mode| !mode.is_none()) {
        variables.insert("mode", format!("{:0>4}", mode.to_str()));
    }
    variables
}
