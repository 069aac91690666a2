//! Tablespaces.

use std::path::Path;

use natron_api::{Inspection, Outcome, Params, State, function};
use natron_data::{Dict, Result, bail, dict};
use natron_modules::{Ctx, refuses_extras};

use super::server::{Login, Server, StateLogin};
use super::sql::{self, clause, identifier, literal};
use crate::catalog::{Catalog, became, given, settled, text};

fn tablespaces<'a>(server: &Server<'a>) -> Result<Catalog<'a>> {
    let query = r#"SELECT spcname AS name, pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL", spcoptions AS "Opts",
        pg_tablespace_location(oid) AS "Location" FROM pg_tablespace"#;
    Ok(server.shared("tablespaces", server.by_name(query)?))
}

/// Nothing, if there are no options.
fn settings(keyword: &str, options: &Dict) -> Result<String> {
    let mut pairs = Vec::new();
    for (name, value) in options.items() {
        pairs.push(format!("{} = {}", identifier(&name.to_str())?, literal(&value.to_str())?));
    }
    Ok(if pairs.is_empty() { String::new() } else { format!(" {keyword} ({})", pairs.join(", ")) })
}

fn create(name: &str, location: &str, options: &Dict, owner: Option<&str>) -> Result<Vec<String>> {
    let (owner, options) = (clause("OWNER", owner, identifier)?, settings("WITH", options)?);
    Ok(vec![format!("CREATE TABLESPACE {}{owner} LOCATION {}{options}", identifier(name)?, literal(location)?)])
}

/// A statement for each clause that is not empty.
fn alter(name: &str, clauses: &[String]) -> Result<Vec<String>> {
    let name = identifier(name)?;
    Ok(clauses
        .iter()
        .filter(|clause| !clause.is_empty())
        .map(|clause| format!("ALTER TABLESPACE {name}{clause}"))
        .collect())
}

fn remove(name: &str) -> Result<Vec<String>> {
    Ok(vec![format!("DROP TABLESPACE {}", identifier(name)?)])
}

/// Returns each tablespace's settings, by name.
#[function]
#[returns(Dict)]
pub fn tablespace_list(ctx: &Ctx, login: Login) -> Result<Dict> {
    Ok(tablespaces(&login.server(ctx)?)?.all())
}

/// Whether a tablespace exists.
#[function]
pub fn tablespace_exists(
    ctx: &Ctx,
    /// The tablespace.
    name: String,
    login: Login,
) -> Result<bool> {
    Ok(tablespaces(&login.server(ctx)?)?.has(&name))
}

/// Makes a tablespace. It returns false if there is one of that name.
#[function]
pub fn tablespace_create(
    ctx: &Ctx,
    /// The tablespace.
    name: String,
    /// An empty directory that the server's user owns.
    location: String,
    /// Settings such as `seq_page_cost`.
    options: Option<Dict>,
    /// The role that owns it.
    owner: Option<String>,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    let statements = create(&name, &location, &options.unwrap_or_default(), given(&owner))?;
    Ok(!tablespaces(&server)?.has(&name) && server.execute(&statements)?)
}

/// Changes a tablespace.
#[function("name user host port maintenance_db password new_name new_owner set_option reset_option runas")]
pub fn tablespace_alter(
    ctx: &Ctx,
    /// The tablespace.
    name: String,
    login: Login,
    /// What to rename it to.
    new_name: Option<String>,
    /// The role to give it to.
    new_owner: Option<String>,
    /// Settings to make.
    set_option: Option<Dict>,
    /// A setting to remove.
    reset_option: Option<String>,
) -> Result<bool> {
    let clauses = [
        clause("OWNER TO", given(&new_owner), identifier)?,
        settings("SET", &set_option.unwrap_or_default())?,
        clause("RESET", given(&reset_option), |option| Ok(format!("({})", identifier(option)?)))?,
        clause("RENAME TO", given(&new_name), identifier)?,
    ];
    login.server(ctx)?.execute(&alter(&name, &clauses)?)
}

/// Drops an empty tablespace. It returns false if there is none of that name.
#[function]
pub fn tablespace_remove(
    ctx: &Ctx,
    /// The tablespace.
    name: String,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    Ok(tablespaces(&server)?.has(&name) && server.execute(&remove(&name)?)?)
}

/// Makes sure that a tablespace exists. It fails if one is in another directory.
#[derive(Params)]
pub struct Present {
    /// The tablespace.
    name: String,
    /// An empty directory that the server's user owns.
    directory: String,
    /// Settings such as `seq_page_cost`. Any others stay.
    options: Option<Dict>,
    /// The role that owns it.
    owner: Option<String>,
    login: StateLogin,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, directory, options) = (&self.name, &self.directory, self.options.unwrap_or_default());
        let server = self.login.server(ctx)?;
        let tablespaces = tablespaces(&server)?;
        let pairs: Vec<_> = options.items().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let record = dict! { "Location" => directory, "Owner" => given(&self.owner), "Opts" => format!("{{{}}}", pairs.join(",")) };
        let foresee = tablespaces.would_hold(name, Some(record));
        let Some(tablespace) = tablespaces.get(name) else {
            let done = became(format!("The tablespace {name} has been created"), name, "Present");
            let statements = create(name, directory, &options, given(&self.owner))?;
            return server.plan(format!("Tablespace {name} is set to be created"), done, statements, foresee);
        };
        let location = text(&tablespace, "Location");
        if Path::new(&location) != Path::new(directory) {
            bail!("Tablespace {name} is not at the right location: it is in {location}, and cannot be moved");
        }
        let owner = given(&self.owner).filter(|owner| *owner != text(&tablespace, "Owner"));
        let held = sql::array(&text(&tablespace, "Opts"));
        let due: Dict = options
            .items()
            .into_iter()
            .zip(pairs)
            .filter(|(_, pair)| !held.contains(pair))
            .map(|(item, _)| item)
            .collect();
        let statements = alter(name, &[clause("OWNER TO", owner, identifier)?, settings("SET", &due)?])?;
        if statements.is_empty() {
            return settled(format!("Tablespace {name} is already present"));
        }
        let changes: Dict = owner.map(|owner| ("owner", owner)).into_iter().collect();
        let (would, did) = if due.is_empty() { ("owner", "owner") } else { ("options", "opts") };
        if !due.is_empty() {
            changes.insert("options", due);
        }
        let done = Outcome::changed(format!("Tablespace {name} {did} changed"), dict! { name => changes });
        server.plan(format!("Tablespace {name} {would} to be altered"), done, statements, foresee)
    }
}

/// Drops a tablespace. The server refuses while it holds anything.
#[derive(Params)]
pub struct Absent {
    /// The tablespace.
    name: String,
    login: StateLogin,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, server) = (&self.name, self.login.server(ctx)?);
        let tablespaces = tablespaces(&server)?;
        if !tablespaces.has(name) {
            return settled(format!("Tablespace {name} is not present, so it cannot be removed"));
        }
        let done = became(format!("Tablespace {name} has been removed"), name, "Absent");
        server.plan(
            format!("Tablespace {name} is set to be removed"),
            done,
            remove(name)?,
            tablespaces.would_hold(name, None),
        )
    }
}
