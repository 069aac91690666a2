//! Mounted file systems, swap, and `/etc/fstab`.

mod fstab;
mod functions;
mod mounted;
mod options;
mod receipt;
mod states;

use natron_api::{Inspection, Outcome, Plan};
use natron_data::{Dict, Result, Value};
use natron_host::providers::mounts::{escaped, without_final_slash};

use self::functions::*;
use self::states::*;
use crate::{Module, state};

pub(crate) const MODULE: Module = Module {
    name: "mount",
    doc: "Mount file systems and swap, now and at boot.",
    functions: &[
        ACTIVE,
        FSTAB,
        GET_DEVICE_FROM_PATH,
        GET_MOUNT_FROM_PATH,
        IS_MOUNTED,
        MOUNT,
        REMOUNT,
        RM_FSTAB,
        SET_FSTAB,
        SWAPOFF,
        SWAPON,
        SWAPS,
        UMOUNT,
    ],
    states: &[
        state::<FstabAbsent>("fstab_absent"),
        state::<FstabPresent>("fstab_present"),
        state::<OnWatch>("mod_watch"),
        state::<mounted::Mounted>("mounted"),
        state::<Swap>("swap"),
        state::<Unmounted>("unmounted"),
    ],
};

type Step<'a> = Box<dyn FnOnce(&Dict) -> Result<()> + 'a>;

/// The things that a state has to do, in order. Each reports into `changes`, and the first to fail ends the run.
#[derive(Default)]
struct Steps<'a>(Vec<(String, Step<'a>)>);

impl<'a> Steps<'a> {
    /// `what` completes "Would ..." and "Had to ...".
    fn push(&mut self, what: String, step: impl FnOnce(&Dict) -> Result<()> + 'a) {
        self.0.push((what, Box::new(step)));
    }

    /// A step that adds one known entry to `changes`.
    fn report(
        &mut self,
        what: String,
        (key, value): (&'static str, impl Into<Value>),
        step: impl FnOnce() -> Result<()> + 'a,
    ) {
        let value = value.into();
        self.push(what, move |changes| step().map(|()| changes.insert(key, value)));
    }

    fn inspection(self, settled: String) -> Inspection<'a> {
        if self.0.is_empty() {
            return Outcome::unchanged(settled).into();
        }
        let summary = self.0.iter().map(|(what, _)| what.as_str()).collect::<Vec<_>>().join(", and ");
        let plan = Plan::new(format!("Would {summary}"), Dict::new(), move || {
            let changes = Dict::new();
            match self.0.into_iter().try_for_each(|(_, step)| step(&changes)) {
                Ok(()) => Ok(Outcome::changed(format!("Had to {summary}"), changes)),
                Err(problem) if changes.is_empty() => Err(problem),
                Err(problem) => Ok(Outcome::failed(problem.to_string(), changes)),
            }
        });
        plan.rehearsed().into()
    }
}
