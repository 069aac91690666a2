//! X.509 certificates, judged by the AWS-LC library that TLS already brings. Its verifier descends from OpenSSL's, and
//! `aws-lc-rs` does not offer it. Every decision but the least strength is the library's.

use std::ffi::{CStr, CString, c_int};
use std::ptr::{NonNull, null_mut};

use aws_lc_sys as lc;
use rustls::pki_types::ServerName;

/// As OpenSSL's security level 2, which Python and the distributions set.
const MIN_RSA_BITS: c_int = 2048;
const BROKEN_DIGESTS: [c_int; 3] = [lc::NID_md4, lc::NID_md5, lc::NID_sha1];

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

pub(super) struct Certificate(Owned<lc::X509>);

impl Certificate {
    pub fn from_der(der: &[u8]) -> Option<Self> {
        let length = der.len().try_into().ok()?;
        // SAFETY: the input is a live slice, which the new certificate does not borrow.
        unsafe { Owned::new(lc::d2i_X509(null_mut(), &mut der.as_ptr(), length), lc::X509_free) }.map(Self)
    }

    /// The certificates of a bundle. One that is damaged does not take the others with it.
    pub fn all_from_pem(pem: &[u8]) -> Vec<Self> {
        let mut certificates = Vec::new();
        // SAFETY: the reader is freed before `pem` ends, and each certificate is a new one. A slice's length fits `isize`.
        unsafe {
            let reader = Owned::new(lc::BIO_new_mem_buf(pem.as_ptr().cast(), pem.len() as isize), lc::BIO_vfree);
            while let Some(reader) = reader.as_ref().filter(|reader| lc::BIO_pending(reader.get()) > 0) {
                let next = lc::PEM_read_bio_X509_AUX(reader.get(), null_mut(), None, null_mut());
                certificates.extend(Owned::new(next, lc::X509_free).map(Self));
            }
            lc::ERR_clear_error();
        }
        certificates
    }

    /// The `SubjectPublicKeyInfo`, in DER.
    pub fn public_key(&self) -> Option<Vec<u8>> {
        // SAFETY: the key lives as long as the certificate. The first call gives the room that the second fills.
        unsafe {
            let key = lc::X509_get_X509_PUBKEY(self.0.get());
            let mut der = vec![0; usize::try_from(lc::i2d_X509_PUBKEY(key, null_mut())).ok()?];
            (lc::i2d_X509_PUBKEY(key, &mut der.as_mut_ptr()) > 0).then_some(der)
        }
    }

    fn has_weak_key(&self) -> bool {
        // SAFETY: the key, if there is one, lives as long as the certificate.
        unsafe {
            let key = lc::X509_get0_pubkey(self.0.get());
            key.is_null() || (lc::EVP_PKEY_id(key) == lc::EVP_PKEY_RSA && lc::EVP_PKEY_bits(key) < MIN_RSA_BITS)
        }
    }

    fn has_weak_signature(&self) -> bool {
        let mut digest = lc::NID_undef;
        // SAFETY: the certificate is live, and the answer that is not wanted may be null.
        unsafe { lc::OBJ_find_sigid_algs(lc::X509_get_signature_nid(self.0.get()), &mut digest, null_mut()) };
        BROKEN_DIGESTS.contains(&digest)
    }
}

/// Checks that one of `authorities` vouches for `leaf` as the server `name`, today. The error is the reason why not.
pub(super) fn verify(
    leaf: &Certificate,
    intermediates: &[Certificate],
    authorities: &[Certificate],
    name: &ServerName<'_>,
) -> Result<(), String> {
    let chain = trusted_chain(leaf, intermediates, authorities, name).ok_or("the library could not check it")??;
    // The authority is trusted for being in the bundle, so its own signature does not count.
    let signed = &chain[..chain.len().saturating_sub(1)];
    if chain.iter().any(Certificate::has_weak_key) {
        Err("a certificate's key is too weak".to_owned())
    } else if signed.iter().any(Certificate::has_weak_signature) {
        Err("a certificate's signature digest is too weak".to_owned())
    } else {
        Ok(())
    }
}

/// The certificates from `leaf` up to an authority. `None` if the check could not be set up.
fn trusted_chain(
    leaf: &Certificate,
    intermediates: &[Certificate],
    authorities: &[Certificate],
    name: &ServerName<'_>,
) -> Option<Result<Vec<Certificate>, String>> {
    let succeeded = |status: c_int| (status == 1).then_some(());
    let host = name.to_str();
    // SAFETY: every object is checked to exist before it is used. The context is dropped first, so the store, the stack
    // and the certificates outlive it. The stack only borrows its members, and each of the chain's gains a reference.
    unsafe {
        let store = Owned::new(lc::X509_STORE_new(), lc::X509_STORE_free)?;
        for authority in authorities {
            succeeded(lc::X509_STORE_add_cert(store.get(), authority.0.get()))?;
        }
        let untrusted = Owned::new(lc::OPENSSL_sk_new_null(), lc::OPENSSL_sk_free)?;
        for intermediate in intermediates {
            (lc::OPENSSL_sk_push(untrusted.get(), intermediate.0.get().cast()) > 0).then_some(())?;
        }
        let context = Owned::new(lc::X509_STORE_CTX_new(), lc::X509_STORE_CTX_free)?;
        succeeded(lc::X509_STORE_CTX_init(context.get(), store.get(), leaf.0.get(), untrusted.get().cast()))?;
        succeeded(lc::X509_STORE_CTX_set_purpose(context.get(), lc::X509_PURPOSE_SSL_SERVER))?;
        let rules = lc::X509_STORE_CTX_get0_param(context.get());
        // As for curl, any certificate of the bundle may end the chain, and not only a root.
        let flags = lc::X509_V_FLAG_PARTIAL_CHAIN | lc::X509_V_FLAG_TRUSTED_FIRST;
        succeeded(lc::X509_VERIFY_PARAM_set_flags(rules, flags as _))?;
        succeeded(match name {
            ServerName::IpAddress(_) => lc::X509_VERIFY_PARAM_set1_ip_asc(rules, CString::new(&*host).ok()?.as_ptr()),
            _ => lc::X509_VERIFY_PARAM_set1_host(rules, host.as_ptr().cast(), host.len()),
        })?;

        if lc::X509_verify_cert(context.get()) != 1 {
            let reason = lc::X509_verify_cert_error_string(lc::X509_STORE_CTX_get_error(context.get()).into());
            lc::ERR_clear_error();
            return Some(Err(CStr::from_ptr(reason).to_string_lossy().into_owned()));
        }
        let stack = lc::X509_STORE_CTX_get0_chain(context.get()).cast();
        let mut chain = Vec::new();
        for index in 0..lc::OPENSSL_sk_num(stack) {
            let member = lc::OPENSSL_sk_value(stack, index).cast();
            succeeded(lc::X509_up_ref(member))?;
            chain.push(Certificate(Owned::new(member, lc::X509_free)?));
        }
        Some(Ok(chain))
    }
}
