//! Arguments and variables, as the kernel takes them.

use std::ffi::{OsStr, c_char};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::ptr::null;

/// Each is ended by a zero.
#[derive(Default)]
pub(super) struct Texts {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Texts {
    /// Adds one text, made of these parts.
    pub fn push(&mut self, parts: &[&OsStr]) {
        self.starts.push(self.bytes.len());
        parts.iter().for_each(|part| self.bytes.extend(part.as_bytes()));
        self.bytes.push(0);
    }

    /// Their addresses, and then null.
    pub fn addresses(&self) -> io::Result<Vec<*const c_char>> {
        if self.bytes.iter().filter(|byte| **byte == 0).count() != self.starts.len() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a path, an argument or a variable holds a zero byte"));
        }
        Ok(self.starts.iter().map(|start| self.bytes[*start..].as_ptr().cast()).chain([null()]).collect())
    }
}

impl<T: AsRef<OsStr>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        let mut texts = Self::default();
        all.into_iter().for_each(|text| texts.push(&[text.as_ref()]));
        texts
    }
}
