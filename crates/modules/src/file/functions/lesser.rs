//! The lesser `file.*` functions: devices, SELinux contexts, `sed` and open files.

use std::collections::{BTreeMap, BTreeSet};

use natron_api::{Extra, Params, function};
use natron_data::{Dict, Result, Value, bail};
use natron_host::Command;

use super::change::mknod;
use crate::file::labels;
use crate::file::paths::{absolute, text};
use crate::{Ctx, cmd, words};

#[derive(Params)]
pub(crate) struct Node {
    /// Its owner.
    user: Option<Value>,
    /// Its group.
    group: Option<Value>,
    /// Its mode.
    #[default("0660")]
    mode: Value,
}

impl Node {
    fn make(self, ctx: &Ctx, name: String, kind: &str, major: u32, minor: u32) -> Result<Dict> {
        let given = [("user", self.user), ("group", self.group), ("mode", Some(self.mode))];
        mknod(
            ctx,
            name,
            kind.into(),
            major,
            minor,
            Extra(given.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()),
        )
    }
}

/// A `/` must not end the pattern.
fn for_sed(pattern: &str, escapes_all: bool) -> String {
    let is_escaped = |c: char| c == '/' || (escapes_all && "^.[$()|*+?{".contains(c));
    pattern.chars().flat_map(|c| is_escaped(c).then_some('\\').into_iter().chain([c])).collect()
}

#[derive(Params)]
pub(crate) struct Lines {
    /// Only on the lines that match this.
    #[default("")]
    limit: String,
    /// The flags of sed's `s`.
    #[default("g")]
    flags: String,
}

#[derive(Params)]
pub(crate) struct Editing {
    /// The ending of the copy that is kept. Empty text keeps none.
    #[default(".bak")]
    backup: String,
    /// Sed's options.
    #[default("-r -e")]
    options: String,
    /// Take the patterns as plain text.
    #[default(false)]
    escape_all: bool,
    /// Only on the lines that do not match `limit`.
    #[default(false)]
    negate_match: bool,
}

/// Makes a character device.
#[function]
pub(crate) fn mknod_chrdev(
    ctx: &Ctx,
    /// Its absolute path.
    name: String,
    /// The device's major number.
    major: u32,
    /// The device's minor number.
    minor: u32,
    node: Node,
) -> Result<Dict> {
    node.make(ctx, name, "c", major, minor)
}

/// Makes a block device.
#[function]
pub(crate) fn mknod_blkdev(
    ctx: &Ctx,
    /// Its absolute path.
    name: String,
    /// The device's major number.
    major: u32,
    /// The device's minor number.
    minor: u32,
    node: Node,
) -> Result<Dict> {
    node.make(ctx, name, "b", major, minor)
}

/// Makes a named pipe.
#[function]
pub(crate) fn mknod_fifo(
    ctx: &Ctx,
    /// Its absolute path.
    name: String,
    node: Node,
) -> Result<Dict> {
    node.make(ctx, name, "p", 0, 0)
}

/// Replaces text with `sed`, and returns what `cmd.run_all` does. It is False if there is no such file.
#[function("path before after limit backup options flags escape_all negate_match")]
pub(crate) fn sed(
    ctx: &Ctx,
    /// The file's absolute path.
    path: String,
    /// An extended regular expression.
    before: String,
    /// What replaces it.
    after: String,
    lines: Lines,
    how: Editing,
) -> Result<Value> {
    let (path, escaped) = (absolute(ctx.host(), &path)?, |pattern| for_sed(pattern, how.escape_all));
    if !ctx.host().exists(&path) {
        return Ok(false.into());
    }
    let limit = if lines.limit.is_empty() { String::new() } else { format!("/{}/ ", escaped(&lines.limit)) };
    let script = format!(
        "{limit}{}s/{}/{}/{}",
        if how.negate_match { "!" } else { "" },
        escaped(&before),
        escaped(&after),
        lines.flags
    );
    let command =
        Command::new("sed").arg(format!("-i{}", how.backup)).args(words::split(&how.options)?).arg(script).arg(path);
    Ok(cmd::report(&ctx.host().run(&command)?).into())
}

