//! Checking a password against what the server stores, without signing in.

use natron_data::digest::{Algorithm, same};

pub const NATIVE: &str = "mysql_native_password";

/// False also for a plugin whose hashes are not known here.
pub fn matches(plugin: &str, password: &str, stored: &str) -> bool {
    const SALT: usize = 20;
    let salted = |rest: &str, rounds| {
        let (salt, digest) = rest.as_bytes().split_at_checked(SALT)?;
        Some(same(sha_crypt(password.as_bytes(), salt, rounds).as_bytes(), digest.strip_prefix(b"$").unwrap_or(digest)))
    };
    let check = || match plugin {
        NATIVE | "" => {
            let hash = Algorithm::Sha1.hex(&Algorithm::Sha1.digest(password.as_bytes()));
            Some(same(hash.as_bytes(), stored.strip_prefix('*')?.to_lowercase().as_bytes()))
        }
        "caching_sha2_password" => {
            let (thousands, rest) = stored.strip_prefix("$A$")?.split_once('$')?;
            salted(rest, usize::from(u16::from_str_radix(thousands, 16).ok()?) * 1000)
        }
        "sha256_password" => salted(stored.strip_prefix("$5$")?, 5000),
        _ => None,
    };
    check().unwrap_or(false)
}

/// The digest of SHA-256-crypt. MySQL's salts are longer than the system's library and the crates for it take.
fn sha_crypt(password: &[u8], salt: &[u8], rounds: usize) -> String {
    const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let sha = |parts: &[&[u8]]| {
        let mut context = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
        parts.iter().for_each(|part| context.update(part));
        context.finish().as_ref().to_vec()
    };
    let stretch = |digest: &[u8], length| Vec::from_iter(digest.iter().copied().cycle().take(length));
    let alternate = sha(&[password, salt, password]);
    let bits = std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    let marks: Vec<_> = bits.map(|length| if length & 1 == 1 { &alternate } else { password }).collect();
    let first = sha(&[password, salt, &stretch(&alternate, password.len()), &marks.concat()]);
    let password = stretch(&sha(&[&password.repeat(password.len())]), password.len());
    let salt = stretch(&sha(&[&salt.repeat(16 + usize::from(first[0]))]), salt.len());
    let sum = (0..rounds).fold(first, |sum, round| {
        let (head, tail) = if round % 2 == 1 { (&password, &sum) } else { (&sum, &password) };
        let unless_every = |period, part| if round % period == 0 { &[][..] } else { part };
        sha(&[head, unless_every(3, &salt), unless_every(7, &password), tail])
    });
    let triples = (0..10).map(|group| (0..3).map(|place| (group * 21 + place * 10) % 30).collect::<Vec<usize>>());
    let mut digest = String::new();
    for places in triples.chain([vec![31, 30]]) {
        let number = places.iter().fold(0, |number, place| number << 8 | usize::from(sum[*place]));
        digest.extend((0..=places.len()).map(|digit| char::from(DIGITS[number >> (6 * digit) & 63])));
    }
    digest
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_salt_gives_what_the_system_does() {
        for password in ["a", "open sesame", &"long ".repeat(9)] {
            let hash = natron_host::crypt(password, "$5$pepper").unwrap().unwrap();
            assert_eq!(format!("$5$pepper${}", super::sha_crypt(password.as_bytes(), b"pepper", 5000)), hash);
        }
    }
}
