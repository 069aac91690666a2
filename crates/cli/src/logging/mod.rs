//! Sends `tracing`'s events to standard error and to the log file or syslog, in Salt's formats.

mod destination;
mod format;

use std::fmt::{self, Write};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use natron_config::LogConfig;
use natron_data::{Result, error};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::{Event, Metadata};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use self::destination::Destination;
use self::format::{Format, Line};
use crate::stream;

const LEVELS: [(&str, LevelFilter); 11] = [
    ("all", LevelFilter::TRACE),
    ("garbage", LevelFilter::TRACE),
    ("trace", LevelFilter::TRACE),
    ("debug", LevelFilter::DEBUG),
    ("profile", LevelFilter::INFO),
    ("info", LevelFilter::INFO),
    ("warning", LevelFilter::WARN),
    ("warn", LevelFilter::WARN),
    ("error", LevelFilter::ERROR),
    ("critical", LevelFilter::OFF),
    ("quiet", LevelFilter::OFF),
];

/// The names that `log_granular_levels` has for Salt's parts, and the crates that do their work.
const SALT_LOGGERS: [(&str, &str); 11] = [
    ("salt", "natron"),
    ("salt.state", "natron_engine"),
    ("salt.template", "natron_template"),
    ("salt.utils.templates", "natron_template"),
    ("salt.pillar", "natron_tree::pillar"),
    ("salt.fileclient", "natron_minion::files"),
    ("salt.minion", "natron_minion"),
    ("salt.master", "natron_master"),
    ("salt.modules", "natron_modules"),
    ("salt.loaded.int.module", "natron_modules"),
    ("salt.loaded.int.module.cmdmod", "natron_host::process"),
];

fn level(name: &str) -> Result<LevelFilter> {
    let found = LEVELS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, level)| *level);
    found.ok_or_else(|| {
        error!("`{name}` is not a log level").hint(format!("use one of {}", LEVELS.map(|(name, _)| name).join(", ")))
    })
}

pub(crate) fn start(config: &LogConfig) -> Result<()> {
    let console_level = level(&config.log_level)?;
    let mut granular_levels = Vec::new();
    for (name, own_level) in &config.log_granular_levels {
        let ours = SALT_LOGGERS.iter().find(|(salts, _)| salts == name).map_or(name.as_str(), |(_, ours)| ours);
        granular_levels.push((ours.to_owned(), level(own_level)?));
    }
    granular_levels.sort_by_key(|(prefix, _)| prefix.len());
    let logger = Logger {
        console_level,
        console_format: Format::for_console(config),
        file_level: config.log_level_logfile.as_deref().map_or(Ok(console_level), level)?,
        file_format: Format::for_file(config),
        destination: config.log_file.as_deref().map(Destination::parse).transpose()?,
        granular_levels,
        has_failed: AtomicBool::new(false),
    };
    tracing::subscriber::set_global_default(Registry::default().with(logger))
        .map_err(|problem| error!("cannot start logging: {problem}"))
}

struct Logger {
    console_level: LevelFilter,
    console_format: Format,
    file_level: LevelFilter,
    file_format: Format,
    destination: Option<Destination>,
    /// By the start of a module's path, the shortest first. As in Salt, they can only quieten.
    granular_levels: Vec<(String, LevelFilter)>,
    /// Whether the destination's trouble has been reported.
    has_failed: AtomicBool,
}

/// The `jid` of a span.
struct JobId(String);

/// Collects the text of the field of one name.
struct FieldText(&'static str, String);

impl Visit for FieldText {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == self.0 {
            _ = write!(self.1, "{value:?}");
        }
    }
}

impl Logger {
    fn report(&self, destination: &Destination, problem: &io::Error) {
        // Without root the system's log is out of reach, which is not worth saying on every run.
        let least =
            if problem.kind() == io::ErrorKind::PermissionDenied { LevelFilter::INFO } else { LevelFilter::WARN };
        if self.console_level >= least && !self.has_failed.swap(true, Ordering::Relaxed) {
            stream::note(&format!("[WARNING ] cannot log to {destination}: {problem}"));
        }
    }
}

impl Layer<Registry> for Logger {
    /// Libraries' own logs may hold requests and their credentials.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, Registry>) -> bool {
        let target = metadata.target();
        let granular = self.granular_levels.iter().rfind(|(prefix, _)| target.starts_with(prefix.as_str()));
        target.starts_with("natron")
            && (metadata.is_span() || granular.is_none_or(|(_, most)| metadata.level() <= most))
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.console_level.max(self.file_level))
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let mut jid = FieldText("jid", String::new());
        attributes.record(&mut jid);
        if let Some(span) = context.span(id).filter(|_| !jid.1.is_empty()) {
            span.extensions_mut().insert(JobId(jid.1));
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, Registry>) {
        let mut message = FieldText("message", String::new());
        event.record(&mut message);
        let mut spans = context.event_scope(event).into_iter().flatten();
        let jid = spans.find_map(|span| span.extensions().get::<JobId>().map(|id| id.0.clone()));
        let line = Line { metadata: event.metadata(), message: &message.1, jid: jid.as_deref() };
        let level = *event.metadata().level();
        if level <= self.console_level {
            stream::note(&self.console_format.write(&line));
        }
        if let Some(destination) = self.destination.as_ref().filter(|_| level <= self.file_level)
            && let Err(problem) = destination.send(level, &self.file_format.write(&line))
        {
            self.report(destination, &problem);
        }
    }
}
