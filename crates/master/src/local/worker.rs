//! A worker process's end of its socket. Before it answers a task, it may `recall` and `keep` decrypted secrets.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use natron_config::MasterConfig;
use natron_data::msgpack::{Binary, Map, Packed, View};
use natron_data::{Result, error, packed};
use natron_gpg::Memory;

use super::{answer, frame, read_frame};

/// The life of a worker process: `start` takes the master's options, and then `work` takes each task in turn.
pub fn serve_tasks(
    master: UnixStream,
    start: impl FnOnce(&MasterConfig) -> Result<()>,
    work: impl Fn(&MasterConfig, View<'_>) -> Result<Packed>,
) -> Result<()> {
    let master = Rc::new(master);
    natron_gpg::remember_in(MastersMemory { master: master.clone(), process: std::process::id() });
    let mut master = &*master;
    let opts = read_frame(&mut master).map_err(|cause| error!("only a master starts a worker: {cause}"))?;
    let config = MasterConfig::from_opts(opts.view().dict())?;
    start(&config)?;
    while let Ok(task) = read_frame(&mut master) {
        if master.write_all(&frame(&answer(work(&config, task.view())))).is_err() {
            break;
        }
    }
    Ok(())
}

struct MastersMemory {
    master: Rc<UnixStream>,
    process: u32,
}

impl MastersMemory {
    /// A `parallel` state's fork has the socket too, and must leave it alone.
    fn ask(&self, question: &Packed) -> Option<Packed> {
        let mut master = Some(&*self.master).filter(|_| std::process::id() == self.process)?;
        master.write_all(&frame(question)).and_then(|()| read_frame(&mut master)).ok()
    }
}

impl Memory for MastersMemory {
    fn recall(&mut self, keys: &[Vec<u8>]) -> Vec<Option<Vec<u8>>> {
        let known = self.ask(&packed! { "recall" => Vec::from_iter(keys.iter().map(|key| Binary(key))) });
        let mut known = known.iter().flat_map(|known| known.view().items());
        keys.iter().map(|_| Some(known.next()?.as_bytes()?.to_vec())).collect()
    }

    fn keep(&mut self, secrets: &[(&[u8], &[u8])]) {
        let secrets = Map::from_iter(secrets.iter().map(|(key, secret)| (Binary(key), Binary(secret))));
        self.ask(&packed! { "keep" => secrets.finish() });
    }
}
