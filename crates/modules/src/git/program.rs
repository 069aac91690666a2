//! Running `git` for one repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use natron_api::{FromValue, Ignored, Params};
use natron_data::{Diagnostic, Kind, Result, Value, bail, error};
use natron_host::{Attributes, Command, Host, Output, TempPath};

use crate::Ctx;
use crate::encoding::Encoding;
use crate::file::paths::{absolute, text};
use crate::source::{Location, Retrieval};

/// Gives git a password from the environment, so that it is in no process list and no `.git/config`.
const HELPER: &str = concat!(
    r#"credential.helper=!f() { test "$1" != get || "#,
    r#"printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_PASSWORD"; }; f"#,
);
/// For use with `identity`.
const SSH: &str = "ssh -oPasswordAuthentication=no -oKbdInteractiveAuthentication=no";

/// A name, revision or address, which git must not take for an option.
#[derive(Clone)]
pub(super) struct Word(String);

impl FromValue for Word {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        match String::from_value(value)? {
            word if word.is_empty() || word.starts_with('-') => bail!("it cannot be empty or start with `-`"),
            word => Ok(Self(word)),
        }
    }
}

impl std::ops::Deref for Word {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Params)]
pub(super) struct Access {
    /// The user to run git as.
    user: Option<String>,
    /// Private SSH keys, as paths or `salt://` addresses. A host's key is then trusted when it is first seen, and a changed one is refused.
    #[source(Sources)]
    identity: Vec<String>,
    /// The user name for HTTPS.
    pub https_user: Option<String>,
    /// The password for HTTPS.
    #[secret]
    https_pass: Option<String>,
    /// Only Windows needs it to run as `user`.
    _password: Ignored,
    /// The encoding of what git prints, if it is not UTF-8.
    output_encoding: Option<Encoding>,
    /// Do not let a setting that is not found set the exit status.
    #[default(false)]
    pub ignore_retcode: bool,
}

pub(super) struct Git<'a> {
    pub host: &'a Host,
    pub directory: PathBuf,
    access: Access,
    /// `GIT_SSH_COMMAND`, if there are keys to use.
    ssh: Option<String>,
    /// The keys that came from the state tree.
    _copies: Vec<TempPath>,
}

/// What a directory is to a state that wants a repository there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Site {
    Repository,
    Free,
    /// It holds something else, which the user has said to remove.
    Doomed,
}

impl<'a> Git<'a> {
    pub fn new(ctx: &'a Ctx, directory: &str, mut access: Access) -> Result<Self> {
        let host = ctx.host();
        let mut keys = Vec::new();
        let mut copies = Vec::new();
        access.user.take_if(|user| user.is_empty());
        let uid = access.user.as_ref().map(|name| host.require_user(name)).transpose()?.map(|user| user.uid);
        for key in &access.identity {
            if key.starts_with("salt://") {
                let mut content = host.open(Location::parse(ctx, key)?.fetch_latest(ctx, &Retrieval::default())?)?;
                let copy =
                    ctx.host().temporary_file(None, "", &mut content, Attributes { uid, ..Attributes::mode(0o400) })?;
                keys.push(copy.to_path_buf());
                copies.push(copy);
            } else {
                keys.push(absolute(host, key)?);
            }
        }
        let ssh = if keys.is_empty() { None } else { Some(ssh_command(host, &keys)) };
        Ok(Self { host, directory: absolute(host, directory)?, access, ssh, _copies: copies })
    }

    fn command(&self, cwd: &Path, args: &[&str]) -> Command {
        let Access { user, https_user, https_pass, .. } = &self.access;
        let mut git = Command::new("git").cwd(cwd).runas(user.as_deref()).env("GIT_TERMINAL_PROMPT", "0").stdin("");
        // Otherwise even a look at the working tree may rewrite the index.
        git = git.env("GIT_OPTIONAL_LOCKS", "0");
        if let Some(name) = https_user {
            git = git.args(["-c", "credential.helper=", "-c", HELPER]).env("NATRON_GIT_USER", name);
            git = git.env("NATRON_GIT_PASSWORD", https_pass.as_deref().unwrap_or_default());
        }
        if let Some(ssh) = &self.ssh {
            git = git.env("GIT_SSH_COMMAND", ssh);
        }
        git.args(args)
    }

    pub fn probe(&self, args: &[&str]) -> Result<Output> {
        self.host.probe(&self.command(&self.directory, args))
    }

    pub fn text(&self, output: &Output) -> String {
        match self.access.output_encoding {
            Some(encoding) => encoding.decode(&output.stdout).0,
            None => output.stdout_text().into_owned(),
        }
    }

    /// What a command that changes nothing prints.
    pub fn ask(&self, args: &[&str]) -> Result<String> {
        Ok(self.text(&self.probe(args)?.check()?).trim_end().to_owned())
    }

    /// The same, with `None` if it fails.
    pub fn try_ask(&self, args: &[&str]) -> Result<Option<String>> {
        Ok(Some(self.probe(args)?).filter(Output::success).map(|output| self.text(&output).trim_end().to_owned()))
    }

    /// Runs a command that may change something, and returns what it printed. Some print their news as errors.
    pub fn tell(&self, args: &[&str], with_stderr: bool) -> Result<String> {
        let output = self.host.run(&self.command(&self.directory, args).merge_stderr(with_stderr))?.check()?;
        Ok(self.text(&output).trim_end().to_owned())
    }

