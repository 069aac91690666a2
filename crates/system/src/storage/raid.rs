//! Software RAID, with `mdadm`.

use natron_api::{Extra, Extras, Ignored, Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Kind, Result, Value, bad_argument, bail, dict, error};
use natron_host::Command;
use natron_host::providers::{block, check_word};
use natron_modules::{Ctx, Items, Module, TextFile, plan_with, refuses_extras, state};

use crate::program::{answer, change, is_among, look, settled, transcript};

pub(crate) const MODULE: Module = Module {
    name: "raid",
    doc: "Make, assemble and destroy software RAID arrays, with `mdadm`.",
    functions: &[ADD, ASSEMBLE, CREATE, DESTROY, DETAIL, EXAMINE, LIST, SAVE_CONFIG, STOP],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

/// Stands for a member that an array is made without.
const MISSING: &str = "missing";
/// Those of a state's options that mean something for an array that has been made already.
const ASSEMBLY_OPTIONS: &str = "run force homehost auto readonly config";

fn mdadm<T: AsRef<std::ffi::OsStr>>(args: impl IntoIterator<Item = T>) -> Command {
    Command::new("mdadm").args(args)
}

fn word(device: &str) -> Result<&str> {
    check_word("a device", device).map(|()| device)
}

/// An array that is running.
struct Array {
    device: String,
    details: Dict,
}

fn arrays(scan: &str) -> Vec<Array> {
    let mut arrays = Vec::<Array>::new();
    for line in scan.lines() {
        let mut words = line.split_whitespace();
        if !line.starts_with(' ')
            && let Some(device) = words.nth(1)
        {
            arrays.push(Array { device: device.to_owned(), details: dict! { "device" => device } });
        }
        for (key, value) in words.filter_map(|word| word.split_once('=')) {
            arrays.last().inspect(|array| array.details.insert(key.to_lowercase(), value));
        }
    }
    arrays
}

fn is_same_device(ctx: &Ctx, a: &str, b: &str) -> bool {
    a == b || matches!((ctx.host().real_path(a), ctx.host().real_path(b)), (Ok(a), Ok(b)) if a == b)
}

/// An array by any of its names. With `--verbose`, its details have its members too.
fn find(ctx: &Ctx, name: &str, options: &[&str]) -> Result<Option<Array>> {
    let mut all = arrays(&answer(ctx, &mdadm(["--detail", "--scan"]).args(options))?);
    let by_link = || all.iter().position(|array| is_same_device(ctx, &array.device, name));
    Ok(all.iter().position(|array| array.device == name).or_else(by_link).map(|index| all.swap_remove(index)))
}

/// Returns the arrays that are running, by device.
#[function]
#[returns(Dict)]
fn list(ctx: &Ctx) -> Result<Dict> {
    Ok(arrays(&look(ctx, &mdadm(["--detail", "--scan"]))?)
        .into_iter()
        .map(|array| (array.device, array.details))
        .collect())
}

/// Returns an array's state and members.
#[function]
#[returns(Dict)]
fn detail(
    ctx: &Ctx,
    /// The array.
    #[default("/dev/md0")]
    device: String,
) -> Result<Dict> {
    if !ctx.host().exists(&device) {
        return Err(error!("Device {device} doesn't exist!").with_kind(Kind::Missing));
    }
    let members = Dict::new();
    let details = dict! { "members" => &members };
    for line in look(ctx, &mdadm(["--detail", word(&device)?]))?.lines() {
        if let Some((key, value)) = line.split_once(" : ") {
            details.insert(key.trim().to_lowercase().replace(' ', "_"), value.trim());
        } else if let [number, major, minor, place, ref state @ .., path] =
            line.split_whitespace().collect::<Vec<_>>()[..]
            && path.starts_with("/dev/")
        {
            let member = dict! {
                "device" => path, "major" => major, "minor" => minor, "number" => number, "raiddevice" => place,
                "state" => state.join(" "),
            };
            members.insert(number, member);
        }
    }
    Ok(details)
}

/// Returns what a member's superblock says. It is empty for a device that has none.
#[function]
#[returns(Dict)]
fn examine(
    ctx: &Ctx,
    /// The device.
    device: String,
    /// A name that is not found is never logged.
    _quiet: Ignored,
) -> Result<Dict> {
    let output = ctx.host().probe(&mdadm(["-Y", "-E", word(&device)?]))?;
    Ok(output.stdout_text().lines().filter_map(|line| line.split_once('=')).collect())
}

fn configuration(ctx: &Ctx) -> Result<TextFile> {
    let is_debian = ctx.grains().get_str("os_family").as_deref() == Some("Debian");
    TextFile::read(ctx.host(), if is_debian { "/etc/mdadm/mdadm.conf" } else { "/etc/mdadm.conf" })
}

/// A configuration without the entry of an array, which is known by its device or by its UUID.
fn without_array(text: &str, array: &Array) -> String {
    let uuid = format!("UUID={}", array.details.get_str("uuid").unwrap_or_default());
    let mut is_its_entry = false;
    let is_kept = |line: &&str| {
        if !line.starts_with([' ', '\t']) {
            is_its_entry = line.starts_with("ARRAY") && (is_among(&array.device, line) || is_among(&uuid, line));
        }
        !is_its_entry
    };
    text.split_inclusive('\n').filter(is_kept).collect()
}

/// Lists the running arrays in `mdadm.conf`, and rebuilds the initial RAM disk so that they start at boot.
#[function]
fn save_config(ctx: &Ctx) -> Result<Option<String>> {
    let mut file = configuration(ctx)?;
    let is_ubuntu = ctx.grains().get_str("os").as_deref() == Some("Ubuntu");
    for line in look(ctx, &mdadm(["--detail", "--scan"]))?.lines() {
        // With these two, Ubuntu gives an array another name at boot.
        let is_kept = |word: &&str| !is_ubuntu || !(word.starts_with("name=") || word.starts_with("metadata="));
        let entry = line.split_whitespace().filter(is_kept).collect::<Vec<_>>().join(" ");
        if let Some(array) = arrays(line).first().filter(|_| !file.text.lines().any(|own| own == entry)) {
            let rest = without_array(&file.text, array);
            file.text = format!("{rest}{}{entry}\n", if rest.is_empty() || rest.ends_with('\n') { "" } else { "\n" });
        }
    }
    file.save(ctx.host())?;
    let builders = [("update-initramfs", "-u"), ("dracut", "--force")];
    let builder = builders.into_iter().find(|(program, _)| ctx.host().which(program).is_some());
    builder.map(|(program, option)| change(ctx, &Command::new(program).arg(option))).transpose()
}

/// Stops an array, erases its members' superblocks, and takes it out of `mdadm.conf`. It is false if there is none.
#[function]
fn destroy(
    ctx: &Ctx,
    /// The array.
    device: String,
) -> Result<bool> {
    let Some(array) = find(ctx, &device, &["--verbose"])? else { return Ok(false) };
    change(ctx, &mdadm(["--stop", word(&device)?]))?;
    if let Some(members) = array.details.get_str("devices") {
        change(ctx, &mdadm(["--zero-superblock"]).args(members.split(',')))?;
    }
    let mut file = configuration(ctx)?;
    file.text = without_array(&file.old, &array);
    file.save(ctx.host()).map(|()| true)
}

/// Stops every array that is not in use.
#[function]
fn stop(ctx: &Ctx) -> Result<bool> {
    change(ctx, &mdadm(["--stop", "--scan"])).map(|_| true)
}

/// Adds a device to an array.
#[function]
fn add(
    ctx: &Ctx,
    /// The array.
    name: String,
    /// The device.
    device: String,
) -> Result<bool> {
    change(ctx, &mdadm(["--manage", word(&name)?, "--add", word(&device)?])).map(|_| true)
}

fn options(given: &Dict) -> Vec<String> {
    let written = |(name, value): (Value, Value)| match value {
        Value::None | Value::Bool(false) => vec![],
        Value::Bool(true) => vec![format!("--{name}")],
        // These take a value only after `=`.
        _ if name == "auto" || name == "write-behind" => vec![format!("--{name}={value}")],
        _ => vec![format!("--{name}"), value.to_string()],
    };
    given.items().into_iter().flat_map(written).collect()
}

fn arguments(head: &[&str], given: &Dict, tail: &[&str], devices: &[String]) -> Result<Vec<String>> {
    word(head[1])?;
    devices.iter().try_for_each(|device| word(device).map(drop))?;
    let owned = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    Ok([owned(head), options(given), owned(tail), devices.to_vec()].concat())
}

fn creation(name: &str, level: &str, devices: &[String], metadata: &str, given: &Dict) -> Result<Vec<String>> {
    let spares = given.get("spare-devices").map_or(Some(0), |count| count.to_str().parse().ok());
    let active = spares.and_then(|spares| devices.len().checked_sub(spares));
    let active = active.ok_or_else(|| bad_argument!("spare-devices", "is not a number below that of the devices"))?;
    arguments(&["-C", name, "-R", "-v", "-l", level], given, &["-e", metadata, "-n", &active.to_string()], devices)
}

/// Makes an array, over whatever its devices hold.
#[function]
fn create(
    ctx: &Ctx,
    /// The array, such as `/dev/md0`.
    name: String,
    /// The RAID level.
    level: String,
    /// Its members.
    devices: Items,
    /// The version of the superblock.
    #[default("default")]
    metadata: String,
    /// Only return the command.
    #[default(false)]
    test_mode: bool,
    /// Long options of `mdadm`, such as `chunk` and `spare-devices`.
    kwargs: Extra,
) -> Result<String> {
    let args = creation(&name, &level, &devices.0, &metadata, &kwargs.0)?;
    if test_mode { Ok(format!("mdadm {}", args.join(" "))) } else { transcript(ctx, mdadm(args)) }
}

/// Starts an array that has been made before.
#[function]
fn assemble(
    ctx: &Ctx,
    /// The array, such as `/dev/md0`.
    name: String,
    /// Its members.
    devices: Items,
    /// Only return the command.
    #[default(false)]
    test_mode: bool,
    /// Long options of `mdadm`, such as `run`.
    kwargs: Extra,
) -> Result<Value> {
    let args = arguments(&["-A", &name, "-v"], &kwargs.0, &[], &devices.0)?;
    Ok(if test_mode { [vec!["mdadm".to_owned()], args].concat().into() } else { transcript(ctx, mdadm(args))?.into() })
}

/// Makes an array, assembles one whose members have superblocks, or adds new members. It does not reshape one.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// The array, such as `/dev/md0`.
    name: String,
    /// The RAID level.
    level: String,
    /// Its members. A device that holds anything else is refused without `force: True`.
    devices: Items,
    /// The version of the superblock.
    #[default("default")]
    metadata: String,
    /// Long options of `mdadm`, such as `chunk`, `spare-devices` and `force`.
    kwargs: Extra,
}

