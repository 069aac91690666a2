//! Shared keys, and the messages sealed with them.

use aes::Aes192;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use hmac::{Hmac, KeyInit, Mac};
use natron_data::digest;
use natron_data::msgpack::{Packed, View};
use sha2::Sha256;

const BLOCK: usize = 16;
const TAG: usize = 32;
const PREFIX: &[u8] = b"pickle::";

/// A key for AES-192 and another for HMAC-SHA256.
#[derive(Clone)]
pub struct Secret {
    cipher: [u8; 24],
    mac: [u8; 32],
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel gives random bytes");
    bytes
}

/// 32 random hexadecimal digits.
pub fn nonce() -> String {
    digest::hex(&random::<16>())
}

impl Secret {
    pub fn generate() -> Self {
        Self { cipher: random(), mac: random() }
    }

    /// The same key for everyone who has `material`, and another for each `purpose`.
    pub fn derive(material: &[u8], purpose: &str) -> Self {
        let bytes = digest::Algorithm::Sha512.hmac(material, purpose.as_bytes());
        Self { cipher: std::array::from_fn(|index| bytes[index]), mac: std::array::from_fn(|index| bytes[32 + index]) }
    }

    /// Reads the base64 text that travels.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let bytes = digest::from_base64(text).ok()?;
        let (cipher, mac) = bytes.split_first_chunk()?;
        Some(Self { cipher: *cipher, mac: mac.try_into().ok()? })
    }

    pub fn text(&self) -> String {
        digest::base64(&[&self.cipher[..], &self.mac].concat())
    }

    fn signer(&self, bytes: &[u8]) -> Hmac<Sha256> {
        Hmac::<Sha256>::new_from_slice(&self.mac).expect("HMAC takes a key of any size").chain_update(bytes)
    }

    /// Encrypts and authenticates a value. A reply is bound to its request by `nonce`, which is otherwise empty.
    pub fn seal(&self, nonce: &[u8], value: View<'_>) -> Vec<u8> {
        let (iv, body) = (random::<BLOCK>(), value.packed_bytes());
        let size = PREFIX.len() + nonce.len() + body.len();
        let padded = BLOCK + (size / BLOCK + 1) * BLOCK;
        let mut sealed = Vec::with_capacity(padded + TAG);
        for part in [&iv, PREFIX, nonce, body] {
            sealed.extend_from_slice(part);
        }
        sealed.resize(padded, 0);
        cbc::Encryptor::<Aes192>::new(&self.cipher.into(), &iv.into())
            .encrypt_padded::<Pkcs7>(&mut sealed[BLOCK..], size)
            .expect("there is room for the padding");
        let tag = self.signer(&sealed).finalize().into_bytes();
        sealed.extend_from_slice(&tag);
        sealed
    }

    /// Checks the MAC, and only then decrypts. All failures look alike, so that they teach a sender nothing.
    pub fn open(&self, nonce: &[u8], sealed: &[u8]) -> Option<Packed> {
        let (signed, tag) = sealed.split_last_chunk::<TAG>()?;
        self.signer(signed).verify_slice(tag).ok()?;
        let (iv, body) = signed.split_first_chunk::<BLOCK>()?;
        let decryptor = cbc::Decryptor::<Aes192>::new(&self.cipher.into(), iv.into());
        let mut plain = decryptor.decrypt_padded_vec::<Pkcs7>(body).ok()?;
        plain.strip_prefix(PREFIX)?.strip_prefix(nonce)?;
        plain.drain(..PREFIX.len() + nonce.len());
        Packed::parse(plain).ok()
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        digest::same(&self.cipher, &other.cipher) & digest::same(&self.mac, &other.mac)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_nonce_open_a_whole_message() {
        let secret = Secret::generate();
        let nonce = nonce();
        for size in 0..40 {
            let value = Packed::of("x".repeat(size));
            let sealed = secret.seal(nonce.as_bytes(), value.view());
            assert_eq!(Secret::parse(secret.text().as_bytes()).unwrap().open(nonce.as_bytes(), &sealed), Some(value));
            assert_eq!(Secret::generate().open(nonce.as_bytes(), &sealed), None);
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
