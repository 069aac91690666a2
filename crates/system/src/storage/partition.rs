//! Partition tables, with `parted` and `sfdisk`.

use natron_api::{Rest, function};
use natron_data::{Dict, Kind, Result, bad_argument, bail, dict, error};
use natron_host::{Command, FileKind};
use natron_modules::{Ctx, Module};

use crate::program::{is_among, lines, look, text, transcript};

pub(crate) const MODULE: Module = Module {
    name: "partition",
    doc: "Read and change partition tables, with `parted`. A function that changes one returns the lines that it printed.",
    functions: &[
        ALIGN_CHECK,
        DISK_SET,
        DISK_TOGGLE,
        EXISTS,
        GET_BLOCK_DEVICE,
        GET_ID,
        LIST,
        MKFS,
        MKLABEL,
        MKPART,
        MKPART.named("mkpartfs"),
        NAME,
        PROBE,
        RESCUE,
        RM,
        SET,
        SET_ID,
        SYSTEM_TYPES,
        TOGGLE,
    ],
    states: &[],
};

const UNITS: &str = "s B kB KiB MB MiB GB GiB TB TiB % cyl chs compact";
const FILE_SYSTEMS: &str = "btrfs ext2 ext3 ext4 fat fat32 fat16 linux-swap reiserfs hfs hfs+ hfsx NTFS ntfs ufs xfs";
const DISK_FLAGS: &str = "cylinder_alignment pmbr_boot implicit_partition_table";
const FLAGS: &str = "boot root swap hidden raid lvm lba hp-service palo prep msftres bios_grub atvrecv diag legacy_boot \
    msftdata irst esp type chromeos_kernel bls_boot linux-home no_automount";

/// parted reads all its words as one script, so each must be known to be what it stands for.
fn one_of<'a>(argument: &str, word: &'a str, words: &str) -> Result<&'a str> {
    if is_among(word, words) {
        return Ok(word);
    }
    Err(error!("Invalid {argument} passed")
        .blaming(argument)
        .hint(format!("give one of: {}", words.replace(' ', ", "))))
}

fn boundary(text: &str) -> Result<&str> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let unit = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    if unit == unsigned || !(unit.is_empty() || is_among(unit, UNITS)) {
        bail!("Invalid partition boundary passed: \"{text}\"");
    }
    Ok(text)
}

fn switch(state: &str) -> Result<&str> {
    match state {
        "True" => Ok("on"),
        "False" => Ok("off"),
        _ => one_of("state", state, "on off"),
    }
}

fn block_device<'a>(ctx: &Ctx, device: &'a str) -> Result<&'a str> {
    if !device.starts_with('/') || !exists(ctx, device.to_owned())? {
        return Err(error!("Invalid device passed to partition module: {device} is not a block device")
            .with_kind(Kind::Missing));
    }
    Ok(device)
}

fn script(device: &str, words: &[&str]) -> Command {
    Command::new("parted").args(["-m", "-s", "--", device]).args(words)
}

fn parted(ctx: &Ctx, device: &str, words: &[&str]) -> Result<Vec<String>> {
    Ok(lines(&transcript(ctx, script(block_device(ctx, device)?, words))?))
}

/// Whether a path is a block device.
#[function]
fn exists(
    ctx: &Ctx,
    /// The path.
    #[default("")]
    device: String,
) -> Result<bool> {
    Ok(matches!(ctx.host().stat(&device), Ok(Some(found)) if found.kind == FileKind::BlockDevice))
}

/// Returns the names of the disks, without RAM disks, loops and optical drives.
#[function]
#[returns(List)]
fn get_block_device(ctx: &Ctx) -> Result<Vec<String>> {
    Ok(lines(&look(ctx, &Command::new("lsblk").args(["-n", "-io", "KNAME", "-d", "-e", "1,7,11", "-l"]))?))
}

