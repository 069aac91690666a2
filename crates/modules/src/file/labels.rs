//! `chattr` flags and SELinux contexts, which only programs of the machine can set.

use std::collections::BTreeSet;
use std::path::Path;

use natron_api::Params;
use natron_data::{Dict, Result, dict, error, regex};
use natron_host::{Command, Host};

use super::paths::text;
use crate::Ctx;

/// The flags that `chattr` can change, and `e`, which it cannot clear.
const FLAGS: &str = "aAcCdDeijPsStTu";
/// A part of a context: its argument, its option for `chcon`, and its heading in `changes`.
type Part = (&'static str, &'static str, &'static str);
const CONTEXT: [Part; 4] =
    [("seuser", "-u", "User"), ("serole", "-r", "Role"), ("setype", "-t", "Type"), ("serange", "-l", "Range")];

#[derive(Clone, Default, Params)]
pub(super) struct Labels {
    /// The flags that `lsattr` should show, such as `i`.
    pub attrs: Option<String>,
    /// The SELinux context, as `seuser`, `serole`, `setype` and `serange`.
    selinux: Option<Dict>,
}

/// The flags that a file has, in the order that `lsattr` shows them.
pub(super) fn flags(host: &Host, path: &Path) -> Result<String> {
    let listing = host.probe(&Command::new("lsattr").args(["-d", "--"]).arg(path))?.check()?;
    Ok(listing.stdout_text().chars().take_while(|flag| *flag != ' ').filter(|flag| FLAGS.contains(*flag)).collect())
}

pub(super) fn context(host: &Host, path: &Path) -> Result<String> {
    Ok(host.probe(&Command::new("stat").args(["-c", "%C", "--"]).arg(path))?.check()?.stdout_text().trim().to_owned())
}

/// Gives the policy a rule for the context that a path has, or the next relabelling would undo it.
pub(super) fn keep_in_policy(host: &Host, path: &Path) -> Result<()> {
    if let [user, _, kind, range] = context(host, path)?.splitn(4, ':').collect::<Vec<_>>()[..] {
        let rule = |action| {
            Command::new("semanage")
                .args(["fcontext", action, "-s", user, "-t", kind, "-r", range])
                .arg(regex::escape(&text(path)))
        };
        if !host.run(&rule("--add"))?.success() {
            host.run(&rule("--modify"))?.check()?;
        }
    }
    Ok(())
}

impl Labels {
    /// What a preview reports. A file that only the preview has made has no labels to compare.
    pub fn differences(&self, host: &Host, path: &Path) -> Result<Dict> {
        let changes = Dict::new();
        if (self.attrs.is_none() && self.selinux.is_none()) || !host.on_real_machine(|| host.exists(path)) {
            return Ok(changes);
        }
        if self.flag_changes(host, path)?.is_some() {
            changes.insert("attrs", self.attrs.clone());
        }
        if let Some(((argument, ..), _, new)) = self.context_changes(host, path)?.pop() {
            changes.insert("selinux", dict! { &argument[2..] => new });
        }
        Ok(changes)
    }

    /// Sets them, and adds what that changed to `changes`.
    pub fn enforce(&self, ctx: &Ctx, path: &Path, is_rewritten: bool, changes: &Dict) -> Result<()> {
        let host = ctx.host();

        // As in Salt, a file that is managed whole does not keep the label of its old content.
        if is_rewritten {
            host.label(path);
        }
        self.enforce_context(host, path, changes)?;
        if let Some((old, edits)) = self.flag_changes(host, path)? {
            host.run(&Command::new("chattr").args(edits).arg(path))?.check()?;
            changes.insert("attrs", dict! { "old" => old, "new" => self.attrs.clone() });
        }
        Ok(())
    }

    /// The current flags, and the arguments that make `chattr` put them right.
    fn flag_changes(&self, host: &Host, path: &Path) -> Result<Option<(String, Vec<String>)>> {
        let Some(wanted) = &self.attrs else { return Ok(None) };
        if !wanted.chars().all(|flag| FLAGS.contains(flag)) {
            return Err(error!("`attrs` may hold only the flags {FLAGS}").blaming("attrs"));
        }
        let old = flags(host, path)?;
        let (have, want): (BTreeSet<char>, BTreeSet<char>) = (old.chars().collect(), wanted.chars().collect());
        let removed = have.difference(&want).filter(|flag| **flag != 'e').map(|flag| format!("-{flag}"));
        let edits: Vec<String> = want.difference(&have).map(|flag| format!("+{flag}")).chain(removed).collect();
        Ok((!edits.is_empty()).then_some((old, edits)))
    }

    /// Each part of the context that is wrong, with its old and new values.
    fn context_changes(&self, host: &Host, path: &Path) -> Result<Vec<(Part, String, String)>> {
        let Some(wanted) = self.selinux.as_ref().filter(|wanted| !wanted.is_empty()) else { return Ok(Vec::new()) };
        let current = context(host, path).map_err(|problem| problem.context("Failed to get selinux attributes"))?;
        let change = |(part, old): (Part, &str)| {
            let new = wanted.get_str(part.0).filter(|new| **new != *old)?;
            Some((part, old.to_owned(), new.to_string()))
        };
        Ok(CONTEXT.into_iter().zip(current.splitn(4, ':')).filter_map(change).collect())
    }

    fn enforce_context(&self, host: &Host, path: &Path, changes: &Dict) -> Result<()> {
        if self.selinux.is_some() {
            host.apply_labels();
        }
        let wrong = self.context_changes(host, path)?;
        if wrong.is_empty() {
            return Ok(());
        }
        let options = wrong.iter().flat_map(|((_, option, _), _, new)| [*option, new]);
        host.run(&Command::new("chcon").args(options).arg(path))?.check()?;
        keep_in_policy(host, path)?;
        let (old, new): (Vec<_>, Vec<_>) = wrong
            .iter()
            .map(|((.., heading), old, new)| (format!("{heading}: {old}"), format!("{heading}: {new}")))
            .unzip();
        changes.insert("selinux", dict! { "Old" => old.join(" "), "New" => new.join(" ") });
        Ok(())
    }
}
