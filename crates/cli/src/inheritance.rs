//! What the program inherits from whatever started it.

use nix::libc;
use nix::unistd::{AccessFlags, Uid, User, access};

/// Makes up for what a service manager or a wrapper may have left wrong.
///
/// # Safety
///
/// No other thread may be running.
pub(crate) unsafe fn repair_environment() {
    // systemd and cloud-init give no `HOME`. Salt sets it, and `git` and `pip` need it.
    if std::env::var_os("HOME").is_none()
        && let Ok(Some(user)) = User::from_uid(Uid::current())
    {
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var("HOME", user.dir) };
    }
    // A `TMPDIR` may outlive its directory, or be another user's.
    if std::env::var_os("TMPDIR")
        .is_some_and(|directory| access(&*directory, AccessFlags::W_OK | AccessFlags::X_OK).is_err())
    {
        _ = tempfile::env::override_temp_dir("/tmp".as_ref());
    }
    // SAFETY: the one handler does nothing.
    unsafe {
        // Were it ignored, the kernel would discard each command's exit status.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        // A write past `ulimit -f` then fails its state, and does not end the run. Commands would inherit `SIG_IGN`.
        libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t);
    }
}

extern "C" fn do_nothing(_signal: libc::c_int) {}
