//! Keeping all descriptors but the standard three from a command, as Salt does. A service that a command starts would
//! otherwise hold for ever the lock of a `flock` around the run.

use std::os::fd::RawFd;
use std::sync::LazyLock;

use nix::libc;

const FIRST: RawFd = 3;

/// The descriptors that a child has to close.
pub(super) enum Others {
    All,
    /// Before Linux 5.9, or where a container forbids `close_range`.
    Listed(Vec<RawFd>),
}

impl Others {
    pub fn find() -> Self {
        // SAFETY: no descriptor has that number.
        static CLOSES_RANGES: LazyLock<bool> = LazyLock::new(|| unsafe { close_from(RawFd::MAX) });
        if *CLOSES_RANGES {
            return Self::All;
        }
        let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let numbers = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Self::Listed(numbers.filter(|number| *number >= FIRST).collect())
    }

    /// # Safety
    ///
    /// Nothing in this process may use them afterwards.
    pub unsafe fn close(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::All => _ = close_from(FIRST),
                Self::Listed(numbers) => numbers.iter().for_each(|number| _ = libc::close(*number)),
            }
        }
    }
}

unsafe fn close_from(first: RawFd) -> bool {
    // SAFETY: the caller has no more use for them.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 }
}
