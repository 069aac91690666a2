//! The state tree, as a host may read it.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;

use natron_api::{Files, Listing, Stamp};
use natron_config::MasterConfig;
use natron_data::digest::Algorithm;
use natron_data::{Result, error};
use natron_git::Upstream;
use natron_host::failure;
use serde_bytes::ByteBuf;

use super::{Site, locked};
use crate::protocol::{Answer, Item, Piece, Version};

/// A file up to this size travels with its hash, and a larger one in pieces of this size.
const PIECE: u64 = 1 << 20;

/// The most content in one reply.
const REPLY: u64 = 16 << 20;

pub(super) struct Tree<'a> {
    site: &'a Site,
    config: &'a MasterConfig,
    files: Rc<dyn Files>,
    /// What is left of [`REPLY`].
    room: Cell<u64>,
}

impl<'a> Tree<'a> {
    /// The first to open it fetches the git remotes, of pillar too. All hosts then get the same commits.
    pub fn open(site: &'a Site, config: &'a MasterConfig) -> Result<Self> {
        let upstreams = Upstream::all(&config.opts)?;
        site.tree.get_or_init(|| {
            for problem in upstreams.iter().filter_map(|upstream| upstream.fetch().err()) {
                tracing::error!("{problem}");
            }
        });
        let files = natron_session::Session::served_by(&config.for_minion(&config.id)?)?;
        Ok(Self { site, config, files, room: Cell::new(0) })
    }

    /// Salt lists `base` first, and the rest in order.
    pub fn environments(&self) -> Vec<String> {
        let mut names = self.files.environments();
        names.sort_by_key(|name| (name != "base", name.clone()));
        names
    }

    /// The job's own environment, or else those of `file_roots`. A branch in git must not change what others run.
    pub fn python_environments(&self, saltenv: Option<String>) -> Vec<String> {
        let roots = self.config.opts.get_dict("file_roots").unwrap_or_default();
        let is_usual = |name: &String| name == "base" || (roots.contains(name.as_str()) && name != "__env__");
        saltenv.map_or_else(|| self.environments().into_iter().filter(is_usual).collect(), |name| vec![name])
    }

    pub fn has_python(&self, environments: &[String]) -> Result<bool> {
        let listings = environments.iter().map(|saltenv| self.files.list(saltenv, "_")).collect::<Result<Vec<_>>>()?;
        Ok(listings.iter().any(|listing| listing.files.iter().any(|path| path.ends_with(".py"))))
    }

    pub fn begin_reply(&self) {
        self.room.set(REPLY);
    }

    pub fn answer(&self, item: &Item, held: Option<&str>) -> Result<Answer> {
        match item {
            Item::Listing { saltenv, prefix } => {
                let Listing { files, dirs, empty_dirs, links } = Rc::unwrap_or_clone(self.files.list(saltenv, prefix)?);
                Ok(Answer::Listing { files, dirs, empty_dirs, links })
            }
            Item::File { saltenv, path } => match self.files.find(saltenv, path)? {
                Some(local) => {
                    self.version(&local, held).map(Answer::File).map_err(|why| failure("read", &local, &why))
                }
                None => Ok(Answer::Missing),
            },
        }
    }

    fn version(&self, local: &PathBuf, held: Option<&str>) -> io::Result<Version> {
        let mut file = File::open(local)?;
        let own = file.metadata()?;
        let (mode, stamp) = (own.mode() & 0o7777, Stamp::from(&own));
        if own.len() > PIECE {
            let known = locked(&self.site.hashes).get(local).filter(|(seen, _)| *seen == stamp).cloned();
            let hash = known.map_or_else(|| Algorithm::Sha256.hex_of(&mut file), |(_, hash)| Ok(hash))?;
            locked(&self.site.hashes).insert(local.clone(), (stamp, hash.clone()));
            return Ok(Version { hash, mode, content: None });
        }
        let mut content = Vec::with_capacity(own.len() as usize);
        file.read_to_end(&mut content)?;
        let hash = Algorithm::Sha256.hex(&content);
        let room = self.room.get().checked_sub(content.len() as u64).filter(|_| held != Some(&hash));
        room.into_iter().for_each(|room| self.room.set(room));
        Ok(Version { hash, mode, content: room.map(|_| ByteBuf::from(content)) })
    }

    /// Sends a whole file, without waiting for the host between its pieces.
    pub fn stream(&self, saltenv: &str, path: &str, send: &mut dyn FnMut(&Piece) -> io::Result<()>) -> io::Result<()> {
        let open = || {
            let local = self.files.find(saltenv, path)?.ok_or_else(|| error!("salt://{path} has gone"))?;
            File::open(&local).map_err(|cause| failure("read", &local, &cause))
        };
        let file = match open() {
            Ok(file) => file,
            Err(problem) => return send(&Err(problem)),
        };
        loop {
            let mut bytes = Vec::new();
            let read = (&file).take(PIECE).read_to_end(&mut bytes);
            let is_last = !matches!(read, Ok(1..));
            send(&read.map(|_| bytes.into()).map_err(|cause| error!("cannot read salt://{path}: {cause}")))?;
            if is_last {
                return Ok(());
            }
        }
    }
}