/// Has the kernel read partition tables again.
#[function]
fn probe(
    ctx: &Ctx,
    /// Only those of these disks.
    devices: Rest,
) -> Result<Vec<String>> {
    let devices = devices.0.iter().map(|device| block_device(ctx, &device.to_str()).map(str::to_owned));
    Ok(lines(&transcript(ctx, Command::new("partprobe").arg("--").args(devices.collect::<Result<Vec<_>>>()?))?))
}

/// The fields of a row. A colon in one has a backslash before it.
fn fields(row: &str) -> Vec<String> {
    row.trim_end_matches(';').replace("\\:", "\0").split(':').map(|field| field.replace('\0', ":")).collect()
}

/// Returns a disk's details under `info`, and its `partitions` by number.
#[function]
#[returns(Dict)]
fn list(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The unit of sizes, such as `s` or `MiB`.
    unit: Option<String>,
) -> Result<Dict> {
    let mut words = vec!["print"];
    if let Some(unit) = &unit {
        words = vec!["unit", one_of("unit", unit, UNITS)?, "print"];
    }
    // For a disk with no table it fails, and still describes the disk.
    let output = ctx.host().probe(&script(block_device(ctx, &device)?, &words))?;
    let listing = text(&if output.stdout.is_empty() { output.check()? } else { output });
    let mut rows = listing.lines().filter(|row| row.contains(':')).map(fields);
    let about =
        ["disk", "size", "interface", "logical sector", "physical sector", "partition table", "model", "disk flags"];
    let info: Dict = about.into_iter().zip(rows.next().unwrap_or_default()).collect();
    let columns = ["number", "start", "end", "size", "file system", "name", "flags"];
    let columns = columns.into_iter().filter(|column| *column != "size" || unit.as_deref() != Some("chs"));
    let partitions: Dict = rows.map(|row| (row[0].clone(), columns.clone().zip(row).collect::<Dict>())).collect();
    Ok(dict! { "info" => info, "partitions" => partitions })
}

/// Says whether a partition is aligned.
#[function]
fn align_check(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// `minimal` or `optimal`.
    part_type: String,
    /// The partition's number.
    partition: u32,
) -> Result<Vec<String>> {
    let words = ["align-check", one_of("part_type", &part_type, "minimal optimal")?, &partition.to_string()];
    // With `-s` it would say nothing.
    let command = Command::new("parted").args(["-m", block_device(ctx, &device)?]).args(words).merge_stderr(true);
    Ok(lines(&text(&ctx.host().probe(&command)?)))
}

/// Returns the type of a partition, such as `83`, in a list.
#[function]
fn get_id(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The partition's number.
    minor: u32,
) -> Result<Vec<String>> {
    let command = Command::new("sfdisk").args(["--part-type", block_device(ctx, &device)?, &minor.to_string()]);
    Ok(lines(look(ctx, &command)?.trim()))
}

/// Sets the type of a partition.
#[function]
fn set_id(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The partition's number.
    minor: u32,
    /// One of `partition.system_types`, such as `8e`, or on GPT a GUID.
    system_id: String,
) -> Result<Vec<String>> {
    if system_id.len() != 36 && !system_types(ctx)?.contains(&*system_id) {
        return Err(bad_argument!("system_id", "is not a type of partition"));
    }
    let args = ["--part-type", "--", block_device(ctx, &device)?, &minor.to_string(), &system_id];
    Ok(lines(&transcript(ctx, Command::new("sfdisk").args(args))?))
}

/// Returns the first word of the name of each type of partition, by its ID.
#[function]
#[returns(Dict)]
fn system_types(ctx: &Ctx) -> Result<Dict> {
    let listing = look(ctx, &Command::new("sfdisk").arg("-T"))?;
    let rows = listing.lines().filter(|row| !row.starts_with("Id")).map(str::split_whitespace);
    Ok(rows.filter_map(|mut words| words.next().zip(words.next())).collect())
}

