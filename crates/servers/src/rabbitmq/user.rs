//! Users, with their passwords, tags and permissions.

use natron_api::{FromValue, Inspection, Params, State, function};
use natron_data::digest::{Algorithm, from_base64, hex, same};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict, random};
use natron_modules::{Ctx, refuses_extras};

use super::broker::{Broker, Caller, answer, key, old_and_new, plan};
use crate::catalog::{settled, text};

const RIGHTS: [&str; 3] = ["configure", "write", "read"];

/// The stored hash is four bytes of salt, and then the digest of those and the password.
fn has_password(user: &Dict, password: &str) -> bool {
    let name = text(user, "hashing_algorithm");
    let algorithm =
        Algorithm::ALL.into_iter().find(|algorithm| name.ends_with(algorithm.name())).unwrap_or(Algorithm::Md5);
    let stored = from_base64(text(user, "password_hash").as_bytes()).unwrap_or_default();
    let is_right =
        |(salt, digest): (&[u8], &[u8])| same(digest, &algorithm.digest(&[salt, password.as_bytes()].concat()));
    user.get_str("foreseen password").as_deref() == Some(password) || stored.split_at_checked(4).is_some_and(is_right)
}

fn words(tags: &[String], separators: &[char]) -> Vec<String> {
    tags.iter().flat_map(|tags| tags.split(separators)).filter(|tag| !tag.is_empty()).map(str::to_owned).collect()
}

/// Before 3.9, they are one string with commas.
fn tags_of(user: &Dict) -> Vec<String> {
    words(&Vec::from_value(&user.get("tags").into()).unwrap_or_default(), &[','])
}

/// Salt shows no tags as one empty tag.
fn shown(tags: Vec<String>) -> Vec<String> {
    if tags.is_empty() { vec![String::new()] } else { tags }
}

fn rights(record: &Dict) -> Dict {
    RIGHTS.into_iter().map(|right| (right, text(record, right))).collect()
}

fn check_password_form(password: &str) -> Result<()> {
    if password.is_empty() || password.trim() != password || password.contains('\n') {
        return Err(bad_argument!("password", "may not be empty, hold a line break, or have a space at either end"));
    }
    Ok(())
}

impl Broker<'_> {
    fn send_password(&self, command: &str, name: &str, password: &str) -> Result<String> {
        check_password_form(password)?;
        self.run_with_input(&[command], &[name], &format!("{password}\n"))
    }

    fn add_user(&self, name: &str, password: Option<&str>) -> Result<String> {
        if let Some(password) = password {
            return self.send_password("add_user", name, password);
        }
        let printed = self.send_password("add_user", name, &hex(&random::bytes(24)?))?;
        self.run(&["clear_password"], &[name]).map(|_| printed)
    }

    fn set_tags(&self, name: &str, tags: &[String]) -> Result<String> {
        self.run(&["set_user_tags"], &[name].into_iter().chain(tags.iter().map(String::as_str)).collect::<Vec<_>>())
    }

    fn set_rights(&self, vhost: &str, name: &str, rights: &Dict) -> Result<String> {
        let [configure, write, read] = RIGHTS.map(|right| text(rights, right));
        self.run(&["set_permissions", "-p", vhost], &[name, &configure, &write, &read])
    }

    /// The rights of the permissions that have some value in one field, by another field.
    fn permissions(&self, field: &str, value: &str, by: &str) -> Result<Dict> {
        if !self.section(&format!("{field}s"))?.has(value) {
            bail!("RabbitMQ has no {field} {value}");
        }
        Ok(self
            .records_with("permissions", field, value)?
            .iter()
            .map(|record| (text(record, by), rights(record)))
            .collect())
    }
}

/// Returns each user's tags.
#[function]
#[returns(Dict)]
pub fn list_users(ctx: &Ctx, caller: Caller) -> Result<Dict> {
    let users = caller.broker(ctx).section("users")?.all();
    Ok(users.map_values(|user| user.as_dict().map(|user| shown(tags_of(user))).into()))
}

/// Whether a user exists.
#[function]
pub fn user_exists(
    ctx: &Ctx,
    /// The user.
    name: String,
    caller: Caller,
) -> Result<bool> {
    Ok(caller.broker(ctx).section("users")?.has(&name))
}

