//! The request port: opens each envelope, establishes who sent it, and seals the answer.

use std::io;
use std::rc::Rc;

use natron_data::digest::{self, Algorithm};
use natron_data::msgpack::{Packed, Raw, View};
use natron_data::{Result, bail, error, packed};
use natron_wire::zmtp::{Connection, Role};
use natron_wire::{BAD_LOAD, MAX_SIGNATURE, PublicKey, Signing, VERSION, Wrapping};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tracing::Instrument;

use super::Master;
use super::commands::{self, Request};
use super::connections::{self, Peer, TRANSFER};
use super::pools::Lane;
use super::registry::Minion;
use super::repeats::Seen;
use crate::{clock, store};

/// How far a minion's clock may be from the master's, in seconds: enough for one that is set to any local time.
const USUAL_WINDOW: u64 = 15 * 3600;

pub(super) async fn serve(master: &'static Master, stream: TcpStream, peer: Rc<Peer>) -> io::Result<()> {
    let mut connection =
        Box::pin(connections::handshake(master.identity.transport, stream, Role::Router, &peer)).await?;
    loop {
        let message = tokio::select! {
            biased;
            cause = peer.closed() => return Err(cause),
            message = master.connections.receive(&peer, &mut connection) => message?,
        };
        // An idle connection's task need not have room for all this.
        Box::pin(async {
            master.counters.requests.update(|count| count + 1);
            let reply = master.answer(message.body, &peer, &connection).await.unwrap_or_else(|problem| {
                master.counters.bad_requests.update(|count| count + 1);
                tracing::debug!("a request from {} is refused: {problem}", peer.address);
                Packed::of(BAD_LOAD)
            });
            timeout(TRANSFER, connection.send(&message.envelope, reply.bytes())).await?
        })
        .await?;
    }
}

impl Master {
    /// Every failure looks the same to the sender.
    async fn answer(&'static self, message: Vec<u8>, peer: &Rc<Peer>, connection: &Connection) -> Result<Packed> {
        if self.is_cut_off() {
            peer.close();
            bail!("this master has lost the cluster");
        }
        let envelope = View::parse(&message)?;
        if envelope.field("version").as_int().is_none_or(|version| version < VERSION) {
            bail!("its protocol version is below {VERSION}");
        }
        let load = envelope.field("load");
        match (envelope.text("enc"), load.text("cmd")) {
            (Some("aes"), _) => self.answer_sealed(message, peer).await,
            // A minion that has given up waiting will ask again, so its answer is not worth the RSA.
            (Some("clear"), Some("_auth")) => tokio::select! {
                biased;
                reply = self.sign_in(load) => reply,
                () = connection.closed() => Err(error!("the minion hung up")),
            },
            (Some("clear"), Some("publish" | "runner" | "wheel" | "mk_token" | "get_token")) => {
                let message = "this master takes commands only from Natron's own programs, through its Unix socket";
                Ok(packed! { "error" => packed! { "name" => "AuthorizationError", "message" => message } })
            }
            _ => Err(error!("it is no request that the master knows")),
        }
    }

