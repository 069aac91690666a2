//! Keys, signatures and PKCS #12, by the AWS-LC library that TLS already brings. `aws-lc-rs` reads no encrypted key,
//! and signs with only some pairs of curve and digest.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_int};
use std::ptr::{NonNull, null, null_mut};

use aws_lc_sys as lc;
use natron_data::{Diagnostic, Result, bail, error};

/// Rounds of the derivation of a key from a passphrase, in PKCS #12.
const ROUNDS: c_int = 50_000;

/// An object of the library's, which is freed when this is dropped.
struct Owned<T> {
    pointer: NonNull<T>,
    free: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// # Safety
    ///
    /// `pointer` is null or is the caller's to free, and `free` frees it.
    unsafe fn new(pointer: *mut T, free: unsafe extern "C" fn(*mut T)) -> Option<Self> {
        Some(Self { pointer: NonNull::new(pointer)?, free })
    }

    fn get(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: by the contract of `new`.
        unsafe { (self.free)(self.get()) }
    }
}

/// What `write` writes, if it says that it succeeded.
fn written(write: impl FnOnce(*mut lc::BIO) -> c_int) -> Option<Vec<u8>> {
    // SAFETY: the contents are copied while the buffer that holds them is alive.
    unsafe {
        let buffer = Owned::new(lc::BIO_new(lc::BIO_s_mem()), lc::BIO_vfree)?;
        let (mut start, mut length) = (null(), 0);
        let is_done = write(buffer.get()) > 0 && lc::BIO_mem_contents(buffer.get(), &mut start, &mut length) == 1;
        is_done.then(|| if length == 0 { Vec::new() } else { std::slice::from_raw_parts(start, length).to_vec() })
    }
}

fn c_text(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!("a passphrase or name may not hold a null character"))
}

fn failure(work: &str) -> Diagnostic {
    // SAFETY: it takes no arguments. A stale error would mislead the next user of the library.
    unsafe { lc::ERR_clear_error() };
    error!("cannot {work}")
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Algorithm {
    Rsa,
    Ec,
    Ed25519,
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        ["rsa", "ec", "ed25519"][self as usize]
    }
}

/// A public key, or a private one.
pub(crate) struct Key {
    key: Owned<lc::EVP_PKEY>,
    pub algorithm: Algorithm,
}

impl Key {
    /// # Safety
    ///
    /// `pointer` is null or is the caller's to free.
    unsafe fn new(pointer: *mut lc::EVP_PKEY) -> Option<Self> {
        // SAFETY: by this function's contract.
        unsafe {
            lc::ERR_clear_error();
            let key = Owned::new(pointer, lc::EVP_PKEY_free)?;
            let algorithm = match lc::EVP_PKEY_id(key.get()) {
                lc::EVP_PKEY_RSA => Algorithm::Rsa,
                lc::EVP_PKEY_EC => Algorithm::Ec,
                lc::EVP_PKEY_ED25519 => Algorithm::Ed25519,
                _ => return None,
            };
            Some(Self { key, algorithm })
        }
    }

