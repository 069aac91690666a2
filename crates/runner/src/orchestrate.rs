//! Runs states on the master's own machine, where the `salt.*` states reach the minions.

use natron_api::{Args, Extra, Params, Unsupported, function};
use natron_data::{Dict, Result, Value, dict};
use natron_session::{Return, Seed};

use crate::Runner;

#[derive(Params)]
pub(crate) struct Settings {
    /// The environment of the state tree.
    #[default("base")]
    saltenv: String,
    /// Show what would change, and change nothing.
    test: Option<Value>,
    /// SLS names to leave out.
    exclude: Option<Value>,
    /// Merged over the master's own pillar.
    pillar: Option<Value>,
    /// The only pillar environment to use.
    pillarenv: Option<String>,
    /// The renderer that decrypts `pillar`, such as `gpg`.
    pillar_enc: Option<String>,
    _orchestration_jid: Unsupported,
}

impl Settings {
    fn run(self, runner: &Runner, function: &str, args: Args) -> Result<Return> {
        // Several may run at once, and one may start another.
        let args = args.with("saltenv", self.saltenv).with("concurrent", true);
        let given = [
            ("test", self.test),
            ("exclude", self.exclude),
            ("pillar", self.pillar),
            ("pillar_enc", self.pillar_enc.map(Value::from)),
            ("pillarenv", self.pillarenv.map(Value::from)),
        ];
        args.named.update(&given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
        let session = crate::session::new(runner, runner.config.for_minion(&runner.config.id)?, Seed::default())?;
        session.run(function, args).inspect(|returned| runner.retcode.set((returned.retcode != 0).into()))
    }
}

/// Applies SLS files on the master, whose `salt.state`, `salt.function` and `salt.runner` states direct the minions.
///
/// ```console
/// $ salt-run state.orchestrate orch.deploy
/// ```
#[function]
pub(crate) fn orchestrate(
    runner: &Runner,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Dict> {
    let results = settings.run(runner, "state.sls", Args::of([mods]))?.value;
    Ok(
        dict! { "data" => dict! { &runner.config.id => results }, "outputter" => "highstate", "retcode" => runner.retcode.get() },
    )
}

/// Applies one state on the master.
///
/// ```console
/// $ salt-run state.orchestrate_single salt.runner fileserver.update
/// ```
#[function("fun name test")]
pub(crate) fn orchestrate_single(
    runner: &Runner,
    /// The state function, such as `salt.function`.
    fun: String,
    /// The state's `name` argument.
    name: Value,
    settings: Settings,
    /// The state's other arguments.
    kwargs: Extra,
) -> Result<Dict> {
    let args = Args { positional: vec![fun.into(), name], named: kwargs.0 };
    Ok(dict! { &runner.config.id => settings.run(runner, "state.single", args)?.value })
}

/// Applies states that are given as data, on the master.
///
/// ```console
/// $ salt-run state.orchestrate_high '{"fileserver.update": {"salt": ["runner"]}}'
/// ```
#[function("data test")]
pub(crate) fn orchestrate_high(
    runner: &Runner,
    /// The states, by ID.
    data: Value,
    settings: Settings,
) -> Result<Dict> {
    Ok(dict! { &runner.config.id => settings.run(runner, "state.high", Args::of([data]))?.value })
}

/// Shows an orchestration's states, and runs none.
///
/// ```console
/// $ salt-run state.orchestrate_show_sls orch.deploy
/// ```
#[function(".. test")]
pub(crate) fn orchestrate_show_sls(
    runner: &Runner,
    /// SLS names or globs, as a list or with commas between them.
    mods: Value,
    settings: Settings,
) -> Result<Dict> {
    Ok(dict! { &runner.config.id => settings.run(runner, "state.show_sls", Args::of([mods]))?.value })
}
