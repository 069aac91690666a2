//! Whether what is installed is what a state asks for, in each of the ways that npm lets a package be named.

use std::path::PathBuf;

use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, error};
use natron_host::{Attributes, Command};
use natron_modules::Ctx;

use super::{Npm, json_in, range};
use crate::program::{answer, look};

pub(super) enum Spec<'a> {
    /// A name, with a version, a range, a tag or nothing.
    Registry(&'a str, &'a str),
    /// A tarball or a directory.
    Local(&'a str),
    /// An address, a git repository or an alias.
    Other(&'a str),
}

/// A package's name and version, from its `package.json` or the like.
fn identity(manifest: Option<Value>) -> Option<(String, String)> {
    let field = |key| Some(manifest.as_ref()?.as_dict()?.get_str(key)?.to_string());
    field("name").zip(field("version"))
}

pub(super) fn version_of(installed: &Dict, name: &str) -> Option<String> {
    Some(installed.get_dict(name)?.get_str("version")?.to_string())
}

impl<'a> Spec<'a> {
    pub fn parse(text: &'a str) -> Self {
        let path = text.strip_prefix("file://").or_else(|| text.strip_prefix("file:"));
        let is_tarball = [".tgz", ".tar.gz", ".tar"].iter().any(|ending| text.ends_with(ending)) && !text.contains(':');
        if path.is_some() || is_tarball || text.starts_with(['/', '.']) {
            return Self::Local(path.unwrap_or(text));
        }
        let (name, wanted) = match text.char_indices().skip(1).find(|(_, symbol)| *symbol == '@') {
            Some((index, _)) => (&text[..index], &text[index + 1..]),
            None => (text, ""),
        };
        let is_elsewhere = text.contains(':') || wanted.contains('/') || (name.contains('/') && !name.starts_with('@'));
        if is_elsewhere { Self::Other(text) } else { Self::Registry(name, wanted) }
    }

    /// The file that says which package an address gave when it was installed. npm keeps no record of that for global ones.
    fn receipt(ctx: &Ctx, npm: &Npm, text: &str) -> PathBuf {
        let key = Algorithm::Sha256.hex(format!("{:?} {:?} {text}", npm.project(), npm.user).as_bytes());
        PathBuf::from(&*ctx.opts().get_str("cachedir").unwrap_or_default()).join("npm").join(key)
    }

    /// The installed package that is the one asked for, as its name and version.
    pub fn find(&self, ctx: &Ctx, npm: &Npm, installed: &Dict) -> Result<Option<(String, String)>> {
        let host = ctx.host();
        let wanted = match *self {
            Self::Registry(name, wanted) => {
                let Some(version) = version_of(installed, name) else { return Ok(None) };
                let is_met = match range::satisfies(&version, wanted) {
                    _ if wanted.is_empty() => true,
                    Some(is_met) => is_met,
                    None => answer(ctx, &npm.command(&["view", &format!("{name}@{wanted}"), "version"]))? == version,
                };
                is_met.then(|| (name.to_owned(), version))
            }
            Self::Local(path) => {
                let path = npm.project().cloned().or_else(|| host.home()).unwrap_or_default().join(path);
                let manifest = if host.require(&path)?.is_dir() {
                    host.read_text(path.join("package.json"))?
                } else if host.is_on_disk(&path) {
                    let member = ["--wildcards", "--no-wildcards-match-slash", "*/package.json"];
                    look(ctx, &Command::new("tar").arg("-xOf").arg(&path).args(member)).unwrap_or_default()
                } else {
                    String::new()
                };
                identity(json_in(&manifest))
            }
            Self::Other(text) => {
                let receipt = host.read_text_if_exists(Self::receipt(ctx, npm, text))?.unwrap_or_default();
                receipt.split_once(' ').map(|(name, version)| (name.to_owned(), version.to_owned()))
            }
        };
        Ok(wanted.filter(|(name, version)| version_of(installed, name).as_ref() == Some(version)))
    }

    /// Keeps what [`Spec::find`] will need to know of a package that has just been installed.
    pub fn record(&self, ctx: &Ctx, npm: &Npm) -> Result<()> {
        let Self::Other(text) = *self else { return Ok(()) };
        let packed = json_in(&look(ctx, &npm.command(&["pack", "--dry-run", "--json", "--ignore-scripts", text]))?);
        // It is a list of one, or in later releases a dictionary of one.
        let packed = packed.and_then(|all| all.to_vec().or_else(|| all.as_dict().map(Dict::values))?.pop());
        let (name, version) = identity(packed).ok_or_else(|| error!("npm did not say which package it installed"))?;
        let alias = text.rsplit_once("@npm:").map(|(alias, _)| alias);
        let (host, path) = (ctx.host(), Self::receipt(ctx, npm, text));
        host.on_real_machine(|| {
            host.make_dirs(path.parent().unwrap_or(&path), Attributes::default())?;
            host.write(&path, &format!("{} {version}", alias.unwrap_or(&name)))
        })
    }
}
