use std::path::PathBuf;

use natron_api::{Extras, Ignored, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, dict};
use natron_host::Host;

use super::listing::Listing;
use super::{Permissions, Subject, setfacl_command};
use crate::Ctx;
use crate::machine::{note, noted};

/// A file, and entries of one type on it.
struct Target<'a> {
    host: &'a Host,
    path: PathBuf,
    recurse: bool,
    subjects: Vec<Subject>,
    /// The file's list, then those below it. It is empty for a file that only a preview has.
    listings: Vec<Listing>,
}

impl<'a> Target<'a> {
    fn read(ctx: &'a Ctx, path: PathBuf, acl_type: &str, names: &[String], recurse: bool) -> Result<Self> {
        let host = ctx.host();
        host.require(&path).and(host.require_program("setfacl"))?;
        let subjects = names
            .iter()
            .map(|name| Subject::new(acl_type, name).map(|subject| by_name(host, subject)))
            .collect::<Result<_>>()?;
        let is_real = host.on_real_machine(|| host.exists(&path));
        let listings = if is_real { Listing::read(host, std::slice::from_ref(&path), recurse)? } else { Vec::new() };
        Ok(Self { host, path, recurse, subjects, listings })
    }

    fn note_name(&self, subject: &Subject) -> String {
        format!("acl {subject} {}", self.path.display())
    }

    /// A subject's permissions on each file that can have its entry, the top one first.
    fn held(&self, subject: &Subject, look: fn(&Listing, &Subject) -> Option<u8>) -> Vec<Option<u8>> {
        if let Some(noted) = noted(self.host, &self.note_name(subject)) {
            return vec![noted.parse().ok()];
        }
        let below = self.listings.iter().skip(1).filter(|listing| !subject.default || self.host.is_dir(&listing.path));
        [self.listings.first().and_then(|top| look(top, subject))]
            .into_iter()
            .chain(below.map(|listing| look(listing, subject)))
            .collect()
    }

    /// Sets every subject's permissions, or with none, removes their entries.
    fn change(&self, perms: Option<&Permissions>, wipe: bool) -> Result<()> {
        let ending = perms.map(|perms| format!(":{}", perms.text())).unwrap_or_default();
        let entries = self.subjects.iter().map(|subject| format!("{subject}{ending}")).collect::<Vec<_>>().join(",");
        let options: Vec<_> =
            wipe.then_some("-b").into_iter().chain([if perms.is_some() { "-m" } else { "-x" }, &entries]).collect();
        let command = setfacl_command(&options, self.recurse, std::slice::from_ref(&self.path));
        self.host
            .perform_or_foresee(&command, || self.subjects.iter().try_for_each(|subject| self.foresee(subject, perms)))
    }

    fn foresee(&self, subject: &Subject, perms: Option<&Permissions>) -> Result<()> {
        match subject.class {
            _ if subject.name.is_empty() || subject.name.parse::<u32>().is_ok() => {}
            "user" => drop(self.host.require_user(&subject.name)?),
            _ => drop(self.host.require_group(&subject.name)?),
        }
        note(self.host, &self.note_name(subject), &perms.map(|perms| perms.bits().to_string()).unwrap_or_default());
        Ok(())
    }

    /// `describe` gives `changes` from the permissions that the last subject to differ had.
    fn grant(self, perms: Permissions, force: bool, describe: impl Fn(Option<u8>) -> Dict) -> Inspection<'a> {
        let differs = |held: &Vec<Option<u8>>| !held.iter().all(|bits| bits.is_some_and(|bits| perms.are_met_by(bits)));
        let Some(held) = self.subjects.iter().map(|subject| self.held(subject, Listing::granted)).rfind(differs) else {
            return Outcome::unchanged("Permissions are in the desired state").into();
        };
        let changes = describe(held[0]);
        let who = self.subjects.iter().map(Subject::to_string).collect::<Vec<_>>().join(", ");
        let outcome = Outcome::changed(format!("Updated permissions for {who}"), changes.clone());
        let prediction = format!("Permissions will be applied for {who}: {}", perms.text());
        Plan::new(prediction, changes, move || self.change(Some(&perms), force).map(|()| outcome)).rehearsed().into()
    }

    /// Salt reports no changes for a removal.
    fn revoke(self) -> Inspection<'a> {
        if self.subjects.iter().flat_map(|subject| self.held(subject, Listing::exactly)).all(|bits| bits.is_none()) {
            return Outcome::unchanged("Permissions are in the desired state").into();
        }
        let apply = move || self.change(None, false).map(|()| Outcome::unchanged("Removing permissions"));
        Plan::new("Removing permissions", Dict::new(), apply).rehearsed().into()
    }
}

