//! LVM's commands, for its functions and states alike.

use natron_api::Params;
use natron_data::{Dict, Result, Value, bail, dict};
use natron_host::Command;
use natron_host::providers::check_word;
use natron_modules::Ctx;

use crate::program::{change, is_among, known_options};

pub(super) const PVCREATE_OPTIONS: &str = "metadatasize dataalignment dataalignmentoffset pvmetadatacopies metadatacopies \
    metadataignore restorefile norestorefile labelsector setphysicalvolumesize";
pub(super) const VGCREATE_OPTIONS: &str = "addtag alloc autobackup clustered maxlogicalvolumes maxphysicalvolumes \
    metadatatype vgmetadatacopies metadatacopies physicalextentsize zero";
pub(super) const LVCREATE_OPTIONS: &str = "activate chunksize contiguous discards stripes stripesize minor persistent \
    mirrors nosync noudevsync monitor ignoremonitoring permission poolmetadatasize readahead regionsize type virtualsize \
    zero thin";
/// The options that take no value.
const SWITCHES: &str = "norestorefile nosync noudevsync ignoremonitoring thin";

const PHYSICAL_FIELDS: &str = "Physical Volume Device,Volume Group Name,Physical Volume Size (kB),\
    Internal Physical Volume Number,Physical Volume Status,Physical Volume (not) Allocatable,Current Logical Volumes Here,\
    Physical Extent Size (kB),Total Physical Extents,Free Physical Extents,Allocated Physical Extents";
const GROUP_FIELDS: &str = "Volume Group Name,Volume Group Access,Volume Group Status,Internal Volume Group Number,\
    Maximum Logical Volumes,Current Logical Volumes,Open Logical Volumes,Maximum Logical Volume Size,\
    Maximum Physical Volumes,Current Physical Volumes,Actual Physical Volumes,Volume Group Size (kB),\
    Physical Extent Size (kB),Total Physical Extents,Allocated Physical Extents,Free Physical Extents,UUID";
const LOGICAL_FIELDS: &str = "Logical Volume Name,Volume Group Name,Logical Volume Access,Logical Volume Status,\
    Internal Logical Volume Number,Open Logical Volumes,Logical Volume Size,Current Logical Extents Associated,\
    Allocated Logical Extents,Allocation Policy,Read Ahead Sectors,Major Device Number,Minor Device Number";

/// The fields of one object or of all, by name. It is empty for one that is not there.
pub(super) fn display(ctx: &Ctx, program: &str, name: &str) -> Result<Dict> {
    let (fields, columns) = match program {
        "pvdisplay" => (PHYSICAL_FIELDS, 12),
        "vgdisplay" => (GROUP_FIELDS, 17),
        _ => (LOGICAL_FIELDS, 13),
    };
    let named: &[&str] = if name.is_empty() { &[] } else { &[name] };
    let output = ctx.host().probe(&Command::new(program).arg("-c").args(words(named)?))?;
    let output = if name.is_empty() { output.check()? } else { output };
    let entry = |row: &str| {
        // From the right, since a device's name may hold colons.
        let mut values: Vec<_> = row.trim().rsplitn(columns, ':').collect();
        values.reverse();
        (values.len() == columns).then(|| (values[0].to_owned(), fields.split(',').zip(values).collect::<Dict>()))
    };
    Ok(output.stdout_text().lines().filter_map(entry).collect())
}

fn words<T: AsRef<str>>(names: &[T]) -> Result<Vec<&str>> {
    let what = "the name of a device, a group or a volume";
    names.iter().map(|name| check_word(what, name.as_ref()).map(|()| name.as_ref())).collect()
}

/// The named arguments that a command takes, as its options.
pub(super) fn options(ctx: &Ctx, given: &Dict, known: &str) -> Vec<String> {
    let written = |(name, value): (String, Value)| match value {
        _ if is_among(&name, SWITCHES) => value.is_truthy().then(|| format!("--{name}")),
        Value::Bool(on) => Some(format!("--{name}={}", if on { 'y' } else { 'n' })),
        _ => (value != "").then(|| format!("--{name}={value}")),
    };
    known_options(ctx, given, |name| is_among(name, known)).into_iter().filter_map(written).collect()
}

/// Runs a command on some objects. Each of its questions is answered with yes if `force` is set, and otherwise no.
pub(super) fn run<T: AsRef<str>>(ctx: &Ctx, program: &str, force: bool, options: &[String], names: &[T]) -> Result<()> {
    change(ctx, &Command::new(program).arg(if force { "--yes" } else { "-qq" }).args(options).args(words(names)?))
        .map(drop)
}

