//! Asking and signalling nginx.

use natron_api::{Args, function};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, bad_argument, bail, dict};
use natron_host::Command;
use natron_modules::{Ctx, Module};

use crate::program::{control, printed, status_page};

pub const MODULE: Module = Module {
    name: "nginx",
    doc: "Control and ask nginx.",
    functions: &[BUILD_INFO, CONFIGTEST, SIGNAL, STATUS, VERSION],
    states: &[],
};

/// Returns the server's version.
#[function]
fn version(ctx: &Ctx) -> Result<Option<String>> {
    let printed = printed(ctx, Command::new("nginx").arg("-v"))?;
    Ok(printed.lines().next().and_then(|line| line.rsplit('/').next()).map(str::to_owned))
}

/// Returns the `build arguments`, and the other lines of `nginx -V` under `info`.
#[function]
#[returns(Dict)]
fn build_info(ctx: &Ctx) -> Result<Dict> {
    const LEAD: &str = "configure arguments:";
    let printed = printed(ctx, Command::new("nginx").arg("-V"))?;
    let report = dict! { "info" => printed.lines().filter(|line| !line.starts_with(LEAD)).collect::<Vec<_>>() };
    if let Some(line) = printed.lines().find_map(|line| line.strip_prefix(LEAD)) {
        report.insert("build arguments", Regex::new(r"(?:'[^']*'|\S)+", Flags::default())?.findall(line)?.concat());
    }
    Ok(report)
}

/// Checks the configuration.
#[function]
#[returns(Dict)]
fn configtest(ctx: &Ctx) -> Result<Dict> {
    let output = ctx.host().probe(&Command::new("nginx").arg("-t"))?;
    let (comment, stream) = if output.success() { ("Syntax OK", "stdout") } else { ("Syntax Error", "stderr") };
    Ok(dict! { "comment" => comment, stream => output.stderr_text().trim_end(), "result" => output.success() })
}

/// Starts the server or signals it, and returns what it says.
#[function]
fn signal(
    ctx: &Ctx,
    /// `start`, `reload`, `reopen`, `quit` or `stop`.
    signal: String,
) -> Result<String> {
    let program = ctx.host().require_program("nginx")?.display().to_string();
    match &*signal {
        "start" => control(ctx, &[&program]),
        "reload" | "reopen" | "quit" | "stop" => control(ctx, &[&program, "-s", &signal]),
        _ => Err(bad_argument!("signal", "is not one that nginx takes")),
    }
}

/// Returns the figures of a `stub_status` page.
#[function]
#[returns(Dict)]
fn status(
    ctx: &Ctx,
    /// The page.
    #[default("http://127.0.0.1/status")]
    url: String,
) -> Result<Dict> {
    const NAMES: [&str; 7] = ["active connections", "accepted", "handled", "requests", "reading", "writing", "waiting"];
    let page = status_page(ctx, Args::of([url]))?;
    let figures: Vec<u64> = page.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    if !page.starts_with("Active connections") || figures.len() != NAMES.len() {
        bail!("the page is not one of `stub_status`");
    }
    Ok(NAMES.into_iter().zip(figures).collect())
}
