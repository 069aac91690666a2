//! Signing in.

use natron_data::digest::{self, Algorithm};
use natron_data::msgpack::{Packed, Raw, View};
use natron_data::{Result, bail, error, fields, packed};

use super::{Credentials, Identity};
use crate::exchange::Offer;
use crate::{EXTENSIONS, Exchange, Handshake, Hash, PublicKey, Secret, VERSION, Wrapping, nonce};

/// One attempt.
pub struct SignIn {
    pub message: Packed,
    nonce: String,
    /// A random text that only the pinned master can unwrap and send back.
    token: Option<String>,
    offer: Option<Offer>,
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
        let (nonce, pem) = (nonce(), me.key.public().pem());
        let load = fields! {
            "cmd" => "_auth",
            "id" => me.id,
            "nonce" => nonce,
            "enc_algo" => me.wrapping.name(),
            "sig_algo" => me.signing.name(),
            "pub" => pem.trim_end(),
        };
        let (load, token, offer) = match (me.wrapping, pinned) {
            (Wrapping::Oaep(_), None) => (load, None, None),
            (Wrapping::Oaep(hash), Some(master)) => {
                let token = Secret::generate().text();
                (load.with("token", Raw(&master.wrap_key(hash, token.as_bytes())?)), Some(token), None)
            }
            (Wrapping::Exchange(exchange), _) => {
                let offered = handshake(me, exchange, &nonce, &pem).offer(&me.key, load);
                let (offer, load) = offered.ok_or_else(|| error!("cannot begin {}", me.wrapping.name()))?;
                (load, None, Some(offer))
            }
        };
        let load =
            load.with_some("autosign_grains", autosign_grains).with_some("natron", me.extended.then_some(EXTENSIONS));
        Ok(Self { message: packed! { "enc" => "clear", "version" => VERSION, "load" => load }, nonce, token, offer })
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
                let keys = match (me.wrapping, &self.offer) {
                    (Wrapping::Oaep(hash), _) => unwrap_keys(me, hash, &master, token, load),
                    (Wrapping::Exchange(exchange), offer) => offer.as_ref().and_then(|offer| {
                        handshake(me, exchange, &self.nonce, &me.key.public().pem()).finish(offer, &master, load)
                    }),
                };
                let welcome = keys.and_then(|keys| welcome(me, master, keys, load));
                let welcome = welcome.ok_or_else(|| error!("the master's welcome does not prove its key"))?;
                let given = [&welcome.credentials.publish, &welcome.credentials.session].map(Secret::cipher);
                if let Some(other) = given.into_iter().find(|cipher| *cipher != me.cipher) {
                    bail!(
                        "the master's `symmetric_algorithm` is {}, and the minion's is {}",
                        other.name(),
                        me.cipher.name()
                    );
                }
                Answer::Accepted(Box::new(welcome))
            }
            (None, said) if said.as_str() == Some("full") => Answer::Full,
            (None, said) if said.is_truthy() => Answer::Pending,
            (None, _) => Answer::Refused,
        })
    }
}

fn handshake<'a>(me: &'a Identity, exchange: Exchange, nonce: &'a str, pem: &'a str) -> Handshake<'a> {
    Handshake { exchange, signing: me.signing, id: &me.id, nonce, minion_pem: pem.trim_end() }
}

/// The publish key and the session key, as RSA brought them.
fn unwrap_keys(
    me: &Identity,
    hash: Hash,
    master: &PublicKey,
    token: Option<&str>,
    load: View<'_>,
) -> Option<[Vec<u8>; 2]> {
    let unwrapped = |name| me.key.unwrap_key(hash, load.field(name).as_bytes()?);
    let publish = unwrapped("aes")?;
    let is_signed = master.verify_x931(Algorithm::Sha256.hex(&publish).as_bytes(), load.field("sig").as_bytes()?);
    let is_echoed = token.is_none_or(|token| unwrapped("token").is_some_and(|echo| echo == token.as_bytes()));
    (is_signed && is_echoed).then_some(())?;
    Some([publish, unwrapped("session")?])
}

fn welcome(me: &Identity, master: PublicKey, [publish, session]: [Vec<u8>; 2], load: View<'_>) -> Option<Welcome> {
    Some(Welcome {
        credentials: Credentials {
            master,
            publish: Secret::parse(&publish)?,
            session: Secret::parse(&session)?,
            extended: me.extended && load.field("natron").is_truthy(),
        },
        publish_port: load.field("publish_port").value().ok()?.to_string().parse().ok()?,
        master_pem: load.text("pub_key")?.to_owned(),
        pub_sig: load.field("pub_sig").as_bytes().and_then(|text| digest::from_base64(text).ok()),
    })
}
