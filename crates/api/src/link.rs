//! What a job can reach beyond its machine and its own process: a master, and the minion that it belongs to.

use std::rc::Rc;
use std::time::Duration;

use natron_data::{Dict, Result, Value};

use crate::events::Listener;
use crate::{Files, PillarRequest};

/// A job's master. The job does not know how it is reached.
pub trait Master {
    /// Sends one of the commands of Salt's protocol, such as `_mine_get`, `_minion_event` or `minion_pub`, with its
    /// fields, in this minion's name.
    fn request(&self, command: &str, fields: Dict) -> Result<Value>;

    /// The state tree that it serves. With none, the job reads its own `file_roots`, and asks for no options.
    fn files(&self) -> Option<Rc<dyn Files>> {
        None
    }

    /// The pillar that it compiles for these grains. With none, the job compiles its own `pillar_roots`.
    fn pillar(&self, _grains: &Dict, _request: &PillarRequest) -> Option<Result<Dict>> {
        None
    }
}

/// The minion that a job belongs to: what lasts from one job to the next.
pub trait Minion {
    /// The grains as of the last refresh. With none, the job reads the machine.
    fn grains(&self) -> Option<Dict>;

    /// The pillar as of the last refresh. With none, the job compiles it.
    fn pillar(&self) -> Option<Dict>;

    /// Has later jobs start from the grains and the pillar that `fresh` gives. It is called only if there is a use
    /// for them.
    fn refresh(&self, fresh: &dyn Fn() -> (Dict, Option<Dict>));

    /// Waits until a running daemon has the pillar of the last refresh. It fails if the daemon could not get it in time.
    fn await_refresh(&self, timeout: Duration) -> Result<()>;

    /// Sets variables in a running daemon, for its later jobs. None removes one.
    fn set_environment(&self, variables: &Dict) -> Result<()>;

    /// The other jobs that are running, each with its `pid`.
    fn running(&self) -> Result<Vec<Dict>>;

    /// The fingerprint of a public key in `pki_dir`, or empty text if there is no such file.
    fn fingerprint(&self, file: &str, hash_type: &str) -> Result<String>;

    /// Forgets this minion's keys and its master's, and makes a new pair.
    fn renew_keys(&self) -> Result<()>;

    /// The scheduled jobs that are not from pillar, by name.
    fn schedule(&self) -> Result<Dict>;

    /// The scheduled jobs that the options ask for, such as updating the mine. Their names start with two underscores.
    fn upkeep(&self, pillar_has_mine: bool) -> Result<Dict>;

    /// Those of `schedule` that the configuration files hold now.
    fn saved_schedule(&self) -> Result<Dict>;

    /// Changes them. With `persist`, the change outlasts a restart.
    fn change_schedule(&self, persist: bool, change: &dyn Fn(&Dict)) -> Result<()>;

    /// Checks a scheduled job, and gives the local time at which it would next run, if it would.
    fn next_run(&self, name: &str, job: &Dict) -> Result<Option<String>>;

    /// Starts a scheduled job now, whatever its times.
    fn run_scheduled(&self, name: &str) -> Result<()>;

    /// The beacons that are not from pillar, by name.
    fn beacons(&self) -> Result<Dict>;

    /// Changes them, until the minion restarts.
    fn change_beacons(&self, change: &dyn Fn(&Dict)) -> Result<()>;

    /// Writes them to the configuration, and gives the file's path.
    fn save_beacons(&self) -> Result<String>;

    /// Checks the options of a built-in beacon.
    fn check_beacon(&self, module: &str, config: &Value) -> Result<()>;

    /// Fires an event on the minion's own bus. Says whether a daemon was there to take it.
    fn fire(&self, tag: &str, data: &Dict) -> Result<bool>;

    /// Listens to the bus of this `minion` or of a `master` on its machine, now or once that is running.
    fn listen(&self, node: &str, sock_dir: Option<&str>) -> Result<Box<dyn Listener>>;
}
