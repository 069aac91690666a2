//! What a template may see of the machine.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use natron_data::Result;

/// The machine as the job sees it, which in a preview includes what earlier states would have written.
pub trait Machine {
    /// The size of whatever is at a path, following links.
    fn size(&self, path: &Path) -> Option<u64>;

    /// The start of a regular file that can be read.
    fn head(&self, path: &Path, size: usize) -> Option<Vec<u8>>;

    fn is_file(&self, path: &Path) -> bool;

    /// For a directory, its path without links, and the names in it that can be listed, sorted.
    fn directory(&self, path: &Path) -> Option<(PathBuf, Vec<OsString>)>;

    /// The path without links, `.` or `..`.
    fn real_path(&self, path: &Path) -> Result<PathBuf>;

    /// A file's content, if that is not what the disk has.
    fn previewed_content(&self, path: &Path) -> Result<Option<Vec<u8>>>;

    /// The addresses of a name, in the resolver's order of preference.
    fn resolve(&self, name: &str) -> Vec<IpAddr>;

    /// Whether a port accepts a TCP connection.
    fn can_connect(&self, peer: SocketAddr, timeout: Duration) -> bool;
}
