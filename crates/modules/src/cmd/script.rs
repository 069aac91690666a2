//! Scripts, and commands in another root.

use std::io::Read;
use std::path::{Path, PathBuf};

use natron_api::FromValue;
use natron_data::{Dict, Result, Value};
use natron_host::TempPath;
use natron_host::{Attributes, Command};

use super::options::{Finished, Options, given};
use crate::source::{Location, Retrieval};
use crate::{Ctx, words};

/// A script that has been fetched and rendered.
pub(super) struct Script {
    text: Vec<u8>,
    /// Some interpreters go by it.
    extension: String,
}

impl Script {
    /// The inner error is a source that cannot be had, which Salt reports as a result.
    pub fn load(ctx: &Ctx, source: &str, options: &Options, context: &Dict) -> Result<Result<Self>> {
        let location = Location::parse_in(options.saltenv.as_deref().unwrap_or(&ctx.saltenv()), source)?;
        let local = match location.fetch_latest(ctx, &Retrieval::default()) {
            Ok(local) => local,
            Err(problem) => return Ok(Err(problem)),
        };
        let text = match given(&options.template) {
            Some(engine) => location.render(ctx, &local, engine, context)?,
            None => ctx.host().read(local)?,
        };
        let extension = location.file_name().rsplit_once('.').map(|(_, extension)| format!(".{extension}"));
        Ok(Ok(Self { text, extension: extension.unwrap_or_default() }))
    }

    pub fn run(&self, ctx: &Ctx, args: &Value, options: &Options) -> Result<Finished> {
        let args = args.as_str().map_or_else(|| Vec::<String>::from_value(args), words::split)?;
        // In the working directory, since /tmp is often mounted noexec.
        let file =
            private_copy(ctx, given(&options.cwd).map(Path::new), &self.extension, &mut &self.text[..], options)?;
        let has_interpreter = self.text.starts_with(b"#!") || self.text.starts_with(b"\x7fELF");
        let command = if has_interpreter { Command::new(&file) } else { Command::new(options.shell(ctx)).arg(&file) };
        let shown = [file.display().to_string()].into_iter().chain(args.clone()).collect::<Vec<_>>();
        let finished = options.execute(ctx, command.args(args), &shown.into());
        if options.bg && finished.is_ok() {
            // The interpreter may not have opened it yet.
            let _ = file.keep();
        }
        finished
    }
}

/// A file that only the command's user can read and run.
pub(super) fn private_copy(
    ctx: &Ctx,
    directory: Option<&Path>,
    suffix: &str,
    content: &mut dyn Read,
    options: &Options,
) -> Result<TempPath> {
    let owner = given(&options.runas).map(|name| ctx.host().require_user(name)).transpose()?;
    ctx.host().temporary_file(
        directory,
        suffix,
        content,
        Attributes { uid: owner.map(|user| user.uid), ..Attributes::mode(0o500) },
    )
}

/// Runs a shell line with `root` as its root, and `/dev`, `/proc`, `/sys` and `binds` mounted there. The mounts are
/// in a namespace of their own, so they go when the command does, however it ends.
pub(super) fn run_in_root(
    ctx: &Ctx,
    root: &Path,
    binds: &[PathBuf],
    line: &str,
    mut options: Options,
) -> Result<Finished> {
    const ENTER: &str = r#"root=$1 account=$2 shell=$3 line=$4; shift 4
for place; do mkdir -p "$root$place" && mount --rbind "$place" "$root$place" || exit; done
exec chroot ${account:+"--userspec=$account"} "$root" "$shell" -c "$line""#;
    let root = ctx.host().require(root).and_then(|_| ctx.host().real_path(root))?;
    let shell = if ctx.host().is_file(root.join("bin/bash")) { "/bin/bash" } else { "/bin/sh" };
    let user = options.runas.take();
    let group = options.group.take();
    let account = given(&user).map(|user| format!("{user}:{}", group.unwrap_or_default())).unwrap_or_default();
    options.runas = ctx.host().current_user().map(|user| user.name.clone());
    let places = ["dev", "proc", "sys"].map(PathBuf::from).into_iter().chain(binds.to_vec());
    let command =
        Command::new("unshare").args(["--mount", "sh", "-c", ENTER, "sh"]).arg(root).args([&account, shell, line]);
    options.execute(ctx, command.args(places.map(|place| Path::new("/").join(place))), &line.into())
}
