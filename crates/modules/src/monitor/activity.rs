//! The `ps.*` functions for counters, the busiest processes and their connections.

use std::collections::HashMap;

use natron_api::function;
use natron_data::{Dict, List, Result, Value, dict, list};

use super::processes::{self, Process};
use super::status::{diskstats, netdev};
use super::usage::{boot_time, disk_partitions, disk_usage};
use super::{ask, number, seconds};
use crate::Ctx;

/// `/proc` counts time in these, on every architecture.
const TICKS_A_SECOND: f64 = 100.0;
const SECTOR: i64 = 512;

/// The fields of a process's `stat` from its state on, which is the third.
fn stat(ctx: &Ctx, pid: u32) -> Option<Vec<u64>> {
    let text = ctx.host().read(format!("/proc/{pid}/stat")).ok()?;
    Some(String::from_utf8_lossy(&text).rsplit_once(") ")?.1.split(' ').map(|word| number(Some(word))).collect())
}

/// Adds up some fields of the chosen entries, under new names. It is False if none was chosen.
fn totals(entries: &[Value], fields: &[(&str, &str, i64)]) -> Value {
    let total = |field: &str| entries.iter().filter_map(|entry| entry.as_dict()?.get(field)?.as_int()).sum::<i64>();
    let totals = fields.iter().map(|(name, field, unit)| (*name, total(field) * unit));
    if entries.is_empty() { false.into() } else { totals.collect::<Dict>().into() }
}

fn lines_with(ctx: &Ctx, name: String, program: &str, options: &str) -> Result<List> {
    let listing = ask(ctx, program, &[options])?;
    Ok(list![&name, Vec::from_iter(listing.lines().filter(|line| line.contains(&name)))])
}

/// The processes that use the most processor time over some seconds.
#[function]
pub(super) fn top(
    ctx: &Ctx,
    /// How many.
    #[default(5)]
    num_processes: usize,
    /// The seconds to measure for.
    #[default(3)]
    interval: f64,
) -> Result<Vec<Dict>> {
    let used = |stat: &[u64]| stat.iter().skip(11).take(2).sum::<u64>();
    let sample = |pid| Some((pid, stat(ctx, pid)?));
    let before: HashMap<_, _> = processes::pids(ctx)?.into_iter().filter_map(sample).collect();
    ctx.host().sleep(seconds(interval)?);
    let mut after: Vec<_> = before.keys().copied().filter_map(sample).collect();
    after.sort_by_key(|(pid, stat)| (std::cmp::Reverse(used(stat).saturating_sub(used(&before[pid]))), *pid));
    let booted = boot_time(ctx, None)?.as_float().unwrap_or_default();
    let describe = |(pid, stat): &(u32, Vec<u64>)| {
        let process = Process::read(ctx, *pid)?;
        let time = |field: usize| stat.get(field).map_or(0.0, |ticks| *ticks as f64 / TICKS_A_SECOND);
        let status = ctx.host().read_text(format!("/proc/{pid}/status")).ok()?;
        let size = |name| {
            super::fields(&status)
                .find(|(own, _)| *own == name)
                .map_or(0, |(_, size)| number(size.split(' ').next()) * 1024)
        };
        Some(dict! {
            "cmd" => if process.arguments.is_empty() { Value::from(&process.name) } else { process.arguments.into() },
            "user" => process.user, "status" => process.state, "pid" => *pid, "create_time" => booted + time(19),
            "cpu" => dict! { "user" => time(11), "system" => time(12), "children_user" => time(13), "children_system" => time(14), "iowait" => time(39) },
            "mem" => dict! {
                "rss" => size("VmRSS"), "vms" => size("VmSize"), "shared" => size("RssFile") + size("RssShmem"),
                "text" => size("VmExe"), "lib" => 0, "data" => size("VmData") + size("VmStk"), "dirty" => 0,
            },
        })
    };
    Ok(after.iter().filter_map(describe).take(num_processes).collect())
}

/// The seconds that the processors have spent in each mode.
#[function]
pub(super) fn cpu_times(
    ctx: &Ctx,
    /// Give a list, with an entry for each processor.
    #[default(false)]
    per_cpu: bool,
) -> Result<Value> {
    let modes = ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"];
    let times = |line: &str| {
        modes
            .into_iter()
            .zip(line.split_whitespace().skip(1).map(|ticks| number(Some(ticks)) as f64 / TICKS_A_SECOND))
            .collect::<Dict>()
    };
    let text = ctx.host().read_text("/proc/stat")?;
    let mut rows = text.lines().filter(|line| line.starts_with("cpu")).map(times);
    Ok(if per_cpu { rows.skip(1).collect::<Vec<_>>().into() } else { rows.next().into() })
}

