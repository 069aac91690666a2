//! The `stack` external pillar: a list of YAML templates, each of which sees what those before it gave.

use std::path::Path;
use std::rc::Rc;

use natron_api::{Args, Input, Pipe, Scope, Template};
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, List, Result, SourceFile, Value, bail, dict, error, path};

use super::PillarSettings;
use crate::{FileRoots, Tree};

/// The key that says how its dictionary or list is merged.
const MARK: &str = "__";

impl Tree<'_> {
    pub(super) fn stack(&self, args: &Args, pillar: &Dict, settings: PillarSettings<'_>) -> Result<Dict> {
        let pillarenv = settings.pillarenv.or(settings.saltenv).unwrap_or("base");
        let mut configs: Vec<_> = args.positional.iter().filter(|own| !own.is_none()).map(Value::to_string).collect();
        for (selector, choices) in args.named.items() {
            let data = match selector.to_str().split_once(':') {
                Some(("pillar", key)) => path::get(&pillar.clone().into(), key, ":"),
                Some(("grains", key)) => path::get(&self.scope.grains.clone().into(), key, ":"),
                Some(("opts", key)) => path::get(&self.scope.opts.clone().into(), key, ":"),
                _ => bail!("`{selector}` must start with `pillar:`, `grains:` or `opts:`"),
            };
            let data = data.unwrap_or_default();
            let choices = choices.as_dict().ok_or_else(|| error!("`{selector}` must have a dictionary of choices"))?;
            let chosen =
                choices.items().into_iter().rfind(|(key, _)| *key == data || (*key == "__env__" && data == pillarenv));
            let chosen = chosen.map(|(_, files)| files.to_vec().unwrap_or_else(|| vec![files])).unwrap_or_default();
            configs.extend(chosen.iter().map(|file| file.to_str().replace("__env__", pillarenv)));
        }
        let mut stack = Dict::new();
        for config in configs.iter().map(Path::new).filter(|config| config.is_file()) {
            let variables =
                dict! { "minion_id" => &self.config.id, "pillar" => pillar.clone(), "pillarenv" => settings.pillarenv };
            stack = self.add_layers(stack, config, &variables)?;
        }
        Ok(stack)
    }

    fn add_layers(&self, mut stack: Dict, config: &Path, variables: &Dict) -> Result<Dict> {
        let base = config.parent().unwrap_or(config);
        let files = Rc::new(FileRoots::new(vec![("base".into(), vec![base.into()])], &self.scope.opts)?);
        let scope = Scope { files, opts: self.scope.opts.shallow_copy(), ..self.scope.clone() };
        // These templates have plain Jinja's settings, in which an undefined name is empty.
        scope.opts.update(&dict! { "allow_undefined" => true, "jinja_env" => Dict::new() });
        variables.update(&dict! { "__opts__" => self.scope.opts.clone(), "__grains__" => self.scope.grains.clone() });
        variables.insert("__stack__", dict! { "cfg_path" => config.display().to_string() });
        let render = |local: &Path, stack: &Dict| {
            variables.update(&dict! { "stack" => stack.clone(), "ymlpath" => local.display().to_string() });
            let path = local.strip_prefix(base).unwrap_or(local).to_string_lossy();
            let input = Input::Served { path: &path, local };
            let template =
                Template { input, pipe: Pipe::Engine("jinja"), saltenv: "base", sls: None, context: variables };
            self.renderer.render(&template, &scope).map(|text| text.to_string())
        };
        let listed = render(config, &stack)?;
        let patterns = match yaml::load_as(Dialect::Data, &listed, &LineMap::NONE).ok().and_then(|data| data.to_vec()) {
            Some(patterns) => patterns.iter().map(Value::to_string).collect(),
            None => Vec::from_iter(listed.lines().map(str::to_owned)),
        };
        for pattern in patterns.iter().map(|pattern| pattern.trim()).filter(|pattern| !pattern.is_empty()) {
            for local in natron_config::glob(base, Path::new(pattern)).iter().filter(|local| local.is_file()) {
                let text = render(local, &stack)?;
                let rendered = SourceFile::secret(&format!("{} (as rendered)", local.display()), &*text);
                if let Value::Dict(layer) = yaml::load_as(Dialect::Data, &text, &LineMap::Whole(rendered.id()))? {
                    stack = merged(stack, &layer).map_err(|problem| problem.context(local.display()))?;
                }
            }
        }
        Ok(stack)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    MergeLast,
    MergeFirst,
    Remove,
    Overwrite,
}

impl Strategy {
    fn of(marked: &Dict) -> Result<Self> {
        Ok(match &*marked.get(MARK).unwrap_or("merge-last".into()).to_str() {
            "merge-last" => Self::MergeLast,
            "merge-first" => Self::MergeFirst,
            "remove" => Self::Remove,
            "overwrite" => Self::Overwrite,
            _ => bail!("`{MARK}` must be merge-last, merge-first, remove or overwrite"),
        })
    }
}

fn list_mark(list: &List) -> Option<Dict> {
    list.get(0)?.as_dict().filter(|first| first.contains(MARK)).cloned()
}

fn unmarked(value: &Value) -> Value {
    match value {
        Value::Dict(dict) => {
            let kept = dict.items().into_iter().filter(|(key, _)| *key != MARK);
            kept.map(|(key, value)| (key, unmarked(&value))).collect::<Dict>().into()
        }
        Value::List(list) => list.to_vec()[usize::from(list_mark(list).is_some())..].to_vec().into(),
        other => other.clone(),
    }
}

fn merged(stack: Dict, layer: &Dict) -> Result<Dict> {
    let strategy = Strategy::of(layer)?;
    let stack = if strategy == Strategy::Overwrite { Dict::new() } else { stack };
    for (key, value) in layer.items().into_iter().filter(|(key, _)| *key != MARK) {
        match (strategy, stack.get(&key)) {
            (Strategy::Remove, _) => drop(stack.remove(&key)),
            (_, None) => stack.insert(key, unmarked(&value)),
            (Strategy::MergeFirst, Some(earlier)) => stack.insert(key, joined(unmarked(&value), &earlier)?),
            (_, Some(earlier)) => stack.insert(key, joined(earlier, &value)?),
        }
    }
    Ok(stack)
}

fn joined(under: Value, over: &Value) -> Result<Value> {
    Ok(match (under, over) {
        (Value::Dict(under), Value::Dict(over)) => merged(under, over)?.into(),
        (Value::List(under), Value::List(list)) => {
            let (under, items) = (under.to_vec(), unmarked(over).to_vec().unwrap_or_default());
            match Strategy::of(&list_mark(list).unwrap_or_default())? {
                Strategy::MergeLast => [under, items].concat(),
                Strategy::MergeFirst => [items, under].concat(),
                Strategy::Remove => under.into_iter().filter(|item| !items.contains(item)).collect(),
                Strategy::Overwrite => items,
            }
            .into()
        }
        _ => unmarked(over),
    })
}
