use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use natron_data::{Result, bail};

/// A program to run. Unless told otherwise it starts in its user's home directory and speaks in the C locale.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub(crate) program: OsString,
    pub(crate) args: Vec<OsString>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(super) clean_env: bool,
    pub(super) keep_locale: bool,
    pub(super) prepend_path: Option<OsString>,
    pub(crate) stdin: Option<Vec<u8>>,
    pub(super) runas: Option<String>,
    pub(super) group: Option<String>,
    pub(super) login_shell: Option<OsString>,
    pub(super) umask: Option<u32>,
    pub(super) timeout: Option<Duration>,
    pub(super) background: bool,
    pub(super) merge_stderr: bool,
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { program: program.as_ref().to_owned(), ..Self::default() }
    }

    /// A line for a shell to run. Only for text that the user wrote as a command.
    pub fn shell(shell: impl AsRef<OsStr>, line: impl AsRef<OsStr>) -> Self {
        Self::new(&shell).arg("-c").arg(line).login_shell(shell)
    }

    /// What the log calls it: its program, and for a shell the first word of its line. Arguments may be secret.
    pub(super) fn label(&self) -> String {
        let is_plain = |word: &&str| word.chars().all(|it| it.is_alphanumeric() || "_-./[".contains(it));
        let line = self.args.get(1).filter(|_| self.args[0] == "-c").and_then(|line| line.to_str());
        let program = self.program.display();
        let user = self.runas.as_ref().map(|user| format!(" as {user}")).unwrap_or_default();
        match line.and_then(|line| line.split_whitespace().next()).filter(is_plain) {
            Some(word) => format!("`{word}` with {program}{user}"),
            None => format!("`{program}`{user}"),
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn cwd(self, directory: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(directory.into()), ..self }
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Passes on none of our own environment.
    pub fn clean_env(self, clean_env: bool) -> Self {
        Self { clean_env, ..self }
    }

    /// Leaves the locale variables as they are.
    pub fn keep_locale(self, keep_locale: bool) -> Self {
        Self { keep_locale, ..self }
    }

    /// Puts directories at the front of `PATH`.
    pub fn prepend_path(self, directories: impl Into<OsString>) -> Self {
        Self { prepend_path: Some(directories.into()), ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), ..self }
    }

    /// Runs as this user, with the environment that logging in gives them.
    pub fn runas(self, user: Option<&str>) -> Self {
        Self { runas: user.map(str::to_owned), ..self }
    }

    pub fn group(self, group: Option<&str>) -> Self {
        Self { group: group.map(str::to_owned), ..self }
    }

    /// The shell whose profile gives the environment for `runas`.
    pub fn login_shell(self, shell: impl AsRef<OsStr>) -> Self {
        Self { login_shell: Some(shell.as_ref().to_owned()), ..self }
    }

    pub fn umask(self, mask: u32) -> Self {
        Self { umask: Some(mask), ..self }
    }

    /// After this long, kills the command and everything in its process group.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Returns at once, leaving the command to run with no input or output.
    pub fn background(self, background: bool) -> Self {
        Self { background, ..self }
    }

    /// Sends standard error to standard output, in the order written.
    pub fn merge_stderr(self, merge_stderr: bool) -> Self {
        Self { merge_stderr, ..self }
    }
}

/// How a command ended. A failure is not an error until [`Output::check`] makes it one.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub pid: u32,
    /// The exit status, or minus the signal that ended it. Zero for a command in the background.
    pub code: i32,
    pub timed_out: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub(super) program: String,
}

impl Output {
    /// How a program that was never started is said to have ended.
    pub fn canned(code: i32, stdout: Vec<u8>, stderr: Vec<u8>) -> Self {
        Self { pid: 4242, code, stdout, stderr, ..Self::default() }
    }

    pub fn success(&self) -> bool {
        self.code == 0 && !self.timed_out
    }

    pub(super) fn ending(&self) -> String {
        if self.timed_out { "it timed out".to_owned() } else { format!("exit status {}", self.code) }
    }

    pub fn stdout_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    pub fn stderr_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }

    /// Makes a failure an error that gives the program's own complaint, but not its arguments, which may be secret.
    pub fn check(self) -> Result<Self> {
        if self.timed_out {
            bail!("{} timed out", self.program);
        }
        if self.code != 0 {
            let said = if self.stderr.trim_ascii().is_empty() { self.stdout_text() } else { self.stderr_text() };
            let colon = if said.trim().is_empty() { "" } else { ": " };
            bail!("{} failed with exit status {}{colon}{}", self.program, self.code, said.trim());
        }
        Ok(self)
    }
}
