//! `disk.*`: how full the file systems are.

use std::collections::BTreeMap;

use natron_api::function;
use natron_data::{Dict, Result, Value, bail, error};
use natron_host::Command;

use crate::blockdev::{DUMP, FORMAT, FSTYPE, RESIZE2FS, TUNE, WIPE};
use crate::{Ctx, Module, state, words};

pub(crate) const MODULE: Module = Module {
    name: "disk",
    doc: "See how full the file systems are.",
    functions: &[
        BLKID,
        DUMP,
        FORMAT,
        FSTYPE,
        GET_FSTYPE_FROM_PATH,
        INODEUSAGE,
        IOSTAT,
        PERCENT,
        RESIZE2FS,
        TUNE,
        USAGE,
        WIPE,
    ],
    states: &[state::<super::limits::Disk>("status")],
};

/// The rows of `df` by mount point. It fails as a whole for one mount that it cannot read, and still prints the rest.
fn df(ctx: &Ctx, mode: &str, flags: Option<String>, columns: [&str; 4]) -> Result<Dict> {
    if flags.iter().flat_map(|flags| flags.chars()).any(|flag| !"aBhHiklPtTxv".contains(flag)) {
        bail!("Invalid flag passed: give letters of df's options, such as `a` or `l`");
    }
    let listing = ctx.host().probe(&Command::new("df").arg(mode).args(flags.map(|flags| format!("-{flags}"))))?;
    let listing = if listing.stdout.is_empty() { listing.check()? } else { listing };
    let row = |line: &str| {
        // A device and a mount point may hold spaces, so the row is read outwards from its percentage.
        let words: Vec<_> = line.split_whitespace().collect();
        let end = (4..words.len()).rfind(|index| words[*index].ends_with('%') || words[*index] == "-")?;
        let row: Dict = columns.into_iter().zip(words[end - 3..=end].iter().copied()).collect();
        row.insert("filesystem", words[..end - 3].join(" "));
        Some((words[end + 1..].join(" "), row))
    };
    Ok(listing.stdout_text().lines().skip(1).filter_map(row).collect())
}

/// Returns the size and use of each file system. `args` are letters of `df`'s options.
#[function]
fn usage(
    ctx: &Ctx,
    /// Letters of `df`'s options, such as `l` for local file systems only.
    args: Option<String>,
) -> Result<Dict> {
    df(ctx, "-P", args, ["1K-blocks", "used", "available", "capacity"])
}

/// Returns the use of each file system's inodes.
#[function]
fn inodeusage(
    ctx: &Ctx,
    /// Letters of `df`'s options, such as `l` for local file systems only.
    args: Option<String>,
) -> Result<Dict> {
    df(ctx, "-iP", args, ["inodes", "used", "free", "use"])
}

/// Returns how full each file system is, or the one at a mount point.
#[function]
fn percent(
    ctx: &Ctx,
    /// A mount point.
    args: Option<String>,
) -> Result<Value> {
    let all = usage(ctx, None)?.map_values(|row| row.as_dict().and_then(|row| row.get("capacity")).into());
    match args {
        Some(place) => all.get(&*place).ok_or_else(|| error!("nothing is mounted at {place}")),
        None => Ok(all.into()),
    }
}

/// Returns the labels and types of block devices.
#[function]
fn blkid(
    ctx: &Ctx,
    /// Only this device.
    device: Option<String>,
    /// Only the devices that have this tag, such as `TYPE=ext4`.
    token: Option<String>,
) -> Result<Dict> {
    let token = token.map(|token| format!("--match-token={token}"));
    let args: Vec<_> = token.as_deref().into_iter().chain(["--"]).chain(device.as_deref()).collect();
    let entry = |(device, tags): (&str, &str)| {
        Ok((device.to_owned(), words::split(tags)?.iter().filter_map(|tag| tag.split_once('=')).collect::<Dict>()))
    };
    const FOUND_NOTHING: i32 = 2;
    let output = ctx.host().probe(&Command::new("blkid").args(args))?;
    let output = if output.code == FOUND_NOTHING { output } else { output.check()? };
    output.stdout_text().lines().filter_map(|line| line.split_once(": ")).map(entry).collect()
}

/// Returns the type of the file system that holds a path.
#[function]
fn get_fstype_from_path(
    ctx: &Ctx,
    /// Any path on it.
    path: String,
) -> Result<String> {
    Ok(super::ask(ctx, "df", &["--output=fstype", "--", &path])?.lines().nth(1).unwrap_or_default().trim().to_owned())
}

/// Returns the means of `iostat`'s figures for each disk, and with no `disks` the processors' under `sys`.
#[function]
fn iostat(
    ctx: &Ctx,
    /// The seconds between two samples.
    #[default(1)]
    interval: u32,
    /// How many samples to take. The first covers all the time since boot.
    #[default(5)]
    count: u32,
    /// Only these disks, such as `sda`.
    disks: Vec<String>,
) -> Result<Dict> {
    if interval == 0 || count == 0 {
        bail!("`interval` and `count` must be at least 1");
    }
    disks.iter().try_for_each(|disk| natron_host::providers::check_word("a disk", disk))?;
    let command = Command::new("iostat").arg(if disks.is_empty() { "-x" } else { "-xd" }).args(&disks);
    let output = ctx.host().probe(&command.args([interval, count].map(|number| number.to_string())))?.check()?;
    let (text, mut heading) = (output.stdout_text(), Vec::new());
    let mut samples = BTreeMap::<&str, BTreeMap<&str, Vec<f64>>>::new();
    for words in text.lines().map(|line| Vec::from_iter(line.split_whitespace())) {
        let (name, figures) = match (&words[..], heading.first()) {
            ([] | ["avg-cpu:" | "Device" | "Device:", ..], _) => {
                heading = words;
                continue;
            }
            (_, None) => continue,
            (figures, Some(&"avg-cpu:")) => ("sys", figures),
            ([disk, figures @ ..], _) => (*disk, figures),
        };
        for (column, figure) in heading[1..].iter().zip(figures) {
            samples.entry(name).or_default().entry(column).or_default().extend(figure.parse::<f64>());
        }
    }
    let mean = |all: Vec<f64>| (all.iter().sum::<f64>() / all.len() as f64 * 100.0).round() / 100.0;
    let means = |columns: BTreeMap<_, _>| Dict::from_iter(columns.into_iter().map(|(name, all)| (name, mean(all))));
    Ok(samples.into_iter().map(|(name, columns)| (name, means(columns))).collect())
}
