//! A requester's connection for code that has no runtime, such as a job.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;

use super::machine::{Machine, Role};
use crate::Transport;

/// It waits as long as its stream's timeouts allow. After an error, drop it.
pub struct BlockingConnection {
    stream: TcpStream,
    machine: Machine,
}

impl BlockingConnection {
    pub fn open(transport: Transport, stream: TcpStream) -> io::Result<Self> {
        let mut connection = Self { stream, machine: Machine::over(transport, Role::Requester) };
        while !connection.machine.is_open() {
            connection.exchange()?;
            connection.machine.shake()?;
        }
        Ok(connection)
    }

    pub fn request(&mut self, body: &[u8]) -> io::Result<Vec<u8>> {
        self.machine.queue(&[Vec::new()], body);
        loop {
            self.exchange()?;
            if let Some(reply) = self.machine.next()? {
                return Ok(reply.body);
            }
        }
    }

    fn exchange(&mut self) -> io::Result<()> {
        self.stream.write_all(self.machine.unsent())?;
        self.machine.mark_sent(self.machine.unsent().len());
        match self.machine.fill(|room| self.stream.read(room)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::TimedOut.into()),
            outcome => outcome,
        }
    }
}
