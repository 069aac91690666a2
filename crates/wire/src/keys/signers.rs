//! Ed25519 and ML-DSA keys, which only sign. Their files are PKCS #8 and X.509's public key, as Salt writes them.

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{
    self, Ed25519KeyPair, KeyPair, ParsedPublicKey, PqdsaKeyPair, PqdsaSigningAlgorithm, UnparsedPublicKey,
    VerificationAlgorithm,
};
use natron_data::digest;

use super::{KeyType, tidy};
use crate::secret::random;

/// Each type, and the size of its public key in DER.
const TYPES: [(KeyType, usize); 4] =
    [(KeyType::Ed25519, 44), (KeyType::MlDsa44, 1334), (KeyType::MlDsa65, 1974), (KeyType::MlDsa87, 2614)];

enum Pair {
    Ed25519(Ed25519KeyPair),
    MlDsa(PqdsaKeyPair),
}

pub(super) struct Signer {
    pair: Pair,
    der: Vec<u8>,
    pub public: Verifier,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Verifier {
    pub kind: KeyType,
    der: Vec<u8>,
}

fn ml_dsa(kind: KeyType) -> Option<&'static PqdsaSigningAlgorithm> {
    match kind {
        KeyType::MlDsa44 => Some(&signature::ML_DSA_44_SIGNING),
        KeyType::MlDsa65 => Some(&signature::ML_DSA_65_SIGNING),
        KeyType::MlDsa87 => Some(&signature::ML_DSA_87_SIGNING),
        KeyType::Rsa | KeyType::Ed25519 => None,
    }
}

fn from_pem(pem: &str, label: &str) -> Option<Vec<u8>> {
    let text = tidy(pem).replace('\n', "");
    let body =
        text.strip_prefix(&format!("-----BEGIN {label}-----"))?.strip_suffix(&format!("-----END {label}-----"))?;
    digest::from_base64(body.as_bytes()).ok()
}

fn to_pem(der: &[u8], label: &str) -> String {
    let lines: String = der.chunks(48).map(|line| digest::base64(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

impl Signer {
    pub fn generate(kind: KeyType) -> Option<Self> {
        let document = match ml_dsa(kind) {
            Some(algorithm) => PqdsaKeyPair::from_seed(algorithm, &random::<32>()).ok()?.to_pkcs8v1(),
            None => Ed25519KeyPair::from_seed_unchecked(&random::<32>()).ok()?.to_pkcs8v1(),
        };
        Self::from_der(kind, document.ok()?.as_ref())
    }

    pub fn parse(pem: &str) -> Option<Self> {
        let der = from_pem(pem, "PRIVATE KEY")?;
        TYPES.into_iter().find_map(|(kind, _)| Self::from_der(kind, &der))
    }

    fn from_der(kind: KeyType, der: &[u8]) -> Option<Self> {
        let pair = match ml_dsa(kind) {
            Some(algorithm) => Pair::MlDsa(PqdsaKeyPair::from_pkcs8(algorithm, der).ok()?),
            None => Pair::Ed25519(Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok()?),
        };
        let public = match &pair {
            Pair::Ed25519(pair) => pair.public_key().as_der().ok()?.as_ref().to_vec(),
            Pair::MlDsa(pair) => pair.public_key().as_der().ok()?.as_ref().to_vec(),
        };
        Some(Self { pair, der: der.to_vec(), public: Verifier::from_der(public)? })
    }

    pub fn pem(&self) -> String {
        to_pem(&self.der, "PRIVATE KEY")
    }

    pub fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        match &self.pair {
            Pair::Ed25519(pair) => Some(pair.sign(message).as_ref().to_vec()),
            Pair::MlDsa(pair) => {
                let mut signature = vec![0; crate::MAX_SIGNATURE];
                let size = pair.sign(message, &mut signature).ok()?;
                signature.truncate(size);
                Some(signature)
            }
        }
    }
}

impl Verifier {
    pub fn parse(pem: &str) -> Option<Self> {
        Self::from_der(from_pem(pem, "PUBLIC KEY")?)
    }

    fn from_der(der: Vec<u8>) -> Option<Self> {
        let (kind, _) = TYPES.into_iter().find(|(_, size)| *size == der.len())?;
        Some(Self { kind, der }).filter(|key| ParsedPublicKey::new(key.algorithm(), &key.der).is_ok())
    }

    fn algorithm(&self) -> &'static dyn VerificationAlgorithm {
        match self.kind {
            KeyType::MlDsa44 => &signature::ML_DSA_44,
            KeyType::MlDsa65 => &signature::ML_DSA_65,
            KeyType::MlDsa87 => &signature::ML_DSA_87,
            KeyType::Rsa | KeyType::Ed25519 => &signature::ED25519,
        }
    }

    pub fn pem(&self) -> String {
        to_pem(&self.der, "PUBLIC KEY")
    }

    pub fn verify(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(self.algorithm(), &self.der).verify(message, signature).is_ok()
    }
}
