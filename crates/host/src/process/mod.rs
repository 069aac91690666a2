//! Running programs.

mod command;
mod environment;
mod exchange;
mod spawn;

use std::cell::RefCell;
use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Stdio};

pub use command::{Command, Output};
use natron_data::{Kind, Result, bail, error};
use nix::unistd::{self, Gid, Uid};
use rustix::fs::Mode;

use self::spawn::Account;
use crate::{Host, User, failure, restoring};

/// Searched after `PATH`, which lacks them under cron.
const SYSTEM_PATH: [&str; 6] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"];

/// What all of a job's commands share.
#[derive(Default)]
pub(crate) struct Processes {
    settings: RefCell<Settings>,
}

#[derive(Default)]
struct Settings {
    env: environment::Changes,
    runas: Option<String>,
    /// Commands left running, to be reaped once they end.
    background: Vec<Child>,
    last_status: i32,
}

impl Host {
    /// Runs a command that changes the machine. A preview refuses it.
    pub fn run(&self, command: &Command) -> Result<Output> {
        if self.is_preview() {
            bail!("{} would change the machine, so a preview cannot run it", command.program.display());
        }
        self.run_for_user(command).inspect(|output| _ = self.replace_status(output.code))
    }

    /// Gives the exit status of the last command of [`Host::run`], and puts another in its place.
    pub fn replace_status(&self, status: i32) -> i32 {
        std::mem::replace(&mut self.processes.settings.borrow_mut().last_status, status)
    }

    /// Runs a command that the user wrote in a guard or a template. Salt runs those in a preview too, and they may
    /// change anything.
    pub fn run_for_user(&self, command: &Command) -> Result<Output> {
        self.apply_labels();
        self.note_action();
        self.pass_barrier();
        let output = self.on_real_machine(|| self.execute(command, true));
        self.forget();
        output
    }

    /// Runs a command that only looks. It sees the real machine, even in a preview.
    pub fn probe(&self, command: &Command) -> Result<Output> {
        let output = self.on_real_machine(|| self.execute(command, false));
        self.forget_accounts();
        output
    }

    /// Finds a program on `PATH` or in the system's directories.
    pub fn which(&self, name: impl AsRef<OsStr>) -> Option<PathBuf> {
        self.search(name.as_ref(), self.env("PATH").as_deref())
    }

    /// The program, or an error of [`Kind::Missing`].
    pub fn require_program(&self, name: impl AsRef<OsStr>) -> Result<PathBuf> {
        self.which(&name).ok_or_else(|| not_installed(name.as_ref()))
    }

    /// Runs `body` with this umask, for files and commands alike.
    pub fn with_umask<T>(&self, mask: u32, body: impl FnOnce() -> T) -> T {
        let old = rustix::process::umask(Mode::from_raw_mode(mask & 0o777));
        restoring(body, || _ = rustix::process::umask(old))
    }

    /// Runs `body`, with `user` running each command that names no user of its own.
    pub fn with_runas<T>(&self, user: &str, body: impl FnOnce() -> T) -> T {
        let old = self.processes.settings.borrow_mut().runas.replace(user.to_owned());
        restoring(body, || self.processes.settings.borrow_mut().runas = old)
    }

    /// Runs `body`, with this process's own user running its commands.
    pub(crate) fn without_runas<T>(&self, body: impl FnOnce() -> T) -> T {
        let old = self.processes.settings.borrow_mut().runas.take();
        restoring(body, || self.processes.settings.borrow_mut().runas = old)
    }

    fn search(&self, name: &OsStr, path: Option<&OsStr>) -> Option<PathBuf> {
        let is_program =
            |path: &PathBuf| matches!(self.stat(path), Ok(Some(it)) if it.is_file() && it.mode & 0o111 != 0);
        if name.as_encoded_bytes().contains(&b'/') {
            return Some(name.into()).filter(is_program);
        }
        let directories = path.into_iter().flat_map(std::env::split_paths).chain(SYSTEM_PATH.map(PathBuf::from));
        directories.filter(|directory| directory.has_root()).map(|directory| directory.join(name)).find(is_program)
    }

