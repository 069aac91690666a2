//! What must hold of a configuration before anything is trusted or changed under it: no file of it was left out, and
//! it asks for no protection that Natron cannot give.

use natron_data::{Diagnostic, Dict, Result, error};

use crate::files::BROKEN_INCLUDES;
use crate::{MasterConfig, MinionConfig};

/// Options that restrict which functions run.
const RESTRICTIONS: &[&str] = &["disable_modules", "whitelist_modules", "whitelist_state_modules"];

/// Options that protect what travels.
const PROTECTIONS: &[&str] = &["fips_mode", "ssl"];

const MASTER_PROTECTIONS: &[&str] =
    &["cluster_id", "cluster_key_pass", "cluster_secret", "eauth_acl_module", "key_pass", "signing_key_pass"];

const SIGNING: &[&str] = &["PKCS1v15-SHA1", "PKCS1v15-SHA224"];

/// Options that choose a scheme, each with the values that Natron has.
const SCHEMES: &[(&str, &[&str])] = &[
    ("key_type", &["rsa"]),
    ("symmetric_algorithm", &["aes-192-cbc-hmac-sha256"]),
    ("encryption_algorithm", &["OAEP-SHA1", "OAEP-SHA224"]),
    ("signing_algorithm", SIGNING),
];

const MASTER_SCHEMES: &[(&str, &[&str])] = &[
    ("publish_signing_algorithm", SIGNING),
    ("minimum_auth_version", &["0", "1", "2", "3"]),
    // Another driver keeps its rejected keys where Natron would not look.
    ("keys.cache_driver", &["localfs_key"]),
];

const TRANSPORT: &[(&str, &[&str])] = &[("transport", &["zeromq"])];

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
        refused_options(&self.opts, &[RESTRICTIONS, &["sudo_user"]].concat())
    }

    fn local_refusals(&self) -> Vec<Diagnostic> {
        [self.restrictions(), refused_options(&self.opts, PROTECTIONS), refused_schemes(&self.opts, SCHEMES)].concat()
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
        let options = refused_options(&self.opts, &[RESTRICTIONS, PROTECTIONS, MASTER_PROTECTIONS].concat());
        [options, refused_schemes(&self.opts, &[SCHEMES, MASTER_SCHEMES, TRANSPORT].concat())].concat()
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

fn refusal(opts: &Dict, name: &str, exception: &str) -> Diagnostic {
    error!("Natron does not support the security option `{name}`{exception}, so it will not start")
        .at(opts.span(name))
        .concerning(name)
        .hint("remove the option, here and on every peer, if the site can do without what it protects")
}
