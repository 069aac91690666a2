//! What a long-lived process asks of the system for itself.

/// Gives the system back what a daemon has freed. The C library would keep it for the next burst.
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it only returns free pages.
    unsafe {
        nix::libc::malloc_trim(0)
    };
}

/// Keeps this process alive through the signals that Salt's daemons survive. Commands that it starts still end on them.
pub fn survive_signals() {
    use nix::libc;
    extern "C" fn do_nothing(_: libc::c_int) {}
    for signal in [libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2] {
        // SAFETY: the handler touches nothing.
        unsafe { libc::signal(signal, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
}
