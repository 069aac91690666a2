//! `manage.*`.

use natron_api::{Args, Ignored, SALT_VERSION, function};
use natron_data::{Dict, Result, Value, dict};
use natron_ipc::JobState;
use natron_master::pki::Status;

use crate::keys::Keys;
use crate::{Module, Reach, Runner};

pub(crate) const MODULE: Module = Module {
    name: "manage",
    doc: "Find out which minions are up.",
    functions: &[
        DOWN,
        STATUS,
        UP,
        VERSIONS,
        PRESENT,
        PRESENT.named("alived"),
        PRESENT.named("allowed"),
        PRESENT.named("joined"),
        PRESENT.named("list_state"),
        PRESENT.named("reaped"),
        NOT_PRESENT,
        NOT_PRESENT.named("list_not_state"),
        NOT_PRESENT.named("not_alived"),
        NOT_PRESENT.named("not_allowed"),
        NOT_PRESENT.named("not_joined"),
        NOT_PRESENT.named("not_reaped"),
    ],
    states: &[],
};

/// Those that answer a ping, and those that do not.
fn ping(runner: &Runner, reach: &Reach) -> Result<(Vec<String>, Vec<String>)> {
    let (_, endings) = runner.master()?.run(&reach.job_spec(runner, "test.ping", &Args::default())?)?;
    let ids = |is_up: bool| {
        endings
            .iter()
            .filter(|own| own.state != JobState::Skipped && own.result.is_some() == is_up)
            .map(|own| own.id.clone())
            .collect()
    };
    Ok((ids(true), ids(false)))
}

/// Pings the minions, and lists them under `up` and `down`.
///
/// ```console
/// $ salt-run manage.status
/// ```
#[function]
fn status(
    runner: &Runner,
    /// Salt does not read it either.
    _output: Ignored,
    reach: Reach,
) -> Result<Dict> {
    ping(runner, &reach).map(|(up, down)| dict! { "up" => up, "down" => down })
}

/// The minions that answer a ping.
///
/// ```console
/// $ salt-run manage.up tgt='web*'
/// ```
#[function]
fn up(runner: &Runner, reach: Reach) -> Result<Vec<String>> {
    Ok(ping(runner, &reach)?.0)
}

/// The minions that do not answer a ping.
///
/// ```console
/// $ salt-run manage.down
/// ```
#[function]
fn down(
    runner: &Runner,
    /** Deletes their keys. */
    #[default(false)]
    removekeys: bool,
    reach: Reach,
) -> Result<Vec<String>> {
    let (_, down) = ping(runner, &reach)?;
    if removekeys {
        // The keys of minions behind a syndic are not here.
        let mut keys = runner.accepted()?;
        let named = std::collections::HashSet::<&String>::from_iter(&down);
        keys.retain(|id| named.contains(id));
        for (_, outcome) in Keys::new(&runner.config).delete(&vec![(Status::Accepted, keys)])? {
            outcome?;
        }
    }
    Ok(down)
}

fn is_among(subset: Option<&Value>, id: &str) -> bool {
    subset.is_none_or(|subset| {
        subset
            .to_vec()
            .map_or_else(|| subset.to_str().split(',').any(|own| own == id), |ids| ids.iter().any(|own| own == id))
    })
}

/// The minions that are connected. None is asked anything.
///
/// ```console
/// $ salt-run manage.present show_ip=True
/// ```
#[function]
fn present(
    runner: &Runner,
    /// Consider only the minions with these IDs.
    subset: Option<Value>,
    /** Gives each one's address. */
    #[default(false)]
    show_ip: bool,
) -> Result<Value> {
    let present = runner.master()?.presence()?.into_iter().filter(|(id, _)| is_among(subset.as_ref(), id));
    Ok(if show_ip { Dict::from_iter(present).into() } else { Vec::from_iter(present.map(|(id, _)| id)).into() })
}

pub(crate) const MINIONS: Module = Module {
    name: "minions",
    doc: "See the minions from the wheel.",
    functions: &[PRESENT.named("connected")],
    states: &[],
};

/// The accepted minions that are not connected.
///
/// ```console
/// $ salt-run manage.not_present
/// ```
#[function]
fn not_present(
    runner: &Runner,
    /// Consider only the minions with these IDs.
    subset: Option<Value>,
    /// A minion that is not connected has no address, in Salt either.
    _show_ip: Ignored,
) -> Result<Vec<String>> {
    let present = runner.master()?.presence()?;
    Ok(runner.accepted()?.into_iter().filter(|id| !present.contains_key(id) && is_among(subset.as_ref(), id)).collect())
}

/// Groups the minions by how their version of Salt compares with the master's.
///
/// ```console
/// $ salt-run manage.versions
/// ```
#[function]
fn versions(runner: &Runner) -> Result<Dict> {
    let numbers = |version: &str| {
        version.split(|letter: char| !letter.is_ascii_digit()).map_while(|part| part.parse().ok()).collect::<Vec<u32>>()
    };
    let (groups, everyone) = (Dict::new(), Args::default().bind::<Reach>()?);
    for ending in runner.master()?.run(&everyone.job_spec(runner, "test.version", &Args::default())?)?.1 {
        let version = ending.result.as_ref().and_then(|result| result.view().text("return"));
        let label = match version.map(|version| numbers(version).cmp(&numbers(SALT_VERSION))) {
            None => "Minion offline",
            Some(std::cmp::Ordering::Less) => "Minion requires update",
            Some(std::cmp::Ordering::Equal) => "Up to date",
            Some(std::cmp::Ordering::Greater) => "Minion newer than master",
        };
        let group = groups.get_dict(label).unwrap_or_default();
        group.insert(&ending.id, version.map_or(Value::Bool(false), Value::from));
        groups.insert(label, group);
    }
    groups.insert("Master", SALT_VERSION);
    Ok(groups)
}
