//! Passwords in a file: plain lines of fields, or Apache's `htpasswd` and `htdigest`.

use natron_data::digest::{self, Algorithm};
use natron_data::{Dict, Result, bail, error};

/// `options` are the backend's entries in `external_auth`, of which those after a `^` describe the file.
pub(super) fn check(options: &Dict, name: &str, password: &str) -> Result<bool> {
    let option = |key: &str, usual: &str| {
        options.get(&*format!("^{key}")).map_or_else(|| usual.to_owned(), |own| own.to_string())
    };
    let path = option("filename", "");
    let text =
        std::fs::read_to_string(&path).map_err(|cause| error!("cannot read the `^filename` {path:?}: {cause}"))?;
    let lines = || natron_data::text::without_bom(&text).lines().map(str::trim);
    let after = |start: String| lines().find_map(|line| line.strip_prefix(&start)).filter(|_| !name.contains(':'));
    let (stored, offered) = match option("filetype", "text").as_str() {
        "text" => {
            let place = |key, usual| option(key, usual).parse::<usize>().ok()?.checked_sub(1);
            let (Some(name_at), Some(password_at)) = (place("username_field", "1"), place("password_field", "2"))
            else {
                bail!("`^username_field` and `^password_field` count from 1");
            };
            let separator = option("field_separator", ":");
            let own = lines().find(|line| line.split(&separator).nth(name_at) == Some(name));
            let offered = match option("hashtype", "plaintext").as_str() {
                "plaintext" => password.to_owned(),
                algorithm => algorithm.parse::<Algorithm>()?.hex(password.as_bytes()),
            };
            (own.and_then(|line| line.split(&separator).nth(password_at)), offered)
        }
        "htdigest" => {
            let start = format!("{name}:{}:", option("realm", ""));
            (after(start.clone()), Algorithm::Md5.hex(format!("{start}{password}").as_bytes()))
        }
        "htpasswd" => {
            let stored = after(format!("{name}:"));
            (stored, stored.map(|stored| hashed_like(stored, password)).transpose()?.unwrap_or_default())
        }
        other => bail!("the `^filetype` is `{other}`, not `text`, `htpasswd` or `htdigest`"),
    };
    Ok(stored.is_some_and(|stored| !stored.is_empty() && digest::same(stored.as_bytes(), offered.as_bytes())))
}

fn hashed_like(stored: &str, password: &str) -> Result<String> {
    match stored.strip_prefix("$apr1$") {
        Some(rest) => Ok(apache_md5(password.as_bytes(), rest.split('$').next().unwrap_or_default())),
        None if stored.starts_with("{SHA}") => {
            Ok(format!("{{SHA}}{}", digest::base64(&Algorithm::Sha1.digest(password.as_bytes()))))
        }
        // bcrypt, SHA-crypt and the rest. A hash that the system does not know matches no password.
        None => Ok(natron_host::crypt(password, stored)?.unwrap_or_default()),
    }
}

/// MD5-crypt under Apache's name, which is what `htpasswd` writes by default, and which the system lacks.
fn apache_md5(password: &[u8], salt: &str) -> String {
    const DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let md5 = |parts: &[&[u8]]| Algorithm::Md5.digest(&parts.concat());
    let stretched =
        Vec::from_iter(md5(&[password, salt.as_bytes(), password]).into_iter().cycle().take(password.len()));
    let bits = std::iter::successors(Some(password.len()), |length| Some(length >> 1)).take_while(|length| *length > 0);
    let marks = Vec::from_iter(bits.map(|length| if length & 1 == 1 { 0 } else { password[0] }));
    let sum = (0..1000).fold(md5(&[password, b"$apr1$", salt.as_bytes(), &stretched, &marks]), |sum, round| {
        let (first, last) = if round % 2 == 1 { (password, &sum[..]) } else { (&sum[..], password) };
        let unless_every = |period, part| if round % period == 0 { &[][..] } else { part };
        md5(&[first, unless_every(3, salt.as_bytes()), unless_every(7, password), last])
    });
    let mut hash = format!("$apr1${salt}$");
    for places in [&[0, 6, 12][..], &[1, 7, 13], &[2, 8, 14], &[3, 9, 15], &[4, 10, 5], &[11]] {
        let number = places.iter().fold(0, |number, place| number << 8 | usize::from(sum[*place]));
        hash.extend((0..=places.len()).map(|digit| char::from(DIGITS[number >> (6 * digit) & 63])));
    }
    hash
}

#[cfg(test)]
mod tests {
    use natron_data::dict;

    use super::*;

    #[test]
    fn each_kind_of_hash_takes_only_its_password() {
        // From `openssl passwd`, and Python's `hashlib` and `crypt`.
        let lines = [
            ("htpasswd", "ann:$apr1$pepper12$Xo0tqXld9CDEj8NfhjggS."),
            ("htpasswd", "ann:{SHA}lAazD9IvEVYH4dAp7K3CulDypkw="),
            ("htpasswd", "ann:$2y$05$abcdefghijklmnopqrstuuMKNYVcuLj7qMCf22QOPlNxrdHLs23Ba"),
            ("htdigest", "ann:salt:32776190f4d74a5c99b3369df7a1ad55"),
            ("text", "ann:open 芝麻"),
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        for (filetype, line) in lines {
            std::fs::write(&file, format!("\u{feff}{line}\r\nlocked:*0\r\nempty:\r\n")).unwrap();
            let options = dict! { "^filename" => file.path().to_str(), "^filetype" => filetype, "^realm" => "salt" };
            let takes = |name, password| check(&options, name, password).unwrap();
            assert!(takes("ann", "open 芝麻"), "{line}");
            assert!(
                !takes("ann", "open") && !takes("bob", "open 芝麻") && !takes("empty", "") && !takes("locked", ""),
                "{line}"
            );
        }
    }
}
