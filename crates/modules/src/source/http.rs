//! Downloads, which are kept in the minion's cache.

use std::path::{Path, PathBuf};

use natron_data::digest::{self, Algorithm};
use natron_data::posix::url_unquote;
use natron_data::{Diagnostic, Kind, Result, error};
use natron_host::{Attributes, Content};
use ureq::RequestBuilder;
use ureq::typestate::WithoutBody;

use super::agent;
use crate::Ctx;

/// An `http` or `https` address. It prints without its password or its query, which may hold a token.
#[derive(Clone, Debug)]
pub(crate) struct Url(pub String);

struct Parts<'a> {
    scheme: &'a str,
    /// `user:password`, or empty.
    account: &'a str,
    /// With its port.
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

impl Url {
    fn parts(&self) -> Parts<'_> {
        let (scheme, rest) = self.0.split_once("://").unwrap_or_default();
        let rest = rest.split_once('#').map_or(rest, |(rest, _fragment)| rest);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (account, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        Parts { scheme, account, host, path, query }
    }

    pub(super) fn path(&self) -> &str {
        self.parts().path
    }

    /// Where Salt would keep it.
    pub fn cache_path(&self, ctx: &Ctx, saltenv: &str) -> PathBuf {
        const MAX_NAME: usize = 240;
        let Parts { host, path, query, .. } = self.parts();
        let index = if path.is_empty() || path.ends_with('/') { "/index" } else { "" };
        let dash = if query.is_empty() { "" } else { "-" };
        let place = format!("{saltenv}/{host}/{path}{index}{dash}{}", query.replace('/', "%2F"));
        let name = |name: &str| match name {
            "." | ".." => name.replace('.', "%2E"),
            _ if name.len() > MAX_NAME => Algorithm::Sha256.hex(name.as_bytes()),
            _ => name.to_owned(),
        };
        let mut cached = super::cache_directory(ctx).join("extrn_files");
        cached.extend(place.split('/').filter(|name| !name.is_empty()).map(name));
        cached
    }

    pub(super) fn exists(&self, ctx: &Ctx, verify_ssl: bool) -> Result<bool> {
        let answer = self.signed_in(agent(ctx, self, verify_ssl, &Default::default())?.head(self.escaped())).call();
        Ok(answer.inspect_err(|problem| tracing::info!("Passing over {self}: {}", reason(problem))).is_ok())
    }

    /// Replaces `cached` only with a whole download. With `use_etag`, the server may say that it is up to date.
    pub(super) fn download(&self, ctx: &Ctx, cached: &Path, verify_ssl: bool, use_etag: bool) -> Result<()> {
        const NOT_MODIFIED: u16 = 304;
        let host = ctx.host();
        let tag_file = cached.with_added_extension("etag");
        let mut request = self.signed_in(agent(ctx, self, verify_ssl, &Default::default())?.get(self.escaped()));
        if let Some(tag) = host.read_text(&tag_file).ok().filter(|_| use_etag && host.is_file(cached)) {
            request = request.header("If-None-Match", tag.trim());
        }
        let mut response = request.call().map_err(|problem| self.explain(&problem))?;
        tracing::debug!("Asked for {self}, which answered {}", response.status());
        if response.status() == NOT_MODIFIED && use_etag {
            return Ok(());
        }
        if !response.status().is_success() {
            return Err(self.explain(&ureq::Error::StatusCode(response.status().as_u16())));
        }
        host.make_dirs(cached.parent().unwrap_or(cached), Attributes::mode(0o700))?;
        let saved =
            host.write_over(cached, Content::Stream(&mut response.body_mut().as_reader()), Attributes::mode(0o600));
        saved.map_err(|problem| problem.context(format_args!("Failed to cache {self}")))?;
        match response.headers().get("etag").filter(|_| use_etag) {
            Some(tag) => host.write(tag_file, tag.as_bytes()),
            None if host.exists(&tag_file) => host.remove(tag_file),
            None => Ok(()),
        }
    }

    fn explain(&self, problem: &ureq::Error) -> Diagnostic {
        let kind = if is_malformed(problem) { Kind::General } else { Kind::Missing };
        error!("Failed to cache {self}: {}", reason(problem)).with_kind(kind)
    }

    /// The address as a request carries it: without its account, and with what a request line cannot hold escaped.
    pub fn escaped(&self) -> String {
        let Parts { scheme, host, path, query, .. } = self.parts();
        let mark = if query.is_empty() { "" } else { "?" };
        let mut address = format!("{scheme}://{host}");
        for byte in [path, mark, query].concat().bytes() {
            if byte.is_ascii_graphic() && !b"\"<>`".contains(&byte) {
                address.push(byte.into());
            } else {
                address += &format!("%{byte:02X}");
            }
        }
        address
    }

    /// The `Authorization` header for the account in the address, if it has one.
    pub fn authorization(&self) -> Option<String> {
        let account = Some(self.parts().account).filter(|account| !account.is_empty())?;
        let (user, password) = account.split_once(':').unwrap_or((account, ""));
        Some(basic_authorization(&url_unquote(user), &url_unquote(password)))
    }

    fn signed_in(&self, request: RequestBuilder<WithoutBody>) -> RequestBuilder<WithoutBody> {
        match self.authorization() {
            Some(authorization) => request.header("Authorization", authorization),
            None => request,
        }
    }
}

pub(crate) fn basic_authorization(user: &str, password: &str) -> String {
    format!("Basic {}", digest::base64(format!("{user}:{password}").as_bytes()))
}

/// Text with the account of any address in it hidden.
pub fn without_password(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut hidden = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        let authority = rest.split(['/', ' ', '\n']).next().unwrap_or_default();
        // An SSH address names a user, who is no secret.
        let is_secret = |account: &str| account.contains(':') || !hidden.ends_with("ssh");
        match authority.rfind('@').filter(|end| is_secret(&rest[..*end])) {
            Some(end) => hidden += &format!("://<redacted>{}", &rest[end..]),
            None => hidden += &format!("://{rest}"),
        }
    }
    hidden
}

fn is_malformed(problem: &ureq::Error) -> bool {
    matches!(problem, ureq::Error::BadUri(_) | ureq::Error::Http(_))
}

/// Why a request failed. The library's words for a malformed address would quote it.
pub(crate) fn reason(problem: &ureq::Error) -> String {
    match problem {
        _ if is_malformed(problem) => "the address is malformed".to_owned(),
        ureq::Error::Io(cause) => cause.to_string(),
        _ => problem.to_string(),
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Parts { scheme, host, path, .. } = self.parts();
        write!(f, "{scheme}://{host}{path}")
    }
}
