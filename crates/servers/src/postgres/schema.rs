//! Schemas.

use natron_api::{Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, dict};
use natron_modules::{Ctx, refuses_extras};

use super::server::{Account, Server};
use super::sql::{clause, identifier};
use crate::catalog::{Catalog, became, given, text};

pub fn schemas<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let query = "SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace";
    server.own("schemas", dict! { "public" => Dict::new() }, || server.by_name(query))
}

fn create(name: &str, owner: Option<&str>) -> Result<Vec<String>> {
    Ok(vec![format!("CREATE SCHEMA {}{}", identifier(name)?, clause("AUTHORIZATION", owner, identifier)?)])
}

fn remove(name: &str) -> Result<Vec<String>> {
    Ok(vec![format!("DROP SCHEMA {}", identifier(name)?)])
}

#[derive(Params)]
pub struct Schema {
    /// The database.
    dbname: String,
    /// The schema.
    name: String,
}

/// Returns each schema's `owner` and `acl`, by name.
#[function]
#[returns(Dict)]
pub fn schema_list(
    ctx: &Ctx,
    /// The database.
    dbname: String,
    account: Account,
) -> Result<Dict> {
    Ok(schemas(&account.server(ctx, Some(dbname))?)?.all())
}

/// Returns a schema's `owner` and `acl`, or None.
#[function]
#[returns(Dict)]
pub fn schema_get(ctx: &Ctx, schema: Schema, account: Account) -> Result<Option<Dict>> {
    Ok(schemas(&account.server(ctx, Some(schema.dbname))?)?.get(&schema.name))
}

/// Whether a schema exists.
#[function]
pub fn schema_exists(ctx: &Ctx, schema: Schema, account: Account) -> Result<bool> {
    Ok(schema_get(ctx, schema, account)?.is_some())
}

/// Makes a schema. It returns false if there is one of that name.
#[function]
pub fn schema_create(
    ctx: &Ctx,
    schema: Schema,
    /// The role that owns it.
    owner: Option<String>,
    account: Account,
) -> Result<bool> {
    let server = account.server(ctx, Some(schema.dbname))?;
    Ok(!schemas(&server)?.has(&schema.name) && server.execute(&create(&schema.name, given(&owner))?)?)
}

/// Drops an empty schema. It returns false if there is none of that name.
#[function]
pub fn schema_remove(ctx: &Ctx, schema: Schema, account: Account) -> Result<bool> {
    let server = account.server(ctx, Some(schema.dbname))?;
    Ok(schemas(&server)?.has(&schema.name) && server.execute(&remove(&schema.name)?)?)
}

/// Salt's result names the database, in a preview too.
fn naming<'a>(dbname: &str, inspection: Inspection<'a>) -> Result<Inspection<'a>> {
    let dbname = dbname.to_owned();
    let mut inspection = inspection;
    if let Inspection::Plan(plan) = &mut inspection {
        plan.prediction = plan.prediction.clone().with("dbname", &dbname);
    }
    inspection.then(move |outcome| outcome.map(|outcome| outcome.with("dbname", dbname)))
}

/// Makes sure that a schema exists, with its owner.
#[derive(Params)]
pub struct Present {
    schema: Schema,
    /// The role that owns it.
    owner: Option<String>,
    account: Account,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (Schema { dbname, name }, owner) = (&self.schema, given(&self.owner));
        let server = self.account.server(ctx, Some(dbname.clone()))?;
        let schemas = schemas(&server)?;
        let foresee = schemas.would_hold(name, Some(dict! { "owner" => owner }));
        let inspection = match (schemas.get(name), owner) {
            (None, _) => {
                let done = became(format!("Schema {name} has been created in database {dbname}"), name, "Present");
                let would = format!("Schema {name} is set to be created in database {dbname}.");
                server.plan(would, done, create(name, owner)?, foresee)?
            }
            (Some(schema), Some(owner)) if text(&schema, "owner") != owner => {
                let comment = format!("Schema {name} in database {dbname} has been given to {owner}");
                let done = Outcome::changed(comment, dict! { name => dict! { "owner" => owner } });
                let statement = format!("ALTER SCHEMA {} OWNER TO {}", identifier(name)?, identifier(owner)?);
                let would = format!("Schema {name} in database {dbname} is set to be given to {owner}");
                server.plan(would, done, vec![statement], foresee)?
            }
            _ => Outcome::unchanged(format!("Schema {name} already exists in database {dbname}")).into(),
        };
        naming(dbname, inspection)
    }
}

/// Drops a schema. The server refuses while it holds anything.
#[derive(Params)]
pub struct Absent {
    schema: Schema,
    account: Account,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Schema { dbname, name } = &self.schema;
        let server = self.account.server(ctx, Some(dbname.clone()))?;
        let schemas = schemas(&server)?;
        if !schemas.has(name) {
            let comment = format!("Schema {name} is not present in database {dbname}, so it cannot be removed");
            return naming(dbname, Outcome::unchanged(comment).into());
        }
        let done = became(format!("Schema {name} has been removed from database {dbname}"), name, "Absent");
        let would = format!("Schema {name} is set to be removed from database {dbname}");
        naming(dbname, server.plan(would, done, remove(name)?, schemas.would_hold(name, None))?)
    }
}
