//! The variables that every template has.

use natron_api::{Input, Scope, Template};
use natron_data::{Dict, dict};
use natron_jinja::wrap;

use crate::salt::{Salt, Traverse};

pub(crate) fn variables(template: &Template, scope: &Scope) -> Dict {
    let variables = Dict::with_capacity(16 + template.context.len());
    variables.insert("salt", wrap(Salt));
    variables.insert("grains", scope.grains.clone());
    variables.insert("opts", scope.opts.clone());
    variables.insert("pillar", scope.pillar.clone());
    variables.insert("saltenv", template.saltenv);
    if let Some(sls) = template.sls {
        variables.insert("sls", sls);
        variables.insert("proxy", Dict::new());
        add_sls_place(&variables, template.input, sls);
    } else if let Input::Served { path, .. } = template.input {
        variables.update(&place(path, directory(path)));
    }
    variables.update(template.context);
    if let Some(stack) = template.context.get_dict("__stack__") {
        variables.insert("__salt__", wrap(Salt));
        stack.insert("traverse", wrap(Traverse));
    }
    variables
}

fn add_sls_place(variables: &Dict, input: Input, sls: &str) {
    let (path, local) = match input {
        Input::Served { path, local } => (path.into(), local.to_string_lossy()),
        Input::Local(local) => (local.file_name().unwrap_or_default().to_string_lossy(), local.to_string_lossy()),
        Input::Text(_) => (":string:".into(), ":string:".into()),
    };
    // Salt takes a file that is no SLS to be at the root.
    let path = if sls.is_empty() { path.rsplit('/').next().unwrap_or_default() } else { &path };
    let directory = directory(path);
    variables.insert("tplpath", &*local);
    variables.update(&place(path, directory));
    for (name, separator) in [("slspath", "/"), ("slsdotpath", "."), ("slscolonpath", ":"), ("sls_path", "_")] {
        variables.insert(name, directory.replace('/', separator));
    }
}

pub(crate) fn directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// The variables that say where a template is.
pub(crate) fn place(file: &str, directory: &str) -> Dict {
    dict! {
        "tplfile" => file,
        "tpldir" => if directory.is_empty() { "." } else { directory },
        "tpldot" => directory.replace('/', "."),
    }
}
