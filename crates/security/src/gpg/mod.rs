//! OpenPGP keys, signatures and encryption, through `gpg`.

mod keys;
mod messages;
mod states;

use std::path::PathBuf;

use jiff::Timestamp;
use natron_api::{Args, Params};
use natron_data::{Dict, Result, Value, dict, error};
use natron_host::{Attributes, Command, Output};
use natron_modules::{Ctx, Module, state};

use self::keys::*;
use self::messages::*;
use self::states::*;
use crate::listing::recall;

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "gpg",
    doc: "Manage a GnuPG keyring, and sign, verify, encrypt and decrypt with it.",
    functions: &[
        CREATE_KEY, DECRYPT, DELETE_KEY, ENCRYPT, EXPORT_KEY, GET_KEY, GET_SECRET_KEY, IMPORT_KEY, LIST_KEYS,
        LIST_SECRET_KEYS, READ_KEY, RECEIVE_KEYS, SEARCH_KEYS, SIGN, TRUST_KEY, VERIFY,
    ],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

#[derive(Clone, Default, Params)]
struct Keyring {
    /// Whose keyring it is; `gpg` runs as that user. `salt` means `gpgkeys` in the configuration's directory.
    user: Option<String>,
    /// GnuPG's home directory. By default, the user's.
    gnupghome: Option<PathBuf>,
    /// A keyring file to use in place of the default one.
    keyring: Option<PathBuf>,
}

impl Keyring {
    fn account(&self, ctx: &Ctx) -> Option<&str> {
        self.user.as_deref().filter(|user| *user != "salt" || ctx.host().require_user(user).is_ok())
    }

    fn home(&self, ctx: &Ctx) -> Result<PathBuf> {
        let host = ctx.host();
        Ok(match (&self.gnupghome, self.user.as_deref(), host.env("GNUPGHOME")) {
            (Some(home), ..) => home.clone(),
            (_, Some("salt"), _) => {
                PathBuf::from(ctx.call("config.get", Args::of(["config_dir"]))?.to_string()).join("gpgkeys")
            }
            (_, Some(user), _) => PathBuf::from(&host.require_user(user)?.home).join(".gnupg"),
            (_, None, Some(home)) if !home.is_empty() => home.into(),
            _ => host.user_by_id(host.ids().0).map_or("/root".into(), |user| PathBuf::from(&user.home)).join(".gnupg"),
        })
    }

    fn command_in(&self, ctx: &Ctx, home: &std::path::Path) -> Command {
        let command = Command::new("gpg").args(["--batch", "--no-tty", "--status-fd=2", "--homedir"]).arg(home);
        let command = match &self.keyring {
            Some(keyring) => command.args(["--no-default-keyring", "--keyring"]).arg(keyring),
            None => command,
        };
        command.runas(self.account(ctx)).cwd("/").stdin("")
    }

    /// For work that may write to the home directory, which it makes.
    fn command(&self, ctx: &Ctx) -> Result<Command> {
        let (host, home) = (ctx.host(), self.home(ctx)?);
        if !host.exists(&home) {
            let owner = self.account(ctx).map(|name| host.require_user(name)).transpose()?;
            let (uid, gid) = owner.map(|user| (user.uid, user.gid)).unzip();
            host.make_dirs(home.parent().unwrap_or(&home), Attributes::default())?;
            host.make_dir(&home, Attributes { mode: Some(0o700), uid, gid })?;
        }
        Ok(self.command_in(ctx, &home))
    }

    fn listing_name(&self, ctx: &Ctx) -> Result<String> {
        Ok(format!("gpg {:?} {:?}", self.home(ctx)?, self.keyring))
    }

    /// The public keys, by fingerprint. gpg makes what it misses, so it is kept from a home that is not ready.
    fn keys(&self, ctx: &Ctx) -> Result<Dict> {
        recall(ctx, &self.listing_name(ctx)?, || {
            let (host, home) = (ctx.host(), self.home(ctx)?);
            host.require_program("gpg")?;
            let is_real = |path: &std::path::Path| host.on_real_machine(|| host.exists(path));
            let usual = ["pubring.kbx", "pubring.gpg", "public-keys.d"].iter().any(|name| is_real(&home.join(name)));
            if !self.keyring.as_deref().map_or(usual, is_real) {
                return Ok(Dict::new());
            }
            let spare = (!is_real(&home)).then(|| host.temporary_directory()).transpose()?;
            let command = match &spare {
                Some(spare) => self.command_in(ctx, spare.path()).runas(None),
                None => self.command_in(ctx, &home),
            };
            let command = command.args((!is_real(&home.join("trustdb.gpg"))).then_some("--trust-model=always"));
            let keys = list(ctx, command.arg("--list-keys"))?;
            Ok(keys.into_iter().map(|key| (Value::from(key.get("fingerprint")), key)).collect())
        })
    }

    fn find(&self, ctx: &Ctx, id: &str) -> Result<Option<Dict>> {
        Ok(self.keys(ctx)?.values().iter().filter_map(Value::as_dict).find(|key| is_named(key, id)).cloned())
    }

