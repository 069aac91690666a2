use std::collections::HashSet;

use natron_api::{Extras, Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, dict};

use super::authorized::{Details, Key, KeyFile, Status};
use crate::Ctx;

/// Whose keys, and what to say of those that are given bare.
#[derive(Params)]
struct Placement {
    /// The user who may be logged in as.
    user: String,
    details: Details,
    /// A file of keys, to use in place of `name`.
    #[default("")]
    #[source]
    source: String,
    /// Restrictions such as `no-pty` or `from="10.0.0.0/8"`.
    options: Vec<String>,
    /// The file, relative to the user's home. It may hold `%h` and `%u`.
    #[default(".ssh/authorized_keys")]
    config: String,
    /// No fingerprint is read or reported.
    _fingerprint_hash_type: Ignored,
}

impl Placement {
    /// The keys that a name or the source gives, and what `changes` calls them.
    fn keys(&self, ctx: &Ctx, name: &str) -> Result<(String, Vec<Key>)> {
        if self.source.is_empty() {
            Key::from_name(name, &self.details, &self.options).map(|key| (key.key.clone(), vec![key]))
        } else {
            Ok((name.to_owned(), Key::from_source(ctx, &self.source, None, &self.options)?))
        }
    }
}

fn saving(ctx: &Ctx, file: KeyFile, prediction: String, outcome: Outcome) -> Plan<'_> {
    Plan::new(prediction, Dict::new(), move || file.save(ctx.host()).map(|()| outcome)).rehearsed()
}

/// Makes sure that a key may log in as a user.
#[derive(Params)]
pub(super) struct Present {
    /// The key in base64, or its whole line.
    name: String,
    place: Placement,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let user = &self.place.user;
        let (label, keys) = self.place.keys(ctx, &self.name)?;
        let mut file = KeyFile::read(ctx, user, &self.place.config)?;
        let (verb, change) = match file.set_all(&keys)? {
            Status::Exists => {
                return Ok(Outcome::unchanged(format!(
                    "The authorized host key {label} is already present for user {user}"
                ))
                .into());
            }
            Status::Add => ("added", "New"),
            Status::Update => ("updated", "Updated"),
        };
        let outcome = Outcome::changed(
            format!("The authorized host key {label} for user {user} was {verb}"),
            dict! { &label => change },
        );
        Ok(saving(ctx, file, format!("Key {label} for user {user} is set to be {verb}"), outcome).into())
    }
}

/// Makes sure that a key may not log in as a user.
#[derive(Params)]
pub(super) struct Absent {
    /// The key in base64, or its whole line.
    name: String,
    place: Placement,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let user = &self.place.user;
        let (label, keys) = self.place.keys(ctx, &self.name)?;
        if let Some(mut file) = KeyFile::read_if_user(ctx, user, &self.place.config)?
            && keys.iter().filter(|key| file.remove(&key.key)).count() > 0
        {
            let outcome = Outcome::changed("Key removed", dict! { &label => "Removed" });
            return Ok(saving(ctx, file, format!("Key {label} for user {user} is set for removal"), outcome).into());
        }
        Ok(Outcome::unchanged("Key not present").into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that these keys, and no others, may log in as a user.
#[derive(Params)]
pub(super) struct Manage {
    /// It only labels the state.
    _name: Ignored,
    /// Keys in base64, or their whole lines.
    ssh_keys: natron_data::List,
    place: Placement,
}

impl State<Ctx> for Manage {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { place, ssh_keys, .. } = self;
        let mut wanted =
            ssh_keys.items().iter().map(|name| place.keys(ctx, &name.to_str())).collect::<Result<Vec<_>>>()?;
        // Of a key that is listed twice, the last form would replace the first on every run.
        let mut seen = HashSet::new();
        for (_, keys) in wanted.iter_mut().rev() {
            keys.retain(|key| !seen.contains(&key.key));
            seen.extend(keys.iter().map(|key| key.key.clone()));
        }
        let mut file = KeyFile::read(ctx, &place.user, &place.config)?;
        let changes = Dict::new();
        for held in file.keys() {
            if !seen.contains(&held.key) && file.remove(&held.key) {
                changes.insert(held.key, "Key removed");
            }
        }
        for (label, keys) in wanted {
            match file.set_all(&keys)? {
                Status::Exists => {}
                status => changes.insert(label, status.pick(["", "New", "Updated"])),
            }
        }
        // Salt reports this state with an empty name.
        let outcome = |comment: &str| {
            Outcome::changed(format!("The keys of user {} {comment}", place.user), changes.clone()).with("name", "")
        };
        if changes.is_empty() {
            return Ok(outcome("are as listed").into());
        }
        let due: String = changes.items().iter().map(|(key, change)| format!("\n{key}: {change}")).collect();
        let mut plan = saving(
            ctx,
            file,
            format!("The keys of user {} are set to change:{due}", place.user),
            outcome("were updated"),
        );
        plan.prediction = plan.prediction.with("name", "");
        Ok(plan.into())
    }
}
