//! Which renderers a file passes through.

use natron_data::{Diagnostic, Dict, Result, Value, error};

use crate::library::Document;

pub const RENDERERS: &[&str] = &["jinja", "yaml", "json", "toml", "stateconf", "gpg", "py", "pyobjects", "mako"];

pub(crate) enum Stage {
    Jinja,
    Yaml,
    Json,
    Toml,
    /// With its options.
    Stateconf(String),
    /// One that the job may have as an extension, and its options.
    Other(String, String),
}

impl Stage {
    /// What `template: NAME` means.
    pub fn engine(name: &str) -> Result<Self> {
        if !matches!(name, "jinja" | "py" | "mako" | "wempy" | "genshi" | "cheetah") {
            let problem = error!("Specified template format {name} is not supported");
            return Err(problem.hint("Natron has `jinja`, `py` and `mako`").suggest(name, ["jinja"]));
        }
        Self::parse(name)
    }

    /// A renderer's name and its options.
    pub fn parse(words: &str) -> Result<Self> {
        let (name, options) = words.split_once(' ').unwrap_or((words, ""));
        match (name, options.trim()) {
            ("jinja", "" | "-s") => Ok(Self::Jinja),
            ("jinja", options) => Err(error!("the `jinja` renderer has no option `{options}`")),
            // Salt's data renderers read no options.
            ("yaml", _) => Ok(Self::Yaml),
            ("json", _) => Ok(Self::Json),
            ("toml", _) => Ok(Self::Toml),
            ("stateconf", options) => Ok(Self::Stateconf(options.to_owned())),
            (name, options) => Ok(Self::Other(name.to_owned(), options.to_owned())),
        }
    }
}

pub(crate) fn unknown(name: &str) -> Diagnostic {
    error!("The renderer \"{name}\" is not available in Natron")
        .hint(format!("there are {}", RENDERERS.join(", ")))
        .suggest(name, RENDERERS)
}

pub(crate) fn stages(document: &Document, default: &str, opts: &Dict) -> Result<Vec<Stage>> {
    let first_line = document.text()?.lines().next().unwrap_or_default();
    let shebang = first_line.strip_prefix("#!").filter(|pipe| !pipe.starts_with('/'));
    let pipe = match shebang.unwrap_or(default).trim() {
        "yaml_jinja" => "jinja|yaml",
        "json_jinja" => "jinja|json",
        "yaml_mako" => "mako|yaml",
        "json_mako" => "mako|json",
        pipe => pipe,
    };
    let stages = pipe.split('|').map(str::trim).filter(|words| is_allowed(words, opts)).map(Stage::parse);
    stages.collect::<Result<_>>().map_err(|problem| problem.at(document.source.line(1)))
}

fn is_allowed(words: &str, opts: &Dict) -> bool {
    let name = words.split(' ').next().unwrap_or_default();
    let lists = |option| {
        let names = opts.get(option).as_ref().and_then(Value::to_vec).filter(|names| !names.is_empty())?;
        Some(names.iter().any(|listed| listed == name))
    };
    let is_allowed = lists("renderer_whitelist") != Some(false) && lists("renderer_blacklist") != Some(true);
    if !is_allowed {
        tracing::warn!("The renderer \"{name}\" is disallowed by configuration and will be skipped.");
    }
    is_allowed
}
