//! POSIX access control lists, through `getfacl` and `setfacl`.

mod listing;
mod states;

use std::fmt;
use std::path::PathBuf;

use natron_api::{FromValue, Rest, function};
use natron_data::{Dict, Result, Value, bail, error};
use natron_host::{Command, Host};

use self::listing::Listing;
use self::states::*;
use crate::{Ctx, Module, state};

pub(crate) const MODULE: Module = Module {
    name: "acl",
    doc: "Read and change files' access control lists.",
    functions: &[DELFACL, GETFACL, MODFACL, VERSION, WIPEFACLS],
    states: &[
        state::<Absent>("absent"),
        state::<ListAbsent>("list_absent"),
        state::<ListPresent>("list_present"),
        state::<Present>("present"),
    ],
};

/// Whom an entry is about, such as `user:ada` or `default:group:`.
#[derive(Clone, PartialEq)]
struct Subject {
    default: bool,
    /// `user`, `group`, `mask` or `other`.
    class: &'static str,
    /// Empty for the file's own user or group.
    name: String,
}

impl Subject {
    fn new(acl_type: &str, name: &str) -> Result<Self> {
        let (default, word) = acl_type.split_once(':').map_or((false, acl_type), |(_, class)| (true, class));
        let class = ["user", "group", "mask", "other"].into_iter().find(|class| *class == word || class[..1] == *word);
        match class.filter(|_| !default || acl_type.starts_with("d:") || acl_type.starts_with("default:")) {
            _ if name.contains([':', ',', '\n']) => {
                bail!("a name in an ACL may not hold a colon, a comma or a line break")
            }
            Some(class) => Ok(Self { default, class, name: name.to_owned() }),
            None => Err(error!("ACL Type does not exist: use user, group, mask or other, perhaps after `default:`")
                .blaming("acl_type")),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}:{}", if self.default { "default:" } else { "" }, self.class, self.name)
    }
}

/// Permissions such as `rwX`, or one octal digit.
#[derive(Clone)]
struct Permissions(String);

impl Permissions {
    fn bits(&self) -> u8 {
        let letters = || {
            [("r", 4), ("w", 2), ("xX", 1)]
                .iter()
                .filter(|(letters, _)| self.0.contains(|c| letters.contains(c)))
                .map(|(_, bit)| bit)
                .sum()
        };
        self.0.parse().unwrap_or_else(|_| letters())
    }

    /// `X` asks for execution only where something already has it.
    fn are_met_by(&self, bits: u8) -> bool {
        bits == self.bits() || (self.0.contains('X') && bits == self.bits() - 1)
    }

    /// `setfacl` wants a dash for none.
    fn text(&self) -> &str {
        if self.0.is_empty() { "-" } else { &self.0 }
    }
}

impl FromValue for Permissions {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        let text = String::from_value(value)?;
        if !matches!(text.as_bytes(), [b'0'..=b'7']) && !text.chars().all(|c| "rwxX-".contains(c)) {
            bail!("expected letters among `rwxX-`, or one octal digit");
        }
        Ok(Self(text))
    }
}

fn setfacl_command(options: &[&str], recursive: bool, paths: &[PathBuf]) -> Command {
    Command::new("setfacl").args(recursive.then_some("-R")).args(options).arg("--").args(paths)
}

fn setfacl(host: &Host, options: &[&str], recursive: bool, paths: &[PathBuf]) -> Result<()> {
    host.run(&setfacl_command(options, recursive, paths))?.check().map(drop)
}

fn paths(Rest(given): Rest) -> Result<Vec<PathBuf>> {
    if given.is_empty() {
        bail!("You need to specify at least one file or directory to work with!");
    }
    given.iter().map(PathBuf::from_value).collect()
}

/// Returns the version of `getfacl`.
#[function]
fn version(ctx: &Ctx) -> Result<String> {
    let output = ctx.host().probe(&Command::new("getfacl").arg("--version"))?.check()?;
    Ok(output.stdout_text().split_whitespace().nth(1).unwrap_or_default().to_owned())
}

/// Describes the lists of some files.
#[function]
fn getfacl(
    ctx: &Ctx,
    /// The files' paths.
    args: Rest,
    /// Include everything below a directory.
    #[default(false)]
    recursive: bool,
) -> Result<Dict> {
    Ok(Listing::read(ctx.host(), &paths(args)?, recursive)?
        .iter()
        .map(|listing| (&listing.path, listing.describe()))
        .collect())
}

/// Sets an entry on some files.
#[function]
fn modfacl(
    ctx: &Ctx,
    /// `user`, `group`, `mask` or `other`, perhaps after `default:`.
    acl_type: String,
    /// The user or group. Left out, it is the file's own.
    #[default("")]
    acl_name: String,
    /// The permissions, such as `rw`, or one octal digit.
    #[default("")]
    perms: Permissions,
    /// The files' paths.
    args: Rest,
    /// Include everything below a directory.
    #[default(false)]
    recursive: bool,
    /// A failure is always an error.
    _raise_err: natron_api::Ignored,
) -> Result<bool> {
    let entry = format!("{}:{}", Subject::new(&acl_type, &acl_name)?, perms.text());
    setfacl(ctx.host(), &["-m", &entry], recursive, &paths(args)?).map(|()| true)
}

/// Removes an entry from some files.
#[function]
fn delfacl(
    ctx: &Ctx,
    /// `user`, `group`, `mask` or `other`, perhaps after `default:`.
    acl_type: String,
    /// The user or group. Left out, it is the file's own.
    #[default("")]
    acl_name: String,
    /// The files' paths.
    args: Rest,
    /// Include everything below a directory.
    #[default(false)]
    recursive: bool,
) -> Result<bool> {
    setfacl(ctx.host(), &["-x", &Subject::new(&acl_type, &acl_name)?.to_string()], recursive, &paths(args)?)
        .map(|()| true)
}

/// Removes every extended entry from some files.
#[function]
fn wipefacls(
    ctx: &Ctx,
    /// The files' paths.
    args: Rest,
    /// Include everything below a directory.
    #[default(false)]
    recursive: bool,
) -> Result<bool> {
    setfacl(ctx.host(), &["-b"], recursive, &paths(args)?).map(|()| true)
}
