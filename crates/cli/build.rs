//! Has the linker put together the functions that a state run calls. The kernel maps code in blocks of 64 KiB or more,
//! so when they are scattered, a run holds most of the program in memory. `bench/hot-functions` writes their list.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIST: &str = "hot-functions.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    if variable("PROFILE") != "release" {
        return Ok(());
    }
    let sections: String =
        fs::read_to_string(LIST)?.lines().map(|name| format!(".text.{name} .text.unlikely.{name}\n")).collect();
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("hot.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{ *(\n{sections}) }} }} INSERT BEFORE .text;\n"))?;
    let argument = format!("-T{}", script.display());
    match linker_takes(&argument, &folder)? {
        true => println!("cargo::rustc-link-arg-bins={argument}"),
        false => println!("cargo::warning=this linker cannot order functions, so a run will take more memory"),
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// GNU ld and LLD do; gold and mold do not.
fn linker_takes(argument: &str, folder: &Path) -> io::Result<bool> {
    let source = folder.join("probe.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(source).arg("--out-dir").arg(folder).args(["--target", &variable("TARGET")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    Ok(rustc.arg(format!("-Clink-arg={argument}")).output()?.status.success())
}
