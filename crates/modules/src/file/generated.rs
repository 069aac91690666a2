//! A file whose content another module works out, such as a certificate.

use natron_api::{Inspection, Params};
use natron_data::Result;

use super::access::{Mode, Ownership};
use super::paths::absolute;
use super::payload::Payload;
use super::wanted::{Wanted, Writing};
use crate::Ctx;

/// The arguments that such a state shares with `file.managed`.
#[derive(Clone, Params)]
pub struct GeneratedFile {
    ownership: Ownership,
    /// The file's mode.
    mode: Mode,
    /// Make the file if it is missing.
    #[default(true)]
    pub create: bool,
    writing: Writing,
}

impl GeneratedFile {
    /// Supplies a mode, if none was given.
    pub fn or_mode(self, mode: u32) -> Self {
        Self { mode: self.mode.or(Mode(Some(mode))), ..self }
    }

    /// Whether a link at this path is to be replaced by a file.
    pub fn replaces_link(&self, ctx: &Ctx, name: &str) -> bool {
        !self.writing.follow_symlinks && ctx.host().is_symlink(name)
    }

    /// Without `content`, only the owner and mode are managed. The content never shows in a diff.
    pub fn inspect<'a>(&self, ctx: &'a Ctx, name: &str, content: Option<Vec<u8>>) -> Result<Inspection<'a>> {
        let name = absolute(ctx.host(), name)?;
        let Self { ownership, mode, mut writing, .. } = self.clone();
        writing.show_changes = false;
        let existing = writing.look_at(ctx, &name)?;
        let payload = content.map(Payload::Bytes);
        Wanted { name, payload, is_sourced: false, ownership, mode, writing }.inspect(ctx, existing)
    }
}