/// Makes a file system on a partition.
#[function]
fn mkfs(
    ctx: &Ctx,
    /// The partition.
    device: String,
    /// The type, such as `ext4` or `linux-swap`.
    fs_type: String,
) -> Result<Vec<String>> {
    let command = match one_of("fs_type", &fs_type, FILE_SYSTEMS)? {
        "linux-swap" => Command::new("mkswap"),
        "fat16" | "fat32" => Command::new("mkfs.fat").args(["-F", &fs_type[3..]]),
        other => Command::new(format!("mkfs.{}", other.to_lowercase())),
    };
    Ok(lines(&transcript(ctx, command.arg(block_device(ctx, &device)?))?))
}

/// Gives a disk a new and empty partition table.
#[function]
fn mklabel(
    ctx: &Ctx,
    /// The disk, or an image file.
    device: String,
    /// The kind of table, such as `gpt` or `msdos`.
    label_type: String,
) -> Result<Vec<String>> {
    let kind = one_of("label_type", &label_type, "aix amiga bsd dvh gpt loop mac msdos pc98 sun")?;
    Ok(lines(&transcript(ctx, script(&device, &["mklabel", kind]))?))
}

/// Makes a partition. It is not formatted.
#[function]
fn mkpart(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// `primary`, `logical` or `extended`.
    part_type: String,
    /// The file system that it is meant for.
    fs_type: Option<String>,
    /// Where it starts, such as `1MiB` or `0%`.
    start: String,
    /// Where it ends, such as `100%`.
    end: String,
) -> Result<Vec<String>> {
    let mut words = vec!["mkpart", one_of("part_type", &part_type, "primary logical extended")?];
    if let Some(kind) = fs_type.as_ref().filter(|kind| !kind.is_empty()) {
        words.push(one_of("fs_type", kind, FILE_SYSTEMS)?);
    }
    words.extend([boundary(&start)?, boundary(&end)?]);
    parted(ctx, &device, &words)
}

/// Names a partition of a GPT disk.
#[function]
fn name(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The partition's number.
    partition: u32,
    /// Letters, digits, spaces, `_` and `-`.
    name: String,
) -> Result<Vec<String>> {
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || " _-".contains(c)) {
        bail!("Invalid characters passed to partition.name");
    }
    parted(ctx, &device, &["name", &partition.to_string(), &format!("'{name}'")])
}

/// Looks for a lost partition, and puts it back in the table.
#[function]
fn rescue(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// About where it started.
    start: String,
    /// About where it ended.
    end: String,
) -> Result<Vec<String>> {
    parted(ctx, &device, &["rescue", boundary(&start)?, boundary(&end)?])
}

/// Removes a partition.
#[function]
fn rm(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The partition's number.
    minor: u32,
) -> Result<Vec<String>> {
    parted(ctx, &device, &["rm", &minor.to_string()])
}

/// Sets or clears a flag of a partition.
#[function]
fn set(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The partition's number.
    minor: u32,
    /// The flag, such as `boot` or `lvm`.
    flag: String,
    /// `on` or `off`.
    state: String,
) -> Result<Vec<String>> {
    parted(ctx, &device, &["set", &minor.to_string(), one_of("flag", &flag, FLAGS)?, switch(&state)?])
}

/// Turns a flag of a partition over.
#[function]
fn toggle(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The partition's number.
    partition: u32,
    /// The flag, such as `boot` or `lvm`.
    flag: String,
) -> Result<Vec<String>> {
    parted(ctx, &device, &["toggle", &partition.to_string(), one_of("flag", &flag, FLAGS)?])
}

/// Sets or clears a flag of a disk.
#[function]
fn disk_set(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The flag, such as `pmbr_boot`.
    flag: String,
    /// `on` or `off`.
    state: String,
) -> Result<Vec<String>> {
    parted(ctx, &device, &["disk_set", one_of("flag", &flag, DISK_FLAGS)?, switch(&state)?])
}

/// Turns a flag of a disk over.
#[function]
fn disk_toggle(
    ctx: &Ctx,
    /// The disk.
    device: String,
    /// The flag, such as `pmbr_boot`.
    flag: String,
) -> Result<Vec<String>> {
    parted(ctx, &device, &["disk_toggle", one_of("flag", &flag, DISK_FLAGS)?])
}
