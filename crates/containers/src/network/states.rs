use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, dict};
use natron_modules::{Ctx, refuses_extras};

use super::{Spec, create, differences, find, foresee};
use crate::container::endpoints::{Endpoints, asked, connect, disconnect};
use crate::container::{self, status};
use crate::engine::{Engine, object, query, strings, text};
use crate::forms::words;

/// A container's name, and what was asked for of its endpoint.
type Member = (String, Dict);

fn note(changes: &Dict, key: &str, name: &str) {
    changes.insert(key, [strings(&changes.get(key).into()), vec![name.to_owned()]].concat());
}

/// The containers on a network. Stopped ones count, since they could not start once it is gone.
fn members(engine: Engine<'_>, network: &str) -> Result<Vec<Member>> {
    let path = query("/containers/json", dict! { "all" => true, "filters" => dict! { "network" => vec![network] } })?;
    let mut all = Vec::new();
    for listed in engine.get::<Vec<Dict>>(&path)? {
        let found = container::inspect(engine, &text(&listed, "Id"))?;
        let endpoint = Endpoints::of(&found).0.get_dict(network);
        all.extend(endpoint.map(|endpoint| (text(&found, "Name").replace('/', ""), asked(&found, &endpoint))));
    }
    Ok(all)
}

/// Disconnects the members and removes the network. If it cannot, they are connected again.
fn remove(engine: Engine<'_>, network: &Dict, members: &[Member]) -> Result<()> {
    let name = text(network, "Name");
    if ["bridge", "host", "none"].contains(&&*name) {
        natron_data::bail!("{name} is one of Docker's own networks, which cannot be changed or removed");
    }
    let emptied = members.iter().try_for_each(|(member, _)| disconnect(engine, member, &name));
    let removed = emptied.and_then(|()| engine.delete(&object("networks", &text(network, "Id"))?));
    removed.map(drop).inspect_err(|_| rejoin(engine, &name, members))
}

fn rejoin(engine: Engine<'_>, network: &str, members: &[Member]) {
    members.iter().for_each(|(member, endpoint)| drop(connect(engine, member, network, endpoint)));
}

/// Makes a network. One whose settings differ is made again, and its containers are reconnected.
#[derive(Params)]
pub(super) struct Present {
    /// The network's name.
    name: String,
    /// Running containers that must be on it. If it is made again, only these are reconnected.
    containers: Option<Value>,
    /// With false, one that is made again starts with only `containers`.
    #[default(true)]
    reconnect: bool,
    spec: Spec,
}

/// The work of [`Present`].
struct Work {
    name: String,
    request: Dict,
    old: Option<Dict>,
    differences: Dict,
    /// The running ones of `containers`, and whether each is on it.
    wanted: Vec<(String, bool)>,
    keeps_members: bool,
}

impl Work {
    /// Puts a new network in the old one's place, and gives the old one's members.
    fn replace(&self, engine: Engine<'_>, old: &Dict) -> Result<Vec<Member>> {
        let members = members(engine, &self.name)?;
        remove(engine, old, &members)?;
        create(engine, &self.request).inspect_err(|_| {
            // The engine refused the new settings, so the old ones are put back.
            _ = create(engine, old);
            rejoin(engine, &self.name, &members);
        })?;
        Ok(members)
    }

