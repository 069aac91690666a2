//! Handing over a session's keys by an ephemeral key exchange, in place of wrapping them with the minion's RSA key.

use aws_lc_rs::aead::{AES_256_GCM, LessSafeKey, UnboundKey};
use aws_lc_rs::agreement::{self, UnparsedPublicKey, X25519};
use aws_lc_rs::hkdf::{HKDF_SHA256, HKDF_SHA384, Salt};
use aws_lc_rs::kem::{self, DecapsulationKey, EncapsulationKey};
use natron_data::digest::Algorithm;
use natron_data::msgpack::{Map, Raw, View};

use crate::secret::{gcm_decrypt, gcm_encrypt, random};
use crate::{PrivateKey, PublicKey, Secret, Signing, Wrapping};

const SEPARATOR: &[u8] = b"||";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    X25519,
    /// X25519 and ML-KEM-768 together. Each side's share is the first's bytes and then the second's.
    Hybrid,
    MlKem768,
    MlKem1024,
}

impl Exchange {
    /// How much of a share is X25519's.
    fn curve_size(self) -> usize {
        if matches!(self, Self::X25519 | Self::Hybrid) { 32 } else { 0 }
    }

    fn kem(self) -> Option<&'static kem::Algorithm> {
        match self {
            Self::X25519 => None,
            Self::Hybrid | Self::MlKem768 => Some(&kem::ML_KEM_768),
            Self::MlKem1024 => Some(&kem::ML_KEM_1024),
        }
    }

    fn digest(self, bytes: &[u8]) -> Vec<u8> {
        if self == Self::MlKem1024 { Algorithm::Sha384 } else { Algorithm::Sha256 }.digest(bytes)
    }

    /// A share's two parts.
    fn split(self, share: &[u8]) -> Option<(&[u8], &[u8])> {
        share.split_at_checked(self.curve_size()).filter(|(_, rest)| self.kem().is_some() || rest.is_empty())
    }
}

/// One side's X25519 key, where the exchange has that part.
struct Curve(Option<agreement::PrivateKey>);

impl Curve {
    fn new(exchange: Exchange) -> Option<Self> {
        let key =
            (exchange.curve_size() > 0).then(|| agreement::PrivateKey::from_private_key(&X25519, &random::<32>()));
        key.transpose().ok().map(Self)
    }

    fn share(&self) -> Option<Vec<u8>> {
        let Some(key) = &self.0 else { return Some(Vec::new()) };
        Some(key.compute_public_key().ok()?.as_ref().to_vec())
    }

    fn agree(&self, theirs: &[u8]) -> Option<Vec<u8>> {
        let Some(key) = &self.0 else { return Some(Vec::new()) };
        agreement::agree(key, UnparsedPublicKey::new(&X25519, theirs), (), |shared| Ok(shared.to_vec())).ok()
    }
}

/// The minion's ephemeral keys, from its sign-in until the answer.
pub(crate) struct Offer {
    curve: Curve,
    kem: Option<DecapsulationKey>,
}

/// The sign-in that an exchange is bound to.
pub struct Handshake<'a> {
    pub exchange: Exchange,
    pub signing: Signing,
    pub id: &'a str,
    pub nonce: &'a str,
    /// As the minion sent it.
    pub minion_pem: &'a str,
}

