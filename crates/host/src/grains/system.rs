//! The kernel, the init system, the locale and this process.

use std::ffi::CStr;
use std::path::Path;

use natron_data::{Dict, Value, dict, list};
use nix::libc;
use sha2::{Digest, Sha256};

use super::{Probe, exists, read};

pub(super) fn add(probe: &Probe<'_>) {
    let Probe { grains, host, opts } = probe;
    let uname = rustix::system::uname();
    let text = |text: &CStr| text.to_string_lossy().into_owned();
    let id = opts.get("id").filter(|id| !id.is_none()).map(|id| id.to_string()).unwrap_or_default();
    grains.update(&dict! {
        "id" => &id,
        "server_id" => server_id(&id),
        "master" => opts.get("master").unwrap_or_else(|| "".into()),
        "kernel" => text(uname.sysname()),
        "nodename" => text(uname.nodename()),
        "localhost" => text(uname.nodename()),
        "kernelrelease" => text(uname.release()),
        "kernelversion" => text(uname.version()),
        "cpuarch" => text(uname.machine()),
        "kernelparams" => kernel_parameters(&read("/proc/cmdline").unwrap_or_default()),
        "init" => init_system(probe),
        "locale_info" => locale(),
        "transactional" => host.which("transactional-update").is_some(),
        "ps" => "ps -efHww",
    });
    let optional = [
        ("append_domain", opts.get("append_domain").filter(Value::is_truthy)),
        ("machine_id", read("/etc/machine-id").or_else(|| read("/var/lib/dbus/machine-id")).map(Value::from)),
        ("selinux", selinux(probe).map(Value::from)),
        ("systemd", systemd(probe).map(Value::from)),
        ("opts", opts.flag("grain_opts").then(|| opts.shallow_copy().into())),
    ];
    for (name, value) in optional {
        value.into_iter().for_each(|value| grains.insert(name, value));
    }
    add_process(probe);
    add_versions(grains);
}

fn add_process(Probe { grains, host, .. }: &Probe<'_>) {
    let path = std::env::var("PATH").unwrap_or_default();
    let user = host.current_user();
    let group = user.as_ref().and_then(|user| host.group_by_id(user.gid));
    grains.update(&dict! {
        "cwd" => std::env::current_dir().unwrap_or_default().display().to_string(),
        "path" => path.trim(),
        "systempath" => path.trim().split(':').collect::<Vec<_>>(),
        "shell" => std::env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into()),
        "username" => user.as_ref().map_or("", |user| &user.name),
        "groupname" => group.as_ref().map_or("", |group| &group.name),
        "pid" => std::process::id(),
        "uid" => rustix::process::geteuid().as_raw(),
        "gid" => rustix::process::getegid().as_raw(),
    });
}

/// Templates branch on these, so they describe the Salt and the Python whose behaviour Natron has.
fn add_versions(grains: &Dict) {
    let program = std::env::current_exe().unwrap_or_default();
    grains.update(&dict! {
        "saltversion" => "3008.7",
        "saltversioninfo" => list![3008, 7],
        "saltpath" => program.parent().unwrap_or(&program).display().to_string(),
        "pythonversion" => list![3, 11, 7, "final", 0],
        "pythonrelease" => "3.11.7",
        "pythonrelease_info" => list![3, 11, 7, "final", 0],
        "pythonexecutable" => "/usr/bin/python3",
        "pythonpath" => list![],
        "zmqversion" => "4.3.5",
        "package" => (),
    });
}

/// The low 31 bits of the id's hash.
fn server_id(id: &str) -> u32 {
    Sha256::digest(id).last_chunk().map_or(0, |low| u32::from_be_bytes(*low) & 0x7fff_ffff)
}