/// A state's devices, by what they hold.
#[derive(Default)]
struct Members {
    missing: Vec<String>,
    new: Vec<String>,
    /// Those with a superblock, other than the running array's own.
    marked: Vec<String>,
}

impl Present {
    fn members(&self, ctx: &Ctx, running: Option<&Array>) -> Result<Members> {
        let own = running.and_then(|array| array.details.get_str("devices")).unwrap_or_default();
        let mut uuid = running.and_then(|array| array.details.get_str("uuid"));
        let mut members = Members::default();
        for device in self.devices.0.iter().filter(|device| !own.split(',').any(|own| is_same_device(ctx, own, device)))
        {
            if device == MISSING || !ctx.host().exists(device) {
                members.missing.push(device.clone());
            } else if let Some(found) = examine(ctx, device.clone(), Ignored)?.get_str("MD_UUID") {
                let known = uuid.get_or_insert_with(|| found.clone());
                if *known != found {
                    bail!("Devices are a mix of RAID constituents with multiple MD_UUIDs: {known} and {found}.");
                }
                members.marked.push(device.clone());
            } else {
                if !self.kwargs.0.flag("force") {
                    block::require_empty(ctx.host(), device)?;
                }
                members.new.push(device.clone());
            }
        }
        Ok(members)
    }

