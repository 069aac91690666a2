use natron_api::{Args, FromValue, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::Ctx;

use super::keys::{keys_in, selected, trust_level};
use super::{Keyring, checked, is_named};
use crate::listing::{foresee, settled};

#[derive(Params)]
struct Keys {
    /// The key's id or fingerprint, unless `keys` is given.
    name: String,
    /// Ids or fingerprints.
    keys: Vec<String>,
    ring: Keyring,
}

impl Keys {
    fn ids(&self) -> Vec<String> {
        if self.keys.is_empty() { vec![self.name.clone()] } else { self.keys.clone() }
    }

    fn foresee(&self, ctx: &Ctx, edit: impl FnOnce(&Dict)) -> Result<()> {
        foresee(ctx, &self.ring.listing_name(ctx)?, &self.ring.keys(ctx)?, |keys| {
            edit(keys);
            Ok(())
        })
    }
}

/// Puts public keys in a keyring, and fetches again one that has expired.
#[derive(Params)]
pub(super) struct Present {
    wanted: Keys,
    /// The key server. By default `keys.openpgp.org`.
    keyserver: Option<String>,
    /// How far their owners are trusted: `expired`, `unknown`, `not_trusted`, `marginally`, `fully` or `ultimately`.
    trust: Option<String>,
    /// Files to look in, if the key server does not have a key.
    #[source]
    source: Vec<String>,
    /// Ask no key server.
    #[default(false)]
    skip_keyserver: bool,
    /// The keys themselves. With this, no server or file is asked.
    text: Option<String>,
    /// Also fetch again a key with a subkey that expired within this many days.
    #[default(100)]
    subkey_maxage: i32,
}

/// What one key needs.
struct Need {
    id: String,
    old: Option<Dict>,
    fetches: bool,
}

fn subkeys(key: &Dict) -> Vec<Dict> {
    Vec::from_value(&key.get("subkeys").into()).unwrap_or_default()
}

fn comment(lines: &[(String, Vec<String>)]) -> String {
    let entries = lines.iter().map(|(id, lines)| format!("Key {id}:\n  * {}", lines.join("\n  * ")));
    entries.collect::<Vec<_>>().join("\n")
}

impl Present {
    fn lately_expired(&self, key: &Dict) -> Vec<Value> {
        let today = jiff::Zoned::now().date();
        let age =
            |subkey: &Dict| Some((today - subkey.get_str("expires")?.parse::<jiff::civil::Date>().ok()?).get_days());
        let is_late = |it: &Dict| {
            it.flag("expired") && self.subkey_maxage > 0 && age(it).is_some_and(|it| it <= self.subkey_maxage)
        };
        subkeys(key).into_iter().filter(is_late).filter_map(|subkey| subkey.get("keyid")).collect()
    }

    /// Whether the data has the key. An expired copy does not count as a new one.
    fn import_from(&self, ctx: &Ctx, data: &[u8], need: &Need) -> Result<bool> {
        let is_it = |key: &Dict| is_named(key, &need.id) && !(need.old.is_some() && key.flag("expired"));
        let Some(key) = keys_in(ctx, data)?.into_iter().find(is_it) else { return Ok(false) };
        let fingerprint = key.get_str("fingerprint").unwrap_or_default().to_string();
        checked(self.wanted.ring.import(ctx, &selected(ctx, data, &[fingerprint])?)?).map(|_| true)
    }

    fn fetch(&self, ctx: &Ctx, need: &Need) -> Result<Dict> {
        let (ring, id) = (&self.wanted.ring, &need.id);
        let mut said = String::new();
        if let Some(text) = &self.text {
            if !self.import_from(ctx, text.as_bytes(), need)? {
                bail!("Passed text did not contain the requested key {id}, or only an expired copy");
            }
        } else {
            if !self.skip_keyserver {
                let received = checked(ring.receive(ctx, self.keyserver.as_deref(), std::slice::from_ref(id))?);
                said = received.err().map(|problem| format!("{}\n", problem.message())).unwrap_or_default();
            }
            let mut is_found = ring.find(ctx, id)?.is_some_and(|new| Some(new) != need.old);
            for source in &self.source {
                if !is_found
                    && let Some(path) =
                        ctx.call("cp.cache_file", Args::of([source]))?.as_str().filter(|it| !it.is_empty())
                {
                    is_found = self.import_from(ctx, &ctx.host().read(path)?, need)?;
                }
            }
            if !self.source.is_empty() {
                said += "none of the specified sources were found or contained the (unexpired) key\n";
            }
        }
        let new = ring.find(ctx, id)?.ok_or_else(|| error!("{said}The key {id} could not be retrieved"))?;
        Ok(new)
    }

    /// Adds to what is said of a key, and to its changes.
    fn meet(&self, ctx: &Ctx, need: &Need, lines: &mut Vec<String>, changes: &Dict) -> Result<()> {
        let id = &need.id;
        let key = match &need.old {
            Some(old) if !need.fetches => old.clone(),
            _ => self.fetch(ctx, need)?,
        };
        match &need.old {
            None => {
                changes.insert("added", true);
                lines.push(format!("Added {id} to GPG keychain"));
            }
            Some(_) if !need.fetches => lines.push(format!("GPG Public Key {id} already in keychain")),
            Some(old) if *old == key => {
                lines.push(format!("Attempted to update {id}, but no new signatures or keys were found"))
            }
            Some(old) => {
                changes.insert("refresh", true);
                let reason = if old.flag("expired") { "it was expired" } else { "it had expired subkeys." };
                lines.push(format!("Updated {id} because {reason}"));
                let ids = |key| subkeys(key).iter().filter_map(|subkey| subkey.get("keyid")).collect::<Vec<_>>();
                let without = |all: Vec<Value>, others: Vec<Value>| {
                    all.into_iter().filter(|it| !others.contains(it)).collect::<Vec<_>>()
                };
                let both = [
                    ("added", without(ids(&key), ids(old))),
                    ("extended", without(self.lately_expired(old), self.lately_expired(&key))),
                ];
                let both: Dict = both.into_iter().filter(|(_, ids)| !ids.is_empty()).collect();
                if !both.is_empty() && !old.flag("expired") {
                    changes.insert("subkeys", both);
                }
            }
        }
        if key.flag("expired") {
            bail!("The key {id} is expired though.");
        }
        if let Some(trust) = &self.trust {
            if self.is_trusted(Some(&key))? {
                lines.push(format!("GPG Public Key {id} already in correct trust state"));
            } else {
                self.wanted.ring.trust(ctx, &key, trust_level(trust)?.0)?;
                changes.insert("trust", trust);
                lines.push(format!("Set trust level for {id} to {trust}"));
            }
        }
        Ok(())
    }

    fn is_trusted(&self, key: Option<&Dict>) -> Result<bool> {
        let own = key.and_then(|key| key.get_str("ownerTrust"));
        self.trust.as_deref().map_or(Ok(true), |trust| Ok(own.as_deref().unwrap_or("Unknown") == trust_level(trust)?.1))
    }

    fn apply(&self, ctx: &Ctx, needs: &[Need]) -> Outcome {
        let (all_changes, mut all_lines, mut has_failed) = (Dict::new(), Vec::new(), false);
        for need in needs {
            let (changes, mut lines) = (Dict::new(), Vec::new());
            if let Err(problem) = self.meet(ctx, need, &mut lines, &changes) {
                lines.extend(problem.message().lines().map(str::to_owned));
                has_failed = true;
            }
            all_changes.update(&(!changes.is_empty()).then_some((&need.id, changes)).into_iter().collect());
            all_lines.push((need.id.clone(), lines));
        }
        Outcome { result: Some(!has_failed), ..Outcome::changed(comment(&all_lines), all_changes) }
    }
}

impl State<Ctx> for Present {
    fn vet(&self) -> Result<()> {
        if self.skip_keyserver && self.text.is_none() && self.source.is_empty() {
            return Err(
                error!("When skipping keyservers, you must provide at least one source").blaming("skip_keyserver")
            );
        }
        self.is_trusted(None).map(drop).map_err(|problem| problem.blaming("trust"))
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let (mut needs, predicted, mut lines) = (Vec::new(), Dict::new(), Vec::new());
        for id in self.wanted.ids() {
            let old = self.wanted.ring.find(ctx, &id)?;
            let fetches = old.as_ref().is_none_or(|key| key.flag("expired") || !self.lately_expired(key).is_empty());
            let (changes, mut due) = (Dict::new(), Vec::new());
            if fetches {
                changes.insert(if old.is_none() { "added" } else { "refresh" }, true);
                due.push(if old.is_none() {
                    format!("Would have added {id} to GPG keychain")
                } else {
                    format!("Would have attempted to update {id}")
                });
            }
            if let Some(trust) = self.trust.as_ref().filter(|_| self.is_trusted(old.as_ref()) == Ok(false)) {
                changes.insert("trust", trust);
                due.push(format!("Would have set trust level for {id} to {trust}"));
            }
            if !changes.is_empty() {
                predicted.insert(&id, changes);
                lines.push((id.clone(), due));
            }
            needs.push(Need { id, old, fetches });
        }
        if predicted.is_empty() {
            return Ok(self.apply(ctx, &needs).into());
        }
        let apply = move |state: &Self| Ok(state.apply(ctx, &needs));
        Ok(natron_modules::plan_with(self, comment(&lines), predicted, apply, move |state| {
            let trust = state.trust.as_deref().map(trust_level).transpose()?;
            for id in state.wanted.ids() {
                let fingerprint = id.replace(' ', "").to_uppercase();
                let key = state
                    .wanted
                    .ring
                    .find(ctx, &id)?
                    .map_or(dict! { "fingerprint" => fingerprint }, |key| key.deep_copy());
                key.update(&trust.map(|(_, words)| ("ownerTrust", words)).into_iter().collect());
                state.wanted.foresee(ctx, |keys| keys.insert(key.get("fingerprint"), &key))?;
            }
            Ok(())
        }))
    }
}

/// Removes public keys from a keyring. One whose secret half is there makes it fail.
#[derive(Params)]
pub(super) struct Absent {
    unwanted: Keys,
    /// Remove the `keyring` file once it has no keys.
    #[default(false)]
    keyring_absent_if_empty: bool,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (ring, mut due, mut gone) = (&self.unwanted.ring, Vec::new(), Vec::new());
        for id in self.unwanted.ids() {
            match ring.find(ctx, &id)? {
                Some(key) => due.push((id, key)),
                None => gone.push(format!("{id} not found in GPG keychain")),
            }
        }
        let is_emptied = self.keyring_absent_if_empty
            && ring.keys(ctx)?.values().iter().all(|key| due.iter().any(|it| key.as_dict() == Some(&it.1)));
        let file = ring.keyring.clone().filter(|file| is_emptied && ctx.host().is_file(file));
        let changes: Dict = (!due.is_empty())
            .then(|| ("deleted", due.iter().map(|it| &it.0).collect::<Vec<_>>()))
            .into_iter()
            .collect();
        changes.update(&file.iter().map(|file| ("removed", file.display().to_string())).collect());
        let say = |verb: &str| {
            let lines = due.iter().map(|(id, _)| format!("{verb} {id} from GPG keychain")).chain(gone.iter().cloned());
            lines
                .chain(file.iter().map(|file| format!("Removed empty keyring file {}", file.display())))
                .collect::<Vec<_>>()
                .join("\n")
        };
        if changes.is_empty() {
            return settled(say(""));
        }
        let (comment, outcome) = (say("Would have deleted"), Outcome::changed(say("Deleted"), changes.clone()));
        let plan = Plan::new(comment, changes, move || {
            for (_, key) in &due {
                ctx.host().side_effect(|| self.unwanted.ring.delete(ctx, "--delete-keys", key))?;
                self.unwanted.foresee(ctx, |keys| drop(keys.remove(&Value::from(key.get("fingerprint")))))?;
            }
            file.map_or(Ok(()), |file| ctx.host().remove(file)).map(|()| outcome)
        });
        Ok(plan.rehearsed().into())
    }
}
