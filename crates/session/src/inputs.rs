//! The one way by which the state tree, pillar and the master's answers reach a job. So they can be recorded in a
//! pin, or taken from one.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Files, Listing, Master, PillarRequest, SaltUrl, Stamp};
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, Result, Value, error};
use natron_engine::Program;
use natron_git::AT_REVISION;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::disk;
use crate::pin::{Call, Pin, digest, file_digest};

/// What a state has read: the digest of each thing's name, and of its content.
pub(crate) type Reads = Vec<(u64, u64)>;

/// Where a run's inputs come from.
#[derive(Clone, Default)]
pub(crate) enum Source {
    #[default]
    Live,
    /// The master, which has a git revision ready under this name.
    Revision(String),
    Pinned(Rc<Pin>),
}

pub(crate) struct Inputs {
    files: Rc<dyn Files>,
    master: Option<Rc<dyn Master>>,
    source: RefCell<Source>,
    pub recording: RefCell<Option<Pin>>,
    /// Those of the running state, if they are wanted, and whether its files are among them.
    pub reads: RefCell<Option<(Reads, bool)>>,
}

fn address(saltenv: &str, path: &str) -> String {
    format!("salt://{path}?saltenv={saltenv}")
}

fn unpinned(what: &str) -> Diagnostic {
    error!("{what} was not read when this run was pinned, so it cannot be read now")
}

impl Inputs {
    pub fn new(files: Rc<dyn Files>, master: Option<Rc<dyn Master>>) -> Self {
        Self { files, master, source: RefCell::default(), recording: RefCell::default(), reads: RefCell::default() }
    }

    /// Runs `body` on these inputs, and gives what it was given.
    pub fn record<T>(&self, call: &Call, source: Source, body: impl FnOnce() -> T) -> (T, Pin) {
        let outer =
            (self.source.replace(source), self.recording.replace(Some(Pin { call: call.clone(), ..Pin::default() })));
        let made = body();
        self.source.replace(outer.0);
        (made, self.recording.replace(outer.1).unwrap_or_default())
    }

    pub fn is_recording(&self) -> bool {
        self.recording.borrow().is_some()
    }

    fn environment(&self, name: &str) -> String {
        match &*self.source.borrow() {
            Source::Revision(revision) => format!("{name}{AT_REVISION}{revision}"),
            _ => name.to_owned(),
        }
    }

    fn answer<T: Serialize + DeserializeOwned>(&self, question: String, ask: impl FnOnce() -> Result<T>) -> Result<T> {
        let source = self.source.borrow().clone();
        let answer = match source {
            Source::Pinned(pin) => {
                let kind = question.split('\0').next().unwrap_or_default();
                disk::unpack(pin.answers.get(&question).ok_or_else(|| unpinned(kind))?.view())?
            }
            _ => ask()?,
        };
        if let Some(pin) = &mut *self.recording.borrow_mut() {
            pin.answers.entry(question).or_insert(disk::pack(&answer)?);
        }
        Ok(answer)
    }

    /// A live answer is passed on as it is, since packing would lose its source lines.
    fn value(&self, question: impl FnOnce() -> String, ask: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if !self.is_recording() {
            return ask();
        }
        let mut live = None;
        let packed: Packed = self.answer(question(), || Packed::from_value(live.insert(ask()?)))?;
        live.map_or_else(|| packed.view().value(), Ok)
    }

    /// `compile` is given the `pillarenv` to ask for.
    pub fn pillar(&self, request: &PillarRequest, compile: impl FnOnce(Option<&str>) -> Result<Dict>) -> Result<Dict> {
        let PillarRequest { saltenv, pillarenv, overrides } = request;
        let question =
            || format!("that pillar\0{saltenv:?} {pillarenv:?} {}", digest(format!("{overrides:?}").as_bytes()));
        let name = Some(self.environment(pillarenv.as_deref().unwrap_or_default())).filter(|name| !name.is_empty());
        let pillar = self.value(question, || compile(name.as_deref()).map(Value::from))?;
        Ok(pillar.as_dict().cloned().unwrap_or_default())
    }

    pub fn note_read(&self, name: &str, content: impl FnOnce() -> u64) {
        if let Some((reads, _)) = &mut *self.reads.borrow_mut() {
            reads.push((digest(name.as_bytes()), content()));
        }
    }

