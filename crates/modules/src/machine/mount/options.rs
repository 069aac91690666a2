//! Whether a mount already has an option. The kernel lists only some, and rewrites others.

use natron_api::Params;
use natron_data::Dict;
use natron_host::Host;

use super::active::Mount;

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
const OPPOSITES: [(&str, &str); 7] = [
    ("async", "sync"),
    ("atime", "noatime"),
    ("dev", "nodev"),
    ("diratime", "nodiratime"),
    ("exec", "noexec"),
    ("rw", "ro"),
    ("suid", "nosuid"),
];

/// More of what not to expect among a mount's options.
#[derive(Params)]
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

/// Options that were given as a list, as text with commas, or both.
pub(super) fn split(options: &[String]) -> Vec<String> {
    options.iter().flat_map(|options| options.split_terminator(',')).map(str::to_owned).collect()
}

impl Leniency {
    /// Whether a mount has the option, or `None` if there is no telling.
    pub fn finds(&self, host: &Host, mount: &Mount, option: &str) -> Option<bool> {
        let translated = self.extra_mount_translate_options.as_ref().and_then(|table| table.get_str(option));
        let option = as_listed(host, &mount.fstype, translated.as_deref().unwrap_or(option));
        let has = |wanted: &str| {
            mount.options.iter().chain(&mount.super_options).any(|held| as_listed(host, &mount.fstype, held) == wanted)
        };
        match OPPOSITES.iter().find(|(name, _)| *name == option) {
            _ if self.is_unlisted(&mount.fstype, &option) => None,
            Some((_, opposite)) => Some(!has(opposite)),
            None => Some(has(&option)),
        }
    }

    fn is_unlisted(&self, fstype: &str, option: &str) -> bool {
        let key = option.split('=').next().unwrap_or_default();
        let for_type =
            self.extra_mount_ignore_fs_keys.as_ref().and_then(|table| table.get(fstype)?.to_vec()).unwrap_or_default();
        let mut named = split(&self.hidden_opts)
            .into_iter()
            .chain(self.extra_mount_invisible_options.iter().chain(&self.extra_mount_invisible_keys).cloned());
        // A tmpfs takes its owner and mode once, and gives a share of memory as a size.
        let is_fixed =
            matches!((fstype, key), ("ramfs", "size") | ("tmpfs", "mode" | "uid" | "gid")) || option.ends_with('%');
        UNLISTED.contains(&key)
            || key.starts_with("x-")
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
        Some(("size", size)) => kibibytes(size).map(|size| format!("size={size}k")),
        Some((key, value)) => value.parse::<u64>().ok().map(|number| format!("{key}={number}")),
        None => None,
    };
    listed.unwrap_or_else(|| option.to_owned())
}

/// A size, rounded up to whole pages as the kernel does.
fn kibibytes(size: &str) -> Option<u64> {
    let digits = size.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "g", "t"].iter().position(|unit| unit.eq_ignore_ascii_case(&size[digits.len()..]))?;
    Some(digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))?.div_ceil(4096) * 4)
}
