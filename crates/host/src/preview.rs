//! Starting, ending and hiding a preview.

use std::cell::{Ref, RefCell, RefMut};
use std::collections::BTreeMap;

use natron_data::Value;

use crate::files::Overlay;
use crate::{Host, accounts, restoring};

/// The previews in progress.
#[derive(Default)]
pub(crate) struct Previews {
    /// The innermost is last.
    stack: RefCell<Vec<Preview>>,
}

impl Previews {
    pub fn innermost(&self) -> Option<Ref<'_, Preview>> {
        Ref::filter_map(self.stack.borrow(), |stack| stack.last()).ok()
    }
}

/// How the machine would differ, had the states so far been applied.
#[derive(Clone, Default)]
pub(crate) struct Preview {
    pub files: Overlay,
    pub accounts: accounts::Planned,
    /// What is not in files or accounts, by its kind and name.
    facts: BTreeMap<&'static str, BTreeMap<String, Value>>,
    pub tally: Tally,
}

/// How many changes of each kind a preview has met.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub files: u64,
    /// Commands, accounts and the like, which undo cannot take back.
    pub others: u64,
}

impl Host {
    /// Sends writes to memory until [`Host::end_preview`]. A preview inside another starts from what the outer one
    /// holds, and leaves it as it was.
    pub fn begin_preview(&self) {
        let mut previews = self.previews.stack.borrow_mut();
        let start = match (previews.last(), &self.fake) {
            (Some(outer), _) => outer.clone(),
            (None, Some(fake)) => Preview { files: fake.files.borrow().clone(), ..Preview::default() },
            (None, None) => Preview::default(),
        };
        previews.push(start);
    }

    /// Forgets all that was written since the matching [`Host::begin_preview`].
    pub fn end_preview(&self) {
        self.previews.stack.borrow_mut().pop();
    }

    pub fn is_preview(&self) -> bool {
        !self.previews.stack.borrow().is_empty()
    }

    /// Runs `body` as if no preview were in progress: it reads the real machine, and what it writes is real.
    /// That is no part of what states manage, so the journal leaves it out.
    pub fn on_real_machine<T>(&self, body: impl FnOnce() -> T) -> T {
        let previews = self.previews.stack.take();
        restoring(|| self.recording.suspended(body), || drop(self.previews.stack.replace(previews)))
    }

    /// Records that something a preview cannot follow, such as a command or a package, may have changed anything.
    /// Outside a preview it does nothing.
    pub fn doubt(&self, reason: &str) {
        if let Some(mut preview) = self.preview() {
            preview.files.doubt = Some(reason.to_owned());
            preview.tally.others += 1;
        }
    }

    /// The latest reason given to [`Host::doubt`] in this preview.
    pub fn doubts(&self) -> Option<String> {
        self.preview()?.files.doubt.clone()
    }

    /// Says whether a preview may go on as if something that is missing were there, because an earlier state may
    /// supply it. If so, the running state is uncertain, and so is any later one that uses what it writes.
    pub fn assume(&self, what: &str) -> bool {
        self.preview().is_some_and(|preview| preview.files.assume(what))
    }

    /// What has been assumed, or read on the strength of an assumption, since this was last called.
    pub fn take_assumption(&self) -> Option<String> {
        self.preview()?.files.take_assumption()
    }

    /// Records something that would be so, such as a package's version. Outside a preview it does nothing.
    pub fn foresee(&self, kind: &'static str, name: &str, value: Value) {
        if let Some(mut preview) = self.preview() {
            preview.facts.entry(kind).or_default().insert(name.to_owned(), value);
            preview.tally.others += 1;
        }
    }

    /// What [`Host::foresee`] has recorded of one kind, by name.
    pub fn foreseen(&self, kind: &'static str) -> BTreeMap<String, Value> {
        self.preview().and_then(|preview| preview.facts.get(kind).cloned()).unwrap_or_default()
    }

    pub fn tally(&self) -> Tally {
        self.preview().map(|preview| preview.tally).unwrap_or_default()
    }

    /// Says whether this is a preview, which then counts one more change that it does not make.
    pub(crate) fn passes_over(&self) -> bool {
        self.preview().map(|mut preview| preview.tally.others += 1).is_some()
    }

    pub(crate) fn preview(&self) -> Option<RefMut<'_, Preview>> {
        RefMut::filter_map(self.previews.stack.borrow_mut(), |previews| previews.last_mut()).ok()
    }
}
