//! The functions on roles.

use natron_api::{Params, function};
use natron_data::{Dict, Result, Value};
use natron_modules::Ctx;

use super::role::{Attributes, Details, drop_role, password_text, roles};
use super::server::Login;

#[derive(Params)]
pub struct Role {
    login: Login,
    attributes: Attributes,
    /// The role's password, or a hash of it. `False` removes it.
    #[secret]
    #[verbatim]
    rolepassword: Option<Value>,
}

#[derive(Params, Default)]
pub struct Limits {
    /// How many connections it may have, or -1 for any number.
    connlimit: Option<i32>,
    /// When the password expires, or `infinity`.
    valid_until: Option<String>,
}

impl Role {
    /// A user has `limits`. It gives false if whether the role exists is not as `must_exist` says.
    fn write(self, ctx: &Ctx, name: &str, limits: Option<Limits>, must_exist: bool) -> Result<bool> {
        let server = self.login.server(ctx)?;
        let existing = roles(&server, false)?.get(name);
        if existing.is_some() != must_exist {
            return Ok(false);
        }
        let is_user = limits.is_some();
        let Limits { connlimit, valid_until } = limits.unwrap_or_default();
        let password = password_text(self.rolepassword.filter(|password| *password != ""))?;
        let details = Details { password, valid_until, connlimit };
        server.execute(&self.attributes.statements(&server, name, is_user, existing, &details)?.0)
    }
}

/// Returns each role's attributes, by name.
#[function]
#[returns(Dict)]
pub fn user_list(
    ctx: &Ctx,
    login: Login,
    /// Include the hash of each password.
    #[default(false)]
    return_password: bool,
) -> Result<Dict> {
    Ok(roles(&login.server(ctx)?, return_password)?.all())
}

/// Returns a role's attributes, or None.
#[function]
#[returns(Dict)]
pub fn role_get(
    ctx: &Ctx,
    /// The role.
    name: String,
    login: Login,
    /// Include the hash of its password.
    #[default(false)]
    return_password: bool,
) -> Result<Option<Dict>> {
    Ok(roles(&login.server(ctx)?, return_password)?.get(&name))
}

/// Whether a role exists.
#[function]
pub fn user_exists(
    ctx: &Ctx,
    /// The role.
    name: String,
    login: Login,
) -> Result<bool> {
    Ok(roles(&login.server(ctx)?, false)?.has(&name))
}

/// Makes a role that may sign in. It returns false if there is one of that name.
#[function(
    "username user host port maintenance_db password createdb createroles inherit login connlimit encrypted superuser \
     replication rolepassword valid_until groups runas"
)]
pub fn user_create(
    ctx: &Ctx,
    /// The role.
    username: String,
    role: Role,
    limits: Limits,
) -> Result<bool> {
    role.write(ctx, &username, Some(limits), false)
}

/// Changes a role. It returns false if there is none of that name.
#[function(
    "username user host port maintenance_db password createdb createroles encrypted superuser inherit login connlimit \
     replication rolepassword valid_until groups runas"
)]
pub fn user_update(
    ctx: &Ctx,
    /// The role.
    username: String,
    role: Role,
    limits: Limits,
) -> Result<bool> {
    role.write(ctx, &username, Some(limits), true)
}

/// Drops a role. It returns false if there is none of that name.
#[function]
pub fn user_remove(
    ctx: &Ctx,
    /// The role.
    username: String,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(roles(&server, false)?.has(&username) && server.execute(&drop_role(&username)?)?)
}

/// Makes a role that may not sign in. It returns false if there is one of that name.
#[function(
    "groupname user host port maintenance_db password createdb createroles encrypted login inherit superuser \
     replication rolepassword groups runas"
)]
pub fn group_create(
    ctx: &Ctx,
    /// The role.
    groupname: String,
    role: Role,
) -> Result<bool> {
    role.write(ctx, &groupname, None, false)
}

/// Changes a role. It returns false if there is none of that name.
#[function(
    "groupname user host port maintenance_db password createdb createroles encrypted inherit login superuser \
     replication rolepassword groups runas"
)]
pub fn group_update(
    ctx: &Ctx,
    /// The role.
    groupname: String,
    role: Role,
) -> Result<bool> {
    role.write(ctx, &groupname, None, true)
}

/// Drops a role. It returns false if there is none of that name.
#[function]
pub fn group_remove(
    ctx: &Ctx,
    /// The role.
    groupname: String,
    login: Login,
) -> Result<bool> {
    user_remove(ctx, groupname, login)
}
