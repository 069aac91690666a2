//! `status.*`: the kernel's counters.

use natron_api::{Args, Ignored, Rest, function};
use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Value, dict, glob};

use super::{ask, fields, limits, mounts, number, processes, space, strftime};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "status",
    doc: "Read the machine's load, memory and counters.",
    functions: &[
        ALL_STATUS,
        CPUINFO,
        CPUSTATS,
        CUSTOM,
        DISKSTATS,
        DISKUSAGE,
        LOADAVG,
        MASTER,
        MEMINFO,
        NETDEV,
        NETSTATS,
        NPROC,
        PID,
        PING_MASTER,
        PROCS,
        PROXY_RECONNECT,
        TIME,
        UPTIME,
        VERSION,
        VMSTATS,
        W,
    ],
    states: &[state::<limits::LoadAverage>("loadavg"), state::<limits::Process>("process")],
};

fn counters<'a>(names: &[&str], words: impl Iterator<Item = &'a str>) -> Dict {
    names.iter().zip(words).map(|(name, word)| (*name, number(Some(word)))).collect()
}

/// Returns how long the machine has been up.
#[function]
fn uptime(ctx: &Ctx) -> Result<Dict> {
    let seconds = number(ctx.host().read_text("/proc/uptime")?.split('.').next());
    let since = jiff::Timestamp::now() - std::time::Duration::from_secs(seconds);
    let report = dict! {
        "seconds" => seconds, "since_iso" => since.strftime("%FT%T.%6f").to_string(), "since_t" => since.as_second(),
        "days" => seconds / 86_400, "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    for users in ask(ctx, "who", &["-s"]).iter() {
        report.insert("users", users.lines().count());
    }
    Ok(report)
}

fn master_port(ctx: &Ctx, option: &str, usual: u16) -> u16 {
    ctx.opts().get(option).and_then(|port| port.to_str().parse().ok()).unwrap_or(usual)
}

/// Whether this machine has a connection to a master's publish port. It is None if the name has no address.
#[function]
fn master(
    ctx: &Ctx,
    /// The master's name or address.
    master: Option<String>,
    /// The minion notices a lost master by itself, so it need not be told what was expected.
    _connected: Ignored,
) -> Result<Option<bool>> {
    let addresses = master.map(|name| ctx.host().resolve(&name, None)).unwrap_or_default();
    let port = u32::from(master_port(ctx, "publish_port", 4505));
    let is_to_it = |(address, own): &(std::net::IpAddr, u32)| *own == port && addresses.contains(address);
    Ok(Some(crate::network::remote_ends(ctx)?.iter().any(is_to_it)).filter(|_| !addresses.is_empty()))
}

/// Whether a master's request port takes a connection.
#[function]
fn ping_master(
    ctx: &Ctx,
    /// The master's name or address.
    master: String,
) -> Result<bool> {
    let args = Args::of([master]).with("port", i64::from(master_port(ctx, "master_port", 4506)));
    Ok(ctx.call("network.connect", args)?.as_dict().is_some_and(|answer| answer.flag("result")))
}

/// Returns the load averages.
#[function]
fn loadavg(ctx: &Ctx) -> Result<Dict> {
    let text = ctx.host().read_text("/proc/loadavg")?;
    Ok(["1-min", "5-min", "15-min"].into_iter().zip(text.split(' ').map(|load| load.parse::<f64>().ok())).collect())
}

/// Returns `/proc/meminfo`.
#[function]
fn meminfo(ctx: &Ctx) -> Result<Dict> {
    let amount = |text: &str| ["value", "unit"].into_iter().zip(text.split(' ')).collect::<Dict>();
    Ok(fields(&ctx.host().read_text("/proc/meminfo")?).map(|(name, text)| (name, amount(text))).collect())
}

