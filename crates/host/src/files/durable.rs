//! Making changes outlast a power cut, with one flush of each disk for a whole run.
//!
//! Two things are needed. A file's content must reach the disk before its name does, or a power cut leaves it empty.
//! And all must be there before the run is reported.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use natron_data::Result;
use nix::libc;
use nix::sys::statfs::{self, EXT4_SUPER_MAGIC, Statfs, XFS_SUPER_MAGIC};

use super::failure;
use crate::Host;

/// What has changed since the last [`Host::sync`].
#[derive(Default)]
pub(super) struct Unsynced {
    /// A directory on each file system that was written, by its device. An open one would keep it from being unmounted.
    directories: BTreeMap<u64, PathBuf>,
    /// Another program made changes, which may be on any disk.
    is_anywhere: bool,
    /// A directory whose entries must reach the disk before the running state's changes do.
    barrier: Option<PathBuf>,
}

impl Host {
    /// Waits until all that has been changed is on disk.
    pub fn sync(&self) -> Result<()> {
        self.apply_labels();
        let Unsynced { mut directories, is_anywhere, .. } = self.disks.unsynced.take();
        if self.fake.is_some() {
            return Ok(());
        }
        if is_anywhere {
            for mount_point in local_mount_points() {
                if let Ok(found) = fs::metadata(&mount_point) {
                    directories.entry(found.dev()).or_insert(mount_point);
                }
            }
        }
        for directory in directories.values() {
            // The run may have gone on to remove it.
            if let Some(opened) = directory.ancestors().find_map(|path| File::open(path).ok()) {
                rustix::fs::syncfs(opened).map_err(|cause| failure("sync the disk of", directory, &cause.into()))?;
            }
        }
        Ok(())
    }

    /// Says that another process changes the machine for this run.
    pub fn expect_changes_anywhere(&self) {
        self.disks.unsynced.borrow_mut().is_anywhere = true;
    }

    /// Has the entries of a directory reach the disk before anything that the running state changes.
    pub fn sync_before_changes(&self, directory: &Path) {
        self.disks.unsynced.borrow_mut().barrier = Some(directory.to_owned());
    }

    /// Call before a site's own code runs as a state. What it changes is not seen, so it counts as a change.
    pub fn hand_over(&self) {
        self.pass_barrier();
        self.changes.count_change();
    }

    /// Call before another program may change something, since nothing orders its writes after ours.
    pub fn pass_barrier(&self) {
        let Some(directory) = self.disks.unsynced.borrow_mut().barrier.take() else { return };
        if let Err(cause) = sync_directory(&directory) {
            tracing::warn!("{}", failure("sync", &directory, &cause));
        }
    }

    pub(crate) fn drop_barrier(&self) {
        self.disks.unsynced.borrow_mut().barrier = None;
    }

    /// Call before something in this directory changes.
    pub(crate) fn will_change_in(&self, directory: &Path) {
        let directory = if directory.as_os_str().is_empty() { Path::new(".") } else { directory };
        let Ok(device) = fs::metadata(directory).map(|found| found.dev()) else { return };
        let is_ordered_before = |barrier: &Path| {
            fs::metadata(barrier).is_ok_and(|found| found.dev() == device)
                && statfs::statfs(barrier).is_ok_and(|file_system| keeps_order(&file_system))
        };
        if !self.disks.unsynced.borrow().barrier.as_deref().is_none_or(is_ordered_before) {
            self.pass_barrier();
        }
        self.disks.unsynced.borrow_mut().directories.entry(device).or_insert_with(|| directory.to_owned());
    }
}

pub(crate) fn sync_directory(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// These log their metadata in order, and flush the disk's cache before each commit. So what has been written out is
/// there whenever a later name is.
fn keeps_order(file_system: &Statfs) -> bool {
    [EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC].contains(&file_system.filesystem_type())
}

/// Call before a file gets its name. `is_replacing` says that another has it now, and so that there is content to lose.
pub(super) fn write_out(file: &File, is_replacing: bool) -> io::Result<()> {
    if is_replacing && !keeps_order(&statfs::fstatfs(file)?) {
        return file.sync_all();
    }
    let flags = libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WRITE | libc::SYNC_FILE_RANGE_WAIT_AFTER;
    // SAFETY: the descriptor is open, and no memory is passed. Neither `nix` nor `rustix` wraps this call.
    match unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } {
        0 => Ok(()),
        _ => match io::Error::last_os_error() {
            // A sandbox may forbid the call.
            refusal if matches!(refusal.raw_os_error(), Some(libc::ENOSYS | libc::EPERM)) => file.sync_all(),
            failure => Err(failure),
        },
    }
}

/// Where the machine's own disks are. A network's file system is left out, since a dead server would hang the run.
fn local_mount_points() -> Vec<PathBuf> {
    let mut mount_points = vec![PathBuf::from("/")];
    let Ok(mounts) = fs::read("/proc/self/mounts") else { return mount_points };
    for line in String::from_utf8_lossy(&mounts).lines() {
        if let [source, mount_point, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..]
            && (source.starts_with("/dev/") || kind == "zfs")
            && options.starts_with("rw")
        {
            mount_points.push(mount_point.replace("\\040", " ").into());
        }
    }
    mount_points
}
