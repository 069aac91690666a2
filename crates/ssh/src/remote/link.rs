//! The controller, as a job's session sees it: a master, and a state tree.
//!
//! Each question costs a round trip. So the first also asks about all that the same job read the last time, and one
//! about a file of a listed directory asks about the files after it. That is only a hint: the answers are fresh, and a
//! job gets whatever else it asks for.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use natron_api::{Files, Listing, Master, PillarRequest};
use natron_config::MinionConfig;
use natron_data::digest::Algorithm;
use natron_data::msgpack::Packed;
use natron_data::{Dict, Result, Value, bail, error};
use natron_ipc::frame;
use natron_minion::{FileCache, FileVersion};

use super::channel::Channel;
use crate::protocol::{Answer, Item, Question, Task, Work};

/// How many files of a listing are asked about together.
const READ_AHEAD: usize = 256;

pub(super) struct Link {
    me: Weak<Self>,
    channel: Rc<Channel>,
    tree_options: Packed,
    environments: Vec<String>,
    has_master_tops: bool,
    cache: FileCache,
    /// The file that lists what this job read the last time, and that list.
    memory: (PathBuf, BTreeSet<Item>),
    /// What is to be asked about with the next question.
    expected: RefCell<BTreeSet<Item>>,
    /// Answers that the job has yet to use.
    early: RefCell<BTreeMap<Item, Result<Answer>>>,
    /// The tree is on another machine, so these hold for the whole job.
    found: RefCell<BTreeMap<Item, Option<PathBuf>>>,
    listings: RefCell<BTreeMap<Item, Rc<Listing>>>,
}

impl Link {
    pub fn new(channel: Rc<Channel>, task: &Task, config: &MinionConfig) -> Rc<Self> {
        let job = match &task.work {
            Work::Call { function, arguments } if function.starts_with("state.") => {
                arguments.view().texts().next().unwrap_or("highstate")
            }
            _ => "",
        };
        let file = config.cachedir.join("last-read").join(&Algorithm::Sha256.hex(job.as_bytes())[..16]);
        let last_read: BTreeSet<Item> = File::open(&file).and_then(frame::read).unwrap_or_default();
        Rc::new_cyclic(|me| Self {
            me: me.clone(),
            channel,
            tree_options: task.tree_options.clone(),
            environments: task.environments.clone(),
            has_master_tops: task.has_master_tops,
            cache: FileCache::new(&config.cachedir),
            expected: RefCell::new(last_read.clone()),
            memory: (file, last_read),
            early: RefCell::default(),
            found: RefCell::default(),
            listings: RefCell::default(),
        })
    }

