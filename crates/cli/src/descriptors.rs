//! The file descriptors that the program was started with.

use nix::libc;

/// Keeps all but the standard three from commands, as Salt does. A service that a command starts would otherwise hold
/// the lock of `flock` for ever.
pub(crate) fn withhold() {
    // SAFETY: both calls only set a flag, and fail on a number that is not open.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 {
            return;
        }
        // Before Linux 5.11.
        let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        for number in open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|number| *number > 2) {
            libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}
