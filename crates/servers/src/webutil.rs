//! The password files of web servers.

use std::path::PathBuf;

use natron_api::{Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict, digest, error};
use natron_host::{Command, Host, Output};
use natron_modules::{Ctx, Module, refuses_extras, state};

use crate::catalog::{given, settled};
use crate::program::{operand, report};

pub const MODULE: Module = Module {
    name: "webutil",
    doc: "Manage the users in `htpasswd` files.",
    functions: &[USERADD, USERDEL, VERIFY],
    states: &[state::<UserAbsent>("user_absent"), state::<UserExists>("user_exists")],
};

#[derive(Params)]
pub struct Entry {
    /// The password file.
    pwfile: PathBuf,
    /// The user.
    user: String,
}

#[derive(Params)]
pub struct Password {
    /// The password.
    #[secret]
    password: String,
    /// The letters of `htpasswd`'s options that choose the hash, such as `B` for bcrypt.
    #[default("")]
    opts: String,
}

impl Password {
    /// The password goes in on standard input, to keep it out of the process list.
    fn command(&self, mode: &str) -> Result<Command> {
        if self.password.contains(['\n', '\r', '\0']) {
            return Err(bad_argument!("password", "may not hold a line break"));
        }
        // Salt adds `b` and `c` itself, so some trees have them too. With `c`, the other users would be lost.
        let letters = self.opts.replace(['-', 'b', 'c', 'i'], "");
        if let Some(letter) = letters.chars().find(|letter| !"mBdsp25".contains(*letter)) {
            bail!("Natron does not support the option `{letter}` of htpasswd");
        }
        Ok(Command::new("htpasswd").arg(format!("-i{mode}{letters}")).stdin(format!("{}\n", self.password)))
    }
}

impl Entry {
    fn content(&self, host: &Host) -> Result<Vec<u8>> {
        if operand(&self.user)?.contains([':', '\n', '\r']) {
            bail!("a user's name may not hold a colon or a line break");
        }
        if host.stat(&self.pwfile)?.is_some() { host.read(&self.pwfile) } else { Ok(Vec::new()) }
    }

    fn after_name<'a>(&self, line: &'a [u8]) -> Option<&'a [u8]> {
        line.strip_prefix(self.user.as_bytes())?.strip_prefix(b":")
    }

    fn hash(&self, host: &Host) -> Result<Option<String>> {
        let content = self.content(host)?;
        let rest = content.split(|byte| *byte == b'\n').find_map(|line| self.after_name(line));
        Ok(rest.map(|rest| String::from_utf8_lossy(rest).trim_end().to_owned()))
    }

    fn has_password(&self, host: &Host, password: &Password) -> Result<bool> {
        let Some(rest) = self.hash(host)? else { return Ok(false) };
        if password.opts.contains('p') {
            return Ok(digest::same(rest.as_bytes(), password.password.as_bytes()));
        }
        let stored = rest.split(':').next().unwrap_or_default();
        Ok(!stored.is_empty()
            && digest::same(stored.as_bytes(), natron_host::htpasswd_hash(stored, &password.password)?.as_bytes()))
    }

    /// Puts a line in place of the user's own, or removes those.
    fn replace(&self, host: &Host, mut new: Option<&[u8]>) -> Result<()> {
        let content = self.content(host)?;
        let lines = content.split_inclusive(|byte| *byte == b'\n');
        let mut edited = lines
            .filter_map(|line| if self.after_name(line).is_some() { new.take() } else { Some(line) })
            .collect::<Vec<_>>()
            .concat();
        if let Some(new) = new {
            edited.extend(edited.last().filter(|last| **last != b'\n').map(|_| b'\n'));
            edited.extend(new);
        }
        host.edit(&self.pwfile, &edited)
    }

    /// We edit the file, so that a preview and undo see it. For another user `htpasswd` does, with that user's rights.
    fn change(&self, host: &Host, password: Option<&Password>, runas: Option<&str>) -> Result<Output> {
        let verb = match (password, self.hash(host)?) {
            (None, None) => return Ok(Output::canned(0, Vec::new(), format!("User {} not found", self.user).into())),
            (None, Some(_)) => "Deleting",
            (Some(_), None) => "Adding",
            (Some(_), Some(_)) => "Updating",
        };
        let edit = || {
            let Some(password) = password else { return self.replace(host, None) };
            let printed = host.probe(&password.command("n")?.arg(&self.user))?.check()?;
            let line =
                printed.stdout.split_inclusive(|byte| *byte == b'\n').find(|line| self.after_name(line).is_some());
            self.replace(host, Some(line.ok_or_else(|| error!("htpasswd gave no hash"))?))
        };
        match runas.filter(|user| host.current_user().is_none_or(|own| own.name != *user)) {
            None => edit()?,
            Some(user) => {
                let mode = if host.exists(&self.pwfile) { "" } else { "c" };
                let command = password
                    .map_or_else(|| Ok(Command::new("htpasswd").arg("-D")), |password| password.command(mode))?;
                host.perform_or_foresee(&command.arg("--").arg(&self.pwfile).arg(&self.user).runas(Some(user)), edit)?;
            }
        }
        Ok(Output::canned(0, Vec::new(), format!("{verb} password for user {}", self.user).into()))
    }

    fn plan(self, ctx: &Ctx, password: Option<Password>, runas: Option<String>) -> Result<Inspection<'_>> {
        let verb = if password.is_some() { "added to" } else { "removed from" };
        let (would, changes) =
            (format!("User '{}' is set to be {verb} htpasswd file", self.user), dict! { &self.user => true });
        let plan = Plan::new(would, changes.clone(), move || {
            Ok(Outcome::changed(self.change(ctx.host(), password.as_ref(), given(&runas))?.stderr_text(), changes))
        });
        Ok(plan.rehearsed().into())
    }
}

