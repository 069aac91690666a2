//! One file for each job, from its start until a master has stored its result.
//!
//! The job's process writes what the job is, holds a lock on the file while it runs, and adds the result. So a locked
//! file is a running job, and one that is unlocked with no result is a job that was cut short. Neither needs the
//! daemon to be alive, or any further write to find out.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;

use natron_data::Result;
use natron_data::msgpack::Packed;
use natron_host::failure;

/// The format's name and version. The parts follow, each after its length.
const FORMAT: &[u8; 8] = b"record1\n";

pub(crate) struct Records {
    pub(super) directory: PathBuf,
}

/// The record of the job that this process runs.
pub(crate) struct Record {
    file: File,
    path: PathBuf,
}

/// A record as another process finds it.
pub(crate) struct Found {
    pub job: Packed,
    pub is_running: bool,
    rest: File,
}

fn write_part(mut file: &File, part: &Packed) -> io::Result<()> {
    file.write_all(&(part.bytes().len() as u64).to_le_bytes())?;
    file.write_all(part.bytes())
}

fn read_part(mut file: &File) -> Option<Packed> {
    let (mut size, mut part) = ([0; 8], Vec::new());
    file.read_exact(&mut size).ok()?;
    file.take(u64::from_le_bytes(size)).read_to_end(&mut part).ok()?;
    Packed::parse(part).ok()
}

impl Records {
    /// It appears whole and locked, or not at all.
    pub fn create(&self, name: &str, job: &Packed) -> Result<Record> {
        let path = self.directory.join(name);
        let create = || {
            let mut draft = tempfile::NamedTempFile::new_in(&self.directory)?;
            draft.as_file().lock()?;
            draft.write_all(FORMAT)?;
            write_part(draft.as_file(), job)?;
            draft.persist(&path).map_err(|failed| failed.error)
        };
        let file = create().map_err(|cause| failure("write", &path, &cause))?;
        Ok(Record { file, path })
    }

    pub fn names(&self) -> Vec<String> {
        let names = self.directory.read_dir().into_iter().flatten().flatten();
        let names = names.filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
        names.sort();
        names
    }

    /// Nothing if it has gone, or cannot be read.
    pub fn find(&self, name: &str) -> Option<Found> {
        let (mut file, mut format) = (File::open(self.directory.join(name)).ok()?, [0; 8]);
        let is_running = file.try_lock_shared().is_err();
        file.read_exact(&mut format).ok().filter(|()| format == *FORMAT)?;
        Some(Found { job: read_part(&file)?, is_running, rest: file })
    }

    pub fn remove(&self, name: &str) {
        let path = self.directory.join(name);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                tracing::error!("{}", failure("remove", &path, &cause))
            }
            _ => {}
        }
    }

    /// Makes a result that must wait for its master survive a loss of power.
    pub fn secure(&self, name: &str) {
        _ = [self.directory.join(name), self.directory.clone()]
            .iter()
            .try_for_each(|path| File::open(path)?.sync_all());
    }
}

impl Found {
    pub fn result(&self) -> Option<Packed> {
        read_part(&self.rest)
    }
}

impl Record {
    pub fn add_result(&self, result: &Packed) -> Result<()> {
        write_part(&self.file, result).map_err(|cause| failure("write", &self.path, &cause))
    }

    /// Lets a job that a loss of power cuts short be reported as interrupted.
    pub fn sync(&self) {
        if let Err(cause) = self.file.sync_data().and_then(|()| super::sync_parent(&self.path)) {
            tracing::warn!("{}", failure("sync", &self.path, &cause));
        }
    }

    /// Leaves the record to the daemon. A forked state that outlives the job would otherwise keep it locked.
    pub fn release(self) {
        _ = self.file.unlock();
    }

    pub fn discard(self) {
        _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use natron_data::packed;

    use super::*;

    #[test]
    fn a_record_tells_running_from_finished_and_cut_short() {
        let directory = tempfile::tempdir().unwrap();
        let records = Records { directory: directory.path().into() };
        let (job, result) = (packed! { "fun" => "test.ping" }, packed! { "return" => "你好" });
        let state = |name| records.find(name).map(|found| (found.is_running, found.result()));

        let record = records.create("1", &job).unwrap();
        assert_eq!(state("1"), Some((true, None)));
        record.add_result(&result).unwrap();
        record.release();
        assert_eq!(state("1"), Some((false, Some(result))));

        let file = File::options().write(true).open(directory.path().join("1")).unwrap();
        file.set_len(file.metadata().unwrap().len() - 1).unwrap();
        assert_eq!(state("1"), Some((false, None)));
        assert_eq!(records.names(), ["1"]);
    }
}
