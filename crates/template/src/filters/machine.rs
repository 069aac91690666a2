//! Paths, and filters that look at the machine.

use std::io::Read;
use std::path::Path;

use natron_data::posix::is_binary;
use natron_data::{Result, Value, posix};
use natron_jinja::limits::check_items;
use natron_jinja::{Arg, Args};

use super::{Table, only_text, with_value};

pub(super) const FILTERS: Table = &[
    ("path_join", |_, value, mut args| {
        args.take("use_posixpath");
        let parts = with_value(value, args)
            .rest()?
            .into_iter()
            .map(|part| Ok(posix::normalize(&Arg::new("each part", part).text()?)));
        let join =
            |path: String, part: String| format!("{}/{}", path.trim_end_matches('/'), part.trim_start_matches('/'));
        Ok(posix::normalize(&parts.collect::<Result<Vec<_>>>()?.into_iter().reduce(join).unwrap_or_default()).into())
    }),
    ("which", |vm, value, args| vm.host().call("cmd.which", with_value(value, args))),
    ("file_hashsum", |vm, value, args| vm.host().call("file.get_hash", with_value(value, args))),
    ("http_query", |vm, value, args| vm.host().call("http.query", with_value(value, args))),
    ("get_uid", |vm, value, args| {
        let uid = vm.host().call("file.user_to_uid", with_value(value, args))?;
        Ok(uid.as_int().into())
    }),
    ("is_empty", |_, value, args| {
        Ok(std::fs::metadata(&*only_text(value, args)?).is_ok_and(|file| file.len() == 0).into())
    }),
    ("is_bin_file", |_, value, args| {
        Ok(head(&only_text(value, args)?, 2048).is_some_and(|head| is_binary(&head)).into())
    }),
    ("is_text_file", |_, value, args| {
        let [size] = args.bind(["blocksize"])?;
        Ok(head(&only_text(value, Args::default())?, size.size_or(512)?).is_some_and(|head| !is_binary(&head)).into())
    }),
    ("list_files", |_, value, args| {
        let mut found = Vec::new();
        list(Path::new(&*only_text(value, args)?), &mut Vec::new(), &mut found).map(|()| found.into())
    }),
];

fn head(path: &str, size: usize) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    std::fs::File::open(Some(path).filter(|path| Path::new(path).is_file())?)
        .ok()?
        .take(size as u64)
        .read_to_end(&mut head)
        .ok()?;
    Some(head)
}

/// A path and all that is under it. Links are followed, but no folder is entered twice.
fn list(path: &Path, entered: &mut Vec<std::path::PathBuf>, found: &mut Vec<Value>) -> Result<()> {
    check_items(found.len())?;
    found.push((*path.to_string_lossy()).into());
    let Some(real) = path.canonicalize().ok().filter(|real| real.is_dir() && !entered.contains(real)) else {
        return Ok(());
    };
    entered.push(real);
    let mut children: Vec<_> = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    children.sort();
    children.iter().try_for_each(|child| list(child, entered, found))
}
