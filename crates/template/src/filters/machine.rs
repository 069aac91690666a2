//! Paths, and filters that look at the machine.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use natron_api::{Machine, Scope};
use natron_data::posix::is_binary;
use natron_data::{Result, Value, error, posix};
use natron_jinja::limits::check_items;
use natron_jinja::{Arg, Args, Vm};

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
    ("is_empty", |vm, value, args| Ok((machine(vm)?.size(Path::new(&*only_text(value, args)?)) == Some(0)).into())),
    ("is_bin_file", |vm, value, args| {
        let head = machine(vm)?.head(Path::new(&*only_text(value, args)?), 2048);
        Ok(head.is_some_and(|head| is_binary(&head)).into())
    }),
    ("is_text_file", |vm, value, args| {
        let [size] = args.bind(["blocksize"])?;
        let head = machine(vm)?.head(Path::new(&*only_text(value, Args::default())?), size.size_or(512)?);
        Ok(head.is_some_and(|head| !is_binary(&head)).into())
    }),
    ("list_files", |vm, value, args| {
        let mut found = Vec::new();
        list(machine(vm)?, Path::new(&*only_text(value, args)?), &mut HashSet::new(), &mut found)?;
        Ok(found.into())
    }),
];

/// The machine of the job that renders.
pub(super) fn machine<'a>(vm: &'a Vm) -> Result<&'a dyn Machine> {
    let scope = vm.host().context().downcast_ref::<Scope>();
    Ok(scope.ok_or_else(|| error!("this template has no machine to look at"))?.functions.machine())
}

/// A path and all that is under it. Links are followed, but no directory is entered twice.
fn list(machine: &dyn Machine, path: &Path, entered: &mut HashSet<PathBuf>, found: &mut Vec<Value>) -> Result<()> {
    check_items(found.len())?;
    found.push((*path.to_string_lossy()).into());
    if let Some((real, names)) = machine.directory(path)
        && entered.insert(real)
    {
        for name in names {
            list(machine, &path.join(name), entered, found)?;
        }
    }
    Ok(())
}
