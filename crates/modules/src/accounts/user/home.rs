//! Moving a user's files to a new home. `usermod -m` records the new home first, so when it then cannot move the
//! files, they stay behind and nothing is left to show it.

use std::path::PathBuf;

use natron_data::{Result, error};
use natron_host::{Attributes, User};

use natron_host::providers::accounts::Accounts;

pub(super) struct HomeMove<'a> {
    accounts: Accounts<'a>,
    user: &'a User,
    from: PathBuf,
    to: PathBuf,
}

impl<'a> HomeMove<'a> {
    /// `None` if there is nothing to move. It is an error if something is in the way.
    pub fn plan(accounts: Accounts<'a>, user: &'a User, new_home: &str) -> Result<Option<Self>> {
        let host = accounts.host;
        let from = accounts.locate(&user.home);
        let to = accounts.locate(new_home);
        if !host.is_dir(&from) {
            return Ok(None);
        }
        if host.exists(&to) {
            if host.real_path(&from)? == host.real_path(&to)? || host.read_dir(&from)?.is_empty() {
                return Ok(None);
            }
            if host.is_symlink(&to) || !host.is_dir(&to) || !host.read_dir(&to)?.is_empty() {
                let problem = error!("the home cannot be moved, because {new_home} exists");
                return Err(problem.hint("empty it, or move the files by hand"));
            }
        }
        if to.starts_with(&from) {
            return Err(error!("the home cannot be moved into itself"));
        }
        Ok(Some(Self { accounts, user, from, to }))
    }

    /// `usermod` makes no parent, and does not take even an empty directory's place.
    fn make_way(&self) -> Result<()> {
        let host = self.accounts.host;
        match self.to.parent() {
            _ if host.exists(&self.to) => host.remove(&self.to),
            Some(parent) => host.make_dirs(parent, Attributes::mode(0o755)),
            None => Ok(()),
        }
    }

    /// Runs `usermod` with `options`, which name the new home.
    pub fn run(&self, options: &[String]) -> Result<()> {
        let Self { accounts, user, .. } = self;
        self.make_way()?;
        let moved = accounts.change("usermod", &[options, &["-m".to_owned()]].concat(), &user.name);
        let is_recorded = accounts.existing_user(&user.name)?.home != user.home;
        if moved.is_err() && is_recorded && !accounts.host.exists(&self.to) {
            accounts.change("usermod", &["-d", &user.home], &user.name)?;
        }
        moved
    }

    pub fn foresee(&self) -> Result<()> {
        self.make_way()?;
        self.accounts.host.rename(&self.from, &self.to)
    }
}
