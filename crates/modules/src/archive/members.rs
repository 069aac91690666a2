//! Reading tar and zip archives.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use natron_data::{Diagnostic, Result, error};
use natron_host::{Attributes, Command, FileKind, Host};

use crate::words;
use flate2::bufread::GzDecoder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Tar,
    Zip,
}

impl Format {
    pub fn choose(given: Option<&str>, file_name: &str) -> Result<Self> {
        const TAR_ENDINGS: [&str; 12] =
            ["tar", "tar.gz", "tgz", "tar.bz2", "tbz2", "tbz", "tar.xz", "txz", "tar.lzma", "tlz", "tar.zst", "tzst"];
        let name = file_name.to_lowercase();
        let has_ending = |ending: &&str| name.strip_suffix(ending).is_some_and(|stem| stem.ends_with('.'));
        let guessed =
            TAR_ENDINGS.iter().any(has_ending).then_some("tar").or_else(|| ["zip", "rar"].into_iter().find(has_ending));
        match given.map(str::to_lowercase).as_deref().or(guessed) {
            Some("tar") => Ok(Self::Tar),
            Some("zip") => Ok(Self::Zip),
            Some(other) => Err(error!("Natron does not support the archive_format {other}, but only tar and zip")
                .blaming("archive_format")),
            None => Err(error!("Could not guess archive_format from the source's name").hint("set it to tar or zip")),
        }
    }
}

#[derive(Clone)]
pub(super) struct Member {
    /// As the archive spells it.
    pub name: PathBuf,
    pub kind: FileKind,
    /// Where a symbolic link leads, or for a file, the member that it is a hard link to.
    pub link: Option<PathBuf>,
    pub attributes: Attributes,
    pub modified: Option<SystemTime>,
    pub device: (u32, u32),
}

pub(super) struct Archive<'a> {
    pub host: &'a Host,
    pub path: PathBuf,
    pub format: Format,
    pub password: Option<String>,
    /// A command that is given the path, and prints the plain tar archive.
    pub decompressor: Option<String>,
}

/// Gzip streams, one after another. As in `gzip`, whatever else follows them is ignored, such as a tape's padding.
struct GzipStreams<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let length = stream.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_next = matches!(stream.get_mut().fill_buf()?, [0x1f] | [0x1f, 0x8b, ..]);
            self.0 = self.0.take().filter(|_| has_next).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Whether a decompressor failed only on what follows its stream.
fn is_about_padding(problem: &io::Error) -> bool {
    let bzip2_error = problem.get_ref().and_then(|inner| inner.downcast_ref::<bzip2::Error>());
    problem.kind() == io::ErrorKind::UnexpectedEof || bzip2_error == Some(&bzip2::Error::DataMagic)
}

type Visit<'a> = dyn FnMut(Member, &mut dyn Read) -> Result<()> + 'a;