/// As `ps.disk_partitions`, with the use of each.
#[function]
pub(super) fn disk_partition_usage(
    ctx: &Ctx,
    /// Include file systems that have no device, such as `proc`.
    #[default(false)]
    all: bool,
) -> Result<Vec<Dict>> {
    let partitions = disk_partitions(ctx, all)?;
    for partition in &partitions {
        partition.update(&disk_usage(ctx, partition.get("mountpoint").unwrap_or_default().to_string())?);
    }
    Ok(partitions)
}

/// What has been sent and received. It is False for an interface that is not there.
#[function]
pub(super) fn network_io_counters(
    ctx: &Ctx,
    /// Only this interface.
    interface: Option<String>,
) -> Result<Value> {
    let all = netdev(ctx)?;
    let fields = [
        ("bytes_sent", "tx_bytes", 1),
        ("bytes_recv", "rx_bytes", 1),
        ("packets_sent", "tx_packets", 1),
        ("packets_recv", "rx_packets", 1),
        ("errin", "rx_errs", 1),
        ("errout", "tx_errs", 1),
        ("dropin", "rx_drop", 1),
        ("dropout", "tx_drop", 1),
    ];
    Ok(totals(&interface.map_or_else(|| all.values(), |name| Vec::from_iter(all.get(&*name))), &fields))
}

/// What has been read and written. It is False for a device that is not there.
#[function]
pub(super) fn disk_io_counters(
    ctx: &Ctx,
    /// Only this device, such as `sda1`.
    device: Option<String>,
) -> Result<Value> {
    let is_chosen = |name: &str| match &device {
        Some(device) => device == name,
        // A partition's counts are in its disk's.
        None => ctx.host().exists(format!("/sys/block/{}", name.replace('/', "!"))),
    };
    let chosen =
        diskstats(ctx)?.items().into_iter().filter(|(name, _)| is_chosen(&name.to_str())).map(|(_, counts)| counts);
    let fields = [
        ("read_count", "reads_issued", 1),
        ("write_count", "writes_completed", 1),
        ("read_bytes", "sectors_read", SECTOR),
        ("write_bytes", "sectors_written", SECTOR),
        ("read_time", "ms_spent_reading", 1),
        ("write_time", "ms_spent_writing", 1),
        ("read_merged_count", "reads_merged", 1),
        ("write_merged_count", "writes_merged", 1),
        ("busy_time", "ms_spent_in_io", 1),
    ];
    Ok(totals(&Vec::from_iter(chosen), &fields))
}

/// Who is signed in.
#[function]
pub(super) fn get_users(ctx: &Ctx) -> Result<Vec<Dict>> {
    let user = |line: &str| {
        let [name, terminal, month, day, time, _idle, pid, host @ ..] =
            &line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let now = jiff::Zoned::now();
        let in_year = |year| {
            jiff::civil::DateTime::strptime("%Y %b %d %H:%M", format!("{year} {month} {day} {time}"))
                .ok()?
                .to_zoned(now.time_zone().clone())
                .ok()
        };
        // `who` leaves out the year.
        let started = in_year(now.year()).filter(|started| *started <= now).or_else(|| in_year(now.year() - 1))?;
        Some(dict! {
            "name" => *name, "terminal" => *terminal, "host" => host.join(" ").trim_matches(['(', ')']),
            "started" => started.timestamp().as_second() as f64, "pid" => number(Some(pid)),
        })
    };
    Ok(ask(ctx, "who", &["-u"])?.lines().filter_map(user).collect())
}

/// The name, and what `lsof` says of the processes whose name starts so.
#[function]
pub(super) fn lsof(
    ctx: &Ctx,
    /// The start of a process's name.
    name: String,
) -> Result<List> {
    let listing = ctx.host().probe(&natron_host::Command::new("lsof").args(["-c", &name]))?;
    Ok(list![name, listing.stdout_text().trim_end()])
}

/// The text, and the lines of `netstat -nap` that hold it.
#[function]
pub(super) fn netstat(
    ctx: &Ctx,
    /// The text to look for.
    name: String,
) -> Result<List> {
    lines_with(ctx, name, "netstat", "-nap")
}

/// The text, and the lines of `ss -neap` that hold it.
#[function]
pub(super) fn ss(
    ctx: &Ctx,
    /// The text to look for.
    name: String,
) -> Result<List> {
    lines_with(ctx, name, "ss", "-neap")
}

/// The `pid` and `name` of each process in a state.
#[function]
pub(super) fn status(
    ctx: &Ctx,
    /// Such as `running`, `sleeping` or `zombie`.
    status: String,
) -> Result<Vec<Dict>> {
    let all = processes::pids(ctx)?.into_iter().filter_map(|pid| Process::read(ctx, pid));
    Ok(all
        .filter(|process| process.state == status)
        .map(|process| dict! { "pid" => process.pid, "name" => process.name })
        .collect())
}
