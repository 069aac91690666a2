//! `natron link DIR`.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use natron_data::{Result, error};

use crate::PROGRAMS;

/// Links each of Salt's names in a directory to this program. What is there already may be Salt's own, and is never
/// replaced. Nor is any link made beside it, as half of each would not work together.
pub(crate) fn make(directory: &Path) -> Result<String> {
    let program = env::current_exe().map_err(|problem| error!("cannot find this program's own path: {problem}"))?;
    let links: Vec<_> = PROGRAMS.iter().map(|own| directory.join(own.name)).collect();
    let missing: Vec<_> = links.iter().filter(|link| !link.canonicalize().is_ok_and(|own| own == program)).collect();
    if let Some(taken) = missing.iter().find(|link| link.symlink_metadata().is_ok()) {
        return Err(error!("{} exists, and is left as it is", taken.display())
            .hint("move it aside, or choose a directory that is earlier in PATH"));
    }
    fs::create_dir_all(directory).map_err(|problem| error!("cannot make {}: {problem}", directory.display()))?;
    for link in missing {
        symlink(&program, link).map_err(|problem| error!("cannot make {}: {problem}", link.display()))?;
    }
    Ok(links.iter().map(|link| format!("{} -> {}", link.display(), program.display())).collect::<Vec<_>>().join("\n"))
}
