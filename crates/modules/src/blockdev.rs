//! Formatting and tuning block devices: the `blockdev` states, and the functions of `disk` that they share.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, bad_argument, bail, dict, error};
use natron_host::providers::{block, check_word};
use natron_host::{Command, FileKind};

use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "blockdev",
    doc: "Format and tune block devices.",
    functions: &[],
    states: &[state::<Formatted>("formatted"), state::<Tuned>("tuned")],
};

const FIGURES: &str =
    "getro getsz getss getpbsz getiomin getioopt getalignoff getmaxsect getsize getsize64 getra getfra";

fn on_device(command: Command, device: &str) -> Result<Command> {
    check_word("a device", device).map(|()| command.arg(device))
}

/// Returns what `blockdev` says of a device, such as its size and read-ahead.
#[function]
pub(crate) fn dump(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// Only these figures, such as `getra`.
    args: Vec<String>,
) -> Result<Dict> {
    let all: Vec<_> = FIGURES.split(' ').collect();
    if let Some(unknown) = args.iter().find(|name| !all.contains(&name.as_str())) {
        return Err(bad_argument!("args", "names no figure of blockdev").suggest(unknown, &all));
    }
    let names = if args.is_empty() { all } else { args.iter().map(String::as_str).collect() };
    let command = Command::new("blockdev").args(names.iter().map(|name| format!("--{name}")));
    let output = ctx.host().probe(&on_device(command, &device)?)?.check()?;
    Ok(names.into_iter().zip(output.stdout_text().lines()).collect())
}

#[derive(Params)]
pub(crate) struct Tuning {
    /// The read-ahead, in sectors of 512 bytes.
    #[alias("read-ahead")]
    read_ahead: Option<u64>,
    /// The file system's read-ahead, in sectors of 512 bytes.
    #[alias("filesystem-read-ahead")]
    filesystem_read_ahead: Option<u64>,
    /// Whether the device refuses writes.
    #[alias("read-only")]
    read_only: Option<bool>,
    /// The opposite of `read-only`.
    #[alias("read-write")]
    read_write: Option<bool>,
}

struct Setting {
    name: &'static str,
    /// What shows it, and what that should then say.
    figure: &'static str,
    wanted: String,
    options: Vec<String>,
}

impl Tuning {
    fn settings(&self) -> Result<Vec<Setting>> {
        if self.read_only.is_some() && self.read_only == self.read_write {
            bail!("`read-only` and `read-write` contradict each other");
        }
        let sectors = |name, figure: &'static str, count: u64| {
            let options = vec![figure.replace("get", "--set"), count.to_string()];
            Setting { name, figure, wanted: count.to_string(), options }
        };
        let access = |name, is_read_only: bool| {
            let options = vec![if is_read_only { "--setro" } else { "--setrw" }.to_owned()];
            Setting { name, figure: "getro", wanted: u8::from(is_read_only).to_string(), options }
        };
        let settings = [
            self.read_ahead.map(|count| sectors("read-ahead", "getra", count)),
            self.filesystem_read_ahead.map(|count| sectors("filesystem-read-ahead", "getfra", count)),
            self.read_only.map(|on| access("read-only", on)),
            self.read_write.map(|on| access("read-write", !on)),
        ];
        Ok(settings.into_iter().flatten().collect())
    }
}

impl Setting {
    fn shown(&self, figure: &str) -> Value {
        match self.name {
            "read-only" => (figure == "1").into(),
            "read-write" => (figure == "0").into(),
            _ => figure.into(),
        }
    }
}

fn figures(ctx: &Ctx, device: &str, settings: &[Setting]) -> Result<Dict> {
    dump(ctx, device.to_owned(), settings.iter().map(|setting| setting.figure.to_owned()).collect())
}

fn set(ctx: &Ctx, device: &str, settings: &[Setting]) -> Result<Dict> {
    if !settings.is_empty() {
        let command = Command::new("blockdev").args(settings.iter().flat_map(|setting| &setting.options));
        ctx.host().run(&on_device(command, device)?)?.check()?;
    }
    figures(ctx, device, settings)
}

/// Sets a device's read-ahead or whether it can be written, and returns the new figures.
#[function]
pub(crate) fn tune(
    ctx: &Ctx,
    /// The device.
    device: String,
    tuning: Tuning,
) -> Result<Dict> {
    set(ctx, &device, &tuning.settings()?)
}

