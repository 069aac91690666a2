//! Password hashes in the `$6$salt$digest` form of `/etc/shadow`.

use natron_data::{Result, bail, error};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SALT_LENGTH: usize = 16;

/// Hashes a password. A salt may start with `rounds=N$`; without one, a random one is drawn.
pub(super) fn hash(password: &str, salt: Option<&str>, algorithm: &str) -> Result<String> {
    let id = match algorithm {
        "sha512" => 6,
        "sha256" => 5,
        _ => bail!("Natron does not support the password algorithm `{algorithm}`; use sha512 or sha256"),
    };
    let salt = salt.map_or_else(random_salt, |salt| Ok(salt.to_owned()))?;
    natron_host::crypt(password, &format!("${id}${salt}"))?.ok_or_else(|| {
        error!("this machine cannot hash that password with that salt")
            .hint("use letters, digits, `.` and `/` in a salt, and at least 1000 rounds")
    })
}

/// Hashes a password with the algorithm and salt of an earlier hash, so that an unchanged password gives the same one.
pub(super) fn rehash(password: &str, earlier: &str) -> Result<String> {
    match earlier.trim_start_matches('!').split_at_checked(3) {
        Some(("$6$", setting)) => hash(password, Some(setting), "sha512"),
        Some(("$5$", setting)) => hash(password, Some(setting), "sha256"),
        _ => hash(password, None, "sha512"),
    }
}

fn random_salt() -> Result<String> {
    let mut bytes = [0; SALT_LENGTH];
    getrandom::fill(&mut bytes).map_err(|problem| error!("cannot draw a random salt: {problem}"))?;
    Ok(bytes.iter().map(|byte| char::from(ALPHABET[usize::from(byte % 64)])).collect())
}
