//! A private key's operations, by the AWS-LC library that TLS already brings. They are several times as fast as the
//! `rsa` crate's, and a master makes one for each job to each stock minion. `aws-lc-rs` offers no SHA-1 or raw signatures.

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use aws_lc_sys as lc;

use super::Hash;

pub(super) struct Key {
    key: NonNull<lc::EVP_PKEY>,
    /// Of the modulus, in bytes.
    size: usize,
}

// SAFETY: the library lets threads share a key that none of them changes, and each operation has its own context.
unsafe impl Send for Key {}
// SAFETY: as above.
unsafe impl Sync for Key {}

type Begin = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX) -> c_int;
type Finish = unsafe extern "C" fn(*mut lc::EVP_PKEY_CTX, *mut u8, *mut usize, *const u8, usize) -> c_int;

/// How a block is padded.
#[derive(Clone, Copy)]
enum Padding {
    None,
    Signature(Hash),
    Pss(Hash),
    Oaep(Hash),
}

/// A PSS salt as long as the key allows when signing, as Salt's is, and of any length when verifying.
const ANY_SALT: c_int = -2;

impl Key {
    pub fn from_public_der(der: &[u8], size: usize) -> Option<Self> {
        let mut input = lc::CBS { data: der.as_ptr(), len: der.len() };
        // SAFETY: `input` describes a live slice, which the key does not borrow.
        NonNull::new(unsafe { lc::EVP_parse_public_key(&mut input) }).map(|key| Self { key, size })
    }

    pub fn from_pkcs8(der: &[u8], size: usize) -> Option<Self> {
        let mut input = lc::CBS { data: der.as_ptr(), len: der.len() };
        // SAFETY: `input` describes a live slice, which the key does not borrow.
        NonNull::new(unsafe { lc::EVP_parse_private_key(&mut input) }).map(|key| Self { key, size })
    }

    /// PKCS #1 v1.5.
    pub fn sign(&self, hash: Hash, message: &[u8]) -> Option<Vec<u8>> {
        self.operate(lc::EVP_PKEY_sign_init, lc::EVP_PKEY_sign, Padding::Signature(hash), &hash.digest(message))
    }

    pub fn sign_pss(&self, hash: Hash, message: &[u8]) -> Option<Vec<u8>> {
        self.operate(lc::EVP_PKEY_sign_init, lc::EVP_PKEY_sign, Padding::Pss(hash), &hash.digest(message))
    }

    pub fn verify_pss(&self, hash: Hash, message: &[u8], signature: &[u8]) -> bool {
        let digest = hash.digest(message);
        // SAFETY: the context is live, and each pointer comes with its slice's length.
        self.in_context(lc::EVP_PKEY_verify_init, Padding::Pss(hash), |context| unsafe {
            lc::EVP_PKEY_verify(context, signature.as_ptr(), signature.len(), digest.as_ptr(), digest.len())
        })
    }

    /// The block is as long as the modulus, and has its padding.
    pub fn sign_block(&self, block: &[u8]) -> Option<Vec<u8>> {
        self.operate(lc::EVP_PKEY_sign_init, lc::EVP_PKEY_sign, Padding::None, block)
    }

    /// OAEP, with the same hash for the mask.
    pub fn decrypt(&self, hash: Hash, wrapped: &[u8]) -> Option<Vec<u8>> {
        self.operate(lc::EVP_PKEY_decrypt_init, lc::EVP_PKEY_decrypt, Padding::Oaep(hash), wrapped)
    }

    fn operate(&self, begin: Begin, finish: Finish, padding: Padding, input: &[u8]) -> Option<Vec<u8>> {
        let (mut output, mut length) = (vec![0; self.size], self.size);
        // SAFETY: the context is live, and `length` is the room in `output`.
        let is_done = self.in_context(begin, padding, |context| unsafe {
            finish(context, output.as_mut_ptr(), &mut length, input.as_ptr(), input.len())
        });
        output.truncate(length);
        is_done.then_some(output)
    }

    fn in_context(&self, begin: Begin, padding: Padding, act: impl FnOnce(*mut lc::EVP_PKEY_CTX) -> c_int) -> bool {
        // SAFETY: the context is used only if it was made, and is freed once.
        unsafe {
            let context = lc::EVP_PKEY_CTX_new(self.key.as_ptr(), null_mut());
            if context.is_null() {
                return false;
            }
            let pads = |kind| lc::EVP_PKEY_CTX_set_rsa_padding(context, kind) == 1;
            let digest = |hash| match hash {
                Hash::Sha1 => lc::EVP_sha1(),
                Hash::Sha224 => lc::EVP_sha224(),
                Hash::Sha256 => lc::EVP_sha256(),
                Hash::Sha384 => lc::EVP_sha384(),
                Hash::Sha512 => lc::EVP_sha512(),
            };
            let is_done = begin(context) == 1
                && match padding {
                    Padding::None => pads(lc::RSA_NO_PADDING),
                    Padding::Signature(hash) => {
                        pads(lc::RSA_PKCS1_PADDING) && lc::EVP_PKEY_CTX_set_signature_md(context, digest(hash)) == 1
                    }
                    Padding::Pss(hash) => {
                        pads(lc::RSA_PKCS1_PSS_PADDING)
                            && lc::EVP_PKEY_CTX_set_signature_md(context, digest(hash)) == 1
                            && lc::EVP_PKEY_CTX_set_rsa_pss_saltlen(context, ANY_SALT) == 1
                    }
                    Padding::Oaep(hash) => {
                        pads(lc::RSA_PKCS1_OAEP_PADDING) && lc::EVP_PKEY_CTX_set_rsa_oaep_md(context, digest(hash)) == 1
                    }
                }
                && act(context) == 1;
            lc::EVP_PKEY_CTX_free(context);
            lc::ERR_clear_error();
            is_done
        }
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        // SAFETY: the key is ours, and no context outlives its operation.
        unsafe { lc::EVP_PKEY_free(self.key.as_ptr()) }
    }
}
