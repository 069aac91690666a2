//! Writing to the log from a template.

use natron_api::function;
use natron_data::{Result, Value};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "log",
    doc: "Write a message to the log.",
    functions: &[ERROR.named("critical"), DEBUG, ERROR, ERROR.named("exception"), INFO, WARNING],
    states: &[],
};

/// Logs a message at the level `debug`.
#[function]
#[pure]
fn debug(
    _: &Ctx,
    /// What to log.
    message: Value,
) -> Result<bool> {
    message.check_size()?;
    tracing::debug!("{message}");
    Ok(true)
}

/// Logs a message at the level `info`.
#[function]
#[pure]
fn info(
    _: &Ctx,
    /// What to log.
    message: Value,
) -> Result<bool> {
    message.check_size()?;
    tracing::info!("{message}");
    Ok(true)
}

/// Logs a message at the level `warning`.
#[function]
#[pure]
fn warning(
    _: &Ctx,
    /// What to log.
    message: Value,
) -> Result<bool> {
    message.check_size()?;
    tracing::warn!("{message}");
    Ok(true)
}

/// Logs a message at the level `error`.
#[function]
#[pure]
fn error(
    _: &Ctx,
    /// What to log.
    message: Value,
) -> Result<bool> {
    message.check_size()?;
    tracing::error!("{message}");
    Ok(true)
}
