//! Signing in.

use natron_data::digest::{self, Algorithm};
use natron_data::msgpack::{Packed, Raw, View};
use natron_data::{Result, bail, error, fields, packed};

use super::{Credentials, Identity};
use crate::{EXTENSIONS, PublicKey, Secret, VERSION, nonce};

/// One attempt.
pub struct SignIn {
    pub message: Packed,
    nonce: String,
    /// A random text that only the pinned master can unwrap and send back.
    token: Option<String>,
}

pub enum Answer {
    Accepted(Box<Welcome>),
    Pending,
    /// The key is rejected, or the id has another.
    Refused,
    /// The master has reached `max_minions`.
    Full,
}

pub struct Welcome {
    pub credentials: Credentials,
    pub publish_port: u16,
    /// The master's key as it sent it, which is the text that `pub_sig` signs.
    pub master_pem: String,
    /// The signature of that key by the site's signing key, if the master has one.
    pub pub_sig: Option<Vec<u8>>,
}

impl SignIn {
    pub fn new(me: &Identity, pinned: Option<&PublicKey>, autosign_grains: Option<View<'_>>) -> Result<Self> {
        let (nonce, token) = (nonce(), pinned.map(|_| Secret::generate().text()));
        let wrapped = pinned.zip(token.as_ref()).map(|(key, token)| key.wrap_key(me.wrapping, token.as_bytes()));
        let load = fields! {
            "cmd" => "_auth",
            "id" => me.id,
            "nonce" => nonce,
            "enc_algo" => me.wrapping.wrapping_name(),
            "sig_algo" => me.signing.signing_name(),
            "pub" => me.key.public().pem().trim_end(),
        };
        let load = load
            .with_some("token", wrapped.transpose()?.as_deref().map(Raw))
            .with_some("autosign_grains", autosign_grains)
            .with_some("natron", me.extended.then_some(EXTENSIONS));
        Ok(Self { message: packed! { "enc" => "clear", "version" => VERSION, "load" => load }, nonce, token })
    }

    /// Checks a reply. A welcome from another key than the pinned one is checked against that other key alone, so the
    /// caller must compare `credentials.master` with what it trusts.
    pub fn finish(&self, me: &Identity, pinned: Option<&PublicKey>, reply: &[u8]) -> Result<Answer> {
        let envelope = View::parse(reply).map_err(|problem| problem.context("the master's answer is damaged"))?;
        let Some(signed) = envelope.field("load").as_bytes() else {
            let said = envelope.as_str().or(envelope.field("load").text("ret")).unwrap_or("no reason");
            bail!("the master refused the sign-in: {}", said.escape_debug());
        };
        let load = View::parse(signed)?;
        let offered = load.text("pub_key").map(PublicKey::parse).transpose()?;
        let signature = envelope.field("sig").as_bytes().unwrap_or_default();
        if offered.as_ref().or(pinned).is_some_and(|key| !key.verify(me.signing, signed, signature)) {
            bail!("the answer to the sign-in is not signed by the master's key");
        } else if load.text("nonce") != Some(&self.nonce) {
            bail!("the master's answer is to another sign-in");
        }
        Ok(match (offered, load.field("ret")) {
            (Some(master), _) => {
                let token = self.token.as_deref().filter(|_| pinned == Some(&master));
                let welcome = welcome(me, master, token, load);
                Answer::Accepted(Box::new(
                    welcome.ok_or_else(|| error!("the master's welcome does not prove its key"))?,
                ))
            }
            (None, said) if said.as_str() == Some("full") => Answer::Full,
            (None, said) if said.is_truthy() => Answer::Pending,
            (None, _) => Answer::Refused,
        })
    }
}

fn welcome(me: &Identity, master: PublicKey, token: Option<&str>, load: View<'_>) -> Option<Welcome> {
    let unwrapped = |name| me.key.unwrap_key(me.wrapping, load.field(name).as_bytes()?);
    let publish = unwrapped("aes")?;
    let is_signed = master.verify_x931(Algorithm::Sha256.hex(&publish).as_bytes(), load.field("sig").as_bytes()?);
    let is_echoed = token.is_none_or(|token| unwrapped("token").is_some_and(|echo| echo == token.as_bytes()));
    (is_signed && is_echoed).then_some(())?;
    Some(Welcome {
        credentials: Credentials {
            master,
            publish: Secret::parse(&publish)?,
            session: Secret::parse(&unwrapped("session")?)?,
            extended: me.extended && load.field("natron").is_truthy(),
        },
        publish_port: load.field("publish_port").value().ok()?.to_string().parse().ok()?,
        master_pem: load.text("pub_key")?.to_owned(),
        pub_sig: load.field("pub_sig").as_bytes().and_then(|text| digest::from_base64(text).ok()),
    })
}
