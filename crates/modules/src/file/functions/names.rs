//! Paths as text, and what is at them.

use natron_api::{Ignored, Rest, function};
use natron_data::{Result, Value, bail};

use crate::Ctx;
use crate::encoding::Encoding;
use crate::file::paths::{absolute, expand, matching, normalize, text};

/// Whether a path is a regular file, or a link to one.
#[function]
pub(crate) fn file_exists(
    ctx: &Ctx,
    /// The path.
    path: String,
) -> Result<bool> {
    Ok(ctx.host().is_file(expand(ctx.host(), &path)))
}

/// Whether a path is a directory, or a link to one.
#[function]
pub(crate) fn directory_exists(
    ctx: &Ctx,
    /// The path.
    path: String,
) -> Result<bool> {
    Ok(ctx.host().is_dir(expand(ctx.host(), &path)))
}

/// Whether any path matches a shell pattern.
#[function]
pub(crate) fn path_exists_glob(
    ctx: &Ctx,
    /// The pattern, such as `/etc/*.conf`.
    path: String,
) -> Result<bool> {
    Ok(!matching(ctx.host(), &path).is_empty())
}

/// Whether a path is a symbolic link.
#[function]
pub(crate) fn is_link(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// It only chooses how Salt asks the system.
    _nostat: Ignored,
) -> Result<bool> {
    Ok(ctx.host().is_symlink(expand(ctx.host(), &path)))
}

/// What a link holds, or with `canonicalize`, where it leads in the end.
#[function]
pub(crate) fn readlink(
    ctx: &Ctx,
    /// The link's absolute path.
    path: String,
    /// Follow every link, and give an absolute path.
    #[default(false)]
    canonicalize: bool,
) -> Result<String> {
    let host = ctx.host();
    let path = absolute(ctx.host(), &path)?;
    if !host.is_symlink(&path) {
        bail!("A valid link was not specified: {}", path.display());
    }
    Ok(text(&if canonicalize { host.real_path(path)? } else { host.read_link(path)? }))
}

/// The names in a directory, after `.` and `..`.
#[function]
#[returns(List)]
pub(crate) fn readdir(
    ctx: &Ctx,
    /// The directory's absolute path.
    path: String,
) -> Result<Vec<String>> {
    let names = ctx.host().read_dir(absolute(ctx.host(), &path)?)?;
    Ok([".".into(), "..".into()].into_iter().chain(names.iter().map(|name| text(name.as_ref()))).collect())
}

/// A file's content.
#[function]
pub(crate) fn read(
    ctx: &Ctx,
    /// The path.
    path: String,
    /// Give bytes, and not text.
    #[default(false)]
    binary: bool,
    /// The file's encoding, if not UTF-8.
    encoding: Option<Encoding>,
) -> Result<Value> {
    let host = ctx.host();
    let path = expand(host, &path);
    match encoding {
        _ if binary => Ok(Value::Bytes(host.read(path)?.into())),
        None => Ok(host.read_text(path)?.into()),
        Some(encoding) => match encoding.decode(&host.read(&path)?) {
            (text, false) => Ok(text.into()),
            (_, true) => bail!("{} is not in the encoding given", path.display()),
        },
    }
}

/// What follows the last slash.
#[function]
#[pure]
pub(crate) fn basename(
    _: &Ctx,
    /// The path.
    path: String,
) -> Result<String> {
    Ok(path.rsplit('/').next().unwrap_or_default().to_owned())
}

/// What comes before the last slash.
#[function]
#[pure]
pub(crate) fn dirname(
    _: &Ctx,
    /// The path.
    path: String,
) -> Result<String> {
    let head = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    Ok(Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head).to_owned())
}

/// Joins paths. An absolute one starts afresh.
#[function]
#[pure]
pub(crate) fn join(
    _: &Ctx,
    /// The paths, in order.
    args: Rest,
) -> Result<String> {
    Ok(text(&args.0.iter().map(Value::to_string).collect::<std::path::PathBuf>()))
}

/// A path without `.`, doubled slashes or `name/..`.
#[function]
#[pure]
pub(crate) fn normpath(
    _: &Ctx,
    /// The path.
    path: String,
) -> Result<String> {
    Ok(normalize(&path))
}

/// The name of a directory's parent: `..`.
#[function]
#[pure]
pub(crate) fn pardir(_: &Ctx) -> Result<&'static str> {
    Ok("..")
}
