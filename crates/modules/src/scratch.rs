//! Files that a command needs for a moment. They are real even in a preview, and are removed when dropped.

use std::io::Read;
use std::path::Path;

use natron_data::Result;
use natron_host::{Attributes, failure};
use tempfile::TempPath;

use crate::Ctx;

/// A private file in `folder`, or else in the system's temporary one, that gets `attributes` once it is whole.
pub(crate) fn file(
    ctx: &Ctx,
    folder: Option<&Path>,
    suffix: &str,
    content: &mut dyn Read,
    attributes: Attributes,
) -> Result<TempPath> {
    let folder = folder.map_or_else(tempfile::env::temp_dir, Path::to_owned);
    let failed = |error| failure("write a temporary file in", &folder, &error);
    let mut file =
        tempfile::Builder::new().prefix("__natron.tmp.").suffix(suffix).tempfile_in(&folder).map_err(failed)?;
    std::io::copy(content, &mut file).map_err(failed)?;
    ctx.host().on_real_machine(|| ctx.host().set_attributes(file.path(), attributes))?;
    Ok(file.into_temp_path())
}
