//! The XFS file system.

use natron_api::function;
use natron_data::{Dict, Result, bail, dict};
use natron_host::Command;
use natron_host::providers::check_word;
use natron_modules::{Ctx, Module};

use crate::program::{change, look};

pub(crate) const MODULE: Module = Module {
    name: "xfs",
    doc: "Make, describe, dump and defragment XFS file systems.",
    functions: &[DEFRAGMENT, DEVICES, DUMP, ESTIMATE, INFO, INVENTORY, MKFS, MODIFY, PRUNE_DUMP],
    states: &[],
};

fn on(command: Command, device: &str) -> Result<Command> {
    check_word("a device", device).map(|()| command.arg(device))
}

/// The table that `xfs_info` and `mkfs.xfs` print: `SECTION=ABOUT KEY=VALUE ...`, continued on lines that start with `=`.
fn geometry(table: &str) -> Dict {
    let (sections, mut section) = (Dict::new(), Dict::new());
    for (name, rest) in table.lines().filter_map(|line| line.split_once('=')) {
        let mut fields = vec![("section", String::new())];
        for word in rest.split([' ', ',']).filter(|word| !word.is_empty()) {
            match (word.split_once('='), fields.last_mut()) {
                (Some((key, value)), _) => fields.push((key, value.to_owned())),
                (None, Some((_, value))) => *value = format!("{value} {word}").trim_start().to_owned(),
                (None, None) => {}
            }
        }
        match name.trim() {
            "" => drop(fields.remove(0)),
            name => {
                if fields[0].1.is_empty() {
                    name.clone_into(&mut fields[0].1);
                }
                section = Dict::new();
                sections.insert(name, &section);
            }
        }
        section.update(&fields.into_iter().collect());
    }
    sections
}

/// Returns a file system's geometry.
#[function]
#[returns(Dict)]
fn info(
    ctx: &Ctx,
    /// The device, or where it is mounted.
    device: String,
) -> Result<Dict> {
    Ok(geometry(&look(ctx, &on(Command::new("xfs_info"), &device)?)?))
}

/// Makes a file system, and returns its geometry.
#[function]
fn mkfs(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// Its label.
    label: Option<String>,
    /// The size of a sector, as `size=4096`.
    ssize: Option<String>,
    /// Refuse a device that holds something.
    #[default(false)]
    noforce: bool,
    /// Options for blocks, as `KEY=VALUE,...`.
    bso: Option<String>,
    /// Options for metadata.
    gmo: Option<String>,
    /// Options for inodes.
    ino: Option<String>,
    /// Options for the log.
    lso: Option<String>,
    /// Options for the real-time section.
    rso: Option<String>,
    /// Options for naming.
    nmo: Option<String>,
    /// Options for the data section.
    dso: Option<String>,
) -> Result<Dict> {
    let given = ["-L", "-s", "-b", "-m", "-n", "-i", "-d", "-l", "-r"]
        .into_iter()
        .zip([label, ssize, bso, gmo, nmo, ino, dso, lso, rso]);
    let options =
        given.filter_map(|(option, value)| Some([option.to_owned(), value.filter(|value| !value.is_empty())?]));
    let command = Command::new("mkfs.xfs").args(options.flatten()).args((!noforce).then_some("-f"));
    Ok(geometry(&change(ctx, &on(command, &device)?)?))
}

/// Where a device is mounted as XFS, and with which options.
fn mount_of(ctx: &Ctx, device: &str) -> Result<Option<Dict>> {
    let describe = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [source, point, "xfs", options, ..]
            if ctx.host().real_path(source).ok() == ctx.host().real_path(device).ok() =>
        {
            Some(dict! { "mount_point" => point, "options" => options.split(',').collect::<Vec<_>>() })
        }
        _ => None,
    };
    Ok(ctx.host().read_text("/proc/mounts")?.lines().rev().find_map(describe))
}

fn described(ctx: &Ctx, device: Option<&str>) -> Result<Dict> {
    let listing = ctx.host().probe(&Command::new("blkid").args(["-c", "/dev/null", "-o", "export"]).args(device))?;
    let found = Dict::new();
    for entry in listing.stdout_text().split("\n\n") {
        let tags: Dict = entry
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        if let Some(device) = tags.remove("devname").filter(|_| tags.remove("type").is_some_and(|kind| kind == "xfs")) {
            tags.insert("label", tags.get("label"));
            tags.update(&mount_of(ctx, &device.to_str())?.unwrap_or_default());
            found.insert(device, tags);
        }
    }
    Ok(found)
}

/// Returns the label, UUID and mount point of each device that holds XFS.
#[function]
#[returns(Dict)]
fn devices(ctx: &Ctx) -> Result<Dict> {
    described(ctx, None)
}

