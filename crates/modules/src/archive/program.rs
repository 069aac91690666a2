//! Having `tar` or `unzip` do the unpacking, with a state's `options`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use natron_data::{Result, error};
use natron_host::{Command, FileKind};

use super::members::{Archive, Format, Member};
use super::unpack::relative;
use crate::words;

/// Where members go, below the directory.
pub(super) type Places = Vec<(PathBuf, FileKind)>;

pub(super) struct Options {
    words: Vec<String>,
    /// How many leading parts of each name they drop.
    pub strip: usize,
    /// They do no more than that.
    pub only_strip: bool,
}

impl Options {
    pub fn parse(line: &str) -> Result<Self> {
        let mut words = words::split(line)?;
        words.retain(|word| !matches!(word.as_str(), "v" | "-v" | "--verbose"));
        let parts: Vec<&str> = words.iter().flat_map(|word| word.split('=')).collect();
        let count = parts.iter().skip_while(|part| !part.starts_with("--strip")).nth(1);
        let strip =
            count.map_or(Ok(0), |count| count.parse().map_err(|_| error!("--strip-components needs a number")))?;
        let only_strip = parts.len() == if count.is_some() { 2 } else { 0 };
        Ok(Self { words, strip, only_strip })
    }

    /// `action` is in tar's old style, as the first of the options may be, such as `xzf`.
    fn tar(&self, action: &str, archive: &Path) -> Command {
        let (letters, rest) = match self.words.split_first() {
            Some((first, rest)) if !first.starts_with('-') => (first.replace(['x', 'f', 'v'], ""), rest),
            _ => (String::new(), &self.words[..]),
        };
        let rest = rest.iter().filter(|word| !matches!(word.as_str(), "-x" | "--extract"));
        Command::new("tar").arg(format!("{action}{letters}")).args(rest).arg("-f").arg(archive).stdin("")
    }

    fn has_unzip_flag(&self, flag: char) -> bool {
        self.words.iter().any(|word| word.starts_with('-') && word.contains(flag))
    }

    pub fn command(&self, archive: &Archive<'_>, directory: &Path) -> Command {
        if archive.format == Format::Tar {
            return self.tar("xv", &archive.path).cwd(directory);
        }
        // It would ask about each file that is there, and take no answer for no.
        let overwrite = (!self.has_unzip_flag('o') && !self.has_unzip_flag('n')).then_some("-o");
        let unzip = Command::new("unzip").args(overwrite).args(&self.words);
        unzip.arg(&archive.path).arg("-d").arg(directory.join("")).stdin("")
    }

    /// Where the program will put the members, if the options may leave some out or rename them, and it can tell.
    pub fn places(&self, archive: &Archive<'_>, members: &[Member]) -> Result<Option<Places>> {
        if archive.format == Format::Zip && self.has_unzip_flag('j') {
            let files = members.iter().filter(|member| member.kind != FileKind::Dir);
            return Ok(Some(files.filter_map(|member| Some((member.name.file_name()?.into(), member.kind))).collect()));
        }
        if archive.format == Format::Zip || self.only_strip {
            return Ok(None);
        }
        let list = |more: &[&str]| -> Result<Option<Vec<PathBuf>>> {
            let output = archive.host.probe(&self.tar("t", &archive.path).arg("--quoting-style=literal").args(more))?;
            let lines = output.stdout.split_inclusive(|byte| *byte == b'\n');
            let names = lines.map(|line| OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)).into());
            Ok(output.success().then(|| names.collect()))
        };
        let Some((chosen, renamed)) = list(&[])?.zip(list(&["--show-transformed-names"])?) else { return Ok(None) };
        if chosen.len() != renamed.len() {
            return Ok(None);
        }
        let mut members = members.iter();
        let mut places = Vec::new();
        for (name, new_name) in chosen.iter().zip(&renamed) {
            let Some(member) = members.find(|member| member.name == *name) else { return Ok(None) };
            places.extend(relative(new_name, 0)?.map(|place| (place, member.kind)));
        }
        Ok(Some(places))
    }
}