pub(super) fn create_group(ctx: &Ctx, name: &str, devices: &[String], force: bool, options: &[String]) -> Result<Dict> {
    run(ctx, "vgcreate", force, options, &[&[name.to_owned()], devices].concat())?;
    let made = display(ctx, "vgdisplay", name)?;
    made.insert("Output from vgcreate", format!("Volume group \"{name}\" successfully created"));
    Ok(made)
}

pub(super) fn remove_group(ctx: &Ctx, name: &str, force: bool) -> Result<String> {
    run(ctx, "vgremove", force, &[], &[name]).map(|()| format!("Volume group \"{name}\" successfully removed"))
}

pub(super) fn remove_volume(ctx: &Ctx, group: &str, name: &str, force: bool) -> Result<String> {
    run(ctx, "lvremove", force, &[], &[format!("{group}/{name}")])?;
    Ok(format!("Logical volume \"{name}\" successfully removed"))
}

/// How large a logical volume is to be.
#[derive(Clone, Params)]
pub(super) struct Amount {
    /// The size, such as `10G`. With no unit it is in mebibytes.
    pub size: Option<String>,
    /// The number of extents, or a share such as `100%FREE`.
    pub extents: Option<String>,
}

impl Amount {
    /// The size and the extents, without those that a formula has left empty.
    pub fn given(&self) -> Result<(Option<&str>, Option<&str>)> {
        match [&self.size, &self.extents].map(|text| text.as_deref().filter(|text| !["", "0", "False"].contains(text)))
        {
            [Some(_), Some(_)] => bail!("Only one of extents or size can be specified."),
            [size, extents] => Ok((size, extents)),
        }
    }

    fn option(&self) -> Result<String> {
        match self.given()? {
            (Some(size), _) => Ok(format!("--size={size}")),
            (_, Some(extents)) => Ok(format!("--extents={extents}")),
            _ => bail!("Either size or extents must be specified"),
        }
    }

    /// Runs `lvresize` or `lvextend`.
    pub fn resize(&self, ctx: &Ctx, program: &str, path: &str, force: bool, resizefs: bool) -> Result<Dict> {
        let is_resize = program == "lvresize";
        let mut options = vec![self.option()?];
        options.extend((force && is_resize).then(|| "--force".to_owned()));
        options.extend(resizefs.then(|| "--resizefs".to_owned()));
        // With `--yes`, `--resizefs` would unmount a file system to shrink it.
        run(ctx, program, force && !is_resize, &options, &[path])?;
        let done = if is_resize { "resized" } else { "extended" };
        Ok(dict! { format!("Output from {program}") => format!("Logical volume \"{path}\" successfully {done}.") })
    }
}

/// Where and how a logical volume is made.
#[derive(Params)]
pub(super) struct Layout {
    /// The physical volumes to put it on.
    pub pv: Vec<String>,
    /// Make a thin volume. `vgname` is then `GROUP/POOL`.
    #[default(false)]
    pub thinvolume: bool,
    /// Make a pool for thin volumes.
    #[default(false)]
    pub thinpool: bool,
    /// Answer LVM's questions with yes, which wipes old signatures. It also lets the state shrink a volume.
    #[default(false)]
    pub force: bool,
}

impl Layout {
    /// `place` is the group, a thin volume's `GROUP/POOL`, or a snapshot's `GROUP/ORIGIN`.
    pub fn create(&self, ctx: &Ctx, name: &str, place: &str, amount: &Amount, options: &[String]) -> Result<Dict> {
        check_word("the name of a volume", name)?;
        let is_snapshot = options.iter().any(|option| option == "--snapshot");
        let shape = match (self.thinvolume, self.thinpool, amount.given()?) {
            (true, true, _) => bail!("Please set only one of thinvolume or thinpool to True"),
            (true, _, (Some(size), _)) => {
                vec!["--thin".into(), format!("--name={name}"), format!("--virtualsize={size}")]
            }
            (true, _, (_, Some(_))) => bail!("Thin volume size cannot be specified as extents"),
            // A snapshot of a thin volume has no size of its own.
            (_, false, (None, None)) if is_snapshot => vec![format!("--name={name}")],
            (_, true, _) => vec![format!("--thinpool={name}"), amount.option()?],
            _ => vec![format!("--name={name}"), amount.option()?],
        };
        let devices = self.pv.iter().flat_map(|devices| devices.split_whitespace());
        run(
            ctx,
            "lvcreate",
            self.force,
            &[&shape, options].concat(),
            &[place].into_iter().chain(devices).collect::<Vec<_>>(),
        )?;
        let made = display(ctx, "lvdisplay", &format!("/dev/{}/{name}", group_in(place)))?;
        made.insert("Output from lvcreate", format!("Logical volume \"{name}\" created."));
        Ok(made)
    }
}

/// The first part of `GROUP/POOL`.
pub(super) fn group_in(place: &str) -> &str {
    place.split('/').next().unwrap_or(place)
}
