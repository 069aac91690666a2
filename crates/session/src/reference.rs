//! Writes `sys.doc` and the manual's reference pages from the declarations.

use natron_api::{Need, Param};

use crate::registry;

/// Gives the Markdown of a function's example, by the function's name.
pub type Examples<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The name, the description and the parameters of each built-in function, sorted.
pub fn declarations() -> impl Iterator<Item = (String, &'static str, Vec<Param>)> {
    registry::functions().into_iter().map(|(name, function)| (name, function.doc(), function.params()))
}

/// `docs/reference/functions.md`.
pub fn function_reference(examples: Examples<'_>) -> String {
    page_with_examples(
        "Execution functions",
        "Call these from the command line, from templates and from `module.run`.",
        declarations(),
        registry::module_doc,
        examples,
    )
}

/// `docs/reference/states.md`.
pub fn state_reference(examples: Examples<'_>) -> String {
    let entries = registry::states().into_iter().map(|(name, state)| (name, state.schema.doc, state.schema.params()));
    page_with_examples(
        "State functions",
        "Any state also takes the [requisites and options](../states.md).",
        entries,
        registry::state_module_doc,
        examples,
    )
}

/// A page of functions, each with its documentation and parameters. `about` describes a module.
pub fn reference_page(
    title: &str,
    lead: &str,
    entries: impl Iterator<Item = (String, &'static str, Vec<Param>)>,
    about: impl Fn(&str) -> &'static str,
) -> String {
    page_with_examples(title, lead, entries, about, &|_| None)
}

fn page_with_examples(
    title: &str,
    lead: &str,
    entries: impl Iterator<Item = (String, &'static str, Vec<Param>)>,
    about: impl Fn(&str) -> &'static str,
    examples: Examples<'_>,
) -> String {
    let mut modules = Vec::<String>::new();
    let mut body = String::new();
    for (name, doc, params) in entries {
        let module = name.split('.').next().unwrap_or_default();
        if modules.last().is_none_or(|last| last != module) {
            body += &format!("\n## {module}\n\n{}\n", about(module));
            modules.push(module.to_owned());
        }
        body += &format!("\n### {name}\n\n{}\n", plain_text(doc, &params));
        if let Some(example) = examples(&name) {
            body += &format!("\n{example}\n");
        }
    }
    let contents: Vec<_> = modules.iter().map(|module| format!("[{module}](#{module})")).collect();
    let origin = "This page is generated from the declarations by `UPDATE_DOCS=1 cargo test reference`.";
    format!("# {title}\n\n{lead}\n{origin}\n\n{}\n{body}", contents.join(" · "))
}

/// A function's description and its arguments. It reads well as it is, and as Markdown.
pub fn plain_text(doc: &str, params: &[Param]) -> String {
    let of = |needs: &'static [Need]| params.iter().filter(move |param| needs.contains(&param.need));
    let usable = || of(&[Need::Required, Need::Optional, Need::Rest, Need::Extra]);
    let listed = |lead: &str, items: Vec<String>| (!items.is_empty()).then(|| format!("{lead}: {}.", items.join(", ")));
    let names = |needs| of(needs).map(|param| format!("`{}`", param.spec.name)).collect();
    let explain =
        |param: &Param| format!("- `{}` ({}): {}", param.spec.name, param.kind, param.spec.doc.replace('\n', " "));
    let explained: Vec<_> = usable().filter(|param| !param.spec.doc.is_empty()).map(explain).collect();
    let with_reason = |param: &Param| match param.spec.doc {
        "" => format!("`{}`", param.spec.name),
        reason => format!("`{}` ({})", param.spec.name, reason.replace('\n', " ").trim_end_matches('.')),
    };
    let parts = [
        Some(doc.to_owned()),
        listed("Arguments", usable().map(signature).collect()),
        (!explained.is_empty()).then(|| explained.join("\n")),
        listed("Accepted, with no effect", of(&[Need::Ignored]).map(with_reason).collect()),
        listed("Not supported", names(&[Need::Unsupported])),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

fn signature(param: &Param) -> String {
    let name = param.spec.name;
    let text = match param.need {
        Need::Required => format!("`{name}`"),
        Need::Rest => format!("`*{name}`"),
        Need::Extra => format!("`**{name}`"),
        _ => format!("`{name}={:?}`", param.spec.default.map(|default| default()).unwrap_or_default()),
    };
    param.spec.alias.map_or_else(|| text.clone(), |alias| format!("{text} (or `{alias}`)"))
}
