//! Requests, replies and publishes under the keys that a sign-in gave.

use std::time::{SystemTime, UNIX_EPOCH};

use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Result, bail, error, packed};

use super::Identity;
use crate::{PublicKey, Secret, Signing, VERSION, Wrapping, nonce};

#[derive(Clone)]
pub struct Credentials {
    pub master: PublicKey,
    pub publish: Secret,
    pub session: Secret,
    /// Whether both ends have Natron's additions to the protocol.
    pub extended: bool,
}

/// A sealed request. Sending the same one again is safe.
pub struct Request {
    pub message: Packed,
    nonce: String,
}

impl Credentials {
    /// Seals a command. `fields` must not hold `cmd`, `id`, `nonce`, `ts` or `tok`.
    pub fn request(&self, me: &Identity, command: &str, fields: Map) -> Request {
        let nonce = nonce();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let load = fields.with("cmd", command).with("id", &me.id).with("nonce", &nonce).with("ts", now);
        let sign = || me.key.sign(me.signing, &crate::signed_part(load.clone().finish().view())?);
        // A master that needs the signature refuses a result that has none.
        let signature =
            (me.signs_results && matches!(command, "_return" | "_syndic_return")).then(sign).and_then(Result::ok);
        let load = load.with_some("sig", signature.as_deref().map(Raw));
        let message = packed! {
            "enc" => "aes",
            "version" => VERSION,
            "id" => me.id,
            "enc_algo" => me.wrapping.name(),
            "sig_algo" => me.signing.name(),
            "load" => Raw(&self.session.seal(b"", load.with("tok", Raw(&me.tok)).finish().view())),
        };
        Request { message, nonce }
    }

    /// What a subscriber says first under `transport: tcp`, where a master sends it only the jobs for its id.
    pub fn subscription(&self, me: &Identity) -> Packed {
        let sealed = self.publish.seal(b"", packed! { "id" => me.id, "tok" => Raw(&me.tok) }.view());
        packed! { "enc" => "aes", "version" => VERSION, "id" => me.id, "load" => Raw(&sealed) }
    }

    /// `None` means that the master does not know the session: sign in, and ask again.
    pub fn open_reply(&self, request: &Request, reply: &[u8]) -> Option<Packed> {
        self.session.open(request.nonce.as_bytes(), View::parse(reply).ok()?.as_bytes()?)
    }

    /// Opens the reply to `_pillar`, which has a key of its own. `None` is as for [`Self::open_reply`].
    pub fn open_pillar(&self, me: &Identity, request: &Request, reply: &[u8]) -> Result<Option<Packed>> {
        let reply = View::parse(reply)?;
        let Some(wrapped) = reply.field("key").as_bytes() else { return Ok(None) };
        let open = || {
            let text = match me.wrapping {
                Wrapping::Oaep(hash) => me.key.unwrap_key(hash, wrapped),
                Wrapping::Exchange(_) => self.session.decrypt(wrapped),
            };
            let secret = Secret::parse(&text?)?;
            let signed = secret.open(b"", reply.field("pillar").as_bytes()?)?;
            let (data, signature) = (signed.view().field("data").as_bytes()?, signed.view().field("sig").as_bytes()?);
            let inner = View::parse(data).ok().filter(|_| self.master.verify(me.signing, data, signature))?;
            let is_ours = inner.field("key").as_bytes() == Some(wrapped) && inner.text("nonce") == Some(&request.nonce);
            is_ours.then(|| inner.field("pillar").to_packed())
        };
        open().map(Some).ok_or_else(|| error!("the pillar is not the master's signed answer to this request"))
    }

    /// Opens a publish, and checks its signature if it has one. `None` means that it is under another key: sign in,
    /// and open it again.
    pub fn open_publish(&self, must_be_signed: bool, message: &[u8]) -> Result<Option<Packed>> {
        let envelope = View::parse(message)?;
        let sealed = envelope.field("load").as_bytes().ok_or_else(|| error!("a publish is not sealed"))?;
        let signing = envelope.text("sig_algo").and_then(Signing::named).unwrap_or_default();
        match envelope.field("sig").as_bytes() {
            Some(signature) if !self.master.verify(signing, sealed, signature) => {
                bail!("a publish is not signed by the master's key")
            }
            // A key that no other minion holds proves the sender as well as a signature does.
            None if must_be_signed && !self.extended => bail!("a publish has no signature"),
            _ => Ok(self.publish.open(b"", sealed)),
        }
    }
}
