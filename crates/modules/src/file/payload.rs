//! What a file should hold, and how that differs from what it does.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use natron_data::Result;
use natron_host::{Content, Host, Metadata, failure};

use crate::diff;

/// Larger files are compared and copied, but not diffed.
const MAX_DIFFED: u64 = 32 << 20;

pub(crate) enum Payload {
    Bytes(Vec<u8>),
    /// The content of a file, which may be too large to hold.
    File(PathBuf),
}

impl Payload {
    pub fn content(&self) -> Content<'_> {
        match self {
            Self::Bytes(bytes) => Content::Bytes(bytes),
            Self::File(path) => Content::File(path),
        }
    }

    pub fn open(&self, host: &Host) -> Result<Box<dyn Read + '_>> {
        match self {
            Self::Bytes(bytes) => Ok(Box::new(Cursor::new(bytes))),
            Self::File(path) => Ok(host.open(path)?),
        }
    }

    fn size(&self, host: &Host) -> Result<u64> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len() as u64),
            Self::File(path) => Ok(host.require(path)?.size),
        }
    }

    /// Whether a file holds this already. A size that differs proves nothing: those in `/proc` and `/sys` are false.
    pub fn is_in(&self, host: &Host, path: &Path, file: &Metadata) -> Result<bool> {
        let block = file.size.clamp(511, (128 << 10) - 1) + 1;
        let mut ours = self.open(host)?;
        let mut theirs = host.open(path)?;
        let mut wanted = vec![0; block as usize];
        let mut found = vec![0; block as usize];
        loop {
            let length =
                fill(&mut ours, &mut wanted, None).map_err(|error| failure("read the source of", path, &error))?;
            let found_length =
                fill(&mut theirs, &mut found, Some(file.size)).map_err(|error| failure("read", path, &error))?;
            let is_same = wanted[..length] == found[..found_length];
            if !is_same || length < wanted.len() {
                return Ok(is_same);
            }
        }
    }

    /// The diff from `old` to this, or a few words where there can be none.
    pub fn diff_from(&self, host: &Host, old: &Self, names: (&str, &str)) -> Result<String> {
        let limit = if old.size(host)?.max(self.size(host)?) > MAX_DIFFED { SAMPLE as u64 } else { u64::MAX };
        let read = |payload: &Self| -> Result<Vec<u8>> {
            let mut bytes = Vec::new();
            let read = payload.open(host)?.take(limit).read_to_end(&mut bytes);
            read.map(|_| bytes).map_err(|error| failure("read", Path::new("a file to compare"), &error))
        };
        let old = read(old)?;
        let new = read(self)?;
        Ok(match (is_binary(&old), is_binary(&new)) {
            (true, true) => "Replace binary file".into(),
            (true, false) => "Replace binary file with text file".into(),
            (false, true) => "Replace text file with binary file".into(),
            _ if limit < u64::MAX => "Replace large file".into(),
            _ => diff::pieces(&diff::lines(&old), &diff::lines(&new), names).concat(),
        })
    }
}

/// Reads until the buffer is full or the reader ends. A file that stops short at its very size has ended.
fn fill(reader: &mut dyn Read, buffer: &mut [u8], size: Option<u64>) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match reader.read(&mut buffer[filled..])? {
            0 => break,
            length if filled == 0 && size == Some(length as u64) => return Ok(length),
            length => filled += length,
        }
    }
    Ok(filled)
}

const SAMPLE: usize = 512;

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    natron_data::posix::is_binary(&bytes[..bytes.len().min(SAMPLE)])
}
