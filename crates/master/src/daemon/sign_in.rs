//! Answers `_auth`. It proves nothing about the caller, so it changes nothing about an accepted minion.

use std::cell::{Cell, LazyCell};
use std::sync::Arc;

use natron_config::MasterConfig;
use natron_data::digest::Algorithm;
use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Result, error, fields, packed};
use natron_wire::{
    Cipher, EXTENSIONS, Handshake, Hash, KeyType, PrivateKey, PublicKey, Signing, Transport, Wrapping, is_valid_id,
    scheme,
};

use super::Master;
use super::pools::Lane;
use super::registry::Session;
use crate::autosign;
use crate::pki::{self, KeyDirectory, Status};

/// The largest sign-in, in bytes.
const MAX_SIZE: usize = 16 << 10;

/// How many sign-ins without an accepted key may wait for their answer.
const MAX_UNACCEPTED_WAITING: usize = 256;

pub(super) struct Identity {
    pub key: Arc<PrivateKey>,
    /// How publishes are signed.
    pub signing: Signing,
    pub cipher: Cipher,
    pub transport: Transport,
    announced: String,
    pub_sig: Option<String>,
    unaccepted_waiting: Cell<usize>,
}

impl Identity {
    pub fn load(config: &MasterConfig, directory: &KeyDirectory) -> Result<Self> {
        let text = |name| config.opts.get_str(name).map(|text| text.to_string());
        let opts = &config.opts;
        let signing = scheme(opts, "publish_signing_algorithm", Signing::named)?;
        let kind = scheme(opts, "key_type", KeyType::named)?;
        let key = directory.pair_or_new("master", kind, config.keysize)?;
        let misfit = |option: &str, value: &str| {
            let path = directory.root().join("master.pem");
            error!("`{option}` is {value}, but {} is an {} key", path.display(), key.kind().name())
                .at(opts.span(option))
        };
        if kind != KeyType::Rsa && key.kind() != kind {
            return Err(misfit("key_type", kind.name()).hint(
                "to have a new key made, move it and master.pub aside; minions that pinned the old one must forget it",
            ));
        } else if opts.flag("sign_pub_messages") && signing.key_type() != key.kind() {
            return Err(misfit("publish_signing_algorithm", signing.name())
                .hint(format!("set it to {}", key.kind().signing().name())));
        }
        let pub_sig = match (config.opts.flag("master_sign_pubkey"), config.opts.flag("master_use_pubkey_signature")) {
            (false, _) => None,
            (true, true) => {
                let file = text("master_pubkey_signature").unwrap_or_else(|| "master_pubkey_signature".to_owned());
                let missing = || {
                    error!("{} does not exist", directory.root().join(&file).display())
                        .hint("make it with `salt-key --gen-signature`")
                };
                Some(directory.read_own(&file)?.ok_or_else(missing)?)
            }
            (true, false) => {
                let signer =
                    directory.pair_or_new(&text("master_sign_key_name").unwrap_or_default(), kind, config.keysize)?;
                Some(pki::vouch(&signer, signing, &key.public())?)
            }
        };
        Ok(Self {
            announced: pki::announced(&key.public()),
            key: Arc::new(key.for_many_uses()),
            signing,
            cipher: scheme(opts, "symmetric_algorithm", Cipher::named)?,
            transport: Transport::named(text("transport").as_deref()),
            pub_sig,
            unaccepted_waiting: Cell::new(0),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Accept,
    Pend,
    Reject,
    Deny,
    Full,
}

impl Verdict {
    fn act(self) -> &'static str {
        ["accept", "pend", "reject", "denied", "full"][self as usize]
    }
}

/// Counts a sign-in among those waiting, until it is answered or given up.
struct Waiting<'a>(&'a Cell<usize>);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

fn signed(key: &PrivateKey, signing: Signing, load: Map) -> Result<Packed> {
    let load = load.finish();
    Ok(packed! { "enc" => "clear", "load" => Raw(load.bytes()), "sig" => Raw(&key.sign(signing, load.bytes())?) })
}

/// The fields of a welcome that need RSA.
fn hand_over(
    key: &PrivateKey,
    theirs: &PublicKey,
    hash: Hash,
    session: &Session,
    token: Option<&[u8]>,
    load: Map,
) -> Result<Map> {
    let (publish, wrap) = (session.publish.text(), |secret: &[u8]| theirs.wrap_key(hash, secret));
    // A token that does not open is left out, as if there had been none.
    let token = token.and_then(|token| key.unwrap_key(hash, token)).and_then(|token| wrap(&token).ok());
    Ok(load
        .with("aes", Raw(&wrap(publish.as_bytes())?))
        .with("session", Raw(&wrap(session.requests.text().as_bytes())?))
        .with("sig", Raw(&key.sign_x931(Algorithm::Sha256.hex(publish.as_bytes()).as_bytes())?))
        .with_some("token", token.as_deref().map(Raw)))
}

impl Master {
    pub(super) async fn sign_in(&'static self, load: View<'_>) -> Result<Packed> {
        let unsigned = |ret: &str| Ok(packed! { "enc" => "clear", "load" => packed! { "ret" => ret } });
        let kind = self.identity.key.kind();
        let wrapping = load.text("enc_algo").map_or(Some(Wrapping::default()), Wrapping::named);
        let Some(wrapping) =
            wrapping.filter(|wrapping| kind == KeyType::Rsa || matches!(wrapping, Wrapping::Exchange(_)))
        else {
            return unsigned("bad enc algo");
        };
        let signing = load.text("sig_algo").map_or(Some(Signing::default()), Signing::named);
        let Some(signing) = signing.filter(|signing| signing.key_type() == kind) else {
            return unsigned("bad sig algo");
        };
        let nonce = load.text("nonce").filter(|nonce| nonce.len() <= 64 && load.packed_bytes().len() <= MAX_SIZE);
        let reply = fields! { "nonce" => nonce.ok_or_else(|| error!("a sign-in has no nonce, or is too large"))? };
        self.counters.sign_ins.update(|count| count + 1);

        let (id, offered) =
            (load.text("id").filter(|id| is_valid_id(id)), load.text("pub").and_then(|pem| PublicKey::parse(pem).ok()));
        let (verdict, is_filed) = match id.zip(offered.as_ref()) {
            Some((id, offered)) => self.judge(id, offered, load)?,
            None => (Verdict::Reject, false),
        };
        // Its ticket may be spent, and another machine must not get its id after a loss of power.
        let minion = id.and_then(|id| self.registry.get(id));
        if verdict == Verdict::Accept && is_filed {
            self.sync_keys().await?;
        }
        let key = self.identity.key.clone();
        if let (Verdict::Accept, Some(minion), Some(theirs)) =
            (verdict, minion.filter(|minion| !minion.is_revoked.get()), offered)
        {
            let session = self.session_of(&minion);
            if self.identity.transport == Transport::Tcp && load.get("natron").is_none() {
                self.subscribers.recent.note(&minion.id);
            }
            let request = load.to_packed();
            let reply = (reply.with("enc", "pub").with("pub_key", &self.identity.announced))
                .with("publish_port", self.config.publish_port)
                .with_some("pub_sig", self.identity.pub_sig.as_ref())
                .with_some("natron", load.get("natron").map(|_| EXTENSIONS));
            let welcome = move || {
                let load = request.view();
                let text = |name| load.text(name).unwrap_or_default();
                let reply = match wrapping {
                    Wrapping::Oaep(hash) => {
                        hand_over(&key, &theirs, hash, &session, load.field("token").as_bytes(), reply)?
                    }
                    Wrapping::Exchange(exchange) => {
                        Handshake { exchange, signing, id: text("id"), nonce: text("nonce"), minion_pem: text("pub") }
                            .answer(&key, &theirs, load, [&session.publish, &session.requests], reply)
                            .ok_or_else(|| error!("its key exchange is damaged, or not signed by its key"))?
                    }
                };
                signed(&key, signing, reply)
            };
            return self.pools.run(Lane::SignIn, welcome).await;
        }
        let waiting = &self.identity.unaccepted_waiting;
        if waiting.get() >= MAX_UNACCEPTED_WAITING {
            return Ok(Packed::of("busy"));
        }
        waiting.update(|count| count + 1);
        let _waiting = Waiting(waiting);
        let reply = if verdict == Verdict::Full {
            reply.with("ret", "full")
        } else {
            reply.with("ret", verdict == Verdict::Pend)
        };
        self.pools.run(Lane::Unaccepted, move || signed(&key, signing, reply)).await
    }

