//! A connection on tokio. Every method can be cancelled without losing a byte.

use std::io::{self, ErrorKind};

use tokio::net::TcpStream;

use super::machine::{Machine, Message, Role};
use crate::Transport;

pub struct Connection {
    stream: TcpStream,
    machine: Machine,
}

fn unless_blocked<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(T::default()) } else { Err(error) })
}

impl Connection {
    /// Shakes hands. The caller sets the deadline.
    pub async fn open(transport: Transport, stream: TcpStream, role: Role<'_>) -> io::Result<Self> {
        let mut connection = Self { stream, machine: Machine::over(transport, role) };
        while !connection.machine.is_open() {
            connection.fill().await?;
            connection.machine.shake()?;
        }
        connection.flush().await?;
        Ok(connection)
    }

    /// Who a subscriber claims to be.
    pub fn peer_identity(&self) -> &[u8] {
        &self.machine.peer_identity
    }

    /// Lowers the size of the largest message that is taken.
    pub fn set_limit(&mut self, limit: usize) {
        self.machine.limit = limit;
    }

    /// How many bytes of an unfinished message are held.
    pub fn buffered(&self) -> usize {
        self.machine.buffered()
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        while !self.machine.unsent().is_empty() {
            self.stream.writable().await?;
            let size = unless_blocked(self.stream.try_write(self.machine.unsent()))?;
            self.machine.mark_sent(size);
        }
        Ok(())
    }

    /// Sends what is queued, then reads once. With [`Self::take`], it lets a server meter a slow or large message.
    pub async fn fill(&mut self) -> io::Result<()> {
        self.flush().await?;
        // A peer that never pauses must not keep the thread from other tasks.
        tokio::task::coop::consume_budget().await;
        self.stream.readable().await?;
        unless_blocked(self.machine.fill(|room| self.stream.try_read(room)))
    }

    /// Waits for the peer to hang up. If it sends more first, that is left unread, and this waits for ever.
    pub async fn closed(&self) {
        if self.stream.peek(&mut [0]).await.is_ok_and(|size| size > 0) {
            std::future::pending().await
        }
    }

    /// A message that has arrived whole.
    pub fn take(&mut self) -> io::Result<Option<Message>> {
        self.machine.next()
    }

    pub async fn receive(&mut self) -> io::Result<Message> {
        loop {
            match self.take()? {
                Some(message) => return Ok(message),
                None => self.fill().await?,
            }
        }
    }

    pub async fn send(&mut self, envelope: &[Vec<u8>], body: &[u8]) -> io::Result<()> {
        self.machine.queue(envelope, body);
        self.flush().await
    }

    /// Sends a request and awaits its reply. If this is cancelled, drop the connection, as the reply may still come.
    pub async fn request(&mut self, body: &[u8]) -> io::Result<Vec<u8>> {
        self.send(&[Vec::new()], body).await?;
        Ok(self.receive().await?.body)
    }
}
