//! A small certificate authority in a directory, with OpenSSL's `index.txt`, and self-signed certificates.

mod authority;
mod inspection;
mod issuing;

use natron_modules::{Module, state};

use self::authority::*;
pub(crate) use self::inspection::describe;
use self::inspection::*;
use self::issuing::*;

#[rustfmt::skip]
pub(crate) const MODULE: Module = Module {
    name: "tls",
    doc: "Make self-signed certificates, keep a small certificate authority, and check a certificate's dates.",
    functions: &[
        CA_EXISTS, CERT_BASE_PATH, CERT_INFO, CREATE_CA, CREATE_CA_SIGNED_CERT, CREATE_CSR, CREATE_EMPTY_CRL,
        CREATE_PKCS12, CREATE_SELF_SIGNED_CERT, GET_CA, GET_CA_SIGNED_CERT, GET_CA_SIGNED_KEY, GET_EXPIRATION_DATE,
        GET_EXTENSIONS, REVOKE_CERT, SET_CA_PATH, VALIDATE,
    ],
    states: &[state::<ValidCertificate>("valid_certificate")],
};
