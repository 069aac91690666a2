//! ZMTP 2.0 and 3.1 with the NULL mechanism, which is the part of ZeroMQ that Salt uses. Its connections carry
//! `transport: tcp` too.

mod blocking;
mod connection;
mod machine;

use std::io;
use std::time::Duration;

pub use blocking::BlockingConnection;
pub use connection::Connection;
pub use machine::{Message, Role};
use socket2::{SockRef, TcpKeepalive};

/// Sends small messages at once, and has the kernel notice within about `timeout` that a peer is gone.
pub fn tune<'a>(socket: impl Into<SockRef<'a>>, timeout: Duration) -> io::Result<()> {
    let socket = socket.into();
    let step = (timeout / 6).max(Duration::from_secs(1));
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(step * 3).with_interval(step).with_retries(3))?;
    socket.set_tcp_user_timeout(Some(timeout))
}
