//! Services, under systemd or init scripts.

mod functions;
mod states;

use natron_data::{Dict, Result};
use natron_host::providers::services::{Activity, Services};

use self::functions::*;
use self::states::*;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "service",
    doc: "Start, stop and enable services, under systemd or init scripts. With neither running, they fail.",
    functions: &[
        AVAILABLE,
        DISABLE,
        DISABLED,
        ENABLE,
        ENABLED,
        EXECS,
        FIRSTBOOT,
        FORCE_RELOAD,
        FULL_RESTART,
        GET_ALL,
        GET_DISABLED,
        GET_ENABLED,
        GET_RUNNING,
        GET_STATIC,
        MASK,
        MASKED,
        MISSING,
        OFFLINE,
        RELOAD,
        RESTART,
        SHOW,
        START,
        STATUS,
        STOP,
        SYSTEMCTL_RELOAD,
        UNMASK,
    ],
    states: &[
        state::<Dead>("dead"),
        state::<Disabled>("disabled"),
        state::<Enabled>("enabled"),
        state::<Masked>("masked"),
        state::<crate::beacon::OnState>("mod_beacon"),
        state::<OnWatch>("mod_watch"),
        state::<Running>("running"),
        state::<Unmasked>("unmasked"),
    ],
};

fn services(ctx: &Ctx) -> Result<Services<'_>> {
    let in_this_run = || {
        let name = |low: &Dict| low.get_str("name").filter(|_| low.get_str("state").as_deref() == Some("service"));
        ctx.current_state()
            .iter()
            .flat_map(|state| state.run.iter().filter_map(name))
            .map(|name| name.to_string())
            .collect()
    };
    ctx.host().services(Box::new(in_this_run))
}

/// Init scripts that have no `status` are judged by `sig`, a pattern of the service's command line.
fn activity(ctx: &Ctx, services: &Services<'_>, name: &str, sig: Option<&str>) -> Result<Activity> {
    let Some(sig) = sig.filter(|sig| !sig.is_empty() && !services.is_systemd()) else { return services.activity(name) };
    if let Some(foreseen) = services.foreseen_activity(name) {
        return Ok(foreseen);
    }
    let has_process = !crate::monitor::status::pid(ctx, sig.to_owned())?.is_empty();
    Ok(if has_process { Activity::Running } else { Activity::Stopped })
}
