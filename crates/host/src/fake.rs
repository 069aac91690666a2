//! A machine that exists only in memory, on which a test can run any function as root.
//!
//! Its files are a preview's overlay with no disk behind it, and its accounts are read from its own `/etc/passwd` and
//! `/etc/group`. No program is started and no packet is sent: the test's [`Script`] answers in their place.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use natron_data::Result;
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use crate::files::Overlay;
use crate::network::{Address, Interface};
use crate::system::{FileSystemUsage, Protocol, System};
use crate::{Command, Host, Output};

/// A program that would have been started, or a system call in round brackets, such as `(signal) 15 4321`.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// The program, and then its arguments.
    pub words: Vec<String>,
    /// False for one that only looks.
    pub is_change: bool,
    pub runas: Option<String>,
    pub cwd: Option<String>,
    pub env: BTreeMap<String, String>,
    pub stdin: Option<Vec<u8>>,
}

/// What the machine's programs do.
pub trait Script {
    /// It may write to the machine, as the program would.
    fn run(&self, invocation: &Invocation) -> Output;
}

pub struct FakeMachine {
    pub(crate) files: RefCell<Overlay>,
    /// The one directory that is on the real disk, for what a job keeps for itself.
    pub(crate) real_directory: PathBuf,
    environment: BTreeMap<OsString, OsString>,
    script: Rc<dyn Script>,
}

impl FakeMachine {
    /// An empty machine, but for `real_directory`, which it has at the same path. That path must hold no link.
    pub fn new(
        real_directory: &Path,
        environment: BTreeMap<OsString, OsString>,
        script: Rc<dyn Script>,
    ) -> Result<Rc<Self>> {
        let files = Overlay::detached(real_directory).map_err(|cause| crate::failure("use", real_directory, &cause))?;
        Ok(Rc::new(Self { files: RefCell::new(files), real_directory: real_directory.to_owned(), environment, script }))
    }

    /// A job's view of it.
    pub fn host(self: &Rc<Self>) -> Host {
        Host { fake: Some(self.clone()), ..Host::default() }
    }

    pub(crate) fn run(&self, command: &Command, runas: Option<&str>, is_change: bool) -> Output {
        let text = |word: &OsStr| word.to_string_lossy().into_owned();
        self.script.run(&Invocation {
            words: [&command.program].into_iter().chain(&command.args).map(|word| text(word)).collect(),
            is_change,
            runas: runas.map(str::to_owned),
            cwd: command.cwd.as_ref().map(|directory| text(directory.as_os_str())),
            env: command.env.iter().map(|(name, value)| (text(name), text(value))).collect(),
            stdin: command.stdin.clone(),
        })
    }

    /// The lines of one of its files. A missing file has none.
    pub(crate) fn lines(&self, path: &str) -> Vec<String> {
        let text = self.files.borrow().text(Path::new(path));
        text.iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
    }

    /// Whether the script lets a system call succeed.
    fn call(&self, line: String, is_change: bool) -> bool {
        let words = line.split(' ').map(str::to_owned).collect();
        self.script.run(&Invocation { words, is_change, ..Invocation::default() }).success()
    }

    /// Each address in `/etc/hosts`, with its names.
    fn hosts(&self) -> Vec<(IpAddr, Vec<String>)> {
        let entry = |line: &String| {
            let mut words = line.split_whitespace();
            Some((words.next()?.parse().ok()?, words.map(str::to_owned).collect()))
        };
        self.lines("/etc/hosts").iter().filter_map(entry).collect()
    }
}

impl System for FakeMachine {
    fn ids(&self) -> (u32, u32) {
        (0, 0)
    }

    fn variable(&self, name: &OsStr) -> Option<OsString> {
        self.environment.get(name).cloned()
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        self.environment.clone().into_iter().collect()
    }

    fn temporary_directory(&self, _wanted: Option<&Path>) -> PathBuf {
        self.real_directory.clone()
    }

    fn sleep(&self, duration: Duration) {
        self.call(format!("(sleep) {}", duration.as_secs_f64()), true);
    }

