//! Salt's core grains, read from the kernel and from files.
//!
//! Salt runs a dozen programs for these. Here only three may run: `systemctl` and `lspci`, whose answers are kept in
//! the cache directory, and `lvm`, on a machine that has volumes.

mod hardware;
mod network;
mod os;
mod system;
mod virtualization;

use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::Dict;
pub use os::distribution;

use crate::{Attributes, Command, Host};

/// All core grains: [`local`] and [`resolved`] together. `opts` are the minion's options.
pub fn detect(opts: &Dict) -> Dict {
    let grains = local(opts);
    grains.update(&resolved(opts));
    grains
}

/// The grains that need no name server.
pub fn local(opts: &Dict) -> Dict {
    let probe = Probe { host: Host::new(), opts, grains: distribution(Path::new("/")) };
    system::add(&probe);
    os::add_architecture(&probe.grains);
    let cpu_info = read("/proc/cpuinfo").unwrap_or_default();
    hardware::add(&probe, &cpu_info);
    virtualization::add(&probe, &cpu_info);
    network::add(&probe.grains);
    probe.grains
}

/// `fqdn`, `host`, `domain`, `fqdn_ip4`, `fqdn_ip6` and `fqdns`. They wait on DNS, as Salt's do, for whatever
/// `/etc/hosts` does not say.
pub fn resolved(opts: &Dict) -> Dict {
    network::resolved(is_enabled(opts, "enable_fqdns_grains"))
}

/// What the parts share while they fill in the grains.
struct Probe<'a> {
    host: Host,
    opts: &'a Dict,
    grains: Dict,
}

impl Probe<'_> {
    fn output(&self, program: &Path, args: &[&str]) -> Option<String> {
        let command = Command::new(program).args(args).stdin("").timeout(Duration::from_secs(10));
        Some(self.host.probe(&command).ok()?.check().ok()?.stdout_text().into_owned())
    }

    /// A program's output, kept until the program or `key` changes.
    fn cached_output(&self, program: &Path, args: &[&str], key: &str) -> Option<String> {
        let installed = self.host.stat(program).ok()??;
        let stamp = format!("{:?} {} {key}\n", installed.modified, installed.size);
        let Some(directory) = self.opts.get_str("cachedir").map(|cache| PathBuf::from(&*cache).join("probes")) else {
            return self.output(program, args);
        };
        let file = directory.join(program.file_name()?);
        if let Some(kept) = std::fs::read_to_string(&file).ok().as_ref().and_then(|kept| kept.strip_prefix(&stamp)) {
            return Some(kept.to_owned());
        }
        let output = self.output(program, args)?;
        if self.opts.flag("__read_only") {
            return Some(output);
        }
        // A cache that cannot be written costs only time.
        let _ = self
            .host
            .make_dirs(&directory, Attributes::default())
            .and_then(|()| self.host.write(file, &(stamp + &output)));
        Some(output)
    }
}

fn is_enabled(opts: &Dict, option: &str) -> bool {
    opts.get(option).is_none_or(|value| value.is_truthy())
}

/// A small file's text, trimmed.
fn read(path: impl AsRef<Path>) -> Option<String> {
    use std::io::Read;
    // Files in /proc claim to be empty, so without room to start with they would be read 32 bytes at a time.
    let mut bytes = Vec::with_capacity(4096);
    std::fs::File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
}

fn exists(path: impl AsRef<Path>) -> bool {
    path.as_ref().exists()
}

/// What is in a directory, in the order that it gives.
fn entries(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The `key: value` lines of a text, trimmed.
fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim(), value.trim()))
}