    async fn answer_sealed(&'static self, message: Vec<u8>, peer: &Rc<Peer>) -> Result<Packed> {
        let envelope = View::parse(&message)?;
        let minion = envelope
            .text("id")
            .and_then(|id| self.registry.get(id))
            .ok_or_else(|| error!("its id has no accepted key"))?;
        let session = minion
            .session()
            .filter(|session| !self.is_stale(&minion, session))
            .ok_or_else(|| error!("it has no session"))?;
        let secret = session.requests;
        let load = envelope.field("load").as_bytes().and_then(|sealed| secret.open(b"", sealed));
        let load = load.ok_or_else(|| error!("it is not sealed with the session key of {}", minion.id))?;
        let wrapping = envelope.text("enc_algo").and_then(Wrapping::named).unwrap_or_default();
        let signing = envelope.text("sig_algo").and_then(Signing::named).unwrap_or_default();
        drop(message);

        let load = load.view();
        let nonce = load.text("nonce").unwrap_or_default();
        let ts = self.verify(&minion, load).await?;
        let remembered = nonce.as_bytes().try_into().map_err(|_| error!("it has no nonce"))?;
        minion.address.set(Some(peer.address));
        if minion.claim(peer) {
            self.connections.trust(peer);
        }

        let command = load.text("cmd").unwrap_or_default();
        let span = match load.text("jid").filter(|jid| clock::time_of(jid).is_some()) {
            Some(jid) => tracing::error_span!("job", jid),
            None => tracing::Span::none(),
        };
        span.in_scope(|| match load.text("path") {
            Some(path) => {
                tracing::debug!("{} requests {:.40} of {path:?}", minion.id, command.escape_debug().to_string())
            }
            None => tracing::debug!("{} requests {:.40}", minion.id, command.escape_debug().to_string()),
        });
        let is_guarded = commands::changes_something(command);
        let is_pillar = command.ends_with("_pillar");
        let seen = if is_guarded {
            let record =
                store::Request { id: minion.id.to_string(), session: session.since, time: ts, nonce: nonce.to_owned() };
            self.see_request(&minion, remembered, record, !is_pillar).await
        } else {
            Seen::Never
        };
        if minion.is_revoked.get() {
            bail!("its key is gone");
        }
        let request = Request { minion: &minion, load, nonce, is_repeat: seen != Seen::Never, wrapping, signing };
        let outcome = match seen {
            Seen::Perhaps => {
                self.renew_session(&minion);
                bail!("it is too old to tell from a replay");
            }
            Seen::Before(answer) if !is_pillar => answer.ok_or_else(|| error!("it is still being worked on")),
            _ => self.run_command(command, &request).instrument(span.clone()).await,
        };
        if is_guarded && !request.is_repeat {
            let kept = outcome.as_ref().ok().filter(|answer| !is_pillar && answer.bytes().len() <= 1024);
            minion.repeats.borrow_mut().settle(remembered, kept.cloned().unwrap_or_else(|| Packed::of("")));
        }
        let answer = outcome.unwrap_or_else(|problem| {
            span.in_scope(|| tracing::error!("`{}` from {} failed: {problem}", command.escape_debug(), minion.id));
            Packed::of("")
        });
        match command {
            // Its key may have gone while it waited.
            _ if minion.is_revoked.get() && command != "revoke_auth" => Err(error!("its key is gone")),
            "_pillar" => self.seal_pillar(&request, secret, answer).await,
            _ => Ok(Packed::of(Raw(&secret.seal(nonce.as_bytes(), answer.view())))),
        }
    }

    /// Checks that a load is this minion's own, and of about this time. Returns its `ts`.
    async fn verify(&'static self, minion: &Minion, load: View<'_>) -> Result<i64> {
        if load.text("id") != Some(&minion.id) {
            tracing::warn!("{} sent a request in another's name", minion.id);
            bail!("its two ids differ");
        }
        let ts = load.field("ts").as_float().ok_or_else(|| error!("it has no time"))? as i64;
        let window =
            Some(self.config.request_server_ttl.as_secs()).filter(|window| *window > 0).unwrap_or(USUAL_WINDOW);
        let skew = ts.abs_diff(clock::now() / 1_000_000);
        if skew > window {
            tracing::warn!(
                "a request from {} is refused: its time is {skew} seconds from the master's, and the limit is {window}",
                minion.id
            );
            bail!("its time is wrong");
        }
        let tok = load.field("tok").as_bytes().filter(|tok| tok.len() <= MAX_SIGNATURE).unwrap_or_default();
        let digest = Algorithm::Sha256.digest(tok);
        if !digest::same(&digest, &minion.tok.borrow()) {
            let pem = minion.pem.clone();
            let tok = tok.to_vec();
            if !self.pools.run(Lane::Signing, move || Ok(PublicKey::parse(&pem)?.verify_tok(&tok))).await? {
                bail!("its `tok` is not from the key of {}", minion.id);
            }
            minion.tok.replace(digest);
        }
        if minion.is_revoked.get() { Err(error!("its key is gone")) } else { Ok(ts) }
    }

    /// Records a request, unless it has been seen. One that `must_wait` is not acted on until that is on the disk.
    async fn see_request(
        &'static self,
        minion: &Minion,
        nonce: &[u8; 32],
        request: store::Request,
        must_wait: bool,
    ) -> Seen {
        let in_memory = minion.repeats.borrow_mut().see(nonce, request.time);
        if matches!(in_memory, Seen::Before(_)) {
            return in_memory;
        }
        // A store that fails has been logged, and must not stop a minion's events or pillar.
        let is_first = match self.store.seen(&request).unwrap_or(store::Seen::Never) {
            store::Seen::Before => false,
            store::Seen::Perhaps => return Seen::Perhaps,
            store::Seen::Never if in_memory == Seen::Perhaps => return Seen::Perhaps,
            store::Seen::Never => {
                let recorded = self.commit(store::Change::Request(request));
                !must_wait || recorded.await.unwrap_or(true)
            }
        };
        if is_first {
            return Seen::Never;
        }
        // What came of it is not known here, so it is answered as one that failed.
        minion.repeats.borrow_mut().settle(nonce, Packed::of(""));
        Seen::Before(Some(Packed::of("")))
    }
}