/// Erases the signatures of all that is on a device.
#[function]
pub(crate) fn wipe(
    ctx: &Ctx,
    /// The device.
    device: String,
) -> Result<bool> {
    ctx.host().run(&on_device(Command::new("wipefs").arg("-a"), &device)?)?.check().map(|_| true)
}

/// Grows an ext2, ext3 or ext4 file system to the size of its device.
#[function]
pub(crate) fn resize2fs(
    ctx: &Ctx,
    /// The device.
    device: String,
) -> Result<bool> {
    ctx.host().run(&on_device(Command::new("resize2fs"), &device)?)?.check().map(|_| true)
}

/// Returns the type of a device's file system, or empty text if it has none.
#[function]
pub(crate) fn fstype(
    ctx: &Ctx,
    /// The device, or a directory of a mounted file system.
    device: String,
) -> Result<String> {
    let command = match ctx.host().is_dir(&device) {
        true => Command::new("df").arg("--output=fstype"),
        false => Command::new("blkid").args(["--probe", "--output", "value", "--match-tag", "TYPE"]),
    };
    Ok(ctx.host().probe(&on_device(command, &device)?)?.stdout_text().lines().last().unwrap_or_default().trim().into())
}

#[derive(Params)]
pub(crate) struct Format {
    /// The type of file system.
    #[default("ext4")]
    fs_type: String,
    /// On ext and XFS, the size of an inode in bytes. On ext, from 1024 up it is the number of bytes for each inode.
    inode_size: Option<u32>,
    /// On ext, whether the kernel fills in the inode tables later.
    lazy_itable_init: Option<u32>,
    /// On FAT, the size of the table's entries: 12, 16 or 32.
    fat: Option<u32>,
    /// Overwrite what the device holds.
    #[default(false)]
    force: bool,
}

impl Format {
    fn command(&self, device: &str) -> Result<Command> {
        check_word("a type of file system", &self.fs_type)?;
        let (is_ext, is_xfs) = (self.fs_type.starts_with("ext"), self.fs_type == "xfs");
        let mut command = Command::new("mkfs").args(["-t", &self.fs_type]);
        match self.inode_size {
            // Salt always passes `-i`, which mke2fs refuses below 1024.
            Some(size) if is_ext => command = command.arg(if size < 1024 { "-I" } else { "-i" }).arg(size.to_string()),
            Some(size) if is_xfs => command = command.arg("-i").arg(format!("size={size}")),
            _ => {}
        }
        if let Some(is_lazy) = self.lazy_itable_init.filter(|_| is_ext) {
            command = command.arg("-E").arg(format!("lazy_itable_init={is_lazy}"));
        }
        if let Some(bits) = self.fat.filter(|_| self.fs_type.ends_with("fat")) {
            command = command.arg("-F").arg(bits.to_string());
        }
        let forcing = if is_ext { Some("-F") } else { (is_xfs || self.fs_type == "btrfs").then_some("-f") };
        on_device(command.args(forcing.filter(|_| self.force)), device)
    }
}

/// Makes a file system on a device.
#[function]
pub(crate) fn format(
    ctx: &Ctx,
    /// The device.
    device: String,
    format: Format,
) -> Result<bool> {
    ctx.host().run(&format.command(&device)?)?.check().map(|_| true)
}

/// The file system of each device that the run's states name, and the host's generation when that was so.
#[derive(Default)]
struct Survey(RefCell<Option<(u64, BTreeMap<String, String>)>>);

/// Whether one look at all of the run's devices found this one formatted. That is enough only to leave it alone.
fn is_known_as(ctx: &Ctx, device: &str, fs_type: &str) -> Result<bool> {
    let (host, survey) = (ctx.host(), ctx.caches().get::<Survey>());
    if survey.0.borrow().is_none() {
        let run = ctx.current_state().map(|state| state.run.clone()).unwrap_or_default();
        let own = run.iter().filter(|low| low.get_str("state").as_deref() == Some("blockdev"));
        let names: BTreeSet<_> =
            own.filter_map(|low| low.get_str("name")).filter(|name| name.starts_with('/')).collect();
        let mut found = BTreeMap::new();
        if names.len() > 1 {
            let command = Command::new("blkid").args(["--cache-file", "/dev/null", "--match-tag", "TYPE"]);
            for line in host.probe(&command.args(names.iter().map(|name| &**name)))?.stdout_text().lines() {
                let entry = line.split_once(": TYPE=");
                found.extend(entry.map(|(device, kind)| (device.to_owned(), kind.trim_matches(['"', ' ']).to_owned())));
            }
        }
        survey.0.replace(Some((host.generation(), found)));
    }
    let is_found = survey.0.borrow().as_ref().is_some_and(|(generation, found)| {
        *generation == host.generation() && found.get(device).is_some_and(|kind| kind == fs_type)
    });
    Ok(is_found && block::foreseen_content(host, device)?.is_none())
}

