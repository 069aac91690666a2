//! `salt-cp`: copies files from the master's machine to minions.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use natron_api::Args;
use natron_data::{Diagnostic, Dict, Result, Value, digest, error};
use natron_ipc::{Client, JobSpec, JobState, TargetSpec};

use super::exec::report::{self, absence};
use super::{Invocation, flags, invoke, user};
use crate::optparse::Takes::{Nothing, Text};
use crate::optparse::{Flag, flag};
use crate::program::{self, Program};
use crate::{Exit, Failure, output};

/// Salt's status for a source that does not exist.
const NO_SOURCE: u8 = 42;

#[rustfmt::skip]
const FLAGS: &[Flag] = &[
    flag("-C, --chunked", "chunked", Nothing, "Send in parts, which allows directories and large or binary files, and keeps modes"),
    flag("-t, --timeout", "timeout", Text("SECONDS"), "How long a minion may be silent before it is asked about the job"),
    // Nothing is compressed.
    flag("-n, --no-compression", "no_compression", Nothing, ""),
];

pub(crate) const PROGRAM: Program = Program {
    name: "salt-cp",
    command: "cp",
    usage: "[options] '<target>' SOURCE... DESTINATION",
    about: "Copies files to minions.",
    flags: &[program::COMMON, FLAGS, flags::TARGET, output::FLAGS, program::LOG_LEVEL],
    run: |name, line| invoke(&PROGRAM, name, line, copy),
};

struct Copy {
    master: Client,
    target_spec: TargetSpec,
    /// What each minion said of each path.
    results: Dict,
    /// The minions that have taken all that was sent so far, once anything has been.
    sound: Option<Vec<String>>,
    failed: BTreeSet<String>,
}

fn unreadable(path: &Path) -> impl FnOnce(std::io::Error) -> Diagnostic {
    move |cause| error!("cannot read {}: {cause}", path.display())
}

fn copy(given: &Invocation<'_>) -> Exit {
    let [target, sources @ .., destination] = &given.words[..] else {
        return Err(given.misuse(&error!("it takes a target, a source and a destination")));
    };
    if sources.is_empty() {
        return Err(given.misuse(&error!("it takes a target, a source and a destination")));
    } else if let Some(absent) = sources.iter().find(|source| !Path::new(source).exists()) {
        return Err(Failure::new(NO_SOURCE, format!("{absent} does not exist")));
    }
    let mut copy = Copy {
        master: Client::connect(&given.config)?,
        target_spec: given.target_spec(target)?,
        results: Dict::new(),
        sound: None,
        failed: BTreeSet::new(),
    };
    match given.options.flag("chunked") {
        true => copy.in_parts(
            sources,
            destination,
            given.config.opts.get("salt_cp_chunk_size").and_then(|size| size.as_int()).unwrap_or(0),
        )?,
        false => copy.whole(sources, destination)?,
    }
    if copy.results.is_empty() {
        return report::nobody(given);
    }
    given.printer.show(&copy.results.into(), None, false)?;
    Ok(report::verdict(!copy.failed.is_empty()))
}

impl Copy {
    /// A minion that fails one part is sent no more, so it never has a file with a hole in it.
    fn send(&mut self, function: &str, args: &Args, path: Option<&str>) -> Result<()> {
        let job_spec = JobSpec {
            user: Some(user()),
            only: self.sound.clone(),
            ..JobSpec::new(self.target_spec.clone(), function, args)?
        };
        let (published, endings) = self.master.run(&job_spec)?;
        for warning in published.warnings.iter().filter(|_| self.sound.is_none()) {
            tracing::warn!("{warning}");
        }
        for id in published.missing {
            self.results.insert(&id, report::NO_KEY);
            self.failed.insert(id);
        }
        let sound = self.sound.insert(Vec::new());
        for ending in endings.into_iter().filter(|ending| ending.state != JobState::Skipped) {
            let said = match &ending.result {
                Some(result) => result.view().field("return").value()?,
                None => absence(&ending).into(),
            };
            let is_true = |value: &Value| value.as_bool() == Some(true);
            match said.as_dict().map_or_else(|| is_true(&said), |each| each.values().iter().all(is_true)) {
                true => sound.push(ending.id.clone()),
                false => drop(self.failed.insert(ending.id.clone())),
            }
            let by_path = self.results.get_dict(&ending.id).unwrap_or_default();
            if let Some(path) = path {
                by_path.insert(path, &said);
            }
            self.results.insert(ending.id, if path.is_some() { by_path.into() } else { said });
        }
        Ok(())
    }

    fn whole(&mut self, sources: &[String], destination: &str) -> Result<()> {
        let files = Dict::new();
        for source in sources.iter().map(Path::new) {
            let metadata = source.metadata().map_err(unreadable(source))?;
            if metadata.is_dir() || metadata.size() > 32 << 20 {
                return Err(error!("{} is a directory, or is past the limit of 32 MiB", source.display())
                    .hint("pass --chunked"));
            }
            files.insert(&*source.to_string_lossy(), Value::from_bytes(&fs::read(source).map_err(unreadable(source))?));
        }
        self.send("cp.recv", &Args::of([Value::from(files), destination.into()]), None)
    }

    fn in_parts(&mut self, sources: &[String], destination: &str, size: i64) -> Result<()> {
        let is_directory = sources.len() > 1 || destination.ends_with('/') || Path::new(&sources[0]).is_dir();
        let mut pairs = Vec::new();
        for source in sources.iter().map(Path::new) {
            let name = source.file_name().filter(|_| is_directory);
            walk(
                source,
                name.map_or_else(|| destination.into(), |name| Path::new(destination).join(name)),
                0,
                &mut pairs,
            )?;
        }
        for (source, remote) in pairs {
            let remote = remote.to_string_lossy();
            let args = || Args::default().with("dest", &*remote);
            if source.is_dir() {
                self.send("cp.recv_chunked", &args().with("chunk", Value::None), Some(&remote))?;
                continue;
            }
            let file = File::open(&source).map_err(unreadable(&source))?;
            let mode = file.metadata().map_err(unreadable(&source))?.mode() & 0o7777;
            for append in std::iter::once(false).chain(std::iter::repeat(true)) {
                let mut chunk = Vec::new();
                (&file)
                    .take(size.clamp(1 << 20, 16 << 20) as u64)
                    .read_to_end(&mut chunk)
                    .map_err(unreadable(&source))?;
                if append && (chunk.is_empty() || self.sound.as_ref().is_some_and(Vec::is_empty)) {
                    break;
                }
                let part = args()
                    .with("chunk", digest::base64(&chunk))
                    .with("append", append)
                    .with("compressed", false)
                    .with("mode", mode);
                self.send("cp.recv_chunked", &part, Some(&remote))?;
            }
        }
        Ok(())
    }
}

/// Lists each file and each empty directory, with where it goes.
fn walk(source: &Path, remote: PathBuf, depth: usize, pairs: &mut Vec<(PathBuf, PathBuf)>) -> Result<()> {
    let list = || fs::read_dir(source)?.map(|entry| Ok(entry?.file_name())).collect::<std::io::Result<BTreeSet<_>>>();
    let names = if source.is_dir() { list().map_err(unreadable(source))? } else { BTreeSet::new() };
    if depth > 40 || !(source.is_dir() || source.is_file()) {
        return Err(error!("{} is not a file or a directory, or is in a loop of links", source.display()));
    } else if names.is_empty() {
        pairs.push((source.to_owned(), remote.clone()));
    }
    names.iter().try_for_each(|name| walk(&source.join(name), remote.join(name), depth + 1, pairs))
}
