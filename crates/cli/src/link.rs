//! `natron link DIR`.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use natron_data::{Result, error};

/// Links `salt-call` in a folder to this program. What is there already may be Salt's own, and is never replaced.
pub(crate) fn make(folder: &Path) -> Result<String> {
    let program = env::current_exe().map_err(|problem| error!("cannot find this program's own path: {problem}"))?;
    let link = folder.join("salt-call");
    let is_made = link.canonicalize().is_ok_and(|target| target == program);
    fs::create_dir_all(folder).map_err(|problem| error!("cannot make {}: {problem}", folder.display()))?;
    match symlink(&program, &link) {
        Err(problem) if !is_made && problem.kind() == ErrorKind::AlreadyExists => {
            Err(error!("{} exists, and is left as it is", link.display())
                .hint("move it aside, or choose a folder that is earlier in PATH"))
        }
        Err(problem) if !is_made => Err(error!("cannot make {}: {problem}", link.display())),
        _ => Ok(format!("{} -> {}", link.display(), program.display())),
    }
}