/// Makes a file system on a device that is empty. One that holds anything else is refused without `force`.
#[derive(Params)]
#[manages(Setting)]
struct Formatted {
    /// The device.
    name: String,
    format: Format,
}

impl State<Ctx> for Formatted {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (host, name, fs_type) = (ctx.host(), self.name, self.format.fs_type.clone());
        // blkid has one name for these.
        let kind = if ["fat", "msdos"].contains(&&*fs_type) { "vfat".to_owned() } else { fs_type.clone() };
        let command = self.format.command(&name)?;
        if !host.exists(&name) {
            return Err(error!("{name} does not exist").with_kind(Kind::Missing));
        }
        let old = if is_known_as(ctx, &name, &kind)? { Some(kind.clone()) } else { block::content(host, &name)? };
        if old.as_ref() == Some(&kind) {
            return Ok(Outcome::unchanged(format!("{name} already formatted with {fs_type}")).into());
        }
        if !self.format.force {
            block::require_empty(host, &name)?;
        }
        host.require_program(format!("mkfs.{fs_type}"))
            .map_err(|problem| problem.context(format_args!("Invalid fs_type: {fs_type}")))?;
        let (comment, device, foreseen) = (format!("Changes to {name} will be applied "), name.clone(), kind.clone());
        let apply = move || {
            host.run(&command)?.check()?;
            if block::content(host, &name)? != Some(kind) {
                bail!("Failed to format {name}");
            }
            let changes = dict! { "new" => &fs_type, "old" => old.unwrap_or_default() };
            Ok(Outcome::changed(format!("{name} has been formatted with {fs_type}"), changes))
        };
        Ok(Plan::new(comment, Dict::new(), apply)
            .foreseen(move || block::foresee_content(host, &device, &foreseen))
            .into())
    }
}

/// Sets a device's read-ahead, or whether it can be written, until the next boot.
#[derive(Params)]
#[manages(Setting)]
struct Tuned {
    /// The device.
    name: String,
    tuning: Tuning,
}

impl State<Ctx> for Tuned {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, settings) = (self.name, self.tuning.settings()?);
        let refusal = error!("Changes to {name} cannot be applied. Not a block device.");
        match ctx.host().stat(&name)? {
            Some(found) if found.kind == FileKind::BlockDevice => {}
            Some(_) => return Err(refusal),
            None => return Err(refusal.with_kind(Kind::Missing)),
        }
        let is_new = block::foreseen_content(ctx.host(), &name)?.is_some() && !ctx.host().is_on_disk(&name);
        let old = if is_new { Dict::new() } else { figures(ctx, &name, &settings)? };
        let figure = |figures: &Dict, setting: &Setting| figures.get_str(setting.figure).unwrap_or_default();
        let due: Vec<_> = settings.into_iter().filter(|setting| *figure(&old, setting) != setting.wanted).collect();
        let settled = Outcome::unchanged(format!("Block device {name} already in correct state"));
        if due.is_empty() {
            return Ok(settled.into());
        }
        let comment = format!("Changes to {name} will be applied ");
        let apply = move || {
            let (new, changes) = (set(ctx, &name, &due)?, Dict::new());
            for setting in &due {
                let (old, new) = (setting.shown(&figure(&old, setting)), setting.shown(&figure(&new, setting)));
                // The kernel rounds a read-ahead to whole pages.
                if old != new {
                    changes.insert(setting.name, format!("Changed from {old} to {new}"));
                }
            }
            let comment = format!("Block device {name} successfully modified ");
            Ok(if changes.is_empty() { settled } else { Outcome::changed(comment, changes) })
        };
        Ok(Plan::new(comment, Dict::new(), apply).reported_only().into())
    }

    fn vet(&self) -> Result<()> {
        self.tuning.settings().map(drop)
    }
}