    /// gpg reads the passphrase from the first line of its input.
    fn with_input(&self, ctx: &Ctx, passphrase: Option<&str>, input: &[u8]) -> Result<Command> {
        let command = self.command(ctx)?.arg("--pinentry-mode=loopback");
        Ok(match passphrase {
            Some(passphrase) => command.arg("--passphrase-fd=0").stdin([passphrase.as_bytes(), b"\n", input].concat()),
            None => command.stdin(input),
        })
    }
}

/// A key is named by its fingerprint, or by the last 16 or 8 digits of that.
fn is_named(key: &Dict, id: &str) -> bool {
    let id = id.replace(' ', "").trim_start_matches("0x").to_uppercase();
    id.len() >= 8
        && ["fingerprint", "keyid"].iter().any(|field| key.get_str(field).is_some_and(|own| own.ends_with(&id)))
}

fn passphrase(ctx: &Ctx, is_used: bool) -> Result<Option<String>> {
    let found = ctx.pillar().get("gpg_passphrase").filter(Value::is_truthy).map(|text| text.to_string());
    match found.as_deref().map(|text| text.trim_end_matches('\n')) {
        _ if !is_used => Ok(None),
        Some(text) if text.contains('\n') => Err(error!("gpg_passphrase must be one line")),
        Some(text) => Ok(Some(text.to_owned())),
        None => Err(error!("gpg_passphrase not available in pillar.")),
    }
}

/// The fields of each status line with this keyword.
fn statuses(output: &Output, keyword: &str) -> Vec<Vec<String>> {
    let start = format!("[GNUPG:] {keyword} ");
    let fields = |line: &str| Some(line.strip_prefix(&start)?.split(' ').map(str::to_owned).collect());
    output.stderr_text().lines().filter_map(fields).collect()
}

/// What gpg said, without its status lines.
fn complaint(output: &Output) -> String {
    output.stderr_text().lines().filter(|line| !line.starts_with("[GNUPG:]")).collect::<Vec<_>>().join("\n")
}

fn checked(output: Output) -> Result<Output> {
    if output.success() { Ok(output) } else { Err(error!("{}", complaint(&output))) }
}

fn list(ctx: &Ctx, command: Command) -> Result<Vec<Dict>> {
    let command = command.args(["--with-colons", "--fixed-list-mode", "--with-fingerprint", "--with-fingerprint"]);
    Ok(parse_keys(&checked(ctx.host().probe(&command)?)?.stdout_text()))
}

fn trust_words(letter: &str) -> &'static str {
    match letter {
        "e" => "Expired",
        "n" => "Not Trusted",
        "f" => "Fully Trusted",
        "m" => "Marginally Trusted",
        "u" => "Ultimately Trusted",
        "r" => "Revoked",
        _ => "Unknown",
    }
}

/// A key, from the fields of its line in `--with-colons`. A time is in seconds.
fn describe_key(id: &str, length: &str, created: &str, expires: &str) -> Dict {
    let time = |text: &str| Timestamp::from_second(text.parse().ok()?).ok();
    let day = |time: Timestamp| time.to_zoned(jiff::tz::TimeZone::system()).date().to_string();
    let key = dict! { "keyid" => id };
    if let Some(end) = time(expires) {
        key.update(&dict! { "expires" => day(end), "expired" => end <= Timestamp::now() });
    }
    key.update(&time(created).map(|time| ("created", day(time))).into_iter().collect());
    key.update(&(!length.is_empty()).then_some(("keyLength", length)).into_iter().collect());
    key
}

fn append(key: &Dict, field: &str, item: Value) {
    let mut items = key.get(field).and_then(|items| items.to_vec()).unwrap_or_default();
    items.push(item);
    key.insert(field, items);
}

fn parse_keys(listing: &str) -> Vec<Dict> {
    let (mut keys, mut latest) = (Vec::<Dict>::new(), Dict::new());
    for line in listing.lines() {
        let fields: Vec<_> = line.split(':').collect();
        let field = |index: usize| fields.get(index).copied().unwrap_or_default();
        match (field(0), keys.last()) {
            (kind @ ("pub" | "sec" | "sub" | "ssb"), primary) => {
                latest = describe_key(field(4), field(2), field(5), field(6));
                for (name, letter) in
                    [("ownerTrust", field(8)), ("trust", field(1))].into_iter().filter(|it| !it.1.is_empty())
                {
                    latest.insert(name, trust_words(letter));
                }
                match primary.filter(|_| kind.ends_with('b') && kind != "pub") {
                    Some(primary) => append(primary, "subkeys", (&latest).into()),
                    None => {
                        latest.insert("uids", Vec::<Value>::new());
                        keys.push(latest.clone());
                    }
                }
            }
            ("fpr", _) => latest.insert("fingerprint", field(9)),
            ("uid", Some(primary)) => {
                append(primary, "uids", field(9).replace("\\x3a", ":").replace("\\x5c", "\\").into())
            }
            _ => {}
        }
    }
    keys
}