/// What `cmd.run_all` would give of `htpasswd`, though the work may have been this process's own.
fn as_if_run(mut output: Output) -> Dict {
    output.pid = std::process::id();
    report(&output)
}

/// Sets a user's password in a file, which is made if need be.
#[function]
#[returns(Process)]
pub fn useradd(
    ctx: &Ctx,
    entry: Entry,
    password: Password,
    /// The system user that writes the file.
    runas: Option<String>,
) -> Result<Dict> {
    entry.change(ctx.host(), Some(&password), given(&runas)).map(as_if_run)
}

/// Removes a user from a file, and returns the lines that `htpasswd` would print.
#[function]
#[returns(List)]
pub fn userdel(
    ctx: &Ctx,
    entry: Entry,
    /// The system user that writes the file.
    runas: Option<String>,
    /// Return what `cmd.run_all` would.
    #[default(false)]
    all_results: bool,
) -> Result<Value> {
    if !ctx.host().exists(&entry.pwfile) {
        return Ok("Error: The specified htpasswd file does not exist".into());
    }
    let output = entry.change(ctx.host(), None, given(&runas))?;
    Ok(if all_results { as_if_run(output).into() } else { vec![&*output.stderr_text()].into() })
}

/// Whether a file has a user with some password.
#[function]
pub fn verify(
    ctx: &Ctx,
    entry: Entry,
    password: Password,
    /// No program is run.
    _runas: natron_api::Ignored,
) -> Result<bool> {
    entry.has_password(ctx.host(), &password)
}

#[derive(Params)]
struct User {
    /// The user.
    name: String,
    /// The password file.
    htpasswd_file: PathBuf,
    /// The system user that writes the file.
    runas: Option<String>,
}

/// Makes sure that a file has a user. The file is made if need be.
#[derive(Params)]
struct UserExists {
    user: User,
    /// The password.
    #[secret]
    password: Option<String>,
    /// The letters of `htpasswd`'s options that choose the hash, such as `B` for bcrypt.
    #[default("")]
    options: String,
    /// Hash the password afresh on every run.
    #[default(false)]
    force: bool,
    /// Change the password of a user who has another.
    #[default(false)]
    update: bool,
}

impl State<Ctx> for UserExists {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let entry = Entry { pwfile: self.user.htpasswd_file, user: self.user.name };
        let password = self.password.map(|password| Password { password, opts: self.options });
        let is_known = match &password {
            Some(password) if self.update => entry.has_password(ctx.host(), password)?,
            _ => entry.hash(ctx.host())?.is_some(),
        };
        if is_known && !self.force {
            return settled("User already known");
        }
        entry.plan(ctx, Some(password.ok_or_else(|| bad_argument!("password", "is missing"))?), self.user.runas)
    }
}

/// Removes a user from a file.
#[derive(Params)]
struct UserAbsent {
    user: User,
}

impl State<Ctx> for UserAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let entry = Entry { pwfile: self.user.htpasswd_file, user: self.user.name };
        if entry.hash(ctx.host())?.is_none() {
            return settled("User already not in file");
        }
        entry.plan(ctx, None, self.user.runas)
    }
}
