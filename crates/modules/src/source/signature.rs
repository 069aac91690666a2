//! OpenPGP signatures, which `gpg` checks.

use std::path::{Path, PathBuf};

use natron_api::Params;
use natron_data::{Result, Value, bail};
use natron_host::Command;

use super::{Location, Retrieval};
use crate::Ctx;

#[derive(Clone, Default, Params)]
pub(crate) struct Signers {
    /// Fingerprints, of which one must have signed.
    signed_by_any: Vec<String>,
    /// Fingerprints, all of which must have signed.
    signed_by_all: Vec<String>,
    /// The keyring to use in place of the default one.
    keyring: Option<PathBuf>,
    /// GnuPG's home directory.
    gnupghome: Option<PathBuf>,
    /// Only `gpg`.
    sig_backend: Option<String>,
}

impl Signers {
    /// `signature` is true for one inside the file, or else says where the detached ones are.
    pub fn verify(&self, ctx: &Ctx, file: &Path, signature: &Value, retrieval: &Retrieval) -> Result<()> {
        if self.sig_backend.as_ref().is_some_and(|backend| backend != "gpg") {
            bail!("Natron checks signatures only with gpg, and has no other `sig_backend`");
        }
        let mut gpg = Command::new("gpg").args(["--batch", "--no-tty", "--status-fd=1"]).stdin("");
        if let Some(home) = &self.gnupghome {
            gpg = gpg.arg("--homedir").arg(home);
        }
        if let Some(keyring) = &self.keyring {
            gpg = gpg.args(["--no-default-keyring", "--keyring"]).arg(keyring);
        }
        let gpg = gpg.args(["--verify", "--"]);
        let mut checks = Vec::new();
        for detached in signature.to_vec().unwrap_or_else(|| vec![signature.clone()]) {
            checks.push(match detached.as_str() {
                Some(place) => gpg.clone().arg(Location::parse(ctx, place)?.fetch_latest(ctx, retrieval)?).arg(file),
                None => gpg.clone().arg(file),
            });
        }
        let mut signers = Vec::new();
        let mut all_good = true;
        for check in checks {
            let output = ctx.host().probe(&check)?;
            all_good &= output.success();
            signers.extend(good_signers(&output.stdout_text()));
        }
        let has_signed = |wanted: &String| signers.iter().any(|signer| signer.eq_ignore_ascii_case(wanted));
        let any = &self.signed_by_any;
        let all = &self.signed_by_all;
        let is_sound = if any.is_empty() && all.is_empty() {
            all_good && !signers.is_empty()
        } else {
            (any.is_empty() || any.iter().any(has_signed)) && all.iter().all(has_signed)
        };
        if !is_sound {
            bail!("The file's signature could not be verified");
        }
        Ok(())
    }
}

/// The fingerprints of each key that signed, and of its primary key. gpg gives `VALIDSIG` for an expired or revoked
/// key too, but `GOODSIG` only for a sound one.
fn good_signers(status: &str) -> Vec<String> {
    let good =
        status.split("[GNUPG:] NEWSIG").filter(|report| report.lines().any(|it| it.starts_with("[GNUPG:] GOODSIG ")));
    let valid = good.flat_map(str::lines).filter_map(|line| line.strip_prefix("[GNUPG:] VALIDSIG "));
    valid.flat_map(|fields| [fields.split(' ').next(), fields.split(' ').nth(9)]).flatten().map(str::to_owned).collect()
}