/// `getfacl` prints a name for an id that has one.
fn by_name(host: &Host, subject: Subject) -> Subject {
    let name = subject.name.parse().ok().and_then(|id| match subject.class {
        "user" => Some(host.user_by_id(id)?.name.clone()),
        _ => Some(host.group_by_id(id)?.name.clone()),
    });
    Subject { name: name.unwrap_or(subject.name), ..subject }
}

fn side(acl_name: impl Into<Value>, acl_type: &str, perms: impl Into<Value>) -> Dict {
    dict! { "acl_name" => acl_name.into(), "acl_type" => acl_type, "perms" => perms.into() }
}

/// Makes sure that a file's list has an entry.
#[derive(Params)]
pub(super) struct Present {
    /// The path of the file or directory.
    name: PathBuf,
    /// `user`, `group`, `mask` or `other`, perhaps after `default:`.
    acl_type: String,
    /// The user or group. Left out, it is the file's own.
    #[default("")]
    acl_name: Value,
    /// Such as `rw`. `X` gives execution only to directories, and to files that someone may already run.
    #[default("")]
    perms: Permissions,
    /// Sets it on everything below a directory too.
    #[default(false)]
    recurse: bool,
    /// Removes all other entries when this one has to be set.
    #[default(false)]
    force: bool,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, acl_type, acl_name, perms, recurse, force } = self;
        let letters = |bits: u8| {
            [(4, 'r'), (2, 'w'), (1, 'x')]
                .iter()
                .map(|(bit, letter)| if bits & bit == 0 { '-' } else { *letter })
                .collect::<String>()
        };
        let target = Target::read(ctx, name, &acl_type, &[natron_api::FromValue::from_value(&acl_name)?], recurse)?;
        Ok(target.grant(perms.clone(), force, |old| {
            let changes = dict! { "new" => side(&acl_name, &acl_type, &perms.0) };
            if let Some(old) = old {
                changes.insert("old", side(&acl_name, &acl_type, letters(old)));
            }
            changes
        }))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// As `acl.present`, for several users or groups.
#[derive(Params)]
pub(super) struct ListPresent {
    /// The path of the file or directory.
    name: PathBuf,
    /// `user`, `group`, `mask` or `other`, perhaps after `default:`.
    acl_type: String,
    /// The users or groups.
    acl_names: Vec<String>,
    /// The permissions, such as `rw`, or one octal digit.
    #[default("")]
    perms: Permissions,
    /// Include everything below a directory.
    #[default(false)]
    recurse: bool,
    /// Remove all other entries when these have to be set.
    #[default(false)]
    force: bool,
}

impl State<Ctx> for ListPresent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, acl_type, acl_names, perms, recurse, force } = self;
        let side = |perms: Value| side(acl_names.join(", "), &acl_type, perms);
        Ok(Target::read(ctx, name, &acl_type, &acl_names, recurse)?.grant(perms.clone(), force, |old| match old {
            Some(old) => dict! { "new" => side(u32::from(perms.bits()).into()), "old" => side(old.to_string().into()) },
            None => dict! { "new" => side((&perms.0).into()) },
        }))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that a file's list lacks an entry.
#[derive(Params)]
pub(super) struct Absent {
    /// The path of the file or directory.
    name: PathBuf,
    /// `user` or `group`, perhaps after `default:`.
    acl_type: String,
    /// The user or group. Left out, it is the file's own.
    #[default("")]
    acl_name: String,
    /// The entry is removed whatever it grants.
    _perms: Ignored,
    /// Removes it from everything below a directory too.
    #[default(false)]
    recurse: bool,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        Ok(Target::read(ctx, self.name, &self.acl_type, &[self.acl_name], self.recurse)?.revoke())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// As `acl.absent`, for several users or groups.
#[derive(Params)]
pub(super) struct ListAbsent {
    /// The path of the file or directory.
    name: PathBuf,
    /// `user`, `group`, `mask` or `other`, perhaps after `default:`.
    acl_type: String,
    /// The users or groups.
    acl_names: Vec<String>,
    /// Include everything below a directory.
    #[default(false)]
    recurse: bool,
}

impl State<Ctx> for ListAbsent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        Ok(Target::read(ctx, self.name, &self.acl_type, &self.acl_names, self.recurse)?.revoke())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
