//! The hashes that the server stores. They are made here, so that no password reaches the server or its log.

use std::num::NonZeroU32;

use aws_lc_rs::pbkdf2;
use natron_api::FromValue;
use natron_data::digest::{Algorithm, base64, from_base64, same};
use natron_data::{Result, Value, bail, random};

const SCRAM: &str = "SCRAM-SHA-256$";
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    /// Whatever the server's `password_encryption` says.
    Default,
    Md5,
    Scram,
}

impl FromValue for Method {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::None | Value::Bool(_) => Ok(Self::Default),
            _ if *value == "md5" => Ok(Self::Md5),
            _ if *value == "scram-sha-256" => Ok(Self::Scram),
            _ => bail!("expected `md5`, `scram-sha-256` or a boolean"),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self::Default)
    }
}

/// How text was hashed, if it is a hash.
pub fn method_of(text: &str) -> Option<Method> {
    match text.strip_prefix("md5") {
        Some(digits) if digits.len() == 32 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
            Some(Method::Md5)
        }
        _ => text.starts_with(SCRAM).then_some(Method::Scram),
    }
}

pub fn hash(role: &str, password: &str, method: Method) -> Result<String> {
    Ok(match method {
        _ if method_of(password).is_some() => password.to_owned(),
        Method::Md5 => md5(role, password),
        Method::Scram | Method::Default => scram(password, &random::bytes(16)?, ITERATIONS),
    })
}

pub fn matches(role: &str, password: &str, stored: &str) -> bool {
    let like_stored = || {
        let (iterations, salt) = stored.strip_prefix(SCRAM)?.split_once('$')?.0.split_once(':')?;
        Some(scram(password, &from_base64(salt.as_bytes()).ok()?, iterations.parse().ok()?))
    };
    let expected = match method_of(password) {
        Some(_) => password.to_owned(),
        None => like_stored().unwrap_or_else(|| md5(role, password)),
    };
    same(expected.as_bytes(), stored.as_bytes())
}

fn md5(role: &str, password: &str) -> String {
    format!("md5{}", Algorithm::Md5.hex(format!("{password}{role}").as_bytes()))
}

fn scram(password: &str, salt: &[u8], iterations: NonZeroU32) -> String {
    // As the server does, take a password that SASLprep refuses as it is.
    let prepared = stringprep::saslprep(password).unwrap_or(password.into());
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, iterations, salt, prepared.as_bytes(), &mut key);
    let stored_key = Algorithm::Sha256.digest(&Algorithm::Sha256.hmac(&key, b"Client Key"));
    let server_key = Algorithm::Sha256.hmac(&key, b"Server Key");
    format!("{SCRAM}{iterations}:{}${}:{}", base64(salt), base64(&stored_key), base64(&server_key))
}
