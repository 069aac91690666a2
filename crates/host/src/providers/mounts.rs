//! What is mounted and what is swapped to, and the commands that change them.

use std::path::Path;

use natron_data::{Dict, Kind, Result, dict, error};

use crate::{Attributes, Command, Host};

use super::check_word;

const MOUNTINFO: &str = "/proc/self/mountinfo";
const SWAPS: &str = "/proc/swaps";

const FORESEEN: &str = "kernel table";

/// The kernel and fstab write white space in a field as an octal escape.
pub fn escaped(text: &str) -> String {
    text.replace("\\ ", " ").replace(' ', "\\040").replace('\t', "\\011").replace('\n', "\\012")
}

pub fn unescaped(text: &str) -> String {
    text.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

pub fn without_final_slash(path: &str) -> &str {
    Some(path.trim_end_matches('/')).filter(|bare| !bare.is_empty()).unwrap_or(path)
}

/// Options that were given as a list, as text with commas, or both.
pub fn split_options(options: &[String]) -> Vec<String> {
    // An SELinux context may have commas between quotes.
    let mut is_quoted = false;
    let is_separator = |symbol: char| {
        is_quoted ^= symbol == '"';
        symbol == ',' && !is_quoted
    };
    options
        .join(",")
        .split(is_separator)
        .map(str::trim)
        .filter(|option| !option.is_empty())
        .map(str::to_owned)
        .collect()
}

/// One of the kernel's tables, as the preview has left it.
fn table(host: &Host, path: &str) -> Result<String> {
    if let Some(text) = host.foreseen(FORESEEN).get(path) {
        return Ok(text.to_string());
    }
    let bytes = host.on_real_machine(|| host.read(path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn foresee_table(host: &Host, path: &str, text: &str) {
    host.foresee(FORESEEN, path, text.into());
}

/// A line of `/proc/self/mountinfo`.
pub struct Mount {
    pub id: String,
    pub parent: String,
    /// `major:minor`
    pub numbers: String,
    pub root: String,
    pub point: String,
    pub options: Vec<String>,
    pub fstype: String,
    pub device: String,
    pub super_options: Vec<String>,
}

impl Mount {
    fn parse(line: &str) -> Option<Self> {
        let (mount, system) = line.split_once(" - ")?;
        let mut words = mount.split(' ').take(6).chain(system.split(' ')).map(unescaped);
        let mut next = || words.next();
        let list = |text: String| split_options(&[text]);
        Some(Self {
            id: next()?,
            parent: next()?,
            numbers: next()?,
            root: next()?,
            point: next()?,
            options: list(next()?),
            fstype: next()?,
            device: next()?,
            super_options: list(next()?),
        })
    }

    pub fn all(host: &Host) -> Result<Vec<Self>> {
        Ok(table(host, MOUNTINFO)?.lines().filter_map(Self::parse).collect())
    }

    /// The topmost mount on a directory.
    pub fn at(host: &Host, directory: &str) -> Result<Option<Self>> {
        let directory = host.real_path(directory).unwrap_or_else(|_| directory.into());
        Ok(Self::all(host)?.into_iter().rfind(|mount| Path::new(&mount.point) == directory))
    }

    /// Whether it is of a device, however that is written: by link, by label, as a loop's file or as a bind's source.
    pub fn is_of(&self, host: &Host, device: &str) -> Result<bool> {
        let named = device.split_once('#').map_or(device, |(_fuse_helper, name)| name);
        if [device, named].iter().any(|name| without_final_slash(name) == without_final_slash(&self.device)) {
            return Ok(true);
        }
        let path = if is_tag(device) { find_tagged(host, device)? } else { device.to_owned() };
        let Some(source) = host.stat(&path).ok().flatten().filter(|_| path.starts_with('/')) else { return Ok(false) };
        let is_source = |path: &str| matches!(host.stat(path), Ok(Some(other)) if path.starts_with('/') && other.identity == source.identity);
        let backing = self
            .device
            .strip_prefix("/dev/")
            .and_then(|name| host.read_text(format!("/sys/block/{name}/loop/backing_file")).ok());
        let (major, minor) = source.device;
        Ok((major != 0 && self.numbers == format!("{major}:{minor}"))
            || [&self.device, &self.point].into_iter().chain(&backing).any(|path| is_source(path.trim_end())))
    }
}

/// Whether a device is named as `UUID=...` or the like.
pub fn is_tag(device: &str) -> bool {
    device
        .split_once('=')
        .is_some_and(|(tag, _)| ["UUID", "LABEL", "PARTUUID", "PARTLABEL"].contains(&&*tag.to_uppercase()))
}

pub fn blkid(host: &Host, args: &[&str]) -> Result<Option<String>> {
    let output = host.probe(&Command::new("blkid").args(args))?;
    Ok(output.stdout_text().lines().next().map(str::to_owned))
}

pub fn find_tagged(host: &Host, tag: &str) -> Result<String> {
    blkid(host, &["-l", "-o", "device", "-t", tag])?
        .ok_or_else(|| error!("Unable to find device with {tag}").with_kind(Kind::Missing))
}

/// What to mount where.
#[derive(Clone)]
pub struct Request {
    pub point: String,
    /// Empty to let fstab say it, with the type and the options.
    pub device: String,
    pub fstype: String,
    pub options: Vec<String>,
    pub user: Option<String>,
}

impl Request {
    pub fn make_point(&self, host: &Host) -> Result<()> {
        let uid = self.user.as_deref().map(|user| host.require_user(user)).transpose()?.map(|user| user.uid);
        if host.exists(&self.point) {
            Ok(())
        } else {
            host.make_dirs(&self.point, Attributes { uid, ..Attributes::default() })
        }
    }

    pub fn mount(&self, host: &Host, again: bool) -> Result<()> {
        if !host.exists(&self.point) {
            return Err(error!("Mount directory {} is not present", self.point)
                .hint("add `mkmnt: True` to make it")
                .with_kind(Kind::Missing));
        } else if host.is_preview() {
            return self.foresee(host, again);
        }
        let options: Vec<_> = self.options.iter().map(String::as_str).chain(again.then_some("remount")).collect();
        let mut command = Command::new("mount").runas(self.user.as_deref());
        if !self.device.is_empty() {
            let settings = [("-o", options.join(",")), ("-t", self.fstype.clone()), ("--source", self.device.clone())];
            command = settings
                .into_iter()
                .filter(|(_, value)| !value.is_empty())
                .fold(command, |command, (option, value)| command.arg(option).arg(value));
        }
        host.run(&command.args(["--target", &self.point]))?.check().map(drop)
    }

    /// Fails for a local device that is not there.
    pub fn require_device(&self, host: &Host) -> Result<()> {
        match &self.device {
            tag if is_tag(tag) => find_tagged(host, tag).map(drop),
            path if path.starts_with('/') && !path.starts_with("//") => host.require(path).map(drop),
            _ => Ok(()),
        }
    }

    fn foresee(&self, host: &Host, again: bool) -> Result<()> {
        let Self { point, device, fstype, options, .. } = self;
        self.require_device(host)?;
        if !again {
            host.doubt(&format!("the file system mounted on {point}"));
        }
        let point = escaped(&host.real_path(point)?.to_string_lossy());
        let options = escaped(&options.join(","));
        let line = format!("0 0 0:0 / {point} {options} - {} {} {options}\n", escaped(fstype), escaped(device));
        foresee_table(host, MOUNTINFO, &(table(host, MOUNTINFO)? + &line));
        Ok(())
    }
}

pub fn unmount(host: &Host, point: &str, user: Option<&str>, lazy: bool) -> Result<()> {
    if host.is_preview() {
        let point = host.real_path(point)?;
        let text = table(host, MOUNTINFO)?;
        let is_gone = |line: &str| Mount::parse(line).is_some_and(|mount| Path::new(&mount.point) == point);
        foresee_table(host, MOUNTINFO, &text.split_inclusive('\n').filter(|line| !is_gone(line)).collect::<String>());
        return Ok(());
    }
    host.run(&Command::new("umount").args(lazy.then_some("-l")).args(["--", point]).runas(user))?.check().map(drop)
}

/// Each device that is swapped to, with its figures.
pub fn swaps(host: &Host) -> Result<Dict> {
    let describe = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [name, kind, size, used, priority] => {
            Some((unescaped(name), dict! { "type" => kind, "size" => size, "used" => used, "priority" => priority }))
        }
        _ => None,
    };
    Ok(table(host, SWAPS)?.lines().skip(1).filter_map(describe).collect())
}

/// The name that the kernel lists a swap device under.
pub fn swap_name(host: &Host, name: &str) -> Result<String> {
    let path = if is_tag(name) { find_tagged(host, name)? } else { name.to_owned() };
    Ok(host.real_path(path)?.to_string_lossy().into_owned())
}

pub fn swap_on(host: &Host, device: &str, priority: Option<i64>) -> Result<()> {
    check_word("a swap device", &escaped(device))?;
    if host.is_preview() {
        host.require(device)?;
        foresee_table(host, SWAPS, &format!("{}{} file 0 0 0\n", table(host, SWAPS)?, escaped(device)));
        return Ok(());
    }
    let priority = priority.into_iter().flat_map(|priority| ["-p".to_owned(), priority.to_string()]);
    host.run(&Command::new("swapon").arg(device).args(priority))?.check().map(drop)
}
