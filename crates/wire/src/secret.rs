//! Shared keys, and the messages sealed with them.

use aes::Aes192;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use hmac::{Hmac, KeyInit, Mac};
use natron_data::digest;
use natron_data::msgpack::{Packed, View};
use sha2::Sha256;

use crate::Cipher;

const BLOCK: usize = 16;
const TAG: usize = 32;
const PREFIX: &[u8] = b"pickle::";

#[derive(Clone)]
pub struct Secret(Keys);

#[derive(Clone)]
enum Keys {
    /// For AES-192 and HMAC-SHA256.
    Cbc { cipher: [u8; 24], mac: [u8; 32] },
    /// For AES-256.
    Gcm([u8; 32]),
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}

/// 32 random hexadecimal digits.
pub fn nonce() -> String {
    digest::hex(&random::<16>())
}

fn signer(mac: &[u8], bytes: &[u8]) -> Hmac<Sha256> {
    Hmac::<Sha256>::new_from_slice(mac).expect("HMAC takes a key of any size").chain_update(bytes)
}

fn gcm_key(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("the key has the cipher's size"))
}

/// A random nonce, the parts in cipher text, and a tag that covers `context` too.
pub(crate) fn gcm_encrypt(key: &LessSafeKey, context: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let nonce = random::<NONCE_LEN>();
    let mut sealed = [&[&nonce[..]], parts, &[&[0; BLOCK][..]]].concat().concat();
    let end = sealed.len() - BLOCK;
    let tag = key
        .seal_in_place_separate_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(context),
            &mut sealed[NONCE_LEN..end],
        )
        .expect("a message is far below the cipher's limit");
    sealed[end..].copy_from_slice(tag.as_ref());
    sealed
}

pub(crate) fn gcm_decrypt(key: &LessSafeKey, context: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, body) = sealed.split_first_chunk::<NONCE_LEN>()?;
    let mut plain = body.to_vec();
    let size = key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut plain).ok()?.len();
    plain.truncate(size);
    Some(plain)
}

impl Secret {
    pub fn generate() -> Self {
        Self::generate_for(Cipher::Cbc)
    }

    pub fn generate_for(cipher: Cipher) -> Self {
        Self(match cipher {
            Cipher::Cbc => Keys::Cbc { cipher: random(), mac: random() },
            Cipher::Gcm => Keys::Gcm(random()),
        })
    }

    pub fn cipher(&self) -> Cipher {
        if matches!(self.0, Keys::Gcm(_)) { Cipher::Gcm } else { Cipher::Cbc }
    }

    /// The same key for everyone who has `material`, and another for each `purpose`.
    pub fn derive(material: &[u8], purpose: &str) -> Self {
        let bytes = digest::Algorithm::Sha512.hmac(material, purpose.as_bytes());
        Self(Keys::Cbc {
            cipher: std::array::from_fn(|index| bytes[index]),
            mac: std::array::from_fn(|index| bytes[32 + index]),
        })
    }

    /// Reads the base64 text that travels. Its length tells the cipher.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let bytes = digest::from_base64(text).ok()?;
        if let Ok(key) = bytes[..].try_into() {
            return Some(Self(Keys::Gcm(key)));
        }
        let (cipher, mac) = bytes.split_first_chunk()?;
        Some(Self(Keys::Cbc { cipher: *cipher, mac: mac.try_into().ok()? }))
    }

    fn bytes(&self) -> Vec<u8> {
        match &self.0 {
            Keys::Cbc { cipher, mac } => [&cipher[..], mac].concat(),
            Keys::Gcm(key) => key.to_vec(),
        }
    }

    pub fn text(&self) -> String {
        digest::base64(&self.bytes())
    }

    /// Encrypts and authenticates a value. A reply is bound to its request by `nonce`, which is otherwise empty.
    pub fn seal(&self, nonce: &[u8], value: View<'_>) -> Vec<u8> {
        self.encrypt(&[PREFIX, nonce, value.packed_bytes()])
    }

    /// All failures look alike, so that they teach a sender nothing.
    pub fn open(&self, nonce: &[u8], sealed: &[u8]) -> Option<Packed> {
        let mut plain = self.decrypt(sealed)?;
        plain.strip_prefix(PREFIX)?.strip_prefix(nonce)?;
        plain.drain(..PREFIX.len() + nonce.len());
        Packed::parse(plain).ok()
    }

    /// Encrypts and authenticates the parts, one after another.
    pub fn encrypt(&self, parts: &[&[u8]]) -> Vec<u8> {
        let (cipher, mac) = match &self.0 {
            Keys::Cbc { cipher, mac } => (*cipher, mac),
            Keys::Gcm(key) => return gcm_encrypt(&gcm_key(key), b"", parts),
        };
        let iv = random::<BLOCK>();
        let size: usize = parts.iter().map(|part| part.len()).sum();
        let padded = BLOCK + (size / BLOCK + 1) * BLOCK;
        let mut sealed = Vec::with_capacity(padded + TAG);
        sealed.extend_from_slice(&iv);
        for part in parts {
            sealed.extend_from_slice(part);
        }
        sealed.resize(padded, 0);
        cbc::Encryptor::<Aes192>::new(&cipher.into(), &iv.into())
            .encrypt_padded::<Pkcs7>(&mut sealed[BLOCK..], size)
            .expect("there is room for the padding");
        let tag = signer(mac, &sealed).finalize().into_bytes();
        sealed.extend_from_slice(&tag);
        sealed
    }

    /// Under CBC it checks the MAC, and only then decrypts.
    pub(crate) fn decrypt(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (cipher, mac) = match &self.0 {
            Keys::Cbc { cipher, mac } => (*cipher, mac),
            Keys::Gcm(key) => return gcm_decrypt(&gcm_key(key), b"", sealed),
        };
        let (signed, tag) = sealed.split_last_chunk::<TAG>()?;
        signer(mac, signed).verify_slice(tag).ok()?;
        let (iv, body) = signed.split_first_chunk::<BLOCK>()?;
        cbc::Decryptor::<Aes192>::new(&cipher.into(), iv.into()).decrypt_padded_vec::<Pkcs7>(body).ok()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        digest::same(&self.bytes(), &other.bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_nonce_open_a_whole_message() {
        let nonce = nonce();
        for size in 0..40 {
            let secret = Secret::generate_for(if size % 3 == 2 { Cipher::Gcm } else { Cipher::Cbc });
            let value = Packed::of("x".repeat(size));
            let sealed = secret.seal(nonce.as_bytes(), value.view());
            assert_eq!(Secret::parse(secret.text().as_bytes()).unwrap().open(nonce.as_bytes(), &sealed), Some(value));
            assert_eq!(Secret::generate_for(secret.cipher()).open(nonce.as_bytes(), &sealed), None);
            assert_eq!(secret.open(super::nonce().as_bytes(), &sealed), None);
            for at in 0..sealed.len() {
                let mut damaged = sealed.clone();
                damaged[at] ^= 1;
                assert_eq!(secret.open(nonce.as_bytes(), &damaged), None);
                assert_eq!(secret.open(nonce.as_bytes(), &sealed[..at]), None);
            }
        }
    }
}
