//! `salt-pip`: pip, in the private environment that a site's Python runs in.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use natron_data::{Result, error};
use natron_python::PRIVATE_ENVIRONMENT;

use crate::optparse::Takes::Nothing;
use crate::optparse::flag;
use crate::program::Program;
use crate::{Exit, show, stream, version};

pub(crate) const PROGRAM: Program = Program {
    name: "salt-pip",
    command: "pip",
    usage: "<pip command> [pip's arguments]",
    about: "Install Python packages for Salt modules. It runs pip in a private virtual environment.",
    flags: &[&[
        flag("-h, --help", "help", Nothing, "Show this help"),
        flag("--version", "version", Nothing, "Show the version"),
    ]],
    run,
};

fn run(called: &str, arguments: &[String]) -> Exit {
    match arguments.first().map(String::as_str) {
        None | Some("-h" | "--help") => return show(&PROGRAM.help(called)),
        Some("--version") => return show(&version(PROGRAM.name)),
        Some(_) => {}
    }
    let environment = Path::new(PRIVATE_ENVIRONMENT);
    let is_new = !environment.join("bin/pip").exists();
    if is_new {
        create(environment)?;
    }
    if is_new || arguments[0] == "list" {
        report_stock_packages();
    }
    let python = environment.join("bin/python");
    // `-I` keeps the working directory off the path, as others may be able to write there.
    let cause = Command::new(&python).args(["-I", "-m", "pip"]).args(arguments).exec();
    Err(error!("cannot run {}: {cause}", python.display()).into())
}

fn create(environment: &Path) -> Result<()> {
    let existed = environment.exists();
    // The site's modules keep the libraries that they had from the system.
    let status = Command::new("python3")
        .args(["-I", "-m", "venv", "--system-site-packages"])
        .arg(environment)
        .stdout(std::io::stderr())
        .status();
    let cause = match status {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => format!("`python3 -m venv` failed ({status})"),
        Err(cause) => format!("cannot run python3: {cause}"),
    };
    if !existed {
        // Jobs would take a half-made environment for their interpreter.
        _ = fs::remove_dir_all(environment);
    }
    Err(error!("cannot create {}: {cause}", environment.display())
        .hint("run this as root, with Python 3.9 or later installed (on Debian, the package `python3-venv`)"))
}

fn report_stock_packages() {
    for (directory, packages) in natron_python::stock_packages() {
        stream::note(&format!(
            "Natron does not load what stock Salt's salt-pip put in {}. To have the same:\n  salt-pip install {}",
            directory.display(),
            packages.join(" ")
        ));
    }
}
