//! Editing part of a text file and giving every other byte back as it was.
//!
//! An editor sees UTF-8 text with `\n` line ends and no byte order mark, whatever the file holds. Saving puts back the
//! mark, each line's own end, and the bytes that were not text.

use std::path::{Path, PathBuf};

use natron_data::{Result, error};
use natron_host::Host;

use crate::diff;
use crate::encoding::{Encoding, MARK};

/// A byte that is not text stands as the private-use character of this number plus its own.
const ESCAPE_BASE: u32 = 0x10_ff00;

fn escape(byte: u8) -> char {
    char::from_u32(ESCAPE_BASE + u32::from(byte)).filter(|_| !byte.is_ascii()).unwrap_or(byte.into())
}

fn escaped_byte(symbol: char) -> Option<u8> {
    u8::try_from(u32::from(symbol).checked_sub(ESCAPE_BASE)?).ok().filter(|byte| !byte.is_ascii())
}

/// In UTF-8, each starts with this byte, which almost no text has.
fn may_have_escapes(text: &str) -> bool {
    text.as_bytes().contains(&0xf4)
}

/// Reads any bytes as UTF-8, so that [`to_bytes`] gives them back.
pub(crate) fn from_bytes(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes)
        && !may_have_escapes(text)
    {
        return text.to_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for symbol in chunk.valid().chars() {
            match escaped_byte(symbol) {
                Some(_) => text.extend(symbol.encode_utf8(&mut [0; 4]).bytes().map(escape)),
                None => text.push(symbol),
            }
        }
        text.extend(chunk.invalid().iter().copied().map(escape));
    }
    text
}

