//! Temporary files and directories, which the caller removes.

use std::path::{Path, PathBuf};

use natron_api::{Params, function};
use natron_data::{Result, digest, random};
use natron_host::Attributes;
use natron_modules::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "temp",
    doc: "Make temporary files and directories. They stay until something removes them.",
    functions: &[DIR, FILE],
    states: &[],
};

#[derive(Params)]
struct Naming {
    /// The end of its name.
    #[default("")]
    suffix: String,
    /// The start of its name.
    #[default("tmp")]
    prefix: String,
    /// The directory to make it in. The default is `TMPDIR`, or `/tmp`.
    parent: Option<PathBuf>,
}

/// A name that nobody can have guessed.
pub(super) fn unique(directory: &Path, prefix: &str, suffix: &str) -> Result<PathBuf> {
    Ok(directory.join(format!("{prefix}{}{suffix}", digest::hex(&random::bytes(8)?))))
}

impl Naming {
    /// It is real even in a preview, since a template may hand it to a command.
    fn make(self, ctx: &Ctx, make: impl FnOnce(&Path) -> Result<()>) -> Result<String> {
        let parent =
            self.parent.or_else(|| ctx.host().env("TMPDIR").map(PathBuf::from)).unwrap_or_else(|| "/tmp".into());
        let path = unique(&parent, &self.prefix, &self.suffix)?;
        ctx.host().on_real_machine(|| make(&path)).map(|()| path.to_string_lossy().into_owned())
    }
}

/// Makes a directory that only its owner can enter, and returns its path.
#[function]
fn dir(ctx: &Ctx, naming: Naming) -> Result<String> {
    naming.make(ctx, |path| ctx.host().make_dir(path, Attributes::mode(0o700)))
}

/// Makes an empty file that only its owner can read, and returns its path.
#[function]
fn file(ctx: &Ctx, naming: Naming) -> Result<String> {
    naming.make(ctx, |path| ctx.host().write_over(path, &Vec::new(), Attributes::mode(0o600)))
}
