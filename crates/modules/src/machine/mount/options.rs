//! Whether a mount already has an option. The kernel lists only some, and rewrites others.

use natron_api::Params;
use natron_data::Dict;
use natron_host::Host;

use natron_host::providers::mounts::Mount;
pub(super) use natron_host::providers::mounts::split_options as split;

/// Options, and keys of options, that are for `mount` and its helpers and never show.
const UNLISTED: [&str; 34] = [
    "_netdev",
    "actimeo",
    "auto",
    "backup-volfile-servers",
    "bg",
    "bind",
    "comment",
    "credentials",
    "defaults",
    "delay_connect",
    "direct-io-mode",
    "group",
    "intr",
    "loop",
    "noauto",
    "nobootwait",
    "nofail",
    "nointr",
    "nonempty",
    "nouser",
    "owner",
    "password",
    "port",
    "rbind",
    "reconnect",
    "remount",
    "retry",
    "secretfile",
    "soft",
    "strictatime",
    "sw",
    "transform_symlinks",
    "user",
    "users",
];
/// Options that show only as the lack of their opposites.
const OPPOSITES: [(&str, &str); 16] = [
    ("acl", "noacl"),
    ("barrier", "nobarrier"),
    ("delalloc", "nodelalloc"),
    ("nodiscard", "discard"),
    ("nolazytime", "lazytime"),
    ("nomand", "mand"),
    ("norelatime", "relatime"),
    ("symfollow", "nosymfollow"),
    ("user_xattr", "nouser_xattr"),
    ("async", "sync"),
    ("atime", "noatime"),
    ("dev", "nodev"),
    ("diratime", "nodiratime"),
    ("exec", "noexec"),
    ("rw", "ro"),
    ("suid", "nosuid"),
];

/// More of what not to expect among a mount's options.
#[derive(Clone, Params)]
pub(super) struct Leniency {
    /// Options that the kernel does not list.
    extra_mount_invisible_options: Vec<String>,
    /// Keys of `key=value` options that it does not list.
    extra_mount_invisible_keys: Vec<String>,
    /// Such keys for each type of file system.
    extra_mount_ignore_fs_keys: Option<Dict>,
    /// What it lists in place of an option.
    extra_mount_translate_options: Option<Dict>,
    /// The same as `extra_mount_invisible_options`.
    hidden_opts: Vec<String>,
}

/// Whether the kernel always lists an option, or its opposite, whatever the file system.
pub(super) fn is_generic(option: &str) -> bool {
    ["ro", "rw", "nodev", "noexec", "nosuid", "dev", "exec", "suid"].contains(&option)
}

/// The options that no later one overrides.
pub(super) fn in_force(options: &[String]) -> impl Iterator<Item = &String> {
    let overrides = |later: &str, earlier: &str| {
        OPPOSITES.contains(&(later, earlier))
            || OPPOSITES.contains(&(earlier, later))
            // Letting users mount it implies `nodev` and `nosuid`, and for all of them, `noexec`.
            || (["user", "users", "owner", "group"].contains(&later) && ["dev", "suid"].contains(&earlier))
            || (["user", "users"].contains(&later) && earlier == "exec")
            || later.split_once('=').zip(earlier.split_once('=')).is_some_and(|(later, earlier)| later.0 == earlier.0)
    };
    let is_in_force = move |(index, option): &(usize, &String)| {
        // Wherever it stands, `noatime` wins over `relatime`, and `strictatime` over both.
        let has = |name: &str| options.iter().any(|option| option == name);
        let is_outranked = match option.as_str() {
            "relatime" => has("noatime") || has("strictatime"),
            "noatime" => has("strictatime"),
            _ => false,
        };
        !is_outranked && !options[index + 1..].iter().any(|later| overrides(later, option))
    };
    options.iter().enumerate().filter(is_in_force).map(|(_, option)| option)
}

