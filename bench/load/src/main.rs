//! Simulates a fleet against a master on loopback. It is no part of the product.
//!
//! Each minion has its own connections and its own session, and speaks the real protocol. They share a few RSA keys,
//! and answer a few functions without running anything.

mod minion;
mod results;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use natron_data::{Diagnostic, Result, bail, error};
use natron_wire::PrivateKey;
use natron_wire::client::Identity;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::{JoinSet, LocalSet};

const USAGE: &str = "\
Usage: load [--minions N] [--first N] [--port PORT] [--keys N] [--stock] [--troubled] [--accept DIR]

  --minions N    How many minions, named load-00000 and up (100)
  --first N      The number of the first, so that several of these programs can share a fleet (0)
  --port PORT    The master's ret_port, on 127.0.0.1 (4506)
  --keys N       How many RSA keys they share (4)
  --stock        Speak as stock minions do, without Natron's additions
  --troubled     Have a state fail on one in 47, and a file drift on one in 31
  --accept DIR   First write their public keys into this folder of accepted keys

Each time that all of them are connected, it prints a line of JSON.";

struct Settings {
    minions: usize,
    first: usize,
    port: u16,
    keys: usize,
    is_stock: bool,
    is_troubled: bool,
    accept: Option<PathBuf>,
}

impl Settings {
    fn parse(mut words: impl Iterator<Item = String>) -> Result<Self> {
        let mut settings =
            Self { minions: 100, first: 0, port: 4506, keys: 4, is_stock: false, is_troubled: false, accept: None };
        while let Some(option) = words.next() {
            let mut value = || words.next().ok_or_else(|| error!("{option} needs a value"));
            let number = |_| error!("{option} takes a number");
            match &*option {
                "--minions" => settings.minions = value()?.parse().map_err(number)?,
                "--first" => settings.first = value()?.parse().map_err(number)?,
                "--port" => settings.port = value()?.parse().map_err(number)?,
                "--keys" => settings.keys = value()?.parse().map_err(number)?,
                "--accept" => settings.accept = Some(value()?.into()),
                "--stock" => settings.is_stock = true,
                "--troubled" => settings.is_troubled = true,
                _ => bail!("{USAGE}"),
            }
        }
        Ok(settings)
    }
}

/// What the minions have in common.
struct Fleet {
    settings: Settings,
    connected: Cell<usize>,
    /// Since the fleet was last whole: when that was, and what has happened.
    since: Cell<Instant>,
    sign_ins: Cell<usize>,
    troubles: RefCell<Vec<String>>,
}

impl Fleet {
    fn arrive(&self) {
        self.connected.update(|count| count + 1);
        if self.connected.get() == self.settings.minions {
            let (minions, seconds) = (self.settings.minions, self.since.get().elapsed().as_secs_f64());
            println!(r#"{{"connected": {minions}, "seconds": {seconds:.3}, "sign_ins": {}}}"#, self.sign_ins.take());
        }
    }

    fn leave(&self) {
        if self.connected.replace(self.connected.get() - 1) == self.settings.minions {
            self.since.set(Instant::now());
        }
    }

    /// Ten thousand minions meet the same few troubles.
    fn complain(&self, problem: &Diagnostic) {
        let mut troubles = self.troubles.borrow_mut();
        if !troubles.iter().any(|known| known == problem.message()) {
            eprintln!("load: {problem}");
            troubles.push(problem.message().to_owned());
        }
    }
}

fn identities(settings: &Settings) -> Result<Vec<Identity>> {
    let shared = (0..settings.keys.max(1)).map(|_| Identity::new("", PrivateKey::generate(2048)?.for_many_uses()));
    let shared = shared.collect::<Result<Vec<_>>>()?;
    let named = |(number, shared): (usize, &Identity)| {
        let me = Identity { id: format!("load-{number:05}"), extended: !settings.is_stock, ..shared.clone() };
        if let Some(path) = settings.accept.as_ref().map(|folder| folder.join(&me.id)) {
            std::fs::write(&path, me.key.public().pem()).map_err(|cause| error!("{}: {cause}", path.display()))?;
        }
        Ok(me)
    };
    (settings.first..settings.first + settings.minions).zip(shared.iter().cycle()).map(named).collect()
}

fn run() -> Result<()> {
    let settings = Settings::parse(std::env::args().skip(1))?;
    let most = getrlimit(Resource::Nofile).maximum;
    if most.is_some_and(|most| most < settings.minions as u64 * 2 + 64) {
        bail!("each minion needs two sockets, which `ulimit -Hn` does not allow; run several, with --first");
    }
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).map_err(|cause| error!("{cause}"))?;
    let identities = identities(&settings)?;
    let (connected, sign_ins, troubles) = Default::default();
    let fleet = Rc::new(Fleet { settings, connected, since: Instant::now().into(), sign_ins, troubles });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build();
    LocalSet::new().block_on(&runtime.map_err(|cause| error!("{cause}"))?, async {
        let mut minions = JoinSet::new();
        for (number, me) in (fleet.settings.first..).zip(identities) {
            minions.spawn_local(minion::live(fleet.clone(), me, number));
        }
        minions.join_all().await;
    });
    Ok(())
}

fn main() -> std::process::ExitCode {
    u8::from(run().inspect_err(|problem| eprintln!("{problem}")).is_err()).into()
}