    /// Notes what the job has read. If that fails, the next run is only slower.
    pub fn remember(&self) {
        let (file, last_read) = &self.memory;
        let read = BTreeSet::from_iter(self.found.borrow().keys().chain(self.listings.borrow().keys()).cloned());
        if read != *last_read {
            _ = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, frame::encode(&read)));
        }
    }

    /// Asks about all that is expected, and gives the answer to one more question.
    fn ask(&self, question: Question) -> Result<Answer> {
        let expected = self.expected.take();
        let questions = [question].into_iter().chain(expected.iter().map(|item| self.question(item)));
        let mut answers = self.channel.ask(questions.collect())?;
        self.early.borrow_mut().extend(expected.into_iter().zip(answers.drain(1..)));
        answers.remove(0)
    }

    fn question(&self, item: &Item) -> Question {
        let held = match item {
            Item::File { saltenv, path } => self.cache.place(saltenv, path).and_then(|copy| File::open(copy).ok()),
            Item::Listing { .. } => None,
        };
        Question::Tree(item.clone(), held.and_then(|mut copy| Algorithm::Sha256.hex_of(&mut copy).ok()))
    }

    fn answer(&self, item: &Item) -> Result<Answer> {
        let early = self.early.borrow_mut().remove(item);
        early.unwrap_or_else(|| {
            self.read_ahead(item);
            self.expected.borrow_mut().remove(item);
            self.ask(self.question(item))
        })
    }

    fn read_ahead(&self, item: &Item) {
        let Item::File { saltenv, path } = item else { return };
        let (early, found) = (self.early.borrow(), self.found.borrow());
        for (listed, listing) in self.listings.borrow().iter() {
            if matches!(listed, Item::Listing { saltenv: own, prefix } if own == saltenv && prefix.ends_with('/'))
                && let Ok(at) = listing.files.binary_search(path)
            {
                let file = |path: &String| Item::File { saltenv: saltenv.clone(), path: path.clone() };
                let next = listing.files[at..].iter().take(READ_AHEAD).map(file);
                self.expected
                    .borrow_mut()
                    .extend(next.filter(|own| !early.contains_key(own) && !found.contains_key(own)));
            }
        }
    }

    fn value(&self, question: Question) -> Result<Value> {
        let Answer::Value(value) = self.ask(question)? else { bail!("salt-ssh gave the wrong kind of answer") };
        value.view().value()
    }

    fn fetch(&self, item: &Item, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let Some(copy) = self.cache.place(saltenv, path) else { return Ok(None) };
        let Answer::File(served) = self.answer(item)? else {
            // A secret that is no longer served should not linger here.
            _ = fs::remove_file(&copy);
            return Ok(None);
        };
        let version = FileVersion { algorithm: Algorithm::Sha256, hash: served.hash, mode: Some(served.mode) };
        let is_current = self.cache.update(&copy, &version, |take| match &served.content {
            Some(content) => take(content),
            None => self.channel.download(saltenv, path, take),
        })?;
        if is_current { Ok(Some(copy)) } else { Err(error!("salt://{path} changed while it was being sent")) }
    }
}

impl Master for Link {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        match command {
            // The controller has made one for this job.
            natron_session::rollout::NEW_CONNECTION => Ok(true.into()),
            "_master_opts" => self.tree_options.view().value(),
            "_master_tops" if !self.has_master_tops => Ok(Dict::new().into()),
            _ => self
                .value(Question::Request { command: command.to_owned(), fields: Packed::from_value(&fields.into())? }),
        }
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        self.me.upgrade().map(|me| me as _)
    }

    fn pillar(&self, grains: &Dict, request: &PillarRequest) -> Option<Result<Dict>> {
        let ask = || {
            let question = Question::Pillar {
                grains: Packed::from_value(&grains.clone().into())?,
                saltenv: request.saltenv.clone(),
                pillarenv: request.pillarenv.clone(),
                overrides: Packed::from_value(&request.overrides.clone().into())?,
            };
            self.value(question)?.as_dict().cloned().ok_or_else(|| error!("salt-ssh failed to compile pillar"))
        };
        Some(ask())
    }
}

impl Files for Link {
    fn environments(&self) -> Vec<String> {
        self.environments.clone()
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let item = Item::File { saltenv: saltenv.to_owned(), path: path.to_owned() };
        // A state may have cleared the cache.
        let known = self.found.borrow().get(&item).filter(|copy| copy.as_ref().is_none_or(|own| own.exists())).cloned();
        match known {
            Some(copy) => Ok(copy),
            None => self
                .fetch(&item, saltenv, path)
                .inspect(|copy| drop(self.found.borrow_mut().insert(item, copy.clone()))),
        }
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let item = Item::Listing { saltenv: saltenv.to_owned(), prefix: prefix.to_owned() };
        if let Some(listing) = self.listings.borrow().get(&item) {
            return Ok(listing.clone());
        }
        let Answer::Listing { files, dirs, empty_dirs, links } = self.answer(&item)? else {
            bail!("salt-ssh failed to list the environment '{saltenv}'");
        };
        let listing = Rc::new(Listing { files, dirs, empty_dirs, links });
        self.listings.borrow_mut().insert(item, listing.clone());
        Ok(listing)
    }
}
