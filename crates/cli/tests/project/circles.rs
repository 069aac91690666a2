//! No file of a crate needs, however indirectly, a file that needs it. A module and those inside it count as one unit,
//! and may need each other. So a name that a file takes from a module above it is not followed further.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A module's path from its crate's root.
type Module = Vec<String>;

fn read_modules(directory: &Path, parent: &Module, modules: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module =
            if ["mod", "lib"].contains(&name) { parent.clone() } else { [&parent[..], &[name.into()]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            modules.insert(module, text.split("#[cfg(test)]").next().unwrap().to_owned());
        }
    }
}

/// The paths of a `use` tree.
fn flatten(tree: &syn::UseTree, prefix: &[String], paths: &mut Vec<Vec<String>>) {
    let longer = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        syn::UseTree::Path(path) => flatten(&path.tree, &longer(&path.ident), paths),
        syn::UseTree::Name(name) => paths.push(longer(&name.ident)),
        syn::UseTree::Rename(name) => paths.push(longer(&name.ident)),
        syn::UseTree::Glob(_) => paths.push(prefix.to_vec()),
        syn::UseTree::Group(group) => group.items.iter().for_each(|item| flatten(item, prefix, paths)),
    }
}

/// What a file imports, and the paths that it spells out in its code.
fn paths_in(text: &str) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for item in syn::parse_file(text).map(|file| file.items).unwrap_or_default() {
        if let syn::Item::Use(import) = item {
            flatten(&import.tree, &[], &mut paths);
        }
    }
    for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
        let words = line.split(|character: char| !character.is_alphanumeric() && !"_:".contains(character));
        paths.extend(words.map(|word| word.split("::").map(str::to_owned).collect()));
    }
    paths.retain(|path| ["crate", "super"].contains(&&*path[0]));
    paths
}

fn resolve(path: &[String], from: &Module, modules: &BTreeMap<Module, String>) -> Module {
    let mut module = from.clone();
    for name in path {
        match name.as_str() {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            _ if modules.contains_key(&[&module[..], std::slice::from_ref(name)].concat()) => module.push(name.clone()),
            _ => break,
        }
    }
    module
}

/// The modules of a crate that are in a circle.
fn circles(source: &Path) -> Vec<String> {
    let mut modules = BTreeMap::new();
    read_modules(source, &Module::new(), &mut modules);
    let mut needs = BTreeMap::<&Module, BTreeSet<Module>>::new();
    for (module, text) in &modules {
        let needed = paths_in(text).into_iter().map(|path| resolve(&path, module, &modules));
        needs.insert(module, needed.filter(|other| !module.starts_with(other) && !other.starts_with(module)).collect());
    }
    let needs_itself = |module: &&Module| {
        let mut seen = BTreeSet::new();
        let mut unvisited = vec![*module];
        while let Some(next) = unvisited.pop() {
            unvisited.extend(needs[next].iter().filter(|needed| seen.insert(*needed)));
        }
        seen.contains(module)
    };
    modules.keys().filter(needs_itself).map(|module| module.join("::")).collect()
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap() {
        let directory = entry.unwrap().path();
        let name = directory.file_name().unwrap().to_str().unwrap().to_owned();
        let circles = circles(&directory.join("src"));
        if !circles.is_empty() {
            found.insert(name, circles);
        }
    }
    assert!(found.is_empty(), "these modules need themselves: {found:#?}");
}
