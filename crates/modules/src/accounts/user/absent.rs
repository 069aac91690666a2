use natron_api::{Extras, Inspection, Outcome, Params, State};
use natron_data::{Dict, Result};
use natron_host::providers::accounts::{Accounts, Defaults};

use crate::{Ctx, plan_with};

/// Makes sure that a user does not exist.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct Absent {
    /// The user's name.
    name: String,
    /// Removes the user's home and mail too.
    #[default(false)]
    purge: bool,
    /// Removes a user who is logged in.
    #[default(false)]
    force: bool,
    /// Ignores users that only a directory has, and removes one with libuser's `luserdel`.
    #[default(false)]
    local: bool,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let accounts = Accounts::of(ctx.host(), self.local);
        let name = &self.name;
        if accounts.user(name)?.is_none() {
            return Ok(Outcome::unchanged(format!("User {name} is not present")).into());
        }
        let comment = format!("User {name} set for removal");
        Ok(plan_with(self, comment, Dict::new(), move |this| this.apply(accounts), move |this| this.foresee(accounts)))
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

impl Absent {
    fn apply(&self, accounts: Accounts<'_>) -> Result<Outcome> {
        let name = &self.name;
        let groups = accounts.group_names(&*accounts.existing_user(name)?)?;
        super::remove(accounts, name, self.purge, self.force, self.local)
            .map_err(|problem| problem.context(format_args!("Failed to remove user {name}")))?;
        let gone =
            groups.iter().filter(|group| accounts.host.group(group).is_none()).map(|group| format!("{group} group"));
        Ok(Outcome::changed(
            format!("Removed user {name}"),
            gone.chain([name.clone()]).map(|what| (what, "removed")).collect(),
        ))
    }

    fn foresee(&self, accounts: Accounts<'_>) -> Result<()> {
        let host = accounts.host;
        let name = &self.name;
        let user = accounts.existing_user(&self.name)?;
        accounts.foresee_user(name, None);
        accounts.foresee_row("shadow", name, None);
        accounts.foresee_membership(name, |_| Some(false));
        // `userdel` takes the user's own group too, if nobody else needs it.
        let is_unused = host.group(name).is_some_and(|group| group.gid == user.gid && group.members.is_empty());
        if is_unused && Defaults::read(host).user_groups() && host.users().iter().all(|other| other.gid != user.gid) {
            accounts.foresee_group(name, None);
        }
        if self.purge && host.lstat(&user.home)?.is_some_and(|home| home.uid == user.uid || self.force) {
            host.remove_tree(&user.home)?;
        }
        Ok(())
    }
}
