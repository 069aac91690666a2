//! What a job asks of the kernel and the resolver, apart from files, accounts and programs.

use std::ffi::OsString;
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::{Result, bail, error};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};
pub use tempfile::{TempDir, TempPath};

use crate::network::{self, Family, Interface};
use crate::{Attributes, Host, failure};

/// The size of a page of memory, in bytes. On arm64 it depends on how the kernel was built.
pub fn page_size() -> u64 {
    let size = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE);
    size.ok().flatten().expect("Linux always has a page size").unsigned_abs()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Udp,
}

/// What `statvfs` says of a file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileSystemUsage {
    /// The size that is best for reading and writing.
    pub block_size: u64,
    /// The unit of the counts of blocks.
    pub fragment_size: u64,
    pub blocks: u64,
    pub blocks_free: u64,
    /// Free blocks that are not reserved for root.
    pub blocks_available: u64,
    pub inodes: u64,
    pub inodes_free: u64,
    pub inodes_available: u64,
    pub flags: u64,
    pub max_name_length: u64,
}

/// The real machine, or a fake one.
pub(crate) trait System {
    fn ids(&self) -> (u32, u32);
    fn variable(&self, name: &std::ffi::OsStr) -> Option<OsString>;
    fn variables(&self) -> Vec<(OsString, OsString)>;
    /// Where temporary files go, given the directory that was asked for.
    fn temporary_directory(&self, wanted: Option<&Path>) -> PathBuf;
    fn sleep(&self, duration: Duration);
    fn signal(&self, pid: Pid, signal: Signal) -> rustix::io::Result<()>;
    fn usage(&self, path: &Path) -> io::Result<FileSystemUsage>;
    fn total_memory(&self) -> u64;
    fn interfaces(&self) -> Vec<Interface>;
    fn hostname(&self) -> String;
    fn fqdn(&self) -> String;
    fn fqdns(&self) -> Vec<String>;
    /// In the resolver's order of preference.
    fn resolve(&self, name: &str) -> Vec<IpAddr>;
    fn connect(&self, protocol: Protocol, peer: SocketAddr, timeout: Duration) -> io::Result<()>;
    fn broadcast(&self, peer: SocketAddr, datagram: &[u8]) -> io::Result<()>;
}

impl Host {
    pub(crate) fn system(&self) -> &dyn System {
        match &self.fake {
            Some(fake) => &**fake,
            None => &Real,
        }
    }

    /// Waits. A preview does not.
    pub fn sleep(&self, duration: Duration) {
        if !self.is_preview() {
            self.system().sleep(duration);
            // Whoever waits expects something to change meanwhile.
            self.forget();
        }
    }

    /// Signals a process, and returns whether it was there. A preview refuses.
    pub fn signal(&self, pid: u32, signal: i32) -> Result<bool> {
        let target = i32::try_from(pid).ok().and_then(Pid::from_raw);
        let target = target.ok_or_else(|| error!("{pid} is not the ID of a process"))?;
        let signal = Signal::from_named_raw(signal).ok_or_else(|| error!("there is no signal {signal}"))?;
        if self.is_preview() {
            bail!("a preview cannot signal a process");
        }
        self.forget();
        match self.system().signal(target, signal) {
            Ok(()) => Ok(true),
            Err(Errno::SRCH) => Ok(false),
            Err(cause) => bail!("cannot signal the process {pid}: {cause}"),
        }
    }

    /// The size and free space of the file system that holds a path.
    pub fn file_system_usage(&self, path: impl AsRef<Path>) -> Result<FileSystemUsage> {
        let path = path.as_ref();
        self.system().usage(path).map_err(|cause| failure("examine", path, &cause))
    }

    /// In bytes.
    pub fn total_memory(&self) -> u64 {
        self.system().total_memory()
    }

    /// A private file that a command needs for a moment, in `directory` or else the system's temporary one. It gets
    /// `attributes` once it is whole. It is real even in a preview, and is removed when dropped.
    pub fn temporary_file(
        &self,
        directory: Option<&Path>,
        suffix: &str,
        content: &mut dyn Read,
        attributes: Attributes,
    ) -> Result<TempPath> {
        let directory = self.system().temporary_directory(directory);
        let failed = |cause| failure("write a temporary file in", &directory, &cause);
        let mut builder = tempfile::Builder::new();
        let mut file = builder.prefix("__natron.tmp.").suffix(suffix).tempfile_in(&directory).map_err(failed)?;
        io::copy(content, &mut file).map_err(failed)?;
        self.on_real_machine(|| self.set_attributes(file.path(), attributes))?;
        Ok(file.into_temp_path())
    }

