//! The `cp` functions that take files from `salt-cp`, and that push files to the master.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use natron_api::function;
use natron_data::{Dict, Result, Value, dict, digest, error, glob};
use natron_host::{Attributes, failure};

use crate::{Ctx, own_master};

const CHUNK: u64 = 256 << 10;

/// Writes the files that `salt-cp` sends, given as their contents by their paths on the master.
#[function]
pub(crate) fn recv(
    ctx: &Ctx,
    /// Each file's content, by its path on the master.
    files: Dict,
    /// The file to write, or for several, the directory.
    dest: PathBuf,
) -> Result<Value> {
    let host = ctx.host();
    let written = Dict::new();
    if !host.is_dir(&dest) && !dest.parent().is_some_and(|directory| host.is_dir(directory)) {
        ctx.set_retcode(1);
        return Ok("Destination unavailable".into());
    }
    for (path, content) in files.items() {
        let place = match Path::new(&*path.to_str()).file_name() {
            Some(name) if host.is_dir(&dest) => dest.join(name),
            _ => dest.clone(),
        };
        let bytes = if let Value::Bytes(bytes) = &content { bytes.clone() } else { content.to_str().into() };
        let outcome = host.edit(&place, &*bytes).inspect_err(|problem| tracing::error!("{problem}"));
        outcome.is_err().then(|| ctx.set_retcode(1));
        written.insert(&*place.to_string_lossy(), outcome.is_ok());
    }
    Ok(written.into())
}

/// Writes one piece of a file that `salt-cp --chunked` sends.
#[function]
pub(crate) fn recv_chunked(
    ctx: &Ctx,
    /// The file to write.
    dest: PathBuf,
    /// In base64. None makes a directory.
    chunk: Option<String>,
    /// Add to the file. The first piece replaces it.
    #[default(false)]
    append: bool,
    /// The piece is compressed with gzip.
    #[default(true)]
    compressed: bool,
    /// The file's mode, as a number.
    mode: Option<u32>,
) -> Result<bool> {
    let host = ctx.host();
    let Some(chunk) = chunk else { return host.make_dirs(&dest, Attributes::default()).map(|()| true) };
    let mut bytes = digest::from_base64(chunk.as_bytes())?;
    if compressed {
        let packed = std::mem::take(&mut bytes);
        let unpacked = flate2::read::MultiGzDecoder::new(&*packed).read_to_end(&mut bytes);
        unpacked.map_err(|cause| error!("the piece is not gzip: {cause}"))?;
    }
    host.make_dirs(dest.parent().unwrap_or(&dest), Attributes::default())?;
    if !append {
        let attributes = mode.map(|mode| Attributes::mode(mode & 0o7777)).unwrap_or_default();
        return host.write_with(host.follow(&dest)?, &bytes, attributes).map(|()| true);
    }
    // Replacing the file for each of thousands of pieces would take for ever.
    host.append(&dest, &bytes).map(|()| true)
}

fn is_plain(path: &Path) -> bool {
    !path.components().any(|part| part == Component::ParentDir)
}

/// Copies a file to the master, which keeps it under `minions/ID/files` in its cache if it has `file_recv` set.
#[function]
pub(crate) fn push(
    ctx: &Ctx,
    /// The absolute path.
    path: PathBuf,
    /// Keep a link's own path, not that of what it leads to.
    #[default(false)]
    keep_symlinks: bool,
    /// The path to keep it under.
    upload_path: Option<PathBuf>,
    /// Remove the file once the master has it.
    #[default(false)]
    remove_source: bool,
) -> Result<bool> {
    let host = ctx.host();
    let master = own_master(ctx)?;
    if !path.has_root() || !is_plain(&path) || !upload_path.as_deref().is_none_or(is_plain) || !host.is_file(&path) {
        tracing::error!("{} is not pushed: it must be a file, named by an absolute path with no `..`", path.display());
        return Ok(false);
    }
    let path = if keep_symlinks { path } else { host.real_path(path)? };
    let parts = upload_path.as_ref().unwrap_or(&path).components().filter(|part| matches!(part, Component::Normal(_)));
    let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect();
    let mut file = host.open(&path)?;
    let size = host.require(&path)?.size;
    let mut offset = 0;
    loop {
        let mut chunk = Vec::new();
        (&mut file).take(CHUNK).read_to_end(&mut chunk).map_err(|cause| failure("read", &path, &cause))?;
        if chunk.is_empty() && offset > 0 {
            break;
        }
        let piece =
            dict! { "path" => parts.clone(), "size" => size, "loc" => offset, "data" => Value::from_bytes(&chunk) };
        if !master.request("_file_recv", piece)?.is_truthy() {
            tracing::error!("The master refused {}: see its `file_recv` and `file_recv_max_size`", path.display());
            return Ok(false);
        } else if chunk.is_empty() {
            break;
        }
        offset += chunk.len();
    }
    if remove_source { host.remove(&path).map(|()| true) } else { Ok(true) }
}

/// Pushes each file beneath a directory.
#[function]
pub(crate) fn push_dir(
    ctx: &Ctx,
    /// The absolute path.
    path: PathBuf,
    /// Only files whose names match.
    glob: Option<String>,
    /// The path to keep it under.
    upload_path: Option<PathBuf>,
) -> Result<bool> {
    if !path.has_root() || !is_plain(&path) || !ctx.host().is_dir(&path) {
        return push(ctx, path, false, upload_path, false);
    }
    let directory = ctx.host().real_path(path)?;
    let mut pushed = false;
    for (file, _) in ctx.host().walk(&directory)?.into_iter().filter(|(file, _)| ctx.host().is_file(file)) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if glob.as_ref().is_none_or(|pattern| glob::matches(pattern, &name)) {
            let place = upload_path.as_ref().zip(file.strip_prefix(&directory).ok()).map(|(top, rest)| top.join(rest));
            if !push(ctx, file, false, place, false)? {
                return Ok(false);
            }
            pushed = true;
        }
    }
    Ok(pushed)
}
