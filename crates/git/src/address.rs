//! A remote's address.

use natron_data::posix::url_unquote;

/// A remote's address, with any name and password of an HTTP one taken out.
pub(crate) struct Address {
    pub url: String,
    pub user: Option<String>,
    pub password: Option<String>,
}

impl Address {
    pub fn parse(written: &str) -> Self {
        let split = || {
            let (scheme, rest) = written.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
            let (account, _) = rest.split('/').next()?.rsplit_once('@')?;
            let (user, password) = account.split_once(':').unwrap_or((account, ""));
            let url = format!("{scheme}://{}", &rest[account.len() + 1..]);
            Some(Self { url, user: Some(url_unquote(user)), password: Some(url_unquote(password)) })
        };
        split().unwrap_or_else(|| Self { url: written.to_owned(), user: None, password: None })
    }
}
