//! Whether a path is there: removing it, checking it, touching it, and making a device.

use std::path::Path;
use std::time::{Duration, SystemTime};

use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::{Attributes, FileKind, Host};

use super::access::{Mode, Ownership};
use super::paths::{absolute, expand, missing, normalize, provide_parent, text, vet_name};
use crate::Ctx;

/// Removes a file, a link, or a directory with all that it holds.
#[derive(Params)]
#[manages(Absence)]
#[expands_home]
pub(super) struct Absent {
    /// Its absolute path.
    name: String,
}

impl State<Ctx> for Absent {
    fn vet(&self) -> Result<()> {
        vet_name(&self.name)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(ctx.host(), &self.name)?;
        let name = text(&path);
        let Some(found) = host.lstat(&path)? else {
            return Ok(Outcome::unchanged(format!("File {name} is not present")).into());
        };
        if normalize(&name).trim_matches('/').is_empty() {
            bail!("Refusing to make \"/\" absent");
        }
        let kind = if found.is_dir() { "Directory" } else { "File" };
        let changes = dict! { "removed" => &name };
        let done = Outcome::changed(format!("Removed {} {name}", kind.to_lowercase()), changes.clone());
        Ok(Plan::new(format!("{kind} {name} is set for removal"), changes, move || {
            host.remove_tree(path).map(|()| done)
        })
        .rehearsed()
        .into())
    }
}

/// Fails unless a path exists.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Exists {
    /// The path.
    name: String,
}

impl State<Ctx> for Exists {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        match ctx.host().exists(expand(ctx.host(), &self.name)) {
            true => Ok(Outcome::unchanged(format!("Path {} exists", self.name)).into()),
            false => Err(missing(format!("Specified path {} does not exist", self.name))),
        }
    }
}

/// Fails if a path exists.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Missing {
    /// The path.
    name: String,
}

impl State<Ctx> for Missing {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        match ctx.host().exists(expand(ctx.host(), &self.name)) {
            // An earlier command could remove it as well as supply it.
            true => Err(missing(format!("Specified path {} exists", self.name))),
            false => Ok(Outcome::unchanged(format!("Path {} is missing", self.name)).into()),
        }
    }
}

/// Seconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Timestamp(SystemTime);

impl FromValue for Timestamp {
    const KIND: &'static str = "seconds since 1970";

    fn from_value(value: &Value) -> Result<Self> {
        let span = Duration::try_from_secs_f64(f64::from_value(value)?).ok();
        span.and_then(|span| SystemTime::UNIX_EPOCH.checked_add(span))
            .map(Self)
            .ok_or_else(|| error!("the time is out of range"))
    }
}

/// Makes the file if it is missing. A time that is not given is now.
pub(super) fn touch(host: &Host, path: &Path, atime: Option<Timestamp>, mtime: Option<Timestamp>) -> Result<()> {
    if !host.exists(path) {
        host.write(path, "")?;
    }
    let [accessed, modified] = [atime, mtime].map(|time| time.map_or_else(SystemTime::now, |time| time.0));
    host.set_times(host.follow(path)?, accessed, modified)
}

/// Makes an empty file, or sets the times of one that exists. Unless a time is given, that is a change on every
/// run.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Touch {
    /// Its absolute path.
    name: String,
    /// The time of last access. It defaults to now.
    atime: Option<Timestamp>,
    /// The time of last change. It defaults to now.
    mtime: Option<Timestamp>,
    /// Make missing directories above it.
    #[default(false)]
    makedirs: bool,
}

impl State<Ctx> for Touch {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(ctx.host(), &self.name)?;
        let name = text(&path);
        if let Some(file) = host.stat(&path)?.filter(|_| self.atime.or(self.mtime).is_some()) {
            let times = [(self.atime, file.accessed), (self.mtime, file.modified)];
            if times.iter().all(|(wanted, found)| wanted.is_none_or(|wanted| wanted.0 == *found)) {
                return Ok(Outcome::unchanged(format!("File {name} exists and has the correct times")).into());
            }
        }
        let (change, comment, done) = match host.exists(&path) {
            true => ("touched", format!("Times set to be updated on file {name}"), format!("Updated times on {name}")),
            false => ("new", format!("File {name} is set to be created"), format!("Created empty file {name}")),
        };
        let changes = dict! { change => name };
        let apply = {
            let changes = changes.clone();
            move || {
                provide_parent(host, &path, self.makedirs, Attributes::default())?;
                touch(host, &path, self.atime, self.mtime).map(|()| Outcome::changed(done, changes))
            }
        };
        Ok(Plan::new(comment, changes, apply).rehearsed().into())
    }

    refuses_extras!();
}

/// Makes a device or a named pipe.
#[derive(Params)]
#[manages(Path)]
#[expands_home]
pub(super) struct Mknod {
    /// Its absolute path.
    name: String,
    /// `c` for a character device, `b` for a block device, or `p` for a pipe.
    ntype: String,
    /// The device's major number.
    #[default(0)]
    major: u32,
    /// The device's minor number.
    #[default(0)]
    minor: u32,
    ownership: Ownership,
    /// Its mode.
    #[default("0600")]
    mode: Mode,
}

impl State<Ctx> for Mknod {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, ntype, major, minor, ownership, mode } = self;
        let host = ctx.host();
        let path = absolute(ctx.host(), &name)?;
        let (kind, label, device) = match ntype.as_str() {
            "c" => (FileKind::CharDevice, "Character device", (major, minor)),
            "b" => (FileKind::BlockDevice, "Block device", (major, minor)),
            "p" => (FileKind::Fifo, "Fifo pipe", (0, 0)),
            _ => return Err(error!("`ntype` must be c, b or p").blaming("ntype")),
        };
        let Some(node) = host.stat(&path)? else {
            let changes = dict! { "new" => format!("{label} {name} created.") };
            let apply = move || {
                provide_parent(host, &path, true, ownership.attributes(host, Mode(None))?)?;
                host.make_node(&path, kind, device, ownership.attributes(host, mode)?)
                    .map(|()| Outcome::changed("", changes))
            };
            return Ok(Plan::new(format!("{label} {name} is set to be created"), Dict::new(), apply)
                .rehearsed()
                .into());
        };
        if (node.kind, node.device) != (kind, device) {
            bail!("{name} exists, but is not that {}. Refusing to continue", label.to_lowercase());
        }
        let changes = ownership.differences(host, mode, &node);
        if changes.is_empty() {
            return Ok(Outcome::unchanged(format!("{label} {name} is in the correct state")).into());
        }
        let done = Outcome::changed(format!("{label} {name} updated"), changes.clone());
        let apply = move || ownership.enforce(host, mode, &host.follow(path)?, &node).map(|()| done);
        Ok(Plan::new(format!("{label} {name} is set to be changed"), changes, apply).rehearsed().into())
    }

    refuses_extras!();
}
