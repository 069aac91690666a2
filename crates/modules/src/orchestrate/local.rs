//! What stands in for a master in a minion's job: the minion itself, or the master on the same machine.

use std::path::PathBuf;

use natron_api::Args;
use natron_data::{Dict, LineMap, Result, Value, bail, dict, json};
use natron_host::Command;

use crate::Ctx;

/// Calls a function here, as if this were the one minion that answered.
pub(super) fn gather(ctx: &Ctx, job: &Dict) -> Result<Value> {
    let (id, function) = (ctx.opts().get("id").unwrap_or_default(), job.get("fun").unwrap_or_default().to_str());
    // Salt runs it here whatever the target, and so applies the states of other machines.
    let (kind, target) = (job.get("tgt_type").unwrap_or("glob".into()), job.get("tgt").unwrap_or_default());
    let is_own_name = target == "localhost" || target == "local";
    if !is_own_name && !ctx.call(&format!("match.{kind}"), Args::of([target.clone()]))?.is_truthy() {
        bail!("there is no master, and `{target}` does not match this machine");
    }
    if job.flag("ret") {
        bail!("`ret` needs a master");
    }
    let positional = job.get("arg").and_then(|args| args.to_vec()).unwrap_or_default();
    let (value, status) =
        ctx.call_for_status(&function, Args { positional, named: job.get_dict("kwarg").unwrap_or_default() })?;
    let report = dict! { "ret" => value, "retcode" => status };
    if function.starts_with("state.") {
        report.insert("out", "highstate");
    }
    Ok(dict! { id => report }.into())
}

fn config_dir(ctx: &Ctx) -> PathBuf {
    ctx.opts().get("config_dir").unwrap_or_default().to_string().into()
}

pub(super) fn has_master_beside(ctx: &Ctx) -> bool {
    ["master", "master.d"].iter().any(|name| ctx.host().exists(config_dir(ctx).join(name)))
}

/// Has `salt-run` do it, with the master's configuration. The arguments go in on standard input, as they may be secret.
pub(super) fn ask_master_beside(ctx: &Ctx, command: &str, call: Dict) -> Result<Value> {
    let line = |value: Value| json::dump(&value, &json::DumpOptions { ensure_ascii: false, ..Default::default() });
    let field = |key| call.get(key).unwrap_or_default();
    let function = if command == "_gather" { "cmd" } else { &command[1..] };
    let mut lines = vec!["salt.cmd".to_owned(), format!("saltutil.{function}"), field("fun").to_string()];
    if let Some(options) = call.get_dict("ssh") {
        if call.flag("ret") {
            bail!("Natron does not support `ret` with `ssh`");
        }
        lines.insert(2, line(field("tgt"))?);
        options.insert("ssh", true);
        for key in ["arg", "kwarg", "tgt_type", "batch", "subset", "failhard"] {
            options.insert(key, field(key));
        }
        for (name, value) in options.items().into_iter().filter(|(_, value)| !value.is_none()) {
            lines.push(format!("{name}={}", line(value)?));
        }
    } else if command == "_runner" {
        lines.push("full_return=true".into());
        for key in ["arg", "kwarg", "saltenv"] {
            lines.push(format!("{key}={}", line(field(key))?));
        }
    } else {
        for argument in field("arg").to_vec().unwrap_or_default() {
            lines.push(line(argument)?);
        }
        for (name, value) in call.get_dict("kwarg").unwrap_or_default().items() {
            lines.push(format!("{name}={}", line(value)?));
        }
    }
    let run = Command::new("/proc/self/exe").args(["run", "--out=json", "--args-stdin", "-c"]).arg(config_dir(ctx));
    json::load(&ctx.host().run(&run.stdin(lines.join("\n")))?.check()?.stdout_text(), &LineMap::NONE)
}
