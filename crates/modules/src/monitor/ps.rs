//! `ps.*`: processes and memory.

use natron_api::function;
use natron_data::regex::{self, Flags, Regex};
use natron_data::{Dict, List, Result, Value, bail, dict, error, list};

use super::processes::{self, Process};
use super::usage::{BOOT_TIME, DISK_PARTITIONS, DISK_USAGE};
use super::{activity, ask, fields, number, percentage, seconds};
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "ps",
    doc: "Find and signal processes, and read memory and processor use.",
    functions: &[
        BOOT_TIME,
        CPU_PERCENT,
        activity::CPU_TIMES,
        activity::DISK_IO_COUNTERS,
        DISK_PARTITIONS,
        activity::DISK_PARTITION_USAGE,
        DISK_USAGE,
        GET_PID_LIST,
        activity::GET_USERS,
        KILL_PID,
        activity::LSOF,
        activity::NETSTAT,
        activity::NETWORK_IO_COUNTERS,
        NUM_CPUS,
        PGREP,
        PKILL,
        PROC_INFO,
        PSAUX,
        activity::SS,
        activity::STATUS,
        SWAP_MEMORY,
        activity::TOP,
        TOTAL_PHYSICAL_MEMORY,
        VIRTUAL_MEMORY,
    ],
    states: &[],
};

/// Lists the process IDs.
#[function]
fn get_pid_list(ctx: &Ctx) -> Result<Vec<u32>> {
    processes::pids(ctx)
}

/// Returns a process's `pid`, `ppid`, `name`, `cmdline`, `username`, `status`, `num_threads`, `exe` and `cwd`.
#[function]
fn proc_info(
    ctx: &Ctx,
    /// The process's ID.
    pid: u32,
    /// Only these fields.
    attrs: Vec<String>,
) -> Result<Dict> {
    let process = Process::read(ctx, pid).ok_or_else(|| error!("there is no process {pid}"))?;
    let link =
        |name| ctx.host().read_link(format!("/proc/{pid}/{name}")).ok().map(|path| path.to_string_lossy().into_owned());
    let all = dict! {
        "pid" => pid, "ppid" => process.parent, "name" => process.name, "cmdline" => process.arguments,
        "username" => process.user, "status" => process.state, "num_threads" => process.threads, "exe" => link("exe"),
        "cwd" => link("cwd"),
    };
    let pick = |name: &String| {
        all.get(&**name).map(|value| (name.clone(), value)).ok_or_else(|| error!("Natron does not report `{name}`"))
    };
    if attrs.is_empty() { Ok(all.clone()) } else { attrs.iter().map(pick).collect() }
}

/// Lists the processes whose name, or with `full` whose command line, holds some text. None gives nothing.
#[function]
fn pgrep(
    ctx: &Ctx,
    /// The text to look for.
    pattern: String,
    /// Only this user's processes.
    user: Option<String>,
    /// Look in the whole command line, and not only in the name.
    #[default(false)]
    full: bool,
    /// Read `pattern` as a regular expression.
    #[default(false)]
    pattern_is_regex: bool,
) -> Result<Option<Vec<u32>>> {
    let pattern = Regex::new(&if pattern_is_regex { pattern } else { regex::escape(&pattern) }, Flags::NONE)?;
    let mut found = Vec::new();
    for process in
        processes::others(ctx)?.into_iter().filter(|process| user.as_ref().is_none_or(|user| *user == process.user))
    {
        found.extend(
            pattern.is_found(&if full { process.arguments.join(" ") } else { process.name })?.then_some(process.pid),
        );
    }
    Ok((!found.is_empty()).then_some(found))
}

/// Signals a process, and returns whether it was there.
#[function]
fn kill_pid(
    ctx: &Ctx,
    /// The process's ID.
    pid: u32,
    /// The signal's number.
    #[default(15)]
    signal: i32,
) -> Result<bool> {
    ctx.host().signal(pid, signal)
}

/// Signals the processes that `ps.pgrep` finds.
#[function]
fn pkill(
    ctx: &Ctx,
    /// The text to look for.
    pattern: String,
    /// Only this user's processes.
    user: Option<String>,
    /// The signal's number.
    #[default(15)]
    signal: i32,
    /// Look in the whole command line, and not only in the name.
    #[default(false)]
    full: bool,
) -> Result<Option<Dict>> {
    if pattern.is_empty() {
        bail!("an empty pattern would match every process");
    }
    let mut killed = Vec::new();
    for pid in pgrep(ctx, pattern, user, full, false)?.unwrap_or_default() {
        killed.extend(kill_pid(ctx, pid, signal)?.then_some(pid));
    }
    Ok((!killed.is_empty()).then(|| dict! { "killed" => killed }))
}