/// Adds a user.
#[function]
#[returns(Dict)]
pub fn add_user(
    ctx: &Ctx,
    /// The user.
    name: String,
    /// Without one, it cannot sign in by password.
    #[secret]
    password: Option<String>,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Added", caller.broker(ctx).add_user(&name, password.as_deref())?))
}

/// Deletes a user.
#[function]
#[returns(Dict)]
pub fn delete_user(
    ctx: &Ctx,
    /// The user.
    name: String,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Deleted", caller.broker(ctx).run(&["delete_user"], &[&name])?))
}

/// Sets a user's password.
#[function]
#[returns(Dict)]
pub fn change_password(
    ctx: &Ctx,
    /// The user.
    name: String,
    /// The new password.
    #[secret]
    password: String,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Password Changed", caller.broker(ctx).send_password("change_password", &name, &password)?))
}

/// Removes a user's password.
#[function]
#[returns(Dict)]
pub fn clear_password(
    ctx: &Ctx,
    /// The user.
    name: String,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Password Cleared", caller.broker(ctx).run(&["clear_password"], &[&name])?))
}

/// Whether a password is the one that RabbitMQ stores for a user.
#[function]
pub fn check_password(
    ctx: &Ctx,
    /// The user.
    name: String,
    /// The password.
    #[secret]
    password: String,
    caller: Caller,
) -> Result<bool> {
    Ok(caller.broker(ctx).section("users")?.get(&name).is_some_and(|user| has_password(&user, &password)))
}

/// Replaces a user's tags.
#[function]
#[returns(Dict)]
pub fn set_user_tags(
    ctx: &Ctx,
    /// The user.
    name: String,
    /// Tags such as `administrator`.
    tags: Value,
    caller: Caller,
) -> Result<Dict> {
    Ok(answer("Tag(s) set", caller.broker(ctx).set_tags(&name, &Vec::from_value(&tags)?)?))
}

/// Sets what a user may do in a virtual host.
#[function]
#[returns(Dict)]
pub fn set_permissions(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    /// The user.
    user: String,
    /// A regular expression for the resources that it may configure.
    #[default(".*")]
    conf: String,
    /// One for those that it may write to.
    #[default(".*")]
    write: String,
    /// One for those that it may read.
    #[default(".*")]
    read: String,
    caller: Caller,
) -> Result<Dict> {
    let rights = RIGHTS.into_iter().zip([conf, write, read]).collect();
    Ok(answer("Permissions Set", caller.broker(ctx).set_rights(&vhost, &user, &rights)?))
}

/// Returns what each user may do in a virtual host.
#[function]
#[returns(Dict)]
pub fn list_permissions(
    ctx: &Ctx,
    /// The virtual host.
    vhost: String,
    caller: Caller,
) -> Result<Dict> {
    caller.broker(ctx).permissions("vhost", &vhost, "user")
}

/// Returns what a user may do in each virtual host.
#[function]
#[returns(Dict)]
pub fn list_user_permissions(
    ctx: &Ctx,
    /// The user.
    name: String,
    caller: Caller,
) -> Result<Dict> {
    caller.broker(ctx).permissions("user", &name, "vhost")
}

/// Makes sure that a user exists, with a password, tags and permissions.
#[derive(Params)]
pub struct Present {
    /// The user.
    name: String,
    /// Its password.
    #[secret]
    password: Option<String>,
    /// With no `password`, remove the one that it has.
    #[default(false)]
    force: bool,
    /// All of its tags, as a list or with spaces.
    tags: Option<Vec<String>>,
    /// A list of `VHOST: [CONFIGURE, WRITE, READ]`, each a regular expression. Other virtual hosts are left alone.
    perms: Vec<Dict>,
    caller: Caller,
}