/// Changes a file system that is not mounted, and describes it as `xfs.devices` does.
#[function]
fn modify(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// A new label.
    label: Option<String>,
    /// Whether the superblock's counters are lazy.
    lazy_counting: Option<bool>,
    /// True for a new UUID, and False for none.
    uuid: Option<bool>,
) -> Result<Dict> {
    let options = [
        label.as_deref().map(|label| ["-L", label]),
        lazy_counting.map(|is_lazy| ["-c", if is_lazy { "1" } else { "0" }]),
        uuid.map(|is_new| ["-U", if is_new { "generate" } else { "nil" }]),
    ];
    if options.iter().all(Option::is_none) {
        bail!("Nothing specified for modification for \"{device}\" device");
    }
    // xfs_admin is a script that evaluates its arguments.
    if [&device]
        .into_iter()
        .chain(&label)
        .any(|text| text.contains(|c: char| !c.is_alphanumeric() && !"/_-.:+@,".contains(c)))
    {
        bail!("xfs_admin cannot be given a label or a device with spaces or a shell's special characters");
    }
    change(ctx, &on(Command::new("xfs_admin").args(options.into_iter().flatten().flatten()), &device)?)?;
    described(ctx, Some(&device))
}

/// Defragments a file system that is mounted.
#[function]
fn defragment(
    ctx: &Ctx,
    /// The device.
    device: String,
) -> Result<Dict> {
    if mount_of(ctx, &device)?.is_none() {
        bail!("Device \"{device}\" is not mounted");
    }
    Ok(dict! { "log" => change(ctx, &on(Command::new("xfs_fsr"), &device)?)? })
}

/// Returns the space that a directory would take on XFS.
#[function]
fn estimate(
    ctx: &Ctx,
    /// The directory.
    path: String,
) -> Result<Dict> {
    ctx.host().require(&path)?;
    let table = look(ctx, &Command::new("xfs_estimate").args(["-v", "--", &path]))?;
    let figures: Vec<_> = table.split_whitespace().rev().take(4).collect();
    // The space in the first key is Salt's.
    let keys = ["block _size", "blocks", "megabytes", "logsize"];
    Ok(dict! { path => keys.into_iter().zip(figures.into_iter().rev()).collect::<Dict>() })
}

/// Dumps a file system with `xfsdump`.
#[function]
fn dump(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// The file or tape to write.
    destination: String,
    /// From 0 for everything to 9.
    #[default(0)]
    level: u32,
    /// The session's label.
    label: Option<String>,
    /// Do not erase the medium first.
    #[default(false)]
    noerase: bool,
) -> Result<Dict> {
    let label = label.unwrap_or_else(|| format!("XFS dump for \"{device}\""));
    let command = Command::new("xfsdump").arg("-F").args((!noerase).then_some("-E"));
    let said = change(ctx, &on(command.args(["-L", &label, "-l", &level.to_string(), "-f", &destination]), &device)?)?;
    let figures = [
        ("Session ID", "session id:"),
        ("Session label", "session label:"),
        ("Media size", "media file size"),
        ("Dump complete", "dump complete:"),
        ("Status", "Dump Status:"),
    ];
    let after = |start: &str| said.lines().find_map(|line| line.strip_prefix("xfsdump: ")?.strip_prefix(start));
    Ok(figures.into_iter().filter_map(|(key, start)| Some((key, after(start)?.trim()))).collect())
}

/// Returns the inventory of dumps.
#[function]
#[returns(Dict)]
fn inventory(ctx: &Ctx) -> Result<Dict> {
    let top = Dict::new();
    let mut open = vec![top.clone()];
    for line in look(ctx, &Command::new("xfsrestore").arg("-I"))?.lines() {
        let Some((key, value)) = line.trim().split_once(':') else { continue };
        open.truncate(line.len() - line.trim_start_matches('\t').len() + 1);
        let parent = open.last().unwrap_or(&top).clone();
        if key == "xfsrestore" {
            top.insert("restore_status", line);
        } else if value.is_empty() {
            let heading = Dict::new();
            parent.insert(key, &heading);
            open.push(heading);
        } else {
            parent.insert(key.trim(), value.trim());
        }
    }
    Ok(top)
}

/// Takes a dump out of the inventory, and returns its details.
#[function]
fn prune_dump(
    ctx: &Ctx,
    /// The session's ID.
    sessionid: String,
) -> Result<Dict> {
    let said = change(ctx, &Command::new("xfsinvutil").args(["-s", &sessionid, "-F"]))?;
    let entry =
        said.lines().skip_while(|line| !line.starts_with('-')).skip(2).take_while(|line| !line.starts_with('-'));
    let field = |(key, value): (&str, &str)| (key.trim().to_lowercase().replace(' ', "_"), value.trim().to_owned());
    let details: Dict = entry.filter_map(|line| line.split_once(':')).map(field).collect();
    if details.get_str("uuid").as_deref() != Some(&sessionid) {
        bail!("Session UUID \"{sessionid}\" was not found.");
    }
    Ok(details)
}
