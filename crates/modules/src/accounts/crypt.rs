//! Password hashes in the `$6$salt$digest` form of `/etc/shadow`.

use natron_data::{Result, bail, error};
use sha_crypt::{Params, sha256_crypt, sha512_crypt};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SALT_LENGTH: usize = 16;

/// Hashes a password. A salt may start with `rounds=N$`; without one, a random one is drawn.
pub(super) fn hash(password: &str, salt: Option<&str>, algorithm: &str) -> Result<String> {
    let setting = salt.map_or_else(random_salt, |salt| Ok(salt.to_owned()))?;
    let (rounds, salt) = match setting.strip_prefix("rounds=").and_then(|rest| rest.split_once('$')) {
        Some((rounds, salt)) => (Some(rounds.parse().unwrap_or(0)), salt),
        None => (None, setting.as_str()),
    };
    let params = Params::new(rounds.unwrap_or(Params::RECOMMENDED_ROUNDS))
        .map_err(|_| error!("the salt has an invalid number of rounds"))?;
    let salt = salt.split('$').next().unwrap_or_default();
    let salt = &salt[..salt.floor_char_boundary(SALT_LENGTH)];
    let (id, digest) = match algorithm {
        "sha512" => (6, encode(&sha512_crypt(password.as_bytes(), salt.as_bytes(), params), <[u8]>::rotate_left)),
        "sha256" => (5, encode(&sha256_crypt(password.as_bytes(), salt.as_bytes(), params), <[u8]>::rotate_right)),
        _ => bail!("Natron does not support the password algorithm `{algorithm}`; use sha512 or sha256"),
    };
    Ok(format!("${id}${}{salt}${digest}", rounds.map(|rounds| format!("rounds={rounds}$")).unwrap_or_default()))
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

/// The format takes a byte from each third of the digest at a time, turning each triple one place further than the
/// last, and then the bytes left over. Each group is written six bits at a time, lowest first.
fn encode(digest: &[u8], turn: fn(&mut [u8], usize)) -> String {
    let third = digest.len() / 3;
    let triple = |at: usize| {
        let mut bytes = vec![digest[at], digest[at + third], digest[at + 2 * third]];
        turn(&mut bytes, at % 3);
        bytes
    };
    let groups = (0..third).map(triple).chain([digest[3 * third..].iter().rev().copied().collect()]);
    let digits = |group: Vec<u8>| {
        let bits = group.iter().fold(0, |bits, byte| bits << 8 | usize::from(*byte));
        (0..=group.len()).map(move |place| char::from(ALPHABET[bits >> (6 * place) & 63]))
    };
    groups.flat_map(digits).collect()
}
