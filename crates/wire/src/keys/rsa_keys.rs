//! RSA keys, which wrap other keys and sign.

use std::sync::Arc;

use getrandom::SysRng;
use natron_data::{Result, error};
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey, EncodeRsaPrivateKey};
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding};
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, hazmat};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::{Hash, Signing, aws_lc, cannot_sign, tidy};

/// Calls a method that takes its hash as a type.
macro_rules! with_hash {
    ($hash:expr, $key:expr, $method:ident($($argument:expr),*)) => {
        match $hash {
            Hash::Sha1 => $key.$method::<Sha1>($($argument),*),
            Hash::Sha224 => $key.$method::<Sha224>($($argument),*),
            Hash::Sha256 => $key.$method::<Sha256>($($argument),*),
            Hash::Sha384 => $key.$method::<Sha384>($($argument),*),
            Hash::Sha512 => $key.$method::<Sha512>($($argument),*),
        }
    };
}

#[derive(Clone)]
pub(super) struct PrivateKey {
    parts: rsa::PrivateKey,
    quick: Option<Arc<aws_lc::Key>>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct PublicKey(rsa::PublicKey);

/// ANSI X9.31's block around a message, with no hash or hash id, which is how Salt calls OpenSSL.
fn x931_block(message: &[u8], key: &impl PublicKeyParts) -> Option<Vec<u8>> {
    let filler = key.size().checked_sub(message.len() + 3)?;
    Some([&[0x6b], &vec![0xbb; filler][..], &[0xba], message, &[0xcc]].concat())
}

fn number(bytes: &[u8], key: &impl PublicKeyParts) -> Option<BoxedUint> {
    BoxedUint::from_be_slice(bytes, key.n_bits_precision()).ok()
}

impl PrivateKey {
    fn new(parts: rsa::PrivateKey) -> Self {
        Self { parts, quick: None }
    }

    /// The same key, several times as quick to use. Its first use takes 50 ms, in which the library gathers entropy.
    pub fn for_many_uses(self) -> Self {
        let der = self.parts.to_pkcs8_der().ok();
        let quick = der.and_then(|der| aws_lc::Key::from_pkcs8(der.as_bytes(), self.parts.size()));
        Self { quick: quick.map(Arc::new), ..self }
    }

    pub fn generate(bits: usize) -> Result<Self> {
        let key = rsa::PrivateKey::new(&mut SysRng, bits);
        key.map(Self::new).map_err(|problem| error!("cannot make a key of {bits} bits: {problem}"))
    }

    pub fn parse(pem: &str) -> Option<Self> {
        let pem = tidy(pem);
        let key = rsa::PrivateKey::from_pkcs1_pem(&pem).ok().or_else(|| rsa::PrivateKey::from_pkcs8_pem(&pem).ok());
        key.map(Self::new)
    }

    pub fn pem(&self) -> String {
        self.parts.to_pkcs1_pem(LineEnding::LF).expect("a key with two primes has a PEM form").to_string()
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.parts.to_public_key())
    }

    pub fn unwrap_key(&self, hash: Hash, wrapped: &[u8]) -> Option<Vec<u8>> {
        match &self.quick {
            Some(quick) => quick.decrypt(hash, wrapped),
            None => with_hash!(hash, self.parts, oaep_decrypt(wrapped)).ok(),
        }
    }

    pub fn sign(&self, signing: Signing, message: &[u8]) -> Option<Vec<u8>> {
        match (&self.quick, signing) {
            (Some(quick), Signing::Pkcs1(hash)) => quick.sign(hash, message),
            (None, Signing::Pkcs1(hash)) => with_hash!(hash, self.parts, pkcs1v15_sign(message)).ok(),
            (Some(quick), _) => quick.sign_pss(signing.pss_hash()?, message),
            (None, _) => self.clone().for_many_uses().quick?.sign_pss(signing.pss_hash()?, message),
        }
    }

