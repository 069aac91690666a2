//! Writing to a fake machine's files.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::{Attributes, Change, Content, FileSystem};
use crate::Host;
use crate::fake::FakeMachine;

impl Host {
    pub(super) fn change_on_fake(&self, fake: &FakeMachine, path: &Path, change: Change<'_>) -> io::Result<()> {
        // The source may be on the other side of the real directory's edge, or a temporary file that is soon gone.
        if let Change::Write(Content::File(source), attributes) = change {
            let mut source = fake.files.borrow().open(source)?;
            return self.change_on_fake(fake, path, Change::Write(Content::Stream(&mut source), attributes));
        }
        let is_real = |path: &Path| {
            let directory = path.parent().and_then(|parent| self.real_path(parent).ok());
            directory.is_some_and(|directory| directory.starts_with(&fake.real_directory))
        };
        if let Change::RenameTo(other) | Change::HardLink(other) = change
            && is_real(other) != is_real(path)
        {
            return Err(ErrorKind::CrossesDevices.into());
        }
        if !is_real(path) {
            return fake.files.borrow_mut().change(path, change);
        }
        // A link in memory may lead here, and the real machine has no such link.
        let directory = self.real_path(path.parent().unwrap_or(path)).map_err(|_| ErrorKind::InvalidInput)?;
        let path = directory.join(path.file_name().ok_or(ErrorKind::InvalidInput)?);
        // The test may not be root, and so cannot give real files away.
        let mode_only = |attributes: Attributes| Attributes { mode: attributes.mode, ..Attributes::default() };
        let change = match change {
            Change::Write(content, attributes) => Change::Write(content, mode_only(attributes)),
            Change::MakeDir(attributes) => Change::MakeDir(mode_only(attributes)),
            Change::Attributes(attributes) => Change::Attributes(mode_only(attributes)),
            change => change,
        };
        self.change_on_disk(&path, change)
    }
}
