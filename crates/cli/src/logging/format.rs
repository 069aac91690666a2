//! The options `log_fmt_*` and `log_datefmt*`, which are Python's `%` formats.

use std::path::Path;

use natron_config::LogConfig;
use natron_data::{Result, dict};
use natron_jinja::python::percent;
use tracing::{Level, Metadata};

use crate::stream;

const CONSOLE: &str = "[%(levelname)-8s] %(message)s";
const FILE: &str = "%(asctime)s,%(msecs)03d [%(name)-17s:%(lineno)-4d][%(levelname)-8s][%(process)d] %(message)s";
const JID: &str = "[JID: %(jid)s]";

/// One thing to be logged.
pub(super) struct Line<'a> {
    pub metadata: &'a Metadata<'a>,
    pub message: &'a str,
    pub jid: Option<&'a str>,
}

pub(super) struct Format {
    line: String,
    /// What is used where `line` cannot be.
    usual: &'static str,
    date: String,
    jid: String,
    minion_id: String,
    has_warned: std::sync::Once,
}

impl Format {
    pub fn for_console(config: &LogConfig) -> Self {
        Self::new(
            config,
            config.log_fmt_console.as_deref(),
            CONSOLE,
            config.log_datefmt.as_deref().unwrap_or("%H:%M:%S"),
        )
    }

    pub fn for_file(config: &LogConfig) -> Self {
        let date = config.log_datefmt_logfile.as_deref().unwrap_or("%Y-%m-%d %H:%M:%S");
        Self::new(config, config.log_fmt_logfile.as_deref(), FILE, date)
    }

    fn new(config: &LogConfig, line: Option<&str>, usual: &'static str, date: &str) -> Self {
        Self {
            line: line.unwrap_or(usual).to_owned(),
            usual,
            date: date.to_owned(),
            jid: config.log_fmt_jid.as_deref().unwrap_or(JID).to_owned(),
            minion_id: config.id.clone().unwrap_or_default(),
            has_warned: std::sync::Once::new(),
        }
    }

    /// A format that is wrong must not lose the message.
    pub fn write(&self, line: &Line<'_>) -> String {
        self.fill(&self.line, &self.jid, line).unwrap_or_else(|problem| {
            self.has_warned.call_once(|| stream::note(&format!("[WARNING ] a log format is not used: {problem}")));
            self.fill(self.usual, JID, line).unwrap_or_else(|_| line.message.to_owned())
        })
    }

    fn fill(&self, format: &str, jid_format: &str, line: &Line<'_>) -> Result<String> {
        let (level, number) = match *line.metadata.level() {
            Level::ERROR => ("ERROR", 40),
            Level::WARN => ("WARNING", 30),
            Level::INFO => ("INFO", 20),
            Level::DEBUG => ("DEBUG", 10),
            Level::TRACE => ("TRACE", 5),
        };
        let jid = line.jid.map(|jid| percent(jid_format, &dict! { "jid" => jid }.into())).transpose()?;
        // A format with no place for the job still shows it.
        let message = match &jid {
            Some(jid) if !format.contains("%(jid)") => format!("{jid} {}", line.message),
            _ => line.message.to_owned(),
        };
        let now = jiff::Zoned::now();
        let name = line.metadata.target();
        let path = line.metadata.file().unwrap_or_default();
        let process = std::process::id();
        let thread = std::thread::current();
        let fields = dict! {
            "asctime" => jiff::fmt::strtime::format(&self.date, &now).unwrap_or_else(|_| now.to_string()),
            "created" => now.timestamp().as_duration().as_secs_f64(),
            "msecs" => i64::from(now.millisecond()),
            "levelname" => level,
            "levelno" => number,
            "name" => name,
            "module" => name.rsplit("::").next(),
            "funcName" => name.rsplit("::").next(),
            "pathname" => path,
            "filename" => Path::new(path).file_name().and_then(|name| name.to_str()),
            "lineno" => line.metadata.line().unwrap_or(0),
            "process" => process,
            "processName" => "natron",
            "thread" => rustix::thread::gettid().as_raw_nonzero().get(),
            "threadName" => thread.name().unwrap_or("MainThread"),
            "message" => &message,
            "jid" => jid.unwrap_or_default(),
            "minion_id" => &self.minion_id,
        };
        // Salt's coloured fields are these too, with no colour.
        for (field, text) in [
            ("level", format!("[{level:<8}]")),
            ("name", format!("[{name:<17}]")),
            ("process", format!("[{process:>5}]")),
        ] {
            fields.insert(format!("bracket{field}"), &text);
            fields.insert(format!("color{field}"), text);
        }
        fields.insert("colormsg", message);
        percent(format, &fields.into())
    }
}