impl Handshake<'_> {
    fn name(&self) -> &'static str {
        Wrapping::Exchange(self.exchange).name()
    }

    fn transcript(&self, share: &[u8], more: Option<&[u8]>) -> Vec<u8> {
        let parts = [self.name().as_bytes(), self.id.as_bytes(), self.nonce.as_bytes(), share];
        parts.into_iter().chain(more).collect::<Vec<_>>().join(SEPARATOR)
    }

    /// The key that wraps the session's keys, and the transcript that they are bound to.
    fn derive(&self, shared: &[u8], master_pem: &str, master_share: &[u8]) -> Option<(LessSafeKey, Vec<u8>)> {
        let exchange = self.exchange;
        let ciphertext = Some(exchange.split(master_share)?.1).filter(|_| exchange == Exchange::Hybrid);
        let texts =
            [&format!("salt-auth {} v1", self.name()), self.id, self.nonce].map(|text| text.as_bytes().to_vec());
        let hashed = [master_pem.as_bytes(), self.minion_pem.as_bytes()].into_iter().chain(ciphertext);
        let info =
            texts.into_iter().chain(hashed.map(|part| exchange.digest(part))).collect::<Vec<_>>().join(SEPARATOR);
        let hkdf = if exchange == Exchange::MlKem1024 { HKDF_SHA384 } else { HKDF_SHA256 };
        let key = UnboundKey::from(Salt::new(hkdf, &[]).extract(shared).expand(&[&info], &AES_256_GCM).ok()?);
        Some((LessSafeKey::new(key), self.transcript(master_share, ciphertext)))
    }

    fn signed_by_master(&self, transcript: &[u8], publish: &[u8], session: &[u8]) -> Vec<u8> {
        [transcript, &self.exchange.digest(publish), &self.exchange.digest(session)].join(SEPARATOR)
    }

    /// The minion's step: adds its signed share to a sign-in.
    pub(crate) fn offer(&self, key: &PrivateKey, load: Map) -> Option<(Offer, Map)> {
        let curve = Curve::new(self.exchange)?;
        let kem = self.exchange.kem().map(DecapsulationKey::generate).transpose().ok()?;
        let mut share = curve.share()?;
        if let Some(kem) = &kem {
            share.extend_from_slice(kem.encapsulation_key().ok()?.key_bytes().ok()?.as_ref());
        }
        let signature = key.sign(self.signing, &self.transcript(&share, None)).ok()?;
        let load = load.with("minion_ephemeral", Raw(&share)).with("minion_ephemeral_sig", Raw(&signature));
        Some((Offer { curve, kem }, load))
    }

    /// The master's step: adds the publish key and the session key to `reply`, if the sign-in's share is the minion's.
    pub fn answer(
        &self,
        key: &PrivateKey,
        minion: &PublicKey,
        sign_in: View<'_>,
        secrets: [&Secret; 2],
        reply: Map,
    ) -> Option<Map> {
        let theirs = sign_in.field("minion_ephemeral").as_bytes()?;
        let signature = sign_in.field("minion_ephemeral_sig").as_bytes()?;
        minion.verify(self.signing, &self.transcript(theirs, None), signature).then_some(())?;
        let (their_curve, their_kem) = self.exchange.split(theirs)?;
        let curve = Curve::new(self.exchange)?;
        let (mut share, mut shared) = (curve.share()?, curve.agree(their_curve)?);
        if let Some(algorithm) = self.exchange.kem() {
            let (ciphertext, secret) = EncapsulationKey::new(algorithm, their_kem).ok()?.encapsulate().ok()?;
            share.extend_from_slice(ciphertext.as_ref());
            shared.extend_from_slice(secret.as_ref());
        }
        let (wrapper, transcript) = self.derive(&shared, key.public().pem().trim_end(), &share)?;
        let [publish, session] = secrets.map(|secret| gcm_encrypt(&wrapper, &transcript, &[secret.text().as_bytes()]));
        let signature = key.sign(self.signing, &self.signed_by_master(&transcript, &publish, &session)).ok()?;
        let reply = reply.with("master_ephemeral", Raw(&share)).with("master_ephemeral_sig", Raw(&signature));
        Some(reply.with("aes_wrap", Raw(&publish)).with("session_wrap", Raw(&session)))
    }

    /// The minion's last step: the publish key and the session key, as text.
    pub(crate) fn finish(&self, offer: &Offer, master: &PublicKey, reply: View<'_>) -> Option<[Vec<u8>; 2]> {
        let field = |name| reply.field(name).as_bytes();
        let (share, publish, session) = (field("master_ephemeral")?, field("aes_wrap")?, field("session_wrap")?);
        let (their_curve, ciphertext) = self.exchange.split(share)?;
        let mut shared = offer.curve.agree(their_curve)?;
        if let Some(kem) = &offer.kem {
            shared.extend_from_slice(kem.decapsulate(ciphertext.into()).ok()?.as_ref());
        }
        let (wrapper, transcript) = self.derive(&shared, reply.text("pub_key")?, share)?;
        let signed = self.signed_by_master(&transcript, publish, session);
        master.verify(self.signing, &signed, field("master_ephemeral_sig")?).then_some(())?;
        Some([gcm_decrypt(&wrapper, &transcript, publish)?, gcm_decrypt(&wrapper, &transcript, session)?])
    }
}

#[cfg(test)]
mod tests {
    use natron_data::fields;

    use super::*;
    use crate::KeyType;

    #[test]
    fn keys_reach_only_the_minion_that_signed_and_only_from_its_master() {
        let [master, minion, other] = [(); 3].map(|()| PrivateKey::generate_as(KeyType::Ed25519, 0).unwrap());
        let secrets = [&Secret::generate(), &Secret::generate()];
        for exchange in [Exchange::X25519, Exchange::Hybrid, Exchange::MlKem768, Exchange::MlKem1024] {
            let shake = Handshake { exchange, signing: Signing::Ed25519, id: "web", nonce: "1", minion_pem: "pem" };
            let (offer, load) = shake.offer(&minion, Map::default()).unwrap();
            let load = load.finish();
            let answer = |theirs: &PrivateKey| {
                let reply = fields! { "pub_key" => master.public().pem().trim_end() };
                shake.answer(&master, &theirs.public(), load.view(), secrets, reply).map(Map::finish)
            };
            assert!(answer(&other).is_none());
            let reply = answer(&minion).unwrap();
            let texts = secrets.map(|secret| secret.text().into_bytes());
            assert_eq!(shake.finish(&offer, &master.public(), reply.view()), Some(texts));
            assert_eq!(shake.finish(&offer, &other.public(), reply.view()), None);
            assert_eq!(Handshake { nonce: "2", ..shake }.finish(&offer, &master.public(), reply.view()), None);
        }
    }
}
