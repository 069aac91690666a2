//! Hashes, HMAC, hexadecimal and base64, as Python's libraries have them.

use std::fmt::Write;
use std::io::{self, Read};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use hmac::{KeyInit, Mac, SimpleHmac};
use sha2::Digest;

use crate::{Diagnostic, Result, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// Runs the body with `$hasher` naming the algorithm's type.
macro_rules! with_hasher {
    ($algorithm:expr, $hasher:ident => $body:expr) => {
        with_hasher!($algorithm, $hasher, $body;
            Md5: md5::Md5, Sha1: sha1::Sha1, Sha224: sha2::Sha224, Sha256: sha2::Sha256, Sha384: sha2::Sha384,
            Sha512: sha2::Sha512)
    };
    ($algorithm:expr, $hasher:ident, $body:expr; $($variant:ident: $type:ty),*) => {
        match $algorithm {
            $(Algorithm::$variant => {
                type $hasher = $type;
                $body
            })*
        }
    };
}

impl Algorithm {
    pub const ALL: [Self; 6] = [Self::Md5, Self::Sha1, Self::Sha224, Self::Sha256, Self::Sha384, Self::Sha512];

    pub fn name(self) -> &'static str {
        ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"][self as usize]
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        with_hasher!(self, Hasher => Hasher::digest(bytes).to_vec())
    }

    pub fn hex(self, bytes: &[u8]) -> String {
        hex(&self.digest(bytes))
    }

    /// The hexadecimal digest of all that a reader gives.
    pub fn hex_of(self, reader: &mut dyn Read) -> io::Result<String> {
        let mut buffer = vec![0; 1 << 16];
        with_hasher!(self, Hasher => {
            let mut hasher = Hasher::new();
            loop {
                match reader.read(&mut buffer) {
                    Ok(0) => return Ok(hex(&hasher.finalize())),
                    Ok(count) => hasher.update(&buffer[..count]),
                    Err(problem) if problem.kind() == io::ErrorKind::Interrupted => {}
                    Err(problem) => return Err(problem),
                }
            }
        })
    }

    pub fn hmac(self, key: &[u8], message: &[u8]) -> Vec<u8> {
        with_hasher!(self, Hasher => {
            let mac = SimpleHmac::<Hasher>::new_from_slice(key).expect("HMAC takes a key of any length");
            mac.chain_update(message).finalize().into_bytes().to_vec()
        })
    }
}

impl FromStr for Algorithm {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|algorithm| algorithm.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            error!("Invalid hash type: {name}").hint(format!("use {}", Self::ALL.map(Self::name).join(", ")))
        })
    }
}

/// Compares in a time that does not tell where two signatures differ.
pub fn same(left: &[u8], right: &[u8]) -> bool {
    left.len() == right.len()
        && left.iter().zip(right).fold(0, |seen, (a, b)| std::hint::black_box(seen | (a ^ b))) == 0
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::with_capacity(bytes.len() * 2), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

pub fn base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

/// Base64 in lines of 76 characters, each ended.
pub fn base64_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| base64(line) + "\n").collect()
}

/// Skips what is not in the alphabet, as Python does, but insists on the padding.
pub fn from_base64(text: &[u8]) -> Result<Vec<u8>> {
    let config = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let engine = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        config.with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    let digits: Vec<_> =
        text.iter().copied().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect();
    let is_padded =
        text.iter().filter(|byte| **byte == b'=').count() >= digits.len().next_multiple_of(4) - digits.len();
    engine.decode(&digits).ok().filter(|_| is_padded).ok_or_else(|| error!("the text is not base64, or is cut short"))
}