impl Present {
    /// The rights that are wanted in each virtual host.
    fn rights(&self) -> Result<Vec<(String, Dict)>> {
        let read = |(vhost, patterns): (Value, Value)| match Vec::<String>::from_value(&patterns) {
            Ok(patterns) if patterns.len() == RIGHTS.len() => {
                Ok((vhost.to_string(), RIGHTS.into_iter().zip(patterns).collect()))
            }
            _ => Err(bad_argument!("perms", "needs three patterns for {vhost}: configure, write and read")),
        };
        self.perms.iter().flat_map(Dict::items).map(read).collect()
    }
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let mut due = self.rights()?;
        let Self { name, password, force, tags, perms, caller } = self;
        let broker = caller.broker(ctx);
        let (users, permissions) = (broker.section("users")?, broker.section("permissions")?);
        let (is_new, user, changes) = (!users.has(&name), users.get(&name).unwrap_or_default(), Dict::new());
        match &password {
            _ if is_new => changes.insert("user", old_and_new("", &name)),
            Some(password) if !has_password(&user, password) => {
                changes.insert("password", old_and_new("", "Set password."))
            }
            None if force && user.flag("password_hash") => {
                changes.insert("password", old_and_new("Removed password.", ""))
            }
            _ => {}
        }
        if !changes.is_empty() {
            password.as_deref().map(check_password_form).transpose()?;
            user.update(&dict! { "password_hash" => "", "foreseen password" => password.clone() });
        }
        let (sets_password, creation) = (changes.contains("password"), changes.shallow_copy());
        let (asks_more, held) =
            (force || !perms.is_empty() || tags.as_ref().is_some_and(|tags| !tags.is_empty()), tags_of(&user));
        let differs = |tags: &Vec<String>| {
            tags.iter().any(|tag| !held.contains(tag)) || held.iter().any(|tag| !tags.contains(tag))
        };
        // As in Salt, an empty list alone asks for nothing: formulas pass one by default.
        let tags = tags.filter(|_| asks_more).map(|tags| words(&tags, &[' '])).filter(differs);
        if let Some(tags) = &tags {
            changes.insert("tags", old_and_new(shown(held), tags.clone()));
            user.insert("tags", tags.clone());
        }
        let held = |vhost: &str| permissions.get(&key(&[vhost, &name])).map(|record| rights(&record));
        due.retain(|(vhost, wanted)| held(vhost).map(Value::from) != Some(wanted.into()));
        if !due.is_empty() {
            let old = due.iter().filter_map(|(vhost, _)| held(vhost)).next_back().map(|old| ("old", old));
            changes.insert("perms", old.into_iter().chain([("new", due.iter().cloned().collect())]).collect::<Dict>());
        }
        if changes.is_empty() {
            return settled(match asks_more {
                true => format!("'{name}' is already in the desired state."),
                false => format!("User '{name}' is already present."),
            });
        }
        let mut steps = vec![users.would_hold(&name, Some(user))];
        steps.extend(
            due.iter().map(|(vhost, rights)| permissions.would_hold(&key(&[vhost, &name]), Some(rights.clone()))),
        );
        let (would, predicted) = match is_new {
            true => (format!("User '{name}' is set to be created."), creation),
            false => (format!("Configuration for '{name}' will change."), changes.deep_copy()),
        };
        let apply = move || {
            match password.as_deref() {
                password if is_new => drop(broker.add_user(&name, password)?),
                Some(password) if sets_password => drop(broker.send_password("change_password", &name, password)?),
                None if sets_password => drop(broker.run(&["clear_password"], &[&name])?),
                _ => {}
            }
            tags.map(|tags| broker.set_tags(&name, &tags)).transpose()?;
            due.iter().try_for_each(|(vhost, rights)| broker.set_rights(vhost, &name, rights).map(drop))?;
            Ok(natron_api::Outcome::changed(format!("'{name}' was configured."), changes))
        };
        Ok(natron_api::Plan::new(would, predicted, apply)
            .foreseen(|| steps.into_iter().try_for_each(|step| step()))
            .into())
    }

    fn vet(&self) -> Result<()> {
        self.rights().map(drop)
    }
}

/// Deletes a user.
#[derive(Params)]
pub struct Absent {
    /// The user.
    name: String,
    caller: Caller,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, broker) = (self.name, self.caller.broker(ctx));
        let users = broker.section("users")?;
        if !users.has(&name) {
            return settled(format!("The user '{name}' is not present."));
        }
        let (would, changes) =
            (format!("The user '{name}' will be removed."), dict! { "name" => old_and_new(&name, "") });
        let foresee = users.would_hold(&name, None);
        let apply = move || broker.run(&["delete_user"], &[&name]).map(|_| format!("The user '{name}' was removed."));
        plan(would, changes, apply, foresee)
    }
}