impl Leniency {
    /// Whether a mount has the option, or `None` if there is no telling.
    pub fn finds(&self, host: &Host, mount: &Mount, option: &str) -> Option<bool> {
        let translated = self.extra_mount_translate_options.as_ref().and_then(|table| table.get_str(option));
        let option = as_listed(host, &mount.fstype, translated.as_deref().unwrap_or(option));
        let has = |wanted: &str| {
            let held = mount.options.iter().chain(&mount.super_options);
            held.map(|held| as_listed(host, &mount.fstype, held)).any(|held| satisfies(&held, wanted))
        };
        match OPPOSITES.iter().find(|(name, _)| *name == option) {
            _ if self.is_unlisted(&mount.fstype, &option) => None,
            Some((_, opposite)) => Some(!has(opposite)),
            // The kernel leaves out a tmpfs's size when it is the default.
            None if mount.fstype == "tmpfs" && !mount.super_options.iter().any(|held| held.starts_with("size=")) => {
                Some(has(&option) || satisfies(&as_listed(host, "tmpfs", "size=50%"), &option))
            }
            None => match option.strip_prefix("umask=") {
                Some(mask) => Some(has(&option) || (has(&format!("fmask={mask}")) && has(&format!("dmask={mask}")))),
                None => Some(has(&option)),
            },
        }
    }

    fn is_unlisted(&self, fstype: &str, option: &str) -> bool {
        let key = option.split('=').next().unwrap_or_default();
        let for_type =
            self.extra_mount_ignore_fs_keys.as_ref().and_then(|table| table.get(fstype)?.to_vec()).unwrap_or_default();
        let mut named = split(&self.hidden_opts)
            .into_iter()
            .chain(self.extra_mount_invisible_options.iter().chain(&self.extra_mount_invisible_keys).cloned());
        // A tmpfs takes its owner and mode once.
        let is_fixed = matches!((fstype, key), ("ramfs", "size") | ("tmpfs", "mode" | "uid" | "gid"));
        UNLISTED.contains(&key)
            || key.to_lowercase().starts_with("x-")
            || is_fixed
            || for_type.iter().any(|held| *held == key)
            || named.any(|held| held == key || held == option)
    }
}

/// An option in the kernel's spelling.
fn as_listed(host: &Host, fstype: &str, option: &str) -> String {
    let listed = match option.split_once('=') {
        None if option == "tcp" || option == "udp" => Some(format!("proto={option}")),
        Some(("user", name)) if fstype == "cifs" => Some(format!("username={name}")),
        Some(("nfsvers", version)) => Some(format!("vers={version}")),
        Some(("uid", name)) => host.user(name).map(|user| format!("uid={}", user.uid)),
        Some(("gid", name)) => host.group(name).map(|group| format!("gid={}", group.gid)),
        Some(("size", size)) => {
            bytes(host, size).map(|size| format!("size={}", size.next_multiple_of(natron_host::page_size())))
        }
        Some(("barrier", "0")) => Some("nobarrier".to_owned()),
        Some(("barrier", _)) => Some("barrier".to_owned()),
        Some(("subvol", path)) => Some(format!("subvol={}", path.trim_matches('/'))),
        Some((key, value)) => Some(format!(
            "{key}={}",
            bytes(host, value).map_or_else(|| value.replace('"', ""), |number| number.to_string())
        )),
        None => None,
    };
    listed.unwrap_or_else(|| option.to_owned())
}

/// The kernel adds the minor number of a version, and the level of a compression. The memory that a share was taken of
/// changes a little.
fn satisfies(held: &str, wanted: &str) -> bool {
    let size = |option: &str| option.strip_prefix("size=")?.parse::<u64>().ok();
    let has_detail = ["vers=", "compress"].iter().any(|key| wanted.starts_with(key))
        && held.strip_prefix(wanted).is_some_and(|detail| detail.starts_with(['.', ':']));
    held == wanted
        || has_detail
        || size(held).zip(size(wanted)).is_some_and(|(held, wanted)| held.abs_diff(wanted) <= wanted >> 12)
}

/// A number, with a unit such as `k`, or as a share of the memory.
fn bytes(host: &Host, size: &str) -> Option<u64> {
    if let Some(percent) = size.strip_suffix('%') {
        return Some(host.total_memory().checked_mul(percent.parse().ok()?)? / 100);
    }
    let digits = size.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "g", "t"].iter().position(|unit| unit.eq_ignore_ascii_case(&size[digits.len()..]))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
