//! Prints `src/catalog.txt`: the names that some installed packages have.
//!
//!     cargo run --example catalog EXTENSIONS SALT_3006 SALT_3008 > catalog.txt
//!
//! Each argument is a `site-packages` directory. The extensions are those that the Salt project publishes.
//! Of two that have a name, the earlier one is advised.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use natron_python::catalog::{IMPORTS, NOT_FOR_LINUX};
use natron_python::{File, Installed, Kind, scan};

/// How the names of the files for other systems start, and what others are called.
const OTHER_STARTS: &str =
    "aix freebsd mac_ macdefaults macpackage netbsd openbsd bsd_ pw_ smartos smf_ solaris win_ winrepo zone";
const OTHERS: &str = "chocolatey cyg launchctl logadm mdata ntp pf pkgin pkgng pkgutil ports poudriere rdp reg sysrc \
    system_profiler vmctl";

fn is_for_linux(file: &File) -> bool {
    !OTHER_STARTS.split(' ').any(|start| file.stem.starts_with(start))
        && !OTHERS.split(' ').any(|name| file.stem == name)
        && !file.stem.ends_with("_solaris")
}

fn main() {
    let sites: Vec<_> = std::env::args_os().skip(1).map(|path| Installed::within(vec![path.into()])).collect();
    let mut seen = HashSet::new();
    for kind in Kind::all().filter(|kind| !matches!(kind, Kind::Grains | Kind::Utils)) {
        let packages = sites.iter().flat_map(|site| site.modules(kind));
        let mut files: Vec<_> =
            packages.flat_map(|(package, files)| files.iter().map(move |file| (package, file))).collect();
        files.sort_by_key(|(_, file)| !is_for_linux(file));
        for (package, file) in files {
            let package = match &*package.name {
                _ if !is_for_linux(file) => NOT_FOR_LINUX.to_owned(),
                "salt" => format!("salt=={}", package.version),
                extension => extension.to_owned(),
            };
            // A file that names itself does not load under its stem.
            let names = file.claims.iter().skip(usize::from(file.claims.len() > 1));
            for module in names.collect::<BTreeSet<_>>() {
                let mut functions = if kind.has_functions() { file.functions() } else { Vec::new() };
                functions.retain(|function| !function.starts_with("mod_") || kind != Kind::States);
                functions.retain(|function| seen.insert(format!("{kind:?} {module}.{function}")));
                if seen.insert(format!("{kind:?} {module} in {}", file.stem)) || !functions.is_empty() {
                    println!(
                        "{}",
                        [
                            &[kind.directory().into(), module.clone(), file.stem.clone(), package.clone()],
                            &functions[..]
                        ]
                        .concat()
                        .join(" ")
                    );
                }
            }
        }
    }
    for salt in sites.iter().filter_map(Installed::salt) {
        helpers(&salt.directory, "salt", &format!("salt=={}", salt.version), &mut seen);
    }
}

/// Prints the modules of one of Salt's packages, and of those inside it.
fn helpers(directory: &Path, dotted: &str, package: &str, seen: &mut HashSet<String>) {
    let files = scan(&[directory.to_owned()]);
    let new: Vec<_> =
        files.iter().map(|file| &*file.stem).filter(|stem| seen.insert(format!("{dotted}.{stem}"))).collect();
    if !new.is_empty() {
        println!("{IMPORTS} {dotted} - {package} {}", new.join(" "));
    }
    let is_of_modules = |file: &File| dotted == "salt" && matches!(&*file.stem, "modules" | "states");
    for file in files.iter().filter(|file| file.path.ends_with("__init__.py") && !is_of_modules(file)) {
        helpers(&directory.join(&file.stem), &format!("{dotted}.{}", file.stem), package, seen);
    }
}