    /// Adds to the recording each `salt://` address in a program. A state may read its source only as it makes a change.
    pub fn record_sources(&self, program: &Program) {
        let mut pending = Vec::new();
        for chunk in program.declared() {
            let own = chunk.options.saltenv.as_deref().or(chunk.options.sls_saltenv.as_deref()).unwrap_or("base");
            pending.extend(chunk.low.values());
            while let Some(value) = pending.pop() {
                pending.extend(value.as_dict().map(|own| [own.keys(), own.values()].concat()).into_iter().flatten());
                pending.extend(value.as_list().map(|own| own.to_vec()).into_iter().flatten());
                // A script's address is followed by its arguments.
                let addresses = value.as_str().into_iter().flat_map(|text| [Some(text), text.split(' ').next()]);
                for url in addresses.flatten().filter_map(SaltUrl::parse) {
                    // The state fails by itself, if it comes to need what could not be read.
                    _ = self.read_all(url.saltenv.unwrap_or(own), url.path);
                }
            }
        }
    }

    fn read_all(&self, saltenv: &str, path: &str) -> Result<()> {
        if self.find(saltenv, path)?.is_none() {
            let directory = path.trim_end_matches('/');
            self.list(saltenv, directory)?;
            for file in &self.list(saltenv, &format!("{directory}/"))?.files {
                self.find(saltenv, file)?;
            }
        }
        Ok(())
    }

    fn find_and_record(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let (address, source) = (address(saltenv, path), self.source.borrow().clone());
        let found = match source {
            Source::Pinned(pin) => pin.files.get(&address).cloned().ok_or_else(|| unpinned(&address))?,
            _ => self.files.find(&self.environment(saltenv), path)?,
        };
        if let Some(pin) = &mut *self.recording.borrow_mut() {
            pin.files.entry(address).or_insert_with(|| found.clone());
        }
        Ok(found)
    }

    fn list_and_record(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let (files, dirs, empty_dirs, links) =
            self.answer(format!("the list of salt://{prefix}\0{saltenv}"), || {
                let Listing { files, dirs, empty_dirs, links } =
                    Rc::unwrap_or_clone(self.files.list(&self.environment(saltenv), prefix)?);
                Ok((files, dirs, empty_dirs, links))
            })?;
        Ok(Rc::new(Listing { files, dirs, empty_dirs, links }))
    }
}

impl Files for Inputs {
    fn environments(&self) -> Vec<String> {
        self.answer("the environments".to_owned(), || Ok(self.files.environments())).unwrap_or_default()
    }

    fn find(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        let found =
            if self.is_recording() { self.find_and_record(saltenv, path) } else { self.files.find(saltenv, path) }?;
        if matches!(*self.reads.borrow(), Some((_, true))) {
            self.note_read(path, || found.as_deref().map_or(0, file_digest));
        }
        Ok(found)
    }

    fn locate(&self, saltenv: &str, path: &str) -> Result<Option<PathBuf>> {
        match &*self.source.borrow() {
            Source::Pinned(pin) => Ok(pin.files.get(&address(saltenv, path)).cloned().flatten()),
            _ => self.files.find(&self.environment(saltenv), path),
        }
    }

    fn just_found(&self, local: &Path) -> Option<Stamp> {
        self.files.just_found(local)
    }

    fn is_named_by_local_path(&self) -> bool {
        self.files.is_named_by_local_path()
    }

    fn list(&self, saltenv: &str, prefix: &str) -> Result<Rc<Listing>> {
        let listing =
            if self.is_recording() { self.list_and_record(saltenv, prefix) } else { self.files.list(saltenv, prefix) }?;
        self.note_read(&format!("{prefix}*"), || digest(format!("{listing:?}").as_bytes()));
        Ok(listing)
    }

    fn note_changes(&self, count: u64) {
        self.files.note_changes(count);
    }
}

impl Master for Inputs {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        let ask = || self.master.as_ref().ok_or_else(|| error!("there is no master"))?.request(command, fields.clone());
        match command {
            "_master_opts" | "_master_tops" => self.value(|| format!("`{command}`"), ask),
            "_mine_get" => self.value(|| format!("that part of the mine\0{fields:?}"), ask),
            _ => ask(),
        }
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        self.master.as_ref()?.files()
    }

    fn pillar(&self, grains: &Dict, request: &PillarRequest) -> Option<Result<Dict>> {
        self.master.as_ref()?.pillar(grains, request)
    }
}