    fn apply(&self, engine: Engine<'_>) -> Result<Outcome> {
        let (name, changes) = (&self.name, Dict::new());
        let (mut comment, former) = match &self.old {
            Some(_) if self.differences.is_empty() => {
                (format!("Network '{name}' already exists, and is configured as specified"), Vec::new())
            }
            Some(old) => {
                let former = self.replace(engine, old)?;
                changes.update(&dict! { name => &self.differences, "recreated" => true });
                (format!("Network '{name}' was replaced with updated config"), former)
            }
            None => {
                create(engine, &self.request)
                    .map_err(|problem| problem.context(format!("Failed to create network '{name}'")))?;
                changes.insert("created", true);
                (format!("Network '{name}' created"), Vec::new())
            }
        };
        let mut errors = Vec::new();
        for (member, endpoint) in &former {
            let returns = self.keeps_members || self.wanted.iter().any(|(wanted, _)| wanted == member);
            // A fixed address may lie outside the new subnet.
            let without_address = || endpoint.items().into_iter().filter(|(key, _)| *key != "IPAMConfig").collect();
            let joined = || {
                connect(engine, member, name, endpoint).or_else(|_| connect(engine, member, name, &without_address()))
            };
            let is_back = returns && joined().map_err(|problem| errors.push(problem.message().to_owned())).is_ok();
            note(&changes, if is_back { "reconnected" } else { "disconnected" }, member);
        }
        for (member, _) in self.wanted.iter().filter(|(_, is_on)| !is_on) {
            match connect(engine, member, name, &Dict::new()) {
                Ok(()) => note(&changes, "connected", member),
                Err(problem) => errors.push(problem.message().to_owned()),
            }
        }
        errors.iter().for_each(|error| comment.extend([". ", error]));
        Ok(Outcome { result: Some(errors.is_empty()), ..Outcome::changed(comment, changes) })
    }
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        self.spec.request(&self.name).map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, name) = (Engine::of(ctx), self.name);
        let (request, old) = (self.spec.request(&name)?, find(engine, &name)?);
        let (mut wanted, mut missing, mut stopped) = (Vec::new(), Vec::new(), Vec::new());
        for member in words(&self.containers.clone().into())? {
            match container::find(engine, &member)? {
                Some(found) if status(&found) == "stopped" => stopped.push(member),
                Some(found) => wanted.push((member, old.is_some() && Endpoints::of(&found).0.contains(&*name))),
                None => missing.push(member),
            }
        }
        let warning = |(names, what): (Vec<String>, &str)| {
            (!names.is_empty()).then(|| format!("The following containers {what}: {}.", names.join(", ")))
        };
        let warnings: Vec<_> =
            [(missing, "do not exist"), (stopped, "are not running")].into_iter().filter_map(warning).collect();
        let differences = old.as_ref().map(|old| differences(old, &request)).unwrap_or_default();
        let (comment, predicted) = match &old {
            None => ("Network will be created", Dict::new()),
            Some(_) if !differences.is_empty() => {
                ("Network would be recreated with new config", dict! { &name => &differences })
            }
            Some(_) if wanted.iter().any(|(_, is_on)| !is_on) => ("Containers would be connected", Dict::new()),
            Some(_) => {
                let comment = format!("Network '{name}' already exists, and is configured as specified");
                return Ok(Outcome { warnings, ..Outcome::unchanged(comment) }.into());
            }
        };
        let keeps_members = self.reconnect && self.containers.is_none();
        let work = Work { name: name.clone(), request: request.clone(), old, differences, wanted, keeps_members };
        let plan = Plan::new(comment, predicted, move || Ok(Outcome { warnings, ..work.apply(engine)? }));
        Ok(plan.foreseen(move || foresee(engine, &name, Some(request))).into())
    }
}

/// Disconnects a network's containers, and removes it.
#[derive(Params)]
pub(super) struct Absent {
    /// The network's name.
    name: String,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (engine, name) = (Engine::of(ctx), self.name);
        let Some(network) = find(engine, &name)? else {
            return Ok(Outcome::unchanged(format!("Network '{name}' already absent")).into());
        };
        let gone = name.clone();
        let plan = Plan::new(format!("Network '{name}' will be removed"), Dict::new(), move || {
            let (members, changes) = (members(engine, &name)?, Dict::new());
            remove(engine, &network, &members).map_err(|problem| problem.context("Failed to remove network"))?;
            members.iter().for_each(|(member, _)| note(&changes, "disconnected", member));
            changes.insert("removed", true);
            Ok(Outcome::changed(format!("Removed network '{name}'"), changes))
        });
        Ok(plan.foreseen(move || foresee(engine, &gone, None)).into())
    }
}
