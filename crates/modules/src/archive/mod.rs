//! Packing and unpacking archives.

mod extracted;
mod functions;
mod members;
mod program;
mod stamp;
mod unpack;

use std::path::Path;

use natron_api::function;
use natron_data::Result;
use natron_host::FileKind;

use self::members::{Archive, Format};
use crate::file::paths::text;
use crate::source::{Location, Retrieval};
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "archive",
    doc: "Pack and unpack tar and zip archives.",
    functions: &[
        functions::CMD_UNZIP,
        functions::CMD_ZIP,
        functions::GUNZIP,
        functions::GZIP,
        functions::IS_ENCRYPTED,
        LIST,
        functions::RAR,
        functions::TAR,
        functions::UNRAR,
        functions::UNZIP,
        functions::ZIP,
    ],
    states: &[state::<extracted::Extracted>("extracted")],
};

/// The paths in an archive, sorted. Those of directories end in a slash.
#[function]
fn list(
    ctx: &Ctx,
    /// A path or an address.
    name: String,
    /// `tar` or `zip`, if the name does not tell.
    archive_format: Option<String>,
    /// A command that decompresses it.
    options: Option<String>,
    /// How many leading parts to drop.
    #[default(0)]
    strip_components: usize,
) -> Result<Vec<String>> {
    let location = Location::parse(ctx, &name)?;
    let format = Format::choose(archive_format.as_deref(), location.file_name())?;
    let path = location.fetch_latest(ctx, &Retrieval::default())?;
    let archive = Archive { host: ctx.host(), path, format, password: None, decompressor: options };
    let shown = |member: &members::Member| {
        let path: std::path::PathBuf = member.name.components().skip(strip_components).collect();
        (path != Path::new("")).then(|| text(&path) + if member.kind == FileKind::Dir { "/" } else { "" })
    };
    let mut paths: Vec<String> = archive.members()?.iter().filter_map(shown).collect();
    paths.sort();
    Ok(paths)
}