fn kernel_parameters(line: &str) -> Vec<Value> {
    let mut quoted = false;
    let words = line.split(|c: char| {
        quoted ^= c == '"';
        c.is_whitespace() && !quoted
    });
    let pair = |word: &str| {
        let word = word.replace('"', "");
        let parts: Vec<&str> = word.split('=').collect();
        // Salt gives no value for `root=UUID=...`, which has two signs.
        Value::tuple([parts[0].into(), parts.get(1).filter(|_| parts.len() == 2).copied().into()])
    };
    words.filter(|word| !word.is_empty()).map(pair).collect()
}

fn init_system(probe: &Probe<'_>) -> &'static str {
    if exists("/run/systemd/system") {
        return "systemd";
    }
    let line = read("/proc/1/cmdline").unwrap_or_default();
    let words: Vec<&str> = line.split(['\0', ' ']).collect();
    if let Some(init) = Some(words[0]).filter(|word| word.ends_with("init")).and_then(|word| probe.host.which(word))
        && init.as_os_str().as_encoded_bytes().ends_with(b"bin/init")
    {
        let program = read(init).unwrap_or_default().to_ascii_lowercase();
        return ["upstart", "sysvinit", "systemd"].into_iter().find(|name| program.contains(name)).unwrap_or("unknown");
    }
    let is_running = |name: &&str| {
        let mut paths = words.iter().map(Path::new).filter(|path| path.ends_with(name));
        paths.any(|path| probe.host.which(name).is_some_and(|program| program == path))
    };
    let runit = (words == ["runit"] || words.contains(&"/sbin/my_init")).then_some("runit");
    ["supervisord", "dumb-init", "tini"].into_iter().find(is_running).or(runit).unwrap_or("unknown")
}

fn selinux(probe: &Probe<'_>) -> Option<Dict> {
    probe.host.which("selinuxenabled")?;
    let mode = match read("/sys/fs/selinux/enforce").filter(|_| exists("/etc/selinux/config")).as_deref() {
        Some("1") => "Enforcing",
        Some(_) => "Permissive",
        None => "Disabled",
    };
    Some(dict! { "enabled" => mode != "Disabled", "enforced" => mode })
}

fn systemd(probe: &Probe<'_>) -> Option<Dict> {
    let systemctl = probe.host.which("systemctl")?;
    probe.host.which("localectl")?;
    let output = probe.cached_output(&systemctl, &["--version"], "").unwrap_or_default();
    let mut lines = output.lines();
    let version = lines.next().and_then(|line| line.strip_prefix("systemd ")?.split(' ').next());
    Some(dict! { "version" => version.unwrap_or("UNDEFINED"), "features" => version.and(lines.next()).unwrap_or("") })
}

fn locale() -> Dict {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let name = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
    // Python turns the C locale into C.UTF-8 unless LC_ALL insists, and calls that American English.
    let (language, encoding) = match name.split_once('.').unwrap_or((&name, "")) {
        ("C" | "POSIX", "") if variable("LC_ALL").is_some() => (None, None),
        ("C" | "POSIX" | "", _) => (Some("en_US"), Some("UTF-8")),
        (language, "utf8") => (Some(language), Some("UTF-8")),
        (language, "") => (Some(language), Some("ISO8859-1")),
        (language, encoding) => (Some(language), Some(encoding)),
    };
    dict! {
        "defaultlanguage" => language,
        "defaultencoding" => encoding,
        "detectedencoding" => "utf-8",
        "timezone" => time_zone().unwrap_or_else(|| "unknown".into()),
    }
}

/// The abbreviation now in force, such as `CET`.
fn time_zone() -> Option<String> {
    let mut fields = std::mem::MaybeUninit::uninit();
    // SAFETY: `localtime_r` fills `fields` or returns null, and the name that it points to lasts for the process.
    let name = unsafe {
        let local = libc::localtime_r(&libc::time(std::ptr::null_mut()), fields.as_mut_ptr()).as_ref()?;
        CStr::from_ptr(Some(local.tm_zone).filter(|name| !name.is_null())?)
    };
    Some(name.to_string_lossy().into_owned())
}
