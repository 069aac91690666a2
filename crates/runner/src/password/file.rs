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
            (stored, stored.map(|stored| natron_host::htpasswd_hash(stored, password)).transpose()?.unwrap_or_default())
        }
        other => bail!("the `^filetype` is `{other}`, not `text`, `htpasswd` or `htdigest`"),
    };
    Ok(stored.is_some_and(|stored| !stored.is_empty() && digest::same(stored.as_bytes(), offered.as_bytes())))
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