    pub fn generate(algorithm: Algorithm, bits: u32) -> Result<Self> {
        let (kind, setting) = match (algorithm, bits) {
            (Algorithm::Rsa, 1024..=16384) => (lc::EVP_PKEY_RSA, bits as c_int),
            (Algorithm::Rsa, _) => bail!("an RSA key has from 1024 to 16384 bits"),
            (Algorithm::Ec, 256) => (lc::EVP_PKEY_EC, lc::NID_X9_62_prime256v1),
            (Algorithm::Ec, 384) => (lc::EVP_PKEY_EC, lc::NID_secp384r1),
            (Algorithm::Ec, 521) => (lc::EVP_PKEY_EC, lc::NID_secp521r1),
            (Algorithm::Ec, _) => bail!("EC key size must be either 256, 384, 521 bits."),
            (Algorithm::Ed25519, _) => (lc::EVP_PKEY_ED25519, 0),
        };
        // SAFETY: the context is alive for each call, and the new key is ours.
        let key = unsafe {
            Owned::new(lc::EVP_PKEY_CTX_new_id(kind, null_mut()), lc::EVP_PKEY_CTX_free).and_then(|context| {
                let mut key = null_mut();
                let is_made = lc::EVP_PKEY_keygen_init(context.get()) == 1
                    && match algorithm {
                        Algorithm::Rsa => lc::EVP_PKEY_CTX_set_rsa_keygen_bits(context.get(), setting) == 1,
                        Algorithm::Ec => lc::EVP_PKEY_CTX_set_ec_paramgen_curve_nid(context.get(), setting) == 1,
                        Algorithm::Ed25519 => true,
                    }
                    && lc::EVP_PKEY_keygen(context.get(), &mut key) == 1;
                Self::new(key).filter(|_| is_made)
            })
        };
        key.filter(|key| key.bits().is_none_or(|made| made == bits)).ok_or_else(|| failure("make a key of that size"))
    }

    /// Reads a `SubjectPublicKeyInfo`.
    pub fn from_public_der(der: &[u8]) -> Option<Self> {
        // SAFETY: the input is a live slice, which the new key does not borrow.
        unsafe { Self::new(lc::d2i_PUBKEY(null_mut(), &mut der.as_ptr(), der.len().try_into().ok()?)) }
    }

    /// Reads the first private key, in any of PEM's forms for one.
    pub fn from_private_pem(pem: &[u8], passphrase: &str) -> Option<Self> {
        let passphrase = CString::new(passphrase).ok()?;
        // SAFETY: the reader is freed before `pem` ends. With no callback, the last argument is the passphrase.
        unsafe {
            let reader = Owned::new(lc::BIO_new_mem_buf(pem.as_ptr().cast(), pem.len() as isize), lc::BIO_vfree)?;
            Self::new(lc::PEM_read_bio_PrivateKey(reader.get(), null_mut(), None, passphrase.as_ptr() as *mut _))
        }
    }

    pub fn from_private_der(der: &[u8], passphrase: Option<&str>) -> Option<Self> {
        // SAFETY: the inputs are live slices, which the new key does not borrow.
        unsafe {
            Self::new(match passphrase {
                None => lc::d2i_AutoPrivateKey(null_mut(), &mut der.as_ptr(), der.len().try_into().ok()?),
                Some(passphrase) => {
                    let mut input = lc::CBS { data: der.as_ptr(), len: der.len() };
                    lc::PKCS8_parse_encrypted_private_key(&mut input, passphrase.as_ptr().cast(), passphrase.len())
                }
            })
        }
    }

    /// An Ed25519 key is said to have no size.
    pub fn bits(&self) -> Option<u32> {
        // SAFETY: the key is alive.
        (self.algorithm != Algorithm::Ed25519).then(|| unsafe { lc::EVP_PKEY_bits(self.key.get()) } as u32)
    }

    /// Its `SubjectPublicKeyInfo`.
    pub fn public_der(&self) -> Result<Vec<u8>> {
        // SAFETY: the buffer and the key are alive.
        written(|out| unsafe { lc::i2d_PUBKEY_bio(out, self.key.get()) }).ok_or_else(|| failure("encode the key"))
    }

    /// PKCS #8, encrypted with AES-256 if there is a passphrase.
    pub fn private_der(&self, passphrase: Option<&str>) -> Result<Vec<u8>> {
        let text = c_text(passphrase.unwrap_or_default())?;
        let length = c_int::try_from(text.count_bytes()).map_err(|_| error!("the passphrase is too long"))?;
        // SAFETY: the buffer, the key and the passphrase are alive.
        written(|out| unsafe {
            let cipher = if passphrase.is_some() { lc::EVP_aes_256_cbc() } else { null() };
            lc::i2d_PKCS8PrivateKey_bio(out, self.key.get(), cipher, text.as_ptr(), length, None, null_mut())
        })
        .ok_or_else(|| failure("encode the key"))
    }