/// Whether `sed` finds a pattern in a file.
#[function]
pub(crate) fn sed_contains(
    ctx: &Ctx,
    /// The file's absolute path.
    path: String,
    /// An extended regular expression.
    text: String,
    lines: Lines,
) -> Result<bool> {
    let path = absolute(ctx.host(), &path)?;
    if lines.flags.contains(['e', 'w']) {
        bail!("the flags `e` and `w` would do more than look");
    }
    let limit = if lines.limit.is_empty() { String::new() } else { format!("/{}/ ", for_sed(&lines.limit, false)) };
    let command =
        Command::new("sed").args(["-n", "-r", "-e", &format!("{limit}s/{}/$/p{}", for_sed(&text, false), lines.flags)]);
    Ok(ctx.host().exists(&path) && !ctx.host().probe(&command.arg(path))?.check()?.stdout.is_empty())
}

/// Writes over part of a file, and returns how many bytes.
#[function]
pub(crate) fn seek_write(
    ctx: &Ctx,
    /// The file's absolute path.
    path: String,
    /// What to write.
    data: String,
    /// How many bytes to skip first.
    offset: u64,
) -> Result<usize> {
    let path = absolute(ctx.host(), &path)?;
    ctx.host().require(&path)?;
    // The file may be a device, or too large to be written afresh.
    let place = [format!("of={}", path.display()), format!("seek={offset}")];
    let command = Command::new("dd").args(place).args(["oflag=seek_bytes", "conv=notrunc,fsync", "status=none"]);
    ctx.host().run(&command.stdin(&*data))?.check().map(|_| data.len())
}

/// Gives a path the SELinux context that the policy has for it.
#[function]
pub(crate) fn restorecon(
    ctx: &Ctx,
    /// The file's absolute path.
    path: String,
    /// And all that is under it.
    #[default(false)]
    recursive: bool,
) -> Result<bool> {
    Ok(ctx
        .host()
        .run(&Command::new("restorecon").arg(if recursive { "-FR" } else { "-F" }).arg(absolute(ctx.host(), &path)?))?
        .success())
}

/// Sets parts of a path's SELinux context, and returns the whole. It is False if no part is given.
#[function]
pub(crate) fn set_selinux_context(
    ctx: &Ctx,
    /// The file's absolute path.
    path: String,
    /// The user.
    user: Option<String>,
    /// The role.
    role: Option<String>,
    /// The type.
    r#type: Option<String>,
    /// The range.
    range: Option<String>,
    /// Give the policy a rule for it too.
    #[default(false)]
    persist: bool,
) -> Result<Value> {
    let path = absolute(ctx.host(), &path)?;
    let parts = [("-u", user), ("-r", role), ("-t", r#type), ("-l", range)];
    let options: Vec<_> =
        parts.into_iter().filter_map(|(option, part)| Some([option.to_owned(), part?])).flatten().collect();
    if options.is_empty() {
        return Ok(false.into());
    }
    ctx.host().run(&Command::new("chcon").args(options).arg(&path))?.check()?;
    if persist {
        labels::keep_in_policy(ctx.host(), &path)?;
    }
    labels::context(ctx.host(), &path).map(Value::from)
}

/// The files that are open, each with the processes that have it.
#[function]
pub(crate) fn open_files(
    ctx: &Ctx,
    /// Give each process, with its files.
    #[default(false)]
    by_pid: bool,
) -> Result<Dict> {
    let (host, mut open) = (ctx.host(), BTreeSet::new());
    for pid in host.read_dir("/proc")?.iter().filter_map(|name| name.to_str()?.parse::<u32>().ok()) {
        let descriptors = host
            .read_dir(format!("/proc/{pid}/fd"))
            .unwrap_or_default()
            .into_iter()
            .map(|name| format!("fd/{}", name.display()));
        let targets =
            descriptors.chain(["exe".into()]).filter_map(|link| host.read_link(format!("/proc/{pid}/{link}")).ok());
        open.extend(
            targets.filter(|target| target.is_absolute() && host.exists(target)).map(|target| (pid, text(&target))),
        );
    }
    let (mut files, mut pids) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    for (pid, file) in &open {
        files.entry(*pid).or_default().push(file);
        pids.entry(file).or_default().push(*pid);
    }
    Ok(if by_pid { files.into_iter().collect() } else { pids.into_iter().collect() })
}
