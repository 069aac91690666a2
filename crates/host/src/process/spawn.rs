//! Starting a process.
//!
//! The standard library's way copies the environment twice, maps a stack and makes 130 system calls for each process.
//! To close the descriptors that we inherited, it would have to fork as well.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicI32, Ordering};

use nix::libc;
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::process::{Gid, Pid, Uid};

use super::child::Child;
use super::descriptors::Others;
use super::texts::Texts;

/// The child only makes system calls.
const STACK_SIZE: usize = 32 << 10;
/// Natron handles none of the real-time signals above these.
const SIGNALS: std::ops::Range<c_int> = 1..32;

pub(super) struct Account {
    pub gid: Gid,
    /// With all of that user's groups.
    pub user: Option<(Uid, Vec<Gid>)>,
}

/// A process that is ready to start.
pub(super) struct Launch<'a> {
    pub program: &'a OsStr,
    pub folder: &'a OsStr,
    /// Starting with the program's name.
    pub args: Texts,
    pub variables: Texts,
    pub account: Option<Account>,
    pub has_own_group: bool,
    /// Its standard input, output and error, unless they are ours.
    pub streams: [Option<OwnedFd>; 3],
}

/// All that the child reads, since it may not allocate.
struct Orders<'a> {
    launch: &'a Launch<'a>,
    program: *const c_char,
    folder: *const c_char,
    args: Vec<*const c_char>,
    variables: Vec<*const c_char>,
    others: Others,
    mask: MaybeUninit<libc::sigset_t>,
    /// Where it leaves the reason that it could not start.
    error: &'a AtomicI32,
}

impl Launch<'_> {
    /// Returns once the program has started, and closes our copies of its streams.
    pub fn spawn(self) -> io::Result<Child> {
        // A process that becomes another user's must not be able to write to our memory, so it gets a copy.
        let shared = self.account.as_ref().map(|_| SharedNumber::new()).transpose()?;
        let flags = libc::SIGCHLD | libc::CLONE_VFORK | if shared.is_some() { 0 } else { libc::CLONE_VM };
        let (paths, own) = (Texts::from_iter([self.program, self.folder]), AtomicI32::new(0));
        let path_addresses = paths.addresses()?;
        let mut orders = Orders {
            launch: &self,
            program: path_addresses[0],
            folder: path_addresses[1],
            args: self.args.addresses()?,
            variables: self.variables.addresses()?,
            others: Others::find(),
            mask: MaybeUninit::zeroed(),
            error: shared.as_ref().map_or(&own, SharedNumber::get),
        };
        let mut stack = MaybeUninit::<[u128; STACK_SIZE / 16]>::uninit();
        // SAFETY: this thread sleeps until the child has started the program or ended, so the orders and the stack
        // outlive its use of them. Signals stay blocked in the child until it has dropped our handlers.
        let pid = unsafe {
            let mut all = MaybeUninit::zeroed();
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), orders.mask.as_mut_ptr());
            let top = stack.as_mut_ptr().add(1).cast();
            let pid = libc::clone(child, top, flags, (&raw const orders).cast_mut().cast());
            let pid = Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
            libc::pthread_sigmask(libc::SIG_SETMASK, orders.mask.as_ptr(), null_mut());
            pid
        };
        let mut child = Child::new(pid?);
        match orders.error.load(Ordering::Acquire) {
            0 => Ok(child),
            error => child.wait().and(Err(io::Error::from_raw_os_error(error))),
        }
    }
}

extern "C" fn child(orders: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes its orders, and waits.
    let orders = unsafe { &*orders.cast::<Orders<'_>>() };
    let Err(error) = orders.carry_out();
    orders.error.store(error.raw_os_error().unwrap_or(libc::EINVAL), Ordering::Release);
    127
}

impl Orders<'_> {
    /// Runs in the child, where another thread may hold any lock.
    fn carry_out(&self) -> io::Result<std::convert::Infallible> {
        let check = |returned: c_int| if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) };
        // SAFETY: these are system calls, with texts and lists that `Texts` has ended. The streams are numbered above 2,
        // because a Rust program starts with those three open.
        unsafe {
            for signal in SIGNALS {
                let mut action: libc::sigaction = std::mem::zeroed();
                libc::sigaction(signal, null(), &mut action);
                // What is ignored stays so, as under `nohup`. These two we ignored for our own sake.
                let is_ours = matches!(signal, libc::SIGPIPE | libc::SIGXFSZ);
                if is_ours || !matches!(action.sa_sigaction, libc::SIG_DFL | libc::SIG_IGN) {
                    libc::signal(signal, libc::SIG_DFL);
                }
            }
            for (number, stream) in (0..).zip(&self.launch.streams) {
                stream.iter().try_for_each(|stream| check(libc::dup2(stream.as_raw_fd(), number)))?;
            }
            self.others.close();
            if self.launch.has_own_group {
                check(libc::setpgid(0, 0))?;
            }
            check(libc::chdir(self.folder))?;
            self.launch.account.iter().try_for_each(Account::assume)?;
            libc::pthread_sigmask(libc::SIG_SETMASK, self.mask.as_ptr(), null_mut());
            libc::execve(self.program, self.args.as_ptr(), self.variables.as_ptr());
        }
        Err(io::Error::last_os_error())
    }
}

impl Account {
    /// The C library's functions would wait for our other threads, which the child does not have.
    fn assume(&self) -> Result<(), Errno> {
        rustix::thread::set_thread_gid(self.gid)?;
        let Some((uid, groups)) = &self.user else { return Ok(()) };
        rustix::thread::set_thread_groups(groups)?;
        rustix::thread::set_thread_uid(*uid)
    }
}

/// A number that is still shared with a child that has a copy of all else.
struct SharedNumber(*mut c_void);

impl SharedNumber {
    fn new() -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address.
        Ok(Self(unsafe { rustix::mm::mmap_anonymous(null_mut(), size_of::<AtomicI32>(), access, MapFlags::SHARED) }?))
    }

    fn get(&self) -> &AtomicI32 {
        // SAFETY: the page starts as zeroes, and is mapped for as long as `self` lives.
        unsafe { &*self.0.cast() }
    }
}

impl Drop for SharedNumber {
    fn drop(&mut self) {
        // SAFETY: `new` mapped it, and nothing borrows it any more.
        _ = unsafe { rustix::mm::munmap(self.0, size_of::<AtomicI32>()) };
    }
}