    /// As [`Host::temporary_file`], an empty directory.
    pub fn temporary_directory(&self) -> Result<TempDir> {
        let parent = self.system().temporary_directory(None);
        tempfile::tempdir_in(&parent).map_err(|cause| failure("make a temporary directory in", &parent, &cause))
    }

    pub fn interfaces(&self) -> Vec<Interface> {
        self.system().interfaces()
    }

    /// The kernel's name for this machine.
    pub fn hostname(&self) -> String {
        self.system().hostname()
    }

    /// This machine's canonical name, from the resolver, or else its plain one.
    pub fn fqdn(&self) -> String {
        self.system().fqdn()
    }

    /// The names that the resolver has for this machine's addresses, other than loopback, sorted.
    pub fn fqdns(&self) -> Vec<String> {
        self.system().fqdns()
    }

    /// The addresses that the resolver has for a name, in its order of preference.
    pub fn resolve(&self, name: &str, family: Option<Family>) -> Vec<IpAddr> {
        let mut addresses = self.system().resolve(name);
        addresses.retain(|address| family.is_none_or(|family| Family::of(*address) == family));
        addresses
    }

    /// Whether a port accepts a TCP connection, or answers a UDP datagram.
    pub fn can_connect(&self, protocol: Protocol, peer: SocketAddr, timeout: Duration) -> bool {
        self.system().connect(protocol, peer, timeout).is_ok()
    }

    /// Sends one datagram, to an address that may be a broadcast one.
    pub fn broadcast(&self, peer: SocketAddr, datagram: &[u8]) -> Result<()> {
        self.system().broadcast(peer, datagram).map_err(|cause| error!("cannot send to {}: {cause}", peer.ip()))
    }
}

struct Real;

impl System for Real {
    fn ids(&self) -> (u32, u32) {
        (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
    }

    fn variable(&self, name: &std::ffi::OsStr) -> Option<OsString> {
        std::env::var_os(name)
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        std::env::vars_os().collect()
    }

    fn temporary_directory(&self, wanted: Option<&Path>) -> PathBuf {
        wanted.map_or_else(tempfile::env::temp_dir, Path::to_owned)
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn signal(&self, pid: Pid, signal: Signal) -> rustix::io::Result<()> {
        rustix::process::kill_process(pid, signal)
    }

    fn usage(&self, path: &Path) -> io::Result<FileSystemUsage> {
        let found = rustix::fs::statvfs(path)?;
        Ok(FileSystemUsage {
            block_size: found.f_bsize,
            fragment_size: found.f_frsize,
            blocks: found.f_blocks,
            blocks_free: found.f_bfree,
            blocks_available: found.f_bavail,
            inodes: found.f_files,
            inodes_free: found.f_ffree,
            inodes_available: found.f_favail,
            flags: found.f_flag.bits(),
            max_name_length: found.f_namemax,
        })
    }

    fn total_memory(&self) -> u64 {
        let system = rustix::system::sysinfo();
        system.totalram * u64::from(system.mem_unit)
    }

    fn interfaces(&self) -> Vec<Interface> {
        network::interfaces()
    }

    fn hostname(&self) -> String {
        network::hostname()
    }

    fn fqdn(&self) -> String {
        network::fqdn()
    }

    fn fqdns(&self) -> Vec<String> {
        network::fqdns(&network::interfaces())
    }

    fn resolve(&self, name: &str) -> Vec<IpAddr> {
        (name, 0).to_socket_addrs().into_iter().flatten().map(|peer| peer.ip()).collect()
    }

    fn connect(&self, protocol: Protocol, peer: SocketAddr, timeout: Duration) -> io::Result<()> {
        if protocol == Protocol::Tcp {
            return TcpStream::connect_timeout(&peer, timeout).map(drop);
        }
        let socket = udp_socket(peer)?;
        socket.set_read_timeout(Some(timeout))?;
        socket.connect(peer)?;
        socket.send(b"natron")?;
        socket.recv(&mut [0; 255]).map(drop)
    }

    fn broadcast(&self, peer: SocketAddr, datagram: &[u8]) -> io::Result<()> {
        let socket = udp_socket(peer)?;
        socket.set_broadcast(true)?;
        socket.send_to(datagram, peer).map(drop)
    }
}

fn udp_socket(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any: IpAddr = if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    UdpSocket::bind((any, 0))
}
