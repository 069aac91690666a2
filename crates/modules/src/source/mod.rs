//! Getting the file that a `source` names: from the state tree, this machine or a web server.

mod checksum;
mod client;
mod http;
mod signature;

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) use checksum::{Checksum, HashType, hash_file};
pub use client::tls_client;
pub(crate) use client::{Certificates, agent};
pub use http::without_password;
pub(crate) use http::{Url, basic_authorization, reason};
use natron_api::{Args, Input, Params, Pipe, SaltUrl, Template};
use natron_data::{Dict, Kind, Result, Value, bail, error};

use self::signature::Signers;
use crate::Ctx;
use crate::file::paths::normalize;

/// The minion's `cachedir`.
pub(crate) fn cache_directory(ctx: &Ctx) -> PathBuf {
    ctx.opts().get_str("cachedir").as_deref().unwrap_or("/var/cache/salt/minion").into()
}

#[derive(Clone, Debug)]
pub(crate) enum Location {
    Tree { saltenv: String, path: String },
    Local(PathBuf),
    Web { saltenv: String, url: http::Url },
}

/// How a download is made.
#[derive(Clone, Params)]
pub(crate) struct Retrieval {
    /// Check the web server's certificate.
    #[default(true)]
    pub verify_ssl: bool,
    /// Ask the web server whether the cached copy is current, in place of checking a hash.
    #[default(false)]
    pub use_etag: bool,
}

impl Default for Retrieval {
    fn default() -> Self {
        Self { verify_ssl: true, use_etag: false }
    }
}

impl Location {
    pub fn parse(ctx: &Ctx, source: &str) -> Result<Self> {
        Self::parse_in(&ctx.saltenv(), source)
    }

    pub fn parse_in(saltenv: &str, source: &str) -> Result<Self> {
        if let Some(url) = SaltUrl::parse(source) {
            return Ok(Self::Tree { saltenv: url.saltenv.unwrap_or(saltenv).to_owned(), path: url.path.to_owned() });
        }
        match source.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            _ if source.starts_with('/') => Ok(Self::Local(source.into())),
            Some((scheme, path)) if scheme == "file" => Ok(Self::Local(Path::new("/").join(path))),
            Some((scheme, _)) if scheme == "http" || scheme == "https" => {
                Ok(Self::Web { saltenv: saltenv.to_owned(), url: http::Url(source.to_owned()) })
            }
            Some((scheme, _)) => bail!("Natron does not support {scheme}:// sources"),
            None => Err(error!("the source {source} is neither a URL nor an absolute path")
                .hint(format!("a file of the state tree is written salt://{source}"))),
        }
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        let path = match self {
            Self::Tree { path, .. } => path,
            Self::Local(path) => path.to_str().unwrap_or_default(),
            Self::Web { url, .. } => url.path(),
        };
        path.rsplit('/').next().unwrap_or_default()
    }

    /// Where a download of it is kept.
    pub fn cache_path(&self, ctx: &Ctx) -> Option<PathBuf> {
        if let Self::Web { saltenv, url } = self { Some(url.cache_path(ctx, saltenv)) } else { None }
    }

    /// Where Salt keeps its copy. Natron reads a file of the tree in place, unless `file.cached` asks for one.
    pub fn kept_copy(&self, ctx: &Ctx) -> Option<PathBuf> {
        let Self::Tree { saltenv, path } = self else { return self.cache_path(ctx) };
        Some(cache_directory(ctx).join(format!("files{}", normalize(&format!("/{saltenv}/{path}")))))
    }

    fn exists(&self, ctx: &Ctx, retrieval: &Retrieval) -> Result<bool> {
        match self {
            Self::Tree { saltenv, path } => Ok(ctx.files().find(saltenv, path)?.is_some()),
            Self::Local(path) => Ok(ctx.host().exists(path)),
            Self::Web { url, .. } => url.exists(ctx, retrieval.verify_ssl),
        }
    }

    /// Where its current content can be read on this machine. Nothing is verified.
    pub fn fetch_latest(&self, ctx: &Ctx, retrieval: &Retrieval) -> Result<PathBuf> {
        match self {
            Self::Tree { saltenv, path } => {
                let found = ctx.files().find(saltenv, path)?;
                found.ok_or_else(|| {
                    error!("Source file {self} not found in saltenv '{saltenv}'").concerning(&self.to_string())
                })
            }
            Self::Local(path) if ctx.host().exists(path) => Ok(path.clone()),
            Self::Local(_) => Err(error!("Local file source {self} does not exist")
                .concerning(&self.to_string())
                .with_kind(Kind::Missing)),
            Self::Web { saltenv, url } => {
                let cached = url.cache_path(ctx, saltenv);
                ctx.host().on_real_machine(|| url.download(ctx, &cached, retrieval.verify_ssl, retrieval.use_etag))?;
                Ok(cached)
            }
        }
    }

    /// Renders the copy of it at `local` with one template engine. A binary file stays as it is.
    pub fn render(&self, ctx: &Ctx, local: &Path, engine: &str, context: &Dict) -> Result<Vec<u8>> {
        let (input, saltenv) = match self {
            Self::Tree { saltenv, path } => (Input::Served { path, local }, saltenv.as_str().into()),
            _ => (Input::Local(local), ctx.saltenv()),
        };
        let rendered =
            ctx.render(&Template { input, pipe: Pipe::Engine(engine), saltenv: &saltenv, sls: None, context })?;
        Ok(if let Value::Bytes(binary) = rendered { binary.to_vec() } else { rendered.to_string().into_bytes() })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tree { path, .. } => write!(f, "salt://{path}"),
            Self::Local(path) => path.display().fmt(f),
            Self::Web { url, .. } => url.fmt(f),
        }
    }
}

