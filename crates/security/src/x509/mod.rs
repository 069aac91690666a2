//! Keys, certificates, requests and revocation lists.

mod describe;
pub(crate) mod document;
pub(crate) mod extension;
mod functions;
pub(crate) mod issue;
pub(crate) mod key;
pub(crate) mod name;
mod pem;
mod revocation;
mod states;
pub(crate) mod storage;

use natron_modules::{Module, state};

use self::functions::*;
use self::states::*;

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "x509",
    doc: "Manage private keys, certificates, signing requests and revocation lists.",
    functions: &[
        CREATE_CERTIFICATE, CREATE_CRL, CREATE_CSR, CREATE_PRIVATE_KEY, ENCODE_CERTIFICATE, ENCODE_CRL, ENCODE_CSR,
        ENCODE_PRIVATE_KEY, EXPIRED, EXPIRES, GET_PEM_ENTRIES, GET_PEM_ENTRY, GET_PRIVATE_KEY_SIZE, GET_PUBLIC_KEY,
        GET_SIGNING_POLICY, READ_CERTIFICATE, READ_CERTIFICATES, READ_CRL, READ_CSR, SIGN_REMOTE_CERTIFICATE, VERIFY_CRL,
        VERIFY_PRIVATE_KEY, VERIFY_SIGNATURE, WILL_EXPIRE, WRITE_PEM,
    ],
    states: &[
        state::<CertificateManaged>("certificate_managed"),
        state::<CrlManaged>("crl_managed"),
        state::<CsrManaged>("csr_managed"),
        state::<PemManaged>("pem_managed"),
        state::<PrivateKeyManaged>("private_key_managed"),
    ],
};