pub(crate) fn to_bytes(text: &str) -> Vec<u8> {
    if !may_have_escapes(text) {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for symbol in text.chars() {
        match escaped_byte(symbol) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(symbol.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

/// For a report: the bytes that are not text show as Latin-1.
pub fn shown(text: &str) -> String {
    text.chars().map(|symbol| escaped_byte(symbol).map_or(symbol, char::from)).collect()
}

/// Text that another line can be added to.
pub(crate) fn terminated(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
}

/// The spaces and tabs that a line starts with.
pub(crate) fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

#[derive(Clone)]
pub struct TextFile {
    pub path: PathBuf,
    pub exists: bool,
    /// What it holds, as an editor sees it.
    pub old: String,
    /// What it should hold.
    pub text: String,
    /// What it holds, with its own line ends.
    original: String,
    has_mark: bool,
    is_verbatim: bool,
    encoding: Encoding,
}

impl TextFile {
    /// A file that is missing is empty.
    pub fn read(host: &Host, path: impl AsRef<Path>) -> Result<Self> {
        Self::read_as(host, path, None)
    }

    pub(crate) fn read_as(host: &Host, path: impl AsRef<Path>, given: Option<Encoding>) -> Result<Self> {
        let path = path.as_ref().to_owned();
        let exists = host.stat(&path)?.is_some();
        let bytes = if exists { host.read(&path)? } else { Vec::new() };
        let given = given.unwrap_or(Encoding::Utf8 { mark: false });
        let encoding = given.unmarked(&bytes);
        let decoded =
            decode(encoding, &bytes).ok_or_else(|| error!("{} is not in the encoding given", path.display()))?;
        let has_mark = decoded.starts_with(MARK) || (bytes.is_empty() && given.writes_mark());
        let original = decoded.strip_prefix(MARK).unwrap_or(&decoded).to_owned();
        let mut old = String::with_capacity(original.len());
        for line in original.split_inclusive('\n') {
            // A line with two carriage returns keeps both, since saving never adds a second.
            match line.strip_suffix("\r\n").filter(|bare| !bare.ends_with('\r')) {
                Some(bare) => old.extend([bare, "\n"]),
                None => old.push_str(line),
            }
        }
        Ok(Self { path, exists, text: old.clone(), old, original, has_mark, is_verbatim: false, encoding })
    }

    /// For an editor that is about line ends or the byte order mark: it sees them, and they are saved as it leaves them.
    pub fn verbatim(self) -> Self {
        let old = if self.has_mark { format!("{MARK}{}", self.original) } else { self.original };
        Self { text: old.clone(), original: old.clone(), old, has_mark: false, is_verbatim: true, ..self }
    }

    pub fn is_change(&self) -> bool {
        self.text != self.old && self.with_line_ends() != self.original
    }

    pub fn diff(&self) -> String {
        diff::unified(&to_bytes(&self.original), &to_bytes(&self.with_line_ends()))
    }

    /// What saving would write.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let text = format!("{}{}", if self.has_mark { MARK } else { "" }, self.with_line_ends());
        match self.encoding {
            Encoding::Utf8 { .. } => Ok(to_bytes(&text)),
            Encoding::Narrow { .. } => {
                let mut bytes = Vec::new();
                for piece in text.split_inclusive(|symbol| escaped_byte(symbol).is_some()) {
                    let byte = piece.chars().next_back().and_then(escaped_byte);
                    let plain = piece.trim_end_matches(|symbol| escaped_byte(symbol).is_some());
                    bytes.extend(self.encoding.encode(plain, "strict")?);
                    bytes.extend(byte);
                }
                Ok(bytes)
            }
            other => other.encode(&text, "strict"),
        }
    }

    /// Writes it, if it has changed.
    pub fn save(&self, host: &Host) -> Result<()> {
        if self.is_change() { host.edit(&self.path, &self.bytes()?) } else { Ok(()) }
    }

    fn with_line_ends(&self) -> String {
        if self.is_verbatim || !self.original.contains("\r\n") {
            return self.text.clone();
        }
        let lines: Vec<&str> = self.text.split_inclusive('\n').collect();
        let mut text = String::with_capacity(self.text.len() + lines.len());
        for (line, is_crlf) in lines.iter().zip(self.crlf_lines(&lines)) {
            match line.strip_suffix('\n').filter(|bare| is_crlf && !bare.ends_with('\r')) {
                Some(bare) => text.extend([bare, "\r\n"]),
                None => text.push_str(line),
            }
        }
        text
    }

    /// Which of the new lines end in CRLF. A line that stays or is rewritten keeps its end, and one that is added
    /// takes its neighbour's.
    fn crlf_lines(&self, new: &[&str]) -> Vec<bool> {
        let ended = self.original.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let was_crlf: Vec<bool> = ended.map(|line| line.ends_with("\r\n")).collect();
        if !was_crlf.contains(&false) {
            return vec![true; new.len()];
        }
        let old: Vec<&str> = self.old.split_inclusive('\n').collect();
        let like = |index: usize| was_crlf[index.min(was_crlf.len() - 1)];
        let mut is_crlf = Vec::with_capacity(new.len());
        let mut done = 0;
        for stretch in diff::edits(&old, new) {
            is_crlf.extend((done..stretch.old.start).map(like));
            let last = stretch.old.end.saturating_sub(1);
            is_crlf.extend((0..stretch.new.len()).map(|offset| like(last.min(stretch.old.start + offset))));
            done = stretch.old.end;
        }
        is_crlf.extend((done..old.len()).map(like));
        is_crlf
    }
}

/// `None` if the text could not be written back as the same bytes.
fn decode(encoding: Encoding, bytes: &[u8]) -> Option<String> {
    match encoding {
        Encoding::Utf8 { .. } => Some(from_bytes(bytes)),
        Encoding::Narrow { limit } => {
            Some(bytes.iter().map(|&byte| if u32::from(byte) < limit { byte.into() } else { escape(byte) }).collect())
        }
        _ => Some(encoding.decode(bytes).0).filter(|text| encoding.encode(text, "strict").as_deref() == Ok(bytes)),
    }
}

#[cfg(test)]
mod tests {
    use natron_host::Host;

    use super::TextFile;

    #[test]
    fn any_bytes_come_back_around_an_added_line() {
        let pieces: [&[u8]; 8] =
            [b"a", b"\n", b"\r\n", b"\r", b"\xe9", b"\xef\xbb\xbf", "中".as_bytes(), b"\xf4\x8f\xbf\xa9"];
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut bytes: Vec<u8> = (0..random.usize(..12)).flat_map(|_| pieces[random.usize(..8)]).copied().collect();
            bytes.push(b'\n');
            std::fs::write(&path, &bytes).unwrap();
            let mut file = TextFile::read(&Host::new(), &path).unwrap();
            assert_eq!(file.bytes().unwrap(), bytes);
            file.text += "new\n";
            let added: &[u8] = if bytes.ends_with(b"\r\n") { b"new\r\n" } else { b"new\n" };
            assert_eq!(file.bytes().unwrap(), [&bytes, added].concat());
        }
    }
}