/// Returns `/proc/cpuinfo` for the last processor.
#[function]
fn cpuinfo(ctx: &Ctx) -> Result<Dict> {
    let value =
        |name, text: &str| if name == "flags" { Value::from(text.split(' ').collect::<Vec<_>>()) } else { text.into() };
    Ok(fields(&ctx.host().read_text("/proc/cpuinfo")?).map(|(name, text)| (name, value(name, text))).collect())
}

/// Returns `/proc/stat`.
#[function]
fn cpustats(ctx: &Ctx) -> Result<Dict> {
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next()?.to_owned();
        let value: Value = match &*name {
            "cpu" => counters(&["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"], words).into(),
            "intr" | "softirq" => {
                let total = number(words.next());
                let parts = if name == "intr" { "irqs" } else { "softirqs" };
                dict! { "total" => total, parts => words.map(|word| number(Some(word))).collect::<Vec<_>>() }.into()
            }
            _ => number(words.next()).into(),
        };
        Some((name, value))
    };
    Ok(ctx.host().read_text("/proc/stat")?.lines().filter_map(entry).collect())
}

/// Returns `/proc/vmstat`.
#[function]
fn vmstats(ctx: &Ctx) -> Result<Dict> {
    let text = ctx.host().read_text("/proc/vmstat")?;
    Ok(text.lines().filter_map(|line| line.split_once(' ')).map(|(name, count)| (name, number(Some(count)))).collect())
}

/// Returns each disk's counters.
#[function]
pub(super) fn diskstats(ctx: &Ctx) -> Result<Dict> {
    const NAMES: [&str; 14] = [
        "major",
        "minor",
        "device",
        "reads_issued",
        "reads_merged",
        "sectors_read",
        "ms_spent_reading",
        "writes_completed",
        "writes_merged",
        "sectors_written",
        "ms_spent_writing",
        "io_in_progress",
        "ms_spent_in_io",
        "weighted_ms_spent_in_io",
    ];
    let entry = |line: &str| {
        let device = line.split_whitespace().nth(2)?.to_owned();
        let counts = counters(&NAMES, line.split_whitespace());
        counts.insert("device", &device);
        Some((device, counts))
    };
    Ok(ctx.host().read_text("/proc/diskstats")?.lines().filter_map(entry).collect())
}

/// Returns each network interface's counters.
#[function]
pub(super) fn netdev(ctx: &Ctx) -> Result<Dict> {
    const NAMES: [&str; 16] = [
        "rx_bytes",
        "rx_packets",
        "rx_errs",
        "rx_drop",
        "rx_fifo",
        "rx_frame",
        "rx_compressed",
        "rx_multicast",
        "tx_bytes",
        "tx_packets",
        "tx_errs",
        "tx_drop",
        "tx_fifo",
        "tx_colls",
        "tx_carrier",
        "tx_compressed",
    ];
    let entry = |(name, text): (&str, &str)| {
        let counts = counters(&NAMES, text.split_whitespace());
        counts.insert("iface", name);
        (name.to_owned(), counts)
    };
    Ok(fields(&ctx.host().read_text("/proc/net/dev")?).map(entry).collect())
}

/// Returns the size and free space of some paths, of the mounts of some types, or of every mount.
#[function]
fn diskusage(
    ctx: &Ctx,
    /// Paths, or globs for types of file system.
    args: Rest,
) -> Result<Dict> {
    let (paths, kinds): (Vec<_>, Vec<_>) = args.0.iter().map(Value::to_string).partition(|word| word.starts_with('/'));
    let is_chosen = |kind: &str| args.0.is_empty() || kinds.iter().any(|pattern| glob::matches(pattern, kind));
    let mounted = mounts(ctx)?.into_iter().filter(|[_, _, kind, _]| is_chosen(kind)).map(|[_, place, ..]| place);
    let usage = |path: String| {
        space(ctx, &path).ok().map(|[total, _, available]| (path, dict! { "available" => available, "total" => total }))
    };
    Ok(paths.into_iter().chain(mounted).filter_map(usage).collect())
}

/// Returns the number of processors.
#[function]
fn nproc(ctx: &Ctx) -> Result<Option<Value>> {
    Ok(ctx.grains().get("num_cpus"))
}

