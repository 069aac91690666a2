//! Writing to the log from a template.

use log::Level;
use natron_api::function;
use natron_data::{Result, Value};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "log",
    doc: "Write a message to the log.",
    functions: &[ERROR.named("critical"), DEBUG, ERROR, ERROR.named("exception"), INFO, WARNING],
    states: &[],
};

fn write(level: Level, message: &Value) -> Result<bool> {
    if log::log_enabled!(level) {
        message.check_size()?;
        log::log!(level, "{message}");
    }
    Ok(true)
}

/// Logs a message at the level `debug`.
#[function]
fn debug(_: &Ctx, message: Value) -> Result<bool> {
    write(Level::Debug, &message)
}

/// Logs a message at the level `info`.
#[function]
fn info(_: &Ctx, message: Value) -> Result<bool> {
    write(Level::Info, &message)
}

/// Logs a message at the level `warning`.
#[function]
fn warning(_: &Ctx, message: Value) -> Result<bool> {
    write(Level::Warn, &message)
}

/// Logs a message at the level `error`.
#[function]
fn error(_: &Ctx, message: Value) -> Result<bool> {
    write(Level::Error, &message)
}