/// How a source is checked.
#[derive(Clone, Params)]
pub(crate) struct Verification {
    /// The source's digest, as `DIGEST` or `TYPE=DIGEST`, or the path or URL of a list of them. A download needs it.
    #[source]
    pub source_hash: Option<String>,
    /// The name to look for in that list.
    pub source_hash_name: Option<String>,
    /// Do not check the source's hash. A download is then made only once.
    #[default(false)]
    pub skip_verify: bool,
    /// Where the source's signature is, or true if it is inside it.
    pub signature: Option<Value>,
    /// Where the signature of the list of digests is, or true if it is inside it.
    pub source_hash_sig: Option<Value>,
    pub signers: Signers,
    pub retrieval: Retrieval,
}

impl Verification {
    /// For a source that needs no hash, but is held to one that is given.
    pub fn by_hash(hash: Option<&str>) -> Result<Self> {
        // Asking the server about its copy is what lets a download go without a hash.
        Args::default().with("source_hash", hash).with("use_etag", hash.is_none()).bind()
    }

    /// What `source_hash` gives for a source of this name.
    pub fn checksum(&self, ctx: &Ctx, target: &Path, source_name: &str) -> Result<Option<Checksum>> {
        let Verification { source_hash, source_hash_name, source_hash_sig, signers, retrieval, .. } = self;
        let Some(given) = source_hash.as_deref().filter(|given| !given.is_empty()) else { return Ok(None) };
        if !given.starts_with('/') && !given.contains("://") {
            return Checksum::parse(given).map(Some);
        }
        let place = Location::parse(ctx, given)?;
        let list = place.fetch_latest(ctx, retrieval)?;
        if let Some(signature) = source_hash_sig.as_ref().filter(|it| it.is_truthy()) {
            signers.verify(ctx, &list, signature, retrieval)?;
        }
        let target = target.file_name().unwrap_or_default().to_string_lossy();
        let names = [source_hash_name.as_deref().unwrap_or_default(), &target, source_name];
        let found = Checksum::find(&String::from_utf8_lossy(&ctx.host().read(list)?), &names);
        found.map(Some).ok_or_else(|| error!("{place} lists no hash"))
    }
}

/// One source, with what it must hash to.
pub(crate) struct Source {
    pub location: Location,
    /// As it was written.
    pub text: String,
    pub checksum: Option<Checksum>,
    pub checks: Verification,
}

impl Source {
    /// Takes the one source given, or the first of a list that exists. `target` is where its content will go.
    pub fn choose(ctx: &Ctx, source: &Value, checks: &Verification, target: &Path) -> Result<Self> {
        let mut checks = checks.clone();
        let text = match source.to_vec() {
            Some(candidates) => first_existing(ctx, &candidates, &mut checks)?,
            None if source.as_str().is_some() => source.to_string(),
            None => bail!("`source` must be text or a list, not {}", source.describe()),
        };
        let mut source = Self { location: Location::parse(ctx, &text)?, text, checksum: None, checks };
        // The state tree is trusted, as it holds the hash too.
        if !source.checks.skip_verify && !matches!(source.location, Location::Tree { .. }) {
            source.checksum = source.checks.checksum(ctx, target, source.location.file_name())?;
        }
        Ok(source)
    }

