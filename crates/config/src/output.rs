//! How results are printed, and where messages are logged.

use std::path::PathBuf;

use natron_data::{Result, Value};

use crate::options::Options;

/// The options that outputters read, under Salt's names.
#[derive(Clone, Debug)]
pub struct OutputConfig {
    /// The outputter, in place of the function's own.
    pub output: Option<String>,
    /// A number, `pretty` or None. Each differs from leaving it out.
    pub output_indent: Option<Value>,
    pub output_file: Option<PathBuf>,
    pub output_file_append: bool,
    /// A boolean, or the name of the one colour to use. Left out, it depends on the terminal.
    pub color: Option<Value>,
    pub color_theme: Option<PathBuf>,
    pub force_color: bool,
    pub no_color: bool,
    pub strip_colors: bool,
    pub nested_indent: usize,
    /// The `out.table.*` options, without that start.
    pub table: natron_data::Dict,
    /// In lower case.
    pub state_output: String,
    pub state_verbose: bool,
    pub state_output_diff: bool,
    pub state_output_profile: bool,
    pub state_output_pct: bool,
    pub state_compress_ids: bool,
    /// A boolean, or a format for terse lines.
    pub state_tabular: Value,
    /// The results (`True`, `False`, `None`) that the `filter` mode shows tersely.
    pub state_output_terse: Vec<String>,
    /// The results that the `filter` mode leaves out.
    pub state_output_exclude: Vec<String>,
}

impl OutputConfig {
    pub(crate) fn read(options: &mut Options) -> Result<Self> {
        let results = |name| {
            options.texts(name).map(|texts| texts.iter().flat_map(|text| text.split(',')).map(str::to_owned).collect())
        };
        Ok(Self {
            state_output_terse: results("state_output_terse")?,
            state_output_exclude: results("state_output_exclude")?,
            output: options.optional_text("output")?,
            output_indent: options.all.get("output_indent"),
            output_file: options.optional_text("output_file")?.map(PathBuf::from),
            output_file_append: options.flag("output_file_append"),
            color: options.all.get("color"),
            color_theme: options.optional_text("color_theme")?.map(PathBuf::from),
            force_color: options.flag("force_color"),
            no_color: options.flag("no_color"),
            table: (options.all.items().into_iter())
                .filter_map(|(name, value)| Some((name.as_str()?.strip_prefix("out.table.")?.to_owned(), value)))
                .collect(),
            strip_colors: options.flag_or_true("strip_colors"),
            nested_indent: options.optional_count("nested_indent")?.unwrap_or(0).into(),
            state_output: options.text("state_output")?.to_lowercase(),
            state_verbose: options.flag("state_verbose"),
            state_output_diff: options.flag("state_output_diff"),
            state_output_profile: options.flag("state_output_profile"),
            state_output_pct: options.flag("state_output_pct"),
            state_compress_ids: options.flag("state_compress_ids"),
            state_tabular: options.value("state_tabular"),
        })
    }
}

/// The logging options, under Salt's names.
#[derive(Clone, Debug)]
pub struct LogConfig {
    pub log_level: String,
    /// A path, or a syslog address such as `file:///dev/log`.
    pub log_file: Option<String>,
    pub log_level_logfile: Option<String>,
    /// The level for each of some parts of the program.
    pub log_granular_levels: Vec<(String, String)>,
    pub log_fmt_console: Option<String>,
    pub log_fmt_logfile: Option<String>,
    pub log_fmt_jid: Option<String>,
    pub log_datefmt: Option<String>,
    pub log_datefmt_logfile: Option<String>,
    pub id: Option<String>,
}

impl LogConfig {
    pub(crate) fn read(options: &Options) -> Result<Self> {
        let granular = options.all.get_dict("log_granular_levels").unwrap_or_default();
        Ok(Self {
            log_level: options.optional_text("log_level")?.unwrap_or_else(|| "warning".to_owned()),
            log_file: options.optional_text("log_file")?,
            log_level_logfile: options.optional_text("log_level_logfile")?,
            log_granular_levels: granular
                .items()
                .iter()
                .map(|(name, level)| (name.to_string(), level.to_string()))
                .collect(),
            log_fmt_console: options.optional_text("log_fmt_console")?,
            log_fmt_logfile: options.optional_text("log_fmt_logfile")?,
            log_fmt_jid: options.optional_text("log_fmt_jid")?,
            log_datefmt: options.optional_text("log_datefmt")?,
            log_datefmt_logfile: options.optional_text("log_datefmt_logfile")?,
            id: options.all.get("id").filter(Value::is_truthy).map(|id| id.to_string()),
        })
    }
}
