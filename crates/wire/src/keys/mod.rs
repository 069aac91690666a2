//! Identities: wrapping keys, signatures and fingerprints.

#[allow(unsafe_code, reason = "AWS-LC is a C library")]
mod aws_lc;
mod rsa_keys;
mod schemes;
mod signers;

use std::sync::Arc;

use natron_data::digest::{self, Algorithm};
use natron_data::{Diagnostic, Result, bail, error};
pub use schemes::{Cipher, Hash, KeyType, Signing, Wrapping, scheme};
use signers::{Signer, Verifier};

use crate::TOK_TEXT;

#[derive(Clone)]
pub struct PrivateKey(Private);

#[derive(Clone)]
enum Private {
    Rsa(Box<rsa_keys::PrivateKey>),
    Signer(Arc<Signer>),
}

#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey(Public);

#[derive(Clone, PartialEq, Eq)]
enum Public {
    Rsa(rsa_keys::PublicKey),
    Verifier(Verifier),
}

/// PEM as it is written, whatever editor or template last touched it.
fn tidy(pem: &str) -> String {
    let lines = natron_data::text::without_bom(pem).lines().map(str::trim).filter(|line| !line.is_empty());
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The digest of a PEM file's base64 lines, in pairs with colons between them.
pub fn fingerprint(pem: &str, algorithm: Algorithm) -> String {
    let body: String = tidy(pem).split_inclusive('\n').filter(|line| !line.starts_with("-----")).collect();
    algorithm.digest(body.as_bytes()).iter().map(|byte| digest::hex(&[*byte])).collect::<Vec<_>>().join(":")
}

fn cannot_sign() -> Diagnostic {
    error!("cannot sign: the key is too small, or damaged")
}

impl PrivateKey {
    fn from_rsa(key: rsa_keys::PrivateKey) -> Self {
        Self(Private::Rsa(Box::new(key)))
    }

    fn from_signer(key: Signer) -> Self {
        Self(Private::Signer(Arc::new(key)))
    }

    fn rsa(&self) -> Option<&rsa_keys::PrivateKey> {
        if let Private::Rsa(key) = &self.0 { Some(key) } else { None }
    }

    /// The same key, which if it is RSA is several times as quick after a first use of 50 ms.
    pub fn for_many_uses(self) -> Self {
        if let Private::Rsa(key) = self.0 { Self::from_rsa(key.for_many_uses()) } else { self }
    }

    /// An RSA key.
    pub fn generate(bits: usize) -> Result<Self> {
        rsa_keys::PrivateKey::generate(bits).map(Self::from_rsa)
    }

    /// Only RSA has a choice of `bits`.
    pub fn generate_as(kind: KeyType, bits: usize) -> Result<Self> {
        match kind {
            KeyType::Rsa => Self::generate(bits),
            _ => Signer::generate(kind)
                .map(Self::from_signer)
                .ok_or_else(|| error!("cannot make an {} key", kind.name())),
        }
    }

    pub fn parse(pem: &str) -> Result<Self> {
        let key = rsa_keys::PrivateKey::parse(pem).map(Self::from_rsa);
        key.or_else(|| Signer::parse(pem).map(Self::from_signer)).ok_or_else(|| match pem.contains("ENCRYPTED") {
            true => error!("it is a key with a passphrase, which Natron does not support"),
            false => error!("it is not an RSA private key in PEM form, nor an Ed25519 or ML-DSA one"),
        })
    }

    pub fn kind(&self) -> KeyType {
        if let Private::Signer(key) = &self.0 { key.public.kind } else { KeyType::Rsa }
    }

    pub fn pem(&self) -> String {
        match &self.0 {
            Private::Rsa(key) => key.pem(),
            Private::Signer(key) => key.pem(),
        }
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(match &self.0 {
            Private::Rsa(key) => Public::Rsa(key.public()),
            Private::Signer(key) => Public::Verifier(key.public.clone()),
        })
    }

    pub fn unwrap_key(&self, hash: Hash, wrapped: &[u8]) -> Option<Vec<u8>> {
        self.rsa()?.unwrap_key(hash, wrapped)
    }

    pub fn sign(&self, signing: Signing, message: &[u8]) -> Result<Vec<u8>> {
        if signing.key_type() != self.kind() {
            bail!("an {} key cannot sign with {}", self.kind().name(), signing.name());
        }
        match &self.0 {
            Private::Rsa(key) => key.sign(signing, message),
            Private::Signer(key) => key.sign(message),
        }
        .ok_or_else(cannot_sign)
    }

    /// Signs the message itself and not its hash, so it must never be one that a peer chose.
    pub fn sign_x931(&self, message: &[u8]) -> Result<Vec<u8>> {
        self.rsa().ok_or_else(cannot_sign)?.sign_x931(message)
    }

    /// The proof of this key that goes with every request.
    pub fn tok(&self) -> Result<Vec<u8>> {
        self.rsa().map_or_else(|| self.sign(self.kind().signing(), TOK_TEXT), |key| key.sign_x931(TOK_TEXT))
    }
}

impl PublicKey {
    pub fn parse(pem: &str) -> Result<Self> {
        let key =
            rsa_keys::PublicKey::parse(pem).map(Public::Rsa).or_else(|| Verifier::parse(pem).map(Public::Verifier));
        key.map(Self).ok_or_else(|| error!("it is not an RSA public key in PEM form, nor an Ed25519 or ML-DSA one"))
    }

    pub fn kind(&self) -> KeyType {
        if let Public::Verifier(key) = &self.0 { key.kind } else { KeyType::Rsa }
    }

    pub fn pem(&self) -> String {
        match &self.0 {
            Public::Rsa(key) => key.pem(),
            Public::Verifier(key) => key.pem(),
        }
    }

    pub fn wrap_key(&self, hash: Hash, secret: &[u8]) -> Result<Vec<u8>> {
        let Public::Rsa(key) = &self.0 else { bail!("an {} key cannot wrap a key", self.kind().name()) };
        key.wrap_key(hash, secret)
    }

    pub fn verify(&self, signing: Signing, message: &[u8], signature: &[u8]) -> bool {
        signing.key_type() == self.kind()
            && match &self.0 {
                Public::Rsa(key) => key.verify(signing, message, signature),
                Public::Verifier(key) => key.verify(message, signature),
            }
    }

    pub fn verify_x931(&self, message: &[u8], signature: &[u8]) -> bool {
        matches!(&self.0, Public::Rsa(key) if key.verify_x931(message, signature))
    }

    pub fn verify_tok(&self, tok: &[u8]) -> bool {
        match &self.0 {
            Public::Rsa(key) => key.verify_x931(TOK_TEXT, tok),
            Public::Verifier(key) => key.verify(TOK_TEXT, tok),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_only_signs_survives_its_files_and_keeps_to_its_scheme() {
        for kind in [KeyType::Ed25519, KeyType::MlDsa44, KeyType::MlDsa65, KeyType::MlDsa87] {
            let made = PrivateKey::generate_as(kind, 0).unwrap();
            let (key, public) =
                (PrivateKey::parse(&made.pem()).unwrap(), PublicKey::parse(&made.public().pem()).unwrap());
            let signature = key.sign(kind.signing(), b"text").unwrap();
            assert!(public.verify(kind.signing(), b"text", &signature) && public.verify_tok(&key.tok().unwrap()));
            assert!(!public.verify(kind.signing(), b"other", &signature) && !public.verify_tok(&signature));
            assert!(!public.verify(Signing::default(), b"text", &signature));
            assert!(key.sign(Signing::default(), b"text").is_err());
        }
    }
}