impl Archive<'_> {
    pub fn members(&self) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        self.visit(&mut |member, _| {
            members.push(member);
            Ok(())
        })?;
        Ok(members)
    }

    /// Hands over each member with its content.
    pub fn visit(&self, visit: &mut Visit<'_>) -> Result<()> {
        match self.format {
            Format::Tar => self.visit_tar(visit),
            Format::Zip => self.visit_zip(visit),
        }
    }

    /// The problem may quote a damaged header, which can hold any bytes.
    fn damaged(&self, problem: impl ToString) -> Diagnostic {
        let problem: String =
            problem.to_string().chars().take(80).filter(|it| it.is_ascii() && !it.is_control()).collect();
        error!("cannot read {} as an archive: {problem}", self.path.display())
    }

    fn decompressed(&self) -> Result<Box<dyn Read>> {
        let mut file = BufReader::with_capacity(64 << 10, self.host.open(&self.path)?);
        let line = match (file.fill_buf().map_err(|problem| self.damaged(problem))?, &self.decompressor) {
            ([0x1f, 0x8b, ..], _) => return Ok(Box::new(GzipStreams(Some(GzDecoder::new(file))))),
            ([b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..], _) => {
                return Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(file)));
            }
            ([0xfd, b'7', b'z', b'X', b'Z', ..], _) => return Ok(Box::new(lzma_rust2::XzReader::new(file, true))),
            (start, _) if start.get(257..262) == Some(b"ustar") => return Ok(Box::new(file)),
            (_, Some(line)) => line,
            ([0x28, 0xb5, 0x2f, 0xfd, ..], _) => "zstd -dc",
            ([0x5d, 0, 0, ..], _) => "xz -dc",
            _ => return Ok(Box::new(file)),
        };
        let words = words::split(line)?;
        let Some((program, args)) = words.split_first() else {
            return Err(error!("`list_options` is empty").blaming("list_options"));
        };
        Ok(Box::new(Cursor::new(self.host.probe(&Command::new(program).args(args).arg(&self.path))?.check()?.stdout)))
    }

    fn visit_tar(&self, visit: &mut Visit<'_>) -> Result<()> {
        let mut archive = tar::Archive::new(self.decompressed()?);
        for entry in archive.entries().map_err(|problem| self.damaged(problem))? {
            let mut entry = entry.map_err(|problem| self.damaged(problem))?;
            if !entry.header().entry_type().is_pax_global_extensions() {
                visit(self.tar_member(&entry).map_err(|problem| self.damaged(problem))?, &mut entry)?;
            }
        }
        // The compression's own checksum comes after the last member.
        match io::copy(&mut archive.into_inner(), &mut io::sink()) {
            Err(problem) if !is_about_padding(&problem) => Err(self.damaged(problem)),
            _ => Ok(()),
        }
    }

    fn tar_member(&self, entry: &tar::Entry<'_, Box<dyn Read>>) -> io::Result<Member> {
        let header = entry.header();
        let name = entry.path_bytes();
        let kind = match header.entry_type() {
            tar::EntryType::Directory => FileKind::Dir,
            tar::EntryType::Symlink => FileKind::Symlink,
            tar::EntryType::Fifo => FileKind::Fifo,
            tar::EntryType::Char => FileKind::CharDevice,
            tar::EntryType::Block => FileKind::BlockDevice,
            _ if name.ends_with(b"/") => FileKind::Dir,
            _ => FileKind::File,
        };
        // Only root can give files away. An account's name counts before its number.
        let id = |named: Option<u32>, number: io::Result<u64>| {
            named.or(number.ok()?.try_into().ok()).filter(|_| self.host.is_root())
        };
        let uid = header.username().ok().flatten().and_then(|name| self.host.user(name)).map(|user| user.uid);
        let gid = header.groupname().ok().flatten().and_then(|name| self.host.group(name)).map(|group| group.gid);
        let number = |number: io::Result<Option<u32>>| number.ok().flatten().unwrap_or(0);
        Ok(Member {
            name: OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(&name)).into(),
            kind,
            link: entry
                .link_name()?
                .filter(|_| kind == FileKind::Symlink || header.entry_type().is_hard_link())
                .map(Into::into),
            attributes: Attributes {
                mode: Some(header.mode()? & 0o7777),
                uid: id(uid, header.uid()),
                gid: id(gid, header.gid()),
            },
            modified: header
                .mtime()
                .ok()
                .and_then(|seconds| SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds))),
            device: (number(header.device_major()), number(header.device_minor())),
        })
    }

    fn visit_zip(&self, visit: &mut Visit<'_>) -> Result<()> {
        const MAX_LINK: u64 = 4096;
        let file = BufReader::new(self.host.open(&self.path)?);
        let mut archive = zip::ZipArchive::new(file).map_err(|problem| self.damaged(problem))?;
        for index in 0..archive.len() {
            let entry = match &self.password {
                Some(password) => archive.by_index_decrypt(index, password.as_bytes()),
                None => archive.by_index(index),
            };
            let mut entry = entry.map_err(|problem| self.damaged(problem))?;
            let kind = if entry.is_symlink() {
                FileKind::Symlink
            } else if entry.is_dir() {
                FileKind::Dir
            } else {
                FileKind::File
            };
            let mut link = String::new();
            if kind == FileKind::Symlink {
                (&mut entry).take(MAX_LINK).read_to_string(&mut link).map_err(|problem| self.damaged(problem))?;
            }
            // An archive from Windows has no modes, and the library makes some up.
            let mode = entry.unix_mode().filter(|mode| mode & 0o7777 != 0 && entry.system() == zip::System::Unix);
            let member = Member {
                name: Path::new(&*entry.name().map_err(|problem| self.damaged(problem))?).into(),
                kind,
                link: (kind == FileKind::Symlink).then(|| link.into()),
                attributes: Attributes { mode: mode.map(|mode| mode & 0o7777), ..Attributes::default() },
                modified: None,
                device: (0, 0),
            };
            visit(member, &mut entry)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    fn gunzip(bytes: &[u8]) -> io::Result<String> {
        io::read_to_string(GzipStreams(Some(GzDecoder::new(bytes))))
    }

    #[test]
    fn padding_is_ignored_and_a_wrong_checksum_is_not() {
        assert_eq!(gunzip(&[gzip("one "), gzip("two"), vec![0; 512]].concat()).unwrap(), "one two");

        let mut damaged = gzip("one");
        let checksum = damaged.len() - 8;
        damaged[checksum] ^= 1;
        assert!(!is_about_padding(&gunzip(&damaged).unwrap_err()));
    }
}
