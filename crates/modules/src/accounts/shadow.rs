//! Password hashes and their ageing, in `/etc/shadow`.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use natron_api::{Ignored, function};
use natron_data::{Dict, Kind, Result, dict};
use natron_host::providers::accounts::{Accounts, check_field, check_name};

use super::{crypt, succeeded};
use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "shadow",
    doc: "Read and change password hashes and their ageing.",
    functions: &[
        DEFAULT_HASH,
        DEL_PASSWORD,
        GEN_PASSWORD,
        INFO,
        LIST_USERS,
        LOCK_PASSWORD,
        SET_DATE,
        SET_EXPIRE,
        SET_INACTDAYS,
        SET_MAXDAYS,
        SET_MINDAYS,
        SET_PASSWORD,
        SET_WARNDAYS,
        UNLOCK_PASSWORD,
    ],
    states: &[],
};

/// The hash of an account that was never given a password.
pub(super) const NO_PASSWORD: &str = "!";

/// Whether an account was never given a password. Debian's `useradd` leaves `!`, and Red Hat's `!!`.
pub(super) fn is_unset(hash: &str) -> bool {
    matches!(hash, NO_PASSWORD | "!!")
}

/// A field of days, in the file's order: its key in `shadow.info`, its argument in states, and its option of `chage`.
pub(super) const AGES: [(&str, &str, &str); 6] = [
    ("lstchg", "date", "-d"),
    ("min", "mindays", "-m"),
    ("max", "maxdays", "-M"),
    ("warn", "warndays", "-W"),
    ("inact", "inactdays", "-I"),
    ("expire", "expire", "-E"),
];

#[derive(Clone, PartialEq)]
pub(super) struct Shadow {
    pub hash: String,
    /// In the order of [`AGES`]. An empty field is -1.
    pub ages: [i64; 6],
}

pub(super) fn today() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| (since.as_secs() / 86_400) as i64)
}

impl Default for Shadow {
    fn default() -> Self {
        Self { hash: String::new(), ages: [-1; 6] }
    }
}

impl Shadow {
    pub fn read(accounts: Accounts<'_>, name: &str) -> Result<Option<Self>> {
        let rows = accounts
            .rows("shadow")
            .or_else(|problem| if problem.kind() == Kind::Missing { Ok(Vec::new()) } else { Err(problem) })?;
        Ok(rows.iter().find(|row| row.len() > 1 && row[0] == name).map(|row| Self {
            hash: row[1].clone(),
            ages: std::array::from_fn(|index| row.get(index + 2).and_then(|days| days.parse().ok()).unwrap_or(-1)),
        }))
    }

    pub fn fields(&self) -> Dict {
        let fields = dict! { "passwd" => &self.hash };
        for ((key, ..), days) in AGES.iter().zip(self.ages) {
            fields.insert(*key, days);
        }
        fields
    }

    pub fn foresee(&self, accounts: Accounts<'_>, name: &str) {
        let ages = self.ages.map(|days| if days < 0 { String::new() } else { days.to_string() });
        accounts.foresee_row("shadow", name, Some(format!("{name}:{}:{}:", self.hash, ages.join(":"))));
    }

    /// Gives an account another hash. Locking, unlocking and emptying it leave the date of its last change alone.
    pub fn set_hash(&self, accounts: Accounts<'_>, name: &str, hash: &str) -> Result<()> {
        match hash {
            _ if hash == self.hash => Ok(()),
            "" => accounts.change("passwd", &["-d"], name),
            _ if !self.hash.starts_with('!') && hash.strip_prefix('!') == Some(&self.hash) => {
                accounts.change("usermod", &["-L"], name)
            }
            _ if self.hash.strip_prefix('!') == Some(hash) => accounts.change("usermod", &["-U"], name),
            _ => {
                check_name("user", name)?;
                check_field("password", hash)?;
                // On standard input, the hash stays out of the process list.
                accounts
                    .host
                    .run(&accounts.tool("chpasswd").arg("-e").stdin(format!("{name}:{hash}\n")))?
                    .check()
                    .map(drop)
            }
        }
    }
}

