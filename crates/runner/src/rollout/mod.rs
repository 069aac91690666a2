//! Plans, rollouts and drift, for `natron` and as runners. What a machine does for them is in `session`.

mod archive;
mod control;
mod drift;
mod driver;
mod fleet;
mod plan;
mod record;
mod survey;

use natron_api::{function, words};
use natron_data::{Result, Value};
use natron_session::disk::as_value;

pub use self::archive::Rollouts;
pub use self::drift::Drift;
pub use self::plan::{Plan, Proposal};
pub use self::record::{Action, Member, Order, Phase, Policy, Rollout};
pub use self::survey::Group;
use crate::{Module, Runner, target_spec};

pub(crate) const MODULE: Module = Module {
    name: "rollout",
    doc: "Plan a change and roll it out, as `natron plan` and `natron rollout` do.",
    functions: &[ABORT, LIST, PAUSE, PLAN, RELEASE, RESUME, SHOW_PLAN, START, STATUS],
    states: &[],
};
pub(crate) const DRIFT: Module =
    Module { name: "drift", doc: "Find drift, as `natron drift` does.", functions: &[CHECK], states: &[] };

/// Previews states on minions, and stores a plan. It gives the plan, with its `id`.
///
/// ```console
/// $ salt-run rollout.plan 'web*' nginx
/// ```
#[function]
fn plan(
    runner: &Runner,
    /// The minions, as a target such as `web*`.
    tgt: Value,
    /// SLS names, as a list or with commas between them. With none, it is a highstate.
    mods: Option<Value>,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// The environment of the state tree.
    saltenv: Option<String>,
    /// The only pillar environment to use.
    pillarenv: Option<String>,
    /// A git revision of the trees, to use in place of the files as they are.
    to: Option<String>,
) -> Result<Value> {
    let proposal =
        Proposal { sls: mods.as_ref().map(words::list).unwrap_or_default(), saltenv, pillarenv, revision: to };
    let plan = Rollouts::on_master(runner).make_plan(&target_spec(&tgt, &tgt_type)?, proposal, &mut |_, _| {})?;
    runner.retcode.set(plan.has_failed().into());
    as_value(&plan)
}

/// A plan that has been stored.
///
/// ```console
/// $ salt-run rollout.show_plan 20270301100000000000
/// ```
#[function]
fn show_plan(
    runner: &Runner,
    /// The plan's id.
    plan: String,
) -> Result<Value> {
    as_value(&Rollouts::on_master(runner).plan(&plan)?)
}

/// Starts the rollout of a plan, and gives its status.
///
/// ```console
/// $ salt-run rollout.start 20270301100000000000 waves=1,rest check=health wait=True
/// ```
#[function]
fn start(
    runner: &Runner,
    /// The plan's id.
    plan: String,
    /// The size of each wave. The last one repeats. The default is `1,10%,rest`.
    waves: Option<Value>,
    /// SLS files to apply on each minion after the change. A failure stops the rollout.
    check: Option<String>,
    /// The wait after each wave, such as `5m`, after which the check is made again.
    soak: Option<String>,
    /// A minion goes back unless a new connection confirms its change in this time. The default is `2m`, and 0 is off.
    confirm_within: Option<String>,
    /// Give the status only once the rollout is over.
    #[default(false)]
    wait: bool,
) -> Result<Value> {
    let waves = waves.map(|sizes| words::list(&sizes).join(","));
    let policy = Policy::read(waves, check, soak.as_deref(), confirm_within.as_deref())?;
    let rollouts = Rollouts::on_master(runner);
    report(&rollouts, rollouts.start(&plan, policy)?, wait)
}

fn report(rollouts: &Rollouts<'_>, rollout: Rollout, wait: bool) -> Result<Value> {
    let rollout = if wait { rollouts.follow(&rollout.id, &mut |_| {})? } else { rollout };
    rollouts.runner.retcode.set((wait && rollout.phase.has_failed()).into());
    as_value(&rollout)
}

/// Where a rollout stands, and each of its minions.
///
/// ```console
/// $ salt-run rollout.status
/// ```
#[function]
fn status(
    runner: &Runner,
    /// Its id, or its plan's. The default is the one that is under way, or else the latest.
    rollout: Option<String>,
    /// Give the status only once the rollout is over.
    #[default(false)]
    wait: bool,
) -> Result<Value> {
    let rollouts = Rollouts::on_master(runner);
    report(&rollouts, rollouts.find(rollout.as_deref())?, wait)
}

/// The status of each rollout that is kept, from the oldest.
///
/// ```console
/// $ salt-run rollout.list
/// ```
#[function]
fn list(runner: &Runner) -> Result<Value> {
    as_value(&Rollouts::on_master(runner).list()?)
}

macro_rules! orders {
    ($($(#[$doc:meta])* $function:ident: $action:ident,)*) => {
        $(
            $(#[$doc])*
            #[function]
            fn $function(
                runner: &Runner,
                /// Its id, or its plan's. The default is the one that is under way, or else the latest.
                rollout: Option<String>,
            ) -> Result<Value> {
                as_value(&Rollouts::on_master(runner).order(rollout.as_deref(), Action::$action)?)
            }
        )*
    };
}

orders! {
    /// Starts no more waves of a rollout until it is resumed.
    ///
    /// ```console
    /// $ salt-run rollout.pause
    /// ```
    pause: Pause,
    /// Lets a paused rollout go on.
    ///
    /// ```console
    /// $ salt-run rollout.resume
    /// ```
    resume: Resume,
    /// Stops a rollout. The minions that it changed go back.
    ///
    /// ```console
    /// $ salt-run rollout.abort
    /// ```
    abort: Abort,
    /// Lets the minions of a rollout that has stopped make their scheduled state runs again.
    ///
    /// ```console
    /// $ salt-run rollout.release
    /// ```
    release: Release,
}

/// Says of each difference on minions whether the machine changed, or the tree, or that it cannot tell.
///
/// ```console
/// $ salt-run drift.check 'web*' fix=True
/// ```
#[function]
fn check(
    runner: &Runner,
    /// The minions, as a target such as `web*`.
    #[default("*")]
    tgt: Value,
    /// The kind of target, such as `glob`, `list`, `grain` or `compound`.
    #[default("glob")]
    tgt_type: String,
    /// Repair what changed on the machines, with its reactions, and nothing else.
    #[default(false)]
    fix: bool,
) -> Result<Value> {
    let drift = Rollouts::on_master(runner).drift(&target_spec(&tgt, &tgt_type)?, fix, &mut |_, _| {})?;
    runner.retcode.set(drift.is_bad().into());
    as_value(&drift)
}
