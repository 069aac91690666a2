//! The keys that sign an apt repository.

use std::path::{Path, PathBuf};

use natron_api::{Params, function};
use natron_data::{Kind, Result, bail, error};
use natron_host::{Attributes, Command};

use crate::Ctx;
use crate::source::Retrieval;

const KEYRINGS: &str = "/etc/apt/keyrings";

#[derive(Params)]
pub(super) struct Keys {
    /// On apt, where the signing key is fetched from. It is written to the source's `signed-by` file if it has one.
    #[source]
    key_url: Option<String>,
    /// On apt, the signing key itself.
    key_text: Option<String>,
    /// On apt, keys to fetch from `keyserver`.
    keyid: Vec<String>,
    /// On apt, the server to fetch `keyid` from.
    keyserver: Option<String>,
    /// Add the key with `apt-key`, where that is installed and the source has no `signed-by`.
    #[default(true)]
    aptkey: bool,
    /// Allow a `key_url` on plain HTTP.
    #[default(true)]
    allow_insecure_key: bool,
}

impl Keys {
    pub fn check(&self) -> Result<()> {
        if [self.key_url.is_some(), self.key_text.is_some(), !self.keyid.is_empty()]
            .iter()
            .filter(|given| **given)
            .count()
            > 1
        {
            bail!("give only one of `key_url`, `key_text` and `keyid`");
        }
        if !self.keyid.is_empty() && self.keyserver.is_none() {
            bail!("both keyserver and keyid options required.");
        }
        if !self.allow_insecure_key && self.key_url.as_ref().is_some_and(|url| url.trim().starts_with("http:")) {
            bail!("`key_url` is on plain HTTP, which `allow_insecure_key: False` forbids");
        }
        self.keyid.iter().try_for_each(|id| check_id(id))
    }

    pub fn are_given(&self) -> bool {
        self.key_url.is_some() || self.key_text.is_some() || !self.keyid.is_empty()
    }

    pub fn install(&self, ctx: &Ctx, signed_by: Option<&str>) -> Result<()> {
        let host = ctx.host();
        let keyring = signed_by.filter(|path| path.starts_with('/')).map(PathBuf::from);
        if !self.are_given() {
            return Ok(());
        }
        if keyring.is_none() && (!self.aptkey || host.which("apt-key").is_none()) {
            return Err(error!("the key has no file to go in")
                .hint(format!("add `[signed-by={KEYRINGS}/NAME.gpg]` to the source")));
        }
        let key = self.fetch(ctx)?;
        match keyring {
            Some(path) => {
                host.make_dirs(path.parent().unwrap_or(Path::new("/")), Attributes::mode(0o755))?;
                host.write_with(&path, &in_form_of(&path, key)?, Attributes::mode(0o644))
            }
            None => host.perform(&Command::new("apt-key").args(["add", "-"]).stdin(key)),
        }
    }

    fn fetch(&self, ctx: &Ctx) -> Result<Vec<u8>> {
        let host = ctx.host();
        if let Some(url) = &self.key_url {
            let cached = crate::cp::cached_copy(ctx, url, &ctx.saltenv(), Retrieval::default())?;
            let missing =
                || error!("the key at {} was not found", super::without_password(url)).with_kind(Kind::Missing);
            return host.read(cached.ok_or_else(missing)?);
        }
        let Some(server) = self.keyserver.as_ref().filter(|_| !self.keyid.is_empty()) else {
            return Ok(self.key_text.clone().unwrap_or_default().into_bytes());
        };
        let home = host.temporary_directory()?;
        let gpg = || Command::new("gpg").args(["--batch", "--homedir"]).arg(home.path());
        let received = host.probe(&gpg().arg(format!("--keyserver={server}")).arg("--recv-keys").args(&self.keyid));
        let exported = received
            .and_then(|output| output.check())
            .and_then(|_| host.probe(&gpg().args(["--armor", "--export"]))?.check());
        host.probe(&Command::new("gpgconf").arg("--homedir").arg(home.path()).args(["--kill", "all"])).ok();
        Ok(exported.map_err(|problem| problem.context("key retrieval failed"))?.stdout)
    }
}