/// Changes a user's hash to what `new` makes of it. False if the user has no entry, or `new` has no answer.
fn change_hash(
    ctx: &Ctx,
    name: &str,
    root: &Option<PathBuf>,
    new: impl FnOnce(&str) -> Option<String>,
) -> Result<bool> {
    let accounts = Accounts::under(ctx.host(), root);
    let Some(shadow) = Shadow::read(accounts, name)? else { return Ok(false) };
    Ok(new(&shadow.hash).is_some_and(|hash| succeeded(shadow.set_hash(accounts, name, &hash))))
}

/// Returns the hash of an account with no password.
#[function]
fn default_hash(_: &Ctx) -> Result<&'static str> {
    Ok(NO_PASSWORD)
}

/// Returns a user's hash and ageing. Every field is empty for an unknown user, or without root.
#[function]
#[returns(Record)]
fn info(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<Dict> {
    let found = Shadow::read(Accounts::under(ctx.host(), &root), &name).ok().flatten();
    let info = dict! { "name" => name };
    info.update(&found.clone().unwrap_or_default().fields());
    Ok(if found.is_some() { info } else { info.map_values(|_| "".into()) })
}

/// Lists the users that have an entry.
#[function]
fn list_users(
    ctx: &Ctx,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<Vec<String>> {
    let rows = Accounts::under(ctx.host(), &root).rows("shadow")?;
    let mut names: Vec<String> = rows.into_iter().filter_map(|row| row.into_iter().next()).collect();
    names.sort();
    Ok(names)
}

/// Hashes a password for `user.present` or `shadow.set_password`.
#[function]
fn gen_password(
    _: &Ctx,
    /// The password, in clear text.
    password: String,
    /// Random if left out.
    crypt_salt: Option<String>,
    /// `sha512` or `sha256`.
    #[default("sha512")]
    algorithm: String,
) -> Result<String> {
    crypt::hash(&password, crypt_salt.as_deref(), &algorithm)
}

/// Gives a user a password, which is already hashed.
#[function]
fn set_password(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// The hash, as `shadow.gen_password` makes it.
    password: String,
    /// The entry comes out the same either way.
    _use_usermod: Ignored,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    change_hash(ctx, &name, &root, |_| Some(password))
}

/// Empties a user's password.
#[function]
fn del_password(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    change_hash(ctx, &name, &root, |_| Some(String::new()))
}

/// Stops a user's password from working.
#[function]
fn lock_password(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    change_hash(ctx, &name, &root, |hash| with_lock(hash, true))
}

/// Lets a locked password work again.
#[function]
fn unlock_password(
    ctx: &Ctx,
    /// The user's name.
    name: String,
    /// Work on the accounts under this directory, in place of the machine's own.
    root: Option<PathBuf>,
) -> Result<bool> {
    change_hash(ctx, &name, &root, |hash| with_lock(hash, false))
}

/// A hash locked or unlocked, unless unlocking it would let anyone in.
pub(super) fn with_lock(hash: &str, locked: bool) -> Option<String> {
    match (hash.starts_with('!'), locked) {
        (false, true) => Some(format!("!{hash}")),
        (true, false) => Some(hash.trim_start_matches('!').to_owned()).filter(|bare| !bare.is_empty()),
        _ => Some(hash.to_owned()),
    }
}

macro_rules! ageing {
    ($($(#[doc = $doc:literal])+ $function:ident($argument:ident) $option:literal;)*) => {
        $($(#[doc = $doc])+
        #[function]
        fn $function(
            ctx: &Ctx,
            /// The user's name.
            name: String,
            /// The new value.
            $argument: String,
            /// Work on the accounts under this directory, in place of the machine's own.
            root: Option<PathBuf>,
        ) -> Result<bool> {
            Ok(succeeded(Accounts::under(ctx.host(), &root).change("chage", &[$option, &$argument], &name)))
        })*
    };
}

ageing! {
    /// Sets when a password last changed, in days since 1970 or as YYYY-MM-DD.
    set_date(date) "-d";
    /// Sets when an account expires, in days since 1970 or as YYYY-MM-DD. -1 is never.
    set_expire(expire) "-E";
    /// Sets how many days an expired password still lets its user in to change it.
    set_inactdays(inactdays) "-I";
    /// Sets how many days a password lasts.
    set_maxdays(maxdays) "-M";
    /// Sets how many days must pass between changes of password.
    set_mindays(mindays) "-m";
    /// Sets how many days ahead a user is warned that the password will expire.
    set_warndays(warndays) "-W";
}
