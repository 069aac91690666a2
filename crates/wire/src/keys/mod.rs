//! RSA identities: wrapping keys, signatures and fingerprints.

#[allow(unsafe_code, reason = "AWS-LC is a C library")]
mod aws_lc;

use std::sync::Arc;

use getrandom::SysRng;
use natron_data::digest::{self, Algorithm};
use natron_data::{Diagnostic, Result, error};
use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey, EncodeRsaPrivateKey};
use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, LineEnding};
use rsa::traits::PublicKeyParts;
use rsa::{BoxedUint, hazmat};
use sha1::Sha1;
use sha2::Sha224;

/// The hash inside a key wrapping or a signature. SHA-224 is for machines in FIPS mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hash {
    #[default]
    Sha1,
    Sha224,
}

impl Hash {
    pub fn wrapping_name(self) -> &'static str {
        if self == Self::Sha1 { "OAEP-SHA1" } else { "OAEP-SHA224" }
    }

    pub fn signing_name(self) -> &'static str {
        if self == Self::Sha1 { "PKCS1v15-SHA1" } else { "PKCS1v15-SHA224" }
    }

    pub fn for_wrapping(name: &str) -> Option<Self> {
        [Self::Sha1, Self::Sha224].into_iter().find(|hash| hash.wrapping_name() == name)
    }

    pub fn for_signing(name: &str) -> Option<Self> {
        [Self::Sha1, Self::Sha224].into_iter().find(|hash| hash.signing_name() == name)
    }
}

#[derive(Clone)]
pub struct PrivateKey {
    parts: rsa::PrivateKey,
    quick: Option<Arc<aws_lc::Key>>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey(rsa::PublicKey);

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

    pub fn parse(pem: &str) -> Result<Self> {
        let pem = tidy(pem);
        let key = rsa::PrivateKey::from_pkcs1_pem(&pem).ok().or_else(|| rsa::PrivateKey::from_pkcs8_pem(&pem).ok());
        key.map(Self::new).ok_or_else(|| match pem.contains("ENCRYPTED") {
            true => error!("it is a key with a passphrase, which Natron does not support"),
            false => error!("it is not an RSA private key in PEM form"),
        })
    }

    pub fn pem(&self) -> String {
        self.parts.to_pkcs1_pem(LineEnding::LF).expect("a key with two primes has a PEM form").to_string()
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.parts.to_public_key())
    }

    pub fn unwrap_key(&self, hash: Hash, wrapped: &[u8]) -> Option<Vec<u8>> {
        match (&self.quick, hash) {
            (Some(quick), _) => quick.decrypt(hash, wrapped),
            (None, Hash::Sha1) => self.parts.oaep_decrypt::<Sha1>(wrapped).ok(),
            (None, Hash::Sha224) => self.parts.oaep_decrypt::<Sha224>(wrapped).ok(),
        }
    }

    pub fn sign(&self, hash: Hash, message: &[u8]) -> Result<Vec<u8>> {
        match (&self.quick, hash) {
            (Some(quick), _) => quick.sign(hash, message),
            (None, Hash::Sha1) => self.parts.pkcs1v15_sign::<Sha1>(message).ok(),
            (None, Hash::Sha224) => self.parts.pkcs1v15_sign::<Sha224>(message).ok(),
        }
        .ok_or_else(cannot_sign)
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

fn cannot_sign() -> Diagnostic {
    error!("cannot sign: the key is too small, or damaged")
}

impl PublicKey {
    pub fn parse(pem: &str) -> Result<Self> {
        let pem = tidy(pem);
        let key = rsa::PublicKey::from_public_key_pem(&pem).ok().or_else(|| rsa::PublicKey::from_pkcs1_pem(&pem).ok());
        key.map(Self).ok_or_else(|| error!("it is not an RSA public key in PEM form"))
    }

    pub fn pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).expect("a public key has a PEM form")
    }

    pub fn wrap_key(&self, hash: Hash, key: &[u8]) -> Result<Vec<u8>> {
        match hash {
            Hash::Sha1 => self.0.oaep_encrypt::<Sha1>(key),
            Hash::Sha224 => self.0.oaep_encrypt::<Sha224>(key),
        }
        .map_err(|problem| error!("cannot wrap a key: {problem}"))
    }

    pub fn verify(&self, hash: Hash, message: &[u8], signature: &[u8]) -> bool {
        match hash {
            Hash::Sha1 => self.0.pkcs1v15_verify::<Sha1>(message, signature).is_ok(),
            Hash::Sha224 => self.0.pkcs1v15_verify::<Sha224>(message, signature).is_ok(),
        }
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
    use super::*;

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
            for hash in [Hash::Sha1, Hash::Sha224] {
                assert_eq!(key.unwrap_key(hash, &public.wrap_key(hash, b"key").unwrap()).unwrap(), b"key");
                for bad in [&[][..], &[7; 256], &[0xff; 256], &[7; 900]] {
                    assert_eq!(key.unwrap_key(hash, bad), None);
                }
                let signature = key.sign(hash, b"text").unwrap();
                assert!(public.verify(hash, b"text", &signature) && !public.verify(hash, b"other", &signature));
            }
            for message in 0..8 {
                let signature = key.sign_x931(&[message]).unwrap();
                assert!(public.verify_x931(&[message], &signature) && !public.verify_x931(b"other", &signature));
            }
        }
        assert!(!public.verify_x931(b"salt", &[0xff; 256]) && !public.verify_x931(b"salt", &[1; 900]));
    }
}
