//! What the modules share in running their programs.

use natron_api::Args;
use natron_data::{Dict, Result, bail, dict};
use natron_host::{Command, Output};
use natron_modules::Ctx;

/// A setting from the minion's options, its grains or its pillar, unless it is empty.
pub fn option(ctx: &Ctx, name: &str) -> Result<Option<String>> {
    let value = ctx.call("config.option", Args::of([name]))?;
    Ok(value.is_truthy().then(|| value.to_string()))
}

/// Refuses a name that a program would take for an option.
pub fn operand(name: &str) -> Result<&str> {
    if name.is_empty() || name.starts_with('-') {
        bail!("a name may not be empty or start with a dash");
    }
    Ok(name)
}

/// All that a command which only looks has printed.
pub fn printed(ctx: &Ctx, command: Command) -> Result<String> {
    Ok(ctx.host().probe(&command.merge_stderr(true))?.check()?.stdout_text().into_owned())
}

/// What `cmd.run_all` gives.
pub fn report(output: &Output) -> Dict {
    dict! {
        "pid" => output.pid,
        "retcode" => output.code,
        "stdout" => output.stdout_text().trim_end(),
        "stderr" => output.stderr_text().trim_end(),
    }
}

/// Runs a web server's control program, and gives what it said. Its failure becomes the job's status.
pub fn control(ctx: &Ctx, words: &[&str]) -> Result<String> {
    let output = ctx.host().run(&Command::new(words[0]).args(&words[1..]))?;
    if !output.success() {
        natron_modules::set_status(ctx, 1);
    }
    let said = [output.stderr_text(), output.stdout_text()].into_iter().find(|text| !text.trim().is_empty());
    match said {
        Some(text) => Ok(text.trim().to_owned()),
        None => output.clone().check().map(|_| format!("Command: \"{}\" completed successfully!", words.join(" "))),
    }
}

/// The body of a server's status page. `args` are those of `http.query`.
pub fn status_page(ctx: &Ctx, args: Args) -> Result<String> {
    let answer = ctx.call("http.query", args)?.as_dict().cloned().unwrap_or_default();
    match answer.get("error") {
        Some(problem) => bail!("cannot read the status page: {problem}"),
        None => Ok(crate::catalog::text(&answer, "body")),
    }
}
