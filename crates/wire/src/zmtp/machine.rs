//! The protocol's state, apart from any socket: bytes in, messages and bytes out.

use std::io::{self, ErrorKind};

use crate::tcp::{self, Framer, Transport};

const SIGNATURE: [u8; 10] = [0xff, 0, 0, 0, 0, 0, 0, 0, 1, 0x7f];
/// The revision that means ZMTP 2.0.
const REVISION_2: u8 = 1;
const REVISION_3: u8 = 3;
const GREETING_3: usize = 64;

const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

/// Commands, and the frames before a message's body, are small.
const MAX_SMALL: usize = 1024;
const MAX_ENVELOPE: usize = 3;

/// The kind of socket that this end plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role<'a> {
    /// Greets as ZMTP 2.0, the version in which a subscriber says who it is.
    Publisher,
    Subscriber {
        identity: &'a str,
    },
    Router,
    Requester,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Message {
    /// The frames before the body: a request's delimiter, or a topic.
    pub envelope: Vec<Vec<u8>>,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Revision,
    Greeting,
    /// Awaits the READY command, or 2.0's identity frame.
    Introduction,
    Open,
}

pub(super) struct Machine {
    role: Role<'static>,
    own_identity: Vec<u8>,
    /// Under `transport: tcp`, this takes the place of ZMTP's greeting and frames.
    tcp: Option<Framer>,
    is_old: bool,
    stage: Stage,
    input: Vec<u8>,
    envelope: Vec<Vec<u8>>,
    output: Vec<u8>,
    written: usize,
    pub peer_identity: Vec<u8>,
    pub limit: usize,
}

fn fault(what: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what)
}

impl Machine {
    pub fn new(role: Role<'_>) -> Self {
        let (role, identity) = match role {
            Role::Publisher => (Role::Publisher, ""),
            Role::Subscriber { identity } => (Role::Subscriber { identity: "" }, identity),
            Role::Router => (Role::Router, ""),
            Role::Requester => (Role::Requester, ""),
        };
        let is_old = role == Role::Publisher;
        Self {
            role,
            own_identity: identity.into(),
            tcp: None,
            is_old,
            stage: Stage::Revision,
            input: Vec::new(),
            envelope: Vec::new(),
            output: [&SIGNATURE[..], &[if is_old { REVISION_2 } else { REVISION_3 }]].concat(),
            written: 0,
            peer_identity: Vec::new(),
            limit: crate::MAX_MESSAGE,
        }
    }

    pub fn over(transport: Transport, role: Role<'_>) -> Self {
        match transport {
            Transport::ZeroMq => Self::new(role),
            Transport::Tcp => {
                Self { tcp: Some(Framer::default()), stage: Stage::Open, output: Vec::new(), ..Self::new(role) }
            }
        }
    }

    pub fn is_open(&self) -> bool {
        self.stage == Stage::Open
    }

    /// How many bytes of an unfinished message are held.
    pub fn buffered(&self) -> usize {
        self.input.len()
    }

