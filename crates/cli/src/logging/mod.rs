//! Sends the `log` facade to standard error and to the log file, in Salt's formats.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use log::{Level, LevelFilter, Log, Metadata, Record};
use natron_config::LogConfig;
use natron_data::{Result, error};

use crate::stream;

const LEVELS: [(&str, LevelFilter); 11] = [
    ("all", LevelFilter::Trace),
    ("garbage", LevelFilter::Trace),
    ("trace", LevelFilter::Trace),
    ("debug", LevelFilter::Debug),
    ("profile", LevelFilter::Info),
    ("info", LevelFilter::Info),
    ("warning", LevelFilter::Warn),
    ("warn", LevelFilter::Warn),
    ("error", LevelFilter::Error),
    ("critical", LevelFilter::Off),
    ("quiet", LevelFilter::Off),
];

fn level(name: &str) -> Result<LevelFilter> {
    let found = LEVELS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, level)| *level);
    found.ok_or_else(|| {
        error!("`{name}` is not a log level").hint(format!("use one of {}", LEVELS.map(|(name, _)| name).join(", ")))
    })
}

pub(crate) fn start(config: &LogConfig) -> Result<()> {
    let console = level(&config.log_level)?;
    let file_level = config.log_level_logfile.as_deref().map_or(Ok(console), level)?;
    let logger = Logger { console, file_level, path: config.log_file.clone(), has_failed: false.into() };
    log::set_max_level(console.max(file_level));
    log::set_logger(Box::leak(Box::new(logger))).map_err(|problem| error!("cannot start logging: {problem}"))
}

struct Logger {
    console: LevelFilter,
    file_level: LevelFilter,
    path: Option<String>,
    /// Whether the file's trouble has been reported.
    has_failed: AtomicBool,
}

impl Logger {
    /// It is opened for each message: most runs have none, and a daemon must follow it when it is rotated.
    fn open(&self) -> Option<File> {
        let path = self.path.as_deref()?;
        let open = || {
            if path.contains("://") {
                return Err(io::Error::other("Natron does not support syslog addresses in `log_file`"));
            }
            Path::new(path).parent().map_or(Ok(()), fs::create_dir_all)?;
            OpenOptions::new().append(true).create(true).mode(0o640).open(path)
        };
        // Without root the system's log is out of reach, which is not worth saying on every run.
        let is_news =
            |problem: &io::Error| problem.kind() != io::ErrorKind::PermissionDenied || self.console >= Level::Info;
        open()
            .inspect_err(|problem| {
                if is_news(problem) && self.console >= Level::Warn && !self.has_failed.swap(true, Ordering::Relaxed) {
                    stream::note(&format!("[WARNING ] cannot log to {path}: {problem}"));
                }
            })
            .ok()
    }
}

impl Log for Logger {
    /// Libraries' own logs may hold requests and their credentials.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("natron")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (level, message) =
            (if record.level() == Level::Warn { "WARNING" } else { record.level().as_str() }, record.args());
        if record.level() <= self.console {
            stream::note(&format!("[{level:<8}] {message}"));
        }
        if record.level() <= self.file_level
            && let Some(file) = self.open()
        {
            let now = jiff::Zoned::now().strftime("%F %T,%3f");
            let (module, line, process) = (record.target(), record.line().unwrap_or(0), std::process::id());
            _ = stream::write(&file, &format!("{now} [{module:<17}:{line:<4}][{level:<8}][{process}] {message}\n"));
        }
    }

    fn flush(&self) {}
}