    /// Signs the message itself and not its hash, so it must never be one that a peer chose.
    pub fn sign_x931(&self, message: &[u8]) -> Result<Vec<u8>> {
        let key = &self.parts;
        let sign = |block: Vec<u8>| match &self.quick {
            Some(quick) => number(&quick.sign_block(&block)?, key),
            None => hazmat::rsa_decrypt_and_check(key, Some(&mut SysRng), &number(&block, key)?).ok(),
        };
        let signature = x931_block(message, key).and_then(sign).ok_or_else(cannot_sign)?;
        let bytes = key.n().wrapping_sub(&signature).min(signature).to_be_bytes();
        Ok(bytes[bytes.len() - key.size()..].to_vec())
    }
}

impl PublicKey {
    pub fn parse(pem: &str) -> Option<Self> {
        let pem = tidy(pem);
        let key = rsa::PublicKey::from_public_key_pem(&pem).ok().or_else(|| rsa::PublicKey::from_pkcs1_pem(&pem).ok());
        key.map(Self)
    }

    pub fn pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect("a public key has a PEM form")
    }

    pub fn wrap_key(&self, hash: Hash, key: &[u8]) -> Result<Vec<u8>> {
        with_hash!(hash, self.0, oaep_encrypt(key)).map_err(|problem| error!("cannot wrap a key: {problem}"))
    }

    pub fn verify(&self, signing: Signing, message: &[u8], signature: &[u8]) -> bool {
        if let Signing::Pkcs1(hash) = signing {
            return with_hash!(hash, self.0, pkcs1v15_verify(message, signature)).is_ok();
        }
        let der = self.0.to_public_key_der().ok();
        let key = der.and_then(|der| aws_lc::Key::from_public_der(der.as_bytes(), self.0.size()));
        key.zip(signing.pss_hash()).is_some_and(|(key, hash)| key.verify_pss(hash, message, signature))
    }

    pub fn verify_x931(&self, message: &[u8], signature: &[u8]) -> bool {
        let check = || {
            let signature = number(signature, &self.0)?;
            let opened = hazmat::rsa_encrypt(&self.0, Some(&signature).filter(|own| *own < &**self.0.n())?).ok()?;
            let block = number(&x931_block(message, &self.0)?, &self.0)?;
            Some(opened == block || self.0.n().wrapping_sub(&opened) == block)
        };
        check().unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use natron_data::digest::Algorithm;

    use super::*;
    use crate::fingerprint;

    #[test]
    fn a_key_pair_wraps_and_signs_and_survives_its_files() {
        let made = PrivateKey::generate(2048).unwrap();
        let key = PrivateKey::parse(&made.pem()).unwrap();
        let saved = format!("\u{feff}{}\r\n", made.public().pem().replace('\n', "\r\n"));
        let public = PublicKey::parse(&saved).unwrap();
        assert_eq!(fingerprint(&saved, Algorithm::Sha256), fingerprint(&public.pem(), Algorithm::Sha256));
        let quick = made.for_many_uses();
        assert!(quick.quick.is_some());
        for key in [key, quick] {
            for hash in [Hash::Sha1, Hash::Sha224, Hash::Sha512] {
                assert_eq!(key.unwrap_key(hash, &public.wrap_key(hash, b"key").unwrap()).unwrap(), b"key");
                for bad in [&[][..], &[7; 256], &[0xff; 256], &[7; 900]] {
                    assert_eq!(key.unwrap_key(hash, bad), None);
                }
            }
            for signing in [Signing::Pkcs1(Hash::Sha1), Signing::Pkcs1(Hash::Sha224), Signing::PssSha384] {
                let signature = key.sign(signing, b"text").unwrap();
                assert!(public.verify(signing, b"text", &signature) && !public.verify(signing, b"other", &signature));
            }
            for message in 0..8 {
                let signature = key.sign_x931(&[message]).unwrap();
                assert!(public.verify_x931(&[message], &signature) && !public.verify_x931(b"other", &signature));
            }
        }
        assert!(!public.verify_x931(b"salt", &[0xff; 256]) && !public.verify_x931(b"salt", &[1; 900]));
    }
}