    /// The verb and the arguments that start the array. Making it uses up the new members.
    fn start(&self, members: &mut Members) -> Result<(&'static str, Vec<String>)> {
        if !members.marked.is_empty() {
            let given =
                self.kwargs.0.items().into_iter().filter(|(name, _)| is_among(&name.to_str(), ASSEMBLY_OPTIONS));
            return Ok(("assembled", arguments(&["-A", &self.name, "-v"], &given.collect(), &[], &members.marked)?));
        }
        if members.new.is_empty() {
            return Err(
                error!("All devices are missing: {}.", Value::from(members.missing.clone())).with_kind(Kind::Missing)
            );
        }
        let new = std::mem::take(&mut members.new);
        let slot = |device: &String| if new.contains(device) { device.clone() } else { MISSING.to_owned() };
        let devices: Vec<_> = self.devices.0.iter().map(slot).collect();
        Ok(("created", creation(&self.name, &self.level, &devices, &self.metadata, &self.kwargs.0)?))
    }
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let running = find(ctx, &self.name, &["--verbose"])?;
        let mut members = self.members(ctx, running.as_ref())?;
        let start = running.is_none().then(|| self.start(&mut members)).transpose()?;
        let Members { missing, new, .. } = members;
        let lack =
            if missing.is_empty() { String::new() } else { format!(" Missing devices: {}", Value::from(missing)) };
        let present = format!("Raid {} already present.", self.name);
        if start.is_none() && new.is_empty() {
            return settled(present + &lack);
        }
        let mut predicted = start
            .as_ref()
            .map_or(present.clone(), |(verb, args)| format!("Raid will be {verb} with: mdadm {}", args.join(" ")));
        if !new.is_empty() {
            predicted += &format!(" New devices will be added: {}", Value::from(new.clone()));
        }
        predicted += &lack;
        let verb = start.as_ref().map(|(verb, _)| *verb);
        let apply = move |Self { name, .. }: &Self| {
            let mut outcome = Outcome::unchanged(present);
            if let Some((verb, args)) = start {
                change(ctx, &mdadm(args))?;
                let array = find(ctx, name, &[])?.ok_or_else(|| error!("Raid {name} failed to be {verb}."))?;
                outcome = Outcome::changed(format!("Raid {name} {verb}."), array.details);
            }
            let finished = (|| {
                for (index, device) in new.iter().enumerate() {
                    add(ctx, name.clone(), device.clone())?;
                    outcome.comment += &format!(" Added new device {device} to {name}.\n");
                    outcome.changes.insert("added", new[..=index].to_vec());
                }
                verb.map_or(Ok(None), |_| save_config(ctx))
            })();
            Ok(match finished {
                Ok(_) => Outcome { comment: outcome.comment + &lack, ..outcome },
                Err(problem) => Outcome::failed(problem.to_string(), outcome.changes),
            })
        };
        let foresee = move |state: &Self| {
            match verb {
                Some("created") => block::foresee_device(ctx.host(), &state.name, &[])?,
                // What it holds cannot be seen until it runs.
                Some(_) => ctx.host().doubt(&format!("the array {}, which is still to be assembled,", state.name)),
                None => {}
            }
            Ok(())
        };
        Ok(plan_with(self, predicted, Dict::new(), apply, foresee))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Read
    }
}

/// Destroys an array, with all that is on it.
#[derive(Params)]
#[manages(Setting)]
struct Absent {
    /// The array, such as `/dev/md0`.
    name: String,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let name = self.name;
        let Some(array) = find(ctx, &name, &["--verbose"])? else {
            return settled(format!("Raid {name} already absent"));
        };
        let comment = format!("Raid {name} is set to be destroyed");
        let apply = |name: &String| {
            destroy(ctx, name.clone())?;
            Ok(Outcome::changed(format!("Raid {name} has been destroyed"), dict! { "removed" => name }))
        };
        let foresee = move |_: &String| {
            let members = array.details.get_str("devices").unwrap_or_default();
            members.split_terminator(',').try_for_each(|member| block::foresee_content(ctx.host(), member, ""))
        };
        Ok(plan_with(name, comment, Dict::new(), apply, foresee))
    }
}
