//! The jobs that this minion has started, so that none starts twice.
//!
//! It is a ring of fixed slots in a file of fixed size: it never grows, needs no tidying, and still works when the
//! disk is full. The serials of the jobs that it has had to forget become a floor under all later ones.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use natron_data::digest::Algorithm;
use natron_data::{Result, error};
use natron_host::failure;

const SLOTS: u64 = 16_384;
/// A slot is the start of a jid's digest, then its serial. The header is as long: the format's name and version, the
/// number of jobs ever entered, and the floor.
const SLOT: usize = 24;
const FORMAT: &[u8; 8] = b"ledger1\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    Never,
    Before,
    /// It is no newer than a job that has been forgotten, so it may be that job.
    TooOld,
}

/// Holds the file's lock.
pub(crate) struct Ledger {
    file: File,
    path: PathBuf,
    entered: u64,
    floor: u64,
}

fn digest(jid: &str) -> Vec<u8> {
    Algorithm::Sha256.digest(jid.as_bytes())[..16].to_vec()
}

fn number(bytes: &[u8]) -> u64 {
    bytes.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// A serial that is not below the newest job's is damage, and as a floor would refuse every later job.
fn forgotten_serial(slot: &[u8; SLOT], newest: Option<u64>) -> u64 {
    Some(number(&slot[16..])).filter(|serial| newest.is_some_and(|newest| *serial < newest)).unwrap_or(0)
}

fn offset(slot: u64) -> u64 {
    (slot + 1) * SLOT as u64
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, mut header) = (super::open_private(path)?, [0; SLOT]);
        let mut read = || {
            file.lock()?;
            if file.metadata()?.len() < offset(SLOTS) {
                let space = rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, offset(SLOTS));
                space.or_else(|_| file.set_len(offset(SLOTS)))?;
                super::sync_parent(path)?;
            }
            file.read_exact_at(&mut header, 0)
        };
        read().map_err(|cause| failure("read", path, &cause))?;
        let name = &header[..6];
        let version = header[6];
        if name == b"ledger" && (b'2'..=b'9').contains(&version) {
            let unknown = error!("{} is from a later release", path.display());
            return Err(unknown.hint("remove it; a job that is delivered again may then run again"));
        }
        let is_sound = header == [0; SLOT] || (header.starts_with(FORMAT) && number(&header[8..]) < u64::MAX / 2);
        if !is_sound {
            // Every slot is then searched, so the jobs in those that are intact still do not run twice.
            tracing::error!("{} is damaged; a job that was in the damaged part may run again", path.display());
            return Ok(Self { file, path: path.to_owned(), entered: SLOTS, floor: 0 });
        }
        Ok(Self { file, path: path.to_owned(), entered: number(&header[8..]), floor: number(&header[16..]) })
    }

    /// `serial` is the master's clock, if the master is one that may deliver a job again.
    pub fn look_up(&self, jid: &str, serial: Option<u64>) -> Result<Seen> {
        let wanted = digest(jid);
        let used = self.entered.min(SLOTS);
        let mut page = [0; SLOT * 512];
        for first in (0..used).step_by(page.len() / SLOT) {
            let size = page.len().min((used - first) as usize * SLOT);
            self.file.read_exact_at(&mut page[..size], offset(first)).map_err(|cause| self.failure(&cause))?;
            if page[..size].chunks(SLOT).any(|slot| slot[0] == wanted[0] && slot.starts_with(&wanted)) {
                return Ok(Seen::Before);
            }
        }
        Ok(if serial.is_some_and(|serial| serial <= self.floor) { Seen::TooOld } else { Seen::Never })
    }

    /// With `durably`, the entry survives a loss of power too.
    pub fn enter(self, jid: &str, serial: Option<u64>, durably: bool) -> Result<()> {
        let (at, mut forgotten) = (offset(self.entered % SLOTS), [0; SLOT]);
        let mut write = || {
            self.file.read_exact_at(&mut forgotten, at)?;
            let floor =
                if self.entered < SLOTS { self.floor } else { self.floor.max(forgotten_serial(&forgotten, serial)) };
            self.file.write_all_at(&[*FORMAT, (self.entered + 1).to_le_bytes(), floor.to_le_bytes()].concat(), 0)?;
            self.file.write_all_at(&[digest(jid), serial.unwrap_or(0).to_le_bytes().into()].concat(), at)?;
            self.file.unlock()?;
            if durably { self.file.sync_data() } else { Ok(()) }
        };
        write().map_err(|cause| self.failure(&cause))
    }

    fn failure(&self, cause: &io::Error) -> natron_data::Diagnostic {
        failure("use", &self.path, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_forgotten_job_is_refused_by_its_serial() {
        let directory = tempfile::tempdir().unwrap();
        let open = || Ledger::open(&directory.path().join("ledger")).unwrap();
        for job in 1..=SLOTS + 2 {
            open().enter(&job.to_string(), Some(job * 10), false).unwrap();
        }
        let seen = |jid, serial| open().look_up(jid, serial).unwrap();
        assert_eq!(seen("3", Some(u64::MAX)), Seen::Before);
        assert_eq!(seen("16386", None), Seen::Before);
        assert_eq!(seen("2", Some(20)), Seen::TooOld);
        assert_eq!(seen("late but new", Some(21)), Seen::Never);
        assert_eq!(seen("from a stock master", None), Seen::Never);
    }

    #[test]
    fn a_ledger_of_the_release_76fc844_still_knows_its_jobs() {
        let directory = tempfile::tempdir().unwrap();
        let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/upgrade/fleet-76fc844.tar.gz");
        let mut tar = std::process::Command::new("tar");
        assert!(tar.args(["--no-same-owner", "-xzf", archive]).current_dir(&directory).status().unwrap().success());
        let ledger = Ledger::open(&directory.path().join("minion/var/cache/salt/minion/jobs/web1/ledger")).unwrap();
        let seen = ["done", "late", "cut", "held"].map(|name| {
            let jid = std::fs::read_to_string(directory.path().join("jids").join(name)).unwrap();
            ledger.look_up(jid.trim(), Some(1)).unwrap()
        });
        assert_eq!(seen, [Seen::Before, Seen::Before, Seen::Before, Seen::Never]);
    }

    #[test]
    fn a_damaged_ledger_keeps_what_it_can_and_takes_new_jobs() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let open = || Ledger::open(file.path()).unwrap();
        for job in ["1", "2", "3"] {
            open().enter(job, Some(10), false).unwrap();
        }
        file.as_file().write_all_at(&[0xee; 2 * SLOT], 0).unwrap();
        open().enter("4", Some(40), false).unwrap();
        let seen = ["3", "4", "5"].map(|job| open().look_up(job, Some(50)).unwrap());
        assert_eq!(seen, [Seen::Before, Seen::Before, Seen::Never]);
    }

    #[test]
    fn an_unknown_format_is_not_taken_for_an_empty_ledger() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), "ledger9\n").unwrap();
        assert!(Ledger::open(file.path()).is_err_and(|problem| problem.message().contains("later release")));
    }
}
