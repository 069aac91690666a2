//! The file server. It looks at the disk for every request, so an edit is seen by the next job.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{LazyLock, Mutex, PoisonError};

use natron_api::Listing;
use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Result, packed};

use crate::daemon::pools::ThreadContext;
use crate::{cannot, clock};

type Command = fn(&ThreadContext, View<'_>) -> Result<Packed>;

pub(super) fn command(name: &str) -> Option<Command> {
    Some(match name {
        "_master_opts" => options,
        "_file_envs" => |context, _| Ok(Packed::of(environments(context))),
        "_file_list" => |context, load| Ok(Packed::of(&list(context, load)?.files)),
        "_dir_list" => |context, load| Ok(Packed::of(&list(context, load)?.dirs)),
        "_file_list_emptydirs" => |context, load| Ok(Packed::of(&list(context, load)?.empty_dirs)),
        "_symlink_list" => |context, load| Ok(list(context, load)?.links.iter().cloned().collect::<Map>().finish()),
        "_file_hash" => {
            |context, load| find(context, load)?.map_or_else(|| Ok(Packed::of("")), |found| found.hash(context))
        }
        "_file_hash_and_stat" => |context, load| match find(context, load)? {
            Some(found) => Ok(Packed::of([found.hash(context)?, found.stat()])),
            None => Ok(Packed::of([Some(""), None])),
        },
        "_file_find" => |context, load| {
            let describe = |found: Found<'_>| packed! { "path" => *found.path.to_string_lossy(), "rel" => found.name, "stat" => found.stat(), "back" => "roots" };
            Ok(find(context, load)?.map_or_else(|| packed! { "path" => "", "rel" => "" }, describe))
        },
        "_serve_file" => chunk,
        _ => return None,
    })
}

fn environments(context: &ThreadContext) -> Vec<String> {
    let mut names = context.files.environments();
    // Salt lists `base` first, and the rest in order.
    names.sort_by_key(|name| (name != "base", name.clone()));
    names
}

fn options(context: &ThreadContext, load: View<'_>) -> Result<Packed> {
    let options = crate::shared_options(&context.config.opts, &environments(context))?;
    let left_out = if load.field("env_only").is_truthy() { &crate::SHARED_OPTIONS[3..] } else { &[] };
    Ok(Map::without(options.view(), left_out).finish())
}

fn saltenv(load: View<'_>) -> Result<String> {
    Ok(load
        .get("saltenv")
        .map(View::value)
        .transpose()?
        .filter(|name| !name.is_none())
        .map_or_else(|| "base".to_owned(), |name| name.to_string()))
}

fn list(context: &ThreadContext, load: View<'_>) -> Result<Rc<Listing>> {
    let saltenv = saltenv(load)?;
    let (files, saltenv) = context.tree(&saltenv)?;
    files.list(saltenv, load.text("prefix").unwrap_or_default().trim_matches('/'))
}

struct Found<'a> {
    name: &'a str,
    path: PathBuf,
    file: File,
    metadata: Metadata,
}

fn find<'a>(context: &ThreadContext, load: View<'a>) -> Result<Option<Found<'a>>> {
    let asked = load.text("path").unwrap_or_default();
    let (name, saltenv) =
        match asked.strip_prefix('|').map(|literal| (literal, "")).or_else(|| asked.split_once("?saltenv=")) {
            Some((name, own)) if !own.is_empty() => (name, own.to_owned()),
            other => (other.map_or(asked, |(name, _)| name), saltenv(load)?),
        };
    let (files, saltenv) = context.tree(&saltenv)?;
    let Some(path) = files.find(saltenv, name)? else { return Ok(None) };
    // It may have become a pipe or a device since it was found.
    let file =
        File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(&path).map_err(cannot("read", &path))?;
    let metadata = file.metadata().map_err(cannot("read", &path))?;
    Ok(metadata.is_file().then_some(Found { name, path, file, metadata }))
}

impl Found<'_> {
    fn stat(&self) -> Packed {
        let own = &self.metadata;
        let numbers =
            [own.mode().into(), own.ino(), own.dev(), own.nlink(), own.uid().into(), own.gid().into(), own.size()];
        let times = [own.atime(), own.mtime(), own.ctime()];
        Packed::of(Vec::from_iter(numbers.map(Packed::of).into_iter().chain(times.map(Packed::of))))
    }

    fn hash(&self, context: &ThreadContext) -> Result<Packed> {
        /// The hashes of large files, by all that changes when a file does.
        static KNOWN: LazyLock<Mutex<HashMap<[u64; 5], String>>> = LazyLock::new(Mutex::default);
        let known = || KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let own = &self.metadata;
        let algorithm = context.config.hash_type;
        let mark = [own.dev(), own.ino(), own.size(), own.ctime().cast_unsigned(), own.ctime_nsec().cast_unsigned()];
        let remembered = known().get(&mark).cloned();
        // A second edit within one tick of the file system's clock would leave the mark as it is.
        let is_worth_keeping =
            remembered.is_none() && own.size() > 64 << 10 && own.ctime() + 2 < clock::now() / 1_000_000;
        let hash =
            remembered.map_or_else(|| algorithm.hex_of(&mut &self.file), Ok).map_err(cannot("read", &self.path))?;
        if is_worth_keeping {
            let mut known = known();
            if known.len() >= 10_000 {
                known.clear();
            }
            known.insert(mark, hash.clone());
        }
        Ok(packed! { "hsum" => hash, "hash_type" => algorithm.name() })
    }
}

fn chunk(context: &ThreadContext, load: View<'_>) -> Result<Packed> {
    let start = load.field("loc").as_int().and_then(|start| u64::try_from(start).ok());
    let (Some(start), Some(mut found)) = (start, find(context, load)?) else {
        return Ok(packed! { "data" => "", "dest" => "" });
    };
    let size = found.metadata.size().saturating_sub(start).min(context.config.file_buffer_size as u64);
    let mut data = Vec::with_capacity(size as usize);
    if size > 0 {
        let read = found.file.seek(SeekFrom::Start(start)).and_then(|_| found.file.take(size).read_to_end(&mut data));
        read.map_err(cannot("read", &found.path))?;
    }
    Ok(packed! { "data" => Raw(&data), "dest" => found.name })
}
