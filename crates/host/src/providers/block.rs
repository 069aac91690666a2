//! What block devices hold, so that nothing overwrites one by accident.

use std::path::Path;

use natron_data::{Result, Value, error};

use super::check_word;
use crate::{Attributes, Command, FileKind, Host};

const FORESEEN: &str = "block device";

fn key(host: &Host, device: &str) -> Result<String> {
    Ok(host.real_path(device)?.to_string_lossy().into_owned())
}

/// What an earlier state of this preview would have put on a device. It is empty for nothing.
pub fn foreseen_content(host: &Host, device: &str) -> Result<Option<String>> {
    let foreseen = host.foreseen(FORESEEN);
    Ok(if foreseen.is_empty() { None } else { foreseen.get(&key(host, device)?).map(Value::to_string) })
}

/// What a device holds, as `blkid` names it, such as `ext4` or `LVM2_member`. For a partition table it is that table's
/// kind, such as `gpt`.
pub fn content(host: &Host, device: &str) -> Result<Option<String>> {
    const FOUND_NOTHING: i32 = 2;
    check_word("a device", device)?;
    host.require(device)?;
    if let Some(foreseen) = foreseen_content(host, device)? {
        return Ok(Some(foreseen).filter(|kind| !kind.is_empty()));
    }
    let output = host.probe(&Command::new("blkid").args(["--probe", "--output", "export", device]))?;
    // A device that cannot be read has the same status, and a complaint.
    if output.code == FOUND_NOTHING && output.stderr.is_empty() {
        return Ok(None);
    }
    let output = output.check()?;
    let tags = output.stdout_text();
    let tag = |name: &str| tags.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    Ok(tag("TYPE=").or_else(|| tag("PTTYPE=")))
}

/// Fails if the device holds anything that `blkid` knows.
pub fn require_empty(host: &Host, device: &str) -> Result<()> {
    match content(host, device)? {
        Some(kind) => {
            Err(error!("{device} already holds {kind}, which would be destroyed")
                .hint("set `force: True` to overwrite it"))
        }
        None => Ok(()),
    }
}

/// Tells a preview what a device would hold. Empty text is nothing.
pub fn foresee_content(host: &Host, device: &str, kind: &str) -> Result<()> {
    host.foresee(FORESEEN, &key(host, device)?, kind.into());
    Ok(())
}

/// Tells a preview of a new and empty device, which the `links` would lead to.
pub fn foresee_device(host: &Host, device: &str, links: &[&str]) -> Result<()> {
    if !host.is_preview() {
        return Ok(());
    }
    for path in links.iter().chain([&device]) {
        host.make_dirs(Path::new(path).parent().unwrap_or(Path::new("/")), Attributes::default())?;
    }
    if !host.exists(device) {
        host.make_node(device, FileKind::BlockDevice, (0, 0), Attributes::mode(0o660))?;
    }
    links.iter().try_for_each(|link| host.symlink(device, link))?;
    foresee_content(host, device, "")
}
