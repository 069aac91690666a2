//! What must hold of a configuration before anything is trusted or changed under it: no file of it was left out, and
//! it asks for no protection that Natron cannot give.

use natron_data::{Diagnostic, Dict, Result, error};

use crate::files::BROKEN_INCLUDES;
use crate::{MasterConfig, MinionConfig};

/// Options that protect what travels.
const PROTECTIONS: &[&str] = &["fips_mode", "ssl"];

const MASTER_PROTECTIONS: &[&str] =
    &["cluster_id", "cluster_key_pass", "cluster_secret", "eauth_acl_module", "key_pass", "signing_key_pass"];

const SIGNING: &[&str] = &[
    "PKCS1v15-SHA1",
    "PKCS1v15-SHA224",
    "PKCS1v15-SHA256",
    "PKCS1v15-SHA384",
    "PKCS1v15-SHA512",
    "PSS-SHA256",
    "PSS-SHA384",
    "PSS-SHA512",
    "Ed25519-NONE",
    "MLDSA44-NONE",
    "MLDSA65-NONE",
    "MLDSA87-NONE",
];

const ENCRYPTION: &[&str] = &[
    "OAEP-SHA1",
    "OAEP-SHA224",
    "OAEP-SHA256",
    "OAEP-SHA384",
    "OAEP-SHA512",
    "X25519-HKDF-SHA256",
    "X25519-MLKEM768-HKDF-SHA256",
    "MLKEM768-HKDF-SHA256",
    "MLKEM1024-HKDF-SHA384",
];

/// The key types other than RSA, each with its one signature.
const SIGNING_KEYS: &[(&str, &str)] = &[
    ("ed25519", "Ed25519-NONE"),
    ("mldsa44", "MLDSA44-NONE"),
    ("mldsa65", "MLDSA65-NONE"),
    ("mldsa87", "MLDSA87-NONE"),
];

/// Options that choose a scheme, each with the values that Natron has.
const SCHEMES: &[(&str, &[&str])] = &[
    ("key_type", &["rsa", "ed25519", "mldsa44", "mldsa65", "mldsa87"]),
    ("symmetric_algorithm", &["aes-192-cbc-hmac-sha256", "aes-256-gcm-sha384"]),
    ("encryption_algorithm", ENCRYPTION),
    ("signing_algorithm", SIGNING),
];

const MASTER_SCHEMES: &[(&str, &[&str])] = &[
    ("publish_signing_algorithm", SIGNING),
    ("minimum_auth_version", &["0", "1", "2", "3"]),
    // Another driver keeps its rejected keys where Natron would not look.
    ("keys.cache_driver", &["localfs_key"]),
];

const TRANSPORT: &[(&str, &[&str])] = &[("transport", &["zeromq", "tcp"])];

impl MinionConfig {
    /// Must pass before any function is called.
    pub fn check_restrictions(&self) -> Result<()> {
        first(self.restrictions())
    }

    /// Must pass before a state run.
    pub fn check_safety(&self) -> Result<()> {
        self.check_includes()?;
        first(self.local_refusals())
    }

    /// Must pass before a master is trusted.
    pub fn check_link_safety(&self) -> Result<()> {
        self.check_includes()?;
        first(self.refusals())
    }

    pub fn check_includes(&self) -> Result<()> {
        check_includes(&self.opts)
    }

    fn restrictions(&self) -> Vec<Diagnostic> {
        refused_options(&self.opts, &["sudo_user"])
    }

    fn local_refusals(&self) -> Vec<Diagnostic> {
        [
            self.restrictions(),
            refused_options(&self.opts, PROTECTIONS),
            refused_schemes(&self.opts, SCHEMES),
            misfits(&self.opts),
        ]
        .concat()
    }

    pub(crate) fn refusals(&self) -> Vec<Diagnostic> {
        [self.local_refusals(), refused_schemes(&self.opts, TRANSPORT)].concat()
    }
}

impl MasterConfig {
    /// Must pass before a daemon starts.
    pub fn check_safety(&self) -> Result<()> {
        self.check_includes()?;
        first(self.refusals())
    }

    pub fn check_includes(&self) -> Result<()> {
        check_includes(&self.opts)
    }

    pub(crate) fn refusals(&self) -> Vec<Diagnostic> {
        let options = refused_options(&self.opts, &[PROTECTIONS, MASTER_PROTECTIONS].concat());
        [options, refused_schemes(&self.opts, &[SCHEMES, MASTER_SCHEMES, TRANSPORT].concat()), misfits(&self.opts)]
            .concat()
    }
}

fn first(refusals: Vec<Diagnostic>) -> Result<()> {
    refusals.into_iter().next().map_or(Ok(()), Err)
}

fn check_includes(opts: &Dict) -> Result<()> {
    let Some(problems) = opts.get(BROKEN_INCLUDES).and_then(|problems| problems.to_vec()) else { return Ok(()) };
    let problems: Vec<_> = problems.iter().map(ToString::to_string).collect();
    Err(error!("an included configuration file is broken: {}", problems.join("\n"))
        .hint("mend or remove it; without it, an option such as `master_finger` or `test` may be missing"))
}

fn refused_options(opts: &Dict, names: &[&str]) -> Vec<Diagnostic> {
    names.iter().filter(|name| opts.flag(name)).map(|name| refusal(opts, name, "")).collect()
}

fn refused_schemes(opts: &Dict, schemes: &[(&str, &[&str])]) -> Vec<Diagnostic> {
    let refused = |(name, supported): &(&str, &[&str])| {
        let is_other = opts.get(*name).is_some_and(|value| !value.is_none() && !supported.contains(&&*value.to_str()));
        is_other.then(|| refusal(opts, name, &format!(" other than as {}", supported.join(" or "))))
    };
    schemes.iter().filter_map(refused).collect()
}

/// Schemes that are each known, and cannot work together.
fn misfits(opts: &Dict) -> Vec<Diagnostic> {
    let text = |name| opts.get_str(name).map(|text| text.to_string()).unwrap_or_default();
    let (kind, signing) = (text("key_type"), text("signing_algorithm"));
    let needs = |name: &str, value: &str, other: &str| {
        vec![error!("`{name}: {value}` needs {other}").at(opts.span(name)).concerning(name)]
    };
    let by_kind = SIGNING_KEYS.iter().find(|(own, _)| *own == kind);
    match (by_kind, SIGNING_KEYS.iter().find(|(_, own)| *own == signing)) {
        (Some((_, own)), _) if *own != signing => needs("key_type", &kind, &format!("`signing_algorithm: {own}`")),
        (Some(_), _) if !text("encryption_algorithm").contains("HKDF") => {
            needs("key_type", &kind, "a key exchange as `encryption_algorithm`, such as X25519-HKDF-SHA256")
        }
        (None, Some((own, _))) => needs("signing_algorithm", &signing, &format!("`key_type: {own}`")),
        _ => Vec::new(),
    }
}

fn refusal(opts: &Dict, name: &str, exception: &str) -> Diagnostic {
    error!("Natron does not support the security option `{name}`{exception}, so it will not start")
        .at(opts.span(name))
        .concerning(name)
        .hint("remove the option, here and on every peer, if the site can do without what it protects")
}
