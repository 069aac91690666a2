//! The format of a run's log: a line for each event, with tabs between its fields.
//!
//! Each line starts with the id of the process that wrote it, because `parallel` states share the log.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use natron_data::Result;

use crate::files::Extended;
use crate::{Attributes, FileKind, Host, Metadata};

/// The first line.
pub(super) const HEADER: &str = "natron journal 2\n";
/// That of the first format, which lacks `boot`, `kept`, `reaction` and a step's tag.
pub(super) const FIRST_HEADER: &str = "natron journal 1\n";

const KINDS: [(FileKind, &str); 7] = [
    (FileKind::File, "file"),
    (FileKind::Dir, "folder"),
    (FileKind::Symlink, "link"),
    (FileKind::Fifo, "pipe"),
    (FileKind::Socket, "socket"),
    (FileKind::CharDevice, "character device"),
    (FileKind::BlockDevice, "block device"),
];

/// What is at a path, apart from a file's content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Snapshot {
    pub kind: FileKind,
    pub attributes: Attributes,
    pub size: u64,
    pub modified: SystemTime,
    pub inode: u64,
    pub device: (u32, u32),
    /// Where a link leads.
    pub target: PathBuf,
}

impl Snapshot {
    pub fn take(host: &Host, path: &Path) -> Result<Option<Self>> {
        host.lstat(path)?.map(|found| Self::of(host, path, &found)).transpose()
    }

    pub fn of(host: &Host, path: &Path, found: &Metadata) -> Result<Self> {
        let Metadata { kind, size, modified, identity: (_, inode), device, .. } = *found;
        let target = if found.is_symlink() { host.read_link(path)? } else { PathBuf::new() };
        Ok(Self { kind, attributes: found.attributes(), size, modified, inode, device, target })
    }

    pub fn kind_name(&self) -> &'static str {
        KINDS.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, name)| name)
    }
}

/// What a change does to a path, and so what it takes to reverse it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    /// Only its owner, mode or times change.
    Attributes,
    /// It is made, replaced or removed. A file's content is in the copy of this name, or at an offset in it: `NAME@OFFSET`.
    Replaces(String),
    /// It is replaced or removed, and there was no room to keep it.
    Destroys,
    /// Something is moved here from that path.
    Arrives(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The run starts. `undoes` is the id of another, or empty.
    Began { time: SystemTime, title: String, undoes: String },
    /// The kernel's id for the boot that it runs in.
    Boot(String),
    /// A state starts to make changes.
    Step { id: String, function: String, tag: String },
    /// A state reacts to the run's changes.
    Reaction(Vec<u8>),
    /// A copy has been made, with this SHA-256.
    Kept { copy: String, digest: String },
    /// It does something that cannot be reversed, such as running a command.
    Acts,
    /// It has ended, and says whether it changed anything.
    Reported(bool),
    /// A path is about to change.
    Before { path: PathBuf, effect: Effect, was: Option<Snapshot> },
    /// It had these extended attributes.
    Had(Extended),
    /// The latest change left this. One that leaves nothing has no such event.
    After(Snapshot),
    /// The latest change failed, and left the path as it was.
    Cancelled,
    /// The run has ended, and says whether all went well.
    Ended(bool),
}

impl Event {
    pub fn write(&self, process: u32, out: &mut Vec<u8>) {
        _ = write!(out, "{process}");
        let mut line = Writer(out);
        match self {
            Self::Began { time, title, undoes } => line.text("began").time(*time).text(title).text(undoes),
            Self::Boot(id) => line.text("boot").text(id),
            Self::Step { id, function, tag } => line.text("step").text(id).text(function).text(tag),
            Self::Reaction(packed) => line.text("reaction").bytes(packed),
            Self::Kept { copy, digest } => line.text("kept").text(copy).text(digest),
            Self::Acts => line.text("acts"),
            Self::Reported(changed) => line.text("reported").number(u8::from(*changed)),
            Self::Before { path, effect, was } => {
                line.text("before").path(path);
                match effect {
                    Effect::Attributes => line.text("attributes"),
                    Effect::Replaces(copy) => line.text("replaces").text(copy),
                    Effect::Destroys => line.text("destroys"),
                    Effect::Arrives(from) => line.text("arrives").path(from),
                };
                was.iter().fold(&mut line, Writer::snapshot)
            }
            Self::Had(had) => had.0.iter().fold(line.text("had"), |line, (name, value)| line.bytes(name).bytes(value)),
            Self::After(now) => line.text("after").snapshot(now),
            Self::Cancelled => line.text("cancelled"),
            Self::Ended(well) => line.text("ended").number(u8::from(*well)),
        };
        out.push(b'\n');
    }

    /// The process and the event of a line that has no line break.
    pub fn read(line: &[u8]) -> Option<(u32, Self)> {
        let mut line = Reader(line.split(is_tab as fn(&u8) -> bool).peekable());
        let process = line.number()?;
        let event = match &*line.text()? {
            "began" => Self::Began { time: line.time()?, title: line.text()?, undoes: line.text()? },
            "boot" => Self::Boot(line.text()?),
            "step" => Self::Step { id: line.text()?, function: line.text()?, tag: line.text().unwrap_or_default() },
            "reaction" => Self::Reaction(line.bytes()?),
            "kept" => Self::Kept { copy: line.text()?, digest: line.text()? },
            "acts" => Self::Acts,
            "reported" => Self::Reported(line.number::<u8>()? == 1),
            "before" => {
                let path = line.path()?;
                let effect = line.effect()?;
                Self::Before { path, effect, was: if line.0.peek().is_some() { Some(line.snapshot()?) } else { None } }
            }
            "had" => Self::Had(Extended(std::iter::from_fn(|| line.bytes().zip(line.bytes())).collect())),
            "after" => Self::After(line.snapshot()?),
            "cancelled" => Self::Cancelled,
            "ended" => Self::Ended(line.number::<u8>()? == 1),
            _ => return None,
        };
        line.0.next().is_none().then_some((process, event))
    }
}

struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.push(b'\t');
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\t' | b'\n' | b'\\')) {
            match piece {
                [plain @ .., b'\t'] => self.0.extend([plain, b"\\t"].concat()),
                [plain @ .., b'\n'] => self.0.extend([plain, b"\\n"].concat()),
                [.., b'\\'] => self.0.extend([piece, b"\\"].concat()),
                _ => self.0.extend(piece),
            }
        }
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    fn path(&mut self, path: &Path) -> &mut Self {
        self.bytes(path.as_os_str().as_bytes())
    }

    /// A first run writes thousands, and `write!` would be most of the journal's cost.
    fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        let mut left = number.into();
        let start = self.0.len() + 1;
        self.0.push(b'\t');
        while left > 0 || self.0.len() == start {
            self.0.push(b'0' + (left % 10) as u8);
            left /= 10;
        }
        self.0[start..].reverse();
        self
    }

    /// In nanoseconds from 1970.
    fn time(&mut self, time: SystemTime) -> &mut Self {
        match time.duration_since(SystemTime::UNIX_EPOCH).map(|after| after.as_nanos()) {
            Ok(after) if after <= u64::MAX.into() => self.number(after as u64),
            Ok(after) => self.text(&after.to_string()),
            Err(before) => self.text(&format!("-{}", before.duration().as_nanos())),
        }
    }

    fn snapshot(&mut self, snapshot: &Snapshot) -> &mut Self {
        let Snapshot { attributes: Attributes { mode, uid, gid }, size, modified, inode, device, target, .. } =
            snapshot;
        self.text(snapshot.kind_name());
        [*mode, *uid, *gid].into_iter().flatten().chain([device.0, device.1]).fold(&mut *self, Self::number);
        self.number(*size).time(*modified).number(*inode).path(target)
    }
}

fn is_tab(byte: &u8) -> bool {
    *byte == b'\t'
}

type Fields<'a> = std::slice::Split<'a, u8, fn(&u8) -> bool>;

struct Reader<'a>(std::iter::Peekable<Fields<'a>>);

impl Reader<'_> {
    fn bytes(&mut self) -> Option<Vec<u8>> {
        let mut field = self.0.next()?.iter();
        let mut bytes = Vec::new();
        while let Some(byte) = field.next() {
            bytes.push(match (byte == &b'\\').then(|| field.next()) {
                None => *byte,
                Some(Some(b't')) => b'\t',
                Some(Some(b'n')) => b'\n',
                Some(escaped) => *escaped?,
            });
        }
        Some(bytes)
    }

    fn text(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }

    fn path(&mut self) -> Option<PathBuf> {
        Some(OsString::from_vec(self.bytes()?).into())
    }

    fn number<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    fn time(&mut self) -> Option<SystemTime> {
        const SECOND: u128 = 1_000_000_000;
        let time: i128 = self.number()?;
        let span =
            Duration::new((time.unsigned_abs() / SECOND).try_into().ok()?, (time.unsigned_abs() % SECOND) as u32);
        if time < 0 { SystemTime::UNIX_EPOCH.checked_sub(span) } else { SystemTime::UNIX_EPOCH.checked_add(span) }
    }

    fn effect(&mut self) -> Option<Effect> {
        Some(match &*self.text()? {
            "attributes" => Effect::Attributes,
            "replaces" => Effect::Replaces(self.text().filter(|copy| !copy.contains('/'))?),
            "destroys" => Effect::Destroys,
            "arrives" => Effect::Arrives(self.path()?),
            _ => return None,
        })
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        let name = self.text()?;
        Some(Snapshot {
            kind: KINDS.iter().find(|(_, own)| *own == name)?.0,
            attributes: Attributes { mode: Some(self.number()?), uid: Some(self.number()?), gid: Some(self.number()?) },
            device: (self.number()?, self.number()?),
            size: self.number()?,
            modified: self.time()?,
            inode: self.number()?,
            target: self.path()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_is_read_back_and_no_line_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let bytes = (0..random.usize(..8)).map(|_| random.choice(*b"\t\n\\tn/a\xff").unwrap());
            let path = PathBuf::from(OsString::from_vec(bytes.collect()));
            let was = Snapshot {
                kind: random.choice(KINDS).unwrap().0,
                attributes: Attributes { mode: Some(0o4755), uid: Some(random.u32(..)), gid: Some(0) },
                size: random.u64(..),
                modified: SystemTime::UNIX_EPOCH - Duration::from_secs(5) + Duration::from_nanos(random.u64(..1 << 34)),
                inode: 7,
                device: (1, 3),
                target: path.clone(),
            };
            let event = Event::Before { effect: Effect::Arrives(path.clone()), path, was: Some(was) };
            let mut line = Vec::new();
            event.write(9, &mut line);
            assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
            assert_eq!(Event::read(&line[..line.len() - 1]), Some((9, event.clone())));
            let had = Event::Had(Extended(vec![(b"user.a".into(), line.clone()), (b"b".into(), vec![])]));
            let mut own = vec![];
            had.write(9, &mut own);
            assert_eq!(Event::read(&own[..own.len() - 1]), Some((9, had)));
            let cut = random.usize(..line.len() / 2);
            assert!(Event::read(&line[..cut]).is_none_or(|(_, partial)| partial != event));
        }
    }
}
