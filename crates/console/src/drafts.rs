//! Actions that wait for their user to confirm them. What is confirmed is what was shown, and is done only once.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use natron_data::Result;
use natron_data::msgpack::Packed;
use natron_ipc::JobSpec;
use natron_master::pki::Status;

use crate::{lock, random_word};

const LIFE: Duration = Duration::from_secs(3600);
const MOST_OF_A_USER: usize = 20;

pub(crate) enum Deed {
    /// With the same job as a preview, if it can be one.
    Job {
        job: Box<JobSpec>,
        preview: Option<Box<JobSpec>>,
    },
    Stop {
        jid: String,
    },
    /// A runner. Unless it is slow, it is waited for.
    Call {
        function: &'static str,
        arguments: Packed,
        is_slow: bool,
    },
    Key {
        id: String,
        fingerprint: String,
        from: Status,
        to: Status,
    },
}

pub(crate) struct Draft {
    /// Such as `Run test.ping`.
    pub title: String,
    /// What will happen.
    pub note: String,
    /// The word on the button.
    pub verb: &'static str,
    pub minions: Vec<String>,
    /// A command that does the same, with its secrets masked.
    pub command: String,
    pub deed: Deed,
    /// The address that it came from.
    pub back: String,
}

pub(crate) struct Pending {
    pub draft: Draft,
    /// Once it has been done, the address of what came of it.
    pub outcome: Mutex<Option<String>>,
    id: String,
    owner: String,
    made: Instant,
}

#[derive(Default)]
pub(crate) struct Drafts(Mutex<Vec<Arc<Pending>>>);

impl Drafts {
    /// Gives its id.
    pub fn keep(&self, owner: &str, draft: Draft) -> Result<String> {
        let (id, mut all, mut own) = (random_word()?, lock(&self.0), 0);
        let (outcome, made) = (Mutex::default(), Instant::now());
        all.insert(0, Arc::new(Pending { draft, outcome, id: id.clone(), owner: owner.to_owned(), made }));
        all.retain(|pending| {
            own += usize::from(pending.owner == owner);
            pending.made.elapsed() < LIFE && (pending.owner != owner || own <= MOST_OF_A_USER)
        });
        Ok(id)
    }

    pub fn find(&self, owner: &str, id: &str) -> Option<Arc<Pending>> {
        lock(&self.0).iter().find(|own| own.id == id && own.owner == owner && own.made.elapsed() < LIFE).cloned()
    }
}
