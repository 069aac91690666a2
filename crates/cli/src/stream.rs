//! Standard output and standard error, which may be closed, full or not blocking.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicUsize, Ordering};

use natron_data::{Result, error};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

/// Writes with no lock and no buffer, so that threads and forked states can share a stream.
pub(crate) fn write(stream: impl AsFd, text: &str) -> io::Result<()> {
    let mut bytes = text.as_bytes();
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}

/// Prints a line. A reader that has gone away, such as `head`, is not an error.
pub(crate) fn print(text: &str) -> Result<()> {
    match write(io::stdout(), text).and_then(|()| write(io::stdout(), "\n")) {
        Err(problem) if problem.kind() != ErrorKind::BrokenPipe => Err(error!("cannot write the output: {problem}")),
        _ => Ok(()),
    }
}

/// Prints a line on standard error, over any line of progress.
pub(crate) fn note(text: &str) {
    _ = write(io::stderr(), &format!("{}{text}\n", eraser()));
}

const ERASE_LINE: &str = "\r\x1b[K";

/// How many lines of progress are on the terminal.
static STATUS_LINES: AtomicUsize = AtomicUsize::new(0);

/// What clears them, and leaves the cursor where the first began.
fn eraser() -> String {
    vec![ERASE_LINE; STATUS_LINES.swap(0, Ordering::Relaxed)].join("\x1b[A")
}

/// Shows lines of progress on a terminal's standard error, in place of the last.
pub(crate) fn show_status(text: &str) {
    // Wrapping is off while they are written, so a long ID is cut short and each takes one row.
    _ = write(io::stderr(), &format!("{}{ERASE_LINE}\x1b[?7l{text}\x1b[?7h", eraser()));
    STATUS_LINES.store(text.split('\n').count(), Ordering::Relaxed);
}

pub(crate) fn erase_status() {
    _ = write(io::stderr(), &eraser());
}