    fn signal(&self, pid: Pid, signal: Signal) -> rustix::io::Result<()> {
        let is_there = self.call(format!("(signal) {} {}", signal.as_raw(), pid.as_raw_nonzero()), true);
        if is_there { Ok(()) } else { Err(Errno::SRCH) }
    }

    /// Every file system has 10 GiB, of which 6 are used and one is reserved.
    fn usage(&self, _path: &Path) -> io::Result<FileSystemUsage> {
        const GIBIBYTE: u64 = (1 << 30) / 4096;
        Ok(FileSystemUsage {
            block_size: 4096,
            fragment_size: 4096,
            blocks: 10 * GIBIBYTE,
            blocks_free: 4 * GIBIBYTE,
            blocks_available: 3 * GIBIBYTE,
            inodes: 1000,
            inodes_free: 750,
            inodes_available: 750,
            flags: 0,
            max_name_length: 255,
        })
    }

    fn total_memory(&self) -> u64 {
        4 << 30
    }

    fn interfaces(&self) -> Vec<Interface> {
        let v4 = |ip: [u8; 4], prefix, broadcast: Option<[u8; 4]>, label: &str| Address {
            ip: ip.into(),
            prefix,
            broadcast: broadcast.map(IpAddr::from),
            label: Some(label.to_owned()),
            scope: "global",
            secondary: false,
        };
        let v6 = |ip: [u16; 8], prefix, scope| Address {
            ip: ip.into(),
            prefix,
            broadcast: None,
            label: None,
            scope,
            secondary: false,
        };
        let interface = |name: &str, hardware_address: &str, addresses| Interface {
            name: name.to_owned(),
            up: true,
            hardware_address: Some(hardware_address.to_owned()),
            parent: None,
            addresses,
        };
        let loopback = vec![v4([127, 0, 0, 1], 8, None, "lo"), v6([0, 0, 0, 0, 0, 0, 0, 1], 128, "host")];
        let ethernet = vec![
            v4([10, 0, 0, 5], 24, Some([10, 0, 0, 255]), "eth0"),
            v6([0x2001, 0xdb8, 0, 0, 0, 0, 0, 5], 64, "global"),
        ];
        vec![interface("lo", "00:00:00:00:00:00", loopback), interface("eth0", "52:54:00:12:34:56", ethernet)]
    }

    fn hostname(&self) -> String {
        self.lines("/proc/sys/kernel/hostname").concat()
    }

    fn fqdn(&self) -> String {
        let hostname = self.hostname();
        let names = self.hosts().into_iter().map(|(_, names)| names).find(|names| names.contains(&hostname));
        names.map_or(hostname, |names| names[0].clone())
    }

    fn fqdns(&self) -> Vec<String> {
        let addresses = crate::network::addresses(&self.interfaces());
        let entries = self.hosts().into_iter().filter(|(ip, _)| addresses.contains(ip) && !ip.is_loopback());
        entries.filter_map(|(_, names)| names.into_iter().next()).collect()
    }

    fn resolve(&self, name: &str) -> Vec<IpAddr> {
        if let Ok(address) = name.parse() {
            return vec![address];
        }
        let entries = self.hosts().into_iter().filter(|(_, names)| names.iter().any(|known| known == name));
        entries.map(|(address, _)| address).collect()
    }

    fn connect(&self, protocol: Protocol, peer: SocketAddr, _timeout: Duration) -> io::Result<()> {
        let is_open = self.call(format!("(connect) {protocol:?} {peer}").to_lowercase(), false);
        if is_open { Ok(()) } else { Err(ErrorKind::ConnectionRefused.into()) }
    }

    fn broadcast(&self, peer: SocketAddr, datagram: &[u8]) -> io::Result<()> {
        let hex: String = datagram.iter().map(|byte| format!("{byte:02x}")).collect();
        let is_sent = self.call(format!("(broadcast) {peer} {hex}"), true);
        if is_sent { Ok(()) } else { Err(ErrorKind::NetworkUnreachable.into()) }
    }
}