    /// `digest` is a name such as `sha256`. Ed25519 has its own.
    fn digest(&self, digest: &str) -> Option<*const lc::EVP_MD> {
        if self.algorithm == Algorithm::Ed25519 {
            return Some(null());
        }
        // SAFETY: these return static objects.
        unsafe {
            Some(match digest {
                "sha1" => lc::EVP_sha1(),
                "sha224" => lc::EVP_sha224(),
                "sha256" => lc::EVP_sha256(),
                "sha384" => lc::EVP_sha384(),
                "sha512" => lc::EVP_sha512(),
                "sha3_224" => lc::EVP_sha3_224(),
                "sha3_256" => lc::EVP_sha3_256(),
                "sha3_384" => lc::EVP_sha3_384(),
                "sha3_512" => lc::EVP_sha3_512(),
                _ => return None,
            })
        }
    }

    pub fn sign(&self, digest: &str, message: &[u8]) -> Result<Vec<u8>> {
        // SAFETY: the signature has the room that the library asks for, and is cut to what it wrote.
        let sign = || unsafe {
            let context = Owned::new(lc::EVP_MD_CTX_new(), lc::EVP_MD_CTX_free)?;
            let mut length = usize::try_from(lc::EVP_PKEY_size(self.key.get())).ok()?;
            let mut signature = vec![0; length];
            let (context, out) = (context.get(), signature.as_mut_ptr());
            let is_signed =
                lc::EVP_DigestSignInit(context, null_mut(), self.digest(digest)?, null_mut(), self.key.get()) == 1
                    && lc::EVP_DigestSign(context, out, &mut length, message.as_ptr(), message.len()) == 1;
            signature.truncate(length);
            is_signed.then_some(signature)
        };
        sign().ok_or_else(|| failure(&format!("sign with this key and {digest}")))
    }

    pub fn has_signed(&self, digest: &str, is_pss: bool, message: &[u8], signature: &[u8]) -> bool {
        // SAFETY: the inputs are live slices, and `settings` belongs to the context.
        let verify = || unsafe {
            let context = Owned::new(lc::EVP_MD_CTX_new(), lc::EVP_MD_CTX_free)?;
            let (context, mut settings) = (context.get(), null_mut());
            let is_good =
                lc::EVP_DigestVerifyInit(context, &mut settings, self.digest(digest)?, null_mut(), self.key.get()) == 1
                    && (!is_pss || lc::EVP_PKEY_CTX_set_rsa_padding(settings, lc::RSA_PKCS1_PSS_PADDING) == 1)
                    && lc::EVP_DigestVerify(
                        context,
                        signature.as_ptr(),
                        signature.len(),
                        message.as_ptr(),
                        message.len(),
                    ) == 1;
            lc::ERR_clear_error();
            Some(is_good)
        };
        verify().unwrap_or(false)
    }
}

/// A list of certificates that owns them.
fn new_stack() -> Option<Owned<lc::OPENSSL_STACK>> {
    unsafe extern "C" fn free(stack: *mut lc::OPENSSL_STACK) {
        // SAFETY: only certificates that the stack owns are put in it.
        unsafe {
            while lc::OPENSSL_sk_num(stack) > 0 {
                lc::X509_free(lc::OPENSSL_sk_pop(stack).cast());
            }
            lc::OPENSSL_sk_free(stack);
        }
    }
    // SAFETY: the stack is a new one.
    unsafe { Owned::new(lc::OPENSSL_sk_new_null(), free) }
}

/// What a PKCS #12 file holds.
pub(crate) struct Pkcs12 {
    pub key: Option<Key>,
    /// In DER, each with its friendly name.
    pub certificates: Vec<(Vec<u8>, Option<String>)>,
}