    /// Decides about a key, and files it unless it is filed already. It returns which.
    fn judge(&'static self, id: &str, offered: &PublicKey, load: View<'_>) -> Result<(Verdict, bool)> {
        let config = self.config;
        let keys = self.read_keys(id)?;
        let pem = pki::announced(offered);
        let is_offered = |status| {
            keys.get(status)
                .map(|stored| stored.trim() == pem || PublicKey::parse(stored).is_ok_and(|key| key == *offered))
        };
        let is_new = Status::ALL.iter().all(|status| keys.get(*status).is_none());
        let is_crowded = is_new && self.key_watch.unaccepted() >= config.max_pending_keys;
        let is_full = config.max_minions > 0 && !self.is_connected(id) && self.connected().len() >= config.max_minions;
        // While the list of keys to refuse cannot be read, none is accepted by a rule.
        let is_refused =
            LazyCell::new(|| autosign::rejects(config, id).inspect_err(|problem| tracing::error!("{problem}")).ok());
        let verdict = match (is_offered(Status::Accepted), is_offered(Status::Pending)) {
            _ if is_full => Verdict::Full,
            _ if keys.get(Status::Rejected).is_some() => Verdict::Reject,
            _ if config.opts.flag("open_mode") => Verdict::Accept,
            (Some(true), _) => Verdict::Accept,
            (Some(false), _) | (None, Some(false)) => Verdict::Deny,
            _ if *is_refused == Some(true) => {
                if is_crowded {
                    Verdict::Full
                } else {
                    Verdict::Reject
                }
            }
            _ if is_refused.is_some() && autosign::accepts(config, id, load.field("autosign_grains")) => {
                Verdict::Accept
            }
            _ if is_crowded => Verdict::Full,
            _ => Verdict::Pend,
        };
        let place = match verdict {
            Verdict::Accept => Some(Status::Accepted).filter(|status| is_offered(*status) != Some(true)),
            Verdict::Pend => Some(Status::Pending).filter(|status| keys.get(*status).is_none()),
            Verdict::Reject => Some(Status::Rejected).filter(|status| keys.get(*status).is_none()),
            Verdict::Deny => Some(Status::Denied).filter(|status| is_offered(*status) != Some(true)),
            Verdict::Full => None,
        };
        if let Some(status) = place {
            self.directory.write(status, id, &offered.pem())?;
            if matches!(status, Status::Accepted | Status::Rejected) {
                self.directory.remove(Status::Pending, id)?;
            }
            self.key_watch.note_unsynced(id);
            let is_notable = status == Status::Denied;
            if is_notable {
                tracing::warn!("a key for {id} is now in {}", status.directory())
            } else {
                tracing::info!("a key for {id} is now in {}", status.directory())
            }
            self.read_keys(id)?;
        }
        tracing::debug!("A sign-in as {id}: {}", verdict.act());
        if config.opts.flag("auth_events") {
            let result = matches!(verdict, Verdict::Accept | Verdict::Pend);
            self.bus
                .fire("salt/auth", || fields! { "result" => result, "act" => verdict.act(), "id" => id, "pub" => pem });
        }
        Ok((verdict, place.is_some()))
    }
}