fn check_id(id: &str) -> Result<()> {
    let digits = id.trim_start_matches("0x");
    if digits.len() < 8 || !digits.chars().all(|c| c.is_ascii_hexdigit() || c == ' ') {
        return Err(error!("`keyid` is not the ID of a key").hint("give its hexadecimal digits, in quotes"));
    }
    Ok(())
}

/// apt reads a file that ends in `.asc` as text, and any other as binary.
fn in_form_of(path: &Path, key: Vec<u8>) -> Result<Vec<u8>> {
    use base64::Engine;
    let text = String::from_utf8_lossy(&key);
    let blocks: Vec<_> = text.split("-----BEGIN PGP PUBLIC KEY BLOCK-----").skip(1).collect();
    // The first byte of every OpenPGP packet has its top bit set.
    if blocks.is_empty() && key.first().is_none_or(|byte| byte & 0x80 == 0) {
        bail!("what was given as the signing key is not an OpenPGP key");
    }
    if blocks.is_empty() || path.extension().is_some_and(|ending| ending == "asc") {
        return Ok(key);
    }
    let decode = |block: &&str| {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with(['=', '-']));
        let digits: String = lines.filter(|line| !line.contains(':')).collect();
        base64::engine::general_purpose::STANDARD.decode(digits).map_err(|_| error!("the signing key is damaged"))
    };
    Ok(blocks.iter().map(decode).collect::<Result<Vec<_>>>()?.concat())
}

/// Removes a key from `apt-key`'s keyrings, or else the file in the keyrings directory that holds it.
pub(super) fn remove(ctx: &Ctx, id: &str) -> Result<()> {
    check_id(id)?;
    let host = ctx.host();
    if host.which("apt-key").is_some() {
        return host.perform(&Command::new("apt-key").args(["del", id]));
    }
    let ending = format!("{}:", id.trim_start_matches("0x").to_uppercase());
    let names = if host.is_dir(KEYRINGS) { host.read_dir(KEYRINGS)? } else { Vec::new() };
    for path in names.into_iter().map(|name| Path::new(KEYRINGS).join(name)) {
        let keys = host.probe(&Command::new("gpg").args(["--batch", "--with-colons", "--show-keys"]).arg(&path))?;
        if keys.stdout_text().contains(&ending) {
            host.remove(path)?;
        }
    }
    Ok(())
}

/// Adds a key that apt trusts. With `keyfile` it goes in `keydir`, for a source's `signed-by`.
#[function]
pub(crate) fn add_repo_key(
    ctx: &Ctx,
    /// Where the key is fetched from.
    path: Option<String>,
    /// The key itself.
    text: Option<String>,
    /// The server to fetch `keyid` from.
    keyserver: Option<String>,
    /// The key to fetch.
    keyid: Vec<String>,
    /// Add it with `apt-key`, where that is installed and there is no `keyfile`.
    #[default(true)]
    aptkey: bool,
    /// The directory of `keyfile`.
    #[default(KEYRINGS)]
    keydir: String,
    /// The file to write it to.
    keyfile: Option<String>,
) -> Result<bool> {
    let keyid = if keyserver.is_some() { keyid } else { Vec::new() };
    let keys = Keys { key_url: path, key_text: text, keyid, keyserver, aptkey, allow_insecure_key: true };
    if !keys.are_given() {
        bail!("give one of `path`, `text` and `keyserver` with `keyid`");
    }
    keys.check()?;
    let file = keyfile.map(|name| Path::new(&keydir).join(name).display().to_string());
    keys.install(ctx, file.as_deref()).map(|()| true)
}

/// Removes a key that apt trusts.
#[function("")]
pub(crate) fn del_repo_key(
    ctx: &Ctx,
    /// The key's id.
    keyid: String,
) -> Result<String> {
    remove(ctx, &keyid).map(|()| keyid)
}