/// Returns the lines of `ps aux` that a regular expression matches.
#[function]
fn psaux(
    ctx: &Ctx,
    /// The regular expression.
    name: String,
) -> Result<List> {
    let pattern = Regex::new(&name, Flags::NONE)?;
    let listing = ask(ctx, "ps", &["aux"])?;
    let lines: Vec<_> =
        listing.lines().filter(|line| !line.contains("ps.psaux") && pattern.is_found(line).unwrap_or(false)).collect();
    Ok(list![&name, lines.clone(), format!("{} occurrence(s).", lines.len())])
}

/// Some amounts of `/proc/meminfo`, in bytes.
fn memory<const N: usize>(ctx: &Ctx, names: [&str; N]) -> Result<[u64; N]> {
    let text = ctx.host().read_text("/proc/meminfo")?;
    Ok(names.map(|wanted| {
        number(fields(&text).find(|(name, _)| *name == wanted).and_then(|(_, amount)| amount.split(' ').next())) * 1024
    }))
}

/// Returns the use of memory, in bytes.
#[function]
fn virtual_memory(ctx: &Ctx) -> Result<Dict> {
    let names = [
        "MemTotal",
        "MemAvailable",
        "MemFree",
        "Active",
        "Inactive",
        "Buffers",
        "Cached",
        "SReclaimable",
        "Shmem",
        "Slab",
    ];
    let [total, available, free, active, inactive, buffers, cached, reclaimable, shared, slab] = memory(ctx, names)?;
    let used = total.saturating_sub(available);
    Ok(dict! {
        "total" => total, "available" => available, "percent" => percentage(used, total), "used" => used, "free" => free,
        "active" => active, "inactive" => inactive, "buffers" => buffers, "cached" => cached + reclaimable,
        "shared" => shared, "slab" => slab,
    })
}

/// Returns the use of swap, in bytes.
#[function]
fn swap_memory(ctx: &Ctx) -> Result<Dict> {
    let [total, free] = memory(ctx, ["SwapTotal", "SwapFree"])?;
    let counters = ctx.host().read_text("/proc/vmstat")?;
    let moved = |name| number(counters.lines().find_map(|line| line.strip_prefix(name))) * natron_host::page_size();
    let used = total.saturating_sub(free);
    Ok(
        dict! { "total" => total, "used" => used, "free" => free, "percent" => percentage(used, total), "sin" => moved("pswpin "), "sout" => moved("pswpout ") },
    )
}

/// Returns the size of memory, in bytes.
#[function]
fn total_physical_memory(ctx: &Ctx) -> Result<u64> {
    Ok(memory(ctx, ["MemTotal"])?[0])
}

/// Returns the number of processors.
#[function]
fn num_cpus(ctx: &Ctx) -> Result<usize> {
    Ok(ticks(ctx)?.len().saturating_sub(1))
}

/// The idle and the total ticks of all processors together, and then of each.
fn ticks(ctx: &Ctx) -> Result<Vec<(u64, u64)>> {
    let row = |line: &str| {
        let counts: Vec<_> = line.split_whitespace().skip(1).take(8).map(|count| number(Some(count))).collect();
        (counts.iter().skip(3).take(2).sum(), counts.iter().sum())
    };
    Ok(ctx.host().read_text("/proc/stat")?.lines().filter(|line| line.starts_with("cpu")).map(row).collect())
}

/// Returns how busy the processors are over some seconds.
#[function]
fn cpu_percent(
    ctx: &Ctx,
    /// The seconds to measure for.
    #[default(0.1)]
    interval: f64,
    /// Give a list, with a percentage for each processor.
    #[default(false)]
    per_cpu: bool,
) -> Result<Value> {
    let before = ticks(ctx)?;
    ctx.host().sleep(seconds(interval)?);
    let busy = |(old, new): (&(u64, u64), (u64, u64))| {
        let idle = new.0.saturating_sub(old.0);
        let total = new.1.saturating_sub(old.1);
        percentage(total.saturating_sub(idle), total)
    };
    let mut shares = before.iter().zip(ticks(ctx)?).map(busy);
    Ok(if per_cpu { shares.skip(1).collect::<Vec<_>>().into() } else { shares.next().into() })
}
