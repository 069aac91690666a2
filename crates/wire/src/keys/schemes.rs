//! The kinds of key, signature and key transport, under the names that Salt's options and messages give them.

use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, error};

use crate::Exchange;

/// The hash inside an RSA key wrapping or signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub(super) fn digest(self, message: &[u8]) -> Vec<u8> {
        use Algorithm::{Sha1, Sha224, Sha256, Sha384, Sha512};
        [Sha1, Sha224, Sha256, Sha384, Sha512][self as usize].digest(message)
    }
}

/// Gives a type `named` and `name`, from one table.
macro_rules! names {
    ($type:ty { $($name:literal => $variant:ident $(($inner:path))?,)* }) => {
        impl $type {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant $(($inner))?),)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant $(($inner))? => $name,)*
                }
            }
        }
    };
}

/// `key_type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyType {
    #[default]
    Rsa,
    Ed25519,
    MlDsa44,
    MlDsa65,
    MlDsa87,
}

names!(KeyType {
    "rsa" => Rsa,
    "ed25519" => Ed25519,
    "mldsa44" => MlDsa44,
    "mldsa65" => MlDsa65,
    "mldsa87" => MlDsa87,
});

impl KeyType {
    /// The only signature of such a key, or the usual one of RSA.
    pub fn signing(self) -> Signing {
        match self {
            Self::Rsa => Signing::default(),
            Self::Ed25519 => Signing::Ed25519,
            Self::MlDsa44 => Signing::MlDsa44,
            Self::MlDsa65 => Signing::MlDsa65,
            Self::MlDsa87 => Signing::MlDsa87,
        }
    }
}

/// `signing_algorithm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    Pkcs1(Hash),
    PssSha256,
    PssSha384,
    PssSha512,
    Ed25519,
    MlDsa44,
    MlDsa65,
    MlDsa87,
}

names!(Signing {
    "PKCS1v15-SHA1" => Pkcs1(Hash::Sha1),
    "PKCS1v15-SHA224" => Pkcs1(Hash::Sha224),
    "PKCS1v15-SHA256" => Pkcs1(Hash::Sha256),
    "PKCS1v15-SHA384" => Pkcs1(Hash::Sha384),
    "PKCS1v15-SHA512" => Pkcs1(Hash::Sha512),
    "PSS-SHA256" => PssSha256,
    "PSS-SHA384" => PssSha384,
    "PSS-SHA512" => PssSha512,
    "Ed25519-NONE" => Ed25519,
    "MLDSA44-NONE" => MlDsa44,
    "MLDSA65-NONE" => MlDsa65,
    "MLDSA87-NONE" => MlDsa87,
});

impl Default for Signing {
    fn default() -> Self {
        Self::Pkcs1(Hash::Sha1)
    }
}

impl Signing {
    pub fn key_type(self) -> KeyType {
        match self {
            Self::Pkcs1(_) | Self::PssSha256 | Self::PssSha384 | Self::PssSha512 => KeyType::Rsa,
            Self::Ed25519 => KeyType::Ed25519,
            Self::MlDsa44 => KeyType::MlDsa44,
            Self::MlDsa65 => KeyType::MlDsa65,
            Self::MlDsa87 => KeyType::MlDsa87,
        }
    }

    pub(super) fn pss_hash(self) -> Option<Hash> {
        match self {
            Self::PssSha256 => Some(Hash::Sha256),
            Self::PssSha384 => Some(Hash::Sha384),
            Self::PssSha512 => Some(Hash::Sha512),
            _ => None,
        }
    }
}

/// `encryption_algorithm`: how a master hands a minion its shared keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapping {
    Oaep(Hash),
    Exchange(Exchange),
}

names!(Wrapping {
    "OAEP-SHA1" => Oaep(Hash::Sha1),
    "OAEP-SHA224" => Oaep(Hash::Sha224),
    "OAEP-SHA256" => Oaep(Hash::Sha256),
    "OAEP-SHA384" => Oaep(Hash::Sha384),
    "OAEP-SHA512" => Oaep(Hash::Sha512),
    "X25519-HKDF-SHA256" => Exchange(Exchange::X25519),
    "X25519-MLKEM768-HKDF-SHA256" => Exchange(Exchange::Hybrid),
    "MLKEM768-HKDF-SHA256" => Exchange(Exchange::MlKem768),
    "MLKEM1024-HKDF-SHA384" => Exchange(Exchange::MlKem1024),
});

impl Default for Wrapping {
    fn default() -> Self {
        Self::Oaep(Hash::Sha1)
    }
}

/// `symmetric_algorithm`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cipher {
    #[default]
    Cbc,
    Gcm,
}

names!(Cipher {
    "aes-192-cbc-hmac-sha256" => Cbc,
    "aes-256-gcm-sha384" => Gcm,
});

/// Reads an option that names a scheme. One that is not set gives Salt's default.
pub fn scheme<T: Default>(opts: &Dict, option: &str, named: fn(&str) -> Option<T>) -> Result<T> {
    let Some(name) = opts.get(option).filter(|name| !name.is_none()) else { return Ok(T::default()) };
    named(&name.to_str())
        .ok_or_else(|| error!("the option `{option}` names no algorithm of Salt's").at(opts.span(option)))
}
