//! Jinja's syntax options, from the configuration and from a file's `#jinja2:` line.

use natron_data::{Dict, LineMap, Result, Value, error, json};
use natron_jinja::{Arg, Syntax};

use crate::library::Document;

pub(crate) fn configured(opts: &Dict, is_sls: bool) -> Result<Syntax> {
    let mut syntax = Syntax::default();
    if let Some(options) = opts.get_dict(if is_sls { "jinja_sls_env" } else { "jinja_env" }) {
        apply(&options, &mut syntax)?;
    }
    syntax.trim_blocks |= opts.flag("jinja_trim_blocks");
    syntax.lstrip_blocks |= opts.flag("jinja_lstrip_blocks");
    Ok(syntax)
}

/// Applies a header on the first line, or on the second after a shebang, and says which line that is, from 0.
pub(crate) fn apply_header(document: &Document, syntax: &mut Syntax) -> Result<Option<usize>> {
    let text = document.text()?;
    let index = usize::from(text.starts_with("#!") && !text.starts_with("#!/"));
    let header = text.lines().nth(index).and_then(|line| line.strip_prefix("#jinja2:"));
    let Some(header) = header.filter(|header| !header.trim().is_empty()) else { return Ok(None) };
    let span = document.source.line(index + 1);
    let Ok(Value::Dict(options)) = json::load(header, &LineMap::NONE) else {
        tracing::warn!("Ignoring the '#jinja2:' header at {span}, which is not a JSON object");
        return Ok(None);
    };
    apply(&options, syntax).map(|()| Some(index)).map_err(|problem| problem.at(span))
}

fn apply(options: &Dict, syntax: &mut Syntax) -> Result<()> {
    for (name, value, span) in options.spanned() {
        let text = || {
            let problem = || error!("the Jinja option `{name}` must be text").at(span);
            Arg::new("", value.clone()).text().map(|text| text.to_string()).map_err(|_| problem())
        };
        let optional_text = || (!value.is_none()).then(text).transpose();
        match &*name.to_str().to_lowercase() {
            "block_start_string" => syntax.block_start_string = text()?,
            "block_end_string" => syntax.block_end_string = text()?,
            "variable_start_string" => syntax.variable_start_string = text()?,
            "variable_end_string" => syntax.variable_end_string = text()?,
            "comment_start_string" => syntax.comment_start_string = text()?,
            "comment_end_string" => syntax.comment_end_string = text()?,
            "line_statement_prefix" => syntax.line_statement_prefix = optional_text()?,
            "line_comment_prefix" => syntax.line_comment_prefix = optional_text()?,
            "newline_sequence" => syntax.newline_sequence = text()?,
            "trim_blocks" => syntax.trim_blocks = value.is_truthy(),
            "lstrip_blocks" => syntax.lstrip_blocks = value.is_truthy(),
            "keep_trailing_newline" => syntax.keep_trailing_newline = value.is_truthy(),
            _ => tracing::warn!("Jinja2 environment {name} is not recognized"),
        }
    }
    Ok(())
}
