//! A machine's own settings, each kept in a file or behind a program.

pub(crate) mod acl;
pub(crate) mod aliases;
pub(crate) mod alternatives;
pub(crate) mod cron;
pub(crate) mod hosts;
pub(crate) mod kmod;
pub(crate) mod locale;
pub(crate) mod mount;
pub(crate) mod sysctl;
pub(crate) mod timezone;

use std::path::{Path, PathBuf};

use natron_data::{Result, bail};
use natron_host::Host;
pub(crate) use natron_host::providers::check_word;

use crate::Ctx;
use crate::textfile::{TextFile, shown, terminated};

/// Text in which the first chosen line has become `new` and the others are gone. If none is chosen, `new` is added.
fn with_line(text: &str, is_chosen: impl Fn(&str) -> bool, new: &str) -> String {
    let mut new = Some(new);
    let edited: String =
        text.split_inclusive('\n').filter_map(|line| if is_chosen(line) { new.take() } else { Some(line) }).collect();
    new.map_or_else(|| edited.clone(), |new| terminated(&edited) + new)
}

/// A file's text to look at, which is empty if there is no file.
fn read(host: &Host, path: impl AsRef<Path>) -> Result<String> {
    Ok(shown(&TextFile::read(host, path)?.old))
}

/// Changes a file's text, which is empty if there is no file.
fn edit(host: &Host, path: impl AsRef<Path>, change: impl FnOnce(&str) -> String) -> Result<()> {
    let mut file = TextFile::read(host, path)?;
    file.text = change(&file.old);
    file.save(host)
}

/// Text in which the last line that is a comment on `new` has become it. If there is none, `new` is added.
fn with_line_uncommented(text: &str, is_comment_on_it: impl Fn(&str) -> bool, new: &str) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    match lines.iter().rposition(|line| is_comment_on_it(line)) {
        Some(index) => {
            lines[index] = new;
            lines.concat()
        }
        None => terminated(text) + new,
    }
}

/// Refuses text that would add a line of its own to a file.
fn check_line(what: &str, text: &str) -> Result<()> {
    if text.contains(['\n', '\r', '\0']) {
        bail!("{what} may not hold a line break");
    }
    Ok(())
}

/// The file that an option such as `hosts.file` names, in the configuration, grains or pillar.
fn configured_path(ctx: &Ctx, option: &str, usual: &str) -> Result<PathBuf> {
    Ok(crate::config::lookup_option(ctx, option)?.as_str().filter(|path| !path.is_empty()).unwrap_or(usual).into())
}

fn is_debian(host: &Host) -> bool {
    host.exists("/etc/debian_version")
}

fn runs_systemd(host: &Host) -> bool {
    host.is_dir("/run/systemd/system")
}

/// In a preview, keeps what a program would say from now on of something that is not a file, such as a crontab.
fn note(host: &Host, subject: &str, text: &str) {
    host.foresee("machine", subject, text.into());
}

/// What this preview last gave to [`note`] on a subject.
fn noted(host: &Host, subject: &str) -> Option<String> {
    host.foreseen("machine").get(subject).map(ToString::to_string)
}
