//! SELinux: its mode, booleans, modules, and the contexts of files and ports.

mod contexts;
mod modules;
mod switches;

use natron_data::{Dict, Result, dict};
use natron_host::Command;
use natron_modules::{Ctx, Module, set_status, state};

use self::contexts::*;
use self::modules::*;
use self::switches::*;

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "selinux",
    doc: "Manage SELinux's mode, booleans and modules, and the contexts of files and ports.",
    functions: &[
        FCONTEXT_ADD_POLICY, FCONTEXT_APPLY_POLICY, FCONTEXT_DELETE_POLICY, FCONTEXT_GET_POLICY,
        FCONTEXT_POLICY_IS_APPLIED, FILETYPE_ID_TO_STRING, GETCONFIG, GETENFORCE, GETSEBOOL, GETSEMOD, INSTALL_SEMOD,
        LIST_SEBOOL, LIST_SEMOD, PORT_ADD_POLICY, PORT_DELETE_POLICY, PORT_GET_POLICY, PORT_MODIFY_POLICY, REMOVE_SEMOD,
        SELINUX_FS_PATH, SETENFORCE, SETSEBOOL, SETSEBOOLS, SETSEMOD,
    ],
    states: &[
        state::<Boolean>("boolean"),
        state::<FcontextPolicyAbsent>("fcontext_policy_absent"),
        state::<FcontextPolicyApplied>("fcontext_policy_applied"),
        state::<FcontextPolicyPresent>("fcontext_policy_present"),
        state::<Mode>("mode"),
        state::<PolicyModule>("module"),
        state::<ModuleInstall>("module_install"),
        state::<ModuleRemove>("module_remove"),
        state::<PortPolicyAbsent>("port_policy_absent"),
        state::<PortPolicyPresent>("port_policy_present"),
    ],
};

const CONFIG: &str = "/etc/selinux/config";

/// The value of a line of the configuration, such as `SELINUXTYPE`.
fn configured(ctx: &Ctx, key: &str) -> Option<String> {
    let text = ctx.host().read_text(CONFIG).ok()?;
    text.lines().find_map(|line| Some(line.trim().strip_prefix(key)?.strip_prefix('=')?.trim().to_owned()))
}

/// Runs a command, and gives what `cmd.run_all` would.
fn run_all(ctx: &Ctx, command: &Command) -> Result<Dict> {
    let output = ctx.host().run(command)?;
    set_status(ctx, output.code);
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    Ok(
        dict! { "pid" => output.pid, "retcode" => output.code, "stdout" => stdout.trim_end(), "stderr" => stderr.trim_end() },
    )
}

/// For a function that answers with whether it succeeded.
fn succeeds(ctx: &Ctx, command: &Command) -> Result<bool> {
    let failure = ctx.host().run(command)?.check().err();
    if let Some(problem) = &failure {
        tracing::error!("{problem}");
        set_status(ctx, 1);
    }
    Ok(failure.is_none())
}
