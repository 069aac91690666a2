//! The framing of `transport: tcp`: MessagePack maps of `head` and `body`, one after another, with no greeting or length.

use std::io::{self, ErrorKind};

use natron_data::msgpack::View;

use crate::zmtp::Message;

/// The marker of a map with two entries.
const FRAME: u8 = 0x82;
const EMPTY_MAP: &[u8] = &[0x80];
const MAX_HEAD: usize = 1024;

/// What carries messages between a master and its minions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transport {
    #[default]
    ZeroMq,
    Tcp,
}

impl Transport {
    /// Reads the option. The configuration has refused any other name.
    pub fn named(name: Option<&str>) -> Self {
        if name == Some("tcp") { Self::Tcp } else { Self::ZeroMq }
    }
}

/// Finds where a frame ends, and keeps its place so that a large one is read once.
#[derive(Default)]
pub(crate) struct Framer {
    scanned: u64,
    /// How many values of the frame are still to come.
    awaited: u64,
}

fn fault(what: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.to_string())
}

/// The bytes that the first value takes apart from its parts, and the number of those. `None` asks for more input.
fn measure(input: &[u8]) -> Option<(u64, u64)> {
    let (&marker, rest) = input.split_first()?;
    let count = |width: u64| Some(rest.get(..width as usize)?.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)));
    let sized = |width: u64, extra: u64| Some((1 + width + extra + count(width)?, 0));
    let nested = |width: u64, each: u64| Some((1 + width, each * count(width)?));
    match marker {
        0x80..=0x8f => Some((1, 2 * u64::from(marker & 0xf))),
        0x90..=0x9f => Some((1, u64::from(marker & 0xf))),
        0xa0..=0xbf => Some((1 + u64::from(marker & 0x1f), 0)),
        0xc4..=0xc6 => sized(1 << (marker - 0xc4), 0),
        0xc7..=0xc9 => sized(1 << (marker - 0xc7), 1),
        0xca..=0xd3 => Some((1 + (1 << (marker & 3)), 0)),
        0xd4..=0xd8 => Some((2 + (1 << (marker - 0xd4)), 0)),
        0xd9..=0xdb => sized(1 << (marker - 0xd9), 0),
        0xdc..=0xdd => nested(2 << (marker - 0xdc), 1),
        0xde..=0xdf => nested(2 << (marker - 0xde), 2),
        _ => Some((1, 0)),
    }
}

impl Framer {
    /// Takes a whole frame off the input. Its head is the message's envelope, which a reply repeats.
    pub fn take(&mut self, input: &mut Vec<u8>, limit: usize, is_publish: bool) -> io::Result<Option<Message>> {
        match input.first() {
            None => return Ok(None),
            Some(&FRAME) if self.scanned == 0 => self.awaited = 1,
            Some(&FRAME) => {}
            Some(_) => return Err(fault("the peer does not speak `transport: tcp`")),
        }
        while self.awaited > 0 {
            let Some((size, parts)) = input.get(self.scanned as usize..).and_then(measure) else { return Ok(None) };
            self.scanned += size;
            self.awaited = self.awaited - 1 + parts;
            if self.scanned + self.awaited > (limit + MAX_HEAD) as u64 {
                return Err(fault(format_args!("a frame is past the limit of {limit} bytes")));
            }
        }
        if (input.len() as u64) < self.scanned {
            return Ok(None);
        }
        // The buffer leaves with the frame, so an idle connection holds none.
        let later = input.split_off(std::mem::take(&mut self.scanned) as usize);
        let bytes = std::mem::replace(input, later);
        let frame = View::parse(&bytes).map_err(fault)?;
        let (head, body) = (frame.field("head").packed_bytes(), frame.field("body"));
        if head.len() > MAX_HEAD {
            return Err(fault("a frame's head is too large"));
        }
        let body = body.as_bytes().filter(|_| is_publish).unwrap_or(body.packed_bytes());
        Ok(Some(Message { envelope: vec![head.to_vec()], body: body.to_vec() }))
    }
}

/// Adds a frame to `output`. A request or a reply is a value in it, and a publish is that value's bytes.
pub(crate) fn frame(output: &mut Vec<u8>, envelope: &[Vec<u8>], body: &[u8], is_publish: bool) {
    let head = envelope.first().map(Vec::as_slice).filter(|head| !head.is_empty()).unwrap_or(EMPTY_MAP);
    output.reserve(head.len() + body.len() + 16);
    output.extend([&[FRAME][..], b"\xa4head", head, b"\xa4body"].concat());
    if is_publish {
        output.push(0xc6);
        output.extend((body.len() as u32).to_be_bytes());
    }
    output.extend_from_slice(body);
}

#[cfg(test)]
mod tests {
    use natron_data::packed;

    use super::*;

    #[test]
    fn frames_arrive_whole_however_they_are_split() {
        let body = packed! { "text" => "x".repeat(70_000), "numbers" => [1_i64, -200, 1 << 40], "half" => 0.5_f64 };
        let sent = Message { envelope: vec![packed! { "mid" => "7" }.into_bytes()], body: body.into_bytes() };
        for (step, is_publish) in [(1, false), (7, true), (1 << 20, false)] {
            let (mut stream, mut input, mut framer, mut count) = (Vec::new(), Vec::new(), Framer::default(), 0);
            for _ in 0..2 {
                frame(&mut stream, &sent.envelope, &sent.body, is_publish);
            }
            for chunk in stream.chunks(step) {
                input.extend_from_slice(chunk);
                while let Some(message) = framer.take(&mut input, 1 << 20, is_publish).unwrap() {
                    assert_eq!(message, sent);
                    count += 1;
                }
            }
            assert_eq!((count, input.len()), (2, 0));
        }
    }

    #[test]
    fn a_huge_claim_and_another_protocol_are_refused() {
        for bytes in [&b"\x82\xc6\x7f\0\0\0"[..], b"\x82\xdd\x7f\0\0\0", b"\xff\0\0"] {
            assert!(Framer::default().take(&mut bytes.to_vec(), 1 << 20, false).is_err());
        }
    }
}
