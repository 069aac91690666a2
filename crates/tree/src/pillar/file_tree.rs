//! The `file_tree` external pillar: each directory is a dictionary, and each file a value.

use std::fs;
use std::path::{Path, PathBuf};

use natron_api::{Ignored, Input, Params, Pipe, Template};
use natron_data::{Dict, Result, Value, bail, error, glob, merge};

use super::PillarSettings;
use crate::Tree;

/// Deeper than this, links lead in a circle.
const MAX_DEPTH: usize = 64;

#[derive(Params)]
pub(super) struct FileTree {
    root_dir: String,
    #[default(false)]
    follow_dir_links: bool,
    _debug: Ignored,
    /// True, or globs of the files that keep their last line break.
    #[default(false)]
    keep_newline: Value,
    render_default: Option<String>,
    renderer_blacklist: Option<Value>,
    renderer_whitelist: Option<Value>,
    #[default(false)]
    template: bool,
}

impl Tree<'_> {
    pub(super) fn file_tree(&self, source: &FileTree, pillar: &Dict, settings: PillarSettings<'_>) -> Result<Dict> {
        let id = &self.config.id;
        if id.contains('/') || id.starts_with("..") {
            bail!("the minion's id would lead out of `hosts`");
        }
        let all = Dict::new();
        for root in self.roots_of(source, settings)? {
            let groups = if root.join("nodegroups").is_dir() { self.own_nodegroups(pillar)? } else { Vec::new() };
            let groups = groups.into_iter().map(|group| root.join("nodegroups").join(group));
            for top in groups.chain([root.join("hosts").join(id)]).filter(|top| top.is_dir()) {
                merge::update(&all, &self.directory_data(source, &top, Path::new(""))?, false);
            }
        }
        Ok(all)
    }

    fn roots_of(&self, source: &FileTree, settings: PillarSettings<'_>) -> Result<Vec<PathBuf>> {
        let named = Path::new(&source.root_dir);
        if named.is_absolute() {
            // Salt goes on without the data, and states then apply their defaults.
            return if named.is_dir() {
                Ok(vec![named.into()])
            } else {
                bail!("{} is not a directory", named.display())
            };
        }
        let Some(pillarenv) = settings.pillarenv else { bail!("`root_dir` is relative, and there is no `pillarenv`") };
        let roots = self.config.pillar_roots.iter().filter(|(own, _)| own == pillarenv).flat_map(|(_, roots)| roots);
        Ok(roots.map(|root| root.join(named)).collect())
    }

    fn directory_data(&self, source: &FileTree, top: &Path, inside: &Path) -> Result<Dict> {
        let directory = top.join(inside);
        if inside.components().count() > MAX_DEPTH {
            bail!("{} is more than {MAX_DEPTH} directories deep", directory.display());
        }
        let unreadable = |path: &Path, cause: std::io::Error| error!("cannot read {}: {cause}", path.display());
        let names = fs::read_dir(&directory).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|cause| unreadable(&directory, cause))?;
        names.sort();
        let data = Dict::new();
        for name in names {
            let (path, inside) = (directory.join(&name), inside.join(&name));
            let value = match (path.is_dir(), path.is_file()) {
                (true, _) if path.is_symlink() && !source.follow_dir_links => Dict::new().into(),
                (true, _) => self.directory_data(source, top, &inside)?.into(),
                (_, true) => {
                    let content = fs::read(&path).map_err(|cause| unreadable(&path, cause))?;
                    self.file_data(source, &inside, content).map_err(|problem| problem.context(path.display()))?
                }
                _ => continue,
            };
            data.insert(&*name.to_string_lossy(), value);
        }
        Ok(data)
    }

    fn file_data(&self, source: &FileTree, inside: &Path, mut content: Vec<u8>) -> Result<Value> {
        // As in Salt, a file at the top is also known as `./NAME`.
        let names = [inside.display().to_string(), format!("./{}", inside.display())];
        let matches = |pattern: &Value| names.iter().any(|name| glob::matches(&pattern.to_str(), name));
        if !source.keep_newline.to_vec().map_or(source.keep_newline.is_truthy(), |globs| globs.iter().any(matches)) {
            content.pop_if(|last| *last == b'\n');
        }
        let text = match String::from_utf8(content) {
            Ok(text) if source.template => text,
            Ok(text) => return Ok(text.into()),
            Err(binary) => return Ok(Value::Bytes(binary.into_bytes().into())),
        };
        let mut scope = self.scope.clone();
        scope.opts = scope.opts.shallow_copy();
        scope.opts.insert("renderer_blacklist", source.renderer_blacklist.clone());
        scope.opts.insert("renderer_whitelist", source.renderer_whitelist.clone());
        let pipe = Pipe::Shebang { default: source.render_default.as_deref().unwrap_or("jinja|yaml") };
        let template =
            Template { input: Input::Text(&text), pipe, saltenv: "base", sls: Some(""), context: &Dict::new() };
        self.renderer.render(&template, &scope)
    }
}