    pub fn run(&self, args: &[&str]) -> Result<()> {
        self.host.run(&self.command(&self.directory, args))?.check().map(drop)
    }

    /// For a command that makes the directory, whose path it is given last.
    pub fn create(&self, args: &[&str]) -> Result<String> {
        let output = self.host.run(&self.command(Path::new("/"), args).arg(&self.directory))?.check()?;
        Ok(self.text(&output).trim_end().to_owned())
    }

    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.try_ask(&["rev-parse", "--quiet", "--verify", &format!("{revision}^{{commit}}")])
    }

    /// `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        self.try_ask(&["symbolic-ref", "--quiet", "--short", "HEAD"])
    }

    pub fn has_branch(&self, name: &str) -> Result<bool> {
        Ok(self.commit(&format!("refs/heads/{name}"))?.is_some())
    }

    /// Whether a file that git tracks differs from HEAD.
    pub fn is_modified(&self) -> Result<bool> {
        Ok(!self.ask(&["status", "--porcelain", "--untracked-files=no"])?.is_empty())
    }

    pub fn update_submodules(&self) -> Result<()> {
        self.run(&["submodule", "update", "--init", "--recursive"])
            .map_err(|problem| problem.context("Failed to update submodules"))
    }

    /// The refs of a remote repository. An earlier command may yet make it reachable.
    pub fn remote_refs(&self, url: &str) -> Result<BTreeMap<String, String>> {
        if self.access.https_user.is_some() && !url.starts_with("https://") {
            bail!("Basic Auth only supported for HTTPS");
        }
        let unreachable = |problem: Diagnostic| problem.context("Failed to check remote refs").with_kind(Kind::Missing);
        let listing =
            self.host.probe(&self.command(Path::new("/"), &["ls-remote", url]))?.check().map_err(unreachable)?;
        Ok(listing
            .stdout_text()
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(id, name)| (name.into(), id.into()))
            .collect())
    }

    /// The address that a remote has now, and whether it is the wanted one.
    pub fn remote_url(&self, remote: &str, wanted: &str) -> Result<(Option<String>, bool)> {
        let current = self.try_ask(&["config", "--get", &format!("remote.{remote}.url")])?;
        let is_right = current.as_deref() == Some(wanted);
        Ok((current, is_right))
    }

    pub fn set_remote(&self, remote: &str, url: &str) -> Result<()> {
        match self.remote_url(remote, url)? {
            (_, true) => Ok(()),
            (current, false) => self.run(&["remote", if current.is_some() { "set-url" } else { "add" }, remote, url]),
        }
    }

    /// `force` is the argument that allows removing what else is there, if the state has one, and its value.
    pub fn site(&self, is_bare: bool, (argument, force): (&str, bool)) -> Result<Site> {
        let host = self.host;
        let name = self.directory.display();
        match host.stat(&self.directory)? {
            None => Ok(Site::Free),
            Some(found) if !found.is_dir() => bail!("Target '{name}' exists and is a regular file, cannot proceed"),
            Some(_)
                if host.exists(self.directory.join(".git"))
                    || (is_bare && host.is_file(self.directory.join("HEAD"))) =>
            {
                // Git refuses a repository of another user, for one, and that must not pass for an empty one.
                self.ask(&["rev-parse", "--git-dir"]).map(|_| Site::Repository)
            }
            Some(_) if force => Ok(Site::Doomed),
            Some(_) if host.read_dir(&self.directory)?.is_empty() => Ok(Site::Free),
            Some(_) => {
                let problem = error!("Target '{name}' exists, is non-empty and is not a git repository");
                Err(if argument.is_empty() {
                    problem
                } else {
                    problem.hint(format!("set `{argument}` to True to empty it"))
                })
            }
        }
    }

    pub fn clear(&self, site: Site) -> Result<()> {
        let names = if site == Site::Doomed { self.host.read_dir(&self.directory)? } else { Vec::new() };
        names.iter().try_for_each(|name| self.host.remove_tree(self.directory.join(name)))
    }

    /// Tells a preview that the directory will be there, and that what it holds is not known.
    pub fn foresee(&self) -> Result<()> {
        let owner = self.access.user.as_ref().and_then(|name| self.host.user(name));
        let attributes = Attributes { mode: None, uid: owner.as_ref().map(|it| it.uid), gid: owner.map(|it| it.gid) };
        self.host.require_program("git")?;
        self.host.doubt(&format!("the Git repository in {}", self.directory.display()));
        self.host.make_dirs(&self.directory, attributes)
    }
}

/// Nobody is there to confirm a new host's key. OpenSSH before 7.6 can accept one only by checking none.
fn ssh_command(host: &Host, keys: &[PathBuf]) -> String {
    // With `-V` it reads its options, and stops. Only a refusal of that value shows that it is too old.
    let trial = host.probe(&Command::new("ssh").args(["-oStrictHostKeyChecking=accept-new", "-V"]).stdin(""));
    let is_too_old = trial.is_ok_and(|output| !output.success() && output.stderr_text().contains("accept-new"));
    let checking = if is_too_old { "no" } else { "accept-new" };
    let keys: String = keys.iter().map(|key| format!(" -i {}", natron_data::posix::quote(&text(key)))).collect();
    format!("{SSH} -oStrictHostKeyChecking={checking}{keys}")
}

pub(super) fn is_commit_id(revision: &str) -> bool {
    revision.len() <= 64 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}