/// Returns the user and the command of each process.
#[function]
fn procs(ctx: &Ctx) -> Result<Dict> {
    let entry = |process: processes::Process| {
        (process.pid.to_string(), dict! { "user" => &process.user, "cmd" => process.command_line() })
    };
    Ok(processes::others(ctx)?.into_iter().map(entry).collect())
}

/// Returns the IDs of the processes whose user or command line a regular expression matches, one a line.
#[function]
pub(crate) fn pid(
    ctx: &Ctx,
    /// The regular expression.
    sig: String,
) -> Result<String> {
    let pattern = Regex::new(&sig, Flags::NONE)?;
    let mut found = Vec::new();
    for process in processes::others(ctx)? {
        found.extend(
            pattern.is_found(&format!("{} {}", process.user, process.command_line()))?.then(|| process.pid.to_string()),
        );
    }
    Ok(found.join("\n"))
}

/// Returns the local time.
#[function]
fn time(
    _: &Ctx,
    /// A `strftime` format.
    #[default("%A, %d. %B %Y %I:%M%p")]
    format: String,
) -> Result<String> {
    strftime(&jiff::Zoned::now(), &format)
}

/// Returns the kernel's version line.
#[function]
fn version(ctx: &Ctx) -> Result<String> {
    Ok(ctx.host().read_text("/proc/version")?.trim().to_owned())
}

/// Lists who is logged in.
#[function]
fn w(ctx: &Ctx) -> Result<Vec<Dict>> {
    let session = |line: &str| {
        let mut words = line.split_whitespace();
        let session: Dict = ["user", "tty", "login", "idle", "jcpu", "pcpu"].into_iter().zip(&mut words).collect();
        session.insert("what", words.collect::<Vec<_>>().join(" "));
        session
    };
    Ok(ask(ctx, "w", &["-fh"])?.lines().map(session).collect())
}

/// Returns the counters of the kernel's network protocols.
#[function]
fn netstats(ctx: &Ctx) -> Result<Dict> {
    let text = ctx.host().read_text("/proc/net/netstat")?;
    let rows: Vec<_> = fields(&text).collect();
    // Each protocol has a line of names, and then one of numbers.
    let protocol = |pair: &[(&str, &str)]| {
        (pair[0].0.to_owned(), counters(&Vec::from_iter(pair[0].1.split(' ')), pair[1].1.split(' ')))
    };
    Ok(rows.chunks_exact(2).map(protocol).collect())
}

/// Returns all of these, by function.
#[function]
fn all_status(ctx: &Ctx) -> Result<Dict> {
    let names = "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w";
    names.split(' ').map(|name| Ok((name, ctx.call(&format!("status.{name}"), Args::default())?))).collect()
}

/// Returns the fields that options such as `status.meminfo.custom` list.
#[function]
fn custom(ctx: &Ctx) -> Result<Dict> {
    let chosen = Dict::new();
    for (option, names) in
        ctx.call("config.dot_vals", Args::of(["status"]))?.as_dict().map(Dict::items).unwrap_or_default()
    {
        let function = option.as_str().and_then(|option| option.strip_suffix(".custom"));
        let Some(function) = function.filter(|name| *name != "status.custom" && name.contains('.')) else { continue };
        let all = ctx.call(function, Args::default())?.as_dict().cloned().unwrap_or_default();
        for name in names.to_vec().unwrap_or_default() {
            chosen.insert(&name, all.get(&name).unwrap_or("UNKNOWN".into()));
        }
    }
    Ok(chosen)
}

/// Returns False, as Salt does on any minion that is not a proxy.
#[function]
fn proxy_reconnect(
    _: &Ctx,
    /// Only a proxy minion reads it.
    _proxy_name: natron_api::Ignored,
    /// Only a proxy minion reads them.
    _opts: natron_api::Ignored,
) -> Result<bool> {
    Ok(false)
}
