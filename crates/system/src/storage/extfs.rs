//! The ext2, ext3 and ext4 file systems.

use natron_api::{Extra, function};
use natron_data::{Dict, List, Result, Value, bad_argument, dict};
use natron_host::Command;
use natron_host::providers::check_word;
use natron_modules::{Ctx, Module, conclude};

use crate::program::{known_options, lines, look};

pub(crate) const MODULE: Module = Module {
    name: "extfs",
    doc: "Make, tune and describe ext2, ext3 and ext4 file systems.",
    functions: &[ATTRIBUTES, BLOCKS, DUMP, MKFS, TUNE],
    states: &[],
};

/// Each argument, and its option's letter.
const MKFS_OPTIONS: &str = "block_size=b check=c direct=D ext_opts=E fragment_size=f force=F blocks_per_group=g \
    number_of_groups=G bytes_per_inode=i inode_size=I journal=j journal_opts=J blocks_file=l label=L reserved=m last_dir=M \
    test=n number_of_inodes=N creator_os=o opts=O revision=r super=S usage_type=T uuid=U cluster_size=C root_directory=d \
    errors_behavior=e";
const TUNE_OPTIONS: &str = "max=c count=C error=e extended_opts=E force=f group=g interval=i journal=j journal_opts=J \
    label=L last_dir=M opts=o feature=O mmp_check=p reserved=r reserved_percentage=m quota_opts=Q time=T user=u uuid=U";
const PROGRESS: [&str; 6] = [
    "mke2fs",
    "Discarding device blocks",
    "Allocating group tables",
    "Writing inode tables",
    "Creating journal",
    "Writing superblocks",
];

/// Runs a program on a device, and gives its report with the lines that it printed.
fn run(
    ctx: &Ctx,
    mut command: Command,
    device: &str,
    given: &Dict,
    table: &'static str,
) -> Result<(Dict, Vec<String>)> {
    check_word("a device", device)?;
    let letter = |name: &str| table.split(' ').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='));
    for (name, value) in known_options(ctx, given, |name| letter(name).is_some()) {
        let option = format!("-{}", letter(&name).unwrap_or_default());
        command = match &*value.to_str().to_lowercase() {
            "true" => command.arg(option),
            "false" => command,
            _ => command.arg(option).arg(value.to_string()),
        };
    }
    let output = ctx.host().run(&command.arg(device))?;
    let said = format!("{}\n{}", output.stdout_text().trim_end(), output.stderr_text().trim_end());
    Ok((conclude(ctx, &output), lines(&said)))
}

fn shown(report: Dict, said: Vec<String>, is_full: bool) -> Value {
    if !is_full {
        return said.into();
    }
    report.insert("comment", said);
    report.into()
}

/// Makes a file system, over whatever the device holds, and returns what `mke2fs` said.
#[function]
fn mkfs(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// `ext2`, `ext3` or `ext4`.
    fs_type: String,
    /// Return the exit status and both outputs too.
    #[default(false)]
    full_return: bool,
    /// Options, such as `label`, `block_size`, `inode_size`, `reserved`, `opts` and `uuid`.
    kwargs: Extra,
) -> Result<Value> {
    let (report, mut said) =
        run(ctx, Command::new("mke2fs").args(["-F", "-t", &fs_type]), &device, &kwargs.0, MKFS_OPTIONS)?;
    said.retain(|line| !line.is_empty() && !PROGRESS.iter().any(|start| line.starts_with(start)));
    Ok(shown(report, said, full_return))
}

/// Changes a file system's settings, and returns what `tune2fs` said.
#[function]
fn tune(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// Return the exit status and both outputs too.
    #[default(false)]
    full_return: bool,
    /// Options, such as `label`, `max`, `interval`, `reserved_percentage`, `feature` and `uuid`.
    kwargs: Extra,
) -> Result<Value> {
    let (report, said) = run(ctx, Command::new("tune2fs"), &device, &kwargs.0, TUNE_OPTIONS)?;
    Ok(shown(report, said, full_return))
}

/// Returns a file system's `attributes`, and its groups of `blocks`.
#[function]
#[returns(Dict)]
fn dump(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// Letters of `dumpe2fs`'s options, such as `h`.
    args: Option<String>,
) -> Result<Dict> {
    check_word("a device", &device)?;
    let letters = args.filter(|letters| !letters.is_empty());
    if letters.as_ref().is_some_and(|letters| !letters.chars().all(|letter| letter.is_ascii_alphabetic())) {
        return Err(bad_argument!("args", "is not letters of options"));
    }
    let listing = look(ctx, &Command::new("dumpe2fs").args(letters.map(|letters| format!("-{letters}"))).arg(&device))?;
    let (attributes, blocks) = (Dict::new(), Dict::new());
    let mut group: Option<(Dict, List)> = None;
    for line in listing.lines().filter(|line| !line.is_empty()) {
        let words: Vec<_> = line.split_whitespace().map(|word| word.trim_matches([':', '(', ')'])).collect();
        let spaced = line.replace('\t', " ");
        match (&words[..], &group, spaced.trim_start().split_once(": ")) {
            (["Group", number, "Blocks", range, ..], ..) => {
                let extra = List::new();
                let details = dict! { "group" => *number, "range" => *range, "extra" => extra.clone() };
                blocks.insert(format!("Group {number}"), &details);
                group = Some((details, extra));
            }
            (_, Some((details, _)), Some((key @ ("Free blocks" | "Free inodes"), ranges))) => {
                details.insert(key.to_lowercase(), ranges.split(", ").collect::<Vec<_>>());
            }
            (_, Some((_, extra)), _) => extra.push(line.trim()),
            (_, None, Some((key @ "Filesystem features", names))) => {
                attributes.insert(key, names.split_whitespace().collect::<Vec<_>>());
            }
            (_, None, Some((key, value))) => attributes.insert(key, value.trim()),
            _ => {}
        }
    }
    Ok(dict! { "attributes" => attributes, "blocks" => blocks })
}

/// Returns what a file system's superblock says.
#[function]
#[returns(Dict)]
fn attributes(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// Letters of `dumpe2fs`'s options.
    args: Option<String>,
) -> Result<Option<Value>> {
    Ok(dump(ctx, device, args.or_else(|| Some("h".to_owned())))?.get("attributes"))
}

/// Returns a file system's groups of blocks.
#[function]
#[returns(Dict)]
fn blocks(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// Letters of `dumpe2fs`'s options.
    args: Option<String>,
) -> Result<Option<Value>> {
    Ok(dump(ctx, device, args)?.get("blocks"))
}