impl Pkcs12 {
    pub fn read(der: &[u8], passphrase: Option<&str>) -> Option<Self> {
        let passphrase = CString::new(passphrase.unwrap_or_default()).ok()?;
        let stack = new_stack()?;
        // SAFETY: the key is ours, and the certificates are the stack's, which outlives their use.
        unsafe {
            let (mut key, mut input) = (null_mut(), lc::CBS { data: der.as_ptr(), len: der.len() });
            let is_read = lc::PKCS12_get_key_and_certs(&mut key, stack.get().cast(), &mut input, passphrase.as_ptr());
            let key = Key::new(key);
            let certificates = (0..lc::OPENSSL_sk_num(stack.get())).map(|index| {
                let (certificate, mut length) = (lc::OPENSSL_sk_value(stack.get(), index).cast(), 0);
                let name = NonNull::new(lc::X509_alias_get0(certificate, &mut length).cast_mut());
                let name = name.map(|name| std::slice::from_raw_parts(name.as_ptr(), length as usize));
                let der = written(|out| lc::i2d_X509_bio(out, certificate))?;
                Some((der, name.map(|name| String::from_utf8_lossy(name).into_owned())))
            });
            Some(Self { key, certificates: certificates.collect::<Option<_>>()? }).filter(|_| is_read == 1)
        }
    }

    /// The first certificate is the key's own. Triple DES is the strongest cipher that the library writes here.
    pub fn write(key: &Key, certificates: &[&[u8]], name: Option<&str>, passphrase: Option<&str>) -> Result<Vec<u8>> {
        let (name, passphrase) = (name.map(c_text).transpose()?, passphrase.map(c_text).transpose()?);
        let pointer = |text: &Option<CString>| text.as_ref().map_or(null(), |text| text.as_ptr());
        let cipher = if passphrase.is_some() { lc::NID_pbe_WithSHA1And3_Key_TripleDES_CBC } else { -1 };
        // SAFETY: each certificate is a new one, owned by `own` or by the stack. The library borrows all only for the call.
        let write = || unsafe {
            let (mut own, others) = (None, new_stack()?);
            for der in certificates {
                let parsed = lc::d2i_X509(null_mut(), &mut der.as_ptr(), der.len().try_into().ok()?);
                let parsed = Owned::new(parsed, lc::X509_free)?;
                if own.is_none() {
                    own = Some(parsed);
                } else if lc::OPENSSL_sk_push(others.get(), parsed.get().cast()) > 0 {
                    std::mem::forget(parsed);
                } else {
                    return None;
                }
            }
            let (own, others) = (own.as_ref().map_or(null_mut(), Owned::get), others.get().cast());
            let (passphrase, name, key) = (pointer(&passphrase), pointer(&name), key.key.get());
            let made = lc::PKCS12_create(passphrase, name, key, own, others, cipher, cipher, ROUNDS, 2048, 0);
            let made = Owned::new(made, lc::PKCS12_free)?;
            written(|out| lc::i2d_PKCS12_bio(out, made.get()))
        };
        write().ok_or_else(|| failure("make a PKCS #12 file of this key and certificate"))
    }
}

/// An extension's short name and its value, as `openssl x509 -text` gives them.
pub(crate) fn extension_text(der: &[u8]) -> Option<(String, String)> {
    // SAFETY: the extension is a new one, and the name is static.
    unsafe {
        let parsed = lc::d2i_X509_EXTENSION(null_mut(), &mut der.as_ptr(), der.len().try_into().ok()?);
        let parsed = Owned::new(parsed, lc::X509_EXTENSION_free)?;
        let name = lc::OBJ_nid2sn(lc::OBJ_obj2nid(lc::X509_EXTENSION_get_object(parsed.get())));
        let name = CStr::from_ptr(NonNull::new(name.cast_mut())?.as_ptr()).to_string_lossy().into_owned();
        let text = written(|out| lc::X509V3_EXT_print(out, parsed.get(), 0, 0));
        lc::ERR_clear_error();
        Some((name, String::from_utf8_lossy(&text?).trim().to_owned()))
    }
}
