//! The binaries that can be sent to hosts: this one, and those for other architectures.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use natron_config::expand_home;
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result};
use natron_host::failure;
use natron_master::pki::{private_directory, write_whole};

/// How long a build's hash and compressed copy are kept.
const KEPT: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct Builds {
    /// Where those for other architectures are looked for.
    pub directory: PathBuf,
    pub all: Vec<Build>,
}

pub(crate) struct Build {
    /// As `uname -m` prints it.
    pub architecture: String,
    /// SHA-256.
    pub hash: String,
    pub size: u64,
    path: PathBuf,
    cache: PathBuf,
    compressed: OnceLock<Option<Vec<u8>>>,
    plain: OnceLock<Result<Vec<u8>>>,
}

impl Builds {
    /// A directory that is named also stands in for this program, which may need a newer C library than hosts have.
    pub fn find(opts: &Dict, cache: &Path) -> Result<Self> {
        let named = opts.get_str("ssh_builds_dir").map(|directory| expand_home(&directory));
        if let Some(directory) = &named {
            directory.read_dir().map_err(|cause| failure("read", directory, &cause))?;
        }
        let beside = || std::env::current_exe().ok()?.parent().map(Path::to_owned);
        let directory = named.clone().or_else(beside).unwrap_or_default();
        let own = std::env::consts::ARCH;
        let mut all = Vec::new();
        for architecture in ["x86_64", "aarch64", "ppc64le", "riscv64", "s390x"] {
            let path = directory.join(format!("natron-{architecture}"));
            if path.is_file() && (architecture != own || named.is_some()) {
                all.push(Build::at(&path, architecture, cache)?);
            }
        }
        if all.iter().all(|build| build.architecture != own) {
            // That is still this program after an upgrade has replaced its file.
            all.push(Build::at("/proc/self/exe".as_ref(), own, cache)?);
        }
        Ok(Self { directory, all })
    }
}

impl Build {
    fn at(path: &Path, architecture: &str, cache: &Path) -> Result<Self> {
        let unreadable = |cause| failure("read", path, &cause);
        let mut file = File::open(path).map_err(unreadable)?;
        let own = file.metadata().map_err(unreadable)?;
        let note =
            cache.join(format!("{}-{}-{}-{}.{}", own.dev(), own.ino(), own.size(), own.ctime(), own.ctime_nsec()));
        let hash = match fs::read_to_string(&note) {
            Ok(hash) if hash.len() == 64 => hash,
            _ => {
                let hash = Algorithm::Sha256.hex_of(&mut file).map_err(unreadable)?;
                prune(cache);
                // A cache that cannot be written costs only time.
                _ = private_directory(cache).and_then(|()| write_whole(&note, &hash, 0o600, false));
                hash
            }
        };
        Ok(Self {
            architecture: architecture.to_owned(),
            cache: cache.join(format!("{hash}.gz")),
            hash,
            size: own.size(),
            path: path.to_owned(),
            compressed: OnceLock::new(),
            plain: OnceLock::new(),
        })
    }

    /// The first host that needs it has it compressed, and the others wait. There is none without `gzip`.
    pub fn compressed(&self) -> Option<&[u8]> {
        let compress = || {
            let mut gzip = Command::new("gzip");
            let done = gzip.arg("-1").stdin(File::open(&self.path).ok()?).stderr(Stdio::null()).output().ok()?;
            let bytes = done.status.success().then_some(done.stdout)?;
            _ = write_whole(&self.cache, &bytes, 0o600, false);
            Some(bytes)
        };
        self.compressed.get_or_init(|| fs::read(&self.cache).ok().or_else(compress)).as_deref()
    }

    pub fn plain(&self) -> Result<&[u8]> {
        let read = || fs::read(&self.path).map_err(|cause| failure("read", &self.path, &cause));
        self.plain.get_or_init(read).as_deref().map_err(Clone::clone)
    }

    /// It did not arrive whole, which may be the fault of the compressed copy.
    pub fn distrust_cache(&self) {
        _ = fs::remove_file(&self.cache);
    }
}

fn prune(cache: &Path) {
    for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|own| own.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT) {
            _ = fs::remove_file(entry.path());
        }
    }
}