    /// Takes what one read gives. A frame's claimed size reserves nothing.
    pub fn fill(&mut self, read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<()> {
        let held = self.input.len();
        let size = if held < 4096 {
            let mut chunk = [0; 4096];
            read(&mut chunk).inspect(|size| self.input.extend_from_slice(&chunk[..*size]))
        } else {
            self.input.resize(held + held.min(256 << 10), 0);
            let size = read(&mut self.input[held..]);
            self.input.truncate(held + *size.as_ref().unwrap_or(&0));
            size
        };
        if size? == 0 {
            Err(io::Error::new(ErrorKind::UnexpectedEof, "the peer closed the connection"))
        } else {
            Ok(())
        }
    }

    pub fn unsent(&self) -> &[u8] {
        &self.output[self.written..]
    }

    pub fn mark_sent(&mut self, size: usize) {
        self.written += size;
        if self.written == self.output.len() {
            (self.output, self.written) = (Vec::new(), 0);
        }
    }

    pub fn queue(&mut self, envelope: &[Vec<u8>], body: &[u8]) {
        if self.tcp.is_some() {
            return tcp::frame(&mut self.output, envelope, body, self.role == Role::Publisher);
        }
        for frame in envelope {
            self.frame(MORE, frame);
        }
        self.frame(0, body);
    }

    fn frame(&mut self, flags: u8, body: &[u8]) {
        self.output.reserve(body.len() + 9);
        match u8::try_from(body.len()) {
            Ok(size) => self.output.extend([flags, size]),
            Err(_) => self.output.extend([flags | LONG].into_iter().chain((body.len() as u64).to_be_bytes())),
        }
        self.output.extend_from_slice(body);
    }

    /// Works through the input until the handshake ends.
    pub fn shake(&mut self) -> io::Result<()> {
        if self.stage == Stage::Revision {
            if self.input.first().is_some_and(|first| *first != SIGNATURE[0]) {
                return Err(fault("the peer does not speak ZMTP"));
            }
            let Some(&revision) = self.input.get(SIGNATURE.len()) else { return Ok(()) };
            self.is_old |= revision < REVISION_3;
            self.introduce();
            self.stage = Stage::Greeting;
        }
        if self.stage == Stage::Greeting {
            let size = if self.is_old { SIGNATURE.len() + 2 } else { GREETING_3 };
            let Some(greeting) = self.input.get(..size) else { return Ok(()) };
            if !self.is_old && !greeting[12..].starts_with(b"NULL\0") {
                return Err(fault("the peer asks for a ZMTP security mechanism"));
            }
            self.input.drain(..size);
            self.stage = Stage::Introduction;
        }
        if self.stage == Stage::Introduction {
            let Some((flags, body)) = self.take_frame()? else { return Ok(()) };
            if self.is_old {
                self.peer_identity = body;
            } else if flags & COMMAND == 0 || !body.starts_with(b"\x05READY") {
                return Err(fault("the peer refused the ZMTP handshake"));
            }
            if matches!(self.role, Role::Subscriber { .. }) {
                // Every version takes a subscription to everything in this form.
                self.frame(0, &[1]);
            }
            self.stage = Stage::Open;
        }
        Ok(())
    }

    fn introduce(&mut self) {
        let (number, name): (u8, &[u8]) = match self.role {
            Role::Publisher => (1, b"PUB"),
            Role::Subscriber { .. } => (2, b"SUB"),
            Role::Requester => (3, b"REQ"),
            Role::Router => (6, b"ROUTER"),
        };
        if self.is_old {
            let identity = std::mem::take(&mut self.own_identity);
            self.output.push(number);
            self.frame(0, &identity);
        } else {
            self.output.extend(b"\x01NULL".iter().chain([0; GREETING_3 - 16].iter()));
            self.frame(COMMAND, &[b"\x05READY\x0bSocket-Type\0\0\0", &[name.len() as u8][..], name].concat());
        }
    }

    fn take_frame(&mut self) -> io::Result<Option<(u8, Vec<u8>)>> {
        let Some((&flags, rest)) = self.input.split_first() else { return Ok(None) };
        let (start, size) = match (flags & LONG, rest.first(), rest.first_chunk()) {
            (0, Some(size), _) => (2, u64::from(*size)),
            (LONG, _, Some(size)) => (9, u64::from_be_bytes(*size)),
            _ => return Ok(None),
        };
        let limit = if flags & (MORE | COMMAND) == 0 && self.is_open() { self.limit } else { MAX_SMALL };
        if size > limit as u64 {
            return Err(fault(&format!("a frame of {size} bytes is past the limit of {limit}")));
        }
        let end = start + size as usize;
        if self.input.len() < end {
            return Ok(None);
        }
        // The buffer leaves with the frame, so an idle connection holds none.
        let later = self.input.split_off(end);
        let mut body = std::mem::replace(&mut self.input, later);
        body.drain(..start);
        Ok(Some((flags, body)))
    }

    /// The next whole message in the input. A PING is answered on the way.
    pub fn next(&mut self) -> io::Result<Option<Message>> {
        if let Some(framer) = &mut self.tcp {
            return framer.take(&mut self.input, self.limit, matches!(self.role, Role::Subscriber { .. }));
        }
        while let Some((flags, body)) = self.take_frame()? {
            if flags & COMMAND != 0 {
                let context = body.strip_prefix(b"\x04PING").and_then(|rest| rest.get(2..));
                if let Some(context) = context {
                    self.frame(COMMAND, &[b"\x04PONG", context].concat());
                }
            } else if flags & MORE == 0 {
                return Ok(Some(Message { envelope: std::mem::take(&mut self.envelope), body }));
            } else if self.envelope.len() < MAX_ENVELOPE {
                self.envelope.push(body);
            } else {
                return Err(fault("a message has too many parts"));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Moves some of one end's output to the other, and gives the messages that it completes.
    fn carry(from: &mut Machine, to: &mut Machine, most: usize) -> io::Result<Vec<Message>> {
        if !from.unsent().is_empty() {
            to.fill(|room| {
                let size = room.len().min(from.unsent().len()).min(most);
                room[..size].copy_from_slice(&from.unsent()[..size]);
                from.mark_sent(size);
                Ok(size)
            })?;
        }
        to.shake()?;
        std::iter::from_fn(|| to.is_open().then(|| to.next().transpose())?).collect()
    }

    fn connected(a: Role<'_>, b: Role<'_>, random: &mut fastrand::Rng) -> (Machine, Machine) {
        let mut a = Machine::new(a);
        let mut b = Machine::new(b);
        while !(a.is_open() && b.is_open() && a.unsent().is_empty() && b.unsent().is_empty()) {
            carry(&mut a, &mut b, random.usize(1..20)).unwrap();
            carry(&mut b, &mut a, random.usize(1..20)).unwrap();
        }
        (a, b)
    }

    #[test]
    fn messages_arrive_whole_however_they_are_split() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let (mut requester, mut router) = connected(Role::Requester, Role::Router, &mut random);
            let message = |size| Message { envelope: vec![Vec::new()], body: vec![size as u8; size] };
            let sent: Vec<_> = [0, 255, 256, random.usize(..20_000)].into_iter().map(message).collect();
            for message in &sent {
                requester.queue(&message.envelope, &message.body);
            }
            let mut received = Vec::new();
            while !requester.unsent().is_empty() {
                received.extend(carry(&mut requester, &mut router, random.usize(1..900)).unwrap());
            }
            assert_eq!(received, sent);
        }
    }

    #[test]
    fn a_subscriber_tells_a_publisher_its_identity() {
        let subscriber = Role::Subscriber { identity: "网站1" };
        let (publisher, _) = connected(Role::Publisher, subscriber, &mut fastrand::Rng::with_seed(2));
        assert_eq!(publisher.peer_identity, "网站1".as_bytes());
    }

    #[test]
    fn a_ping_is_answered_and_a_huge_claim_is_refused() {
        let (mut requester, mut router) = connected(Role::Requester, Role::Router, &mut fastrand::Rng::with_seed(3));
        router.frame(COMMAND, b"\x04PING\0\0ab");
        carry(&mut router, &mut requester, 99).unwrap();
        assert_eq!(requester.unsent(), b"\x04\x07\x04PONGab");
        requester.output.extend([LONG, 0x7f, 0, 0, 0, 0, 0, 0, 0]);
        assert!(carry(&mut requester, &mut router, 99).unwrap_err().to_string().contains("past the limit"));
    }

    #[test]
    fn garbage_is_refused_or_held_within_the_limit() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let (mut requester, mut router) = connected(Role::Requester, Role::Router, &mut random);
            router.limit = 300;
            requester.output.extend((0..2000).map(|_| if random.bool() { random.u8(..8) } else { random.u8(..) }));
            while !requester.unsent().is_empty() && carry(&mut requester, &mut router, 100).is_ok() {
                assert!(router.buffered() <= MAX_SMALL + 9);
            }
        }
    }
}
