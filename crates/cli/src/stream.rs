//! Standard output and standard error, which may be closed, full or not blocking.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;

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
    _ = write(io::stderr(), &format!("{}{text}\n", crate::progress::eraser()));
}