    /// Has `source_hash` apply to a file of the tree too.
    pub fn held_to_its_hash(mut self, ctx: &Ctx) -> Result<Self> {
        if self.checksum.is_none() && !self.checks.skip_verify {
            self.checksum = self.checks.checksum(ctx, Path::new(""), self.location.file_name())?;
        }
        Ok(self)
    }

    /// Where its verified content can be read on this machine.
    pub fn fetch(&self, ctx: &Ctx) -> Result<PathBuf> {
        let host = ctx.host();
        let Verification { skip_verify, signature, signers, retrieval, .. } = &self.checks;
        let cached = self.location.cache_path(ctx);
        if cached.is_some() && self.checksum.is_none() && !skip_verify && !retrieval.use_etag {
            let problem = error!("Unable to verify upstream hash of source file {}", self.location);
            return Err(problem.hint("set `source_hash`, or set `skip_verify` to True"));
        }
        let is_current = |cached: &PathBuf| match &self.checksum {
            Some(checksum) => checksum.matches(host, cached),
            None => !retrieval.use_etag && host.is_file(cached),
        };
        let local = cached.filter(is_current).map_or_else(|| self.fetch_and_compare(ctx), Ok)?;
        if let Some(signature) = signature.as_ref().filter(|it| it.is_truthy()) {
            signers.verify(ctx, &local, signature, retrieval).inspect_err(|_| self.forget(ctx))?;
        }
        Ok(local)
    }

    /// As [`Source::fetch`], but a download that has no hash is made again.
    pub fn fetch_afresh(&self, ctx: &Ctx) -> Result<PathBuf> {
        if self.checks.skip_verify {
            self.location.fetch_latest(ctx, &self.checks.retrieval)?;
        }
        self.fetch(ctx)
    }

    fn fetch_and_compare(&self, ctx: &Ctx) -> Result<PathBuf> {
        let local = self.location.fetch_latest(ctx, &self.checks.retrieval)?;
        let Some(Checksum { algorithm, digest }) = &self.checksum else { return Ok(local) };
        let actual = hash_file(ctx.host(), *algorithm, &local)?;
        if actual != *digest {
            self.forget(ctx);
            let kind = algorithm.name();
            let place = &self.location;
            bail!("Specified {kind} checksum for {place} ({digest}) does not match actual checksum ({actual})");
        }
        Ok(local)
    }

    /// Removes its download from the cache. A preview keeps it, since the overlay may refer to it.
    pub fn forget(&self, ctx: &Ctx) {
        if let Some(cached) = self.location.cache_path(ctx) {
            let _ = ctx.host().remove(cached);
        }
    }
}

/// A candidate is a source, or a dict of one source and its hash.
fn first_existing(ctx: &Ctx, candidates: &[Value], checks: &mut Verification) -> Result<String> {
    let mut kind = Kind::General;
    for candidate in candidates {
        let with_hash = candidate.as_dict().and_then(|entry| entry.items().into_iter().next());
        let (source, hash) = with_hash.unwrap_or_else(|| (candidate.clone(), Value::None));
        // Lists built by templates often hold entries that name nothing.
        let Some(source) = source.as_str().filter(|it| it.starts_with('/') || it.contains("://")) else { continue };
        let location = Location::parse(ctx, source)?;
        if location.exists(ctx, &checks.retrieval)? {
            checks.source_hash = hash.is_truthy().then(|| hash.to_string()).or(checks.source_hash.take());
            return Ok(source.to_owned());
        }
        if !matches!(location, Location::Tree { .. }) {
            kind = Kind::Missing;
        }
    }
    Err(error!("none of the specified sources were found").blaming("source").with_kind(kind))
}

/// The variables of a template.
#[derive(Clone, Default, Params)]
pub(crate) struct Variables {
    /// Variables for the template.
    pub context: Option<Dict>,
    /// Variables for the template, which `context` overrides.
    pub defaults: Option<Dict>,
}

impl Variables {
    /// Adds them to `base`, which they override.
    pub fn over(&self, base: Dict) -> Dict {
        for variables in self.defaults.iter().chain(&self.context) {
            base.update(variables);
        }
        base
    }
}

pub(crate) fn render_text(ctx: &Ctx, text: &str, engine: &str, context: &Dict) -> Result<String> {
    let template =
        Template { input: Input::Text(text), pipe: Pipe::Engine(engine), saltenv: &ctx.saltenv(), sls: None, context };
    Ok(ctx.render(&template)?.to_string())
}
