//! What a template would import, for looking at from the command line.

use natron_api::{Input, Pipe, Template, function};
use natron_data::{Result, Value, bail, dict};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "jinja",
    doc: "See what a template gets from `import`.",
    functions: &[IMPORT_JSON, IMPORT_YAML, LOAD_MAP],
    states: &[],
};

/// What a tag that reads the file `path` assigns to `imported`.
fn imported(ctx: &Ctx, tag: &str, path: String) -> Result<Value> {
    let text = format!("{{% {tag} %}}{{{{ imported | tojson }}}}");
    let input = Input::Text(&text);
    let pipe = Pipe::Shebang { default: "jinja|json" };
    ctx.render(&Template { input, pipe, saltenv: &ctx.saltenv(), sls: Some(""), context: &dict! { "path" => path } })
}

/// A variable that a file such as `map.jinja` sets.
#[function]
#[pure]
fn load_map(
    ctx: &Ctx,
    /// The file's path in the state tree.
    path: String,
    /// The variable's name.
    value: String,
) -> Result<Value> {
    if !value.chars().all(|c| c == '_' || c.is_alphanumeric()) {
        bail!("`value` must be the name of a variable");
    }
    imported(ctx, &format!("from path import {value} as imported with context"), path)
}

/// The data of a YAML file, after Jinja.
#[function]
#[pure]
fn import_yaml(
    ctx: &Ctx,
    /// The file's path in the state tree.
    path: String,
) -> Result<Value> {
    imported(ctx, "import_yaml path as imported", path)
}

/// The data of a JSON file, after Jinja.
#[function]
#[pure]
fn import_json(
    ctx: &Ctx,
    /// The file's path in the state tree.
    path: String,
) -> Result<Value> {
    imported(ctx, "import_json path as imported", path)
}
