//! Arguments, outputters and exit statuses: the thin layer between a terminal and a session.
//!
//! It does not know what any function does.

#[cfg(test)]
mod against_salt;
mod call;
mod console;
mod daemon;
mod fleet;
mod inheritance;
mod insight;
mod link;
mod logging;
mod manual;
mod minion;
mod optparse;
mod output;
mod pip;
mod program;
mod progress;
mod stream;
mod syndic;

use std::ffi::OsString;
use std::path::Path;
use std::thread;

use natron_api::SALT_VERSION;
use natron_data::{Diagnostic, error, punctuation};

use crate::program::Program;

const PROGRAMS: [Program; 11] = [
    call::PROGRAM,
    fleet::exec::PROGRAM,
    fleet::run::PROGRAM,
    fleet::key::PROGRAM,
    fleet::cp::PROGRAM,
    fleet::ssh::PROGRAM,
    fleet::master::PROGRAM,
    fleet::api::PROGRAM,
    minion::PROGRAM,
    syndic::PROGRAM,
    pip::PROGRAM,
];

/// Templates and data recurse up to their stated limits. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 256 << 20;

/// Exit statuses, with Salt's numbers.
mod status {
    pub const OK: u8 = 0;
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 64;
    pub const NO_USER: u8 = 67;
    pub const UNAVAILABLE: u8 = 69;
    pub const INTERNAL: u8 = 70;
    pub const NO_FUNCTION: u8 = 255;
}

/// Why a program stops early: what to say on standard error, and the status to exit with.
struct Failure {
    status: u8,
    message: String,
}

type Exit = Result<u8, Failure>;

impl Failure {
    fn new(status: u8, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    fn usage(program: &str, problem: &Diagnostic) -> Self {
        Self::new(status::USAGE, format!("{program}: error: {problem}\nSee `{program} --help`."))
    }
}

impl From<Diagnostic> for Failure {
    fn from(problem: Diagnostic) -> Self {
        Self::new(status::FAILED, problem)
    }
}

/// Runs the program that the first word names, and returns its exit status.
pub fn main(words: Vec<OsString>) -> u8 {
    // glibc grows a second thread's heap a page at a time, with a system call for each. But with one heap, the commands
    // that compile on every core would take turns.
    #[cfg(target_env = "gnu")]
    if !words.get(1).is_some_and(|command| command == "check" || command == "impact") {
        // SAFETY: it only sets an option of the allocator, and no other thread runs yet.
        unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1) };
    }
    // SAFETY: no other thread runs yet.
    unsafe { inheritance::repair_environment() };
    let outcome = match thread::Builder::new().stack_size(STACK_SIZE).spawn(|| dispatch(words)) {
        Ok(job) => {
            job.join().unwrap_or_else(|_| Err(Failure::new(status::INTERNAL, "Natron stopped on a bug of its own.")))
        }
        Err(error) => Err(error!("cannot start: {error}").into()),
    };
    outcome.unwrap_or_else(|failure| {
        stream::note(&failure.message);
        failure.status
    })
}

fn dispatch(words: Vec<OsString>) -> Exit {
    let mut words = words.into_iter();
    let path = words.next().unwrap_or_default();
    let program = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<String> = words
        .map(|word| word.into_string().map_err(|_| Failure::usage(&program, &error!("an argument is not UTF-8 text"))))
        .collect::<Result<_, _>>()?;
    match PROGRAMS.iter().find(|own| own.name == program) {
        Some(own) => (own.run)(own.name, &words),
        None if program == natron_ssh::askpass::PROGRAM => {
            show(&natron_ssh::askpass::ask(Path::new(&path), &words.concat())?)
        }
        None if program.starts_with("salt-") => {
            Err(Failure::new(status::UNAVAILABLE, format!("Natron has no {program}.")))
        }
        None => subcommand(&words),
    }
}

fn subcommand(words: &[String]) -> Exit {
    let Some((command, rest)) = words.split_first() else { return Err(Failure::new(status::USAGE, help())) };
    if let Some(program) = PROGRAMS.iter().find(|own| own.command == command) {
        return (program.run)(&format!("natron {command}"), rest);
    }
    if let Some(own) = insight::COMMANDS.iter().find(|own| own.name == command) {
        return own.start(rest);
    }
    match (command.as_str(), rest) {
        (natron_session::rollout::WATCHDOG, []) => minion::watchdog(),
        ("console", _) => console::run(rest),
        ("worker", []) => fleet::master::worker(),
        (natron_ssh::remote::COMMAND, _) => fleet::ssh::serve_on_host(rest),
        ("help" | "-h" | "--help", _) => show(&help()),
        ("--version" | "-V", _) => show(&version("natron")),
        ("link" | "manual", [flag]) if flag == "-h" || flag == "--help" => show(&help()),
        ("link", [directory]) if !directory.starts_with('-') => show(&link::make(Path::new(directory))?),
        ("manual", [directory]) if !directory.starts_with('-') => {
            Ok(manual::write(Path::new(directory), &help()).map(|()| status::OK)?)
        }
        ("link" | "manual", _) => Err(Failure::usage("natron", &error!("`{command}` takes one directory"))),
        _ => {
            let commands = PROGRAMS
                .iter()
                .map(|program| program.command)
                .chain(insight::COMMANDS.map(|own| own.name))
                .chain(["console", "link", "manual"]);
            let unknown = error!("no such command: {command}").suggest(command, commands);
            let function =
                command.contains('.').then(|| format!("to run a function, use `natron call --local {command}`"));
            let hint = punctuation::hint(command).or(function);
            Err(Failure::usage("natron", &hint.into_iter().fold(unknown, Diagnostic::hint)))
        }
    }
}

fn help() -> String {
    let line = |own: &Program| {
        format!("\n  {:<10}{:<13}{}", own.command, own.name, own.about.split(['.', ':']).next().unwrap_or_default())
    };
    let programs: String = PROGRAMS.iter().map(line).collect();
    let own: String = insight::COMMANDS.iter().map(|own| format!("\n  {:<12}{}", own.name, own.about)).collect();
    format!(
        "\
Usage: natron <command> [arguments]

Natron is Salt in one program. Through a link with one of Salt's names, it is that program.

Salt's programs:{programs}

Other commands:{own}
  console     Serve the web console on this machine, and print a link to it
  link DIR    Make those links in a directory
  manual DIR  Write manual pages and shell completions beneath a directory such as /usr/local/share

`natron COMMAND --help` shows a command's options, and `natron --version` the version."
    )
}

/// Tools read Salt's version from the second word.
fn version(program: &str) -> String {
    format!("{program} {SALT_VERSION} (natron {})", env!("CARGO_PKG_VERSION"))
}

fn show(text: &str) -> Exit {
    stream::print(text)?;
    Ok(status::OK)
}