    fn execute(&self, command: &Command, is_change: bool) -> Result<Output> {
        let runas = command.runas.clone().or_else(|| self.processes.settings.borrow().runas.clone());
        let user = runas.map(|name| self.require_user(&name)).transpose()?;
        let env = self.environment_for(command, user.as_deref())?;
        let program = match &command.program {
            path if path.as_encoded_bytes().contains(&b'/') => path.into(),
            name => {
                let path = self.search_path(command, &env);
                self.search(name, path.as_deref()).ok_or_else(|| not_installed(name))?
            }
        };
        let directory = self.working_directory(command, user.as_deref())?;
        let name = command.program.to_string_lossy().into_owned();
        if let Some(fake) = &self.fake {
            let runas = user.as_ref().map(|user| &*user.name);
            return Ok(Output { program: name, ..fake.run(command, runas, is_change) });
        }
        let mut process = process::Command::new(&program);
        process.arg0(&command.program).args(&command.args);
        process.current_dir(directory);
        if command.clean_env {
            process.env_clear();
        }
        for (name, value) in &env {
            match value {
                Some(value) => process.env(name, value),
                None => process.env_remove(name),
            };
        }
        let account = self.account_for(user.as_deref(), command.group.as_deref())?;
        spawn::prepare(&mut process, account).map_err(|error| failure("run", &program, &error))?;
        let began = std::time::Instant::now();
        let start = || self.start(process, command);
        let output = match command.umask {
            Some(mask) => self.with_umask(mask, start),
            None => start(),
        };
        let output = output.map_err(|error| failure("run", &program, &error))?;
        tracing::debug!("Ran {} in {:.1?}: {}", command.label(), began.elapsed(), output.ending());
        Ok(Output { program: name, ..output })
    }

    fn working_directory(&self, command: &Command, user: Option<&User>) -> Result<PathBuf> {
        match &command.cwd {
            Some(directory) if !directory.has_root() => {
                bail!("the working directory {} is not absolute", directory.display())
            }
            Some(directory) if !self.is_dir(directory) => {
                Err(error!("the working directory {} does not exist", directory.display())
                    .with_kind(Kind::Missing)
                    .blaming("cwd"))
            }
            Some(directory) => Ok(directory.clone()),
            None => {
                let home = user.map(|user| PathBuf::from(&user.home)).or_else(|| self.home());
                let can_enter = |home: &PathBuf| home.has_root() && self.is_dir(home.join("."));
                Ok(home.filter(can_enter).unwrap_or_else(|| "/".into()))
            }
        }
    }

    /// `None` if the command runs as we do.
    fn account_for(&self, user: Option<&User>, group: Option<&str>) -> Result<Option<Account>> {
        let user = user.filter(|user| user.uid != unistd::geteuid().as_raw());
        let group = group.map(|name| self.require_group(name)).transpose()?;
        let Some(gid) = group.map(|group| group.gid).or(user.map(|user| user.gid)) else { return Ok(None) };
        let groups = |user| self.group_ids(user).into_iter().map(Gid::from_raw).collect();
        let user = user.map(|user| (Uid::from_raw(user.uid), groups(user)));
        Ok(Some(Account { gid: Gid::from_raw(gid), user }))
    }

    fn start(&self, mut process: process::Command, command: &Command) -> io::Result<Output> {
        let background = &mut self.processes.settings.borrow_mut().background;
        background.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if command.background {
            process.process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            let child = process.spawn()?;
            let pid = child.id();
            background.push(child);
            return Ok(Output { pid, ..Output::default() });
        }
        if command.timeout.is_some() {
            process.process_group(0);
            // Outside the terminal's own group, a command is stopped if it reads from the terminal.
            if io::stdin().is_terminal() {
                process.stdin(Stdio::null());
            }
        }
        exchange::run(process, command)
    }
}

fn not_installed(name: &OsStr) -> natron_data::Diagnostic {
    error!("the program {} was not found", Path::new(name).display()).with_kind(Kind::Missing)
}

pub(crate) fn current_umask() -> u32 {
    // The system call can only read the mask by changing it, which other threads would see.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let listed = status.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("Umask:")?.trim(), 8).ok());
    listed.unwrap_or_else(|| {
        let mask = rustix::process::umask(Mode::from_raw_mode(0o077));
        rustix::process::umask(mask);
        mask.as_raw_mode()
    })
}
